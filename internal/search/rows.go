package search

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
)

// A key is a lane, the token of a store, one of these bytes, and the fields named here. Forks share a
// store, and so all its rows. Only this package reads them, and no later release needs to.
const (
	cursorRow   = 'a' // nothing: how far the lane has come
	segmentRow  = 'b' // segment
	runsRow     = 'c' // segment
	pageRow     = 'd' // segment, page
	postingsRow = 'e' // segment, high byte of a feature
	eventRow    = 'f' // kind, path, a zero byte, inverted commit

	// These are in the lane of names.
	countRow  = 'g' // nothing: how many commits have numbers
	commitRow = 'h' // commit
	graphRow  = 'i' // page of commits
	tipRow    = 'j' // chain
	printRow  = 'k' // fingerprint of a commit
	numberRow = 'l' // repository token, commit id
	stateRow  = 'm' // repository token

	// These are in the lane of contents.
	erasureRow = 'n' // nothing: the store's last when the lane began
	summaryRow = 'o' // key of a sketch
	setsRow    = 'p' // key of a sketch
	sampleRow  = 'q' // hash, path
	versionRow = 'r' // path, a zero byte, inverted commit
)

var layoutKey, stampKey = []byte("#layout"), []byte("#stamp")

// lane is one of two passes over the commits. Names takes only trees, and so never waits for files to be read.
type lane byte

const names, contents lane = 'n', 'c'

// area is the rows of one lane for one store.
type area struct {
	lane  lane
	store digest.Token
}

func (a area) key(table byte, fields ...[]byte) []byte {
	key := append(append(append(make([]byte, 0, 96), byte(a.lane)), a.store[:]...), table)
	for _, field := range fields {
		key = append(key, field...)
	}
	return key
}

func (a area) all() kv.Range { return kv.Prefix(append([]byte{byte(a.lane)}, a.store[:]...)) }

func (a area) in(l lane) area { return area{l, a.store} }

func ordinal(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

// errBroken is the cause of an error that only a new index mends.
var errBroken = errors.New("the search index is damaged")

// tx is reads of the index, and writes that are yet to be committed. After its first failure it finds no
// more rows, and err has the cause: edition.commit and edition.read return that in place of any result.
type tx struct {
	ctx  context.Context
	rows kv.Reader
	err  error

	written []kv.Pair
	cleared []kv.Range
	size    int
	// noted has the writes that get is to see. Scans see none.
	noted map[string][]byte
}

func newTx(ctx context.Context, from kv.Reader) *tx {
	return &tx{ctx: ctx, rows: from, noted: map[string][]byte{}}
}

func (t *tx) forget() {
	t.written, t.cleared, t.size = nil, nil, 0
	clear(t.noted)
}

// fail takes an error of the index's own database, or nil.
func (t *tx) fail(err error) {
	switch {
	case t.err != nil:
	case fault.KindOf(err) == fault.Damaged || errors.Is(err, fs.ErrNotExist):
		t.err = fmt.Errorf("%w: %w", errBroken, err)
	default:
		t.err = err
	}
}

func (t *tx) get(key []byte) []byte {
	value, isNoted := t.noted[string(key)]
	if t.fail(t.ctx.Err()); isNoted || t.err != nil {
		return value
	}
	value, err := t.rows.Get(t.ctx, key)
	t.fail(err)
	return value
}

// decode has read take a row apart, and reports whether there is one.
func (t *tx) decode(value []byte, read func(*codec.Reader)) bool {
	if value == nil {
		return false
	}
	r := codec.NewReader(value)
	read(r)
	t.fail(r.Done("a row of the search index"))
	return t.err == nil
}

func (t *tx) read(key []byte, read func(*codec.Reader)) bool { return t.decode(t.get(key), read) }

// must is read for a row that another refers to.
func (t *tx) must(key []byte, read func(*codec.Reader)) {
	if !t.read(key, read) {
		t.fail(fault.New(fault.Damaged, "the row %q is missing", key))
	}
}

// number returns that of a row which has nothing else, or 0.
func (t *tx) number(key []byte) (n int) {
	t.read(key, func(r *codec.Reader) { n = int(r.Uint()) })
	return n
}

func (t *tx) putNumber(key []byte, n int) { t.note(key, binary.AppendUvarint(nil, uint64(n))) }

func (t *tx) put(key, value []byte) {
	if value == nil {
		value = []byte{}
	}
	t.written, t.size = append(t.written, kv.Pair{Key: key, Value: value}), t.size+len(key)+len(value)
}

// note is put for a row that may be read before it is committed.
func (t *tx) note(key, value []byte) {
	t.put(key, value)
	t.noted[string(key)] = t.written[len(t.written)-1].Value
}

func (t *tx) clear(a area) { t.cleared = append(t.cleared, a.all()) }

func (t *tx) scan(rows kv.Range) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for row, err := range t.rows.Scan(t.ctx, rows) {
			if t.fail(err); t.err != nil || !yield(row.Key, row.Value) {
				return
			}
		}
	}
}

// under yields the rows that start with a prefix, less that.
func (t *tx) under(prefix []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(rest, value []byte) bool) {
		for key, value := range t.scan(kv.Prefix(prefix)) {
			if !yield(key[len(prefix):], value) {
				return
			}
		}
	}
}

// stores returns those that a lane has rows for.
func (t *tx) stores(l lane) (found []digest.Token) {
	for rest, more := kv.Prefix([]byte{byte(l)}), true; more; {
		more = false
		for key := range t.scan(rest) {
			store := codec.NewReader(key[1:]).Token()
			found, rest.Lo, more = append(found, store), area{l, store}.all().Hi, true
			break
		}
	}
	return found
}

// atCommit returns the key of a row that one of a path's commits has. The latest comes first.
func atCommit(prefix []byte, path string, commit int) []byte {
	return slices.Concat(prefix, []byte(path), []byte{0}, ordinal(^commit))
}

// commitsOf yields such rows, by the commit.
func (t *tx) commitsOf(prefix []byte, path string) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for rest, value := range t.under(slices.Concat(prefix, []byte(path), []byte{0})) {
			if len(rest) == 4 && !yield(int(^binary.BigEndian.Uint32(rest)), value) { // else it is of a longer path
				return
			}
		}
	}
}

// read runs visit on the index as it is at one moment.
func (e *edition) read(ctx context.Context, visit func(*tx)) error {
	snap, err := e.db.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer snap.Close()
	t := newTx(ctx, snap)
	visit(t)
	return t.err
}
