package sketch

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/table/rows"
)

func TestASetHasTheSmallestHashesWhateverTheirOrder(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var whole, half Builder
	var all Set
	for i := range 5 * MaxHashes {
		hash := rng.Uint64()
		whole.Add(hash)
		whole.Add(hash)
		if all = append(all, hash>>(64-Bits)); i%2 == 0 {
			half.Add(hash)
		}
	}
	slices.Sort(all)
	set := ReadSet(codec.NewReader(whole.Set().Encode()))
	check.Equal(t, slices.Equal(set, slices.Compact(all)[:MaxHashes]), true)
	shared, own, theirs := half.Set().Overlap(set)
	check.Equal(t, []int{shared, theirs, (100*shared + theirs/2) / theirs}, []int{own, MaxHashes, 50})
}

func FuzzNoFileFailsItsJob(f *testing.F) {
	for _, seed := range []string{"id,name\n1,a\n", "\xff\xfei\x00,\x00n\x00\n\x001", "\x1f\x8b\x08", `{"a": 1}`, "PAR1PAR1", "a,b\n1\n2,3,4\n\"", ""} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		temp := t.TempDir()
		local := filepath.Join(temp, "file")
		for _, format := range []string{"", rows.CSV, rows.JSONL, rows.Parquet} {
			for _, isPartial := range []bool{false, true} {
				check.OK(t, os.WriteFile(local, data, 0o600))
				job := Job{Files: []Source{{Source: rows.Source{Format: format, Local: local}, Partial: isPartial}}}
				check.Equal(t, len(check.Value(job.Run(t.Context(), temp))(t)), 1)
			}
		}
	})
}
