package lineage

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/wire"
)

var somePath = rapid.StringMatching(`(a|a-|b)(/(a|a-|b)){0,2}/?`)

func stepOf(output string, inputs ...string) wire.Step {
	s := wire.Step{Command: []string{"true"}, Outputs: []wire.Output{{Path: output}}}
	for _, path := range inputs {
		s.Inputs = append(s.Inputs, wire.Input{Path: path})
	}
	return s
}

func TestAdmittedStepsHaveAnOrderAndNoOutputInCommon(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		set := &Set{}
		for range 12 {
			step := stepOf(somePath.Draw(t, "output"), rapid.SliceOfN(somePath, 0, 2).Draw(t, "inputs")...)
			if set.Admit(step) == nil {
				set, _, _ = set.With(step)
			}
		}
		order := check.Value(set.Order(set.Records))(t)
		check.Equal(t, len(order), len(set.Records))
		for i, r := range order {
			for _, later := range order[i:] {
				if r != later && later.Makes(r.Name()) || slices.ContainsFunc(r.Inputs, func(in wire.Input) bool { return later.Makes(in.Path) }) {
					t.Fatalf("%+v comes before %+v", r.Step, later.Step)
				}
			}
		}
		path := somePath.Draw(t, "path")
		want := slices.DeleteFunc(slices.Clone(set.Records), func(r *Record) bool { return !r.Makes(path) })
		check.Equal(t, slices.SortedFunc(slices.Values(set.Makers(path)), func(a, b *Record) int { return strings.Compare(a.File, b.File) }), append([]*Record(nil), want...))
	})
}

func TestAPatternReadsOnlyWhatItCanMatch(t *testing.T) {
	for path, want := range map[string]bool{"s/2026/a.csv": true, "s/2026/": true, "s/": true, "s/2026/a.txt": false, "s/1999/": false, "s/2026/deep/": false, "t": false} {
		check.Equal(t, fmt.Sprint(path, wire.Input{Path: "s/", Match: "s/20*/*.csv"}.Reads(path)), fmt.Sprint(path, want))
	}
}

func TestARecordKeepsAnyText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[ \t\n\r#:'"a-]{1,8}`), rapid.SampledFrom([]string{"null", "1e3", "~", "no"})).Draw(t, "text")
		for _, s := range []wire.Step{{Command: []string{"x", text}, Params: map[string]string{"k" + text: text}}, {SQL: text + "x" + text}} {
			s.Outputs = []wire.Output{{Path: "out"}}
			check.Equal(t, check.Value(Parse("f", check.Value(Text(&s))(t)))(t).Step, s)
		}
	})
}

func FuzzStored(f *testing.F) {
	step := stepOf("out/", "in")
	step.Time, step.Metrics = time.Unix(1, 0).UTC(), map[string]any{"loss": 0.5}
	key := append(make([]byte, 1+len(digest.Token{})), append([]byte("in\x00"), make([]byte, len(digest.Token{})+digest.Size)...)...)
	check.Fuzz(f, check.Format[wire.Step]{
		Decode: func(data []byte) (wire.Step, error) {
			r, err := Parse("f", data)
			if err != nil {
				return wire.Step{}, err
			}
			return r.Step, nil
		},
		Encode: func(s wire.Step) []byte { text, _ := Text(&s); return text },
		Seeds:  []wire.Step{step},
		Bad:    []string{"", "sql: x", "command: [x]\nsql: x\noutputs: [{path: a}]", "command: [x]\noutputs: [{path: a}, {path: a/b}]", "sql: x\noutputs: [{path: /}]"},
		Kinds:  []fault.Kind{fault.Invalid, fault.TooLarge},
		Spare:  4 << 20,
	}, check.Format[Use]{
		Decode: func(data []byte) (Use, error) {
			u, err := decodeUse(kv.Pair{Key: key, Value: data})
			u.row = kv.Pair{}
			return u, err
		},
		Encode: func(u Use) []byte { return u.encode() },
		Seeds:  []Use{{Path: "in", Branch: "main", How: wire.ByJob, Job: "j", Time: step.Time, Unneeded: step.Time}},
	})
}
