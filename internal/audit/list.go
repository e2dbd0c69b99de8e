package audit

import (
	"bytes"
	"context"
	"encoding/hex"
	"iter"
	"time"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// A page ends early once it has looked at this many events, or holds this many bytes.
const (
	maxExamined  = 100_000
	maxPageBytes = 8 << 20
)

// Query selects events. Its zero fields select all.
type Query struct {
	User, Repository, Operation string
	NoWrites, NoRefusals        bool
	Since, Until                time.Time // both inclusive
	After                       string    // from the previous page
	Limit                       int
}

func (q *Query) selects(e *Event) bool {
	is := func(want, have string) bool { return want == "" || want == have }
	return is(q.User, e.User) && is(q.Repository, e.Repository) && is(q.Operation, e.Operation)
}

// positions returns the range that the query covers, without table and class.
func (q *Query) positions() (kv.Range, error) {
	r := kv.Range{Hi: []byte{0xff}}
	if !q.Since.IsZero() {
		r.Hi = kv.Prefix(keyspace.NewestFirst(q.Since)).Hi
	}
	if !q.Until.IsZero() {
		r.Lo = keyspace.NewestFirst(q.Until)
	}
	after, err := hex.DecodeString(q.After)
	if err != nil || q.After != "" && len(after) != positionSize {
		return r, fault.New(fault.Invalid, "invalid after %.80q: it must be the next_offset of a page of the audit log", q.After)
	}
	if after = append(after, 0); q.After != "" && bytes.Compare(after, r.Lo) > 0 {
		r.Lo = after
	}
	return r, nil
}

// List returns a page of events, newest first, and the After of the next page if
// there is one. A page may be short or empty although more follow.
func (l *Log) List(ctx context.Context, q Query) (page []Event, next string, err error) {
	positions, err := q.positions()
	if err != nil || bytes.Compare(positions.Lo, positions.Hi) >= 0 {
		return nil, "", err
	}
	snap, err := l.db.Snapshot(ctx)
	if err != nil {
		return nil, "", err
	}
	defer snap.Close()
	var rows iter.Seq2[kv.Pair, error] = func(func(kv.Pair, error) bool) {}
	for class := range eighths {
		if class == refusals && !q.NoRefusals || class != refusals && !q.NoWrites {
			rows = interleave(rows, snap.Scan(ctx, kv.Range{Lo: keyspace.Audit.Key([]byte{class}, positions.Lo), Hi: keyspace.Audit.Key([]byte{class}, positions.Hi)}))
		}
	}
	var last []byte
	examined, size := 0, 0
	for row, err := range rows {
		if err != nil {
			return nil, "", err
		}
		e, err := decode(row)
		if err != nil {
			return nil, "", err
		}
		selected := q.selects(&e)
		if examined++; examined > maxExamined || selected && (len(page) == q.Limit || size > maxPageBytes) {
			return page, hex.EncodeToString(last), nil
		}
		if last = row.Key[2:]; selected {
			page, size = append(page, e), size+len(row.Value)
		}
	}
	return page, "", nil
}

// interleave yields the rows of two streams by position.
func interleave(a, b iter.Seq2[kv.Pair, error]) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		next, stop := iter.Pull2(b)
		defer stop()
		other, otherErr, ok := next()
		for row, err := range a {
			for ; ok && err == nil && (otherErr != nil || bytes.Compare(other.Key[2:], row.Key[2:]) < 0); other, otherErr, ok = next() {
				if !yield(other, otherErr) {
					return
				}
			}
			if !yield(row, err) {
				return
			}
		}
		for ok && yield(other, otherErr) {
			other, otherErr, ok = next()
		}
	}
}
