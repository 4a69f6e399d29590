package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// statusesOf returns how the forge has answered each request for a path.
func (h *hub) statusesOf(method, path string) (statuses []int) {
	for _, r := range h.requests() {
		if r.Method == method && r.Path == "/api/v3/"+path {
			statuses = append(statuses, r.Status)
		}
	}
	return statuses
}

// issueReads read issue 1 of acme/app: by REST, by GraphQL, and by a command that makes several reads.
var issueReads = []string{
	"gh api repos/acme/app/issues/1 --jq .title",
	`gh api graphql -f query='{repository(owner:"acme",name:"app"){issue(number:1){title}}}'`,
	"gh issue view 1",
}

func TestNothingIsStaleByDefault(t *testing.T) {
	eachKey(t, func(t *testing.T, w *world) {
		w.hub.api("POST", "repos/acme/app/issues", `{"title":"version 0"}`)
		a, all := w.start(), strings.Join(issueReads, "; ")
		for version := 1; version <= 2; version++ {
			a.sh(all).ok()
			w.hub.api("PATCH", "repos/acme/app/issues/1", fmt.Sprintf(`{"title":"version %d"}`, version))
			a.sh(all).ok().says(fmt.Sprint("version ", version)).neverSays(fmt.Sprint("version ", version-1))
		}
		if got := w.hub.statusesOf("GET", "repos/acme/app/issues/1"); !slices.Equal(got, []int{200, 200, 304, 200}) {
			t.Errorf("the forge answered %v", got)
		}
		w.do("audit --json").ok().says(`"ahead"`)
	})
}

func TestMaxStaleSavesQuotaAndHidesNoWriteOfTheRun(t *testing.T) {
	eachKey(t, func(_ *testing.T, w *world) {
		w.hub.api("POST", "repos/acme/app/issues", `{"title":"first"}`)
		all := strings.Join(issueReads, "; ")
		w.run(all, "--max-stale", "10m").ok().says("first")
		w.hub.api("PATCH", "repos/acme/app/issues/1", `{"title":"second"}`)

		lenient := w.start("--max-stale", "10m")
		lenient.sh(all).ok().neverSays("second")
		lenient.sh("gh api -X PATCH repos/acme/app/issues/1 -f title=third >/dev/null; "+all).ok().neverSays("first", "second")
		w.hub.api("PATCH", "repos/acme/app/issues/1", `{"title":"fourth"}`)
		w.run(all).ok().neverSays("third")

		branches := "gh api repos/acme/app/branches --jq '.[].name'"
		lenient.sh(branches + "; git push -q origin HEAD:refs/heads/new; " + branches).ok().says("new")
		w.run("true", "--max-stale", "11m").clearError("--max-stale cannot be 11m")
	})
}

func TestGuardrailsIgnoreMaxStale(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	a := w.start("--max-stale", "10m", "--allow", "default,pr.merge")
	a.sh("git switch -qc fix; git commit -q --allow-empty -m fix; git push -q origin HEAD; gh pr create --head fix -t fix -b fix").ok()
	head, main := w.hub.rev("acme/app", "fix"), w.hub.rev("acme/app", "main")
	report := func(state string) {
		w.hub.api("POST", "repos/acme/app/statuses/"+head, `{"context":"ci","state":"`+state+`"}`)
	}
	const merge = "gh api -X PUT repos/acme/app/pulls/1/merge"
	report("success")
	// explain makes the merge's look-ups, and the agent repeats one, so the cache holds them all green.
	w.do("explain --allow default,pr.merge PUT repos/acme/app/pulls/1/merge").ok()
	a.sh("gh api -H 'Accept: application/vnd.github+json' 'repos/acme/app/commits/" + head + "/status?per_page=100&page=1'").ok().says("success")
	report("failure")
	a.sh(merge).refused("unchecked-merge")
	w.wantRev("main", main)
	report("success")
	a.sh(merge).ok()
}

func TestTheCacheShowsNoOtherGrantsData(t *testing.T) {
	eachKey(t, func(t *testing.T, w *world) {
		reads := []string{
			"gh api repos/acme/secret/issues/1", "gh api repos/acme/secret", "gh issue view 1 -R acme/secret", "gh api user/repos", "gh repo list acme",
			`gh api graphql -f query='{repository(owner:"acme",name:"app"){owner{repositories(first:9){nodes{description}}}}}'`,
		}
		wide := w.start("--max-stale", "10m", "--repo", "acme/app", "--repo", "acme/secret")
		for _, read := range reads {
			wide.sh(read).ok().says("top secret")
		}
		wide.end() // it leaves its habits to the next run in this checkout
		narrow, before := w.start("--max-stale", "10m"), len(w.hub.statusesOf("GET", "repos/acme/secret"))
		for _, read := range reads {
			narrow.sh(read).neverSays("top secret")
		}
		// A free answer would tell a repository that exists from one that does not.
		if got := w.hub.statusesOf("GET", "repos/acme/secret")[before:]; slices.Contains(got, 304) {
			t.Errorf("the look-ups outside the grant got %v", got)
		}
	})
}

func TestAWrongGuessBothersNoOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	w.hub.api("POST", "repos/acme/app/issues", `{"title":"ours"}`)
	w.run("GH_REPO=acme/secret gh issue view 1", "--read", "acme/secret").ok().says("top secret")
	w.run("gh issue view 1").ok().says("ours")
	if filed := w.requests("--all"); len(filed) > 0 {
		t.Errorf("it filed %v", filed)
	}
	w.do("audit").ok().neverSays("refused")
}
