//go:build servers

package e2e

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// TestInstall installs in each way, and does the main job with what was installed.
func TestInstall(t *testing.T) {
	source, err := filepath.Abs("../..")
	check(t, err)

	t.Run("packages", func(t *testing.T) {
		t.Parallel()
		dist := t.TempDir()
		bareWorld(t).in(source).develop("make dist DIST=" + dist)
		t.Run("deb", func(t *testing.T) {
			w := bareWorld(t)
			w.in(dist).sh("sha256sum --check SHA256SUMS").ok().says(".deb: OK", ".tar.gz: OK")
			w.onFreshMachine(source, installation{
				prefix: "/usr", install: "dpkg --install " + dist + "/*.deb; test -z \"$(dpkg --verify wardyn-broker)\"", remove: "dpkg --purge wardyn-broker",
			})
		})
		t.Run("tarball", func(t *testing.T) {
			w := bareWorld(t)
			w.sh("tar -xf " + dist + "/*.tar.gz --strip-components=1; cp install ..").ok()
			checkNotices(t, w.dir)
			w.onFreshMachine(source, installation{
				prefix: "/usr/local", install: "(umask 077; ./install; ./install); mount -t tmpfs none \"$PWD\"", remove: w.root + "/install --uninstall",
			})
		})
	})

	t.Run("clone", func(t *testing.T) {
		t.Parallel()
		w := bareWorld(t)
		w.sh("git config --global safe.directory '*'").ok()
		w.exec("", "git", "clone", "-q", "file://"+source, ".").ok()
		for _, command := range readmesMakeCommands(t) {
			w.develop(command)
		}

		// As under sudo, where there is no Go.
		w.sh(`make install PREFIX=/opt/x DESTDIR='../staged root'; '../staged root/opt/x/bin/wardyn-broker' version`).ok()
		w.sh(`make uninstall PREFIX=/opt/x DESTDIR='../staged root'; test -z "$(find '../staged root' ! -type d)"`).ok()
		w.sh("make install PREFIX=relative").fails().says("give PREFIX as a full path")

		w.sh("find . -mindepth 1 -delete").ok()
		w.onFreshMachine(source, installation{prefix: w.home + "/.local"})
	})
}

// develop runs a build with this machine's Go and its caches. With cold ones it outlasts our usual patience.
func (w *world) develop(script string) {
	w.t.Helper()
	cmd := exec.CommandContext(w.t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = w.dir, append(slices.Clone(w.env), "PATH="+os.Getenv("PATH"))
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOENV"} {
		value, err := exec.Command("go", "env", name).Output()
		check(w.t, err)
		cmd.Env = append(cmd.Env, name+"="+strings.TrimSpace(string(value)))
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		w.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// readmesMakeCommands leaves out those that .ci/run has too, since this test is one of its steps.
func readmesMakeCommands(t *testing.T) (commands []string) {
	ci, err := os.ReadFile("../../.ci/run")
	check(t, err)
	for _, b := range blocksOf(t, "README.md") {
		for line := range strings.Lines(b.script) {
			command, _, _ := strings.Cut(line, "#")
			if command = strings.TrimSpace(command); b.needsSource() && !slices.Contains(strings.Split(string(ci), "\n"), command) {
				commands = append(commands, command)
			}
		}
	}
	return commands
}

// An installation has the commands, for root, that put the broker under prefix and take it away.
type installation struct{ prefix, install, remove string }

// freshMachine runs as root, in mount and process namespaces of its own. All
// that it changes goes to an overlay or a tmpfs, and is gone when it ends.
const freshMachine = `
mount -t tmpfs none "$SCRATCH"
for dir in /usr /etc /var; do
	mkdir -p "$SCRATCH/upper$dir" "$SCRATCH/work$dir"
	mount -t overlay none "$dir" -o "lowerdir=$dir,upperdir=$SCRATCH/upper$dir,workdir=$SCRATCH/work$dir"
done
mount -t tmpfs none "$SOURCE"
users_gh() { command -v gh && cksum "$(command -v gh)" || echo none; }
before=$(users_gh)

eval "$INSTALL"

export HOME="$SCRATCH/home" WARDYN_STATE_DIR= PATH="$PREFIX/bin:$PATH"
test "$(users_gh)" = "$before"
mkdir "$HOME"
cp -R "$CHECKOUT" "$HOME/app"
cp "$GITCONFIG" "$HOME"
chown -R 65534:65534 "$HOME"
cd "$HOME/app"
setpriv --reuid 65534 --regid 65534 --clear-groups sh -exc "$JOB"

if [ -n "$REMOVE" ]; then
	eval "$REMOVE"
	left=$(find "$SCRATCH/upper/usr" -name '*wardyn*' ! -type c) # a device marks a deletion
	test -z "$left" || { echo "left behind: $left"; exit 1; }
fi`

// usersJob is what someone does after installing. Its stdin is the token.
const usersJob = `
test "$(id -u)" != 0
test "$(command -v wardyn-broker)" = "$PREFIX/bin/wardyn-broker"
for file in bash-completion/completions/wardyn-broker 'zsh/*/_wardyn-broker' fish/vendor_completions.d/wardyn-broker.fish \
	wardyn-broker/deploy/apparmor/wardyn-bwrap wardyn-broker/THIRD-PARTY-NOTICES; do
	grep -q wardyn "$PREFIX"/share/$file
done
wardyn-broker key add work --pat-stdin --upstream "$HUB"
wardyn-broker doctor
echo fixed >README.md
wardyn-broker run -- sh -c '` + mainJob + `'
wardyn-broker stop`

// onFreshMachine installs, hides the source, and has a user with no privileges open a pull request.
func (w *world) onFreshMachine(source string, in installation) {
	t := w.t
	t.Helper()
	scratch := w.root + "/machine"
	check(t, os.Mkdir(scratch, 0o755))
	for _, dir := range []string{w.root, filepath.Dir(w.root)} {
		check(t, os.Chmod(dir, 0o755))
	}
	command := slices.Concat([]string{"env", "-i"}, w.env, []string{
		"PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", "SCRATCH=" + scratch, "SOURCE=" + source, "HUB=" + w.hub.URL,
		"CHECKOUT=" + w.clone("acme/app"), "GITCONFIG=" + w.home + "/.gitconfig", "JOB=" + usersJob,
		"PREFIX=" + in.prefix, "INSTALL=" + in.install, "REMOVE=" + in.remove,
		"unshare", "--mount", "--propagation=private", "--pid", "--kill-child", "--mount-proc", "sh", "-ec", freshMachine,
	})
	if os.Geteuid() != 0 {
		command = slices.Insert(command, 0, "sudo", "-n")
	}
	w.exec(w.hub.PAT, command[0], command[1:]...).ok().says("https://github.com/acme/app/pull/1")
	w.hub.api("GET", "repos/acme/app/pulls/1", "").says(`"fix"`, w.hub.rev("acme/app", "fix"))
}

// checkNotices compares the notices with what the linker recorded in each program.
func checkNotices(t *testing.T, prefix string) {
	t.Helper()
	notices, err := os.ReadFile(prefix + "/share/wardyn-broker/THIRD-PARTY-NOTICES")
	check(t, err)
	for _, program := range []string{"wardyn-broker", "wardyn-git-helper", "agent-run", "gh", "upstream/gh"} {
		info, err := buildinfo.ReadFile(prefix + "/libexec/wardyn-broker/" + program)
		check(t, err)
		if program == "upstream/gh" {
			info.Deps = append(info.Deps, &info.Main)
		}
		for _, module := range info.Deps {
			if !strings.Contains(string(notices), fmt.Sprintf("\n%s@%s ", module.Path, module.Version)) {
				t.Errorf("the notices lack %s, which %s links", module.Path, program)
			}
		}
	}
	if strings.Contains(string(notices), "chromedp") {
		t.Error("the notices have a module that only tests use")
	}
}
