// Package keyspace lays out the keys of the database. A key is the byte that
// names its table, then the fields given below. docs/format.md has the values.
package keyspace

import (
	"encoding/binary"
	"math"
	"time"

	"varve.example/varve/internal/kv"
)

// Table is the first byte of a key.
type Table byte

// These tables are journaled: the bucket alone can restore them. Their names
// are upper-case letters.
const (
	Repos     Table = 'R' // name
	Branches  Table = 'B' // repository token, name
	Tags      Table = 'T' // repository token, name
	Commits   Table = 'C' // repository token, commit id
	Reflog    Table = 'H' // repository token, branch token, inverted time
	Stores    Table = 'S' // store token
	Packs     Table = 'P' // store token, pack token
	Nodes     Table = 'N' // store token, node id
	Manifests Table = 'M' // store token, content id
	Erasures  Table = 'E' // store token, or nothing
	Targets   Table = 'X' // store token, epoch, then nothing or a content id
	Retention Table = 'K' // repository token
	Pulls     Table = 'Q' // repository token, then nothing or a number
	Comments  Table = 'D' // repository token, the pull request's number, number
	Forking   Table = 'F' // store token, repository token
	Uses      Table = 'U' // repository token, path, a zero byte, store token, commit id, output
	Locks     Table = 'L' // repository token, then nothing or the start of a path's hash
)

// These tables live in the database only.
const (
	Format     Table = 'f' // nothing
	Journal    Table = 'j' // nothing
	Leader     Table = 'c' // nothing
	Outbox     Table = 'o' // time, token
	Stages     Table = 'w' // repository token, branch name
	Staged     Table = 's' // repository token, stage token, path
	Uploads    Table = 'u' // repository token, escaped key, upload token
	Parts      Table = 'p' // repository token, upload token, part number
	Completed  Table = 'd' // day, then as in Uploads
	Samples    Table = 'h' // store token, first 8 bytes of a chunk's hash
	Leases     Table = 'l' // store token, lease token, then nothing or a pack token
	Roots      Table = 'g' // store token, kind, id
	Sentences  Table = 'q' // store token, kind, id
	Idle       Table = 't' // repository token, branch token
	Counters   Table = 'm' // repository token, then nothing or a name
	Imports    Table = 'i' // import token
	Secret     Table = 'n' // nothing
	Access     Table = 'v' // nothing
	Users      Table = 'a' // name
	Groups     Table = 'b' // name
	Policies   Table = 'y' // name
	AccessKeys Table = 'k' // access key id
	Links      Table = 'e' // table, name, a zero byte, table, name
	Audit      Table = 'x' // class, inverted time, random
	AuditSizes Table = 'z' // class
	Runs       Table = 'r' // repository token, run id
	Outputs    Table = '1' // repository token, run id, hook run id
	Due        Table = '2' // repository token, time, run id
	Sources    Table = '3' // repository token, branch name, a zero byte, path
	Events     Table = '4' // day, hash of a user and the id of a job's run
)

// Journaled reports whether the row under key is shipped to the bucket.
func Journaled(key []byte) bool { return len(key) > 0 && 'A' <= key[0] && key[0] <= 'Z' }

// Unchecked reports whether key is of a table whose rows are each written once,
// and are the condition of no batch.
func Unchecked(key []byte) bool { return Table(key[0]) == Outbox || Table(key[0]) == Audit }

// Hot returns the tables whose rows are few and small, and are read by nearly every request.
func Hot() []byte {
	return []byte{byte(Access), byte(Repos), byte(Branches), byte(Stages), byte(Tags), byte(Stores), byte(Packs), byte(Counters), byte(Erasures)}
}

// AllJournaled is the range of the journaled tables.
func AllJournaled() kv.Range { return kv.Range{Lo: []byte{'A'}, Hi: []byte{'Z' + 1}} }

// Key returns the key with these fields.
func (t Table) Key(fields ...[]byte) []byte {
	n := 1
	for _, f := range fields {
		n += len(f)
	}
	key := append(make([]byte, 0, n), byte(t))
	for _, f := range fields {
		key = append(key, f...)
	}
	return key
}

// Prefix returns the range of the keys that start with these fields.
func (t Table) Prefix(fields ...[]byte) kv.Range { return kv.Prefix(t.Key(fields...)) }

// Ordered returns a number as a field that sorts as the numbers do, if none is negative: 8 bytes, big-endian.
func Ordered(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

// NewestFirst returns a time as a field in which later ones sort first: 2⁶³ − 1 − its microseconds, as Ordered.
func NewestFirst(t time.Time) []byte { return Ordered(math.MaxInt64 - max(t.UnixMicro(), 0)) }

// TimeOf undoes NewestFirst, for a field of 8 bytes or more.
func TimeOf(field []byte) time.Time {
	return time.UnixMicro(math.MaxInt64 - int64(binary.BigEndian.Uint64(field))).UTC()
}
