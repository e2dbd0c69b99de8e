package ingest

import (
	"os"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
)

// mustBeRefusal fails for an error that is the server's own, or a panic that sheet.Guard has caught.
func mustBeRefusal(t *testing.T, err error) {
	if kind := fault.KindOf(err); kind != fault.Invalid && kind != fault.TooLarge || strings.Contains(err.Error(), "runtime error") {
		t.Fatal(err)
	}
}

// Whatever can be read can be written as Parquet and as JSON, which then have all its rows.
func FuzzConvert(f *testing.F) {
	names := []string{"a.csv", "a.json", "a.jsonl", "a.txt", "a.xlsx"}
	f.Add(typed, uint8(0))
	f.Add("Titel\n\na;b\n1.234,5;31.12.2025\n", uint8(3))
	f.Add(`{"x":{"y":[{"a":1e3,"b":"2026-01-01"},{"c":[NaN],"a":-0}]}}`, uint8(1))
	f.Add(`[["a"],[1]]`, uint8(1))
	f.Add("{\"a\":\"\\ud800\"}\n{\"a\":{}}\n", uint8(2))
	f.Add(string(check.Must(os.ReadFile("testdata/titled.xlsx"))), uint8(4))
	f.Fuzz(func(t *testing.T, data string, name uint8) {
		q := request{Source: names[int(name)%len(names)], Path: "b.json"}
		made, table, err := run(t, data, Job{IngestRequest: q})
		if err != nil {
			mustBeRefusal(t, err)
			return
		}
		q.Path = "b.parquet"
		_, stored, err := run(t, data, Job{IngestRequest: q})
		check.OK(t, err)
		for name, written := range map[string]string{"b.json": table, "b.parquet": stored} {
			if back, _, err := run(t, written, Job{IngestRequest: request{Source: name}, Preview: true}); made.RowCount > 0 {
				check.OK(t, err)
				check.Equal(t, []int64{back.RowCount + back.MisfitCount, int64(len(back.Columns))}, []int64{made.RowCount, int64(len(made.Columns))})
			}
		}
	})
}

// A recipe that has been learned gives the same table once it is saved.
func FuzzLearn(f *testing.F) {
	f.Add(report, someOut)
	f.Add("a: 1\tx\n{b} 2\n\na: 3\ty\n{b} 4\n", "a,b\n1,2\n3,4\n")
	f.Add("k 1;2;3\n", "k,v\nk,1\nk,2\nk,3\n")
	f.Fuzz(func(t *testing.T, data, rows string) {
		if len(data)+len(rows) > 2000 || rows == "" {
			return
		}
		made, table, err := run(t, data, Job{IngestRequest: request{Source: "a.txt", Path: "b.csv", ExampleOut: rows}})
		if err != nil {
			mustBeRefusal(t, err)
			return
		}
		_, again, err := run(t, data, Job{IngestRequest: request{Source: "a.txt", Path: "b.csv", Recipe: "r.yaml"}, Saved: made.Recipe})
		check.OK(t, err)
		check.Equal(t, again, table)
	})
}
