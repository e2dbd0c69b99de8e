package plot

import "math"

func spans(series []Series) (x, y span, points int) {
	var xs, ys []float64
	for _, s := range series {
		xs, ys = append(xs, s.X...), append(ys, s.Y...)
	}
	return spanOf(xs), spanOf(ys), len(xs)
}

// Lines draws series whose X rise. There must be a point.
func Lines(f Frame, series []Series) string {
	c := begin(f, series)
	c.bottom -= footer
	overX, overY, points := spans(series)
	if !f.Y.Log && overY.lo > 0 && overY.lo < overY.hi/3 { // little is lost by showing zero
		overY.lo = 0
	}
	y := c.upward(f.Y, overY)
	x := c.across(f.X, overX, false, false)
	for _, s := range series {
		c.printf(`<polyline %s stroke-width="%v" stroke-linecap="round" points="`, stroke(s.Colour), max(1.4, 2.1-float64(points)/500))
		for i := range s.X {
			c.printf("%v,%v ", x.at(s.X[i]), y.at(s.Y[i]))
		}
		radius, opacity := 4.0, 0 // only there for their tooltips
		if points <= 40 || len(s.X) == 1 {
			radius, opacity = 2.8, 1
		}
		c.printf(`"/>`+"\n"+`<g %s fill-opacity="%d">`, fill(s.Colour), opacity)
		for i := range s.X {
			c.dot(x.at(s.X[i]), y.at(s.Y[i]), radius, s.tip(f.X.Format(s.X[i])+": "+f.Y.Format(s.Y[i])))
		}
		c.printf("</g>\n")
	}
	return c.end()
}

// Scatter draws points, which are smaller and fainter the more there are. There must be one.
func Scatter(f Frame, series []Series) string {
	c := begin(f, series)
	c.bottom -= footer
	overX, overY, points := spans(series)
	y := c.upward(f.Y, overY)
	x := c.across(f.X, overX, true, true)
	crowd := min(math.Sqrt(float64(points)/800), 1)
	for _, s := range series {
		c.printf(`<g %s fill-opacity="%v">`, fill(s.Colour), 0.9-0.4*crowd)
		for i := range s.X {
			c.dot(x.at(s.X[i]), y.at(s.Y[i]), 4-1.8*crowd, s.tip(f.X.Format(s.X[i])+", "+f.Y.Format(s.Y[i])))
		}
		c.printf("</g>\n")
	}
	return c.end()
}
