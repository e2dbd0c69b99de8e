package audit

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/time/rate"

	"varve.example/varve/internal/call"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/kv"
)

// Limits on refusals, which anyone can cause.
const (
	refusalsPerSecond = 50
	refusalBurst      = 2000
	maxRefusedTargets = 10
)

// Log is the audit log in a database.
type Log struct {
	db  kv.Store
	log *slog.Logger
	// Strangers have an allowance of their own, or they could hide a user's refusals.
	users, strangers allowance
}

type allowance struct {
	*rate.Limiter
	missed atomic.Int64
}

// NewLog returns the audit log in db.
func NewLog(db kv.Store, log *slog.Logger) *Log {
	l := &Log{db: db, log: log}
	l.users.Limiter, l.strangers.Limiter = rate.NewLimiter(refusalsPerSecond, refusalBurst), rate.NewLimiter(refusalsPerSecond, refusalBurst)
	return l
}

// Note records the event of ctx in db, for a deed that has no batch of its own.
func Note(ctx context.Context, db kv.Store) error {
	return kv.Swap(ctx, db, func(tx *kv.Txn) error {
		Record(ctx, tx, digest.ID{})
		return nil
	})
}

// Note is the function of that name, for the log's database.
func (l *Log) Note(ctx context.Context) error { return Note(ctx, l.db) }

// Refuse records that the request of ctx was refused, and why. It does not wait
// for the disk. Past a rate it only counts, and the next event has the count.
func (l *Log) Refuse(ctx context.Context, e Event, reason error) {
	by, a := call.From(ctx), &l.users
	if by.User == "" {
		a = &l.strangers
	}
	if !a.Allow() {
		a.missed.Add(1)
		return
	}
	e.Detail = fmt.Sprintf("%.400s", reason)
	if more := len(e.Targets) - maxRefusedTargets; more > 0 {
		e.Targets, e.Detail = e.Targets[:maxRefusedTargets], fmt.Sprintf("%s (with %s)", e.Detail, english.Plural(more, "more target", ""))
	}
	if missed := a.missed.Swap(0); missed > 0 {
		e.Detail += fmt.Sprintf(" (%s before this one came too fast to be recorded)", english.Plural(int(missed), "refusal", ""))
	}
	b := kv.Batch{Lazy: true}
	b.Put(newKey(refusals), e.encode(by, digest.ID{}))
	if err := l.db.Apply(context.WithoutCancel(ctx), &b); err != nil {
		l.log.WarnContext(ctx, "could not record a refusal in the audit log", "operation", e.Operation, "user", by.User, "error", err)
	}
}
