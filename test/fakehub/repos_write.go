package fakehub

import (
	"cmp"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

func (c *call) createRepo(owner *account, in obj) obj {
	r := c.addRepo(owner, in.str("name"), false)
	c.editRepo(r, in)
	if in.flag("auto_init") {
		r.importFirstCommit(map[string]string{"README.md": "# " + r.name + "\n"}, "main")
	}
	return c.fullRepoJSON(r)
}

// editRepo applies settings under their REST names.
func (h *Hub) editRepo(r *repo, in obj) {
	if branch := in.str("default_branch"); branch != "" {
		if r.tip(branch) == "" {
			panic(invalid("The branch %s was not found. Please push that ref first or create it via the Git Data API.", branch))
		}
		r.setDefaultBranch(branch)
	}
	if name := in.str("name"); name != "" && name != r.name {
		h.moveRepo(r, r.owner, name)
	}
	in.read("description", &r.description)
	if in.has("private") || in.has("visibility") {
		r.private = in.flag("private") || in.has("visibility") && !strings.EqualFold(in.str("visibility"), "public")
	}
	for setting := range repoSettings {
		if in.has(setting) {
			r.settings[setting] = in[setting]
		}
	}
	r.updated = h.tick()
}

// moveRepo renames or transfers a repository, on disk too.
func (h *Hub) moveRepo(r *repo, owner *account, name string) {
	if !r.isNamed(owner.login, validName(name)) {
		h.requireFreeName(owner, name)
	}
	r.formerNames = append(r.formerNames, strings.ToLower(r.fullName()))
	h.moveOnDisk(r, h.repoDir(owner.login, name))
	r.owner, r.name = owner, name
}

func (h *Hub) moveOnDisk(r *repo, dir string) {
	check(os.MkdirAll(filepath.Dir(dir), 0o755))
	check(os.Rename(r.dir, dir))
	r.dir = dir
	for _, fork := range h.repos {
		if fork != r && fork.root() == r {
			fork.shareObjects()
		}
	}
}

// shareObjects links a fork to its network's one object store.
func (r *repo) shareObjects() {
	objects := filepath.Join(r.dir, "objects")
	check(os.RemoveAll(objects))
	check(os.Symlink(filepath.Join(r.root().dir, "objects"), objects))
}

// generate makes a repository whose one commit has a template's files.
func (c *call) generate(template *repo, owner *account, in obj) *repo {
	if !template.settings.flag("is_template") {
		panic(unprocessable("%s is not a template repository.", template.fullName()))
	}
	tree := need(template.commit("")).tree
	r := c.addRepo(owner, in.str("name"), false)
	c.editRepo(r, in)
	r.write(nil, must(template.run(nil, tree+"\n", "pack-objects", "--revs", "--stdout")), "unpack-objects")
	r.moveRef(heads+r.defaultBranch(), c.commitAs(c.viewer, r, tree, "Initial commit"), "")
	return r
}

func (c *call) createFork() any {
	parent, owner := c.repo, c.viewer
	if c.in.has("organization") {
		owner = c.ensureAccount(c.in.str("organization"), kindOrganization)
	}
	name := cmp.Or(c.in.str("name"), parent.name)
	// An account gets back what it has in the network. Only an organisation can have more, by naming them.
	fork := find(c.reposOf(owner), func(r *repo) bool {
		return r.root() == parent.root() && (owner.kind == kindUser || !c.in.has("name") || r.isNamed(owner.login, name))
	})
	if fork == nil {
		for n, taken := 1, name; find(c.repos, func(r *repo) bool { return r.isNamed(owner.login, name) }) != nil; n++ {
			name = taken + "-" + itoa(n)
		}
		fork = c.addRepo(owner, name, parent.private)
		fork.parent, fork.description = parent, parent.description
		fork.shareObjects()
		fork.setDefaultBranch(parent.defaultBranch())
		for name, oid := range parent.refs() {
			if name == heads+parent.defaultBranch() || !c.in.flag("default_branch_only") && (strings.HasPrefix(name, heads) || strings.HasPrefix(name, tags)) {
				fork.moveRef(name, oid, "")
			}
		}
	}
	return c.answer(http.StatusAccepted, c.fullRepoJSON(fork))
}

func (c *call) mergeUpstream() any {
	r, branch := c.repo, c.in.str("branch")
	if r.parent == nil || r.tip(branch) == "" {
		panic(unprocessable("This branch cannot be synced."))
	}
	kind, tip, upstream := "merge", r.tip(branch), cmp.Or(r.parent.tip(branch), r.parent.resolve(""))
	switch {
	case r.contains(tip, upstream):
		kind = "none"
	case r.contains(upstream, tip):
		kind = "fast-forward"
		c.setRef(r, heads+branch, upstream, tip)
	default:
		c.mergeInto(r, branch, upstream, "")
	}
	return c.answer(http.StatusOK, obj{"message": "Synced with upstream.", "merge_type": kind, "base_branch": r.parent.owner.login + ":" + branch})
}

// restSettings gives a mutation's input the names that editRepo reads.
func restSettings(in obj) obj {
	names := map[string]string{"name": "name", "description": "description", "visibility": "visibility", "template": "is_template"}
	for rest, graphql := range repoSettings {
		names[graphql] = rest
	}
	return in.renamed(names)
}

func init() {
	handle(routes{
		"repos/create-for-authenticated-user": func(c *call) any { return c.createRepo(c.viewer, c.in) },
		"repos/create-in-org":                 func(c *call) any { return c.createRepo(c.ensureAccount(c.params.str("org"), kindOrganization), c.in) },
		"repos/update":                        func(c *call) any { c.editRepo(c.repo, c.in); return c.fullRepoJSON(c.repo) },
		"repos/create-fork":                   (*call).createFork,
		"repos/merge-upstream":                (*call).mergeUpstream,
		"repos/create-using-template": func(c *call) any {
			template := c.visibleRepo(c.params.str("template_owner"), c.params.str("template_repo"))
			return c.fullRepoJSON(c.generate(template, need(c.account(cmp.Or(c.in.str("owner"), c.viewer.login))), c.in))
		},
		"repos/transfer": func(c *call) any {
			c.moveRepo(c.repo, c.ensureAccount(c.in.str("new_owner"), kindOrganization), cmp.Or(c.in.str("new_name"), c.repo.name))
			return c.answer(http.StatusAccepted, c.repoJSON(c.repo))
		},
		"repos/delete": func(c *call) any {
			// The objects stay, since the fork network shares them.
			c.moveOnDisk(c.repo, filepath.Join(c.dir, "deleted", itoa(c.repo.id)))
			c.repos, c.repo.deleted = without(c.repos, c.repo), true
			return nil
		},
	})
	edit := func(settings func(in obj) obj) func(*call, obj) obj {
		return func(c *call, in obj) obj {
			r := writable[*repo](c, in.str("repositoryId"), "administration")
			c.editRepo(r, settings(in))
			return obj{"repository": r}
		}
	}
	mutate(mutations{
		"createRepository": func(c *call, in obj) obj {
			c.requireUser()
			created := c.createRepo(lookup[*account](c, cmp.Or(in.str("ownerId"), c.viewer.nodeID)), restSettings(in))
			return obj{"repository": c.node(created.str("node_id"))}
		},
		"cloneTemplateRepository": func(c *call, in obj) obj {
			c.requireUser()
			return obj{"repository": c.generate(lookup[*repo](c, in.str("repositoryId")), lookup[*account](c, in.str("ownerId")), restSettings(in))}
		},
		"updateRepository":                        edit(restSettings),
		"updateRepositoryWebCommitSignoffSetting": edit(restSettings),
		"archiveRepository":                       edit(func(obj) obj { return obj{"archived": true} }),
		"unarchiveRepository":                     edit(func(obj) obj { return obj{"archived": false} }),
	})
}
