package mint

import (
	"strings"
	"testing"
	"time"
)

func TestATokenOutlivesAFailedRenewal(t *testing.T) {
	f := newAppForge(t)
	l := f.lease(t, scopeOf("acme/app"))
	f.used(l, "acme/app")
	old := l.source.(*appSource).issued[0]
	f.mintsDown = true
	old.minted, old.expires = time.Now().Add(-55*time.Minute), time.Now().Add(5*time.Minute)
	for range 3 {
		if got := f.used(l, "acme/app"); got != "acme[app]"+writing || f.failedMints != 3 {
			t.Errorf("got %q, after %d tries to mint", got, f.failedMints)
		}
	}
	old.expires = time.Now()
	if got := f.used(l, "acme/app"); !strings.Contains(got, "502") {
		t.Errorf("with the token expired: %q", got)
	}
}

func TestExpiryIsOnOurClock(t *testing.T) {
	for _, ahead := range []time.Duration{-5 * time.Minute, 5 * time.Minute} {
		f := newAppForge(t)
		f.ahead = ahead
		_, expires, err := f.lease(t, scopeOf("acme/app")).Reveal(t.Context(), "acme/app")
		if left := time.Until(expires); err != nil || (left-time.Hour).Abs() > time.Minute {
			t.Errorf("with the forge %v ahead, the token has %v left: %v", ahead, left, err)
		}
	}
}
