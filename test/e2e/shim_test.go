package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestShimWithoutABrokerReachesNothing(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.write("other/gh", "#!/bin/sh\ntouch ran\n")
	check(t, os.Chmod(w.dir+"/other/gh", 0o755))
	w = w.with(t, "PATH="+w.dir+"/other:/usr/bin:/bin", "GH_TOKEN="+w.hub.PAT, "GH_ENTERPRISE_TOKEN="+w.hub.PAT, "WARDYN_GITHUB_GRANT_ID=g")
	for proxyURL, want := range map[string]string{
		"":                              "there is no broker",
		"unix://" + w.root + "/no.sock": "cannot reach the broker",
		w.hub.URL:                       "not a unix:/// URL",
	} {
		w.with(t, "WARDYN_PROXY_URL="+proxyURL).exec("", filepath.Join(binDir, "gh"), "api", w.hub.URL+"/api/v3/user").clearError(want)
	}
	w.sh("test ! -e ran").ok()
	if sent := w.hub.requests(); len(sent) > 0 {
		t.Errorf("the forge was asked: %+v", sent)
	}
}

func TestShimKeepsSettingsButNotALostSocket(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	w.run("gh alias set me 'api user' && gh config set http_unix_socket /nowhere").ok()
	w.run("gh --version && gh me").ok().says("gh version 2.105.0", `"login"`)
	w.run("gh api user", "--sandbox", "none").ok().says(`"login"`)
	w.sh("test ! -e ~/.config").ok()
}

func TestShimNeverFallsBackToAnotherGH(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	w.run(`cp "$(command -v gh)" /tmp/gh && /tmp/gh api user`).clearError("cannot run /tmp/upstream/gh")
}

func TestBrokerCommandsFailInsideARun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	a := w.start()
	request := a.sh("gh repo view acme/secret").request()
	a.sh("wardyn-broker approve " + request).clearError("does not work inside a run")
	a.sh("WARDYN_STATE_DIR=" + w.state + " env -u WARDYN_RUN_ID wardyn-broker approve " + request).fails()
	a.sh("gh repo view acme/secret").refused("repository")
	a.sh("wardyn-broker version").ok()
}

func TestShimRefusesByCommandNotBySpelling(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	a := w.start()
	for args, command := range map[string]string{
		"at verify a.txt -R acme/app":             "attestation verify",
		"agents list":                             "agent-task",
		"agent-tasks":                             "agent-task",
		"-R acme/app release verify v1":           "release verify",
		"release --repo acme/app verify-asset a":  "release verify-asset",
		"--repo=acme/app release -Racme/x verify": "release verify",
		"auth -h github.com login":                "auth login",
		"auth logout -h github.com":               "auth logout",
		"copilot -- --help":                       "copilot",
	} {
		r := a.sh("gh " + args).says("): gh " + command + " ")
		r.must(r.status == 1 && r.stdout == "" && shimRefusal.MatchString(r.stderr), "a refusal and the next step")
	}
	for _, args := range []string{"auth login --help", "--help auth login", "help auth login", "at verify -h", "agent --help", "copilot -h", "auth"} {
		a.sh("gh " + args).ok().says("USAGE")
	}
	for _, args := range []string{"search issues auth login", "release --repo verify list", "issue list --label copilot", "copilot --remove"} {
		a.sh("gh " + args).neverSays("): gh ")
	}
	a.sh(`mkdir /tmp/bin && printf '#!/bin/sh\necho "copilot got $*"' >/tmp/bin/copilot && chmod +x /tmp/bin/copilot
		PATH=$PATH:/tmp/bin gh copilot -p hello`).ok().says("copilot got -p hello")
	// With a network, git goes to the gist host by itself. Here the checkout stands in for it.
	a.sh(`git config --global "url.$PWD.insteadOf" https://gist.github.com/1.git && gh gist clone 1 /tmp/gist && test -f /tmp/gist/README.md`).ok()
}
