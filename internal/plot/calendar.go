package plot

import (
	"fmt"
	"math"
	"time"
)

// Period is a round stretch of time, in UTC: some seconds, or some months. Times are seconds since 1970.
type Period struct {
	Name    string
	Seconds float64
	Months  float64
}

// Day is the seconds of one.
const Day = 86400

var periods = func() (all []Period) {
	add := func(name string, unit Period, counts ...float64) {
		for _, n := range counts {
			p := Period{fmt.Sprint(n, " ", name, "s"), unit.Seconds * n, unit.Months * n}
			if n == 1 {
				p.Name = name
			}
			all = append(all, p)
		}
	}
	add("millisecond", Period{Seconds: 0.001}, 1, 5, 20, 100, 250)
	add("second", Period{Seconds: 1}, 1, 2, 5, 15, 30)
	add("minute", Period{Seconds: 60}, 1, 2, 5, 15, 30)
	add("hour", Period{Seconds: 3600}, 1, 3, 6, 12)
	add("day", Period{Seconds: Day}, 1, 2)
	add("week", Period{Seconds: 7 * Day}, 1, 2)
	add("month", Period{Months: 1}, 1)
	add("quarter", Period{Months: 3}, 1)
	add("month", Period{Months: 1}, 6)
	add("year", Period{Months: 12}, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)
	return all
}()

// PeriodOf returns the shortest that has at least some seconds.
func PeriodOf(seconds float64) Period {
	for _, p := range periods {
		if p.Seconds+p.Months*31*Day >= seconds {
			return p
		}
	}
	return periods[len(periods)-1]
}

// Monday is a time from which periods of seconds are counted, so that weeks start on one.
const Monday = 4 * Day

// Index numbers the period that has a time. Those of months are counted from the year 0.
func (p Period) Index(t float64) float64 {
	if p.Months == 0 {
		return math.Floor((t - Monday) / p.Seconds)
	}
	year, month, _ := timeOf(t).Date()
	return math.Floor(float64(year*12+int(month)-1) / p.Months)
}

// Start undoes Index.
func (p Period) Start(index float64) float64 {
	if p.Months == 0 {
		return index*p.Seconds + Monday
	}
	return float64(time.Date(0, time.Month(index*p.Months+1), 1, 0, 0, 0, 0, time.UTC).Unix())
}

func timeOf(t float64) time.Time { return time.UnixMilli(int64(math.Round(t * 1000))).UTC() }

// moment writes a time, without the parts that are zero.
func moment(t float64) string {
	if math.Mod(t, Day) == 0 {
		return timeOf(t).Format(time.DateOnly)
	}
	return timeOf(t).Format("2006-01-02 15:04:05.999")
}

// timeTicks returns about so many, and what their labels leave unsaid.
func timeTicks(lo, hi, count, finest float64) (ticks []tick, context string) {
	p, layout := PeriodOf(max((hi-lo)/count, finest)), "15:04:05.000"
	first, last := timeOf(lo), timeOf(hi)
	switch {
	case p.Months >= 12:
		layout = "2006"
	case p.Months > 0:
		layout = "Jan 2006"
	case p.Seconds >= Day && first.Year() != last.Year():
		layout = "2 Jan 2006"
	case p.Seconds >= Day:
		layout, context = "2 Jan", first.Format("2006")
	case p.Seconds >= 60:
		layout = "15:04"
	case p.Seconds >= 1:
		layout = time.TimeOnly
	}
	inDay := p.Months == 0 && p.Seconds < Day
	if inDay {
		context = first.Format("from 2 Jan 2006, UTC")
	}
	for i := p.Index(lo); p.Start(i) <= hi; i++ {
		if t := p.Start(i); t >= lo && inDay && math.Mod(t, Day) == 0 {
			ticks = append(ticks, tick{t, timeOf(t).Format("2 Jan")})
		} else if t >= lo {
			ticks = append(ticks, tick{t, timeOf(t).Format(layout)})
		}
	}
	return ticks, context
}
