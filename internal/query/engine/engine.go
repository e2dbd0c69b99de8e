// Package engine is what the server and a worker say to each other about DuckDB. It does not link
// that: package duck does.
package engine

import "varve.example/varve/internal/worker"

// The tasks. Open starts an empty database that lasts until Close or the next Open.
var (
	Open  = worker.Task[Settings, struct{}]{Name: "sql-open"}
	Run   = worker.Task[Statement, Result]{Name: "sql-run"}
	Close = worker.Task[struct{}, struct{}]{Name: "sql-close"}
)

// Settings is all that a database may use, beside the job's folder.
type Settings struct {
	// Dir is where relative paths start.
	Dir          string
	Files        []string
	Memory, Disk int64
	// Serial has it use one thread, so that the order of rows and the rounding of sums are the same each time.
	Serial bool
}

// Statement is one, with no semicolon.
type Statement struct{ SQL string }

// MaxRows is the most that a Result has. What is larger goes to a file.
const MaxRows = 100_000

// Result is rows whose values are text or null, or else a Failure.
type Result struct {
	Rows    [][]*string
	Failure *Failure
}

// Failure is an error of DuckDB's. Offset is in bytes, and -1 if it points nowhere.
type Failure struct {
	Type, Message string
	Offset        int
}
