package workcopy

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/client"
	"varve.example/varve/internal/clienttest"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/wire"
)

func TestStatusSeesAnEditThatKeepsSizeAndTime(t *testing.T) {
	d := newDesk(t)
	d.publish("fetched=1", "touched=1")
	d.pull()
	d.write("fetched=2", "touched=1")
	d.statusIs("changed fetched")
	d.commit("sent=1")
	d.statusIs()
	d.client = nil // it is offline
	for _, name := range []string{"fetched", "sent", "touched"} {
		was := check.Value(os.Stat(filepath.Join(d.dir, name)))(t).ModTime()
		d.write(name + "=3")
		check.OK(t, os.Chtimes(filepath.Join(d.dir, name), was, was))
	}
	d.statusIs("changed fetched", "changed sent", "changed touched")
}

func TestIgnoredFilesAreNotAddedButStayTracked(t *testing.T) {
	d := newDesk(t)
	d.publish("logs/kept.log=1")
	d.pull()
	d.write(IgnoreFile+"=\uFEFF# ours\r\n*.tmp\r\n!keep.tmp\nlogs/\n/top\ncache/**/x\n\\#a\n",
		"a.tmp=", "d/a.tmp=", "d/keep.tmp=", "logs/new=", "logs/kept.log=2", "d/logs=", "top=", "d/top=", "cache/x=", "cache/a/b/x=", "#a=", "d/.git/HEAD=")
	d.statusIs("added .varveignore", "added d/keep.tmp", "added d/logs", "added d/top", "changed logs/kept.log")
}

func TestTheExecutableBitAndAttributesAreKept(t *testing.T) {
	d := newDesk(t)
	check.Value(d.client.Upload(t.Context(), clienttest.Main("run"), client.Attributes{ContentType: "text/x-sh", Metadata: map[string]string{"by": "ana"}}, clienttest.Bytes([]byte("1"))))(t)
	d.publish()
	other := d.colleague()
	d.pull()
	for _, mode := range []os.FileMode{0o755, 0o644} {
		other.pull()
		check.OK(t, os.Chmod(filepath.Join(d.dir, "run"), mode))
		d.statusIs("changed run")
		d.commit()
		other.pull()
		check.Equal(t, check.Value(os.Stat(filepath.Join(other.dir, "run")))(t).Mode()&0o100, mode&0o100)
	}
	stats := check.Value(d.client.Stat(t.Context(), clienttest.Main("run")))(t)
	check.Equal(t, []any{stats.ContentType, stats.Metadata}, []any{"text/x-sh", map[string]string{"by": "ana"}})
}

func TestLocalWorkIsNeverOverwrittenUnasked(t *testing.T) {
	d := newDesk(t)
	other := d.colleague()
	d.publish("edited=1", "removed=1", "safe=1", "untouched=1", "folder/a=1")
	d.pull()
	other.pull()
	other.commit("edited=2", "removed", "safe=2", "new=2", "same=2", "under/a=2", "folder", "folder=2")
	d.write("edited=mine", "removed=mine", "untouched=mine", "new=mine", "same=2", "under=mine", "folder/mine=mine", "extra=mine")
	before := d.files()
	_, err := d.tryPull(Refuse)
	way, _ := errors.AsType[*InTheWay](err)
	check.Equal(t, way, &InTheWay{[]string{"edited", "folder/mine", "new", "removed", "under"}})
	check.Equal(t, d.files(), before)

	d.write("edited=1", "removed=1", "new", "under", "folder/mine")
	d.pull()
	d.statusIs("added extra", "changed untouched")
	d.write("safe")
	check.Value(d.tryPull(Force))(t)
	check.Equal(t, d.files(), map[string]string{"edited": "2", "safe": "2", "untouched": "1", "new": "2", "same": "2", "under/a": "2", "folder": "2", "extra": "mine"})
}

func TestKeysThatCannotBeFilesAreNamedAndNeverLost(t *testing.T) {
	d := newDesk(t)
	outside := t.TempDir()
	check.OK(t, os.Symlink(outside, filepath.Join(d.dir, "out")))
	check.OK(t, os.Symlink("good", filepath.Join(d.dir, "in")))
	bad := []string{"../up", ".GIT/config", ".varve/index", "/root", "a//b", "f/under", "full/", "in/x", strings.Repeat("n", 256), "out/x", "varve.pin"}
	var objects []string
	for _, path := range bad {
		objects = append(objects, path+"=1")
	}
	d.publish(append(objects, "f=1", "good/a=1", "empty/=")...)
	check.Equal(t, pathsOf(d.pull().Skipped), bad)
	check.Equal(t, d.files(), map[string]string{"f": "1", "good/a": "1"})
	check.Equal(t, len(check.Value(os.ReadDir(outside))(t)), 0)
	check.Equal(t, check.Value(os.Stat(filepath.Join(d.dir, "empty")))(t).IsDir(), true)
	d.statusIs()

	d.commit("f")
	check.Equal(t, []string{d.read("f/under"), d.lake.Get("../up")}, []string{"1", "1"})
	d.write("good")
	check.OK(t, os.Symlink(outside, filepath.Join(d.dir, "good")))
	d.statusIs()
	d.write("empty")
	d.statusIs("removed empty/")
}

func TestNamesThatAFileSystemFolds(t *testing.T) {
	n := &namer{traits: traits{foldsCase: true, foldsAccents: true}, taken: map[string]string{}}
	var refused []string
	for _, path := range []string{"A", "D/a", "D/b", "E/x", "a", "d/c", "e", "e\u0301", "\u00e9"} {
		if n.check(&entry{path: path}) != nil {
			refused = append(refused, path)
		}
	}
	check.Equal(t, refused, []string{"a", "d/c", "e", "\u00e9"})
}

func TestACommitIsMergedAndTakesOnlyItsOwnChanges(t *testing.T) {
	d := newDesk(t)
	other := d.colleague()
	d.publish("t.csv=id,a,b\n1,x,x\n2,x,x\n", "_varve/tables/t.yaml=path: t.csv\nkey: [id]", "note=1")
	d.pull()
	other.pull()
	other.commit("t.csv=id,a,b\n1,y,x\n2,x,x\n", "theirs=1")
	d.lake.Put("staged", "1")
	d.commit("t.csv=id,a,b\n1,x,z\n")
	check.Equal(t, []string{d.read("t.csv"), d.read("theirs")}, []string{"id,a,b\n1,y,z\n", "1"})
	d.statusIs()
	check.Equal(t, len(check.Value(check.Collect(d.client.Status(t.Context(), clienttest.Main(""))))(t)), 1)

	d.write("staged=mine")
	_, err := d.tryCommit(wire.Resolution{Strategy: wire.SourceWins})
	check.Kind(t, err, fault.Conflict, "uncommitted changes")
	d.commit("staged", "note=2")
	other.write("note=3", "more=1")
	_, err = other.tryCommit(wire.Resolution{})
	check.Kind(t, err, fault.Conflict, "1 conflict")
	other.statusIs("added more", "changed note")
	check.Value(other.tryCommit(wire.Resolution{Strategy: wire.DestWins}))(t)
	check.Equal(t, []string{other.read("note"), other.read("more"), d.lake.Get("staged")}, []string{"2", "1", "1"})
}

func TestOneCommandAtATime(t *testing.T) {
	d := newDesk(t)
	d.pull()
	check.OK(t, d.use(func(*Copy) error {
		_, err := d.tryPull(Refuse)
		check.Kind(t, err, fault.Internal, "another varve command")
		d.statusIs()
		return nil
	}))
}

func FuzzIndex(f *testing.F) {
	pin := Pin{"lake", "main", "raw/", []string{"*.csv"}, "1%", strings.Repeat("a", 64)}
	x := index{pin, &pin, traits{true, false, true}, []entry{{"a", 1, digest.ID{1}, [16]byte{2}, true, false, true, fingerprint{3}, stamp{-1, 2, 3}}}}
	check.Equal(f, check.Value(decodeIndex(x.encode()))(f), x)
	f.Add(x.encode()[:len(x.encode())-16])
	f.Fuzz(func(t *testing.T, body []byte) {
		sum := xxh3.Hash128(body).Bytes()
		if x, err := decodeIndex(append(body, sum[:]...)); err == nil {
			check.Equal(t, len(check.Value(decodeIndex(x.encode()))(t).entries), len(x.entries))
		}
	})
}

func TestWorkThatIsInTheWayIsKeptOrDiscardedOnRequest(t *testing.T) {
	d := newDesk(t)
	d.publish("a=1", "file=1", "folder/a=1", "gone=1")
	mine := []string{"a=2", "file/mine=2", "folder=2"}
	d.write(mine...)
	out := check.Value(d.tryPull(Keep))(t)
	check.Equal(t, [][]string{out.Kept, pathsOf(out.Skipped)}, [][]string{{"a", "file/mine", "folder"}, {"file", "folder/a"}})
	d.statusIs("changed a", "added file/mine", "added folder")
	check.Value(d.tryPull(Force))(t)
	check.Equal(t, d.files(), map[string]string{"a": "1", "file": "1", "folder/a": "1", "gone": "1"})
	d.write("gone")
	d.publish("gone=2")
	check.Equal(t, d.pull().Restored, []string{"gone"})
}

func TestLinksAmongItsOwnFilesLeadNowhere(t *testing.T) {
	d := newDesk(t)
	d.publish("a=1")
	d.write("mine=mine", "a=replaced", tempFolder+"/other=")
	e := entryOf(check.Value(d.client.Files(t.Context(), clienttest.Main(""), "", false))(t)[0], "")
	temp := tempOf(&e)
	for _, name := range []string{temp, tempFolder + "/new"} {
		check.OK(t, os.Symlink("../../mine", filepath.Join(d.dir, name)))
	}
	check.Value(d.tryPull(Force))(t)
	check.Equal(t, d.files(), map[string]string{"a": "1", "mine": "mine"})
}
