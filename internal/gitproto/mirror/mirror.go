package mirror

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/wardyn-broker/wardyn-broker/internal/gitproto/remote"
	"github.com/wardyn-broker/wardyn-broker/internal/gitproto/smart"
)

const (
	// completeFile lists commits whose history is in the mirror, newest first.
	completeFile = "complete"
	maxHaves     = 1000
	maxPacks     = 32
)

// Mirror is what is kept of one repository. With every commit it holds all of
// that commit's ancestors and trees, though perhaps no blobs.
type Mirror struct {
	*folder
	store  *Store
	remote *remote.Remote
	// damaged is set when git cannot read the mirror.
	damaged bool
}

// Open returns r's mirror, which stays on disk at least until it is closed.
func (s *Store) Open(r *remote.Remote) (*Mirror, error) {
	f, err := s.hold(folderName(r))
	if err != nil {
		return nil, err
	}
	return &Mirror{folder: f, store: s, remote: r}, nil
}

func folderName(r *remote.Remote) string {
	sum := sha256.Sum256([]byte(r.Identity()))
	return hex.EncodeToString(sum[:16])
}

// SyncedWithin reports whether r has a mirror on which Sync succeeded that recently.
func (s *Store) SyncedWithin(r *remote.Remote, age time.Duration) bool {
	info, err := os.Stat(filepath.Join(s.dir, folderName(r), completeFile))
	return err == nil && time.Since(info.ModTime()) < age
}

// Close lets the mirror be evicted.
func (m *Mirror) Close() {
	m.release()
	if m.damaged {
		removeIfIdle(m.path)
	}
	m.store.sweep()
}

// Sync fetches the history of those commits that the mirror lacks.
func (m *Mirror) Sync(ctx context.Context, commits []string) error {
	if len(without(commits, m.complete())) == 0 {
		_ = os.Chtimes(m.file(completeFile), time.Time{}, time.Now()) // for SyncedWithin
		return nil
	}
	return m.exclusively(ctx, func() error {
		complete := m.complete()
		wants := without(commits, complete)
		if len(wants) == 0 {
			return nil
		}
		if err := m.fetch(ctx, wants, complete[:min(len(complete), maxHaves)]); err != nil {
			return err
		}
		// The list grows past maxHaves only to fit a repository's branches.
		list := without(slices.Concat(wants, commits, complete), nil)
		room := max(maxHaves, len(complete), 2*len(commits))
		return m.replace(completeFile, strings.Join(list[:min(len(list), room)], "\n"))
	})
}

// fetchLoose fetches blobs and trees. It names no commit that the mirror has,
// or the forge would leave out that commit's blobs.
func (m *Mirror) fetchLoose(ctx context.Context, ids []string) error {
	return m.exclusively(ctx, func() error { return m.fetch(ctx, ids, nil) })
}

func (m *Mirror) complete() []string {
	list, _ := os.ReadFile(m.file(completeFile))
	return slices.DeleteFunc(strings.Fields(string(list)), func(id string) bool { return !smart.IsID(id) })
}

func (m *Mirror) exclusively(ctx context.Context, change func() error) error {
	lock := flock.New(m.file("fetch.lock"))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	return change()
}

// fetch adds a pack, which git moves into place only when it is whole.
func (m *Mirror) fetch(ctx context.Context, wants, haves []string) error {
	git := plumbing{in: m.folder}
	out, err := git.feed(ctx, func(w io.Writer) error { return m.remote.Pack(ctx, w, wants, haves) }, "index-pack", "--stdin")
	packs := m.tidy()
	if err != nil {
		return err
	}
	if info, err := os.Stat(m.packFile(out)); err == nil {
		m.store.unswept.Add(info.Size())
	}
	if packs > maxPacks {
		// Failure costs only speed.
		_, _ = git.run(ctx, nil, "repack", "-d", "-n", "-q", "--geometric=2", "--window=0")
	}
	return nil
}

// tidy removes what an interrupted git left behind, and counts the packs.
func (m *Mirror) tidy() (packs int) {
	entries, _ := os.ReadDir(m.packDir())
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), "pack-") {
			_ = os.Remove(filepath.Join(m.packDir(), entry.Name()))
		} else if strings.HasSuffix(entry.Name(), ".pack") {
			packs++
		}
	}
	return packs
}

// packFile returns the pack that index-pack's output names, or "".
func (f *folder) packFile(output string) string {
	line, _, _ := strings.Cut(output, "\n")
	id, ok := strings.CutPrefix(line, "pack\t")
	if !ok || !smart.IsID(id) {
		return ""
	}
	return filepath.Join(f.packDir(), "pack-"+id+".pack")
}

// without returns the distinct members of ids that are not in others.
func without(ids, others []string) (rest []string) {
	seen := make(map[string]bool, len(others))
	for _, id := range others {
		seen[id] = true
	}
	for _, id := range ids {
		if !seen[id] {
			seen[id], rest = true, append(rest, id)
		}
	}
	return rest
}
