package transfer_test

import (
	"bytes"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/client"
	"varve.example/varve/internal/clienttest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/transfer"
	"varve.example/varve/internal/wire"
)

// failures is an Observer that keeps only those.
type failures struct {
	mu  sync.Mutex
	all []error
}

func (*failures) Found(int64)                    {}
func (*failures) Advanced(int64)                 {}
func (*failures) Finished(transfer.Result)       {}
func (*failures) Skipped(transfer.Place, string) {}

func (f *failures) Failed(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.all = append(f.all, err)
}

func remote(path string) transfer.Place { return transfer.Place{URI: clienttest.Main(path)} }

func local(parts ...string) transfer.Place { return transfer.Place{Local: filepath.Join(parts...)} }

func between(c *client.Client, from, to transfer.Place) *transfer.Transfer {
	return &transfer.Transfer{Client: c, Sources: []transfer.Place{from}, Dest: to, Parallel: 1, Observer: &failures{}}
}

// contents returns the text of each file in a folder, and "/" for each folder.
func contents(t *testing.T, dir string) map[string]string {
	found := map[string]string{}
	check.OK(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, e fs.DirEntry, err error) error {
		if found[path] = "/"; err == nil && !e.IsDir() {
			found[path] = string(check.Value(fs.ReadFile(os.DirFS(dir), path))(t))
		}
		return err
	}))
	delete(found, ".")
	return found
}

// before returns a Meddler that does something just ahead of the server.
func before(do func()) clienttest.Meddler {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		do()
		server.ServeHTTP(w, r)
	}
}

func TestMoveKeepsAnObjectThatChangedAfterItsCopy(t *testing.T) {
	t.Parallel()
	l := clienttest.New(t)
	for _, to := range []transfer.Place{remote("b"), local(t.TempDir())} {
		l.Put("a", "old")
		c, _ := l.Meddled("DELETE", "/objects", 1, before(func() { l.Put("a", "new") }))
		move := between(c, remote("a"), to)
		move.Move = true
		check.Kind(t, move.Run(t.Context()), fault.Internal, "did not delete the source", "changed")
		check.Equal(t, l.Get("a"), "new")
	}
}

func TestMoveKeepsAFileThatChangedAfterItsCopy(t *testing.T) {
	t.Parallel()
	l, dir := clienttest.New(t), t.TempDir()
	write := func(text string) { check.OK(t, os.WriteFile(filepath.Join(dir, "a"), []byte(text), 0o600)) }
	write("old")
	c, _ := l.Meddled("POST", "/objects", 1, clienttest.Altered(func(reply []byte) []byte {
		write("newer")
		return reply
	}))
	move := between(c, local(dir, "a"), remote("a"))
	move.Move = true
	check.Kind(t, move.Run(t.Context()), fault.Internal, "did not delete the source")
	check.Equal(t, contents(t, dir), map[string]string{"a": "newer"})
}

func TestDamagedDownloadIsWrittenNowhere(t *testing.T) {
	t.Parallel()
	l, dir := clienttest.New(t), t.TempDir()
	l.Put("a", "new")
	l.Put("b", "old")
	check.OK(t, os.WriteFile(filepath.Join(dir, "a"), []byte("old"), 0o600))
	c, _ := l.Meddled("GET", "/objects", 2, clienttest.Altered(clienttest.Flip))

	down := between(c, remote("a"), local(dir))
	check.Kind(t, down.Run(t.Context()), fault.Damaged)
	check.Equal(t, contents(t, dir), map[string]string{"a": "old"})
	streamed := between(c, remote("a"), remote("b"))
	streamed.Attributes.ContentType = "text/plain"
	check.Kind(t, streamed.Run(t.Context()), fault.Damaged)
	check.Equal(t, l.Get("b"), "old")

	check.OK(t, down.Run(t.Context()))
	check.Equal(t, contents(t, dir), map[string]string{"a": "new"})
	check.Equal(t, check.Value(os.Stat(filepath.Join(dir, "a")))(t).Mode().Perm(), 0o600)
}

func TestDownloadOfACleanFolderSeesOneCommit(t *testing.T) {
	t.Parallel()
	l, dir := clienttest.New(t), t.TempDir()
	for path, text := range map[string]string{"d/": "", "d/a": "1", "d/b": "1", "d/empty/": "", "d/full/": "bytes"} {
		l.Put(path, text)
	}
	check.Value(l.Direct.Commit(t.Context(), clienttest.Main(""), wire.CommitCreation{Note: wire.Note{Message: "m"}}))(t)
	l.Put("elsewhere", "uncommitted")
	c, _ := l.Meddled("GET", "/objects", 1, before(func() { l.Put("d/b", "2") }))
	down := between(c, remote("d"), local(dir))
	down.Recursive = true
	check.Kind(t, down.Run(t.Context()), fault.Internal, "1 of 5 failed")
	check.Kind(t, down.Observer.(*failures).all[0], fault.Internal, "d/full/", "not empty")
	check.Equal(t, contents(t, dir), map[string]string{"a": "1", "b": "1", "empty": "/"})
}

func TestFullServerStopsTheWholeTransfer(t *testing.T) {
	t.Parallel()
	l := clienttest.New(t)
	l.Put("d/a", "")
	l.Put("d/b", "")
	c, tries := l.Meddled("POST", "/copy", 2, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		http.Error(w, `{"message":"the disk is full"}`, http.StatusInsufficientStorage)
	})
	all := between(c, remote("d"), remote("e"))
	all.Recursive = true
	check.Kind(t, all.Run(t.Context()), fault.NoSpace, "d/a")
	check.Equal(t, tries.Load(), 1)
}

func TestLongStreamIsSentOnceAndWhole(t *testing.T) {
	t.Parallel()
	l, data := clienttest.New(t), check.Noise(1, 9<<20)
	c, _ := l.Meddled("POST", "/objects", 1, func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
	up := between(c, local(transfer.Stream), remote("x"))
	up.Stdin = bytes.NewReader(data)
	check.Kind(t, up.Run(t.Context()), fault.Internal, "cannot be read twice")

	up = between(c, local(transfer.Stream), remote("x"))
	up.Stdin = bytes.NewReader(data)
	check.OK(t, up.Run(t.Context()))
	check.Equal(t, l.Get("x"), string(data))
}
