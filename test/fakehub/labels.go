package fakehub

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
)

type label struct {
	entity
	name, color, description string
}

type milestone struct {
	entity
	number                    int64
	title, description, state string
	creator                   *account
}

func (r *repo) label(name string) *label {
	return find(r.labels, func(l *label) bool { return strings.EqualFold(l.name, name) })
}

func (r *repo) milestone(number int64) *milestone {
	return find(r.milestones, func(m *milestone) bool { return m.number == number })
}

func (h *Hub) addLabel(r *repo, in obj) *label {
	if in.str("name") == "" || r.label(in.str("name")) != nil {
		panic(alreadyExists("Label", "name"))
	}
	l := enroll(h, "LA", r, &label{name: in.str("name"), color: cmp.Or(in.str("color"), "ededed"), description: in.str("description")})
	r.labels = append(r.labels, l)
	return l
}

func (l *label) edit(in obj) *label {
	in.read("name", &l.name)
	in.read("new_name", &l.name)
	in.read("color", &l.color)
	in.read("description", &l.description)
	return l
}

func (h *Hub) deleteLabel(l *label) {
	l.repo.labels = without(l.repo.labels, l)
	for _, i := range l.repo.issues {
		i.labels = without(i.labels, l)
	}
	delete(h.nodes, l.nodeID)
}

// bodyLabels returns the labels that a REST body names, making any new ones.
func (c *call) bodyLabels() []*label {
	return each(append(c.in.list("labels"), c.in.list(bareList)...), func(item any) *label {
		name, _ := item.(string)
		name = cmp.Or(name, asObj(item).str("name"))
		if l := c.repo.label(name); l != nil {
			return l
		}
		return c.addLabel(c.repo, obj{"name": name})
	})
}

func (c *call) labelJSON(l *label) obj {
	return l.common(obj{
		"name": l.name, "color": l.color, "description": l.description, "default": false, "archived_at": nil, "archived_by": nil,
		"url": c.apiURL(l.repo) + "/labels/" + url.PathEscape(l.name),
	})
}

func (c *call) milestoneJSON(m *milestone) obj {
	if m == nil {
		return nil
	}
	api, issues := c.apiURL(m.repo)+"/milestones/"+itoa(m.number), where(m.repo.issues, func(i *issue) bool { return i.milestone == m })
	open := len(where(issues, (*issue).isOpen))
	return m.common(obj{
		"number": m.number, "title": m.title, "description": m.description, "state": m.state, "creator": c.accountJSON(m.creator),
		"open_issues": open, "closed_issues": len(issues) - open, "due_on": nil, "closed_at": choose[any](m.state == "open", nil, m.created),
		"url": api, "labels_url": api + "/labels", "html_url": c.webURL(m.repo) + "/milestone/" + itoa(m.number),
	})
}

func init() {
	named := func(c *call) *label { return need(c.repo.label(c.params.str("name"))) }
	relabel := func(labels func(c *call, present []*label) []*label) handler {
		return func(c *call) any {
			i := c.pathIssue()
			i.labels = labels(c, i.labels)
			return c.answer(http.StatusOK, each(i.labels, c.labelJSON))
		}
	}
	handle(routes{
		"issues/list-labels-for-repo": func(c *call) any { return each(c.repo.labels, c.labelJSON) },
		"issues/create-label":         func(c *call) any { return c.labelJSON(c.addLabel(c.repo, c.in)) },
		"issues/get-label":            func(c *call) any { return c.labelJSON(named(c)) },
		"issues/update-label":         func(c *call) any { return c.labelJSON(named(c).edit(c.in)) },
		"issues/delete-label":         func(c *call) any { c.deleteLabel(named(c)); return nil },
		"issues/list-labels-on-issue": relabel(func(_ *call, present []*label) []*label { return present }),
		"issues/add-labels":           relabel(func(c *call, present []*label) []*label { return including(present, c.bodyLabels()...) }),
		"issues/set-labels":           relabel(func(c *call, _ []*label) []*label { return c.bodyLabels() }),
		"issues/remove-label":         relabel(func(c *call, present []*label) []*label { return without(present, named(c)) }),
		"issues/remove-all-labels":    func(c *call) any { c.pathIssue().labels = nil; return nil },
		"issues/list-milestones":      func(c *call) any { return each(c.repo.milestones, c.milestoneJSON) },
		"issues/get-milestone":        func(c *call) any { return c.milestoneJSON(need(c.repo.milestone(c.params.num("milestone_number")))) },
		"issues/create-milestone": func(c *call) any {
			m := enroll(c.Hub, "MI", c.repo, &milestone{
				number: int64(len(c.repo.milestones) + 1), title: c.in.str("title"), description: c.in.str("description"),
				state: cmp.Or(c.in.str("state"), "open"), creator: c.viewer,
			})
			c.repo.milestones = append(c.repo.milestones, m)
			return c.milestoneJSON(m)
		},
	})
	describe(func(_ *call, r *repo) obj {
		return obj{
			"label": func(args obj) any { return r.label(args.str("name")) },
			"labels": func(args obj) any {
				return ordered(args, where(r.labels, func(l *label) bool { return containsFold(l.name+" "+l.description, args.str("query")) }))
			},
			"milestone": func(args obj) any { return r.milestone(args.num("number")) }, "milestones": r.milestones,
		}
	})
	describe(func(c *call, l *label) obj {
		return obj{
			"__typename": "Label", "name": l.name, "color": l.color, "description": l.description,
			"url": c.webURL(l.repo) + "/labels/" + url.PathEscape(l.name),
		}
	})
	describe(func(_ *call, m *milestone) obj {
		return obj{"__typename": "Milestone", "number": m.number, "title": m.title, "description": m.description, "state": strings.ToUpper(m.state)}
	})
	mutate(mutations{
		"createLabel": func(c *call, in obj) obj {
			return obj{"label": c.addLabel(writable[*repo](c, in.str("repositoryId"), issueOrPull), in)}
		},
		"updateLabel": func(c *call, in obj) obj {
			return obj{"label": writable[*label](c, in.str("id"), issueOrPull).edit(in)}
		},
		"deleteLabel": func(c *call, in obj) obj { c.deleteLabel(writable[*label](c, in.str("id"), issueOrPull)); return nil },
		"addLabelsToLabelable": onIssue("labelableId", "labelable", func(c *call, i *issue, in obj) {
			i.labels = including(i.labels, lookupAll[*label](c, in.strs("labelIds"))...)
		}),
		"removeLabelsFromLabelable": onIssue("labelableId", "labelable", func(c *call, i *issue, in obj) {
			i.labels = without(i.labels, lookupAll[*label](c, in.strs("labelIds"))...)
		}),
		"clearLabelsFromLabelable": onIssue("labelableId", "labelable", func(_ *call, i *issue, _ obj) { i.labels = nil }),
	})
}

func containsFold(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(part))
}
