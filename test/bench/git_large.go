package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// largeTransfers pushes and clones random files of 500 kB.
func largeTransfers(w *world, megabytes, rounds int) {
	agents := w.gitAgents()
	peak := watchMemory(w.homePID(), agents[1].cmd.Process.Pid)
	// A round 0 warms connections and caches, with little data.
	size := func(n int) int {
		if n < len(agents) {
			return 1
		}
		return megabytes
	}
	push := func(prepare string) func(*shell, int) time.Duration {
		return func(agent *shell, n int) time.Duration {
			agent.time("git switch -q --detach origin/main && mkdir data && head -c %dMB /dev/urandom | split -a 4 -b 500kB - data/", size(n))
			agent.time("git -c core.compression=0 add data && git commit -qm data && %s && sync", prepare)
			defer agent.time("git push -q origin :data")
			return w.timeAndAccount(agent, "git push -q origin HEAD:refs/heads/data")
		}
	}
	w.compare("push of a new commit", byTurns(rounds, agents, push("true")))
	// git then sends what it has on disk, and the client's work hides none of ours.
	w.compare("push of packed history", byTurns(rounds, agents, push("git repack -qd --window=0")))

	agents[0].time("git push -q %s HEAD:refs/heads/data", w.repoDir("acme/app"))
	w.compare("clone", byTurns(max(rounds, 2), agents, func(agent *shell, n int) time.Duration {
		defer agent.time("rm -rf ../copy && sync")
		if size(n) < megabytes {
			return agent.time("git clone -q --single-branch %s ../copy", appURL)
		}
		return w.timeAndAccount(agent, "git clone -q --branch data %s ../copy", appURL)
	}))
	w.report("peak memory of home, its git and broker", "", fmt.Sprintf("%d MB", peak()/1e6), "")
}

// watchMemory samples the resident memory of the home, its children and a
// run's broker, until peak is called for the highest sum, in bytes.
func watchMemory(home, broker int) (peak func() int) {
	result := make(chan int)
	go func() {
		for highest := 0; ; {
			select {
			case result <- highest:
				return
			case <-time.After(100 * time.Millisecond):
				sum := residentBytes(strconv.Itoa(home)) + residentBytes(strconv.Itoa(broker))
				for _, child := range childrenOf(strconv.Itoa(home)) {
					sum += residentBytes(child)
				}
				highest = max(highest, sum)
			}
		}
	}()
	return func() int { return <-result }
}

// residentBytes is 0 for a process that has ended.
func residentBytes(pid string) int {
	var mapped, resident int
	statm, _ := os.ReadFile("/proc/" + pid + "/statm")
	_, _ = fmt.Sscan(string(statm), &mapped, &resident)
	return resident * os.Getpagesize()
}

func childrenOf(pid string) (children []string) {
	for _, list := range must(filepath.Glob("/proc/" + pid + "/task/*/children")) {
		text, _ := os.ReadFile(list) // a thread may end
		children = append(children, strings.Fields(string(text))...)
	}
	return children
}
