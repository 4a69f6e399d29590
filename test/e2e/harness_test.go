package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wardyn-broker/wardyn-broker/test/tap"
)

// patience bounds every wait. It is no timing: only a hang reaches it.
const patience = 2 * time.Minute

// world is one user's machine and one GitHub, both scratch.
type world struct {
	t   *testing.T
	hub *hub
	// root holds everything. home is $HOME, and state the broker's state folder.
	root, home, state string
	// replies is where a home that was built with a tap copies its replies.
	replies string
	// dir is where commands run: at first a checkout of acme/app.
	dir string
	env []string
	// lifetime, if set, is how long a command may last in place of patience.
	lifetime time.Duration
}

// emptyWorld is the user's machine alone, with no forge.
func emptyWorld(t *testing.T) *world {
	t.Helper()
	root := t.TempDir()
	w := &world{t: t, root: root, home: root + "/home", state: root + "/state", dir: root + "/work"}
	w.env = []string{
		"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + w.home, "LANG=C.UTF-8", "WARDYN_STATE_DIR=" + w.state,
		"GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0", "GORACE=atexit_sleep_ms=0",
	}
	w.write(w.home+"/.gitconfig", "[user]\n\tname = Agent\n\temail = agent@example.com\n[init]\n\tdefaultBranch = main\n")
	check(t, os.Mkdir(w.dir, 0o755))
	return w
}

// bareWorld has no key, no checkout and no running home.
func bareWorld(t *testing.T) *world {
	t.Helper()
	w := emptyWorld(t)
	// Whatever misses the broker ends here, and not at a real host.
	tripwire := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		t.Errorf("a request for %s went past the broker", r.Host)
		rw.WriteHeader(http.StatusBadGateway)
	}))
	t.Cleanup(tripwire.Close)
	w.replies = t.TempDir() + "/replies"
	w.env = append(w.env, "https_proxy="+tripwire.URL, tap.EnvFile+"="+w.replies)
	w.hub = startHub(t, w.root+"/hub")
	t.Cleanup(func() {
		w.broker("stop").ok()
		log, _ := os.ReadFile(w.state + "/home.log")
		if bytes.Contains(log, []byte("DATA RACE")) || bytes.Contains(log, []byte("panic")) {
			t.Errorf("the home's log:\n%s", log)
		}
		w.noSecretInFiles()
		for _, leak := range w.hub.secrets.findInReplies(w.replies) {
			t.Error(leak)
		}
	})
	return w
}

// newWorld has a key called work, of kind "pat" or "app", and a checkout of
// acme/app. keyFlags go to `key add`.
func newWorld(t *testing.T, kind string, keyFlags ...string) *world {
	t.Helper()
	w := bareWorld(t)
	w.exec("", homeProgram, "status").ok()
	w.addKey("work", kind, keyFlags...).ok()
	w.dir = w.clone("acme/app")
	return w
}

// eachKey runs test in parallel with a PAT and with an App key.
func eachKey(t *testing.T, test func(t *testing.T, w *world)) {
	t.Parallel()
	for _, kind := range []string{"pat", "app"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, newWorld(t, kind))
		})
	}
}

func (w *world) addKey(name, kind string, flags ...string) result {
	w.t.Helper()
	args := append([]string{"key", "add", name, "--upstream", w.hub.URL}, flags...)
	if kind == "app" {
		return w.broker(append(args, "--app-id", strconv.FormatInt(w.hub.AppID, 10), "--app-key", w.hub.AppKeyFile)...)
	}
	return w.brokerWithInput(w.hub.PAT+"\n", append(args, "--pat-stdin")...)
}

// clone makes a new checkout whose origin is on github.com, and returns its path.
func (w *world) clone(repo string) string {
	w.t.Helper()
	dir, err := os.MkdirTemp(w.root, filepath.Base(repo))
	check(w.t, err)
	w.exec("", "git", "clone", "-q", "--no-hardlinks", w.hub.repoDir(repo), dir).ok()
	w.exec("", "git", "-C", dir, "remote", "set-url", "origin", "https://github.com/"+repo+".git").ok()
	return dir
}

// in returns the same world, with commands running in dir.
func (w *world) in(dir string) *world {
	other := *w
	other.dir = dir
	return &other
}

// with returns the same world for a subtest, with more variables.
func (w *world) with(t *testing.T, env ...string) *world {
	other, hub := *w, *w.hub
	hub.t = t
	other.t, other.hub, other.env = t, &hub, append(w.env[:len(w.env):len(w.env)], env...)
	return &other
}

// broker runs wardyn-broker.
func (w *world) broker(args ...string) result {
	w.t.Helper()
	return w.brokerWithInput("", args...)
}

func (w *world) brokerWithInput(stdin string, args ...string) result {
	w.t.Helper()
	return w.exec(stdin, filepath.Join(binDir, "wardyn-broker"), args...)
}

// run runs a shell script, with -e, in a run of its own.
func (w *world) run(script string, flags ...string) result {
	w.t.Helper()
	return w.broker(append(append([]string{"run"}, flags...), "--", "sh", "-ec", script)...)
}

// sh runs a shell script, with -e, on the host and with no access to fakehub.
func (w *world) sh(script string) result {
	w.t.Helper()
	return w.exec("", "sh", "-ec", script)
}

func (w *world) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(w.lifetime, patience))
	w.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.dir, w.env, 10*time.Second
	return cmd
}

// exec runs a program, and fails the test if its output holds a secret.
func (w *world) exec(stdin, program string, args ...string) result {
	w.t.Helper()
	r := w.execShowingKeys(stdin, program, args...)
	w.noSecretIn(r.command, r.output())
	return r
}

func (w *world) execShowingKeys(stdin, program string, args ...string) result {
	w.t.Helper()
	var stdout, stderr strings.Builder
	cmd := w.command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := cmd.Run()
	if exit := (*exec.ExitError)(nil); !errors.As(err, &exit) {
		check(w.t, err)
	}
	return result{w.t, filepath.Base(program) + " " + strings.Join(args, " "), stdout.String(), withoutSummary(stderr.String()), cmd.ProcessState.ExitCode()}
}

func (w *world) write(path, content string) {
	w.t.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(w.dir, path)
	}
	check(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(w.t, os.WriteFile(path, []byte(content), 0o644))
	if w.hub != nil && len(content) < maxSearched && w.hub.secrets.find(content) != "" {
		w.hub.secrets.planted.Store(filepath.Clean(path), true)
	}
}

// result is how a command ended. Its checks stop the test, and can be chained.
type result struct {
	t                       *testing.T
	command, stdout, stderr string
	status                  int
}

func (r result) output() string { return r.stdout + r.stderr }

func (r result) must(holds bool, want string) result {
	r.t.Helper()
	if !holds {
		r.t.Fatalf("%s\nwant %s, got status %d\n--- stdout\n%s\n--- stderr\n%s", r.command, want, r.status, r.stdout, r.stderr)
	}
	return r
}

func (r result) ok() result {
	r.t.Helper()
	return r.must(r.status == 0, "success")
}

func (r result) fails() result {
	r.t.Helper()
	return r.must(r.status > 0, "failure")
}

// says checks that stdout or stderr holds each of texts.
func (r result) says(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		r.must(strings.Contains(r.output(), text), strconv.Quote(text))
	}
	return r
}

func (r result) neverSays(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		r.must(!strings.Contains(r.output(), text), "no "+strconv.Quote(text))
	}
	return r
}

// refused checks that the command failed, and showed the broker's refusal by rule.
func (r result) refused(rule string) result {
	r.t.Helper()
	return r.fails().says("wardyn: refused (" + rule + ")")
}

var approveCommand = regexp.MustCompile(`wardyn-broker approve (req_\w+)`)

// request returns the ID of the step-up request that a refusal names.
func (r result) request() string {
	r.t.Helper()
	match := approveCommand.FindStringSubmatch(r.output())
	r.must(match != nil, "a step-up request")
	return match[1]
}

// line returns stdout without the white space around it.
func (r result) line() string {
	r.t.Helper()
	return strings.TrimSpace(r.ok().stdout)
}

func (r result) decode(into any) {
	r.t.Helper()
	r.ok().must(json.Unmarshal([]byte(r.stdout), into) == nil, "JSON")
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits for something that another process does.
func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
