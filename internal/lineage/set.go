package lineage

import (
	"context"
	"slices"
	"strings"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
)

// maxRecords is the most in one version, maxSetBytes their size, and readAtOnce how many are read together.
const maxRecords, maxSetBytes, readAtOnce = 20_000, 64 << 20, 64

// Set is the records of one version.
type Set struct {
	Records []*Record // by their files
	flaws   []flaw    // the others
	outputs []made    // in order
}

// flaw is why a record cannot be read.
type flaw struct {
	file string
	error
}

func (f flaw) output() string { return strings.TrimSuffix(f.file[len(Folder):], ".yaml") }

type made struct {
	path string // bare, and then a slash
	by   *Record
}

// named returns the commit of an id, or nil.
func named(ctx context.Context, r *repo.Repo, text string) (*repo.Commit, error) {
	if id, is := digest.Parse(text); is {
		return r.LookUp(ctx, id)
	}
	return nil, nil
}

// IsFlaw reports whether an error in reading a record is its own, and will be the same the next time.
func IsFlaw(err error) bool {
	return slices.Contains([]fault.Kind{fault.Invalid, fault.TooLarge, fault.Gone}, fault.KindOf(err))
}

// Read returns the record that an object has.
func Read(ctx context.Context, r *repo.Repo, o repo.Object) (*Record, error) {
	data, err := r.ReadSmall(ctx, o, MaxRecord)
	if err != nil {
		return nil, err
	}
	return Parse(o.Path, data)
}

// parsed has records by their paths and identities, so that many versions cost little more than one.
type parsed map[string]*Record

func (known parsed) load(ctx context.Context, r *repo.Repo, tree repo.Tree) (*Set, error) {
	s, size := &Set{}, int64(0)
	var unknown []repo.Object
	err := loop.Over(tree.Scan(ctx, Folder), func(o repo.Object) error {
		switch record := known[o.Path+o.Identity()]; {
		case !IsRecord(o.Path):
			return nil
		case record != nil:
			s.Records = append(s.Records, record)
		case o.Size > MaxRecord:
			s.flaws = append(s.flaws, flaw{o.Path, invalid("the record %s has more than %d KiB; delete it", o.Path, MaxRecord>>10)})
		default:
			unknown, size = append(unknown, o), size+o.Size
		}
		if len(s.Records)+len(s.flaws)+len(unknown) > maxRecords || size > maxSetBytes {
			return fault.New(fault.TooLarge, "%s may have %d records, of %d MiB in all", Folder, maxRecords, maxSetBytes>>20)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for some := range slices.Chunk(unknown, readAtOnce) {
		texts, why := r.ReadEach(ctx, some)
		for i, o := range some {
			var record *Record
			if err = why[i]; err == nil {
				record, err = Parse(o.Path, texts[i])
			}
			switch {
			case err == nil:
				known[o.Path+o.Identity()], s.Records = record, append(s.Records, record)
			case IsFlaw(err):
				s.flaws = append(s.flaws, flaw{o.Path, err})
			default:
				return nil, err
			}
		}
	}
	s.index()
	return s, nil
}

func (s *Set) index() {
	slices.SortFunc(s.Records, func(a, b *Record) int { return strings.Compare(a.File, b.File) })
	for _, r := range s.Records {
		for _, out := range r.Outputs {
			s.outputs = append(s.outputs, made{Bare(out.Path) + "/", r})
		}
	}
	slices.SortStableFunc(s.outputs, func(a, b made) int { return strings.Compare(a.path, b.path) })
}

// Makers returns the records with an output that overlaps a path.
func (s *Set) Makers(path string) (found []*Record) {
	seen := map[*Record]bool{}
	collect := func(start string, fits func(own, start string) bool) {
		at, _ := slices.BinarySearchFunc(s.outputs, start, func(m made, start string) int { return strings.Compare(m.path, start) })
		for ; at < len(s.outputs) && fits(s.outputs[at].path, start); at++ {
			if by := s.outputs[at].by; !seen[by] {
				seen[by], found = true, append(found, by)
			}
		}
	}
	folder := strings.TrimPrefix(Bare(path)+"/", "/")
	for end := range len(folder) - 1 {
		if folder[end] == '/' {
			collect(folder[:end+1], func(own, above string) bool { return own == above })
		}
	}
	collect(folder, strings.HasPrefix)
	return found
}

// feeders returns the records that make what an input follows.
func (s *Set) feeders(in wire.Input) []*Record {
	if !in.IsOwn() || in.Fixed {
		return nil
	}
	return slices.DeleteFunc(s.Makers(in.Path), func(r *Record) bool {
		return !slices.ContainsFunc(r.Outputs, func(out wire.Output) bool { return in.Reads(out.Path) })
	})
}

// Order returns some records and all that they need, each after those. It refuses a cycle.
func (s *Set) Order(wanted []*Record) (order []*Record, _ error) {
	done := map[*Record]bool{} // false while it is on the way
	var way []*Record
	var visit func(r *Record) error
	visit = func(r *Record) error {
		if ended, seen := done[r]; ended {
			return nil
		} else if seen {
			return cycle(way[slices.Index(way, r):])
		}
		done[r], way = false, append(way, r)
		for _, in := range r.Inputs {
			for _, feeder := range s.feeders(in) {
				if err := visit(feeder); err != nil {
					return err
				}
			}
		}
		done[r], way, order = true, way[:len(way)-1], append(order, r)
		return nil
	}
	for _, r := range wanted {
		if err := visit(r); err != nil {
			return nil, err
		}
	}
	return order, nil
}

func cycle(way []*Record) error {
	var names []string
	for _, r := range append(way[1:len(way):len(way)], way[0]) {
		names = append(names, r.Name())
	}
	return invalid("there is a cycle: %s needs %.2000s", way[0].Name(), strings.Join(names, ", which needs "))
}

// With returns the set with a step, and the records that this replaces: its own earlier one, and those all of whose outputs it makes.
func (s *Set) With(step wire.Step) (next *Set, own *Record, replaced []*Record) {
	own = &Record{step, wire.RecordOf(step.Name())}
	next = &Set{Records: []*Record{own}}
	for _, r := range s.Records {
		spared := func(old wire.Output) bool {
			return !slices.ContainsFunc(step.Outputs, func(out wire.Output) bool { return wire.Covers(out.Path, old.Path) })
		}
		if r.File == own.File || !slices.ContainsFunc(r.Outputs, spared) {
			replaced = append(replaced, r)
		} else {
			next.Records = append(next.Records, r)
		}
	}
	next.index()
	return next, own, replaced
}

// Admit returns why a step cannot join the set, or nil.
func (s *Set) Admit(step wire.Step) error {
	if err := Check(&step); err != nil {
		return err
	}
	next, own, _ := s.With(step)
	for _, out := range step.Outputs {
		for _, other := range next.Makers(out.Path) {
			if other != own {
				return fault.New(fault.Conflict, "%s overlaps an output of the step that makes %s; if that one is obsolete, delete %s", out.Path, other.Name(), other.File)
			}
		}
	}
	_, err := next.Order([]*Record{own})
	return err
}
