package e2e

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// onTerminal runs wardyn-broker on a pty, with typed as its input. stdout is the screen.
func (w *world) onTerminal(typed, args string) result {
	w.t.Helper()
	cmd := w.command(filepath.Join(binDir, "wardyn-broker"), strings.Fields(args)...)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 30, Cols: 200})
	check(w.t, err)
	defer terminal.Close()
	_, err = terminal.WriteString(typed)
	check(w.t, err)
	screen, _ := io.ReadAll(terminal) // ends with EIO
	_ = cmd.Wait()                    // the status says how
	return result{w.t, args, strings.ReplaceAll(string(screen), "\r", ""), "", cmd.ProcessState.ExitCode()}
}

func TestTablesAndColour(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	w.addKey("a-longer-name", "app").ok()
	w.do("key disable work").ok()

	w.do("key list").ok().says("work\tpat\tgithub.com\t").neverSays("NAME", "\x1b")
	coloured := w.onTerminal("", "key list").ok().says("\x1b[1mNAME\x1b[0m", "\x1b[31mdisabled\x1b[0m", "\x1b[32menabled\x1b[0m")
	for _, plain := range []string{"NO_COLOR=1", "TERM=dumb", "CLICOLOR=0"} {
		r := w.with(t, plain).onTerminal("", "key list").ok().says("NAME           KIND  HOST", "\nwork           pat   github.com")
		r.must(r.stdout == regexp.MustCompile("\x1b\\[\\d+m").ReplaceAllString(coloured.stdout, ""), "the same table, without colour")
	}
	var keys []struct{ Name string }
	w.onTerminal("", "key list --json").decode(&keys)
	for _, listing := range []string{"grant list", "principal list", "audit"} {
		w.onTerminal("", listing).ok().says("\x1b[1m").neverSays("\t")
		w.do(listing).ok().says("\t").neverSays("\x1b")
	}
}

func TestOnlyATerminalIsAskedBeforeDestroying(t *testing.T) {
	t.Parallel()
	const asks = "[y/N]"
	w := newWorld(t, "pat")
	for _, c := range []struct {
		noun string
		add  func()
	}{
		{"key", func() { w.addKey("spare", "pat").ok() }},
		{"principal", func() { w.do("principal add spare").ok() }},
	} {
		remove, list := c.noun+" remove spare", c.noun+" list"
		c.add()
		for _, no := range []string{"n\r", "\r", "yesterday\r", "\x04"} {
			w.onTerminal(no, remove).fails().says(asks, "nothing was changed")
		}
		w.do(list).ok().says("spare")
		w.onTerminal("Y\r", remove).ok().says(asks)
		c.add()
		w.onTerminal("", remove+" --yes").ok().neverSays(asks)
		c.add()
		w.do(remove).ok().neverSays(asks)
		w.do(list).ok().neverSays("spare")
	}
	w.onTerminal("", "key remove none").fails().says("no key called none").neverSays(asks)

	entries := len(w.audit())
	w.onTerminal("", "audit retention").ok().neverSays(asks)
	w.onTerminal("n\r", "audit retention --age 1h").fails().says(asks)
	if now := len(w.audit()); now != entries {
		t.Errorf("the log went from %d entries to %d", entries, now)
	}

	w.do("principal add bea").ok()
	for _, flag := range []string{"", " --yes"} {
		w.onTerminal("", "grant revoke "+w.grant("--key work --to bea --repo acme/app")+flag).ok().says("Revoked").neverSays(asks)
	}
	w.onTerminal("", "key disable work").ok().neverSays(asks)
	w.onTerminal("", "stop").ok().neverSays(asks)
}

// tab returns what bash offers after line.
func (w *world) tab(line string) string {
	w.t.Helper()
	// The first function stands in for the one of the bash-completion package.
	const script = `_get_comp_words_by_ref() { words=("${COMP_WORDS[@]}") cword=$COMP_CWORD cur=${COMP_WORDS[cword]}; }
		compopt() { :; }
		PATH=$0:$PATH; source <(wardyn-broker completion bash)
		COMP_WORDS=(wardyn-broker "$@") COMP_CWORD=$# COMP_TYPE=42
		__start_wardyn-broker; echo "${COMPREPLY[*]}"`
	quoted := w.exec("", "bash", append([]string{"-c", script, binDir}, strings.Split(line, " ")...)...).line()
	return strings.ReplaceAll(quoted, `\`, "")
}

func TestCompletions(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	w.do("principal add bea").ok()
	grant := w.grant("--key work --to bea --repo acme/app")
	request := w.start().sh("gh api repos/acme/secret").request()
	want := func(line, offered string) {
		t.Helper()
		if got := w.tab(line); got != offered {
			t.Errorf("after %q, bash offers %q, want %q", line, got, offered)
		}
	}
	for line, offered := range map[string]string{
		"key rem": "remove", "key remove ": "work", "key remove work ": "", "key add ": "", "run --key w": "work",
		"grant revoke " + grant[:len(grant)-1]: grant, "approve ": request, "deny ": request, "request show req": request,
		"principal remove be": "bea", "grant create --to be": "bea", "grant create --can use,app": "use,approve",
		"run --allow default,pr.m": "default,pr.merge", "run --sandbox bw": "bwrap", "sandbox end ": w.status().Runs[0].ID,
	} {
		want(line, offered)
	}
}

func TestHelpOfAGroup(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	help := w.do("key --help").ok().says("Examples:\n  wardyn-broker key add work", "  wardyn-broker key remove work\n").neverSays("true|false")
	help.must(help.stderr == "", "all of it on stdout")
	w.do("completion bsh").clearError(`unknown command "bsh"`)
}

func TestCompletingNeitherStartsAHomeNorHangs(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.broker("__complete", "key", "show", "").ok().must(w.tab("key show ") == "", "nothing")
	if _, err := os.Stat(w.state + "/state.db"); err == nil {
		t.Error("a home was started")
	}

	mute, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer mute.Close()
	w.with(t, "WARDYN_HOME=https://"+mute.Addr().String(), "WARDYN_TOKEN=any").broker("__complete", "key", "show", "").ok().says(":4")
}
