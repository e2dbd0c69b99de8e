package pull

import (
	"testing"
	"time"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/kv/kvtest"
	"varve.example/varve/internal/repo"
)

func FuzzRows(f *testing.F) {
	at := time.Unix(1e9, 0).UTC()
	check.Fuzz(f,
		check.Format[*Pull]{
			Decode: func(row []byte) (*Pull, error) { return decode(1, row) },
			Encode: func(p *Pull) []byte { return kvtest.Written(func(tx *kv.Txn) { p.put(tx, &repo.Repo{}) }) },
			Seeds: []*Pull{
				{1, "title", "words", "ana", "dev", "main", IsOpen, "head", "made", at, time.Time{}, 2, []Approval{{"bo", "head", at}}, "", digest.Token{}, 0},
				{1, "title", "", "ana", "dev", "main", IsOpen, "head", "", at, time.Time{}, 0, nil, "fork", digest.Token{1}, 0},
			},
			Bad: []string{""},
		},
		check.Format[Comment]{Decode: decodeComment, Encode: Comment.encode, Seeds: []Comment{{1, "bo", "Why?", at}}, Bad: []string{""}},
	)
}
