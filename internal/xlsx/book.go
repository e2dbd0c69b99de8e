package xlsx

import (
	"archive/zip"
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"path"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"varve.example/varve/internal/fault"
)

// The most bytes of XML that are held in memory: of the text that all sheets share, and of each other part but the sheets.
const maxShared, maxPart = 1 << 30, 64 << 20

// Book is an open workbook.
type Book struct {
	// Sheets has those with cells, in their order.
	Sheets []Sheet

	parts    map[string]*zip.File // by their names in lower case
	expanded int64
	from1904 bool
	shared   []string
	styles   []style
}

// Sheet is one of a workbook's.
type Sheet struct {
	Name   string
	Hidden bool
	part   string
}

func bad(format string, args ...any) error { return fault.New(fault.Invalid, format, args...) }

// Open reads all of a workbook but its sheets. No part of it may decompress to more than expanded bytes.
func Open(file io.ReaderAt, size, expanded int64) (*Book, error) {
	archive, err := zip.NewReader(file, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, bad("it is no workbook, or has been cut short: %w", err)
	}
	b := &Book{parts: map[string]*zip.File{}, expanded: expanded}
	for _, f := range archive.File {
		b.parts[strings.ToLower(strings.ReplaceAll(f.Name, `\`, "/"))] = f
	}
	top, err := b.linksOf("")
	main := top["officeDocument"]
	if err != nil || path.Ext(main) != ".xml" {
		return nil, cmp.Or(err, bad("it is a zip archive, but no .xlsx workbook; unpack it, or save it as one"))
	}
	var workbook struct {
		Properties struct {
			From1904 string `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			Link  string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	links, err := b.linksOf(main)
	if err = cmp.Or(err, b.decode(main, &workbook)); err != nil {
		return nil, err
	}
	b.from1904 = isTrue(workbook.Properties.From1904)
	for _, s := range workbook.Sheets {
		if part := links["worksheet "+s.Link]; part != "" {
			b.Sheets = append(b.Sheets, Sheet{unescape(s.Name), s.State != "" && s.State != "visible", part})
		}
	}
	if len(b.Sheets) == 0 {
		return nil, bad("it has no sheet of cells")
	}
	return b, cmp.Or(b.readStyles(links["styles"]), b.readShared(links["sharedStrings"]))
}

func isTrue(text string) bool { return text == "1" || text == "true" }

// linksOf returns the parts that one refers to, by their kind, and also by that, a space and their id.
func (b *Book) linksOf(part string) (map[string]string, error) {
	var list struct {
		Links []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:"Type,attr"`
			Target string `xml:"Target,attr"`
		} `xml:"Relationship"`
	}
	folder, name := path.Split(part)
	links, file := map[string]string{}, folder+"_rels/"+name+".rels"
	if b.parts[file] == nil {
		return links, nil
	}
	err := b.decode(file, &list)
	for _, l := range list.Links {
		target, absolute := strings.CutPrefix(strings.ToLower(l.Target), "/")
		if !absolute {
			target = path.Join(folder, target)
		}
		links[path.Base(l.Type)], links[path.Base(l.Type)+" "+l.ID] = target, target
	}
	return links, err
}

// read gives a part to use. The archive's reader fails for one that is longer than it claims, or has another checksum.
func (b *Book) read(part string, most int64, use func(*xml.Decoder) error) error {
	f := b.parts[part]
	if most = min(most, b.expanded); f == nil {
		return bad("it is damaged: it lacks the part %.200s", part)
	} else if f.UncompressedSize64 > uint64(most) {
		return fault.New(fault.TooLarge, "its part %.200s decompresses to more than %d MiB", part, most>>20)
	}
	in, err := f.Open()
	if err == nil {
		defer in.Close()
		d := xml.NewDecoder(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
		d.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
		if err = use(d); err == nil {
			_, err = io.Copy(io.Discard, in) // for the checksum at its end
		}
	}
	if own, is := errors.AsType[visitError](err); is {
		return own.error
	} else if err != nil {
		return bad("it is damaged: %.200s: %.200s", part, err.Error())
	}
	return nil
}

// visitError is the caller's own, and says nothing of the file.
type visitError struct{ error }

func (b *Book) decode(part string, v any) error {
	return b.read(part, maxPart, func(d *xml.Decoder) error { return d.Decode(v) })
}

// each visits the elements of a name, wherever they are.
func each(d *xml.Decoder, name string, visit func(xml.StartElement) error) error {
	for {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if start, is := token.(xml.StartElement); is && start.Name.Local == name {
			err = visit(start)
		}
		if err != nil {
			return err
		}
	}
}

// content reads to the end of a shared string or a cell. It returns the text of its values and its runs, and whether it has a formula.
func content(d *xml.Decoder) (_ string, formula bool, _ error) {
	var text []byte
	for depth, wanted := 1, false; depth > 0; {
		token, err := d.Token()
		switch t := token.(type) {
		case xml.StartElement:
			if t.Name.Local == "rPh" { // how to pronounce it
				err = d.Skip()
				break
			}
			depth, wanted, formula = depth+1, t.Name.Local == "v" || t.Name.Local == "t", formula || t.Name.Local == "f"
		case xml.EndElement:
			depth, wanted = depth-1, false
		case xml.CharData:
			if wanted {
				text = append(text, t...)
			}
		}
		if err != nil {
			return "", false, err
		}
	}
	return unescape(string(text)), formula, nil
}

func (b *Book) readShared(part string) error {
	if b.parts[part] == nil {
		return nil
	}
	return b.read(part, maxShared, func(d *xml.Decoder) error {
		return each(d, "si", func(xml.StartElement) error {
			text, _, err := content(d)
			b.shared = append(b.shared, text)
			return err
		})
	})
}
