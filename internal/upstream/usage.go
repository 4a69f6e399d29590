package upstream

import (
	"github.com/wardyn-broker/wardyn-broker/internal/site"
	"github.com/wardyn-broker/wardyn-broker/internal/upstream/quota"
)

// Usage lists the budgets that Meter has seen spent at the forge at s, by any key.
func (p *Pool) Usage(s site.Site) []quota.Usage { return p.quota.Usage(s.URL(site.Git) + " ") }
