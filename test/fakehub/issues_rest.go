package fakehub

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// pathIssue returns the issue that the path names. One that was transferred
// redirects to its new home.
func (c *call) pathIssue() *issue {
	number := c.params.num("issue_number")
	if moved := c.repo.transferred[number]; moved != nil && c.sees(moved.repo) {
		c.w.Header().Set("Location", c.apiURL(moved.repo)+"/issues/"+itoa(moved.number)+afterNumber(c.path, number))
		panic(refusal(choose(c.reads(), http.StatusMovedPermanently, http.StatusTemporaryRedirect), "Moved Permanently"))
	}
	return need(c.repo.issue(number))
}

func afterNumber(path string, number int64) string {
	_, rest, _ := strings.Cut(path, "/issues/"+itoa(number))
	return rest
}

func (c *call) issueJSON(i *issue) obj {
	api := c.apiURL(i.repo) + "/issues/" + itoa(i.number)
	fields := i.common(obj{
		"number": i.number, "title": i.title, "body": orNil(i.body), "user": c.accountJSON(i.author), "locked": i.locked,
		"state": i.restState(), "state_reason": orNil(strings.ToLower(i.stateReason)), "closed_at": orNil(i.closed),
		"labels": each(i.labels, c.labelJSON), "assignees": each(i.assignees, c.accountJSON), "milestone": c.milestoneJSON(i.milestone),
		"comments": len(i.comments), "author_association": c.association(i.author),
		"url": api, "comments_url": api + "/comments", "html_url": c.issueURL(i), "repository_url": c.apiURL(i.repo),
		"events_url": api + "/events", "labels_url": api + "/labels{/name}", "assignee": c.accountJSON(find(i.assignees, func(*account) bool { return true })),
	})
	if i.isPull() {
		fields["pull_request"] = obj{
			"url": c.pullAPIURL(i), "html_url": c.issueURL(i), "diff_url": c.issueURL(i) + ".diff", "patch_url": c.issueURL(i) + ".patch", "merged_at": i.mergedAt(),
		}
	}
	if i.parent != nil && c.sees(i.parent.repo) {
		fields["parent_issue_url"] = c.apiURL(i.parent.repo) + "/issues/" + itoa(i.parent.number)
	}
	return fields
}

// issueWithRepoJSON is for lists that span repositories.
func (c *call) issueWithRepoJSON(i *issue) obj {
	return c.issueJSON(i).with(obj{"repository": c.repoJSON(i.repo)})
}

func (c *call) commentJSON(m *comment) obj {
	return m.common(obj{
		"body": m.body, "user": c.accountJSON(m.author), "url": c.apiURL(m.repo) + "/issues/comments/" + itoa(m.id), "author_association": c.association(m.author),
		"html_url": c.issueURL(m.issue) + "#issuecomment-" + itoa(m.id), "issue_url": c.apiURL(m.repo) + "/issues/" + itoa(m.issue.number),
	})
}

// listed applies the query of a REST list of issues or pull requests.
func (c *call) listed(all []*issue) []*issue {
	state := cmp.Or(c.query.Get("state"), "open")
	labels := without(strings.Split(c.query.Get("labels"), ","), "")
	kept := where(all, func(i *issue) bool {
		return (state == "all" || state == i.restState()) && c.wants("creator", i.author.login) &&
			(!c.query.Has("assignee") || c.isAssigned(i, c.query.Get("assignee"))) &&
			!slices.ContainsFunc(labels, func(name string) bool { return !i.hasLabel(name) })
	})
	return choose(c.query.Get("direction") == "asc", kept, reversed(kept))
}

func (c *call) editFromBody(i *issue) obj {
	if c.in.has("labels") {
		i.labels = c.bodyLabels()
	}
	if c.in.has("assignees") {
		i.assignees = c.accountsNamed(c.in.strs("assignees"))
	}
	if _, present := c.in["milestone"]; present {
		i.milestone = c.repo.milestone(c.in.num("milestone"))
	}
	c.edit(i, c.in)
	return c.issueJSON(i)
}

func (r *repo) comments() []*comment {
	return gather(r.issues, func(i *issue) []*comment { return i.comments })
}

func init() {
	pathComment := func(c *call) *comment { return withID(c.repo.comments(), c.params.num("comment_id")) }
	everywhere := func(c *call) any {
		return each(c.listed(where(c.visibleIssues(), func(i *issue) bool {
			return c.params.admits("org", i.repo.owner.login)
		})), c.issueWithRepoJSON)
	}
	handle(routes{
		"issues/list":                        everywhere,
		"issues/list-for-authenticated-user": everywhere,
		"issues/list-for-org":                everywhere,
		"issues/list-for-repo":               func(c *call) any { return each(c.listed(c.repo.issues), c.issueJSON) },
		"issues/get":                         func(c *call) any { return c.issueJSON(c.pathIssue()) },
		"issues/update":                      func(c *call) any { return c.editFromBody(c.pathIssue()) },
		"issues/create": func(c *call) any {
			return c.editFromBody(c.addIssue(c.repo, c.viewer, c.in.str("title"), c.in.str("body"), nil))
		},
		"issues/lock":   func(c *call) any { c.pathIssue().locked = true; return nil },
		"issues/unlock": func(c *call) any { c.pathIssue().locked = false; return nil },
		"issues/add-assignees": func(c *call) any {
			i := c.pathIssue()
			i.assignees = including(i.assignees, c.accountsNamed(c.in.strs("assignees"))...)
			return c.issueJSON(i)
		},
		"issues/remove-assignees": func(c *call) any {
			i := c.pathIssue()
			i.assignees = without(i.assignees, c.accountsNamed(c.in.strs("assignees"))...)
			return c.issueJSON(i)
		},
		"issues/list-comments":          func(c *call) any { return each(c.pathIssue().comments, c.commentJSON) },
		"issues/list-comments-for-repo": func(c *call) any { return each(c.repo.comments(), c.commentJSON) },
		"issues/create-comment":         func(c *call) any { return c.commentJSON(c.addComment(c.pathIssue(), c.in.str("body"))) },
		"issues/get-comment":            func(c *call) any { return c.commentJSON(pathComment(c)) },
		"issues/delete-comment":         func(c *call) any { c.deleteComment(pathComment(c)); return nil },
		"issues/update-comment": func(c *call) any {
			m := pathComment(c)
			m.body, m.updated = c.in.str("body"), c.tick()
			return c.commentJSON(m)
		},
	})
}
