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
