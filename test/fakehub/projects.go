package fakehub

import "net/http"

type project struct {
	entity
	owner  *account
	number int64
	title  string
	items  []*projectItem
	fields []*projectField
	// settings has the names of GraphQL's fields.
	settings obj
	// unlinked are the exceptions: a new project is linked to all its owner's repositories.
	unlinked []*repo
}

type projectItem struct {
	entity
	project *project
	// An item has content or a draft.
	content  *issue
	draft    *draftIssue
	archived bool
}

func (c *call) projectsOf(a *account) []*project {
	return where(c.projects, func(p *project) bool { return p.owner == a })
}

func init() {
	describe(func(c *call, a *account) obj {
		return obj{"projectsV2": c.projectsOf(a), "projectV2": func(args obj) any {
			if p := find(c.projectsOf(a), func(p *project) bool { return p.number == args.num("number") }); p != nil {
				return p
			}
			return refusal(http.StatusNotFound, "Could not resolve to a ProjectV2 with the number %d.", args.num("number"))
		}}
	})
	describe(func(c *call, r *repo) obj { return obj{"projectsV2": c.projectsOf(r.owner)} })
	describe(func(c *call, i *issue) obj {
		all := gather(c.projects, func(p *project) []*projectItem { return p.items })
		own := where(all, func(item *projectItem) bool { return item.content == i })
		return obj{"projectItems": own, "projectsV2": each(own, func(item *projectItem) *project { return item.project })}
	})
	describe(func(c *call, p *project) obj {
		return obj{
			"__typename": "ProjectV2", "number": p.number, "title": p.title, "owner": p.owner, "items": p.items,
			"url": c.urls.web + "/orgs/" + p.owner.login + "/projects/" + itoa(p.number), "fields": p.fields,
			"repositories": without(c.reposOf(p.owner), p.unlinked...),
		}.with(p.settings)
	})
	describe(func(_ *call, item *projectItem) obj {
		common := obj{"__typename": "ProjectV2Item", "project": item.project, "isArchived": item.archived}
		if item.draft != nil {
			return common.with(obj{"content": item.draft, "type": "DRAFT_ISSUE"})
		}
		return common.with(obj{
			"content": item.content, "type": choose(item.content.isPull(), "PULL_REQUEST", "ISSUE"),
			"fieldValueByName": func(args obj) any {
				return choose(args["name"] == "Title", obj{"__typename": "ProjectV2ItemFieldTextValue", "text": item.content.title}, nil)
			},
		})
	})
	mutate(mutations{
		"createProjectV2": func(c *call, in obj) obj {
			return obj{"projectV2": c.addProject(in.str("ownerId"), in.str("title"))}
		},
		"addProjectV2ItemById": func(c *call, in obj) obj {
			p, i := lookup[*project](c, in.str("projectId")), lookup[*issue](c, in.str("contentId"))
			item := enroll(c.Hub, "PVTI", i.repo, &projectItem{project: p, content: i})
			p.items = append(p.items, item)
			return obj{"item": item}
		},
		"deleteProjectV2Item": func(c *call, in obj) obj {
			item := lookup[*projectItem](c, in.str("itemId"))
			item.project.items = without(item.project.items, item)
			return obj{"deletedItemId": item.nodeID}
		},
	})
}
