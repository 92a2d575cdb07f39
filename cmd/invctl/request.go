package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// request is all that a command line asks to be planned. Making one opens no connection.
type request struct {
	files   *spec.Files
	options engine.Options
	consent consent
	saved   *engine.SavedPlan // what the plan must equal, if it comes from a file
	undo    *engine.Undo      // the run that it takes back, if it does
}

func inputOf(c *cli.Context) (spec.Input, error) {
	if !c.IsSet(flagFilename) {
		return spec.Input{}, fmt.Errorf("no files: name them with -f PATH, or see %s --help", c.Command.HelpName)
	}
	return spec.Input{Paths: c.StringSlice(flagFilename), Stdin: os.Stdin, Exclude: c.StringSlice(flagExclude),
		VarFiles: c.StringSlice(flagVarFile), Vars: c.StringSlice(flagVar)}, nil
}

func loadFiles(c *cli.Context) (*spec.Files, error) {
	in, err := inputOf(c)
	if err != nil {
		return nil, err
	}
	files, err := spec.Load(in, allSchemas())
	if err == nil && files.Inventory == "" && len(files.Documents) == 0 { // as a failed generator leaves: it must not pass for "no changes"
		return nil, fmt.Errorf("-f %s declares nothing: check the path, or the command that wrote it", strings.Join(in.Paths, " -f "))
	}
	if err == nil {
		showWarnings(files)
	}
	return files, err
}

// showWarnings prints those that have come up since it last did.
func showWarnings(files *spec.Files) {
	for _, warning := range files.Warnings {
		warn("%v", warning)
	}
	files.Warnings = nil
}

func newRequest(c *cli.Context, mode engine.Mode) (*request, error) {
	files, err := loadFiles(c)
	if err != nil {
		return nil, err
	}
	if len(files.Sites) == 0 {
		warn("the files use no site, so no orphan can be found: name one in the Inventory, as in sites: {vsphere: {backend: vsphere}}")
	}
	replace, replaceErr := parsePatterns(c.StringSlice(flagReplace), files.Sites)
	targets, targetErr := parsePatterns(c.StringSlice(flagTarget), files.Sites)
	only, onlyErr := parsePatterns(c.Args().Slice(), files.Sites)
	r := &request{files: files, options: engine.Options{
		Mode: mode, Prune: c.Bool(flagPrune), Adopt: c.Bool(flagAdopt), Unowned: c.Bool(flagUnowned),
		Replace: replace, Targets: targets, Only: only, Selector: c.String(flagSelector),
		KeepReplaced: c.Bool(flagKeepReplaced), MaxUnavailable: c.Int(flagMaxUnavailable),
	}}
	if err := errors.Join(replaceErr, targetErr, onlyErr, r.complete(c)); err != nil {
		return nil, err
	}
	return r, nil
}

// complete reads the consents and the secrets, and reports all that is wrong with the request.
func (r *request) complete(c *cli.Context) (err error) {
	defer showWarnings(r.files)
	r.consent, err = parseConsent(c, r.files.Sites)
	return errors.Join(err, engine.Validate(r.files, allSchemas(), r.options), r.files.ReadSecrets(os.Getenv))
}

func parsePatterns(texts []string, sites []spec.Site) ([]engine.Pattern, error) {
	var patterns []engine.Pattern
	var errs []error
	for _, text := range texts {
		if pattern, err := parsePattern(text, sites); err != nil {
			errs = append(errs, err)
		} else {
			patterns = append(patterns, pattern)
		}
	}
	return patterns, errors.Join(errs...)
}

func parsePattern(text string, sites []spec.Site) (engine.Pattern, error) {
	return engine.ParseSitePattern(text, schemasOf(sites), sites)
}

func (r *request) plan(ctx context.Context, session *engine.Session) (*engine.Plan, error) {
	if r.saved != nil {
		return r.saved.Replan(ctx, session)
	}
	if r.undo != nil {
		return r.undo.Plan(ctx, session, r.options)
	}
	snapshot, err := session.Read(ctx, r.files, r.options)
	if err != nil {
		return nil, err
	}
	return engine.NewPlan(r.files, snapshot, r.options)
}

// allowed returns the consent that the flags, and those of a saved plan, give to a plan.
func (r *request) allowed(plan *engine.Plan) engine.Consent {
	allowed := r.consent.on(plan)
	if r.saved != nil {
		allowed.Restart = append(allowed.Restart, r.saved.Consent.Restart...)
		allowed.DataLoss = append(allowed.DataLoss, r.saved.Consent.DataLoss...)
		if allowed.MaxDelete == 0 {
			allowed.MaxDelete = r.saved.Consent.MaxDelete
		}
	}
	return allowed
}
