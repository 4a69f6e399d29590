package fakehub

import (
	"cmp"
	"maps"
	"strings"
	"time"
)

const controlPath = "/_fakehub"

// controls set up what GitHub's API cannot. README.md describes them.
var controls = map[string]handler{
	"POST /repos": func(c *call) any {
		return c.createRepo(c.ensureAccount(c.in.str("owner"), cmp.Or(c.in.str("owner_type"), kindOrganization)), c.in)
	},
	"POST /repos/{owner}/{repo}/runs": func(c *call) any {
		return c.runJSON(c.addRun(c.repo.workflow(cmp.Or(c.in.str("workflow"), "ci.yml")), c.in))
	},
	"POST /repos/{owner}/{repo}/check-runs": func(c *call) any {
		return c.checkRunJSON(c.addCheckRun(c.suiteOf(c.repo, c.in.str("head_sha"), cmp.Or(c.in.num("app_id"), actionsAppID)), c.in))
	},
	"PUT /repos/{owner}/{repo}/plan":     func(c *call) any { c.repo.freePlan = c.in["plan"] == "free"; return nil },
	"PUT /repos/{owner}/{repo}/outsider": func(c *call) any { c.repo.foreign = true; return nil },
	"PUT /installations/{login}":         (*call).putInstallation,
	"DELETE /installations/{login}": func(c *call) any {
		i := need(c.installationOn(c.apps[0], c.account(c.params.str("login"))))
		c.installations = without(c.installations, i)
		for _, t := range c.tokens {
			t.revoked = t.revoked || t.installation == i
		}
		return nil
	},
	"PUT /token-settings": func(c *call) any {
		if c.in.has("lifetime_seconds") {
			c.tokenLifetime = time.Duration(c.in.num("lifetime_seconds")) * time.Second
		}
		if c.in.has("fail_first_uses") {
			c.tokenDelay = int(c.in.num("fail_first_uses"))
		}
		return nil
	},
	"GET /tokens": func(c *call) any { return media{jsonType, encodeJSON(each(c.tokens, (*token).json))} },
	"POST /tokens/expire": func(c *call) any {
		for _, t := range c.tokens {
			t.expires = c.now()
		}
		return nil
	},
	"POST /faults":   (*call).addFault,
	"PUT /pat":       func(c *call) any { c.patFacts = c.in; return nil },
	"PUT /clock":     (*call).putClock,
	"PUT /network":   (*call).putNetwork,
	"PUT /limits":    (*call).putLimits,
	"GET /limits":    (*call).getLimits,
	"DELETE /limits": func(c *call) any { c.limiter = nil; return nil },
	"DELETE /faults": (*call).dropFaults,
}

func (c *call) serveControl() {
	c.requireUser()
	c.in = c.decodeBody()
	serve := c.match(controls)
	need(serve != nil)
	if c.params.has("repo") {
		c.repo = c.visibleRepo(c.params.str("owner"), c.params.str("repo"))
	}
	c.reply(serve(c))
}

// match returns the handler whose "METHOD /template" fits the request, or nil, and sets c.params.
func (c *call) match(table map[string]handler) handler {
	for pattern, serve := range table {
		c.params = obj{}
		if method, path, _ := strings.Cut(pattern, " /"); method == c.r.Method && matchPath(strings.Split(path, "/"), c.segments(), c.params) {
			return serve
		}
	}
	return nil
}

func (c *call) putInstallation() any {
	i := c.install(c.apps[0], c.ensureAccount(c.params.str("login"), kindOrganization))
	i.repos, i.permissions, i.suspended = nil, broadPermissions(), c.in.flag("suspended")
	if c.in.has("repositories") {
		i.repos = each(c.in.strs("repositories"), func(name string) *repo { return c.visibleRepo(i.account.login, name) })
	}
	if c.in.has("permissions") {
		i.permissions = obj{"metadata": "read"}
		maps.Copy(i.permissions, c.in.obj("permissions"))
	}
	return c.installationJSON(i)
}

func (t *token) json() obj {
	return obj{
		"token": t.secret, "installation_id": t.installation.id, "account": t.installation.account.login,
		"repositories": choose(t.repos == nil, nil, each(t.repos, (*repo).fullName)), "permissions": t.permissions,
		"expires_at": t.expires.UTC().Format(time.RFC3339), "revoked": t.revoked,
	}
}
