package store

import (
	"context"
	"iter"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// Sentence says that a collection found no use for an item. The item stays whole, and
// may come into use again, until a later collection agrees. Its row is
//
//	uint epoch | time passed | time due
type Sentence struct {
	Item
	Epoch       int64
	Passed, Due time.Time
}

// Encode returns the sentence's row.
func (s Sentence) Encode() []byte {
	var w codec.Writer
	w.Uint(s.Epoch)
	w.Time(s.Passed)
	w.Time(s.Due)
	return w
}

// DecodeSentence undoes Encode.
func DecodeSentence(it Item, row []byte) (Sentence, error) {
	r := codec.NewReader(row)
	s := Sentence{it, r.Uint(), r.Time(), r.Time()}
	return s, r.Done("a collection's sentence")
}

func (s Store) sentenceKey(it Item) []byte { return s.key(keyspace.Sentences, it.Key()) }

// Sentences yields those that stand.
func (s Store) Sentences(ctx context.Context) iter.Seq2[Sentence, error] {
	return decoded(ctx, s.db, keyspace.Sentences.Prefix(s.id[:]), func(key *codec.Reader, row []byte) (Sentence, error) {
		return DecodeSentence(ReadItem(key), row)
	})
}

// Epoch returns the collection's own.
func (c Collection) Epoch() int64 { return c.epoch }

// MayCarryOut reports whether a sentence is from before this collection, and before
// any writer who is under way stored something.
func (c Collection) MayCarryOut(s Sentence) bool { return s.Epoch < c.horizon }

// Judge passes some sentences and lifts others.
func (c Collection) Judge(ctx context.Context, pass []Sentence, lift []Item) error {
	return c.update(ctx, func(tx *kv.Txn, _ storeRow) error {
		tx.Batch.Lazy = true
		for _, s := range pass {
			s.Epoch = c.epoch
			tx.Put(c.s.sentenceKey(s.Item), s.Encode())
		}
		for _, it := range lift {
			tx.Delete(c.s.sentenceKey(it))
		}
		return nil
	})
}
