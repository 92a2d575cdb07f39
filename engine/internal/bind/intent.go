package bind

import (
	"fmt"
	"slices"

	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/relation"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// nowhere stands for a reference that could not be resolved. No object has it, so it matches nothing.
var nowhere = spec.Ref{Kind: "?", ID: "?"}

// stated returns a top-level scalar or reference of a document, resolved, or nil.
func (r *resolver) stated(d *declaration, name string) any {
	ref, isRef := d.doc.Spec[name].(spec.Ref)
	if !isRef {
		return d.doc.Spec[name]
	}
	if value, ok := d.resolved[name]; ok {
		return value
	}
	set(&d.resolved, name, nil) // ends a circle of fields that narrow each other
	d.resolved[name] = r.mustResolve(d, name, d.doc.Kind.Field(name), ref)
	return d.resolved[name]
}

func (r *resolver) mustResolve(d *declaration, top string, field *spec.Field, ref spec.Ref) spec.Ref {
	resolved, err := r.resolve(d, field, ref)
	if err == nil {
		return resolved
	}
	class := invalid
	if isNotFound(err) {
		class = gone
	}
	// One wrong datacenter is not reported again for everything that is sought in it.
	if !slices.ContainsFunc(field.Within, func(name string) bool { return d.resolved[name] == any(nowhere) }) {
		r.matcher.fail(d, class, top, fieldError{top, err})
	}
	d.failed = true
	return nowhere
}

// resolveIntents works out what each document wants of its object.
func (r *resolver) resolveIntents() {
	for _, d := range r.matcher.declarations {
		d.intent.Values = make(spec.Values, len(d.doc.Spec))
		for i := range d.doc.Kind.Fields {
			field := &d.doc.Kind.Fields[i]
			if !counts(d.object, field) {
				r.resolveLapsed(d, field)
				continue
			}
			if d.doc.Spec.Has(field.Name) {
				d.intent.Values[field.Name] = r.resolveField(d, field)
			}
			if field.Type != spec.Children {
				r.resolveAbsent(d, field)
			}
		}
	}
	for _, d := range r.matcher.declarations {
		r.fillTaken(d)
	}
	r.resolveAbsentChildren()
}

// counts reports whether a declared field counts in this run. One that does not may name what has long gone.
func counts(o *Object, field *spec.Field) bool {
	switch {
	case o.IsNew():
		return true
	case field.Has(spec.CreateOnly), o.Doc.StatesNewest(field), o.OffLimits() != "":
		return false
	default: // only a create reads addresses
		return o.Doc.Ownership[field.Name] != spec.Initial || o.IsInterrupted() && len(o.Doc.Addresses(field.Name)) == 0
	}
}

func (r *resolver) resolveField(d *declaration, top *spec.Field) any {
	value := d.doc.Spec[top.Name]
	if _, isRef := value.(spec.Ref); isRef {
		return r.stated(d, top.Name)
	}
	return values.MapRefs(top, value, func(field *spec.Field, ref spec.Ref) any {
		if d.object.IsNew() || !field.Has(spec.CreateOnly) {
			return r.mustResolve(d, top.Name, field, ref)
		}
		resolved, err := r.resolve(d, field, ref)
		if err != nil {
			set(&d.intent.Unresolved, top.Name, err)
			return nowhere
		}
		return resolved
	})
}

// resolveLapsed resolves what is still of use in a field that no longer counts. Nothing in it is a fault.
func (r *resolver) resolveLapsed(d *declaration, top *spec.Field) {
	switch {
	case !d.doc.Spec.Has(top.Name):
	case top.IsLink():
		set(&d.intent.InitialLinks, top.Name, r.resolveSome(d, top))
	case top.Has(spec.CreateOnly) && d.object.Live.Values[top.Name] != nil:
		set(&d.intent.CreateOnly, top.Name, values.MapRefs(top, d.doc.Spec[top.Name], func(field *spec.Field, ref spec.Ref) any {
			resolved, _ := r.resolve(d, field, ref) // what is not found equals nothing
			return resolved
		}))
	}
}

// resolveSome returns those of a top-level field's references that can be resolved.
func (r *resolver) resolveSome(d *declaration, field *spec.Field) (found []spec.Ref) {
	for _, written := range relation.Linked(d.doc.Spec, field.Name) {
		if resolved, err := r.resolve(d, field, written); err == nil {
			found = append(found, resolved)
		}
	}
	return found
}

// resolveAbsent resolves what a document wants removed from a field. What no longer exists needs no removing.
func (r *resolver) resolveAbsent(d *declaration, top *spec.Field) {
	if len(d.doc.Absent[top.Name]) == 0 {
		return
	}
	var items []any
	for _, item := range d.doc.Absent[top.Name] {
		exists := true
		item = values.MapRefs(top, item, func(field *spec.Field, ref spec.Ref) any {
			found, err := r.resolve(d, field, ref)
			if exists = exists && err == nil; err != nil && !isNotFound(err) {
				r.matcher.fail(d, invalid, "absent."+top.Name, fieldError{"absent." + top.Name, err})
			}
			return found
		})
		if exists {
			items = append(items, item)
		}
	}
	set(&d.intent.Absent, top.Name, items)
}

func (r *resolver) resolveAbsentChildren() {
	for _, d := range r.matcher.declarations {
		for i := range d.doc.Kind.Fields {
			if field := &d.doc.Kind.Fields[i]; field.Type == spec.Children && !d.object.IsNew() {
				r.resolveAbsent(d, field)
			}
		}
	}
}

// resolveTemplates resolves the references through which new objects inherit parts.
func (r *resolver) resolveTemplates() {
	for _, d := range r.matcher.declarations {
		for i := range d.doc.Kind.Fields {
			if field := &d.doc.Kind.Fields[i]; field.Has(spec.CreateOnly) && d.doc.Kind.Inherit != nil && d.object.IsNew() {
				set(&d.intent.Values, field.Name, r.stated(d, field.Name))
			}
		}
	}
}

// resolveKeys resolves each document's links and top-level references, as far as they name keys in the files.
func (r *resolver) resolveKeys() {
	r.offline = true
	for _, d := range r.matcher.declarations {
		d.intent.Values = spec.Values{}
		for i := range d.doc.Kind.Fields {
			field := &d.doc.Kind.Fields[i]
			value, stated := d.doc.Spec[field.Name]
			if field.IsLink() {
				r.resolveAbsent(d, field)
			}
			if _, isRef := value.(spec.Ref); !stated || !isRef && !field.IsLink() {
				continue
			}
			switch found := r.resolveSome(d, field); {
			case field.Type == spec.Links:
				d.intent.Values[field.Name] = spec.ListOf(found)
			case len(found) == 1:
				d.intent.Values[field.Name] = found[0]
			case value == nil:
				d.intent.Values[field.Name] = nil
			}
			set(&d.resolved, field.Name, d.intent.Values[field.Name])
		}
	}
}

// fillTaken sets the fields that take their value from another object, as a pool's member takes its server's address.
func (r *resolver) fillTaken(d *declaration) {
	want := d.intent.Values
	for i := range d.doc.Kind.Fields {
		field := &d.doc.Kind.Fields[i]
		ref, stated := want[field.Name].(spec.Ref)
		if field.Take == nil || !stated || ref == nowhere {
			continue
		}
		from, into := field.Take.From, field.Take.Into
		switch giver := r.b.At(ref); {
		case d.doc.Spec.Has(into):
			r.matcher.fail(d, invalid, field.Name, fmt.Errorf("%s gives %s: state only one of them", field.Name, into))
		case giver.IsNew(), values.Empty(giver.Live.Values[from]) && giver.IsInterrupted():
			want[into] = spec.Unknown{}
		case values.Empty(giver.Live.Values[from]):
			r.matcher.fail(d, invalid, field.Name, fmt.Errorf("%s has no %s to give: state %s instead", giver, from, into))
		default:
			want[into] = giver.Live.Values[from]
		}
	}
}

// checkTrees finds the ancestors of each object that states its parent, and refuses a circle.
func (r *resolver) checkTrees() {
	for _, d := range r.matcher.declarations {
		parent := d.doc.Kind.Parent
		if _, stated := d.intent.Values[parent].(spec.Ref); !stated {
			continue
		}
		if d.intent.Ancestors = r.ancestors(d.object); slices.Contains(d.intent.Ancestors, d.object) {
			r.matcher.fail(d, invalid, parent, fmt.Errorf("it would lie inside itself: give it, or one of its parents, another %s", parent))
		}
	}
}

// ancestors lists the parents that an object ends up under, nearest first. A circle ends at the object itself.
func (r *resolver) ancestors(o *Object) []*Object {
	var chain []*Object
	for current := o; len(chain) < live.MaxDepth && current.Kind.Parent != ""; {
		parent, ok := r.fieldsOf(current)(current.Kind.Parent).(spec.Ref)
		if !ok {
			break
		}
		current = r.b.At(parent)
		if chain = append(chain, current); current == o {
			break
		}
	}
	return chain
}

// set stores a value in a map that is made only when it is needed, since most documents never need it.
func set[M ~map[string]V, V any](m *M, key string, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}
