package checkout

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

type kind int

const (
	absent kind = iota
	regular
	folder
	link
	irregular // a FIFO or socket, or a file too large to judge
)

// A node is the state of one path.
type node struct {
	Kind kind
	Data string // a file's content or a link's target
	Mode fs.FileMode
}

// An area is a guarded folder: a working tree, or the repository that several
// may share. It is changed only through root, which no symlink can leave.
type area struct {
	*baseline
	dir  string
	root *os.Root
	skip []string
	// recording is set while all that is found is the user's.
	recording bool
	listings  map[string]listing
	roles     map[string]role // what the last survey found
	accepted  map[string]node // configuration files and indexes as last judged
}

func (g *guard) openArea(dir string) (*area, error) {
	c, top := g.checkout, dir
	if Within(c.Root, dir) {
		top = c.Root // so that a .git put in place of the first is the one guarded
	}
	root, err := os.OpenRoot(top)
	if err != nil {
		return nil, err
	}
	a := &area{dir: dir, root: root, skip: []string{g.stateDir}, accepted: map[string]node{}}
	if dir != c.CommonDir {
		a.skip = append(a.skip, c.CommonDir)
	}
	a.baseline, err = openBaseline(g.stateDir, dir, func(b *baseline) {
		b.Referenced = c.referenced(dir)
		a.baseline, a.recording = b, true
		a.survey()
		a.recording = false
		for path, r := range a.roles {
			read := a.read
			if r == roleIndex {
				read = a.indexStamp
			}
			if n := read(path); n.Kind != absent {
				b.Trusted[path] = n
			}
		}
	})
	if err != nil {
		root.Close()
		return nil, err
	}
	if a.roles == nil {
		a.survey()
	}
	return a, nil
}

// referenced finds what the user's configuration relies on in dir: included
// files, and the way to them and to the hooks.
func (c *Checkout) referenced(dir string) map[string]role {
	roles := map[string]role{}
	note := func(path string, r role) {
		if path != dir && Within(dir, path) && roles[path] != roleConfig {
			roles[path] = r
		}
	}
	follow := func(path string, r role) {
		target, links := Trace(path)
		for _, step := range append(links, target) {
			for ; step != "/"; step = filepath.Dir(step) {
				note(step, roleNoLink)
			}
		}
		note(target, r)
	}
	global := []string{configPath("", "~/.gitconfig"), configPath("", "~/.config/git/config")}
	var settings []Setting
	for _, f := range readConfigs(append(configFiles(c.CommonDir), global...), "hookspath") {
		follow(f.path, roleConfig)
		settings = append(settings, f.settings...)
	}
	for _, hooks := range c.hookFolders(settings) {
		follow(hooks, roleNoLink)
	}
	return roles
}

func (a *area) name(path string) string { return "." + strings.TrimPrefix(path, a.root.Name()) }

func (a *area) lastGood(path string) node {
	if n := a.accepted[path]; n.Kind != absent {
		return n
	}
	return a.Trusted[path]
}

func (a *area) read(path string) node {
	name := a.name(path)
	info, err := a.root.Lstat(name)
	switch {
	case err != nil:
		return node{}
	case info.IsDir():
		return node{Kind: folder}
	case info.Mode().Type() == fs.ModeSymlink:
		target, _ := a.root.Readlink(name)
		return node{Kind: link, Data: target}
	case info.Mode().IsRegular():
		data, err := readOpened(a.root.OpenFile(name, readFlags, 0))
		if errors.Is(err, fs.ErrNotExist) {
			return node{}
		} else if err == nil {
			return node{Kind: regular, Data: string(data), Mode: info.Mode().Perm()}
		}
	}
	return node{Kind: irregular, Data: fmt.Sprint(info.Size(), info.ModTime().UnixNano())}
}

var errChanged = errors.New("changed meanwhile")

// write puts n at path in one step, if unchanged still holds by then.
func (a *area) write(path string, n node, unchanged func() bool) error {
	name := a.name(path)
	a.unlock(filepath.Dir(path))
	temp := filepath.Join(filepath.Dir(name), ".wardyn-"+rand.Text())
	defer func() { _ = a.root.Remove(temp) }()
	var err error
	switch n.Kind {
	case regular:
		var f *os.File
		if f, err = a.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, n.Mode); err == nil {
			_, err = f.WriteString(n.Data)
			err = errors.Join(err, f.Close())
		}
	case link:
		err = a.root.Symlink(n.Data, temp)
	default:
		return a.root.RemoveAll(name)
	}
	if err != nil {
		return err
	}
	if !unchanged() {
		return errChanged
	}
	if info, err := a.root.Lstat(name); err == nil && info.IsDir() {
		if err := a.root.RemoveAll(name); err != nil {
			return err
		}
	}
	return a.root.Rename(temp, name)
}

// unlock takes back the owner's rights to a folder, which the agent shares
// and could drop to hide a change or to make it stick.
func (a *area) unlock(dir string) {
	if info, err := a.root.Lstat(a.name(dir)); err == nil && info.IsDir() && info.Mode()&0o700 != 0o700 {
		_ = a.root.Chmod(a.name(dir), info.Mode()|0o700) // the caller's next step fails if this did
	}
}

func (a *area) close(safe bool) {
	a.release(safe)
	a.root.Close()
}
