package api_test

import (
	"strings"
	"testing"

	"varve.example/varve/internal/check"
)

func TestLakeFSsRulesAreAViewOfTheRetention(t *testing.T) {
	c := start(t)
	const own, theirs = lake + "/settings/retention", lake + "/settings/gc_rules"
	const rules = `{"default_retention_days":21,"branches":[{"branch_id":"main","retention_days":28}]}`
	c.do(404, "GET "+theirs, "")
	none := c.do(200, "GET "+own, "").field("version")
	c.do(200, "PUT "+own, `{"prefixes": [{"match": "ledger/"}], "version": "`+none+`"}`)
	c.do(412, "PUT "+own, `{"default_days": 0, "version": "`+none+`"}`)
	c.do(204, "PUT "+theirs, rules)
	c.do(200, "GET "+lake+"/gc/rules", "").has(rules)
	for _, bad := range []string{
		`{}`, `{"branches": []}`, `{"default_retention_days": null, "branches": []}`, `{"default_retention_days": -1, "branches": []}`,
		`{"default_retention_days": 1, "branches": [{"branch_id": "main"}]}`, strings.Replace(rules, "main", "a/b", 1),
	} {
		c.do(400, "PUT "+theirs, bad)
	}
	for _, bad := range []string{
		`{"default_days": 1, "prefix": []}`, `{"default_days": 1.5}`, `{"default_days": 100001}`, `{"prefixes": [{"match": "", "days": 1}]}`,
		`{"branches": [{"match": "[a]", "days": 1}]}`, `{"branches": [{"match": "a", "day": 1}]}`, `{"idle_branches": [{"match": "*", "days": 0}]}`,
		`{"branches": [{"match": "a"}, {"match": "a"}]}`, `{"prefixes": [{"match": "/ledger/"}]}`, `{"prefixes": [{"match": "ledger/*"}]}`,
	} {
		c.do(400, "PUT "+own, bad)
	}
	c.do(200, "GET "+own, "").has(`{"default_days":21,"branches":[{"match":"main","days":28}],"prefixes":[{"match":"ledger/"}],"version"`)
	c.do(204, "PUT "+theirs, `{"default_retention_days": 999999, "branches": []}`)
	c.do(200, "GET "+own, "").has(`{"prefixes":`)
	c.do(204, "DELETE "+theirs, "")
	c.do(404, "GET "+theirs, "")
	c.do(200, "GET /audit?operation=set-retention", "").has(`default 21 days, branch \"main\" 28 days`)
}

func TestExpiredDataIsGoneWithItsRule(t *testing.T) {
	c := start(t)
	old := c.commit(onMain, "First", "a=1")
	c.commit(onMain, "Second", "a=2")
	c.do(204, "PUT "+lake+"/settings/gc_rules", `{"default_retention_days": 0, "branches": []}`)
	c.do(400, "POST "+lake+"/gc", `{"dryrun": true}`)
	c.do(200, "POST "+lake+"/gc", "").has(`"condemned":{"commits":0,"files":{"first":[{"path":"a","rule":"the default retention of 0 days","size_bytes":1}]`)
	object := lake + "/refs/" + old + "/objects"
	c.do(200, "GET "+object+"?path=a", "")
	presigned := c.do(200, "GET "+object+"/stat?path=a&presign=true", "").field("physical_address")

	lines := strings.Split(strings.TrimSpace(c.do(200, "POST /gc?progress=true", `{"grace_seconds": 0}`).body), "\n")
	check.Equal(t, []bool{strings.HasPrefix(lines[0], `{"progress":`), strings.HasPrefix(lines[len(lines)-1], `{"result":`)}, []bool{true, true})
	c.do(410, "GET "+object+"?path=a", "").has("by the default retention of 0 days")
	c.do(410, "GET "+presigned, "")
	c.do(410, "POST "+onMain+"/objects/copy?dest_path=b", `{"src_path": "a", "src_ref": "`+old+`"}`)
	c.do(410, "POST "+onMain+"/revert", `{"ref": "main", "parent_number": 1}`).has("it would bring back a")
	c.do(200, "GET "+lake+"/refs/main/commits", "").has(old)
	c.mainHas("a", "2")
}

func TestAPurgeTakesPermissionOnEveryCopyAndIsAudited(t *testing.T) {
	c := start(t)
	c.commit(onMain, "First", "people/a=secret", "pay/a=secret", "people/b=other")
	const arn, ask = "arn:lakefs:fs:::repository/lake", "POST " + lake + "/purge"
	c.user("super", "SuperUsers").do(401, ask, `{"path": "people/b"}`)
	ana := c.user("ana", "Viewers")
	c.grant("ana", allow("retention:PurgeObject", arn+"/object/people/*"))
	ana.do(401, ask+"?progress=true", `{"path": "pay/a"}`)
	ana.do(409, ask, `{"path": "people/a"}`).has(`"copies":{"first":[{"repository":"lake","path":"pay/a"}],"count":1}`)
	ana.do(200, ask+"?progress=true", `{"path": "people/a"}`).has(`"count":1}},"status":409}`)
	ana.do(401, ask, `{"path": "people/a", "all_copies": true}`).has("pay/a")
	c.mainHas("people/a", "secret")
	c.do(200, "GET /audit?operation=purge&outcome=done", "").lists("user")

	ana.do(200, ask, `{"path": "people/b"}`)
	c.do(200, ask, `{"path": "people/a", "all_copies": true}`)
	c.do(410, "GET "+lake+"/refs/main/objects?path=pay/a", "").has("by a purge")
	c.do(200, "GET /audit?operation=purge&outcome=done", "").lists("user", "admin", "ana").has(`"targets":["people/a"],"detail":"all copies"`)
}

func TestCollectingOneRepositoryGrantsNothingBeyondIt(t *testing.T) {
	c := start(t)
	c.do(201, "POST /repositories", `{"name": "old"}`)
	c.do(204, "DELETE /repositories/old", "")
	ana := c.user("ana", "Viewers")
	c.grant("ana", allow("retention:*", "arn:lakefs:fs:::repository/lake"))
	ana.do(401, "POST /gc", "")
	check.Equal(t, strings.Count(ana.do(200, "POST "+lake+"/gc", "").body, `"repository":`), 1)
	check.Equal(t, strings.Count(c.do(200, "POST "+lake+"/gc", "").body, `"repository":`), 2)
}
