package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/invctl/invctl/cmd/invctl/internal/render"
	"github.com/invctl/invctl/cmd/invctl/internal/safe"
	"github.com/invctl/invctl/engine"
)

const (
	flagOut              = "out"
	flagDetailedExitcode = "detailed-exitcode"
	flagFailOnWarning    = "fail-on-warning"
)

func planCommand() *cli.Command {
	return &cli.Command{
		Name:      "plan",
		Aliases:   []string{"diff"},
		Usage:     "show what apply would change",
		UsageText: "invctl plan -f PATH [flags]",
		Description: describe("Compares the files with the live inventory. It never writes to a platform.",
			"invctl plan -f inventory/",
			"invctl plan -f inventory/ --var env=prod --prune --out prod.plan",
			"invctl plan -f inventory/ -o markdown --detailed-exitcode"),
		Flags: slices.Concat(fileFlags(), shapingFlags(), []cli.Flag{
			outputFlag("text", "json", "markdown", "dot"),
			textFlag(flagOut, "also save the plan to `FILE` for invctl apply, with any --allow and --max-delete flags given here"),
			switchFlag(flagDetailedExitcode, "exit with 2 if there are operations to run"),
			switchFlag(flagFailOnWarning, "exit with 1 if there are warnings or orphans (with 2 under --detailed-exitcode)"),
		}, consentFlags(), []cli.Flag{maxDeleteFlag(), maxUnavailableFlag(), requestTimeoutFlag(), verboseFlag()}),
		Before: noArguments,
		Action: runPlan,
	}
}

func runPlan(c *cli.Context) error {
	r, err := newRequest(c, engine.ConvergeMode)
	if err != nil {
		return err
	}
	var plan *engine.Plan
	err = withSession(c, r.files.Sites, func(ctx context.Context, session *engine.Session) (err error) {
		plan, err = r.plan(ctx, session)
		return unlessInterrupted(ctx, err)
	})
	if err != nil {
		return err
	}
	allowed := r.allowed(plan)
	if err := printPlan(c.String(flagOutput), plan, textOptions(os.Stdout, "apply", plan.Missing(allowed))); err != nil {
		return err
	}
	if path := c.String(flagOut); path != "" {
		saved := engine.SavedPlan{Files: r.files, Options: r.options, Consent: allowed, Plan: plan}
		if err := saved.Write(path); err != nil {
			return err
		}
		for _, site := range r.files.Sites {
			if _, has := safe.URL(site.Options.Text("url")); has {
				warn("the saved plan holds the password in the url of site %s: give it as password: {env: NAME} to keep it out", site.Name)
			}
		}
		note("Saved the plan. To run it: invctl apply %s", shellWord(path))
	}
	return planStatus(c, plan)
}

func printPlan(format string, plan *engine.Plan, options render.Options) error {
	switch format {
	case "json":
		return render.JSON(os.Stdout, plan)
	case "markdown":
		return render.Markdown(os.Stdout, plan, options)
	case "dot":
		return render.DOT(os.Stdout, plan)
	}
	return render.Text(os.Stdout, plan, options)
}

func planStatus(c *cli.Context, plan *engine.Plan) error {
	warned := c.Bool(flagFailOnWarning) && len(plan.Warnings)+len(plan.Orphans) > 0
	switch {
	case c.Bool(flagDetailedExitcode) && (warned || len(plan.Operations) > 0):
		return exitPending
	case warned:
		return fmt.Errorf("--%s: the plan has %s and %s", flagFailOnWarning,
			render.Count(len(plan.Warnings), "warning"), render.Count(len(plan.Orphans), "orphan"))
	}
	return nil
}
