package fakehub

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"time"
)

func decode64(text string) string {
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		panic(unprocessable("content is not valid Base64"))
	}
	return string(data)
}

func encode64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func (c *call) objectLink(r *repo, kind, oid string) obj {
	return obj{"sha": oid, "url": c.apiURL(r) + "/git/" + kind + "s/" + oid}
}

func (c *call) refJSON(f *ref) obj {
	kind := "commit"
	if !strings.HasPrefix(f.name, heads) {
		kind = f.repo.objectType(f.oid)
	}
	return obj{
		"ref": f.name, "node_id": f.base().nodeID, "url": c.apiURL(f.repo) + "/git/" + f.name,
		"object": c.objectLink(f.repo, kind, f.oid).with(obj{"type": kind}),
	}
}

func (s signature) json() obj { return obj{"name": s.name, "email": s.email, "date": s.date} }

func (c *call) gitCommitJSON(k *commit) obj {
	return c.objectLink(k.repo, "commit", k.oid).with(obj{
		"node_id": k.base().nodeID, "message": k.message, "author": k.author.json(), "committer": k.committer.json(),
		"tree": c.objectLink(k.repo, "tree", k.tree), "html_url": c.webURL(k.repo) + "/commit/" + k.oid,
		"parents": each(k.parents, func(oid string) obj {
			return c.objectLink(k.repo, "commit", oid).with(obj{"html_url": c.webURL(k.repo) + "/commit/" + oid})
		}),
		"verification": obj{"verified": false, "reason": "unsigned", "signature": nil, "payload": nil, "verified_at": nil},
	})
}

func (c *call) treeJSON(name string) obj {
	oid := need(c.repo.objectID(need(c.repo.objectID(name)) + "^{tree}"))
	entries := c.repo.listTree(choose(c.query.Has("recursive"), []string{"-r", "-t", oid}, []string{oid})...)
	return c.objectLink(c.repo, "tree", oid).with(obj{"truncated": false, "tree": each(entries, func(e treeEntry) obj {
		return c.objectLink(c.repo, e.kind, e.oid).with(obj{"path": e.path, "mode": e.mode, "type": e.kind, "size": e.size})
	})})
}

func (c *call) tagJSON(oid string) obj {
	need(c.repo.objectType(oid) == "tag")
	tag := c.repo.tagObject(oid)
	return c.objectLink(c.repo, "tag", oid).with(obj{
		"node_id": gitNodeID("TA", c.repo, oid), "tag": tag["tag"], "message": tag["message"], "tagger": taggerOf(tag).json(),
		"object": c.objectLink(c.repo, tag.str("type"), tag.str("object")).with(obj{"type": tag["type"]}),
	})
}

func taggerOf(tag obj) signature {
	name, rest, _ := strings.Cut(tag.str("tagger"), " <")
	email, when, _ := strings.Cut(rest, "> ")
	seconds, _, _ := strings.Cut(when, " ")
	return signature{name, email, time.Unix(asNumber(seconds), 0).UTC().Format(time.RFC3339)}
}

func (c *call) bodySignature(key string, s signature) signature {
	c.in.obj(key).read("name", &s.name)
	c.in.obj(key).read("email", &s.email)
	c.in.obj(key).read("date", &s.date)
	return s
}

func (c *call) createTree() any {
	tree := c.repo.objectID(cmp.Or(c.in.str("base_tree"), emptyTree) + "^{tree}")
	if tree == "" {
		panic(unprocessable("base_tree is not a valid tree oid"))
	}
	for _, e := range c.in.objs("tree") {
		kind := cmp.Or(map[string]string{"040000": "tree", "160000": "commit"}[e.str("mode")], "blob")
		entry := treeEntry{mode: cmp.Or(e.str("mode"), "100644"), kind: kind, oid: e.str("sha"), path: e.str("path")}
		if e.has("content") {
			entry.oid = c.repo.writeBlob(e.str("content"))
		}
		tree = c.repo.editTree(tree, entry)
	}
	return c.treeJSON(tree)
}

func (c *call) updateRefs(in obj) obj {
	r := writable[*repo](c, in.str("repositoryId"), "contents")
	refs := r.refs()
	for _, u := range in.objs("refUpdates") {
		old, oid := refs[u.str("name")], u.str("afterOid")
		if u.has("beforeOid") && u.str("beforeOid") != cmp.Or(old, zeroOID) || old != "" && oid != zeroOID && !u.flag("force") && !r.contains(oid, old) {
			panic(unprocessable("%s cannot be updated", u.str("name")))
		}
	}
	for _, u := range in.objs("refUpdates") {
		c.setRef(r, u.str("name"), choose(u["afterOid"] == zeroOID, "", u.str("afterOid")), refs[u.str("name")])
	}
	return nil
}

func (c *call) createCommitOnBranch(in obj) obj {
	var f *ref
	if branch := in.obj("branch"); branch.has("id") {
		f = lookup[*ref](c, branch.str("id"))
	} else {
		f = need(c.repoNamed(branch.str("repositoryNameWithOwner")).ref(heads + strings.TrimPrefix(branch.str("branchName"), heads)))
	}
	r := f.repo
	c.require(r, "contents", true)
	if f.oid != in.str("expectedHeadOid") {
		panic(&failure{kind: "STALE_DATA", message: fmt.Sprintf("Expected branch to point to %q but it did not.  Pull and try again.", in.str("expectedHeadOid"))})
	}
	files, message := in.obj("fileChanges"), in.obj("message")
	changes := append(
		each(files.objs("deletions"), func(d obj) treeEntry { return treeEntry{path: d.str("path")} }),
		each(files.objs("additions"), func(a obj) treeEntry { return r.fileEntry(a.str("path"), decode64(a.str("contents"))) })...)
	k := c.commitChanges(r, f.short(), message.str("headline")+"\n\n"+message.str("body"), changes...)
	return obj{"commit": k, "ref": r.ref(f.name)}
}

func init() {
	existing := func(c *call) *ref {
		f := c.repo.ref("refs/" + c.params.str("ref"))
		if f == nil {
			panic(choose(c.reads(), notFound(), unprocessable("Reference does not exist")))
		}
		return f
	}
	handle(routes{
		"git/get-ref": func(c *call) any { return c.refJSON(existing(c)) },
		"git/list-matching-refs": func(c *call) any {
			return each(each(c.repo.refNames("refs/"+c.params.str("ref")), c.repo.ref), c.refJSON)
		},
		"git/create-ref":  func(c *call) any { return c.refJSON(c.createRef(c.repo, c.in.str("ref"), c.in.str("sha"))) },
		"git/update-ref":  func(c *call) any { return c.refJSON(c.updateRef(existing(c), c.in.str("sha"), c.in.flag("force"))) },
		"git/delete-ref":  func(c *call) any { f := existing(c); c.repo.moveRef(f.name, "", f.oid); return nil },
		"git/get-tree":    func(c *call) any { return c.treeJSON(c.params.str("tree_sha")) },
		"git/create-tree": (*call).createTree,
		"git/get-commit":  func(c *call) any { return c.gitCommitJSON(need(c.repo.commit(c.params.str("commit_sha")))) },
		"git/create-commit": func(c *call) any {
			author := c.bodySignature("author", c.signatureOf(c.viewer))
			oid := c.repo.writeCommit(c.in.str("tree"), c.in.str("message"), author, c.bodySignature("committer", author), c.in.strs("parents")...)
			return c.gitCommitJSON(c.repo.commit(oid))
		},
		"git/get-blob": func(c *call) any {
			oid := c.params.str("file_sha")
			need(c.repo.objectType(oid) == "blob")
			content := c.repo.git("cat-file", "blob", oid)
			if c.accepts("raw") {
				return media{plainType, []byte(content)}
			}
			return c.objectLink(c.repo, "blob", oid).with(obj{
				"node_id": gitNodeID("B", c.repo, oid), "content": encode64(content), "encoding": "base64", "size": len(content),
			})
		},
		"git/create-blob": func(c *call) any {
			content := c.in.str("content")
			if c.in["encoding"] == "base64" {
				content = decode64(content)
			}
			return c.objectLink(c.repo, "blob", c.repo.writeBlob(content))
		},
		"git/get-tag": func(c *call) any { return c.tagJSON(c.params.str("tag_sha")) },
		"git/create-tag": func(c *call) any {
			s := c.bodySignature("tagger", c.signatureOf(c.viewer))
			date, _ := time.Parse(time.RFC3339, s.date)
			return c.tagJSON(c.repo.write(nil, fmt.Sprintf("object %s\ntype %s\ntag %s\ntagger %s <%s> %d +0000\n\n%s\n",
				c.in.str("object"), c.in.str("type"), c.in.str("tag"), s.name, s.email, date.Unix(), c.in.str("message")), "mktag"))
		},
		"repos/merge": func(c *call) any {
			k := c.mergeInto(c.repo, c.in.str("base"), c.resolveAcrossForks(c.repo, c.in.str("head")), c.in.str("commit_message"))
			if k == nil {
				return c.answer(http.StatusNoContent, nil)
			}
			return c.commitJSON(k)
		},
	})
	mutate(mutations{
		"updateRefs":           (*call).updateRefs,
		"createCommitOnBranch": (*call).createCommitOnBranch,
		"createRef": func(c *call, in obj) obj {
			return obj{"ref": c.createRef(writable[*repo](c, in.str("repositoryId"), "contents"), in.str("name"), in.str("oid"))}
		},
		"updateRef": func(c *call, in obj) obj {
			return obj{"ref": c.updateRef(writable[*ref](c, in.str("refId"), "contents"), in.str("oid"), in.flag("force"))}
		},
		"deleteRef": func(c *call, in obj) obj {
			f := writable[*ref](c, in.str("refId"), "contents")
			f.repo.moveRef(f.name, "", f.oid)
			return nil
		},
		"mergeBranch": func(c *call, in obj) obj {
			r := writable[*repo](c, in.str("repositoryId"), "contents")
			return obj{"mergeCommit": c.mergeInto(r, in.str("base"), c.resolveAcrossForks(r, in.str("head")), in.str("commitMessage"))}
		},
	})
}
