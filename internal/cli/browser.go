package cli

import (
	"cmp"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

// openBrowser shows url in the user's browser, if there is one, and does not
// wait for it. The caller prints a URL too.
func openBrowser(url string) {
	browser := cmp.Or(os.Getenv("GH_BROWSER"), os.Getenv("BROWSER"), desktopOpener())
	if browser == "" {
		return
	}
	cmd := exec.Command("/bin/sh", "-c", browser+` "$1"`, "sh", url)
	// Away from the checkout, which is the agent's, and from our Ctrl-C.
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	started := cmd.Start() // before our caller can exit
	go func() {
		if err := cmp.Or(started, cmd.Wait()); err != nil {
			say("The browser did not open (%s: %v). Open the address yourself.", browser, err)
		}
	}()
}

func desktopOpener() string {
	switch {
	case overSSH():
		return ""
	case runtime.GOOS == "darwin":
		return "open"
	case os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "":
		return "xdg-open"
	default:
		return ""
	}
}

func overSSH() bool { return os.Getenv("SSH_CONNECTION") != "" }
