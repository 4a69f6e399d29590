// Package graphql judges and confines requests to GitHub's GraphQL API.
//
// A request is parsed into a plan (document.go) and expanded with its
// variables into a tree of fields (expand.go). What it names is looked up
// (targets.go), and a survey walks the tree with the table in types.txt
// (survey.go). The tree is what is printed and forwarded (print.go), and what
// the reply is confined by (confine.go, reply.go).
package graphql

import (
	"bytes"
	"context"
	"crypto/cipher"
	"fmt"
	"io"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/wardyn-broker/wardyn-broker/internal/github/guard"
	"github.com/wardyn-broker/wardyn-broker/internal/github/lookup"
	"github.com/wardyn-broker/wardyn-broker/internal/github/wire"
	"github.com/wardyn-broker/wardyn-broker/internal/policy"
	"github.com/wardyn-broker/wardyn-broker/internal/site"
	"github.com/wardyn-broker/wardyn-broker/internal/upstream/quota"
)

const (
	cachedPlans   = 256
	cachedNodes   = 50_000
	cachedSchemas = 64
	// maxCached is the largest document, and the largest introspection reply, that is cached.
	maxCached = 16 << 10
)

// Provider serves one key's traffic.
type Provider struct {
	lookup  *lookup.Client
	guard   *guard.Guard
	plans   *lru.Cache[source, *plan]
	fixed   *lru.Cache[string, fixedNode]
	schemas *lru.Cache[string, cachedSchema]
	cursors cipher.AEAD
}

// A cachedSchema is the reply to a query that only introspects.
type cachedSchema struct {
	header http.Header
	body   []byte
	read   time.Time
}

// New returns the provider for the key that l belongs to. cursorKey is a
// secret of that key's own.
func New(l *lookup.Client, g *guard.Guard, cursorKey [32]byte) *Provider {
	p := &Provider{lookup: l, guard: g, cursors: newCursorCipher(cursorKey)}
	// lru.New fails only for a size below 1.
	p.plans, _ = lru.New[source, *plan](cachedPlans)
	p.fixed, _ = lru.New[string, fixedNode](cachedNodes)
	p.schemas, _ = lru.New[string, cachedSchema](cachedSchemas)
	return p
}

// Open implements policy.Provider.
func (p *Provider) Open(r *http.Request, s *policy.Session) policy.Exchange {
	return newExchange(p, r, s)
}

func (p *Provider) planFor(src source) (*plan, error) {
	if cached, ok := p.plans.Get(src); ok {
		return cached, nil
	}
	made, err := newPlan(src)
	if err == nil && len(src.text) <= maxCached {
		p.plans.Add(src, made)
	}
	return made, err
}

// An answer is GitHub's reply, not yet confined. Its body is a JSON object.
type answer struct {
	status int
	header http.Header
	body   *value
	// limited is set if a rate limit kept GitHub from answering.
	limited error
}

func (p *Provider) post(ctx context.Context, s *policy.Session, repo string, header http.Header, body []byte) (*answer, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.lookup.Site.URL(site.GraphQL), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = header
	req.Header.Set("Content-Type", "application/json")
	resp, err := s.Forge.Do(req, repo)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	limited := quota.TurnedAway(site.GraphQL, resp)
	raw, err := io.ReadAll(io.LimitReader(resp.Body, maxReply+1))
	switch {
	case err != nil:
		return nil, err
	case resp.StatusCode == http.StatusUnauthorized:
		return nil, wire.ErrKeyRejected
	case len(raw) > maxReply:
		return nil, policy.Refuse(policy.RuleLimit, "GitHub's answer is larger than %d MiB; ask for less at a time", maxReply>>20)
	}
	a := &answer{status: resp.StatusCode, header: wire.ReplyHeader(resp.Header), limited: limited}
	a.header.Del("Etag") // it is a digest of the unconfined body
	a.body, err = parseValue(raw)
	switch isObject := err == nil && a.body.kind == '{'; {
	case a.status >= http.StatusBadRequest && !isObject:
		a.body = jsonObject(jsonString(http.StatusText(a.status)).as("message"))
	case a.status < http.StatusBadRequest && (a.status != http.StatusOK || !isObject):
		return nil, fmt.Errorf("GitHub answered %d without a GraphQL reply", a.status)
	}
	return a, nil
}
