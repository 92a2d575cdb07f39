package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

func TestLinksResolve(t *testing.T) {
	if err := checkLinks(os.DirFS(repository), "README.md", "CHANGELOG.md", "docs", "examples", "backends", "cmd", "engine", "spec"); err != nil {
		t.Error(err)
	}
}

func TestLinkCheckFindsMistakes(t *testing.T) {
	const target = "# A `let`, and --prune\n## Twice\n## Twice\n~~~\n# comment\n~~~\n"
	for link, want := range map[string]string{
		"[a](b.md#a-let-and---prune) [a](b.md#twice-1) [a](../docs) [a](https://example.com/gone.md)": "",
		"[a](gone.md)":                   "gone.md",
		"[a](b.md#comment)":              "no such heading",
		"[a](#twice)":                    "no such heading",
		"| a |\n|---|\n| [a](gone.md) |": "gone.md",
		"See docs/b.md#thrice.":          "no such heading",
	} {
		err := checkLinks(fstest.MapFS{"docs/a.md": {Data: []byte(link)}, "docs/b.md": {Data: []byte(target)}}, "docs")
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %q", link, err, want)
		}
	}
}

// pageInText is how a message, a comment or an example names a page.
var pageInText = regexp.MustCompile(`(?:^|[\s("])(docs/[\w/-]+\.md(?:#[\w-]+)?)`)

// checkLinks follows the links of each Markdown file under the roots, and the pages that any other text there names.
func checkLinks(files fs.FS, roots ...string) error {
	var errs []error
	anchors := map[string]map[string]bool{}
	follow := func(from, dir, link string) {
		file, anchor, _ := strings.Cut(link, "#")
		target := from
		if file != "" {
			target = path.Join(dir, file)
		}
		if _, err := fs.Stat(files, target); err != nil {
			errs = append(errs, fmt.Errorf("%s: %s: no such file", from, link))
			return
		}
		if anchor != "" && anchors[target] == nil {
			_, anchors[target] = linksAndAnchors(must(fs.ReadFile(files, target)))
		}
		if anchor != "" && !anchors[target][anchor] {
			errs = append(errs, fmt.Errorf("%s: %s: no such heading", from, link))
		}
	}
	for _, root := range roots {
		errs = append(errs, fs.WalkDir(files, root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "/testdata/") {
				return err
			}
			source := must(fs.ReadFile(files, name))
			for line := range strings.Lines(string(source)) {
				if strings.Contains(line, "docs/") { // the pattern alone is slow over all the source
					for _, match := range pageInText.FindAllStringSubmatch(line, -1) {
						follow(name, ".", match[1])
					}
				}
			}
			if strings.HasSuffix(name, ".md") {
				links, _ := linksAndAnchors(source)
				for _, link := range links {
					follow(name, path.Dir(name), link)
				}
			}
			return nil
		}))
	}
	return errors.Join(errs...)
}

var notInAnAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

// linksAndAnchors returns a page's links within the repository, and its headings as GitHub names them.
func linksAndAnchors(source []byte) (links []string, anchors map[string]bool) {
	anchors = map[string]bool{}
	root := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(root, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		switch node := node.(type) {
		case *ast.Link:
			if link := string(node.Destination); entering && !strings.Contains(link, "://") {
				links = append(links, link)
			}
		case *ast.Heading:
			base := strings.ReplaceAll(notInAnAnchor.ReplaceAllString(strings.ToLower(string(node.Lines().Value(source))), ""), " ", "-")
			anchor := base
			for n := 1; anchors[anchor]; n++ {
				anchor = fmt.Sprintf("%s-%d", base, n)
			}
			if entering {
				anchors[anchor] = true
			}
		}
		return ast.WalkContinue, nil
	}) // the walker returns no error
	return links, anchors
}
