package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

const repository = "../.."

// TestDocs runs or validates every block of every page. docs/development.md has the conventions.
func TestDocs(t *testing.T) {
	pages := map[string]string{"README.md": filepath.Join(repository, "README.md")}
	docs := filepath.Join(repository, "docs")
	if err := fs.WalkDir(os.DirFS(docs), ".", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".md") {
			pages[path] = filepath.Join(docs, path)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	for name, path := range pages {
		t.Run(strings.ReplaceAll(name, "/", "-"), func(t *testing.T) {
			p := parsePage(name, must(os.ReadFile(path)))
			if err := p.check(t); err != nil {
				t.Fatal(err)
			}
			t.Parallel()
			refreshed, stale, err := p.tell(t)
			if *update && err == nil && stale != nil {
				stale = os.WriteFile(path, refreshed, 0o666)
			}
			if err := errors.Join(stale, err); err != nil {
				t.Error(err)
			}
		})
	}
}

// page is what a Markdown file has to check.
type page struct {
	name   string
	source []byte
	blocks []block
	spans  []block // code within a sentence
}

type block struct {
	language   string
	options    map[string]string // the NAME=VALUE words after the language
	text       string
	start, end int    // of the text, in the page
	indent     string // of its lines, in a list
	hidden     bool   // it stands in an HTML comment
}

func parsePage(name string, source []byte) *page {
	p := &page{name: name, source: source}
	p.collect(0, len(source), false)
	return p
}

func (p *page) collect(from, to int, hidden bool) {
	source := p.source[from:to]
	_ = ast.Walk(goldmark.DefaultParser().Parse(text.NewReader(source)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if span, ok := node.(*ast.CodeSpan); ok && entering && span.HasChildren() {
			start, end := span.FirstChild().(*ast.Text).Segment.Start, span.LastChild().(*ast.Text).Segment.Stop
			p.spans = append(p.spans, block{text: string(source[start:end]), start: from + start})
		}
		if !entering || node.Type() != ast.TypeBlock || node.Lines().Len() == 0 {
			return ast.WalkContinue, nil
		}
		lines := node.Lines()
		first, last := lines.At(0), lines.At(lines.Len()-1)
		b := block{text: string(lines.Value(source)), start: from + first.Start, end: from + last.Stop, hidden: hidden, options: map[string]string{},
			indent: string(source[bytes.LastIndexByte(source[:first.Start], '\n')+1 : first.Start])}
		switch node := node.(type) {
		case *ast.HTMLBlock:
			if node.HTMLBlockType == ast.HTMLBlockType2 { // a comment
				p.collect(from+first.Stop, b.end, true)
			}
		case *ast.CodeBlock:
			b.language = "indented"
			p.blocks = append(p.blocks, b)
		case *ast.FencedCodeBlock:
			if b.language = string(node.Language(source)); node.Info != nil {
				for _, word := range strings.Fields(string(node.Info.Value(source)))[1:] {
					name, value, _ := strings.Cut(word, "=")
					b.options[name] = value
				}
			}
			p.blocks = append(p.blocks, b)
		}
		return ast.WalkContinue, nil
	}) // the walker returns no error
}

// at puts a block's place before an error.
func (p *page) at(b block, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s:%d: %w", p.name, 1+bytes.Count(p.source[:b.start], []byte("\n")), err)
}

var (
	uncheckedLanguages = []string{"", "text", "go", "hcl", "ini", "powershell"}
	commandOrDocument  = regexp.MustCompile(`(?m)^\s*(\$ +)?invctl [a-z]|^(apiVersion|kind|spec):`)
)

// check does all that needs no sandbox.
func (p *page) check(t *testing.T) error {
	var errs []error
	dir, companions := t.TempDir(), ""
	for _, b := range p.blocks { // a fragment may name a template that the page shows further down
		if b.options["file"] != "" && b.language != "diff" {
			errs = append(errs, p.at(b, writeBlock(dir, b)))
		}
	}
	for i, b := range p.blocks {
		var err error
		switch {
		case len(b.options) > 1 || len(b.options) == 1 && b.options["file"]+b.options["for"] == "":
			err = errors.New("after its language, a block takes only file=PATH or for=TOOL")
		case b.options["file"] != "":
			err = checkFileIsUsed(b, p.blocks[i+1:])
		case b.language == "yaml" && b.options["for"] != "":
			_, err = parseYAML(b.text)
		case b.language == "yaml" && b.hidden:
			companions += "---\n" + b.text
		case b.language == "yaml":
			err = checkYAML(b.text, companions, dir, strings.TrimSuffix(p.name, ".md"))
			companions = ""
		case b.language == "sh":
			err = checkShell(b.text)
		case b.language == "json":
			err = checkJSON(b.text)
		case b.language == "console": // tell runs it
		case !slices.Contains(uncheckedLanguages, b.language):
			err = fmt.Errorf("nothing checks this %s block: see docs/development.md", b.language)
		case commandOrDocument.MatchString(b.text):
			err = errors.New("this block has a command or a document: mark it as console, sh or yaml")
		}
		errs = append(errs, p.at(b, err))
	}
	for _, span := range p.spans {
		errs = append(errs, p.at(span, checkMention(span.text)))
	}
	return errors.Join(errs...)
}

// checkFileIsUsed makes sure that a later command reads a file of documents, since nothing else validates it.
func checkFileIsUsed(file block, later []block) error {
	if file.language != "yaml" && file.language != "diff" {
		return nil
	}
	for _, b := range later {
		for path := file.options["file"]; b.language == "console"; path = filepath.Dir(path) {
			if regexp.MustCompile(`(?m)^\$ .* ` + regexp.QuoteMeta(path) + `/?( |$)`).MatchString(b.text) {
				return nil
			}
			if path == filepath.Dir(path) {
				break
			}
		}
	}
	return fmt.Errorf("no later console block names %s or its folder", file.options["file"])
}

func checkJSON(text string) error {
	for decoder := json.NewDecoder(strings.NewReader(text)); decoder.More(); {
		if err := decoder.Decode(new(any)); err != nil {
			return err
		}
	}
	return nil
}

func TestDocsCheckFindsMistakes(t *testing.T) {
	const folder = "apiVersion: vsphere/v1\nkind: Folder\nmetadata: {name: a}\n"
	for source, want := range map[string]string{
		"~~~yaml\n" + folder + "spec: {datacenter: a}\n~~~":                      "type",
		"~~~yaml\nkind: Folder\nspec: {parnet: a}\n~~~":                          "parnet",
		"~~~yaml\nmemory: 4GB\n~~~":                                              "4GB",
		"~~~yaml\nsites: {a: {backend: vsphere, ulr: b}}\n~~~":                   "ulr",
		"~~~yaml for=ansible\na: [\n~~~":                                         "yaml:",
		"~~~yaml flie=a.yaml\na: b\n~~~":                                         "takes only",
		"~~~yaml file=a.yaml\na: b\n~~~":                                         "no later console block",
		"~~~sh\nA=b invctl sandbox -- invctl plan --prnue | cat\n~~~":            "--prnue",
		"~~~sh\ninvctl plan -f . -o xml\n~~~":                                    "xml",
		"~~~sh\ninvctl plan -f examples/gone.yaml\n~~~":                          "gone.yaml",
		"~~~sh\nmake nothing\n~~~":                                               "nothing",
		"Run `invctl aply`.":                                                     "aply",
		"~~~\n$ invctl plan\n~~~":                                                "mark it",
		"~~~bash\nls\n~~~":                                                       "nothing checks",
		"    indented":                                                           "nothing checks",
		"~~~json\n{a}\n~~~":                                                      "invalid character",
		"~~~console\n$ echo a\nb\n~~~":                                           "-update",
		"<!--\n~~~console\n$ false\n...\n~~~\n-->":                               "exit status 1",
		"~~~console\n$ true\nerror: no\n~~~":                                     "succeeded",
		"~~~text file=a\nb\n~~~\n~~~diff file=a\n-c\n~~~\n~~~console\n$ cat a\n": "0 times",
	} {
		p := parsePage("vsphere.md", []byte(source+"\n"))
		_, stale, err := p.tell(t)
		if err = errors.Join(p.check(t), stale, err); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %q", source, err, want)
		}
	}
}

func TestDocsUpdateRewritesOnlyStaleOutput(t *testing.T) {
	const source = "1. Try:\n\n   ~~~console\n   $ printf 'a\\n\\nb\\n'\n%s   $ seq 11 19\n   ...\n   %s\n   ...\n   ~~~\n"
	refreshed, _, err := parsePage("a.md", fmt.Appendf(nil, source, "   old\n", "15 old")).tell(t)
	if want := fmt.Sprintf(source, "   a\n\n   b\n", "15"); err != nil || string(refreshed) != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, refreshed, want)
	}
}
