package main

import (
	"errors"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/invctl/invctl/cmd/invctl/internal/outdir"
	"github.com/invctl/invctl/cmd/invctl/internal/render"
	"github.com/invctl/invctl/cmd/invctl/internal/tfstate"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

const (
	flagOutDir      = "out-dir"
	flagNoIDs       = "no-ids"
	flagOwnership   = "ownership"
	flagFromTFState = "from-tfstate"
	flagGuestData   = "include-guest-data"
)

func exportCommand() *cli.Command {
	return &cli.Command{
		Name:      "export",
		Usage:     "write the live inventory as documents",
		UsageText: "invctl export [Kind[/glob] ...] [--backend NAME | -f PATH] [flags]",
		Description: describe("Writes documents whose plan is empty. It leaves out secrets, guest data and what belongs to others,\n"+
			"and says on standard error what it left out.",
			"invctl export --backend vsphere --under /DC0/vm/shop --inventory shop --out-dir shop/",
			"invctl export 'vm/web-*' -f inventory/",
			"invctl export --from-tfstate terraform.tfstate --inventory prod"),
		Flags: slices.Concat(lookupFlags(), []cli.Flag{
			textFlag(flagInventory, "add an Inventory document called `NAME`, and take what carries its marker as owned"),
			textFlag(flagOutDir, "write a file for each object under `DIR`; nothing is ever overwritten"),
			switchFlag(flagNoIDs, "leave out metadata.id, for files that describe another site"),
			newChoiceFlag(flagOwnership, "state this `OWNERSHIP` on every list and map", []string{string(spec.Shared), string(spec.Exclusive)}),
			switchFlag(flagGuestData, "also write what is handed to guests or written by them, which may hold private keys"),
			textFlag(flagFromTFState, "take only the objects that a Terraform or OpenTofu state `FILE` names"),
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
	files, omissions, err := engine.ExportWithOmissions(snapshot, l.query, engine.ExportOptions{
		NoIDs: c.Bool(flagNoIDs), Ownership: spec.Ownership(c.String(flagOwnership)), WithInventory: c.IsSet(flagInventory),
		IncludeGuestData: c.Bool(flagGuestData),
	})
	if err != nil {
		return err
	}
	l.noteOmissions(omissions)
	files.Sites = l.sites // with their options, whose secrets are written as references
	if err := reportLeftOut(state, snapshot, l); err != nil {
		return err
	}
	return writeExport(c.String(flagOutDir), files)
}

// readState reads --from-tfstate, without which the state is empty.
func readState(c *cli.Context) (tfstate.State, error) {
	if !c.IsSet(flagFromTFState) {
		return nil, nil
	}
	state, err := tfstate.Read(c.String(flagFromTFState), allSchemas())
	if err != nil {
		return nil, err
	}
	for _, resource := range state {
		if resource.Problem != "" {
			warn("%s is not exported: %s", resource.Address, resource.Problem)
		}
	}
	for _, backend := range state.Backends() {
		if state.MaySpanEndpoints(backend) {
			warn("the state has several providers for %s: if their endpoints differ, an ID from one may name an unrelated object on another", backend)
		}
	}
	if len(state.Backends()) == 0 {
		return nil, errors.New("the state has no resource that invctl can export")
	}
	return state, nil
}

// reportLeftOut names the resources of a state that the export lacks, which must not be taken for moved.
func reportLeftOut(state tfstate.State, snapshot *engine.Snapshot, l *lookup) error {
	if len(state) == 0 {
		return nil
	}
	items, err := engine.List(snapshot, l.query)
	if err != nil {
		return err
	}
	missing, err := state.Without(items)
	if err != nil {
		return err
	}
	reason := "it was not found on the platform"
	if len(l.query.Patterns) > 0 || l.query.Under != "" {
		reason += ", or is not among the objects asked for"
	}
	for _, resource := range missing {
		if slices.ContainsFunc(l.sites, func(site spec.Site) bool { return site.Backend == resource.Backend }) {
			warn("%s is not exported: %s", resource.Address, reason)
		} else {
			warn("%s is not exported: no site of %s was read", resource.Address, resource.Backend)
		}
	}
	return nil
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
