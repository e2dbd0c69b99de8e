//go:build clients

package cluster

import (
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/wire"
)

// search returns the paths of the hits, once the server's index has all commits.
func (c client) search(query string) (paths []string) {
	for _, h := range items[wire.Hit](c.t, c.must(c.send("GET", wire.Base+wire.SearchPath+"?wait_ms=20000&q="+query, nil))) {
		paths = append(paths, h.Path)
	}
	return paths
}

func TestEachServersIndexFollowsTheOthers(t *testing.T) {
	t.Parallel()
	servers := startServices(t).newSite(t).startMany(t, 2)
	for _, layout := range layouts {
		const rows = "1,10\n2,20\n3,30\n"
		writer, reader := servers[0].create(layout), servers[1].repo(layout)
		writer.load("main", "staff.csv", "id,salary\n"+rows, "copy.csv", "id,amount\n"+rows)
		similar := func() []wire.Similar {
			return items[wire.Similar](t, reader.must(reader.call("GET", "/refs/main/objects/similar?path=copy.csv", nil)))
		}
		check.Equal(t, reader.search("salary"), []string{"staff.csv"})
		check.Equal(t, len(similar()), 1)

		writer.must(writer.call("POST", "/purge", wire.PurgeRequest{Path: "staff.csv"}))
		check.Equal(t, writer.search("salary"), nil)
		eventually(t, "the other server has heard of the purge", func() bool { return reader.search("salary") == nil })
		check.Equal(t, len(similar()), 0)

		writer.must(writer.call("DELETE", "", nil))
		check.Equal(t, reader.search("amount"), nil)
	}
}
