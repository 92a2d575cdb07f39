package order

import (
	"cmp"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/change"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// claimsFirst has a name, or anything else that one object at a time can hold, freed before it is taken. If "web" is
// renamed to "web-old" and a new "web" is made, the create waits for the rename. A name that stays taken is refused.
func claimsFirst(set *change.Set) (edges, *diag.Report) {
	n := &names{set: set, report: &diag.Report{}, taken: map[[2]string]*change.Object{}}
	for _, o := range set.Declared {
		if o.Kind.Unique && o.Kind.Field(spec.NameField) != nil && taking(o) != nil {
			n.order(o)
		}
	}
	for _, handover := range set.Handovers {
		strength := change.Needed
		if handover.IsName() {
			strength = change.ForName
		} else if handover.CanComeSooner() {
			strength = change.ForClaim
		} else if handover.Unenforced && set.Freeing(handover) != handover.From.Retire {
			strength = change.Preferred
		}
		n.edges.add(handover.To, set.Freeing(handover), strength)
	}
	return n.edges, n.report
}

// names orders the one claim that can always be given up, for a temporary name.
type names struct {
	set    *change.Set
	taken  map[[2]string]*change.Object // by kind, and by name and scope
	edges  edges
	report *diag.Report
}

// taking returns the step that gives an object its new values, or nil.
func taking(o *change.Object) *change.Step { return cmp.Or(o.Create, o.Update) }

// freeing returns the step after which an object no longer has its present values in those fields, or nil.
func freeing(holder *change.Object, fields []string) *change.Step {
	if values.Tuple(holder.Values(), fields) != values.Tuple(holder.Live.Values, fields) {
		return holder.Update
	}
	return holder.Delete
}

func (n *names) order(o *change.Object) {
	b, fields := n.set.Bindings, append([]string{spec.NameField}, o.Kind.Scope...)
	key, words := [2]string{o.Kind.Name, values.Tuple(o.Values(), fields)}, strings.Join(fields, ", ")
	if !o.IsNew() && key[1] == values.Tuple(o.Live.Values, fields) {
		return
	}
	if rival := n.taken[key]; rival != nil {
		n.report.Refuse(o, spec.NameField, "it would have the same %s as %s at %s", words, rival, rival.Position(""))
	}
	n.taken[key] = o
	for _, holder := range b.Like(o.Kind, o.Values(), fields) {
		if frees := freeing(n.set.Of(holder), fields); frees != nil {
			n.edges.add(taking(o), frees, change.ForName)
		} else {
			n.report.Refuse(o, spec.NameField, "%s already has that %s, and stays: choose another, or remove that object first%s",
				b.Describe(holder), words, change.PruneAdvice(n.set.Of(holder)))
		}
	}
	if o.IsNew() {
		n.orderPartlyStated(o, fields)
	}
}

// orderPartlyStated covers a create that leaves part of its scope to the platform, as with an owner.
func (n *names) orderPartlyStated(o *change.Object, fields []string) {
	stated := slices.DeleteFunc(slices.Clone(fields), func(name string) bool { return name != o.Kind.Parent && !o.Values().Has(name) })
	if len(stated) < len(fields) {
		for _, holder := range n.set.Bindings.Like(o.Kind, o.Values(), stated) {
			n.edges.add(o.Create, freeing(n.set.Of(holder), fields), change.ForName)
		}
	}
}
