package fakehub

import (
	"net/http"
	"slices"
	"strings"
)

// issue is an issue, or a pull request if pull is set.
type issue struct {
	entity
	number         int64
	title, body    string
	author         *account
	closed         string // when; empty while open
	stateReason    string
	locked, pinned bool
	labels         []*label
	assignees      []*account
	milestone      *milestone
	comments       []*comment
	pull           *pull

	parent         *issue
	blockedBy      []*issue
	linkedBranches []*ref
	cameFrom       *repo
}

type comment struct {
	entity
	issue  *issue
	author *account
	body   string
}

const issueOrPull = "issues pull_requests"

func (h *Hub) addIssue(r *repo, author *account, title, body string, p *pull) *issue {
	if strings.TrimSpace(title) == "" {
		panic(invalid("Title can't be blank"))
	}
	r.lastNumber++
	i := enroll(h, choose(p == nil, "I", "PR"), r, &issue{number: r.lastNumber, title: title, body: body, author: author, pull: p})
	r.issues = append(r.issues, i)
	return i
}

func (r *repo) issue(number int64) *issue {
	return find(r.issues, func(i *issue) bool { return i.number == number })
}

func (i *issue) isOpen() bool   { return i.closed == "" }
func (i *issue) isPull() bool   { return i.pull != nil }
func (i *issue) isIssue() bool  { return i.pull == nil }
func (i *issue) isMerged() bool { return i.isPull() && i.pull.mergeCommit != "" }

func (i *issue) restState() string { return choose(i.isOpen(), "open", "closed") }
func (i *issue) state() string     { return choose(i.isMerged(), "MERGED", strings.ToUpper(i.restState())) }

func (i *issue) hasLabel(name string) bool {
	return slices.ContainsFunc(i.labels, func(l *label) bool { return strings.EqualFold(l.name, name) })
}

func (c *call) isAssigned(i *issue, name string) bool {
	return slices.ContainsFunc(i.assignees, func(a *account) bool { return c.is(a, name) })
}

func (c *call) issueURL(i *issue) string {
	return c.webURL(i.repo) + choose(i.isPull(), "/pull/", "/issues/") + itoa(i.number)
}

func (c *call) visibleIssues() []*issue {
	return gather(c.visibleRepos(), func(r *repo) []*issue { return r.issues })
}

func (h *Hub) closeIssue(i *issue, reason string) {
	if i.isOpen() {
		i.closed = h.tick()
		i.updated, i.stateReason = i.closed, choose(reason == "", "COMPLETED", strings.ToUpper(reason))
	}
	if i.isPull() {
		i.pull.autoMerge = nil
	}
}

func (h *Hub) reopenIssue(i *issue) {
	if i.isMerged() || i.isPull() && (i.pull.headRepo.tip(i.pull.head) == "" || i.repo.tip(i.pull.base) == "") {
		panic(invalid("state cannot be changed. The pull request is merged or its branch has been deleted."))
	}
	i.closed, i.stateReason, i.updated = "", "REOPENED", h.tick()
}

// edit applies the fields that both APIs name alike.
func (h *Hub) edit(i *issue, in obj) {
	in.read("title", &i.title)
	in.read("body", &i.body)
	switch state := strings.ToLower(in.str("state")); {
	case state == "closed":
		h.closeIssue(i, in.str("state_reason"))
	case state == "open" && !i.isOpen():
		h.reopenIssue(i)
	}
	i.updated = h.tick()
}

// editByNodeID applies the input of a create or update mutation.
func (c *call) editByNodeID(i *issue, in obj) {
	if in.has("labelIds") {
		i.labels = lookupAll[*label](c, in.strs("labelIds"))
	}
	if in.has("assigneeIds") {
		i.assignees = lookupAll[*account](c, in.strs("assigneeIds"))
	}
	if _, present := in["milestoneId"]; present {
		i.milestone = nil
		if in.str("milestoneId") != "" {
			i.milestone = lookup[*milestone](c, in.str("milestoneId"))
		}
	}
	c.edit(i, in)
}

func (c *call) addComment(i *issue, body string) *comment {
	if body == "" {
		panic(invalid("Body can't be blank"))
	}
	m := enroll(c.Hub, "IC", i.repo, &comment{issue: i, author: c.viewer, body: body})
	i.comments, i.updated = append(i.comments, m), m.created
	return m
}

// issueConnection applies the arguments of the issues and pullRequests fields.
func (c *call) issueConnection(all []*issue, ofKind func(*issue) bool) func(obj) any {
	return func(args obj) any {
		filter := args.obj("filterBy")
		return ordered(args, where(all, func(i *issue) bool {
			labels := append(args.strs("labels"), filter.strs("labels")...)
			return ofKind(i) && args.admits("states", i.state()) && filter.admits("states", i.state()) &&
				(len(labels) == 0 || slices.ContainsFunc(labels, i.hasLabel)) &&
				(!filter.has("assignee") || c.isAssigned(i, filter.str("assignee"))) &&
				(!filter.has("createdBy") || c.is(i.author, filter.str("createdBy"))) &&
				(!filter.has("mentioned") || strings.Contains(i.text(), "@"+filter.str("mentioned"))) &&
				(i.isIssue() || args.admits("headRefName", i.pull.head) && args.admits("baseRefName", i.pull.base))
		}))
	}
}

// text is everything written in an issue.
func (i *issue) text() string {
	return strings.Join(append([]string{i.title, i.body}, each(i.comments, func(m *comment) string { return m.body })...), "\n")
}

func (h *Hub) association(author *account) string { return choose(author == h.admin, "MEMBER", "NONE") }

func (c *call) authored(author *account, body string) obj {
	return obj{
		"author": author, "authorAssociation": c.association(author), "viewerDidAuthor": author == c.viewer,
		"body": body, "bodyText": body, "bodyHTML": body, "reactionGroups": []obj{}, "viewerCanUpdate": true, "viewerCanDelete": true,
	}
}

func init() {
	describe(func(c *call, r *repo) obj {
		numbered := func(kind string, ofKind func(*issue) bool) func(obj) any {
			return func(args obj) any {
				if i := r.issue(args.num("number")); i != nil && ofKind(i) {
					return i
				}
				panic(refusal(http.StatusNotFound, "Could not resolve to %s with the number of %d.", kind, args.num("number")))
			}
		}
		return obj{
			"issue": numbered("an Issue", (*issue).isIssue), "pullRequest": numbered("a PullRequest", (*issue).isPull),
			"issueOrPullRequest": numbered("an issue or pull request", func(*issue) bool { return true }),
			"issues":             c.issueConnection(r.issues, (*issue).isIssue), "pullRequests": c.issueConnection(r.issues, (*issue).isPull),
			"issueTemplates": []obj{}, "pullRequestTemplates": []obj{},
		}
	})
	describe(func(c *call, a *account) obj {
		own := where(c.visibleIssues(), func(i *issue) bool { return i.author == a })
		comments := gather(c.visibleIssues(), func(i *issue) []*comment { return i.comments })
		return obj{
			"issues": c.issueConnection(own, (*issue).isIssue), "pullRequests": c.issueConnection(own, (*issue).isPull),
			"issueComments": where(comments, func(m *comment) bool { return m.author == a }),
		}
	})
	describe(func(c *call, i *issue) obj {
		return c.authored(i.author, i.body).with(obj{
			"__typename": choose(i.isPull(), "PullRequest", "Issue"), "number": i.number, "title": i.title, "titleHTML": i.title,
			"url": c.issueURL(i), "resourcePath": strings.TrimPrefix(c.issueURL(i), c.urls.web),
			"state": i.state(), "stateReason": orNil(i.stateReason), "closed": !i.isOpen(), "closedAt": orNil(i.closed), "locked": i.locked, "isPinned": i.pinned,
			"labels": i.labels, "assignees": i.assignees, "assignedActors": i.assignees, "milestone": i.milestone,
			"comments": i.comments, "participants": []*account{c.admin}, "suggestedActors": c.accountsOfKind(kindUser),
		})
	})
	describe(func(c *call, m *comment) obj {
		return c.authored(m.author, m.body).with(obj{
			"__typename": "IssueComment", "url": c.issueURL(m.issue) + "#issuecomment-" + itoa(m.id),
			"issue": m.issue, "pullRequest": choose(m.issue.isPull(), m.issue, nil),
		})
	})
	mutate(mutations{
		"createIssue": func(c *call, in obj) obj {
			i := c.addIssue(writable[*repo](c, in.str("repositoryId"), "issues"), c.viewer, in.str("title"), in.str("body"), nil)
			c.editByNodeID(i, in)
			if in.has("parentIssueId") {
				i.parent = writable[*issue](c, in.str("parentIssueId"), "issues")
			}
			return obj{"issue": i}
		},
		"updateIssue": onIssue("id", "issue", (*call).editByNodeID),
		"closeIssue":  onIssue("issueId", "issue", func(c *call, i *issue, in obj) { c.closeIssue(i, in.str("stateReason")) }),
		"reopenIssue": onIssue("issueId", "issue", func(c *call, i *issue, _ obj) { c.reopenIssue(i) }),
		"deleteIssue": onIssue("issueId", "issue", func(c *call, i *issue, _ obj) {
			i.repo.issues = without(i.repo.issues, i)
			delete(c.nodes, i.nodeID)
		}),
		"lockLockable":   onIssue("lockableId", "lockedRecord", func(_ *call, i *issue, _ obj) { i.locked = true }),
		"unlockLockable": onIssue("lockableId", "unlockedRecord", func(_ *call, i *issue, _ obj) { i.locked = false }),
		"pinIssue":       onIssue("issueId", "issue", func(_ *call, i *issue, _ obj) { i.pinned = true }),
		"unpinIssue":     onIssue("issueId", "issue", func(_ *call, i *issue, _ obj) { i.pinned = false }),
		"addAssigneesToAssignable": onIssue("assignableId", "assignable", func(c *call, i *issue, in obj) {
			i.assignees = including(i.assignees, lookupAll[*account](c, in.strs("assigneeIds"))...)
		}),
		"removeAssigneesFromAssignable": onIssue("assignableId", "assignable", func(c *call, i *issue, in obj) {
			i.assignees = without(i.assignees, lookupAll[*account](c, in.strs("assigneeIds"))...)
		}),
		"replaceActorsForAssignable": onIssue("assignableId", "assignable", func(c *call, i *issue, in obj) {
			i.assignees = including(lookupAll[*account](c, in.strs("actorIds")), c.accountsNamed(in.strs("actorLogins"))...)
		}),
		"addComment": func(c *call, in obj) obj {
			m := c.addComment(c.writableIssue(in.str("subjectId")), in.str("body"))
			return obj{"commentEdge": obj{"node": m}, "subject": m.issue}
		},
		"updateIssueComment": func(c *call, in obj) obj {
			m := writable[*comment](c, in.str("id"), issueOrPull)
			m.body, m.updated = in.str("body"), c.tick()
			return obj{"issueComment": m}
		},
		"deleteIssueComment": func(c *call, in obj) obj {
			c.deleteComment(writable[*comment](c, in.str("id"), issueOrPull))
			return nil
		},
	})
}

func (h *Hub) deleteComment(m *comment) {
	m.issue.comments = without(m.issue.comments, m)
	delete(h.nodes, m.nodeID)
}

func (h *Hub) accountsNamed(logins []string) []*account {
	return each(logins, func(login string) *account {
		a := h.account(login)
		if a == nil {
			panic(invalid("Could not resolve to a user with the login of '%s'.", login))
		}
		return a
	})
}

func (c *call) writableIssue(id string) *issue {
	return writable[*issue](c, id, choose(lookup[*issue](c, id).isPull(), "pull_requests", "issues"))
}

// onIssue makes a mutation that changes the issue or pull request named by
// idField, and returns it as payloadField.
func onIssue(idField, payloadField string, change func(c *call, i *issue, in obj)) func(*call, obj) obj {
	return func(c *call, in obj) obj {
		i := c.writableIssue(in.str(idField))
		change(c, i, in)
		return obj{payloadField: i, "repository": i.repo, "actor": c.viewer}
	}
}
