// Package planner computes a plan from documents and a live inventory. It has no context, clock or I/O.
//
// Each site goes through the same stages: match documents to objects, resolve references, choose what is deleted,
// compare fields, compare links, check what blocks a delete, and order the operations. A stage reports all of its
// faults together, and the next one runs only on a sound result.
package planner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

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
}

// run is what the sites of one plan share.
type run struct {
	files    *spec.Files
	options  Options
	plan     *plan.Plan
	problems []*spec.Error
	used     map[plan.Pattern]bool
}

// New plans. Its error lists every fault found.
func New(files *spec.Files, sites []*live.Site, options Options) (*plan.Plan, error) {
	if err := CheckOptions(files, options); err != nil {
		return nil, err
	}
	r := newRun(files, options)
	var steps []*step
	planned := make([]*site, len(sites))
	for i, inventory := range sites {
		r.plan.Sites = append(r.plan.Sites, plan.Site{Name: inventory.Name, Backend: inventory.Schema.Name,
			Endpoint: inventory.Endpoint.Address, EndpointID: inventory.Endpoint.ID})
		planned[i] = newSite(r, inventory)
		planned[i].sound = planned[i].stage(planned[i].matchAll, planned[i].resolveAll)
	}
	noteSharedObjects(planned)
	r.checkKeysNameOne(planned)
	for _, s := range planned {
		steps = append(steps, s.planSteps()...)
	}
	checkTwins(planned)
	checkExchangedSites(planned)
	if len(r.problems) == 0 { // a stage that did not run has matched no orphan
		r.checkPatternsUsed(options.Only)
	}
	targeted := r.targeted(planned)
	r.checkPatternsUsed(slices.Concat(options.Replace, options.Targets))
	if err := r.err(); err != nil {
		return nil, err
	}
	r.plan.Operations = number(r.filter(steps, targeted))
	slices.SortStableFunc(r.plan.Warnings, func(a, b plan.Warning) int {
		return cmp.Or(strings.Compare(a.Site, b.Site), strings.Compare(a.Kind, b.Kind), strings.Compare(a.Name, b.Name))
	})
	return r.plan, nil
}

func newRun(files *spec.Files, options Options) *run {
	return &run{files: files, options: options, used: map[plan.Pattern]bool{}, plan: &plan.Plan{
		FormatVersion: plan.FormatVersion, Inventory: files.Inventory,
		Sites: []plan.Site{}, Warnings: []plan.Warning{}, Orphans: []plan.Object{}, Copies: []plan.Object{},
	}}
}

func (s *site) planSteps() []*step {
	if !s.sound || !s.stage(s.checkTrees, s.chooseDeletes, s.planObjects, s.planLinks, s.planDeletes, s.planReleases) ||
		!s.stage(s.orderNames, s.orderReferences, s.orderNeeds, s.orderLinks) || !s.stage(s.breakCycles) {
		return nil
	}
	s.warnOfUnread()
	s.reportBystanders()
	s.assignLocks()
	return s.steps
}

func (s *site) stage(parts ...func()) bool {
	before := len(s.problems)
	for _, part := range parts {
		part()
	}
	return len(s.problems) == before
}

// CheckOptions refuses options that do not go together, or that the files cannot support.
func CheckOptions(files *spec.Files, options Options) error {
	switch {
	case options.Prune && files.Inventory == "":
		return errors.New("--prune needs an Inventory document, which says whose objects to prune: add one to the files")
	case options.Prune && len(files.Documents) == 0:
		return errors.New("--prune refuses files with no document but the Inventory, as it would delete everything: check -f, or use invctl delete Kind/name")
	case options.Prune && (len(options.Targets) > 0 || options.Selector != ""):
		return errors.New("--prune cannot be combined with --target or -l: run them one after the other")
	case options.Adopt && files.Inventory == "":
		return errors.New("--adopt needs an Inventory document, whose name becomes the owner: add one to the files")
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
	_, err := parseSelector(options.Selector)
	return err
}

// selects reports whether any of the patterns names an object, and remembers those that do.
func (r *run) selects(patterns []plan.Pattern, backend, kind, key, id string) bool {
	selected := false
	for _, pattern := range patterns {
		if pattern.MatchesObject(backend, kind, key, id) {
			selected, r.used[pattern] = true, true
		}
	}
	return selected
}

// checkPatternsUsed keeps a mistyped name from passing as "nothing to do".
func (r *run) checkPatternsUsed(patterns []plan.Pattern) {
	for _, pattern := range patterns {
		declared := r.used[pattern] || slices.ContainsFunc(r.files.Documents, func(doc *spec.Document) bool {
			return pattern.Matches(doc.Backend, doc.Kind.Name, doc.Name)
		})
		if !declared {
			r.fail(spec.Position{}, "%s matches nothing in this inventory: use the kind and metadata.name of a document, or the ID of its object", pattern)
		}
	}
}

func (r *run) fail(at spec.Position, format string, args ...any) {
	r.problems = append(r.problems, &spec.Error{Position: at, Message: fmt.Sprintf(format, args...)})
}

func (r *run) err() error {
	slices.SortStableFunc(r.problems, func(a, b *spec.Error) int {
		return cmp.Or(strings.Compare(a.Position.File, b.Position.File), a.Position.Line-b.Position.Line, a.Position.Column-b.Position.Column)
	})
	all := &multierror.Error{ErrorFormat: plan.OnePerLine}
	seen := map[spec.Error]bool{}
	for _, problem := range r.problems {
		if !seen[*problem] {
			seen[*problem] = true
			all = multierror.Append(all, problem)
		}
	}
	return all.ErrorOrNil()
}
