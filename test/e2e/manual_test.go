package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A block is a fenced block of shell commands in the manual.
type block struct {
	// where is the word after "sh" on the fence: none for the host, "start" for
	// the command that opens a sandbox, and "sandbox" for those typed into it.
	where, script string
	// shows has lines of the output, if a block of text follows. An ellipsis stands for the rest of a line.
	shows string
}

var (
	fencedBlock = regexp.MustCompile("(?ms)^```sh ?(\\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?")
	requestID   = regexp.MustCompile(`req_\w+`)
)

func blocksOf(t *testing.T, page string) (blocks []block) {
	t.Helper()
	text, err := os.ReadFile("../../" + page)
	check(t, err)
	for _, match := range fencedBlock.FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, block{match[1], match[2], match[3]})
	}
	return blocks
}

// needsSource is true of the blocks that TestInstall runs, in a clone.
func (b block) needsSource() bool { return strings.HasPrefix(b.script, "make ") }

func TestReadme(t *testing.T) {
	t.Parallel()
	w := readersWorld(t)
	w.follow(slices.DeleteFunc(blocksOf(t, "README.md"), block.needsSource))
	w.hub.api("GET", "repos/acme/app/pulls/1", "").says("By the agent")
}

func TestGettingStarted(t *testing.T) {
	t.Parallel()
	w := readersWorld(t)
	w.follow(blocksOf(t, "docs/getting-started.md"))

	w.hub.api("GET", "repos/acme/app/pulls/1", "").says("Say hello", `"closed"`)
	if w.hub.rev("acme/app", "refs/pull/1/head:CODEOWNERS") == "" || w.hub.rev("acme/app", "try-wardyn") != "" {
		t.Error("want the approved push in the pull request, and its branch deleted")
	}
	w.hub.api("GET", "repos/acme/app/pulls/3", "").says("By the agent")
}

// readersWorld is where the manual's commands work as they are written:
// fakehub answers for github.com, gh is logged in, and claude opens a pull request.
func readersWorld(t *testing.T) *world {
	w := bareWorld(t)
	bin := w.root + "/prefix/bin"
	w.write(bin+"/claude", `#!/bin/sh -e
		git switch -c "agent-$(git branch | wc -l)"; git commit --allow-empty -m 'By the agent'; git push -u origin HEAD; gh pr create --fill`)
	check(t, os.Chmod(bin+"/claude", 0o755))
	check(t, os.Symlink(binDir+"/wardyn-broker", bin+"/wardyn-broker"))
	w.write(w.home+"/.config/gh/hosts.yml", "github.com:\n  user: acme-admin\n  oauth_token: "+w.hub.PAT+"\n")
	w.write(w.home+"/.config/gh/config.yml", "version: 1\n")
	return w.in(w.clone("acme/app")).with(t,
		"PATH="+bin+":/usr/bin:/bin", "BROWSER=true", "https_proxy="+w.hub.URL, "SSL_CERT_FILE="+w.hub.dir+"/ca.pem")
}

// follow types each block as a reader would, with the ID of the last refusal in
// place of the manual's. A block must succeed, unless it shows a refusal.
func (w *world) follow(blocks []block) {
	w.t.Helper()
	var sandbox *agent
	var request string
	for _, b := range blocks {
		var r result
		switch script := requestID.ReplaceAllString(b.script, request); b.where {
		case "start":
			flags, shell, _ := strings.Cut(strings.TrimPrefix(script, "wardyn-broker run"), " -- ")
			sandbox = w.startShell(strings.TrimSpace(shell), strings.Fields(flags)...)
			continue
		case "sandbox":
			r = sandbox.sh(script)
		default:
			r = w.sh(script)
			w.noSecretIn(script, r.output())
		}
		if strings.Contains(b.shows, "wardyn: refused") {
			request = r.fails().request()
		} else {
			r.ok()
		}
		for line := range strings.Lines(requestID.ReplaceAllString(b.shows, request)) {
			r.says(strings.TrimSuffix(strings.TrimSpace(line), "…"))
		}
	}
}
