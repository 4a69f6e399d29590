//go:build soak

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"testing"
)

// The stalls take the home's real 30 seconds each.
func TestSoakStalls(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"stall", "hang"} {
		for name, read := range map[string]struct{ script, match string }{
			"rest":    {"gh api repos/acme/app/branches/main", `"path":"*/branches/main"`},
			"graphql": {"gh repo view --json defaultBranchRef", `"path":"*graphql"`},
		} {
			t.Run(kind+" "+name, func(t *testing.T) {
				t.Parallel()
				w := overTLS(t, "pat")
				fault := fmt.Sprintf(`%s,"kind":%q`, read.match, kind)
				w.hub.fault(fault + `,"count":1000`)
				w.run(read.script).fails().says("stopped answering").neverSays(`"name":"main"`)
				w.hub.mend()
				w.hub.fault(fault)
				w.run(read.script).ok().says(`"name":"main"`)
			})
		}
	}
	t.Run("mint", func(t *testing.T) {
		t.Parallel()
		w := overTLS(t, "app")
		w.hub.fault(`"path":"*/access_tokens","kind":"hang"`)
		w.run("git ls-remote origin main").ok().says("refs/heads/main")
	})
}

var isWrite = regexp.MustCompile(`^PUT |/git-receive-pack|/objects/verify|"mutation`)

// Each request of a whole job fails in its turn, after the forge has acted on it.
func TestSoakEveryRequestFailsInTurn(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]string{"5xx": `"status":503`, "reset": `"kind":"reset"`, "cut": `"kind":"cut"`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for skip, struck := 0, true; struck; skip++ {
				struck = false
				t.Run(fmt.Sprint(skip), func(t *testing.T) {
					w := overTLS(t, "app")
					w.hub.fault(fmt.Sprintf(`"skip":%d,"served":true,%s`, skip, fault))
					job := w.run(everyKindOfTraffic)
					log, err := os.ReadFile(w.hub.dir + "/requests.jsonl")
					check(t, err)
					struck = bytes.Contains(log, []byte(`"fault":`)) // also if the home was only preparing
					write := false
					for _, r := range w.hub.requests() {
						if r.Fault != "" {
							t.Log(r.Method, r.Path, "exit status", job.status)
							write = isWrite.MatchString(fmt.Sprint(r.Method, " ", r.Path, " ", r.Body))
						}
					}
					if !write {
						job.ok().says("all whole")
					}
					if pushes, pulls := w.hub.arrivals("POST /acme/app.git/git-receive-pack"), w.hub.arrivals("createPullRequest"); pushes > 1 || pulls > 1 {
						t.Errorf("%d pushes and %d pull requests arrived", pushes, pulls)
					}
				})
			}
		})
	}
}

func TestSoakNoKindOfCutOffReplyLooksComplete(t *testing.T) {
	t.Parallel()
	w := overTLS(t, "pat")
	a := w.start("--max-stale", "10m")
	a.sh(withLFS + "; git push -qu origin fix; gh pr create --fill").ok()
	for _, read := range []struct{ script, match, whole string }{
		{"gh api repos/acme/app/pulls/1", `"path":"*/pulls/1"`, `"title":"fix"`},
		{"gh pr view 1 --json title", `"path":"*graphql"`, `"title":"fix"`},
		{"gh pr diff 1", `"path":"*/pulls/1"`, "size 100000"},
		{"gh api repos/acme/app/tarball/fix >/tmp/t; tar -tzf /tmp/t || true", `"path":"/_blobs/*"`, "README.md"},
		{"rm -rf /tmp/c; git clone -q https://github.com/acme/app /tmp/c; ls /tmp/c", `"path":"*/git-upload-pack"`, "README.md"},
		{"rm -rf .git/lfs/objects; git -c lfs.transfer.maxretries=1 -c lfs.transfer.maxretrydelay=0 lfs fetch; git lfs fsck", `"path":"/_blobs/*"`, "fsck OK"},
	} {
		w.hub.fault(read.match + `,"kind":"cut","count":1000`)
		a.sh(read.script).fails()
		w.hub.mend()
		a.sh(read.script).ok().says(read.whole) // and so it was not cached
	}
}

func TestSoakNoKindOfFailedLookUpPasses(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	a := w.start()
	const push = "git push origin HEAD:refs/heads/fix"
	a.sh("git commit -qm more --allow-empty").ok()
	for _, fault := range []string{`"status":503`, `"kind":"reset"`, `"kind":"cut"`} {
		w.hub.fault(`"path":"*/git-upload-pack","count":1000,` + fault)
		if a.sh(push).refused("unavailable"); w.hub.rev("acme/app", "fix") != "" {
			t.Fatalf("%s: the push was let through", fault)
		}
		w.hub.mend()
	}
	if a.sh(push).ok(); w.hub.rev("acme/app", "fix") == "" {
		t.Error("the control did not push")
	}
}
