// Package plot draws figures as SVG. They have no script, style, id or link, so a page with a strict
// content security policy can inline them, and recolour them by the classes that docs/charts.md lists.
// All text is taken as text, and all numbers must be finite.
package plot

import (
	"fmt"
	"math"
	"strings"
)

// The size of a figure, its margin, and the sizes of its type.
const (
	width, height = 560.0, 320.0
	margin        = 18.0
	headingSize   = 14.0
	labelSize     = 11.0
)

// The colours of a figure that no page recolours.
const paper, ink, muted, gridInk, axisInk = "#ffffff", "#1c2128", "#5f6670", "#e8eaed", "#aab0b8"

// Grey is the last of the colours of series, for what is past or left over.
const Grey = 5

var colours = [Grey + 1]string{"#0f766e", "#c2610c", "#4f63c4", "#b0437a", "#6b8e23", "#7a7f87"}

// Frame is what surrounds a figure's marks.
type Frame struct {
	Title, Note string
	X, Y        Axis
}

// Series is marks of one colour. If a figure has several, a legend names them.
type Series struct {
	Name   string
	Colour int
	// X is for lines and points only.
	X, Y []float64
}

// tip puts a series' name, if it has one, before what is said of one of its marks.
func (s Series) tip(text string) string {
	if s.Name == "" {
		return text
	}
	return s.Name + " · " + text
}

// canvas is a figure being drawn. Its sides are those of the room that is left for marks.
type canvas struct {
	strings.Builder
	left, top, right, bottom float64
}

func (c *canvas) printf(format string, args ...any) {
	for i, arg := range args {
		if v, is := arg.(float64); is {
			args[i] = math.Round(v*10)/10 + 0 // a tenth of a pixel is enough
		}
	}
	_, _ = fmt.Fprintf(c, format, args...) // a Builder does not fail
}

// begin draws the heading and the legend.
func begin(f Frame, series []Series) *canvas {
	c := &canvas{left: margin, top: 54, right: width - margin, bottom: height - 12}
	c.printf(`<svg xmlns="http://www.w3.org/2000/svg" class="chart" role="img" viewBox="0 0 %v %v" font-family="system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif" font-size="%v">`, width, height, labelSize)
	c.printf("<title>%s</title>\n"+`<rect class="bg" width="%v" height="%v" fill="%s"/>`+"\n", escape(f.Title), width, height, paper)
	c.printf(`<text class="heading" x="%v" y="26" font-size="%v" font-weight="600" fill="%s">%s</text>`+"\n",
		margin, headingSize, ink, escape(shorten(f.Title, (c.right-c.left)*labelSize/headingSize/1.1)))
	c.label(margin, 43, "start", f.Note, c.right-c.left)
	if len(series) > 1 {
		c.legend(series)
	}
	return c
}

func (c *canvas) end() string { return c.String() + "</svg>\n" }

func (c *canvas) legend(series []Series) {
	const swatch, gap = 14.0, 14.0
	total := func(room float64) (sum float64) {
		for _, s := range series {
			sum += swatch + min(textWidth(s.Name), room) + gap
		}
		return sum - gap
	}
	room := 220.0
	for total(room) > c.right-c.left {
		room -= 5
	}
	x := c.left
	for _, s := range series {
		c.printf(`<rect %s x="%v" y="%v" width="9" height="9" rx="2"/>`, fill(s.Colour), x, c.top+1)
		c.label(x+swatch, c.top+9.5, "start", s.Name, room)
		x += swatch + min(textWidth(s.Name), room) + gap
	}
	c.top += 20
}

// label writes text in the room that there is. What had to be cut is whole in a tooltip.
func (c *canvas) label(x, y float64, anchor, text string, room float64) {
	if text == "" {
		return
	}
	short, tip := shorten(text, room), ""
	if short != text {
		tip = "<title>" + escape(text) + "</title>"
	}
	c.printf(`<text class="label" x="%v" y="%v" text-anchor="%s" fill="%s">%s%s</text>`+"\n", x, y, anchor, muted, escape(short), tip)
}

func (c *canvas) gridLine(x1, y1, x2, y2 float64) {
	c.printf(`<path class="grid" d="M%v %vL%v %v" stroke="%s"/>`+"\n", x1, y1, x2, y2, gridInk)
}

func (c *canvas) axisLine(x1, y1, x2, y2 float64) {
	c.printf(`<path class="axis" d="M%v %vL%v %v" stroke="%s"/>`+"\n", x1, y1, x2, y2, axisInk)
}

// block draws a rectangle between two corners.
func (c *canvas) block(colour int, opacity, x1, y1, x2, y2 float64, tip string) {
	c.printf(`<rect %s fill-opacity="%s" x="%v" y="%v" width="%v" height="%v" rx="1.5"><title>%s</title></rect>`+"\n",
		fill(colour), fmt.Sprintf("%.2g", opacity), min(x1, x2), min(y1, y2), math.Abs(x2-x1), math.Abs(y2-y1), escape(tip))
}

func (c *canvas) dot(x, y, radius float64, tip string) {
	c.printf(`<circle cx="%v" cy="%v" r="%v"><title>%s</title></circle>`+"\n", x, y, radius, escape(tip))
}

func fill(colour int) string { return fmt.Sprintf(`class="f%d" fill="%s"`, colour, colours[colour]) }

func stroke(colour int) string {
	return fmt.Sprintf(`class="s%d" stroke="%s" fill="none" stroke-linejoin="round"`, colour, colours[colour])
}

// Empty draws a frame with a message in place of marks.
func Empty(f Frame, message string) string {
	c := begin(f, nil)
	c.label(width/2, (c.top+c.bottom)/2, "middle", message, c.right-c.left)
	return c.end()
}
