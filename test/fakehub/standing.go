package fakehub

import "time"

// now is the real time as the hub has it: JWTs are judged by it, and Date shows it.
func (h *Hub) now() time.Time { return time.Now().Add(h.skew) }

func (c *call) putClock() any {
	c.skew = time.Duration(c.in.num("ahead_seconds")) * time.Second
	return nil
}

// describePAT sets the headers that tell the PAT's holder of its scopes and expiry.
func (c *call) describePAT() {
	scopes := "admin:org, admin:repo_hook, delete_repo, gist, notifications, project, repo, user, workflow"
	if c.patFacts.read("scopes", &scopes); !c.patFacts.flag("fine_grained") {
		c.w.Header().Set("X-OAuth-Scopes", scopes)
	}
	if c.patFacts.has("expires_at") {
		expires := must(time.Parse(time.RFC3339, c.patFacts.str("expires_at")))
		c.w.Header().Set("GitHub-Authentication-Token-Expiration", expires.UTC().Format("2006-01-02 15:04:05 MST"))
	}
}
