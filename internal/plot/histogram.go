package plot

// Histogram draws named bins, which lie between edges. One series is drawn as columns, and several as outlines over each other.
func Histogram(f Frame, edges []float64, names []string, series []Series) string {
	c := begin(f, series)
	c.bottom -= footer
	var over span
	for _, s := range series {
		over.hi = max(over.hi, spanOf(s.Y).hi)
	}
	if over.hi == 0 {
		over.hi = 1
	}
	y := c.upward(f.Y, over)
	x := c.across(f.X, spanOf(edges), false, false)
	for _, s := range series {
		gap, opacity := 0.6, 1.0
		if len(series) > 1 {
			gap, opacity = 0, 0.2
		}
		for i, v := range s.Y {
			if v > 0 { // which shows, however small it is
				c.block(s.Colour, opacity, x.at(edges[i])+gap, c.bottom, x.at(edges[i+1])-gap, min(y.at(v), c.bottom-1), s.tip(names[i]+": "+f.Y.Format(v)))
			}
		}
		if len(series) > 1 {
			c.printf(`<path %s stroke-width="1.7" d="M%v %v`, stroke(s.Colour), c.left, c.bottom)
			for i, v := range s.Y {
				c.printf("V%vH%v", y.at(v), x.at(edges[i+1]))
			}
			c.printf(`V%v"/>`+"\n", c.bottom)
		}
	}
	return c.end()
}
