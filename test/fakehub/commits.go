package fakehub

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

type fileChange struct {
	path, status, oid    string
	additions, deletions int64
}

func (r *repo) changes(from, to string) []fileChange {
	// The output is a header and a path for each file, and then each file's counts.
	fields := splitNUL(r.git("diff-tree", "-r", "-z", "--no-renames", "--raw", "--numstat", from, to))
	changes := make([]fileChange, len(fields)/3)
	for i := range changes {
		header, counts := strings.Fields(fields[2*i]), strings.Fields(fields[2*len(changes)+i])
		changes[i] = fileChange{
			path: fields[2*i+1], oid: header[3], status: cmp.Or(map[string]string{"A": "added", "D": "removed"}[header[4]], "modified"),
			additions: asNumber(counts[0]), deletions: asNumber(counts[1]),
		}
	}
	return changes
}

func (f fileChange) json() obj {
	return obj{
		"filename": f.path, "status": f.status, "sha": f.oid,
		"additions": f.additions, "deletions": f.deletions, "changes": f.additions + f.deletions,
	}
}

// filesJSON describes the changes that lead to a commit.
func (c *call) filesJSON(commit string, changes []fileChange) []obj {
	return each(changes, func(f fileChange) obj {
		return f.json().with(obj{
			"blob_url": c.webURL(c.repo) + "/blob/" + commit + "/" + f.path, "raw_url": c.webURL(c.repo) + "/raw/" + commit + "/" + f.path,
			"contents_url": c.apiURL(c.repo) + "/contents/" + f.path + "?ref=" + commit,
		})
	})
}

func lineCounts(changes []fileChange) obj {
	var additions, deletions int64
	for _, f := range changes {
		additions, deletions = additions+f.additions, deletions+f.deletions
	}
	return obj{"additions": additions, "deletions": deletions}
}

func (r *repo) mergeBase(a, b string) string { return cmp.Or(r.ask("merge-base", a, b), emptyTree) }

func (i *issue) changes() []fileChange {
	return i.repo.changes(i.repo.mergeBase(i.pull.baseOID, i.pull.headOID), i.pull.headOID)
}

// diffOr returns a diff or patch if the caller accepts one, and otherwise
// what json gives.
func (c *call) diffOr(base, head string, json func() obj) any {
	switch {
	case c.accepts("diff"):
		return media{plainType, []byte(c.repo.git("diff", c.repo.mergeBase(base, head), head))}
	case c.accepts("patch"):
		return media{plainType, []byte(c.repo.git("format-patch", "--stdout", "--no-signature", base+".."+head))}
	}
	return json()
}

func (c *call) commitJSON(k *commit) obj {
	data, api := c.gitCommitJSON(k).with(obj{"comment_count": 0}), c.apiURL(k.repo)+"/commits/"+k.oid
	return obj{
		"sha": k.oid, "node_id": data["node_id"], "commit": data, "parents": data["parents"], "html_url": data["html_url"],
		"url": api, "comments_url": api + "/comments",
		"author": c.accountJSON(c.accountOf(k.author)), "committer": c.accountJSON(c.accountOf(k.committer)),
	}
}

// simpleJSON is the head commit of a check suite or a workflow run.
func (k *commit) simpleJSON() obj {
	person := func(s signature) obj { return obj{"name": s.name, "email": s.email} }
	return obj{"id": k.oid, "tree_id": k.tree, "message": k.message, "timestamp": k.committer.date, "author": person(k.author), "committer": person(k.committer)}
}

func (c *call) compare() any {
	r := c.repo
	from, to, _ := strings.Cut(c.params.str("basehead"), "...")
	base, head := need(c.resolveAcrossForks(r, from)), need(c.resolveAcrossForks(r, to))
	return c.diffOr(base, head, func() obj {
		ahead, behind, fork := r.between(base, head), r.between(head, base), need(r.ask("merge-base", base, head))
		path := "/compare/" + c.params.str("basehead")
		return obj{
			"url": c.apiURL(r) + path, "html_url": c.webURL(r) + path, "diff_url": c.webURL(r) + path + ".diff", "patch_url": c.webURL(r) + path + ".patch",
			"permalink_url": c.webURL(r) + "/compare/" + base[:7] + "..." + head[:7],
			"status":        comparisonStatus(ahead, behind), "ahead_by": len(ahead), "behind_by": len(behind), "total_commits": len(ahead),
			"base_commit": c.commitJSON(r.commit(base)), "merge_base_commit": c.commitJSON(r.commit(fork)),
			"commits": each(ahead, c.commitJSON), "files": c.filesJSON(head, r.changes(fork, head)),
		}
	})
}

func (c *call) pathBranch() *ref {
	f := c.repo.ref(heads + c.params.str("branch"))
	if f == nil {
		panic(refusal(http.StatusNotFound, "Branch not found"))
	}
	return f
}

func (c *call) branchJSON(f *ref) obj {
	api := c.apiURL(f.repo) + "/branches/" + f.short()
	return c.branchProtectionJSON(f.repo, f.short()).with(obj{
		"name": f.short(), "commit": c.commitJSON(f.repo.commit(f.oid)), "protection_url": api + "/protection",
		"_links": obj{"self": api, "html": c.webURL(f.repo) + "/tree/" + f.short()},
	})
}

// renameBranch takes the default branch, protection and pull request bases along.
func (c *call) renameBranch() any {
	r, old, name := c.repo, c.pathBranch(), c.in.str("new_name")
	renamed := c.createRef(r, heads+name, old.oid)
	if r.defaultBranch() == old.short() {
		r.setDefaultBranch(name)
	}
	if p := r.protection(old.short()); p != nil && p.pattern == old.short() {
		p.pattern = name
	}
	r.moveBases(old.short(), name)
	r.moveRef(old.name, "", old.oid)
	return c.branchJSON(renamed)
}

func (r *repo) moveBases(from, to string) {
	for _, i := range r.openPulls() {
		if i.pull.base == from {
			i.pull.base = to
		}
	}
}

func (i *issue) hasCommit(oid string) bool {
	return i.pull.mergeCommit == oid || slices.ContainsFunc(i.commits(), func(k *commit) bool { return k.oid == oid })
}

func init() {
	handle(routes{
		"repos/compare-commits-with-basehead": (*call).compare,
		"repos/rename-branch":                 (*call).renameBranch,
		"repos/get-branch":                    func(c *call) any { return c.branchJSON(c.pathBranch()) },
		"repos/list-branches": func(c *call) any {
			return where(each(each(c.repo.refNames(heads), c.repo.ref), c.branchJSON), func(branch obj) bool {
				return c.wants("protected", choose(branch.flag("protected"), "true", "false"))
			})
		},
		"repos/list-tags": func(c *call) any {
			return each(c.repo.refNames(tags), func(name string) obj {
				api, oid := c.apiURL(c.repo), c.repo.resolve(name)
				return obj{
					"name": name[len(tags):], "node_id": c.repo.ref(name).base().nodeID, "commit": obj{"sha": oid, "url": api + "/commits/" + oid},
					"tarball_url": api + "/tarball/" + name, "zipball_url": api + "/zipball/" + name,
				}
			})
		},
		"repos/list-commits": func(c *call) any {
			if len(c.repo.refs()) == 0 {
				panic(refusal(http.StatusConflict, "Git Repository is empty."))
			}
			return each(c.repo.log(without([]string{need(c.repo.resolve(c.query.Get("sha"))), "--", c.query.Get("path")}, "")...), c.commitJSON)
		},
		"repos/get-commit": func(c *call) any {
			k := c.repo.commit(c.repo.requireCommit(c.params.str("ref")))
			if c.accepts(".sha") {
				return media{plainType, []byte(k.oid)}
			}
			parent := append(k.parents, emptyTree)[0]
			return c.diffOr(parent, k.oid, func() obj {
				changes := c.repo.changes(parent, k.oid)
				return c.commitJSON(k).with(obj{"files": c.filesJSON(k.oid, changes), "stats": lineCounts(changes)})
			})
		},
		"repos/list-pull-requests-associated-with-commit": func(c *call) any {
			oid := c.repo.requireCommit(c.params.str("commit_sha"))
			return each(where(c.repo.pulls(), func(i *issue) bool { return i.hasCommit(oid) }), c.pullJSON)
		},
		"pulls/list-commits": func(c *call) any { return each(c.pathPull().commits(), c.commitJSON) },
		"pulls/list-files":   func(c *call) any { return c.filesJSON(c.pathPull().pull.headOID, c.pathPull().changes()) },
	})
	describe(func(_ *call, k *commit) obj {
		return obj{"associatedPullRequests": func(obj) any { return where(k.repo.pulls(), func(i *issue) bool { return i.hasCommit(k.oid) }) }}
	})
	describe(func(_ *call, i *issue) obj {
		return obj{
			"additions":    func(obj) any { return lineCounts(i.changes())["additions"] },
			"deletions":    func(obj) any { return lineCounts(i.changes())["deletions"] },
			"changedFiles": func(obj) any { return len(i.changes()) },
			"files": func(obj) any {
				return each(i.changes(), func(f fileChange) obj {
					return f.json().with(obj{"path": f.path, "changeType": choose(f.status == "removed", "DELETED", strings.ToUpper(f.status))})
				})
			},
		}
	})
}
