package e2e

import (
	"strings"
	"testing"
)

func TestDoctorTakesNoProgramFromTheCheckout(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	w.program(w.dir+"/.venv/bin/bwrap", "touch "+w.root+"/ran")
	w.write(w.root+"/data/file", "")
	w.with(t, "PATH="+w.dir+"/.venv/bin:/usr/local/bin:/usr/bin:/bin").doctor("--mount", "../data:ro").finds("sandbox", "ok", "starts")
	w.sh("test ! -e " + w.root + "/ran").ok()

	w.sh(`mkdir -p ~/.config/wardyn-broker; touch mine.toml; ln -s $PWD/mine.toml ~/.config/wardyn-broker/config.toml`).ok()
	w.doctor().finds("config", "failed", "an agent may have written")
	w.sh(`rm mine.toml`).ok()
	w.doctor().finds("config", "failed", "is gone")
}

func TestNotifierStaysOutOfEveryAgentsReach(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	// Both ends of this chain are outside the checkout.
	w.sh(`ln -s ` + w.program(w.root+"/tell.sh", "true") + ` middle; ln -s $PWD/middle ~/tell`).ok()
	add := "notify add mine -- " + w.home + "/tell"
	live := w.start()
	w.do(add).clearError("a running agent")
	w.do("notify add other -- " + w.root + "/tell.sh").ok()
	live.end()
	w.do(add).ok()
	w.run("true").clearError("the agent could rewrite")
	w.do("sandbox create").clearError("the agent could rewrite")
}

func TestASecondRemoteDoesNotShedItsSection(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	w.configure("[repos.\"acme/app\"]\nallow = \"read\"")
	w.write(w.root+"/both/notes", "")
	w.in(w.root+"/both").run(`git init -q app; cd app; git remote add origin https://github.com/other/app.git
		git remote add upstream https://github.com/acme/app.git`, "--repo", "acme/secret", "--repo", "acme/app").ok()
	w.in(w.root+"/both/app").run(`gh api repos/acme/app --jq .full_name; `+writeApp).fails().says("acme/app", "refused")
}

func TestProfileHarmsNoneOfTheUsersFiles(t *testing.T) {
	t.Parallel()
	w := withAgents(t)
	const login = ".claude/.credentials.json"
	w.write(w.home+"/"+login, claudeLogin("first"))
	w.write(w.home+"/.ssh/id_ed25519", "an ssh key")
	w.write(w.home+"/prompts/CLAUDE.md", "be brief")
	w.sh(`cd ~/.claude; ln -s ../.ssh scripts; ln -s ../.ssh/id_ed25519 key.sh; ln -s ../prompts/CLAUDE.md .`).ok()
	w.runAgent("claude", `find ~/.claude -type f | xargs cat; `+refreshClaude(strings.Repeat("x", 70<<10))).ok().says("be brief").neverSays("an ssh key")
	if now := w.inHome(login); now != claudeLogin("first") {
		t.Errorf("the user's login is now %.100s", now)
	}
}
