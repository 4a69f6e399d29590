// Command notices prints the licences of all that is linked into the named
// programs. Run it at the top of the repository.
package main

import (
	"bytes"
	"debug/buildinfo"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

const preface = `Third-party notices

Wardyn broker's programs, and GitHub's gh that comes with them, contain the
works below, unmodified. "go mod download PATH@VERSION" fetches the source of
each module. Go's standard library has the same terms as golang.org/x/sys.
`

// builtIn maps a program's module to the folder that it is built in, where that is not the top.
var builtIn = map[string]string{"github.com/cli/cli/v2": "tools/gh"}

// noticeName matches LICENSE, LICENSE-MIT, COPYING.txt and the like, but not license.go.
var noticeName = regexp.MustCompile(`(?i)^(un|third.party.|sqlite.)?(licen[cs]e|copying|copyright|notice|patents)`)

// linked is a package, as `go list` describes it. The standard library's have no module.
type linked struct {
	Dir    string
	Module *struct {
		Path, Version, Dir string
		Main               bool
	}
}

// notices maps each text to the files that hold it, as "PATH@VERSION FILE".
type notices map[string][]string

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "notices:", err)
		os.Exit(1)
	}
}

func run(programs []string) error {
	if len(programs) == 0 {
		return errors.New("usage: notices PROGRAM [PROGRAM ...] >FILE")
	}
	all := notices{}
	for _, program := range programs {
		packages, err := list(program)
		if err != nil {
			return err
		}
		for _, p := range packages {
			if err := all.add(p); err != nil {
				return err
			}
		}
	}
	_, err := os.Stdout.WriteString(all.String())
	return err
}

// list returns the packages in a program, for the platform and toolchain that it was built with.
func list(program string) (packages []linked, err error) {
	info, err := buildinfo.ReadFile(program)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("go", "list", "-deps", "-json=Dir,Module", info.Path)
	cmd.Dir, cmd.Env, cmd.Stderr = builtIn[info.Main.Path], os.Environ(), os.Stderr
	if info.GoVersion != runtime.Version() {
		cmd.Env = append(cmd.Env, "GOTOOLCHAIN="+info.GoVersion)
	}
	for _, setting := range info.Settings {
		if slices.Contains([]string{"GOOS", "GOARCH", "CGO_ENABLED"}, setting.Key) {
			cmd.Env = append(cmd.Env, setting.Key+"="+setting.Value)
		}
	}
	out, err := cmd.Output()
	for stream := json.NewDecoder(bytes.NewReader(out)); err == nil && stream.More(); {
		var p linked
		if err = stream.Decode(&p); p.Module != nil {
			packages = append(packages, p)
		}
	}
	return packages, err
}

// add takes the notices in p's folder and those above it, since a module may
// carry others' work under other terms. A package that has none is an error.
func (n notices) add(p linked) error {
	name, found := strings.TrimSuffix(p.Module.Path+"@"+p.Module.Version, "@"), false
	for dir := p.Dir; len(dir) >= len(p.Module.Dir); dir = filepath.Dir(dir) {
		if p.Module.Main && dir == p.Module.Dir {
			return nil // our own licence is no third party's
		}
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if entry.IsDir() || !noticeName.MatchString(entry.Name()) || filepath.Ext(entry.Name()) == ".go" {
				continue
			}
			file := filepath.Join(dir, entry.Name())
			content, err := os.ReadFile(file)
			if err != nil {
				return err
			}
			text := strings.Trim(strings.ReplaceAll(string(content), "\r\n", "\n"), "\n")
			n[text], found = append(n[text], name+" "+file[len(p.Module.Dir)+1:]), true
		}
	}
	if !found {
		return fmt.Errorf("%s has no licence file, so it cannot be shipped", name)
	}
	return nil
}

// String prints each text once, under the files that hold it.
func (n notices) String() string {
	rule := strings.Repeat("=", 79)
	sections := make([]string, 0, len(n))
	for text, files := range n {
		slices.Sort(files)
		sections = append(sections, fmt.Sprintf("\n%s\n%s\n%[1]s\n\n%[3]s\n", rule, strings.Join(slices.Compact(files), "\n"), text))
	}
	slices.Sort(sections)
	return preface + strings.Join(sections, "")
}
