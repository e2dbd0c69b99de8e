package transfer

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
)

// streamHead is how much of a pipe is read before its upload starts. The server
// drops a request that keeps it waiting, and a program may be slow to begin.
const streamHead = 8 << 20

func (t *Transfer) upload(ctx context.Context, it item, m *meter) (stats wire.ObjectStats, err error) {
	path := it.from.Local
	if path == Stream {
		return t.uploadStream(ctx, t.Stdin, it.to.URI, m)
	}
	before, err := os.Stat(path)
	if err != nil {
		return stats, err
	}
	if !before.Mode().IsRegular() { // named by the user, as in <(command)
		f, err := os.Open(path)
		if err != nil {
			return stats, err
		}
		defer func() { _ = f.Close() }()
		return t.uploadStream(ctx, f, it.to.URI, m)
	}
	stats, err = t.Client.Upload(ctx, it.to.URI, t.Attributes, func() (io.ReadCloser, error) {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		return m.watch(f), nil
	})
	if err != nil || !t.Move {
		return stats, err
	}
	after, err := os.Stat(path)
	switch {
	case err != nil:
		return stats, kept(err)
	case !os.SameFile(before, after) || after.Size() != stats.SizeBytes || !after.ModTime().Equal(before.ModTime()):
		return stats, kept(errChanged)
	}
	return stats, kept(os.Remove(path))
}

// uploadStream uploads what can be read only once. It can try again only if all
// of it fits in the head.
func (t *Transfer) uploadStream(ctx context.Context, in io.Reader, to client.URI, m *meter) (wire.ObjectStats, error) {
	var head bytes.Buffer
	_, err := io.CopyN(&head, in, streamHead)
	whole, tried := errors.Is(err, io.EOF), false
	if err != nil && !whole {
		return wire.ObjectStats{}, err
	}
	return t.Client.Upload(ctx, to, t.Attributes, func() (io.ReadCloser, error) {
		var body io.Reader = bytes.NewReader(head.Bytes())
		if !whole {
			if tried {
				return nil, errors.New("the upload was interrupted, and a pipe cannot be read twice; run it again")
			}
			body, tried = io.MultiReader(body, in), true
		}
		return m.watch(io.NopCloser(body)), nil
	})
}
