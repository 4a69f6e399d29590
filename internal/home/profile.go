package home

import (
	"net/http"
	"net/http/pprof"
)

// withProfile lets the operator take a CPU profile, which holds no data.
func withProfile(api http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.Handle("/", api)
	return mux
}
