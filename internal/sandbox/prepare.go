package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/wardyn-broker/wardyn-broker/internal/checkout"
	"github.com/wardyn-broker/wardyn-broker/internal/hint"
)

const (
	initInside = "/run/wardyn-init"
	// privateHooks, in the private home, takes the hooks that git-lfs installs.
	privateHooks = ".wardyn-lfs-hooks"
)

var lfsHooks = []string{"pre-push", "post-checkout", "post-commit", "post-merge"}

// addRun completes the view with the run's own files and the checkout's protection.
func (v *view) addRun(settings []checkout.Setting, path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	s := v.spec
	v.add(readOnly, initInside, self)
	v.add(readOnly, runInside, s.RunDir)
	v.addPrograms()
	gitconfig, files := s.systemGitConfig(v.inherited(settings))
	v.add(generated, systemGitConfigFile, string(gitconfig))
	for _, file := range files {
		v.offer(file)
	}
	// A login shell's /etc/profile replaces PATH before it reads this.
	v.add(generated, "/etc/profile.d/zzz-wardyn.sh", "export PATH="+shellQuote(path)+"\n")
	return v.protect(settings)
}

// protect makes the checkout's hooks and agent settings read-only, and the private home safe to mount in.
func (v *view) protect(settings []checkout.Setting) error {
	s := v.spec
	if s.enclosed() { // the outer sandbox's mounts come along with its home and checkout
		return nil
	}
	for _, path := range v.projectCommands() {
		v.freeze(path)
	}
	if s.Checkout != nil {
		if err := v.protectCheckout(s.Checkout.Layout(settings)); err != nil {
			return hint.Wrap(fmt.Errorf("cannot protect the checkout's hooks: %w", err), "run in a checkout that you can write, such as a clone of this one")
		}
	}
	if err := v.prepareHome(); err != nil {
		return hint.Wrap(fmt.Errorf("cannot prepare the private home: %w", err), "to start with an empty one, remove %s", shellQuote(s.privateHome()))
	}
	return nil
}

// addPrograms shows ours alone, whatever else shares their folder, and keeps
// the agent from replacing what the host will run.
func (v *view) addPrograms() {
	dir := resolve(v.spec.BinDir)
	if !checkout.Within(dir, resolve(v.spec.Dir)) {
		v.freeze(dir)
	}
	for _, name := range programs {
		if program := resolve(filepath.Join(dir, name)); exists(program) {
			v.add(readOnly, filepath.Join(binInside, name), program)
			v.freeze(program)
		}
	}
}

func (v *view) protectCheckout(layout checkout.Layout) error {
	c := v.spec.Checkout
	v.pinParents(filepath.Join(c.GitDir, "HEAD"))
	for _, dir := range layout.Hooks {
		if err := v.makeGivenFolder(dir); err != nil {
			return err
		}
	}
	for _, path := range slices.Concat(layout.ReadOnly, layout.Hooks) {
		v.freeze(path)
	}
	for _, dir := range layout.Siblings {
		v.standIn(dir)
	}
	hasLFS := v.spec.Kind == KindContainer || lookPath("git-lfs", "/", v.spec.pathFolders()) != ""
	if hooks := filepath.Join(c.CommonDir, "hooks"); slices.Contains(layout.Hooks, hooks) && hasLFS {
		return v.makeRoomForLFS(hooks)
	}
	return nil
}

// standIn replaces the git folder of a worktree that the sandbox cannot see
// with what `git gc` needs to keep its objects, locked against pruning.
func (v *view) standIn(dir string) {
	v.pinParents(dir)
	v.add(scratch, dir, "")
	v.add(generated, dir+"/locked", "outside the sandbox")
	for _, name := range []string{"HEAD", "index", "gitdir", "commondir"} {
		if file := filepath.Join(dir, name); exists(file) && resolve(file) == file {
			v.add(readOnly, file, file)
		}
	}
}

// makeGivenFolder creates a folder to mount on.
func (v *view) makeGivenFolder(dir string) error {
	if exists(dir) {
		return nil
	}
	top := v.given[slices.IndexFunc(v.given, func(top string) bool { return checkout.Within(top, dir) })]
	root, err := os.OpenRoot(top)
	if err != nil {
		return err
	}
	defer root.Close()
	err = root.MkdirAll("."+strings.TrimPrefix(dir, top), 0o755)
	if errors.Is(err, syscall.ENOTDIR) { // ".git/hooks" where .git is a file: there are no such hooks
		return nil
	}
	return err
}

// makeRoomForLFS rebuilds the hooks folder with a dangling link into the
// private home for each hook that git-lfs would install. Without them it
// fails to install, and pushes leave the large files behind.
func (v *view) makeRoomForLFS(hooks string) error {
	entries, err := os.ReadDir(hooks)
	if err != nil {
		return err
	}
	v.add(sealed, hooks, "")
	for _, name := range lfsHooks {
		v.add(symlink, filepath.Join(hooks, name), filepath.Join(v.home, privateHooks, name))
	}
	for _, e := range entries {
		path := filepath.Join(hooks, e.Name())
		if target, err := os.Readlink(path); err == nil {
			v.add(symlink, path, target)
		} else if !strings.HasSuffix(path, ".sample") {
			v.add(readOnly, path, path)
		}
	}
	return nil
}

// prepareHome makes every mount point in the private home, in place of what
// an earlier run left there, so that bubblewrap follows no planted symlink.
func (v *view) prepareHome() error {
	if err := os.MkdirAll(v.spec.privateHome(), 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(v.spec.privateHome())
	if err != nil {
		return err
	}
	defer root.Close()
	for _, m := range v.ordered() {
		if name, ok := strings.CutPrefix(m.path, v.home+"/"); ok && v.inPrivateHome(m) {
			if err := makeMountPoint(root, name, m); err != nil {
				return err
			}
		}
	}
	return makeMountPoint(root, privateHooks, mount{kind: scratch})
}

func (v *view) inPrivateHome(m mount) bool { return v.above(filepath.Dir(m.path)).path == v.home }

func makeMountPoint(root *os.Root, name string, m mount) error {
	if parent := filepath.Dir(name); parent != "." {
		if err := makeMountPoint(root, parent, mount{kind: scratch}); err != nil {
			return err
		}
	}
	want := m.fileType()
	if info, err := root.Lstat(name); err == nil {
		if target, _ := root.Readlink(name); info.Mode().Type() == want && (want != fs.ModeSymlink || target == m.source) {
			return nil
		}
		if err := root.RemoveAll(name); err != nil {
			return err
		}
	}
	var err error
	switch want {
	case fs.ModeDir:
		err = root.Mkdir(name, 0o755)
	case fs.ModeSymlink:
		err = root.Symlink(m.source, name)
	default:
		var f *os.File
		if f, err = root.OpenFile(name, os.O_CREATE|os.O_EXCL, 0o644); err == nil {
			err = f.Close()
		}
	}
	if errors.Is(err, fs.ErrExist) { // made by a run that is starting beside us
		return nil
	}
	return err
}

func (m mount) fileType() fs.FileMode {
	switch m.kind {
	case symlink:
		return fs.ModeSymlink
	case scratch, sealed:
		return fs.ModeDir
	case readOnly, readWrite:
		if info, err := os.Stat(m.source); err == nil {
			return info.Mode() & fs.ModeDir
		}
	}
	return 0
}
