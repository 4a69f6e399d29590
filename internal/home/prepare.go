package home

import (
	"context"

	"github.com/wardyn-broker/wardyn-broker/internal/policy"
)

// preparer is a provider that can get ready for a push while the agent works.
type preparer interface {
	Prepare(s *policy.Session, repo string)
}

// prepareForPush tells each provider what a new run has checked out.
func (s *snapshot) prepareForPush() {
	for i, u := range s.uses {
		if provider, ok := u.key.provider.(preparer); ok && s.Uses[i].LaunchRepo != "" {
			provider.Prepare(&policy.Session{Scope: u.scope, Forge: u.lease, Later: u}, s.Uses[i].LaunchRepo)
		}
	}
}

// Go implements policy.Later.
func (u *use) Go(work func(context.Context)) { go work(u.alive) }
