// Package kvtest is the conformance suite for kv backends.
package kvtest

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/kv"
)

// Run checks a backend against the contract of kv.Store. open returns an empty
// store that the suite need not close.
func Run(t *testing.T, open func(*testing.T) kv.Store) {
	for name, test := range map[string]func(*testing.T, kv.Store){
		"EqualsAModel":                  equalsAModel,
		"EmptyIsNotAbsent":              emptyIsNotAbsent,
		"LargeRows":                     largeRows,
		"TransactionsAreSerial":         transactionsAreSerial,
		"CountsHoldUnderAGuardedKey":    countsHoldUnderAGuardedKey,
		"ReadsOfSomeRowsAreOfOneMoment": readsOfSomeRowsAreOfOneMoment,
		"OnlyRowsThatAreUsedAreChecked": onlyRowsThatAreUsedAreChecked,
		"RivalsFailAlone":               rivalsFailAlone,
		"ClosedStoreRefuses":            closedStoreRefuses,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

type model map[string]string

func (m model) keysIn(r kv.Range) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m)), func(k string) bool {
		return k < string(r.Lo) || r.Hi != nil && k >= string(r.Hi)
	})
}

func (m model) get(key []byte) []byte {
	if v, ok := m[string(key)]; ok {
		return []byte(v)
	}
	return nil
}

// apply does to m what b should do to a store, and reports whether it may.
func (m model) apply(b *kv.Batch) bool {
	for _, c := range b.Checks {
		if !kv.Same(m.get(c.Key), c.Value) {
			return false
		}
	}
	for _, c := range b.Counts {
		if len(m.keysIn(c.Range)) != c.N {
			return false
		}
	}
	for _, r := range b.Clears {
		for _, k := range m.keysIn(r) {
			delete(m, k)
		}
	}
	for _, w := range b.Writes {
		if delete(m, string(w.Key)); w.Value != nil {
			m[string(w.Key)] = string(w.Value)
		}
	}
	return true
}

func (m model) compare(t *testing.T, db kv.Reader, key []byte, r kv.Range) {
	t.Helper()
	got, err := db.Get(t.Context(), key)
	check.OK(t, err)
	if !kv.Same(got, m.get(key)) {
		t.Fatalf("Get(%q) = %q, want %q", key, got, m.get(key))
	}
	many := [][]byte{key, []byte("absent"), append(r.Lo[:len(r.Lo):len(r.Lo)], 0), key}
	for i, got := range check.Value(db.GetMany(t.Context(), many))(t)[:len(many)] {
		if !kv.Same(got, m.get(many[i])) {
			t.Fatalf("GetMany gave %q = %q, want %q", many[i], got, m.get(many[i]))
		}
	}
	var keys []string
	for row, err := range db.Scan(t.Context(), r) {
		check.OK(t, err)
		if !kv.Same(row.Value, m.get(row.Key)) {
			t.Fatalf("Scan gave %q = %q, want %q", row.Key, row.Value, m.get(row.Key))
		}
		keys = append(keys, string(row.Key))
	}
	if !slices.Equal(keys, m.keysIn(r)) {
		t.Fatalf("Scan(%q) = %q, want %q", r, keys, m.keysIn(r))
	}
}

// history makes random batches over keys that test bytewise order.
type history struct{ *rand.Rand }

func (h history) key() []byte {
	key := []byte{'k'}
	for range h.IntN(4) {
		key = append(key, "\x00aA\xff"[h.IntN(4)])
	}
	return key
}

func (h history) batch(m model) *kv.Batch {
	b := &kv.Batch{Lazy: h.IntN(2) == 0}
	for range h.IntN(3) {
		key := h.key()
		b.Check(key, [][]byte{m.get(key), m.get(key), m.get(key), nil, {}}[h.IntN(5)])
	}
	if r := kv.Prefix(h.key()); h.IntN(4) == 0 {
		b.Counts = append(b.Counts, kv.Count{Range: r, N: len(m.keysIn(r)) + h.IntN(3) - 1})
	}
	if h.IntN(20) == 0 {
		b.Clears = append(b.Clears, kv.Prefix(h.key()))
	}
	for range h.IntN(6) {
		if h.IntN(4) == 0 {
			b.Delete(h.key())
		} else {
			b.Put(h.key(), h.key()[1:])
		}
	}
	return b
}

func equalsAModel(t *testing.T, db kv.Store) {
	h, now := history{rand.New(rand.NewPCG(1, 2))}, model{}
	for range 20 {
		snap, err := db.Snapshot(t.Context())
		check.OK(t, err)
		then := maps.Clone(now)
		for range 50 {
			b := h.batch(now)
			err := db.Apply(t.Context(), b)
			if ok := now.apply(b); ok && err != nil || !ok && !errors.Is(err, kv.ErrConflict) {
				t.Fatalf("Apply(%+v) = %v; should succeed: %v", b, err, ok)
			}
			now.compare(t, db, h.key(), kv.Range{Lo: h.key(), Hi: h.key()})
			then.compare(t, snap, h.key(), kv.Prefix(h.key()))
		}
		snap.Close()
		now.compare(t, db, h.key(), kv.Range{})
	}
}

func emptyIsNotAbsent(t *testing.T, db kv.Store) {
	key := []byte("k")
	var put, expectAbsent kv.Batch
	put.Put(key, nil)
	check.OK(t, db.Apply(t.Context(), &put))
	model{"k": ""}.compare(t, db, key, kv.Range{})
	expectAbsent.Check(key, nil)
	if err := db.Apply(t.Context(), &expectAbsent); !errors.Is(err, kv.ErrConflict) {
		t.Fatalf("an empty value passed for an absent one: %v", err)
	}
}

func largeRows(t *testing.T, db kv.Store) {
	var b kv.Batch
	key, value := slices.Repeat([]byte("k"), 2300), check.Noise(1, 4<<20)
	b.Put(key, value)
	for i := range 20000 {
		b.Put(fmt.Appendf(nil, "row%d", i), key[:100])
	}
	check.OK(t, db.Apply(t.Context(), &b))
	m := model{}
	m.apply(&b)
	m.compare(t, db, key, kv.Range{})
}

// transactionsAreSerial moves money between accounts from many goroutines. No
// snapshot may see a half-made transfer, and no update may be lost.
func transactionsAreSerial(t *testing.T, db kv.Store) {
	const workers, rounds = 8, 60
	add := func(tx *kv.Txn, key string, n int) error {
		value, err := tx.Get(t.Context(), []byte(key))
		old, _ := strconv.Atoi(string(value))
		tx.Put([]byte(key), []byte(strconv.Itoa(old+n)))
		return err
	}
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() {
			for i := range rounds {
				err := kv.Update(t.Context(), db, func(tx *kv.Txn) error {
					total := 0
					for row, err := range tx.Scan(t.Context(), kv.Prefix([]byte("account"))) {
						if err != nil {
							return err
						}
						n, _ := strconv.Atoi(string(row.Value))
						total += n
					}
					if total != 0 {
						return fmt.Errorf("a snapshot's accounts sum to %d", total)
					}
					return errors.Join(add(tx, fmt.Sprint("account", w%3), -i), add(tx, fmt.Sprint("account", i%5), i), add(tx, "transfers", 1))
				})
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	model{"transfers": strconv.Itoa(workers * rounds)}.compare(t, db, []byte("transfers"), kv.Prefix([]byte("t")))
}

// countsHoldUnderAGuardedKey is how a merge shuts out writers to a branch: they
// check one key, and it writes that key if their range is empty.
func countsHoldUnderAGuardedKey(t *testing.T, db kv.Store) {
	for i := range 200 {
		guard, rows := fmt.Appendf(nil, "guard%d", i), fmt.Appendf(nil, "rows%d/", i)
		var write, shut kv.Batch
		write.Check(guard, nil)
		write.Put(rows, nil)
		shut.Counts = []kv.Count{{Range: kv.Prefix(rows)}}
		shut.Put(guard, nil)
		var errs [2]error
		var wg sync.WaitGroup
		for j, b := range []*kv.Batch{&write, &shut} {
			wg.Go(func() { errs[j] = db.Apply(t.Context(), b) })
		}
		wg.Wait()
		if (errs[0] == nil) == (errs[1] == nil) || !errors.Is(errors.Join(errs[:]...), kv.ErrConflict) {
			t.Fatalf("exactly one batch must win; got %v", errs)
		}
	}
}

// readsOfSomeRowsAreOfOneMoment has a writer move a row about, and keep another that says where it is.
func readsOfSomeRowsAreOfOneMoment(t *testing.T, db kv.Store) {
	ctx, pointer, places := t.Context(), []byte("pointer"), [][]byte{[]byte("place0"), []byte("place1")}
	move := func(i int) error {
		return db.Apply(ctx, &kv.Batch{Lazy: true, Writes: []kv.Pair{{Key: pointer, Value: places[i%2]}, {Key: places[i%2], Value: pointer}, {Key: places[1-i%2]}}})
	}
	follow := func(r kv.Reader) error {
		place, err := r.Get(ctx, pointer)
		if err != nil {
			return err
		}
		if row, err := r.Get(ctx, place); row == nil {
			return errors.Join(err, errors.New("a pointer leads nowhere"))
		}
		return nil
	}
	check.OK(t, move(0))
	var all errgroup.Group
	var moved atomic.Bool
	all.Go(func() (err error) {
		defer moved.Store(true)
		for i := 0; i < 400 && err == nil; i++ {
			err = move(i)
		}
		return err
	})
	for range 3 {
		all.Go(func() (err error) {
			for err == nil && !moved.Load() {
				var rows [][]byte
				if rows, err = db.GetMany(ctx, [][]byte{pointer, places[0]}); err == nil && kv.Same(rows[0], places[0]) != (rows[1] != nil) {
					return fmt.Errorf("GetMany gave %q", rows)
				}
				err = errors.Join(err, kv.Peek(ctx, db, [][]byte{pointer}, follow))
			}
			return err
		})
	}
	check.OK(t, all.Wait())
	check.OK(t, kv.Peek(ctx, db, nil, func(r kv.Reader) error {
		rows, err := check.Collect(r.Scan(ctx, kv.Range{}))
		if err == nil {
			check.Equal(t, len(rows), 2)
		}
		return err
	}))
}

func onlyRowsThatAreUsedAreChecked(t *testing.T, db kv.Store) {
	for key, want := range map[string]error{"spare": nil, "used": kv.ErrConflict} {
		tx := check.Value(kv.Begin(t.Context(), db))(t)
		check.OK(t, tx.Prefetch(t.Context(), []byte("used"), []byte(key)))
		check.OK(t, db.Apply(t.Context(), &kv.Batch{Writes: []kv.Pair{{Key: []byte(key), Value: []byte("new")}}}))
		check.Equal(t, tx.WasAbsent([]byte(key)), true)
		check.Equal(t, check.Value(tx.Get(t.Context(), []byte("used")))(t), nil)
		check.Is(t, tx.Commit(t.Context()), want)
		check.OK(t, db.Apply(t.Context(), &kv.Batch{Writes: []kv.Pair{{Key: []byte(key)}}}))
	}
}

// rivalsFailAlone has many batches arrive together, of which several claim each key, and some expect what never was.
func rivalsFailAlone(t *testing.T, db kv.Store) {
	const keys, rivals = 60, 4
	outcomes, want := make([]error, keys*rivals), model{}
	var wg sync.WaitGroup
	for i := range outcomes {
		var b kv.Batch
		key := fmt.Append(nil, "claim", i/rivals)
		if b.Check(key, nil); i%17 == 0 {
			b.Check([]byte("never"), key)
		}
		b.Put(key, fmt.Append(nil, i))
		b.Put(fmt.Append(nil, "trace", i), nil)
		wg.Go(func() { outcomes[i] = db.Apply(t.Context(), &b) })
	}
	wg.Wait()
	for i, err := range outcomes {
		if err == nil && i%17 != 0 {
			want[fmt.Sprint("claim", i/rivals)], want[fmt.Sprint("trace", i)] = strconv.Itoa(i), ""
		} else {
			check.Is(t, err, kv.ErrConflict)
		}
	}
	check.Equal(t, len(want), 2*keys)
	want.compare(t, db, []byte("never"), kv.Range{})
}

func closedStoreRefuses(t *testing.T, db kv.Store) {
	check.OK(t, db.Close())
	_, getErr := db.Get(t.Context(), []byte("k"))
	_, snapErr := db.Snapshot(t.Context())
	var scanErr error
	for _, err := range db.Scan(t.Context(), kv.Range{}) {
		scanErr = err
	}
	for _, err := range []error{getErr, snapErr, scanErr, db.Apply(t.Context(), &kv.Batch{})} {
		if !errors.Is(err, kv.ErrClosed) {
			t.Errorf("got %v, want %v", err, kv.ErrClosed)
		}
	}
}
