package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/disk"
	"varve.example/varve/internal/journal"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

var errNoData = errors.New("its store holds no Varve data")

// Recover rebuilds a lost database from the bucket: all commits, refs and repository
// settings that had been shipped. It fences off the old database, should that still
// be in use, and may be run again after a failure.
//
// Users, keys, the audit log and uncommitted changes come from a backup, if one is
// given. Recover returns the branches that Catalog.Rejoin had to make for those.
func (c Config) Recover(ctx context.Context, backup io.ReadSeeker) (aside []string, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("recover %s: %w", c.name(), err)
		}
	}()
	if c.Homes.Own == nil { // before it is opened, which would set up a mistyped folder
		if _, err := c.FS.Stat(c.FS.PathJoin(c.Path, "store", bucket.MarkerKey)); errors.Is(err, fs.ErrNotExist) {
			return nil, errNoData
		}
	}
	m, err := c.openBucket(ctx)
	if m == nil {
		return nil, cmp.Or(err, errNoData)
	}
	// Whatever can be found wrong is found before the old database is fenced off.
	if _, isLocal := c.Homes.Own.(*disk.Bucket); !isLocal {
		err = bucket.Probe(ctx, c.Homes.Own)
	}
	if err == nil && backup != nil {
		err = checkBackup(ctx, backup, c.Homes.Own, m)
	}
	if err != nil {
		return nil, err
	}
	l, db, err := c.assemble(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		l.Catalog.Close()
		err = errors.Join(err, db.Close())
	}()
	if row, err := readFormat(ctx, db); err != nil {
		return nil, err
	} else if row != nil {
		return nil, errors.New("it has a database already; recover needs an empty one, so move the kv folder aside or name a new --database")
	}
	if err := db.Apply(ctx, &kv.Batch{Clears: []kv.Range{{Lo: []byte{0}, Hi: []byte{0xff}}}}); err != nil { // of an earlier attempt
		return nil, err
	}
	if err := journal.Restore(ctx, c.Homes.Own, db); err != nil {
		return nil, err
	}
	if backup != nil {
		if aside, err = l.restore(ctx, backup); err != nil {
			return nil, err
		}
	}
	return aside, writeFormat(ctx, db, nil, formatRow{*m, true})
}

const backupName = "the backup"

// checkBackup reads all of a backup, and checks that it goes with this bucket.
func checkBackup(ctx context.Context, backup io.ReadSeeker, b bucket.Bucket, m *marker) error {
	var format, position []byte
	err := journal.ReadRows(backup, backupName, func(b *kv.Batch) error {
		for _, row := range b.Writes {
			switch keyspace.Table(row.Key[0]) {
			case keyspace.Format:
				format = row.Value
			case keyspace.Journal:
				position = row.Value
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	row, err := decodeFormat(format)
	if err == nil && row.Lake != m.Lake {
		err = errors.New("the backup is of another installation than its store")
	}
	if err != nil {
		return err
	}
	if holds, err := journal.Holds(ctx, b, position); err != nil || !holds {
		return cmp.Or(err, errors.New("its store is older than the backup; finish copying the store, or use an older backup"))
	}
	_, err = backup.Seek(0, io.SeekStart)
	return err
}

func (l *Lake) restore(ctx context.Context, backup io.Reader) ([]string, error) {
	var reference []kv.Pair
	err := journal.ReadRows(backup, backupName, func(b *kv.Batch) error {
		rows := kv.Batch{Lazy: true}
		for _, row := range b.Writes {
			if keyspace.Journaled(row.Key) {
				reference = append(reference, row)
			} else if table := keyspace.Table(row.Key[0]); table != keyspace.Format && table != keyspace.Journal { // which the recovery writes
				rows.Writes = append(rows.Writes, row)
			}
		}
		return l.DB.Apply(ctx, &rows)
	})
	if err != nil {
		return nil, err
	}
	return l.Catalog.Rejoin(ctx, reference)
}
