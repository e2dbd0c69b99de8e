// Package audit is the record of who changed what, and of who was refused.
//
// The event of a write rides in the write's context, and is stored in the same
// batch as the write. The log therefore has exactly the writes that took effect,
// and costs no fsync of its own. Events are kept in classes, so that a flood of
// one kind cannot push the others out of the log.
package audit

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"varve.example/varve/internal/call"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

const (
	// maxText is the most bytes kept of one field. It has room for any valid path.
	maxText = 2048
	// maxEvent is the size past which an event's further targets are only counted.
	maxEvent = 128 << 10
)

// Event is a write or a refusal. Its key is
//
//	class (1 byte) | 2⁶³ − 1 − time (8 bytes) | random (4 bytes)
//
// and its row
//
//	bytes of each of: user, key id, address, protocol, request id, operation,
//	repository, ref, detail, id of the commit or nothing | bytes of each target
type Event struct {
	Operation  string
	Repository string
	Ref        string
	Targets    []string
	Detail     string

	// The log fills in the rest.
	Time                                      time.Time
	Refused                                   bool
	User, KeyID, Address, Protocol, RequestID string
	Commit                                    digest.ID
}

// The classes of event.
const (
	objects  = 'o' // writes to objects
	history  = 'h' // other writes to a repository
	access   = 'a' // writes to anything else
	refusals = 'r'
)

// eighths is each class's share of the log's size.
var eighths = map[byte]int64{objects: 4, history: 2, access: 1, refusals: 1}

func (e *Event) class() byte {
	switch {
	case e.Repository == "":
		return access
	case strings.HasSuffix(e.Operation, "-object"):
		return objects
	}
	return history
}

// A position is the end of a key, from its time on. It orders the events of all classes.
const positionSize = 12

func newKey(class byte) []byte {
	return keyspace.Audit.Key([]byte{class}, binary.BigEndian.AppendUint32(keyspace.NewestFirst(time.Now()), rand.Uint32()))
}

func (e *Event) encode(by *call.Info, commit digest.ID) []byte {
	var address string
	if by.Address.IsValid() {
		address = by.Address.String()
	}
	w := make(codec.Writer, 0, 192)
	for _, field := range []string{by.User, by.KeyID, address, by.Protocol, by.ID, e.Operation, e.Repository, e.Ref, e.Detail} {
		w.Text(clip(field))
	}
	if commit.IsZero() {
		w.Bytes(nil)
	} else {
		w.Bytes(commit[:])
	}
	for i, target := range e.Targets {
		if len(w) > maxEvent {
			w.Text(fmt.Sprintf("… and %d more", len(e.Targets)-i))
			break
		}
		w.Text(clip(target))
	}
	return w
}

func clip(text string) string {
	if len(text) > maxText {
		return strings.ToValidUTF8(text[:maxText], "") + "…"
	}
	return text
}

func decode(row kv.Pair) (e Event, _ error) {
	if len(row.Key) != 2+positionSize || row.Key[2] > math.MaxInt8 {
		return e, fault.New(fault.Damaged, "the key %x in the audit log is damaged", row.Key)
	}
	e.Refused = row.Key[1] == refusals
	e.Time = keyspace.TimeOf(row.Key[2:])
	r := codec.NewReader(row.Value)
	for _, field := range []*string{&e.User, &e.KeyID, &e.Address, &e.Protocol, &e.RequestID, &e.Operation, &e.Repository, &e.Ref, &e.Detail} {
		*field = r.Text()
	}
	if commit := r.Bytes(); len(commit) == digest.Size {
		e.Commit = digest.ID(commit)
	} else if len(commit) > 0 {
		r.Fail("its commit is no id")
	}
	for r.More() {
		e.Targets = append(e.Targets, r.Text())
	}
	return e, r.Done("an event of the audit log")
}

type riderKey struct{}

type rider struct {
	Event
	by *call.Info
}

// With returns the context for the write that e describes.
func With(ctx context.Context, e Event) context.Context {
	return context.WithValue(ctx, riderKey{}, &rider{e, call.From(ctx)})
}

// Carry returns ctx with the event of from, for a write that runs under another
// context than its caller's.
func Carry(ctx, from context.Context) context.Context {
	return context.WithValue(ctx, riderKey{}, from.Value(riderKey{}))
}

// Record adds the event of ctx, if it has one, to the transaction that makes the
// write take effect. commit is the one that it moves a branch to, or zero.
func Record(ctx context.Context, tx *kv.Txn, commit digest.ID) {
	if r, ok := ctx.Value(riderKey{}).(*rider); ok {
		tx.Batch.Put(newKey(r.class()), r.encode(r.by, commit))
	}
}
