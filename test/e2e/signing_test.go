package e2e

import (
	"encoding/json"
	"strings"
	"testing"
)

const commitEmpty = "git commit -q --allow-empty -m work"

// trustSigner makes the host's git, with the real ssh-keygen, accept that public key alone.
func (w *world) trustSigner(publicKey string) {
	w.write(w.home+"/signers", "agent@example.com "+publicKey+"\n")
	w.sh("git config --global gpg.ssh.allowedSignersFile ~/signers").ok()
}

func TestCommitsAreSignedWithNoKeyInTheSandbox(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	public := w.do("key add sign --signing").says("Signing Key").line()
	w.do("key show sign").ok().says(public)
	w.trustSigner(public)
	private := strings.Split(w.do("key reveal sign").line(), "\n")[4]

	a := w.start()
	a.sh(`git switch -qc side; echo side > side; git add side; git commit -qm side
		git switch -qc fix main; echo fix > fix; git add fix; git commit -qm fix; git commit -q --amend -m 'Fix, Zoë'
		git rebase -q side; git switch -qc other main; ` + commitEmpty + `; git switch -q fix; git merge -q --no-edit other
		git tag -am plain plain; git push -q origin fix; git verify-commit HEAD; git log --show-signature -1`).ok().says(`Good "git" signature for`)
	if got := w.sh("git log --format='%G? %GS' main..fix").line(); got != strings.TrimSpace(strings.Repeat("G agent@example.com\n", 4)) {
		t.Errorf("the host says of the commits:\n%s", got)
	}
	w.sh("git -C " + w.hub.repoDir("acme/app") + " verify-commit fix").ok()
	w.do("audit --op commit.sign --event applied --commit " + w.hub.rev("acme/app", "fix")).ok().says("sign\tapplied")
	id := a.sh("git init -q --object-format=sha256 /tmp/new; cd /tmp/new; " + commitEmpty + "; git verify-commit HEAD; git rev-parse HEAD").line()
	w.do("audit --commit " + id).ok().says("commit.sign")
	a.sh(`git verify-commit $(git cat-file commit HEAD | sed s/^Merge/Forged/ | git hash-object -wt commit --stdin)`).fails().says("bad signature")

	// Some versions of git make the tag all the same, unsigned.
	a.sh("git tag -sm signed signed && git cat-file tag signed").says("refused (unclassified)", "this is a tag", "--no-sign").neverSays("SSH SIGNATURE")
	a.sh("echo text > /tmp/any; wardyn-git-helper -Y sign -n git -f none /tmp/any").refused("unclassified")
	a.sh("git cat-file commit main > /tmp/any; wardyn-git-helper -Y sign -n file -f none /tmp/any || test ! -e /tmp/any.sig").ok()
	a.sh("seq 200000 | git commit -q --allow-empty -F -").refused("limit")
	a.sh("env; cat /etc/gitconfig; grep -rs . /run/wardyn ~ .git/config || true; gh wallet status").ok().says("sign for signing").neverSays(private)
	a.sh("wardyn-broker key reveal sign").fails().neverSays(private)
	a.sh("wardyn-broker run -- sh -ec '" + commitEmpty + "; git verify-commit HEAD'").ok()

	w.do("key disable sign").ok()
	a.sh(commitEmpty).refused("key-scope")
	w.do("key enable sign").ok()
	w.trustSigner(w.do("key rotate sign --signing").line())
	a.sh(commitEmpty).ok()
	w.sh("git verify-commit HEAD; ! git verify-commit HEAD~").ok()
	w.do("doctor").says("it signs commits as SHA256:")
}

func TestSigningWorksInEverySandbox(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	w.sh(`cd; ssh-keygen -qt ecdsa -N '' -f own; ssh-keygen -qt ed25519 -a 1 -N passphrase -f locked; mkdir bare; ln -s /usr/bin/git bare`).ok()
	w.do("key add sign --signing-file " + w.home + "/locked").clearError("has a passphrase")
	w.do("key add sign --signing-file " + w.home + "/own.pub").clearError("not an SSH private key")
	w.do("key add sign --signing-file " + w.home + "/own").ok()
	w.trustSigner(w.inHome("own.pub"))

	// With no ssh-keygen on PATH, as in a small image.
	script := "PATH=" + w.home + "/bare:/nowhere; export PATH; git=/usr/bin/git; $git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m work; $git verify-commit HEAD"
	for _, run := range []func() result{
		func() result { return w.run(script, "--network", "none") },
		func() result { return w.run(script, "--sandbox", "none") },
		func() result { return w.run(script, "--deliver", "token") },
		func() result { return w.given(w.provision(transports["socket"]...)).agentRun("sh", "-ec", script) },
		func() result { return w.given(w.provision(transports["tcp"]...)).agentRun("sh", "-ec", script) },
	} {
		run().ok().says("with ECDSA key SHA256:")
		w.sh("git verify-commit HEAD").ok()
	}
}

func TestSigningIsGrantedAndMetered(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	w.trustSigner(w.do("key add sign --signing --repo acme/app").line())
	signs := func(w *world, want bool, flags ...string) {
		t.Helper()
		r := w.run(commitEmpty+"; git log -1 --format=%G?", flags...).ok()
		r.must((r.line() == "G") == want, map[bool]string{true: "a signature", false: "no signature"}[want])
	}
	signs(w, true, "--allow", "read,commit.sign")
	signs(w, true, "--key", "sign")
	signs(w, false, "--allow", "read,push")
	signs(w, false, "--repo", "acme/*")
	w.run("true", "--key", "sign", "--repo", "acme/secret").clearError("may never sign for acme/secret")
	w.run("true", "--allow", "commit.sign").clearError("needs an operation at its forge")
	w.do("key rotate sign --from-gh").clearError("is of kind signing")
	w.run("true", "--repo", "acme/none").clearError("sees no repository")

	bea := w.signedIn(w.do("principal add bea").line())
	w.grant("--to bea")
	signs(bea, false)
	bea.run("true", "--allow", "default,commit.sign").clearError("takes a signing key")
	grant := w.grant("--key sign --to bea --rate 2/h")
	bea.do("key reveal sign").clearError("you do not hold view")
	signs(bea, true)
	a := bea.start()
	a.sh(commitEmpty).ok()
	a.sh(commitEmpty).refused("rate")
	w.do("grant revoke " + grant).ok()
	a.sh(commitEmpty).refused("handle")
	var signed []json.RawMessage
	if w.do("audit --json --principal bea --key sign --event applied").decode(&signed); len(signed) != 2 {
		t.Errorf("bea has %d signatures on record, want 2", len(signed))
	}

	// A stranger's key joins a run only by name.
	w.grant("--can add --to bea")
	bea.do("key add hers --signing").ok()
	var me struct{ Principal string }
	w.do("status --json").decode(&me)
	bea.grant("--key hers --to " + me.Principal)
	w.do("key remove sign").ok()
	signs(w, false)
	signs(w, true, "--key", "hers")
}

func TestUsersOwnSigningIsExplained(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	const fix = "key add sign --signing"
	w.run(commitEmpty).ok().neverSays(fix)
	w.sh("git config --global commit.gpgSign true; git config --global user.signingKey ABCD; git config --global tag.gpgSign true").ok()
	w.run(commitEmpty).ok().says("commits there are unsigned", fix)
	w.sh("git config commit.gpgSign true; git config user.signingKey ABCD").ok()
	w.run(commitEmpty).refused("unbrokered").says("has no signing key", "--no-gpg-sign", fix)

	w.trustSigner(w.do("key add sign --signing").line())
	w.run(commitEmpty + "; git tag -m plain plain").ok().neverSays("wardyn:")
	w.sh("git verify-commit HEAD; git config gpg.format openpgp").ok()
	w.run("true").ok().says("this checkout sets gpg.format")
}
