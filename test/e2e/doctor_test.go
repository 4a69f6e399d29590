package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

type finding struct{ Check, Subject, State, Detail, Fix string }

// diagnosis is what doctor found. Its status and its fixes are already checked.
type diagnosis struct {
	result
	findings []finding
}

func (w *world) doctor(flags ...string) diagnosis {
	w.t.Helper()
	return diagnosisOf(w.broker(append([]string{"doctor", "--json"}, flags...)...))
}

func diagnosisOf(r result) diagnosis {
	r.t.Helper()
	d, status := diagnosis{result: r}, 0
	r.must(json.Unmarshal([]byte(r.stdout), &d.findings) == nil, "JSON")
	for _, f := range d.findings {
		if f.State == "failed" {
			status = 1
		}
		r.must(f.Fix != "" || f.State == "ok" || f.State == "skipped", "a fix for "+f.Check)
	}
	r.must(r.status == status, fmt.Sprint("status ", status))
	return d
}

// finds checks for a finding whose detail or fix holds text.
func (d diagnosis) finds(check, state, text string) diagnosis {
	d.t.Helper()
	d.must(slices.ContainsFunc(d.findings, func(f finding) bool {
		return f.Check == check && f.State == state && strings.Contains(f.Detail+f.Fix, text)
	}), fmt.Sprintf("%s to be %s, with %q", check, state, text))
	return d
}

// passes checks that exactly these checks ran, and that each passed.
func (d diagnosis) passes(checks string) diagnosis {
	d.t.Helper()
	var passed []string
	for _, f := range d.findings {
		d.must(f.State == "ok", f.Check+" to pass")
		passed = append(passed, f.Check)
	}
	d.must(strings.Join(passed, " ") == checks, checks)
	return d
}

func TestDoctorOnThisMachine(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.in(w.home).doctor().finds("sandbox", "ok", "starts").finds("git", "ok", "version 2.").finds("gh", "ok", "version 2.").finds("key", "failed", "key add")
	w.addKey("work", "app").ok()
	w.in(w.home).doctor().finds("key", "ok", "practice-app[bot]").finds("repository", "skipped", "--repo").ok()
	w.in(w.home).doctor("--allow", "pr.crate").fails().says("no operation is called")
	w.dir = w.clone("acme/app")

	w.with(t, "PATH="+w.root+"/none").doctor().finds("sandbox", "failed", "install bubblewrap").finds("protection", "ok", "ci")
	tool := func(name, script string) string {
		path := filepath.Join(w.root, "with-"+name, name)
		w.write(path, "#!/bin/sh\n"+script+"\n")
		w.sh("chmod +x " + path).ok()
		return filepath.Dir(path)
	}
	w.with(t, "PATH="+tool("bwrap", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1")+":/usr/bin:/bin").doctor().
		finds("sandbox", "failed", "user namespaces")
	old := tool("git", "echo git version 2.9.5")
	w.with(t, "PATH="+old+":/usr/bin:/bin").doctor("--mount", old+":ro").finds("git", "failed", "2.9.5 is too old")
	w.doctor("--sandbox", "none").finds("sandbox", "warning", "your credentials").ok()
	w.doctor("--network", "none").ok()
	w.doctor("--sandbox", "container").finds("sandbox", "failed", "--image")

	w.exec("", "cp", filepath.Join(binDir, "wardyn-broker"), old).ok()
	diagnosisOf(w.exec("", old+"/wardyn-broker", "doctor", "--json")).finds("gh", "failed", "keep the programs together")
	w.with(t, "WARDYN_HOME=http://plain", "WARDYN_TOKEN=any").doctor().finds("sandbox", "ok", "").finds("home", "failed", "https")

	w.do("doctor").ok().says("ok\tprotection\tacme/app\tmain requires checks: ci\t\n")
	w.onTerminal("", "doctor --repo acme/secret").ok().says("\x1b[33mwarning\x1b[0m", "  fix: require your CI's checks")
	w.run("wardyn-broker doctor").fails().says("does not work inside a run")
	w.sh(`git remote set-url origin https://me:hunter2@github.com/acme/app.git`).ok()
	w.doctor().finds("checkout", "failed", "holds a credential").neverSays("hunter2")
}

func TestDoctorOnAToken(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	describe := func(scopes string, life time.Duration) {
		w.hub.api("PUT", "/_fakehub/pat", fmt.Sprintf(`{"scopes": %q, "expires_at": %q}`, scopes, time.Now().Add(life).Format(time.RFC3339)))
	}
	fault := func(path string, status int) {
		w.hub.api("DELETE", "/_fakehub/faults", "")
		w.hub.api("POST", "/_fakehub/faults", fmt.Sprintf(`{"path": %q, "status": %d, "count": 100}`, path, status))
	}
	w.hub.api("PUT", "/_fakehub/pat", `{"fine_grained": true}`)
	w.doctor().finds("scopes", "skipped", "lists none").finds("expiry", "ok", "none").ok()
	describe("repo, workflow, read:org", 2000*time.Hour)
	w.doctor().passes(localChecks + " key clock expiry scopes repository protection")
	describe("repo, read:org", 48*time.Hour)
	w.doctor().finds("expiry", "warning", "key rotate work").finds("scopes", "warning", "-s workflow").ok()
	describe("", 0)
	w.doctor().finds("scopes", "failed", "-s repo").finds("expiry", "ok", "none")
	describe("repo, workflow, admin:org", 2000*time.Hour)

	w.hub.api("PUT", "/_fakehub/clock", `{"ahead_seconds": 3600}`)
	w.doctor().finds("clock", "warning", "behind").ok()
	w.doctor("--repo", "acme/secret").finds("protection", "warning", "main requires no check").ok()
	w.doctor("--repo", "acme/*").finds("repository", "skipped", "glob").ok()
	w.doctor("--repo", "acme/none").finds("repository", "failed", "sees no repository")
	w.doctor("--key", "none").finds("key", "failed", "no key called none")
	fault("*/rules/branches/main", 403)
	w.doctor().finds("protection", "failed", "cannot be read")
	fault("*/info/refs", 403)
	w.doctor().finds("repository", "failed", "cannot push to")
	fault("/user", 401)
	w.doctor().finds("key", "failed", "key rotate work").finds("repository", "skipped", "")
	w.do("key disable work").ok()
	w.doctor().finds("key", "failed", "key enable work")

	w.addKey("lab", "pat", "--forge", "git", "--host", "git.example.com").ok()
	w.do("key enable work").ok()
	w.hub.api("DELETE", "/_fakehub/faults", "")
	w.in(w.home).doctor().finds("key", "ok", "acme-admin").finds("key", "skipped", "no API").ok()
	w.doctor("--key", "lab", "--repo", "acme/app").finds("repository", "ok", "may push to").ok()
	w.brokerWithInput("not-the-right-token", "key", "rotate", "lab", "--pat-stdin").ok()
	w.doctor("--key", "lab", "--repo", "acme/app").finds("repository", "failed", "does not accept this key")
}

const localChecks = "sandbox git gh checkout"

func TestDoctorOnAnApp(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "app")
	install := func(how string) { w.hub.api("PUT", "/_fakehub/installations/acme", how) }
	w.doctor().passes(localChecks + " key clock installation permissions repository protection")

	install(`{"permissions": {"contents": "write", "pull_requests": "write", "issues": "read", "actions": "write"}}`)
	w.doctor().finds("permissions", "failed", "issues: write")
	w.doctor("--allow", "read,push").finds("permissions", "warning", "workflows: write").ok()
	install(`{"repositories": ["secret"]}`)
	w.doctor().finds("installation", "failed", "not installed on acme/app")
	install(`{"suspended": true}`)
	w.doctor().fails().says("suspended")
	w.hub.api("DELETE", "/_fakehub/installations/acme", "")
	w.doctor().finds("installation", "failed", w.hub.URL+"/apps/practice-app/installations/new")
	install(`{}`)
	w.hub.api("PUT", "/_fakehub/clock", `{"ahead_seconds": -3600}`)
	w.doctor().finds("key", "failed", "rejected").finds("clock", "failed", "ahead of")

	var tokens []struct{ Revoked bool }
	w.hub.api("GET", "/_fakehub/tokens", "").decode(&tokens)
	if len(tokens) == 0 || slices.Contains(tokens, struct{ Revoked bool }{false}) {
		t.Errorf("doctor's tokens, and whether each was revoked: %v", tokens)
	}
}

func TestDoctorShowsNothingOutsideTheGrant(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	w.hub.api("PUT", "/_fakehub/pat", `{"scopes": "repo, admin:enterprise", "expires_at": "2099-01-01T00:00:00Z"}`)
	w.doctor().says("2099", "scope")
	bea := w.principal("bea")
	w.grant("--key work --to bea --can approve")
	before := len(w.hub.requests())
	bea.doctor("--key", "work").finds("key", "failed", "do not hold use")
	bea.doctor().finds("key", "failed", "no key yet that you may use")
	if sent := w.hub.requests()[before:]; len(sent) > 0 {
		t.Errorf("the key was used for one who may not use it: %v", sent)
	}

	blind := w.grant("--key work --to bea --repo acme/app --allow issue.create")
	bea.doctor().passes(localChecks + " key clock")
	w.do("grant revoke " + blind).ok()
	w.grant("--key work --to bea --repo acme/app")
	bea.doctor().passes(localChecks+" key clock repository protection").neverSays("2099", "scope")
	private, missing := bea.doctor("--repo", "acme/secret").fails(), bea.doctor("--repo", "acme/absent")
	private.must(strings.ReplaceAll(private.stdout, "secret", "absent") == missing.stdout, "the same answer as for no repository")
	for _, sent := range w.hub.requests()[before:] {
		if strings.Contains(sent.Path, "secret") || sent.Method != http.MethodGet && !strings.HasSuffix(sent.Path, "/graphql") {
			t.Errorf("doctor sent %s %s", sent.Method, sent.Path)
		}
	}
}
