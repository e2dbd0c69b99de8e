package text

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"varve.example/varve/internal/check"
)

func TestTheTypeOfALongNumber(t *testing.T) {
	for cell, want := range map[string]string{
		"0.8216181435011584": Double, "0,8216181435011584": Double, "1,234.5678901234567": Double, "1.234,5678901234567": Double,
		"0.12345678901234567891": "DECIMAL(38,20)", "9223372036854775807": Bigint, "9.223.372.036.854.775.807": Bigint, "9223372036854775809": "DECIMAL(38,0)",
		"1.5e-7": Double, "1,5E+20": Double, "1.5e7": Double, "1e+7": Double, "1.5e+": Varchar, "1.5e+-7": Varchar, "1.5e7x": Varchar, "1.5ex": Varchar, "1.0e999": Varchar,
	} {
		p := &Profile{}
		p.AddCell([]byte(cell))
		check.Equal(t, cell+" "+TypeOf([]Sample{{Profile: p}}, Habits{}).Type, cell+" "+want)
	}
}

// Programs write floats with all their digits, and those fit six spellings at once.
func TestAFloatIsCheckedOnceForAllItsSpellings(t *testing.T) {
	p, cell := &Profile{}, []byte("0.8216181435011584")
	once := testing.AllocsPerRun(10, func() { fitsDouble(string(cell)) })
	check.Equal(t, testing.AllocsPerRun(10, func() { p.AddCell(cell) }) < 2*once, true)
	check.Equal(t, len(p.Fits) > 1, true)
}

func BenchmarkProfileOfFloats(b *testing.B) {
	p, random := &Profile{}, rand.New(rand.NewPCG(1, 1))
	cells := make([][]byte, 1024)
	for i := range cells {
		cells[i] = strconv.AppendFloat(nil, random.NormFloat64(), 'g', -1, 64)
	}
	for i := 0; b.Loop(); i++ {
		p.AddCell(cells[i%len(cells)])
	}
}
