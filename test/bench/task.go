package main

import (
	"fmt"
	"strings"
	"time"
)

var taskBenchmarks = []benchmark{{"task", task}}

// task times an agent's whole job. Each brokered round is a new run: in a
// folder where one has run before, or in one where the broker knows no habits.
func task(w *world) {
	w.api("POST", "repos/acme/app/issues", object{"title": "Fix the parser", "body": strings.Repeat("It fails on empty input. ", 40)})
	for i, serverTime := range []int{50, 150} {
		if w.network(60, serverTime); i == 0 {
			w.addKey()
		}
		side := func(open func(branch string) *shell) func(int) time.Duration {
			return func(n int) time.Duration {
				branch := fmt.Sprintf("fix-%d-%d", serverTime, n)
				agent := open(branch)
				defer agent.close()
				return w.doTask(agent, branch)
			}
		}
		run := func(folder string) *shell {
			return w.brokered(w.folder(folder), "--repo", "acme/app", "--allow", "default,pr.merge")
		}
		medians := interleave(3,
			side(func(string) *shell { return w.direct(w.folder("work")) }),
			side(func(string) *shell { return run("work") }),
			side(func(branch string) *shell { return run("new-" + branch) }))
		what := fmt.Sprintf("%d ms server time", serverTime)
		w.report(what, medians[0], medians[1], "%.2fx as fast", ratio(medians[0], medians[1]))
		w.report(what+", a folder's first run", medians[0], medians[2], "%.2fx as fast", ratio(medians[0], medians[2]))
	}
}

// doTask returns the time in git's and gh's calls to the forge. There is no
// pause between them in which anything could be prepared.
func (w *world) doTask(agent *shell, branch string) (total time.Duration) {
	step := func(format string, args ...any) {
		took := agent.time(format, args...)
		note("%8v  %s", brief(took), fmt.Sprintf(format, args...))
		total += took
	}
	step("git clone -q https://github.com/acme/app.git %s", branch)
	agent.time("cd %[1]s && git switch -qc %[1]s", branch)
	step("gh issue view 1")
	for range 2 {
		agent.time("date +%%N >>%s.txt && git add . && git commit -qm 'Fix the parser'", branch)
		step("git push -qu origin HEAD")
	}
	step("gh pr create --title 'Fix the parser' --body 'Accepts empty input.'")
	run := w.api("POST", "/_fakehub/repos/acme/app/runs", object{
		"branch": branch, "jobs": []object{{"name": "ci", "conclusion": "success", "log": strings.Repeat("ok parser\n", 2000)}},
	})
	for range 5 {
		step("gh pr checks")
	}
	step("gh run view %v --log", run["id"])
	step("gh pr comment --body 'CI passes.'")
	step("gh pr merge --squash")
	output(w.command("git", "-C", w.repoDir("acme/app"), "cat-file", "-e", "main:"+branch+".txt"))
	note("%8v  in all\n", brief(total))
	return total
}
