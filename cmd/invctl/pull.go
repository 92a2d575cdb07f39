package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/invctl/invctl/cmd/invctl/internal/render"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

func pullCommand() *cli.Command {
	return &cli.Command{
		Name:      "pull",
		Usage:     "rewrite the files to accept what was changed on the platform",
		UsageText: "invctl pull -f PATH [Kind/name ...] [flags]",
		Description: describe("Rewrites each declared value that differs from the platform, and nothing else in the file. It shows the diff and asks.\n"+
			"An edit that you have not applied yet counts as a difference too. It never writes to a platform.",
			"invctl pull -f inventory/ --dry-run",
			"invctl pull -f inventory/ vm/web-1"),
		Flags: slices.Concat(fileFlags(), []cli.Flag{switchFlag(flagYes, "do not ask", "y"), switchFlag(flagDryRun, "show the diff and stop"),
			requestTimeoutFlag(), verboseFlag()}),
		Action: runPull,
	}
}

func runPull(c *cli.Context) error {
	in, err := inputOf(c)
	if err != nil {
		return err
	}
	revision, err := spec.NewRevision(in, allSchemas(), os.Getenv)
	if err != nil {
		return err
	}
	showWarnings(revision.Files)
	only, err := parsePatterns(c.Args().Slice(), revision.Files.Sites)
	if err = errors.Join(err, engine.Validate(revision.Files, allSchemas(), engine.Options{})); err != nil {
		return err
	}
	return withSession(c, revision.Files.Sites, func(ctx context.Context, session *engine.Session) error {
		snapshot, err := session.Read(ctx, revision.Files, engine.Options{})
		if err = unlessInterrupted(ctx, err); err != nil {
			return err
		}
		if err := engine.CheckPull(revision.Files, snapshot, only); err != nil {
			return err
		}
		refused := removeGone(ctx, c, revision, engine.Gone(revision.Files, snapshot, only))
		refused = append(refused, engine.Pull(revision, snapshot, only)...)
		changes := revision.Changes()
		if err := render.FileChanges(os.Stdout, changes, paletteFor(os.Stdout)); err != nil {
			return err
		}
		for _, refusal := range refused {
			doc := refusal.Document
			note("Did not rewrite %s (%s): %s.", strings.TrimPrefix(refusal.Where()+" of ", " of ")+doc.Kind.Name+"/"+doc.Name, doc.Position, refusal.Reason)
		}
		noteWhatRemains(ctx, session, revision.Files, only)
		if len(changes) == 0 {
			note("No file needs to change.")
		}
		if len(changes) == 0 || c.Bool(flagDryRun) {
			return nil
		}
		if err := confirm(ctx, c, fmt.Sprintf("Write %s?", render.Count(len(changes), "file"))); err != nil {
			return err
		}
		if err = revision.Write(); err == nil {
			note("Wrote %s.", render.Count(len(changes), "file"))
		}
		return err
	})
}

// removeGone offers, at a terminal, to remove the documents whose pinned objects have gone. Elsewhere they are part of the diff.
func removeGone(ctx context.Context, c *cli.Context, revision *spec.Revision, gone []spec.Amendment) []spec.Refusal {
	for _, a := range gone {
		note("%s/%s (%s) is pinned to id %s, which has gone.", a.Document.Kind.Name, a.Document.Name, a.Document.Position, a.Document.ID)
	}
	if len(gone) == 0 || canAsk(c) && !c.Bool(flagDryRun) && confirm(ctx, c, fmt.Sprintf("Remove %s?", render.Count(len(gone), "document"))) != nil {
		return nil
	}
	return revision.Amend(gone)
}

// noteWhatRemains asks the planner, so that nothing that still differs goes unsaid.
func noteWhatRemains(ctx context.Context, session *engine.Session, files *spec.Files, only []engine.Pattern) {
	plan, err := (&request{files: files}).plan(ctx, session)
	if err != nil {
		for line := range strings.Lines(err.Error()) {
			note("A plan would still fail: %s", strings.TrimSpace(line))
		}
		return
	}
	for i := range plan.Operations {
		op := &plan.Operations[i]
		if len(only) > 0 && !slices.ContainsFunc(only, func(p engine.Pattern) bool { return p.MatchesObject(op.Site, p.Backend, op.Kind, op.Name, op.LiveID) }) {
			continue
		}
		var fields []string
		for _, change := range op.Changes {
			fields = append(fields, change.Field)
		}
		if op.Action != engine.Update || len(fields) == 0 {
			note("A plan would still %s.", render.Operation(plan, op))
		} else {
			note("A plan would still %s: %s.", render.Operation(plan, op), strings.Join(fields, ", "))
		}
	}
}
