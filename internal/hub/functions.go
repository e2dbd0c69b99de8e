package hub

import (
	"fmt"
	"html/template"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"varve.example/varve/internal/display"
)

// functions returns what templates may call.
func functions() template.FuncMap {
	return template.FuncMap{
		"link": link, "linkIn": linkIn, "asset": assetURL, "icon": icon, "nameOf": nameOf, "isFolder": isFolder,
		"bytes": display.Bytes, "subject": display.Subject, "join": strings.Join, "when": when, "clip": clip, "sentence": sentence,
		"short":  func(id any) string { return display.ShortID(fmt.Sprint(id)) },
		"ref":    display.ShortRef,
		"name":   legible,
		"number": func(n any) string { return humanize.Comma(integer(n)) },
		"count":  func(n any, noun string) string { return count(integer(n), noun) },
		"minus":  func(a, b any) int64 { return integer(a) - integer(b) },
		"first": func(n int, list any) any {
			all := reflect.ValueOf(list)
			return all.Slice(0, min(n, all.Len())).Interface()
		},
		"clipCell": func(cell string) string { return clip(maxGridCell, cell) },
		"list":     func(items ...any) []any { return items },
		"body":     func(message string) string { _, rest, _ := strings.Cut(message, "\n"); return strings.TrimSpace(rest) },
		"took":     func(start, end time.Time) time.Duration { return end.Sub(start).Round(time.Millisecond) },
	}
}

// integer takes any kind of signed one, or a pointer to that.
func integer(n any) int64 { return reflect.Indirect(reflect.ValueOf(n)).Int() }

func count(n int64, noun string) string {
	return english.Plural(int(n), noun, noun+"s")
}

// when says how long ago a time was, and gives it exactly on hovering.
func when(t time.Time) template.HTML {
	text := t.UTC().Format("2 Jan 2006")
	switch age := time.Since(t); {
	case age.Abs() < time.Minute:
		text = "just now"
	case age > 0 && age < 30*24*time.Hour:
		text = humanize.Time(t)
	}
	return template.HTML(fmt.Sprintf(`<time datetime="%s" title="%s UTC">%s</time>`, t.UTC().Format(time.RFC3339), t.UTC().Format(time.DateTime), text))
}

// clip ends text after some characters, with an ellipsis.
func clip(limit int, text string) string {
	for i := range text {
		if limit--; limit < 0 {
			return text[:i] + "…"
		}
	}
	return text
}

// sentence gives an error's message a capital, unless it starts with a name.
func sentence(text string) string {
	word, _, _ := strings.Cut(text, " ")
	first, size := utf8.DecodeRuneInString(text)
	if word == "" || strings.ContainsFunc(word, func(c rune) bool { return !unicode.IsLetter(c) }) {
		return text
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// legible spells out the characters of a name that would not be seen, or would reorder the others.
func legible(name string) string {
	var out strings.Builder
	for _, c := range name {
		if unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(c), "'"))
		} else {
			out.WriteRune(c)
		}
	}
	return out.String()
}
