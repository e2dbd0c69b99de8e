package pull

import (
	"context"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
)

// Comment is what someone has said about a pull request. Its key ends with the numbers of both (8 bytes each), and its row is
//
//	uint number | bytes author | bytes text | time
type Comment struct {
	Number       int64
	Author, Text string
	Time         time.Time
}

func (c Comment) encode() []byte {
	var w codec.Writer
	w.Uint(c.Number)
	w.Text(c.Author)
	w.Text(c.Text)
	w.Time(c.Time)
	return w
}

func decodeComment(row []byte) (Comment, error) {
	r := codec.NewReader(row)
	c := Comment{r.Uint(), r.Text(), r.Text(), r.Time()}
	return c, r.Done("the row of a comment")
}

// AddComment adds one, whatever the pull request's status.
func AddComment(ctx context.Context, r *repo.Repo, id, author, text string) (Comment, error) {
	c := Comment{Author: author, Text: text, Time: time.Now()}
	_, err := update(ctx, r, id, func(tx *kv.Txn, p *Pull) error {
		if p.Comments++; p.Comments > maxComments {
			return fault.New(fault.TooLarge, "a pull request may have %d comments", maxComments)
		}
		c.Number = p.Comments
		tx.Put(r.Key(keyspace.Comments, keyspace.Ordered(p.Number), keyspace.Ordered(c.Number)), c.encode())
		return mustFit("comment", text, 1, maxText)
	})
	return c, err
}

// Comments returns those that follow the one of a number, and whether there are more.
func Comments(ctx context.Context, r *repo.Repo, p *Pull, after string, limit int) (found []Comment, more bool, _ error) {
	keys := kv.Range{Lo: r.Key(keyspace.Comments, keyspace.Ordered(p.Number), keyspace.Ordered(numberOf(after)+1)), Hi: r.Key(keyspace.Comments, keyspace.Ordered(p.Number+1))}
	err := loop.Over(r.Rows().Scan(ctx, keys), func(row kv.Pair) error {
		if more = len(found) == limit; more {
			return loop.ErrEnough
		}
		c, err := decodeComment(row.Value)
		found = append(found, c)
		return err
	})
	return found, more, err
}
