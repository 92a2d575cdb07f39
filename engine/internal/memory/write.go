package memory

import (
	"cmp"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

func (p *Platform) carryOut(call backends.Call) (id string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	record := Record{Call: call, Name: call.Values.Text(spec.NameField)}
	kind, object := p.schema.Kind(call.Live.Kind), p.objects[RefTo(call.Live)]
	switch {
	case kind == nil || kind.ReferenceOnly:
		err = refuse("kind %q cannot be written", call.Live.Kind)
	case call.Action == backends.Create:
		id, err = p.create(kind, call)
	case object == nil:
		err = refuse("there is no %s %q", kind.Name, call.Live.ID)
	default:
		record.Name = object.Values.Text(spec.NameField)
		err = p.write(kind, object, call)
	}
	record.ID, record.Err = cmp.Or(id, call.Live.ID), err
	p.calls = append(p.calls, record)
	return id, err
}

func (p *Platform) write(kind *spec.Kind, object *backends.Object, call backends.Call) error {
	if object.External || call.Live.Partial {
		return refuse("%s %s lies outside the site, or was not read whole", kind.Name, object.ID)
	}
	switch call.Action {
	case backends.Update:
		return p.update(kind, object, call)
	case backends.Link, backends.Unlink:
		return p.relink(kind, object, call)
	case backends.Mark:
		err := checkMarker(kind, call.Marker)
		if object.Builtin {
			err = refuse("a built-in object takes no marker")
		}
		if err == nil {
			object.Marker, object.Versions = call.Marker, call.Versions
		}
		return err
	case backends.Delete:
		return p.delete(object)
	}
	return refuse("unknown action %q", call.Action)
}

func checkMarker(kind *spec.Kind, marker string) error {
	if len(marker) > kind.MarkerLimit || strings.ContainsFunc(marker, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"',/`, r) }) {
		return refuse("a %s cannot hold the marker %q", kind.Name, marker)
	}
	return nil
}

func (p *Platform) create(kind *spec.Kind, call backends.Call) (string, error) {
	object := &backends.Object{Kind: kind.Name, Values: tidyAll(call.Values)}
	if err := cmp.Or(checkMarker(kind, call.Marker), p.checkSent(kind, call.Values, nil), checkLinksSuffice(kind, object.Values)); err != nil {
		return "", err
	}
	if !slices.Contains(p.MarkLater, kind.Name) {
		object.Marker = call.Marker
	}
	var given []link
	for i := range kind.Fields {
		field := &kind.Fields[i]
		switch value := object.Values[field.Name]; {
		case value == nil && field.Has(spec.Required|spec.NeededToCreate):
			return "", refuse("a new %s needs %s", kind.Name, field.Name)
		case field.IsLink() && value != nil && !field.Has(spec.AtCreate):
			return "", refuse("%s cannot be given to a create", field.Name)
		case field.IsLink():
			for _, other := range p.firstGroups(field, value, object.Values) {
				given = append(given, link{field: field, other: other})
			}
			delete(object.Values, field.Name)
		case field.Has(spec.CreateOnly):
			delete(object.Values, field.Name)
		}
	}
	if err := p.checkPlace(kind, object); err != nil {
		return "", err
	}
	ref := p.store(object)
	if address := kind.Field(addressField); address != nil && address.Has(spec.ReadOnly) {
		object.Values[addressField] = "address-" + object.ID
	}
	for _, l := range given {
		if l.writer = ref; l.field.Mirror != "" {
			l = link{field: p.schema.Kind(l.other.Kind).Field(l.field.Mirror), writer: l.other, other: ref}
		}
		p.join(l)
	}
	p.shareLinks(kind, object)
	return object.ID, nil
}

func (p *Platform) update(kind *spec.Kind, object *backends.Object, call backends.Call) error {
	after := copyOf(object)
	edits := map[string][]backends.PartChange{}
	for name, patch := range call.Values {
		field := kind.Field(name)
		if field == nil || field.IsLink() || field.Type == spec.Parts {
			return refuse("%s cannot be set by an update", name)
		}
		after.Values[name] = merge(after.Values[name], patch)
		edits[name] = []backends.PartChange{{Before: object.Values[name], After: after.Values[name]}}
	}
	for name, changes := range call.Parts {
		parts, err := changeParts(kind.Field(name), after.Values.List(name), changes)
		if err != nil {
			return err
		}
		after.Values[name], edits[name] = parts, changes
	}
	if len(edits) == 0 {
		return refuse("an update that changes nothing")
	}
	after.Values = tidyAll(after.Values)
	if err := cmp.Or(p.checkSent(kind, after.Values, object.Values), p.checkPlace(kind, &after), checkLinksSuffice(kind, after.Values)); err != nil {
		return err
	}
	for name, changes := range edits {
		for _, change := range changes {
			edit := spec.Edit{Before: change.Before, After: change.After, Live: object.Values, Want: after.Values}
			if err := checkEdit(kind.Field(name), edit, call.Restart); err != nil {
				return err
			}
		}
	}
	object.Values = after.Values
	p.joinIncluded(kind, object)
	p.shareLinks(kind, object)
	return nil
}

func changeParts(field *spec.Field, parts []any, changes []backends.PartChange) ([]any, error) {
	if field == nil || field.Type != spec.Parts {
		return nil, refuse("parts were sent for a field that has none")
	}
	for _, change := range changes {
		i := slices.IndexFunc(parts, func(part any) bool { return Equal(part, change.Before) })
		switch {
		case change.Before == nil && slices.ContainsFunc(parts, func(part any) bool { return sameSlot(field, part, change.After) }):
			return nil, refuse("%s already has %v", field.Name, change.After)
		case change.Before == nil:
			parts = append(parts, cloneValue(change.After))
		case i < 0:
			return nil, refuse("%s does not have %v", field.Name, change.Before)
		case change.After == nil:
			parts = slices.Delete(parts, i, i+1)
		default:
			parts[i] = cloneValue(change.After)
		}
	}
	return parts, nil
}

func sameSlot(field *spec.Field, a, b any) bool {
	if len(field.Key) == 0 {
		return Equal(a, b)
	}
	return agree(a.(spec.Values), b.(spec.Values), field.Key)
}

func agree(a, b spec.Values, fields []string) bool {
	return !slices.ContainsFunc(fields, func(name string) bool { return !Equal(a[name], b[name]) })
}

func checkEdit(field *spec.Field, edit spec.Edit, mayRestart bool) error {
	if field.Has(spec.Immutable|spec.CreateOnly|spec.ReadOnly) && !field.Has(spec.Rotates) {
		return refuse("%s cannot change", field.Name)
	}
	if field.Effect == nil {
		return nil
	}
	effect, err := field.Effect(edit)
	switch {
	case err != nil:
		return refuse("%s: %v", field.Name, err)
	case effect == spec.Restart && !mayRestart:
		return refuse("changing %s needs a restart", field.Name)
	}
	return nil
}

// checkSent refuses unknown fields, values that the engine should have filled in, and new references to nothing.
func (p *Platform) checkSent(kind *spec.Kind, sent, before spec.Values) (err error) {
	for name, value := range sent {
		top := kind.Field(name)
		if top == nil {
			return refuse("a %s has no %s", kind.Name, name)
		}
		if Equal(value, before[name]) {
			continue
		}
		eachLeaf(top, value, func(_ *spec.Field, leaf any) {
			switch v := leaf.(type) {
			case spec.Secret, spec.Unknown:
				err = refuse("%s has no plain value", name)
			case spec.Ref:
				if p.objects[v] == nil && !slices.Contains(Refs(before[name]), v) {
					err = refuse("%s refers to %v, which does not exist", name, v)
				}
			}
		})
	}
	return err
}

// checkPlace refuses a name or other unique value that is in use, and a parent that lies under its child.
func (p *Platform) checkPlace(kind *spec.Kind, object *backends.Object) error {
	sets := slices.Clone(kind.Distinct)
	sets = slices.DeleteFunc(sets, func(set []string) bool {
		return slices.ContainsFunc(set, func(name string) bool { return object.Values[name] == nil })
	})
	if kind.Unique {
		sets = append(sets, append([]string{spec.NameField}, kind.Scope...))
	}
	for _, other := range p.selected(backends.Selection{Kind: kind.Name}) {
		for _, set := range sets {
			if other.ID != object.ID && !other.External && agree(other.Values, object.Values, set) {
				return refuse("%s %s already has that %s", kind.Name, other.ID, strings.Join(set, ", "))
			}
		}
	}
	for above := p.objects[object.Values.Ref(kind.Parent)]; above != nil; above = p.objects[above.Values.Ref(p.schema.Kind(above.Kind).Parent)] {
		if RefTo(*above) == RefTo(*object) {
			return refuse("%s %s would lie under itself", kind.Name, object.ID)
		}
	}
	return p.checkAddresses(object)
}

func (p *Platform) delete(object *backends.Object) error {
	ref := RefTo(*object)
	if object.Builtin || object.Undeletable != "" || len(object.Contents) > 0 {
		return refuse("%s %s is built in, undeletable or not empty", ref.Kind, ref.ID)
	}
	for _, user := range p.users()[ref] {
		if p.holdsFast(p.objects[spec.Ref{Kind: user.Kind, ID: user.ID}], ref) {
			return refuse("%s %s is used by %s %s", ref.Kind, ref.ID, user.Kind, user.ID)
		}
	}
	for _, l := range p.links() {
		if l.group() == ref && !l.field.Has(spec.Dissolves) || l.member() == ref && l.field.Has(spec.UnlinkFirst) {
			return refuse("%s %s is still linked: %s", ref.Kind, ref.ID, l)
		}
	}
	p.forget(ref)
	for _, other := range p.objects {
		p.dropReferences(other, ref)
	}
	return nil
}

// holdsFast reports whether an object has a reference that the platform will not drop by itself.
func (p *Platform) holdsFast(user *backends.Object, target spec.Ref) bool {
	return slices.ContainsFunc(p.schema.Kind(user.Kind).Fields, func(top spec.Field) bool {
		return !top.IsLink() && !top.Has(spec.Deferrable|spec.Weak) && slices.Contains(Refs(user.Values[top.Name]), target)
	})
}

// dropReferences removes the links, the weak references and the deferrable parts that name an object that has gone.
func (p *Platform) dropReferences(user *backends.Object, gone spec.Ref) {
	names := func(value any) bool { return slices.Contains(Refs(value), gone) }
	for _, top := range p.schema.Kind(user.Kind).Fields {
		if !names(user.Values[top.Name]) || !top.IsLink() && !top.Has(spec.Deferrable|spec.Weak) {
			continue
		}
		if list := slices.DeleteFunc(user.Values.List(top.Name), names); len(list) > 0 {
			user.Values[top.Name] = list
		} else {
			delete(user.Values, top.Name)
		}
	}
}
