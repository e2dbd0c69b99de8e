package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
)

var (
	fenced   = regexp.MustCompile("(?ms)^```.*?^```")
	link     = regexp.MustCompile(`[^\\]\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInURL = regexp.MustCompile(`[^\w -]`)
)

func TestLinksLeadSomewhereAndTheReadmeToEveryPage(t *testing.T) {
	var pages, fromReadme []string
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		pages = append(pages, check.Value(filepath.Glob(root+pattern))(t)...)
	}
	for _, page := range pages {
		for _, found := range link.FindAllStringSubmatch(fenced.ReplaceAllString(text(t, page), ""), -1) {
			target := page
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			isAnchor := func(h []string) bool {
				return strings.ReplaceAll(notInURL.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == found[2]
			}
			if data, err := os.ReadFile(target); err != nil || found[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(string(data), -1), isAnchor) {
				t.Errorf("%s links to %s#%s, which is not there", page, found[1], found[2])
			}
			if page == root+"README.md" {
				fromReadme = append(fromReadme, target)
			}
		}
	}
	for _, page := range pages {
		if page != root+"README.md" && !slices.Contains(fromReadme, page) {
			t.Errorf("the README does not link to %s", page)
		}
	}
}

// The table under Layers has every folder of internal/ that the program links. One may import from those on its own line and below.
func TestImportsPointDownTheLayers(t *testing.T) {
	const prefix = "varve.example/varve/internal/"
	layers := map[string]int{}
	for i, line := range strings.Split(fenced.FindString(text(t, root+"docs/architecture.md")), "\n") {
		names, _, _ := strings.Cut(line, "  ")
		for name := range strings.SplitSeq(names, " · ") {
			name, _, _ = strings.Cut(name, " (")
			layers[name] = i
		}
	}
	folderOf := func(path string) string { return strings.Split(strings.TrimPrefix(path, prefix), "/")[0] }
	listed := check.Value(exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, ".").Output())(t)
	linked := 0
	for line := range strings.Lines(string(listed)) {
		paths := strings.Fields(line)
		if !strings.HasPrefix(paths[0], prefix) {
			continue
		}
		own, has := layers[folderOf(paths[0])]
		if linked++; !has {
			t.Errorf("docs/architecture.md has no layer for %s", paths[0])
		}
		for _, path := range paths[1:] {
			if theirs, has := layers[folderOf(path)]; has && strings.HasPrefix(path, prefix) && theirs < own {
				t.Errorf("%s imports %s, which is above it", paths[0], path)
			}
		}
	}
	check.Equal(t, linked > 50, true)
}
