// Package e2e tests the built programs with real git, real gh and a real
// sandbox, against fakehub.
package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// binDir holds the programs under test, laid out as in bin/. homeProgram is
// the wardyn-broker that becomes the home, which may have the race detector.
var binDir, homeProgram string

func TestMain(m *testing.M) {
	// WARDYN_TEST_BIN names programs that are already built or installed, and WARDYN_TEST_HOME another home.
	if binDir = os.Getenv("WARDYN_TEST_BIN"); binDir != "" {
		homeProgram = cmp.Or(os.Getenv("WARDYN_TEST_HOME"), filepath.Join(binDir, "wardyn-broker"))
		os.Exit(m.Run())
	}
	dir, err := os.MkdirTemp("", "wardyn-bin")
	if err == nil {
		err = build(dir)
	}
	status := 1
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	} else {
		status = m.Run()
	}
	os.RemoveAll(dir)
	os.Exit(status)
}

func build(dir string) error {
	root, err := filepath.Abs("../..")
	if err != nil {
		return err
	}
	binDir, homeProgram = dir, filepath.Join(dir, "wardyn-broker")
	steps := [][]string{
		{"make", "-s", "bin/upstream/gh"},
		{"cp", "-R", "bin/upstream", dir},
		{"env", "CGO_ENABLED=0", "go", "build", "-o", dir + "/", "./cmd/...", "./test/fakehub/cmd/fakehub"},
	}
	for _, step := range steps {
		cmd := exec.Command(step[0], step[1:]...)
		cmd.Dir = root
		if out, err := cmd.CombinedOutput(); err != nil {
			return errors.Join(fmt.Errorf("%q: %w", step, err), errors.New(string(out)))
		}
	}
	return os.Chmod(dir, 0o755)
}
