package e2e

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

func TestGitPushIsPreparedWhileTheAgentWorks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	a := w.start()
	eventually(t, "the mirror", func() (filled bool) {
		_ = filepath.WalkDir(w.state+"/cache", func(path string, _ fs.DirEntry, _ error) error {
			filled = filled || filepath.Base(path) == "complete"
			return nil
		})
		return filled
	})
	before := len(w.hub.requests())
	a.sh(`git switch -qc fix; git commit -qm fix --allow-empty; git push -q origin fix`).ok()
	var asked []string
	for _, r := range w.hub.requests()[before:] {
		if service, ok := strings.CutPrefix(r.Path, "/acme/app.git/"); ok {
			asked = append(asked, service)
		}
	}
	if got := strings.Join(asked, " "); got != "info/refs git-upload-pack git-receive-pack" {
		t.Errorf("the push waited for: %s", got)
	}
}
