//go:build clients

package cloud_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/cloud"
	"varve.example/varve/internal/bucket/cloudtest"
	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/flaky"
)

func TestFaults(t *testing.T) {
	onEach(t, tests{
		"Outages":             outages,
		"MissingBucket":       missingBucket,
		"Refusals":            refusals,
		"Cancelled":           cancelled,
		"ReadsResume":         readsResume,
		"ReadsKeepToAVersion": readsKeepToAVersion,
		"SlowCallers":         slowCallers,
		"EveryFirstTryFails":  everyFirstTryFails,
		"LastReplyIsLost":     lastReplyIsLost,
		"DamageInTransit":     damageInTransit,
		"ConnectionsAreKept":  connectionsAreKept,
		"OneRequestEach":      oneRequestEach,
	})
}

// brief is the patience of tests in which no request is to succeed.
const brief = 200 * time.Millisecond

func openVia(t *testing.T, s cloudtest.Service, address string, patience time.Duration) bucket.Bucket {
	return check.Value(cloud.Options{Patience: patience}.Open(t.Context(), s.Via(address).Place(t)))(t)
}

// meddle starts an HTTP proxy whose requests go first to answer, which reports
// whether it has answered.
func meddle(t *testing.T, s cloudtest.Service, answer func(http.ResponseWriter, *http.Request) bool) (address string) {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.Address})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short one fails further on
		if r.Body = io.NopCloser(bytes.NewReader(body)); !answer(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func always(status int) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		http.Error(w, "signed as "+r.Header.Get("Authorization"), status)
		return true
	}
}

// everything returns the error of each kind of request.
func everything(ctx context.Context, b bucket.Bucket) []error {
	calls := []func() error{
		func() error { _, err := b.Stat(ctx, "key"); return err },
		func() error { _, err := bucket.Get(ctx, b, "key", -1); return err },
		func() error { _, err := check.Collect(b.List(ctx, "")); return err },
		func() error {
			_, err := b.Join(ctx, "key", []bucket.Object{{Key: "part", Size: 1, Pin: "1"}})
			return err
		},
		func() error { return b.Delete(ctx, "key") },
		func() error { return bucket.Put(ctx, b, "key", []byte("data"), bucket.IfAbsent) },
		func() error { return bucket.Put(ctx, b, "key", make([]byte, 9<<20), bucket.Replace) },
	}
	errs := make([]error, len(calls))
	var wg sync.WaitGroup
	for i, call := range calls {
		wg.Go(func() { errs[i] = call() })
	}
	wg.Wait()
	return errs
}

// isOnly checks that errors have a kind, and claim and disclose nothing else.
func isOnly(t *testing.T, kind fault.Kind, errs ...error) {
	t.Helper()
	for _, err := range errs {
		check.Kind(t, err, kind)
		for _, other := range []error{bucket.ErrNotFound, bucket.ErrExists, io.EOF, io.ErrUnexpectedEOF, context.Canceled, context.DeadlineExceeded} {
			if errors.Is(err, other) {
				t.Errorf("%q is taken for %q", err, other)
			}
		}
		if text := err.Error(); strings.Contains(text, "signed as") || strings.Contains(text, "?") {
			t.Errorf("%q may hold a secret", err)
		}
	}
}

func outages(t *testing.T, s cloudtest.Service) {
	p := flaky.Start(t, s.Address)
	b, patient := openVia(t, s, p.Address, brief), openVia(t, s, p.Address, bucket.Patience)
	for _, begin := range []func(){p.Hang, p.Refuse} {
		begin()
		isOnly(t, fault.Unavailable, everything(t.Context(), b)...)
	}
	done := make(chan error)
	go func() { done <- bucket.Put(t.Context(), patient, "after", []byte("data"), bucket.Replace) }()
	for before := p.Connections(); p.Connections() < before+2; {
		time.Sleep(time.Millisecond)
	}
	p.Heal()
	check.OK(t, <-done)
	holds(t, patient, "after", []byte("data"))

	for _, status := range []int{http.StatusInternalServerError, http.StatusServiceUnavailable, http.StatusTooManyRequests} {
		isOnly(t, fault.Unavailable, everything(t.Context(), openVia(t, s, meddle(t, s, always(status)), brief))...)
	}
}

func missingBucket(t *testing.T, s cloudtest.Service) {
	s.URL = strings.Replace(s.URL, "?", "-not?", 1)
	isOnly(t, fault.Misconfigured, everything(t.Context(), s.Open(t))...)
}

func refusals(t *testing.T, s cloudtest.Service) {
	for _, status := range []int{http.StatusForbidden, http.StatusNotFound} { // the second as from a plain web server
		isOnly(t, fault.Misconfigured, everything(t.Context(), openVia(t, s, meddle(t, s, always(status)), bucket.Patience))...)
	}
	if s.Place(t).Scheme != bucket.GCS { // whose emulator lets anyone in
		t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
		t.Setenv("AZURE_STORAGE_KEY", "d3Jvbmc=")
		isOnly(t, fault.Misconfigured, everything(t.Context(), openVia(t, s, meddle(t, s, func(http.ResponseWriter, *http.Request) bool { return false }), bucket.Patience))[:6]...)
	}
}

func cancelled(t *testing.T, s cloudtest.Service) {
	ctx, cancel := context.WithCancel(t.Context())
	address := meddle(t, s, func(w http.ResponseWriter, r *http.Request) bool {
		cancel()
		return always(http.StatusServiceUnavailable)(w, r)
	})
	for _, err := range everything(ctx, openVia(t, s, address, bucket.Patience)) {
		check.Is(t, err, context.Canceled)
	}
}

func readsResume(t *testing.T, s cloudtest.Service) {
	data, p := check.Noise(1, 1<<20), flaky.Start(t, s.Address)
	put(t, s.Open(t), "key", data)
	for _, spring := range []func(int){p.CutAfter, p.StallAfter} {
		before := p.Connections()
		spring(300_000)
		got := make([]byte, len(data)-10)
		check.OK(t, bucket.ReadAt(t.Context(), openVia(t, s, p.Address, 4*time.Second), "key", got, 7))
		check.Equal(t, bytes.Equal(got, data[7:len(data)-3]), true)
		check.Equal(t, p.Connections() >= before+2, true)
	}
}

func readsKeepToAVersion(t *testing.T, s cloudtest.Service) {
	direct, p := s.Open(t), flaky.Start(t, s.Address)
	// broken reads an object that stalls early, and is cut after meanwhile.
	broken := func(meanwhile func()) error {
		data := check.Noise(1, 1<<20)
		put(t, direct, "key", data)
		p.StallAfter(10_000)
		r := check.Value(openVia(t, s, p.Address, 3*time.Second).Open(t.Context(), "key", 0, -1))(t)
		defer r.Close()
		meanwhile()
		p.Cut()
		got, err := io.ReadAll(r)
		check.Equal(t, bytes.HasPrefix(data, got), true)
		return err
	}
	check.Is(t, broken(func() { put(t, direct, "key", check.Noise(2, 1<<20)) }), bucket.ErrChanged)
	isOnly(t, fault.Unavailable, broken(p.Refuse))
}

// A caller's own pause is no silence of the service.
func slowCallers(t *testing.T, s cloudtest.Service) {
	const patience = 2 * time.Second
	data := check.Noise(1, 9<<20)
	put(t, s.Open(t), "key", data)
	r := check.Value(openVia(t, s, s.Address, patience).Open(t.Context(), "key", 0, -1))(t)
	defer r.Close()
	time.Sleep(patience)
	check.Equal(t, bytes.Equal(check.Value(io.ReadAll(r))(t), data), true)
}

func everyFirstTryFails(t *testing.T, s cloudtest.Service) {
	var seen sync.Map
	b := openVia(t, s, meddle(t, s, func(w http.ResponseWriter, r *http.Request) bool {
		if _, again := seen.LoadOrStore(r.Method+r.URL.String()+r.Header.Get("Content-Range"), true); again {
			return false
		}
		if s.Place(t).Scheme == bucket.S3 && r.Header.Get("If-None-Match") != "" {
			http.Error(w, "<Error><Code>ConditionalRequestConflict</Code></Error>", http.StatusConflict)
			return true
		}
		return always(http.StatusServiceUnavailable)(w, r)
	}), bucket.Patience)
	for _, size := range []int{10, 17 << 20} {
		key, data := fmt.Sprint(size), check.Noise(1, size)
		check.OK(t, bucket.Put(t.Context(), b, key, data, bucket.IfAbsent))
		check.Value(b.Join(t.Context(), "copy", []bucket.Object{check.Value(b.Stat(t.Context(), key))(t)}))(t)
		holds(t, b, "copy", data)
		check.OK(t, b.Delete(t.Context(), key))
	}
	check.Equal(t, keys(t, b, ""), []string{"copy"})
}

// The request that makes the object takes effect, and its sender does not learn so.
func lastReplyIsLost(t *testing.T, s cloudtest.Service) {
	p := flaky.Start(t, s.Address)
	for _, mode := range []bucket.Mode{bucket.Replace, bucket.IfAbsent} {
		for _, size := range []int{10, 9 << 20} {
			large := size > 8<<20
			var lost atomic.Bool
			b := openVia(t, s, meddle(t, cloudtest.Service{Address: p.Address}, func(_ http.ResponseWriter, r *http.Request) bool {
				last := r.Method == http.MethodPost && r.URL.Query().Has("uploadId") || r.URL.Query().Get("comp") == "blocklist" || r.Header.Get("X-Goog-Hash") != ""
				if (last || !large) && !lost.Swap(true) {
					p.CutAfter(0)
				}
				return false
			}), bucket.Patience)
			key, data := fmt.Sprint(size, mode.IfAbsent), check.Noise(1, size)
			switch err := bucket.Put(t.Context(), b, key, data, mode); {
			case mode.IfAbsent && err != nil:
				check.Is(t, err, bucket.ErrExists)
			case large && s.Place(t).Scheme == bucket.GCS: // whose emulator forgets a finished upload
				isOnly(t, fault.Unavailable, err)
			default:
				check.OK(t, err)
			}
			check.Equal(t, lost.Load(), true)
			holds(t, b, key, data)
		}
	}
}

func damageInTransit(t *testing.T, s cloudtest.Service) {
	for _, size := range []int{100_000, 9 << 20} {
		var damaged atomic.Bool
		b := openVia(t, s, meddle(t, s, func(_ http.ResponseWriter, r *http.Request) bool {
			body, _ := io.ReadAll(r.Body) // from memory
			if len(body) > 50_000 && !damaged.Swap(true) {
				body[50_000]++
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
			return false
		}), bucket.Patience)
		data := check.Noise(1, size)
		err := bucket.Put(t.Context(), b, "key", data, bucket.Replace)
		check.Equal(t, damaged.Load(), true)
		if s.Place(t).Scheme == bucket.GCS && size > 8<<20 { // whose emulator checks no such upload
			check.Kind(t, err, fault.Misconfigured, "ignored the checksum")
			continue
		}
		if s.Place(t).Scheme == bucket.Azure { // whose emulator refuses, but does not say why
			check.Kind(t, err, fault.Misconfigured, "400")
			check.Equal(t, keys(t, b, ""), nil)
			continue
		}
		check.OK(t, err)
		holds(t, b, "key", data)
	}
}

func connectionsAreKept(t *testing.T, s cloudtest.Service) {
	const parallel, rounds = 64, 4
	put(t, s.Open(t), "key", []byte("data"))
	p := flaky.Start(t, s.Address)
	p.Delay(30 * time.Millisecond)
	b := openVia(t, s, p.Address, bucket.Patience)
	for range rounds {
		var wg sync.WaitGroup
		errs := make([]error, parallel)
		for i := range errs {
			wg.Go(func() { errs[i] = bucket.ReadAt(t.Context(), b, "key", make([]byte, 2), 1) })
		}
		wg.Wait()
		check.OK(t, errors.Join(errs...))
	}
	check.Equal(t, p.Connections() < 2*parallel, true)
}

func oneRequestEach(t *testing.T, s cloudtest.Service) {
	var requests, trailers atomic.Int64
	b := openVia(t, s, meddle(t, s, func(_ http.ResponseWriter, r *http.Request) bool {
		requests.Add(1)
		if r.Header.Get("X-Amz-Trailer")+r.Header.Get("X-Amz-Checksum-Crc32") != "" {
			trailers.Add(1)
		}
		return false
	}), bucket.Patience)
	data := check.Noise(1, 8<<20)
	put(t, b, "key", data)
	holds(t, b, "key", data)
	check.Value(b.Stat(t.Context(), "key"))(t)
	check.Value(b.Presign(t.Context(), "key", http.MethodGet, time.Hour))(t)
	check.Equal(t, []int64{requests.Load(), trailers.Load()}, []int64{3, 0})
}
