package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// servedHome is a home in the foreground, with a monitoring address and a JSON log.
type servedHome struct {
	*world
	cmd          *exec.Cmd
	log, monitor string
}

// serve starts one. env is for that process alone.
func (w *world) serve(env []string, flags ...string) *servedHome {
	w.t.Helper()
	log, err := os.CreateTemp(w.root, "serve-log")
	check(w.t, err)
	defer log.Close()
	h := &servedHome{world: w, log: log.Name()}
	h.cmd = w.with(w.t, env...).command(homeProgram, append([]string{"serve", "--log-json", "--monitor", "127.0.0.1:0"}, flags...)...)
	h.cmd.Stderr = log
	check(w.t, h.cmd.Start())
	w.t.Cleanup(func() {
		_ = h.cmd.Process.Kill()
		_ = h.cmd.Wait() // a test may have ended it already
		if w.noSecretIn("the home's log", h.said()); w.t.Failed() || strings.Contains(h.said(), "DATA RACE") || strings.Contains(h.said(), "panic") {
			w.t.Errorf("the home's log:\n%s", h.said())
		}
	})
	h.logged("the home is running", "version")
	h.monitor = "http://" + h.logged("monitoring", "address")
	return h
}

func (h *servedHome) said() string {
	said, _ := os.ReadFile(h.log)
	return string(said)
}

// logged waits for a line of the log, and returns one of its fields.
func (h *servedHome) logged(message, field string) (value string) {
	h.t.Helper()
	eventually(h.t, "the home to log: "+message, func() bool {
		for line := range strings.Lines(h.said()) {
			var entry map[string]any
			if err := json.Unmarshal([]byte(line), &entry); err != nil && strings.HasSuffix(line, "\n") {
				h.t.Fatalf("the log is not JSON: %s", line)
			}
			if entry["msg"] == message {
				value, _ = entry[field].(string)
				return true
			}
		}
		return false
	})
	return value
}

// get asks the monitoring address. Any answer but 200 is a failure.
func (h *servedHome) get(path string) result {
	h.t.Helper()
	resp, err := http.Get(h.monitor + path)
	check(h.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	check(h.t, err)
	h.noSecretIn("GET "+path, string(body))
	return result{t: h.t, command: "GET " + path, stdout: string(body), status: resp.StatusCode - http.StatusOK}
}

func TestHealthMetricsAndShutdown(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	h := w.serve(nil)
	h.get("/healthz").ok()
	h.get("/readyz").ok()
	h.get("/v1/status").fails()
	w.addKey("work", "pat").ok()
	a := w.start("--repo", "acme/app", "--approval-wait", "2m")
	a.sh("gh api repos/acme/app").ok()
	a.sh("gh api -X POST repos/acme/app/actions/runners/registration-token").refused("credentials")
	waiting := a.begin("gh api repos/acme/secret")
	eventually(t, "a request", func() bool { return len(w.requests()) == 1 })
	h.get("/metrics").ok().says(
		`wardyn_requests_total{decision="allowed",rule=""} 1`, `wardyn_requests_total{decision="refused",rule=`,
		`wardyn_request_duration_seconds_count{decision="refused"} 1`, "wardyn_live_runs 1", "wardyn_attached_runs 1", "wardyn_waiting_requests 1",
	).neverSays("acme", "run_", `"work"`)
	public := "curl -sf --unix-socket " + w.state + "/public.sock http://home"
	w.sh(public + "/readyz").ok()
	w.sh(public + "/metrics").fails()

	request := w.requests()[0].ID
	check(t, h.cmd.Process.Signal(syscall.SIGTERM))
	eventually(t, "the home to be unready", func() bool { return h.get("/readyz").status != 0 })
	h.get("/healthz").ok()
	w.broker("approve", request).ok()
	waiting().ok().says("top secret plans")
	a.end()
	check(t, h.cmd.Wait())
}
