package fakehub

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

type review struct {
	entity
	issue               *issue
	author              *account
	state, body, commit string
}

type thread struct {
	entity
	issue        *issue
	path, commit string
	line         int64
	resolved     bool
	comments     []*reviewComment
}

type reviewComment struct {
	entity
	thread *thread
	author *account
	body   string
}

var reviewStates = map[string]string{"": "PENDING", "APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}

// submit lets authors approve their own work, since the hub has one user.
func (v *review) submit(in obj) *review {
	state, ok := reviewStates[strings.ToUpper(in.str("event"))]
	if !ok {
		panic(unprocessable("Unknown event"))
	}
	v.state = state
	in.read("body", &v.body)
	return v
}

func (c *call) addReview(i *issue, in obj) *review {
	v := (&review{issue: i, author: c.viewer, commit: need(i.pull).headOID}).submit(in)
	i.pull.reviews = append(i.pull.reviews, enroll(c.Hub, "PRR", i.repo, v))
	for _, remark := range append(in.objs("comments"), in.objs("threads")...) {
		c.addThread(i, remark)
	}
	return v
}

func (c *call) addThread(i *issue, in obj) *thread {
	t := enroll(c.Hub, "PRRT", i.repo, &thread{issue: i, path: in.str("path"), line: cmp.Or(in.num("line"), in.num("position"))})
	t.commit = need(i.pull).headOID
	i.pull.threads = append(i.pull.threads, t)
	c.addReply(t, in.str("body"))
	return t
}

func (c *call) addReply(t *thread, body string) *reviewComment {
	m := enroll(c.Hub, "PRRC", t.repo, &reviewComment{thread: t, author: c.viewer, body: body})
	t.comments = append(t.comments, m)
	return m
}

func latestReviews(reviews []*review, ignored ...string) []*review {
	counted := where(reviews, func(v *review) bool { return !slices.Contains(ignored, v.state) })
	return latest(counted, func(v *review) string { return v.author.login })
}

func (h *Hub) reviewDecision(i *issue) string {
	states := each(latestReviews(i.pull.reviews, "PENDING", "COMMENTED"), func(v *review) string { return v.state })
	switch required := h.requirements(i.repo, i.pull.base).approvals; {
	case slices.Contains(states, "CHANGES_REQUESTED"):
		return "CHANGES_REQUESTED"
	case required == 0:
		return ""
	case int64(len(without(states, "DISMISSED"))) < required:
		return "REVIEW_REQUIRED"
	}
	return "APPROVED"
}

func (c *call) reviewURL(v *review) string {
	return c.issueURL(v.issue) + "#pullrequestreview-" + itoa(v.id)
}

func (c *call) reviewJSON(v *review) obj {
	return v.common(obj{
		"user": c.accountJSON(v.author), "state": v.state, "body": v.body, "commit_id": v.commit, "submitted_at": v.created, "html_url": c.reviewURL(v),
		"author_association": c.association(v.author), "pull_request_url": c.pullAPIURL(v.issue),
		"_links": hrefs(obj{"html": c.reviewURL(v), "pull_request": c.pullAPIURL(v.issue)}),
	})
}

func (c *call) reviewCommentJSON(m *reviewComment) obj {
	t := m.thread
	api, web := c.apiURL(m.repo)+"/pulls/comments/"+itoa(m.id), c.issueURL(t.issue)+"#discussion_r"+itoa(m.id)
	return m.common(obj{
		"user": c.accountJSON(m.author), "author_association": c.association(m.author), "body": m.body, "path": t.path, "line": t.line,
		"commit_id": t.issue.pull.headOID, "original_commit_id": t.commit, "diff_hunk": "", "pull_request_review_id": nil,
		"url": api, "html_url": web, "pull_request_url": c.pullAPIURL(t.issue),
		"_links": hrefs(obj{"self": api, "html": web, "pull_request": c.pullAPIURL(t.issue)}),
	})
}

func (i *issue) reviewComments() []*reviewComment {
	return gather(i.pull.threads, func(t *thread) []*reviewComment { return t.comments })
}

func init() {
	one := func(c *call) *review { return withID(c.pathPull().pull.reviews, c.params.num("review_id")) }
	remark := func(c *call) *reviewComment {
		return withID(gather(c.repo.pulls(), (*issue).reviewComments), cmp.Or(c.params.num("comment_id"), c.in.num("in_reply_to")))
	}
	reply := func(c *call) any { return c.reviewCommentJSON(c.addReply(remark(c).thread, c.in.str("body"))) }
	request := func(change func([]*account, ...*account) []*account) handler {
		return func(c *call) any {
			i := c.pathPull()
			i.pull.reviewers = change(i.pull.reviewers, c.accountsNamed(c.in.strs("reviewers"))...)
			return c.pullJSON(i)
		}
	}
	handle(routes{
		"pulls/list-reviews":  func(c *call) any { return each(c.pathPull().pull.reviews, c.reviewJSON) },
		"pulls/get-review":    func(c *call) any { return c.reviewJSON(one(c)) },
		"pulls/create-review": func(c *call) any { return c.answer(http.StatusOK, c.reviewJSON(c.addReview(c.pathPull(), c.in))) },
		"pulls/submit-review": func(c *call) any { return c.answer(http.StatusOK, c.reviewJSON(one(c).submit(c.in))) },
		"pulls/update-review": func(c *call) any { c.in.read("body", &one(c).body); return c.reviewJSON(one(c)) },
		"pulls/dismiss-review": func(c *call) any {
			one(c).state = "DISMISSED"
			return c.reviewJSON(one(c))
		},
		"pulls/list-review-comments":            func(c *call) any { return each(c.pathPull().reviewComments(), c.reviewCommentJSON) },
		"pulls/get-review-comment":              func(c *call) any { return c.reviewCommentJSON(remark(c)) },
		"pulls/create-reply-for-review-comment": reply,
		"pulls/create-review-comment": func(c *call) any {
			if c.in.has("in_reply_to") {
				return reply(c)
			}
			return c.reviewCommentJSON(c.addThread(c.pathPull(), c.in).comments[0])
		},
		"pulls/request-reviewers":          request(including),
		"pulls/remove-requested-reviewers": request(without),
		"pulls/list-requested-reviewers": func(c *call) any {
			return obj{"users": each(c.pathPull().pull.reviewers, c.accountJSON), "teams": []obj{}}
		},
	})
	describe(func(c *call, i *issue) obj {
		if i.isIssue() {
			return nil
		}
		return obj{
			"reviews": func(args obj) any {
				return where(i.pull.reviews, func(v *review) bool { return args.admits("states", v.state) })
			},
			"latestReviews": latestReviews(i.pull.reviews, "PENDING"), "latestOpinionatedReviews": latestReviews(i.pull.reviews, "PENDING", "COMMENTED"),
			"reviewDecision": orNil(c.reviewDecision(i)), "reviewThreads": i.pull.threads,
		}
	})
	describe(func(c *call, v *review) obj {
		return c.authored(v.author, v.body).with(obj{
			"__typename": "PullRequestReview", "state": v.state, "submittedAt": v.created, "url": c.reviewURL(v), "pullRequest": v.issue,
			"commit": func(obj) any { return v.repo.commit(v.commit) },
		})
	})
	describe(func(_ *call, t *thread) obj {
		return obj{
			"__typename": "PullRequestReviewThread", "path": t.path, "line": t.line, "isResolved": t.resolved, "comments": t.comments, "pullRequest": t.issue,
		}
	})
	describe(func(c *call, m *reviewComment) obj {
		return c.authored(m.author, m.body).with(obj{
			"__typename": "PullRequestReviewComment", "path": m.thread.path, "line": m.thread.line, "pullRequest": m.thread.issue,
		})
	})
	named := func(c *call, in obj) *review {
		if in.has("pullRequestReviewId") {
			return writable[*review](c, in.str("pullRequestReviewId"), "pull_requests")
		}
		return need(find(need(c.writableIssue(in.str("pullRequestId")).pull).reviews, func(v *review) bool { return v.state == "PENDING" }))
	}
	resolve := func(resolved bool) func(*call, obj) obj {
		return func(c *call, in obj) obj {
			t := writable[*thread](c, in.str("threadId"), "pull_requests")
			t.resolved = resolved
			return obj{"thread": t}
		}
	}
	requestReviews := onPull(func(c *call, i *issue, in obj) {
		asked := append(lookupAll[*account](c, in.strs("userIds")), c.accountsNamed(in.strs("userLogins"))...)
		i.pull.reviewers = including(choose(in.flag("union"), i.pull.reviewers, nil), asked...)
	})
	mutate(mutations{
		"addPullRequestReview": func(c *call, in obj) obj {
			return obj{"pullRequestReview": c.addReview(c.writableIssue(in.str("pullRequestId")), in)}
		},
		"submitPullRequestReview": func(c *call, in obj) obj { return obj{"pullRequestReview": named(c, in).submit(in)} },
		"dismissPullRequestReview": func(c *call, in obj) obj {
			v := named(c, in)
			v.state = "DISMISSED"
			return obj{"pullRequestReview": v}
		},
		"addPullRequestReviewThread": func(c *call, in obj) obj {
			if in.has("pullRequestReviewId") {
				return obj{"thread": c.addThread(named(c, in).issue, in)}
			}
			return obj{"thread": c.addThread(c.writableIssue(in.str("pullRequestId")), in)}
		},
		"addPullRequestReviewThreadReply": func(c *call, in obj) obj {
			return obj{"comment": c.addReply(writable[*thread](c, in.str("pullRequestReviewThreadId"), "pull_requests"), in.str("body"))}
		},
		"resolveReviewThread": resolve(true), "unresolveReviewThread": resolve(false),
		"requestReviews": requestReviews, "requestReviewsByLogin": requestReviews,
	})
}
