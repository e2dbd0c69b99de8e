package store

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"varve.example/varve/internal/chunker"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

const (
	// sampleRate is the share of chunks, as one in so many, that the sampled
	// index lists: one row for every 2 MiB.
	sampleRate = 32
	// maxCandidates is how many packs a stream looks for its chunks in.
	maxCandidates = 32

	// A run is matched chunks that one read of a pack can fetch. Each costs the
	// reader a request, so a window takes a short one only while it has few.
	runGap       = 8 // chunks
	longRun      = 256 << 10
	runsInWindow = 8
)

func isSample(chunk digest.ID) bool { return chunk[digest.Size-1]%sampleRate == 0 }

// sampleKey is the key of a chunk in the sampled index, whose value is the
// token of a pack. A row is a hint: it may be lost, stale or wrong.
func (s Store) sampleKey(chunk digest.ID) []byte { return s.key(keyspace.Samples, chunk[:8]) }

// matcher finds the chunks of a stream in packs that the store has, with no
// index of all chunks: it reads the footers of a few likely packs.
type matcher struct {
	d          *Draft
	hint       Hint
	candidates []*openPack           // the most recently useful first
	present    map[digest.Token]bool // the packs that a cloud was found to have
}

// match sets where each chunk of a window is stored already, if it is and is
// worth using, and leases those packs. offset is the window's in the stream.
func (m *matcher) match(ctx context.Context, chunks []chunk, offset int64, last bool) error {
	if err := m.gather(ctx, chunks, offset, last); err != nil {
		return err
	}
	for i := range chunks {
		m.find(&chunks[i])
	}
	refuseFragments(chunks)
	if err := m.leaseMatches(ctx, chunks); err != nil {
		return err
	}
	return m.confirm(ctx, chunks)
}

// gather considers packs in rising order of promise, since the last considered
// is the first searched: by sample, by previous version, by content id.
func (m *matcher) gather(ctx context.Context, chunks []chunk, offset int64, last bool) error {
	s := m.d.s
	var whole chunkList
	var size int64
	for i := range chunks {
		c := &chunks[i]
		whole.add(c.id)
		size += int64(len(c.data))
		if !c.sampled || m.find(c) {
			continue
		}
		pack, err := s.db.Get(ctx, s.sampleKey(c.id))
		if len(pack) == len(digest.Token{}) {
			err = m.load(ctx, digest.Token(pack))
		}
		if err := ignoreDamage(err); err != nil {
			return err
		}
	}
	at := m.hint.Offset + offset
	err := m.loadContent(ctx, m.hint.Content, at-writeWindow/2, at+size+writeWindow/2)
	if err == nil && offset == 0 && last {
		err = m.loadContent(ctx, Content{whole.id(), size}, 0, size)
	}
	return err
}

// ignoreDamage lets an upload go on past data that it cannot use.
func ignoreDamage(err error) error {
	if kind := fault.KindOf(err); kind == fault.Damaged || kind == fault.Gone {
		return nil
	}
	return err
}

var errEnough = errors.New("enough candidates")

// loadContent considers the packs that hold a stretch of a content, if it exists.
func (m *matcher) loadContent(ctx context.Context, c Content, from, to int64) error {
	seen := map[digest.Token]bool{}
	err := m.d.s.walk(ctx, c, from, to, 0, func(_ Content, page location, from, to int64) error {
		for _, e := range page.extents {
			if from < e.size && to > 0 && !seen[e.pack] {
				if seen[e.pack] = true; len(seen) > maxCandidates/2 {
					return errEnough
				}
				if err := ignoreDamage(m.load(ctx, e.pack)); err != nil {
					return err
				}
			}
			from, to = from-e.size, to-e.size
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return ignoreDamage(err)
}

func (m *matcher) load(ctx context.Context, id digest.Token) error {
	p, err := m.d.s.openPack(ctx, id)
	if err == nil && p.row.matchable() {
		m.consider(p)
	}
	return err
}

// consider makes p the first candidate.
func (m *matcher) consider(p *openPack) {
	m.forget(p.id)
	m.candidates = slices.Insert(m.candidates[:min(len(m.candidates), maxCandidates-1)], 0, p)
}

func (m *matcher) forget(id digest.Token) {
	m.candidates = slices.DeleteFunc(m.candidates, func(p *openPack) bool { return p.id == id })
}

// find looks for c in the candidates.
func (m *matcher) find(c *chunk) bool {
	for i, p := range m.candidates {
		if ordinal, ok := p.Find(c.id); ok {
			if c.in, c.ordinal = p, ordinal; i > 0 {
				m.consider(p)
			}
			return true
		}
	}
	return false
}

// refuseFragments undoes the matches that would cost more to read than they save.
func refuseFragments(chunks []chunk) {
	type run struct {
		pack           digest.Token
		lo, hi, length int
		members        []*chunk
	}
	var runs []*run
	for i := range chunks {
		c := &chunks[i]
		if c.in == nil {
			continue
		}
		at := slices.IndexFunc(runs, func(r *run) bool {
			return r.pack == c.in.id && r.lo-runGap <= c.ordinal && c.ordinal <= r.hi+runGap
		})
		if at < 0 {
			at, runs = len(runs), append(runs, &run{pack: c.in.id, lo: c.ordinal, hi: c.ordinal})
		}
		r := runs[at]
		r.lo, r.hi = min(r.lo, c.ordinal), max(r.hi, c.ordinal)
		r.length, r.members = r.length+len(c.data), append(r.members, c)
	}
	slices.SortStableFunc(runs, func(a, b *run) int { return cmp.Compare(b.length, a.length) })
	for rank, r := range runs {
		if r.length < chunker.Min || rank >= runsInWindow && r.length < longRun {
			for _, c := range r.members {
				c.in = nil
			}
		}
	}
}

// leaseMatches leases the matched packs while the stream still has its own
// copy of the bytes, and undoes the matches in a pack that it cannot lease.
func (m *matcher) leaseMatches(ctx context.Context, chunks []chunk) error {
	d := m.d
	held := map[digest.Token]bool{}
	for i, c := range chunks {
		if c.in == nil {
			continue
		}
		if _, leased := d.lease.packs[c.in.id]; !leased {
			held[c.in.id] = false
			d.know(c.in.id, c.in.row)
		}
		if d.packs[c.in.id].row.version != c.in.row.version { // it was repacked between two looks at it
			chunks[i].in = nil
		}
	}
	if len(held) == 0 {
		return nil
	}
	err := d.s.lazily(ctx, func(tx *kv.Txn) error {
		current, err := d.s.row(ctx, tx)
		for id := range held {
			if err == nil {
				held[id], err = d.hold(ctx, tx, id, current.epoch)
			}
			if held[id] {
				d.s.claim(tx, &d.lease, id, false)
			}
		}
		return err
	})
	for id, ok := range held {
		if !ok {
			m.forget(id)
			delete(d.lease.packs, id)
			delete(d.packs, id)
		}
	}
	for i, c := range chunks {
		if c.in != nil && d.packs[c.in.id] == nil {
			chunks[i].in = nil
		}
	}
	return err
}

// DropHints removes the rows of the sampled index that point at no pack. known says
// of a pack that it is there, and spares a look at the database.
func (s Store) DropHints(ctx context.Context, known func(digest.Token) (bool, error)) error {
	stale := kv.Batch{Lazy: true}
	for row, err := range kv.Paged(ctx, s.db, keyspace.Samples.Prefix(s.id[:])) {
		id, there := codec.NewReader(row.Value).Token(), false
		if err == nil {
			there, err = known(id)
		}
		if err == nil && !there {
			if there, err = s.HasPack(ctx, id); !there {
				stale.Delete(row.Key)
			}
		}
		if err == nil && len(stale.Writes) == kv.ManyKeys {
			err, stale = s.db.Apply(ctx, &stale), kv.Batch{Lazy: true}
		}
		if err != nil {
			return err
		}
	}
	return s.db.Apply(ctx, &stale)
}
