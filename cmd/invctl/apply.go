package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/invctl/invctl/cmd/invctl/internal/progress"
	"github.com/invctl/invctl/cmd/invctl/internal/render"
	"github.com/invctl/invctl/engine"
)

func applyCommand() *cli.Command {
	return &cli.Command{
		Name:      "apply",
		Usage:     "show the plan, ask, and carry it out",
		UsageText: "invctl apply -f PATH [flags]\ninvctl apply SAVED-PLAN [flags]",
		Description: describe("Makes the platforms agree with the files. It checks the whole plan before it changes anything.\n"+
			"A saved plan runs without a question, but only if planning again gives the same operations.",
			"invctl apply -f inventory/",
			"invctl apply -f inventory/ --yes --allow-restart 'vm/web-*'",
			"invctl apply prod.plan"),
		Flags:  slices.Concat(fileFlags(), shapingFlags(), []cli.Flag{maxDeleteFlag(), maxUnavailableFlag(), undoOutFlag()}, runFlags()),
		Action: runApply,
	}
}

func runApply(c *cli.Context) error {
	if err := retireUndoLog(c); err != nil {
		return err
	}
	if !c.Args().Present() {
		return runMode(engine.ConvergeMode)(c)
	}
	if c.NArg() > 1 || c.IsSet(flagFilename) {
		return errors.New("apply takes either one saved plan, or -f before each file or directory")
	}
	for _, flag := range slices.Concat(fileFlags(), shapingFlags()) {
		if name := flag.Names()[0]; c.IsSet(name) {
			return fmt.Errorf("--%s cannot change a saved plan: give it to invctl plan --out", name)
		}
	}
	saved, err := engine.ReadSavedPlan(c.Args().First(), allSchemas())
	if err != nil {
		return err
	}
	if c.IsSet(flagMaxUnavailable) { // it changes no operation
		saved.Options.MaxUnavailable = c.Int(flagMaxUnavailable)
	}
	r := &request{files: saved.Files, options: saved.Options, saved: saved}
	if err := r.complete(c); err != nil {
		return err
	}
	return carryOut(c, r)
}

// runMode is the action of a command that plans from files and then writes.
func runMode(mode engine.Mode) cli.ActionFunc {
	return func(c *cli.Context) error {
		r, err := newRequest(c, mode)
		if err != nil {
			return err
		}
		return carryOut(c, r)
	}
}

func carryOut(c *cli.Context, r *request) error {
	return withSession(c, r.files.Sites, func(ctx context.Context, session *engine.Session) error {
		if !c.Bool(flagDryRun) {
			release, err := lockSites(ctx, c, session, r.files)
			if err != nil {
				return err
			}
			defer release()
		}
		plan, err := r.plan(ctx, session)
		if err = unlessInterrupted(ctx, err); err != nil {
			return err
		}
		out := newRunOutput(c, r, plan)
		if err := out.Plan(); err != nil || c.Bool(flagDryRun) {
			return err
		}
		var allowed engine.Consent
		if len(plan.Operations) > 0 {
			allowed, err = approve(ctx, c, r, plan)
			if err = unlessInterrupted(ctx, err); err != nil {
				return err
			}
		}
		// Even an empty plan writes its undo file, so that a pipeline always has one to keep.
		return withUndoLog(c, r, plan, func(record func(engine.Event) error) error {
			if len(plan.Operations) == 0 {
				return out.Report(nil)
			}
			return execute(ctx, c, session, plan, allowed, out, record)
		})
	})
}

// runOutput is what a command that writes prints on standard output.
type runOutput interface {
	Plan() error
	Event(engine.Event)
	Report(engine.Report) error
}

func newRunOutput(c *cli.Context, r *request, plan *engine.Plan) runOutput {
	if c.String(flagOutput) == "json" {
		return render.NewJSONRun(os.Stdout, plan)
	}
	var missing engine.Consent // in a real run, the question or the refusal names it
	if c.Bool(flagDryRun) {
		missing = plan.Missing(r.allowed(plan))
	}
	options := textOptions(os.Stdout, c.Command.Name, missing)
	if r.undo != nil {
		options.Lost = len(r.undo.Lost)
	}
	return render.NewTextRun(os.Stdout, plan, options)
}

// execute starts nothing new once record has failed.
func execute(ctx context.Context, c *cli.Context, session *engine.Session, plan *engine.Plan, allowed engine.Consent, out runOutput, record func(engine.Event) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// Bars are redrawn in place, so nothing else may write to their terminal meanwhile.
	alone := !c.Bool(flagVerbose) && c.String(flagOutput) == "text"
	meter := progress.New(os.Stderr, plan, alone && canDraw(os.Stderr))
	unwatch := context.AfterFunc(ctx, func() {
		meter.Say("Interrupted: waiting for the running operations, and starting no more. Interrupt again to exit at once.")
	})
	report, err := session.Apply(context.WithoutCancel(ctx), plan, engine.ApplyOptions{
		Consent: allowed, Parallelism: c.Int(flagParallelism), Timeout: c.Duration(flagTimeout), Stop: ctx.Done(),
		Probe: probeFor(plan.Sites), OnWait: meter.Wait,
		OnEvent: func(event engine.Event) {
			if record(event) != nil {
				stop()
			}
			meter.Event(event)
			out.Event(event)
		},
	})
	unwatch()
	meter.Close()
	if report == nil {
		return err
	}
	return errors.Join(err, out.Report(report))
}
