// Package httpio has what the protocols over HTTP share: credentials and cookies, the
// statuses of errors, ranges, conditions, streamed replies, and limits on slow clients.
package httpio

import (
	"io"
	"log/slog"
	"maps"
	"net/http"
	"strconv"
	"time"
)

// ObjectHeader returns the headers that every reply with an object has. The
// last two keep a browser from running an uploaded page as this server's.
func ObjectHeader(etag, contentType string, modified time.Time) http.Header {
	return http.Header{
		"ETag":                    {Quote(etag)},
		"Last-Modified":           {modified.UTC().Format(http.TimeFormat)},
		"Content-Type":            {contentType},
		"Accept-Ranges":           {"bytes"},
		"X-Content-Type-Options":  {"nosniff"},
		"Content-Security-Policy": {"sandbox"},
	}
}

// Send replies with length bytes that produce writes, or any number for -1; to HEAD
// it sends only the headers. Nothing is sent before the first byte is ready, and an error up to
// then is returned for the caller to report. After that Send breaks the
// connection, so that the client cannot take a part for the whole.
func Send(w http.ResponseWriter, r *http.Request, log *slog.Logger, status int, header http.Header, length int64, produce func(io.Writer) error) error {
	if length >= 0 {
		header.Set("Content-Length", strconv.FormatInt(length, 10))
	}
	out := &lazyReply{w: w, status: status, header: header}
	if r.Method != http.MethodHead {
		if err := produce(out); err != nil {
			if out.header != nil {
				return err
			}
			if !out.broken && r.Context().Err() == nil {
				log.ErrorContext(r.Context(), "a download failed midway", "path", r.URL.Path, "error", err)
			}
			panic(http.ErrAbortHandler) // net/http's way to break a connection
		}
	}
	out.begin()
	return nil
}

type lazyReply struct {
	w      http.ResponseWriter
	status int
	header http.Header // nil once sent
	broken bool        // the client has gone
}

func (l *lazyReply) begin() {
	if l.header != nil {
		maps.Copy(l.w.Header(), l.header)
		l.w.WriteHeader(l.status)
		l.header = nil
	}
}

func (l *lazyReply) Write(p []byte) (int, error) {
	l.begin()
	n, err := l.w.Write(p)
	l.broken = err != nil
	return n, err
}
