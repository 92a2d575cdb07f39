package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/invctl/invctl/cmd/invctl/internal/manual"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

func explainCommand() *cli.Command {
	return &cli.Command{
		Name:      "explain",
		Usage:     "describe a kind or one of its fields",
		UsageText: "invctl explain [[BACKEND/]Kind[.field ...] | BACKEND]",
		Description: describe("Says what each field holds, what a change to it costs, and how ownership applies.\n"+
			"Without an argument, it lists all kinds. Given a platform, it lists that one's kinds and site options.\n"+
			"It also knows Inventory, Component and Use, and keys such as let, when and waitFor.",
			"invctl explain",
			"invctl explain vsphere/vm",
			"invctl explain opennebula/Cluster.hosts",
			"invctl explain Use"),
		Flags:  []cli.Flag{newChoiceFlag(flagBackend, "look only at the platform `NAME`", platformNames())},
		Action: runExplain,
	}
}

func runExplain(c *cli.Context) error {
	schemas, subject := chosenSchemas(c), c.Args().First()
	switch {
	case c.NArg() > 1:
		return errors.New("explain takes one argument: write [BACKEND/]Kind.field without spaces")
	case subject == "":
		return manual.Kinds(os.Stdout, schemas)
	case slices.Contains(platformNames(), strings.ToLower(subject)):
		return manual.Kinds(os.Stdout, schemasOf(impliedSites(strings.ToLower(subject))))
	}
	path := strings.Split(subject, ".")
	if key := manual.FindKey(path); key != nil {
		return manual.ExplainKey(os.Stdout, key)
	} else if manual.FindKey(path[:1]) != nil {
		return unknown("field", subject, manual.KeyPaths(), "see invctl explain "+path[0])
	}
	schema, kind, err := findKind(path[0], schemas)
	if err != nil {
		return err
	}
	if path = path[1:]; len(path) > 0 && kind.Field(path[0]) == nil && manual.FindKey(path) != nil {
		return manual.ExplainKey(os.Stdout, manual.FindKey(path))
	}
	if len(path) > 0 && path[0] == "spec" { // as kubectl's users write it
		path = path[1:]
	}
	fields, err := followFields(kind, path)
	if err != nil {
		return err
	}
	return manual.Explain(os.Stdout, schema, kind, fields)
}

func findKind(text string, schemas []*spec.Schema) (*spec.Schema, *spec.Kind, error) {
	pattern, err := engine.ParsePattern(text, schemas)
	if err != nil {
		return nil, nil, err
	}
	if pattern.Name != "" {
		return nil, nil, fmt.Errorf("%q names an object: write %s, or %[2]s.field", text, pattern.Kind)
	}
	schemas = slices.DeleteFunc(slices.Clone(schemas), func(schema *spec.Schema) bool { return !belongsTo(schema, pattern) })
	if len(schemas) > 1 {
		var choices []string
		for _, schema := range schemas {
			choices = append(choices, schema.Name+"/"+pattern.Kind)
		}
		return nil, nil, fmt.Errorf("%q could be %s: write one of those", text, strings.Join(choices, " or "))
	}
	return schemas[0], schemas[0].Kind(pattern.Kind), nil
}

// followFields returns the field at each step of a path.
func followFields(kind *spec.Kind, path []string) ([]*spec.Field, error) {
	var found []*spec.Field
	fields, parent := manual.Declarable(kind.Fields), kind.Name
	for _, name := range path {
		i := slices.IndexFunc(fields, func(field *spec.Field) bool { return strings.EqualFold(field.Name, name) })
		if i < 0 {
			names := fieldNames(fields)
			if len(names) == 0 {
				return nil, fmt.Errorf("%s has no fields", parent)
			}
			return nil, unknown("field", name, names, parent+" has "+strings.Join(names, ", "))
		}
		found, parent = append(found, fields[i]), parent+"."+fields[i].Name
		fields = manual.Declarable(fields[i].Fields)
	}
	return found, nil
}

func fieldNames(fields []*spec.Field) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}
