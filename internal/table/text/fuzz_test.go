package text

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/table/sheet"
)

// rewritten copies a file through its Rewriter. With anew it writes each row as a new one.
func rewritten(f sheet.File, anew bool) (_ []byte, rows [][][]byte, _ error) {
	var picks []sheet.Pick
	for i := range f.Columns() {
		picks = append(picks, sheet.Pick{From: f, Index: i, Own: i})
	}
	var out bytes.Buffer
	w, err := f.Rewrite(&out, picks, sheet.Versions{})
	if err != nil {
		return nil, nil, err
	}
	defer w.Close() //nolint:errcheck // it was only read
	for err == nil {
		var row *sheet.Row
		if row, err = w.Next(); err != nil {
			break
		}
		cells := make([][]byte, len(row.Cells))
		for i := range cells {
			cells[i] = bytes.Clone(row.Cells[i])
		}
		if rows = append(rows, cells); anew {
			err = w.Insert(cells, nil)
		} else {
			err = w.Put(cells, nil)
		}
	}
	if errors.Is(err, io.EOF) {
		err = w.Finish()
	}
	return out.Bytes(), rows, err
}

// fuzz holds a format to this: a file is refused as bad, or else it is written again byte for
// byte, and its cells survive being written anew.
func fuzz(f *testing.F, open func(path, temp string, like sheet.File) (sheet.File, error), seeds ...string) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		dir := t.TempDir()
		load := func(name string, data []byte, like sheet.File) (sheet.File, error) {
			check.OK(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
			return open(filepath.Join(dir, name), dir, like)
		}
		file, err := load("first", data, nil)
		var same []byte
		var rows [][][]byte
		if err == nil {
			same, rows, err = rewritten(file, false)
		}
		if kind := fault.KindOf(err); err != nil && (kind == fault.Invalid || kind == fault.TooLarge) || bytes.HasPrefix(data, []byte("\x1f\x8b")) {
			return
		}
		check.Equal(t, string(check.Value(same, err)(t)), string(data))
		anew, _, err := rewritten(file, true)
		second, err := load("second", check.Value(anew, err)(t), file)
		_, again, err := rewritten(check.Value(second, err)(t), false)
		filled := func(rows [][][]byte) (all []string) {
			for _, row := range rows {
				for _, cell := range slices.DeleteFunc(row, func(cell []byte) bool { return cell == nil }) {
					all = append(all, string(cell))
				}
			}
			return slices.Sorted(slices.Values(all))
		}
		check.Equal(t, filled(check.Value(again, err)(t)), filled(rows))
	})
}

func FuzzCSV(f *testing.F) {
	fuzz(f, func(path, temp string, like sheet.File) (sheet.File, error) {
		if like == nil {
			return OpenCSV(path, ',', Options{}, temp)
		}
		same := *like.(*CSV)
		var err error
		same.Decoded, err = Decode(path, same.encoding, temp)
		return &same, err
	}, "a,b\n1,\"x\"\"\ny\"\r\n\n2,\n", "\ufeffTitle\n\na; b;\n1; \"\";\r2; 1,5;", "\xff\xfea\x00\t\x00b\x00\n\x001\x00\t\x00\xe9\x00", "a|b\n\"\\\"x\"|\xe9\x81\n", "sep=;\na;b\n1;2", "\n \n")
}

func FuzzJSONL(f *testing.F) {
	fuzz(f, func(path, temp string, like sheet.File) (sheet.File, error) {
		if like == nil {
			return OpenJSONL(path, Options{}, temp)
		}
		return OpenJSONL(path, Options{Encoding: like.(*JSONL).encoding}, temp)
	}, `{"a":1,"b":{"y":[1,"\u00e9"],"x":null}}`+"\r\n\n"+` { "c" : "1" , "a":"\ud800" } `, `{"":"","a":"\"x\"","b":" 1","c":NaN}`, "{}")
}

func FuzzSpelling(f *testing.F) {
	for _, seed := range []string{"1.234,50", "-1'000", "2 Jan 2026", "01/02/2026", "1e5"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, cell []byte) {
		for _, s := range spellings {
			if plain, ok := s.Plain(cell); ok {
				check.Equal(t, string(s.Spell(plain)), string(cell))
			}
		}
	})
}
