package upstream

import (
	"net/http"
	"testing"

	"golang.org/x/net/http/httpproxy"

	"github.com/wardyn-broker/wardyn-broker/internal/netenv"
)

// Nothing here is dialled: each way is asked for its proxy.
func TestEveryKindOfTrafficHonoursTheProxy(t *testing.T) {
	link := linkTo(t, "github.com", "")
	for noProxy, proxied := range map[string]bool{"other.example": true, "github.com,.githubusercontent.com": false} {
		link.pool.Use(netenv.Settings{Proxy: httpproxy.Config{HTTPSProxy: "http://proxy.example:3128", NoProxy: noProxy}})
		for rawURL, route := range map[string]func(Link, *http.Request) (way, error){
			"https://api.github.com/user":                 Link.routeOwn,
			"https://api.github.com/graphql":              Link.routeOwn,
			"https://uploads.github.com/x":                Link.routeOwn,
			"https://raw.githubusercontent.com/a/b/c/d":   Link.routeOwn,
			"https://github.com/a/b.git/git-receive-pack": Link.routeOwn,
			"https://codeload.github.com/a/b/zip/main":    Link.route,
			"https://objects.githubusercontent.com/x":     Link.route,
		} {
			for _, link.internal = range []bool{true, false} {
				req, _ := http.NewRequest(http.MethodGet, rawURL, nil)
				to, err := route(link, req)
				if err != nil {
					t.Fatal(err)
				}
				got := false
				if to.transport.Proxy != nil {
					proxy, _ := to.transport.Proxy(req)
					got = proxy != nil
				}
				if got != proxied {
					t.Errorf("%s with NO_PROXY=%s: proxied is %v", rawURL, noProxy, got)
				}
			}
		}
	}
}
