package httpio

import (
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"varve.example/varve/internal/fault"
)

const (
	// paceBytes is how much of a request's body must come within the patience.
	paceBytes = 16 << 10
	// maxDrain is the most of a refused body that is read.
	maxDrain = 128 << 20
)

// The ways in which a request's body can fail.
var (
	ErrBodyCutShort = fault.New(fault.Invalid, "the request's body was cut short")
	ErrBodyTooSlow  = fault.New(fault.Invalid, "the request's body came too slowly")
)

// Paced drops a client that keeps next waiting too long: patience in all for
// each 16 KiB of its body, or for one write of the reply. A transfer that keeps
// moving may take any time.
func Paced(next http.Handler, patience time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := http.NewResponseController(w)
		// For what the server writes itself: 100 Continue, and the end of the reply.
		allowWrite := func() { _ = conn.SetWriteDeadline(time.Now().Add(patience)) }
		allowWrite()
		defer allowWrite()
		var body *pacedBody
		awaited := strings.EqualFold(r.Header.Get("Expect"), "100-continue")
		if r.Body == http.NoBody && awaited {
			// Go would skip this, and botocore then misreads the next reply.
			w.WriteHeader(http.StatusContinue)
		} else if r.Body != http.NoBody {
			body = &pacedBody{ReadCloser: r.Body, conn: conn, patience: patience, left: patience, flowing: !awaited}
			r = r.WithContext(r.Context()) // a copy: the server still needs its own Body
			r.Body = body
			// The server itself reads the rest of a body that was refused.
			_ = conn.SetReadDeadline(time.Now().Add(patience))
		}
		next.ServeHTTP(&pacedWriter{w, conn, patience, body}, r)
	})
}

type pacedBody struct {
	io.ReadCloser
	conn           *http.ResponseController
	patience, left time.Duration
	got            int
	flowing        bool // the client is sending it
	err            error
}

func (b *pacedBody) Read(p []byte) (n int, _ error) {
	if b.err != nil {
		return 0, b.err // past the end, the deadline is the server's again
	}
	start := time.Now()
	b.flowing = true
	_ = b.conn.SetReadDeadline(start.Add(b.left))
	n, b.err = b.ReadCloser.Read(p)
	if b.got += n; b.got >= paceBytes {
		b.got, b.left = 0, b.patience
	} else {
		b.left -= time.Since(start)
	}
	switch {
	case errors.Is(b.err, os.ErrDeadlineExceeded):
		b.err = ErrBodyTooSlow
	case b.err != nil && !errors.Is(b.err, io.EOF):
		b.err = ErrBodyCutShort
	}
	return n, b.err
}

type pacedWriter struct {
	http.ResponseWriter
	conn     *http.ResponseController
	patience time.Duration
	body     *pacedBody // nil if the request has none
}

// WriteHeader first reads the rest of a body that it refuses, unless the client
// is a stranger. Many clients do not look for a reply while they send, and would
// see a broken connection in place of the reason.
func (w *pacedWriter) WriteHeader(status int) {
	if w.body != nil && w.body.flowing && status >= 400 && status != http.StatusUnauthorized && status != http.StatusForbidden {
		_, _ = io.CopyN(io.Discard, w.body, maxDrain)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *pacedWriter) Write(p []byte) (int, error) {
	_ = w.conn.SetWriteDeadline(time.Now().Add(w.patience))
	return w.ResponseWriter.Write(p)
}
