// Package duck runs DuckDB in a worker process. Each statement of a user's gets a new database,
// which can open only the files that it is given, and cannot load extensions or change its settings.
package duck

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/query/engine"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/worker"
)

const options = "?autoinstall_known_extensions=false&autoload_known_extensions=false&allow_community_extensions=false" +
	"&allow_persistent_secrets=false&enable_external_file_cache=false"

type database struct {
	connector *duckdb.Connector
	conn      *duckdb.Conn
	err       error
}

func connect() (db database) {
	if db.connector, db.err = duckdb.NewConnector(options, nil); db.err != nil {
		return db
	}
	conn, err := db.connector.Connect(context.Background())
	if db.err = err; err == nil {
		db.conn = conn.(*duckdb.Conn)
		_, db.err = db.conn.ExecContext(context.Background(), "SET errors_as_json = true; SET GLOBAL TimeZone = 'UTC'; SET TimeZone = 'UTC'; SET parquet_metadata_cache = true", nil)
	}
	return db
}

func (db database) close() {
	if db.conn != nil {
		_ = db.conn.Close() // it has nothing to save
	}
	if db.connector != nil {
		_ = db.connector.Close()
	}
}

// host has a worker's database. It makes the next one while nobody waits for it.
type host struct {
	database
	spare chan database
}

// Tasks returns those of package engine, for worker.Main.
func Tasks() []worker.Served {
	h, open, run, end := &host{}, engine.Open, engine.Run, engine.Close
	open.Run = func(s engine.Settings, ctx context.Context, temp string) (none struct{}, _ error) {
		return none, h.open(ctx, s, temp)
	}
	run.Run = func(s engine.Statement, ctx context.Context, _ string) (engine.Result, error) { return h.run(ctx, s) }
	end.Run = func(none struct{}, _ context.Context, _ string) (struct{}, error) { h.end(); return none, nil }
	return []worker.Served{open, run, end}
}

func (h *host) end() {
	if h.spare == nil {
		old, spare := h.database, make(chan database, 1)
		h.database, h.spare = database{}, spare
		go func() {
			old.close()
			spare <- connect()
		}()
	}
}

func (h *host) open(ctx context.Context, s engine.Settings, temp string) (err error) {
	h.end()
	if h.database, h.spare = <-h.spare, nil; h.err != nil {
		return h.err
	}
	if err := os.Chdir(s.Dir); err != nil {
		return err
	}
	files := make([]string, len(s.Files))
	for i, path := range s.Files {
		files[i] = sqltext.Literal(path)
	}
	if s.Serial {
		if _, err := h.conn.ExecContext(ctx, "SET threads = 1", nil); err != nil {
			return err
		}
	}
	// DuckDB does not count all that it takes, and the worker is killed at the whole limit.
	_, err = h.conn.ExecContext(ctx, fmt.Sprintf(`SET memory_limit = '%dB'; SET temp_directory = %s; SET max_temp_directory_size = '%dB';
		SET allowed_directories = [%s]; SET allowed_paths = [%s]; SET enable_external_access = false; SET lock_configuration = true`,
		s.Memory/2, sqltext.Literal(filepath.Join(temp, "spill")), s.Disk, sqltext.Literal(temp), strings.Join(files, ",")), nil)
	return err
}

func (h *host) run(ctx context.Context, s engine.Statement) (out engine.Result, _ error) {
	if h.conn == nil {
		return out, errors.New("no database is open")
	}
	rows, err := h.conn.QueryContext(ctx, s.SQL, nil)
	if failed, is := errors.AsType[*duckdb.Error](err); is {
		return engine.Result{Failure: explain(failed.Msg, s.SQL)}, nil
	} else if err != nil {
		return out, err
	}
	defer rows.Close() //nolint:errcheck // it was only read
	values := make([]driver.Value, len(rows.Columns()))
	for err = rows.Next(values); err == nil; err = rows.Next(values) {
		if len(out.Rows) == engine.MaxRows {
			return out, fault.New(fault.TooLarge, "this may give %d rows", engine.MaxRows)
		}
		row := make([]*string, len(values))
		for i, value := range values {
			if value != nil {
				row[i] = new(fmt.Sprint(value))
			}
		}
		out.Rows = append(out.Rows, row)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return out, err
}

func explain(message, sql string) *engine.Failure {
	var described struct {
		Type     string `json:"exception_type"`
		Message  string `json:"exception_message"`
		Position string
	}
	if json.NewDecoder(strings.NewReader(message[max(strings.Index(message, "{"), 0):])).Decode(&described) != nil {
		return &engine.Failure{Message: message, Offset: -1}
	}
	f := &engine.Failure{Type: described.Type, Message: described.Message, Offset: -1}
	if n, err := strconv.Atoi(described.Position); err == nil {
		if f.Offset = n; f.Type == "Parser" { // which counts characters
			runes := []rune(sql)
			f.Offset = len(string(runes[:min(n, len(runes))]))
		}
	}
	return f
}
