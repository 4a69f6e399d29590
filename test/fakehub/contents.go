package fakehub

import (
	"cmp"
	"net/http"
	"path"
	"strings"
)

func (r *repo) entry(commit, name string) treeEntry {
	return find(r.listTree(commit, "--", name), func(e treeEntry) bool { return e.path == name })
}

func (c *call) entryJSON(r *repo, revision string, e treeEntry) obj {
	revision = cmp.Or(revision, r.defaultBranch())
	download := c.urls.raw + "/" + r.fullName() + "/" + revision + "/" + e.path + choose(r.private, "?token="+c.cloneToken(r), "")
	links := obj{
		"self": c.apiURL(r) + "/contents/" + e.path + "?ref=" + revision, "git": c.objectLink(r, e.kind, e.oid)["url"],
		"html": c.webURL(r) + "/blob/" + revision + "/" + e.path,
	}
	return obj{
		"type": cmp.Or(map[string]string{"040000": "dir", "120000": "symlink", "160000": "submodule"}[e.mode], "file"),
		"name": path.Base(e.path), "path": e.path, "sha": e.oid, "size": e.size, "download_url": choose[any](e.kind == "blob", download, nil),
		"url": links["self"], "git_url": links["git"], "html_url": links["html"], "_links": links,
	}
}

func (c *call) getContent(name string) any {
	r, revision := c.repo, c.query.Get("ref")
	commit := need(r.resolve(revision))
	e := treeEntry{kind: "tree"}
	if name != "" {
		e = need(r.entry(commit, name))
	}
	if e.kind == "tree" {
		entries := r.listTree(without([]string{commit, "--", choose(name == "", "", name+"/")}, "")...)
		return media{jsonType, encodeJSON(each(entries, func(e treeEntry) obj { return c.entryJSON(r, revision, e) }))}
	}
	content, _ := r.file(commit, name)
	if c.accepts("raw") {
		return media{"application/vnd.github.raw", []byte(content)}
	}
	return c.entryJSON(r, revision, e).with(obj{"encoding": "base64", "content": encode64(content)})
}

// writeContent serves both PUT and DELETE.
func (c *call) writeContent() any {
	r, name := c.repo, c.params.str("path")
	branch := strings.TrimPrefix(cmp.Or(c.in.str("branch"), r.defaultBranch()), heads)
	old, change := r.entry(r.tip(branch), name), treeEntry{path: name}
	switch {
	case old.oid == "" && c.r.Method == http.MethodDelete:
		panic(notFound())
	case old.oid != "" && !c.in.has("sha") || !c.in.has("message"):
		panic(unprocessable("Invalid request.\n\n%q wasn't supplied.", choose(c.in.has("message"), "sha", "message")))
	case old.oid != "" && old.oid != c.in.str("sha"):
		panic(refusal(http.StatusConflict, "%s does not match %s", name, c.in.str("sha")))
	}
	var content obj
	if c.r.Method == http.MethodPut {
		change = r.fileEntry(name, decode64(c.in.str("content")))
		content = c.entryJSON(r, branch, change)
	}
	k := c.commitChanges(r, branch, c.in.str("message"), change)
	return c.answer(choose(old.oid == "", http.StatusCreated, http.StatusOK), obj{"content": content, "commit": c.gitCommitJSON(k)})
}

func init() {
	handle(routes{
		"repos/get-content":                    func(c *call) any { return c.getContent(c.params.str("path")) },
		"repos/get-readme":                     func(c *call) any { return c.getContent("README.md") },
		"repos/create-or-update-file-contents": (*call).writeContent,
		"repos/delete-file":                    (*call).writeContent,
	})
}
