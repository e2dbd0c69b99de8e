package lake

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/journal"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

const (
	// leaseBeats is how many beats may be missed before another server leads.
	leaseBeats = 4
	// failingBeats is how long a leader goes on failing to ship before it lets
	// another try, whose way to the bucket may be sound.
	failingBeats = 60
)

// leader chooses one server of a shared database to ship and to sweep. That only
// spares work, so two who both believe that they lead do no harm.
//
// The leader rewrites one row at each beat, and the others take over once they have
// seen it stand still. No two clocks are ever compared.
type leader struct {
	db      kv.Store
	journal *journal.Journal
	every   time.Duration
	log     *slog.Logger
	id      digest.Token
	until   atomic.Pointer[time.Time]

	// These are for the one goroutine that beats.
	beats, failing int64
	seen           []byte
	seenSince      time.Time
	leading        bool
}

// leaderRow also tells the other servers how shipping is going:
//
//	token of the server | uint beat | uint backlog | fenced (1 byte) | bytes trouble
type leaderRow struct {
	server        digest.Token
	beat, backlog int64
	fenced        bool
	trouble       string
}

func (row leaderRow) encode() []byte {
	var w codec.Writer
	w.Token(row.server)
	w.Uint(row.beat)
	w.Uint(row.backlog)
	w.Bool(row.fenced)
	w.Text(row.trouble)
	return w
}

func decodeLeader(stored []byte) (leaderRow, error) {
	r := codec.NewReader(stored)
	row := leaderRow{r.Token(), r.Uint(), r.Uint(), r.Bool(), r.Text()}
	return row, r.Done("the leader's row")
}

func newLeader(db kv.Store, j *journal.Journal, every time.Duration, log *slog.Logger) *leader {
	l := &leader{db: db, journal: j, every: every, log: log, id: digest.NewToken()}
	l.until.Store(&time.Time{})
	return l
}

func (l *leader) leads() bool { return time.Now().Before(*l.until.Load()) }

func (l *leader) run(ctx context.Context) {
	for tick := time.Tick(l.every); ; {
		select {
		case <-tick:
			l.beat(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// beat renews the lease, takes it, or follows. If the database fails, a lease runs out.
func (l *leader) beat(ctx context.Context) {
	start, lease := time.Now(), leaseBeats*l.every
	row, err := l.db.Get(ctx, keyspace.Leader.Key())
	if err != nil {
		l.seen = nil // nobody could beat meanwhile
		return
	}
	if !bytes.Equal(row, l.seen) {
		l.seen, l.seenSince = row, time.Now()
	}
	ours := bytes.HasPrefix(row, l.id[:])
	if row != nil && !ours && time.Since(l.seenSince) < lease {
		l.follow(row)
		return
	}
	status := l.journal.Status()
	fenced := errors.Is(status.Trouble, journal.ErrFenced)
	if l.failing++; status.Trouble == nil || fenced {
		l.failing = 0
	}
	if l.failing %= failingBeats + 2*leaseBeats; l.failing > failingBeats {
		return
	}
	l.beats++
	next := leaderRow{server: l.id, beat: l.beats, backlog: max(status.Backlog, 0), fenced: fenced}
	if status.Trouble != nil {
		next.trouble = fmt.Sprintf("%.500s", status.Trouble)
	}
	if l.replace(ctx, row, next.encode()) {
		until := start.Add(lease)
		if l.until.Store(&until); !l.leading {
			l.log.Info("this server now ships to the bucket and does the background work")
		}
		l.leading = true
	}
}

func (l *leader) replace(ctx context.Context, old, row []byte) bool {
	key := keyspace.Leader.Key()
	return l.db.Apply(ctx, &kv.Batch{Checks: []kv.Pair{{Key: key, Value: old}}, Writes: []kv.Pair{{Key: key, Value: row}}}) == nil
}

func (l *leader) follow(stored []byte) {
	l.until.Store(&time.Time{})
	l.leading, l.failing = false, 0
	row, err := decodeLeader(stored)
	if err != nil { // it says nothing of shipping, and is replaced once it has stood still
		return
	}
	var trouble error
	if row.fenced {
		trouble = journal.ErrFenced
	} else if row.trouble != "" {
		trouble = fault.New(fault.Unavailable, "%s", row.trouble)
	}
	l.journal.Follow(row.backlog, trouble)
}

// resign lets another server take over at once.
func (l *leader) resign(ctx context.Context) {
	if row, _ := l.db.Get(ctx, keyspace.Leader.Key()); bytes.HasPrefix(row, l.id[:]) { // else the lease runs out
		l.replace(ctx, row, nil)
	}
}
