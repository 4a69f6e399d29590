package fakehub

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
)

type stack struct {
	entity
	number int64
	pulls  []*issue // lowest first
}

func (i *issue) stack() *stack {
	return find(i.repo.stacks, func(s *stack) bool { return slices.Contains(s.pulls, i) })
}

// withThoseBelow returns the open pull requests that merging i merges.
func (i *issue) withThoseBelow() []*issue {
	if s := i.stack(); s != nil && i.isOpen() {
		return where(s.pulls[:slices.Index(s.pulls, i)+1], (*issue).isOpen)
	}
	return []*issue{i}
}

// mergeStack merges i, after those below it, into the base of its stack.
func (h *Hub) mergeStack(i *issue, m *mergeRequest) {
	for _, next := range i.withThoseBelow() {
		h.follow(next)
		h.merge(next, m)
		if next.stack() != nil {
			i.repo.moveBases(next.pull.head, next.pull.base)
		}
	}
}

func (s *stack) position(i *issue) int { return slices.Index(s.pulls, i) + 1 }

func (s *stack) baseBranch() string { return s.pulls[0].pull.base }

// membershipJSON is a pull request's stack field.
func (i *issue) membershipJSON() obj {
	s := i.stack()
	if s == nil {
		return nil
	}
	base := obj{"ref": s.baseBranch(), "sha": i.repo.tip(s.baseBranch())}
	return obj{"id": s.id, "number": s.number, "size": len(s.pulls), "position": s.position(i), "base": base}
}

func (c *call) stackJSON(s *stack) obj {
	return s.common(obj{
		"number": s.number, "url": c.apiURL(s.repo) + "/stacks/" + itoa(s.number), "base": obj{"ref": s.baseBranch()},
		"open": slices.ContainsFunc(s.pulls, (*issue).isOpen), "pull_requests": each(s.pulls, c.pullJSON),
	})
}

// stacked returns pulls with the body's pull requests on top.
func (c *call) stacked(pulls []*issue) []*issue {
	for _, number := range c.in.list("pull_requests") {
		i := c.repo.issue(asNumber(number))
		if i == nil || i.isIssue() || i.stack() != nil || len(pulls) > 0 && pulls[len(pulls)-1].pull.head != i.pull.base {
			panic(invalid("Each pull request must be based on the one before it, and be in no other stack."))
		}
		pulls = append(pulls, i)
	}
	if len(pulls) < 2 {
		panic(invalid("A stack needs at least two pull requests."))
	}
	return pulls
}

// mergeAsync has done its work by the time it answers "pending".
func (c *call) mergeAsync() any {
	i := c.pathPull()
	if i.isMerged() {
		return obj{"status": "merged", "details": obj{"message": "Pull request is already merged.", "sha": i.pull.mergeCommit}}
	}
	i.requireHead(c.in.str("sha"))
	m := c.mergeRequest(c.in.str("merge_method"), c.in.str("commit_title"), c.in.str("commit_message"))
	outcome := obj{"status": "enqueued", "details": obj{"message": "Pull request was added to the merge queue."}}
	failed := attempt(func() {
		if c.in["merge_action"] == "merge_queue" || c.in["merge_action"] != "direct_merge" && c.requirements(i.repo, i.pull.base).queue {
			c.enqueue(i, "")
			return
		}
		c.mergeStack(i, m)
		outcome = obj{"status": "merged", "details": obj{"message": "Pull request was merged.", "sha": i.pull.mergeCommit}}
	})
	if failed != nil {
		outcome = obj{"status": "failed", "details": obj{"message": failed.message}}
	}
	uuid := fmt.Sprintf("00000000-0000-4000-8000-%012d", c.clock.Unix())
	c.store(c.repo, "/merge-async/"+uuid, "", outcome)
	return c.answer(http.StatusAccepted, obj{"status": "pending", "details": obj{
		"message": "Merge request enqueued.", "uuid": uuid, "merge_method": m.method, "expected_head_sha": i.pull.headOID,
		"merge_action": cmp.Or(c.in.str("merge_action"), "default"),
	}})
}

func init() {
	named := func(c *call) *stack {
		return need(find(c.repo.stacks, func(s *stack) bool { return s.number == c.params.num("stack_number") }))
	}
	handle(routes{
		"pulls/merge-async":            (*call).mergeAsync,
		"pulls/get-merge-async-result": func(c *call) any { return need(c.document(c.repo, "/merge-async/"+c.params.str("uuid"))).fields },
		"pull-request-stacks/list":     func(c *call) any { return each(c.repo.stacks, c.stackJSON) },
		"pull-request-stacks/get":      func(c *call) any { return c.stackJSON(named(c)) },
		"pull-request-stacks/unstack":  func(c *call) any { c.repo.stacks = without(c.repo.stacks, named(c)); return nil },
		"pull-request-stacks/add": func(c *call) any {
			named(c).pulls = c.stacked(named(c).pulls)
			return c.answer(http.StatusOK, c.stackJSON(named(c)))
		},
		"pull-request-stacks/create": func(c *call) any {
			s := enroll(c.Hub, "PRS", c.repo, &stack{pulls: c.stacked(nil), number: c.repo.lastNumber + 1})
			c.repo.stacks, c.repo.lastNumber = append(c.repo.stacks, s), s.number
			return c.stackJSON(s)
		},
	})
	entry := func(i *issue) obj {
		if s := i.stack(); s != nil {
			return obj{"position": s.position(i), "pullRequest": i, "stack": s}
		}
		return nil
	}
	describe(func(_ *call, i *issue) obj { return obj{"stack": i.stack(), "stackEntry": entry(i)} })
	describe(func(_ *call, s *stack) obj {
		return obj{
			"__typename": "PullRequestStack", "number": s.number, "size": len(s.pulls), "baseRefName": s.baseBranch(), "entries": each(s.pulls, entry),
		}
	})
}
