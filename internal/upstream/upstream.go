// Package upstream holds the home's connections to forges, shared by all runs.
package upstream

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/wardyn-broker/wardyn-broker/internal/site"
	"github.com/wardyn-broker/wardyn-broker/internal/upstream/cache"
	"github.com/wardyn-broker/wardyn-broker/internal/upstream/quota"
	"github.com/wardyn-broker/wardyn-broker/internal/version"
)

const maxRedirects = 5

// Pool keeps connections warm. It honours HTTPS_PROXY and the system's CAs.
type Pool struct {
	api *http.Transport
	// bulk speaks HTTP/1.1, since HTTP/2's one shared connection throttles packs.
	bulk *http.Transport
	// public is bulk, but connects to public addresses only.
	public *http.Transport
	quota  *quota.Pools
	cache  *cache.Cache
}

// NewPool returns a pool with no connections yet.
func NewPool() *Pool {
	dialer := net.Dialer{Timeout: 15 * time.Second}
	guarded := dialer
	guarded.Control = onlyPublic
	p := &Pool{api: newTransport(&dialer), bulk: newTransport(&dialer), public: newTransport(&guarded), quota: quota.New(), cache: cache.New()}
	p.api.ForceAttemptHTTP2 = true
	p.api.HTTP2 = &http.HTTP2Config{SendPingTimeout: 30 * time.Second}
	p.api.ResponseHeaderTimeout = time.Minute
	p.public.Proxy = nil
	return p
}

func newTransport(dialer *net.Dialer) *http.Transport {
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           dialer.DialContext,
		MaxIdleConnsPerHost:   128,
		IdleConnTimeout:       90 * time.Second,
		TLSHandshakeTimeout:   15 * time.Second,
		ResponseHeaderTimeout: 10 * time.Minute,
		ReadBufferSize:        32 << 10,
		WriteBufferSize:       32 << 10,
	}
}

// Link is the pool as one key may use it.
type Link struct {
	pool *Pool
	Site site.Site
	// internal lets the forge's own hosts have addresses that are not public.
	internal bool
}

// To returns the link to the forge at s. Unless internal is set, it connects
// to public addresses only, whatever the forge's name resolves to.
func (p *Pool) To(s site.Site, internal bool) Link { return Link{p, s, internal} }

// Spender is who sends a request, and at whose cost.
type Spender struct {
	// Account is the user or installation at the forge whose quota is spent,
	// and Consumer is who has a share of that.
	Account, Consumer string
	cache.Reader
}

// Send answers req from the cache, or by send within the spender's share of the quota.
func (l Link) Send(by Spender, service site.Service, req *http.Request, send cache.Sender) (*http.Response, error) {
	return l.pool.cache.Send(by.Reader, req, func(req *http.Request) (*http.Response, error) {
		return l.pool.quota.Send(l.Site.URL(site.Git)+" "+by.Account, by.Consumer, service, req, send)
	})
}

// RoundTrip reaches the link's own forge and nothing else, so req may carry a
// credential. It sets a User-Agent if req has none.
func (l Link) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Header.Get("User-Agent") == "" {
		req.Header.Set("User-Agent", "wardyn-broker/"+version.Version)
	}
	return router(l.routeOwn).RoundTrip(req)
}

func (l Link) routeOwn(req *http.Request) (*http.Transport, error) {
	switch service, _, own := l.Site.LocateUpstream(req.URL.String()); {
	case !own:
		return nil, fmt.Errorf("%s is not one of this key's hosts", req.URL.Host)
	case !l.internal:
		return l.routePublic(req)
	case service == site.REST || service == site.GraphQL:
		return l.pool.api, nil
	default:
		return l.pool.bulk, nil
	}
}

// Download implements that method of policy.Forge.
func (l Link) Download(req *http.Request) (*http.Response, error) {
	client := http.Client{
		Transport: router(l.route),
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			next.Header.Del("Referer") // it would be the signed URL
			if len(earlier) > maxRedirects {
				return errors.New("too many redirects")
			}
			return nil
		},
	}
	resp, err := client.Do(req)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = fmt.Errorf("download: %w", withURL.Err)
		if strings.Contains(err.Error(), "Location header") {
			err = errors.New("download: the redirect is malformed")
		}
	}
	return resp, err
}

// router picks the transport for a request, or refuses it.
type router func(*http.Request) (*http.Transport, error)

func (route router) RoundTrip(req *http.Request) (*http.Response, error) {
	transport, err := route(req)
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	return transport.RoundTrip(req)
}

// route is the router for downloads.
func (l Link) route(req *http.Request) (*http.Transport, error) {
	_, _, own := l.Site.LocateUpstream(req.URL.String())
	// An enterprise server hands downloads to its subdomains, on its own network.
	subdomain := req.URL.Scheme == "https" && strings.HasSuffix(strings.ToLower(req.URL.Host), "."+strings.TrimPrefix(l.Site.URL(site.Git), "https://"))
	if l.internal && (own || subdomain) {
		return l.pool.bulk, nil
	}
	return l.routePublic(req)
}

func (l Link) routePublic(req *http.Request) (*http.Transport, error) {
	if !MayBePublic(req.URL) {
		return nil, ErrNotPublic
	}
	// Behind a proxy it is the proxy that resolves names and guards the network.
	if proxy, err := l.pool.bulk.Proxy(req); proxy != nil || err != nil {
		return l.pool.bulk, err
	}
	return l.pool.public, nil
}
