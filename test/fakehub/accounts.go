package fakehub

import (
	"net/url"
	"strings"
)

const (
	kindUser         = "User"
	kindOrganization = "Organization"
	kindBot          = "Bot"
)

type account struct {
	entity
	login, kind string
}

func (h *Hub) addAccount(login, kind string) *account {
	a := enroll(h, choose(kind == kindBot, "BOT", kind[:1]), nil, &account{login: login, kind: kind})
	h.accounts = append(h.accounts, a)
	return a
}

func (h *Hub) account(login string) *account {
	return find(h.accounts, func(a *account) bool { return strings.EqualFold(a.login, login) })
}

// ensureAccount returns an account, and makes it if it is new.
func (h *Hub) ensureAccount(login, kind string) *account {
	if a := h.account(login); a != nil {
		return a
	}
	return h.addAccount(validName(login), kind)
}

func (h *Hub) accountsOfKind(kind string) []*account {
	return where(h.accounts, func(a *account) bool { return a.kind == kind })
}

// is reports whether a filter names the account, in any of GitHub's spellings.
func (c *call) is(a *account, name string) bool {
	slug, isApp := strings.CutPrefix(name, "app/")
	return name == "@me" && a == c.viewer || strings.EqualFold(a.login, choose(isApp, slug+"[bot]", name))
}

func (a *account) email() string { return a.login + "@example.com" }

func (c *call) accountURL(a *account) string {
	return c.urls.web + choose(a.kind == kindBot, "/apps/"+strings.TrimSuffix(a.login, "[bot]"), "/"+a.login)
}

func (c *call) accountJSON(a *account) obj {
	if a == nil {
		return nil
	}
	api := c.urls.api + "/users/" + url.PathEscape(a.login)
	return obj{
		"id": a.id, "node_id": a.nodeID, "login": a.login, "type": a.kind, "site_admin": false,
		"url": api, "html_url": c.accountURL(a), "repos_url": api + "/repos", "avatar_url": c.accountURL(a) + ".png",
	}
}

func (c *call) profileJSON(a *account) obj {
	profile := a.common(c.accountJSON(a)).with(obj{"name": a.login, "email": nil})
	if c.viewer == c.admin {
		profile["total_private_repos"] = len(where(c.reposOf(a), func(r *repo) bool { return r.private }))
	}
	return profile
}

func (c *call) pathAccount() *account {
	return need(c.account(c.params.str("org") + c.params.str("username")))
}

func init() {
	organizations := func(c *call) any { return each(c.accountsOfKind(kindOrganization), c.accountJSON) }
	users := func(c *call) any { return each(c.accountsOfKind(kindUser), c.accountJSON) }
	handle(routes{
		"meta/root": func(c *call) any {
			return obj{"current_user_url": c.urls.api + "/user", "repository_url": c.urls.api + "/repos/{owner}/{repo}"}
		},
		"meta/get": func(c *call) any {
			return obj{"verifiable_password_authentication": false, "installed_version": choose[any](c.urls == dotcom, nil, "3.19.0")}
		},
		"users/get-authenticated": func(c *call) any { return c.profileJSON(c.viewer) },
		"users/get-by-username":   func(c *call) any { return c.profileJSON(c.pathAccount()) },
		"orgs/get": func(c *call) any {
			need(c.pathAccount().kind == kindOrganization)
			return c.profileJSON(c.pathAccount())
		},
		"orgs/list-for-authenticated-user": organizations,
		"orgs/list-for-user":               organizations,
		"orgs/list-members":                users,
		"issues/list-assignees":            users,
	})
	describe(func(c *call, a *account) obj {
		return obj{
			"__typename": a.kind, "login": strings.TrimSuffix(a.login, "[bot]"), "name": a.login,
			"url": c.accountURL(a), "resourcePath": "/" + a.login, "avatarUrl": c.accountURL(a) + ".png", "isViewer": a == c.viewer,
			"organizations": c.accountsOfKind(kindOrganization), "membersWithRole": c.accountsOfKind(kindUser),
			"organization": func(args obj) any { return c.account(args.str("login")) },
			"repository":   func(args obj) any { return c.findRepo(a.login, args.str("name")) },
			"repositories": func(args obj) any { return c.repoConnection(a, args) },
		}
	})
}
