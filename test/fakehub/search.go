package fakehub

import (
	"maps"
	"path"
	"regexp"
	"strings"
)

type facts = map[string][]string

func (r *repo) candidate(text string, more facts, node any, json func() obj) candidate {
	owner := []string{r.owner.login}
	all := facts{"repo": {r.fullName()}, "org": owner, "user": owner, "owner": owner}
	maps.Copy(all, more)
	all["is"] = append(all["is"], r.visibility())
	return candidate{text, all, node, json}
}

func logins(accounts []*account) []string {
	return each(accounts, func(a *account) string { return a.login })
}

var atMention = regexp.MustCompile(`@[\w-]+`)

func (c *call) issueCandidates(r *repo) []candidate {
	return each(r.issues, func(i *issue) candidate {
		kind := choose(i.isPull(), "pr", "issue")
		commenters := each(i.comments, func(m *comment) string { return m.author.login })
		f := facts{
			"is": {kind, i.restState(), choose(i.isMerged(), "merged", "unmerged")}, "type": {kind}, "state": {i.restState()},
			"author": {i.author.login}, "assignee": logins(i.assignees), "commenter": commenters,
			"label":    each(i.labels, func(l *label) string { return l.name }),
			"mentions": each(atMention.FindAllString(i.text(), -1), func(s string) string { return s[1:] }),
			"head":     nil, "base": nil, "review-requested": nil, "draft": nil, "milestone": nil,
		}
		f["involves"] = gather([]string{"author", "assignee", "commenter", "mentions"}, func(key string) []string { return f[key] })
		if i.milestone != nil {
			f["milestone"] = []string{i.milestone.title}
		}
		if p := i.pull; p != nil {
			maps.Copy(f, facts{
				"head": {p.head}, "base": {p.base}, "review-requested": logins(p.reviewers),
				"draft": {choose(p.draft, "true", "false")}, "is": append(f["is"], choose(p.draft, "draft", "")),
			})
		}
		return r.candidate(i.text(), f, i, func() obj { return c.issueJSON(i) })
	})
}

func (c *call) repoCandidates(r *repo) []candidate {
	return []candidate{r.candidate(r.name+" "+r.description, nil, r, func() obj { return c.repoJSON(r) })}
}

func (c *call) codeCandidates(r *repo) []candidate {
	tip := r.resolve("")
	return each(r.listTree("-r", tip), func(e treeEntry) candidate {
		text, _ := r.file(tip, e.path)
		f := facts{"filename": {path.Base(e.path)}, "path": {e.path, path.Dir(e.path)}, "extension": {strings.TrimPrefix(path.Ext(e.path), ".")}}
		return r.candidate(text, f, nil, func() obj {
			item := c.entryJSON(r, tip, e).with(obj{"repository": c.repoJSON(r)})
			delete(item, "download_url")
			if c.accepts("text-match") {
				item["text_matches"] = []obj{c.textMatch(text)}
			}
			return item
		})
	})
}

func (c *call) textMatch(text string) obj {
	matches := gather(words.FindAllString(c.query.Get("q"), -1), func(word string) []obj {
		at := strings.Index(text, word)
		return choose(at < 0, nil, []obj{{"text": word, "indices": []int{at, at + len(word)}}})
	})
	return obj{"object_type": "FileContent", "property": "content", "fragment": text, "matches": matches}
}

func (c *call) commitCandidates(r *repo) []candidate {
	tip := r.resolve("")
	if tip == "" {
		return nil
	}
	return each(r.log("--reverse", tip), func(k *commit) candidate {
		f := facts{"hash": {k.oid}, "author": {k.author.name}, "author-name": {k.author.name}, "author-email": {k.author.email}}
		return r.candidate(k.message, f, k, func() obj { return c.commitJSON(k).with(obj{"repository": c.repoJSON(r)}) })
	})
}

// search returns what matches, newest first within a repository.
func (c *call) search(query string, candidates func(*repo) []candidate) []candidate {
	return reversed(where(gather(c.visibleRepos(), candidates), c.parseSearch(query)))
}

func searchResult(items []obj, more obj) counted {
	return counted{"items", each(items, func(item obj) obj { return item.with(obj{"score": 1}) }), obj{"incomplete_results": false}.with(more)}
}

func init() {
	over := func(candidates func(*call, *repo) []candidate, more obj) handler {
		return func(c *call) any {
			if strings.TrimSpace(c.query.Get("q")) == "" {
				panic(invalid("The search query is missing."))
			}
			found := c.search(c.query.Get("q"), func(r *repo) []candidate { return candidates(c, r) })
			return searchResult(each(found, func(k candidate) obj { return k.json() }), more)
		}
	}
	handle(routes{
		"search/issues-and-pull-requests": over((*call).issueCandidates, obj{"search_type": "lexical"}),
		"search/repos":                    over((*call).repoCandidates, nil),
		"search/code":                     over((*call).codeCandidates, nil),
		"search/commits":                  over((*call).commitCandidates, nil),
		"search/labels": func(c *call) any {
			labels := withID(c.visibleRepos(), asNumber(c.query.Get("repository_id"))).labels
			return searchResult(each(where(labels, func(l *label) bool { return containsFold(l.name, c.query.Get("q")) }), c.labelJSON), nil)
		},
	})
	describe(func(c *call, _ queryRoot) obj {
		return obj{"search": func(args obj) any {
			kind, found := args.str("type"), []candidate(nil)
			if kind == "REPOSITORY" || strings.HasPrefix(kind, "ISSUE") {
				found = c.search(args.str("query"), choose(kind == "REPOSITORY", c.repoCandidates, c.issueCandidates))
			}
			return obj{
				"nodes": each(found, func(k candidate) any { return k.node }), choose(kind == "REPOSITORY", "repositoryCount", "issueCount"): len(found),
			}
		}}
	})
}
