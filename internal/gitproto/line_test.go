package gitproto

import (
	"testing"

	"github.com/wardyn-broker/wardyn-broker/internal/policy"
	"github.com/wardyn-broker/wardyn-broker/internal/share"
)

func TestARunWaitsInTheLineOfTheRunThatStartedIt(t *testing.T) {
	t.Parallel()
	request, _ := share.New(t.TempDir()).Of("outer").Admit(t.Context())
	defer request.End()
	if got := lineOf(request, &policy.Session{RunID: "inner"}); got != "outer" {
		t.Errorf("it waits in the line of %q", got)
	}
}
