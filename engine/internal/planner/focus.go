package planner

import (
	"fmt"
	"slices"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/change"
	"github.com/invctl/invctl/engine/internal/plan"
)

// focus is the documents that --target and -l choose. It is nil if neither is given.
type focus struct {
	chosen map[identity]bool
	// idleSelector is the text of -l, if that matches no document.
	idleSelector string
}

type identity struct{ site, kind, name string }

func newFocus(sites []*bind.Bindings, options Options) *focus {
	if len(options.Targets) == 0 && options.Selector == "" {
		return nil
	}
	selector, _ := plan.ParseSelector(options.Selector) // CheckOptions has passed it
	f := &focus{chosen: map[identity]bool{}, idleSelector: options.Selector}
	for _, b := range sites {
		for _, o := range b.Declared {
			if selector.Matches(o.Doc.Labels) {
				f.idleSelector = ""
				f.chosen[identity{o.Site, o.Ref.Kind, o.Label()}] = len(options.Targets) == 0 ||
					slices.ContainsFunc(options.Targets, func(pattern plan.Pattern) bool { return namesDocument(pattern, o) })
			}
		}
	}
	return f
}

func (f *focus) has(o *bind.Object) bool {
	return o != nil && o.Doc != nil && f.chosen[identity{o.Site, o.Ref.Kind, o.Label()}]
}

// steps returns the test of which steps are wanted, or nil if all are.
func (f *focus) steps() func(*change.Step) bool {
	if f == nil {
		return nil
	}
	chosen := func(st *change.Step) bool {
		return f.has(st.Object.Object) || f.has(st.Object.DeletedBy) || st.GroupObject != nil && f.has(st.GroupObject.Object)
	}
	return func(st *change.Step) bool { return chosen(st) || slices.ContainsFunc(st.NeededBy, chosen) }
}

// narrow takes out what a plan reports about other objects.
func (f *focus) narrow(p *plan.Plan) {
	if f == nil {
		return
	}
	p.Orphans, p.Copies = []plan.Object{}, []plan.Object{}
	p.Warnings = slices.DeleteFunc(p.Warnings, func(w plan.Warning) bool { return w.Name != "" && !f.chosen[identity{w.Site, w.Kind, w.Name}] })
	if f.idleSelector != "" {
		p.Warnings = append(p.Warnings, plan.Warning{Message: fmt.Sprintf("no document has metadata.labels that match -l %q", f.idleSelector)})
	}
}
