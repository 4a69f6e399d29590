package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/creack/pty"
)

// runOnTerminal runs a script on a pty, and types keys once the screen shows prompt.
func (w *world) runOnTerminal(script, prompt, keys string, flags ...string) result {
	w.t.Helper()
	cmd := w.with(w.t, "TERM=xterm").command(filepath.Join(binDir, "wardyn-broker"), slices.Concat([]string{"run"}, flags, []string{"--", "sh", "-ec", script})...)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 30, Cols: 100})
	check(w.t, err)
	defer terminal.Close()
	const whereIsTheCursor = "\x1b[6n"
	// A prompt drops what is typed while it asks where the cursor is, so the keys come again.
	startTyping := sync.OnceFunc(func() {
		go func() {
			for failed := error(nil); failed == nil; time.Sleep(500 * time.Millisecond) {
				_, failed = fmt.Fprint(terminal, keys)
			}
		}()
	})
	var screen string
	for chunk, answered := make([]byte, 4096), 0; err == nil; {
		var n int
		n, err = terminal.Read(chunk)
		screen += string(chunk[:n])
		for ; answered < strings.Count(screen, whereIsTheCursor); answered++ {
			fmt.Fprint(terminal, "\x1b[30;100R")
		}
		if strings.Contains(screen, prompt) {
			startTyping()
		}
	}
	_ = cmd.Wait() // the status says how it ended
	w.noSecretIn(script, screen)
	return result{t: w.t, command: script, stdout: screen, status: cmd.ProcessState.ExitCode()}
}
