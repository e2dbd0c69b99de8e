package store

import (
	"context"
	"time"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/pack"
)

const (
	// maxInline is the most bytes that a draft publishes through the database.
	// More goes straight to a pack: a second fsync is then the smaller cost.
	maxInline = 1 << 20
	// maxPending is the most that a draft holds in memory before it is flushed.
	maxPending = 16 << 20
	// rowOverhead is what a pending row is reckoned to take beside its bytes.
	rowOverhead = 256
)

// Draft gathers new nodes and contents. Nothing of it is visible until a
// transaction that was given to Publish commits. The caller must Close it.
// It is not safe for concurrent use.
type Draft struct {
	s       Store
	rows    []pendingRow
	nodes   map[digest.ID][]byte // the pending nodes
	size    int                  // of rows and samples
	open    *newPack
	packs   map[digest.Token]*heldPack // all that it has written or matched
	flushes int
	lease   lease
	others  []*Draft // whose nodes it can read
	objects []string // the plain objects that it has written
	offered bool     // Publish has been called, so they may be in use
}

// pendingRow is a node's or content's row that is not in the database yet.
type pendingRow struct {
	table keyspace.Table
	id    digest.ID
	location
}

// heldPack is a pack as the draft knows it.
type heldPack struct {
	row     packRow  // as it must still be, or is to become once published
	samples [][]byte // keys for the sampled index, if the pack is the draft's own
}

// newPack is the pack being written.
type newPack struct {
	id     digest.Token
	object bucket.Writer
	*pack.Writer
}

// NewDraft starts an empty draft.
func (s Store) NewDraft() *Draft { return &Draft{s: s} }

// Node returns a node of the draft or of the store.
func (d *Draft) Node(ctx context.Context, id digest.ID) ([]byte, error) {
	if data, ok := d.nodes[id]; ok {
		return data, nil
	}
	for _, other := range d.others {
		if data, ok := other.nodes[id]; ok {
			return data, nil
		}
	}
	return d.s.Node(ctx, id)
}

// Nodes implements tree.BulkSource, for the nodes of the store.
func (d *Draft) Nodes(ctx context.Context, ids []digest.ID, got func(digest.ID, []byte)) {
	d.s.Nodes(ctx, ids, got)
}

// See lets d read the nodes of a draft that is to be published with it.
func (d *Draft) See(other *Draft) { d.others = append(d.others, other) }

// PutNode adds a tree node whose SHA-256 is id, and keeps data.
func (d *Draft) PutNode(ctx context.Context, id digest.ID, data []byte) error {
	if d.nodes[id] != nil {
		return nil
	}
	if d.nodes == nil {
		d.nodes = map[digest.ID][]byte{}
	}
	d.nodes[id] = data
	return d.add(ctx, pendingRow{keyspace.Nodes, id, location{inline: data}})
}

func (r pendingRow) footprint() int {
	return rowOverhead + len(r.inline) + 48*(len(r.extents)+len(r.children))
}

func (d *Draft) add(ctx context.Context, row pendingRow) error {
	d.rows = append(d.rows, row)
	if d.size += row.footprint(); d.size > maxPending {
		return d.flush(ctx)
	}
	return nil
}

// Savepoint returns a function that forgets what has been added since. What a
// large draft has flushed by then is left to collection.
func (d *Draft) Savepoint() (rollback func()) {
	keep, flushes := len(d.rows), d.flushes
	return func() {
		if flushes != d.flushes {
			keep = 0
		}
		for _, row := range d.rows[keep:] {
			d.size -= row.footprint()
			delete(d.nodes, row.id)
		}
		d.rows = d.rows[:keep]
	}
}

// Finish makes the draft's bulk durable in packs, which leaves Publish only
// rows to write. It must be called after the last addition.
func (d *Draft) Finish(ctx context.Context) error {
	if d.size > maxInline {
		if err := d.packInline(ctx); err != nil {
			return err
		}
	}
	return d.closePack()
}

// flush publishes the pending rows on their own, to free their memory. The
// lease keeps them until the draft is closed.
func (d *Draft) flush(ctx context.Context) error {
	if err := d.Finish(ctx); err != nil {
		return err
	}
	err := d.shielded(ctx, func(tx *kv.Txn) error {
		d.reprieve(tx) // even with no collection running: the next will not find them by marking
		return d.publishRows(ctx, tx)
	})
	if err != nil {
		return err
	}
	for _, row := range d.rows {
		for _, e := range row.extents {
			d.packs[e.pack].samples = nil
		}
	}
	d.rows, d.nodes, d.size = nil, nil, 0
	d.flushes++
	return nil
}

// packInline moves the bytes that pending rows hold into packs.
func (d *Draft) packInline(ctx context.Context) error {
	for i, row := range d.rows {
		if row.inline == nil {
			continue
		}
		// Nodes are mostly hashes and are read often: they are not compressed.
		id, isContent := row.id, row.table == keyspace.Manifests
		if isContent {
			id = digest.Of(row.inline)
		}
		e, err := d.putChunk(ctx, id, row.inline, isContent)
		if err != nil {
			return err
		}
		d.rows[i].location = location{extents: []extent{e}}
	}
	return nil
}

// putChunk writes a chunk to the open pack, and starts one if need be.
func (d *Draft) putChunk(ctx context.Context, id digest.ID, data []byte, compress bool) (extent, error) {
	if d.open == nil || d.open.Full() {
		if err := d.nextPack(ctx); err != nil {
			return extent{}, err
		}
	}
	ordinal, err := d.open.Add(id, data, compress)
	return extent{d.open.id, ordinal, 1, int64(len(data))}, err
}

// nextPack starts a pack. Its row and lease are durable first, so that whoever
// clears up after a crash knows the object for ours.
func (d *Draft) nextPack(ctx context.Context) error {
	if err := d.closePack(); err != nil {
		return err
	}
	id := digest.NewToken()
	row := packRow{state: packWriting, since: time.Now(), object: id}
	err := kv.Swap(ctx, d.s.db, func(tx *kv.Txn) error {
		_, err := d.s.row(ctx, tx) // which a deleted repository's loses
		tx.Put(d.s.key(keyspace.Packs, id[:]), row.encode())
		d.s.claim(tx, &d.lease, id, true)
		return err
	})
	if err != nil {
		return err
	}
	object, err := d.s.home.Packs.Create(ctx, d.s.objectKey(id), bucket.Replace)
	if err != nil {
		return err
	}
	d.open = &newPack{id, object, pack.NewWriter(d.s.id, id, object)}
	d.know(id, row)
	return nil
}

func (d *Draft) know(id digest.Token, row packRow) {
	if d.packs == nil {
		d.packs = map[digest.Token]*heldPack{}
	}
	if d.packs[id] == nil {
		d.packs[id] = &heldPack{row: row}
	}
}

func (d *Draft) closePack() (err error) {
	if d.open == nil {
		return nil
	}
	row := &d.packs[d.open.id].row
	if row.footerOffset, row.footerLength, err = d.open.Finish(); err != nil {
		return err
	}
	row.chunks, row.size = d.open.Index().Present()
	if err := d.open.object.Commit(); err != nil {
		return err
	}
	d.open = nil
	return nil
}

// Close ends the draft's lease and removes the packs that it wrote in vain.
// What it cannot remove now, Sweep will.
func (d *Draft) Close(ctx context.Context) {
	if d.open != nil {
		d.open.object.Abort()
		d.open = nil
	}
	if !d.offered {
		d.s.RemoveObjects(ctx, d.objects)
	}
	if d.objects = nil; d.lease.packs == nil {
		return
	}
	if err := d.s.release(context.WithoutCancel(ctx), &d.lease); err != nil {
		d.s.log.Warn("could not release a writer's packs; they will be swept later", "error", err)
	}
	d.lease = lease{}
}
