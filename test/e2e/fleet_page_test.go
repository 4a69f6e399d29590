//go:build servers

package e2e

import (
	"net/http"
	"testing"
)

func TestFleetSharesThePage(t *testing.T) {
	f := newFleet(t, "pat", "--repo acme/app --rate 9/h")
	f.hub.api("PUT", "/_fakehub/limits", "{}")
	f.run("gh api repos/acme/app/issues; gh api repos/acme/app/pulls").ok()

	f.only.Store(f.replicas[0])
	stranger, link := f.link()
	f.only.Store(f.replicas[1])
	bea, leaving := stranger.signIn(link), f.visit()
	leaving.send("POST", "/ui/sign-out", "").ok()
	for _, r := range f.replicas {
		f.only.Store(r)
		stranger.trySignIn(link).fails().says("already used")
		leaving.view("grants").answers(http.StatusUnauthorized)
		bea.view("grants").ok().says(f.bea)
		bea.view("quota").ok().says("of 9/h")
	}

	operator := f.replicas[0].visit()
	operator.view("activity").ok().says("session.started")
	bea.holding(operator.session).view("grants").answers(http.StatusUnauthorized)
	f.replicas[0].do("principal remove bea").ok()
	bea.view("grants").answers(http.StatusUnauthorized)
}
