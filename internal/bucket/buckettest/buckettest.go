// Package buckettest is the conformance suite for bucket backends.
package buckettest

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/check"
)

// Run checks a backend against the contract of bucket.Bucket. open returns an
// empty bucket.
func Run(t *testing.T, open func(*testing.T) bucket.Bucket) {
	for name, test := range map[string]func(*testing.T, bucket.Bucket){
		"Ranges":                   ranges,
		"InvisibleUntilCommitted":  invisibleUntilCommitted,
		"CreateIfAbsentHasAWinner": createIfAbsentHasAWinner,
		"ListsInKeyOrder":          listsInKeyOrder,
		"ReplaceAndDelete":         replaceAndDelete,
		"Presign":                  presign,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

func put(t *testing.T, b bucket.Bucket, key, data string) {
	t.Helper()
	given := []byte(data)
	check.OK(t, bucket.Put(t.Context(), b, key, given, bucket.Replace))
	check.Equal(t, string(given) == data, true) // the writer has left it alone
}

func read(t *testing.T, b bucket.Bucket, key string, offset, length int64) string {
	t.Helper()
	r := check.Value(b.Open(t.Context(), key, offset, length))(t)
	data := check.Value(io.ReadAll(r))(t)
	check.OK(t, r.Close())
	return string(data)
}

func keys(t *testing.T, b bucket.Bucket, prefix string) (keys []string) {
	t.Helper()
	for _, o := range check.Value(check.Collect(b.List(t.Context(), prefix)))(t) {
		keys = append(keys, o.Key)
	}
	return keys
}

func absent(t *testing.T, b bucket.Bucket, key string) {
	t.Helper()
	_, err := bucket.Get(t.Context(), b, key, 1)
	check.Is(t, err, bucket.ErrNotFound)
	check.Equal(t, keys(t, b, key), nil)
}

func ranges(t *testing.T, b bucket.Bucket) {
	put(t, b, "digits", "0123456789")
	put(t, b, "empty", "")
	check.Equal(t, read(t, b, "digits", 0, -1), "0123456789")
	check.Equal(t, read(t, b, "digits", 3, 4), "3456")
	check.Equal(t, read(t, b, "digits", 7, -1), "789")
	check.Equal(t, read(t, b, "digits", 7, 100), "789")
	check.Equal(t, read(t, b, "empty", 0, -1), "")
	check.Is(t, bucket.ReadAt(t.Context(), b, "digits", make([]byte, 4), 7), io.ErrUnexpectedEOF)

	large := string(check.Noise(1, 20<<20))
	put(t, b, "large", large)
	check.Equal(t, read(t, b, "large", 1, -1) == large[1:], true)
}

func invisibleUntilCommitted(t *testing.T, b bucket.Bucket) {
	for key, commit := range map[string]bool{"a/kept": true, "a/dropped": false} {
		w := check.Value(b.Create(t.Context(), key, bucket.Replace))(t)
		check.Value(w.Write([]byte("data")))(t)
		absent(t, b, key)
		if commit {
			check.OK(t, w.Commit())
		}
		w.Abort()
	}
	check.Equal(t, keys(t, b, ""), []string{"a/kept"})
	check.Equal(t, read(t, b, "a/kept", 0, -1), "data")
}

func createIfAbsentHasAWinner(t *testing.T, b bucket.Bucket) {
	var errs [12]error
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() { errs[i] = bucket.Put(t.Context(), b, "new/key", []byte{byte(i)}, bucket.IfAbsent) })
	}
	wg.Wait()
	winner := int(read(t, b, "new/key", 0, -1)[0])
	for i, err := range errs {
		if i == winner {
			check.OK(t, err)
		} else {
			check.Is(t, err, bucket.ErrExists)
		}
	}
}

func listsInKeyOrder(t *testing.T, b bucket.Bucket) {
	all := []string{"a-b", "a/b", "a/c/d", "a/cd", "a0", "b"}
	for _, i := range []int{3, 5, 0, 2, 4, 1} {
		put(t, b, all[i], all[i])
	}
	for prefix, want := range map[string][]string{"": all, "a": all[:5], "a/": all[1:4], "a/c": all[2:4], "a/c/": all[2:3], "b/": nil, "x/y": nil} {
		check.Equal(t, keys(t, b, prefix), want)
	}
	for o, err := range b.List(t.Context(), "a/c") {
		check.OK(t, err)
		check.Equal(t, o.Size, int64(len("a/c/d")))
		check.Equal(t, o.Modified.IsZero(), false)
		break
	}
}

func replaceAndDelete(t *testing.T, b bucket.Bucket) {
	put(t, b, "a/b", "a long first version")
	put(t, b, "a/b", "second")
	check.Equal(t, read(t, b, "a/b", 0, -1), "second")
	for range 2 {
		check.OK(t, b.Delete(t.Context(), "a/b"))
		absent(t, b, "a/b")
	}
	check.OK(t, bucket.Put(t.Context(), b, "a/b", nil, bucket.IfAbsent))
}

func presign(t *testing.T, b bucket.Bucket) {
	put(t, b, "signed", "data")
	url, err := b.Presign(t.Context(), "signed", http.MethodGet, time.Minute)
	if errors.Is(err, bucket.ErrNoPresign) {
		check.Equal(t, url, "")
		return
	}
	check.OK(t, err)
	req := check.Value(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))(t)
	resp, err := http.DefaultClient.Do(req)
	check.OK(t, err)
	defer resp.Body.Close()
	check.Equal(t, string(check.Value(io.ReadAll(resp.Body))(t)), "data")
}
