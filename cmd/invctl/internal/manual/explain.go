package manual

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/invctl/invctl/spec"
)

const lineWidth = 100

// Kinds lists the kinds of the platforms and, for a single platform, the options of its sites.
func Kinds(w io.Writer, schemas []*spec.Schema) error {
	out := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(out, "KIND\tSHORT NAME\tDESCRIPTION")
	for _, schema := range schemas {
		for _, kind := range schema.Kinds {
			summary, _, _ := strings.Cut(kind.Doc, ". ")
			fmt.Fprintf(out, "%s/%s\t%s\t%s\n", schema.Name, kind.Name, strings.Join(kind.ShortNames, ", "), strings.TrimSuffix(summary, "."))
		}
	}
	for _, kind := range spec.OwnKinds() {
		summary, _, _ := strings.Cut(kind.Doc, ". ")
		fmt.Fprintf(out, "%s\t\t%s\n", kind.Name, summary)
	}
	if len(schemas) == 1 {
		fmt.Fprintln(out, "\nSITE OPTIONS:")
		for _, option := range Declarable(schemas[0].Site) {
			fmt.Fprintf(out, "  %s  <%s>\n", option.Name, typeName(option))
			wrap(out, "      ", description(option))
		}
	}
	return out.Flush()
}

// Explain describes a kind or, with a path, the field at its end.
func Explain(w io.Writer, schema *spec.Schema, kind *spec.Kind, path []*spec.Field) error {
	out := bufio.NewWriter(w)
	labelled(out, "KIND", kind.Name)
	labelled(out, "VERSION", schema.Name+"/v1")
	text, fields := strings.Join(append([]string{kind.Doc}, kindFacts(kind)...), " "), kind.Fields
	if len(path) > 0 {
		field := path[len(path)-1]
		text, fields = description(field), field.Fields
		labelled(out, "FIELD", pathName(path))
		labelled(out, "TYPE", typeName(field))
		labelled(out, "EFFECT", effect(path)+": "+effectMeanings[effect(path)])
		if len(path) == 1 {
			labelled(out, "OWNERSHIP", ownership(field))
		}
	}
	if text != "" {
		fmt.Fprintln(out, "\nDESCRIPTION:")
		wrap(out, "  ", text)
	}
	for i, field := range Declarable(fields) {
		if i == 0 {
			fmt.Fprintln(out, "\nFIELDS:")
		}
		fmt.Fprintf(out, "  %s  <%s>  effect: %s\n", field.Name, typeName(field), effect(append(slices.Clip(path), field)))
		wrap(out, "      ", description(field))
	}
	return out.Flush()
}

func pathName(path []*spec.Field) string {
	names := make([]string, len(path))
	for i, field := range path {
		names[i] = field.Name
	}
	return strings.Join(names, ".")
}

func labelled(out io.Writer, label, text string) {
	wrap(out, fmt.Sprintf("%-11s", label+":"), text)
}

// wrap fills lines with text: the first after the prefix, the others indented as far.
func wrap(out io.Writer, prefix, text string) {
	line := ""
	for word := range strings.FieldsSeq(text) {
		if line != "" && len(prefix)+len(line)+len(word) > lineWidth {
			fmt.Fprintln(out, prefix+line[1:])
			prefix, line = strings.Repeat(" ", len(prefix)), ""
		}
		line += " " + word
	}
	if line != "" {
		fmt.Fprintln(out, prefix+line[1:])
	}
}
