package secretfile

import (
	"context"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// settle lets a writer finish before the file is read.
	settle = 200 * time.Millisecond
	// recheck finds what no event announces, such as a folder that was replaced.
	recheck = time.Minute
)

// Watch calls check at once, and then whenever the file at path may have
// changed, until ctx ends. It watches folders, so it sees an atomic rename and
// the symlink that Kubernetes swaps.
func Watch(ctx context.Context, path string, check func()) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer watcher.Close()
	due, pending := time.NewTimer(0), true
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-watcher.Errors: // events may have been lost, which is a reason to check
		case <-watcher.Events:
		case <-due.C:
			// A folder that is missing now is tried again at the next check.
			_ = watcher.Add(filepath.Dir(path))
			if target, err := filepath.EvalSymlinks(path); err == nil {
				_ = watcher.Add(filepath.Dir(target))
			}
			check()
			due.Reset(recheck)
			pending = false
			continue
		}
		// Not reset by each event, or a busy folder would put the check off for ever.
		if !pending {
			due.Reset(settle)
			pending = true
		}
	}
}
