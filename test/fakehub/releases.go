package fakehub

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

type release struct {
	entity
	tag, target, name, body string
	draft, prerelease       bool
	author                  *account
	assets                  []*asset
}

type asset struct {
	entity
	release                  *release
	name, label, contentType string
	data                     []byte
	uploader                 *account
}

// editRelease creates the tag when the release is, or becomes, published.
func (c *call) editRelease(rel *release) *release {
	edited, r := *rel, c.repo
	c.in.read("tag_name", &edited.tag)
	c.in.read("name", &edited.name)
	c.in.read("body", &edited.body)
	edited.target = cmp.Or(c.in.str("target_commitish"), edited.target, r.defaultBranch())
	edited.draft = choose(c.in.has("draft"), c.in.flag("draft"), edited.draft)
	edited.prerelease = choose(c.in.has("prerelease"), c.in.flag("prerelease"), edited.prerelease)
	if other := r.published(edited.tag); other != nil && other != rel && !edited.draft {
		panic(alreadyExists("Release", "tag_name"))
	}
	if !c.may(r, "workflows", true) && r.changesWorkflows(r.resolve(edited.target)) {
		panic(notFound())
	}
	if !edited.draft && r.refs()[tags+edited.tag] == "" {
		c.createRef(r, tags+edited.tag, r.requireCommit(edited.target))
	}
	*rel = edited
	return rel
}

// changesWorkflows reports whether a commit adds or modifies a workflow, against the default branch.
func (r *repo) changesWorkflows(commit string) bool {
	return commit != "" && r.ask("diff-tree", "-r", "--diff-filter=AM", r.resolve(""), commit, "--", workflowsDir) != ""
}

func (r *repo) published(tag string) *release {
	return find(r.releases, func(rel *release) bool { return rel.tag == tag && !rel.draft })
}

func (r *repo) latestRelease() *release {
	return find(reversed(r.releases), func(rel *release) bool { return !rel.draft && !rel.prerelease })
}

func (rel *release) publishedAt() any { return choose[any](rel.draft, nil, rel.created) }

func (c *call) releaseURL(rel *release) string {
	return c.webURL(rel.repo) + "/releases/tag/" + rel.tag
}

func (c *call) releaseJSON(rel *release) obj {
	api, path := c.apiURL(rel.repo), "/releases/"+itoa(rel.id)
	return rel.common(obj{
		"tag_name": rel.tag, "target_commitish": rel.target, "name": rel.name, "body": rel.body, "draft": rel.draft, "prerelease": rel.prerelease,
		"published_at": rel.publishedAt(), "author": c.accountJSON(rel.author), "assets": each(rel.assets, c.assetJSON),
		"url": api + path, "html_url": c.releaseURL(rel), "assets_url": api + path + "/assets",
		"upload_url":  c.urls.uploads + "/repos/" + rel.repo.fullName() + path + "/assets{?name,label}",
		"tarball_url": api + "/tarball/" + rel.tag, "zipball_url": api + "/zipball/" + rel.tag,
	})
}

func (c *call) assetJSON(a *asset) obj {
	return a.common(obj{
		"name": a.name, "label": a.label, "content_type": a.contentType, "size": len(a.data), "state": "uploaded", "download_count": 0,
		"digest": fmt.Sprintf("sha256:%x", sha256.Sum256(a.data)), "url": c.apiURL(a.repo) + "/releases/assets/" + itoa(a.id),
		"browser_download_url": c.webURL(a.repo) + "/releases/download/" + a.release.tag + "/" + a.name, "uploader": c.accountJSON(a.uploader),
	})
}

func (c *call) pathRelease() *release { return withID(c.repo.releases, c.params.num("release_id")) }

func (c *call) uploadAsset() any {
	rel, name := c.pathRelease(), c.query.Get("name")
	if name == "" || slices.ContainsFunc(rel.assets, func(a *asset) bool { return a.name == name }) {
		panic(alreadyExists("ReleaseAsset", "name"))
	}
	if c.r.ContentLength <= 0 {
		panic(refusal(http.StatusBadRequest, "Bad Content-Length"))
	}
	a := &asset{release: rel, name: name, label: c.query.Get("label"), contentType: c.r.Header.Get("Content-Type"), data: c.body, uploader: c.viewer}
	rel.assets = append(rel.assets, enroll(c.Hub, "RA", c.repo, a))
	return c.assetJSON(a)
}

func init() {
	named := func(c *call) *asset {
		return withID(gather(c.repo.releases, func(rel *release) []*asset { return rel.assets }), c.params.num("asset_id"))
	}
	handle(routes{
		"repos/list-releases":      func(c *call) any { return each(reversed(c.repo.releases), c.releaseJSON) },
		"repos/get-release":        func(c *call) any { return c.releaseJSON(c.pathRelease()) },
		"repos/get-latest-release": func(c *call) any { return c.releaseJSON(need(c.repo.latestRelease())) },
		"repos/get-release-by-tag": func(c *call) any { return c.releaseJSON(need(c.repo.published(c.params.str("tag")))) },
		"repos/update-release":     func(c *call) any { return c.releaseJSON(c.editRelease(c.pathRelease())) },
		"repos/delete-release":     func(c *call) any { c.repo.releases = without(c.repo.releases, c.pathRelease()); return nil },
		"repos/create-release": func(c *call) any {
			rel := enroll(c.Hub, "RE", c.repo, c.editRelease(&release{author: c.viewer}))
			c.repo.releases = append(c.repo.releases, rel)
			return c.releaseJSON(rel)
		},
		"repos/generate-release-notes": func(c *call) any {
			titles := each(where(c.repo.pulls(), (*issue).isMerged), func(i *issue) string { return "* " + i.title + "\n" })
			return c.answer(http.StatusOK, obj{"name": c.in["tag_name"], "body": "## What's Changed\n" + strings.Join(titles, "")})
		},
		"repos/upload-release-asset": (*call).uploadAsset,
		"repos/list-release-assets":  func(c *call) any { return each(c.pathRelease().assets, c.assetJSON) },
		"repos/delete-release-asset": func(c *call) any { a := named(c); a.release.assets = without(a.release.assets, a); return nil },
		"repos/update-release-asset": func(c *call) any {
			c.in.read("name", &named(c).name)
			c.in.read("label", &named(c).label)
			return c.assetJSON(named(c))
		},
		"repos/get-release-asset": func(c *call) any {
			if c.accepts(binaryType) {
				return redirect(c.signedURL("assets", named(c).name, named(c).data))
			}
			return c.assetJSON(named(c))
		},
	})
	describe(func(_ *call, r *repo) obj {
		return obj{
			"latestRelease": r.latestRelease(),
			"releases":      func(args obj) any { return ordered(args, r.releases) },
			"release": func(args obj) any {
				return find(r.releases, func(rel *release) bool { return rel.tag == args["tagName"] })
			},
		}
	})
	describe(func(c *call, rel *release) obj {
		return obj{
			"__typename": "Release", "name": rel.name, "tagName": rel.tag, "description": rel.body, "url": c.releaseURL(rel), "author": rel.author,
			"isDraft": rel.draft, "isPrerelease": rel.prerelease, "isLatest": rel == rel.repo.latestRelease(), "publishedAt": rel.publishedAt(),
			"releaseAssets": rel.assets,
		}
	})
	describe(func(c *call, a *asset) obj {
		return obj{
			"__typename": "ReleaseAsset", "name": a.name, "size": len(a.data), "contentType": a.contentType, "release": a.release,
			"downloadUrl": c.assetJSON(a)["browser_download_url"], "url": func(obj) any { return c.signedURL("assets", a.name, a.data) },
		}
	})
}
