package checkout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wardyn-broker/wardyn-broker/internal/hint"
	"github.com/wardyn-broker/wardyn-broker/internal/inert"
)

// A Setting is one entry of git's configuration.
type Setting struct {
	Key   string // as git lists it: only the subsection keeps its case
	Value string
	Scope string // "system", "global", "local" and so on; set by Settings only
	File  string // set by Settings only
}

func (s Setting) split() (section, subsection, name string, nested bool) {
	section, name, _ = strings.Cut(s.Key, ".")
	if i := strings.LastIndexByte(name, '.'); i >= 0 {
		return section, name[:i], name[i+1:], true
	}
	return section, "", name, false
}

// Subsection returns "origin" for remote.origin.url.
func (s Setting) Subsection() string {
	_, subsection, _, _ := s.split()
	return subsection
}

// Pattern returns "remote.*.url" for remote.origin.url.
func (s Setting) Pattern() string {
	if section, _, name, nested := s.split(); nested {
		return section + ".*." + name
	}
	return s.Key
}

func (s Setting) isInclude() bool {
	return s.Key == "include.path" || s.Pattern() == "includeif.*.path"
}

// Format writes settings as a git configuration file.
func Format(settings []Setting) []byte {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	var b bytes.Buffer
	var last string
	for _, s := range settings {
		header, subsection, name, nested := s.split()
		if nested {
			header += ` "` + quote(subsection) + `"`
		}
		if header != last {
			fmt.Fprintf(&b, "[%s]\n", header)
			last = header
		}
		fmt.Fprintf(&b, "\t%s = \"%s\"\n", name, quote(s.Value))
	}
	return b.Bytes()
}

// Settings lists the configuration that git has in c, or outside any
// repository if c is nil, for a user with the given environment.
func Settings(environ []string, c *Checkout) ([]Setting, error) {
	gitDir := noRepository
	if c != nil {
		gitDir = c.GitDir
	}
	out, err := runGit(environ, gitDir, nil, "config", "--list", "--null", "--show-scope", "--show-origin")
	if err != nil {
		return nil, err
	}
	var settings []Setting
	for f := strings.Split(string(out), "\x00"); len(f) > 3; f = f[3:] {
		s := newSetting(f[2])
		s.Scope, s.File = f[0], strings.TrimPrefix(f[1], "file:")
		settings = append(settings, s)
	}
	return slices.DeleteFunc(settings, lacksSection), nil
}

// parse has git read one file's content, so that the two cannot disagree
// about its meaning. Includes are listed and not followed.
func parse(data []byte) ([]Setting, error) {
	if len(data) == 0 {
		return nil, nil
	}
	// git ends a key at a NUL, so that a subsection's text would pass for a name.
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, hint.New("git's configuration holds a NUL byte", "remove it, or save the file as UTF-8")
	}
	environ := []string{"GIT_CONFIG_NOSYSTEM=1"}
	out, err := runGit(environ, noRepository, data, "config", "--list", "--null", "--no-includes", "--file", "-")
	if err != nil {
		return nil, err
	}
	var settings []Setting
	for entry := range strings.SplitSeq(string(out), "\x00") {
		settings = append(settings, newSetting(entry))
	}
	return slices.DeleteFunc(settings, lacksSection), nil
}

// lacksSection is true of a line above the first header. git lists it, but nothing can use it.
func lacksSection(s Setting) bool { return !strings.Contains(s.Key, ".") }

// parseIfMentions saves starting git for a file that has none of the words.
func parseIfMentions(data []byte, words ...string) ([]Setting, error) {
	lower := strings.ToLower(string(data))
	if !slices.ContainsFunc(words, func(w string) bool { return strings.Contains(lower, w) }) {
		return nil, nil
	}
	return parse(data)
}

func newSetting(entry string) Setting {
	key, value, hasValue := strings.Cut(entry, "\n")
	if !hasValue {
		value = "true"
	}
	return Setting{Key: key, Value: value}
}

const (
	noRepository = "/dev/null"
	gitTimeout   = 10 * time.Second // an included FIFO would block git for ever
)

func runGit(environ []string, gitDir string, stdin []byte, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, gitProgram(), args...)
	cmd.Dir = "/"
	cmd.Env = append(slices.Clone(environ), "GIT_DIR="+gitDir)
	cmd.Stdin = bytes.NewReader(stdin)
	out, err := cmd.Output()
	var exit *exec.ExitError
	switch {
	case errors.As(err, &exit):
		reason, _, _ := strings.Cut(string(exit.Stderr), "\n")
		return nil, hint.New("git cannot read its configuration: "+inert.Line(reason), "repair it until this works: git config --list")
	case err != nil:
		return nil, hint.Wrap(fmt.Errorf("cannot run git: %w", err), "install git 2.31 or later")
	}
	return out, nil
}

// gitProgram is found once, and the system's git is preferred: PATH may lead
// into the checkout, where an agent could put a git of its own.
var gitProgram = sync.OnceValue(func() string {
	for _, name := range []string{"/usr/bin/git", "git"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return "git"
})
