package retention

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
)

func FuzzRules(f *testing.F) {
	check.Fuzz(f, check.Format[Rules]{
		Decode: func(row []byte) (Rules, error) {
			r, err := Decode(row)
			for _, rules := range [][]Rule{r.Branches, r.Prefixes, r.Idle} { // as Encode does
				slices.SortFunc(rules, func(a, b Rule) int { return strings.Compare(a.Match, b.Match) })
			}
			return r, err
		},
		Encode: Rules.Encode,
		Seeds:  []Rules{None(), {}, {30, []Rule{{"etl-*", 0}, {"main", Forever}}, []Rule{{"raw/ü", 7}}, []Rule{{"tmp-?", MaxDays}}}},
		Bad: []string{
			string(Rules{Default: Forever + 1}.Encode()),
			string(Rules{Branches: []Rule{{"[", 1}}}.Encode()),
			string(Rules{Prefixes: []Rule{{"a", 1}, {"a", 2}}}.Encode()),
			string(Rules{Idle: []Rule{{"*", 0}}}.Encode()),
		},
	})
}

// FuzzPattern holds that a pattern which can be stored means only what its * and ? say,
// and that path.Match, whose error forBranch drops, has none for it.
func FuzzPattern(f *testing.F) {
	f.Add("etl-*-?", "etl-2026-a")
	f.Add(strings.Repeat("*a", 127)+"b", strings.Repeat("a", 255)) // for a matcher that backtracks
	f.Add(`[a\`, "a")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		r, err := Decode(Rules{Default: 1, Branches: []Rule{{pattern, 2}}}.Encode())
		if err != nil || checkPattern(name) != nil {
			return
		}
		check.Value(path.Match(pattern, name))(t)
		model := regexp.MustCompile("^" + strings.NewReplacer("*", ".*", "?", ".").Replace(pattern) + "$")
		check.Equal(t, r.ForBranch(name).Days == 2, model.MatchString(name))
	})
}
