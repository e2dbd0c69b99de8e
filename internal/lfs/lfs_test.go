package lfs_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/client"
	"varve.example/varve/internal/clienttest"
	"varve.example/varve/internal/server"
	"varve.example/varve/internal/wire"
)

const (
	batch = "POST /lfs/lake/objects/batch"
	rest  = "/api/v1/repositories/lake"
)

func TestMain(m *testing.M) {
	server.WorkerMain()
	m.Run()
}

type caller struct{ clienttest.Caller }

func start(t *testing.T) (*clienttest.Lake, caller) {
	t.Parallel()
	l := clienttest.New(t)
	return l, caller{l.Admin()}
}

func oid(data string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(data))) }

func pointer(data string) string { return fmt.Sprintf(`{"oid": %q, "size": %d}`, oid(data), len(data)) }

func asking(operation string, pointers ...string) string {
	return fmt.Sprintf(`{"operation": %q, "ref": null, "objects": [%s]}`, operation, strings.Join(pointers, ","))
}

func put(data string) string {
	return fmt.Sprintf("PUT /lfs/lake/objects/%s?size=%d", oid(data), len(data))
}

func noise(seed byte, size int) string { return string(check.Noise(seed, size)) }

type outcome struct {
	Actions map[string]struct{ Href string }
	Error   struct{ Code int }
}

func decoded[T any](t *testing.T, r clienttest.Reply) (body T) {
	t.Helper()
	check.Equal(t, r.Header.Get("Content-Type"), "application/vnd.git-lfs+json")
	check.OK(t, json.Unmarshal([]byte(r.Body), &body))
	return body
}

func (c caller) ask(operation string, pointers ...string) []outcome {
	c.T.Helper()
	return decoded[struct{ Objects []outcome }](c.T, c.Do(200, batch, asking(operation, pointers...))).Objects
}

// push does as a client, and reports whether it had to send the object.
func (c caller) push(data string) bool {
	c.T.Helper()
	o := c.ask("upload", pointer(data))[0]
	if check.Equal(c.T, o.Error.Code, 0); o.Actions == nil {
		return false
	}
	c.Do(200, "PUT "+o.Actions["upload"].Href, data)
	c.Do(200, "POST "+o.Actions["verify"].Href, pointer(data))
	return true
}

func (c caller) has(data string) {
	c.T.Helper()
	href := c.ask("download", pointer(data))[0].Actions["download"].Href
	check.Equal(c.T, oid(c.Do(200, "GET "+href, "").Body), oid(data))
}

func TestObjectsAreSentOnceAndComeBack(t *testing.T) {
	for _, layout := range []string{"packed", "plain"} {
		t.Run(layout, func(t *testing.T) {
			t.Parallel()
			l := clienttest.NewWith(t, server.Config{Data: t.TempDir(), DefaultLayout: layout})
			c, large := caller{l.Admin()}, noise(1, 5<<20)
			for _, data := range []string{"", "small", large} {
				check.Equal(t, c.ask("download", pointer(data))[0].Error.Code, 404)
				check.Equal(t, []bool{c.push(data), c.push(data)}, []bool{true, false})
				c.has(data)
			}
			get := "GET /lfs/lake/objects/" + oid(large)
			part := check.Value(c.Send(get, nil, "Range", "bytes=4000000-5242879"))(t)
			check.Equal(t, []any{part.Status, part.Header.Get("Content-Range"), oid(part.Body)}, []any{206, "bytes 4000000-5242879/5242880", oid(large[4000000:])})
			check.Equal(t, check.Value(c.Send(get, nil, "Range", "bytes=5242880-"))(t).Status, 416)

			// Another repository does not have them, and listings do not show their branch.
			check.Value(l.Direct.CreateRepo(t.Context(), wire.RepositoryCreation{Name: "other"}))(t)
			c.Do(200, "POST /lfs/other/objects/batch", asking("upload", pointer("small")), "/lfs/other/objects/"+oid("small")+"?size=5")
			c.Do(404, "GET /lfs/other/objects/"+oid("small"), "")
			check.Equal(t, strings.Contains(c.Do(200, "GET "+rest+"/branches", "").Body, "_lfs"), false)
		})
	}
}

func TestLinksHaveThePublicURL(t *testing.T) {
	l := clienttest.NewWith(t, server.Config{Data: t.TempDir(), PublicURL: "https://varve.test"})
	check.Equal(t, caller{l.Admin()}.ask("upload", pointer("a"))[0].Actions["verify"].Href, "https://varve.test/lfs/lake/objects/"+oid("a")+"/verify")
}

func TestAnUploadThatIsWrongOrCutShortLeavesNothing(t *testing.T) {
	l, c := start(t)
	for _, data := range []string{"a small one", noise(1, 9<<20)} {
		c.Do(422, put(data), "x"+data[1:], "have the SHA-256 "+oid("x"+data[1:]))
		c.Do(422, put(data), data[1:], fmt.Sprintf("has %d bytes, not %d", len(data)-1, len(data)))
		for size, want := range map[int]string{len(data) - 1: "has more than", len(data) + 1: "bytes, not"} {
			unstated := io.MultiReader(strings.NewReader(data))
			r := check.Value(c.Send(fmt.Sprintf("PUT /lfs/lake/objects/%s?size=%d", oid(data), size), unstated))(t)
			check.Equal(t, []any{r.Status, strings.Contains(r.Body, want)}, []any{422, true})
		}
		check.Equal(t, []int{c.CutShort(put(data), data, false), c.CutShort(put(data), data, true)}, []int{400, 400})
		c.Do(404, "POST /lfs/lake/objects/"+oid(data)+"/verify", pointer(data), "is not stored")
	}
	c.Do(404, "GET "+rest+"/branches/_lfs", "")
	check.Equal(t, l.Audited("lfs"), nil)
	check.Equal(t, l.Stored(), 0)
	check.Equal(t, c.push(noise(1, 9<<20)), true)
	c.has(noise(1, 9<<20))
}

func TestBadRequestsAreNamed(t *testing.T) {
	_, c := start(t)
	c.push("a")
	id := oid("a")
	var codes []int
	for _, o := range c.ask("download", `{"oid": "../x", "size": 1}`, pointer("a"), `{"oid": "`+strings.ToUpper(id)+`", "size": 1}`, `{"oid": "`+id+`", "size": -1}`,
		`{"oid": "`+id+`", "size": 2}`, `{"oid": "`+id+`", "size": 9000000000000000000}`, "null", pointer("b")) {
		codes = append(codes, o.Error.Code)
	}
	check.Equal(t, codes, []int{422, 0, 422, 422, 422, 422, 422, 404})
	c.Do(200, batch, asking("upload"), `"objects":[]`)
	c.Do(200, batch, asking("upload", `{"oid": "`+id+`", "size": 2}`), "?size=2")
	c.Do(200, batch, `{"operation": "upload", "hash_algo": "sha1", "objects": [`+pointer("a")+`]}`, `"code":409`)
	c.Do(422, batch, `{"operation": "upload", "transfers": ["tus"]}`, "only basic")
	c.Do(422, batch, asking("delete"), "invalid operation")
	c.Do(422, batch, "{", "invalid request")
	c.Do(413, batch, asking("upload", slices.Repeat([]string{pointer("a")}, 1001)...), "1000 objects")
	c.Do(413, batch, strings.Repeat(" ", 2<<20), "1 MiB")
	c.Do(422, "PUT /lfs/lake/objects/"+id, "a", "?size=")
	c.Do(422, "GET /lfs/lake/objects/abc", "", "invalid oid")
	c.Do(422, "POST /lfs/lake/objects/"+id+"/verify", pointer("b"), "not the one in the URL")
	c.Do(422, "POST /lfs/lake/objects/"+id+"/verify", `{"oid": "`+id+`", "size": 2}`, "has 1 bytes, not 2")
	c.Do(404, "POST /lfs/absent/objects/batch", asking("upload"), "repository not found")
	c.Do(404, "POST /lfs/lake/main/objects/batch", asking("upload"), "lfs.url must be")
}

func TestWhoMayPushAndFetch(t *testing.T) {
	l, admin := start(t)
	ana, viewer, stranger, job := caller{l.User("ana", "Developers")}, caller{l.User("vi", "Viewers")}, l.User("nobody"), caller{l.User("job")}
	ana.push("a")
	viewer.has("a")
	viewer.Do(403, batch, asking("upload", pointer("a")), "insufficient permissions: user vi") // though it is stored
	viewer.Do(403, put("b"), "b")
	for _, repository := range []string{"lake", "absent"} {
		stranger.Do(403, "POST /lfs/"+repository+"/objects/batch", asking("download"))
	}
	stranger.Do(403, "GET /lfs/lake/objects/"+oid("a"), "")
	stranger.Key = ""
	check.Equal(t, stranger.Do(401, batch, "").Header.Get("LFS-Authenticate"), `Basic realm="Varve"`)
	check.Equal(t, l.Audited("lfs"), []string{
		"ana done create-branch for its first object", "ana done put-object lfs/" + oid("a"),
		"vi refused put-object lfs/" + oid("a"), "vi refused put-object lfs/" + oid("b"),
		"nobody refused read-object lfs/", "nobody refused read-object lfs/", "nobody refused read-object lfs/" + oid("a"), "refused authenticate batch",
	})

	token := check.Value(admin.Send("POST /api/v1/auth/login", strings.NewReader(fmt.Sprintf(`{"access_key_id": %q, "secret_access_key": %q}`, viewer.Key, viewer.Secret)), "Content-Type", "application/json"))(t)
	var login struct{ Token string }
	check.OK(t, json.Unmarshal([]byte(token.Body), &login))
	check.Equal(t, check.Value(stranger.Send("GET /lfs/lake/objects/"+oid("a"), nil, "Authorization", "Bearer "+login.Token))(t).Body, "a")

	// The policy of docs/lfs.md is enough, and grants nothing else.
	const arn = "arn:lakefs:fs:::repository/lake"
	admin.Do(201, "POST /api/v1/auth/policies", `{"id": "job", "statement": [
		{"effect": "allow", "action": ["fs:ReadObject"], "resource": "`+arn+`/object/lfs/*"},
		{"effect": "allow", "action": ["fs:WriteObject", "fs:CreateCommit"], "resource": "`+arn+`/*", "condition": {"StringLike": {"varve:Branch": ["_lfs"]}}}]}`)
	admin.Do(201, "PUT /api/v1/auth/users/job/policies/job", "")
	job.push("c")
	job.has("c")
	job.Do(201, locks, `{"path": "a"}`)
	job.Do(200, "GET /lfs/lake/locks", "", `"job"`)
	job.Do(401, "POST "+rest+"/branches/main/objects?path=lfs/a", "a")

	check.Value(l.Direct.CreateRepo(t.Context(), wire.RepositoryCreation{Name: "frozen", ReadOnly: true}))(t)
	for _, request := range []string{batch, put(asking("upload")), locks} {
		admin.Do(403, strings.Replace(request, "lake", "frozen", 1), asking("upload"), "read-only repository")
	}
}

func TestNeitherProtectionNorHooksMeetAPush(t *testing.T) {
	l, c := start(t)
	var events []string
	for _, event := range []string{"commit", "create-branch"} {
		events = append(events, "pre-"+event+": ", "post-"+event+": ")
	}
	l.Put("_lakefs_actions/no.yaml", "name: refuse\non: {"+strings.Join(events, ", ")+"}\nhooks: [{id: refuse, type: lua, properties: {script: \"if action.branch_id ~= 'main' then error('no') end\"}}]")
	c.Do(201, "POST "+rest+"/branches/main/commits", `{"message": "Hooks"}`)
	c.Do(412, "POST "+rest+"/branches", `{"name": "dev", "source": "main"}`)
	check.OK(t, l.Direct.SetProtection(t.Context(), "lake", []wire.ProtectionRule{{Pattern: "*", Approvals: new(int64(1))}}, ""))
	c.push("a")
	c.push("b")
	c.has("a")
	check.Equal(t, len(check.Value(check.Collect(l.Direct.Runs(t.Context(), client.URI{Repo: "lake", Ref: "_lfs"}, 10)))(t)), 0)
	c.Do(403, "DELETE "+rest+"/branches/_lfs", "")
}

func TestAnObjectThatIsDeletedOrPurgedIsSentAgain(t *testing.T) {
	l, c := start(t)
	c.push("deleted")
	c.push("purged")
	c.Do(204, "DELETE "+rest+"/branches/_lfs/objects?path=lfs/"+oid("deleted"), "")
	c.has("deleted")
	c.Do(201, "POST "+rest+"/branches/_lfs/commits", `{"message": "Drop"}`)
	check.Value(l.Direct.Purge(t.Context(), "lake", wire.PurgeRequest{Path: "lfs/" + oid("purged")}, func(wire.Progress) {}))(t)
	for data, code := range map[string]int{"deleted": 404, "purged": 410} {
		check.Equal(t, c.ask("download", pointer(data))[0].Error.Code, code)
		check.Equal(t, c.push(data), true)
		c.has(data)
	}
}

func TestAnEditedFileAddsLittle(t *testing.T) {
	l, c := start(t)
	const size, edit = 32 << 20, 32 << 20 / 100
	data := noise(1, size)
	c.push(data)
	for i, at := range []int{0, size / 2, size - edit} {
		before, most := l.Stored(), int64(3*edit)
		if at == 0 { // the file's first window is stored again if the sampled index has none of its chunks
			most += 4 << 20
		}
		data = data[:at] + noise(byte(2+i), edit+7) + data[at+edit:] // which shifts the rest
		c.push(data)
		added := l.Stored() - before
		if t.Logf("an edit of %d bytes at %d added %d", edit, at, added); added < edit || added > most {
			t.Fail()
		}
	}
	c.has(data)
}

func TestAForkHasOnlyTheObjectsOfItsMoment(t *testing.T) {
	l, c := start(t)
	c.push("before")
	check.Value(l.Direct.Fork(t.Context(), "lake", "fork"))(t)
	c.push("later")
	c.Do(200, strings.Replace(put("own"), "lake", "fork", 1), "own")
	c.Do(200, "GET /lfs/fork/objects/"+oid("before"), "", "before")
	c.Do(404, "GET /lfs/lake/objects/"+oid("own"), "")
	c.Do(404, "GET /lfs/fork/objects/"+oid("later"), "")
	c.Do(200, "POST /lfs/fork/objects/batch", asking("upload", pointer("later")), "/lfs/fork/objects/"+oid("later")+"?size=5")
}
