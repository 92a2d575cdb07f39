package main

import (
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/invctl/invctl/cmd/invctl/internal/outdir"
	"github.com/invctl/invctl/cmd/invctl/internal/render"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

const (
	flagOutDir      = "out-dir"
	flagNoIDs       = "no-ids"
	flagOwnership   = "ownership"
	flagFromTFState = "from-tfstate"
	flagOmit        = "omit"
	flagGuestData   = "include-guest-data"
)

func exportCommand() *cli.Command {
	return &cli.Command{
		Name:      "export",
		Usage:     "write the live inventory as documents",
		UsageText: "invctl export [Kind[/glob] ...] [--backend NAME | -f PATH] [flags]",
		Description: describe("Writes documents that describe the objects as they are now, so a plan of them shows no change.\n"+
			"It leaves out secrets, guest data and what belongs to others, and says so on standard error.",
			"invctl export --backend vsphere --under /DC0/vm/shop --inventory shop --out-dir shop/",
			"invctl export 'vm/web-*' -f inventory/",
			"invctl export --from-tfstate terraform.tfstate --inventory prod"),
		Flags: slices.Concat(lookupFlags(), []cli.Flag{
			textFlag(flagInventory, "also write an Inventory document called `NAME`; objects with its marker count as owned"),
			textFlag(flagOutDir, "write a file for each object under `DIR`; nothing is ever overwritten"),
			switchFlag(flagNoIDs, "leave out metadata.id, so that the files can be applied to another site"),
			newChoiceFlag(flagOwnership, "state this `OWNERSHIP` on every list and map", []string{string(spec.Shared), string(spec.Exclusive)}),
			listFlag(flagOmit, "leave out these `FIELDS`, as in note,VirtualMachine.host"),
			switchFlag(flagGuestData, "also write guest data, such as user data and guestinfo keys, which may hold private keys"),
			textFlag(flagFromTFState, "export only the objects in a Terraform or OpenTofu state `FILE`"),
		}),
		Action: runExport,
	}
}

func runExport(c *cli.Context) error {
	state, err := readState(c)
	if err != nil {
		return err
	}
	l, err := newLookup(c, state.Backends())
	if err != nil {
		return err
	}
	if c.IsSet(flagFromTFState) {
		l.query.IDs = state.IDs()
	}
	snapshot, err := l.read(c)
	if err != nil {
		return err
	}
	if err := confirmState(state, snapshot, l); err != nil {
		return err
	}
	files, omissions, err := engine.ExportWithOmissions(snapshot, l.query, engine.ExportOptions{
		NoIDs: c.Bool(flagNoIDs), Ownership: spec.Ownership(c.String(flagOwnership)), WithInventory: c.IsSet(flagInventory),
		IncludeGuestData: c.Bool(flagGuestData),
		Omit:             strings.Fields(strings.ReplaceAll(strings.Join(c.StringSlice(flagOmit), " "), ",", " ")),
	})
	if err != nil {
		return err
	}
	l.noteOmissions(omissions)
	reportState(state, files, l)
	if files.Sites = l.sites; files.Inventory != "" { // only an Inventory document holds their options
		files.Sites = withoutURLPasswords(l.sites)
	}
	return writeExport(c.String(flagOutDir), files)
}

func writeExport(dir string, files *spec.Files) error {
	if len(files.Documents) == 0 {
		warn("there is nothing to export")
	}
	if dir == "" {
		return spec.Encode(os.Stdout, files)
	}
	written, err := outdir.Write(dir, files)
	if err == nil {
		note("Wrote %s under %s.", render.Count(written, "file"), dir)
	}
	return err
}
