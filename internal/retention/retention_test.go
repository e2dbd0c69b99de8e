package retention

import (
	"testing"

	"varve.example/varve/internal/check"
)

func TestABranchsOwnRuleWinsAndThenTheLongest(t *testing.T) {
	r := Rules{Default: 90, Branches: []Rule{{"dev-*", 7}, {"*-eu", 30}, {"dev-tmp-eu", 1}, {"v?", Forever}}}
	for name, want := range map[string]Days{"main": 90, "dev-a": 7, "dev-eu": 30, "dev-tmp-eu": 1, "v1": Forever, "v10": 90} {
		check.Equal(t, []any{name, r.ForBranch(name).Days}, []any{name, want})
	}
}
