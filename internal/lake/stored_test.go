package lake

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/audit"
	"varve.example/varve/internal/auth"
	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/retention"
)

// testdata has a data folder of each format version, which every later release
// must open whole. Once its version is released, a folder is never written again.
var rewrite = flag.Bool("rewrite", false, "write the current format's folders in testdata anew")

var (
	storedAttributes = repo.Attributes{
		ContentType: "text/x-own", Metadata: map[string]string{"city": "Zürich"},
		Headers: map[string]string{"Expires": "0"}, Tags: map[string]string{"team": "data"},
	}
	storedSum  = repo.Checksum{Algorithm: "CRC32", Sum: []byte{1, 2, 3, 4}}
	storedPart = bytes.Repeat([]byte("a line that compresses well\n"), 200_000)

	storedRules = retention.Rules{
		Default: retention.Forever, Branches: []retention.Rule{{Match: "tmp-*", Days: 7}},
		Prefixes: []retention.Rule{{Match: "tmp/", Days: 0}}, Idle: []retention.Rule{{Match: "dev", Days: retention.MaxDays}},
	}
	storedOldID      = digest.Of([]byte("another server's"))
	storedSecret     = check.Noise(2, auth.SecretSize)
	storedEvent      = audit.Event{Operation: "set-up", Repository: "r", Ref: "b", Targets: []string{"a", "b"}, Detail: "d"}
	storedStatements = []policy.Statement{{
		Deny: true, Actions: []string{"fs:*"}, Resource: "*", Condition: map[string]map[string][]string{"IpAddress": {"SourceIp": {"10.0.0.0/8"}}},
	}}
)

// storedFiles returns what the folder's tag v1 holds.
func storedFiles() map[string]string {
	want := map[string]string{"empty": "", "noise": string(check.Noise(1, 70_000)), "parts": string(storedPart) + "tail"}
	for i := range 200 { // enough for a tree of two levels
		want[fmt.Sprintf("dir/%03d", i)] = fmt.Sprint(i % 3)
	}
	return want
}

func writeStored(t *testing.T) vfs.FS {
	fs := vfs.NewMem()
	l, r := open(t, folder(fs, byHand))
	check.Value(r.CreateBranch(ctx, "dev", "main", false))(t)
	for path, data := range storedFiles() {
		check.OK(t, put(r, "dev", path, []byte(data)))
	}
	u := &repo.Upload{UploadRef: repo.UploadRef{Branch: "dev", Path: "parts"}, Attributes: storedAttributes}
	check.OK(t, r.StartUpload(ctx, u))
	done := repo.Completion{Verify: func(*repo.Upload, []repo.Part) (repo.Checksum, error) { return storedSum, nil }}
	for i, data := range [][]byte{storedPart, []byte("tail")} {
		p := check.Value(r.PutPart(ctx, u, i+1, repo.Body{Reader: bytes.NewReader(data)}, nil, 0))(t)
		done.Parts = append(done.Parts, repo.ChosenPart{Number: p.Number, ETag: p.ETag()})
	}
	check.Value(r.CompleteUpload(ctx, u.UploadRef, done))(t)
	check.Value(r.Commit(ctx, "dev", repo.Note{Committer: "tester", Message: "Load", Metadata: map[string]string{"job": "1"}}))(t)
	check.Value(r.Merge(ctx, repo.Merge{Source: "dev", Dest: "main"}))(t)
	check.Value(r.CreateTag(ctx, "v1", "main"))(t)
	check.Value(r.CreateBranch(ctx, "old", "main~1", true))(t)
	check.Value(r.PutExpired(ctx, "old", "lost", repo.Claim{Size: 3, ETag: "theirs"}, repo.Condition{}))(t)
	check.OK(t, r.Adopt(ctx, repo.Record{ID: storedOldID, Branch: "old", Note: repo.Note{Committer: "ana", Time: time.Unix(1, 0)}}))
	check.OK(t, r.EditMetadata(ctx, map[string]string{"owner": "data"}, nil))

	// A purge leaves an epitaph and a repacked pack, and a collection a sentence.
	check.Value(r.EditRetention(ctx, func(r *retention.Rules) error { *r = storedRules; return nil }))(t)
	check.OK(t, errors.Join(put(r, "old", "purged", []byte("secret")), put(r, "old", "beside", []byte("public")), l.Ship(ctx)))
	check.Value(r.Commit(ctx, "old", repo.Note{}))(t)
	check.Value(l.Collector.Purge(ctx, gc.Purge{Repo: r, Path: "purged"}))(t)
	check.OK(t, errors.Join(put(r, "old", "dropped", []byte("dropped")), r.Reset(ctx, "old", "")))
	check.Value(l.Collector.Collect(ctx, gc.Options{}))(t)

	// What only the database has: access, the audit log, uncommitted changes and an unfinished upload.
	users := check.Value(auth.NewDirectory(l.DB, storedSecret))(t)
	check.OK(t, users.SetUp(audit.With(ctx, storedEvent), "admin", auth.Key{ID: "key", Secret: "secret"}))
	check.Value(users.PutPolicy(ctx, "own", storedStatements, false))(t)
	check.OK(t, audit.NewLog(l.DB, l.log).Trim(ctx, 1<<20))
	check.OK(t, put(r, "dev", "staged", []byte("x")))
	check.OK(t, r.Remove(ctx, "dev", []string{"noise"}, repo.Condition{}))
	check.OK(t, r.StartUpload(ctx, u))
	check.Value(r.PutPart(ctx, u, 7, repo.Body{Reader: strings.NewReader("unfinished")}, nil, 0))(t)
	check.OK(t, l.Close())
	return fs
}

func readStored(t *testing.T, r *repo.Repo) {
	check.Equal(t, check.Value(files(r, "v1"))(t), storedFiles())
	e := check.Value(r.Stat(ctx, "main@{2999-01-01}", "parts"))(t)
	check.Equal(t, e.Attributes, storedAttributes)
	check.Equal(t, e.Checksum, storedSum)
	check.Equal(t, check.Value(r.ObjectParts(ctx, e))(t)[1].ETag(), "7aea2552dfe7eb84b9443b6fc9ba6e01")
	c := check.Value(r.Resolve(ctx, "main^2"))(t)
	check.Equal(t, []string{c.Committer, c.Message, c.Metadata["job"]}, []string{"tester", "Load", "1"})
	check.Equal(t, check.Value(r.Resolve(ctx, storedOldID.String()))(t).Committer, "ana")
	check.Equal(t, r.Address(check.Value(r.Stat(ctx, "old@", "lost"))(t)), repo.ExpiredAddress)
	check.Equal(t, r.Metadata, map[string]string{"owner": "data"})
	check.Equal(t, check.Value(r.Retention(ctx))(t), storedRules)
	check.Kind(t, r.Read(ctx, io.Discard, repo.Object{Entry: check.Value(r.Stat(ctx, "old", "purged"))(t)}, 0, 1), fault.Gone, "by a purge")

	// The same bytes still come to the same content.
	check.OK(t, put(r, "main", "noise", []byte(storedFiles()["noise"])))
	_, err := r.Commit(ctx, "main", repo.Note{})
	check.Is(t, err, repo.ErrNoChanges)
	save(t, r, "new")
}

func readStoredAccess(t *testing.T, l *Lake) {
	users, log := check.Value(auth.NewDirectory(l.DB, storedSecret))(t), audit.NewLog(l.DB, l.log)
	admin := check.Value(users.ByKey(ctx, "key"))(t)
	check.Equal(t, []any{admin.Secret, admin.Rules.Allows(policy.Request{Action: policy.CreateUser})}, []any{"secret", true})
	check.Equal(t, check.Value(users.Policy(ctx, "own"))(t).Statements, storedStatements)
	check.Equal(t, check.Value(users.Group(ctx, "Viewers"))(t).Description, "May read")
	check.OK(t, log.Trim(ctx, 1<<20))
	events, _, err := log.List(ctx, audit.Query{Limit: 2})
	check.OK(t, err)
	events[0].Time = time.Time{}
	check.Equal(t, events, []audit.Event{storedEvent})
}

// eachStored gives read a way to load a kind of folder, for each version.
func eachStored(t *testing.T, kind string, write func(*testing.T) vfs.FS, read func(load func() vfs.FS)) {
	dir := func(version int) string { return fmt.Sprint("testdata/", kind, version) }
	if *rewrite {
		check.OK(t, os.RemoveAll(dir(FormatVersion)))
		check.Value(vfs.Clone(write(t), vfs.Default, "data", dir(FormatVersion)))(t)
	}
	for version := 1; version <= FormatVersion; version++ {
		read(func() vfs.FS {
			fs := vfs.NewMem()
			check.Equal(t, check.Value(vfs.Clone(vfs.Default, fs, dir(version), "data"))(t), true)
			return fs
		})
	}
}

func TestFoldersOfEveryFormatOpenWhole(t *testing.T) {
	eachStored(t, "format", writeStored, func(load func() vfs.FS) {
		_, r := recovered(t, load())
		readStored(t, r)

		l, r := open(t, folder(load(), byHand))
		readStored(t, r)
		readStoredAccess(t, l)
		check.Equal(t, check.Value(l.Collector.Collect(ctx, gc.Options{DryRun: true, Grace: new(time.Duration)}))(t).Outcomes[0].Removed.Bytes, int64(len("dropped")))
		check.Equal(t, check.Value(l.Collector.Check(ctx, gc.Check{Repo: r, Data: true}))(t).Sound(), true)
		want := storedFiles()
		delete(want, "noise")
		want["staged"] = "x"
		check.Equal(t, check.Value(files(r, "dev"))(t), want)
		uploads, _, err := r.Uploads(ctx, all, "")
		check.OK(t, err)
		_, parts, _, err := r.Parts(ctx, uploads[0].UploadRef, 0, 10)
		check.OK(t, err)
		check.Equal(t, []int64{int64(parts[0].Number), parts[0].Size}, []int64{7, 10})
	})
}

// unfinishing is a database that takes no batch which would end a fork or a purge.
type unfinishing struct{ kv.Store }

func (db unfinishing) Apply(ctx context.Context, b *kv.Batch) error {
	for _, row := range b.Writes {
		if table := keyspace.Table(row.Key[0]); row.Value == nil && (table == keyspace.Forking || table == keyspace.Targets) {
			return errUnfinished
		}
	}
	return db.Store.Apply(ctx, b)
}

var errUnfinished = errors.New("the power is about to fail")

// writeCrashed returns what is left of a leader in the middle of a fork, a purge, a collection and a shipment.
func writeCrashed(t *testing.T) vfs.FS {
	fs := vfs.NewCrashableMem()
	c := folder(fs, byHand)
	c.Shared = func(context.Context) (kv.Store, error) { return unfinishing{database(t, fs)}, nil }
	l, r := open(t, c)
	save(t, r, "kept")
	other := check.Value(l.Catalog.Create(ctx, repo.Info{Name: "other"}, "tester", false))(t)
	save(t, other, "secret", "public")
	_, err := l.Collector.Purge(ctx, gc.Purge{Repo: other, Path: "secret"})
	check.Is(t, err, errUnfinished)
	_, err = r.Fork(ctx, "fork")
	check.Is(t, err, errUnfinished)
	check.Value(r.Store().BeginCollection(ctx, time.Now()))(t)
	check.Value(r.CreateTag(ctx, "v1", "main"))(t)
	save(t, r, "unshipped")
	return powerCut(fs)
}

func TestCrashedFoldersOfEveryFormatOpenWhole(t *testing.T) {
	eachStored(t, "crashed", writeCrashed, func(load func() vfs.FS) {
		fs := load()
		l, r := open(t, folder(fs, byHand))
		for range 2 {
			check.Value(l.Collector.Collect(ctx, gc.Options{Grace: new(time.Duration)}))(t)
		}
		other := check.Value(l.Catalog.Open(ctx, "other"))(t)
		check.Kind(t, other.Read(ctx, io.Discard, repo.Object{Entry: check.Value(other.Stat(ctx, "main", "secret"))(t)}, 0, 1), fault.Gone, "by a purge")
		for _, table := range []keyspace.Table{keyspace.Forking, keyspace.Targets, keyspace.Roots, keyspace.Leases} {
			check.Equal(t, check.Value(check.Collect(l.DB.Scan(ctx, table.Prefix())))(t), nil)
		}
		check.Value(r.Fork(ctx, "fork"))(t)
		check.OK(t, l.Close())
		_, r = recovered(t, fs)
		check.Equal(t, check.Value(files(r, "v1"))(t), map[string]string{"kept": "kept"})
		check.Equal(t, check.Value(files(r, "main"))(t), map[string]string{"kept": "kept", "unshipped": "unshipped"})
	})
}
