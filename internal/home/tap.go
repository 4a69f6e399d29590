//go:build tap

package home

import "github.com/wardyn-broker/wardyn-broker/test/tap"

func init() { tapped = tap.Replies }
