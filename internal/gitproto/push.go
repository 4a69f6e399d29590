package gitproto

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/wardyn-broker/wardyn-broker/internal/gitproto/mirror"
	"github.com/wardyn-broker/wardyn-broker/internal/gitproto/remote"
	"github.com/wardyn-broker/wardyn-broker/internal/gitproto/smart"
	"github.com/wardyn-broker/wardyn-broker/internal/policy"
	"github.com/wardyn-broker/wardyn-broker/internal/share"
)

const (
	maxPush     = 2 << 30
	maxCommands = 8 << 20
	maxReport   = 16 << 20
	spoolTime   = 30 * time.Minute
)

// pushExchange is POST git-receive-pack.
type pushExchange struct {
	request
	// commands reads the start of the body, and leaves the pack in rest.
	commands func() (*smart.Push, error)
	rest     io.Reader

	quarantine *mirror.Quarantine
	spoolErr   error
	// judged is set while the last Classify stands for every command.
	judged bool
}

func newPushExchange(q request) *pushExchange {
	x := &pushExchange{request: q, rest: http.NoBody}
	x.commands = sync.OnceValues(x.readCommands)
	return x
}

func (x *pushExchange) readCommands() (*smart.Push, error) {
	body, err := x.body(maxPush, "this push")
	if err != nil {
		return &smart.Push{}, err
	}
	const cost = 3 // each command as read, as judged and as sent
	x.rest = body
	head := &io.LimitedReader{R: share.TakeWhileReading(x.http.Context(), body, cost), N: maxCommands}
	push, err := smart.ReadPush(head)
	switch {
	case head.N == 0:
		return push, policy.Refuse(policy.RuleLimit, "this push's list of refs is longer than %d MiB", maxCommands>>20)
	case err == nil && len(push.Options) > 0:
		// Those that forges know skip CI or scans, open or merge requests, or change settings.
		return push, fmt.Errorf("the push option %.100q is not allowed; push without it", push.Options[0])
	default:
		return push, err
	}
}

func (x *pushExchange) Classify(ctx context.Context) ([]policy.Action, error) {
	x.judged = false
	actions, err := x.classify(ctx)
	if err != nil {
		x.drain() // git reads no answer until it has sent everything
		return nil, err
	}
	for i := range actions {
		actions[i].Route = smart.ReceivePack
	}
	return actions, nil
}

func (x *pushExchange) classify(ctx context.Context) (_ []policy.Action, err error) {
	push, err := x.commands()
	if err != nil {
		return nil, remote.AsRefusal(err, policy.RuleUnclassified)
	}
	if x.remote, err = x.resolve(ctx); err != nil {
		return nil, err
	}
	if len(push.Commands) == 0 || !x.session.Scope.Covers(x.remote.Repo, true) {
		return []policy.Action{x.remote.BeforePush(x.session.Scope, smart.ReceivePack)}, nil
	}
	var updates []*update
	for _, c := range push.Commands {
		updates = append(updates, &update{ref: c.Ref, to: c.New})
	}
	if err := validate(updates); err != nil {
		return nil, err
	}
	if push.HasPack() && x.quarantine == nil {
		x.spoolErr = x.spool(ctx)
	}
	if x.spoolErr != nil {
		return nil, x.spoolErr
	}
	x.drain() // now, or a slow client would keep the repository held
	actions, err := x.judge.inspect(ctx, x.session, x.remote, x.quarantine, "this push", updates)
	if err != nil {
		return nil, err
	}
	// The forge applies a command only if its old value still holds, so this
	// pins each one to the state that it was judged on.
	for i, c := range push.Commands {
		if c.Old != updates[i].old {
			stale := policy.Refuse(policy.RuleUnavailable, "%s has moved at the forge; fetch, then push again", c.Ref)
			stale.Findings = append(stale.Findings, policy.FindingsOf(actions)...)
			return nil, stale
		}
	}
	x.judged = true
	return actions, nil
}

func (x *pushExchange) drain() {
	_, _ = io.Copy(io.Discard, x.rest)
	x.rest = http.NoBody
}

func (x *pushExchange) spool(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, spoolTime, policy.Refuse(policy.RuleLimit, "receiving this push took more than %v", spoolTime))
	defer cancel()
	received, err := receiving.Take(ctx, x.session.RunID)
	if err != nil {
		return err
	}
	defer received()
	if x.quarantine, err = x.judge.store.Quarantine(); err != nil {
		return err
	}
	return x.quarantine.Receive(ctx, share.CountPack(ctx, x.rest), x.remote, func(ctx context.Context, heavy bool) (func(), error) {
		if heavy {
			return indexingHeavy.Take(ctx, x.session.RunID)
		}
		return inspecting.Take(ctx, x.session.RunID)
	})
}

func (x *pushExchange) Forward(ctx context.Context) (*policy.Reply, error) {
	push, err := x.commands()
	if err == nil && len(push.Commands) == 0 {
		return reply(http.StatusOK, resultType(smart.ReceivePack), nil), nil // git's probe
	}
	if !x.judged {
		return nil, remote.ErrNotJudged
	}
	x.judged = false
	report, err := x.send(ctx, push)
	if failure, ok := errors.AsType[*remote.StatusError](err); ok && (failure.Location != "" || policy.EffectOf(failure.Status) == policy.Rejected) {
		rejected := x.Refuse(policy.Refuse(policy.RuleUnavailable, "%v", err))
		rejected.Effect = policy.Rejected
		return rejected, nil
	}
	answer := reply(http.StatusOK, resultType(smart.ReceivePack), report)
	if err != nil {
		err = fmt.Errorf("the push may or may not have arrived: %w", err)
		answer = x.Refuse(remote.AsRefusal(err, policy.RuleUnavailable))
		answer.Result = err.Error()
	}
	// The effect is unknown unless the report tells the fate of every ref.
	switch declined, untold := push.Declined(report); {
	case policy.IsLimit(err):
		return nil, err
	case untold != nil:
		answer.Declined = x.notCreated(ctx, push)
	case len(declined) == len(push.Commands):
		answer.Effect = policy.Rejected
	default:
		answer.Effect, answer.Declined = policy.Applied, declined
		x.judge.prepare(x.session, x.remote, push.Moved(declined))
	}
	return answer, nil
}

// notCreated returns the new branches that the forge does not show. Otherwise a
// push that was made to fail would claim a name that someone else uses later.
func (x *pushExchange) notCreated(ctx context.Context, push *smart.Push) (absent []string) {
	refs, err := x.remote.Refs(ctx, nil)
	for _, c := range push.Commands {
		if c.Old == "" && strings.HasPrefix(c.Ref, smart.Heads) && err == nil && refs.IDs[c.Ref] != c.New {
			absent = append(absent, c.Ref)
		}
	}
	return absent
}

// send posts the commands and the pack that were judged, and returns the report.
func (x *pushExchange) send(ctx context.Context, push *smart.Push) ([]byte, error) {
	pack := io.NewSectionReader(bytes.NewReader(nil), 0, 0)
	if x.quarantine != nil {
		pack = x.quarantine.Pack()
	}
	commands := push.Encode()
	answer, err := x.remote.Post(ctx, smart.ReceivePack, false, int64(len(commands))+pack.Size(), func() io.Reader {
		return io.MultiReader(bytes.NewReader(commands), io.NewSectionReader(pack, 0, pack.Size()))
	})
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	return io.ReadAll(remote.Bounded(answer, maxReport, "the forge's report"))
}

// Refuse answers 200 with a report, since git hides the body of an error here.
func (x *pushExchange) Refuse(r *policy.Refusal) *policy.Reply {
	push, _ := x.commands()
	if report := push.Rejection("wardyn: "+string(r.Rule()), r.Lines()); report != nil {
		return reply(http.StatusOK, resultType(smart.ReceivePack), report)
	}
	return x.request.Refuse(r)
}

func (x *pushExchange) Close() {
	if x.quarantine != nil {
		// The reply does not end until this returns, and a large pack is slow to delete.
		x.session.Later.Go(func(context.Context) { x.quarantine.Close() })
	}
}
