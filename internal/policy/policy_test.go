package policy

import (
	"flag"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may still override it
	_ = flag.Set("rapid.checks", "5000")
	os.Exit(m.Run())
}

func TestPatternsMatchAsRegularExpressionsDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringOfN(rapid.RuneFrom([]rune("aé/*?")), 0, 6, -1).Draw(t, "pattern")
		text := rapid.StringOfN(rapid.RuneFrom([]rune("aéè/*\n")), 0, 7, -1).Draw(t, "text")
		want := regexp.MustCompile("(?s)^" + strings.NewReplacer("*", ".*", "?", ".").Replace(pattern) + "$").MatchString(text)
		check.Equal(t, match(pattern, text), want)
		for cut := range text { // what fits is found under each of its prefixes
			check.Equal(t, !want || matchesUnder(pattern, text[:cut]), true)
		}
	})
	check.Equal(t, matchesUnder("a/b", "a/c"), false)
	check.Equal(t, matchesUnder("a", "a/"), false)
}

type condition = map[string]map[string][]string

func TestDecisions(t *testing.T) {
	set := check.Value(Compile("ana", []Statement{
		{Actions: []string{"fs:Read*"}, Resource: Repository("lake") + "*"},
		{Deny: true, Actions: []string{"fs:*"}, Resource: Object("lake", "pay/*"), Condition: condition{"NotIpAddress": {"SourceIp": {"10.0.0.0/8", "::1"}}}},
		{Actions: []string{"fs:WriteObject"}, Resource: Object("lake", "${user}/*"), Condition: condition{
			"StringNotLike": {"varve:Branch": {"main", "release-*"}}, "StringLike": {"SourceIp": {"10.*"}},
		}},
	}))(t)
	inside, outside := netip.MustParseAddr("10.1.2.3"), netip.MustParseAddr("192.168.0.1")
	for request, want := range map[Request]bool{
		{ReadObject, Object("lake", "a"), "", outside}:                                 true,
		{ReadObject, Object("pond", "a"), "", outside}:                                 false,
		{ListObjects, Repository("lake"), "", outside}:                                 false,
		{ReadObject, Object("lake", "pay/a"), "", inside}:                              true,
		{ReadObject, Object("lake", "pay/a"), "", netip.MustParseAddr("::ffff:a00:1")}: true,
		{ReadObject, Object("lake", "pay/a"), "", netip.MustParseAddr("::1%lo")}:       true,
		{ReadObject, Object("lake", "pay/a"), "", outside}:                             false,
		{ReadObject, Object("lake", "pay/a"), "", netip.Addr{}}:                        false,
		{WriteObject, Object("lake", "ana/a"), "dev", inside}:                          true,
		{WriteObject, Object("lake", "ana/a"), "dev", outside}:                         false,
		{WriteObject, Object("lake", "ana/a"), "release-1", inside}:                    false,
		{WriteObject, Object("lake", "bo/a"), "dev", inside}:                           false,
		{WriteObject, Object("lake", "${user}/a"), "dev", inside}:                      false,
	} {
		check.Equal(t, []any{request, set.Allows(request)}, []any{request, want})
	}
	check.Equal(t, set.Mentions(WriteObject, Repository("lake")), true)
	check.Equal(t, set.Mentions(WriteObject, Repository("lake2")), false)
	check.Equal(t, set.Mentions("", Repository("lake2")), true)
	check.Equal(t, set.Mentions("", Repository("pond")), false)
}

func TestOnlyConditionsOnTheBranchAreWaived(t *testing.T) {
	write, onMain := []string{"fs:WriteObject"}, map[string][]string{"varve:Branch": {"main"}}
	set := check.Value(Compile("ana", []Statement{
		{Actions: write, Resource: Object("lake", "*")},
		{Deny: true, Actions: write, Resource: "*", Condition: condition{"StringLike": onMain}},
		{Deny: true, Actions: write, Resource: Object("lake", "raw/*")},
		{Actions: write, Resource: Object("pond", "*"), Condition: condition{"StringNotLike": onMain}},
		{Actions: write, Resource: Object("pool", "*"), Condition: condition{"StringNotLike": onMain, "IpAddress": {"SourceIp": {"10.0.0.0/8"}}}},
	}))(t)
	for resource, want := range map[string]bool{Object("lake", "a"): true, Object("lake", "raw/a"): false, Object("pond", "a"): true, Object("pool", "a"): false} {
		request := Request{Action: WriteObject, Resource: resource, Branch: "main"}
		check.Equal(t, []any{resource, set.WhateverTheBranch().Allows(request), set.Allows(request)}, []any{resource, want, false})
	}
}

// A statement that cannot be understood must not pass for one that denies.
func TestBadStatementsAreRefusedByField(t *testing.T) {
	read := []string{"fs:ReadObject"}
	for _, c := range []struct {
		Statement
		want string
	}{
		{Statement{Resource: "*"}, "action"},
		{Statement{Actions: []string{"s3:GetObject"}, Resource: "*"}, "action"},
		{Statement{Actions: []string{"ReadObject"}, Resource: "*"}, "action"},
		{Statement{Actions: read}, "resource"},
		{Statement{Actions: read, Resource: "repository/lake"}, "resource"},
		{Statement{Actions: read, Resource: "arn:aws:s3:::lake"}, "resource"},
		{Statement{Actions: read, Resource: `["*", 1]`}, "resource"},
		{Statement{Actions: read, Resource: "*", Condition: condition{"DateLessThan": {"Now": {"2030"}}}}, "condition"},
		{Statement{Actions: read, Resource: "*", Condition: condition{"IpAddress": {}}}, "condition"},
		{Statement{Actions: read, Resource: "*", Condition: condition{"IpAddress": {"SourceIp": {}}}}, "condition"},
		{Statement{Actions: read, Resource: "*", Condition: condition{"IpAddress": {"SourceIp": {"10.0.0/8"}}}}, "condition"},
		{Statement{Actions: read, Resource: "*", Condition: condition{"StringLike": {"Branch": {"main"}}}}, "condition"},
		{Statement{Actions: read, Resource: "*", Condition: condition{"StringLike": {"varve:Branch": {"main"}}}}, "condition"},
	} {
		check.Kind(t, Check([]Statement{{Actions: read, Resource: "*"}, c.Statement}), fault.Invalid, "statement[1]."+c.want)
	}
	check.Kind(t, Check(nil), fault.Invalid, "statement")
}

func TestAllowingAllIsNeverAGuess(t *testing.T) {
	yes := 0
	rapid.Check(t, func(t *rapid.T) {
		var statements []Statement
		for range rapid.IntRange(1, 3).Draw(t, "statements") {
			pattern := rapid.StringOfN(rapid.RuneFrom([]rune("aé/**?")), 1, 4, -1).Draw(t, "pattern")
			statements = append(statements, Statement{Deny: rapid.Bool().Draw(t, "deny"), Actions: []string{"fs:*"}, Resource: Repository(pattern)})
		}
		set, prefix := check.Value(Compile("ana", statements))(t), Repository(rapid.SampledFrom([]string{"a/", "é/a/"}).Draw(t, "prefix"))
		if !set.AllowsAll(Request{Action: ReadObject, Resource: prefix}) {
			return
		}
		yes++
		for rests := []string{""}; len(rests[0]) < 5; rests = rests[1:] {
			check.Equal(t, set.Allows(Request{Action: ReadObject, Resource: prefix + rests[0]}), true)
			rests = append(rests, rests[0]+"a", rests[0]+"é", rests[0]+"/")
		}
	})
	check.Equal(t, yes > 100, true)
}

// Such a grant tells whether a repository and its refs exist.
func TestOnlyAnActionInARepositoryIsAGrantThere(t *testing.T) {
	grantsThere := func(pattern string) bool {
		return check.Value(Compile("ana", []Statement{{Actions: []string{pattern}, Resource: "*"}}))(t).Mentions("", Repository("lake"))
	}
	for pattern, want := range map[string]bool{"fs:ReadConfig": false, "catalog:*": false, "auth:*": false, "fs:Read*": true, "pr:*": true} {
		check.Equal(t, []any{pattern, grantsThere(pattern)}, []any{pattern, want})
	}
	all := regexp.MustCompile(`Action = "(.*)"`).FindAllSubmatch(check.Value(os.ReadFile("actions.go"))(t), -1)
	check.Equal(t, len(all) > len(inRepository), true)
	for _, declared := range all {
		action := Action(declared[1])
		elsewhere := strings.HasPrefix(string(action), "auth:") || action == AttachNamespace || action == ImportFromStorage
		check.Equal(t, []any{action, grantsThere(string(action))}, []any{action, !elsewhere})
	}
}
