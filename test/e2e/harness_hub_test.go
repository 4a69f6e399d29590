package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// hub is a running fakehub, seen as its administrator sees it.
type hub struct {
	t          *testing.T
	dir        string
	URL        string `json:"url"`
	PAT        string `json:"pat"`
	AppID      int64  `json:"app_id"`
	AppKeyFile string `json:"app_key_file"`
	secrets    *canaries
}

func startHub(t *testing.T, dir string) *hub {
	t.Helper()
	h := &hub{t: t, dir: dir}
	cmd := exec.Command(filepath.Join(binDir, "fakehub"), "--dir", dir)
	cmd.Env, cmd.Stderr = []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + dir}, os.Stderr
	check(t, cmd.Start())
	t.Cleanup(func() {
		check(t, cmd.Process.Signal(syscall.SIGTERM))
		_ = cmd.Wait() // how it ends is fakehub's own tests' business
	})
	eventually(t, "fakehub", func() bool {
		ready, err := os.ReadFile(filepath.Join(dir, "fakehub.json"))
		return err == nil && json.Unmarshal(ready, h) == nil
	})
	h.secrets = canariesOf(h)
	return h
}

// call sends a request with the PAT. A path with no leading slash is of the REST API.
func (h *hub) call(method, path, body string) (status int, reply string) {
	h.t.Helper()
	if !strings.HasPrefix(path, "/") {
		path = "/api/v3/" + path
	}
	req, err := http.NewRequest(method, h.URL+path, strings.NewReader(body))
	check(h.t, err)
	req.Header.Set("Authorization", "token "+h.PAT)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	check(h.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	check(h.t, err)
	return resp.StatusCode, string(text)
}

// api is call for a request that must succeed.
func (h *hub) api(method, path, body string) result {
	h.t.Helper()
	status, reply := h.call(method, path, body)
	r := result{t: h.t, command: method + " " + path, stdout: reply}
	if status >= http.StatusMultipleChoices {
		r.status = status
	}
	return r.ok()
}

// graphQL sends a document that must succeed.
func (h *hub) graphQL(document string) result {
	h.t.Helper()
	body, err := json.Marshal(map[string]string{"query": document})
	check(h.t, err)
	return h.api("POST", "/api/graphql", string(body)).neverSays(`"errors"`)
}

func (h *hub) repoDir(repo string) string { return filepath.Join(h.dir, "repos", repo+".git") }

// rev returns what a revision such as "main" or "fix:README.md" is in the
// repository on disk, or "" if there is none.
func (h *hub) rev(repo, revision string) string {
	cmd := exec.Command("git", "-C", h.repoDir(repo), "rev-parse", "-q", "--verify", revision)
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1"}
	out, _ := cmd.Output()
	return strings.TrimSpace(string(out))
}

// hubRequest is a line of requests.jsonl.
type hubRequest struct {
	Method, Path, Agent, Fault string
	Status                     int
	Body                       any
}

// requests leaves out the reads with which the home prepares for a push, which come at any time.
func (h *hub) requests() []hubRequest {
	h.t.Helper()
	f, err := os.Open(filepath.Join(h.dir, "requests.jsonl"))
	check(h.t, err)
	defer f.Close()
	var all []hubRequest
	for lines := json.NewDecoder(f); lines.More(); {
		var r hubRequest
		check(h.t, lines.Decode(&r))
		if !strings.HasSuffix(r.Agent, " preparing") {
			all = append(all, r)
		}
	}
	return all
}
