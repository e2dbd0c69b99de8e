package main

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
)

// unit says what a figure is: a median time, the median of the rounds' rates, or a size.
type unit string

const (
	milliseconds unit = " ms"
	perSecond    unit = "/s"
	megabytesSec unit = " MB/s"
	kilobytes    unit = " KB"
	mebibytes    unit = " MiB"
	percent      unit = "%"
)

func (u unit) isRate() bool { return u == perSecond || u == megabytesSec }

// target is what a rate must reach, and what any other figure must stay within.
type target struct {
	value float64
	// of, if set, makes value a multiple: of MinIO's figure, or else of the measurement with this name.
	of string
	// cpu is the most for one operation, if there is such a target too.
	cpu time.Duration
}

type measurement struct {
	name   string
	unit   unit
	target target
	rounds int // if not as many as the flag says
}

// figure is what one server has done in a measurement.
type figure struct {
	server string
	rounds []sample
	cpu    time.Duration
	given  float64 // the value, if there are no rounds
}

func quantile[T cmp.Ordered](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)))]
}

func (f figure) times() (all []time.Duration) {
	for _, s := range f.rounds {
		all = append(all, s.times...)
	}
	return all
}

func (f figure) value(u unit) float64 {
	if f.rounds == nil {
		return f.given
	}
	if !u.isRate() {
		return quantile(f.times(), 0.5).Seconds() * 1000
	}
	var rates []float64
	for _, s := range f.rounds {
		rates = append(rates, cmp.Or(s.amount, float64(len(s.times)))/s.took.Seconds())
	}
	if u == megabytesSec {
		return quantile(rates, 0.5) / 1e6
	}
	return quantile(rates, 0.5)
}

// cpuEach is the server's time for one operation, or zero if that is not known.
func (f figure) cpuEach() time.Duration {
	if f.rounds == nil || f.rounds[0].prepared {
		return 0
	}
	return f.cpu / time.Duration(len(f.times()))
}

// report is a table in Markdown for each suite.
type report struct {
	out   io.Writer
	rows  []string
	known map[string]float64 // the first server's figures, by their names
}

// number has three significant digits.
func number(v float64) string {
	if v == 0 {
		return "0"
	}
	digits := 2 - int(math.Floor(math.Log10(math.Abs(v))))
	step := math.Pow10(-digits)
	return humanize.CommafWithDigits(math.Round(v/step)*step+math.Copysign(min(step, 1)/10, v), max(digits, 0))
}

func inMilliseconds(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return number(d.Seconds()*1000) + " ms"
}

func (r *report) add(m measurement, figures []figure) {
	if r.known == nil {
		r.known = map[string]float64{}
	}
	delete(r.known, minioName)
	for _, f := range figures {
		if f.server == minioName {
			r.known[minioName] = f.value(m.unit)
		}
	}
	for i, f := range figures {
		const enough = 100 // times, for a 99th percentile
		value, name, tail, verdict := f.value(m.unit), "", time.Duration(0), ""
		if times := f.times(); len(times) >= enough {
			tail = quantile(times, 0.99)
		}
		if i == 0 {
			name, r.known[m.name] = m.name, value
		}
		if f.server == subjectName {
			verdict = r.judge(m, f)
		}
		row := "| " + strings.Join([]string{name, f.server, number(value) + string(m.unit), inMilliseconds(tail), inMilliseconds(f.cpuEach()), verdict}, "\t| ") + "\t|"
		r.rows = append(r.rows, row)
		log.Print(strings.ReplaceAll(row, "\t", " "))
	}
}

func outcome(got, want float64, u unit) string {
	if u.isRate() && got < want || !u.isRate() && got > want {
		return "MISSED"
	}
	return "met"
}

// judge says how a figure stands to its target.
func (r *report) judge(m measurement, f figure) string {
	t, value := m.target, f.value(m.unit)
	var said []string
	switch other, known := r.known[t.of]; {
	case t.of != "" && known && t.value == 0:
		said = append(said, fmt.Sprintf("%s × %s", number(value/other), t.of))
	case t.of != "" && known:
		said = append(said, fmt.Sprintf("%s × %s, for %s: %s", number(value/other), t.of, number(t.value), outcome(value/other, t.value, m.unit)))
	case t.of == "" && t.value > 0:
		said = append(said, fmt.Sprintf("%s%s: %s", number(t.value), m.unit, outcome(value, t.value, m.unit)))
	}
	if t.cpu > 0 && f.cpuEach() > 0 {
		said = append(said, fmt.Sprintf("CPU %s: %s", inMilliseconds(t.cpu), outcome(f.cpuEach().Seconds(), t.cpu.Seconds(), milliseconds)))
	}
	return strings.Join(said, "; ")
}

func (r *report) flush(suite string) error {
	w := tabwriter.NewWriter(r.out, 0, 0, 1, ' ', 0)
	_, err := fmt.Fprintf(w, "\n| %s\t| Server\t| Median\t| p99\t| CPU each\t| Target\t|\n%s|\n%s\n", suite, strings.Repeat("|---\t", 6), strings.Join(r.rows, "\n"))
	r.rows = nil
	return cmp.Or(err, w.Flush())
}
