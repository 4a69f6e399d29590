package mintroute

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/wardyn-broker/wardyn-broker/internal/attest"
	"github.com/wardyn-broker/wardyn-broker/internal/secret"
)

// callWithSVID sends a request, and if the broker asks for a JWT-SVID, sends it again with one.
func (c *Client) callWithSVID(ctx context.Context, path string, request []byte) (int, []byte, error) {
	status, body, err := c.call(ctx, http.MethodPost, path, request, secret.Secret{})
	if err != nil || status != http.StatusUnauthorized {
		return status, body, err
	}
	asked, _ := readProblem(status, body)
	// A broker must not get a JWT-SVID that some other service would take.
	if asked.Code != CodeSVIDRequired || !strings.HasPrefix(asked.Audience, attest.RunIDPrefix) {
		return status, body, nil
	}
	token, _, err := c.workloadAPI.FetchJWT(ctx, asked.SPIFFEID, asked.Audience)
	if err != nil {
		return 0, nil, fmt.Errorf("this run needs a JWT-SVID for %s, but %s", quote(asked.SPIFFEID), quote(err.Error()))
	}
	return c.call(ctx, http.MethodPost, path, request, token)
}
