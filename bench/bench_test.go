package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"varve.example/varve/internal/check"
)

func replying(t *testing.T, body string) *server {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body)) }))
	t.Cleanup(s.Close)
	return &server{client: newClient(t.Context(), s.URL, key, secret)}
}

func TestWrongBytesAndKeysAreNoticed(t *testing.T) {
	for want, isRight := range map[string]bool{"abc": true, "ab": false, "abcd": false, "abd": false, "": false} {
		check.Equal(t, []any{want, replying(t, "abc").get("bucket/key", []byte(want)) == nil}, []any{want, isRight})
	}
	for keys, isRight := range map[string]bool{"a b": true, "a": false, "a b c": false, "b a": false} {
		s := replying(t, "<Key>"+strings.ReplaceAll(keys, " ", "</Key><Key>")+"</Key><IsTruncated>false</IsTruncated>")
		err := lister(s, "bucket/", "", 2, func(i int) string { return "ab"[i : i+1] })()
		check.Equal(t, []any{keys, err == nil}, []any{keys, isRight})
	}
}

func TestFiguresAreJudgedInTheRightDirection(t *testing.T) {
	taking := func(server string, each ...time.Duration) figure {
		f := figure{server: server, cpu: 3 * time.Millisecond}
		for _, took := range each {
			f.rounds = append(f.rounds, sample{times: []time.Duration{took * time.Millisecond}, took: took * time.Millisecond})
		}
		return f
	}
	both := []figure{taking(subjectName, 90, 2, 1), taking(minioName, 10, 10, 10)}
	for verdict, m := range map[string]measurement{
		"2.00 ms: met":                       timed("a", 2),
		"1.90 ms: MISSED":                    timed("a", 1.9),
		"500/s: met":                         rate("a", 500),
		"1,000/s: MISSED":                    rate("a", 1000),
		"5.00 × MinIO, for 6.00: MISSED":     {unit: perSecond, target: target{value: 6, of: minioName}},
		"0.200 × MinIO, for 1.50: met":       {unit: milliseconds, target: target{value: 1.5, of: minioName}},
		"5.00 × MinIO; CPU 0.900 ms: MISSED": {unit: perSecond, target: target{of: minioName, cpu: 900 * time.Microsecond}},
	} {
		r := &report{}
		r.add(m, both)
		check.Equal(t, r.judge(m, both[0]), verdict)
	}
}
