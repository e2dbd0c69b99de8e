//go:build clients

package repo

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestMergeBasesEqualGits(t *testing.T) {
	compareBases(t, 40, 25, func(g graph) func(a, b int) []int {
		dir := t.TempDir()
		git := func(input string, args ...string) []string {
			cmd := exec.CommandContext(t.Context(), "git", args...)
			cmd.Dir, cmd.Stdin = dir, strings.NewReader(input)
			cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_DIR="+dir)
			out, err := cmd.Output()
			var exit *exec.ExitError
			if noBase := errors.As(err, &exit) && exit.ExitCode() == 1 && args[0] == "merge-base"; err != nil && !noBase {
				t.Fatalf("git %v: %v", args, err)
			}
			return strings.Fields(string(out))
		}
		var script strings.Builder
		for i, parents := range g {
			fmt.Fprintf(&script, "commit refs/heads/c%d\nmark :%d\ncommitter t <t@example.com> %d +0000\ndata 0\n", i, i+1, 1_000_000_000+i)
			for j, p := range parents {
				fmt.Fprintf(&script, "%s :%d\n", []string{"from", "merge"}[min(j, 1)], p+1)
			}
		}
		git("", "init", "--quiet", "--bare")
		git(script.String(), "fast-import", "--quiet")
		ids := git("", append([]string{"rev-parse"}, numbered("refs/heads/c%d", len(g))...)...)
		return func(a, b int) (bases []int) {
			for _, id := range git("", "merge-base", "--all", ids[a], ids[b]) {
				bases = append(bases, slices.Index(ids, id))
			}
			slices.Sort(bases)
			return bases
		}
	})
}
