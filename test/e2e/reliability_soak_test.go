//go:build soak

package e2e

import "testing"

func TestSoakLeaks(t *testing.T) { endure(t, 1000, 1_000_000) }
