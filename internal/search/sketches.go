package search

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/table/sketch"
)

const (
	// minSize is the fewest bytes of a file that is like any other.
	minSize = 16
	// oneChunk is the most bytes of a file that the store does not cut.
	oneChunk = 64 << 10
	// minChunk is the fewest bytes of one that counts. All count alike, and a file's first is often just a common header.
	minChunk = 16 << 10
	// A file can be looked up by one in so many of its hashes, but within these bounds.
	sampleEvery, minSamples, maxSamples = 64, 16, 512
	// maxAttempts is how often a step fails for a file's sake before it goes on without. That takes about five minutes.
	maxAttempts = 12
)

// sketchKey names the sketch of some bytes. It is zero for a file that has none.
type sketchKey = digest.Token

// summary is the small part of a sketch.
type summary struct {
	columns []string
	rows    int
}

// sets is the large part.
type sets struct{ rows, pairs, chunks sketch.Set }

func (s sets) all() []sketch.Set { return []sketch.Set{s.rows, s.pairs, s.chunks} }

// file is a version of one, and what is to be learnt of it.
type file struct {
	table.Subject
	// isParsed means that a worker is to see it, and isCut that its chunks count.
	isParsed, isCut, isMerged bool
	key                       sketchKey
	summary
	sets
}

// fileOf decides how much of a file is read. Files that lie elsewhere may be very many, and cost money to read:
// of those only whole tables are, and of a folder's as many as its columns take.
func (e *edition) fileOf(r *repo.Repo, s table.Subject, isFirstOfTable bool) *file {
	o := s.Object
	isFar := o.IsImported() && !strings.HasPrefix(o.Plain.Address, "local:")
	isWhole := minSize <= o.Size && o.Size <= e.settings.ReadSize && (!isFar || s.Table == o.Path)
	s.ColumnsOnly = !isWhole
	f := &file{Subject: s, isParsed: isWhole || s.Table != "" && o.Size > 0 && isFirstOfTable, isCut: o.Size > oneChunk && (o.Plain == nil || isWhole)}
	if f.isParsed || f.isCut {
		id := digest.Of(fmt.Append(nil, s.Key(r), f.isParsed))
		f.key = sketchKey(id[:len(f.key)])
	}
	return f
}

// identity is equal for files that are known to have the same bytes, in any repository.
func identity(e *repo.Entry) uint64 { return xxh3.HashStringSeed(e.ETag, uint64(e.Size)) }

// sketchAll reads some files, and returns for each why it could not, or nil.
func (e *edition) sketchAll(ctx context.Context, r *repo.Repo, files []*file) ([]error, error) {
	var parsed []table.Subject
	var places []int
	objects := make([]repo.Object, len(files))
	for i, f := range files {
		objects[i] = f.Object
	}
	why, err := r.CheckEachReadable(ctx, objects)
	if err != nil {
		return nil, err
	}
	for i, f := range files {
		if f.isCut && why[i] == nil {
			var set sketch.Builder
			why[i] = r.Chunks(ctx, f.Object, func(id digest.ID, size int) error {
				if size >= minChunk {
					set.Add(binary.BigEndian.Uint64(id[:]))
				}
				return ctx.Err()
			})
			f.chunks = set.Set()
		}
		if f.isParsed && why[i] == nil {
			parsed, places = append(parsed, f.Subject), append(places, i)
		}
	}
	found, failed, err := e.parse(ctx, r, parsed)
	for n := 0; n < len(places) && err == nil; n++ {
		f := files[places[n]]
		if f.columns, why[places[n]] = found[n].Columns, failed[n]; found[n].Rows != nil {
			f.sets.rows = sketch.ReadSet(codec.NewReader(found[n].Rows))
			f.pairs = sketch.ReadSet(codec.NewReader(found[n].Pairs))
			f.summary.rows = len(f.sets.rows)
		}
	}
	return why, err
}

// parse is Tables.Sketch, but a file that is too much for a worker costs no other its sketch.
func (e *edition) parse(ctx context.Context, r *repo.Repo, some []table.Subject) (files []sketch.File, why []error, err error) {
	if files, why, err = e.tables.Sketch(repo.Passing(ctx), r, some); fault.KindOf(err) != fault.TooLarge {
		return files, why, err
	}
	files, why = make([]sketch.File, len(some)), make([]error, len(some))
	for i := 0; i < len(some) && len(some) > 1; i++ {
		one, failed, err := e.parse(ctx, r, some[i:i+1])
		if err != nil {
			return nil, nil, err
		}
		files[i], why[i] = one[0], failed[0]
	}
	return files, why, nil
}

// givesUp reports whether a file that has failed so is to be left out. The server's own bucket and disk
// are waited for however long it takes: they fail for every file alike, so going on would only lose more.
func (x reading) givesUp(err error, isImported bool) bool {
	switch kind := fault.KindOf(err); {
	case x.ctx.Err() != nil, kind == fault.NoSpace, kind == fault.Unavailable && !isImported:
		return false
	case kind == fault.Internal, kind == fault.Misconfigured, kind == fault.Unavailable:
		return x.attempts >= maxAttempts
	}
	return true
}

// summarize gives files their sketches, from the index if their bytes have been seen before.
func (x reading) summarize(files []*file) error {
	var unknown []*file
	for _, f := range files {
		if f.key.IsZero() {
			continue
		}
		var isKnown bool
		if f.summary, isKnown = x.summary(x.area, f.key); isKnown {
			f.sets, _ = x.sets(x.area, f.key)
		} else {
			unknown = append(unknown, f)
		}
	}
	why, err := x.e.sketchAll(x.ctx, x.r, unknown)
	for i := 0; i < len(unknown) && err == nil; i++ {
		switch f := unknown[i]; {
		case why[i] == nil:
			var w codec.Writer
			w.Texts(f.columns)
			w.Uint(int64(f.summary.rows))
			x.note(x.key(summaryRow, f.key[:]), w)
			x.note(x.key(setsRow, f.key[:]), slices.Concat(f.sets.rows.Encode(), f.pairs.Encode(), f.chunks.Encode()))
		case x.givesUp(why[i], f.Object.IsImported()):
			level := slog.LevelDebug // as every file that has expired comes here
			if x.attempts >= maxAttempts {
				level = slog.LevelWarn
			}
			x.e.log.Log(x.ctx, level, "search leaves out a file's contents", "repository", x.r.Name, "error", why[i])
			f.key, f.summary, f.sets = sketchKey{}, summary{}, sets{}
		default:
			err = why[i]
		}
	}
	return cmp.Or(err, x.err)
}

func (t *tx) summary(a area, key sketchKey) (s summary, isKnown bool) {
	isKnown = t.read(a.key(summaryRow, key[:]), func(r *codec.Reader) { s = summary{r.Texts(), int(r.Uint())} })
	return s, isKnown
}

// sets returns how many there are too.
func (t *tx) sets(a area, key sketchKey) (s sets, hashes int) {
	t.must(a.key(setsRow, key[:]), func(r *codec.Reader) { s = sets{sketch.ReadSet(r), sketch.ReadSet(r), sketch.ReadSet(r)} })
	return s, len(s.rows) + len(s.pairs) + len(s.chunks)
}

// version is a path's bytes, from the commit that wrote them.
type version struct {
	commit   int
	identity uint64
	key      sketchKey
}

// eachVersion visits a path's, the latest first, until visit returns false.
func (t *tx) eachVersion(a area, path string, visit func(version) bool) {
	for commit, value := range t.commitsOf(a.key(versionRow), path) {
		v := version{commit: commit}
		if !t.decode(value, func(r *codec.Reader) { v.identity, v.key = uint64(r.Int()), r.Token() }) || !visit(v) {
			return
		}
	}
}

// sampleKey returns the start of the rows of the paths that have had a hash. Each has the identity of the last version that did.
func sampleKey(a area, hash uint64) []byte {
	return a.key(sampleRow, binary.BigEndian.AppendUint64(nil, hash)[8-sketch.Bits/8:])
}

// headerHash is equal for tables with the same columns. It leads from a few rows to a file too large for its sample to have any.
func (s summary) headerHash() uint64 {
	sum := uint64(0)
	for _, name := range s.columns {
		sum += xxh3.HashString(strings.ToLower(name))
	}
	return sum
}

// addVersion makes a file one that Similar can find.
func (x reading) addVersion(c *commit, f *file) {
	if f.isMerged || f.Object.Size < minSize {
		return
	}
	own := identity(f.Object.Entry)
	var w codec.Writer
	w.Int(int64(own))
	mark := slices.Clone(w)
	w.Token(f.key)
	x.put(atCommit(x.key(versionRow), f.Object.Path, c.number), w)
	hashes := []uint64{own}
	for _, set := range f.all() {
		hashes = append(hashes, set[:min(len(set), max(minSamples, min(len(set)/sampleEvery, maxSamples)))]...)
	}
	if len(f.columns) > 0 && f.summary.rows > 0 {
		hashes = append(hashes, f.headerHash())
	}
	for _, hash := range hashes {
		x.put(append(sampleKey(x.area, hash), f.Object.Path...), mark)
	}
}
