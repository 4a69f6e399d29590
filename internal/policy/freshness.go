package policy

import (
	"context"
	"time"
)

// SettingsAge is how old an identity, a schema or a repository's settings may
// be. GitHub's own cache headers allow as much.
const SettingsAge = time.Minute

// MaxStale is the most that a run can accept.
const MaxStale = 10 * time.Minute

// Freshness is how old a reply the sandbox takes for one request. The zero
// value takes none. It is the sandbox's own word, so no guardrail uses it.
type Freshness struct {
	MaxStale time.Duration
	// SinceWrite is how long ago the run's last write ended.
	SinceWrite time.Duration
}

// ForState is the age allowed for checks, pull requests, refs and the like.
func (f Freshness) ForState() time.Duration { return min(f.MaxStale, MaxStale, f.SinceWrite) }

// ForSettings is the age allowed for what SettingsAge covers.
func (f Freshness) ForSettings() time.Duration {
	return max(f.ForState(), min(SettingsAge, f.SinceWrite))
}

type reuseKey struct{}

// Reusable marks the context of a read that a Forge may answer with a reply
// that it asked for at most maxAge before, or that the forge says is unchanged.
// The quota that is spent then shows whether the reply has changed, so a GET
// that spans more than the run may see must not be marked.
func Reusable(ctx context.Context, maxAge time.Duration) context.Context {
	return context.WithValue(ctx, reuseKey{}, maxAge)
}

// MaxAge returns what Reusable was given, if ctx comes from it.
func MaxAge(ctx context.Context) (maxAge time.Duration, reusable bool) {
	maxAge, reusable = ctx.Value(reuseKey{}).(time.Duration)
	return maxAge, reusable
}
