package api_test

import (
	"fmt"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/server"
	"varve.example/varve/internal/server/servertest"
)

const arn = "arn:lakefs:fs:::repository/lake"

func allow(actions, resource string, more ...string) string {
	return fmt.Sprintf(`{"effect": "allow", "action": ["%s"], "resource": %q%s}`, strings.ReplaceAll(actions, " ", `","`), resource, strings.Join(append([]string{""}, more...), ", "))
}

func deny(actions, resource string) string {
	return strings.Replace(allow(actions, resource), "allow", "deny", 1)
}

func TestUsersGroupsAndPolicies(t *testing.T) {
	c := start(t)
	c.do(200, "GET /user", "").has(`{"user":{"id":"admin"`)
	c.do(200, "GET /auth/groups", "").lists("id", "Admins", "Developers", "SuperUsers", "Viewers")
	c.user("ana@example.com", "Viewers", "Developers")
	c.user("bo")
	c.do(409, "POST /auth/users", `{"id": "bo"}`).has("Already exists")
	for _, id := range []string{"", "*", "a/b", "a?", " a", "..", `a\u0000`} {
		c.do(400, "POST /auth/users", `{"id": "`+id+`"}`).has("invalid id")
	}
	c.do(200, "GET /auth/users?amount=2", "").lists("id", "admin", "ana@example.com").has(`"has_more":true`)
	c.do(200, "GET /auth/users?after=ana@example.com", "").lists("id", "bo")
	c.do(200, "GET /auth/users?prefix=a&after=admin", "").lists("id", "ana@example.com")
	c.do(200, "GET /auth/users?prefix=a&after=b", "").lists("id")
	c.do(200, "GET /auth/users/ana@example.com/groups", "").lists("id", "Developers", "Viewers")
	c.do(200, "GET /auth/users/ana@example.com/policies", "").lists("id")
	c.do(200, "GET /auth/users/ana@example.com/policies?effective=true&after=AuthManageOwnCredentials&amount=2", "").lists("id", "FSReadAll", "FSReadWriteAll")

	condition := `"condition":{"IpAddress":{"SourceIp":["10.0.0.0/8"]}}`
	c.grant("bo", allow("fs:Read*", "*", condition))
	c.do(200, "GET /auth/policies/bo", "").has(condition, `"effect":"allow"`)
	c.do(201, "PUT /auth/users/bo/policies/bo", "")
	c.do(404, "PUT /auth/users/bo/policies/none", "").has("policy not found")
	c.do(404, "PUT /auth/policies/none", `{"id": "none", "statement": [`+allow("*", "*")+`]}`)
	c.do(204, "DELETE /auth/policies/bo", "")
	c.do(200, "GET /auth/users/bo/policies", "").lists("id")

	c.do(201, "POST /auth/groups", `{"id": "team", "description": "Ours"}`).has(`"description":"Ours"`)
	c.do(404, "GET /auth/groups/team/acl", "")
	c.do(201, "POST /auth/groups/team/acl", `{"permission": "Write"}`)
	c.do(201, "POST /auth/groups/team/acl", `{"permission": "Read"}`)
	c.do(200, "GET /auth/groups/team/acl", "").has(`"Read"`)
	c.do(200, "GET /auth/groups/team/policies", "").lists("id", "AuthManageOwnCredentials", "FSReadAll")

	// Nothing of a deleted user passes to the next of that name.
	c.do(204, "DELETE /auth/users/ana@example.com", "")
	c.do(200, "GET /auth/groups/Viewers/members", "").lists("id")
	c.do(201, "POST /auth/users", `{"id": "ana@example.com"}`)
	c.do(200, "GET /auth/users/ana@example.com/credentials", "").lists("access_key_id")
	c.do(200, "GET /auth/users/ana@example.com/groups", "").lists("id")
}

func TestPeopleManageTheirOwnKeysOnly(t *testing.T) {
	c := start(t)
	ana := c.user("ana", "Viewers")
	id := ana.do(201, "POST /auth/users/ana/credentials", "").field("access_key_id")
	for _, path := range []string{"", "/" + id} {
		check.Equal(t, strings.Contains(ana.do(200, "GET /auth/users/ana/credentials"+path, "").body, "secret"), false)
	}
	ana.do(401, "POST /auth/users/admin/credentials", "")
	ana.do(404, "GET /auth/users/ana/credentials/"+servertest.KeyID, "")
	ana.do(404, "DELETE /auth/users/ana/credentials/"+servertest.KeyID, "")
	ana.do(204, "DELETE /auth/users/ana/credentials/"+id, "")
}

func TestRevokingTakesEffectAtOnce(t *testing.T) {
	c := start(t)
	c.commit(onMain, "First", "a=1")
	for i, revoke := range []string{
		"DELETE /auth/users/USER/credentials/KEY", "DELETE /auth/users/USER", "DELETE /auth/groups/USER/members/USER",
		"DELETE /auth/groups/USER", "DELETE /auth/groups/USER/policies/USER", "DELETE /auth/policies/USER",
	} {
		name := fmt.Sprint("u", i)
		c.do(201, "POST /auth/groups", `{"id": "`+name+`"}`)
		c.do(201, "POST /auth/policies", `{"id": "`+name+`", "statement": [`+allow("fs:*", "*")+`]}`)
		c.do(201, "PUT /auth/groups/"+name+"/policies/"+name, "")
		c.user(name, name)
		key := c.do(201, "POST /auth/users/"+name+"/credentials", "")
		user := c.with(basic(key.field("access_key_id"), key.field("secret_access_key")))
		token := c.with("Bearer " + c.with("").do(200, "POST /auth/login", key.body).field("token"))
		download := token.do(200, "GET "+lake+"/refs/main/objects/stat?path=a&presign=true", "").field("physical_address")
		upload := user.do(200, "GET "+onMain+"/staging/backing?path=b&presign=true", "").field("presigned_url")
		try := func(status int) {
			user.do(status, "GET "+lake+"/refs/main/objects?path=a", "")
			token.do(status, "GET "+lake+"/refs/main/objects?path=a", "")
			c.with("").do(status, "GET "+download, "")
			c.with("").do(status, "PUT "+upload, "bytes")
		}
		try(200)
		c.do(204, strings.NewReplacer("USER", name, "KEY", key.field("access_key_id")).Replace(revoke), "")
		try(401)
	}
}

func TestReadsAreGrantedByPathAtEveryRef(t *testing.T) {
	c := start(t)
	old := c.commit(onMain, "First", "open/a=1", "pay/a=secret", "home/ana/a=2", "home/bo/a=3")
	ana := c.user("ana", "Developers")
	c.grant("ana", deny("fs:ReadObject", `["`+arn+`/object/pay/*", "`+arn+`/object/home/bo/*"]`))
	ana.do(201, "POST "+lake+"/branches", `{"name": "dev", "source": "main"}`)
	for _, ref := range []string{"main", "dev", old} {
		ana.do(200, "GET "+lake+"/refs/"+ref+"/objects?path=open/a", "")
		for _, route := range []string{"?", "?presign=true&", "/stat?", "/underlyingProperties?"} {
			ana.do(401, "GET "+lake+"/refs/"+ref+"/objects"+route+"path=pay/a", "")
			ana.do(401, "GET "+lake+"/refs/"+ref+"/objects"+route+"path=pay/absent", "")
		}
	}
	// No way of reusing bytes leads past the denial.
	listed := ana.do(200, "GET "+lake+"/refs/main/objects/ls?presign=true&prefix=pay/", "")
	check.Equal(t, strings.Contains(listed.body, "token="), false)
	stats := c.do(200, "GET "+lake+"/refs/main/objects/stat?path=pay/a", "")
	claim := `"checksum": "` + stats.field("checksum") + `", "size_bytes": 6`
	ana.do(400, "PUT "+onDev+"/staging/backing?path=open/b", `{"staging": {"physical_address": "`+stats.field("physical_address")+`"}, `+claim+`}`)
	ana.do(400, "PUT "+onDev+"/objects?path=open/b", `{"physical_address": "`+stats.field("physical_address")+`", `+claim+`}`)
	ana.do(401, "POST "+onDev+"/objects/copy?dest_path=open/b", `{"src_path": "pay/a"}`)
	ana.do(401, "POST "+onDev+"/changesets", `{"base": "dev", "copies": [{"path": "open/b", "src_ref": "main", "src_path": "pay/a"}]}`)
	upload := ana.do(201, "POST "+onDev+"/staging/pmpu?path=open/b", "").field("upload_id")
	ana.do(401, "PUT "+onDev+"/staging/pmpu/"+upload+"/parts/1/copy?path=open/b", `{"physical_address": "", "copy_source": {"repository": "lake", "ref": "main", "path": "pay/a"}}`)

	bo := c.user("bo")
	c.grant("bo", allow("fs:ReadObject", arn+"/object/home/${user}/*"), allow("fs:ListRepositories", arn))
	bo.do(200, "GET "+lake+"/refs/main/objects?path=home/bo/a", "")
	bo.do(401, "GET "+lake+"/refs/main/objects?path=home/ana/a", "")
	// Whether another repository exists is not for Bo to learn.
	c.do(201, "POST /repositories", `{"name": "other"}`)
	bo.do(200, "GET /repositories", "").lists("id", "lake")
	for _, name := range []string{"other", "absent"} {
		bo.do(401, "GET /repositories/"+name, "").has("may not fs:ReadRepository")
	}
	ana.do(404, "GET /repositories/absent", "")
}

func TestWritesCanBeLimitedToBranches(t *testing.T) {
	c := start(t)
	c.commit(onMain, "First", "a=1", "raw/a=2")
	etl := c.user("etl", "Viewers")
	branches := `"condition": {"StringLike": {"varve:Branch": ["${user}-*"]}}`
	c.grant("etl", allow("fs:WriteObject fs:DeleteObject fs:CreateBranch fs:CreateCommit fs:RevertBranch", "*", branches), deny("fs:WriteObject fs:DeleteObject", arn+"/object/raw/*"))
	own := lake + "/branches/etl-1"
	etl.do(401, "POST "+lake+"/branches", `{"name": "dev", "source": "main"}`)
	etl.do(201, "POST "+lake+"/branches", `{"name": "etl-1", "source": "main"}`)
	etl.commit(own, "Load", "b=3")
	etl.do(200, "POST "+own+"/objects/delete", `{"paths": ["a", "raw/a"]}`).has(`[{"status_code":401,`, `"path":"raw/a"}]`)
	etl.do(200, "GET "+own+"/diff", "").lists("type path", "removed a")
	etl.do(401, "POST "+own+"/changesets", `{"base": "etl-1", "deletes": ["raw/a"]}`)
	for request, body := range map[string]string{
		"POST " + onMain + "/objects?path=b":           "3",
		"DELETE " + onMain + "/objects?path=a":         "",
		"POST " + onMain + "/objects/delete":           `{"paths": ["a"]}`,
		"POST " + onMain + "/objects/copy?dest_path=b": `{"src_path": "b", "src_ref": "etl-1"}`,
		"GET " + onMain + "/staging/backing?path=b":    "",
		"POST " + onMain + "/changesets":               `{"base": "main", "deletes": ["a"]}`,
		"POST " + lake + "/refs/etl-1/merge/main":      "{}",
		"POST " + onMain + "/cherry-pick":              `{"ref": "etl-1"}`,
		"PUT " + onMain + "/hard_reset?ref=etl-1":      "",
	} {
		etl.do(401, request, body).has("rules out the branch main")
	}
	// No other branch would help with this one.
	etl.do(401, "DELETE "+onMain+"/objects?path=raw/a", "").lacks("the branch")
	c.do(200, "GET "+lake+"/refs/main/objects/ls", "").lists("path", "a", "raw/a")
	c.do(400, "POST /auth/policies", `{"id": "p", "statement": [`+allow("fs:*", "*", `"conditions": {}`)+`]}`).has("statement[0].conditions")
	c.do(400, "POST /auth/policies", `{"id": "p", "statement": [`+allow("fs:*", "*", branches)+`]}`).has("statement[0].condition", "a statement of its own")
}

func TestACherryPickCannotPutBackWhatItsUserMayNotWrite(t *testing.T) {
	c := start(t)
	pay, sales := c.commit(onMain, "Pay", "pay/a=1"), c.commit(onMain, "Sales", "sales/a=1")
	c.commit(onMain, "Both", "pay/a=2", "sales/a=2")
	ada := c.user("ada")
	c.grant("ada", allow("fs:CreateCommit", "*"), allow("fs:WriteObject", arn+"/object/sales/*"))
	ada.do(401, "POST "+onMain+"/cherry-pick", `{"ref": "`+pay+`", "strategy": "source-wins"}`).has("object/pay/a")
	ada.do(201, "POST "+onMain+"/cherry-pick", `{"ref": "`+sales+`", "strategy": "source-wins"}`)
	c.mainHas("pay/a", "2")
	c.mainHas("sales/a", "1")
}

func TestAddressesAreBelievedFromTrustedProxiesOnly(t *testing.T) {
	for name, proxies := range map[string][]string{"direct": nil, "proxied": {"127.0.0.1", "192.168.0.0/16"}} {
		t.Run(name, func(t *testing.T) {
			c := startWith(t, server.Config{TrustedProxies: proxies})
			ana := c.user("ana")
			c.grant("ana", allow("fs:*", "*", `"condition": {"IpAddress": {"SourceIp": ["10.0.0.0/8"]}}`))
			ana.do(401, "GET "+lake, "")
			ana.do(401, "GET "+lake, "", "X-Forwarded-For", "10.1.1.1, 172.16.0.1") // the first is only the caller's word
			ana.do(401, "GET "+lake, "", "X-Forwarded-For", "10.1.1.1, nonsense")
			status, origin := 401, c.url
			if proxies != nil {
				status, origin = 200, "https://varve.test/api/v1"
			}
			ana.do(status, "GET "+lake, "", "X-Forwarded-For", "10.1.1.1, 192.168.0.7")
			c.do(200, "GET "+onMain+"/staging/backing?path=a&presign=true", "", "X-Forwarded-Proto", "https", "X-Forwarded-Host", "varve.test").has(`"` + origin + "/presigned/a?")
		})
	}
}

func TestTheLastAdministratorStays(t *testing.T) {
	c := start(t)
	c.do(201, "POST /auth/users", `{"id": "keyless"}`)
	c.do(201, "PUT /auth/groups/Admins/members/keyless", "")
	for _, path := range []string{"users/admin", "users/admin/credentials/" + servertest.KeyID, "groups/Admins", "groups/Admins/members/admin",
		"groups/Admins/policies/AuthFullAccess", "policies/AuthFullAccess"} {
		c.do(403, "DELETE /auth/"+path, "").has("would leave nobody")
	}
	c.do(403, "POST /auth/groups/Admins/acl", `{"permission": "Read"}`)
	c.do(403, "PUT /auth/policies/AuthFullAccess", `{"id": "AuthFullAccess", "statement": [`+allow("fs:*", "*")+`]}`)
	second := c.user("second", "Admins")
	second.do(204, "DELETE /auth/users/admin", "")
	c.do(401, "GET /user", "")
	c.with("").do(409, "POST /setup_lakefs", `{"username": "admin"}`)
}

func TestTheAuditLogHasWritesAndRefusals(t *testing.T) {
	c := start(t)
	ana := c.user("ana", "Developers")
	ana.do(201, "POST "+onMain+"/objects?path=a", "1", "X-Request-Id", "job-7")
	ana.do(412, "POST "+onMain+"/objects?path=a", "2", "If-None-Match", "*")
	commit := ana.commit(onMain, "First")
	ana.do(400, "POST "+onMain+"/commits", "{}")
	ana.do(201, "POST "+lake+"/branches", `{"name": "dev", "source": "main"}`)
	ana.do(200, "POST "+onDev+"/objects/delete", `{"paths": ["a", "b"]}`)
	ana.do(204, "PUT "+onDev, `{"type": "reset"}`)
	ana.do(204, "DELETE "+onDev, "")
	ana.do(403, "DELETE "+onMain, "")
	ana.do(401, "DELETE "+lake, "")
	ana.do(401, "GET /audit", "")
	ana.mainHas("a", "1")

	c.do(200, "GET /audit?user=ana", "").lists("outcome operation", "refused read-audit-log", "refused delete-repository", "refused delete-branch",
		"done delete-branch", "done reset", "done delete-object", "done create-branch", "done commit", "done put-object").
		has(`"commit":"`+commit, `"detail":"was at `+commit, `"targets":["a","b"]`)
	c.do(200, "GET /audit?operation=put-object", "").has(`"user":"ana","access_key_id":"VRVA`,
		`"address":"127.0.0.1","protocol":"rest","request_id":"job-7","operation":"put-object","repository":"lake","ref":"main","targets":["a"]`)
	c.do(200, "GET /audit?user=admin", "").lists("operation", "create-credentials", "add-group-member", "create-user", "create-repository")
	c.do(200, "GET /audit?until=2020-01-01T00:00:00Z", "").lists("operation")

	// A secret that is sent in place of the id is not kept.
	c.with(basic(servertest.Secret, servertest.KeyID)).do(401, "GET /user", "")
	c.with(basic(servertest.KeyID, "wrong")).do(401, "GET /user", "")
	refusals := c.do(200, "GET /audit?operation=authenticate", "").lists("detail", "the secret access key is wrong", "the access key id is not known")
	check.Equal(t, strings.Contains(refusals.body, servertest.Secret), false)
}

func TestDraftsAndSamplesShowAndChangeOnlyWhatIsAllowed(t *testing.T) {
	c := start(t)
	c.commit(onMain, "First", "open/a=1", "pay.csv=id,sum\n1,100\n", "_varve/tables/pay.yaml=path: pay.csv\nkey: [id]")
	ana := c.user("ana")
	c.grant("ana", allow("fs:List*", "*"), allow("fs:CreateCommit", "*"), allow("fs:*Object", "arn:lakefs:fs:::repository/lake/object/open/*"))
	for who, size := range []string{`"size":7,`, `"size":13,`} {
		asker := []client{c, ana}[who]
		sample := asker.do(200, "POST "+lake+"/refs/main/sample", `{"share": 1}`).field("id")
		asker.do(200, "GET "+lake+"/refs/"+sample+"/files", "").has(`"pay.csv",` + size)
	}
	ana.do(200, "POST "+lake+"/refs/main/objects/batch", `{"paths": ["pay.csv"]}`).has(`"status":401`)
	ana.do(401, "GET "+lake+"/refs/main/objects/chunks?path=pay.csv", "")
	for piece, status := range map[string]int{`"path": "pay.csv", "length": 1`: 401, `"path": "open/a", "length": 2`: 400, `"path": "open/a", "length": 1`: 201} {
		ana.do(status, "POST "+onMain+"/drafts", "--b\r\n\r\n"+`{"base": "main", "puts": [{"path": "open/b", "pieces": [{"ref": "main", `+piece+`}]}]}`+"\r\n--b\r\n\r\n\r\n--b--\r\n", "Content-Type", "multipart/form-data; boundary=b")
	}
	const removal = `{"base": "main", "deletes": ["pay.csv"]}`
	ana.do(401, "POST "+onMain+"/drafts", removal)
	ana.do(401, "POST "+onMain+"/drafts/"+c.do(201, "POST "+onMain+"/drafts", removal).field("id")+"/commit", `{}`)
}
