package e2e

import (
	"strings"
	"syscall"
	"testing"
)

const mayFork = "default,repo.fork"

// forkShell is what the scripts of these tests may use.
const forkShell = `edit() { mkdir -p "$(dirname "$1")"; echo "# edited" >>"$1"; git add -A; git commit -qm work; }
`

// addPublic makes a public repository with an issue, and a pull request of its maintainer's.
func (w *world) addPublic(repo string) {
	owner, name, _ := strings.Cut(repo, "/")
	w.hub.api("POST", "/_fakehub/repos", `{"owner":"`+owner+`","name":"`+name+`","private":false,"auto_init":true}`)
	w.hub.api("POST", "repos/"+repo+"/issues", `{"title":"a bug"}`)
	w.hub.api("POST", "repos/"+repo+"/git/refs", `{"ref":"refs/heads/theirs","sha":"`+w.hub.rev(repo, "main")+`"}`)
	w.commitAt(repo, "theirs", "theirs.txt")
	w.hub.api("POST", "repos/"+repo+"/pulls", `{"title":"their work","head":"theirs","base":"main"}`)
}

// commitAt adds a file to a branch, as a person would on GitHub's site.
func (w *world) commitAt(repo, branch, file string) {
	w.hub.api("PUT", "repos/"+repo+"/contents/"+file, `{"message":"add","content":"eAo=","branch":"`+branch+`"}`)
}

func (h *hub) exists(repo string) bool {
	status, _ := h.call("GET", "repos/"+repo, "")
	return status == 200
}

func TestContributingToAPublicRepositoryThroughAFork(t *testing.T) {
	t.Parallel()
	const parent, fork = "oss/lib", "acme-admin/lib-1"
	w := newWorld(t, "pat")
	w.addPublic(parent)
	w.hub.api("POST", "user/repos", `{"name":"lib","private":true,"auto_init":true}`) // it has the fork's usual name

	w.run("gh repo fork " + parent).refused("operation")
	a := w.start("--allow", mayFork)
	in := func(script string) result { t.Helper(); return a.sh(forkShell + "cd lib-1; " + script) }
	a.sh("gh issue comment 1 -R " + parent + " -b early").refused("repository")
	a.sh("gh repo fork " + parent + " --clone").ok().neverSays("wardyn:")
	in(`git switch -qc fix; edit fix.txt; git push -u origin fix; gh pr create -t first -b text
		gh pr edit 3 -t better; gh pr comment 3 -b hello; gh pr comment 3 --edit-last -b goodbye
		gh pr ready 3 --undo; gh pr ready 3; gh pr close 3; gh pr reopen 3; gh issue comment 1 -b "see my fix"`).ok().neverSays("wardyn:")
	w.hub.api("GET", "repos/"+parent+"/pulls/3", "").says(`"title":"better"`, `"label":"acme-admin:fix"`, `"state":"open"`)
	w.hub.api("GET", "repos/"+parent+"/issues/3/comments", "").says("goodbye")
	w.hub.api("GET", "repos/"+parent+"/issues/1/comments", "").says("see my fix").neverSays("early")

	w.commitAt(parent, "main", workflow)
	in("gh repo sync " + fork + "; gh pr update-branch 3; git pull -q").ok()
	w.commitAt(parent, "main", "later.txt")
	in("git switch -q main; gh repo sync; git push origin main").ok()
	if w.hub.rev(fork, "main") != w.hub.rev(parent, "main") || w.hub.rev(fork, "fix:"+workflow) == "" {
		t.Error("the fork did not catch up with its parent")
	}

	before := w.hub.rev(fork, "main")
	for script, rule := range map[string]string{
		"git push upstream fix":          "repository",
		"gh pr edit 2 -t mine":           "repository",
		"gh pr close 2":                  "repository",
		"gh issue close 1":               "repository",
		"gh issue create -t new -b text": "repository",
		"gh api repos/oss/lib/issues/3/labels -f labels[]=safe":                    "repository",
		"gh api -X PUT repos/oss/lib/pulls/3/merge":                                "repository",
		"gh api -X DELETE repos/oss/lib/issues/comments/1":                         "repository",
		"gh api repos/oss/lib/pulls -f head=theirs -f base=main":                   "repository",
		"gh pr edit 3 -B theirs":                                                   "pr-base",
		"gh api repos/acme-admin/lib/commits":                                      "repository",
		"git push -f origin upstream/main:theirs":                                  "branch",
		"git switch -q --detach main; edit a; git push origin @:main":              "unchecked-merge",
		"git switch -q --detach fix; edit " + workflow + "; git push origin @:fix": "ci-config",
	} {
		in(script).refused(rule)
	}
	in(`gh api graphql -f id=$(gh pr view 3 --json id -q .id) \
		-f query='mutation($id: ID!) { updatePullRequest(input: {pullRequestId: $id, milestoneId: null}) { __typename } }'`).refused("repository")
	w.hub.api("GET", "repos/"+parent+"/pulls/2", "").says(`"title":"their work"`, `"state":"open"`)
	w.hub.api("GET", "repos/"+parent+"/pulls/3", "").says(`"state":"open"`).neverSays(`"safe"`)
	if w.hub.rev(parent, "fix") != "" || w.hub.rev(fork, "main") != before || w.hub.rev(fork, "theirs") != w.hub.rev(parent, "theirs") {
		t.Error("a refused push arrived")
	}

	check(t, syscall.Kill(w.status().PID, syscall.SIGKILL))
	eventually(t, "the run to come back", func() bool { return a.sh("gh api user").status == 0 })
	in("git switch -q fix; edit more.txt; git push; gh pr comment 3 -b again").ok()
	a.end()

	w.run(forkShell+"gh repo fork "+parent+"; cd lib-1; edit next.txt; git push; gh pr edit 3 -t best", "--allow", mayFork).ok()
	w.run(forkShell+"cd lib-1; edit last.txt; git push; gh pr comment 3 -b done", "--allow", mayFork, "--read", parent).ok()
	w.run("cd lib-1; git push origin fix:other", "--read", parent).refused("repository")
	if w.hub.rev(fork, "fix:last.txt") == "" || w.hub.rev(fork, "other") != "" {
		t.Error("later runs did not have the fork by repo.fork alone")
	}
}

func TestPRCreateOffersAndThenFindsTheFork(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	w.addPublic("oss/lib")
	w.hub.api("PUT", "/_fakehub/repos/oss/lib/outsider", "{}")
	for _, c := range [][2]string{{"one", "Create a fork of oss/lib"}, {"two", "> acme-admin/lib"}} {
		name, offer := c[0], c[1]
		w.in(w.clone("oss/lib")).runOnTerminal(forkShell+"git switch -qc "+name+"; edit "+name+"; gh pr create -t "+name+" -b text",
			"Skip pushing", "\r", "--allow", mayFork).ok().says(offer)
		w.hub.api("GET", "repos/oss/lib/pulls", "").says(`"label":"acme-admin:` + name + `"`)
	}
}

func TestForkingAPrivateRepository(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	w.run(forkShell+`gh repo fork --remote; git switch -qc fix; edit fix.txt; git push -u origin fix
		gh pr create -R acme/app -t first -b text`, "--allow", mayFork).ok().neverSays("wardyn:")
	// origin is now the fork.
	w.run(forkShell+"edit more.txt; git push; gh repo fork acme/app; gh pr comment 1 -R acme/app -b again", "--allow", mayFork).ok()
	w.hub.api("GET", "repos/acme/app/pulls/1", "").says(`"label":"acme-admin:fix"`, `"commits":2`)
	w.run("git fetch origin").refused("repository")

	a := w.start("--allow", mayFork)
	a.sh("gh repo fork acme/secret").refused("repository")
	a.sh("gh repo fork acme/app --org elsewhere").refused("repository")
	if w.hub.exists("acme-admin/secret") || w.hub.exists("elsewhere/app") {
		t.Error("private code was copied")
	}

	// A person's fork is theirs, whatever it is called.
	w.hub.api("POST", "repos/acme/secret/forks", `{"name":"notes"}`)
	a = w.start("--allow", mayFork, "--read", "acme/secret")
	request := a.sh("gh repo fork acme/secret").refused("repository").says("existing private fork").neverSays("notes").request()
	a.sh("gh api repos/acme-admin/notes/branches").refused("repository")
	w.broker("approve", request).ok()
	a.sh("gh repo fork acme/secret; gh api repos/acme-admin/notes/branches").ok()
	w.run("gh api repos/acme-admin/notes/branches", "--allow", mayFork, "--read", "acme/secret").refused("repository")

	// GitHub answers a fork of someone's fork with the account's own original.
	w.hub.api("POST", "user/repos", `{"name":"mine","private":false,"auto_init":true}`)
	w.hub.api("POST", "repos/acme-admin/mine/forks", `{"organization":"outsider"}`)
	a.sh("gh api -X POST repos/outsider/mine/forks").ok().says("acme-admin/mine")
	a.sh("gh issue create -R acme-admin/mine -t new -b text").refused("repository")
}

func TestForkingStaysWithinTheKeyAndTheChain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	w.addPublic("oss/lib")
	w.addKey("narrow", "pat", "--repo", "acme/*").ok()
	w.addKey("parents", "pat", "--repo", "acme/*", "--repo", "oss/*").ok()
	w.addKey("bot", "app").ok()
	w.run("gh repo fork oss/lib", "--key", "narrow", "--allow", mayFork).refused("repository")
	w.run("gh repo fork oss/lib", "--key", "parents", "--allow", mayFork).refused("key-scope")
	w.run("gh repo fork acme/app", "--key", "bot", "--allow", mayFork).refused("key-scope").says("no account to fork into")
	const delegated = "wardyn-broker run -- gh repo fork oss/lib"
	w.run(delegated, "--key", "work", "--allow", mayFork).refused("repository")
	if w.hub.exists("acme-admin/lib") || w.hub.exists("acme-admin/app") {
		t.Error("a refused fork was made")
	}
	w.run(delegated, "--key", "work", "--allow", mayFork, "--read", "oss/lib").ok()
	w.hub.api("GET", "repos/acme-admin/lib", "")
}

// forkPull is a pull request from the agent's branch in a fork, whose own main
// has another workflow than its parent's.
var forkPull = inTurn(forked, func(s *scene) {
	s.hub.api("PUT", s.expand("repos/<fork>/contents/.github/workflows/extra.yml"), `{"message":"add","content":"eAo="}`)
}, byAgent("git remote add fork https://github.com/<fork>; git fetch -q fork; git switch -qc fix; edit fix.txt; git push -u fork fix"),
	opened("outsider:fix", "main"))

const (
	forkAndParent = "--allow * --repo acme/* --repo outsider/*"
	armIt         = "gh pr merge 1 -R <repo> --auto --merge"
	withForksCI   = "git merge -q fork/main; git push fork fix"
)

func TestPushToAForkIsJudgedAsAMergeInItsParent(t *testing.T) {
	t.Parallel()
	w, d := newDelayedWorld(t)
	t.Run("armed", func(t *testing.T) {
		s := newScene(t, w, forkAndParent)
		s.play(forkPull, byAgent(armIt), byAgent("edit more.txt; git push fork fix"))
		s.agent().sh(s.script(withForksCI)).refused("ci-config").says("the automatic merge into main")
		s.play(green("refs/pull/1/head"), present("main:more.txt"), absent("main:.github/workflows/extra.yml"))
	})
	t.Run("while it is being armed", func(t *testing.T) {
		s := newScene(t, w, forkAndParent)
		s.play(forkPull)
		otherRun := s.checkout().start(s.flags...)
		finish := s.inFlight(d, armIt, "enablePullRequestAutoMerge")
		push := d.hold(t, "report-status")
		push.release()
		wait := otherRun.begin(s.script(withForksCI))
		if push.arrivesWithin(headStart) {
			t.Error("the push was sent while auto-merge was being turned on")
		}
		finish().ok()
		wait().refused("ci-config")
	})
}

func TestRenderedTextIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	w.hub.api("POST", "repos/acme/app/issues", `{"title":"list","body":"- acme/secret#1"}`)
	const query = `gh api graphql -f query='{repository(owner:"acme",name:"app"){issue(number:1){FIELD}}}'`
	a := w.start()
	a.sh(strings.Replace(query, "FIELD", "body", 1)).ok()
	a.sh(strings.Replace(query, "FIELD", "bodyText", 1)).refused("unclassified").says("select the Markdown")
	a.sh("gh api repos/acme/app/issues/1 -H 'Accept: application/vnd.github.text+json'").refused("unclassified")
}
