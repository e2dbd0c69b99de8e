package transfer

import (
	"cmp"
	"context"
	"errors"
	"io"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/wire"
)

// overrides reports whether copies get other attributes than their sources have.
func (t *Transfer) overrides() bool {
	return t.Attributes.ContentType != "" || len(t.Attributes.Metadata) > 0
}

func (t *Transfer) copyRemote(ctx context.Context, it item, m *meter) (stats wire.ObjectStats, err error) {
	if it.from.URI.Repo == it.to.URI.Repo && !t.overrides() {
		if stats, err = t.Client.Copy(ctx, it.source(), it.to.URI); err != nil {
			return stats, err
		}
		return stats, t.deleteIfMoved(ctx, it, stats.Checksum)
	}
	a := client.Attributes{ContentType: cmp.Or(t.Attributes.ContentType, it.stats.ContentType), Metadata: t.Attributes.Metadata}
	if len(a.Metadata) == 0 {
		a.Metadata = it.stats.Metadata
	}
	stats, err = t.Client.Upload(ctx, it.to.URI, a, func() (io.ReadCloser, error) {
		d, err := t.Client.Open(ctx, it.source(), it.stats.Checksum) // the version that has those attributes
		if err != nil {
			return nil, err
		}
		return m.watch(d), nil
	})
	if err != nil {
		return stats, err
	}
	return stats, t.deleteIfMoved(ctx, it, it.stats.Checksum)
}

// deleteIfMoved ends a move whose copy, of the version with that ETag, is safe.
func (t *Transfer) deleteIfMoved(ctx context.Context, it item, etag string) error {
	if !t.Move {
		return nil
	}
	err := t.Client.Delete(ctx, it.from.URI, etag)
	switch fault.KindOf(err) {
	case fault.NotFound: // someone else deleted it
		return nil
	case fault.Precondition:
		return kept(errChanged)
	default:
		return kept(err)
	}
}

var errChanged = errors.New("it changed meanwhile; move it again")

// kept words a failure, if there is one, in the second half of a move.
func kept(err error) error { return fault.About(err, "copied it, but did not delete the source") }
