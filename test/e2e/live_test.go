//go:build live

package e2e

import (
	"os"
	"testing"
)

// TestLive writes to a real repository. docs/assumptions.md says how to run it.
func TestLive(t *testing.T) {
	s, err := openScratch(t, os.Getenv)
	check(t, err)
	s.prove()
}
