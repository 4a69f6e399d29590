package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// curlAPI is the start of a shell command, and takes a path.
const curlAPI = `gh wallet exec -- sh -c 'curl -sS --fail-with-body -H "Authorization: Bearer $GH_TOKEN" "https://api.github.com/$0" "$@"' `

func greet(rw http.ResponseWriter, r *http.Request) { fmt.Fprintln(rw, "hello from", r.Host) }

// inRepoRoot runs a step of the build.
func inRepoRoot(t *testing.T, command ...string) {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = "../..", append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%q: %v\n%s", command, err, out)
	}
}

func TestExecPutsClientsBehindTheGate(t *testing.T) {
	t.Parallel()
	w, in := newWorld(t, "pat").withInternet(greet, "node")
	inRepoRoot(t, "make", "-s", ".tools/octokit")
	inRepoRoot(t, "cp", "-R", ".tools/octokit/node_modules", w.dir)
	inRepoRoot(t, "go", "build", "-ldflags=-s -w", "-o", filepath.Join(w.dir, "mcpserver"), "./test/e2e/testdata/mcpserver")
	w.write("issue.mjs", `import { Octokit } from '@octokit/rest'
		const octokit = new Octokit({ auth: process.env.GITHUB_TOKEN })
		console.log((await octokit.graphql('{ viewer { login } }')).viewer.login)
		console.log((await octokit.rest.issues.create({ owner: 'acme', repo: process.argv[2], title: 'by-octokit' })).data.html_url)`)
	a := w.start("--network", "none")

	a.sh(curlAPI + `repos/acme/app/issues -d '{"title":"by-curl"}'`).ok().says("acme/app/issues/1")
	a.sh(curlAPI + `repos/acme/secret/issues -d '{"title":"by-curl"}'`).refused("repository")
	a.sh("gh wallet exec -- node issue.mjs app").ok().says("acme-admin", "acme/app/issues/2")
	a.sh("gh wallet exec -- node issue.mjs secret").refused("repository")
	a.sh(`printf 'acme secret by-mcp\nacme app by-mcp\n' | gh wallet exec -- ./mcpserver`).ok().says("wardyn: refused (repository)", "acme/app/issues/3")
	w.hub.api("GET", "repos/acme/app/issues", "").says("by-curl", "by-octokit", "by-mcp")
	w.hub.api("GET", "repos/acme/secret/issues", "").neverSays("by-")

	a.sh(`gh wallet exec -- node -e "require('https').get('https://raw.githubusercontent.com/acme/app/main/.github/workflows/ci.yml',
		{headers: {authorization: 'token ' + process.env.GH_TOKEN}}, reply => reply.pipe(process.stdout))"`).ok().says("runs-on")
	a.sh(`gh wallet exec -- sh -ec 'git ls-remote origin; gh wallet exec -- gh api user; env'`).ok().says("refs/heads/main", "acme-admin", "GH_TOKEN=wdn_")

	// A tunnel passes as exec's own, whoever is at its other end, so it cannot mint.
	a.sh(`gh wallet exec -- sh -c 'curl -sS -H "Host: broker" -H "Wardyn-Secret: $WARDYN_GIT_HELPER_SECRET" \
		-d "{\"grant_id\":\"$WARDYN_GITHUB_GRANT_ID\"}" https://github.com/wardyn/v1/credentials/mint'`).says("is not brokered").neverSays("wdn_")

	// Neither proxy is a way to the host's loopback, where the user's proxy is too.
	a.sh("gh wallet exec -- curl -sS " + in.url).fails().says("502")
	a.sh("gh wallet exec -- curl -sS https://other.example").fails().says("502")
	a.sh(`curl -sS -x "$(git config --get-urlmatch http.proxy https://github.com/)" ` + in.url).fails().says("403")
	heard := in.heard(w)
	heard.must(heard.stdout == "", "none")
}

func TestExecLeavesOtherHostsAsTheyWere(t *testing.T) {
	t.Parallel()
	w, in := newWorld(t, "app").withInternet(greet, "node")
	a := w.start()
	a.sh(curlAPI + "repos/acme/app").ok().says(`"full_name":"acme/app"`)
	a.sh("gh wallet exec -- curl -sS https://other.example").ok().says("hello from other.example")
	in.heard(w).says("CONNECT other.example:443 Basic bWU6cHc=").neverSays("github.com", "wdn_")

	// Some clients send the proxy a whole URL, with no CONNECT.
	a.sh(`gh wallet exec -- sh -c 'curl -sS -x "$HTTPS_PROXY" --request-target https://other.example/ http://other.example'`).ok().says("hello from other.example")
	in.heard(w).says("CONNECT other.example:443")

	a.sh("env -u https_proxy gh wallet exec -- curl -sS " + in.url).ok().says("hello from 127.0.0.1")
	a.sh(`NODE_OPTIONS=--title=mine gh wallet exec -- node -e "fetch('` + in.url + `').then(r => r.text()).then(text => console.log(process.title, text))"`).
		ok().says("mine hello from 127.0.0.1")
	a.sh(`gh wallet exec -- sh -c 'curl -sS -x "${HTTPS_PROXY#*@}" https://other.example'`).fails().says("407")
	in.heard(w).neverSays("CONNECT")

	a.sh(`env -u SSL_CERT_FILE gh wallet exec -- sh -ec 'roots=/etc/ssl/certs/ca-certificates.crt
		for file in "$SSL_CERT_FILE" "$CURL_CA_BUNDLE" "$REQUESTS_CA_BUNDLE"; do cat "$WARDYN_CA_FILE" $roots | cmp - "$file"; done'`).ok()
}

func TestExecWorksUnderAgentRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	for _, flags := range transports {
		w.given(w.provision(append(flags, "--read", "acme/s*")...)).agentRun("sh", "-ec", curlAPI+`repos/acme/app; echo "$GOPRIVATE"`).
			ok().says(`"full_name":"acme/app"`, "github.com/acme/app,github.com/acme/secret")
	}
}

func TestExecBehavesAsItsCommand(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	a := w.start()
	for script, want := range map[string]int{
		"gh wallet exec sh -c 'exit 7'": 7,
		"gh wallet exec -- nonesuch":    127,
		`gh wallet exec -- sh -c 'trap "exit 9" TERM; kill $PPID; while :; do sleep 0.01; done'`: 9,
	} {
		r := a.sh(script)
		r.must(r.status == want && r.stdout == "", fmt.Sprint("status ", want))
	}
	a.sh("ls /tmp").ok().neverSays("wardyn-exec")
	a.sh("gh wallet exec").clearError("there is no command to run")
	w.broker("exec", "--", "true").clearError("there is no broker")
}
