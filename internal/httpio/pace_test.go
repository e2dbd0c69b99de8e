package httpio

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"varve.example/varve/internal/check"
)

// stalled starts a request and returns its connection, and the handler's outcome.
func stalled(t *testing.T, head, body string, handle func(http.ResponseWriter, *http.Request) error) (net.Conn, <-chan error) {
	outcome := make(chan error, 1)
	server := httptest.NewServer(Paced(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { outcome <- handle(w, r) }), 100*time.Millisecond))
	t.Cleanup(server.Close)
	conn := check.Value(net.Dial("tcp", server.Listener.Addr().String()))(t)
	t.Cleanup(func() { _ = conn.Close() })
	check.Value(fmt.Fprintf(conn, "%s\r\nHost: x\r\n\r\n%s", head, body))(t)
	return conn, outcome
}

func TestATricklingSenderIsDropped(t *testing.T) {
	conn, outcome := stalled(t, "PUT / HTTP/1.1\r\nContent-Length: 1000000", "", func(_ http.ResponseWriter, r *http.Request) error {
		_, err := io.Copy(io.Discard, r.Body)
		return err
	})
	for {
		select {
		case err := <-outcome:
			check.Is(t, err, ErrBodyTooSlow)
			return
		case <-time.After(10 * time.Millisecond):
			_, _ = conn.Write([]byte("x"))
		}
	}
}

func TestAReaderThatStopsIsDropped(t *testing.T) {
	_, outcome := stalled(t, "GET / HTTP/1.1", "", func(w http.ResponseWriter, _ *http.Request) (err error) {
		for chunk := make([]byte, 1<<16); err == nil; {
			_, err = w.Write(chunk)
		}
		return err
	})
	check.Is(t, <-outcome, os.ErrDeadlineExceeded)
}

func TestSlowWorkAfterTheBodyIsNotTheClientsFault(t *testing.T) {
	_, outcome := stalled(t, "PUT / HTTP/1.1\r\nContent-Length: 1", "x", func(_ http.ResponseWriter, r *http.Request) error {
		_, err := io.ReadAll(r.Body)
		time.Sleep(300 * time.Millisecond)
		return errors.Join(err, r.Context().Err())
	})
	check.OK(t, <-outcome)
}

func TestAClientThatReadsNoRepliesIsDropped(t *testing.T) {
	server := httptest.NewServer(Paced(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Padding", strings.Repeat("x", 2000))
	}), 100*time.Millisecond))
	defer server.Close()
	conn := check.Value(net.Dial("tcp", server.Listener.Addr().String()))(t)
	defer func() { _ = conn.Close() }()
	err := conn.SetDeadline(time.Now().Add(time.Minute))
	for err == nil {
		_, err = io.WriteString(conn, strings.Repeat("HEAD / HTTP/1.1\r\nHost: x\r\n\r\n", 100))
	}
	check.Equal(t, errors.Is(err, os.ErrDeadlineExceeded), false) // the server gave up first
}
