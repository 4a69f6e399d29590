package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
)

// visitor calls the web page as its script does.
type visitor struct {
	w               *world
	client          *http.Client
	origin, session string
	// header is added to each request. Host goes in the request line's place.
	header http.Header
}

// link runs `ui`, and returns a visitor who has not signed in, and the link's secret.
func (w *world) link() (visitor, string) {
	w.t.Helper()
	origin, link, _ := strings.Cut(w.do("ui --no-browser").line(), "/ui/#link=")
	trusted := x509.NewCertPool()
	pem, _ := os.ReadFile(w.root + "/tls.crt") // only a home that listens has one
	trusted.AppendCertsFromPEM(pem)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, DisableKeepAlives: true}
	// As a browser does, this asks no DNS about a name under localhost.
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, "127.0.0.1"+address[strings.LastIndex(address, ":"):])
	}
	return visitor{w: w, client: &http.Client{Transport: transport}, origin: origin}, link
}

// visit returns a visitor who has signed in by a link.
func (w *world) visit() visitor {
	w.t.Helper()
	v, link := w.link()
	return v.signIn(link)
}

func (v visitor) signIn(credential string) visitor {
	v.w.t.Helper()
	var reply struct{ Session string }
	v.trySignIn(credential).decode(&reply)
	v.session = reply.Session
	return v
}

func (v visitor) trySignIn(credential string) result {
	v.w.t.Helper()
	return v.send("POST", "/ui/sign-in", "credential="+url.QueryEscape(credential))
}

func (v visitor) view(name string) result {
	v.w.t.Helper()
	return v.send("GET", "/ui/view/"+name, "")
}

func (v visitor) do(action, form string) result {
	v.w.t.Helper()
	return v.send("POST", "/ui/do/"+action, form)
}

func (v visitor) holding(session string) visitor {
	v.session = session
	return v
}

func (v visitor) sending(name, value string) visitor {
	v.header = http.Header{name: {value}}
	return v
}

// send returns the body as stdout, and the status line and headers as stderr.
func (v visitor) send(method, path, form string) result {
	t := v.w.t
	t.Helper()
	req, err := http.NewRequest(method, v.origin+path, strings.NewReader(form))
	check(t, err)
	req.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Authorization": {"Bearer " + v.session}}
	for name, values := range v.header {
		req.Header[name] = values
	}
	req.Host = req.Header.Get("Host")
	resp, err := v.client.Do(req)
	check(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	check(t, err)
	var head strings.Builder
	check(t, resp.Header.Write(&head))
	r := result{t: t, command: method + " " + path, stdout: string(body), stderr: resp.Status + "\n" + head.String()}
	if resp.StatusCode != http.StatusOK {
		r.status = resp.StatusCode
	}
	v.w.noSecretIn(r.command, r.output())
	return r.neverSays("Set-Cookie", "Access-Control-Allow")
}

func (r result) answers(status int) result {
	r.t.Helper()
	return r.must(r.status == status, http.StatusText(status))
}

var pageViews = []string{"requests", "runs", "activity", "keys", "grants", "new-grant", "quota"}

// hostileText tries markup, an escape sequence, reordering and an invisible character.
const hostileText = "</span></pre><img src=x onerror=window.owned=1><script>window.owned=1</script>\x1b[2J\u202egnp.exe\u200b"

// pushToCI is refused, with the text in its diff.
func pushToCI(branch, text string) string {
	return "git switch -qC " + branch + " main; cat >>" + workflow + " <<'END'\n" + text + "\nEND\ngit commit -qam ci; git push origin HEAD"
}

func (w *world) stateOf(request string) string {
	w.t.Helper()
	var r struct{ State string }
	w.do("request show --json " + request).decode(&r)
	return r.State
}
