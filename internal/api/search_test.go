package api_test

import "testing"

const searchFor = "GET /search?wait_ms=50000&q="

func TestSearchShowsEachUserTheirOwn(t *testing.T) {
	c := start(t)
	const rows = "id,wage\n1,10\n2,20\n3,30\n"
	c.do(201, "POST /repositories", `{"name": "wages"}`)
	c.commit("/repositories/wages/branches/main", "Raise wages", "all.csv="+rows)
	c.commit(onMain, "Load wages", "open/a.csv="+rows, "open/b.csv="+rows+"4,40\n", "closed/c.csv="+rows)
	c.do(200, searchFor+"wage&amount=2", "").lists("kind repository path", "column lake closed/c.csv", "column lake open/a.csv").has(`"next_offset":"2"`)
	c.do(200, searchFor+"wage&after=2&kind=column&kind=repository", "").lists("kind repository", "column lake", "column wages", "repository wages")
	c.do(200, searchFor+"wage&repository=wages&kind=commit&author=ADMIN&since=2020-01-01T00:00:00Z", "").lists("repository", "wages").has(`"indexing":false`)
	similar := "GET " + lake + "/refs/main/objects/similar?path="
	c.do(200, similar+"open/a.csv", "").lists("repository path method", "wages all.csv bytes", "lake closed/c.csv bytes", "lake open/b.csv lines")

	ana := c.user("ana")
	c.grant("ana", `{"effect": "allow", "action": ["fs:ListObjects"], "resource": "arn:lakefs:fs:::repository/lake"}`,
		`{"effect": "allow", "action": ["fs:ReadObject"], "resource": "arn:lakefs:fs:::repository/lake/object/open/*"}`)
	ana.do(200, searchFor+"wage&amount=2", "").lists("kind path", "column open/a.csv", "column open/b.csv").has(`"has_more":false`)
	ana.do(200, similar+"open/a.csv", "").lists("path", "open/b.csv")
	ana.do(401, similar+"closed/c.csv", "")
	ana.do(401, searchFor+"wage&repository=wages", "")
	ana.do(401, searchFor+"wage&repository=absent", "")
	ana.do(401, "POST /search/rebuild", "")

	c.do(204, "DELETE /repositories/wages", "")
	c.do(200, "GET /search?q=raise", "").has(`"results":[]`)
	c.do(404, searchFor+"wage&repository=wages", "").has("repository not found")
	c.do(404, similar+"absent", "").has("object not found")
	c.do(400, searchFor+"...", "").has("no letter or digit")
	c.do(400, searchFor+"a&after=x", "").has("next_offset")
}
