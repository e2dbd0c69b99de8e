package pgkv

import (
	"context"

	"github.com/jackc/pgx/v5"

	"varve.example/varve/internal/fault"
)

// migrations are applied in order, each once. A released one never changes, and a
// new one must leave what servers of the previous release use.
var migrations = []string{`
CREATE TABLE varve_rows (key bytea PRIMARY KEY, value bytea NOT NULL)
	-- Staging rows and the outbox come and go far faster than the table grows.
	WITH (fillfactor = 90, autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 10000, toast_tuple_target = 8160);
-- Large values are tree nodes and small files, which stay for a second: compressing or slicing them would be wasted.
ALTER TABLE varve_rows ALTER value SET STORAGE EXTERNAL;

-- One batch. Each statement of a volatile function sees what has been committed
-- by the time that it starts, so the checks see all that came before the locks.
CREATE FUNCTION varve_apply(
	locks int[], exclusive bool[],
	check_keys bytea[], check_values bytea[],
	count_los bytea[], count_his bytea[], counts bigint[],
	clear_los bytea[], clear_his bytea[],
	delete_keys bytea[], put_keys bytea[], put_values bytea[]
) RETURNS bool LANGUAGE plpgsql VOLATILE AS $$
DECLARE
	space CONSTANT int := 'varve_rows'::regclass::oid::int;
	barrier CONSTANT bytea := '\x00'::bytea || int4send(pg_backend_pid());
BEGIN
	PERFORM CASE WHEN l.alone THEN pg_advisory_xact_lock(space, l.id) ELSE pg_advisory_xact_lock_shared(space, l.id) END
	FROM unnest(locks, exclusive) AS l (id, alone); -- in the arrays' order
	IF EXISTS (
		SELECT FROM unnest(check_keys, check_values) AS c (key, value)
		WHERE c.value IS DISTINCT FROM (SELECT r.value FROM varve_rows r WHERE r.key = c.key)
	) THEN
		RETURN false;
	END IF;
	FOR i IN 1 .. coalesce(cardinality(counts), 0) LOOP
		IF counts[i] <> (SELECT count(*) FROM (
			SELECT FROM varve_rows WHERE key >= count_los[i] AND key < count_his[i] LIMIT greatest(counts[i], 0) + 1
		) AS counted) THEN
			RETURN false;
		END IF;
	END LOOP;
	FOR i IN 1 .. coalesce(cardinality(clear_los), 0) LOOP
		DELETE FROM varve_rows WHERE key >= clear_los[i] AND key < clear_his[i];
	END LOOP;
	IF cardinality(delete_keys) > 0 THEN
		DELETE FROM varve_rows WHERE key = ANY (delete_keys);
	END IF;
	IF cardinality(put_keys) > 0 THEN
		INSERT INTO varve_rows SELECT * FROM unnest(put_keys, put_values)
		ON CONFLICT (key) DO UPDATE SET value = excluded.value WHERE varve_rows.value <> excluded.value;
	END IF;
	-- A transaction that wrote nothing would wait for neither the disk nor a standby.
	IF txid_current_if_assigned() IS NULL THEN
		INSERT INTO varve_rows VALUES (barrier, '');
		DELETE FROM varve_rows WHERE key = barrier;
	END IF;
	RETURN true;
END $$;
`}

// migrationLock lets one server migrate while the others wait. It is "varve" in ASCII.
const migrationLock = 0x7661727665

func migrate(ctx context.Context, conn *pgx.Conn, steps []string) error {
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SET LOCAL statement_timeout = 0"); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", migrationLock); err != nil {
			return err
		}
		// Looking first lets a role that may not create tables use a current schema.
		var exists bool
		version, err := 0, tx.QueryRow(ctx, "SELECT to_regclass('varve_schema') IS NOT NULL").Scan(&exists)
		switch {
		case err != nil:
		case exists:
			err = tx.QueryRow(ctx, "SELECT version FROM varve_schema").Scan(&version)
		default:
			_, err = tx.Exec(ctx, "CREATE TABLE varve_schema (version int NOT NULL); INSERT INTO varve_schema VALUES (0)")
		}
		if err == nil && version > len(steps) {
			return fault.New(fault.Unsupported, "its schema has version %d, and this release of Varve knows up to %d; upgrade Varve", version, len(steps))
		}
		for ; err == nil && version < len(steps); version++ {
			_, err = tx.Exec(ctx, steps[version]+"; UPDATE varve_schema SET version = version + 1")
		}
		return err
	})
}
