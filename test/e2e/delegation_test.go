package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestDelegationNarrowsAndRevocationCascades(t *testing.T) {
	eachKey(t, func(t *testing.T, w *world) {
		bea, cy := w.principal("bea"), w.principal("cy")
		beas := w.grant("--key work --to bea --repo acme/app --read acme/secret --branch dev/* --lease 1h")
		for _, wider := range []string{"--repo acme/secret", "--repo acme/*", "--allow pr.merge", "--branch **", "--base release/9"} {
			bea.do("grant create --to cy " + wider).clearError("only narrows")
			bea.run("true", strings.Fields(wider)...).clearError("only narrows")
		}
		bea.do("grant create --to cy --can view --repo acme/app --key work").clearError("you do not hold view")
		w.do("grant create --to cy --can view --repo acme/app").clearError("--repo limits use and approve only")
		cys := bea.grant("--to cy --repo acme/app --allow read,issue.* --lease 7d")
		cy.do("grant list").says(cys, "issue.comment").neverSays("acme/secret", "dev/", "issue.delete")

		agent := cy.start("--approval-wait", "10m")
		agent.sh(createIssue("allowed")).ok()
		waiting := agent.begin("gh issue view 1 -R acme/secret")
		eventually(t, "the request", func() bool { return len(w.requests()) == 1 })
		bea.do("approve " + w.requests()[0].ID).clearError("you cannot decide")

		// The request in flight is cut off with the grant two links up.
		w.do("grant revoke " + beas).ok()
		waiting().fails().neverSays("top secret")
		agent.sh(createIssue("late")).fails().says("this run has ended")
		w.wantIssues("allowed")
		w.do("grant list --all").says(cys + "\twork\tuse\tcy\t" + beas + "\trevoked")
	})
}

func TestRevocationCutsOffADownload(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	const size = 30 << 20
	w.hub.api("POST", "repos/acme/app/releases", `{"tag_name":"v1"}`)
	var release, asset struct{ ID int }
	w.hub.api("GET", "repos/acme/app/releases/tags/v1", "").decode(&release)
	w.hub.api("POST", fmt.Sprintf("/api/uploads/repos/acme/app/releases/%d/assets?name=big", release.ID), strings.Repeat("x", size)).decode(&asset)
	grant := w.grant("--allow read")
	a := w.start("--grant", grant)

	// The reader takes one byte, and the rest only once the file go exists.
	download := fmt.Sprintf(`%s -w '' -H "Authorization: token $(%s)" -H 'Accept: application/octet-stream' http://api.github.com/repos/acme/app/releases/assets/%d |
		{ head -c 1 >started; until [ -e go ]; do sleep 0.02; done; wc -c; }`, curlSocket, printHandle, asset.ID)
	bytesRead := func(meanwhile func()) (n int) {
		w.sh("rm -f go started").ok()
		wait := a.begin(download)
		eventually(t, "the download", func() bool { return w.sh("test -s started").status == 0 })
		meanwhile()
		w.write("go", "")
		_, _ = fmt.Sscan(wait().line(), &n)
		return n + 1
	}
	if whole, cut := bytesRead(func() {}), bytesRead(func() { w.do("grant revoke " + grant).ok() }); whole != size || cut > size/2 {
		t.Errorf("%d bytes arrived undisturbed, and %d with a revocation", whole, cut)
	}
}

func TestLeaseEndsARun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	a := w.start("--lease", "3s")
	eventually(t, "the lease to end", func() bool { return strings.Contains(a.stderr(), "its lease ran out") })
	a.sh(createIssue("late")).fails().says("this run has ended")
	w.run(createIssue("early"), "--lease", "1h").ok()
	w.wantIssues("early")
}

func TestAgentGivesASubAgentLess(t *testing.T) {
	eachKey(t, func(t *testing.T, w *world) {
		a := w.start("--rate", "3/h", "--label", "job=7")
		sub := func(flags, script string) result {
			t.Helper()
			return a.sh(fmt.Sprintf("wardyn-broker run %s -- sh -ec '%s'", flags, script))
		}
		w.broker("approve", a.sh("gh repo view acme/secret").request()).ok()
		a.sh("gh issue view 1 -R acme/secret").ok()

		sub("--allow read", "git fetch; gh wallet status; "+createIssue("refused")).refused("operation").says("Allows:     read\n")
		sub("", "gh issue view 1 -R acme/secret").refused("repository")
		sub("--repo acme/secret", "true").clearError("only narrows")
		sub("--allow pr.merge", "true").clearError("only narrows")
		sub("--deliver token", "true").clearError("you do not hold view")
		outerSecret := a.sh("echo $WARDYN_GIT_HELPER_SECRET").line()
		sub("--allow read", "env; cat /run/wardyn/git-helper.secret /proc/[0-9]*/environ || true").ok().neverSays(outerSecret)
		sub("--allow read", "wardyn-broker run --allow issue.create -- true").clearError("only narrows")

		grant := a.sh("gh wallet grant --allow issue.create").line()
		a.sh("gh wallet list-grants; gh wallet list-keys").ok().says(grant, "work")
		sub("--grant "+grant+" --label job=8", createIssue("one")+"; wardyn-broker run -- "+createIssue("two")).ok()
		a.sh("gh wallet revoke " + grant).ok()
		sub("--grant "+grant, "true").clearError("you have no grant")

		// The sub-agents' writes counted against the agent's rate.
		a.sh(createIssue("three") + "; " + createIssue("four")).refused("rate")
		w.wantIssues("one", "two", "three")
		w.do("audit --event applied --label job=7").says("issues/1", "issues/2", "issues/3")

		w.principal("bea")
		for _, command := range []string{"gh wallet grant --to bea", "wardyn-broker grant export --lease 1h " + w.grantWith("use"), "wardyn-broker key reveal work",
			"echo token-token-token | gh wallet register x --pat-stdin", "wardyn-broker audit", "wardyn-broker stop", "gh wallet revoke " + w.grantWith("use")} {
			a.sh(command).fails().says("hint:")
		}
	})
}

func TestBearerTokenIsNarrowedOffline(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	remote := w.listen()
	grant := w.grant("--repo acme/* --rate 3/h")
	w.do("grant export " + grant).clearError("must have a lease")
	var exported struct{ ID, Token string }
	w.do("grant export --json --lease 1h " + grant).decode(&exported)

	offline := w.with(t, "WARDYN_STATE_DIR=/proc/none")
	narrow := func(token, flags string) string {
		return offline.brokerWithInput(token+"\r\n", strings.Fields("grant narrow "+flags)...).line()
	}
	reader := narrow(exported.Token, "--read ACME/app")
	w.signedIn(reader, remote...).run("git ls-remote https://github.com/acme/app; " + createIssue("no")).says("refs/heads/main").refused("repository")
	w.signedIn(narrow(reader, "--repo acme/*"), remote...).run("true", "--repo", "acme/app").clearError("only narrows")
	w.signedIn(narrow(exported.Token, "--lease 1ms"), remote...).run("true").clearError("does not accept")
	slow := w.signedIn(narrow(exported.Token, "--allow issue.create --rate 1/h"), remote...)
	slow.run(createIssue("one")).ok()
	slow.run(createIssue("no")).refused("rate")
	for _, command := range []string{"grant revoke " + exported.ID, "grant create", "grant export --lease 1h " + exported.ID, "key reveal work", "audit"} {
		slow.do(command).fails()
	}

	// The token and its grant share one meter.
	bearer := w.signedIn(exported.Token, remote...)
	agent := bearer.start()
	w.run(createIssue("two"), "--grant", grant).ok()
	agent.sh(createIssue("three")+"; gh api -i repos/acme/app/issues -f title=no").refused("rate").says("429", "Retry-After: ", "X-Ratelimit-Remaining: 0")
	w.wantIssues("one", "two", "three")

	w.do("grant revoke " + exported.ID).ok()
	agent.sh("gh api user").fails().says("this run has ended")
	slow.run("true").clearError("does not accept")
	w.run("gh api user", "--grant", grant).ok()
}

func TestOneLoopingGrantStarvesNoOther(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	const grants, demand = 50, 4
	var agents []*agent
	for range grants {
		agents = append(agents, w.start("--sandbox", "none", "--grant", w.grant("--repo acme/app")))
	}
	w.hub.api("PUT", "/_fakehub/limits", `{"core":900}`)
	// Each has a page size of its own, since identical reads would share one request.
	reads := func(a *agent, count int) func() result {
		return a.begin(fmt.Sprintf(`h=$(%s); %s -o /dev/null -w '%%{http_code}\n' -H "Authorization: token $h" 'http://api.github.com/repos/acme/app/issues?per_page=%d&page=[1-%d]'`,
			printHandle, curlSocket, slices.Index(agents, a)+1, count))
	}
	if statuses := reads(agents[0], 700)().stdout; strings.Count(statuses, "200") < 500 || !strings.Contains(statuses, "429") {
		t.Fatalf("alone, the looper got %d of 700", strings.Count(statuses, "200"))
	}
	var all sync.WaitGroup
	looping := reads(agents[0], 300)
	for i, a := range agents[1:] {
		wait := reads(a, demand)
		all.Go(func() {
			if statuses := wait().stdout; statuses != strings.Repeat("200\n", demand) {
				t.Errorf("grant %d got %q", i, statuses)
			}
		})
	}
	all.Wait()
	looping().neverSays("200")
	w.hub.api("GET", "/_fakehub/limits", "").says(`"hits":0`)
}
