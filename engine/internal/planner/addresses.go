package planner

import (
	"slices"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/change"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/order"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// addressUse is one addressOf in a template of a document.
type addressUse struct {
	user, source *bind.Object
	field, text  string
}

// findAddresses returns the documents that one's templates name with addressOf.
func (x *documentIndex) findAddresses(o *bind.Object, parse func(string) (plan.Pattern, error), report *diag.Report) (uses []addressUse) {
	for i := range o.Kind.Fields {
		field := o.Kind.Fields[i].Name
		for _, text := range o.Doc.Addresses(field) {
			pattern, err := parse(text)
			if err != nil {
				report.Refuse(o, field, "addressOf: %v", err)
				continue
			}
			switch named := x.find(pattern); {
			case !plan.NamesOne(pattern) || plan.ByID(pattern) || len(named) == 0:
				report.Refuse(o, field, "addressOf: %s is not one document: use the kind and metadata.name of a document in these files that no when leaves out", pattern)
			case len(named) > 1:
				report.Refuse(o, field, "addressOf: several sites have %s: write %s/%[1]s", pattern, named[0].Site)
			case named[0] == o:
				report.Refuse(o, field, "addressOf: an object cannot be given its own address, since it has none before it is made. Compute a fixed address in let")
			case !values.HasAddress(named[0].Kind):
				report.Refuse(o, field, "addressOf: a %s has no address", named[0].Kind.Name)
			default:
				uses = append(uses, addressUse{o, named[0], field, text})
			}
		}
	}
	return uses
}

// planAddresses tells each create where its addresses come from, and returns the steps that it needs for them.
func planAddresses(uses []addressUse, sets []*change.Set, report *diag.Report) order.Needs {
	needs, givers := order.Needs{}, map[*change.Object][]*change.Step{}
	setOf := func(o *bind.Object) *change.Set {
		return sets[slices.IndexFunc(sets, func(set *change.Set) bool { return set.Bindings.Site.Name == o.Site })]
	}
	for _, use := range uses {
		create, source := setOf(use.user).Of(use.user).Create, setOf(use.source).Of(use.source)
		if create == nil {
			continue
		}
		if guest := source.Kind.Guest; guest != nil && slices.Contains(guest.Waits, spec.WaitAddress) && !source.WillRun() {
			report.Refuse(use.user, use.field, "addressOf: %s will not be running, so it reports no address: state %s: %s there", source, guest.Power, guest.Running)
		}
		task := create.Work.Task.(*plan.CreateTask)
		task.Addresses = append(task.Addresses, plan.AddressSource{Text: use.text, Site: source.Site, Kind: source.Kind, Object: source.Ref})
		if _, known := givers[source]; !known {
			givers[source] = stepsThatGiveAddress(setOf(use.source), source)
		}
		needs[create] = append(needs[create], givers[source]...)
	}
	return needs
}

// stepsThatGiveAddress are an object's own, and those of the floating IPs that lead to it, whose address comes first.
func stepsThatGiveAddress(set *change.Set, source *change.Object) []*change.Step {
	steps := []*change.Step{source.Create, source.Update}
	for _, other := range set.Declared {
		if guest := source.Kind.Guest; guest != nil && slices.Contains(guest.ReachedThrough, other.Kind.Name) {
			values.EachReference(other.Kind, other.Values(), func(_, _ *spec.Field, ref spec.Ref) {
				if ref == source.Ref || values.HasAddress(set.Bindings.Schema.Kind(ref.Kind)) && refersTo(source, ref) { // as to its port
					steps = append(steps, other.Create, other.Update)
				}
			})
		}
	}
	return slices.DeleteFunc(steps, func(st *change.Step) bool { return st == nil })
}

func refersTo(o *change.Object, target spec.Ref) (refers bool) {
	values.EachReference(o.Kind, o.Values(), func(_, _ *spec.Field, ref spec.Ref) { refers = refers || ref == target })
	return refers
}
