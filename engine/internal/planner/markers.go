package planner

import (
	"maps"
	"slices"

	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

func (s *site) newMarker(doc *spec.Document) *marker.Marker {
	m := markerFor(s.files.Inventory, doc)
	s.checkRoom(doc, m)
	return &m
}

func markerFor(inventory string, doc *spec.Document) marker.Marker {
	return marker.Marker{Inventory: inventory, Kind: doc.Kind.Name, Key: doc.Name,
		Protect: doc.Protect != nil && *doc.Protect, Hashes: marker.Hash(createOnlyTexts(doc))}
}

func (r *run) checkRoom(doc *spec.Document, m marker.Marker) {
	if over := m.Room() - doc.Kind.MarkerLimit; over > 0 {
		r.fail(doc.At("metadata.name"), "%s/%s: its marker is %d bytes too long for the platform: shorten metadata.name or the Inventory's name; spec.name can stay as it is",
			doc.Kind.Name, doc.Name, over)
	}
}

// createOnlyTexts gives the text of each declared field that applies only at creation. Secrets are left out.
func createOnlyTexts(doc *spec.Document) map[string]string {
	var texts map[string]string
	for i := range doc.Kind.Fields {
		field := &doc.Kind.Fields[i]
		if !field.Has(spec.CreateOnly) && doc.Ownership[field.Name] != spec.Initial {
			continue
		}
		value, declared := doc.Spec[field.Name]
		if _, secret := value.(spec.Secret); secret || !declared {
			continue
		}
		if list, ok := value.([]any); ok && (field.Type != spec.List || field.Has(spec.Unordered)) {
			value = values.Sorted(list)
		}
		if texts == nil {
			texts = map[string]string{}
		}
		texts[field.Name] = values.Fingerprint(value)
	}
	return texts
}

func (s *site) warnOfCreateOnlyEdits(o *object) {
	doc := o.declaration.doc
	texts := createOnlyTexts(doc)
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		recorded, same := o.marker.Hashes.Check(name, texts[name])
		// A field that was managed until it became initial has no record, and nothing is amiss.
		if !same && (recorded || doc.Kind.Field(name).Has(spec.CreateOnly)) && !s.platformConfirms(o, doc.Kind.Field(name)) {
			s.warn(o, name, "%s applies only at creation, and the object was not created with this value. Nothing will change; --replace %s makes a new one", name, o)
		}
	}
}

// platformConfirms reports whether the platform shows a create-only field to have the declared value.
func (s *site) platformConfirms(o *object, top *spec.Field) bool {
	want := values.MapRefs(top, o.declaration.doc.Spec[top.Name], func(field *spec.Field, ref spec.Ref) any {
		resolved, _ := s.resolve(o.declaration, field, ref) // what is not found meets nothing
		return resolved
	})
	return top.Has(spec.CreateOnly) && diff.Meets(top, o.live.Values[top.Name], want)
}

func (s *site) planAdoption(o *object) {
	doc := o.declaration.doc
	free := o.standing == marker.Unowned || o.standing == marker.Copy
	o.adopted = free && s.options.Adopt && s.canMark(o.kind) && !o.live.Builtin
	protect := doc.Protect != nil && *doc.Protect
	switch {
	case o.adopted && o.live.NoRights:
		o.adopted = false
		s.warn(o, "", "is not adopted, since this account may not change it")
	case o.adopted:
		m := s.newMarker(doc)
		if doc.Protect == nil && s.isOwnCopy(o.declaration, o) {
			m.Protect = o.marker.Protect // a restored object stays protected
		}
		o.ready = s.newStep(plan.Adopt, o)
		o.ready.work.Mark, o.ready.Reason = m, "unowned"
		if o.standing == marker.Copy {
			o.ready.Reason = "carries the marker of another object"
		}
	case s.options.Adopt && o.standing == marker.Foreign && !protect:
		s.warn(o, "", "belongs to inventory %s, and is not adopted: run invctl release there first", o.marker.Inventory)
	case protect && free && !o.live.Builtin:
		s.refuse(o, "metadata.protect", "protect needs a marker, and the object (id %s) is unowned: run with --adopt", o.ref.ID)
	case protect && o.standing == marker.Foreign && !o.marker.Protect:
		s.refuse(o, "metadata.protect", "the object belongs to inventory %s: protect it there", o.marker.Inventory)
	}
}

// remark returns the marker that an owned object should have and how it differs, or nil if it does not.
func (s *site) remark(o *object) (*marker.Marker, []plan.Change) {
	if o.standing != marker.Owned {
		return nil, nil
	}
	doc, m := o.declaration.doc, o.marker.WithID(o.ref.ID)
	var changes []plan.Change
	if m.Key != doc.Name {
		changes = append(changes, plan.Change{Field: "metadata.name", Before: m.Key, After: doc.Name})
		m.Key = doc.Name
		s.checkRoom(doc, m)
	}
	if doc.Protect != nil && *doc.Protect != m.Protect {
		changes = append(changes, plan.Change{Field: "metadata.protect", Before: m.Protect, After: *doc.Protect})
		m.Protect = *doc.Protect
	}
	if m == o.marker {
		return nil, nil
	}
	return &m, changes
}

func (s *site) planReleases() {
	if s.options.Mode != Release {
		return
	}
	for _, o := range s.existing {
		switch chosen, _ := s.chosen(o); {
		case !chosen:
		case o.offLimits() != "":
			s.warn(o, "", "%s, and is not released", o.offLimits())
		case o.standing == marker.Owned:
			o.ready = s.newStep(plan.Release, o)
			o.ready.Reason = "its marker is removed; the object stays"
		case o.standing == marker.Foreign:
			s.warn(o, "", "belongs to inventory %s, and is not released", o.marker.Inventory)
		}
	}
}
