package main

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

var quotaBenchmarks = []benchmark{{"poll", poll}, {"watch", watch}}

const (
	agents = 50
	// The agents' first polls are spread over one interval.
	pollEvery, pollFor   = 15 * time.Second, time.Minute
	changeEvery          = 20 * time.Second
	watchEvery, watchFor = 10 * time.Second, 3 * time.Minute
	watchedPulls         = 5
)

// sideBySide runs a fleet's work twice at once: going direct in a second world,
// and brokered in w. It reports what each took from GitHub's budgets.
func (w *world) sideBySide(what string, work func(w *world, open func() *shell) (spentElsewhere int), runFlags ...string) {
	other := newWorld(w.name)
	defer other.close()
	var spent [2]int
	var both sync.WaitGroup
	for i, side := range []*world{other, w} {
		both.Go(func() {
			side.network(60, 50)
			open := func() *shell { return side.direct(side.folder("work")) }
			if side == w {
				w.addKey()
				open = func() *shell { return w.brokered(w.folder("work"), append(runFlags, "--repo", "acme/app")...) }
			}
			elsewhere := work(side, open)
			budgets := side.api("GET", "rate_limit", nil)["resources"].(object)
			for _, name := range []string{"core", "graphql"} {
				spent[i] += must(strconv.Atoi(fmt.Sprint(budgets[name].(object)["used"])))
			}
			spent[i] -= elsewhere
		})
	}
	both.Wait()
	w.report(what, spent[0], spent[1], "%.1fx less quota", ratio(spent[0], spent[1]))
}

// fleet turns the limits on, opens a shell for each agent, and starts their work over one interval.
func (w *world) fleet(open func() *shell, interval time.Duration, work func(n int, agent *shell)) {
	w.api("PUT", "/_fakehub/limits", object{})
	shells := make([]*shell, agents)
	for n := range shells {
		shells[n] = open()
	}
	var all sync.WaitGroup
	for n, agent := range shells {
		all.Go(func() { work(n, agent) })
		time.Sleep(interval / agents)
	}
	all.Wait()
}

// poll has every agent poll two issues, which keep changing. It fails on a stale reply.
func poll(w *world) {
	w.sideBySide(fmt.Sprintf("%d agents, two REST resources", agents), func(w *world, open func() *shell) (edits int) {
		for range 2 {
			w.api("POST", "repos/acme/app/issues", object{"title": "version 0"})
		}
		w.copySelf()
		var mu sync.Mutex
		var changed []time.Time // when version i+1 was surely there
		var all sync.WaitGroup
		all.Go(func() {
			for version := 1; version <= int(pollFor/changeEvery); version++ {
				time.Sleep(changeEvery)
				for issue := range 2 {
					w.api("PATCH", fmt.Sprint("repos/acme/app/issues/", issue+1), object{"title": fmt.Sprint("version ", version)})
					edits++
				}
				mu.Lock()
				changed = append(changed, time.Now())
				mu.Unlock()
			}
		})
		w.fleet(open, pollEvery, func(_ int, agent *shell) {
			seen := agent.output("GH_TOKEN=$(gh auth token) ./bench %s", pollCommand)
			mu.Lock()
			defer mu.Unlock()
			for line := range strings.Lines(seen) {
				var asked int64
				var version int
				must(fmt.Sscan(line, &asked, &version))
				if version < len(changed) && changed[version].UnixNano() < asked {
					panic("a reply was stale")
				}
			}
		})
		all.Wait()
		return edits
	})
}

// pollCommand makes this program one polling agent. It prints when it asked, and what it saw.
const pollCommand = "poll"

func runPoll() {
	transport, base := http.DefaultTransport, "https://api.github.com"
	if socket, brokered := strings.CutPrefix(os.Getenv("WARDYN_PROXY_URL"), "unix://"); brokered {
		transport, base = &http.Transport{DialContext: dialSocket(socket)}, "http://api.github.com"
	}
	version := regexp.MustCompile(`"version (\d+)"`)
	for range pollFor / pollEvery {
		for issue := range 2 {
			req := must(http.NewRequest(http.MethodGet, fmt.Sprint(base, "/repos/acme/app/issues/", issue+1), nil))
			req.Header.Set("Authorization", "token "+os.Getenv("GH_TOKEN"))
			asked := time.Now()
			fmt.Println(asked.UnixNano(), version.FindStringSubmatch(fetch(transport, req, "version"))[1])
		}
		time.Sleep(pollEvery)
	}
}

// watch has every agent wait for checks that end after watchFor.
func watch(w *world) {
	w.sideBySide(fmt.Sprintf("%d agents, %d PRs, --max-stale 10s", agents, watchedPulls), func(w *world, open func() *shell) int {
		var jobs []string
		author := w.direct(w.folder("author"))
		author.time("git clone -q https://github.com/acme/app.git . ")
		for n := range watchedPulls {
			branch := fmt.Sprint("fix-", n)
			author.time("git switch -qc %s main && git commit -q --allow-empty -m %[1]s && git push -q origin HEAD", branch)
			w.api("POST", "repos/acme/app/pulls", object{"title": branch, "head": branch, "base": "main"})
			job := w.api("POST", "/_fakehub/repos/acme/app/check-runs", object{"name": "ci", "status": "in_progress", "head_sha": author.output("git rev-parse HEAD")})
			jobs = append(jobs, fmt.Sprint(job["id"]))
		}
		finish := sync.OnceFunc(func() {
			time.Sleep(watchFor)
			for _, job := range jobs {
				w.api("PATCH", "repos/acme/app/check-runs/"+job, object{"conclusion": "success"})
			}
		})
		w.fleet(open, watchEvery, func(n int, agent *shell) {
			go finish()
			agent.time("gh pr checks %d --watch --repo acme/app", n%watchedPulls+1)
		})
		return len(jobs)
	}, "--max-stale", "10s")
}
