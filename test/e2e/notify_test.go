package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// oddFile is a protected path that reads as markup, a mention, a link, an escape and a command.
const oddFile = `.github/workflows/<!channel> <b>@here www.example.com \074 $(touch pwned) &.yml`

// pushOddFile is refused, and files a request.
func pushOddFile(branch string) string {
	return fmt.Sprintf("git switch -qc %s origin/main; echo x >'%s'; git add .; git commit -qm odd; git push origin %[1]s", branch, oddFile)
}

func (w *world) program(path, script string) string {
	w.t.Helper()
	w.write(path, "#!/bin/sh\n"+script+"\n")
	check(w.t, os.Chmod(path, 0o755))
	return path
}

// fileWith waits until the file holds text, and returns all of it.
func (w *world) fileWith(path, text string) result {
	w.t.Helper()
	var content []byte
	eventually(w.t, text+" in "+path, func() bool {
		content, _ = os.ReadFile(path)
		return strings.Contains(string(content), text)
	})
	return result{t: w.t, command: path, stdout: string(content)}
}

func (r result) saysOnce(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		r.must(strings.Count(r.output(), text) == 1, text+" once")
	}
	return r
}

// inbox is a webhook that writes each message to a line of a file.
type inbox struct {
	url, file string
	status    atomic.Int32
}

const webhookSecret = "T000/B000/s3cr3tpath"

func (w *world) startWebhook() *inbox {
	log, err := os.CreateTemp(w.root, "webhook")
	check(w.t, err)
	h := &inbox{file: log.Name()}
	h.status.Store(http.StatusOK)
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/"+webhookSecret && r.Header.Get("Content-Type") == "application/json" {
			mu.Lock()
			fmt.Fprintf(log, "%s\n", body)
			mu.Unlock()
		}
		http.Error(rw, r.URL.Path, int(h.status.Load()))
	}))
	w.t.Cleanup(func() { server.Close(); log.Close() })
	h.url = server.URL + "/" + webhookSecret
	return h
}

func TestDesktopNotification(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	shown := w.root + "/shown"
	w.program(w.dir+"/.git/bin/notify-send", "touch "+w.root+"/planted")
	w.program(w.root+"/good/notify-send", `printf '[%s]' "$@" >>`+shown)
	w.program(w.root+"/broken/notify-send", "echo tried >"+w.root+"/tried; exit 3")
	desktop := func(dir string, env ...string) *agent {
		return w.with(t, append(env, "PATH="+w.dir+"/.git/bin:"+w.root+dir+":/usr/bin:/bin")...).start()
	}
	noScreen, optedOut := desktop("/good"), desktop("/good", "DISPLAY=none", "WARDYN_NOTIFY_DESKTOP=0")
	a := desktop("/good", "DISPLAY=none")
	unseen := []string{noScreen.sh(pushOddFile("a")).request(), optedOut.sh(pushOddFile("b")).request()}

	first := a.sh(pushOddFile("c")).request()
	w.fileWith(shown, "show "+first).says("[--app-name=Wardyn][--][Wardyn: ", "(ci-config)", "&lt;b&gt;@here", `\\074 $(touch pwned) &amp;`).neverSays("<", ` \074`)
	a.sh("git push origin c").refused("ci-config")
	second := a.sh("wardyn-broker run -- git push origin c:d").request()
	w.fileWith(shown, "show "+second).saysOnce("show "+first, "show "+second).neverSays(unseen...)

	failing := desktop("/broken", "DISPLAY=none")
	failing.sh("git push origin c").refused("ci-config")
	w.fileWith(w.root+"/tried", "tried")
	check(t, os.Remove(w.root+"/tried"))
	failing.sh("git push origin c:e").refused("ci-config")
	w.fileWith(w.root+"/tried", "tried") // so the first try is over
	failing.end()
	w.fileWith(failing.log, "").says("a desktop notification was not shown: notify-send failed: exit status 3")
	if _, err := os.Stat(w.root + "/planted"); err == nil || failing.cmd.ProcessState.ExitCode() != 0 {
		t.Errorf("the checkout's notify-send ran, or the run failed: %v", failing.cmd.ProcessState)
	}
}

func TestFollowRequests(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	follow := func(as *world, flags ...string) string {
		out, err := os.CreateTemp(w.root, "follow")
		check(t, err)
		defer out.Close()
		cmd := as.command(filepath.Join(binDir, "wardyn-broker"), append([]string{"request", "list", "--follow"}, flags...)...)
		cmd.Stdout = out
		check(t, cmd.Start())
		t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
		return out.Name()
	}
	bea := w.principal("bea")
	w.grant("--key work --to bea --repo acme/app")
	before := w.start().sh(pushOddFile("a")).request()
	asText, asJSON, beas := follow(w), follow(w, "--json"), follow(bea)
	w.fileWith(asText, before)
	after := bea.start().sh(pushOddFile("b")).request()

	w.fileWith(asText, after).saysOnce(before+"\tpending", after+"\tpending")
	w.fileWith(beas, after).neverSays(before)
	lines := json.NewDecoder(strings.NewReader(w.fileWith(asJSON, after).stdout))
	for _, want := range []string{before, after} {
		var got stepUpRequest
		if check(t, lines.Decode(&got)); got.ID != want {
			t.Errorf("--json printed %s, want %s", got.ID, want)
		}
	}
	w.do("request list --follow --all").clearError("waiting requests only")
	w.signedIn("wdp_wrong").do("request list --follow").clearError("does not accept")
}

func TestWebhookAndCommand(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	hook, told := w.startWebhook(), w.root+"/told"
	w.write(w.root+"/hooks/slack.url", "\ufeff"+hook.url+"\r\n")
	w.do("notify add slack --webhook-file ../hooks/slack.url").ok()
	w.run("true", "--mount", w.root+"/hooks").clearError("must stay secret")
	pager := w.program(w.root+"/pager", `{ printf '%s|' "$@" "$WARDYN_NOTIFY_TITLE" "$WARDYN_NOTIFY_BODY"; cat; echo end; } >>`+told)
	w.broker("notify", "add", "pager", "--", pager, "--urgent").ok()

	a := w.with(t, "SLACK_URL="+hook.url).start()
	a.sh("env; wardyn-broker status --json; wardyn-broker notify list || true").ok().neverSays(webhookSecret, "slack")
	request := a.sh(pushOddFile("a") + " || git push origin a").request()
	var message struct {
		Text   string
		Blocks []struct{ Text struct{ Type, Text string } }
	}
	w.fileWith(hook.file, request).decode(&message)
	if quoted := message.Blocks[1].Text; quoted.Type != "plain_text" || !strings.Contains(quoted.Text, "&lt;!channel&gt;") ||
		strings.Contains(message.Text, "example") || !strings.Contains(message.Text, "request show "+request) {
		t.Errorf("the webhook got %+v", message)
	}
	w.fileWith(told, "end").says("--urgent|Wardyn: ", "$(touch pwned)", `[{"id":"`+request)

	hook.status.Store(http.StatusNotFound)
	lost := a.sh("git push origin a:b").request()
	eventually(t, "status to warn", func() bool {
		return strings.Contains(w.do("status").stdout, "notifier slack is failing: the webhook answered 404")
	})
	w.do("notify test slack").neverSays(webhookSecret).clearError("answered 404")
	w.do("notify list").ok().says("slack\twebhook\tfailed", "pager\t"+pager+"\tok")
	hook.status.Store(http.StatusOK)
	w.do("notify test slack").ok()
	w.do("status").ok().neverSays("failing")
	w.fileWith(hook.file, lost).saysOnce(`\nSee it with: wardyn-broker request show `+request, `\nSee it with: wardyn-broker request show `+lost)
	for _, shown := range []string{"notify list --json", "audit --json"} {
		w.do(shown).ok().says("slack").neverSays(webhookSecret)
	}
	w.sh("grep -rlaF " + webhookSecret + " " + w.state).fails()

	began := time.Now()
	a.sh("for i in $(seq 7); do git push -q origin a:flood$i || true; done").ok()
	w.do("stop").ok() // it waits for the messages under way
	if sent := strings.Count(w.fileWith(told, "").stdout, "end\n"); sent > 6+int(time.Since(began)/(30*time.Second)) {
		t.Errorf("9 requests made %d messages", sent)
	}
}

func TestNotifiersThatAreRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	hook, bea := w.startWebhook(), w.principal("bea")
	bea.do("notify add mine -- true").clearError("only the home's operator")
	bea.brokerWithInput(hook.url, "notify", "add", "mine", "--webhook-stdin").clearError("not a public one")
	for _, misplaced := range []string{"notify add slack ", "notify add slack -- ", "notify add slack --webhook-file ", "notify test "} {
		w.do(misplaced + hook.url).fails().neverSays(webhookSecret)
	}
	w.brokerWithInput("ftp://127.0.0.1/x", "notify", "add", "slack", "--webhook-stdin").clearError("not an https URL")
	w.brokerWithInput(hook.url, "notify", "add", "Slack", "--webhook-stdin").ok()
	w.do("notify add slack -- true").clearError("already a notifier")
	bea.do("notify list").ok().neverSays("slack")
	bea.do("notify remove slack").clearError("no notifier called slack")

	w.do("notify add mine -- " + w.program(w.dir+"/tell.sh", "true")).ok()
	w.run("true").clearError("the agent could rewrite")
	w.do("notify remove mine").ok()
	w.run("true").ok()
}
