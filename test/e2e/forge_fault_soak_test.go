//go:build soak

package e2e

import (
	"fmt"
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
				w.hub.fault(fault)
				w.run(read.script).ok().says(`"name":"main"`)
				w.hub.fault(fault + `,"count":1000`)
				w.run(read.script).fails().says("stopped answering").neverSays(`"name":"main"`)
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
					write := false
					for _, r := range w.hub.requests() {
						if r.Fault != "" {
							t.Log(r.Method, r.Path, "exit status", job.status)
							struck, write = true, isWrite.MatchString(fmt.Sprint(r.Method, " ", r.Path, " ", r.Body))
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
