package dvc_test

import (
	"crypto/md5"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/clienttest"
	"varve.example/varve/internal/wire"
)

const remote = " /dvc/lake/"

func start(t *testing.T) (*clienttest.Lake, clienttest.Caller) {
	t.Parallel()
	l := clienttest.New(t)
	return l, l.Admin()
}

// legacy is the name of DVC 2's for the bytes that it hashed.
func legacy(data string) string {
	sum := md5.Sum([]byte(data))
	return fmt.Sprintf("%x/%x", sum[:1], sum[1:])
}

func name(data string) string { return "files/md5/" + legacy(data) }

func TestObjectsComeBack(t *testing.T) {
	_, c := start(t)
	for i, data := range []string{"", "small", string(check.Noise(1, 5<<20))} {
		c.Do(404, "GET"+remote+name(data), "")
		chunked := io.MultiReader(strings.NewReader(data))
		check.Equal(t, check.Value(c.Send([]string{"POST", "PUT"}[i%2]+remote+name(data), chunked))(t).Status, 200)
		check.Equal(t, name(c.Do(200, "GET"+remote+name(data), "").Body), name(data))
		check.Equal(t, c.Do(200, "HEAD"+remote+name(data), "").Header.Get("Content-Length"), fmt.Sprint(len(data)))
	}
	check.Equal(t, check.Value(c.Send("GET"+remote+name("small"), nil, "Range", "bytes=1-3"))(t).Body, "mal")
	c.Do(200, "GET /api/v1/repositories/lake/refs/_dvc@/objects?path=dvc/"+name("small"), "", "small")
}

func TestOnlyNamesThatAreTheMD5OfTheBytesAreVerified(t *testing.T) {
	_, c := start(t)
	const stored, hashed = "a,b\r\n1,2\r\n", "a,b\n1,2\n"
	for _, folder := range []string{"", "team/"} {
		c.Do(400, "POST"+remote+folder+name(hashed), stored, "the bytes that arrived have")
		c.Do(404, "GET"+remote+folder+name(hashed), "")
		for _, free := range []string{legacy(hashed), name(hashed) + ".dir", "runs/ab/abcd/ef"} {
			c.Do(200, "POST"+remote+folder+free, stored)
			check.Equal(t, c.Do(200, "GET"+remote+folder+free, "").Body, stored)
		}
	}
}

func TestAnUploadThatIsCutShortLeavesNothing(t *testing.T) {
	l, c := start(t)
	for _, data := range []string{"a small one", string(check.Noise(1, 9<<20))} {
		for _, at := range []string{name(data), legacy(data), name(data) + ".dir"} {
			check.Equal(t, []int{c.CutShort("POST"+remote+at, data, false), c.CutShort("POST"+remote+at, data, true)}, []int{400, 400})
			c.Do(404, "GET"+remote+at, "")
		}
	}
	check.Equal(t, l.Audited("dvc"), nil)
	check.Equal(t, l.Stored(), 0)
}

func TestManyUploadsAtOnceAllLand(t *testing.T) {
	_, c := start(t)
	var all sync.WaitGroup
	statuses := make([]int, 200)
	for i := range statuses {
		all.Go(func() {
			data := fmt.Sprint(i / 2)
			r, _ := c.Send("POST"+remote+name(data), strings.NewReader(data)) // a failure has no status
			statuses[i] = r.Status
		})
	}
	all.Wait()
	check.Equal(t, statuses, slices.Repeat([]int{200}, len(statuses)))
	for i := range len(statuses) / 2 {
		check.Equal(t, c.Do(200, "GET"+remote+name(fmt.Sprint(i)), "").Body, fmt.Sprint(i))
	}
}

func TestRefusals(t *testing.T) {
	l, c := start(t)
	ana, viewer, stranger := l.User("ana", "Developers"), l.User("vi", "Viewers"), l.User("nobody")
	ana.Do(200, "POST"+remote+name("a"), "a")
	viewer.Do(200, "GET"+remote+name("a"), "")
	viewer.Do(403, "POST"+remote+name("a"), "a", "insufficient permissions")
	stranger.Do(403, "GET"+remote+name("a"), "")
	stranger.Secret = "wrong"
	stranger.Do(401, "GET"+remote+name("a"), "", "secret access key is wrong")
	path := " dvc/" + name("a")
	check.Equal(t, l.Audited("dvc"), []string{
		"ana done create-branch for its first object", "ana done put-object" + path,
		"vi refused put-object" + path, "nobody refused read-object" + path, "refused authenticate download",
	})

	check.Value(l.Direct.CreateRepo(t.Context(), wire.RepositoryCreation{Name: "frozen", ReadOnly: true}))(t)
	c.Do(403, "POST /dvc/frozen/"+name("a"), "a", "read-only repository")
	c.Do(404, "POST /dvc/absent/"+name("a"), "a", "repository not found")
	c.Do(405, "DELETE"+remote+name("a"), "", "_dvc")
	for _, bad := range []string{"", "a//b", "a/../b", "a/", "%ff", "files/md5/ab/cd", "files/md5/" + strings.ToUpper(legacy("a")), name("a") + ".tmp"} {
		c.Do(400, "POST"+remote+bad, "a", "invalid name")
	}
	c.Do(400, "POST"+remote+strings.Repeat("a", 1021), "a", "path too long")
}

func TestAForkHasOnlyTheObjectsOfItsMoment(t *testing.T) {
	l, c := start(t)
	c.Do(200, "PUT"+remote+name("before"), "before")
	check.Value(l.Direct.Fork(t.Context(), "lake", "fork"))(t)
	c.Do(200, "PUT"+remote+name("later"), "later")
	c.Do(200, "GET /dvc/fork/"+name("before"), "", "before")
	c.Do(404, "GET /dvc/fork/"+name("later"), "")
	c.Do(404, "HEAD /dvc/fork/"+name("later"), "")
}
