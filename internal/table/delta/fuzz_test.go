package delta

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
)

const first = `{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}
{"metaData":{"id":"t","format":{"provider":"parquet"},"schemaString":"{\"fields\":[]}","partitionColumns":[],"configuration":{}}}
{"add":{"path":"a","partitionValues":{},"size":1}}`

// Whatever the two sides have committed, a merge is refused or gives a log that reads, with
// the files that either has added and none that either has removed.
func FuzzMerge(f *testing.F) {
	f.Add(`{"add":{"path":"b%20c","partitionValues":{"d":null}}}`+"\n"+`{"txn":{"appId":"x","version":1}}`, `{"remove":{"path":"a"}}`)
	f.Add(`{"remove":{"path":"a"}}`+"\n"+`{"add":{"path":"b"}}`, `{"add":{"path":"s3://x/c"}}`)
	f.Add(`{"add":{"path":"b","deletionVector":{}}}`, `[`)
	f.Fuzz(func(t *testing.T, theirs, ours string) {
		dir := t.TempDir()
		extend := func(l Log, name, text string) Log {
			check.OK(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
			return Log{name, l.Version + 1, append(slices.Clone(l.Files), LogFile{CommitName(l.Version + 1), filepath.Join(dir, name)})}
		}
		base := extend(Log{Version: -1}, "base", first)
		logs := [3]Log{base, extend(base, "theirs", theirs), extend(base, "ours", ours)}
		merged, err := Merge{Logs: logs}.Run(t.Context(), dir)
		if err != nil {
			check.Kind(t, err, fault.Invalid)
			return
		}
		result, sides := logs[2], check.Value(readAll(true, logs[1:]...))(t)
		if merged.Commit != "" {
			result = extend(result, "merged", string(check.Value(os.ReadFile(merged.Commit))(t)))
		}
		want := maps.Clone(sides[0].files)
		if maps.Copy(want, sides[1].files); sides[0].files["a"] == nil || sides[1].files["a"] == nil {
			delete(want, "a")
		}
		check.Equal(t, slices.Sorted(maps.Keys(check.Value(result.read())(t).files)), slices.Sorted(maps.Keys(want)))
	})
}

func TestALogStartsAtItsNewestWholeCheckpoint(t *testing.T) {
	const v = "0000000000000000000"
	names := []string{v + "1.checkpoint.parquet", v + "2.json", v + "3.checkpoint.0000000001.0000000002.parquet", v + "3.json", "_last_checkpoint"}
	check.Equal(t, check.Value(Choose("main", names))(t), Log{"main", 3, []LogFile{{Name: names[0]}, {Name: names[1]}, {Name: names[3]}}})
	_, err := Choose("main", slices.Delete(names, 1, 2))
	check.Kind(t, err, fault.Invalid, "lacks version 2")
}
