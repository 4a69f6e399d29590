package e2e

import (
	"compress/zlib"
	"debug/buildinfo"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// Every test relies on the search, so this one shows that it is not blind.
func TestTheSearchFindsAPlantedCanary(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "app")
	w.run("git ls-remote origin").ok()
	var minted []struct{ Token string }
	w.hub.api("GET", "/_fakehub/tokens", "").decode(&minted)
	appKey, err := os.ReadFile(w.hub.AppKeyFile)
	check(t, err)
	block, _ := pem.Decode(appKey)

	planted := map[string]string{string(block.Bytes): "the App's key"}
	for secret, name := range map[string]string{w.hub.PAT: "the PAT", string(appKey): "the App's key", minted[0].Token: "a minted token"} {
		for _, text := range []string{secret, url.QueryEscape(secret), escapeAll("%%%02X", secret), escapeAll("%%%02x", secret)} {
			planted["a "+text+" b"] = name
		}
		for _, before := range []string{"", "a", "ab", "x-access-token:", "git:", "oauth2:"} {
			standard := base64.StdEncoding.EncodeToString([]byte(before + secret + "?>~"))
			for _, text := range []string{standard, url.QueryEscape(standard), base64.RawURLEncoding.EncodeToString([]byte(before + secret))} {
				planted["Basic "+text] = name
			}
		}
	}
	for text, name := range planted {
		if got := w.hub.secrets.find(text); got != name {
			t.Errorf("the search finds %q in a form of %s: %.60q", got, name, text)
		}
	}

	places := []string{w.dir + "/.git/leak", w.home + "/leak", w.state + "/leak"}
	for _, path := range places {
		check(t, os.WriteFile(path, []byte(w.hub.PAT), 0o600))
		defer os.Remove(path)
	}
	w.alterState("CREATE TABLE leak (token TEXT)")
	w.alterState("INSERT INTO leak VALUES ($1)", minted[0].Token)
	defer os.RemoveAll(w.state)
	defer w.do("stop")
	found, _ := w.hub.secrets.findInFiles(w.root)
	for _, path := range append(places, w.state+"/state.db") {
		if !slices.ContainsFunc(found, func(leak string) bool { return strings.HasPrefix(leak, path) }) {
			t.Errorf("the search misses %s: %q", path, found)
		}
	}
}

// The broker blanks the credential that a request carried, so another one gets through.
func TestTheTapSeesAReplyThatNoOnePrints(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "app")
	if program, err := buildinfo.ReadFile(homeProgram); err != nil || !slices.Contains(program.Settings, debug.BuildSetting{Key: "-tags", Value: "tap"}) {
		t.Skip("this home has no tap")
	}
	w.hub.api("POST", "repos/acme/app/issues", `{"title":"`+w.hub.PAT+`"}`)
	w.run("gh api --silent repos/acme/app/issues/1").ok()
	w.do("stop").ok()
	if found := w.hub.secrets.findInReplies(w.replies); len(found) != 1 || !strings.Contains(found[0], "/issues/1") {
		t.Errorf("the search finds %q", found)
	}
	check(t, os.Remove(w.replies))
}

// echo makes the forge repeat the credential of each request for path, in one place.
func (h *hub) echo(place, path string) {
	h.t.Helper()
	h.api("POST", "/_fakehub/faults", fmt.Sprintf(`{"kind":"echo","in":%q,"path":%q,"count":1000}`, place, path))
}

// echoed is the control: all that a client with no broker is told, uncompressed.
func (h *hub) echoed(path string) string {
	h.t.Helper()
	req, err := http.NewRequest(http.MethodPost, h.URL+path, nil)
	check(h.t, err)
	req.Header.Set("Authorization", "token "+h.PAT)
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body := io.Reader(resp.Body)
	if resp.Header.Get("Content-Encoding") == "deflate" {
		body, err = zlib.NewReader(body)
		check(h.t, err)
	}
	text, err := io.ReadAll(body)
	check(h.t, err)
	return fmt.Sprint(resp.Header, string(text))
}

// The harness searches each output, and at the end the logs and the state.
func TestEchoedCredentialIsBlanked(t *testing.T) {
	eachKey(t, func(t *testing.T, w *world) {
		const blanked = "********************"
		w.hub.api("POST", "repos/acme/app/issues", `{"title":"one"}`)
		a := w.start()
		// The replies whole, as an agent can take them.
		const ask = gatedCurl + `set +e
ask -D - $api/repos/acme/app/issues/1 $api/repos/acme/app/issues
ask -D - -H 'Range: bytes=0-' $api/repos/acme/app/issues/1
ask -D - $api/repos/acme/app/issues/1/comments -d '{"body":"b"}'
ask -D - $api/graphql -d '{"query":"{rateLimit{cost}}"}'
git ls-remote origin`
		for place, shows := range map[string]string{
			"headers": blanked, "body": blanked, "gzip": blanked, "error": blanked, "garbage": blanked,
			"redirect": "seen=", "deflate": "not asked for",
		} {
			for _, path := range []string{"*/issues*", "/api/graphql", "*/info/refs"} {
				w.hub.echo(place, path)
			}
			if w.hub.secrets.find(w.hub.echoed("/api/graphql")) == "" {
				t.Errorf("%s: the forge echoes nothing", place)
			}
			a.sh(strings.Replace(ask, "-o /dev/null ", "", 1)).says(shows)
			w.hub.api("DELETE", "/_fakehub/faults", "")
		}

		w.hub.echo("surplus", "*/issues/1")
		a.sh(gatedCurl + "ask $api/repos/acme/app/issues/1").ok()
		eventually(t, "the home to log it", func() bool { return w.sh("grep -q Unsolicited "+w.state+"/home.log").status == 0 })

		w.hub.echo("side-band", "*/git-receive-pack")
		a.sh("git push origin HEAD:refs/heads/fix").says("remote: echo Basic " + blanked)

		// What the home asks for itself ends in errors, and in its log.
		w.hub.echo("error", "*")
		w.addKey("other", "pat").fails()
		w.run("true", "--repo", "acme/secret").fails()
		w.do("doctor").fails()
		a.end()
		w.hub.api("DELETE", "/_fakehub/faults", "")
		w.do("audit --json").ok().says(blanked)
	})
}
