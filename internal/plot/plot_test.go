package plot

import (
	"flag"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/plot/plottest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may still override it
	_ = flag.Set("rapid.checks", "500")
	m.Run()
}

func TestNumbers(t *testing.T) {
	for v, want := range map[float64]string{0: "0", 1234567.8: "1,234,568", -12.3456: "-12.35", 0.000123456: "0.0001235", 2.5: "2.5", 1e15: "1e15", -3.14159e-9: "-3.142e-9"} {
		check.Equal(t, Number(v), want)
	}
	for share, want := range map[float64]string{0: "0%", 1e-9: "<0.1%", 0.0123: "1.2%", 0.456: "46%", 0.996: "99.6%", 0.99999: ">99.9%", 1: "100%"} {
		check.Equal(t, Percent(share), want)
	}
}

func TestTicksAreRound(t *testing.T) {
	at := func(text string) float64 { return float64(check.Value(time.Parse(time.DateTime, text))(t).Unix()) }
	for _, c := range []struct {
		Axis
		span
		want []string
	}{
		{Axis{}, span{0.13, 0.58}, []string{"0.1", "0.2", "0.3", "0.4", "0.5", "0.6"}},
		{Axis{}, span{-12000, 31000}, []string{"-20k", "-10k", "0", "10k", "20k", "30k", "40k"}},
		{Axis{Unit: Integers}, span{0, 2}, []string{"0", "1", "2"}},
		{Axis{Unit: Years}, span{2004, 2008}, []string{"2004", "2005", "2006", "2007", "2008"}},
		{Axis{Unit: Shares}, span{0, 0.18}, []string{"0%", "5%", "10%", "15%", "20%"}},
		{Axis{Log: true}, span{1, 10000}, []string{"1", "10", "100", "1,000", "10k"}},
		{Axis{Unit: Dates}, span{at("2025-01-01 00:00:00"), at("2025-12-31 00:00:00")}, []string{"Jan 2025", "Apr 2025", "Jul 2025", "Oct 2025"}},
		{Axis{Unit: Times}, span{at("2025-01-01 17:00:00"), at("2025-01-02 07:00:00")}, []string{"18:00", "21:00", "2 Jan", "03:00", "06:00"}},
	} {
		check.Equal(t, newScale(c.Axis, c.span, 6, true).labels(), c.want)
	}
}

func TestTextStaysText(t *testing.T) {
	const hostile = `</text><script>"&'`
	f := plottest.Read(t, Bars(Frame{Title: hostile, Note: hostile, Y: Axis{Title: hostile}}, []string{hostile, "a\x00\u202eb\xff"}, []Series{{Y: []float64{1, 2}}}))
	check.Equal(t, f.Texts[:4], []string{hostile, hostile, hostile, "a\uFFFD\uFFFDb\uFFFD"})
	check.Equal(t, f.Tips[0], hostile+": 1")
}

func TestShortenedTextFits(t *testing.T) {
	check.Equal(t, shorten("warehouse/events/2026/part-0042", 110), "warehouse…-0042")
	rapid.Check(t, func(t *rapid.T) {
		text, room := rapid.String().Draw(t, "text"), rapid.Float64Range(12, 300).Draw(t, "room")
		if short := shorten(text, room); textWidth(short) > room+0.01 || textWidth(text) <= room && short != text {
			t.Fatalf("got %q", short)
		}
	})
}

// anyAxis returns one, and what draws so many values for it.
func anyAxis(t *rapid.T) (Axis, func(n int) []float64) {
	a := Axis{Title: rapid.String().Draw(t, "title"), Unit: rapid.SampledFrom([]Unit{Numbers, Integers, Dates, Times}).Draw(t, "unit")}
	lo, hi := -1e290, 1e290
	if a.Log = a.Unit == Numbers && rapid.Bool().Draw(t, "log"); a.Unit >= Dates {
		lo, hi = -62135596800, 253402300799
	}
	base := rapid.Float64Range(lo, hi).Draw(t, "base")
	spread := rapid.Float64Range(0, hi-base).Draw(t, "spread")
	return a, func(n int) []float64 {
		values := rapid.SliceOfN(rapid.Float64Range(base, max(base+spread, base)), n, n).Draw(t, "values")
		for i := range values {
			if a.Unit == Integers {
				values[i] = math.Round(values[i])
			}
		}
		slices.Sort(values)
		return values
	}
}

func TestAnyFigureStaysInItsBox(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x, xs := anyAxis(t)
		y, ys := anyAxis(t)
		names := rapid.SliceOfN(rapid.String(), 1, MaxRows).Draw(t, "names")
		f, n := Frame{Title: rapid.String().Draw(t, "title"), Note: names[0], X: x, Y: y}, len(names)
		var series []Series
		for colour := range rapid.IntRange(1, Grey+1).Draw(t, "series") {
			series = append(series, Series{Name: names[colour%n], Colour: colour, X: xs(n), Y: ys(n)})
		}
		var boxes []Box
		for range n {
			boxes = append(boxes, Box(ys(5)))
		}
		for _, svg := range []string{Lines(f, series), Scatter(f, series)} {
			check.Equal(t, len(plottest.Read(t, svg).Tips) >= n*len(series), true)
		}
		plottest.Read(t, Boxes(f, names, boxes))
		f.Y = Axis{Title: y.Title}
		plottest.Read(t, Bars(f, names, series[:min(len(series), 2)]))
		for _, s := range series {
			for i, v := range s.Y {
				s.Y[i] = math.Abs(v)
			}
		}
		plottest.Read(t, Histogram(f, xs(n+1), names, series))
	})
}
