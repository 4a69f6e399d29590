package upstream

import "net/http"

// Anywhere returns a transport for requests that carry no key's credential.
// Unless internal is set, it connects to public https addresses only.
func (p *Pool) Anywhere(internal bool) http.RoundTripper {
	if internal {
		return p.bulk
	}
	return router(Link{pool: p}.routePublic)
}
