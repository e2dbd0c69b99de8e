package store

import (
	"context"
	"io"
	"iter"
	"strings"
	"time"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/cache"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
)

// Homes is where stores may keep their packs and plain objects: in the server's own
// bucket, or in a storage namespace within the places that the operator allows.
// Either way they go under "stores/", and then the store's token.
type Homes struct {
	Own bucket.Bucket
	// Place is that of Own, if it is in a cloud.
	Place *bucket.Place
	// Others has the places for namespaces.
	Others bucket.Sites
	// Cache, if set, is for the packs of those that are in a cloud.
	Cache *cache.Cache
	// Derived, if set, must drop all else that was made of files' bytes whenever its stamp changes.
	Derived func(stamp []byte) error
	// Haste, if set, is the longest wait for a tree node. Its reader holds a snapshot,
	// of which a shared database has few, and all repositories need those.
	Haste time.Duration
	// TransferMemory is what large reads and writes may share, beyond about 1 MiB for each.
	TransferMemory int64
}

// home is the bucket of one namespace.
type home struct {
	bucket.Bucket
	// Packs is the same bucket, perhaps through the cache.
	Packs   bucket.Bucket
	address string // empty unless it is in a cloud
	site    string // the allowed place that it is in; empty for the server's own bucket
}

const localScheme = "local://"

// Label returns what clients are told is the namespace of a repository that named none.
// In a cloud that is where its store really is.
func (h Homes) Label(repository string, store digest.Token) string {
	if h.Place != nil {
		return h.Place.String() + "stores/" + store.String()
	}
	return localScheme + repository
}

// Locate returns the namespace for one that a client names. That is empty for the
// server's own bucket, within which a name is only a label.
func (h Homes) Locate(given string) (string, error) {
	if given == "" || strings.HasPrefix(given, localScheme) {
		return "", nil
	}
	p, err := bucket.ParseAddress(given)
	if err != nil {
		return "", fault.New(fault.Invalid, "invalid storage_namespace: %w; or give local://NAME or none, for the server's own store", err)
	}
	p = p.Folder()
	if _, allowed := h.Others.Find(p); allowed {
		return p.String(), nil
	}
	if h.Place != nil && h.Place.Holds(p) {
		return "", nil
	}
	return "", fault.New(fault.Invalid, "invalid storage_namespace %.200q: it is outside the places that the server's --namespace-allow lists; give local://NAME or none, for the server's own store", given)
}

func (h Homes) of(namespace string) home {
	b, p, within := h.Own, h.Place, ""
	if namespace != "" {
		place, _ := bucket.ParseAddress(namespace) // which Locate has written
		site, ok := h.Others.Find(place)
		if !ok {
			lost := withdrawn{fault.New(fault.Misconfigured, "the repository's data is in %s, which the server's --namespace-allow no longer lists", namespace)}
			return home{lost, lost, namespace, namespace}
		}
		b, p, within = bucket.Prefixed(site.Whole, place.Key), &place, site.String()
	}
	switch {
	case p == nil:
		return home{b, b, "", within}
	case h.Cache == nil:
		return home{b, b, p.String(), within}
	}
	return home{b, h.Cache.Over(b, p.String()), p.String(), within}
}

// withdrawn is a namespace that the server may not use any more.
type withdrawn struct{ err error }

func (w withdrawn) Create(context.Context, string, bucket.Mode) (bucket.Writer, error) {
	return nil, w.err
}

func (w withdrawn) Open(context.Context, string, int64, int64) (io.ReadCloser, error) {
	return nil, w.err
}

func (w withdrawn) OpenPinned(context.Context, string, string, int64, int64) (io.ReadCloser, error) {
	return nil, w.err
}

func (w withdrawn) Stat(context.Context, string) (bucket.Object, error) {
	return bucket.Object{}, w.err
}

func (w withdrawn) List(context.Context, string) iter.Seq2[bucket.Object, error] {
	return func(yield func(bucket.Object, error) bool) { yield(bucket.Object{}, w.err) }
}

func (w withdrawn) Join(context.Context, string, []bucket.Object) (bucket.Object, error) {
	return bucket.Object{}, w.err
}

func (w withdrawn) Delete(context.Context, string) error { return w.err }

func (w withdrawn) Presign(context.Context, string, string, time.Duration) (string, error) {
	return "", w.err
}
