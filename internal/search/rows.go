package search

import (
	"encoding/binary"
	"slices"

	"varve.example/varve/internal/digest"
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

// atCommit returns the key of a row that one of a path's commits has. The latest comes first.
func atCommit(prefix []byte, path string, commit int) []byte {
	return slices.Concat(prefix, []byte(path), []byte{0}, ordinal(^commit))
}
