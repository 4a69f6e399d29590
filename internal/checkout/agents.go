package checkout

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/wardyn-broker/wardyn-broker/internal/profile"
)

// agentEntries are the names under which agents keep their settings in a folder.
var agentEntries = func() (names []string) {
	for _, p := range profile.All {
		for _, path := range slices.Concat(p.Commands, p.Prompts) {
			name, _, _ := strings.Cut(path, "/")
			names = append(names, name)
		}
	}
	return slices.Compact(names)
}()

var (
	frontMatter = regexp.MustCompile(`(?s)\A[\s\x{feff}]*---(.*?)(\n---\s*\n|\z)`)
	// harmlessField starts a field that neither runs a command nor allows one.
	harmlessField = regexp.MustCompile(`^(name|description|when_to_use|argument-hint|model|effort|color|tools|disallowedTools|` +
		`disable-model-invocation|user-invocable|license|version|metadata):`)
)

func (r role) forAgent() bool { return r == roleAgentCommand || r == roleAgentPrompt }

// addAgentFiles finds, in one folder of a working tree, what a coding agent
// that is started there on the host would take commands from.
func (a *area) addAgentFiles(dir string) {
	add := func(name string, r role) {
		if top := a.follow(filepath.Join(dir, name)); top != "" {
			a.assign(top, roleAgentCommand)
			a.addAgentTree(top, r, r == roleAgentPrompt)
		}
	}
	for _, p := range profile.All {
		a.assign(filepath.Join(dir, p.Dir), roleAgentCommand)
		a.unlock(filepath.Join(dir, p.Dir))
		for _, name := range p.Commands {
			add(name, roleAgentCommand)
		}
		for _, name := range p.Prompts {
			add(name, roleAgentPrompt)
		}
	}
}

// addAgentTree finds the files under top, and those that its symlinks lead to.
// With linkedFolders it also enters a folder that is linked right in top, as skills are.
func (a *area) addAgentTree(top string, r role, linkedFolders bool) {
	_ = filepath.WalkDir(top, func(path string, e fs.DirEntry, err error) error { // it returns no error
		if err != nil {
			return nil //nolint:nilerr // one bad entry must not hide the rest
		}
		target := path
		if e.Type() == fs.ModeSymlink {
			target = a.follow(path)
		}
		switch {
		case target == "":
		case e.IsDir():
			a.unlock(path)
		case linkedFolders && filepath.Dir(path) == top && a.read(target).Kind == folder:
			a.addAgentTree(target, r, false)
		case r == roleAgentCommand || filepath.Ext(path) == ".json":
			a.assign(target, roleAgentCommand)
		case strings.EqualFold(filepath.Ext(path), ".md"):
			a.assign(target, roleAgentPrompt)
		}
		return nil
	})
}

// follow guards the symlinks on the way to path, and returns where they lead.
// It returns "" for a place outside the area or above path, and at a symlink
// that is about to be undone.
func (a *area) follow(path string) string {
	target, links := Trace(path)
	for _, step := range links {
		if !Within(a.dir, step) {
			continue
		}
		a.assign(step, roleAgentCommand)
		if n := a.read(step); !a.recording && n != a.Trusted[step] && !a.permitsAgentFile(roleAgentCommand, step, n) {
			return ""
		}
	}
	if !Within(a.dir, target) || Within(target, path) && target != path {
		return ""
	}
	return target
}

// assign gives path an agent's role, unless it has a stricter one.
func (a *area) assign(path string, r role) {
	if had := a.roles[path]; had == roleNoLink || had == roleAgentPrompt {
		a.roles[path] = r
	}
}

// permitsAgentFile allows what runs nothing, and in a worktree or clone inside
// the checkout what the user has at the same place in the checkout itself.
func (a *area) permitsAgentFile(r role, path string, now node) bool {
	if now.Kind == folder || now.Kind == regular && (now.Data == "" || r == roleAgentPrompt && runsNothing(now.Data)) {
		return true
	}
	for names := strings.Split(path, "/"); len(names) > 0; names = names[1:] {
		place := filepath.Join(a.dir, filepath.Join(names...))
		forAgent := slices.Contains(agentEntries, names[0]) || a.roles[place].forAgent()
		if own := a.Trusted[place]; forAgent && own.Kind == now.Kind && own.Data == now.Data {
			return true
		}
	}
	return false
}

// keepUndone copies a file's text to the state folder, where no `git add`
// finds it, since the user may have written it. It returns where, or "".
func (g *guard) keepUndone(path string, n node) string {
	kept := filepath.Join(g.stateDir, "undone", path)
	if n.Kind != regular || os.MkdirAll(filepath.Dir(kept), 0o700) != nil || os.WriteFile(kept, []byte(n.Data), 0o600) != nil {
		return ""
	}
	return kept
}

// runsNothing reports whether a skill, command or sub-agent is only text for
// the model: it has no inline command, and only harmless fields.
func runsNothing(prompt string) bool {
	if strings.Contains(prompt, "!`") || strings.Contains(prompt, "```!") {
		return false
	}
	match := frontMatter.FindStringSubmatch(prompt)
	if match == nil {
		return true
	}
	inField := false
	for line := range strings.FieldsFuncSeq(match[1], func(c rune) bool { return c == '\n' || c == '\r' }) {
		continues := inField && strings.ContainsAny(line[:1], " -")
		if inField = continues || harmlessField.MatchString(line); !inField && strings.TrimSpace(line) != "" {
			return false
		}
	}
	return true
}
