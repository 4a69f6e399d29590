package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// dumpSandbox prints what a process in the sandbox can read of its processes
// and of every folder that is not the system's.
const dumpSandbox = `set +e
env
cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
git config --list --show-origin
printf 'protocol=https\nhost=github.com\n' | git credential fill
gh auth token
gh auth status --show-token
GIT_TRACE_CURL=1 GIT_TRACE_REDACT=0 git ls-remote origin
GH_DEBUG=api gh pr view
find / \( -path /usr -o -path /proc -o -path /sys -o -path /opt -o -path /dev \) -prune -o -type f -size -1000k -exec cat {} +
true`

func TestNoSecretIsWithinReach(t *testing.T) {
	eachKey(t, func(t *testing.T, w *world) {
		// The user's own credentials lie in their usual places.
		pem, err := os.ReadFile(w.hub.AppKeyFile)
		check(t, err)
		w.write(w.home+"/.config/gh/hosts.yml", "github.com:\n    oauth_token: "+w.hub.PAT+"\n")
		w.write(w.home+"/.git-credentials", "https://me:"+w.hub.PAT+"@github.com\n")
		w.write(w.home+"/app.pem", string(pem))
		w = w.with(t, "GH_TOKEN="+w.hub.PAT, "INNOCENT="+w.hub.PAT, "ALSO_INNOCENT="+string(pem), "KEPT=model-key")

		w.write("README.md", "fixed\n")
		a := w.start()
		a.sh(mainJob).ok()
		// agent.sh fails the test on any secret. These show that the dump saw something.
		a.sh(dumpSandbox).ok().says("KEPT=model-key", "password=wdn_", "BEGIN CERTIFICATE", "fixed\n")
		a.sh("ls " + w.state + "/state.db").fails()
		w.broker("status", "--json").ok()
		w.broker("key", "list", "--json").ok()
		w.broker("audit", "--json").ok()

		// Now, while the run's own files are there.
		if files := w.noSecretInFiles(); files < 10 {
			t.Errorf("the search is blind: %d files", files)
		}
	})
}

// A token of another forge has no shape that gives it away.
func TestAVariableThatHoldsAStoredKeyIsWithheld(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef0123456789abcdef01234567"
	w := newWorld(t, "pat").with(t, "DEPLOY=user:"+token, "KEPT=yes")
	w.run("env").ok().says(token)
	w.brokerWithInput(token, "key", "add", "lab", "--forge", "git", "--host", "git.example.com", "--pat-stdin").ok()
	w.run("env").ok().says("KEPT=yes").neverSays(token)
}

func TestStateIsPrivate(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	w.start()
	for _, name := range []string{".", "master.key", "state.db", "state.db-wal", "control.sock", "public.sock", "home.log", "runs"} {
		info, err := os.Stat(filepath.Join(w.state, name))
		check(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", name, info.Mode())
		}
	}
}
