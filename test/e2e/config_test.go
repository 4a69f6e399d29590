package e2e

import (
	"regexp"
	"testing"
)

func (w *world) configure(text string) { w.write(w.home+"/.config/wardyn-broker/config.toml", text) }

const (
	readSecret  = `gh api repos/acme/secret --jq .description`
	writeSecret = `gh api repos/acme/secret/issues -f title=hello --silent`
	writeApp    = `gh api repos/acme/app/issues -f title=hello --silent`
)

func TestConfigGivesDefaults(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	w.addKey("spare", "pat").ok()
	w.write(w.home+"/data/file", "mounted")
	w.write(w.home+"/more/file", "typed")
	w.configure(`key = "work"
label = "team=core"
[repos."Acme/App"]
allow = "read"
read = ["acme/secret"]
mount = ["~/data:ro"]
[repos."acme/*"]
allow = ["default"]
[profiles.wide]
allow = ["read", "issue.create"]
repo = "acme/secret"
`)
	w.run(readSecret+`; cat ~/data/file ~/more/file`, "--mount", w.home+"/more").ok().says("top secret plans", "mountedtyped")
	w.run(writeApp).refused("operation")
	w.run(writeApp, "--allow", "default").ok()
	w.run(writeSecret, "--allow", "default").refused("repository")
	w.run(`echo x > ~/data/new`, "--mount", w.home+"/data").ok()
	w.run(writeSecret+";"+writeApp, "--profile", "wide").ok()
	w.run(writeSecret, "--profile", "wide", "--repo", "acme/app").refused("repository")
	w.run(readSecret, "--no-config", "--key", "spare").refused("repository")
	w.run(`wardyn-broker run -- true`).ok()
	w.run("true", "--sandbox", "none").ok()
	w.run("true", "--profile", "wid").fails().says("did you mean wide?")
	w.broker("audit", "--label", "team=core").ok().says("run.started")
	w.broker("config", "show").ok().says("acme/secret", "~/data:ro")
	w.broker("doctor").says("ok\tconfig", "acme/secret").neverSays("spare")
	w.broker("explain", "GET", "repos/acme/secret").ok().says("Allowed")
	w.broker("explain", "POST", "repos/acme/app/issues/1/lock").neverSays("Allowed")
	w.broker("sandbox", "create", "--profile", "wide").ok()
	w.broker("status", "--json").ok().says("acme/secret", "issue.create")

	for text, want := range map[string][]string{
		"\r\n[profiles.x]\r\nmounts = []":    {"config.toml, line 3", "did you mean mount?"},
		"\nkey = 'gone'":                     {"line 2", "no key called gone"},
		"key = 'work'\nread = 'acme/secrte'": {"line 2", "sees no repository"},
		"key = 'work'\nmount = '~/gone'":     {"line 2", "no such file"},
	} {
		w.configure(text)
		w.run("true").fails().says(want...)
	}
}

func TestNothingThatAnAgentWritesWidensARun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	const wide = `read = "acme/secret"`
	w.configure("[repos.\"acme/secret\"]\nmount = \"~/data\"\n[repos.\"acme/app\"]\nprotect = \"scripts\"")
	w.write(w.home+"/data/file", "mounted")
	w.run(`git remote set-url origin https://github.com/acme/secret.git`).ok()
	w.run(`cat ~/data/file`).fails().says("an agent may have changed it")
	w.run(`cat ~/data/file`, "--repo", "acme/app").fails().says("No such file")
	w.sh(`git remote remove origin`).ok()
	w.broker("config", "show").ok().says("scripts").neverSays("~/data")
	w.sh(`git remote add origin https://github.com/acme/app.git`).ok()

	// A folder of a fresh clone, as an .envrc could name it.
	fresh := w.in(w.clone("acme/app"))
	fresh.write("conf/wardyn-broker/config.toml", wide)
	fresh.with(t, "XDG_CONFIG_HOME="+fresh.dir+"/conf").run(readSecret).fails().says("an agent may have written", "config trust")

	// A link into another checkout, in which an agent worked earlier.
	w.run(`echo '` + wide + `' > dotfile.toml`).ok()
	w.sh(`ln -sf $PWD/dotfile.toml ~/.config/wardyn-broker/config.toml`).ok()
	fresh.run(readSecret).fails().says("an agent may have written").neverSays("top secret")
	fresh.broker("explain", "GET", "repos/acme/secret").fails().says("an agent may have written")
	fresh.broker("doctor").fails().says("an agent may have written").neverSays("acme/secret")
	w.broker("config", "trust").ok()
	fresh.run(readSecret).ok()
	w.run(`echo 'allow = "*"' >> dotfile.toml`).ok()
	fresh.run("true").fails().says("an agent may have written")
	w.run(`rm dotfile.toml`, "--no-config").ok()
	fresh.run("true").fails().says("is gone")

	// A file that did not exist, under a writable mount.
	w.write(w.root+"/xdg/other", "")
	mounted := w.with(t, "XDG_CONFIG_HOME="+w.root+"/xdg")
	mounted.run(`mkdir ../xdg/wardyn-broker; echo '`+wide+`' > ../xdg/wardyn-broker/config.toml`, "--mount", "../xdg").ok()
	mounted.run(readSecret).fails().says("an agent may have written")
}

func TestApproveSave(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	const openPR = `git switch -qc fix-$$ origin/release/9; git commit -qm x --allow-empty; git push -q origin HEAD; gh pr create --fill --base release/9 --head fix-$$`
	a := w.start()
	w.broker("approve", "--save", a.sh(readSecret).refused("repository").request()).ok().says("--read acme/secret")
	a.sh(readSecret).ok()
	other := a.sh(`gh api -X PUT repos/acme/app/topics -f 'names[]=x'`).fails().request()
	w.broker("approve", "--save", other).fails().says("only an added repository or base", "nothing was approved")
	w.broker("request", "list").ok().says(other)
	base := w.broker("approve", "--save", a.sh(openPR).refused("pr-base").request()).ok().says("--base release/9")
	a.end()

	w.run(readSecret + "; " + `gh api repos/acme/app/pulls -f title=x -f base=release/9 -f head=$(git branch --show-current) --silent`).ok()
	w.run(writeSecret).refused("repository")
	w.run(readSecret, "--no-config").refused("repository")
	w.in(w.clone("acme/app")).run(readSecret).refused("repository")
	w.broker("saved", "list").ok().says("--read acme/secret", "--base release/9", w.dir)
	w.broker("saved", "remove", regexp.MustCompile(`saved_\w+`).FindString(base.stderr)).ok()
	w.broker("saved", "list", "--json").ok().says("acme/secret").neverSays("release/9")
	w.broker("explain", "GET", "repos/acme/secret").ok().says("Allowed")

	w.broker("key", "edit", "work", "--repo", "acme/app").ok()
	a = w.start()
	w.broker("approve", "--save", a.sh(readSecret).fails().request()).fails().says("no approval widens a key")
}

func TestApproveSaveStaysWithinAGrant(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	person := func(name string, grant ...string) *world {
		as := w.with(t, "WARDYN_TOKEN="+w.broker("principal", "add", name).line())
		w.broker(append([]string{"grant", "create", "--key", "work", "--to", name}, grant...)...).ok()
		return as
	}
	delegate, approver := person("delegate", "--repo", "acme/app"), person("approver", "--can", "approve")
	a := delegate.start()
	w.broker("approve", "--save", a.sh(readSecret).refused("repository").request()).fails().says("beyond grant", "nothing was approved")
	a.sh(readSecret).refused("repository")

	own := w.start()
	request := own.sh(`git switch -qc fix origin/release/9; git commit -qm x --allow-empty; git push -q origin fix; gh pr create --fill --base release/9 --head fix`).request()
	approver.broker("approve", "--save", request).fails().says("only the key's owner can add a base")
	w.broker("approve", "--save", own.sh(writeSecret).request()).ok().says("--repo acme/secret")
	w.run(writeSecret).ok()
	delegate.run(readSecret).refused("repository")
	delegate.broker("saved", "list").ok().neverSays("acme/secret")
}
