package filecache

import (
	"io"
	"os"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
)

func TestOnlyFilesThatNobodyHoldsMakeRoom(t *testing.T) {
	dir, fills := t.TempDir(), 0
	c := New(dir, 10)
	check.OK(t, c.WipeUnless(nil))
	get := func(text string) (func(), error) {
		path, release, err := c.Get(t.Context(), digest.Of([]byte(text)), int64(len(text)), func(w io.Writer) error {
			fills++
			if text == "fail" {
				return io.ErrClosedPipe
			}
			_, err := io.WriteString(w, text)
			return err
		})
		if err == nil {
			check.Equal(t, string(check.Value(os.ReadFile(path))(t)), text)
		}
		return release, err
	}
	_, err := get("fail")
	check.Is(t, err, io.ErrClosedPipe)
	first, second := check.Value(get("first"))(t), check.Value(get("other"))(t)
	_, err = get("third")
	check.Kind(t, err, fault.Unavailable, "--table-cache-size")
	second()
	check.Value(get("third"))(t)()
	check.Value(get("first"))(t)()
	check.Equal(t, []int{fills, len(check.Value(os.ReadDir(dir))(t))}, []int{4, 2})
	_, err = get("far too long")
	check.Kind(t, err, fault.TooLarge)

	check.OK(t, c.WipeUnless(nil))
	check.Value(get("first"))(t)()
	check.OK(t, c.WipeUnless([]byte("purged")))
	first()
	check.Value(get("first"))(t)()
	check.Equal(t, []int{fills, len(check.Value(os.ReadDir(dir))(t))}, []int{5, 1})
}
