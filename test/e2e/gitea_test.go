//go:build servers

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
)

const giteaConfig = `I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = %[1]s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]d
ROOT_URL = http://127.0.0.1:%[2]d/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
[repository]
ROOT = %[1]s/repos
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = error
`

// startGitea returns a real Gitea with the user team. The API is under /api/v1.
func startGitea(w *world) *hub {
	t, program, dir := w.t, os.Getenv("GITEA"), w.root+"/gitea"
	if program == "" {
		t.Fatal("GITEA must name the gitea program; make test-all installs it")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	port := free.Addr().(*net.TCPAddr).Port
	free.Close()
	w.write(dir+"/app.ini", fmt.Sprintf(giteaConfig, dir, port))
	w = w.with(t, "HOME="+dir, "USER=gitea").in(dir)
	gitea := func(args string) string {
		return w.exec("", program, strings.Fields(args+" --config "+dir+"/app.ini")...).line()
	}
	gitea("migrate")
	gitea("admin user create --admin --username team --email team@example.com --random-password --must-change-password=false")
	token := regexp.MustCompile(`(?m)^[0-9a-f]{40}$`).FindString(gitea("admin user generate-access-token --username team --scopes all --raw"))

	server := w.command(program, "web", "--config", dir+"/app.ini")
	check(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	h := &hub{t: t, dir: dir, URL: fmt.Sprintf("http://127.0.0.1:%d", port), PAT: token}
	eventually(t, "Gitea", func() bool {
		resp, err := http.Get(h.URL + "/api/healthz")
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	})
	return h
}

func TestGiteaBesideGitHubInOneRun(t *testing.T) {
	w := newWorld(t, "app")
	gitea := startGitea(w)
	w.hub.secrets.watch("Gitea's token", gitea.PAT)
	for _, name := range []string{"site", "secret"} {
		gitea.api("POST", "/api/v1/user/repos", `{"name":"`+name+`","private":true,"auto_init":true,"default_branch":"main"}`)
	}
	w.brokerWithInput(gitea.PAT, "key", "add", "tea", "--forge", "git", "--host", "git.example.com", "--upstream", gitea.URL, "--pat-stdin").ok()
	a := w.start("--key", "work", "--key", "tea", "--repo", "acme/app", "--repo", "git@git.example.com:team/site.git")
	site := func(script string) result { t.Helper(); return a.sh("cd /tmp/site; " + script) }

	a.sh("git push origin HEAD:refs/heads/fix; git clone git@git.example.com:team/site.git /tmp/site").ok()
	head := site("git switch -qc fix; echo a >a; git add a; git commit -qm a; git push -qu origin fix; git rev-parse HEAD").line()
	if gitea.rev("team/site", "fix") != head || w.hub.rev("acme/app", "fix") == "" {
		t.Fatal("the branch is not at both forges")
	}

	a.sh("git ls-remote https://git.example.com/team/secret.git").refused("repository")
	a.sh("git ls-remote https://git.example.com/acme/secret.git").refused("repository")
	a.sh("gh api https://git.example.com/api/v1/user").fails().says("refused (unclassified)").neverSays("team@example.com")
	site("git push origin HEAD:main").refused("unchecked-merge")
	request := site("mkdir -p .gitea/workflows; echo x >.gitea/workflows/ci.yml; git add .; git commit -qm ci; git push").refused("ci-config").request()
	if gitea.rev("team/site", "fix") != head || gitea.rev("team/site", "main") == head {
		t.Fatal("a refused push reached Gitea")
	}
	w.broker("approve", request).ok()
	site("git push").ok()
	if gitea.rev("team/site", "fix:.gitea/workflows/ci.yml") == "" {
		t.Error("the approved push did not reach Gitea")
	}

	site("git lfs install; git lfs track '*.bin'; head -c 3000000 /dev/urandom >big.bin; git add .; git commit -qm big; git push").ok()
	a.sh("GIT_TRACE=1 GIT_CURL_VERBOSE=1 git clone -b fix https://git.example.com/team/site /tmp/again; cmp /tmp/site/big.bin /tmp/again/big.bin").
		ok().neverSays(gitea.URL)
}
