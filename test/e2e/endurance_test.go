package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestRunsAndRequestsLeakNothing(t *testing.T) {
	t.Parallel()
	endure(t, 10, 200)
}

// gatedCurl defines ask, which prints the status of each request that it makes.
const gatedCurl = `handle=$(` + printHandle + `)
ask() { curl -sS -o /dev/null -w '%{http_code}\n' --unix-socket "${WARDYN_PROXY_URL#unix://}" -H "Authorization: token $handle" "$@"; }
api=http://api.github.com
`

// endure makes that many short runs with an App key, and that many requests in
// one long run with a PAT. It compares what the home and the long run's broker
// hold after a tenth of that with what they hold at the end.
func endure(t *testing.T, runs, requests int) {
	w := bareWorld(t)
	w.lifetime = 3 * time.Hour
	scratch := t.TempDir()
	home := w.serve([]string{"TMPDIR=" + scratch})
	w.addKey("app", "app").ok()
	w.addKey("pat", "pat").ok()
	w.hub.api("POST", "repos/acme/app/issues", `{"title":"busy"}`)
	w.dir = w.clone("acme/app")
	w = w.with(t, "TMPDIR="+scratch)
	long := w.in(w.clone("acme/app")).start("--key", "pat")

	work := func(firstRun, lastRun, requests int) {
		var both sync.WaitGroup
		both.Go(func() { long.readMany(requests) })
		for n := firstRun; n < lastRun; n++ {
			w.shortRun(n)
		}
		both.Wait()
		eventually(t, "the short runs to end", func() bool {
			folders, _ := os.ReadDir(w.state + "/runs")
			return len(folders) == 1 && home.metric("wardyn_live_runs") == 1
		})
	}
	// Each key's mirror appears in the background, or at the latest with a push.
	long.sh("git commit -q --allow-empty -m long; git push -q origin HEAD:refs/heads/long").ok()
	work(0, max(runs/10, 2), requests/10)
	before := home.holdings(long, scratch)
	work(max(runs/10, 2), runs, requests-requests/10)

	// Idle connections take a while to close.
	var after map[string]int
	var grown []string
	for deadline := time.Now().Add(patience); after == nil || len(grown) > 0 && time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		after, grown = home.holdings(long, scratch), nil
		for name, slack := range leakSlack {
			if after[name] > before[name]+slack {
				grown = append(grown, name)
			}
		}
	}
	t.Logf("%d runs, %d requests through the gate\nafter a tenth: %v\nat the end:    %v", runs, home.metric(`wardyn_requests_total{decision="allowed",rule=""}`), before, after)
	if len(grown) > 0 {
		t.Errorf("these have grown: %q", grown)
	}
	if minted, revoked := w.hub.tokenCounts(); minted < runs || revoked != minted {
		t.Errorf("%d tokens were minted, and %d revoked", minted, revoked)
	}
	w.do("audit verify").ok()
}

// leakSlack is how far each may grow. For the counts, that is less than one for each run.
var leakSlack = map[string]int{
	"home goroutines": 6, "home descriptors": 6, "broker descriptors": 6, "files": 6,
	"home live heap KiB": 8 << 10, "home resident KiB": 96 << 10, "broker resident KiB": 16 << 10,
}

// shortRun reads, writes and is refused. Some runs also push, and some are killed.
func (w *world) shortRun(n int) {
	a := w.start("--key", "app")
	a.sh(gatedCurl + `ask $api/repos/acme/app/issues/1; ask $api/graphql -d '{"query":"{viewer{login}}"}'
ask $api/repos/acme/app/issues/1 -X PATCH -d '{"body":"again"}'; ask $api/repos/acme/secret`).ok().says("200\n200\n200\n403\n")
	if n%10 == 0 {
		a.sh("git commit -q --allow-empty -m more; git push -q origin HEAD:refs/heads/more").ok()
	}
	if n%4 == 1 {
		check(w.t, a.cmd.Process.Kill())
	}
	a.end()
}

// readMany sends one request in five to the forge. The cache answers the rest.
func (a *agent) readMany(requests int) {
	const clients, most = 4, 2000
	for left := requests / clients; left > 0; left -= most {
		batch := min(left, most)
		script := fmt.Sprintf(`{ for client in $(seq %d); do { ask "$api/user#[1-%d]"; ask "$api/repos/acme/app/issues/1#[1-%d]"; } & done; wait; } | grep -c 200`, clients, batch-batch/5, batch/5)
		if got := strings.TrimSpace(a.sh(gatedCurl + script).output()); got != strconv.Itoa(clients*batch) {
			a.w.t.Errorf("of %d reads, these passed: %s", clients*batch, got)
			return
		}
	}
}

func (h *servedHome) holdings(a *agent, scratch string) map[string]int {
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", a.cmd.Process.Pid))
	check(h.t, err)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", a.cmd.Process.Pid))
	check(h.t, err)
	files := 0
	for _, dir := range []string{h.state, scratch} {
		check(h.t, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
			// A mirror gains a pack with each push, and merges them now and then.
			if err == nil && !strings.HasPrefix(entry.Name(), "pack-") {
				files++
			}
			return nil
		}))
	}
	return map[string]int{
		"home goroutines": h.metric("go_goroutines"), "home descriptors": h.metric("process_open_fds"),
		"home live heap KiB": h.metric("go_memstats_next_gc_bytes") * 100 / (100 + h.metric("go_gc_gogc_percent")) >> 10,
		"home resident KiB":  h.metric("process_resident_memory_bytes") >> 10,
		"broker descriptors": len(descriptors), "broker resident KiB": numberAfter(h.t, "VmRSS:", string(status)), "files": files,
	}
}

func (h *servedHome) metric(name string) int {
	h.t.Helper()
	return numberAfter(h.t, name, h.get("/metrics").ok().stdout)
}

// numberAfter reads the line of text that starts with name.
func numberAfter(t *testing.T, name, text string) int {
	t.Helper()
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + `\s+(\S+)`).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no %s in:\n%s", name, text)
	}
	number, err := strconv.ParseFloat(match[1], 64)
	check(t, err)
	return int(number)
}
