package demo

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"math"
	"slices"
	"strings"
)

// A map is a grid of square blocks, above a strip of shore.
const (
	mapWidth, mapHeight = 480, 320
	blockSize           = 60
	across, down        = mapWidth / blockSize, 4
)

var (
	land, park   = color.RGBA{0xe9, 0xe5, 0xdc, 0xff}, color.RGBA{0xc5, 0xdd, 0xb4, 0xff}
	street, sea  = color.RGBA{0xff, 0xff, 0xff, 0xff}, color.RGBA{0xa9, 0xcf, 0xe5, 0xff}
	open, coming = color.RGBA{0x0f, 0x76, 0x6e, 0xff}, color.RGBA{0xc2, 0x61, 0x0c, 0xff}
)

func mapFile(district int) string {
	return "maps/" + strings.ReplaceAll(strings.ToLower(districts[district].name), " ", "-") + ".png"
}

func mapFiles() (all []string) {
	for d := range districts {
		all = append(all, mapFile(d))
	}
	return all
}

// mapsOf returns what draws each of mapFiles, with a dot for each station.
func mapsOf(stations []station) func(file string) ([]byte, error) {
	return func(file string) ([]byte, error) {
		district := slices.Index(mapFiles(), file)
		r := seeded(districtStream + district)
		img, corners := drawGround(r.Perm(across * down)[:3+district], r.Float64()*2*math.Pi), r.Perm((across-1)*(down-1))
		for _, s := range stations {
			if s.district != district {
				continue
			}
			at, ink := corners[s.block], open
			if s.opened.After(dateOf(0)) {
				ink = coming
			}
			x, y := (1+at%(across-1))*blockSize, (1+at/(across-1))*blockSize
			drawDisc(img, x, y, 14, street)
			drawDisc(img, x, y, 11, ink)
			drawDisc(img, x, y, 4, street)
		}
		var out bytes.Buffer
		err := png.Encode(&out, img)
		return out.Bytes(), err
	}
}

// drawGround makes some blocks parks, and shifts the bends of the shore by a phase.
func drawGround(parks []int, phase float64) *image.RGBA {
	img := image.NewRGBA(image.Rect(0, 0, mapWidth, mapHeight))
	for x := range mapWidth {
		shore := 272 + 18*math.Sin(float64(x)/70+phase)
		for y := range mapHeight {
			ink := land
			if (x+3)%blockSize < 6 || (y+3)%blockSize < 6 {
				ink = street
			} else if slices.Contains(parks, y/blockSize*across+x/blockSize) {
				ink = park
			}
			img.SetRGBA(x, y, mix(mix(ink, street, float64(y)-shore+6), sea, float64(y)-shore))
		}
	}
	return img
}

func drawDisc(img *image.RGBA, x, y, radius int, ink color.RGBA) {
	for dx := -radius; dx < radius; dx++ {
		for dy := -radius; dy < radius; dy++ {
			img.SetRGBA(x+dx, y+dy, mix(img.RGBAAt(x+dx, y+dy), ink, float64(radius)-math.Hypot(float64(dx)+0.5, float64(dy)+0.5)))
		}
	}
}

// mix covers a pixel that lies some depth inside a shape, in part if it is at the edge.
func mix(under, over color.RGBA, depth float64) color.RGBA {
	share := min(max(depth, 0), 1)
	part := func(a, b uint8) uint8 { return uint8(math.Round(float64(a)*(1-share) + float64(b)*share)) }
	return color.RGBA{part(under.R, over.R), part(under.G, over.G), part(under.B, over.B), 0xff}
}
