package checkout

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const lfsMessage = `"(?:[^"$\\` + "`" + `]|\\n)*"`

var (
	lfsHook = whole(`#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 \|\| \{ (echo|printf) >&2( ` + lfsMessage +
		`)+; exit 2; \}\ngit lfs [a-z-]+ "\$@"\n?`)
	// strategyFile matches rebase-merge/strategy and sequencer/opts where they name only git's own strategies.
	strategyFile = whole(`(` + strategies + `)\n?|(\[options\]\n|\t(strategy = (` + strategies + `)|strategy-option = [\w=-]+|` +
		`[a-z-]+ = (true|false|\d+)|default-msg-cleanup = \w+|gpg-sign = [\w@.]*)\n)*`)
	// applyOptions matches what `git am` itself hands to `git apply`. Other options write outside the working tree.
	applyOptions = whole(`( '(-[Cp]\d+|--(reject|ignore-(whitespace|space-change)|(whitespace|directory|include|exclude)=[^']*))')*\n?`)
	// todoLine matches the rebase commands that run nothing.
	todoLine = regexp.MustCompile(`^\s*($|[#;]|(p|pick|r|reword|e|edit|s|squash|f|fixup|b|break|d|drop|l|label|t|reset|m|merge|u|update-ref|noop)(\s|$))`)
)

// judge returns what should be at path, and if that differs from now, a name for the change.
func (g *guard) judge(r role, path string, trusted, lastGood, now node) (want node, what string) {
	switch {
	case now == trusted || now.Kind == absent || now.Kind == folder && r == roleDotGit:
		return now, ""
	case r == roleNoLink && trusted.Kind != link:
		// `git init` makes a link to "testing" for a moment, to learn whether it can.
		if now.Kind != link || now.Data == "testing" && !exists(filepath.Dir(path)+"/testing") {
			return now, ""
		}
		return node{}, "a symlink"
	case now.Kind != regular || r == roleNoLink:
		return lastGood, "a replacement"
	case r == roleConfig:
		return g.judgeConfig(path, trusted, lastGood, now)
	case r == roleRerere:
		return judgeRerere(now)
	case r == roleTodo:
		return judgeTodo(trusted, now), "an exec line"
	case g.permits(r, filepath.Dir(path), now.Data):
		return now, ""
	}
	return trusted, "a change"
}

func (g *guard) permits(r role, dir, content string) bool {
	switch r {
	case roleHook:
		return content == "" || lfsHook.MatchString(content)
	case roleStrategy:
		return strategyFile.MatchString(content)
	case roleApplyOptions:
		return applyOptions.MatchString(content)
	case roleDotGit:
		return content == "" || g.confined(dir, pointerText([]byte(content)))
	case roleCommonDir:
		return content == "" || content == "../..\n" && filepath.Base(filepath.Dir(dir)) == "worktrees" && exists(dir+"/../../HEAD")
	case roleAlternates:
		return !slices.ContainsFunc(strings.Split(content, "\n"), func(line string) bool { return !g.confined(filepath.Dir(dir), line) })
	}
	return false
}

// confined reports whether path leads, by no symlink, to a place that the guard watches.
func (g *guard) confined(dir, path string) bool {
	target, links := Trace(from(dir, path))
	return len(links) == 0 && g.checkout.contains(target) && !Within(g.stateDir, target) && !strings.ContainsAny(path, "\x00\"")
}

func judgeTodo(trusted, now node) node {
	had := strings.SplitAfter(trusted.Data, "\n")
	now.Data = strings.Join(slices.DeleteFunc(strings.SplitAfter(now.Data, "\n"), func(line string) bool {
		return !todoLine.MatchString(line) && !slices.Contains(had, line)
	}), "")
	return now
}

// judgeConfig lets harmless settings come and go. The others must stay as
// the user had them, in the same order, since one can cancel another.
func (g *guard) judgeConfig(path string, trusted, lastGood, now node) (node, string) {
	current, err := parse([]byte(now.Data))
	if err != nil {
		return lastGood, "an edit that git cannot read"
	}
	var before []Setting
	if trusted.Kind == regular {
		before, _ = parse([]byte(trusted.Data)) // what git cannot read has nothing to keep
	}
	harmless, sensitive := g.partition(path, current)
	_, had := g.partition(path, before)
	had = slices.DeleteFunc(had, func(s Setting) bool { return removable(s) && !slices.Contains(sensitive, s) })
	if slices.Equal(sensitive, had) {
		return now, ""
	}
	want := now
	want.Data = string(Format(slices.Concat(had, harmless)))
	// Keep the user's own text where the new settings only add to it.
	if good, err := parse([]byte(lastGood.Data)); err == nil && lastGood.Kind == regular {
		if kept, _ := g.partition(path, good); len(without(kept, harmless)) == 0 {
			want.Data = lastGood.Data
			if added := without(harmless, kept); len(added) > 0 {
				want.Data += "\n" + string(Format(added))
			}
		}
	}
	// The repair holds the agent's text, so git must read it as it was meant.
	repaired, err := parse([]byte(want.Data))
	if _, left := g.partition(path, repaired); err != nil || len(without(left, before)) > 0 {
		want = lastGood
	}
	return want, describe(slices.Concat(without(sensitive, had), without(had, sensitive)))
}

// removable settings go when their remote, branch or submodule does.
func removable(s Setting) bool {
	section, _, _, nested := s.split()
	return nested && (section == "remote" || section == "branch" || section == "submodule")
}

func (g *guard) partition(path string, settings []Setting) (harmless, sensitive []Setting) {
	for _, s := range settings {
		if s.Harmless() && !g.intoState(s) || s.Key == "core.worktree" && g.ownWorktree(filepath.Dir(path), s.Value) {
			harmless = append(harmless, s)
		} else {
			sensitive = append(sensitive, s)
		}
	}
	return harmless, sensitive
}

// intoState reports whether s makes a remote of a folder in a private home,
// where the agent could keep hooks that a push would run.
func (g *guard) intoState(s Setting) bool {
	if !addresses[s.Pattern()] && !addresses[s.Key] {
		return false
	}
	target, _ := Trace(configPath(g.checkout.Root, strings.TrimPrefix(s.Value, "file://")))
	return Within(g.stateDir, target)
}

// ownWorktree reports whether a submodule's git folder may have that working tree.
func (g *guard) ownWorktree(gitDir, worktree string) bool {
	return strings.Contains(gitDir, "/modules/") && gitDir != g.checkout.CommonDir &&
		(g.confined(gitDir, worktree) || pointee(from(gitDir, worktree)+"/.git") == gitDir)
}

func without(all, some []Setting) []Setting {
	drop := map[Setting]bool{}
	for _, s := range some {
		drop[s] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(s Setting) bool { return drop[s] })
}

func describe(changed []Setting) string {
	const maxShown = 5
	if len(changed) == 0 {
		return "a reordering of settings"
	}
	var keys []string
	for _, s := range changed[:min(len(changed), maxShown)] {
		keys = append(keys, s.label())
	}
	if len(changed) > maxShown {
		keys = append(keys, "and more")
	}
	return "a change to " + strings.Join(slices.Compact(keys), ", ")
}
