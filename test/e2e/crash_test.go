package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestKilledHomeLosesNothing(t *testing.T) {
	t.Parallel()
	crashUnderLoad(newWorld(t, "app"), 5)
}

// crashUnderLoad kills one home in five while it starts, and the others at work.
func crashUnderLoad(w *world, kills int) {
	l := w.startLoad(1)
	for n, killed := 0, 0; n < kills; n++ {
		var pid int
		eventually(w.t, "a new home", func() bool {
			pid = w.lockHolder()
			return pid != 0 && pid != killed
		})
		if n%5 == 4 {
			time.Sleep(time.Duration(l.random.IntN(10_000)) * time.Microsecond)
		} else {
			eventually(w.t, "the home to answer", l.homeAnswers)
			l.letWork()
		}
		check(w.t, syscall.Kill(pid, syscall.SIGKILL))
		killed = pid
	}
	eventually(w.t, "the last home", l.homeAnswers)
	l.verify()
}

// lockHolder returns the pid of the world's home, which need not listen yet, or 0.
func (w *world) lockHolder() int {
	lock, err := os.Stat(w.state + "/home.lock")
	check(w.t, err)
	locks, err := os.ReadFile("/proc/locks")
	check(w.t, err)
	held := regexp.MustCompile(fmt.Sprintf(`FLOCK +ADVISORY +WRITE (\d+) \w+:\w+:%d `, lock.Sys().(*syscall.Stat_t).Ino))
	for _, match := range held.FindAllStringSubmatch(string(locks), -1) {
		// Another file system may have the same inode number.
		if environ, _ := os.ReadFile("/proc/" + match[1] + "/environ"); slices.Contains(strings.Split(string(environ), "\x00"), "WARDYN_STATE_DIR="+w.state) {
			pid, _ := strconv.Atoi(match[1])
			return pid
		}
	}
	return 0
}

// The forge's hook holds the push, so that the home dies before it hears the outcome.
func TestBranchIsTheAgentsOwnThoughTheHomeDiedCreatingIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	repo := w.hub.repoDir("acme/app")
	hook := func(name, script string) {
		w.write(repo+"/hooks/"+name, "#!/bin/sh\n"+script+"\n")
		check(t, os.Chmod(repo+"/hooks/"+name, 0o755))
	}
	hook("pre-receive", "! grep -q refs/heads/declined")
	hook("post-receive", "while [ ! -e go-on ] && [ -e HEAD ]; do sleep 0.05; done")
	a := w.start()
	push := a.begin("git push origin HEAD:refs/heads/fix")
	eventually(t, "the branch", func() bool { return w.hub.rev("acme/app", "fix") != "" })
	w.killHome()
	w.write(repo+"/go-on", "")
	push().fails()
	a.sh("git commit -q --allow-empty -m more; git push origin HEAD:refs/heads/fix").ok()

	// A branch that the forge declined is not the agent's when someone else makes it.
	a.sh("git push origin HEAD:refs/heads/declined").fails().says("pre-receive hook declined")
	w.exec("", "git", "-C", repo, "branch", "declined", "main").ok()
	a.sh("git push origin HEAD:refs/heads/declined").refused("branch")
}

func TestFolderOfARunThatDiedWithItsHomeIsRemoved(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	dead, alive := w.start(), w.start()
	folder := func(a *agent) string { return w.state + "/runs/" + a.sh("echo $WARDYN_RUN_ID").line() }
	deadFolder := folder(dead)
	w.exec("", "touch", "-d", "1 hour ago", deadFolder, folder(alive)).ok()
	home := w.status().PID
	check(t, syscall.Kill(home, syscall.SIGSTOP))
	check(t, dead.cmd.Process.Kill())
	dead.end()
	check(t, syscall.Kill(home, syscall.SIGKILL))
	eventually(t, "the folder to go", func() bool {
		_, err := os.Stat(deadFolder)
		return err != nil
	})
	alive.sh("git ls-remote origin").ok()
}
