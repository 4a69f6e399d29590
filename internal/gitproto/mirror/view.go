package mirror

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"

	"github.com/wardyn-broker/wardyn-broker/internal/gitproto/smart"
	"github.com/wardyn-broker/wardyn-broker/internal/policy"
)

const (
	// maxObject is the largest object that is read into memory.
	maxObject = 32 << 20
	// maxFetches bounds the round trips that one change can cause.
	maxFetches = 200
)

// View reads the objects of a mirror, a quarantine and any further mirrors as
// one. What it lacks it fetches into the first mirror. A view serves one
// goroutine, until its context ends.
type View struct {
	ctx        context.Context
	git        plumbing
	mirror     *Mirror
	quarantine *Quarantine
	fetches    int

	reader  *exec.Cmd
	asks    io.WriteCloser
	answers *bufio.Reader

	commits      map[string]Commit
	trees        map[string]Tree
	treeBytes    int
	extraParents int
	// lastRange spares a process where a push of one ref asks the same twice.
	lastRange struct{ asked, commits string }
}

// NewView returns a view of m, q (which may be nil) and others.
func NewView(ctx context.Context, m *Mirror, q *Quarantine, others ...*Mirror) *View {
	v := &View{ctx: ctx, git: plumbing{in: m.folder}, mirror: m, quarantine: q, commits: map[string]Commit{}, trees: map[string]Tree{}}
	if q != nil {
		v.git = plumbing{in: q.folder, borrows: []*folder{m.folder}}
	}
	for _, other := range others {
		v.git.borrows = append(v.git.borrows, other.folder)
	}
	return v
}

// Close stops the view's git process.
func (v *View) Close() {
	if v.reader != nil {
		_ = v.reader.Process.Kill()
		_ = v.reader.Wait()
	}
}

func (v *View) startReader() error {
	cmd, err := v.git.command(v.ctx, "cat-file", "--batch")
	if err != nil {
		return err
	}
	if v.asks, err = cmd.StdinPipe(); err != nil {
		return err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	v.reader, v.answers = cmd, bufio.NewReaderSize(answers, 64<<10)
	return nil
}

// object has no kind if it is missing, and no data if it is too large.
type object struct {
	kind string
	data []byte
}

func (v *View) readLocal(id string) (object, error) {
	if !smart.IsID(id) {
		return object{}, policy.Refuse(policy.RuleUnclassified, "%.64q is not a SHA-1 object ID", id)
	}
	if v.reader == nil {
		if err := v.startReader(); err != nil {
			return object{}, err
		}
	}
	o, err := v.ask(id)
	if err != nil && v.ctx.Err() != nil {
		return o, context.Cause(v.ctx)
	}
	if err != nil {
		v.mirror.damaged = true
		return o, fmt.Errorf("git could not read the object %s: %w", id, err)
	}
	if o.kind != "" {
		return o, nil
	}
	if revealed, err := v.quarantine.reveal(v.ctx, id); !revealed {
		return o, err
	}
	return v.readLocal(id)
}

func (v *View) ask(id string) (o object, err error) {
	if _, err := io.WriteString(v.asks, id+"\n"); err != nil {
		return o, err
	}
	header, err := v.answers.ReadString('\n')
	if err != nil || header == id+" missing\n" {
		return o, err
	}
	var size int
	if _, err := fmt.Sscanf(header, id+" %s %d\n", &o.kind, &size); err != nil {
		return o, err
	}
	if size > maxObject {
		_, err = v.answers.Discard(size + 1)
		return o, err
	}
	data := make([]byte, size+1)
	_, err = io.ReadFull(v.answers, data)
	o.data = data[:size]
	return o, err
}

// read returns an object that is here or at the forge.
func (v *View) read(id string, fetch func(context.Context, []string) error) (object, error) {
	o, err := v.readLocal(id)
	if err == nil && o.kind == "" {
		if err = v.fetch(fetch, []string{id}); err == nil {
			o, err = v.readLocal(id)
		}
	}
	switch {
	case err != nil:
		return o, err
	case o.kind == "":
		v.mirror.damaged = true
		return o, fmt.Errorf("the forge did not send the object %s; try again", id)
	case o.data == nil:
		return o, policy.Refuse(policy.RuleLimit, "the %s %s is too large to inspect", o.kind, id)
	default:
		return o, nil
	}
}

func (v *View) readKind(kind, id string, fetch func(context.Context, []string) error) ([]byte, error) {
	o, err := v.read(id, fetch)
	if err == nil && o.kind != kind {
		err = policy.Refuse(policy.RuleUnclassified, "%s is a %s, not a %s", id, o.kind, kind)
	}
	return o.data, err
}

func (v *View) fetch(fetch func(context.Context, []string) error, ids []string) error {
	if v.fetches++; v.fetches > maxFetches {
		return policy.Refuse(policy.RuleLimit, "this change needs more than %d look-ups at the forge", maxFetches)
	}
	if err := fetch(v.ctx, ids); err != nil {
		return fmt.Errorf("this change needs the object %s, which the forge did not give: %w", ids[0], err)
	}
	return nil
}

// Prefetch gets, in one round trip, those blobs and trees that are not here.
func (v *View) Prefetch(ids ...string) error { return v.fetchMissing(v.mirror.fetchLoose, ids) }

func (v *View) fetchMissing(fetch func(context.Context, []string) error, ids []string) error {
	var missing []string
	for _, id := range without(ids, []string{""}) {
		o, err := v.readLocal(id)
		if err != nil {
			return err
		}
		if o.kind == "" {
			missing = append(missing, id)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return v.fetch(fetch, missing)
}
