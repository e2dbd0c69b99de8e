package plot

import (
	"fmt"
	"math"
)

// So many categories have room below each other, and side by side.
const (
	MaxRows    = 12
	MaxColumns = 8
)

// rows takes room for the names of categories, writes them, and returns the height of each one's row.
func (c *canvas) rows(names []string) float64 {
	room, each := min(widest(names), 170), (c.bottom-c.top)/float64(len(names))
	c.left += room + 10
	for i, name := range names {
		c.label(c.left-10, c.top+(float64(i)+0.5)*each+4, "end", name, room)
	}
	return each
}

// Bars draws a bar for each name and series, along the frame's Y. There must be a name.
func Bars(f Frame, names []string, series []Series) string {
	c := begin(f, series)
	c.top, c.bottom = c.top+4, c.bottom-footer
	each := c.rows(names)
	var over span
	var values []string
	for _, s := range series {
		over = spanOf(s.Y, []float64{over.lo, over.hi})
		for _, v := range s.Y {
			values = append(values, f.Y.Format(v))
		}
	}
	if over.lo == over.hi {
		over.hi = 1
	}
	thick := min(each*0.72/float64(len(series)), 26)
	labelled := len(series) == 1 || thick >= labelSize
	if labelled {
		c.right -= widest(values) + 5
	}
	x := c.across(f.Y, over, false, true)
	zero := x.at(0)
	for j, s := range series {
		for i, v := range s.Y {
			top, end := c.top+(float64(i)+0.5)*each+(float64(j)-float64(len(series))/2)*thick, x.at(v)
			if v != 0 && math.Abs(end-zero) < 1 {
				end = zero + math.Copysign(1, v)
			}
			c.block(s.Colour, 1, zero, top, end, top+thick-0.5, s.tip(names[i]+": "+f.Y.Format(v)))
			if labelled {
				c.label(max(end, zero)+5, top+thick/2+4, "start", f.Y.Format(v), width)
			}
		}
	}
	c.axisLine(zero, c.top, zero, c.bottom)
	return c.end()
}

// Box is the 5th, 25th, 50th, 75th and 95th percentiles of some values.
type Box [5]float64

// Boxes draws one for each name, along the frame's Y. There must be a name.
func Boxes(f Frame, names []string, boxes []Box) string {
	c := begin(f, nil)
	c.top, c.bottom = c.top+4, c.bottom-footer
	each := c.rows(names)
	var all []float64
	for _, b := range boxes {
		all = append(all, b[:]...)
	}
	x, half := c.across(f.Y, spanOf(all), true, true), min(each*0.3, 12)
	for i, b := range boxes {
		y := c.top + (float64(i)+0.5)*each
		tip := fmt.Sprintf("%s: median %s; half are from %s to %s", names[i], f.Y.Format(b[2]), f.Y.Format(b[1]), f.Y.Format(b[3]))
		c.block(0, 0.3, x.at(b[1]), y-half, x.at(b[3]), y+half, tip)
		c.printf(`<path %s stroke-width="1.2" d="M%v %vH%vM%v %vH%v"/>`+"\n", stroke(0), x.at(b[0]), y, x.at(b[1]), x.at(b[3]), y, x.at(b[4]))
		c.block(0, 1, x.at(b[2])-1.5, y-half, x.at(b[2])+1.5, y+half, tip)
	}
	return c.end()
}

// Heatmap draws counts by row and column, of which one must be above zero. The frame's X names the columns.
func Heatmap(f Frame, columns, rows []string, counts [][]float64) string {
	c := begin(f, nil)
	c.label(c.left, c.top+10, "start", f.Y.Title, c.right-c.left)
	c.top, c.bottom = c.top+18, c.bottom-footer
	high := c.rows(rows)
	wide, most := (c.right-c.left)/float64(len(columns)), spanOf(counts...).hi
	for j, column := range columns {
		x := c.left + float64(j)*wide
		c.label(x+wide/2, c.bottom+15, "middle", column, wide-4)
		for i, row := range rows {
			y, n := c.top+float64(i)*high, Number(counts[i][j])
			c.block(0, 0.04+0.56*counts[i][j]/most, x+1, y+1, x+wide-1, y+high-1, row+", "+column+": "+n)
			if counts[i][j] > 0 && textWidth(n) < wide-4 {
				c.printf(`<text class="heading" x="%v" y="%v" text-anchor="middle" fill="%s" pointer-events="none">%s</text>`+"\n", x+wide/2, y+high/2+4, ink, n)
			}
		}
	}
	c.label((c.left+c.right)/2, c.bottom+footer-1, "middle", f.X.Title, c.right-c.left)
	return c.end()
}
