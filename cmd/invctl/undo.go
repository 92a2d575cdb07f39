package main

import (
	"errors"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/invctl/invctl/engine"
)

const flagUndoOut = "undo-out"

func undoOutFlag() cli.Flag {
	return textFlag(flagUndoOut, "record in `FILE` what the run changes, for invctl undo")
}

func undoCommand() *cli.Command {
	return &cli.Command{
		Name:      "undo",
		Usage:     "take back a run that was recorded with --undo-out",
		UsageText: "invctl undo FILE [flags]",
		Description: describe("Plans the way back, shows it, asks, and carries it out. It lists what cannot come back,\n"+
			"and refuses an object that has changed since. It leaves your documents as they are.",
			"invctl apply -f inventory/ --undo-out last.undo",
			"invctl undo last.undo"),
		Flags:  append(runFlags(), maxUnavailableFlag(), undoOutFlag()),
		Action: runUndo,
	}
}

func runUndo(c *cli.Context) error {
	if c.NArg() != 1 {
		return errors.New("undo takes one file, which invctl apply --undo-out has written")
	}
	undo, err := engine.ReadUndo(c.Args().First(), allSchemas())
	if err != nil {
		return err
	}
	if filepath.Clean(c.String(flagUndoOut)) != filepath.Clean(c.Args().First()) { // a refused undo must keep its own input
		if err := retireUndoLog(c); err != nil {
			return err
		}
	}
	r := &request{files: undo.Files, undo: undo, options: engine.Options{MaxUnavailable: c.Int(flagMaxUnavailable)}}
	if err := r.complete(c); err != nil {
		return err
	}
	return carryOut(c, r)
}

// retireUndoLog comes before all that can fail, so that `apply || undo` never takes back an earlier run.
func retireUndoLog(c *cli.Context) error {
	if !c.IsSet(flagUndoOut) || c.Bool(flagDryRun) {
		return nil
	}
	return engine.RetireUndoLog(c.String(flagUndoOut))
}

// withUndoLog gives a run a function that records its events, in the file of --undo-out if there is one.
func withUndoLog(c *cli.Context, r *request, plan *engine.Plan, run func(record func(engine.Event) error) error) error {
	if !c.IsSet(flagUndoOut) {
		return run(func(engine.Event) error { return nil })
	}
	files := *r.files
	files.Sites = withoutURLPasswords(files.Sites)
	log, err := engine.NewUndoLog(c.String(flagUndoOut), &files, plan)
	if err != nil {
		return err
	}
	return errors.Join(run(log.Note), log.Close())
}
