package main

import (
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/invctl/invctl/engine"
)

func deleteCommand() *cli.Command {
	return &cli.Command{
		Name:      "delete",
		Usage:     "delete what the files declare",
		UsageText: "invctl delete -f PATH [Kind/name ...] [flags]",
		Description: describe("Shows a plan, asks, and deletes. Without arguments, it deletes every object that the files declare.\n"+
			"With arguments, it deletes only the objects named, which may be orphans.\n"+
			"A delete never takes along an object that the plan does not list.",
			"invctl delete -f inventory/",
			"invctl delete -f inventory/ vm/web-3 --yes --allow-data-loss vm/web-3"),
		Flags: slices.Concat(fileFlags(), []cli.Flag{
			selectorFlag(""),
			switchFlag(flagUnowned, "also delete declared objects that no inventory owns"),
		}, runFlags()),
		Action: runMode(engine.DeleteMode),
	}
}
