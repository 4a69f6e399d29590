package main

import "time"

var gitBenchmarks = []benchmark{{"small-push", smallPush}}

func smallPush(w *world) {
	w.addKey()
	side := func(agent *shell, branch string) func(int) time.Duration {
		agent.time("git clone -q https://github.com/acme/app.git && cd app && git switch -qc %s", branch)
		return func(n int) time.Duration {
			agent.time("echo %d >>README.md && git commit -qam change", n)
			return agent.time("git push -q origin HEAD")
		}
	}
	w.compare("no delay", interleave(21, side(w.direct(w.folder("direct")), "direct"), side(w.brokered(w.folder("brokered"), "--repo", "acme/app"), "brokered")))
}
