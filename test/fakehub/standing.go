package fakehub

import (
	"net/http"
	"time"
)

// now is the real time as the hub has it: JWTs are judged by it, and Date shows it.
func (h *Hub) now() time.Time { return time.Now().Add(h.skew) }

func (c *call) putClock() any {
	c.skew = time.Duration(c.in.num("ahead_seconds")) * time.Second
	return nil
}

// describeCaller sets the headers that tell a caller of its token and of the time.
func (c *call) describeCaller(isPAT bool) {
	header := c.w.Header()
	header.Set("Date", c.now().UTC().Format(http.TimeFormat))
	if isPAT && c.patFacts.has("scopes") {
		header.Set("X-Oauth-Scopes", c.patFacts.str("scopes"))
	}
	if isPAT && c.patFacts.has("expires_at") {
		header.Set("Github-Authentication-Token-Expiration", must(time.Parse(time.RFC3339, c.patFacts.str("expires_at"))).UTC().Format("2006-01-02 15:04:05 MST"))
	}
}
