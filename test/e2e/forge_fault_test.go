package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// fault adds one of fakehub's faults. fields is the inside of a JSON object.
func (h *hub) fault(fields string) {
	h.t.Helper()
	h.api("POST", "/_fakehub/faults", "{"+fields+"}")
}

func (h *hub) mend() {
	h.t.Helper()
	h.api("DELETE", "/_fakehub/faults", "")
}

// arrivals counts the requests whose "METHOD path body" holds text.
func (h *hub) arrivals(text string) (n int) {
	h.t.Helper()
	for _, r := range h.requests() {
		if !strings.HasPrefix(r.Path, "/_fakehub") && strings.Contains(fmt.Sprint(r.Method, " ", r.Path, " ", r.Body), text) {
			n++
		}
	}
	return n
}

// failEachReadOnce gives every read, and every mint, that fault the first time.
func (h *hub) failEachReadOnce(fault string) {
	h.t.Helper()
	for _, reads := range []string{
		`"method":"GET"`, `"path":"*graphql","body_lacks":"mutation"`, `"path":"*/git-upload-pack"`, `"path":"*/objects/batch"`, `"path":"*/access_tokens"`,
	} {
		h.fault(reads + `,"count":1000,"each_once":true,` + fault)
	}
}

// overTLS starts a home with fakehub as its proxy, and adds a key that
// reaches it as github.com: over TLS and HTTP/2, with downloads from another host.
func overTLS(t *testing.T, kind string) *world {
	t.Helper()
	w := bareWorld(t)
	w = w.with(t, "https_proxy="+w.hub.URL, "SSL_CERT_FILE="+w.hub.dir+"/ca.pem")
	w.exec("", homeProgram, "status").ok()
	w.addKey("work", kind, "--upstream", "").ok()
	w.dir = w.clone("acme/app")
	return w
}

const withLFS = `git lfs install --local; git switch -qc fix; git lfs track '*.bin'; head -c 100000 /dev/urandom >a.bin; git add -A; git commit -qm fix`

// everyKindOfTraffic ends with "all whole" if each download is what was sent.
const everyKindOfTraffic = withLFS + `; git push -qu origin fix; gh pr create --fill; gh pr diff | grep -q a.bin
	git clone -qb fix https://github.com/acme/app /tmp/c; git -C /tmp/c lfs install --local; git -C /tmp/c -c lfs.transfer.maxretries=0 lfs pull; cmp a.bin /tmp/c/a.bin
	gh api repos/acme/app/tarball/fix | tar -tz | grep -q README.md; gh api repos/acme/app/branches/fix --jq .name; echo all whole`

func TestWorkGoesOnThoughEveryReadFailsTwice(t *testing.T) {
	t.Parallel()
	w := overTLS(t, "app")
	w.hub.failEachReadOnce(`"status":502`)
	w.hub.failEachReadOnce(`"kind":"cut"`)
	w.run(everyKindOfTraffic).ok().says("acme/app/pull/1", "all whole")
	if pushes, pulls := w.hub.arrivals("POST /acme/app.git/git-receive-pack"), w.hub.arrivals("createPullRequest"); pushes != 1 || pulls != 1 {
		t.Errorf("%d pushes and %d pull requests arrived", pushes, pulls)
	}
}

// writesToFail gives, for each route, a command, how to match its write, and how that shows in the log.
var writesToFail = []struct{ script, match, logged string }{
	{"gh api repos/acme/app/issues -f title=rest", `"method":"POST","path":"/repos/acme/app/issues"`, "POST /repos/acme/app/issues "},
	{"gh issue create --title graphql --body text", `"body_contains":"createIssue"`, "createIssue"},
	{"git commit -qm more --allow-empty; git push origin HEAD:refs/heads/fix", `"path":"*/git-receive-pack"`, "/git-receive-pack"},
}

func TestAWriteIsNeverSentTwice(t *testing.T) {
	t.Parallel()
	w := overTLS(t, "pat")
	a := w.start()
	for _, write := range writesToFail {
		for fault, said := range map[string]string{`"status":502`: "502", `"kind":"reset"`: " may ", `"kind":"cut"`: ""} {
			before := w.hub.arrivals(write.logged)
			w.hub.fault(write.match + `,"served":true,` + fault)
			a.sh(write.script).fails().says(said)
			if n := w.hub.arrivals(write.logged) - before; n != 1 {
				t.Errorf("%s, with %s: the write arrived %d times", write.script, fault, n)
			}
		}
	}
	var issues []struct{}
	if w.hub.api("GET", "repos/acme/app/issues", "").decode(&issues); len(issues) != 6 {
		t.Errorf("six commands made %d issues", len(issues))
	}
	for _, e := range w.audit() {
		if e.Event == "rejected" {
			t.Errorf("a write that took effect is recorded as rejected: %+v", e)
		}
	}
}

func TestACutOffReplyIsNeitherCompleteNorSharedNorCached(t *testing.T) {
	t.Parallel()
	w := overTLS(t, "pat")
	a := w.start("--max-stale", "10m")
	const view = "gh repo view --json description --jq .description"
	a.sh(view + "; gh api repos/acme/app/issues -f title=x").ok() // the read is now sent ahead, and the write outdates it
	w.hub.api("PATCH", "repos/acme/app", `{"description":"new"}`)

	w.hub.fault(`"path":"*graphql","kind":"cut","count":1000`)
	w.hub.fault(`"path":"/_blobs/*","kind":"cut","count":1000`)
	const several = `for i in 1 2; do (` + view + ` || echo failed) 2>/dev/null & done; wait`
	a.sh(several).says("failed\nfailed\n")
	a.sh("gh api repos/acme/app/tarball/main >/dev/null").fails()
	w.hub.mend()
	w.hub.fault(`"path":"*graphql","kind":"cut"`)
	a.sh(several).says("new\nnew\n")
}

func TestBothKindsOfRateLimit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	a := w.start()
	const (
		secondary = `"status":403,"message":"You have exceeded a secondary rate limit."`
		asGraphQL = `"status":200,"reply":{"errors":[{"type":"RATE_LIMIT","code":"graphql_rate_limit","message":"API rate limit already exceeded for user ID 1."}]}`
		brief     = `,"headers":{"Retry-After":"1"}`
	)
	w.hub.fault(`"path":"*/branches/main",` + secondary + brief)
	w.hub.fault(`"path":"*graphql",` + asGraphQL + brief)
	a.sh("gh api repos/acme/app/branches/main --jq .name; gh repo view --json name --jq .name").ok().says("main\napp\n")

	w.hub.fault(`"body_contains":"createIssue",` + asGraphQL)
	a.sh("gh issue create --title bug --body text").fails().says("rate limit")
	asked := w.hub.arrivals("graphql")
	a.sh("gh issue list").fails().says("rate limit", "Try again in")
	if w.hub.arrivals("createIssue") != 1 || w.hub.arrivals("graphql") != asked {
		t.Error("GraphQL was asked again before the limit had passed")
	}
}

func TestAnAppWorksWhateverTheClocksSay(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.hub.api("PUT", "/_fakehub/clock", `{"ahead_seconds":300}`)
	w.addKey("work", "app").ok()
	w.dir = w.clone("acme/app")
	a := w.start()
	for i, ahead := range []int{-300, 300} {
		w.hub.api("PUT", "/_fakehub/clock", fmt.Sprintf(`{"ahead_seconds":%d}`, ahead))
		// The write is the first to meet the token's early end.
		w.hub.fault(`"method":"POST","path":"*/issues","status":401,"count":6`)
		a.sh("gh api repos/acme/app/issues -f title=bug --jq .number").ok().says(fmt.Sprintln(i + 1))
	}
	if n := w.hub.arrivals("/access_tokens"); n < 3 {
		t.Errorf("only %d tokens were asked for", n)
	}
}
