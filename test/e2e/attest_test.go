package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

const (
	showSecret = ` -H "Wardyn-Secret: $WARDYN_GIT_HELPER_SECRET" `
	findProxy  = `proxy=$(git config --get-urlmatch http.proxy https://github.com/); `
	curlStatus = `curl -sS -w ' status %{http_code}' `
	// Wardyn's own helper mints like this. A tunnel may be a proxy's, so nobody mints inside one.
	mintOnPort   = curlStatus + mintBody + `$proxy/$WARDYN_GIT_HELPER_SECRET` + mintPath
	mintInTunnel = curlStatus + mintBody + showSecret + `-k -x $proxy -H 'Host: broker' https://github.com` + mintPath
	notDescended = "does not descend from this run's command"
)

func eachSandbox(t *testing.T, test func(w *world, a *agent), flags ...string) {
	t.Parallel()
	for _, flag := range flags {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "pat")
			test(w, w.start(strings.Fields(flag)...))
		})
	}
}

// outsider returns the world for a process on the host that has all of a's variables.
func (a *agent) outsider() *world {
	w := a.w
	env := strings.Fields(a.sh(findProxy + `env | grep ^WARDYN_; echo proxy=$proxy`).line())
	socket := filepath.Join(w.state, "runs", a.sh("echo $WARDYN_RUN_ID").line(), "broker.sock")
	return w.with(w.t, append(env, "WARDYN_PROXY_URL=unix://"+socket, "WARDYN_GH_CONFIG_DIR="+w.root+"/gh", "PATH="+binDir+":/usr/bin:/bin")...)
}

func TestStolenSecretIsRefused(t *testing.T) {
	eachSandbox(t, func(w *world, a *agent) {
		outside, handle := a.outsider(), a.sh(printHandle).line()
		for script, granted := range map[string]string{
			`printf 'protocol=https\nhost=github.com\n' | wardyn-git-helper get`: "password=wdn_",
			"gh api repos/acme/app": "acme/app",
			"wardyn-broker status":  "Works in",
			mintOnPort:              "wdn_",
			curlSocket + "-H 'Authorization: token " + handle + "' http://api.github.com/repos/acme/app": "acme/app",
		} {
			a.sh(findProxy + script).ok().says(granted)
			outside.sh(script).says(notDescended).neverSays(granted)
		}
		a.sh(findProxy+mintInTunnel).says("status 403", "is not brokered").neverSays("wdn_")
		outside.sh(mintInTunnel).says("status 403", "is not brokered").neverSays("wdn_")
		outside.sh(curlSocket+showSecret+"-X POST http://broker/wardyn/v1/anchor").says("status 409", "already has its root")

		// Another run's processes are outsiders too.
		stolen := a.sh(findProxy + `echo proxy=$proxy WARDYN_GIT_HELPER_SECRET=$WARDYN_GIT_HELPER_SECRET WARDYN_GITHUB_GRANT_ID=$WARDYN_GITHUB_GRANT_ID`).line()
		w.run(stolen+"; "+mintOnPort).says("status 403", notDescended)
	}, "--sandbox bwrap", "--sandbox none")
}

func TestDaemonsStayAttested(t *testing.T) {
	eachSandbox(t, func(w *world, a *agent) {
		w.write("daemon.sh", findProxy+"read go < go; git ls-remote origin; gh api repos/acme/app; "+mintOnPort)
		// The daemon begins only once the script that started it has exited.
		a.sh("mkfifo go said; (setsid nohup sh -c 'sh -e daemon.sh > said 2>&1' >/dev/null 2>&1 &)").ok()
		a.sh("echo > go & cat said").ok().says("refs/heads/main", "acme/app", "wdn_", "status 200")
	}, "--sandbox bwrap", "--network none", "--sandbox none")
}

func TestSubAgentIsAttestedByItsOwnBroker(t *testing.T) {
	eachSandbox(t, func(w *world, a *agent) {
		w.write("sub.sh", findProxy+mintOnPort+`
			echo proxy=$proxy WARDYN_GIT_HELPER_SECRET=$WARDYN_GIT_HELPER_SECRET WARDYN_GITHUB_GRANT_ID=$WARDYN_GITHUB_GRANT_ID > told
			read done < done`)
		a.sh(`mkfifo told done; wardyn-broker run -- sh -e sub.sh > sub.out 2>&1 &
			eval "$(cat told)"; `+mintOnPort+`; echo > done; wait`).says("status 403", notDescended).neverSays("wdn_")
		a.sh("cat sub.out").says("wdn_", "status 200")
	}, "--sandbox bwrap", "--sandbox none")
}
