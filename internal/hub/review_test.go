package hub_test

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
)

const declared = "path: t.csv\nkey: [id]\n"

// diverge commits files to main, and then changes to them on main and on the branch theirs.
func diverge(b *browser, declaration string, base, ours, theirs []string) {
	b.t.Helper()
	b.upload("main", "_varve/tables", "t.yaml", declaration)
	b.commit("main", "Start", base...)
	b.branch("theirs")
	b.commit("main", "Ours", ours...)
	b.commit("theirs", "Theirs", theirs...)
}

// conflicts returns the names of the fields that decide those of a page, in its order.
func conflicts(v view) (fields []string) {
	for _, n := range elements(v.doc, "input") {
		if attribute(n, "type") == "radio" {
			fields = append(fields, attribute(n, "name"))
		}
	}
	return slices.Compact(fields)
}

func TestConflictsAreDecidedByCellAndByFile(t *testing.T) {
	_, b := start(t)
	diverge(b, declared, []string{"t.csv", "id,a,b\n1,x,x\n2,x,x\n", "f.bin", "\x00"}, []string{"t.csv", "id,a,b\n1,o,o\n2,o,x\n", "f.bin", "\x00o"}, []string{"t.csv", "id,a,b\n1,t,t\n2,x,t\n", "f.bin", "\x00t"})
	v := b.open("r/lake/compare", "head", "theirs").submit("open").follow("Checks and hooks").shows("conflicts in 2 files").follow("resolve those").shows("3 conflicts")
	check.Equal(t, v.rows(), []string{"1 a x o t", "1 b x o t"})
	fields := conflicts(v)
	check.Equal(t, len(fields), 3)
	file := slices.IndexFunc(fields, func(f string) bool { return strings.Contains(f, "f.bin") })
	cells := slices.Delete(slices.Clone(fields), file, file+1)

	v = v.submit("merge", cells[0], "source").shows("You have decided 1 conflict", "2 conflicts")
	v.submit("merge", cells[1], "dest", fields[file], "source").shows("Merged into main").follow("Changes").shows("t.csv", "f.bin")
	check.Equal(t, []string{b.file("main", "t.csv"), b.file("main", "f.bin")}, []string{"id,a,b\n1,t,o\n2,o,t\n", "\x00t"})
}

func TestManyConflictsAreDecidedAPageAtATime(t *testing.T) {
	_, b := start(t)
	table := func(value string) []string {
		return []string{"t.csv", "id,v\n" + strings.Join(numbered(230, "%d,"+value+"\n"), "")}
	}
	diverge(b, declared, table("x"), table("ours"), table("theirs"))
	v := b.open("r/lake/merge", "base", "main", "head", "theirs").shows("230 conflicts")
	var taken []string
	for _, field := range conflicts(v) {
		taken = append(taken, field, "source")
	}
	v.submit("merge", taken...).shows("You have decided 100 conflicts", "130 conflicts").submit("merge", "rest", "dest").shows("Merged theirs into main")
	merged := b.file("main", "t.csv")
	check.Equal(t, []int{strings.Count(merged, "theirs"), strings.Count(merged, "ours")}, []int{100, 130})
}

func TestChoicesAreNotAppliedToAVersionThatWasNotShown(t *testing.T) {
	for _, moved := range []string{"main", "theirs"} {
		t.Run(moved, func(t *testing.T) {
			_, b := start(t)
			diverge(b, declared, []string{"t.csv", "id,v\n1,x\n"}, []string{"t.csv", "id,v\n1,o\n"}, []string{"t.csv", "id,v\n1,t\n"})
			v := b.open("r/lake/merge", "base", "main", "head", "theirs")
			b.commit(moved, "Meanwhile", "t.csv", "id,v\n1,later\n")
			v.submit("merge", conflicts(v)[0], "source").is(http.StatusPreconditionFailed).says("Nothing was merged", "later")
			v.submit("merge", "rest", "source").is(http.StatusPreconditionFailed)
		})
	}
}

func TestAProtectedBranchWaitsForChecksAndApprovals(t *testing.T) {
	l, b := start(t)
	diverge(b, declared+"checks:\n  - not_null: [v]\n", []string{"t.csv", "id,v\n1,x\n"}, []string{"other.txt", "o"}, []string{"t.csv", "id,v\n1,x\n77,\n"})
	b.open("r/lake/protection").submit("add", "pattern", "main", "approvals", "1").shows("By pull request, with 1 approval")
	b.upload("main", "", "direct.txt", "").is(http.StatusForbidden).says("protected")

	b.open("r/lake/compare", "head", "theirs").submit("open").shows("0 of 1").follow("Checks and hooks").shows("not_null", "77 null")
	reviewer := logIn(l.User("ann", "Developers"))
	stale := reviewer.open("r/lake/pulls/1").submit("comment", "text", "Fill in **77**").shows("Fill in 77")
	b.commit("theirs", "Fill in", "t.csv", "id,v\n1,x\n77,y\n")
	stale.submit("approve").says("0 of 1")
	b.open("r/lake/pulls/1/merge").shows("passes its checks").submit("merge").says("approval").lacks("Merged into")
	reviewer.open("r/lake/pulls/1").submit("approve").shows("1 of 1").submit("unapprove").shows("0 of 1").submit("approve")
	b.open("r/lake/pulls/1").submit("edit", "title", "Add 77").submit("close").shows("Closed").submit("reopen").follow("Review the merge").submit("merge", "squash", "on").shows("Merged into main", "Add 77")
	b.open("r/lake/protection").submit("remove").shows("No branch is protected")
}

func TestAPullRequestShowsTheLogOfAHookThatRefusedIt(t *testing.T) {
	_, b := start(t)
	b.upload("main", "_lakefs_actions", "gate.yaml", "name: gate\non: {pre-merge: }\nhooks:\n  - id: never\n    type: lua\n    properties: {script: 'print(\"looked at it\"); error(\"not today\")'}\n")
	diverge(b, declared, []string{"t.csv", "id\n"}, []string{"a", "a"}, []string{"b", "b"})
	b.open("r/lake/compare", "head", "theirs").submit("open").follow("Merge").submit("merge").is(http.StatusPreconditionFailed).says("not today").
		follow("Checks and hooks").follow("pre-merge on main").shows("Failed", "looked at it")
	crawl(b, func(v view) { v.is(http.StatusOK) }, "/ui/r/lake/runs")
}

func TestAForkOffersItsChangesBack(t *testing.T) {
	_, b := start(t)
	b.commit("main", "Add", "t.csv", "id\n1\n")
	b.open("r/lake/fork").submit("fork", "name", "mine").shows("forked from lake").open("r/mine/sql").submit("run", "sql", "INSERT INTO t VALUES (2)")
	b.open("r/mine/changes").submit("commit", "message", "More")
	b.open("r/lake/compare", "head", "mine:main").submit("open").submit("offer").follow("Changes").follow("t.csv").shows("1 row added")
	b.open("r/lake/pulls/1/merge").submit("merge").shows("Merged into main")
	check.Equal(t, b.file("main", "t.csv"), "id\n1\n2\n")
}

func TestChangesAreDiscardedCommittedAndReverted(t *testing.T) {
	_, b := start(t)
	b.commit("main", "First", "a", "1", "ab", "1")
	b.upload("main", "", "a", "2", "ab", "2").submit("discard").shows("Everything is committed")
	v := b.upload("main", "", "a", "2", "ab", "2")
	b.post(attribute(elements(elements(v.doc, "section")[0], "form")[0], "action"), values([]string{"do", "discard"})).shows("Discarded the uncommitted changes to a.")
	check.Equal(t, []string{b.file("main", "a"), b.file("main", "ab")}, []string{"1", "2"})

	second := b.open("r/lake/files", "path", "a").submit("delete").submit("commit", "message", "Second")
	second.follow("Tag").submit("create", "name", "v2").shows("Second")
	second.submit("revert").shows("Reverted on main")
	check.Equal(t, []string{b.file("main", "a"), b.file("main", "ab"), b.file("v2", "ab")}, []string{"1", "1", "2"})
	b.open("r/lake/history", "path", "a").shows("First", "Second", "Revert")
	b.open("r/lake/tags").submit("delete").shows("No tags yet")
	b.open("r/lake/branches").submit("create", "name", "no spaces").is(http.StatusBadRequest).submit("create", "name", "b").open("r/lake/branches").submit("delete").shows("Deleted the branch b")
}

func TestAdministration(t *testing.T) {
	l, b := start(t)
	b.open("admin/groups").submit("create", "name", "team").submit("add-policy", "other", "FSReadAll").shows("FSReadAll")
	user := b.open("admin/users").submit("create", "name", "ann").submit("add-group", "other", "team").submit("add-key")
	ann := l.Admin()
	words := strings.FieldsFunc(textOf(elements(user.doc, "pre")[0]), func(c rune) bool { return c == ' ' || c == '=' })
	ann.Key, ann.Secret = words[2], words[5]
	b.open("admin/user", "name", "ann").shows(ann.Key).lacks(ann.Secret)
	logIn(ann).open("r/lake/files").is(http.StatusOK)
	b.open("admin/group", "name", "team").submit("remove-user")
	logIn(ann).open("r/lake/files").is(http.StatusForbidden)
	b.open("admin/audit", "only", "refusals", "user", "ann").shows("refused")

	for statements, why := range map[string]string{
		`[{"effect": "allow", "action": ["fs:*"], "resource": "*", "conditions": {}}]`: "conditions", `[{"effect": "Deny", "action": ["fs:*"], "resource": "*"}]`: "effect", `[] []`: "follows",
	} {
		v := b.open("admin/policy").submit("save", "name", "p", "statements", statements).is(http.StatusBadRequest).says(why)
		check.Equal(t, rawText(elements(v.doc, "textarea")[0]), statements)
	}
	b.open("admin/policy").submit("save", "name", "p").submit("save").submit("delete").shows("Deleted the policy")
	b.open("admin/user", "name", "ann").submit("delete").shows("Deleted the user")

	rules := b.open("r/lake/retention").submit("default", "days", "30").submit("add", "match", "tmp-*", "days", "2").shows("tmp-*2 days")
	check.Equal(t, slices.Collect(maps.Values(fieldsOf(elements(elements(rules.doc, "main")[0], "form")[0]))), [][]string{{"30"}})
	rules.submit("default", "days", "-1").is(http.StatusBadRequest).submit("remove").lacks("tmp-*2")

	b.open("new").submit("create", "name", "second", "branch", "trunk").shows("trunk", "No files here yet")
	b.open("r/second/delete").submit("delete", "name", "lake").is(http.StatusBadRequest).submit("delete", "name", "second").shows("Deleted second")
	b.open("r/second/files").is(http.StatusNotFound)
}

// images returns the content of those that a page shows.
func images(v view) (contents []string) {
	for _, n := range elements(elements(v.doc, "main")[0], "img") {
		contents = append(contents, v.open(attribute(n, "src")).is(http.StatusOK).body)
	}
	return contents
}

func TestAConflictSaysWhatEachChoiceDoes(t *testing.T) {
	_, b := start(t)
	diverge(b, declared, []string{"t.csv", "id,a,price\n1,x,1\n", "a.png", "0", "b.txt", "0"}, []string{"t.csv", "id,a\n1,\n", "a.png", "ours"}, []string{"t.csv", "id,a,price\n1,\"\",2\n", "b.txt", "theirs"})
	b.open("r/lake/files", "path", "b.txt").submit("delete").submit("commit", "message", "Delete")
	b.open("r/lake/files", "ref", "theirs", "path", "a.png").submit("delete").submit("commit", "message", "Delete")
	v := b.open("r/lake/merge", "base", "main", "head", "theirs").shows("Delete it, as on theirs", "Leave it deleted, as on main", "1 a x null empty", "1 price The destination dropped")
	check.Equal(t, images(v), []string{"ours"})
}

func TestAComparisonShowsNoUncommittedImageOrChart(t *testing.T) {
	_, b := start(t)
	diverge(b, declared, []string{"t.csv", "id,v\n1,x\n", "gone.csv", "id\n1\n", "a.png", "base"}, []string{"a.png", "ours"}, []string{"t.csv", "id,v\n1,committed\n", "a.png", "theirs"})
	b.open("r/lake/files", "ref", "theirs", "path", "gone.csv").submit("delete").submit("commit", "message", "Delete")
	b.upload("theirs", "", "a.png", "staged", "t.csv", "id,v\n1,staged\n")
	check.Equal(t, images(b.open("r/lake/merge", "base", "main", "head", "theirs")), []string{"ours", "theirs"})
	b.upload("main", "", "a.png", "staged on main")
	check.Equal(t, images(b.open("r/lake/compare", "head", "theirs", "direct", "on").follow("a.png")), []string{"ours", "theirs"})
	check.Equal(t, images(b.open("r/lake/changes", "ref", "theirs").follow("a.png")), []string{"theirs", "staged"})
	compared := b.open("r/lake/compare", "head", "theirs")
	compared.follow("t.csv").follow("What has moved").follow("Rows").shows("committed").lacks("staged")
	compared.follow("gone.csv").shows("1 row removed").lacks("What has moved")
}
