package e2e

import (
	"encoding/json"
	"html"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// visit is what a stand-in browser has on its screen. The browser is signed in
// to the hub, and follows a redirect only when told to.
type visit struct {
	w        *world
	status   int
	body, to string
}

func (w *world) browse(method, address string, form url.Values, host string) visit {
	w.t.Helper()
	req, err := http.NewRequest(method, address, strings.NewReader(form.Encode()))
	check(w.t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	hub, err := url.Parse(w.hub.URL)
	check(w.t, err)
	if req.Host = host; req.URL.Host == hub.Host || req.URL.Host == "github.com" {
		req.Header.Set("Authorization", "token "+w.hub.PAT)
		req.Host, req.URL.Scheme, req.URL.Host = req.URL.Host, hub.Scheme, hub.Host
	}
	if req.URL.Hostname() != "127.0.0.1" {
		w.t.Fatalf("the browser was sent to %s", address)
	}
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	check(w.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	check(w.t, err)
	v := visit{w: w, status: resp.StatusCode, body: string(body)}
	if to, err := resp.Location(); err == nil {
		v.to = to.String()
	}
	return v
}

func (w *world) open(address string) visit {
	w.t.Helper()
	return w.browse(http.MethodGet, address, nil, "")
}

func (v visit) want(status int) visit {
	v.w.t.Helper()
	if v.status != status {
		v.w.t.Fatalf("want status %d, got %d: %s", status, v.status, v.body)
	}
	return v
}

func (v visit) form() (action string, fields url.Values) {
	v.w.t.Helper()
	v.want(http.StatusOK)
	fields = url.Values{}
	for _, input := range regexp.MustCompile(`<input type="hidden" name="(\w+)" value="([^"]*)"`).FindAllStringSubmatch(v.body, -1) {
		fields.Set(input[1], html.UnescapeString(input[2]))
	}
	return html.UnescapeString(regexp.MustCompile(`action="([^"]*)"`).FindStringSubmatch(v.body)[1]), fields
}

func (v visit) submit() visit {
	v.w.t.Helper()
	action, fields := v.form()
	return v.w.browse(http.MethodPost, action, fields, "")
}

func (v visit) manifest() (fields map[string]any) {
	v.w.t.Helper()
	_, form := v.form()
	check(v.w.t, json.Unmarshal([]byte(form.Get("manifest")), &fields))
	return fields
}

// beginApp starts `key add bot --create-app`, and returns the address that it prints.
func (w *world) beginApp(flags ...string) (address string, wait func() result) {
	w.t.Helper()
	log, err := os.CreateTemp(w.root, "stderr")
	check(w.t, err)
	defer log.Close()
	var stdout strings.Builder
	cmd := w.command(filepath.Join(binDir, "wardyn-broker"), append([]string{"key", "add", "bot", "--create-app"}, flags...)...)
	cmd.Stdout, cmd.Stderr = &stdout, log
	check(w.t, cmd.Start())
	var stderr []byte
	eventually(w.t, "an address", func() bool {
		stderr, _ = os.ReadFile(log.Name())
		address = strings.TrimSpace(regexp.MustCompile(`http://127\S+\n`).FindString(string(stderr)))
		return address != "" || strings.Contains(string(stderr), "hint: ")
	})
	wait = func() result {
		_ = cmd.Wait() // the status says how
		stderr, _ = os.ReadFile(log.Name())
		return result{w.t, "key add --create-app", stdout.String(), string(stderr), cmd.ProcessState.ExitCode()}
	}
	if address == "" {
		wait().ok()
	}
	return address, wait
}

func TestCreateAppAndWorkThroughIt(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	launched := w.root + "/launched"
	w.write(w.root+"/browser", `echo "$1" > `+launched)
	// The hub is github.com here, by way of its proxy.
	w = w.with(t, "GH_BROWSER=sh "+w.root+"/browser", "BROWSER=false", "https_proxy="+w.hub.URL, "SSL_CERT_FILE="+w.hub.dir+"/ca.pem")
	w.dir = w.clone("acme/app")
	printed, wait := w.beginApp("--org", "acme")
	var launch []byte
	eventually(t, "the browser", func() bool { launch, _ = os.ReadFile(launched); return len(launch) > 0 })
	file, isFile := strings.CutPrefix(strings.TrimSpace(string(launch)), "file://")
	if !isFile {
		t.Fatalf("every user can read %s on the browser's command line", launch)
	}
	w.sh("stat -c %a "+file+"; cat "+file).ok().says("600", printed)
	start := w.open(printed)

	manifest := start.manifest()
	permissions := manifest["default_permissions"].(map[string]any)
	maps.DeleteFunc(permissions, func(_ string, level any) bool { return level == "read" })
	want := map[string]any{"actions": "write", "contents": "write", "issues": "write", "pull_requests": "write", "workflows": "write"}
	if !maps.Equal(permissions, want) || manifest["public"] != false || manifest["hook_attributes"] != nil || manifest["default_events"] != nil {
		t.Errorf("the manifest, without what it reads: %v", manifest)
	}
	if action, _ := start.form(); !strings.HasPrefix(action, "https://github.com/organizations/acme/settings/apps/new?state=") {
		t.Errorf("the manifest goes to %s", action)
	}

	back := start.submit().submit().want(http.StatusFound).to
	_, query, _ := strings.Cut(back, "?")
	code, _, _ := strings.Cut(query, "&")
	origin := printed[:strings.LastIndex(printed, "/")]
	w.open(origin + "/").want(http.StatusNotFound)
	w.open(origin + "/?" + query).want(http.StatusNotFound)
	w.open(printed + "?" + code).want(http.StatusForbidden)
	w.open(printed + "?" + code + "&state=guess").want(http.StatusForbidden)
	w.browse(http.MethodGet, back, nil, "rebound.example:80").want(http.StatusNotFound)
	w.browse(http.MethodPost, back, nil, "").want(http.StatusNotFound)
	w.do("key list").ok().says("no key yet")

	install := w.open(back).want(http.StatusSeeOther).to
	bot := manifest["name"].(string) + "[bot]"
	wait().ok().says("Added key bot for github.com, which acts as "+bot, "acme's repositories", install).neverSays("PRIVATE KEY", "ssh ")
	w.run("true").fails().says("not installed on acme/app")
	w.open(install).submit().want(http.StatusOK)

	w.run(`git switch -qc fix; echo fix >> README.md; git commit -qam Fix; git push -q origin fix; gh pr create --head fix --title Fix --body Fixed`).ok()
	w.hub.api("GET", "repos/acme/app/pulls/1", "").says(`"login":"`+bot+`"`, w.hub.rev("acme/app", "fix"))
	line := strings.Split(w.do("key reveal bot").line(), "\n")[5]
	if found := w.exec("", "grep", "-rlF", "-D", "skip", "-e", line, w.root); found.status != 1 {
		t.Errorf("the private key is on disk: %s", found.output())
	}
}

func TestCreateAppOverSSHForEnterprise(t *testing.T) {
	t.Parallel()
	w := bareWorld(t).with(t, "SSH_CONNECTION=here there", "DISPLAY=:0")
	address, wait := w.beginApp("--host", "ghe.example.com", "--upstream", w.hub.URL, "--allow", "read,issue.create", "--repo", "acme-admin/notes")
	start := w.open(address)
	for name, level := range start.manifest()["default_permissions"].(map[string]any) {
		if (level == "write") != (name == "issues") {
			t.Errorf("the App asks for %s: %s", name, level)
		}
	}
	if forwarded := w.browse(http.MethodGet, address, nil, "localhost:8000").manifest()["redirect_url"].(string); !strings.HasPrefix(forwarded, "http://localhost:8000/") {
		t.Errorf("through a forwarded port, the way back is %s", forwarded)
	}
	w.open(start.submit().submit().to).want(http.StatusSeeOther)
	wait().ok().says("ssh -N -L", "acme-admin's repositories", w.hub.URL+"/apps/wardyn-bot-").neverSays("did not open")
	w.do("key show bot").ok().says("ghe.example.com", "acme-admin/notes", "issue.create,read")
}

func TestCreateAppFailsBeforeThereIsAKeyToLose(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	add := "key add bot --create-app --upstream " + w.hub.URL
	for args, want := range map[string]string{
		strings.Replace(add, "bot", "WORK", 1): "already a key called work",
		strings.Replace(add, "bot", "a/b", 1):  "not a usable name",
		add + " --allow pr.crate":              "no operation",
		add + " --repo app":                    "not a repository",
		add + " --org ../x":                    "not the name of an organisation",
		add + " --forge git":                   "only GitHub",
		add + " --host a/b":                    "not a host name",
		add + " --from-gh":                     "in one way",
		add + "/elsewhere":                     "answered 404",
		"key add bot --from-gh --org acme":     "owns a new App",
	} {
		w.do(args).clearError(want)
	}
	w.principal("bea").do(add).clearError("you do not hold add")

	address, wait := w.beginApp("--upstream", w.hub.URL)
	back := w.open(address).submit().submit().to
	w.hub.api("POST", "/_fakehub/faults", `{"path": "/app-manifests/*", "status": 502}`)
	w.open(back).want(http.StatusBadGateway)
	wait().fails().says("did not hand over", "generate a private key")

	// The code of an App that is not the organisation's.
	stray, err := url.Parse(back)
	check(t, err)
	address, wait = w.beginApp("--upstream", w.hub.URL, "--org", "acme")
	action, _ := w.open(address).form()
	w.open(address + action[strings.Index(action, "?"):] + "&code=" + stray.Query().Get("code")).want(http.StatusBadGateway)
	wait().fails().says("belongs to acme-admin, not to acme")
	w.do("key list").ok().neverSays("bot")
}
