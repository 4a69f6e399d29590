package gate

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/wardyn-broker/wardyn-broker/internal/policy"
	"github.com/wardyn-broker/wardyn-broker/internal/wallet"
)

// branchOf returns the branch that a changes, if it changes one.
func (p *passage) branchOf(a policy.Action) (wallet.Branch, bool) {
	name, isBranch := strings.CutPrefix(a.Ref, "refs/heads/")
	if !isBranch || a.Repo == nil {
		return wallet.Branch{}, false
	}
	return p.branch(*a.Repo, name), true
}

// reserveBranches makes the branches that the actions create the agent's own
// before they are sent, so that they still are if the home dies meanwhile.
// withdraw gives up those that trackBranches has not confirmed by then.
func (p *passage) reserveBranches(ctx context.Context, actions []policy.Action) (withdraw func(), err error) {
	var created []wallet.Branch
	for _, a := range actions {
		if branch, ok := p.branchOf(a); ok && a.CreatesRef {
			created = append(created, branch)
		}
	}
	if len(created) == 0 {
		return func() {}, nil
	}
	return func() {
		if err := p.wallet.Withdraw(context.Background(), p.entry.Call, created); err != nil {
			slog.Error("branches that were not created stay the agent's own", "run", p.use.Run.ID, "error", err)
		}
	}, p.wallet.Reserve(ctx, p.entry.Call, created)
}

// trackBranches notes which branches are now the agent's own, and which are gone.
func (p *passage) trackBranches(actions []policy.Action, declined []string) {
	for _, a := range actions {
		var err error
		switch branch, ok := p.branchOf(a); {
		case !ok || slices.Contains(declined, a.Ref):
		case a.DeletesRef:
			err = p.wallet.Disown(context.Background(), branch)
		case a.CreatesRef:
			err = p.wallet.Claim(context.Background(), branch)
		}
		if err != nil {
			slog.Error("a branch's owner was not recorded", "ref", a.Ref, "error", err)
		}
	}
}
