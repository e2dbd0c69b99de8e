package store

import (
	"crypto/md5"
	"hash"
	"sync"
)

// asyncMD5 hashes on a goroutine of its own. S3's ETags need MD5, and it is the
// slowest step of an upload.
type asyncMD5 struct {
	hash   hash.Hash
	pieces chan []byte
	busy   sync.WaitGroup
}

func newAsyncMD5() *asyncMD5 {
	a := &asyncMD5{hash: md5.New(), pieces: make(chan []byte, 32)}
	go func() {
		for piece := range a.pieces {
			a.hash.Write(piece)
			a.busy.Done()
		}
	}()
	return a
}

// add hashes piece, which must stay as it is until wait returns.
func (a *asyncMD5) add(piece []byte) {
	a.busy.Add(1)
	a.pieces <- piece
}

func (a *asyncMD5) wait() { a.busy.Wait() }

func (a *asyncMD5) result() (sum [md5.Size]byte) {
	a.wait()
	a.hash.Sum(sum[:0])
	return sum
}

func (a *asyncMD5) stop() {
	a.wait()
	close(a.pieces)
}
