// Package plottest reads a figure as a strict page would take it.
package plottest

import (
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"varve.example/varve/internal/check"
)

var (
	elements   = strings.Fields("svg title rect text path polyline circle g")
	attributes = strings.Fields(`xmlns class role viewBox font-family font-size font-weight text-anchor pointer-events
		fill fill-opacity stroke stroke-width stroke-linejoin stroke-linecap`)
	geometry  = strings.Fields("x y cx cy r rx width height d points")
	class     = regexp.MustCompile(`^(chart|bg|grid|axis|label|heading|[fs][0-5])$`)
	separator = regexp.MustCompile(`[MLHV, ]`)
)

// Figure is the words in one.
type Figure struct {
	// Texts has what is written, and Tips what is shown under the pointer.
	Texts, Tips []string
}

// Read fails the test unless a figure is well-formed, has only what docs/charts.md promises, and stays inside its box.
func Read(t check.T, svg string) (f Figure) {
	t.Helper()
	var open []string
	for in := xml.NewDecoder(strings.NewReader(svg)); ; {
		token, err := in.Token()
		if errors.Is(err, io.EOF) && len(f.Texts) > 0 {
			return f
		}
		check.OK(t, err)
		switch token := token.(type) {
		case xml.StartElement:
			open = append(open, token.Name.Local)
			vet(t, token)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			if path := strings.Join(open, "/"); strings.HasSuffix(path, "/text") {
				f.Texts = append(f.Texts, string(token))
			} else if strings.HasSuffix(path, "/title") && path != "svg/title" {
				f.Tips = append(f.Tips, string(token))
			}
		default:
			t.Fatalf("the figure has a %T", token)
		}
	}
}

func vet(t check.T, e xml.StartElement) {
	t.Helper()
	if !slices.Contains(elements, e.Name.Local) {
		t.Fatalf("the figure has the element %s", e.Name.Local)
	}
	for _, a := range e.Attr {
		name := a.Name.Local
		fits := slices.Contains(attributes, name) && (name != "class" || class.MatchString(a.Value))
		if slices.Contains(geometry, name) {
			most := 560.0
			if slices.Contains([]string{"y", "cy", "height"}, name) {
				most = 320
			}
			fits = !slices.ContainsFunc(strings.Fields(separator.ReplaceAllString(a.Value, " ")), func(text string) bool {
				v, err := strconv.ParseFloat(text, 64)
				return err != nil || !(v >= 0 && v <= most) // NaN must fail too
			})
		}
		if !fits {
			t.Fatalf("the figure has <%s %s=%.200q>", e.Name.Local, name, a.Value)
		}
	}
}
