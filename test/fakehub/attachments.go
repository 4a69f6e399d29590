package fakehub

// Files that hang on something else: attachments and issue artifacts.

const artifactsPath = "/repos/{owner}/{repo}/issues/{issue_number}/artifacts"

func (c *call) artifactsFolder() string {
	return "/issues/" + itoa(need(c.repo.issue(c.params.num("issue_number"))).number) + "/artifacts"
}

func init() {
	handle(routes{
		"attachments/upload": func(c *call) any {
			r := withID(c.visibleRepos(), asNumber(c.query.Get("repository_id")))
			c.require(r, "issues pull_requests", true)
			d := c.store(r, "/attachments/", "", obj{"name": c.query.Get("name")})
			return obj{"url": c.urls.web + "/user-attachments/assets/" + itoa(d.id)}
		},
		"artifacts/create": func(c *call) any {
			number := len(c.documentsIn(c.repo, c.artifactsFolder())) + 1
			return c.store(c.repo, c.artifactsFolder()+"/"+itoa(number), "", c.in.with(obj{"number": number})).json()
		},
		"artifacts/get": func(c *call) any {
			return obj{"artifact": need(c.document(c.repo, c.artifactsFolder()+"/"+c.params.str("number"))).json(), "versions": []obj{}}
		},
	})
}
