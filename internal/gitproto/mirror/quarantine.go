package mirror

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	objects "github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/wardyn-broker/wardyn-broker/internal/gitproto/remote"
	"github.com/wardyn-broker/wardyn-broker/internal/policy"
)

const (
	spoolFile = "spool"
	// smallPack is what must have arrived before git starts on an unfinished pack.
	smallPack = 1 << 20
)

// Quarantine holds the objects that an agent sent.
type Quarantine struct {
	*folder
	store *Store
	// pack is the pack as git wrote it: nothing before or after it.
	pack     *os.File
	packSize int64
	// spooled is this quarantine's share of Store.spooled.
	spooled int64
}

// Quarantine returns an empty quarantine.
func (s *Store) Quarantine() (*Quarantine, error) {
	f, err := s.scratch()
	if err != nil {
		return nil, err
	}
	return &Quarantine{folder: f, store: s}, nil
}

// Close deletes the objects.
func (q *Quarantine) Close() {
	if q.pack != nil {
		_ = q.pack.Close()
	}
	q.remove()
	q.store.spooled.Add(-q.spooled)
}

// Pack returns the pack that Receive accepted.
func (q *Quarantine) Pack() *io.SectionReader { return io.NewSectionReader(q.pack, 0, q.packSize) }

// Turn waits until git may spend what a pack costs. A heavy one may take some
// hundred megabytes, or minutes.
type Turn func(heavy bool) (done func(), err error)

// Receive checks and indexes a pack. While a large one arrives, git reads along
// as far as that is cheap; the rest waits for turn, which a slow sender thus
// never holds. If the pack is thin, the objects that it builds on are taken from r.
func (q *Quarantine) Receive(ctx context.Context, pack io.Reader, r *remote.Remote, turn Turn) error {
	spool, err := os.Create(q.file(spoolFile))
	if err != nil {
		return err
	}
	defer os.Remove(spool.Name())
	defer spool.Close()
	s, err := newScan(io.TeeReader(pack, meter{q, spool}))
	if err != nil {
		return err
	}
	var endTurn func()
	defer func() {
		if endTurn != nil {
			endTurn()
		}
	}()
	step := func() (err error) {
		if err = cmp.Or(context.Cause(ctx), s.step()); err == nil && s.done {
			endTurn, err = turn(s.heavy)
		}
		return err
	}
	for !s.done && s.offset() < smallPack {
		if err := step(); err != nil {
			return err
		}
	}
	err = q.index(ctx, nil, func(git io.Writer) error { return follow(git, spool, s, step) })
	if exitStatus(err) != 0 && strings.Contains(err.Error(), "unresolved delta") {
		err = q.thicken(ctx, io.NewSectionReader(spool, 0, s.offset()), r)
	}
	switch {
	case exitStatus(err) == 0:
		return err
	case strings.Contains(err.Error(), "over limit"): // a delta understated its base
		return errTooMuchHeld
	default:
		return invalidPack(err)
	}
}

// follow steps s to its end, and copies to git what it has passed.
func follow(git io.Writer, spool io.ReaderAt, s *scan, step func() error) error {
	buffer := make([]byte, 64<<10)
	for fed := int64(0); ; {
		if ready := s.offset() - fed; s.done || !s.heavy && ready >= int64(len(buffer)) {
			if _, err := io.CopyBuffer(git, io.NewSectionReader(spool, fed, ready), buffer); err != nil || s.done {
				return err
			}
			fed += ready
		}
		if err := step(); err != nil {
			return err
		}
	}
}

// meter charges what is spooled to the store.
type meter struct {
	q *Quarantine
	w io.Writer
}

func (m meter) Write(p []byte) (int, error) {
	m.q.spooled += int64(len(p))
	if m.q.store.spooled.Add(int64(len(p))) > m.q.store.budget {
		return 0, policy.Refuse(policy.RuleLimit, "the pushes in progress with this key fill the broker's spool; try again later")
	}
	return m.w.Write(p)
}

func (q *Quarantine) index(ctx context.Context, borrows []*folder, write func(io.Writer) error, flags ...string) error {
	git := plumbing{in: q.folder, borrows: borrows, maxHeld: maxHeld}
	// One thread, since each holds a delta with its base and result.
	out, err := git.feed(ctx, write, append([]string{"-c", "core.fsync=none", "index-pack", "--stdin", "--fsck-objects", "--threads=1"}, flags...)...)
	if failure, ok := errors.AsType[*gitError](err); err != nil && (!ok || !onlyLacksBlobs(failure.stderr)) {
		return err
	}
	if q.pack, err = os.Open(q.packFile(out)); err != nil {
		return err
	}
	q.packSize, err = q.pack.Seek(0, io.SeekEnd)
	return err
}

// onlyLacksBlobs reports whether fsck's one complaint is that it could not
// read a .gitattributes or .gitmodules that stayed at the forge. That check
// comes last, when every object in the pack has passed.
func onlyLacksBlobs(stderr string) (lacks bool) {
	for line := range strings.Lines(stderr) {
		if strings.Contains(line, ": gitattributesMissing: ") || strings.Contains(line, ": gitmodulesMissing: ") {
			lacks = true
		} else if !strings.HasPrefix(line, "warning: ") && line != "fatal: fsck error in pack objects\n" {
			return false
		}
	}
	return lacks
}

// thicken indexes the pack of a client that ignored "no-thin".
func (q *Quarantine) thicken(ctx context.Context, pack *io.SectionReader, r *remote.Remote) error {
	bases, err := outsideBases(io.NewSectionReader(pack, 0, pack.Size()))
	if err != nil {
		return err
	}
	m, err := q.store.Open(r)
	if err != nil {
		return err
	}
	defer m.Close()
	view := NewView(ctx, m, nil)
	defer view.Close()
	// Twice, since git filters out a wanted blob that a wanted tree holds.
	for range 2 {
		if err := view.Prefetch(bases...); err != nil {
			return err
		}
	}
	return q.index(ctx, []*folder{m.folder}, func(git io.Writer) error {
		_, err := io.Copy(git, pack)
		return err
	}, "--fix-thin")
}

// outsideBases lists the objects that deltas name by ID, less those that the
// pack holds whole.
func outsideBases(pack io.Reader) ([]string, error) {
	scanner := packfile.NewScanner(pack)
	_, count, err := scanner.Header()
	if err != nil {
		return nil, err
	}
	var bases, whole []string
	for range count {
		header, err := scanner.NextObjectHeader()
		if err != nil {
			return nil, err
		}
		hasher := objects.NewHasher(header.Type, header.Length)
		if _, _, err := scanner.NextObject(hasher); err != nil {
			return nil, err
		}
		if header.Type == objects.REFDeltaObject {
			bases = append(bases, header.Reference.String())
		} else {
			whole = append(whole, hasher.Sum().String())
		}
	}
	return without(bases, whole), nil
}

// commits returns the commits in the quarantine itself.
func (q *Quarantine) commits(ctx context.Context) (map[string]bool, error) {
	const lineSize = len("commit ") + 40 + 1
	out, err := plumbing{in: q.folder}.runUpTo(ctx, 2*maxObjects*lineSize, nil,
		"cat-file", "--batch-all-objects", "--unordered", "--buffer", "--batch-check=%(objecttype) %(objectname)")
	found := map[string]bool{}
	for line := range strings.Lines(out) {
		if id, ok := strings.CutPrefix(line, "commit "); ok {
			found[strings.Clone(strings.TrimSpace(id))] = true
		}
	}
	return found, err
}
