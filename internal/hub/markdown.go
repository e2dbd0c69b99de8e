package hub

import (
	"bytes"
	"cmp"
	"html"
	"html/template"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	gfm "github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	source "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// maxMarks bounds, for a line, the characters that make a Markdown parser's work grow faster than its input.
const maxMarks = 1000

// markdown is GitHub's dialect, less the parsers of HTML: a tag is text like any other.
var markdown = goldmark.New(
	goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(without(parser.DefaultBlockParsers(), parser.NewHTMLBlockParser())...),
		parser.WithInlineParsers(without(parser.DefaultInlineParsers(), parser.NewRawHTMLParser())...),
		parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
	)),
	// An alignment must not be a style, which the pages' policy forbids.
	goldmark.WithExtensions(gfm.NewTable(gfm.WithTableCellAlignMethod(gfm.TableCellAlignAttribute)), gfm.Strikethrough, gfm.Linkify, gfm.TaskList),
)

func without(parsers []util.PrioritizedValue, unwanted any) []util.PrioritizedValue {
	return slices.DeleteFunc(parsers, func(p util.PrioritizedValue) bool { return p.Value == unwanted })
}

// Markdown renders a comment or a description.
func (v *visit) Markdown(content string) (template.HTML, error) { return v.markdownIn("", content) }

// markdownIn renders a file of some folder. Its relative links lead into the repository. An image from
// anywhere else becomes a link, as no page loads anything from outside.
func (v *visit) markdownIn(folder, content string) (template.HTML, error) {
	if isTangled(content) {
		return template.HTML("<pre>" + html.EscapeString(content) + "</pre>"), nil
	}
	raw := []byte(content)
	doc := markdown.Parser().Parse(source.NewReader(raw))
	var foreign []*ast.Image
	headings := map[string]int{}
	err := ast.Walk(doc, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if l, is := n.(*ast.Link); is && entering {
			if to, inside := resolve(folder, l.Destination); inside {
				l.Destination = []byte(v.To("files", "path", to) + anchorOf(l.Destination))
			} else if bytes.HasPrefix(l.Destination, []byte("#")) {
				l.Destination = []byte(cmp.Or(anchorOf(l.Destination), "#"))
			}
		} else if h, is := n.(*ast.Heading); is && entering {
			id := slug(string(h.Lines().Value(raw)))
			if headings[id]++; headings[id] > 1 {
				id += "-" + strconv.Itoa(headings[id]-1)
			}
			h.SetAttributeString("id", []byte(anchorPrefix+id))
		} else if i, is := n.(*ast.Image); is && entering {
			if to, inside := resolve(folder, i.Destination); inside {
				i.Destination = []byte(v.To("raw", "path", to, "show", "1"))
			} else {
				foreign = append(foreign, i)
			}
		}
		return ast.WalkContinue, nil
	})
	if err != nil {
		return "", err
	}
	for _, i := range foreign {
		l := ast.NewLink()
		if l.Destination = i.Destination; !i.HasChildren() {
			l.AppendChild(l, ast.NewString([]byte("image")))
		}
		for i.HasChildren() {
			l.AppendChild(l, i.FirstChild())
		}
		i.Parent().ReplaceChild(i.Parent(), i, l)
	}
	var out strings.Builder
	err = markdown.Renderer().Render(&out, raw, doc)
	return template.HTML(out.String()), err
}

// anchorPrefix keeps the ids of a user's headings apart from those of the page.
const anchorPrefix = "at-"

// slug names a heading as GitHub does.
func slug(heading string) string {
	return strings.Map(func(c rune) rune {
		switch {
		case c == ' ':
			return '-'
		case c == '-' || c == '_' || unicode.In(c, unicode.Letter, unicode.Number, unicode.Mark):
			return unicode.ToLower(c)
		}
		return -1
	}, strings.TrimSpace(heading))
}

// anchorOf returns the fragment that leads to the heading which a link names, if it names one.
func anchorOf(destination []byte) string {
	if _, name, _ := strings.Cut(string(destination), "#"); name != "" {
		return "#" + anchorPrefix + name
	}
	return ""
}

func isTangled(content string) bool {
	for line := range strings.Lines(content) {
		marks := 0
		for _, c := range line {
			marks += rank(strings.ContainsRune("[]<>*_`~-+", c))
		}
		if marks > maxMarks {
			return true
		}
	}
	return false
}

// resolve returns the path in the repository that a link means, if it means one.
func resolve(folder string, destination []byte) (_ string, inside bool) {
	u, err := url.Parse(string(util.URLEscape(destination, true)))
	if err != nil || u.Scheme != "" || u.Host != "" || u.Path == "" {
		return "", false
	}
	if strings.HasPrefix(u.Path, "/") {
		folder = ""
	}
	to := strings.TrimPrefix(path.Join("/", folder, u.Path), "/")
	if to != "" && strings.HasSuffix(u.Path, "/") {
		to += "/"
	}
	return to, true
}
