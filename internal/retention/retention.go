// Package retention is the rules that say how long a repository keeps the files of
// its old commits, and its idle branches. Package gc applies them.
package retention

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/fault"
)

// Days is a length of time. A day has 24 hours.
type Days int64

const (
	// MaxDays is the most that a rule may state: about 270 years.
	MaxDays Days = 100_000
	// Forever never passes.
	Forever = MaxDays + 1

	maxRules   = 1000 // of each kind
	maxPrefix  = 1024
	maxPattern = 255
)

// Covers reports whether fewer than d days lie between since and now.
func (d Days) Covers(since, now time.Time) bool {
	return d == Forever || max(now.Sub(since), 0) < time.Duration(d)*24*time.Hour
}

func (d Days) String() string {
	switch d {
	case Forever:
		return "forever"
	case 1:
		return "1 day"
	}
	return fmt.Sprintf("%d days", int64(d))
}

// Rule gives days to the branches that fit a pattern, or the paths that start with a prefix.
type Rule struct {
	Match string
	Days  Days
}

// Rules is all of a repository's. Its row is
//
//	uint days | branches | prefixes | idle, each of them: uint count | (bytes match | uint days)...
type Rules struct {
	// Default is for the branches that no rule names.
	Default  Days
	Branches []Rule
	// Prefixes override the two above, on every branch.
	Prefixes []Rule
	// Idle is how long a branch may go unchanged before it is deleted.
	Idle []Rule
}

// None keeps everything.
func None() Rules { return Rules{Default: Forever} }

// IsNone reports whether r is None.
func (r Rules) IsNone() bool {
	return r.Default == Forever && len(r.Branches)+len(r.Prefixes)+len(r.Idle) == 0
}

func (r Rules) String() string {
	all := []string{"default " + r.Default.String()}
	for i, rules := range [][]Rule{r.Branches, r.Prefixes, r.Idle} {
		for _, rule := range rules {
			all = append(all, fmt.Sprintf("%s %q %s", []string{"branch", "prefix", "idle"}[i], rule.Match, rule.Days))
		}
	}
	return strings.Join(all, ", ")
}

var branchPattern = regexp.MustCompile(`^[\w*?][-\w*?]*$`)

func checkPattern(pattern string) error {
	if len(pattern) > maxPattern || !branchPattern.MatchString(pattern) {
		return fmt.Errorf("it must be a branch's name of up to %d letters, digits, underscores and hyphens, in which * stands for any text and ? for one character", maxPattern)
	}
	return nil
}

func checkPrefix(prefix string) error {
	if prefix == "" || len(prefix) > maxPrefix || !utf8.ValidString(prefix) {
		return fmt.Errorf("it must be the start of a path, of 1 to %d bytes of UTF-8", maxPrefix)
	}
	// A rule that fits no path would let go what it was meant to keep.
	if strings.HasPrefix(prefix, "/") || strings.HasSuffix(prefix, "*") || strings.Contains(prefix, "://") {
		return errors.New("it must be the plain start of a path, such as ledger/, with no slash before it, no * after it and no repository")
	}
	return nil
}

func (d Days) check(least Days) error {
	if d < least || d > Forever {
		return fmt.Errorf("the days must be from %d to %d, not %d", least, MaxDays, int64(d))
	}
	return nil
}

// Check refuses malformed rules.
func (r Rules) Check() error {
	if err := r.Default.check(0); err != nil {
		return fault.New(fault.Invalid, "invalid default retention: %w", err)
	}
	return cmp.Or(
		checkAll("retention for the branch", r.Branches, 0, checkPattern),
		checkAll("retention for the prefix", r.Prefixes, 0, checkPrefix),
		checkAll("lifetime for the idle branch", r.Idle, 1, checkPattern))
}

func checkAll(what string, rules []Rule, least Days, checkMatch func(string) error) error {
	if len(rules) > maxRules {
		return fault.New(fault.TooLarge, "a repository may have %d retention rules of each kind, not %d", maxRules, len(rules))
	}
	seen := map[string]bool{}
	for _, rule := range rules {
		if err := cmp.Or(checkMatch(rule.Match), rule.Days.check(least)); err != nil {
			return fault.New(fault.Invalid, "invalid %s %.80q: %w", what, rule.Match, err)
		}
		if seen[rule.Match] {
			return fault.New(fault.Invalid, "invalid %s %.80q: it is given twice", what, rule.Match)
		}
		seen[rule.Match] = true
	}
	return nil
}

// forBranch returns the rule with the branch's very name, or else the longest
// lasting of those that fit it.
func forBranch(rules []Rule, name string) (found Rule, ok bool) {
	for _, rule := range rules {
		if rule.Match == name {
			return rule, true
		}
		if fits, _ := path.Match(rule.Match, name); fits && (!ok || rule.Days > found.Days) {
			found, ok = rule, true
		}
	}
	return found, ok
}

// Term is how long something is kept, and the rule that says so, in words.
type Term struct {
	Days Days
	Rule string
}

// ForHistory returns the term of commits that no branch has.
func (r Rules) ForHistory() Term {
	return Term{r.Default, fmt.Sprintf("the default retention of %s", r.Default)}
}

// ForBranch returns how long a branch keeps a commit's files once that is no longer its head.
func (r Rules) ForBranch(name string) Term {
	if rule, ok := forBranch(r.Branches, name); ok {
		return Term{rule.Days, fmt.Sprintf("the retention of %s for the branch %s", rule.Days, rule.Match)}
	}
	return r.ForHistory()
}

// ForIdle returns how long a branch may go unchanged.
func (r Rules) ForIdle(name string) Term {
	if rule, ok := forBranch(r.Idle, name); ok {
		return Term{rule.Days, fmt.Sprintf("the lifetime of %s for the idle branch %s", rule.Days, rule.Match)}
	}
	return Term{Days: Forever}
}

// PathTerms finds the terms of paths.
type PathTerms struct {
	lengths []int // of the prefixes, longest first
	terms   map[string]Term
}

// ForPaths returns the terms that prefixes give.
func (r Rules) ForPaths() PathTerms {
	p := PathTerms{terms: map[string]Term{}}
	for _, rule := range r.Prefixes {
		p.lengths = append(p.lengths, len(rule.Match))
		p.terms[rule.Match] = Term{rule.Days, fmt.Sprintf("the retention of %s for the prefix %s", rule.Days, rule.Match)}
	}
	slices.SortFunc(p.lengths, func(a, b int) int { return b - a })
	p.lengths = slices.Compact(p.lengths)
	return p
}

// Of returns the term of the longest prefix that a path has, if it has one.
func (p PathTerms) Of(path string) (Term, bool) {
	for _, n := range p.lengths {
		if term, ok := p.terms[path[:min(n, len(path))]]; ok {
			return term, true
		}
	}
	return Term{}, false
}

// Encode returns the row of the rules, which is empty for None. The order in which
// they were given does not show in it.
func (r Rules) Encode() []byte {
	if r.IsNone() {
		return nil
	}
	var w codec.Writer
	w.Uint(int64(r.Default))
	for _, rules := range [][]Rule{r.Branches, r.Prefixes, r.Idle} {
		w.Uint(int64(len(rules)))
		for _, rule := range slices.SortedFunc(slices.Values(rules), func(a, b Rule) int { return strings.Compare(a.Match, b.Match) }) {
			w.Text(rule.Match)
			w.Uint(int64(rule.Days))
		}
	}
	return w
}

// Decode undoes Encode.
func Decode(row []byte) (Rules, error) {
	if len(row) == 0 {
		return None(), nil
	}
	from := codec.NewReader(row)
	r := Rules{Default: Days(from.Uint())}
	for _, rules := range []*[]Rule{&r.Branches, &r.Prefixes, &r.Idle} {
		for range from.Count() {
			*rules = append(*rules, Rule{from.Text(), Days(from.Uint())})
		}
	}
	if err := r.Check(); err != nil {
		from.Fail(err.Error())
	}
	return r, from.Done("the row of retention rules")
}
