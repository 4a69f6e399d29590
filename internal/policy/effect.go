package policy

import "net/http"

// statusProxyGaveUp is nginx's, for a request that was still being served.
const statusProxyGaveUp = 499

// EffectOf is what the status of the reply to a write says of it. A timeout says nothing.
func EffectOf(status int) Effect {
	switch {
	case status/100 == 2:
		return Applied
	case status/100 == 4 && status != http.StatusRequestTimeout && status != statusProxyGaveUp:
		return Rejected
	default:
		return ""
	}
}
