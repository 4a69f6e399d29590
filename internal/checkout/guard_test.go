package checkout_test

import (
	"testing"

	"github.com/wardyn-broker/wardyn-broker/internal/checkout"
)

func guard(t *testing.T, root, stateDir string) (stop func() (reports []string)) {
	t.Helper()
	var reports []string
	end, err := find(t, root).Guard(stateDir, func(line string) { reports = append(reports, line) })
	if err != nil {
		t.Fatal(err)
	}
	return func() []string {
		end()
		return reports
	}
}

func TestGuardUndoes(t *testing.T) {
	t.Parallel()
	const keep, same = `cp .git/config ../saved`, `test ! -L .git/config; cmp .git/config ../saved`
	// git checks neither a path in the index nor the checksum when it reads one.
	const stage = `git update-index --add --cacheinfo 100755,$(git hash-object -w /dev/null),`
	const climb, clean = stage + `QQ/victim; sed -i 's,QQ/vic,../vic,' `, `git checkout . || true; test ! -e ../victim`
	for name, c := range map[string]struct{ before, agent, after string }{
		"index climbs":    {``, climb + `.git/index`, clean},
		"index version 4": {`git update-index --index-version 4`, climb + `.git/index`, clean},
		"shared index":    {stage + `QQ/victim; git update-index --split-index`, `sed -i 's,QQ/vic,../vic,' .git/sharedindex.*`, clean},
		"index into .git": {``, stage + `QQQQ/hooks/x; sed -i s,QQQQ,.Git, .git/index`, `test -z "$(git ls-files)"`},
		"nested index":    {``, `git init -q a; cd a;` + climb + `.git/index`, `test -z "$(git -C a ls-files)"`},
		"index's monitor": {``, climb + `.git/index; git config core.fsmonitor "touch $PWD/../victim"`, clean},
		"index link":      {``, `ln -sf ../../victim .git/index`, `test ! -L .git/index`},
		"am's options":    {``, `mkdir .git/rebase-apply; echo " '--build-fake-ancestor=../victim'" > .git/rebase-apply/apply-opt`, `test ! -e .git/rebase-apply/apply-opt`},
		"rerere":          {``, `printf '%040d\t../victim\0' 1 > .git/MERGE_RR`, `test ! -e .git/MERGE_RR`},
		"unknown key":     {`echo '# mine' >> .git/config;` + keep, `git config future.command x`, same},
		"mixed edit":      {`git config core.editor vi`, `printf '[core]editor=x\n[user]name="A \\"B\\""\n' >> .git/config`, `test "$(git config --get-all core.editor)$(git config user.name)" = 'viA "B"'`},
		"removal":         {`git config core.hooksPath /dev/null;` + keep, `git config --unset core.hooksPath`, same},
		"new include":     {keep, `git config include.path ../x`, same},
		"broken":          {keep, `echo '[' >> .git/config`, same},
		"NUL in a header": {keep, `printf '[core]pager=x\n[color "[core]fsmonitor\0"]k=x\n' >> .git/config`, `not git config core.fsmonitor;` + same},
		"no section":      {keep, `sed -i '1i color = x' .git/config; git config core.pager x`, same},
		"too large":       {keep, `truncate -s 1G .git/config`, same},
		"FIFO":            {keep, `mkfifo f; mv f .git/config`, same},
		"symlink":         {keep + `; echo mine > ../victim`, `ln -sf ../../victim .git/config`, same + `; grep -qx mine ../victim`},
		"old include":     {`git config include.path ../etc/git`, `mkdir etc; git config -f etc/git core.pager x`, `not git config core.pager`},
		"include's path":  {`git config include.path ../etc/git; mkdir ../out; git config -f ../out/git core.pager x`, `ln -s ../out etc`, `not git config core.pager; test -s ../out/git`},
		"hooks link":      {`mkdir a b; ln -s a hooks; git config core.hooksPath hooks`, `ln -sfn b hooks`, `test $(readlink hooks) = a`},
		"config.worktree": {``, `git config extensions.worktreeConfig true; git config --worktree core.pager x`, `not git config core.pager`},
		"core.worktree":   {keep, `git config core.worktree "$PWD/.."`, same},
		"commondir":       {``, `echo ../x > .git/commondir`, `test ! -e .git/commondir`},
		"alternates":      {``, `echo /elsewhere > .git/objects/info/alternates`, `test ! -e .git/objects/info/alternates`},
		"write-through":   {``, `ln -sf ../../victim .git/COMMIT_EDITMSG`, `test ! -L .git/COMMIT_EDITMSG`},
		"submodule":       {`submodule`, `git -C lib config core.fsmonitor x`, `not git -C lib config core.fsmonitor; git -C lib config core.worktree`},
		"gitdir file":     {`submodule`, `echo 'gitdir: ../../lib/.git' > lib/.git`, `grep -q modules lib/.git`},
		"nested":          {``, `git init -q a/b; git -C a/b config core.fsmonitor x; echo x > a/b/.git/hooks/pre-commit`, `not git -C a/b config core.fsmonitor; test ! -e a/b/.git/hooks/pre-commit`},
		"nested bare":     {``, `git init -q --bare a; git -C a config core.pager x`, `not git -C a config core.pager`},
		"hook":            {``, `echo x > .git/hooks/pre-commit`, `test ! -e .git/hooks/pre-commit; test -s .git/hooks/pre-commit.undone.sample`},
		"swapped .git":    {``, `cp -r .git ../new; git config -f ../new/config core.pager x; mv .git ../old; mv ../new .git`, `not git config core.pager`},
		"rebase exec":     {``, `mkdir .git/rebase-merge; printf 'pick 1\n x evil\nexec evil' > .git/rebase-merge/git-rebase-todo`, `test "$(cat .git/rebase-merge/git-rebase-todo)" = 'pick 1'`},
		"rebase strategy": {``, `mkdir .git/rebase-merge; echo x/evil > .git/rebase-merge/strategy`, `test ! -e .git/rebase-merge/strategy`},
	} {
		t.Run(name, func(t *testing.T) {
			root := repository(t, c.before)
			stop := guard(t, root, t.TempDir())
			sh(t, root, c.agent)
			if len(stop()) == 0 {
				t.Error("nothing was reported")
			}
			sh(t, root, c.after)
		})
	}
}

func TestGuardKeepsWhatTheUserHad(t *testing.T) {
	root := repository(t, `git remote add old x; git config remote.old.proxy p; git config core.editor vi; git config rerere.enabled true
		git init -q own; git -C own config core.pager less; echo x > own/.git/hooks/pre-commit; git init -q gone; git -C gone config core.pager less`)
	stop := guard(t, root, t.TempDir())
	sh(t, root, `git remote remove old; git -C own config user.name A; rm -rf gone;
		git init -q mail; (cd mail; printf 'From: a <a@b>\nSubject: s\n\n---\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n' |
			not git am --whitespace=fix -p1 --directory=src --exclude='*.md'; grep -q whitespace .git/rebase-apply/apply-opt)
		mkdir -p src/{objects,refs,config,hooks}; touch src/hooks/a.py
		for i in 1 2 3; do echo $i > f; git add f; git commit -qm $i; done; git switch -qc side HEAD~3
		not git cherry-pick -S -x -X patience --strategy ort main~1 main; test -s .git/sequencer/opts`)
	if reports := stop(); len(reports) > 0 {
		t.Errorf("reported %q", reports)
	}
	sh(t, root, `git config core.editor; git -C own config core.pager; test -s own/.git/hooks/pre-commit`)
}

func TestSecondGuardSharesTheFirstsBaseline(t *testing.T) {
	root, stateDir := repository(t, ""), t.TempDir()
	first := guard(t, root, stateDir)
	sh(t, root, `mkdir .git/rebase-merge; echo 'exec evil' > .git/rebase-merge/git-rebase-todo`)
	guard(t, root, stateDir)()
	sh(t, root, `not grep evil .git/rebase-merge/git-rebase-todo`)
	first()
	sh(t, stateDir, `test -z "$(ls guard)"`)
}

func TestHarmlessAddresses(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]bool{
		"https://forge.test/a/b.git": true, "git@forge.test:a/b": true, "ssh://git@forge.test:22/a": true, "../b": true, "/srv/b c": true, ".": true,
		"ext::sh -c x": false, "helper://x": false, "x::y": false, "-oProxyCommand=x:y": false, "ssh://-oX/a": false, "https://u:p@forge.test/a": false,
	} {
		if got := (checkout.Setting{Key: "remote.origin.url", Value: url}).Harmless(); got != want {
			t.Errorf("%q: harmless is %v", url, got)
		}
	}
}
