package api_test

import (
	"fmt"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
)

const (
	fork       = "/repositories/fork"
	onForkMain = fork + "/branches/main"
	forkARN    = "arn:lakefs:fs:::repository/fork"
	allOfLake  = `["` + arn + `", "` + arn + `/*"]`
	allOfFork  = `["` + forkARN + `", "` + forkARN + `/*"]`
	intoLake   = "POST " + lake + "/refs/fork:main/merge/main"
	intoFork   = "POST " + fork + "/refs/lake:main/merge/main"
	dryRun     = `{"dry_run": true}`
)

func (r response) lacks(fragments ...string) {
	r.Helper()
	for _, f := range fragments {
		if strings.Contains(r.body, f) {
			r.Fatalf("the reply has %s: %s", f, r.body)
		}
	}
}

// owner returns a user who may do everything in the fork, has made it, and may read lake until revoke is called.
func (c client) owner() (user client, revoke func()) {
	const name = "ana"
	user = c.user(name)
	c.grant(name, allow("*", allOfFork))
	c.do(201, "POST /auth/policies", `{"id": "visitor", "statement": [`+allow("fs:Read* fs:List* pr:*", allOfLake)+`]}`)
	c.do(201, "PUT /auth/users/"+name+"/policies/visitor", "")
	user.do(201, "POST "+lake+"/forks", `{"name": "fork"}`)
	return user, func() { c.do(204, "DELETE /auth/policies/visitor", "") }
}

func TestWhatAForkGets(t *testing.T) {
	c := start(t)
	head := c.commit(onMain, "one", "a=1")
	c.do(204, "POST "+lake+"/metadata", `{"metadata": {"team": "data"}}`)
	c.protect("")
	c.do(400, "POST "+lake+"/forks", `{"name": "No"}`).has("invalid repository name")
	c.do(409, "POST "+lake+"/forks", `{"name": "lake"}`)
	c.do(404, "POST /repositories/none/forks", `{"name": "fork"}`)
	c.do(201, "POST "+lake+"/forks", `{"name": "fork"}`).has(`"fork_of":"lake"`, `"storage_namespace":"local://fork"`)
	c.do(200, "GET /audit?repository=lake", "").has(`"fork-repository"`)
	c.do(200, "GET "+onForkMain, "").has(head)
	c.do(200, "GET "+fork+"/metadata", "").has(`"team":"data"`)
	c.commit(onForkMain, "it is not protected", "a=2")
	c.mainHas("a", "1")
	c.do(200, "GET /repositories", "").lacks("origin_deleted")

	c.do(204, "DELETE "+lake, "")
	c.do(201, "POST /repositories", `{"name": "lake", "read_only": true}`)
	c.do(200, "GET "+fork, "").has(`"fork_of":"lake"`, `"origin_deleted":true`)
	c.do(400, intoFork, "").has("lake and fork share no history")
	c.do(400, "GET "+fork+"/refs/main/diff/lake:main", "").has("share no history")
	c.do(400, "POST "+fork+"/pulls", `{"title": "t", "source_repository": "lake", "source_branch": "main", "destination_branch": "main"}`).has("share no history")
	c.do(201, "POST "+lake+"/forks", `{"name": "open"}`).has(`"read_only":false`)
}

func TestForkingTakesAllOfTheOrigin(t *testing.T) {
	c := start(t)
	create, read := allow("fs:CreateRepository", "*"), "fs:Read* fs:List*"
	for i, x := range []struct {
		status     int
		statements []string
	}{
		{201, []string{create, allow(read, allOfLake)}},
		{201, []string{create, allow(read, "*"), deny("fs:ReadObject", arn+"2/object/*"), deny("fs:WriteObject", "*")}},
		{401, []string{allow(read, "*")}},
		{401, []string{create}},
		{401, []string{create, allow(read, "*"), deny("fs:ReadObject", arn+"/object/not/there/yet")}},
		{401, []string{create, allow(read, "*"), deny("fs:Read*", "arn:lakefs:fs:::repository/*/object/*.key")}},
		{401, []string{create, allow(read, "*"), deny("fs:ReadBranch", arn+"/branch/secret")}},
		{401, []string{create, allow(read, "*"), deny("fs:ListObjects", arn)}},
		{401, []string{create, allow(read, `["`+arn+`", "`+arn+`/branch/*", "`+arn+`/tag/*", "`+arn+`/object/open/*", "`+arn+`/object/*.csv"]`)}},
		{401, []string{create, allow(read, "*", `"condition": {"IpAddress": {"SourceIp": ["10.0.0.0/8"]}}`)}},
	} {
		name := fmt.Sprint("user-", i)
		user := c.user(name)
		c.grant(name, x.statements...)
		user.do(x.status, "POST "+lake+"/forks", `{"name": "`+name+`"}`)
		c.do(map[int]int{201: 200, 401: 404}[x.status], "GET /repositories/"+name, "")
	}
}

func TestMergesGoBothWaysAndBetweenSiblings(t *testing.T) {
	c := start(t)
	c.commit(onMain, "one", "orders/a.csv=id,n\n1,a\n2,b\n", orders+"  - not_null: n\n")
	c.do(201, "POST "+lake+"/forks", `{"name": "fork"}`)
	c.do(201, "POST "+lake+"/forks", `{"name": "sibling"}`)
	c.commit(onMain, "ours", "orders/a.csv=id,n\n1,A\n2,b\n")
	bad := c.commit(onForkMain, "theirs", "orders/a.csv=id,n\n1,a\n2,\n")
	c.do(412, intoLake, dryRun).has("1 row has a null")
	c.do(200, "GET "+lake+"/refs/fork:main/checks?into=main", "").has(`{"passed":false`)
	c.do(404, "GET "+lake+"/commits/"+bad, "")
	c.do(412, intoLake, "").has("1 row has a null")

	for _, cell := range []string{"B", "C"} { // the second finds the first as its base
		theirs := c.commit(onForkMain, "theirs", "orders/a.csv=id,n\n1,a\n2,"+cell+"\n")
		c.do(200, "GET "+lake+"/refs/main/diff/fork:main/rows?path=orders/&type=three_dot", "").has(`"` + cell + `"`)
		c.do(200, intoLake, dryRun).has(`"changed":1`)
		c.do(200, intoLake, "")
		c.mainHas("orders/a.csv", "id,n\n1,A\n2,"+cell+"\n")
		c.do(200, "GET "+lake+"/commits/main", "").has(theirs, "Merge 'fork:main' into 'main'")
		c.do(200, "GET "+lake+"/refs/fork:main/merge/main", "").has(`"base_commit_id":"` + theirs)
	}
	c.do(400, intoLake, "").has("no changes")
	c.do(200, intoFork, "")
	c.do(200, "POST /repositories/sibling/refs/fork:main/merge/main", "")
	c.do(200, "GET /repositories/sibling/refs/lake:main/diff/main?type=two_dot", "").lists("path")
	c.do(400, "GET /repositories/sibling/refs/lake:main/diff/fork:main", "").has("must be of sibling")

	c.commit(onMain, "ours", "x=1")
	clash := c.commit(onForkMain, "theirs", "x=2")
	c.do(409, intoLake, "").has(`"conflicts":["x"]`)
	c.do(404, "GET "+lake+"/commits/"+clash, "")
	c.do(200, "GET "+lake+"/refs/main/diff/fork:main", "").lists("type path", "conflict x")
	c.do(200, intoLake, `{"strategy": "source-wins", "squash_merge": true}`)
	c.mainHas("x", "2")
}

func TestPullRequestsFromAFork(t *testing.T) {
	c, to := startHooked(t)
	c.commit(onMain, "hooks", to.action("all", "pre-merge:", "/ok"), orders+"  - not_null: id\n")
	c.protect(`, "approvals": 1`)
	ana, _ := c.owner()
	keeper := c.user("keeper")
	c.grant("keeper", allow("*", allOfLake))
	first := ana.commit(onForkMain, "first", "orders/a.csv=id,n\n1,offered\n")
	c.do(403, intoLake, "").has("only by the merge of a pull request")
	pull := pulls + "/" + ana.do(201, "POST "+pulls, `{"title": "t", "source_repository": "fork", "source_branch": "main", "destination_branch": "main"}`).field("id")
	keeper.do(200, "PUT "+pull+"/approval", `{"commit_id": "`+first[:8]+`"}`)

	// The keeper may not read the fork, and so has only what was offered.
	second := ana.commit(onForkMain, "second", "orders/a.csv=id,n\n1,private\n")
	rows := "GET " + lake + "/refs/main/diff/pr:1/rows?path=orders/&type=three_dot"
	c.do(200, "GET "+pull, "").has(`"source_commit_id":"`+second, `"void":true`, `"source_repository":"fork"`)
	c.do(200, rows, "").has("private")
	c.do(200, "GET "+pull+"/checks", "").has(`"passed":true`)
	c.do(412, "PUT "+pull+"/merge", "").has("became void")
	c.do(200, "PATCH "+pull, `{"status": "closed"}`)
	keeper.do(200, "PATCH "+pull, `{"status": "open"}`).has(`"source_commit_id":"` + first)
	keeper.do(200, "GET "+pulls, "").lacks(second)
	keeper.do(200, rows, "").has("offered")
	keeper.do(200, "GET "+pull+"/checks", "").has(`"passed":true`)
	keeper.do(401, "PATCH "+pull, `{"offer": true}`)
	keeper.do(401, "GET "+lake+"/refs/main/diff/fork:main", "")
	keeper.do(404, "GET "+lake+"/refs/"+second+"/diff/pr:1", "")
	keeper.do(404, "GET "+lake+"/commits/"+first, "")
	c.user("viewer", "Viewers").do(401, rows, "").has("pr:ReadPullRequest")

	ana.do(200, "PATCH "+pull, `{"offer": true}`)
	ana.commit(onForkMain, "third", "orders/a.csv=id,n\n1,later\n")
	keeper.do(412, "PUT "+pull+"/approval", `{"commit_id": "`+first+`"}`).has("has moved on")
	keeper.do(200, "PUT "+pull+"/approval", "")
	ana.do(401, "PUT "+pull+"/merge", `{"commit_id": ""}`)
	made := keeper.do(200, "PUT "+pull+"/merge", "").field("reference")
	c.mainHas("orders/a.csv", "id,n\n1,private\n")
	c.do(200, "GET "+lake+"/actions/runs", "").has(`"pre-merge"`)

	open := pulls + "/" + ana.do(201, "POST "+pulls, `{"title": "t", "source_repository": "fork", "source_branch": "main", "destination_branch": "main"}`).field("id")
	ana.do(204, "DELETE "+fork, "")
	ana.do(201, "POST "+lake+"/forks", `{"name": "fork"}`)
	c.do(404, "PUT "+open+"/merge", "").has("has been deleted")
	keeper.do(200, "GET "+pull+"/checks", "").has(made)
}

func TestAForkIsNoWayToWhatItsOriginGainedLater(t *testing.T) {
	for _, layout := range []string{"packed", "plain"} {
		t.Run(layout, func(t *testing.T) {
			c := start(t)
			c.do(204, "DELETE "+lake, "")
			c.do(201, "POST /repositories", `{"name": "lake", "layout": "`+layout+`"}`)
			c.commit(onMain, "one", "orders/a.csv=id\n1\n", orders+"  - not_null: id\n")
			ana, revoke := c.owner()
			open := `{"title": "t", "source_repository": "lake", "source_branch": "main", "destination_branch": "main"}`
			c.commit(onMain, "two", "public=1")
			ana.do(201, "POST "+fork+"/pulls", open)
			url := ana.do(200, "GET "+lake+"/refs/main/objects/stat?path=public&presign=true", "").field("physical_address")
			revoke()
			later := c.commit(onMain, "three", "secret=hidden", "orders/a.csv=id\n1\n2\n")

			// What others look at in the fork leaves nothing there.
			c.do(200, intoFork, dryRun)
			c.do(200, "GET "+fork+"/refs/main/diff/lake:main", "").has("secret")
			trial := c.do(200, "GET "+fork+"/pulls/1/checks", "").field("commit_id")
			c.do(200, "PUT "+fork+"/pulls/1/approval", "")

			c.with("").do(401, "GET "+url, "")
			for _, ref := range []string{later, later[:8], trial, "lake:main"} {
				ana.do(404, "GET "+fork+"/commits/"+ref, "")
				ana.do(404, "GET "+fork+"/refs/"+ref+"/objects?path=secret&presign=true", "")
				ana.do(404, "POST "+fork+"/branches", `{"name": "b", "source": "`+ref+`"}`)
				ana.do(404, "POST "+onForkMain+"/cherry-pick", `{"ref": "`+ref+`"}`)
				ana.do(404, "POST "+onForkMain+"/objects/copy?dest_path=b", `{"src_ref": "`+ref+`", "src_path": "secret"}`)
				ana.do(404, "POST "+onForkMain+"/changesets", `{"base": "main", "copies": [{"path": "b", "src_ref": "`+ref+`", "src_path": "secret"}]}`)
				ana.do(404, "POST "+onForkMain+"/drafts", "--x\r\nContent-Disposition: form-data; name=\"changes\"\r\n\r\n"+
					`{"base": "main", "puts": [{"path": "b", "pieces": [{"ref": "`+ref+`", "path": "secret", "length": 6}]}]}`+
					"\r\n--x\r\nContent-Disposition: form-data; name=\"b\"\r\n\r\n\r\n--x--\r\n", "Content-Type", "multipart/form-data; boundary=x")
			}
			for _, ref := range []string{"lake:main", "lake:" + later, "absent:main"} {
				ana.do(401, "POST "+fork+"/refs/"+ref+"/merge/main", "")
				ana.do(401, "POST "+fork+"/refs/"+ref+"/merge/main", dryRun)
				for _, route := range []string{"/merge/main", "/checks?into=main", "/diff/main", "/diff/main/tables", "/diff/main/rows?path=orders/", "/diff/main/lines?path=secret"} {
					ana.do(401, "GET "+fork+"/refs/"+ref+route, "")
				}
			}
			stats := c.do(200, "GET "+lake+"/refs/main/objects/stat?path=secret", "")
			theirs := stats.field("physical_address") // which to the fork is a place to import from
			for status, address := range map[int]string{401: theirs, 400: strings.Replace(theirs, "lake", "fork", 1)} {
				claim := `"checksum": "` + stats.field("checksum") + `", "size_bytes": 6`
				ana.do(status, "PUT "+onForkMain+"/staging/backing?path=secret", `{"staging": {"physical_address": "`+address+`"}, `+claim+`}`)
				ana.do(status, "PUT "+onForkMain+"/objects?path=secret", `{"physical_address": "`+address+`", `+claim+`}`)
			}
			ana.do(401, "POST "+fork+"/pulls", open)
			ana.do(401, "PATCH "+fork+"/pulls/1", `{"offer": true}`)
			ana.do(200, "GET "+fork+"/refs/main/diff/pr:1", "").lists("path", "public")
			ana.do(200, "PUT "+fork+"/pulls/1/merge", "")
			ana.do(200, "GET "+fork+"/refs/main/objects/ls", "").lacks("secret")
			ana.do(200, "POST "+fork+"/fsck", "").has(`"commits":4,`)
		})
	}
}

func TestAForkIsNoWayAroundLimitsOnWriting(t *testing.T) {
	c := start(t)
	ana, _ := c.owner()
	c.do(201, "POST /auth/policies", `{"id": "folder", "statement": [`+allow("fs:CreateCommit", allOfLake)+","+allow("fs:WriteObject fs:DeleteObject", arn+"/object/ana/*")+`]}`)
	c.do(201, "PUT /auth/users/ana/policies/folder", "")
	ana.commit(onForkMain, "elsewhere", "pay/a=1")
	ana.do(201, "POST "+pulls, `{"title": "t", "source_repository": "fork", "source_branch": "main", "destination_branch": "main"}`)
	for _, request := range []string{intoLake, "PUT " + pulls + "/1/merge", "POST " + lake + "/refs/pr:1/merge/main"} {
		ana.do(401, request, "").has("for someone else to merge")
	}
	merger := c.user("merger")
	c.grant("merger", allow("fs:CreateCommit pr:*", allOfLake))
	merger.do(200, "PUT "+pulls+"/1/merge", "")

	id := strings.Repeat("1", 64)
	ana.do(201, "POST "+onForkMain+"/objects?path=b", "1")
	ana.do(204, "POST "+fork+"/commits", `{"commit_id": "`+id+`", "parents": [], "committer": "admin", "creation_date": 1, "branch": "main"}`)
	c.user("bo", "Developers").do(401, intoLake, "").has("fs:ImportHistory")
}

func TestTheStoreIsTheOriginsToCollectAndPurge(t *testing.T) {
	c := start(t)
	c.commit(onMain, "one", "secret=hidden")
	ana, _ := c.owner()
	keeper := c.user("keeper")
	c.grant("keeper", allow("*", allOfLake))
	ana.commit(onForkMain, "copy", "private-copy=hidden", "own=first")
	ana.do(201, "POST "+fork+"/branches", `{"name": "tmp", "source": "main"}`)
	ana.commit(fork+"/branches/tmp", "dropped", "private-name=x")
	ana.do(204, "DELETE "+fork+"/branches/tmp", "")

	for request, body := range map[string]string{"gc": `{"grace_seconds": 0}`, "gc?": dryRun, "purge": `{"path": "secret", "all_copies": true}`, "purge?": `{"path": "own", "dry_run": true}`} {
		ana.do(401, "POST "+fork+"/"+request, body).has("whose store the fork fork shares")
	}
	c.mainHas("secret", "hidden")
	c.do(200, "POST "+fork+"/gc", dryRun).has("private-name", `"repository":"fork"`)
	keeper.do(200, "POST "+lake+"/gc", dryRun).lacks("private-name", "fork")
	refusal := keeper.do(409, "POST "+lake+"/purge", `{"path": "secret"}`)
	refusal.lacks("private", "fork")
	refusal.has(`"count":1`)
	c.do(409, "POST "+lake+"/purge", `{"path": "secret"}`).has("private-copy")
	keeper.do(200, "POST "+lake+"/purge", `{"path": "secret", "all_copies": true}`).lacks("private", "fork")
	for _, path := range []string{"secret", "private-copy"} {
		ana.do(410, "GET "+fork+"/refs/main/objects?path="+path, "")
	}
	check.Equal(t, ana.do(200, "GET "+fork+"/refs/main/objects?path=own", "").body, "first")

	// A fork of a fork stays under the first, and the last one left is its owner's.
	c.do(201, "POST "+fork+"/forks", `{"name": "grandchild"}`)
	c.do(201, "POST "+lake+"/forks", `{"name": "sibling"}`)
	c.do(204, "DELETE "+lake, "")
	ana.do(401, "POST "+fork+"/gc", dryRun).lacks("sibling")
	c.do(204, "DELETE /repositories/sibling", "")
	ana.do(200, "POST "+fork+"/purge", `{"path": "own", "all_copies": true}`)
	c.do(410, "GET /repositories/grandchild/refs/main/objects?path=own", "")
}

// A script acts as whoever set it off, and its author reads what it prints.
func TestAForksHookCannotLookIntoTheOrigin(t *testing.T) {
	c := start(t)
	ana, revoke := c.owner()
	ana.do(201, "POST "+fork+"/pulls", `{"title": "t", "source_repository": "lake", "source_branch": "main", "destination_branch": "main"}`)
	ana.commit(onForkMain, "hook", actionOf("peek", "pre-create-tag:", "lua", "script_path: peek.lua"), `peek.lua=
for _, ref in ipairs({"lake:main", "pr:1", "fork:main"}) do
  local code, diff = require("lakefs").diff_refs(action.repository_id, "main", ref)
  print(ref, code, require("encoding/json").marshal(diff))
end
require("hook").fail("seen")`)
	revoke()
	c.commit(onMain, "later", "secret=hidden")
	run := strings.Replace(runOf(c.do(412, "POST "+fork+"/tags", `{"id": "v1", "ref": "main"}`)), lake, fork, 1)
	printed := ana.do(200, "GET "+run+"/hooks/0000_0000/output", "")
	printed.lacks("secret")
	printed.has("lake:main\t403", "pr:1\t403", "fork:main\t200")
}

func TestAForkCannotTakeAwayTheDestinationsGates(t *testing.T) {
	c, to := startHooked(t)
	c.commit(onMain, "gates", "orders/a.csv=id\n1\n", orders+"  - not_null: id\n", to.action("all", "pre-merge:", "/ok"))
	c.protect("")
	c.do(201, "POST "+lake+"/forks", `{"name": "fork"}`)
	c.do(204, "DELETE "+onForkMain+"/objects?path=_lakefs_actions/all.yaml", "")
	source := c.commit(onForkMain, "without the hook")
	c.user("dev", "Developers").do(401, intoLake, "").has("ci:ManageChecks")
	c.do(200, intoLake, "")
	sent := to.next().body
	check.Equal(t, []any{sent["repository_id"], sent["merge_source"], sent["source_ref"]}, []any{"lake", "fork:main", source})
}
