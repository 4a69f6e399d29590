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

// addAgentFiles finds, in one folder of a working tree, what a coding agent
// that is started there on the host would take commands from.
func (a *area) addAgentFiles(dir string) {
	add := func(name string, r role) {
		top := filepath.Join(dir, name)
		if parent := filepath.Dir(top); parent != dir {
			if a.roles[parent] = roleAgentCommand; !a.mayEnter(parent) {
				return
			}
		}
		if a.roles[top] = roleAgentCommand; !a.mayEnter(top) {
			return
		}
		_ = filepath.WalkDir(top+"/", func(path string, e fs.DirEntry, err error) error { // it returns no error
			switch {
			case err != nil:
			case e.IsDir():
				a.unlock(path)
			case r == roleAgentCommand || e.Type() == fs.ModeSymlink || filepath.Ext(path) == ".json":
				a.roles[path] = roleAgentCommand
			case strings.EqualFold(filepath.Ext(path), ".md"):
				a.roles[path] = roleAgentPrompt
			}
			return nil //nolint:nilerr // one bad entry must not hide the rest
		})
	}
	for _, p := range profile.All {
		a.unlock(filepath.Join(dir, p.Dir))
		for _, name := range p.Commands {
			add(name, roleAgentCommand)
		}
		for _, name := range p.Prompts {
			add(name, roleAgentPrompt)
		}
	}
}

// mayEnter is false for a symlink that the agent made, which is itself undone.
func (a *area) mayEnter(path string) bool {
	n := a.read(path)
	return n.Kind != link || a.recording || n == a.Trusted[path]
}

// permitsAgentFile allows what runs nothing, and in a worktree or clone inside
// the checkout what the user has at the same place in the checkout itself.
func (a *area) permitsAgentFile(r role, path string, now node) bool {
	if now.Kind == folder || now.Kind == regular && (now.Data == "" || r == roleAgentPrompt && runsNothing(now.Data)) {
		return true
	}
	for names := strings.Split(path, "/"); len(names) > 0; names = names[1:] {
		own := a.Trusted[filepath.Join(a.dir, filepath.Join(names...))]
		if slices.Contains(agentEntries, names[0]) && own.Kind == now.Kind && own.Data == now.Data {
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
