package drift

import (
	"slices"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/change"
	"github.com/invctl/invctl/engine/internal/relation"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// links has, for each end, the other ends of its live links, and of those among them that its document should state.
type links struct{ live, unasked map[relation.End][]spec.Ref }

func newLinks(b *bind.Draft) links {
	l := links{map[relation.End][]spec.Ref{}, map[relation.End][]spec.Ref{}}
	for _, link := range relation.NewTable(b.Schema).Live(b.Site.Objects()) {
		for _, end := range link.Ends() {
			l.live[end] = append(l.live[end], link.Opposite(end.Object))
		}
	}
	if !b.IsSound() { // a later round gets here, once the references that lead nowhere are gone
		return l
	}
	stated := map[relation.Link]bool{} // one end is enough
	for _, u := range change.UnaskedLinks(b.Bindings) {
		if !stated[u.Link] && u.At.Field.Type == spec.Links && b.At(u.At.Object).Intent.Values.Has(u.At.Field.Name) {
			stated[u.Link], l.unasked[u.At] = true, append(l.unasked[u.At], u.Opposite(u.At.Object))
		}
	}
	return l
}

func (f *finder) compareLinks(all links) {
	for field := range relation.Fields(f.o.Kind) {
		end, element := relation.End{Object: f.o.Ref, Field: field}, field.Element()
		live := all.live[end]
		if f.o.Doc.Ownership[field.Name] == spec.Initial || field.Has(spec.CreateOnly) {
			continue
		}
		var backAgain []spec.Ref
		for i, written := range f.o.Doc.Absent[field.Name] {
			if other := f.Lookup(f.o, field, written).(spec.Ref); slices.Contains(live, other) {
				f.remove(inAbsent(field).item(i))
				backAgain = append(backAgain, other)
			}
		}
		if field.Type == spec.Link {
			f.compareGroup(field, live)
			continue
		}
		for i, other := range f.o.Intent.Values.Refs(field.Name) {
			if !values.Pending(other) && !slices.Contains(live, other) {
				f.remove(inSpec(field).item(i))
			}
		}
		for _, other := range all.unasked[end] {
			if slices.Contains(live, other) && !slices.Contains(backAgain, other) { // the next round knows whether it must be stated
				f.write(spec.Append, inSpec(field), &element, other)
			}
		}
	}
}

func (f *finder) compareGroup(field *spec.Field, live []spec.Ref) {
	switch want := f.o.Intent.Values[field.Name]; {
	case !f.o.Intent.Values.Has(field.Name):
	case len(live) == 0 && want != nil:
		f.clear(inSpec(field), field)
	case len(live) > 0 && want != live[0]:
		f.write(spec.Set, inSpec(field), field, live[0])
	}
}
