package policy

import (
	"context"
	"slices"
)

// OpFork lets a run work on a repository by way of a fork.
const OpFork = "repo.fork"

// Fork is a fork that has joined a run, and the repository that it was made from.
type Fork struct {
	Repo   Repo `json:"repo"`
	Parent Repo `json:"parent"`
}

// Forks keeps the forks of a run, and of earlier runs of the same principal.
type Forks interface {
	// Earlier returns the IDs of the forks of parent that were remembered.
	Earlier(ctx context.Context, parent Repo) ([]string, error)
	// Join adds a fork to the run, and brings Session.Scope up to date. One that
	// the run had no other right to is remembered for later runs.
	Join(ctx context.Context, fork Fork) error
}

// Forkable reports whether the run may fork repo and contribute to it, given
// OpFork. The key and every grant above the run must hold repo, at least to
// read. The run's own link need not name a public one.
func (s Scope) Forkable(repo Repo) bool {
	lacks := func(c Caveats) bool { return !c.hasRepo(repo, s.Pins, false) }
	return len(s.Chain) > 0 && s.Shows(repo) && !lacks(s.Key) && !slices.ContainsFunc(s.Chain[:len(s.Chain)-1], lacks)
}

// ForksOf returns the run's forks of parent.
func (s Scope) ForksOf(parent Repo) (forks []Repo) {
	for _, f := range s.Forks {
		if f.Parent.ID == parent.ID && s.Covers(f.Repo, true) {
			forks = append(forks, f.Repo)
		}
	}
	return forks
}

// IsFork reports whether repo is one of the run's forks.
func (s Scope) IsFork(repo Repo) bool {
	return slices.ContainsFunc(s.Forks, func(f Fork) bool { return f.Repo.ID == repo.ID })
}
