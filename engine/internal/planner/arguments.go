package planner

import (
	"fmt"
	"slices"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/change"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// checkArguments keeps a mistyped name from passing as "nothing to do", and one name from taking two objects.
func checkArguments(sites []*bind.Bindings, options Options, report *diag.Report) {
	matched := len(report.Errors) == 0 // or an object may only seem to be an orphan
	unused := slices.Concat(options.Replace, options.Targets)
	for _, pattern := range options.Only {
		if matched && !checkNamesOne(sites, pattern, options, report) {
			unused = append(unused, pattern)
		}
	}
	for _, pattern := range unused {
		declares := func(b *bind.Bindings) bool {
			return slices.ContainsFunc(b.Declared, func(o *bind.Object) bool { return namesDocument(pattern, o) })
		}
		if !slices.ContainsFunc(sites, declares) {
			report.Fail(spec.Position{}, "%s matches nothing in this inventory: use the kind and metadata.name of a document, or the ID of its object", pattern)
		}
	}
}

// namesDocument reports whether a pattern names a declared object by its key, or by the ID that the document has now.
func namesDocument(pattern plan.Pattern, o *bind.Object) bool {
	id := o.Ref.ID
	if o.Predecessor != nil {
		id = o.Predecessor.Ref.ID
	}
	return pattern.MatchesObject(o.Doc.Backend, o.Ref.Kind, o.Doc.Name, id)
}

// checkNamesOne refuses an argument of delete or release that is meant for one object and names several.
// It reports whether the argument names any.
func checkNamesOne(sites []*bind.Bindings, pattern plan.Pattern, options Options, report *diag.Report) (found bool) {
	selector, _ := parseSelector(options.Selector) // CheckOptions has passed it
	var named []string
	seen := map[string]bool{}
	for _, b := range sites {
		for _, o := range b.Existing {
			if !change.Names(pattern, b, o) {
				continue
			}
			found = true
			if selected := selector == nil || o.Doc != nil && selector.matches(o.Doc.Labels); selected && plan.NamesOne(pattern) && !seen[o.Live.SharedID] {
				named = append(named, fmt.Sprintf("%s (%s on site %s)", o.Argument(), o.Label(), o.Site))
				seen[o.Live.SharedID] = o.Live.SharedID != ""
			}
		}
	}
	if len(named) > 1 {
		report.Fail(spec.Position{}, "%s names %d objects: %s. Name the one that you mean by its ID or its key, whichever is its own, or narrow it with -l",
			pattern, len(named), values.Enumerate(named))
	}
	return found
}
