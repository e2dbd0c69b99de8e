package demo

import "fmt"

var states = []string{
	"Alabama", "Alaska", "Arizona", "Arkansas", "California", "Colorado", "Connecticut", "Delaware", "Florida", "Georgia",
	"Hawaii", "Idaho", "New Hampshire", "New Mexico", "North Dakota", "Rhode Island",
}

// crimeReport is a text that is no table until it is ingested by example. A few of its lines fit no record.
func crimeReport() []byte {
	out, r := []byte("All figures in this file are made up.\n"), seeded(crimeStream)
	for i, state := range states {
		out = fmt.Appendf(out, "\nReported crime in '%s',\n", state)
		rate := 2200 + 2400*r.Float64()
		for y := 2004; y <= 2008; y++ {
			out = fmt.Appendf(out, "%d,+%.1f\n", y, rate)
			rate *= 0.98 + 0.03*r.NormFloat64()
		}
		if i%7 == 4 {
			out = append(out, "(the last figure is provisional)\n"...)
		}
	}
	return append(out, "\nEnd of report\n"...)
}
