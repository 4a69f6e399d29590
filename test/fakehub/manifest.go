package fakehub

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

const maxAppName = 34

// pages are the parts of GitHub's web site that register and install an App.
var pages = map[string]handler{
	"POST /settings/apps/new":                     (*call).reviewManifest,
	"POST /organizations/{org}/settings/apps/new": (*call).reviewManifest,
	"POST /settings/apps":                         (*call).registerApp,
	"POST /organizations/{org}/settings/apps":     (*call).registerApp,
	"GET /apps/{slug}/installations/new": func(c *call) any {
		return form(c.urls.web+"/apps/"+c.appCalled(c.params.str("slug")).slug+"/installations", nil)
	},
	"POST /apps/{slug}/installations": func(c *call) any {
		a := c.appCalled(c.params.str("slug"))
		c.install(a, a.owner)
		return nil
	},
}

// webPage returns what serves the request, if it is for one of pages.
func (c *call) webPage() func() {
	serve := c.match(pages)
	if serve == nil {
		return nil
	}
	return c.api(func() {
		c.requireUser()
		c.in, c.status = obj{}, http.StatusOK
		for name, values := range must(url.ParseQuery(string(c.body) + "&" + c.r.URL.RawQuery)) {
			c.in[name] = values[0]
		}
		c.reply(serve(c))
	})
}

func form(action string, fields obj) media {
	page := fmt.Sprintf(`<form method="post" action="%s">`, html.EscapeString(action))
	for name := range fields {
		page += fmt.Sprintf(`<input type="hidden" name="%s" value="%s">`, name, html.EscapeString(fields.str(name)))
	}
	return media{"text/html; charset=utf-8", []byte(page + "<button>Confirm</button></form>")}
}

// manifest returns the form's manifest, and the account that would own the App.
func (c *call) manifest() (manifest obj, owner *account) {
	if owner = c.viewer; c.params.has("org") {
		owner = c.pathAccount()
		need(owner.kind == kindOrganization)
	}
	switch {
	case json.Unmarshal([]byte(c.in.str("manifest")), &manifest) != nil:
		panic(unprocessable("The configuration does not appear to be a valid GitHub App manifest."))
	case manifest.str("url") == "", manifest.has("hook_attributes") && manifest.obj("hook_attributes").str("url") == "":
		panic(unprocessable(`"url" wasn't supplied.`))
	}
	return manifest, owner
}

func (c *call) reviewManifest() any {
	c.manifest()
	return form(c.urls.web+strings.TrimSuffix(c.path, "/new"), c.in)
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

func (c *call) registerApp() any {
	manifest, owner := c.manifest()
	name := manifest.str("name")
	slug := strings.Trim(notInSlug.ReplaceAllString(strings.ToLower(name), "-"), "-")
	if slug == "" || len(name) > maxAppName || c.account(slug+"[bot]") != nil {
		panic(unprocessable("The name is blank, too long or already taken."))
	}
	a := &app{
		id: appID + int64(len(c.apps)), slug: slug, owner: owner, bot: c.addAccount(slug+"[bot]", kindBot),
		permissions: obj{"metadata": "read"}.with(manifest.obj("default_permissions")), key: must(rsa.GenerateKey(rand.Reader, 2048)),
		code: strings.ToLower(rand.Text()), registered: time.Now(),
	}
	c.apps = append(c.apps, a)
	back := must(url.Parse(manifest.str("redirect_url")))
	query := back.Query()
	if query.Set("code", a.code); c.in.has("state") {
		query.Set("state", c.in.str("state"))
	}
	back.RawQuery = query.Encode()
	return c.answer(http.StatusFound, redirect(back.String()))
}

// convertManifest takes no credential. A code works once, within an hour.
func (c *call) convertManifest() any {
	a := need(find(c.apps, func(a *app) bool { return a.code == c.params.str("code") && time.Since(a.registered) < time.Hour }))
	a.code = ""
	return c.appJSON(a.id).with(obj{"pem": string(keyPEM(a.key)), "client_secret": rand.Text(), "webhook_secret": nil})
}
