package query

import (
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/query/engine"
	"varve.example/varve/internal/query/parse"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/table/split"
)

// Class tells apart the errors that clients act on.
type Class int

// The classes.
const (
	Other Class = iota
	Syntax
	NoTable
	NoColumn
	NoDatabase // none is selected
	UnknownDatabase
	TableExists
	DuplicateKey
	NullValue
	Retry // the transaction is rolled back, and may be run again
)

type classed struct {
	error
	class Class
}

func (e classed) Unwrap() error { return e.error }

func failure(class Class, format string, args ...any) error {
	kind := fault.Invalid
	if class == TableExists || class == DuplicateKey {
		kind = fault.Conflict
	}
	return classed{fault.New(kind, format, args...), class}
}

func invalid(format string, args ...any) error { return fault.New(fault.Invalid, format, args...) }

func unsupported(format string, args ...any) error {
	return fault.New(fault.Unsupported, format, args...)
}

// ClassOf returns that of an error.
func ClassOf(err error) Class {
	if own, is := errors.AsType[classed](err); is {
		return own.class
	}
	for cause, class := range map[error]Class{parse.ErrSyntax: Syntax, table.ErrNoTable: NoTable, repo.ErrRepoNotFound: UnknownDatabase, table.ErrRetry: Retry} {
		if errors.Is(err, cause) {
			return class
		}
	}
	return Other
}

var (
	ownNames  = regexp.MustCompile(`(, )?"?([\w.]*\.)?` + own + `\w+"?`)
	unhelpful = regexp.MustCompile(`(?m)^(Candidate \w+:[ ,]*|Did you mean "?[\w.]*(pg_|duckdb_|sqlite_).*)$`)
)

// explainFailure words an error of DuckDB's in the user's terms.
func (r *run) explainFailure(f *engine.Failure, sql tokens) error {
	message := strings.ReplaceAll(f.Message, r.e.tables.Dir+string(filepath.Separator), "")
	for local, path := range r.files {
		message = strings.ReplaceAll(message, r.relative(local), path)
	}
	message = strings.TrimSpace(unhelpful.ReplaceAllString(strings.ReplaceAll(ownNames.ReplaceAllString(message, ""), ": , ", ": "), ""))
	at, class := token{}, Other
	if f.Offset >= 0 {
		at = sql.Find(f.Offset)
	}
	switch {
	case f.Type == "Out of Memory":
		first, _, _ := strings.Cut(message, "\n")
		return fault.New(fault.TooLarge, "the statement needs more than the server's --worker-memory and --worker-disk allow: %s", first)
	case f.Type == "Permission":
		return r.s.Blame(at, fault.New(fault.Forbidden, "SQL reads tables only, and no file of the server's or address"))
	case f.Type == "Parser" && at.End == 0 && strings.HasPrefix(message, "syntax error"):
		at, class, message = r.s.At(len(r.s.Tokens)-1), Syntax, "syntax error: the statement is incomplete"
	case f.Type == "Parser":
		class = Syntax
	case strings.HasPrefix(message, "Referenced column") || strings.Contains(message, "does not have a column"):
		class = NoColumn
	case f.Type == "Binder" && len(r.hints) > 0 && strings.Contains(message, "VARCHAR"):
		message, _, _ = strings.Cut(message, "\n")
		message += "\n" + strings.Join(slices.Sorted(maps.Values(r.hints)), "\n")
	case f.Type == "Catalog" && strings.HasPrefix(message, "Table with name"):
		class = NoTable
	}
	return r.s.Blame(at, classify(failure(class, "%.2000s", message)))
}

// classify gives a worker's error the class that its words say.
func classify(err error) error {
	switch {
	case err == nil || fault.KindOf(err) != fault.Invalid:
	case strings.HasPrefix(err.Error(), split.ErrDuplicate.Error()):
		return failure(DuplicateKey, "%s", err.Error())
	case strings.HasPrefix(err.Error(), split.ErrNull.Error()):
		return failure(NullValue, "%s", err.Error())
	}
	return err
}
