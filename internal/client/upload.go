package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"strings"
	"sync"

	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/wire"
)

// Attributes is what a writer says about an object.
type Attributes struct {
	ContentType string // empty for the server's default
	Metadata    map[string]string
}

// IsHeaderKey reports whether a metadata key survives as part of a header's name.
func IsHeaderKey(key string) bool { return httpio.IsToken(key) && key == strings.ToLower(key) }

// Upload writes an object, and checks that the server got the bytes that were
// read. It calls open for each try, and closes what that returns.
func (c *Client) Upload(ctx context.Context, u URI, a Attributes, open func() (io.ReadCloser, error)) (wire.ObjectStats, error) {
	r := request{method: http.MethodPost, path: onBranch(u, "objects"), query: atPath(u), header: http.Header{}, repeatable: true}
	for key, value := range a.Metadata {
		if IsHeaderKey(key) {
			r.header.Set(wire.MetadataHeader+key, httpio.EncodeValue(value))
		}
	}
	allSent := len(r.header) == len(a.Metadata)
	var before, after []byte
	contentType := a.ContentType
	if kind, _, _ := mime.ParseMediaType(contentType); kind == "multipart/form-data" {
		// The server would take such an object for a form, so it goes inside one.
		contentType, before, after = formAround(func(form *multipart.Writer) {
			_, _ = form.CreatePart(textproto.MIMEHeader{"Content-Disposition": {`form-data; name="content"`}, "Content-Type": {a.ContentType}})
		})
	}
	if contentType != "" {
		r.header.Set("Content-Type", contentType)
	}
	stats, err := c.sendChecked(ctx, u, r, before, after, open)
	if err != nil || allSent {
		return stats, err
	}
	stats.Metadata = a.Metadata
	return stats, c.exchange(ctx, request{
		method: http.MethodPut, path: onBranch(u, "objects", "stat", "user_metadata"), query: atPath(u),
		json: wire.MetadataUpdate{Set: a.Metadata}, repeatable: true,
	}, nil)
}

// sendChecked sends r with what open gives between before and after, and checks
// that the server has those bytes for u.
func (c *Client) sendChecked(ctx context.Context, u URI, r request, before, after []byte, open func() (io.ReadCloser, error)) (wire.ObjectStats, error) {
	stats, src, err := sendOpened[wire.ObjectStats](ctx, c, r, before, after, open)
	if err == nil {
		err = src.check(u, stats.Checksum)
	}
	return stats, err
}

// sendOpened is sendChecked without the check. It returns the source of its last try.
func sendOpened[T any](ctx context.Context, c *Client, r request, before, after []byte, open func() (io.ReadCloser, error)) (_ T, src *source, _ error) {
	r.stream = func() (io.Reader, error) {
		if err := src.close(); err != nil {
			return nil, err
		}
		in, err := open()
		if err != nil {
			return nil, err
		}
		src = &source{in: in, sum: newChecksum()}
		return io.MultiReader(bytes.NewReader(before), src, bytes.NewReader(after)), nil
	}
	reply, err := call[T](ctx, c, r)
	if readErr := src.close(); readErr != nil {
		err = readErr
	}
	return reply, src, err
}

// formAround returns the type of a form, and the bytes on each side of its last part's own.
// begin writes the form up to those. It writes to memory, so nothing of that fails.
func formAround(begin func(*multipart.Writer)) (formType string, before, after []byte) {
	var b bytes.Buffer
	form := multipart.NewWriter(&b)
	begin(form)
	n := b.Len()
	_ = form.Close()
	return form.FormDataContentType(), b.Bytes()[:n], b.Bytes()[n:]
}

// source is the bytes of one try of an upload. It remembers a failure to read
// them, which would otherwise pass for a fault of the network. It needs a lock
// because the transport may still be reading when a reply has come.
type source struct {
	in io.ReadCloser

	mu     sync.Mutex
	sum    checksum
	failed error
	closed bool
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.in.Read(p)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sum.Write(p[:n]); err != nil && !errors.Is(err, io.EOF) && !s.closed {
		s.failed = err
	}
	return n, err
}

// close returns the error that reading met, if any. It may be called again, or on nil.
func (s *source) close() error {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.closed, _ = true, s.in.Close() // it was only read
	}
	return s.failed
}

func (s *source) check(u URI, etag string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sum.check(u, etag)
}
