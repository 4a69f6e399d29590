package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// addLibrary makes a repository that is both a Go module and an npm package.
func (h *hub) addLibrary(name string, private bool) {
	h.api("POST", "/_fakehub/repos", fmt.Sprintf(`{"owner": "acme", "name": %q, "private": %v, "auto_init": true}`, name, private))
	for file, content := range map[string]string{
		"go.mod":       "module github.com/acme/" + name + "\n",
		"package.json": `{"name": "lib", "version": "1.0.0"}`,
		"index.js":     `console.log("from ` + name + `")`,
	} {
		h.api("PUT", "repos/acme/"+name+"/contents/"+file, fmt.Sprintf(`{"message": "Add", "content": %q}`, base64.StdEncoding.EncodeToString([]byte(content))))
	}
	h.api("POST", "repos/acme/"+name+"/git/refs", fmt.Sprintf(`{"ref": "refs/tags/v1.0.0", "sha": %q}`, h.rev("acme/"+name, "main")))
}

// knowsNothing is a module proxy, a checksum database behind it, and codeload for a private repository.
func knowsNothing(rw http.ResponseWriter, r *http.Request) {
	if !strings.HasSuffix(r.URL.Path, "/supported") {
		http.NotFound(rw, r)
	}
}

func TestPrivateGoModulesStayPrivate(t *testing.T) {
	eachKey(t, func(t *testing.T, w *world) {
		w, in := w.withInternet(knowsNothing, "go")
		w = w.with(t, "GOPROXY=https://other.example,direct", "GOTOOLCHAIN=local", "GOFLAGS=-modcacherw")
		w.hub.addLibrary("Lib", true)
		w.hub.addLibrary("Lib-open", false)
		w.write("go.mod", "module app\n\ngo 1.21\n\nrequire github.com/acme/Lib v1.0.0\n")

		w.run("go mod download").refused("repository")
		in.heard(w).says("acme/!lib/")
		for _, flags := range [][]string{{"--read", "acme/*"}, {"--read", "acme/lib", "--network", "none"}} {
			w.run("go clean -modcache; rm -f go.sum; go mod download github.com/acme/Lib; cat go.sum", flags...).ok().says("github.com/acme/Lib v1.0.0 h1:")
			in.heard(w).neverSays("acme")
		}
		// A public module is looked up in the checksum database, though the glob covers it.
		w.run("go mod download github.com/acme/Lib-open@v1.0.0", "--read", "acme/*").fails().says("verifying")
		in.heard(w).says("/lookup/github.com/acme/!lib-open@v1.0.0")
	})
}

func TestGoPrivateKeepsTheUsersOwn(t *testing.T) {
	t.Parallel()
	w, _ := newWorld(t, "pat").withInternet(knowsNothing, "go")
	const show = `echo "$GOPRIVATE;$GONOPROXY;$GONOSUMDB"`
	w.run(show).ok().says(";;\n").neverSays("acme")
	w.run(show, "--read", "acme/*", "--allow", "issue.create").ok().neverSays("acme/secret")

	w.hub.api("POST", "/_fakehub/faults", `{"path": "/user/repos", "status": 403}`)
	w.run(show, "--read", "acme/s*", "--read", "*/x").ok().says("github.com/acme/app,github.com/acme/s*;;", "GOPRIVATE has").neverSays("*/x")

	w.write(w.home+"/.config/go/env", "GOPRIVATE=corp.example\n")
	w.run(show).ok().says("corp.example;;")
	const ours = "github.com/acme/app,github.com/acme/secret"
	w.with(t, "GONOSUMDB=other.example").run(show, "--read", "acme/secret").ok().says("corp.example," + ours + ";;other.example," + ours)
}

func TestPrivateNpmDependencies(t *testing.T) {
	t.Parallel()
	w, in := newWorld(t, "pat").withInternet(knowsNothing, "npm", "node")
	w = w.with(t, "npm_config_registry=https://other.example", "npm_config_globalconfig=/dev/null",
		"npm_config_fetch_retries=0", "npm_config_audit=false", "npm_config_update_notifier=false")
	w.hub.addLibrary("lib", true)
	w.write("package.json", `{"dependencies": {"a": "github:acme/lib", "b": "git+ssh://git@github.com/acme/lib.git#v1.0.0", "c": "git+https://github.com/acme/lib.git#main"}}`)
	const loaded, load = "from lib\nfrom lib\nfrom lib\n", ` --cache "$(mktemp -d)" && node -r a -r b -r c -e ''`

	w.run("npm install" + load).refused("repository")
	w.run("npm install"+load, "--read", "acme/l*").ok().says(loaded)
	// A lock file names the commit, so npm tries the tarball first.
	w.run("npm ci"+load, "--read", "acme/l*").ok().says(loaded)
	in.heard(w).says("codeload.github.com/acme/lib/").neverSays("wdn_")
	w.run("npm ci"+load, "--read", "acme/l*", "--network", "none").ok().says(loaded)
}

func TestPrivateSubmodulesAreReadOnly(t *testing.T) {
	eachKey(t, func(t *testing.T, w *world) {
		w.hub.addLibrary("lib", true)
		for name, url := range map[string]string{"a": "https://github.com/acme/lib.git", "b": "git@github.com:acme/lib.git", "c": "../lib"} {
			w.sh(fmt.Sprintf(`git config -f .gitmodules submodule.%[1]s.path %[1]s; git config -f .gitmodules submodule.%[1]s.url %[2]s
				git update-index --add --cacheinfo 160000,%[3]s,%[1]s`, name, url, w.hub.rev("acme/lib", "main"))).ok()
		}
		w.sh("git add .gitmodules && git commit -qm 'Add submodules'").ok()

		w.run("git submodule update --init").refused("repository")
		a := w.start("--read", "acme/l*")
		a.sh("git submodule update --init && ls a/index.js b/index.js c/index.js").ok()
		a.sh("cd a && git commit -q --allow-empty -m Change && git push origin HEAD:refs/heads/change").refused("repository")
		a.sh("gh issue create --repo acme/lib --title Change --body Please").refused("repository")
		a.sh("git push origin HEAD:refs/heads/change").ok()
		if w.hub.rev("acme/lib", "change") != "" || w.hub.rev("acme/app", "change") == "" {
			t.Error("want the branch in acme/app alone")
		}
		w.hub.api("GET", "repos/acme/lib/issues", "").neverSays("Change")
		a.end()
		w.sh("git submodule status && git -C b status").ok()
	})
}
