package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// provisioned is the answer of `sandbox create --json`.
type provisioned struct {
	ID     string
	PID    int
	Mounts []struct{ Source, Target string }
	Env    map[string]string
}

// transports are the flags of `sandbox create` for each way to its broker.
var transports = map[string][]string{"socket": nil, "tcp": {"--listen", "127.0.0.1:0"}}

// shipWork clones, pushes and opens a pull request from the branch that it is formatted with.
const shipWork = `cd "$(mktemp -d)"; git clone -q git@github.com:acme/app.git .; git switch -qc %s
git -c user.name=Agent -c user.email=agent@example.com commit -qm work --allow-empty; git push -qu origin HEAD; gh pr create --fill`

// askHelper asks as git does, but with no secret file to hold the helper back.
const askHelper = `printf 'protocol=https\nhost=github.com\n' | wardyn-git-helper get`

func (w *world) provision(flags ...string) (p provisioned) {
	w.t.Helper()
	w.broker(append([]string{"sandbox", "create", "--json"}, flags...)...).decode(&p)
	return p
}

// given returns the world of a sandbox that is no more than a home folder of its own.
func (w *world) given(p provisioned) *world {
	env := []string{"HOME=" + w.t.TempDir()}
	for name, value := range p.Env {
		for _, m := range p.Mounts {
			value = strings.Replace(value, m.Target, m.Source, 1)
		}
		env = append(env, name+"="+value)
	}
	return w.with(w.t, env...)
}

func (w *world) agentRun(args ...string) result {
	w.t.Helper()
	r := w.exec("", filepath.Join(binDir, "agent-run"), args...)
	w.noSecretIn(r.command, r.output())
	return r
}

// startBy is start for a sandbox that program starts, given args and then its command.
func (w *world) startBy(program string, args ...string) *agent {
	w.t.Helper()
	a := &agent{w: w, cmd: w.command(program, append(args, "sh", "-c", agentLoop)...), log: filepath.Join(w.t.TempDir(), "log")}
	log, err := os.Create(a.log)
	check(w.t, err)
	defer log.Close()
	a.cmd.Stderr = log
	a.scripts, err = a.cmd.StdinPipe()
	check(w.t, err)
	a.answers = startReading(w.t, a.cmd)
	w.t.Cleanup(a.end)
	a.sh("true").ok()
	return a
}

func startReading(t *testing.T, cmd *exec.Cmd) *bufio.Reader {
	t.Helper()
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	return bufio.NewReader(stdout)
}

func (w *world) sandboxLives(id string) bool {
	w.t.Helper()
	return strings.Contains(w.do("sandbox list --json").ok().stdout, id)
}

// awaitSandboxEnd waits for the run to end, and checks the reason on record.
func (w *world) awaitSandboxEnd(id, why string) {
	w.t.Helper()
	eventually(w.t, "the end of "+id+": "+why, func() bool {
		for line := range strings.Lines(w.do("audit").ok().stdout) {
			if strings.Contains(line, id) && strings.Contains(line, why) {
				return true
			}
		}
		return false
	})
	if w.sandboxLives(id) {
		w.t.Errorf("%s is still listed", id)
	}
}

// checkOutsiders has the agent hand over all its variables and a handle, and
// checks that they do nothing for a script that outsider runs.
func checkOutsiders(a *agent, outsider func(script string) result) {
	a.w.t.Helper()
	copied := a.sh(`export -p | grep -E ' (WARDYN_[A-Z_]*|GIT_CONFIG_SYSTEM|PATH)='`).line() + "\nunset GIT_CONFIG_NOSYSTEM\n"
	port := `WARDYN_PROXY_URL=$(git config --get-urlmatch http.proxy https://github.com/); `
	handle := a.sh(askHelper + " | sed -n s/^password=//p").says("wdn_").line()
	for _, script := range []string{askHelper, port + askHelper, "gh api user"} {
		outsider(copied + script).fails().says("does not descend").neverSays("wdn_")
	}
	fetch := "git ls-remote https://x:" + handle + "@github.com/acme/app.git"
	a.sh(fetch).ok()
	outsider(copied + fetch).fails().says("403")
}

func TestSandboxCreateServesOneAgent(t *testing.T) {
	t.Parallel()
	for name, flags := range transports {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "app")
			p := w.in(w.root).provision(append(flags, "--repo", "acme/app", "--label", "job=7")...)
			w.do("sandbox list").ok().says(p.ID, "acme/app", "job=7")
			inside := w.given(p)
			a := inside.with(t, "NO_PROXY=localhost,github.com").startBy(filepath.Join(binDir, "agent-run"))
			a.sh(`test "$NO_PROXY" = localhost`).ok()
			a.sh(fmt.Sprintf(shipWork, "fix")).ok().says("/acme/app/pull/")
			a.sh("git ls-remote https://github.com/acme/secret.git").refused("repository")
			a.sh("gh wallet status").ok().says(p.ID)
			a.sh(`f=~/.wardyn/git-helper.secret; test "$(cat $f)" = "$WARDYN_GIT_HELPER_SECRET"; stat -c '%a %s' $f; env`).ok().
				says("400 64\n").neverSays("WARDYN_TICKET")
			a.sh(`(sh -c 'until test -e ~/go; do sleep 0.01; done; gh api repos/acme/app; echo "status $?"' >~/orphan 2>&1 &)
				touch ~/go; until grep -qs 'status [0-9]' ~/orphan; do sleep 0.01; done; cat ~/orphan`).says("status 0")

			checkOutsiders(a, inside.sh)
			inside.agentRun("true").fails().says("the ticket is spent", "sandbox create")
			if secret := a.sh("echo $WARDYN_GIT_HELPER_SECRET").line(); name == "tcp" {
				inside.with(t, "PATH="+binDir, "WARDYN_GITHUB_GRANT_ID=any", "WARDYN_GIT_HELPER_SECRET="+secret).
					sh(askHelper).fails().says("missing or wrong")
				handle := a.sh(askHelper + " | sed -n s/^password=//p").line()
				w.sh("git -c http.proxy=" + p.Env["WARDYN_PROXY_URL"] + " ls-remote https://x:" + handle + "@github.com/acme/app.git").fails().says("403")
			}

			a.end()
			w.awaitSandboxEnd(p.ID, "its agent has exited")
			w.run("true").ok() // creating it above the checkout has not put that in doubt
		})
	}
}

func TestSandboxCreateEnds(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	program := filepath.Join(binDir, "wardyn-broker")

	p := w.provision()
	a := w.given(p).startBy(filepath.Join(binDir, "agent-run"))
	if other := w.start().sh("echo $WARDYN_RUN_ID").line(); w.sandboxLives(other) {
		t.Error("sandbox list shows a run of run")
	}
	w.do("sandbox end " + p.ID).ok()
	a.sh("git fetch").fails()
	eventually(t, "the broker to leave", func() bool {
		_, err := os.Stat(p.Mounts[0].Source)
		return err != nil && strings.Contains(a.stderr(), "this run has ended")
	})
	w.do("sandbox end " + p.ID).fails().says("no live run")

	w.awaitSandboxEnd(w.provision("--lease", "5s").ID, "its lease ran out")

	p = w.provision("--supervisor", "0")
	check(t, syscall.Kill(p.PID, syscall.SIGKILL))
	eventually(t, "the run to end with its broker", func() bool { return !w.sandboxLives(p.ID) })

	// The script is the supervisor, not the subshell that it pipes in. The
	// second run's end shows that the first has had time to end too.
	script := w.command("sh", "-c", `a=$("$0" sandbox create --json | cat); b=$(sh -c '"$0" sandbox create --json; true' "$0")
		echo "[$a,$b]"; exec sleep 1000`, program)
	var pair [2]provisioned
	check(t, json.NewDecoder(startReading(t, script)).Decode(&pair))
	w.awaitSandboxEnd(pair[1].ID, "its supervisor has exited")
	if !w.sandboxLives(pair[0].ID) {
		t.Error("the run ended while its script was running")
	}
	check(t, script.Process.Kill())
	w.awaitSandboxEnd(pair[0].ID, "its supervisor has exited")
	_ = script.Wait()
}

func TestSandboxCreateAsASidecar(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	args := []string{"sandbox", "create", "--foreground", "--json", "--dir", w.root + "/volume"}
	sidecar := w.command(filepath.Join(binDir, "wardyn-broker"), args...)
	var p provisioned
	check(t, json.NewDecoder(startReading(t, sidecar)).Decode(&p))

	agent := w.given(p).command(filepath.Join(binDir, "agent-run"), "sh", "-c", `trap 'exit 9' TERM; git fetch && echo ready && while sleep 0.01; do :; done`)
	said, _ := startReading(t, agent).ReadString('\n')
	check(t, agent.Process.Signal(syscall.SIGTERM))
	if err := agent.Wait(); said != "ready\n" || agent.ProcessState.ExitCode() != 9 {
		t.Errorf("the agent said %q and ended with %v", said, err)
	}
	check(t, sidecar.Wait())
	w.awaitSandboxEnd(p.ID, "its agent has exited")
	w.broker(args...).fails().says("not empty", "new pod")
}

func TestSandboxCreateRefusalsNameTheFix(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	for args, want := range map[string]string{
		"sandbox create --repo acme/none":                  "no repository",
		"sandbox create --supervisor 99999999":             "no process",
		"sandbox create --listen nonsense":                 "127.0.0.1:0",
		"sandbox create --advertise host":                  "add --listen",
		"sandbox create --deliver post":                    "--deliver handle",
		"sandbox create --dir .git/HEAD":                   "a folder that you can write",
		"run --sandbox container true":                     "--image IMAGE",
		"run --sandbox container --image=--privileged x":   "--image IMAGE",
		"run --sandbox container --image x --engine lxc x": "--engine podman",
		"run --image x true":                               "add --sandbox container",
	} {
		w.do(args).fails().says(want)
	}
	if listed := w.do("sandbox list --json").line(); listed != "[]" {
		t.Errorf("refused commands left %s", listed)
	}
	w.with(t, "PATH="+w.root).in(w.root+"/work").do("run --repo acme/app --sandbox container --image x true").fails().says("no podman or docker", "install")
	w.run("wardyn-broker sandbox create").fails().says("inside a run")

	w.with(t, "WARDYN_PROXY_URL=unix://"+w.root+"/broker.sock").agentRun("true").fails().says("no run to enter", "sandbox create")
	inside := w.given(w.provision())
	inside.with(t, "WARDYN_TICKET=wrong").agentRun("true").fails().says("ticket is missing or wrong")
	inside.with(t, "HOME=/dev/null").agentRun("true").fails().says("set HOME")
	r := inside.agentRun("no-such-agent") // those have not spent the ticket
	r.must(r.status == 127, "a shell's status").says("not found")
}
