package checkout

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A role is what a file means to git.
type role int

const (
	roleNoLink role = iota // git reads or writes here, so no symlink may divert it
	roleConfig
	roleDotGit
	roleCommonDir
	roleAlternates
	roleHook
	roleTodo
	roleStrategy
	roleIndex
	roleRerere
	roleApplyOptions
	roleAgentCommand // for a coding agent, not git; see profile.Profile
	roleAgentPrompt
)

// gitDirRoles are the files in a git folder that can name a command, or a file or folder elsewhere.
var gitDirRoles = map[string]role{
	"config":                       roleConfig,
	"config.worktree":              roleConfig,
	"index":                        roleIndex,
	"MERGE_RR":                     roleRerere,
	"commondir":                    roleCommonDir,
	"objects/info/alternates":      roleAlternates,
	"rebase-merge/git-rebase-todo": roleTodo,
	"rebase-merge/strategy":        roleStrategy,
	"rebase-apply/apply-opt":       roleApplyOptions,
	"sequencer/opts":               roleStrategy,
}

// A listing is what matters in one folder. It holds while the folder's inode
// and change time, which no user can set, stay the same.
type listing struct {
	inode    uint64
	changed  unix.Timespec
	folders  []string
	links    []string
	dotGit   string // a .git that is not a folder
	isGitDir bool
	forAgent bool // it has one of agentEntries
}

// survey finds every git folder in the area, ignored folders included: a
// branch can make any of them a submodule. It only reads.
func (a *area) survey() {
	previous := a.listings
	a.listings, a.roles = make(map[string]listing, len(previous)), map[string]role{}
	maps.Copy(a.roles, a.Referenced)
	var forAgents []string
	var visit func(dir string, inGitDir bool)
	visit = func(dir string, inGitDir bool) {
		l := a.list(dir, previous[dir])
		if inGitDir = inGitDir || l.isGitDir; inGitDir {
			for _, name := range l.links {
				if _, known := a.roles[dir+"/"+name]; !known {
					a.roles[dir+"/"+name] = roleNoLink
				}
			}
		}
		if l.isGitDir {
			a.addGitDir(dir)
		}
		// Packages ship such files by accident, and nobody starts an agent in one.
		if (l.forAgent || dir == a.dir) && !strings.Contains(strings.TrimPrefix(dir, a.dir), "/node_modules/") {
			forAgents = append(forAgents, dir)
		}
		if l.dotGit != "" {
			a.roles[dir+"/"+l.dotGit] = roleDotGit
		}
		for _, name := range l.folders {
			if sub := dir + "/" + name; !slices.Contains(a.skip, sub) {
				visit(sub, inGitDir)
			}
		}
	}
	visit(a.dir, false)
	// Last, since their symlinks may lead into any folder, and by now each is unlocked.
	for _, dir := range forAgents {
		a.addAgentFiles(dir)
	}
}

func (a *area) addGitDir(dir string) {
	for name, r := range gitDirRoles {
		a.roles[filepath.Join(dir, name)] = r
	}
	if hooks := dir + "/hooks"; a.read(hooks).Kind == folder {
		for _, e := range a.readDir(hooks) {
			if !strings.HasSuffix(e.Name(), ".sample") && !strings.HasPrefix(e.Name(), ".") {
				a.roles[hooks+"/"+e.Name()] = roleHook
			}
		}
	}
}

func (a *area) list(dir string, known listing) listing {
	var st unix.Stat_t
	if unix.Lstat(dir, &st) != nil {
		return listing{}
	}
	if st.Ino == known.inode && st.Ctim == known.changed {
		a.listings[dir] = known
		return known
	}
	// A change within the same tick of the file system's clock would not show.
	settled := time.Since(time.Unix(st.Ctim.Unix())) > 2*time.Second
	if st.Mode&0o100 == 0 {
		a.unlock(dir)
	}
	l := listing{inode: st.Ino, changed: st.Ctim}
	var head, objects, refs, commonDir bool
	for _, e := range a.readDir(dir) {
		name := strings.ToLower(e.Name()) // some file systems ignore case
		head, commonDir = head || name == "head" && !e.IsDir(), commonDir || name == "commondir"
		objects, refs = objects || name == "objects", refs || name == "refs"
		l.forAgent = l.forAgent || slices.Contains(agentEntries, name)
		switch {
		case e.IsDir():
			l.folders = append(l.folders, e.Name())
		case name == ".git":
			l.dotGit = e.Name()
		case e.Type() == fs.ModeSymlink:
			l.links = append(l.links, e.Name())
		}
	}
	l.isGitDir = head && (objects && refs || commonDir) || strings.EqualFold(filepath.Base(dir), ".git")
	if settled {
		a.listings[dir] = l
	}
	return l
}

func (a *area) readDir(dir string) []fs.DirEntry {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrPermission) {
		a.unlock(dir)
		entries, _ = os.ReadDir(dir)
	}
	return entries
}
