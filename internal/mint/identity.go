package mint

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/google/go-github/v62/github"
)

// ErrNotInstalled is in the error for a repository that an App is not installed on.
var ErrNotInstalled = errors.New("not installed")

// Identity is what GitHub says of a key.
type Identity struct {
	Login string
	// Date is GitHub's time, and Skew how far our clock is ahead of it. They are
	// set even if GitHub rejects the key, unless it gave no time.
	Date time.Time
	Skew time.Duration

	// Expires is zero for a token that does not expire.
	Expires time.Time
	// Scopes is nil unless the token is a classic or an OAuth one.
	Scopes []string

	// Page is an App's, and Unused says that it is installed nowhere.
	Page   string
	Unused bool
}

// identityFrom reads the headers of a reply that has just come, which may be nil.
func identityFrom(login string, resp *github.Response) Identity {
	id := Identity{Login: login}
	if resp == nil {
		return id
	}
	if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
		id.Date, id.Skew = date, time.Since(date).Truncate(time.Second)
	}
	// For some fine-grained tokens, GitHub gives the present as the expiry.
	if resp.TokenExpiration.Sub(id.Date) > time.Minute {
		id.Expires = resp.TokenExpiration.Time
	}
	if listed := resp.Header.Values("X-Oauth-Scopes"); listed != nil {
		id.Scopes = append([]string{}, strings.Fields(strings.ReplaceAll(listed[0], ",", " "))...)
	}
	return id
}

// Installed returns the permissions that an App has on repo, once it has
// minted a token there. For any other key it returns nil.
func (l *Lease) Installed(ctx context.Context, repo string) (map[string]string, error) {
	s, isApp := l.source.(*appSource)
	if !isApp {
		return nil, nil
	}
	if _, err := s.token(ctx, repo, false); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.coverage == nil || s.coverage.byName[repo].installation == nil {
		return nil, s.app.notInstalled(repo)
	}
	return s.coverage.byName[repo].permissions, nil
}
