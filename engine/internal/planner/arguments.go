package planner

import (
	"cmp"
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
		var named []*bind.Object
		for _, b := range sites {
			for _, o := range b.Declared {
				if namesDocument(pattern, o) {
					named = append(named, cmp.Or(o.Predecessor, o))
				}
			}
		}
		if len(named) == 0 {
			report.Fail(spec.Position{}, "%s matches nothing in this inventory: use the kind and metadata.name of a document, or the ID of its object", pattern)
		} else if plan.ByID(pattern) { // IDs repeat between servers
			refuseSeveral(pattern, named, report)
		}
	}
}

// namesDocument reports whether a pattern names a declared object by its key, or by the ID that the document has now.
func namesDocument(pattern plan.Pattern, o *bind.Object) bool {
	id := o.Ref.ID
	if o.Predecessor != nil {
		id = o.Predecessor.Ref.ID
	}
	return pattern.MatchesObject(o.Site, o.Doc.Backend, o.Ref.Kind, o.Doc.Name, id)
}

// checkNamesOne refuses an argument of delete or release that is meant for one object and names several.
// It reports whether the argument names any.
func checkNamesOne(sites []*bind.Bindings, pattern plan.Pattern, options Options, report *diag.Report) (found bool) {
	selector, _ := plan.ParseSelector(options.Selector) // CheckOptions has passed it
	var named []*bind.Object
	for _, b := range sites {
		for _, o := range b.Existing {
			if change.Names(pattern, b, o) {
				if found = true; selector == nil || o.Doc != nil && selector.Matches(o.Doc.Labels) {
					named = append(named, o)
				}
			}
		}
	}
	if plan.NamesOne(pattern) {
		refuseSeveral(pattern, named, report)
	}
	return found
}

// refuseSeveral refuses a pattern if the live objects that it names are not all one, and says how to name each.
func refuseSeveral(pattern plan.Pattern, objects []*bind.Object, report *diag.Report) {
	severalSites := slices.ContainsFunc(objects, func(o *bind.Object) bool { return o.Site != objects[0].Site })
	var choices []string
	seen := map[string]bool{}
	for _, o := range objects {
		if seen[o.Live.SharedID] {
			continue
		}
		seen[o.Live.SharedID] = o.Live.SharedID != ""
		argument := o.Argument()
		if severalSites {
			argument = o.Site + "/" + argument
		}
		choices = append(choices, fmt.Sprintf("%s (%s)", argument, cmp.Or(o.LiveName(), o.Label())))
	}
	if len(choices) > 1 {
		report.Fail(spec.Position{}, "%s names %d objects. Write the one that you mean: %s", pattern, len(choices), values.Enumerate(choices))
	}
}
