package pebblekv

import (
	"hash/maphash"
	"sync"

	"varve.example/varve/internal/kv"
)

const stripes = 256

// keyLocks locks keys by their hash: shared to check one, exclusive to write it.
type keyLocks struct {
	seed    maphash.Seed
	stripes [stripes]sync.RWMutex
}

type lockModes [stripes]uint8

const (
	shared = iota + 1
	exclusive
)

func (l *keyLocks) stripeOf(key []byte) int { return int(maphash.Bytes(l.seed, key) % stripes) }

// lock takes b's locks, or all, in stripe order, which rules out deadlock.
func (l *keyLocks) lock(b *kv.Batch, all bool) (held lockModes) {
	for _, row := range b.Checks {
		held[l.stripeOf(row.Key)] = shared
	}
	for _, row := range b.Writes {
		held[l.stripeOf(row.Key)] = exclusive
	}
	for i := 0; all && i < stripes; i++ {
		held[i] = exclusive
	}
	for i, mode := range &held {
		switch mode {
		case shared:
			l.stripes[i].RLock()
		case exclusive:
			l.stripes[i].Lock()
		}
	}
	return held
}

func (l *keyLocks) unlock(held *lockModes) {
	for i, mode := range held {
		switch mode {
		case shared:
			l.stripes[i].RUnlock()
		case exclusive:
			l.stripes[i].Unlock()
		}
	}
}
