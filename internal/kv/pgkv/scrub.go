package pgkv

import (
	"context"
	"fmt"
	"time"

	"varve.example/varve/internal/kv"
)

const (
	// maxRewrite is the largest table that Scrub writes anew. That stops all other
	// statements, and must end well within their patience.
	maxRewrite = 128 << 20
	// vacuumPatience is how long a vacuum may take.
	vacuumPatience = time.Hour

	logCaveat  = "PostgreSQL's write-ahead log, its archive and the database's backups may hold files of up to 64 KiB until they are rotated"
	pageCaveat = "; so may free space in its table, until it is used again or you run VACUUM FULL varve_rows"
)

// Scrub implements kv.Store, for the whole table.
func (s *Store) Scrub(ctx context.Context, _ kv.Range) (string, error) {
	conn, err := s.acquire(ctx, s.statements)
	if err != nil {
		return "", err
	}
	own := conn.Hijack()                        // its settings are about to change
	defer own.Close(context.WithoutCancel(ctx)) //nolint:errcheck // it has nothing left to tell
	var size int64
	var owner bool
	err = own.QueryRow(ctx, "SELECT pg_total_relation_size(oid), pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'varve_rows'::regclass").Scan(&size, &owner)
	if err == nil {
		_, err = own.Exec(ctx, fmt.Sprintf("SET statement_timeout = %d; SET lock_timeout = '1s'", vacuumPatience.Milliseconds()))
	}
	if err != nil {
		return "", s.explain(err)
	}
	if owner && size <= maxRewrite {
		// It gets its lock only when no snapshot of the table is open, and then keeps no old row.
		if _, err := own.Exec(ctx, "VACUUM FULL varve_rows"); err == nil {
			return logCaveat, nil
		}
	}
	if _, err := own.Exec(ctx, "VACUUM (SKIP_LOCKED) varve_rows"); err != nil {
		return "", s.explain(err)
	}
	return logCaveat + pageCaveat, nil
}
