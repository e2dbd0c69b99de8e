package api_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"varve.example/varve/internal/api"
	"varve.example/varve/internal/check"
	"varve.example/varve/internal/server"
	"varve.example/varve/internal/server/servertest"
)

// public has the only routes that a stranger may reach, with what they answer.
var public = map[string]int{
	"healthCheck": 204, "getSetupState": 200, "setupCommPrefs": 200, "getAuthCapabilities": 200, "getOpenAPI": 200, "logout": 204,
	"setup": 409, "login": 401, "redeemLoginCode": 401, "getPresigned": 401, "putPresigned": 401,
	"oidcLogin": 501, "oauthCallback": 501, "absent": 501,
}

// forAnyUser has the routes that need credentials but no permission.
var forAnyUser = []string{"getConfig", "getLakeFSVersion", "getStorageConfig", "getUsageReportSummary", "postStatsEvents", "getCurrentUser", "absent"}

// beyondViewers has the reads that Viewers may not make either.
var beyondViewers = strings.Fields(`getPhysicalAddress uploadObjectPreflight listAuditEvents listUsers getUser listUserGroups
	listUserPolicies listUserCredentials getCredentials listGroups getGroup listGroupMembers listGroupPolicies getGroupACL listPolicies getPolicy
	getRetention getGCRules internalGetGarbageCollectionRules setGarbageCollectionRulesPreflight
	getBranchProtectionRules internalGetBranchProtectionRules createBranchProtectionRulePreflight listRepositoryRuns getRun listRunHooks getRunHookOutput
	listPullRequests getPullRequest listComments checkPullRequest`)

// postedReads has the reads that take a body.
var postedReads = []string{"getObjects", "createSample", "postLineageEvent", "drawCharts", "summarizeColumns", "previewIngest"}

// anyBody has the fields of every request, so that none is refused for its form.
const anyBody = `{"id": "admin", "name": "fresh", "source": "main", "ref": "main", "base": "main", "type": "reset", "message": "m",
	"metadata": {"k": "v"}, "keys": ["k"], "set": {}, "src_path": "a", "permission": "Admin", "username": "intruder",
	"access_key_id": "a", "secret_access_key": "b", "code": "c", "verifier": "v", "commit": {}, "parts": [], "checksum": "c", "size_bytes": 1,
	"staging": {"physical_address": "local:///a"}, "physical_address": "local:///a", "copy_source": {"repository": "lake", "ref": "main", "path": "a"},
	"statement": [{"effect": "allow", "action": ["*"], "resource": "*"}], "parents": [], "committer": "c", "creation_date": 1,
	"pattern": "main", "title": "t", "source_branch": "dev", "destination_branch": "main", "text": "t",
	"commit_id": "1111111111111111111111111111111111111111111111111111111111111111", "paths": PATHS}`

// ownBodies is for the routes that take no unknown field, or have one that anyBody cannot.
var ownBodies = map[string]string{
	"createSample": `{"share": 1}`, "drawCharts": `{"path": "a.csv"}`, "summarizeColumns": `{"path": "a.csv"}`,
	"previewIngest": `{"source": "a.csv"}`, "ingest": `{"source": "a.csv", "path": "b.csv"}`,
	"replayStep": `{"path": "a"}`, "noteSources": `{"copies": [{"path": "a", "from": {}}]}`,
	"doStep":           `{"base": "main", "step": {"sql": "SELECT 1", "outputs": [{"path": "b.csv"}]}}`,
	"postLineageEvent": `{"job": {"namespace": "n", "name": "j"}}`,
	"declareKey":       `{"path": "a.csv", "key": ["id"]}`,
	"runSQL":           `{"query": "CREATE TABLE t (id INT PRIMARY KEY)"}`,
	"setRetention":     `{"default_days": 1, "branches": [{"match": "main", "days": 1}]}`, "purge": `{"path": "a"}`,
	"collect": `{"grace_seconds": 1, "dry_run": true}`, "collectAll": `{}`,
	"setBranchProtectionRules": `[]`, "setGCRules": someGCRules, "internalSetGarbageCollectionRules": someGCRules,
}

const someGCRules = `{"default_retention_days": 1, "branches": [{"branch_id": "main", "retention_days": 1}]}`

func requestFor(r api.Route) (request, body string) {
	request = strings.NewReplacer("/api/v1", "", "{repository}", "lake", "{branch}", "dev", "{ref}", "main", "{right}", "dev",
		"{destination}", "dev", "{tag}", "v1", "{id}", "admin", "{other}", servertest.KeyID, "{part}", "1", "{", "", "}", "").Replace(r.Pattern)
	if r.ID == "diffRows" {
		return request + "?path=a.csv", ""
	}
	paths := `["a"]`
	if r.ID == "importStart" {
		paths = `[{"type": "common_prefix", "path": "local:///", "destination": ""}]`
	}
	return request + "?path=a&dest_path=b&ref=main&id=1&q=a&force=true", cmp.Or(ownBodies[r.ID], strings.Replace(anyBody, "PATHS", paths, 1))
}

func TestEveryRouteIsGuarded(t *testing.T) {
	c := startWith(t, server.Config{ImportFrom: []string{os.TempDir()}})
	c.commit(onMain, "First", "a=1", "a.csv=id")
	c.do(201, "POST "+lake+"/branches", `{"name": "dev", "source": "main"}`)
	c.do(201, "POST "+lake+"/tags", `{"id": "v1", "ref": "main"}`)
	viewer, nobody := c.user("viewer", "Viewers"), c.user("nobody")
	writes := c.do(200, "GET /audit?outcome=done", "").body

	routes := api.Routes()
	check.Equal(t, len(routes) > 120, true)
	for _, r := range routes {
		request, body := requestFor(r)
		if r.Open {
			c.with("").do(public[r.ID], request, body) // no status is 0, so a new open route fails until it is listed
			continue
		}
		for _, stranger := range []string{"", basic(servertest.KeyID, "wrong"), basic("unknown", servertest.Secret), "Bearer nonsense"} {
			c.with(stranger).do(401, request, body)
		}
		isHead := strings.HasPrefix(request, "HEAD ")
		if slices.Contains(forAnyUser, r.ID) {
			continue
		}
		if denied := nobody.do(401, request, body); !isHead {
			denied.has("insufficient permissions: user nobody")
		}
		switch {
		case r.ID == "replayStep": // a read, of a step that is not there
			viewer.do(404, request, body)
		case !isHead && !strings.HasPrefix(request, "GET ") && !slices.Contains(postedReads, r.ID) || slices.Contains(beyondViewers, r.ID):
			viewer.do(401, request, body).has("insufficient permissions: user viewer")
		case r.ID != "importStatus":
			viewer.do(200, request, body)
		}
	}
	check.Equal(t, c.do(200, "GET /audit?outcome=done", "").body, writes)
}

func TestTheDocumentDescribesEveryRouteThatWorks(t *testing.T) {
	c := start(t)
	var doc struct {
		Paths map[string]map[string]struct {
			OperationID string
			Parameters  []struct{ In, Name string }
		}
	}
	check.OK(t, json.Unmarshal([]byte(c.with("").do(200, "GET "+strings.TrimSuffix(c.url, "/api/v1")+"/openapi.json", "").body), &doc))
	described, served := map[string]bool{}, map[string]bool{}
	for path, methods := range doc.Paths {
		for _, o := range methods {
			described[o.OperationID] = true
			rest := path
			for _, p := range o.Parameters {
				if p.In == "path" {
					check.Equal(t, []any{o.OperationID, strings.Contains(rest, "{"+p.Name+"}")}, []any{o.OperationID, true})
					rest = strings.Replace(rest, "{"+p.Name+"}", "", 1)
				}
			}
			check.Equal(t, []any{path, strings.Contains(rest, "{")}, []any{path, false})
		}
	}
	for _, r := range api.Routes() {
		if request, body := requestFor(r); r.ID == "absent" {
			c.do(501, request, body).has("not implemented: this ")
		} else {
			served[r.ID] = true
		}
	}
	check.Equal(t, slices.Sorted(maps.Keys(described)), slices.Sorted(maps.Keys(served)))
}

// Clients retry a 500, so nothing that a caller sends may cause one.
func TestNoRequestIsTheServersFault(t *testing.T) {
	c := startWith(t, server.Config{ImportFrom: []string{t.TempDir()}})
	c.commit(onMain, "First", "a=1")
	c.do(201, "POST "+lake+"/branches", `{"name": "dev", "source": "main"}`)
	odd := []string{"", "%00", "%ff%fe", "..", "-1", "99999999999999999999", strings.Repeat("x", 3000)}
	for _, r := range api.Routes() {
		request, body := requestFor(r)
		if r.ID == "absent" || r.ID == "deleteRepository" || r.ID == "deleteBranch" {
			continue
		}
		bodies := []string{"", "{", "null", "[]", `"text"`, strings.Repeat("[", 20000), strings.NewReplacer(`"main"`, "null", "{}", "null", "[]", "null").Replace(body),
			strings.NewReplacer(`"main"`, `"\u0000"`, `"a"`, `""`, ": 1,", ": -9223372036854775808,").Replace(body), body}
		for _, b := range bodies {
			c.notOurFault(request, b)
		}
		for _, value := range odd {
			route, _, _ := strings.Cut(request, "?")
			query := ""
			for _, name := range strings.Fields("path dest_path ref id after prefix delimiter stop_at objects prefixes location token search q author repository user next state code") {
				query += "&" + name + "=" + value
			}
			c.notOurFault(route+"?"+query, body)
			c.notOurFault(request+"&amount="+value+"&parts="+value+"&since="+value, body)
			if value != "" && value != ".." {
				c.notOurFault(strings.NewReplacer("/dev", "/"+value, "/main", "/"+value, "/admin", "/"+value, "/upload", "/"+value).Replace(request), body)
			}
		}
	}
}

func TestBadBodiesNameTheField(t *testing.T) {
	c := start(t)
	c.do(400, "POST /auth/policies", `{"id": "p", "statement": [{"effect": "maybe", "action": ["fs:*"], "resource": "*"}]}`).has("statement[0].effect")
	c.do(400, "POST "+onMain+"/import", `{"paths": [{"type": "object", "path": 1, "destination": "a"}], "commit": {}}`).has("paths[0].path")
	c.do(400, "PUT "+onMain+"/staging/backing?path=a", `{"staging": {}, "checksum": "c", "size_bytes": -1}`).has("size_bytes")
	c.do(400, "GET /audit?after=zz", "").has("after")
	c.do(400, "GET /auth/users?amount=many", "").has("amount")
	c.do(413, "POST /auth/login", `{"access_key_id": "`+strings.Repeat("x", 1<<17)+`"}`).has("body")
}
