package e2e

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// agentLoop runs each line of its input as a script, and answers with a line.
const agentLoop = `
d=$(mktemp -d)
trap 'rm -rf "$d"' EXIT
while read -r script; do
	sh -ec "$(echo "$script" | base64 -d)" </dev/null >"$d/out" 2>"$d/err"
	echo "$?,$(base64 -w0 <"$d/out"),$(base64 -w0 <"$d/err")"
done`

// agent is one run that stays alive between commands.
type agent struct {
	w       *world
	cmd     *exec.Cmd
	scripts io.WriteCloser
	answers *bufio.Reader
	// log is the file that has the stderr of `run` itself.
	log string
}

// start begins a run, and returns once its sandbox is up.
func (w *world) start(flags ...string) *agent {
	w.t.Helper()
	return w.startShell("sh", flags...)
}

// startShell is start with another name for sh.
func (w *world) startShell(shell string, flags ...string) *agent {
	w.t.Helper()
	args := append(append([]string{"run"}, flags...), "--", shell, "-c", agentLoop)
	a := &agent{w: w, cmd: w.command(filepath.Join(binDir, "wardyn-broker"), args...)}
	log, err := os.CreateTemp(w.root, "run-log")
	check(w.t, err)
	defer log.Close()
	a.cmd.Stderr, a.log = log, log.Name()
	a.scripts, err = a.cmd.StdinPipe()
	check(w.t, err)
	answers, err := a.cmd.StdoutPipe()
	check(w.t, err)
	a.answers = bufio.NewReader(answers)
	check(w.t, a.cmd.Start())
	w.t.Cleanup(a.end)
	a.sh("true").ok()
	return a
}

// sh runs a shell script, with -e, in the run. Each starts in the working folder.
func (a *agent) sh(script string) result {
	a.w.t.Helper()
	return a.begin(script)()
}

// begin is sh in two steps: it starts the script, and wait returns its result.
func (a *agent) begin(script string) (wait func() result) {
	fmt.Fprintln(a.scripts, base64.StdEncoding.EncodeToString([]byte(script)))
	return func() result {
		t := a.w.t
		t.Helper()
		line, _ := a.answers.ReadString('\n')
		fields := strings.Split(strings.TrimSpace(line), ",")
		if len(fields) != 3 {
			t.Fatalf("the run ended before %q:\n%s", script, a.stderr())
		}
		status, err := strconv.Atoi(fields[0])
		check(t, err)
		stdout, err := base64.StdEncoding.DecodeString(fields[1])
		check(t, err)
		stderr, err := base64.StdEncoding.DecodeString(fields[2])
		check(t, err)
		r := result{t, script, string(stdout), string(stderr), status}
		a.w.noSecretIn(script, r.output())
		return r
	}
}

// as returns the same run, reporting to the subtest of w.
func (a *agent) as(w *world) *agent {
	other := *a
	other.w = w
	return &other
}

// stderr returns what `run` itself has said so far.
func (a *agent) stderr() string {
	said, _ := os.ReadFile(a.log)
	return string(said)
}

// end lets the run's command exit, and waits for `run`.
func (a *agent) end() {
	a.scripts.Close()
	_ = a.cmd.Wait() // a test may have killed or ended it already
	a.w.noSecretIn("the stderr of run", a.stderr())
}
