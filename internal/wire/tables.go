package wire

// TableKey declares the key of a table.
type TableKey struct {
	Path  string   `json:"path" minLength:"1" doc:"A file, a folder or a Delta table."`
	Key   []string `json:"key" minItems:"1" maxItems:"32"`
	Force bool     `json:"force,omitempty" doc:"Allow it although the repository is read-only."`
}

// Forced returns Force.
func (k TableKey) Forced() bool { return k.Force }

// Declaration is what a file under _varve/tables/ says.
type Declaration struct {
	File string   `json:"file"`
	Path string   `json:"path"`
	Key  []string `json:"key"`
}

// The kinds of ChangedTable.
const (
	KindTable = "table"
	KindOther = "other"
)

// ChangedTable is a table, or another file, that differs between two refs.
type ChangedTable struct {
	Path     string `json:"path" doc:"That of a folder ends in a slash."`
	Kind     string `json:"kind" enum:"table,other"`
	Declared bool   `json:"declared"`
}

// RowDiff is a page of the rows that differ between two versions of a table.
type RowDiff struct {
	RowSummary
	Pagination Pagination  `json:"pagination"`
	Results    []RowChange `json:"results"`
}

// RowSummary is what every page of a RowDiff has.
type RowSummary struct {
	Path          string         `json:"path"`
	Key           []string       `json:"key" doc:"Without one, rows are compared whole, and none is modified."`
	SuggestedKey  []string       `json:"suggested_key,omitempty"`
	Columns       []string       `json:"columns" doc:"Those of both versions."`
	SchemaChanges []SchemaChange `json:"schema_changes"`
	Added         int64          `json:"added"`
	Removed       int64          `json:"removed"`
	Modified      int64          `json:"modified"`
	FilesRead     int            `json:"files_read"`
	Notes         []string       `json:"notes,omitempty" doc:"What was assumed of the files."`
}

// The kinds of SchemaChange and RowChange.
const (
	Added    = "added"
	Removed  = "removed"
	Modified = "modified"
)

// SchemaChange is a column that came, went or changed its type.
type SchemaChange struct {
	Change  string `json:"change" enum:"added,removed,modified"`
	Column  string `json:"column"`
	OldType string `json:"old_type,omitempty"`
	NewType string `json:"new_type,omitempty"`
}

// Cells is values as text, or null, by the names of their columns.
type Cells map[string]*string

// RowChange is a row that differs.
type RowChange struct {
	Change  string   `json:"change" enum:"added,removed,modified"`
	Key     []string `json:"key,omitempty"`
	Changed []string `json:"changed,omitempty" doc:"The columns in which a modified row differs."`
	Old     Cells    `json:"old,omitempty"`
	New     Cells    `json:"new,omitempty"`
	File    string   `json:"file" doc:"Where the new row is, or a removed one was."`
	Line    int64    `json:"line" doc:"In Parquet, the row's number."`
}

// LineDiff is how a file that is no table differs.
type LineDiff struct {
	Path    string `json:"path"`
	Patch   string `json:"patch" doc:"A unified diff."`
	Skipped string `json:"skipped,omitempty" doc:"Why there is no patch."`
}

// The kinds of TableConflict.
const (
	CellConflict   = "cell"
	DeleteConflict = "delete"
	DropConflict   = "drop"
	TypeConflict   = "type"
	InsertConflict = "insert"
	FileConflict   = "file"
)

// TableConflict is something inside a table that a merge cannot decide.
type TableConflict struct {
	ID     string   `json:"id" doc:"What names it in resolutions."`
	Kind   string   `json:"kind" enum:"cell,delete,drop,type,insert,file"`
	Path   string   `json:"path"`
	Reason string   `json:"reason"`
	Key    []string `json:"key,omitempty"`
	Column string   `json:"column,omitempty"`
	Base   Cells    `json:"base,omitempty" doc:"The cell, the row or the type. Absent where that side has none."`
	Ours   Cells    `json:"ours,omitempty" doc:"The destination's."`
	Theirs Cells    `json:"theirs,omitempty" doc:"The source's."`
}
