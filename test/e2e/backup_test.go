package e2e

import (
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"filippo.io/age"
)

// passphrase is also that of the backups among the fixtures.
const passphrase = "only for a test fixture"

func (w *world) backUp(file string) result {
	w.t.Helper()
	return w.brokerWithInput(passphrase, "backup", file, "--passphrase-stdin")
}

func (w *world) restore(file string) result {
	w.t.Helper()
	return w.brokerWithInput(passphrase+"\r\n", "restore", file, "--passphrase-stdin")
}

// elsewhere returns the world with another state folder.
func (w *world) elsewhere(state string, env ...string) *world {
	other := w.with(w.t, append(env, "WARDYN_STATE_DIR="+state)...)
	other.state = state
	w.t.Cleanup(func() { other.do("stop").ok() })
	return other
}

var keptFolder = regexp.MustCompile(`from before is in (\S+)\. `)

func TestBackupAndRestoreOnALiveHome(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	file, bea := w.root+"/home.backup", w.principal("bea")
	grant := w.grant("--key work --to bea --repo acme/app")
	a := bea.start()
	writing := a.begin("until [ -e enough ]; do gh api repos/acme/app/issues -f title=x >/dev/null; echo x >>written; done")
	w.fileWith(w.dir+"/written", "x")
	w.backUp(file).ok().says("nothing else opens it")
	w.write("enough", "")
	writing().ok()
	content := readFile(t, file)
	if info, _ := os.Stat(file); info.Mode().Perm() != 0o600 || strings.Contains(content, "acme") {
		t.Errorf("the backup is readable: mode %v", info.Mode())
	}
	inside := w.exec("", "curl", "-sSfXPOST", "--unix-socket", w.state+"/control.sock", "http://home/v1/backup").ok().stdout
	if w.noSecretIn("a backup's content", inside); strings.Contains(inside, strings.TrimSpace(readFile(t, w.state+"/master.key"))) {
		t.Error("a backup holds the home's master key")
	}

	w.do("grant revoke " + grant).ok()
	w.addKey("later", "pat").ok()
	w.do("key rotate --master").ok()
	bea.run("true").fails()
	running := w.start("--key", "later")
	restored := w.restore(file).ok().says("Runs ended: 1", "since the backup works again", "grant.revoked  work  "+grant)
	eventually(t, "run to say so", func() bool { return strings.Contains(running.stderr(), "has been ended") })

	w.do("key list").ok().says("work").neverSays("later")
	w.do("status").ok().neverSays("run_")
	w.do("audit verify").ok()
	w.do("audit").ok().says("backup.started", "applied", "the state was restored from a backup", "backup.restored")
	bea.run("gh api repos/acme/app").ok()

	before := w.elsewhere(keptFolder.FindStringSubmatch(restored.stderr)[1])
	before.run("gh api repos/acme/app", "--key", "later").ok()
	before.do("audit verify").ok()
}

func TestEarlierBackupsRestoreOnANewMachine(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob(fixtures + "format-*/state.backup")
	if len(files) == 0 {
		t.Fatal("there is no fixture")
	}
	w := bareWorld(t)
	master := w.root + "/master"
	check(t, os.WriteFile(master, []byte(strings.Repeat("m", 40)), 0o600))
	for _, file := range files {
		fresh := w.elsewhere(t.TempDir(), "WARDYN_MASTER_KEY_FILE="+master)
		fresh.write("passphrase", "\ufeff"+passphrase+"\r\n")
		fresh.brokerWithInput(readFile(t, file), "restore", "-", "--passphrase-file", "passphrase").ok().says(master).neverSays("from before")
		fresh.hasSecretsOf(filepath.Dir(file))
		fresh.sh("test ! -e " + fresh.state + "/master.key").ok()
	}
}

func TestRestoreMendsARuinedState(t *testing.T) {
	t.Parallel()
	const fixture, ruins = fixtures + "format-1", "these are no longer the bytes of a database"
	w := bareWorld(t)
	w.write("good", readFile(t, fixture+"/state.backup"))
	w.write(w.state+"/state.db", ruins)
	w.write(w.state+"/state.db-wal", ruins)
	w.restore("good").clearError("master.key is missing")
	check(t, os.WriteFile(w.state+"/master.key", []byte(strings.Repeat("m", 40)), 0o600))
	kept := keptFolder.FindStringSubmatch(w.restore("good").ok().says("cannot say what that was").stderr)[1]
	w.hasSecretsOf(fixture)
	if readFile(t, kept+"/state.db") != ruins || readFile(t, kept+"/state.db-wal") != ruins {
		t.Error("the ruins were not kept as they were")
	}
}

// packBackup lays a file out as the docs say, with a master key that sealed nothing.
func packBackup(t *testing.T, format int, database string) string {
	recipient, err := age.NewScryptRecipient(passphrase)
	check(t, err)
	recipient.SetWorkFactor(1)
	var file strings.Builder
	encrypted, err := age.Encrypt(&file, recipient)
	check(t, err)
	packed := gzip.NewWriter(encrypted)
	fmt.Fprintf(packed, `{"format":%d,"master":"%040d"}`+"\n%s", format, 0, database)
	check(t, errors.Join(packed.Close(), encrypted.Close()))
	return file.String()
}

func TestBadBackupsChangeNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	a := w.start()
	good := readFile(t, fixtures+"format-1/state.backup")
	for cause, content := range map[string]string{
		"not a backup":              w.hub.PAT + "\n",
		"damaged or cut short":      good[:len(good)-1],
		"the backup has format 999": packBackup(t, 999, ""),
		"cannot be restored":        packBackup(t, 1, readFile(t, fixtures+"format-1/state.db")),
	} {
		w.write("bad", content)
		w.restore("bad").clearError(cause)
	}
	w.write("good", good)
	w.brokerWithInput("another passphrase", "restore", "good", "--passphrase-stdin").clearError("does not open the backup")
	w.onTerminal("n\r", "restore good").fails().says("revocations too", "nothing was changed")
	w.principal("bea").restore("good").clearError("only the home's operator")

	a.sh("gh api repos/acme/app").ok()
	a.sh("echo " + passphrase + " | wardyn-broker restore good --passphrase-stdin").fails().says("inside a run")
	w.sh("cd "+w.state+"; ls . scratch").ok().neverSays("replaced", "restore\n")
}

func TestBackupsThatAreNotMade(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.backUp("new").clearError("there is no state in")
	bea := w.principal("bea")
	bea.backUp("new").clearError("only the home's operator")
	w.exec("", "curl", "-sS", "-XPOST", "--unix-socket", w.state+"/public.sock", "-H", "Authorization: Bearer "+w.do("principal add cal").line(), "http://home/v1/backup").
		ok().says("only the home's operator")
	w.do("backup new").clearError("no terminal to ask")
	w.brokerWithInput("short", "backup", "new", "--passphrase-stdin").clearError("shorter than 12")
	w.onTerminal(passphrase+"\r"+passphrase+"s\r", "backup new").fails().says("passphrases differ")
	w.backUp(w.state + "/master.key").clearError("already exists")
	w.backUp("none/new").clearError("cannot write none/new")
	w.editState("DELETE FROM audit WHERE seq = 1")
	w.backUp("new").clearError("the audit log does not verify")
	if left := w.sh("ls -A . " + w.state + "/scratch | grep -v : || true").line(); left != "" {
		t.Errorf("left behind: %s", left)
	}
}
