package fakehub

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

type requiredCheck struct {
	context string
	appID   int64 // any App if not positive
}

func (k requiredCheck) matches(r result) bool {
	return strings.EqualFold(k.context, r.name) && (k.appID <= 0 || k.appID == r.appID)
}

// demands is what protection and rules ask of a merge.
type demands struct {
	checks                     []requiredCheck
	strict, pullRequest, queue bool
	approvals                  int64
	enforceAdmins              bool
}

// protection is a classic branch protection rule.
type protection struct {
	entity
	demands
	pattern string
}

func glob(pattern, name string) bool {
	matched, _ := doublestar.Match(pattern, name)
	return matched
}

func (h *Hub) addProtection(r *repo, pattern string) *protection {
	p := enroll(h, "BPR", r, &protection{pattern: pattern})
	r.protections = append(r.protections, p)
	return p
}

func (h *Hub) deleteProtection(p *protection) {
	p.repo.protections = without(p.repo.protections, p)
	delete(h.nodes, p.nodeID)
}

func (r *repo) protection(branch string) *protection {
	return find(r.protections, func(p *protection) bool { return !r.freePlan && glob(p.pattern, branch) })
}

// requirements joins classic protection and rulesets.
func (h *Hub) requirements(r *repo, branch string) (d demands) {
	if p := r.protection(branch); p != nil {
		d = p.demands
		d.checks = including(nil, p.checks...)
	}
	for _, rule := range h.rulesFor(r, branch) {
		switch parameters := rule.obj("parameters"); rule["type"] {
		case "required_status_checks":
			d.checks = append(d.checks, parseChecks(nil, parameters.objs("required_status_checks"), "integration_id")...)
			d.strict = d.strict || parameters.flag("strict_required_status_checks_policy")
		case "pull_request":
			d.pullRequest, d.approvals = true, max(d.approvals, parameters.num("required_approving_review_count"))
		case "merge_queue":
			d.queue = true
		}
	}
	return d
}

func parseChecks(contexts []string, checks []obj, appField string) []requiredCheck {
	if len(checks) > 0 {
		return each(checks, func(k obj) requiredCheck { return requiredCheck{k.str("context"), k.num(appField)} })
	}
	return each(contexts, func(name string) requiredCheck { return requiredCheck{context: name} })
}

func (d *demands) contexts() []string {
	return each(d.checks, func(k requiredCheck) string { return k.context })
}

func (d *demands) checksJSON() obj {
	return obj{
		"strict": d.strict, "contexts": d.contexts(),
		"checks": each(d.checks, func(k requiredCheck) obj { return obj{"context": k.context, "app_id": orNil(k.appID)} }),
	}
}

func (d *demands) setChecks(in obj) {
	if in.has("strict") {
		d.strict = in.flag("strict")
	}
	if in.has("contexts") || in.has("checks") {
		d.checks = parseChecks(in.strs("contexts"), in.objs("checks"), "app_id")
	}
}

func (d *demands) setReviews(in obj) {
	d.pullRequest, d.approvals = in != nil, in.num("required_approving_review_count")
}

// The parts of a branch's protection, each of which has routes of its own.
const adminsPart, checksPart, reviewsPart = "enforce_admins", "required_status_checks", "required_pull_request_reviews"

func (c *call) protectionURL() string {
	return c.apiURL(c.repo) + "/branches/" + c.params.str("branch") + "/protection"
}

func (c *call) protectionPartJSON(p *protection, part string) obj {
	url := c.protectionURL() + "/" + part
	switch part {
	case checksPart:
		return p.checksJSON().with(obj{"url": url, "contexts_url": url + "/contexts"})
	case reviewsPart:
		return obj{"url": url, "required_approving_review_count": p.approvals, "dismiss_stale_reviews": false, "require_code_owner_reviews": false}
	}
	return obj{"url": url, "enabled": p.enforceAdmins}
}

func (c *call) protectionJSON(p *protection) obj {
	fields := obj{"url": c.protectionURL()}
	for part, present := range map[string]bool{adminsPart: true, checksPart: len(p.checks) > 0, reviewsPart: p.pullRequest} {
		if present {
			fields[part] = c.protectionPartJSON(p, part)
		}
	}
	return fields
}

// branchProtectionJSON is the summary that anyone who reads a branch gets.
func (h *Hub) branchProtectionJSON(r *repo, branch string) obj {
	p, d := r.protection(branch), demands{}
	if p != nil {
		d = p.demands
	}
	checks := d.checksJSON().with(obj{"enforcement_level": choose(len(d.checks) == 0, "off", choose(d.enforceAdmins, "everyone", "non_admins"))})
	delete(checks, "strict")
	return obj{
		"protected":  p != nil || len(h.rulesFor(r, branch)) > 0,
		"protection": obj{"enabled": p != nil, "required_status_checks": checks},
	}
}

var paidRoutes = regexp.MustCompile(`/(protection|rules|rulesets)(/|$)`)

func (r *repo) requirePaidPlan() {
	if r.freePlan {
		panic(refusal(http.StatusForbidden, "Upgrade to GitHub Pro or make this repository public to enable this feature."))
	}
}

func (c *call) pathProtection() *protection {
	p := c.repo.protection(c.pathBranch().short())
	if p == nil {
		panic(refusal(http.StatusNotFound, "Branch not protected"))
	}
	return p
}

func (p *protection) editFromGraphQL(in obj) *protection {
	in.read("pattern", &p.pattern)
	p.setChecks(asObj(snakeKeys(in.renamed(map[string]string{
		"requiresStrictStatusChecks": "strict", "requiredStatusCheckContexts": "contexts", "requiredStatusChecks": "checks",
	}))))
	if in["requiresStatusChecks"] == false {
		p.checks = nil
	}
	if in.has("requiresApprovingReviews") || in.has("requiredApprovingReviewCount") {
		p.setReviews(choose(in["requiresApprovingReviews"] == false, nil, asObj(snakeKeys(in))))
	}
	if in.has("isAdminEnforced") {
		p.enforceAdmins = in.flag("isAdminEnforced")
	}
	return p
}

func init() {
	on := func(f func(p *protection, in obj) any) handler {
		return func(c *call) any {
			reply := f(c.pathProtection(), c.in)
			return c.answer(choose(reply == nil, http.StatusNoContent, http.StatusOK), reply)
		}
	}
	part := func(name string, change func(p *protection, in obj)) handler {
		return func(c *call) any {
			p := c.pathProtection()
			change(p, c.in)
			return c.answer(http.StatusOK, c.protectionPartJSON(p, name))
		}
	}
	keep := func(*protection, obj) {}
	contexts := func(change func(present, named []requiredCheck) []requiredCheck) handler {
		return on(func(p *protection, in obj) any {
			p.checks = change(p.checks, parseChecks(append(in.strs("contexts"), in.strs(bareList)...), nil, ""))
			return p.contexts()
		})
	}
	handle(routes{
		"repos/update-branch-protection": func(c *call) any {
			branch := c.pathBranch().short()
			p := find(c.repo.protections, func(p *protection) bool { return p.pattern == branch })
			if p == nil {
				p = c.addProtection(c.repo, branch)
			}
			p.demands = demands{enforceAdmins: c.in.flag("enforce_admins")}
			p.setChecks(c.in.obj("required_status_checks"))
			p.setReviews(c.in.obj("required_pull_request_reviews"))
			return c.protectionJSON(p)
		},
		"repos/delete-branch-protection":              func(c *call) any { c.deleteProtection(c.pathProtection()); return nil },
		"repos/get-branch-protection":                 func(c *call) any { return c.protectionJSON(c.pathProtection()) },
		"repos/get-status-checks-protection":          part(checksPart, keep),
		"repos/update-status-check-protection":        part(checksPart, (*protection).setChecks),
		"repos/remove-status-check-protection":        on(func(p *protection, _ obj) any { p.checks = nil; return nil }),
		"repos/get-admin-branch-protection":           part(adminsPart, keep),
		"repos/set-admin-branch-protection":           part(adminsPart, func(p *protection, _ obj) { p.enforceAdmins = true }),
		"repos/delete-admin-branch-protection":        on(func(p *protection, _ obj) any { p.enforceAdmins = false; return nil }),
		"repos/get-pull-request-review-protection":    part(reviewsPart, keep),
		"repos/update-pull-request-review-protection": part(reviewsPart, (*protection).setReviews),
		"repos/delete-pull-request-review-protection": on(func(p *protection, _ obj) any { p.setReviews(nil); return nil }),
		"repos/get-all-status-check-contexts":         contexts(func(present, _ []requiredCheck) []requiredCheck { return present }),
		"repos/set-status-check-contexts":             contexts(func(_, named []requiredCheck) []requiredCheck { return named }),
		"repos/add-status-check-contexts":             contexts(func(present, named []requiredCheck) []requiredCheck { return including(present, named...) }),
		"repos/remove-status-check-contexts":          contexts(func(present, named []requiredCheck) []requiredCheck { return without(present, named...) }),
	})
	fields := func(p *protection) obj {
		if p == nil {
			return nil
		}
		return obj{
			"__typename": "BranchProtectionRule", "pattern": p.pattern, "isAdminEnforced": p.enforceAdmins,
			"requiresStatusChecks": len(p.checks) > 0, "requiresStrictStatusChecks": p.strict, "requiredStatusCheckContexts": p.contexts(),
			"requiresApprovingReviews": p.pullRequest, "requiredApprovingReviewCount": choose[any](p.pullRequest, p.approvals, nil),
			"requiredStatusChecks": each(p.checks, func(k requiredCheck) obj {
				return obj{"context": k.context, "app": choose(k.appID > 0, obj{"databaseId": k.appID}, nil)}
			}),
		}
	}
	describe(func(_ *call, p *protection) obj { return fields(p) })
	describe(func(_ *call, r *repo) obj { return obj{"branchProtectionRules": r.protections} })
	describe(func(c *call, f *ref) obj {
		p := f.repo.protection(f.short())
		return obj{"branchProtectionRule": choose(c.may(f.repo, "administration", false), p, nil), "refUpdateRule": fields(p)}
	})
	rule := func(c *call, in obj) *protection {
		return writable[*protection](c, in.str("branchProtectionRuleId"), "administration")
	}
	mutate(mutations{
		"createBranchProtectionRule": func(c *call, in obj) obj {
			r := writable[*repo](c, in.str("repositoryId"), "administration")
			r.requirePaidPlan()
			return obj{"branchProtectionRule": c.addProtection(r, "").editFromGraphQL(in)}
		},
		"updateBranchProtectionRule": func(c *call, in obj) obj { return obj{"branchProtectionRule": rule(c, in).editFromGraphQL(in)} },
		"deleteBranchProtectionRule": func(c *call, in obj) obj { c.deleteProtection(rule(c, in)); return nil },
	})
}
