package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

func renderCommand() *cli.Command {
	return &cli.Command{
		Name:      "render",
		Usage:     "print the documents with their variables, loops and components expanded",
		UsageText: "invctl render -f PATH [flags]",
		Description: describe("Secrets and templates stay references. The values that a template reads are listed under its with key.\n"+
			"The output gives the same plan as the files. It needs no credentials and reads no secrets.",
			"invctl render -f inventory/ --var env=prod",
			"invctl render -f inventory/ -o json | jq -r '.[].metadata.name'"),
		Flags:  append(fileFlags(), outputFlag("yaml", "json")),
		Before: noArguments,
		Action: runRender,
	}
}

func runRender(c *cli.Context) error {
	files, err := loadFiles(c)
	if err != nil {
		return err
	}
	if err := engine.Validate(files, allSchemas(), engine.Options{}); err != nil {
		return err
	}
	if err := checkTemplatesForURLPasswords(files); err != nil {
		return err
	}
	if files.Sites = withoutURLPasswords(files.Sites); c.String(flagOutput) == "json" {
		return spec.EncodeJSON(os.Stdout, files)
	}
	return spec.Encode(os.Stdout, files)
}
