package wire

// JoinReport is what a table can be joined with. Varve's own.
type JoinReport struct {
	Joins   []Join             `json:"joins" doc:"The best first."`
	Tables  int                `json:"tables" doc:"How many others it was compared with."`
	Skipped Some[SkippedTable] `json:"skipped" doc:"Those that are too large, or cannot be read as tables."`
	Limits  []string           `json:"limits" doc:"A sentence for each other limit that has left something out."`
}

// SkippedTable is one that was not compared.
type SkippedTable struct {
	Repository string `json:"repository"`
	Path       string `json:"path" doc:"Empty for all of a repository's."`
	Reason     string `json:"reason"`
}

// Join is a column of the table that was asked about, and one of another table that has the same values.
type Join struct {
	Own       JoinColumn `json:"own"`
	Other     JoinColumn `json:"other"`
	Shared    int64      `json:"shared" doc:"How many distinct values both have."`
	Estimated bool       `json:"estimated" doc:"Whether that, and so each side's matched, comes from a sample."`
	Score     float64    `json:"score" doc:"From 0 to 1. It ranks, and is no probability."`
	Query     string     `json:"query" doc:"SQL to run at the repository and ref of own."`
}

// JoinColumn is one side of a Join.
type JoinColumn struct {
	Repository string  `json:"repository"`
	Ref        string  `json:"ref"`
	Path       string  `json:"path"`
	Column     string  `json:"column"`
	Type       string  `json:"type"`
	Distinct   int64   `json:"distinct" doc:"How many different values it has."`
	Unique     bool    `json:"unique" doc:"Whether none is repeated."`
	Matched    float64 `json:"matched" doc:"The share of them that the other side has, from 0 to 1."`
}
