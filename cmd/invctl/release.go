package main

import (
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/invctl/invctl/engine"
)

func releaseCommand() *cli.Command {
	return &cli.Command{
		Name:      "release",
		Usage:     "give up ownership of objects, and leave them as they are",
		UsageText: "invctl release -f PATH [Kind/name ...] [flags]",
		Description: describe("Removes this inventory's marker from the declared objects, so that another inventory can adopt them.\n"+
			"With arguments, it releases only the objects named, which may be orphans.",
			"invctl release -f inventory/ vm/db-1"),
		Flags:  slices.Concat(fileFlags(), []cli.Flag{selectorFlag("")}, runFlags()),
		Action: runMode(engine.ReleaseMode),
	}
}
