package fakehub

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

// document is a write that the hub can read back and gives no other meaning.
// Documents serve every described route that has no handler.
type document struct {
	entity
	path     string // below the repository, if it has one
	typeName string // its GraphQL type, if any
	fields   obj
}

func (h *Hub) document(r *repo, path string) *document {
	return find(h.documents, func(d *document) bool { return d.repo == r && strings.EqualFold(d.path, path) })
}

func (h *Hub) documentsIn(r *repo, folder string) []*document {
	return where(h.documents, func(d *document) bool { return d.repo == r && strings.EqualFold(path.Dir(d.path), folder) })
}

// store writes fields to a document, which it makes if need be. A path that
// ends in a slash gets the new ID as its last segment.
func (h *Hub) store(r *repo, path, typeName string, fields obj) *document {
	d := h.document(r, path)
	if d == nil {
		d = enroll(h, "DOC", r, &document{path: path, typeName: typeName, fields: obj{}})
		d.path += choose(strings.HasSuffix(path, "/"), itoa(d.id), "")
		h.documents = append(h.documents, d)
	}
	d.fields.with(fields)
	delete(d.fields, "encrypted_value")
	return d
}

func (d *document) json() obj { return d.common(d.fields) }

var (
	wrappedLists = regexp.MustCompile(`/(actions/.*|environments|secrets|variables|codespaces|installations)$`)
	tokenRoutes  = regexp.MustCompile(`/(registration-token|remove-token|generate-jitconfig)$`)
	// silentWrites answer 204.
	silentWrites = regexp.MustCompile(`/actions/permissions|/(secrets|variables|collaborators|starred)/|/(pings|tests)$`)
)

// defaultDocuments gives what a route answers before any write, by the end of its path.
var defaultDocuments = map[string]obj{
	"/secrets/public-key":           {"key_id": "1", "key": encode64(strings.Repeat("k", 32))},
	"/actions/permissions":          {"enabled": true, "allowed_actions": "all"},
	"/actions/permissions/workflow": {"default_workflow_permissions": "read", "can_approve_pull_request_reviews": false},
	"/topics":                       {"names": []string{}},
	"/languages":                    {},
}

func (c *call) serveDocument(matched route, segments []string) any {
	c.w.Header().Set("X-Fakehub-Generic", matched.ID)
	r := choose(segments[0] == "repos", c.repo, nil)
	name := "/" + strings.Join(segments[choose(r == nil, 0, 3):], "/")
	if r == nil && c.params.has("org") {
		c.pathAccount()
	}
	existing := c.document(r, name)
	switch {
	case c.reads() && existing != nil:
		return existing.json()
	case c.reads():
		return c.listDocuments(matched, r, name)
	case c.r.Method == http.MethodDelete:
		c.documents = without(c.documents, existing)
		return nil
	case tokenRoutes.MatchString(name):
		return obj{"token": "ARUNNER" + rand.Text(), "encoded_jit_config": rand.Text(), "expires_at": time.Now().UTC().Add(time.Hour)}
	case c.r.Method == http.MethodPost:
		name += "/" + choose(path.Base(name) == "variables", c.in.str("name"), "")
		if c.document(r, name) != nil {
			panic(refusal(http.StatusConflict, "Already exists"))
		}
		return c.store(r, name, "", c.in).json()
	}
	fields := obj{}
	if strings.HasSuffix(matched.Path, "}") && existing == nil {
		fields[choose(strings.HasSuffix(matched.Path, "{username}"), "login", "name")] = path.Base(name)
	}
	d := c.store(r, name, choose(path.Dir(name) == "/environments", "Environment", ""), fields.with(c.in))
	if existing == nil && strings.Contains(name, "/secrets/") {
		return c.answer(http.StatusCreated, obj{})
	}
	return choose[any](silentWrites.MatchString(name), nil, d.json())
}

func (c *call) listDocuments(matched route, r *repo, name string) any {
	for suffix, fields := range defaultDocuments {
		if strings.HasSuffix(name, suffix) {
			return fields
		}
	}
	list := each(c.documentsIn(r, name), (*document).json)
	need(len(list) > 0 || slices.Contains(matched.Query, "per_page") || strings.Contains(matched.ID, "/list"))
	if wrappedLists.MatchString(name) {
		return counted{key: strings.ReplaceAll(path.Base(name), "-", "_"), items: list}
	}
	return list
}

// createDeployment takes REST's body. With auto_merge, which is the default,
// a branch that lacks the default branch gets a merge and no deployment.
func (c *call) createDeployment(r *repo, in obj) *document {
	name := strings.TrimPrefix(in.str("ref"), heads)
	sha := r.requireCommit(name)
	if in["auto_merge"] != false && r.tip(name) != "" && c.mergeInto(r, name, r.resolve(""), "Auto-merged "+r.defaultBranch()+" into "+name+" on deployment.") != nil {
		return nil
	}
	results := r.results(sha)
	if in.has("required_contexts") {
		results = where(results, func(k result) bool { return slices.Contains(in.strs("required_contexts"), k.name) })
	}
	if len(results) > 0 && overall(results) != "success" {
		panic(refusal(http.StatusConflict, "Conflict: Commit status checks failed for %s.", name))
	}
	d := c.store(r, "/deployments/", "Deployment", obj{
		"sha": sha, "ref": name, "environment": cmp.Or(in.str("environment"), "production"), "task": cmp.Or(in.str("task"), "deploy"),
		"description": in["description"], "payload": choose[any](in.has("payload"), in["payload"], obj{}), "creator": c.accountJSON(c.viewer), "repository_url": c.apiURL(r),
	})
	d.fields.with(below(c.apiURL(r)+d.path, map[string]string{"url": "", "statuses_url": "/statuses"}))
	return d
}

func init() {
	handle(routes{
		"repos/create-deployment": func(c *call) any {
			if d := c.createDeployment(c.repo, c.in); d != nil {
				return d.json()
			}
			return c.answer(http.StatusAccepted, obj{"message": "Auto-merged " + c.repo.defaultBranch() + " into " + c.in.str("ref") + " on deployment."})
		},
		"gists/update": func(c *call) any {
			d := need(c.document(nil, "/gists/"+c.params.str("gist_id")))
			files := d.fields.with(c.in.renamed(map[string]string{"description": "description"})).obj("files")
			for name, file := range c.in.obj("files") {
				if delete(files, name); file != nil {
					files[cmp.Or(asObj(file).str("filename"), name)] = file
				}
			}
			return d.json()
		},
		"gists/create": func(c *call) any {
			d := c.store(nil, "/gists/", "", c.in)
			d.fields.with(obj{"id": itoa(d.id), "html_url": c.urls.web + "/gist/" + itoa(d.id), "owner": c.accountJSON(c.viewer)})
			return d.json()
		},
	})
	describe(func(_ *call, d *document) obj {
		return d.fields.renamed(map[string]string{"name": "name", "environment": "environment", "sha": "commitOid"}).
			with(obj{"__typename": d.typeName, "state": orNil(strings.ToUpper(d.fields.str("state")))})
	})
	describe(func(c *call, r *repo) obj {
		return obj{"deployments": c.documentsIn(r, "/deployments"), "environments": c.documentsIn(r, "/environments")}
	})
	remove := func(permission string) func(*call, obj) obj {
		return func(c *call, in obj) obj {
			c.documents = without(c.documents, writable[*document](c, in.str("id"), permission))
			return nil
		}
	}
	mutate(mutations{
		"createDeployment": func(c *call, in obj) obj {
			r := writable[*repo](c, in.str("repositoryId"), "deployments")
			d := c.createDeployment(r, asObj(snakeKeys(in)).with(obj{"ref": lookup[*ref](c, in.str("refId")).short()}))
			return obj{"deployment": d, "autoMerged": d == nil}
		},
		"createDeploymentStatus": func(c *call, in obj) obj {
			d := writable[*document](c, in.str("deploymentId"), "deployments")
			return obj{"deploymentStatus": c.store(d.repo, d.path+"/statuses/", "DeploymentStatus", obj{"state": strings.ToLower(in.str("state"))})}
		},
		"createEnvironment": func(c *call, in obj) obj {
			r := writable[*repo](c, in.str("repositoryId"), "administration")
			return obj{"environment": c.store(r, "/environments/"+in.str("name"), "Environment", obj{"name": in["name"]})}
		},
		"updateEnvironment": func(c *call, in obj) obj {
			d := writable[*document](c, in.str("environmentId"), "administration")
			d.fields.with(asObj(snakeKeys(in)))
			return obj{"environment": d}
		},
		"deleteDeployment": remove("deployments"), "deleteEnvironment": remove("administration"),
	})
}
