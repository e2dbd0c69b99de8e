package gc

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/scratch"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/tree"
)

// The tables of a search. Ids are those that repo.Entry.Grave gives.
const (
	targetTable  = 'T' // id to erase; it has a byte if its bytes are still there
	seenTable    = 'S' // number of a walk, id of a node
	placeTable   = 'P' // what a place is listed as, repository, path
	likeTable    = 'K' // size, and an ETag or whether it is opaque: some target is so
	tagTable     = 'G' // size, ETag: of a target whose bytes are gone
	compareTable = 'C' // size, 0 for a target or 1 for another, id: the object
	printTable   = 'F' // hash of the start or of all of a target's bytes; or a size that has others
	chunkTable   = 'X' // token of a pack: the chunks that targets use
	sharerTable  = 'H' // id of a content that has some of the targets' bytes
	parentTable  = 'L' // id of a list: its children
)

// search finds the versions of some paths, and what else has their bytes.
type search struct {
	Purge
	census *census
	m      *scratch.Map
	meter  *meter
	walks  byte
	out    *Purged
}

func (s *search) run(ctx context.Context) error {
	if err := s.findVersions(ctx); err != nil {
		return err
	}
	if s.out.Paths.Count+s.out.Uploads == 0 {
		return fmt.Errorf("%w: no commit, branch or upload of %s has %.1100s", repo.ErrObjectNotFound, s.Repo.Name, s.Path)
	}
	return steps(ctx, s.findTwins, s.findSharers, s.listOthers)
}

func (s *search) asked(in *counted, path string) bool {
	return in.Name == s.Repo.Name && s.paths().Contains(path)
}

// eachObject visits each version of each path in a range, once at least.
func (s *search) eachObject(ctx context.Context, within tree.Range, visit func(*counted, repo.Object) error) error {
	s.walks++
	walk := func(in *counted, root digest.ID) error {
		return walker{
			store: s.census.store, meter: s.meter, within: within,
			enter: func(id digest.ID) (bool, error) { return s.m.Add(in.key(seenTable, []byte{s.walks}, id[:])) },
			visit: func(o repo.Object) error { return visit(in, o) },
		}.walk(ctx, root)
	}
	return steps(ctx,
		func(ctx context.Context) error {
			return s.census.eachLoose(ctx, func(l loose) error {
				if !within.Contains(l.Path) {
					return nil
				}
				return visit(l.in, l.Object)
			})
		},
		func(ctx context.Context) error {
			return s.census.eachRef(ctx, func(r ref) error { return walk(r.in, r.working) })
		},
		func(ctx context.Context) error {
			return s.census.eachCommit(ctx, func(k *commit) error { return walk(k.in, k.tree) })
		})
}

func (s *search) eachUpload(ctx context.Context, visit func(*counted, repo.UploadRef) error) error {
	return s.census.eachUpload(ctx, func(in *counted, u repo.UploadRef) error {
		if !s.asked(in, u.Path) {
			return nil
		}
		return visit(in, u)
	})
}

// list adds a place to one of the report's lists, if it is new there.
func (s *search) list(to *Listed[Place], tag byte, in *counted, path string, guarded bool) error {
	place, shown := Place{in.Name, path}, Place{}
	if s.Sees.has(in.Name) {
		shown = place
	}
	fresh, err := s.m.Add(in.key(placeTable, []byte{tag}, []byte(shown.Path)))
	if fresh {
		to.add(shown)
	}
	if err == nil && guarded && s.Allow != nil && (fresh || shown != place) {
		return s.Allow(place)
	}
	return err
}

func (s *search) findVersions(ctx context.Context) error {
	s.meter.begin("finding versions")
	err := s.eachUpload(ctx, func(in *counted, u repo.UploadRef) error {
		s.out.Uploads++
		return s.list(&s.out.Paths, 'p', in, u.Path, true)
	})
	if err != nil {
		return err
	}
	return s.eachObject(ctx, s.paths(), func(in *counted, o repo.Object) error {
		if !s.asked(in, o.Path) {
			return nil
		}
		err := s.list(&s.out.Paths, 'p', in, o.Path, true)
		id := o.Grave()
		known, getErr := s.m.Has(key(targetTable, id[:]))
		if err := cmp.Or(err, getErr); known || id.IsZero() || err != nil {
			return err
		}
		gone, err := s.census.store.Epitaph(ctx, id)
		s.out.Versions, s.out.Bytes = s.out.Versions+1, s.out.Bytes+o.Size
		if s.noteImported(in, o); gone != nil { // so only its ETag can tell its copies
			s.m.Set(key(targetTable, id[:]), nil)
			s.m.Set(key(likeTable, keyspace.Ordered(o.Size)), nil)
			s.m.Set(key(tagTable, keyspace.Ordered(o.Size), []byte(o.ETag)), nil)
			return err
		}
		s.m.Set(key(targetTable, id[:]), []byte{1})
		s.m.Set(key(likeTable, keyspace.Ordered(o.Size), []byte(o.ETag)), nil)
		s.m.Set(key(likeTable, keyspace.Ordered(o.Size)), nil)
		if opaque(o) {
			s.m.Set(key(likeTable, keyspace.Ordered(o.Size), []byte{0}), nil)
		}
		s.toCompare(in, o, 0)
		return err
	})
}

// opaque reports whether an object's ETag may differ from that of the same bytes.
func opaque(o repo.Object) bool { return o.PartCount() > 0 || o.IsImported() }

func (s *search) noteImported(in *counted, o repo.Object) {
	if o.IsImported() && s.Sees.has(in.Name) {
		s.out.Imported.add(o.Plain.Address)
	}
}

func (s *search) toCompare(in *counted, o repo.Object, side byte) {
	id := o.Grave()
	var w codec.Writer
	w.Uint(in.number)
	in.AppendHandle(&w, o)
	s.m.Set(key(compareTable, keyspace.Ordered(o.Size), []byte{side}, id[:]), w)
}

// findTwins finds the same bytes under other ids: plain objects, and files that were
// uploaded in other parts. Only those that may be are read.
func (s *search) findTwins(ctx context.Context) error {
	s.meter.begin("looking for copies")
	err := s.eachObject(ctx, tree.Range{}, func(in *counted, o repo.Object) error {
		id, size := o.Grave(), keyspace.Ordered(o.Size)
		if like, err := s.m.Has(key(likeTable, size)); !like || id.IsZero() || o.Size == 0 {
			return err
		}
		target, err := s.m.Has(key(targetTable, id[:]))
		sameTag, tagErr := s.m.Has(key(likeTable, size, []byte(o.ETag)))
		inParts, partsErr := s.m.Has(key(likeTable, size, []byte{0}))
		twin, twinErr := s.m.Has(key(tagTable, size, []byte(o.ETag)))
		if !target && twin && !o.IsImported() {
			s.m.Set(key(targetTable, id[:]), []byte{1})
		} else if !target && (sameTag || inParts || opaque(o)) {
			s.toCompare(in, o, 1)
			s.m.Set(key(printTable, size), nil)
		}
		return cmp.Or(err, tagErr, partsErr, twinErr)
	})
	if err != nil {
		return err
	}
	s.meter.begin("comparing files")
	return forRows(ctx, s.m, compareTable, func(k, v *codec.Reader) error {
		if contested, err := s.m.Has(key(printTable, k.Raw(8))); !contested {
			return err
		}
		isOther, id, in := k.Bool(), k.ID(), s.census.repos[v.Uint()]
		o, err := in.ReadHandle(v)
		s.meter.add(1)
		same := err == nil
		for _, length := range []int64{min(o.Size, 64<<10), o.Size} {
			if same {
				same, err = s.compare(ctx, in, o, length, isOther)
			}
		}
		if same && isOther {
			s.noteImported(in, o)
			s.m.Set(key(targetTable, id[:]), []byte{1})
		}
		return err
	})
}

// compare notes the hash of a target's start, or reports whether another file has one so.
// What has no bytes to read is like nothing.
func (s *search) compare(ctx context.Context, in *counted, o repo.Object, length int64, isOther bool) (bool, error) {
	sum := sha256.New()
	err := in.Read(ctx, sum, o, 0, length)
	if kind := fault.KindOf(err); kind == fault.Gone || kind == fault.Damaged {
		return false, nil
	}
	row := key(printTable, keyspace.Ordered(o.Size), sum.Sum(nil))
	if err == nil && isOther {
		return s.m.Has(row)
	}
	s.m.Set(row, nil)
	return err == nil, err
}

// findSharers finds the contents that have a target as a part, which are copies, and those
// that have some of its chunks.
func (s *search) findSharers(ctx context.Context) error {
	s.meter.begin("looking for shared chunks")
	err := forRows(ctx, s.m, targetTable, func(key, _ *codec.Reader) error { return s.noteChunks(ctx, key.ID()) })
	if err == nil {
		err = loop.Over(s.census.store.Rows(ctx, store.ContentKind), s.matchChunks)
	}
	for more := true; more && err == nil; {
		more = false
		err = forRows(ctx, s.m, parentTable, func(k, children *codec.Reader) (err error) {
			for id := k.ID(); children.More() && err == nil; {
				var grew bool
				grew, err = s.inherit(id, children.ID())
				more = more || grew
			}
			return err
		})
	}
	return err
}

// inherit makes a list what its child is, and reports whether that is news.
func (s *search) inherit(list, child digest.ID) (grew bool, _ error) {
	for _, table := range []byte{targetTable, sharerTable} {
		of, err := s.m.Get(key(table, child[:]))
		own, ownErr := s.m.Get(key(table, list[:]))
		if err := cmp.Or(err, ownErr); err != nil {
			return false, err
		}
		if len(of) > 0 && own == nil {
			s.m.Set(key(table, list[:]), of)
			grew = true
		}
	}
	return grew, nil
}

func (s *search) noteChunks(ctx context.Context, id digest.ID) error {
	row, err := s.census.store.Row(ctx, content(id))
	if row == nil || row.Gone != nil || row.Flaw != nil {
		return err
	}
	s.m.Set(key(sharerTable, id[:]), []byte{1})
	for _, e := range row.Extents {
		before, err := s.m.Get(key(chunkTable, e.Pack[:]))
		if err != nil {
			return err
		}
		set := readChunkSet(codec.NewReader(before))
		set.add(use{Extent: e})
		s.m.Set(key(chunkTable, e.Pack[:]), set.encode())
	}
	for i := 0; i < len(row.Children) && err == nil; i++ {
		err = s.noteChunks(ctx, row.Children[i].ID)
	}
	return err
}

func (s *search) matchChunks(row store.Row) error {
	if s.meter.add(1); row.Children != nil {
		s.m.Set(key(parentTable, row.ID[:]), childIDs(row))
	}
	for _, e := range row.Extents {
		set, err := s.m.Get(key(chunkTable, e.Pack[:]))
		if err != nil {
			return err
		}
		for i := range (use{Extent: e}).ordinals {
			if i < len(set) && set[i] == 1 {
				s.m.Set(key(sharerTable, row.ID[:]), []byte{1})
				return nil
			}
		}
	}
	return nil
}

func (s *search) listOthers(ctx context.Context) error {
	s.meter.begin("listing copies")
	return s.eachObject(ctx, tree.Range{}, func(in *counted, o repo.Object) error {
		id := o.Grave()
		if s.asked(in, o.Path) {
			return nil
		}
		if there, err := s.m.Get(key(targetTable, id[:])); len(there) > 0 {
			return s.list(&s.out.Copies, 'c', in, o.Path, s.AllCopies)
		} else if there != nil || err != nil {
			return err
		}
		if shares, err := s.m.Has(key(sharerTable, id[:])); !shares {
			return err
		}
		return s.list(&s.out.Sharers, 's', in, o.Path, false)
	})
}
