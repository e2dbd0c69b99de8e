package plot

import (
	"math"
	"slices"
	"strconv"
)

// Unit is what an axis measures.
type Unit int

// The units. Dates and Times are seconds since 1970, and Shares are of 1.
const (
	Numbers Unit = iota
	Integers
	Years
	Shares
	Dates
	Times
)

// Axis is a side of a figure.
type Axis struct {
	Title string
	Unit  Unit
	// Log is for numbers above zero.
	Log bool
}

// Format writes one of its values.
func (a Axis) Format(v float64) string {
	switch a.Unit {
	case Years:
		return strconv.FormatFloat(v, 'f', 0, 64)
	case Shares:
		return Percent(v)
	case Dates, Times:
		return moment(v)
	}
	return Number(v)
}

type tick struct {
	value float64
	label string
}

// scale places the values of an axis from lo to hi between two coordinates.
type scale struct {
	Axis
	lo, hi, from, to float64
	ticks            []tick
}

func (s *scale) at(v float64) float64 {
	lo, hi := s.lo, s.hi
	if s.Log {
		v, lo, hi = math.Log10(v), math.Log10(lo), math.Log10(hi)
	}
	return s.from + (v-lo)/(hi-lo)*(s.to-s.from)
}

func (s *scale) labels() (all []string) {
	for _, t := range s.ticks {
		all = append(all, t.label)
	}
	return all
}

// span is the least and the greatest of some values.
type span struct{ lo, hi float64 }

func spanOf(lists ...[]float64) span {
	all := slices.Concat(lists...)
	return span{slices.Min(all), slices.Max(all)}
}

// Widened returns ends that can be told apart, also after rounding.
func Widened(lo, hi float64) (_, _ float64) {
	if size := max(math.Abs(lo), math.Abs(hi)); size < 1e-290 {
		return -1, 1
	} else if hi-lo <= size*1e-13 {
		return lo - size/10, hi + size/10
	}
	return lo, hi
}

// newScale has about count ticks. If round is set, it grows to end on them.
func newScale(a Axis, over span, count float64, round bool) *scale {
	s := &scale{Axis: a}
	s.lo, s.hi = Widened(over.lo, over.hi)
	switch {
	case a.Unit == Dates || a.Unit == Times:
		finest, context := map[Unit]float64{Dates: Day, Times: 0.001}[a.Unit], ""
		if s.lo, s.hi = over.lo, over.hi; s.hi-s.lo < finest {
			s.lo, s.hi = s.lo-finest, s.hi+finest
		}
		if s.ticks, context = timeTicks(s.lo, s.hi, count, finest); context != "" {
			s.Title += " (" + context + ")"
		}
	case a.Log && over.lo > 1e-290 && s.hi/s.lo >= 20:
		s.Title += " (log scale)"
		s.logTicks(count, round)
	default:
		s.Log = false
		s.linearTicks(count, round)
	}
	return s
}

func (s *scale) linearTicks(count float64, round bool) {
	step := Step((s.hi - s.lo) / count)
	if s.Unit == Integers || s.Unit == Years {
		step = max(step, 1)
	}
	first, last := math.Ceil(s.lo/step-1e-9), math.Floor(s.hi/step+1e-9)
	if round {
		first, last = math.Floor(s.lo/step+1e-9), math.Ceil(s.hi/step-1e-9)
		last = max(last, first+1)
		s.lo, s.hi = first*step, last*step
	}
	largest := max(math.Abs(s.lo), math.Abs(s.hi))
	for i := range int(last-first) + 1 {
		t := tick{value: (first + float64(i)) * step}
		switch s.Unit {
		case Years:
			t.label = s.Format(t.value)
		case Shares:
			t.label = Stepped(t.value*100, step*100) + "%"
		default:
			t.label = tickLabel(t.value, step, largest)
		}
		s.ticks = append(s.ticks, t)
	}
}

// logTicks are at powers of ten, and where there is room at two and five times those.
func (s *scale) logTicks(count float64, round bool) {
	decades, multiples := math.Log10(s.hi)-math.Log10(s.lo), []float64{1}
	if 3*decades <= count+1 {
		multiples = []float64{1, 2, 5}
	}
	if round {
		s.lo, s.hi = s.lo/math.Pow(10, decades/40), s.hi*math.Pow(10, decades/40)
	}
	stride := int(math.Ceil(decades / count))
	for power := int(math.Floor(math.Log10(s.lo))); power <= int(math.Ceil(math.Log10(s.hi))); power++ {
		for _, times := range multiples {
			if v := times * math.Pow10(power); power%stride == 0 && v >= s.lo*(1-1e-9) && v <= s.hi*(1+1e-9) {
				s.ticks = append(s.ticks, tick{v, tickLabel(v, math.Pow10(power), v)})
			}
		}
	}
}

// upward takes room for a vertical axis, with its title above it, and draws it. What goes below must have its room already.
func (c *canvas) upward(a Axis, over span) *scale {
	s := newScale(a, over, 6, true)
	c.label(c.left, c.top+10, "start", s.Title, c.right-c.left)
	c.top += 24
	c.left += widest(s.labels()) + 8
	s.from, s.to = c.bottom, c.top
	for _, t := range s.ticks {
		c.gridLine(c.left, s.at(t.value), c.right, s.at(t.value))
		c.label(c.left-8, s.at(t.value)+4, "end", t.label, width)
	}
	return s
}

// footer is the room that a horizontal axis takes.
const footer = 36

// across draws a horizontal axis below the marks, with as many ticks as have room for their labels.
func (c *canvas) across(a Axis, over span, round, grid bool) *scale {
	var s *scale
	for count := 10.0; count >= 1 && (s == nil || s.crowded()); count-- {
		s = newScale(a, over, count, round)
		s.from, s.to = c.left, c.right
	}
	for _, t := range s.ticks {
		x := s.at(t.value)
		if grid {
			c.gridLine(x, c.top, x, c.bottom)
		}
		c.axisLine(x, c.bottom, x, c.bottom+4)
		c.label(s.centre(t), c.bottom+17, "middle", t.label, width)
	}
	c.axisLine(c.left, c.bottom, c.right, c.bottom)
	c.label((c.left+c.right)/2, c.bottom+footer-1, "middle", s.Title, c.right-c.left)
	return s
}

// centre is that of a tick's label, which stays inside the figure.
func (s *scale) centre(t tick) float64 {
	half := textWidth(t.label)/2 + 3
	return min(max(s.at(t.value), half), width-half)
}

func (s *scale) crowded() bool {
	for i := 1; i < len(s.ticks); i++ {
		a, b := s.ticks[i-1], s.ticks[i]
		if s.centre(b)-s.centre(a) < (textWidth(a.label)+textWidth(b.label))/2+14 {
			return true
		}
	}
	return false
}
