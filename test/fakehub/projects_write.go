package fakehub

import "strings"

type projectField struct {
	entity
	project        *project
	name, dataType string
}

type draftIssue struct {
	entity
	title, body string
}

func (c *call) addProject(ownerID, title string) *project {
	owner := lookup[*account](c, ownerID)
	p := enroll(c.Hub, "PVT", nil, &project{owner: owner, number: 1, title: title, settings: obj{}})
	for _, other := range c.projectsOf(owner) {
		p.number = max(p.number, other.number+1)
	}
	c.projects = append(c.projects, p)
	return p
}

func (c *call) addProjectField(p *project, name, dataType string) *projectField {
	f := enroll(c.Hub, "PVTF", nil, &projectField{project: p, name: name, dataType: dataType})
	p.fields = append(p.fields, f)
	return f
}

func (c *call) addDraft(p *project, title, body string) *projectItem {
	item := enroll(c.Hub, "PVTI", nil, &projectItem{project: p, draft: enroll(c.Hub, "DI", nil, &draftIssue{title: title, body: body})})
	p.items = append(p.items, item)
	return item
}

func init() {
	describe(func(_ *call, f *projectField) obj {
		return obj{"__typename": "ProjectV2Field", "name": f.name, "dataType": f.dataType, "project": f.project}
	})
	describe(func(_ *call, d *draftIssue) obj {
		return obj{"__typename": "DraftIssue", "title": d.title, "body": d.body}
	})

	onProject := func(change func(c *call, p *project, in obj) obj) func(*call, obj) obj {
		return func(c *call, in obj) obj { return change(c, lookup[*project](c, in.str("projectId")), in) }
	}
	markTemplate := func(template bool) func(*call, obj) obj {
		return onProject(func(_ *call, p *project, _ obj) obj {
			p.settings["template"] = template
			return obj{"projectV2": p}
		})
	}
	link := func(change func([]*repo, ...*repo) []*repo) func(*call, obj) obj {
		return onProject(func(c *call, p *project, in obj) obj {
			r := lookup[*repo](c, in.str("repositoryId"))
			p.unlinked = change(p.unlinked, r)
			return obj{"repository": r}
		})
	}
	archive := func(archived bool) func(*call, obj) obj {
		return func(c *call, in obj) obj {
			item := lookup[*projectItem](c, in.str("itemId"))
			item.archived = archived
			return obj{"item": item}
		}
	}
	mutate(mutations{
		"updateProjectV2": onProject(func(_ *call, p *project, in obj) obj {
			in.read("title", &p.title)
			for name := range strings.FieldsSeq("shortDescription readme closed public") {
				if in.has(name) {
					p.settings[name] = in[name]
				}
			}
			return obj{"projectV2": p}
		}),
		"deleteProjectV2": onProject(func(c *call, p *project, _ obj) obj {
			c.projects = without(c.projects, p)
			return obj{"projectV2": p}
		}),
		"copyProjectV2": onProject(func(c *call, from *project, in obj) obj {
			p := c.addProject(in.str("ownerId"), in.str("title"))
			for _, f := range from.fields {
				c.addProjectField(p, f.name, f.dataType)
			}
			for _, item := range from.items {
				if item.draft != nil && in.flag("includeDraftIssues") {
					c.addDraft(p, item.draft.title, item.draft.body)
				}
			}
			return obj{"projectV2": p}
		}),
		"addProjectV2DraftIssue": onProject(func(c *call, p *project, in obj) obj {
			return obj{"projectItem": c.addDraft(p, in.str("title"), in.str("body"))}
		}),
		"createProjectV2Field": onProject(func(c *call, p *project, in obj) obj {
			return obj{"projectV2Field": c.addProjectField(p, in.str("name"), in.str("dataType"))}
		}),
		"deleteProjectV2Field": func(c *call, in obj) obj {
			f := lookup[*projectField](c, in.str("fieldId"))
			f.project.fields = without(f.project.fields, f)
			return obj{"projectV2Field": f}
		},
		"clearProjectV2ItemFieldValue": func(c *call, in obj) obj { // no item has a value
			lookup[*projectField](c, in.str("fieldId"))
			return obj{"projectV2Item": lookup[*projectItem](c, in.str("itemId"))}
		},
		"markProjectV2AsTemplate": markTemplate(true), "unmarkProjectV2AsTemplate": markTemplate(false),
		"linkProjectV2ToRepository": link(without), "unlinkProjectV2FromRepository": link(including),
		"archiveProjectV2Item": archive(true), "unarchiveProjectV2Item": archive(false),
	})
}
