package hub_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/clienttest"
)

// granted logs in a new user who has one policy.
func granted(l *clienttest.Lake, admin *browser, statements string) *browser {
	const name = "ann"
	user := l.User(name)
	admin.open("admin/policy").submit("save", "name", name, "statements", statements).shows("Saved the policy")
	admin.open("admin/user", "name", name).submit("add-policy", "other", name).is(http.StatusOK)
	return logIn(user)
}

// buttons returns the actions of all forms within a repository that can be reached from its front page.
func buttons(b *browser, repository string) (all []string) {
	crawl(b, func(v view) {
		for _, n := range elements(v.is(http.StatusOK).doc, "button") {
			if attribute(n, "name") == "do" && strings.Contains(v.url.Path, "/r/"+repository+"/") {
				all = append(all, v.url.Path[strings.LastIndex(v.url.Path, "/")+1:]+" "+attribute(n, "value"))
			}
		}
	}, "/ui/r/"+repository+"/files")
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(s string) bool { return strings.HasSuffix(s, " logout") })
}

func TestAReaderIsOfferedNothingThatWouldBeRefused(t *testing.T) {
	l, admin := start(t)
	admin.commit("main", "Add", "t.csv", "id\n1\n")
	admin.branch("b")
	admin.commit("b", "More", "t.csv", "id\n2\n")
	admin.upload("main", "", "u.txt", "u")
	reader := granted(l, admin, `[{"effect": "allow", "action": ["fs:Read*", "fs:List*"], "resource": "arn:lakefs:fs:::repository/lake*"},
		{"effect": "allow", "action": ["auth:*Credentials", "auth:ReadUser"], "resource": "arn:lakefs:auth:::user/ann"}]`)
	check.Equal(t, buttons(reader, "lake"), []string{"ingest preview", "sql run"})
	reader.open("r/lake/files").lacks("Upload", "Fork", "Administration", "Pull requests")
	reader.open("admin/user", "name", "ann").shows("Create key").lacks("Add group", "Add policy", "Remove")
	admin.open("admin/audit", "only", "refusals", "user", "ann").lacks("insufficient")
}

func TestAViewerSeesAMergeAndTheRulesButCannotChangeThem(t *testing.T) {
	l, admin := start(t)
	diverge(admin, declared, []string{"t.csv", "id,v\n1,x\n"}, []string{"t.csv", "id,v\n1,o\n"}, []string{"t.csv", "id,v\n1,t\n"})
	admin.open("r/lake/compare", "head", "theirs").submit("open")
	admin.open("r/lake/protection").submit("add", "pattern", "release-*")
	b := granted(l, admin, `[{"effect": "allow", "action": ["fs:Read*", "fs:List*", "pr:Read*", "branches:Get*"], "resource": "*"}]`)
	b.open("r/lake/pulls/1").lacks("Add a comment", "Approve", "Close").follow("Merge").shows("1 conflict").lacks("Merge into")
	b.open("r/lake/protection").shows("release-*").lacks("Remove", "Only by pull request")
	b.open("r/lake/ingest", "path", "t.csv").submit("preview").shows("1 row").lacks("Save on")
}

func TestSettingsAndTheDirectoryAreShownWithoutFormsToThoseWhoMayOnlyLook(t *testing.T) {
	l, admin := start(t)
	admin.open("r/lake/retention").submit("add", "match", "tmp-*", "days", "2")
	b := granted(l, admin, `[{"effect": "allow", "action": ["fs:Read*", "retention:Get*", "auth:List*", "auth:Read*"], "resource": "*"},
		{"effect": "allow", "action": ["auth:DeleteGroup"], "resource": "arn:lakefs:auth:::group/Viewers"}]`)
	for _, c := range []struct {
		page, name, shown string
		forms             []string
	}{
		{"r/lake/retention", "", "tmp-*", []string{"Save", "Add rule", "Remove"}},
		{"admin/users", "", "ann", []string{"Create user"}},
		{"admin/groups", "", "Viewers", []string{"Create group"}},
		{"admin/group", "Developers", "FSReadWriteAll", []string{"Delete group"}},
		{"admin/policies", "", "FSReadAll", []string{"New policy"}},
		{"admin/policy", "FSReadAll", "Statements", []string{"Save policy", "Delete policy"}},
		{"admin/user", "ann", "Access keys", []string{"Create key", "Revoke"}},
	} {
		admin.open(c.page, "name", c.name).shows(c.forms...)
		b.open(c.page, "name", c.name).shows(c.shown).lacks(c.forms...)
	}
	b.open("admin/user", "name", "admin").shows("Access keys").lacks("Delete user")
	b.open("admin/group", "name", "Viewers").submit("delete").shows("Deleted the group")
}

func TestAGrantForOneFolderIsEnoughToUploadThere(t *testing.T) {
	l, admin := start(t)
	admin.open("new").submit("create", "name", "other", "branch", "trunk").shows("trunk")
	admin.commit("main", "Add", "README.md", "classified")
	b := granted(l, admin, `[{"effect": "allow", "action": ["fs:ListObjects"], "resource": "arn:lakefs:fs:::repository/*"},
		{"effect": "allow", "action": ["fs:ReadObject", "fs:WriteObject"], "resource": "arn:lakefs:fs:::repository/lake/object/in/*"}]`)
	b.open("r/other/files").shows("trunk").lacks("Upload")
	b.open("r/lake/files").lacks("classified", "Commits", "Branches", "Settings").follow("Upload").shows("Drop files")
	b.upload("main", "in", "a.txt", "a").shows("Uploaded 1 file", "in/a.txt").lacks("Discard", "Commit to")
	b.open("r/lake/refs").is(http.StatusOK)
	admin.open("admin/audit", "only", "refusals", "user", "ann").lacks("insufficient")
	b.upload("main", "out", "a.txt", "a").is(http.StatusForbidden)
	b.open("admin/user", "name", "ann").shows("You may not list these keys").lacks("None yet")
}

func TestAReadOnlyRepositoryOffersNoChange(t *testing.T) {
	l, b := start(t)
	l.Admin().Do(http.StatusCreated, "POST /api/v1/repositories", `{"name": "frozen", "storage_namespace": "local://frozen", "read_only": true, "sample_data": true}`)
	b.open("r/frozen/files").shows("read-only", "README.md").lacks("Upload")
	b.open("r/frozen/files", "path", "README.md").shows("Download").lacks("Delete")
	b.open("r/frozen/branches").shows("main").lacks("Create branch")
	b.open("r/frozen/commit").shows("Browse files").lacks("Revert")
	b.open("r/frozen/protection").shows("By any merge").lacks("Only by pull request", "Remove", "Delete")
	b.open("r/frozen/retention").shows("Idle branches").lacks("Add rule")
}

func TestAProtectedBranchSaysSoBeforeAnUpload(t *testing.T) {
	_, b := start(t)
	b.commit("main", "Add", "a.txt", "a")
	b.open("r/lake/protection").submit("add", "pattern", "main")
	b.open("r/lake/files", "path", "a.txt").lacks("Delete")
	b.open("r/lake/files").follow("Upload").shows("main is protected").follow("New branch").shows("Create branch")
}

func TestTheDefaultBranchComesFirstAmongMany(t *testing.T) {
	_, b := start(t)
	b.sql(strings.Join(numbered(110, "CALL varve_branch('b%03d');"), ""))
	names := func(v view) (found []string) {
		for _, a := range elements(elements(v.doc, "main")[0], "a") {
			if attribute(a, "class") == "strong cut" {
				found = append(found, textOf(a))
			}
		}
		return found
	}
	first := b.open("r/lake/branches")
	check.Equal(t, fmt.Sprint(append(names(first), names(first.follow("Next page"))...)), fmt.Sprint(append([]string{"main"}, numbered(110, "b%03d")...)))
	b.open("r/lake/refs", "ref", "b001").follow("main").shows("No files here yet")
}
