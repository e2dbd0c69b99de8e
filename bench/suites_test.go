//go:build clients

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
)

// The suites check all that they read, so this also has both stacks serve many clients at once. It needs `make build emulators postgres`.
func TestEverySuiteRunsInMiniature(t *testing.T) {
	dir := check.Value(os.MkdirTemp("", "varve-bench"))(t) // t.TempDir is closed to PostgreSQL's user
	t.Cleanup(func() { check.OK(t, os.RemoveAll(dir)) })
	check.OK(t, os.Chmod(dir, 0o755))
	program := filepath.Join(dir, "bench")
	check.OK(t, exec.CommandContext(t.Context(), "go", "build", "-o", program, ".").Run())
	for stack, names := range map[string][]string{"disk": {"objects", "versions", "sizes", "commits", "branches", "folder", "clients"}, "postgres": {"objects", "versions"}} {
		cmd := exec.CommandContext(t.Context(), program, append([]string{"-dir", dir, "-stack", stack, "-objects", "2000", "-scale", "0.01", "-rounds", "1"}, names...)...)
		cmd.Dir, cmd.Stderr = "..", t.Output()
		out := string(check.Value(cmd.Output())(t))
		check.Equal(t, strings.Count(out, "| Median"), len(names))
		check.Equal(t, strings.Count(out, "| Peak memory") >= len(names), true)
	}
}
