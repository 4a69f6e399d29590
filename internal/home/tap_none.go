//go:build !tap

package home

import "net/http"

// tapped does nothing, except in a build for the tests: see test/tap.
func tapped(handler http.Handler) http.Handler { return handler }
