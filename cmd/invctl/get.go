package main

import (
	"errors"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/invctl/invctl/cmd/invctl/internal/render"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

const flagDeclared = "declared"

func getCommand() *cli.Command {
	return &cli.Command{
		Name:      "get",
		Usage:     "list live objects and their owners",
		UsageText: "invctl get [Kind[/glob] ...] [--backend NAME | -f PATH] [flags]",
		Description: describe("Write a kind in any case, in the plural or as its short name. Write BACKEND/Kind if several platforms have it.\n"+
			"-o yaml prints the objects as documents. -o tree shows what is in each folder and cluster.\n"+
			"-o json and -o wide show the guests' addresses. -o ansible prints an Ansible inventory of the declared VMs.",
			"invctl get vms --backend vsphere",
			"invctl get 'opennebula/host/kvm-*' -o wide",
			"invctl get -f inventory/ -o tree",
			"invctl get -f inventory/ -l tier=web -o ansible > hosts.yaml"),
		Flags: append(lookupFlags(),
			switchFlag(flagDeclared, "list only the objects that the files declare"),
			textFlag(flagSelector, "list only the declared objects whose labels match `SELECTOR`", "l"),
			outputFlag("table", "wide", "tree", "yaml", "json", "ansible")),
		Action: runGet,
	}
}

func runGet(c *cli.Context) error {
	format := c.String(flagOutput)
	declared := c.Bool(flagDeclared) || c.IsSet(flagSelector) || format == "ansible"
	if declared && !c.IsSet(flagFilename) {
		return errors.New("--declared, -l and -o ansible need your files: name them with -f")
	}
	l, err := newLookup(c, nil)
	if err != nil {
		return err
	}
	l.query.Declared, l.query.Selector, l.query.Guests = declared, c.String(flagSelector), format == "ansible"
	l.query.Status = slices.Contains([]string{"json", "wide", "ansible"}, format)
	if err := engine.Validate(&spec.Files{}, nil, engine.Options{Selector: l.query.Selector}); err != nil {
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
	for _, doc := range engine.Missing(snapshot, l.query) {
		note("Left out %s/%s, which is declared and does not exist.", doc.Kind.Name, doc.Name)
	}
	switch format {
	case "ansible":
		return render.Ansible(os.Stdout, items, warn)
	case "json":
		return render.JSON(os.Stdout, items)
	case "yaml":
		files, omissions, err := engine.ExportWithOmissions(snapshot, l.query, engine.ExportOptions{})
		if err != nil {
			return err
		}
		l.noteOmissions(omissions)
		if left := len(items) - len(files.Documents); left > 0 {
			note("In all, %s cannot be written as documents. -o json shows every object.", render.Count(left, "object"))
		}
		return spec.Encode(os.Stdout, files)
	case "tree":
		return render.Tree(os.Stdout, items)
	default:
		return render.Table(os.Stdout, items, render.Columns{Site: len(l.sites) > 1, Wide: format == "wide"})
	}
}
