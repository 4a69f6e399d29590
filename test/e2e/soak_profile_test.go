//go:build soak

package e2e

import (
	"strings"
	"syscall"
	"testing"
)

func TestSoakRefreshedLoginReachesEveryone(t *testing.T) {
	t.Parallel()
	w := withAgents(t)
	const file = ".claude/.credentials.json"
	w.write(w.home+"/"+file, strings.TrimSuffix(claudeLogin("first"), "}")+`, "mcpOAuth": {"kept": {}}}`)
	one, other := w.start("--agent", "claude"), w.in(w.clone("acme/app")).start("--agent", "claude")
	has := func(a *agent, token string) func() bool {
		return func() bool { return strings.Contains(a.sh(`cat ~/`+file+` || true`).stdout, token) }
	}
	one.sh(refreshClaude("second")).ok()
	eventually(t, "the refresh to reach a parallel run", has(other, "second"))
	w.sh(`cat ~/`+file+`; stat -c %a ~/`+file).says("second", "kept", "600")

	w.sh(refreshClaude("third")).ok()
	eventually(t, "the host's refresh to reach a run", has(one, "third"))
	one.sh(`rm ~/` + file).ok()
	eventually(t, "a logout in the sandbox to be put right", has(one, "third"))
	one.end()
	other.end()

	w.runAgent("claude", refreshClaude("fourth")).ok()
	w.sh(`cat ~/` + file).says("fourth")
	killed := w.start("--agent", "claude")
	check(t, killed.cmd.Process.Signal(syscall.SIGSTOP))
	killed.sh(refreshClaude("fifth")).ok()
	check(t, killed.cmd.Process.Kill())
	killed.end()
	w.runAgent("claude", "true").ok()
	w.sh(`cat ~/` + file).says("fifth")

	// A link is the agent's way to have the host read or write another file.
	w.write(w.root+"/victim.json", claudeLogin("victim"))
	w.runAgent("claude", `ln -sf `+w.root+`/victim.json ~/`+file).ok()
	w.runAgent("claude", `cat ~/`+file).ok().says("fifth")
	w.sh(`cat ` + w.root + `/victim.json; rm ~/` + file).ok().says("victim")

	w.runAgent("claude", `test ! -e ~/`+file+`; `+refreshClaude("its-own")).ok()
	w.runAgent("claude", `cat ~/`+file).ok().says("its-own")
	if login := w.inHome(file); login != "" {
		t.Errorf("the host had logged out, and now has %s", login)
	}
}
