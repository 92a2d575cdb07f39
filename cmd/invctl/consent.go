package main

import (
	"bufio"
	"cmp"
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

// consent is what the flags allow.
type consent struct {
	restart, dataLoss allowance
	maxDelete         int
}

// allowance is the patterns of one flag.
type allowance struct {
	globs      []string         // over Kind/name, as the engine takes them
	ofPlatform []engine.Pattern // those that name a backend or a site, which a glob cannot
}

func parseConsent(c *cli.Context, sites []spec.Site) (consent, error) {
	restart, restartErr := parseAllowance(flagAllowRestart, c.StringSlice(flagAllowRestart), sites)
	dataLoss, dataLossErr := parseAllowance(flagAllowDataLoss, c.StringSlice(flagAllowDataLoss), sites)
	return consent{restart, dataLoss, c.Int(flagMaxDelete)}, errors.Join(restartErr, dataLossErr)
}

func parseAllowance(flag string, texts []string, sites []spec.Site) (allowance, error) {
	var a allowance
	var errs []error
	for _, text := range texts {
		if kind, _, _ := strings.Cut(text, "/"); strings.ContainsAny(kind, "*?") {
			a.globs = append(a.globs, text)
			continue
		}
		switch pattern, err := parsePattern(text, sites); {
		case err != nil:
			errs = append(errs, fmt.Errorf("--%s takes Kind/name or '*': %w", flag, err))
		case pattern.Backend != "":
			a.ofPlatform = append(a.ofPlatform, pattern)
		default:
			a.globs = append(a.globs, pattern.Kind+"/"+cmp.Or(pattern.Name, "*"))
		}
	}
	return a, errors.Join(errs...)
}

func (c consent) on(plan *engine.Plan) engine.Consent {
	return engine.Consent{Restart: c.restart.on(plan), DataLoss: c.dataLoss.on(plan), MaxDelete: c.maxDelete}
}

var quoteGlob = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`)

// on spells out the patterns that name a backend or a site, but for a Kind/name that would also cover another object.
func (a allowance) on(plan *engine.Plan) []string {
	backendOf := map[string]string{}
	for _, site := range plan.Sites {
		backendOf[site.Name] = site.Backend
	}
	var named []string
	uncovered := map[string]bool{}
	for _, op := range plan.Operations {
		if op.Effect == spec.Live {
			continue
		}
		glob := quoteGlob.Replace(op.Subject())
		if slices.ContainsFunc(a.ofPlatform, func(p engine.Pattern) bool {
			return p.MatchesObject(op.Site, backendOf[op.Site], op.Kind, op.Name, op.LiveID)
		}) {
			named = append(named, glob)
		} else {
			uncovered[glob] = true
		}
	}
	return slices.Concat(a.globs, slices.DeleteFunc(named, func(glob string) bool { return uncovered[glob] }))
}

// canAsk reports whether there is a terminal to show a question on and to read its answer from.
func canAsk(c *cli.Context) bool {
	return isTerminal(os.Stdin) && isTerminal(os.Stderr) && !slices.Contains(c.StringSlice(flagFilename), "-")
}

// approve returns the consent to run a plan with, which a yes at the terminal widens to all that the question named.
func approve(ctx context.Context, c *cli.Context, r *request, plan *engine.Plan) (engine.Consent, error) {
	allowed := r.allowed(plan)
	missing := plan.Missing(allowed)
	switch {
	case c.Bool(flagYes) || r.saved != nil:
		return allowed, lacking(render.Flags(missing))
	case !canAsk(c):
		return allowed, fmt.Errorf("%w, as there is no terminal to ask at", lacking(append(render.Flags(missing), "--yes")))
	case missing.MaxDelete > 0:
		return allowed, lacking(engine.Consent{MaxDelete: missing.MaxDelete}.Flags())
	}
	if c.String(flagOutput) != "text" || !isTerminal(os.Stdout) { // the plan went where nobody is looking
		if err := render.Text(os.Stderr, plan, render.Options{Palette: paletteFor(os.Stderr)}); err != nil {
			return allowed, err
		}
	}
	render.Question(os.Stderr, plan, paletteFor(os.Stderr))
	allowed.Restart = append(allowed.Restart, missing.Restart...)
	allowed.DataLoss = append(allowed.DataLoss, missing.DataLoss...)
	return allowed, awaitYes(ctx)
}

// confirm asks a question that needs no further consent, unless --yes answers it.
func confirm(ctx context.Context, c *cli.Context, question string) error {
	switch {
	case c.Bool(flagYes):
		return nil
	case !canAsk(c):
		return errors.New("nothing was changed: this needs --yes, as there is no terminal to ask at")
	}
	fmt.Fprintf(os.Stderr, "%s Type yes to go ahead: ", question)
	return unlessInterrupted(ctx, awaitYes(ctx))
}

func lacking(flags []string) error {
	if len(flags) == 0 {
		return nil
	}
	return errors.New("nothing was changed: this plan needs " + strings.Join(flags, " "))
}

func awaitYes(ctx context.Context) error {
	answers := make(chan string, 1)
	go func() {
		line, err := bufio.NewReader(os.Stdin).ReadString('\n')
		if err != nil { // Ctrl-D leaves the cursor on the question's line
			fmt.Fprintln(os.Stderr)
		}
		answers <- strings.TrimSpace(line)
	}()
	select {
	case <-ctx.Done():
		fmt.Fprintln(os.Stderr)
		return ctx.Err()
	case answer := <-answers:
		if !strings.EqualFold(answer, "yes") {
			return errors.New("nothing was changed: the answer was not yes")
		}
		return nil
	}
}
