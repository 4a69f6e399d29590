package fakehub

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/vektah/gqlparser/v2/ast"
)

// documentedLimits are github.com's, under the names that the control takes.
func documentedLimits() map[string]int64 {
	return map[string]int64{
		"core": 5000, "graphql": 5000, "window_seconds": 3600, "search": 30, "code_search": 10,
		"concurrent": 100, "rest_points": 900, "graphql_points": 2000, "writes_per_minute": 80, "writes_per_hour": 500,
	}
}

// limiter enforces rate limits. A hub has none until a control turns them on.
type limiter struct {
	limits map[string]int64
	// The maps' keys start with the payer: an installation or a user.
	budgets  map[string]*budget
	recent   map[string][]time.Time // a time for each point of a secondary limit
	inFlight map[string]int64
	hits     map[string]int
}

// budget is one window of a primary limit.
type budget struct {
	limit, used int64
	reset       time.Time
}

func init() {
	handle(routes{
		"rate-limit/get": func(c *call) any {
			if c.limiter == nil {
				panic(refusal(http.StatusNotFound, "Rate limiting is not enabled."))
			}
			resources := obj{}
			for _, name := range []string{"core", "graphql", "search", "code_search"} {
				resources[name] = c.budget(name).json()
			}
			return obj{"resources": resources, "rate": resources["core"]}
		},
	})
}

func (c *call) putLimits() any {
	limits := documentedLimits()
	for name := range c.in {
		if _, known := limits[name]; !known {
			panic(unprocessable("there is no limit called %s", name))
		}
		limits[name] = c.in.num(name)
	}
	c.limiter = &limiter{limits, map[string]*budget{}, map[string][]time.Time{}, map[string]int64{}, map[string]int{}}
	return nil
}

func (c *call) getLimits() any {
	l, total := need(c.limiter), 0
	for _, n := range l.hits {
		total += n
	}
	return obj{"limits": l.limits, "hits": total, "hits_by_limit": l.hits}
}

func (c *call) payer() string {
	switch {
	case c.token != nil:
		return "installation ID " + itoa(c.token.installation.id)
	case c.viewer != nil:
		return "user " + c.viewer.login
	default:
		return choose(c.asApp, "the App", "anonymous callers")
	}
}

// takeOff counts the request as in flight. The hub is locked for both takeOff and land.
func (c *call) takeOff() (land func()) {
	l := c.limiter
	if l == nil || strings.HasPrefix(c.r.URL.Path, controlPath) {
		return func() {}
	}
	l.inFlight[c.payer()]++
	return func() { l.inFlight[c.payer()]-- }
}

// usage is what one request asks of the limits.
type usage struct {
	resource, endpoint string
	cost               int64
	write, creates     bool
}

func (c *call) restUsage(endpoint string) usage {
	u := usage{resource: "core", endpoint: endpoint, cost: 1, write: !c.reads(), creates: c.r.Method == http.MethodPost && !c.asApp}
	switch {
	case c.path == "/rate_limit":
		u.cost = 0
	case c.path == "/search/code":
		u.resource = "code_search"
	case strings.HasPrefix(c.path, "/search/"):
		u.resource = "search"
	}
	return u
}

// graphQLUsage takes a nil operation for a document that is not valid.
func graphQLUsage(operation *ast.OperationDefinition, variables obj) usage {
	u := usage{resource: "graphql", endpoint: "graphql", cost: 1}
	if operation != nil {
		u.cost = max(1, (connectionRequests(operation.SelectionSet, variables)+50)/100)
		u.write = operation.Operation == ast.Mutation
		u.creates = u.write
	}
	return u
}

// connectionRequests counts the requests that would fill every connection, if
// each page were full. GitHub charges a point for a hundred of them.
func connectionRequests(selections ast.SelectionSet, variables obj) (n int64) {
	for _, selection := range selections {
		switch s := selection.(type) {
		case *ast.InlineFragment:
			n += connectionRequests(s.SelectionSet, variables)
		case *ast.FragmentSpread:
			n += connectionRequests(s.Definition.SelectionSet, variables)
		case *ast.Field:
			args, below := obj(s.ArgumentMap(variables)), connectionRequests(s.SelectionSet, variables)
			page := max(args.num("first"), args.num("last"))
			n += choose(page > 0, 1+page*below, below)
		}
	}
	return n
}

// meter sets the headers that every API reply has, and counts the request. It
// returns the failure for a primary limit, which the two APIs send differently.
func (c *call) meter(u usage) *failure {
	c.w.Header().Set("X-GitHub-Media-Type", "github.v3; format=json")
	if c.viewer == c.admin {
		c.describePAT()
	}
	if c.limiter == nil {
		return nil
	}
	c.usage = u
	c.charge(0)
	if b := c.budget(u.resource); u.cost > 0 && b.used >= b.limit {
		c.limiter.hits[u.resource]++
		return &failure{status: http.StatusForbidden, kind: "RATE_LIMITED", message: "API rate limit exceeded for " + c.payer() + "."}
	}
	if c.limiter.inFlight[c.payer()] > c.limiter.limits["concurrent"] {
		c.slowDown("concurrent", time.Minute)
	}
	c.count(choose(u.resource == "graphql", "graphql_points", "rest_points"), u.endpoint, choose(u.write, 5, 1), time.Minute)
	if u.creates {
		c.count("writes_per_minute", "", 1, time.Minute)
		c.count("writes_per_hour", "", 1, time.Hour)
	}
	c.charge(u.cost)
	return nil
}

// count adds points to a secondary limit, whose window slides.
func (c *call) count(limit, endpoint string, points int, span time.Duration) {
	key, now := c.payer()+" "+limit+" "+endpoint, time.Now()
	times := slices.DeleteFunc(c.limiter.recent[key], func(t time.Time) bool { return now.Sub(t) >= span })
	c.limiter.recent[key] = times
	times = append(times, slices.Repeat([]time.Time{now}, points)...)
	if over := len(times) - int(c.limiter.limits[limit]); over > 0 {
		c.slowDown(limit, times[over-1].Add(span).Sub(now))
	}
	c.limiter.recent[key] = times
}

func (c *call) slowDown(limit string, wait time.Duration) {
	c.limiter.hits[limit]++
	c.w.Header().Set("Retry-After", itoa(int64((wait+time.Second-1)/time.Second)))
	panic(refusal(http.StatusForbidden, "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."))
}

// charge takes points from the request's budget, and reports it in the headers.
func (c *call) charge(points int64) {
	if c.limiter == nil {
		return
	}
	b := c.budget(c.usage.resource)
	b.used += points
	c.w.Header().Set("X-RateLimit-Resource", c.usage.resource)
	for name, value := range b.json() {
		c.w.Header().Set("X-RateLimit-"+name, itoa(value))
	}
}

// budget returns the caller's current window, which starts with its first use.
func (c *call) budget(resource string) *budget {
	l, key, now := c.limiter, c.payer()+" "+resource, c.now()
	if b := l.budgets[key]; b == nil || !now.Before(b.reset) {
		seconds := l.limits["window_seconds"]
		if strings.HasSuffix(resource, "search") {
			seconds = min(seconds, 60)
		}
		l.budgets[key] = &budget{limit: l.limits[resource], reset: time.Unix(now.Unix()+seconds, 0).UTC()}
	}
	return l.budgets[key]
}

func (b *budget) json() map[string]int64 {
	return map[string]int64{"limit": b.limit, "used": b.used, "remaining": max(b.limit-b.used, 0), "reset": b.reset.Unix()}
}

// rateLimitField is GraphQL's view of the budget: null while limits are off.
func (c *call) rateLimitField(obj) any {
	if c.limiter == nil {
		return nil
	}
	b := c.budget("graphql")
	return obj{"limit": b.limit, "cost": c.usage.cost, "used": b.used, "remaining": b.json()["remaining"], "resetAt": b.reset}
}
