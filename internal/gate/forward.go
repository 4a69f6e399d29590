package gate

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strconv"

	"github.com/wardyn-broker/wardyn-broker/internal/audit"
	"github.com/wardyn-broker/wardyn-broker/internal/policy"
)

// forward sends a request that has passed.
func (p *passage) forward(ctx context.Context, v verdict) (*policy.Reply, *policy.Refusal) {
	entry := p.entryFor(audit.Allowed, v)
	if p.wrote = v.writes(); !p.wrote {
		reply, err := p.exchange.Forward(p.receipt.Attach(ctx))
		p.log.Note(p.withOutcome(entry, reply, err))
		return reply, refusalIf(err)
	}

	if err := p.wallet.Spend(ctx, p.use.Grant.Chain, countWrites(v.actions)); err != nil {
		p.refund(v)
		v.refusal = asRefusal(err)
		p.recordRefusal(v)
		return nil, v.refusal
	}
	withdraw, err := p.reserveBranches(ctx, v.actions)
	if err == nil {
		defer withdraw()
		err = p.log.Record(entry)
	}
	if err != nil {
		p.refund(v)
		return nil, policy.Refuse(policy.RuleUnavailable, "the audit log cannot be written, so nothing was sent: %v", err)
	}
	// A write outlives a client that hangs up, so that its outcome is known
	// and the repository stays held until then. It does not outlive the run.
	ctx = p.taken.Under(p.use.Alive)
	if slices.ContainsFunc(v.actions, writesCI) {
		ctx = policy.AllowCI(ctx)
	}
	reply, err := p.exchange.Forward(p.receipt.Attach(ctx))
	entry.Event = audit.Unknown
	switch {
	case policy.IsLimit(err), err == nil && reply.Effect == policy.Rejected: // a limited write was not sent
		entry.Event = audit.Rejected
		p.refund(v)
	case err != nil:
		p.trackBranches(v.actions, nil)
	default:
		if reply.Effect == policy.Applied {
			entry.Event = audit.Applied
		}
		p.trackBranches(v.actions, reply.Declined)
	}
	p.log.Note(p.withOutcome(entry, reply, err))
	return reply, refusalIf(err)
}

// countWrites counts the writing actions, and those on one ref as one.
func countWrites(actions []policy.Action) int {
	distinct := map[string]bool{}
	for i, a := range actions {
		if a.Write && !a.Staging {
			distinct[cmp.Or(a.Ref, strconv.Itoa(i))] = true
		}
	}
	return len(distinct)
}

// writesCI is asked only of actions that passed, so a finding was approved.
func writesCI(a policy.Action) bool {
	return a.CarriesCI || slices.ContainsFunc(a.Findings, func(f policy.Finding) bool { return f.Rule == policy.RuleCIConfig })
}

func refusalIf(err error) *policy.Refusal {
	if err == nil {
		return nil
	}
	return asRefusal(err)
}

func (p *passage) refund(v verdict) {
	if v.Spent == "" {
		return
	}
	if err := p.wallet.Refund(context.Background(), v.Spent); err != nil {
		slog.Error("an unused approval was not given back", "request", v.Spent, "error", err)
	}
}
