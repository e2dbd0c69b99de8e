package lake

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// FormatVersion is the version of the stored format that this release writes,
// and the newest that it reads. docs/format.md describes it.
const FormatVersion = 1

// marker is what both stores say about themselves. The bucket has it as JSON.
type marker struct {
	Format int64  `json:"format"`
	Lake   string `json:"lake"` // random; tells this pair of stores from others
}

func (m *marker) encode() []byte {
	data, _ := json.Marshal(m) // a number and a string cannot fail
	return append(data, '\n')
}

func checkVersion(where string, version int64) error {
	if version > FormatVersion {
		return fault.New(fault.Unsupported, "its %s has format version %d, and this release of Varve reads up to %d; upgrade Varve", where, version, FormatVersion)
	}
	return nil
}

// readMarker returns nil for a bucket that has none.
func readMarker(ctx context.Context, b bucket.Bucket) (*marker, error) {
	data, err := bucket.Get(ctx, b, bucket.MarkerKey, 64<<10)
	if errors.Is(err, bucket.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var m marker
	err = json.Unmarshal(data, &m) // fills in the version even if other fields have changed
	if err := checkVersion("store", m.Format); err != nil {
		return nil, err
	}
	if err != nil || m.Format < 1 || m.Lake == "" {
		return nil, fault.New(fault.Damaged, "%s in its store is damaged", bucket.MarkerKey)
	}
	return &m, nil
}

// formatRow is the database's marker:
//
//	uint version | bytes lake | bound (1 byte)
type formatRow struct {
	marker
	bound bool // the bucket has been given its marker
}

// readFormat returns nil for a database that has none.
func readFormat(ctx context.Context, db kv.Reader) (*formatRow, error) {
	stored, err := db.Get(ctx, keyspace.Format.Key())
	if stored == nil || err != nil {
		return nil, err
	}
	return decodeFormat(stored)
}

func decodeFormat(stored []byte) (*formatRow, error) {
	r := codec.NewReader(stored)
	row := &formatRow{marker{r.Uint(), r.Text()}, r.Bool()}
	if err := checkVersion("database", row.Format); err != nil {
		return nil, err
	}
	// writeFormat would conflict for ever with a row that it cannot encode again.
	if row.Format < 1 || row.Lake == "" || !bytes.Equal(row.encode(), stored) {
		r.Fail("no release writes such a row")
	}
	return row, r.Done("the database's format row")
}

func (row *formatRow) encode() []byte {
	if row == nil {
		return nil
	}
	var w codec.Writer
	w.Uint(row.Format)
	w.Text(row.Lake)
	w.Bool(row.bound)
	return w
}

// writeFormat replaces the format row, if it is still old.
func writeFormat(ctx context.Context, db kv.Store, old *formatRow, row formatRow) error {
	var b kv.Batch
	b.Check(keyspace.Format.Key(), old.encode())
	b.Put(keyspace.Format.Key(), row.encode())
	return db.Apply(ctx, &b)
}

// bind checks that a database and a bucket belong together, or marks them so if
// both are new. It takes three steps. It may be cut short after any, and several
// servers may be taking them at once.
func bind(ctx context.Context, db kv.Store, b bucket.Bucket) error {
	for {
		// The row is read on both sides, so that the two are seen as of one moment.
		before, err := readFormat(ctx, db)
		m, markerErr := readMarker(ctx, b)
		row, rowErr := readFormat(ctx, db)
		switch err = cmp.Or(err, markerErr, rowErr); {
		case err != nil:
		case !bytes.Equal(before.encode(), row.encode()):
		case row == nil && m != nil:
			return errors.New("its store holds data but its database is empty; rebuild that with 'varve recover'")
		case row == nil:
			err = writeFormat(ctx, db, nil, formatRow{marker: marker{FormatVersion, digest.NewToken().String()}})
		case m == nil && row.bound:
			return fmt.Errorf("its database is in use but its store has no %s; is --store wrong, or its folder not mounted?", bucket.MarkerKey)
		case m == nil:
			err = bucket.Put(ctx, b, bucket.MarkerKey, row.marker.encode(), bucket.IfAbsent)
		case m.Lake != row.Lake:
			return errors.New("its database and its store come from different installations")
		case !row.bound:
			err = writeFormat(ctx, db, row, formatRow{row.marker, true})
		default:
			return nil
		}
		if err != nil && !errors.Is(err, kv.ErrConflict) && !errors.Is(err, bucket.ErrExists) {
			return err
		}
	}
}
