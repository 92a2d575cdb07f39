package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/invctl/invctl/cmd/invctl/internal/render"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

func getCommand() *cli.Command {
	return &cli.Command{
		Name:      "get",
		Usage:     "list live objects and their owners",
		UsageText: "invctl get [Kind[/glob] ...] [--backend NAME | -f PATH] [flags]",
		Description: describe("Kinds may be in any case, in the plural or a short name; BACKEND/Kind settles a clash.\n"+
			"-o yaml prints what export would; -o tree shows what lies in each folder and cluster.",
			"invctl get vms --backend vsphere",
			"invctl get 'opennebula/host/kvm-*' -o wide",
			"invctl get -f inventory/ -o tree"),
		Flags:  append(lookupFlags(), outputFlag("table", "wide", "tree", "yaml", "json")),
		Action: runGet,
	}
}

func runGet(c *cli.Context) error {
	l, err := newLookup(c, nil)
	if err != nil {
		return err
	}
	snapshot, err := l.read(c)
	if err != nil {
		return err
	}
	items, err := engine.List(snapshot, l.query)
	if err != nil {
		return err
	}
	if len(items) == 0 {
		note("No objects found.")
	}
	switch format := c.String(flagOutput); format {
	case "json":
		return render.JSON(os.Stdout, items)
	case "yaml":
		files, omissions, err := engine.ExportWithOmissions(snapshot, l.query, engine.ExportOptions{})
		if err != nil {
			return err
		}
		l.noteOmissions(omissions)
		if left := len(items) - len(files.Documents); left > 0 {
			note("Left out %s in all that cannot be written as documents: -o json shows them.", render.Count(left, "object"))
		}
		return spec.Encode(os.Stdout, files)
	case "tree":
		return render.Tree(os.Stdout, items)
	default:
		return render.Table(os.Stdout, items, render.Columns{Site: len(l.sites) > 1, Wide: format == "wide"})
	}
}
