package export

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
)

// manifestOnly is a destination that has nothing else.
type manifestOnly struct {
	destination
	*bytes.Buffer
}

func (m manifestOnly) openManifest(context.Context) (io.ReadCloser, error) {
	return io.NopCloser(m), nil
}

func (m manifestOnly) saveManifest(_ context.Context, fill func(io.Writer) error) error {
	return fill(m)
}

func FuzzManifest(f *testing.F) {
	ctx := context.Background()
	check.Fuzz(f, check.Format[[]entry]{
		Decode: func(data []byte) (all []entry, _ error) {
			e := Export{to: manifestOnly{Buffer: bytes.NewBuffer(data)}}
			err := e.readManifest(ctx, func(en entry) bool {
				en.Had = append([]version(nil), en.Had...) // empty is as good as absent
				all = append(all, en)
				return true
			})
			return all, err
		},
		Encode: func(all []entry) []byte {
			var out bytes.Buffer
			e := Export{to: manifestOnly{Buffer: &out}}
			return check.Must(&out, e.rewriteManifest(ctx, func(keep func(entry) error) (err error) {
				for _, en := range all {
					err = cmp.Or(err, keep(en))
				}
				return err
			})).Bytes()
		},
		Seeds: [][]entry{nil, {
			{Name: "a/", Taken: true, Refusal: "no"},
			{Name: "a/b", Had: []version{{"9dd4", 12, 1772366400, "text/csv", "pin"}}, Want: &version{Size: 1}},
		}},
		Bad:   []string{"", `{"format":2}`, `{"format":1} null`, `{"format":1}{"name":"b"}{"name":"a"}`},
		Kinds: []fault.Kind{fault.Internal}, // which Export.manifest turns into advice
	})
}
