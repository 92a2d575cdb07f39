package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/invctl/invctl/cmd/invctl/internal/render"
	"github.com/invctl/invctl/engine"
)

func validateCommand() *cli.Command {
	return &cli.Command{
		Name:      "validate",
		Usage:     "check the files, without a connection",
		UsageText: "invctl validate -f PATH [flags]",
		Description: describe("Reports every error with its file, line and column. It needs no credentials and reads no secrets.",
			"invctl validate -f inventory/ --var-file prod.yaml"),
		Flags:  fileFlags(),
		Before: noArguments,
		Action: runValidate,
	}
}

func runValidate(c *cli.Context) error {
	files, err := loadFiles(c)
	if err != nil {
		return err
	}
	if err := engine.Validate(files, allSchemas(), engine.Options{}); err != nil {
		return err
	}
	_, err = fmt.Printf("Valid: %s on %s.\n", render.Count(len(files.Documents), "object"), render.Count(len(files.Sites), "site"))
	return err
}
