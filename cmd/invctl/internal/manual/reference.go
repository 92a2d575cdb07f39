package manual

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

const referenceHead = `# Kind reference

<!-- Generated from the schemas: go test ./cmd/invctl -run TestReference -update -->

This page lists every kind and field, as ~invctl explain~ does. Fields go under ~spec~. A field that you leave out is not managed.

| Type | Written as |
|---|---|
| size | A number with a unit: ~4GiB~ |
| secret | ~{env: NAME}~ or ~{file: PATH}~ |
| reference, link | A key, a live name or path, or ~id:VALUE~. A link is a membership, which either end may declare |
| list | A list that is compared and written whole |
| links, parts, map | A collection whose items come and go one by one. ~ownership~ and ~absent~ apply to it |
| children | It takes no value. Under ~ownership~ and ~absent~, its name stands for the objects that refer to this one |

| Effect | Meaning |
|---|---|
`

// Reference writes the page that lists every kind and field.
func Reference(w io.Writer, schemas []*spec.Schema) error {
	out := bufio.NewWriter(w)
	fmt.Fprint(out, strings.ReplaceAll(referenceHead, "~", "`"))
	for _, name := range []string{live, varies, createOnly, immutable} {
		fmt.Fprintf(out, "| %s | %s |\n", name, effectMeanings[name])
	}
	for _, schema := range schemas {
		platformSection(out, schema)
	}
	return out.Flush()
}

func platformSection(out io.Writer, schema *spec.Schema) {
	var links []string
	for _, kind := range schema.Kinds {
		links = append(links, fmt.Sprintf("[%s](#%s%s)", kind.Name, schema.Name, strings.ToLower(kind.Name)))
	}
	fmt.Fprintf(out, "\n## %s\n\n`apiVersion: %[1]s/v1`: %s.\n", schema.Name, strings.Join(links, ", "))
	fmt.Fprint(out, "\n| Site option | Type | Description |\n|---|---|---|\n")
	for _, option := range Declarable(schema.Site) {
		fmt.Fprintf(out, "| `%s` | %s | %s |\n", option.Name, typeName(option), prose(description(option)))
	}
	for _, kind := range schema.Kinds {
		fmt.Fprintf(out, "\n### %s/%s\n\n%s\n", schema.Name, kind.Name, prose(strings.Join(append([]string{kind.Doc}, kindFacts(kind)...), " ")))
		if !kind.ReferenceOnly {
			fmt.Fprint(out, "\n| Field | Type | Effect | Description |\n|---|---|---|---|\n")
			fieldRows(out, nil, kind.Fields)
		}
	}
}

func fieldRows(out io.Writer, parents []*spec.Field, fields []spec.Field) {
	for _, field := range Declarable(fields) {
		path := append(slices.Clip(parents), field)
		fmt.Fprintf(out, "| `%s` | %s | %s | %s |\n", pathName(path), typeName(field), effect(path), prose(description(field)))
		fieldRows(out, path, field.Fields)
	}
}

var markup = strings.NewReplacer(`\`, `\\`, "<", `\<`, "*", `\*`, "[", `\[`, "$", `\$`)

// prose keeps a schema's text from ending a cell or, outside its code spans, from being taken for markup.
func prose(text string) string {
	spans := strings.Split(strings.Join(strings.Fields(text), " "), "`")
	for i := 0; i < len(spans); i += 2 {
		spans[i] = markup.Replace(spans[i])
	}
	return strings.ReplaceAll(strings.Join(spans, "`"), "|", `\|`)
}
