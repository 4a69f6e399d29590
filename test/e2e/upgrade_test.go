package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// fixtures are the states that releases left behind. See testdata/state/README.md.
const fixtures = "testdata/state/"

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

func TestEarlierStatesOpenWhole(t *testing.T) {
	t.Parallel()
	folders, _ := filepath.Glob(fixtures + "format-*")
	if len(folders) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, fixture := range folders {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			w := bareWorld(t)
			check(t, os.Mkdir(w.state, 0o700))
			for _, name := range []string{"/state.db", "/master.key"} {
				check(t, os.WriteFile(w.state+name, []byte(readFile(t, fixture+name)), 0o600))
			}
			// Or the home would rightly forget what ended over a week ago.
			w.editState(fmt.Sprintf("UPDATE grants SET ends = %d WHERE revoked; UPDATE runs SET ended = %[1]d WHERE ended IS NOT NULL", time.Now().UnixMilli()))
			// A branch is an agent's at one forge only, and this world has another.
			var repo struct{ ID int64 }
			w.hub.api("GET", "repos/acme/app", "").decode(&repo)
			w.editState(fmt.Sprintf("UPDATE own_branches SET host = '%s', repo = '%d'", w.hub.URL, repo.ID))

			for _, listing := range []string{"request list --all", "grant list --all", "key list", "principal list", "audit"} {
				var then, now any
				name := strings.ReplaceAll(strings.TrimSuffix(listing, " --all"), " ", "-")
				check(t, json.Unmarshal([]byte(readFile(t, fixture+"/"+name+".json")), &then))
				w.do(listing + " --json").decode(&now)
				if lost := firstLost(then, now); lost != "" {
					t.Errorf("%s has lost %s", listing, lost)
				}
			}
			w.hasSecretsOf(fixture)
			w.worksAsIn(fixture)
		})
	}
}

// firstLost says what of then is not in now. An object may gain members, and a list may grow.
func firstLost(then, now any) string {
	switch then := then.(type) {
	case map[string]any:
		members, _ := now.(map[string]any)
		for name, member := range then {
			if lost := firstLost(member, members[name]); lost != "" {
				return "." + name + lost
			}
		}
	case []any:
		items, _ := now.([]any)
		for i, item := range then {
			if i >= len(items) {
				return fmt.Sprintf("[%d]", i)
			}
			if lost := firstLost(item, items[i]); lost != "" {
				return fmt.Sprintf("[%d]%s", i, lost)
			}
		}
	default:
		if then != now {
			return fmt.Sprintf(" = %v, which is now %v", then, now)
		}
	}
	return ""
}

func (w *world) hasSecretsOf(fixture string) {
	w.t.Helper()
	for line := range strings.Lines(readFile(w.t, fixture+"/secrets.sha256")) {
		name, want, _ := strings.Cut(strings.TrimSpace(line), " ")
		revealed := w.execShowingKeys("", filepath.Join(binDir, "wardyn-broker"), "key", "reveal", name).ok().stdout
		if got := fmt.Sprintf("%x", sha256.Sum256([]byte(revealed))); got != want {
			w.t.Errorf("key %s has another secret", name)
		}
	}
	w.do("audit verify").ok()
}

// worksAsIn points the fixture's key at this world's forge, and uses its old credentials there.
func (w *world) worksAsIn(fixture string) {
	w.t.Helper()
	w.brokerWithInput(w.hub.PAT, "key", "rotate", "work", "--upstream", w.hub.URL, "--pat-stdin").ok()
	w.dir = w.clone("acme/app")
	as := func(name string) *world { return w.signedIn(readFile(w.t, fixture+"/"+name+".token")) }
	for _, branch := range []string{"cals", "bots"} {
		w.sh("git push -q " + w.hub.repoDir("acme/app") + " HEAD:refs/heads/" + branch).ok()
	}
	w.sh("git commit -q --allow-empty -m more").ok()
	cal := as("cal").start()
	cal.sh("git push origin HEAD:cals").ok()
	cal.sh("git push origin HEAD:bots").refused("branch")
	cal.sh("mkdir deploy; echo x >deploy/x; git add .; git commit -qm x; git push origin HEAD:cals").refused("ci-config")
	if pushed := w.sh("git rev-parse HEAD^").line(); w.hub.rev("acme/app", "cals") != pushed || w.hub.rev("acme/app", "bots") == pushed {
		w.t.Error("the forge has other branches than the pushes said")
	}
	as("bearer").run("git ls-remote origin", "--repo", "acme/app").ok().says("cals")
	as("revoked").run("true", "--repo", "acme/secret").fails()
	w.do("audit verify").ok()
}

func TestNewerStateIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.do("status").ok()
	w.do("stop").ok()
	w.editState("INSERT INTO formats VALUES (999)")
	before := readFile(t, w.state+"/state.db")
	w.do("key list").clearError("the state has format 999")
	if readFile(t, w.state+"/state.db") != before {
		t.Error("the database was changed")
	}
}

func TestAnOlderHomeIsNamed(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	check(t, os.Mkdir(w.state, 0o700))
	// The first release names no version, and knows only the plain paths.
	listener, err := net.Listen("unix", w.state+"/control.sock")
	check(t, err)
	defer listener.Close()
	first := http.NewServeMux()
	first.HandleFunc("POST /v1/key/list", func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, "[]") })
	first.HandleFunc("POST /v1/grant/create", func(http.ResponseWriter, *http.Request) { t.Error("it was given a grant that it may not understand") })
	go http.Serve(listener, first) //nolint:errcheck // it ends with the listener

	const older = "the running home is older than this program"
	w.do("key list").ok().saysOnce(older, "wardyn-broker stop")
	w.do("grant create --key work --repo acme/app").clearError(older)
	w.do("notify list").clearError(older)
}

func TestAHomeRefusesWhatItWouldPassOver(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	w.do("key list").ok().neverSays("running home")
	call := func(version, path, message string) result {
		return w.exec("", "curl", "-sS", "--unix-socket", w.state+"/control.sock", "-H", "Wardyn-Version: "+version, "-d", message, "http://home"+path).ok()
	}
	call("v9.0.0", "/exact/v1/principal/add", `{"Name":"bea","OnlyOnMondays":true}`).says("this program (v9.0.0)", "OnlyOnMondays", "wardyn-broker stop")
	w.do("principal list").ok().neverSays("bea")
	call("v9.0.0", "/exact/v1/principal/add", `{"Name":"bea","OnlyOnMondays":false}`)
	w.do("principal list").ok().says("bea")
	call("", "/v1/retired", "{}").says("is newer than this program", "upgrade this wardyn-broker")
}
