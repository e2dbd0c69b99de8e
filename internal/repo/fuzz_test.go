package repo

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/kv/kvtest"
	"varve.example/varve/internal/retention"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/tree"
)

var (
	someTime  = time.UnixMilli(1772366400123).UTC()
	someID    = digest.Of([]byte("some"))
	someToken = digest.Token{1, 15: 2}
	someMap   = map[string]string{"a": "1", "b": ""}
	someInfo  = Info{"lake", someTime, "main", Plain, "s3://b/p", true, someMap, Protection{3, []Rule{{"main", true, 2}, {"v*", false, 0}}}, "", false, nil, someToken, digest.Token{3}, "s3://b/p"}

	somePacked = &Entry{
		Content: store.Content{ID: someID, Size: 9 << 20}, ETag: etagOf(someID[:16], 2), Modified: someTime,
		Attributes: Attributes{"text/csv", someMap, someMap, someMap},
		Checksum:   Checksum{"CRC32", []byte{1, 2, 3, 4}, true}, partSums: store.Content{ID: someID, Size: 40},
	}
	somePlain = &Entry{
		Content: store.Content{Size: 5}, ETag: "0x8D", Modified: someTime,
		Attributes: Attributes{ContentType: "a/b"}, Plain: &Location{"s3://b/key", "pin", "sum"},
	}
)

// holding returns a repository whose database has just its own row and one more.
func holding(key, value []byte) *Repo {
	db := kvtest.Rows{string(key): value, string(keyspace.Repos.Key([]byte(someInfo.Name))): someInfo.encode()}
	return NewCatalog(db, store.New(db, store.Homes{}, quiet), nil, quiet).repo(someInfo)
}

// named is a decoder of rows whose name is always the same.
func named[N, V any](name N, decode func(N, []byte) (V, error)) func([]byte) (V, error) {
	return func(row []byte) (V, error) { return decode(name, row) }
}

// tagRow is what CreateTag writes.
func tagRow(commit digest.ID) []byte {
	var w codec.Writer
	w.ID(commit)
	w.Time(someTime)
	return w
}

func FuzzRefRows(f *testing.F) {
	live := setup(f)
	tag := check.Value(live.CreateTag(ctx, "v1", "main"))(f)
	written := check.Value(live.c.db.Get(ctx, live.key(keyspace.Tags, []byte("v1"))))(f)
	check.Equal(f, check.Value(decodeTag("v1", written))(f), tag)
	f.Add(written)
	r, fork := &Repo{Info: someInfo}, someInfo
	fork.ForkOf, fork.forebears = "origin", []digest.Token{{4}, {5}}
	check.Fuzz(f,
		check.Format[Info]{Decode: named("lake", decodeInfo), Encode: func(i Info) []byte { return i.encode() }, Seeds: []Info{someInfo, fork}},
		check.Format[branch]{Decode: named("main", decodeBranch), Encode: branch.encode, Seeds: []branch{{someToken, someID, digest.ID{1}, true, someTime}}},
		check.Format[stage]{
			Decode: func(row []byte) (stage, error) {
				return r.readStage(ctx, kvtest.Rows{string(r.key(keyspace.Stages, []byte("main"))): row}, "main")
			},
			Encode: stage.encode,
			Seeds:  []stage{{someToken, digest.Token{3}, true, someID, 2}},
		},
		check.Format[Ref]{
			Decode: named("v1", decodeTag),
			Encode: func(tag Ref) []byte { return tagRow(tag.Commit) },
			Seeds:  []Ref{{"v1", someID}},
		},
		check.Format[digest.ID]{
			Decode: named("main", decodeMove),
			Encode: func(id digest.ID) []byte { return id[:] },
			Seeds:  []digest.ID{someID},
			Bad:    []string{"", "short", string(someID[:]) + "long"},
		},
	)
}

func FuzzCommit(f *testing.F) {
	merge := newCommit(Commit{Tree: someID, Parents: []digest.ID{{1}, {2}}, Generation: 3, Time: someTime, Committer: "ana", Message: "Merge", Metadata: someMap})
	migrated := *merge
	migrated.ID = someID
	row := func(c *Commit) []byte { return kvtest.Written(func(tx *kv.Txn) { new(Repo).putCommit(tx, c) }) }
	check.Fuzz(f,
		check.Format[*Commit]{Decode: named(merge.ID, decodeCommit), Encode: row, Seeds: []*Commit{merge}},
		check.Format[*Commit]{Decode: named(someID, decodeCommit), Encode: row, Seeds: []*Commit{&migrated}},
		check.Format[*Commit]{ // behind a seal that matches
			Decode: func(fields []byte) (*Commit, error) {
				return decodeCommit(someID, slices.Concat(fields, seal(someID, fields)))
			},
			Encode: (*Commit).encode,
			Seeds:  []*Commit{&migrated},
		},
		check.Format[*Commit]{ // under an id that matches
			Decode: func(fields []byte) (*Commit, error) {
				c, err := decodeCommit(digest.Of(fields), fields)
				if err != nil {
					return nil, err
				}
				return newCommit(*c), nil
			},
			Encode: (*Commit).encode,
			Seeds:  []*Commit{merge},
		},
	)
}

func FuzzEntry(f *testing.F) {
	r := &Repo{Info: someInfo}
	check.Fuzz(f,
		check.Format[*Entry]{
			Decode: func(value []byte) (*Entry, error) { return decodeEntry("a", append([]byte{}, value...)) },
			Encode: (*Entry).encode,
			Seeds:  []*Entry{somePacked, somePlain},
			Bad: []string{
				"\x04\x00\x05\x00\x01\x00\x00",                                          // neither a content nor a location
				"\x24\x01\x05" + string(someID[:]) + "\x00\x01\x00\x04\x00\x00\x00",     // both
				"\x05\x00\x05\x00\x00\x00\x00\x04\x00\x00\x00",                          // no content type
				"\x04\x00\x05\x00\x01\x00\x05\x00\x01s\x00\x00\x00\x00",                 // a checksum by no algorithm
				"\x04\x00\x05\x00\x01\x00\x06" + string(someID[:]) + "\x00\x00\x00\x00", // sums of no parts
			},
		},
		check.Format[Object]{
			Decode: func(handle []byte) (Object, error) {
				o, err := r.ReadHandle(codec.NewReader(handle))
				if err == nil { // drop what a handle leaves out
					o.Entry = &Entry{Content: o.Content, ETag: o.ETag, Modified: o.Modified, Plain: o.Plain, Attributes: Attributes{ContentType: o.ContentType[:min(len(o.ContentType), 255)]}}
				}
				return o, err
			},
			Encode: func(o Object) []byte {
				var w codec.Writer
				r.AppendHandle(&w, o)
				return w
			},
			Seeds: []Object{{"a", somePlain}},
			Kinds: []fault.Kind{fault.Damaged, fault.NotFound},
		},
	)
}

func FuzzUploadRows(f *testing.F) {
	ref := UploadRef{"main", "a", someToken.String()}
	key, written := new(Repo).partKey(ref, 7), store.Written{Content: somePacked.Content, MD5: [16]byte{1}}
	check.Fuzz(f,
		check.Format[*Upload]{
			Decode: named(ref, decodeUpload),
			Encode: (*Upload).encode,
			Seeds:  []*Upload{{ref, someTime, "ana", somePacked.Attributes, "CRC32", true, false}},
		},
		check.Format[Part]{
			Decode: func(row []byte) (Part, error) { return decodePart(kv.Pair{Key: key, Value: row}) },
			Encode: func(p Part) []byte { return p.encode() },
			Seeds:  []Part{{7, written, someTime, "CRC32", []byte{1, 2, 3, 4}, nil, ""}, {7, written, someTime, "", []byte{}, somePlain.Plain, ""}},
		},
	)
}

func FuzzImportRows(f *testing.F) {
	type progress struct {
		repo   digest.Token
		branch string
		ImportStatus
	}
	type outcome struct {
		commit  digest.ID
		failure string
	}
	r := &Repo{Info: someInfo}
	check.Fuzz(f,
		check.Format[progress]{
			Decode: func(row []byte) (p progress, err error) {
				p.repo, p.branch, p.ImportStatus, err = decodeProgress(someToken, row)
				return p, err
			},
			Encode: func(p progress) []byte {
				t := importTask{Import: Import{Branch: p.branch}, r: &Repo{Info: Info{id: p.repo}}, progress: p.ImportStatus}
				return t.progressRow(p.Updated)
			},
			Seeds: []progress{{someToken, "main", ImportStatus{Updated: someTime, Objects: 1, Bytes: 2, SkippedCount: 3, Skipped: []string{"a"}}}},
		},
		check.Format[outcome]{
			Decode: func(row []byte) (outcome, error) {
				r := holding(outcomeKey(someToken), row)
				r.c.commits.Add(commitKey{r.id, someID}, &Commit{ID: someID}, 1)
				if err := (&importTask{r: r, id: someToken}).report(ctx); err != nil {
					return outcome{}, err
				}
				s, err := r.ImportStatus(ctx, "", someToken.String())
				return outcome{cmp.Or(s.Commit, &Commit{}).ID, s.Failure}, err
			},
			Encode: func(o outcome) []byte {
				return kvtest.Written(func(tx *kv.Txn) { endImport(tx, someToken, o.commit, o.failure) })
			},
			Seeds: []outcome{{commit: someID}, {failure: "Canceled by ana"}},
		},
		check.Format[Import]{
			Decode: func(row []byte) (Import, error) {
				t, err := holding(orderKey(someToken), row).c.readOrder(ctx, someToken)
				if err != nil {
					return Import{}, err
				}
				return t.Import, nil
			},
			Encode: func(im Import) []byte { return (&importTask{Import: im, r: r}).order() },
			Seeds: []Import{{
				Branch: "main", Paths: []ImportPath{{Source: "s3://b/p/", Dest: "raw/", Folder: true}},
				Note: Note{"ana", "Import", someMap, someTime, true, ""}, Caller: []byte("caller"),
			}},
			Kinds: []fault.Kind{fault.Damaged, fault.NotFound},
		},
		check.Format[int64]{
			Decode: named(someToken, decodeRunning),
			Encode: func(takeovers int64) []byte { return runningRow(takeovers) },
			Seeds:  []int64{0, maxTakeovers},
			Bad:    []string{"", "\x80"},
		},
	)
}

// FuzzIdle expires a branch by any row of when it was seen idle. One that is damaged
// or of another working tree must start the wait anew.
func FuzzIdle(f *testing.F) {
	rules, old := retention.Rules{Idle: []retention.Rule{{Match: "*", Days: 1}}}, someTime.AddDate(0, 0, -2)
	row := func(work digest.ID, since time.Time) (w codec.Writer) {
		w.ID(work)
		w.Time(since)
		return w
	}
	for _, seed := range [][]byte{row(someID, old), row(someID, someTime), row(digest.ID{1}, old), someID[:], append(row(someID, old), 0)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seen []byte) {
		key := keyspace.Idle.Key(someInfo.id[:], someToken[:])
		r := holding(key, seen)
		r.ReadOnly = false // whose branches never expire
		db := r.c.db.(kvtest.Rows)
		db[string(r.key(keyspace.Retention, nil))] = rules.Encode()
		db[string(r.key(keyspace.Branches, []byte("idle")))] = branch{id: someToken, moved: old}.encode()
		db[string(r.key(keyspace.Stages, []byte("idle")))] = stage{open: someToken, folded: true, work: someID}.encode()
		expired := false
		check.OK(t, r.ExpireBranches(ctx, someTime, false, func(IdleBranch) { expired = true }))
		rd := codec.NewReader(seen)
		if work, since := rd.ID(), rd.Time(); !rd.Failed() && work == someID {
			check.Equal(t, expired, !since.After(someTime.AddDate(0, 0, -1)))
		} else {
			check.Equal(t, db[string(key)], row(someID, someTime))
		}
	})
}

// heedless is a Surveyor that stops at damage, and otherwise does nothing.
type heedless struct{}

func (heedless) Wants(*Repo) bool                       { return true }
func (heedless) Repo(*Repo, retention.Rules)            {}
func (heedless) Commit(*Commit)                         {}
func (heedless) Branch(Ref, digest.ID, digest.ID) error { return nil }
func (heedless) Former(Ref, time.Time) error            { return nil }
func (heedless) Tag(Ref) error                          { return nil }
func (heedless) Staged(string, tree.Entry)              {}
func (heedless) Upload(UploadRef)                       {}
func (heedless) Part(UploadRef, tree.Entry)             {}
func (heedless) Flaw(err error) error                   { return err }

// FuzzKeys gives one row to all that takes the keys of a scan or a backup apart.
func FuzzKeys(f *testing.F) {
	r, upload := &Repo{Info: someInfo}, UploadRef{"main", "a\x00b", someToken.String()}
	part := (&Part{}).encode()
	f.Add(keyspace.Repos.Key([]byte("gone")), someInfo.encode())
	f.Add(r.key(keyspace.Branches, []byte("main")), branch{id: someToken}.encode())
	f.Add(r.key(keyspace.Tags, []byte("v1")), tagRow(someID))
	f.Add(r.key(keyspace.Commits, someID[:]), []byte{})
	f.Add(r.reflogKey(someToken, someTime), someID[:])
	f.Add(r.uploadKey(upload), (&Upload{}).encode())
	f.Add(r.partKey(upload, 1), part)
	f.Add(runningKey(someToken), []byte(runningRow(1)))
	f.Add([]byte{}, []byte{})
	f.Add(keyspace.Branches.Key([]byte("short")), []byte{})
	f.Add(r.key(keyspace.Commits, someID[:3]), []byte{})
	f.Add(r.reflogKey(someToken, someTime), []byte("short"))
	f.Add(append(r.partKey(upload, 1), 0), part)
	f.Fuzz(func(t *testing.T, key, value []byte) {
		r, row := holding(key, value), kv.Pair{Key: key, Value: value}
		var errs [10]error
		var found digest.ID
		var p Part
		found, errs[0] = r.resolvePrefix(ctx, r.c.db, someID.String()[:MinPrefix])
		if errs[0] == nil {
			check.Equal(t, r.key(keyspace.Commits, found[:]), key)
		}
		if p, errs[1] = decodePart(row); errs[1] == nil {
			check.Equal(t, len(r.partKey(upload, p.Number)), len(key))
		}
		_, errs[2] = r.headAt(ctx, r.c.db, refExpr{at: &someTime}, someToken, &Commit{})
		_, _, errs[3] = r.Branches(ctx, all, true)
		_, _, errs[4] = r.Tags(ctx, all)
		_, _, errs[5] = r.Uploads(ctx, all, "")
		s := survey{r, r.c.db, heedless{}}
		errs[6], errs[7], errs[8] = s.run(ctx), s.branch(ctx, "main", branch{id: someToken}.encode()), s.upload(ctx, upload)
		_, errs[9] = r.c.Rejoin(ctx, []kv.Pair{{Key: keyspace.Repos.Key([]byte(r.Name)), Value: someInfo.encode()}, row})
		for _, err := range errs {
			if err != nil && fault.KindOf(err) != fault.NotFound {
				check.Kind(t, err, fault.Damaged)
			}
		}
		check.OK(t, r.c.TakeOverImports(ctx, nil)) // with no progress row, it ends what it finds
	})
}
