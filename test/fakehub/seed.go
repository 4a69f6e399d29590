package fakehub

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const seedWorkflow = `name: CI
on:
  push:
  pull_request:
  workflow_dispatch:
jobs:
  ci:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: make test
`

// seed makes the files, accounts and two repositories that a hub starts with.
func (h *Hub) seed() {
	check(os.MkdirAll(h.hooksDir(), 0o755))
	check(os.WriteFile(filepath.Join(h.hooksDir(), "update"), []byte(workflowHook), 0o755))
	check(os.WriteFile(h.AppKeyFile, keyPEM(appKey()), 0o600))

	h.admin = h.addAccount("acme-admin", kindUser)
	h.apps = []*app{{id: appID, slug: appSlug, owner: h.admin, bot: h.addAccount(appSlug+"[bot]", kindBot), permissions: broadPermissions(), key: appKey()}}
	acme := h.addAccount("acme", kindOrganization)
	h.install(h.apps[0], acme)

	app := h.addRepo(acme, "app", true)
	app.importFirstCommit(map[string]string{"README.md": "# app\n", ".github/workflows/ci.yml": seedWorkflow}, "main", "release/9")
	h.addProtection(app, "main").checks = []requiredCheck{{context: "ci"}}

	secret := h.addRepo(acme, "secret", true)
	secret.description = "top secret plans"
	secret.importFirstCommit(map[string]string{"README.md": "# secret\n\ntop secret plans\n"}, "main")
	h.addIssue(secret, h.admin, "top secret plans", "The top secret plans are in README.md.", nil)
}

// importFirstCommit points branches at a root commit, if the repository is empty.
func (r *repo) importFirstCommit(files map[string]string, branches ...string) {
	if len(r.refs()) > 0 {
		return
	}
	var stream strings.Builder
	fmt.Fprintf(&stream, "commit %s%s\nmark :1\ncommitter acme-admin <acme-admin@example.com> %d +0000\ndata 15\nInitial commit\n",
		heads, branches[0], epoch.Unix())
	for _, path := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&stream, "M 100644 inline %s\ndata %d\n%s\n", path, len(files[path]), files[path])
	}
	for _, branch := range branches[1:] {
		fmt.Fprintf(&stream, "reset %s%s\nfrom :1\n", heads, branch)
	}
	must(r.run(nil, stream.String(), "fast-import", "--quiet"))
}
