package rest

import (
	"bytes"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"unicode/utf8"

	"github.com/wardyn-broker/wardyn-broker/internal/github/wire"
)

// maxBody is for every request but an upload, which streams.
const maxBody = 64 << 20

var (
	methodOverrides = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}
	// pageParams are in GitHub's Link headers, described for the route or not.
	pageParams = []string{"page", "per_page", "after", "before"}
	// repoFilters would tell, by what they match, that a repository exists.
	repoFilters = []string{"repository", "visible_to_repository"}
)

func isRead(method string) bool { return method == http.MethodGet || method == http.MethodHead }

func checkHeader(header http.Header) error {
	for _, name := range methodOverrides {
		if header[name] != nil {
			return unclassified("the header %s could change the method", name)
		}
	}
	return nil
}

// parseQuery admits each of the route's own parameters, once. That leaves out
// body fields, _method, access_token and JSONP's callback.
func parseQuery(raw string, r reading) (url.Values, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, unclassified("the query string is not properly encoded")
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		_, inPath := r.params[name]
		known := slices.Contains(r.Query, name) || r.Method == http.MethodGet && slices.Contains(pageParams, name)
		switch {
		case !known || inPath:
			return nil, unclassified("%s takes no query parameter %q", r.ID, name)
		case slices.Contains(repoFilters, name):
			return nil, unclassified("the filter %q could tell of a repository outside the grant", name)
		case len(query[name]) > 1:
			return nil, unclassified("the query parameter %q is given twice", name)
		case !utf8.ValidString(query.Get(name)): // an approval could not tell two such values apart
			return nil, unclassified("the query parameter %q is not UTF-8", name)
		}
	}
	return query, nil
}

// parseArgs reads a JSON body, and admits the route's own fields.
func parseArgs(body []byte, r *route) (map[string]any, error) {
	if r.BodyType == "raw" || len(bytes.TrimSpace(body)) == 0 {
		return map[string]any{}, nil
	}
	value, err := wire.ParseJSON(body)
	if err != nil {
		return nil, err
	}
	switch value := value.(type) {
	case nil:
		return map[string]any{}, nil
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			// A described body without fields is a map with keys of the caller's choosing.
			if !slices.Contains(r.Body, name) && (r.BodyType == "" || len(r.Body) > 0) {
				return nil, unclassified("%s takes no field %q", r.ID, name)
			}
		}
		return value, nil
	case []any:
		// A bare list stands for a route's only field, as in adding labels.
		if len(r.Body) == 1 {
			return map[string]any{r.Body[0]: value}, nil
		}
	}
	return nil, unclassified("the body of %s must be a JSON object", r.ID)
}
