package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
)

// RunChild runs command where we are, with our input, output and signals, and
// returns its status as a shell would.
func RunChild(ctx context.Context, command, env []string, report func(string)) (int, error) {
	signals := catch()
	defer signal.Stop(signals)
	dir, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	cmd, err := newChild(ctx, command, dir, env)
	if err != nil {
		report(err.Error())
		return statusNotFound, nil
	}
	return supervise(cmd, signals, func() {})
}

// newChild fails only if there is no such program.
func newChild(ctx context.Context, command []string, dir string, env []string) (*exec.Cmd, error) {
	program := lookPath(command[0], dir, filepath.SplitList(getenv(env, "PATH")))
	if program == "" {
		return nil, fmt.Errorf("%q: command not found", command[0])
	}
	cmd := exec.CommandContext(ctx, program)
	cmd.Args, cmd.Dir, cmd.Env = command, dir, env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = killDelay
	cmd.SysProcAttr = dieWithParent()
	return cmd, nil
}

// supervise starts cmd, calls started, and passes signals on until cmd ends.
func supervise(cmd *exec.Cmd, signals <-chan os.Signal, started func()) (int, error) {
	runtime.LockOSThread() // the child's life is tied to this thread's
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	started()
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case sig := <-signals:
			if !sentByTerminal(sig) {
				_ = cmd.Process.Signal(sig)
			}
		case err := <-done:
			if cmd.ProcessState == nil {
				return 0, err
			}
			return statusOf(cmd.ProcessState.Sys().(syscall.WaitStatus)), nil
		}
	}
}
