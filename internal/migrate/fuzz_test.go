package migrate

import (
	"testing"

	"varve.example/varve/internal/check"
)

// The state of a branch is the one thing in the ledger that is parsed.
func FuzzBranchState(f *testing.F) {
	check.Fuzz(f, check.Format[branch]{
		Decode: func(state []byte) (branch, error) {
			if b := parseBranch(string(state)); b.head != "" {
				return b, nil
			}
			return branch{}, nil // without a head it does not exist
		},
		Encode: func(b branch) []byte { return []byte(b.String()) },
		Seeds:  []branch{{}, {emptyCommit, false, ""}, {emptyCommit, true, hash("changes")}},
	})
}
