package change

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

func newMarker(inventory string, doc *spec.Document, report *diag.Report) *marker.Marker {
	m := marker.Marker{Inventory: inventory, Kind: doc.Kind.Name, Key: doc.Name,
		Protect: doc.Protect != nil && *doc.Protect, Hashes: marker.Hash(createOnlyTexts(doc)).WithVersions(versionsOf(doc, versioned.isFixed))}
	checkRoom(doc, m, report)
	outlines := createOnlyOutlines(doc)
	for _, name := range slices.Sorted(maps.Keys(outlines)) {
		longer := m
		if longer.Hashes = m.Hashes.With(outlineEntry(name), outlines[name]); longer.Room() <= doc.Kind.MarkerLimit {
			m = longer
		}
	}
	return &m
}

func checkRoom(doc *spec.Document, m marker.Marker, report *diag.Report) {
	if over := m.Room() - doc.Kind.MarkerLimit; over > 0 {
		report.Fail(doc.At("metadata.name"), "%s/%s: its marker is %d bytes too long for the platform: shorten metadata.name or the Inventory's name; spec.name can stay as it is",
			doc.Kind.Name, doc.Name, over)
	}
}

// createOnlyTexts gives the text of each declared field that applies only at creation. Secrets are left out.
func createOnlyTexts(doc *spec.Document) map[string]string {
	var texts map[string]string
	for i := range doc.Kind.Fields {
		field := &doc.Kind.Fields[i]
		if !field.Has(spec.CreateOnly) && doc.Ownership[field.Name] != spec.Initial && !doc.StatesNewest(field) {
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
		texts[field.Name] = values.Fingerprint(withoutFolders(field, value))
	}
	return texts
}

// withoutFolders leaves of a record's paths only the files' names, as the rest differs from one checkout to the next.
func withoutFolders(field *spec.Field, value any) any {
	record, _ := value.(spec.Values)
	for _, inner := range field.Fields {
		if path := record.Text(inner.Name); inner.Has(spec.FilePath) && path != "" {
			record = maps.Clone(record)
			record[inner.Name] = filepath.Base(path)
			value = record
		}
	}
	return value
}

// outlineEntry names the hash of the files and templates in a field. It is one of its own, so that the field's stays as the
// first release wrote it. A marker that lacks it says nothing of them.
func outlineEntry(field string) string { return field + "*" }

// createOnlyOutlines gives the text of the files and templates in each field that applies only at creation. Passwords are left out,
// and so is a field with a file that is not there to read.
func createOnlyOutlines(doc *spec.Document) map[string]string {
	var texts map[string]string
	for i := range doc.Kind.Fields {
		field := &doc.Kind.Fields[i]
		if !field.Has(spec.CreateOnly) && doc.Ownership[field.Name] != spec.Initial {
			continue
		}
		isFile := func(secret spec.Secret) bool { return secret.File != "" }
		if outlines := values.Outlines(field, doc.Spec[field.Name]); len(outlines) > 0 && !slices.ContainsFunc(missingSecrets(doc.Spec[field.Name]), isFile) {
			if texts == nil {
				texts = map[string]string{}
			}
			texts[field.Name] = values.Fingerprint(spec.ListOf(outlines))
		}
	}
	return texts
}

func (p *objectPlanner) warnOfCreateOnlyEdits(o *Object) {
	const message = "%s applies only at creation, and the object was not created with this value. Nothing will change. " +
		"To make a new object, give --replace %s. To end this warning, add ownership: {%[1]s: initial}"
	texts, outlines := createOnlyTexts(o.Doc), createOnlyOutlines(o.Doc)
	for name, ownership := range o.Doc.Ownership {
		if ownership == spec.Initial { // the document says that it knows
			delete(texts, name)
			delete(outlines, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(outlines)) {
		if recorded, same := o.Marker.Hashes.Check(outlineEntry(name), outlines[name]); recorded && !same {
			p.report.Warn(o, name, message, name, o)
			delete(texts, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		field := o.Kind.Field(name)
		switch _, same := o.Marker.Hashes.Check(name, texts[name]); {
		case same:
		case o.Intent.CreateOnly.Has(name) && diff.Meets(field, o.Live.Values[name], o.Intent.CreateOnly[name]): // the platform shows that it holds
		default:
			p.report.Warn(o, name, message, name, o)
		}
	}
}

func (p *objectPlanner) planAdoption(o *Object) {
	free := (o.Status == marker.Unowned || o.Status == marker.Copy) && !o.Live.Builtin
	adopts, protects := free && p.adopt && p.b.CanMark(o.Kind), o.Doc.Protect != nil && *o.Doc.Protect
	switch {
	case adopts && o.Live.NoRights:
		p.report.Warn(o, "", "it is not adopted, since this account may not change it")
	case adopts:
		m := newMarker(p.b.Inventory, o.Doc, p.report)
		if o.Doc.Protect == nil && p.b.IsCopyFor(o.Doc, o.Object) {
			m.Protect = o.Marker.Protect // a restored object stays protected
		}
		o.Adopt = p.set.add(o, &plan.MarkTask{Marking: plan.Marking{Marker: m}})
		if o.Adopt.Reason = "unowned"; o.Status == marker.Copy {
			o.Adopt.Reason = "carries the marker of another object"
		}
	case p.adopt && o.Status == marker.Foreign && !protects:
		p.report.Warn(o, "", "it belongs to inventory %s, and is not adopted: run invctl release there first", o.Marker.Inventory)
	case protects && free:
		p.report.Refuse(o, "metadata.protect", "protect needs a marker, and the object (id %s) is unowned: run with --adopt", o.Ref.ID)
	case protects && o.Status == marker.Foreign && !o.Marker.Protect:
		p.report.Refuse(o, "metadata.protect", "the object belongs to inventory %s: protect it there", o.Marker.Inventory)
	}
}

// updatedMarker returns the marker that an owned object should have and how it differs, or nil if it does not.
func (p *objectPlanner) updatedMarker(o *Object) (*marker.Marker, []plan.Change) {
	if o.Status != marker.Owned {
		return nil, nil
	}
	doc, m := o.Doc, o.Marker.WithID(o.Ref.ID).Owing(o.Kind, nil)
	var changes []plan.Change
	if m.Key != doc.Name {
		changes = append(changes, plan.Change{Field: "metadata.name", Before: m.Key, After: doc.Name})
		m.Key = doc.Name
		checkRoom(doc, m, p.report)
	}
	if doc.Protect != nil && *doc.Protect != m.Protect {
		changes = append(changes, plan.Change{Field: "metadata.protect", Before: m.Protect, After: *doc.Protect})
		m.Protect = *doc.Protect
	}
	if m == o.Marker {
		return nil, nil
	}
	return &m, changes
}

// warnOfWhatTheMarkerHeld says what a release loses that adopting the object again would not bring back.
func warnOfWhatTheMarkerHeld(o *Object, report *diag.Report) {
	if o.Marker.Protect && (o.Doc == nil || o.Doc.Protect == nil) {
		report.Warn(o, "", "it loses its protection with its marker. To keep that when you adopt it again, state metadata.protect: true")
	}
	if o.Doc != nil && o.Doc.ID == "" && o.Doc.Spec.Text(spec.NameField) != o.LiveName() {
		report.Warn(o, "", "it is called %q on the platform, so without its marker this document will not find it: set metadata.id to %q", o.LiveName(), o.Ref.ID)
	}
}
