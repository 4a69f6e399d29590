package fakehub

import "strings"

// Every issue and pull request gives one notification and one event.

func (c *call) notificationJSON(i *issue) obj {
	url, thread := c.issueJSON(i)["url"], c.urls.api+"/notifications/threads/"+itoa(i.id)
	return obj{
		"id": itoa(i.id), "unread": true, "reason": "subscribed", "updated_at": i.updated, "repository": c.repoJSON(i.repo),
		"url": thread, "subscription_url": thread + "/subscription", "last_read_at": nil,
		"subject": obj{"title": i.title, "url": url, "latest_comment_url": url, "type": choose(i.isPull(), "PullRequest", "Issue")},
	}
}

func (c *call) eventJSON(i *issue) obj {
	payload := obj{"action": "opened", "issue": c.issueJSON(i)}
	if i.isPull() {
		payload = obj{"action": "opened", "number": i.number, "pull_request": c.minimalPullJSON(i)}
	}
	return obj{
		"id": itoa(i.id), "type": choose(i.isPull(), "PullRequestEvent", "IssuesEvent"), "public": !i.repo.private, "created_at": i.created,
		"actor": c.accountJSON(i.author), "org": c.accountJSON(i.repo.owner),
		"repo":    obj{"id": i.repo.id, "name": i.repo.fullName(), "url": c.apiURL(i.repo)},
		"payload": payload,
	}
}

func init() {
	list := func(json func(*call, *issue) obj, keep func(*call, *issue) bool) handler {
		return func(c *call) any {
			return each(where(reversed(c.visibleIssues()), func(i *issue) bool { return keep(c, i) }), func(i *issue) obj { return json(c, i) })
		}
	}
	inPath := func(c *call, i *issue) bool {
		return (c.repo == nil || c.repo == i.repo) && c.params.admits("org", i.repo.owner.login)
	}
	public := func(c *call, i *issue) bool { return inPath(c, i) && !i.repo.private }
	handle(routes{
		"activity/list-notifications-for-authenticated-user":      list((*call).notificationJSON, inPath),
		"activity/list-repo-notifications-for-authenticated-user": list((*call).notificationJSON, inPath),
		"activity/get-thread":                          func(c *call) any { return c.notificationJSON(withID(c.visibleIssues(), c.params.num("thread_id"))) },
		"activity/list-public-events-for-repo-network": list((*call).eventJSON, func(c *call, i *issue) bool { return i.repo.root() == c.repo.root() }),
	})
	for id := range strings.FieldsSeq("events-for-authenticated-user received-events-for-user org-events-for-authenticated-user repo-events") {
		handle(routes{"activity/list-" + id: list((*call).eventJSON, inPath)})
	}
	for id := range strings.FieldsSeq("public-events public-org-events public-events-for-user received-public-events-for-user") {
		handle(routes{"activity/list-" + id: list((*call).eventJSON, public)})
	}
}
