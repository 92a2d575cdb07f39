package main

import (
	"bytes"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/invctl/invctl/spec"
)

func schemaCommand() *cli.Command {
	return &cli.Command{
		Name:      "schema",
		Usage:     "print a JSON Schema of the documents, for editors",
		UsageText: "invctl schema [--backend NAME]",
		Description: describe("An editor with the YAML language server can then complete and check your files.\n"+
			"Start each file with the line # yaml-language-server: $schema=PATH\n"+
			"Keep the schema outside the directories that -f reads.",
			"invctl schema > invctl.schema.json"),
		Flags:  []cli.Flag{newChoiceFlag(flagBackend, "describe only the platform `NAME`", platformNames())},
		Before: noArguments,
		Action: func(c *cli.Context) error {
			schema, err := spec.JSONSchema(chosenSchemas(c))
			if err == nil {
				_, err = fmt.Printf("%s\n", bytes.TrimSpace(schema))
			}
			return err
		},
	}
}

// chosenSchemas returns the schema of --backend or, without it, all.
func chosenSchemas(c *cli.Context) []*spec.Schema {
	if !c.IsSet(flagBackend) {
		return allSchemas()
	}
	return schemasOf(impliedSites(c.String(flagBackend)))
}
