package planner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/change"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

// Mode is the job that a plan does.
type Mode string

// The modes.
const (
	Converge Mode = ""        // make the platform agree with the files
	Delete   Mode = "delete"  // delete what the files declare
	Release  Mode = "release" // remove only its markers
)

// Options shape a plan.
type Options struct {
	Mode     Mode
	Prune    bool
	Adopt    bool
	Replace  []plan.Pattern
	Targets  []plan.Pattern
	Selector string // over metadata.labels, as in kubectl
	// Only narrows Delete and Release, and may name orphans.
	Only []plan.Pattern
	// Unowned lets Delete take objects that have no marker.
	Unowned bool
	// KeepReplaced leaves each replaced object as an orphan, which is stopped if it runs a guest.
	KeepReplaced bool
	// MaxUnavailable is how many VMs a run may have down for a restart or a replacement; 0 means 1.
	MaxUnavailable int

	created []plan.Pattern
}

// Undoing returns options that also delete the objects that the run to be undone has created.
func Undoing(options Options, created []plan.Pattern) Options {
	options.created = created
	return options
}

// job is the entry points of one mode. Nothing beyond jobFor asks which mode it is.
type job struct {
	bind   func(*spec.Files, []*live.Site) ([]*bind.Bindings, *diag.Report)
	change func(*bind.Bindings) (*change.Set, *diag.Report)
	// deletions is the part of change that chooses what to delete, so that those objects can be read whole first.
	deletions func(*bind.Bindings) (change.Deletions, *diag.Report)
	compares  bool // it needs the declared fields of the declared objects
	deletes   bool // it may delete objects other than children, so it needs every kind that could use them
}

func jobFor(options Options) job {
	selection := change.Selection{Only: options.Only, Unowned: options.Unowned}
	find := func(files *spec.Files, sites []*live.Site) ([]*bind.Bindings, *diag.Report) {
		byID := len(options.Only) > 0 && !slices.ContainsFunc(options.Only, func(p plan.Pattern) bool { return !plan.ByID(p) })
		return bind.Find(files, sites, bind.FindOptions{Unowned: options.Unowned, ByID: byID})
	}
	switch options.Mode {
	case Delete:
		return job{
			bind:      find,
			change:    func(b *bind.Bindings) (*change.Set, *diag.Report) { return change.Delete(b, selection) },
			deletions: func(b *bind.Bindings) (change.Deletions, *diag.Report) { return change.Selected(b, selection) },
			deletes:   true,
		}
	case Release:
		return job{
			bind:      find,
			change:    func(b *bind.Bindings) (*change.Set, *diag.Report) { return change.Release(b, selection) },
			deletions: func(*bind.Bindings) (change.Deletions, *diag.Report) { return nil, nil },
		}
	}
	return job{
		bind: func(files *spec.Files, sites []*live.Site) ([]*bind.Bindings, *diag.Report) {
			return bind.BindWithout(files, sites, options.Replace, options.created)
		},
		change: func(b *bind.Bindings) (*change.Set, *diag.Report) {
			return change.Converge(b, change.ConvergeOptions{Prune: options.Prune, Adopt: options.Adopt, KeepReplaced: options.KeepReplaced, Created: options.created})
		},
		deletions: func(b *bind.Bindings) (change.Deletions, *diag.Report) {
			return change.Unwanted(b, options.Prune, options.created...)
		},
		compares: true,
		deletes:  options.Prune || len(options.Replace)+len(options.created) > 0,
	}
}

// CheckOptions refuses options that do not go together, or that the files cannot support.
func CheckOptions(files *spec.Files, options Options) error {
	switch {
	case options.Prune && files.Inventory == "":
		return errors.New("--prune needs an Inventory document, which says whose objects to prune: add one to the files")
	case options.Prune && len(files.Documents) == 0:
		return errors.New("--prune refuses files with no document but the Inventory, as it would delete everything: check -f, or use invctl delete Kind/name")
	case options.Prune && len(files.BlankVarFiles) > 0:
		return &spec.Error{Position: spec.Position{File: files.BlankVarFiles[0], Line: 1, Column: 1},
			Message: "--prune refuses a variable file with nothing in it, since the defaults would then decide what is deleted: check the command that wrote it, or write {} in it"}
	case options.Prune && (len(options.Targets) > 0 || options.Selector != ""):
		return errors.New("--prune cannot be combined with --target or -l: run them one after the other")
	case options.Adopt && files.Inventory == "":
		return errors.New("--adopt needs an Inventory document, whose name becomes the owner: add one to the files")
	case options.KeepReplaced && len(options.Replace) == 0:
		return errors.New("--keep-replaced needs --replace: name the object to replace")
	case options.Mode == Release && files.Inventory == "":
		return errors.New("release needs the Inventory document that names the owner: add it to the files")
	case options.Mode != Converge && (options.Prune || options.Adopt || len(options.Replace) > 0):
		return fmt.Errorf("%s cannot be combined with --prune, --adopt or --replace", options.Mode)
	}
	for _, pattern := range options.Replace {
		if pattern.Name == "" {
			return fmt.Errorf("--replace %s names no object: write %s/name", pattern, pattern)
		}
	}
	_, err := plan.ParseSelector(options.Selector)
	return err
}
