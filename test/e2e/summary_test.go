package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var summaryLine = regexp.MustCompile(`wardyn summary: (.*)\n`)

// withoutSummary leaves what the run's command said, so that no check of that
// can pass on the summary's words. An agent's log keeps the summary.
func withoutSummary(stderr string) string { return summaryLine.ReplaceAllString(stderr, "") }

func wantSummary(t *testing.T, stderr string, want ...string) {
	t.Helper()
	var got []string
	for _, match := range summaryLine.FindAllStringSubmatch(stderr, -1) {
		got = append(got, match[1])
	}
	if !slices.Equal(got, want) {
		t.Errorf("the summary is\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// endsWith ends the run, and checks its whole summary.
func (a *agent) endsWith(want ...string) {
	a.w.t.Helper()
	a.scripts.Close()
	if rest, _ := a.answers.ReadString(0); rest != "" {
		a.w.t.Errorf("run wrote to stdout: %q", rest)
	}
	a.end()
	wantSummary(a.w.t, a.stderr(), want...)
}

func pushNew(branch string) string {
	return fmt.Sprintf("git switch -qc %s origin/main; echo %[1]s >%[1]s.txt; git add .; git commit -qm %[1]s; git push -qu origin %[1]s; ", branch)
}

func (w *world) pushedLine(branch string) string {
	return fmt.Sprintf("pushed %s in acme/app at %.7s", branch, w.hub.rev("acme/app", branch))
}

func TestSummarySaysWhatARunDid(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "app")
	a, idle := w.start("--allow", "default,pr.merge"), w.start()
	idle.sh("git fetch -q; gh api repos/acme/app").ok()
	want := make([]string, 6)
	for i, branch := range []string{"one", "two", "three"} {
		want[3+i] = "opened " + a.sh(pushNew(branch)+"gh pr create --fill; gh pr merge --auto --merge >&2").line()
		want[i] = w.pushedLine(branch)
	}
	// One is disarmed behind the run's back, and one merges.
	var second struct {
		ID string `json:"node_id"`
	}
	w.hub.api("GET", "repos/acme/app/pulls/2", "").decode(&second)
	w.hub.graphQL(fmt.Sprintf(`mutation { disablePullRequestAutoMerge(input: {pullRequestId: %q}) { clientMutationId } }`, second.ID))
	w.hub.api("PUT", "repos/acme/app/pulls/3/merge", "{}")
	ci := a.sh("git switch -qc ci origin/main; " + editCI(workflow, "# x") + "git push origin ci || git push origin ci").request()
	a.endsWith(append(want,
		"left auto-merge armed on acme/app#1; undo it with: gh pr merge 1 -R acme/app --disable-auto",
		"refused ci-config: this push changes "+workflow+" ("+ci+" was waiting)")...)
	idle.endsWith()
	if said := idle.stderr(); said != "" {
		t.Errorf("a run that only read said %q", said)
	}

	t.Run("is bounded", func(t *testing.T) {
		a := w.with(t).start()
		a.sh("for i in $(seq 8); do git branch b$i origin/main; done; git push -q origin 'refs/heads/b*'").ok()
		a.end()
		if said := a.stderr(); strings.Count(said, "\n") != 6 || !strings.Contains(said, "and 3 more; see: wardyn-broker audit --run run_") {
			t.Errorf("it said:\n%s", said)
		}
	})
}

func TestSummaryOfADelegateAndItsSubRuns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	bea := w.principal("bea", w.listen()...).in(w.dir)
	grant := w.grant("--key work --to bea --repo acme/app")
	outer, cutOff := bea.start(), bea.start()
	outer.sh(pushNew("outer")).ok()
	inner := outer.sh("wardyn-broker run -- sh -ec '" + pushNew("inner") + "'").ok()
	wantSummary(t, inner.stderr, w.pushedLine("inner"))
	cutOff.sh(pushNew("other")).ok()
	outer.endsWith(w.pushedLine("outer"), w.pushedLine("inner"))

	w.do("grant revoke " + grant).ok()
	eventually(t, "run to say so", func() bool { return strings.Contains(cutOff.stderr(), "has been ended") })
	cutOff.endsWith(w.pushedLine("other"))
}
