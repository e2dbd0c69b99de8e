package wire

import "time"

// The ways in which two files were compared.
const (
	ByLines  = "lines"
	ByCells  = "cells" // neighbours in a row
	ByChunks = "chunks"
	ByBytes  = "bytes" // they are equal
)

// Similar is a version of another file that shares content with the one that was asked about.
type Similar struct {
	Repository string    `json:"repository"`
	Path       string    `json:"path"`
	CommitID   string    `json:"commit_id" doc:"The commit in which that version first appeared."`
	Time       time.Time `json:"time" doc:"The time of that commit."`
	OwnTime    time.Time `json:"own_time" doc:"When this file's version first appeared."`
	Share      float64   `json:"share" doc:"How much of this file is in that one, from 0 to 1."`
	OtherShare float64   `json:"other_share" doc:"How much of that file is in this one."`
	Method     string    `json:"method" enum:"lines,cells,chunks,bytes"`
}
