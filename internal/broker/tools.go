package broker

import (
	"path/filepath"
	"strings"

	"github.com/wardyn-broker/wardyn-broker/internal/mintroute"
)

// toolVariables are for clients other than git and gh.
func (b *Broker) toolVariables(v View) []string {
	ca := filepath.Join(v.RunDir, caFile)
	env := []string{mintroute.EnvHosts + "=" + strings.Join(b.Hosts, ","), mintroute.EnvCAFile + "=" + ca}
	if b.Offline {
		env = append(env, mintroute.EnvOffline+"=1")
	}
	return env
}
