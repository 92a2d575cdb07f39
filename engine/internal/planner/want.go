package planner

import (
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// nowhere stands for a reference that could not be resolved. No object has it, so it matches nothing.
var nowhere = spec.Ref{Kind: "?", ID: "?"}

// stated returns a top-level scalar or reference of a document, resolved, or nil.
func (s *site) stated(d *declaration, name string) any {
	field := d.doc.Kind.Field(name)
	ref, isRef := d.doc.Spec[name].(spec.Ref)
	if !isRef {
		return d.doc.Spec[name]
	}
	if value, ok := d.resolved[name]; ok {
		return value
	}
	if d.resolved == nil {
		d.resolved = map[string]any{}
	}
	d.resolved[name] = nil // ends a circle of fields that narrow each other
	d.resolved[name] = s.mustResolve(d, name, field, ref)
	return d.resolved[name]
}

func (s *site) mustResolve(d *declaration, top string, field *spec.Field, ref spec.Ref) spec.Ref {
	resolved, err := s.resolve(d, field, ref)
	if err == nil {
		return resolved
	}
	// What is sought inside something that has gone has gone too, which is all that delete and release need to know.
	if (s.options.Mode == Converge || !isNotFound(err)) && !s.narrowedByFault(d, field) {
		s.fail(d.doc.At(top), "%s/%s: %s: %v", d.doc.Kind.Name, d.doc.Name, top, err)
	}
	d.failed = true
	return nowhere
}

// narrowedByFault keeps one wrong datacenter from being reported again for everything that is sought in it.
func (s *site) narrowedByFault(d *declaration, field *spec.Field) bool {
	for _, name := range field.Within {
		if d.resolved[name] == any(nowhere) {
			return true
		}
	}
	return false
}

// resolveAll works out what each document wants of its object.
func (s *site) resolveAll() {
	if s.options.Mode != Converge {
		return
	}
	for _, d := range s.declarations {
		d.want = make(spec.Values, len(d.doc.Spec))
		for i := range d.doc.Kind.Fields {
			if field := &d.doc.Kind.Fields[i]; d.doc.Spec.Has(field.Name) && applies(d, field) {
				d.want[field.Name] = s.resolveField(d, field)
			}
		}
	}
	for _, d := range s.declarations {
		s.fillTaken(d)
	}
}

// applies reports whether a declared field counts in this run. One that does not may name what has long gone.
func applies(d *declaration, field *spec.Field) bool {
	switch {
	case d.object.isNew():
		return true
	case field.Has(spec.CreateOnly), d.object.offLimits() != "":
		return false
	default:
		return d.doc.Ownership[field.Name] != spec.Initial || d.object.isInterrupted()
	}
}

func (s *site) resolveField(d *declaration, top *spec.Field) any {
	value := d.doc.Spec[top.Name]
	if _, isRef := value.(spec.Ref); isRef {
		return s.stated(d, top.Name)
	}
	return values.MapRefs(top, value, func(field *spec.Field, ref spec.Ref) any {
		if d.object.isNew() || !field.Has(spec.CreateOnly) {
			return s.mustResolve(d, top.Name, field, ref)
		}
		resolved, err := s.resolve(d, field, ref)
		if err != nil {
			if d.unresolved == nil {
				d.unresolved = map[string]error{}
			}
			d.unresolved[top.Name] = err
			return nowhere
		}
		return resolved
	})
}

// fillTaken sets the fields that take their value from another object.
func (s *site) fillTaken(d *declaration) {
	for i := range d.doc.Kind.Fields {
		field := &d.doc.Kind.Fields[i]
		ref, stated := d.want[field.Name].(spec.Ref)
		if field.Take == nil || !stated || ref == nowhere {
			continue
		}
		switch giver := s.at(ref); {
		case d.doc.Spec.Has(field.Take.Into):
			s.refuse(d.object, field.Name, "%s gives %s: state only one of them", field.Name, field.Take.Into)
		case giver.isNew():
			d.want[field.Take.Into] = spec.Unknown{}
		case values.Empty(giver.live.Values[field.Take.From]) && giver.isInterrupted():
			d.want[field.Take.Into] = spec.Unknown{}
		case values.Empty(giver.live.Values[field.Take.From]):
			s.refuse(d.object, field.Name, "%s has no %s to give: state %s instead", giver, field.Take.From, field.Take.Into)
		default:
			d.want[field.Take.Into] = giver.live.Values[field.Take.From]
		}
	}
}

// absent resolves what a document wants removed from a field. What no longer exists needs no removing.
func (s *site) absent(d *declaration, top *spec.Field) []any {
	var resolved []any
	for _, item := range d.doc.Absent[top.Name] {
		gone := false
		item = values.MapRefs(top, item, func(field *spec.Field, ref spec.Ref) any {
			found, err := s.resolve(d, field, ref)
			if gone = gone || err != nil; err != nil && !isNotFound(err) {
				s.refuse(d.object, "absent."+top.Name, "absent.%s: %v", top.Name, err)
			}
			return found
		})
		if !gone {
			resolved = append(resolved, item)
		}
	}
	return resolved
}

// checkTrees refuses parents that form a circle.
func (s *site) checkTrees() {
	for _, d := range s.declarations {
		if _, moves := d.want[d.doc.Kind.Parent].(spec.Ref); !moves {
			continue
		}
		for _, ancestor := range s.ancestors(d.object) {
			if ancestor == d.object {
				s.refuse(d.object, d.doc.Kind.Parent, "it would lie inside itself: give it, or one of its parents, another %s", d.doc.Kind.Parent)
			}
		}
	}
}

// ancestors lists the parents that an object ends up under, nearest first. A circle ends at the object itself.
func (s *site) ancestors(o *object) []*object {
	var chain []*object
	for current := o; len(chain) < live.MaxDepth && current.kind.Parent != ""; {
		parent, ok := s.fieldOf(current)(current.kind.Parent).(spec.Ref)
		if !ok {
			break
		}
		current = s.at(parent)
		if chain = append(chain, current); current == o {
			break
		}
	}
	return chain
}
