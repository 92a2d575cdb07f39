package exporter

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/relation"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// Export writes the chosen objects as documents, in a stable order, and says what it left out.
func Export(sites []*live.Site, query Query, options Options) (*spec.Files, []Omission, error) {
	views, err := newViews(sites, query)
	if err != nil {
		return nil, nil, err
	}
	if err := options.checkOmit(sites); err != nil {
		return nil, nil, err
	}
	files, private := &spec.Files{}, newPrivacy(query.Documents, options.IncludeGuestData)
	if options.WithInventory {
		files.Inventory = query.Inventory
	}
	var omitted []Omission
	for _, v := range views {
		files.Sites = append(files.Sites, spec.Site{Name: v.site.Name, Backend: v.site.Schema.Name})
		left := newOmissions()
		for _, e := range v.entries {
			if e.exported {
				files.Documents = append(files.Documents, v.document(e, options, private, left))
			} else if e.leftOut != "" {
				left.addObject(e)
			}
		}
		omitted = append(omitted, left.list(v.site.Name)...)
		for _, kind := range slices.Sorted(maps.Keys(v.site.Unread)) {
			omitted = append(omitted, Omission{v.site.Name, kind, "every " + kind + ": " + v.site.Unread[kind]})
		}
	}
	return files, omitted, nil
}

func (v *view) document(e *entry, options Options, private *privacy, left *omissions) *spec.Document {
	shown, hiddenValues := private.redact(e.kind, e.Values)
	for _, h := range hiddenValues {
		left.addValue(e, h.why, h.path)
	}
	for _, part := range diff.ManagedParts(e.kind, e.Values, v.liveName) {
		left.addValue(e, managedParts, e.key+" "+part.Path+" ("+part.Manager+")")
	}
	for _, name := range e.Undeclarable {
		left.addValue(e, undeclarable, name)
	}
	doc := &spec.Document{Backend: v.site.Schema.Name, Kind: e.kind, Site: v.site.Name, Name: e.key, Spec: spec.Values{}}
	owned := e.status == marker.Owned
	if !options.NoIDs && (!owned || e.key != e.marker.Key) {
		doc.ID = e.ID
	}
	if owned && e.marker.Protect && options.WithInventory {
		doc.Protect = new(true)
	}
	var unexported []string
	if e.kind.Unexported != nil {
		unexported = e.kind.Unexported(e.Values)
	}
	for i := range e.kind.Fields {
		field := &e.kind.Fields[i]
		if options.omits(e.kind, field) {
			continue
		}
		omitted := field.Take != nil || !isExportable(field) || slices.Contains(unexported, field.Name)
		switch reported := e.Values[field.Name]; {
		case field.Has(spec.CreateOnly) && (omitted || reported == nil || values.IsUnknown(reported) || field.IsLink()):
			left.addValue(e, createOnly, field.Name)
			continue
		case field.Has(spec.Sensitive) && !values.Empty(reported), field.Type == spec.Password:
			left.addValue(e, secrets, field.Name)
			continue
		case omitted:
			continue
		}
		value, whole := v.fieldValue(e, field, shown[field.Name])
		DropFromParts(field, value, unexported)
		whole = whole && !slices.ContainsFunc(hiddenValues, func(h hidden) bool { return h.top == field.Name && h.counts })
		ownership := ownershipFor(field, options.Ownership, whole)
		if guest := e.kind.Guest; guest != nil && field.Name == guest.Power {
			ownership = spec.Initial // so that taking over an estate never starts what an operator stops
		}
		// A name, and the root as the place of an object that has namesakes, must be said even though they are empty.
		identifies := field.Name == spec.NameField || field.Name == e.kind.Parent && field.Has(spec.Nullable) && len(v.byName[named{e.Kind, e.name()}]) > 1
		switch {
		case field.Type == spec.Children:
			ownership = spec.Ownership(when(whole, string(ownership)))
		case !values.Empty(value), identifies, ownership == spec.Exclusive, neededThoughEmpty(e, field):
			doc.Spec[field.Name] = value
		default:
			continue
		}
		if ownership != "" {
			if doc.Ownership == nil {
				doc.Ownership = map[string]spec.Ownership{}
			}
			doc.Ownership[field.Name] = ownership
		}
	}
	if name := doc.Spec[spec.NameField]; name == nil && doc.Spec.Has(spec.NameField) {
		doc.Spec[spec.NameField] = e.name()
	}
	return doc
}

// DropFromParts takes out of each part the fields that are named as "disks.mode" is.
func DropFromParts(field *spec.Field, value any, unexported []string) {
	for _, name := range unexported {
		if inner, ok := strings.CutPrefix(name, field.Name+"."); ok {
			for _, part := range (spec.Values{field.Name: value}).Records(field.Name) {
				delete(part, inner)
			}
		}
	}
}

// neededThoughEmpty tells the parts that a create wants stated even if there are none, as OpenStack does a server's NICs.
func neededThoughEmpty(e *entry, field *spec.Field) bool {
	if field.Type != spec.Parts || e.kind.CheckCreate == nil || !values.Empty(e.Values[field.Name]) {
		return false
	}
	without := maps.Clone(e.Values)
	delete(without, field.Name)
	return e.kind.CheckCreate(without) != nil && e.kind.CheckCreate(e.Values) == nil
}

// ownershipFor never lets a list that lacks something be exclusive, or warn of what it lacks.
func ownershipFor(field *spec.Field, asked spec.Ownership, whole bool) spec.Ownership {
	switch {
	case !field.HasOwnership(), field.Has(spec.AlwaysShared):
		return ""
	case !whole:
		return spec.Shared
	}
	return asked
}

func isExportable(field *spec.Field) bool {
	return !field.Has(spec.ReadOnly|spec.Sensitive) && field.Type != spec.Password
}

// fieldValue returns a field as a document says it, and whether that is all of it.
func (v *view) fieldValue(e *entry, field *spec.Field, shown any) (value any, whole bool) {
	switch {
	case field.Type == spec.Children:
		return nil, v.exportsAllChildren(e, field)
	case field.IsLink():
		return v.linkValue(e, field)
	case field.Type == spec.Parts:
		parts, _ := shown.([]any)
		value, whole = partsValue(field, parts)
	default:
		value, whole = declarable(field, shown)
	}
	return values.MapRefs(field, value, func(inner *spec.Field, ref spec.Ref) any { return v.refer(e, inner, ref) }), whole
}

func (v *view) exportsAllChildren(parent *entry, field *spec.Field) bool {
	if v.incomplete[field] == nil {
		v.incomplete[field] = map[spec.Ref]bool{}
		for _, e := range v.entries {
			if !e.exported && slices.Contains(field.To, e.Kind) {
				v.incomplete[field][e.Values.Ref(field.Mirror)] = true
			}
		}
	}
	return !v.incomplete[field][parent.ref()]
}

// linkValue states each link once: at its member if that can be, else at its group.
func (v *view) linkValue(e *entry, field *spec.Field) (any, bool) {
	links := v.linksAt(e, field)
	var refs []spec.Ref
	for _, link := range links {
		if other := v.byRef[link.Opposite(e.ref())]; other != nil && live.OffLimits(other.Object) != "" {
			continue // no ownership removes that link
		}
		if link.Member == e.ref() && !field.Has(spec.Members) || !v.statesAtMember(link) {
			refs = append(refs, v.refer(e, field, link.Opposite(e.ref())))
		}
	}
	slices.SortFunc(refs, func(a, b spec.Ref) int { return cmp.Or(strings.Compare(a.Name, b.Name), live.CompareRefs(a, b)) })
	switch {
	case field.Type == spec.Links:
		return spec.ListOf(refs), true
	case len(refs) == 1:
		return refs[0], true
	}
	return nil, true
}

func (v *view) statesAtMember(link relation.Link) bool {
	member, field := v.byRef[link.Member], link.AtMember
	return member != nil && member.exported && field != nil && isExportable(field) && !field.Has(spec.CreateOnly) &&
		(member.kind.Unexported == nil || !slices.Contains(member.kind.Unexported(member.Values), field.Name))
}

// partsValue leaves out the parts that a document could not tell apart.
func partsValue(field *spec.Field, parts []any) ([]any, bool) {
	count := map[string]int{}
	for _, part := range parts {
		count[diff.PartKey(field, part)]++
	}
	kept, whole := []any{}, true
	for _, part := range parts {
		key := diff.PartKey(field, part)
		value, complete := declarableOne(field, part)
		switch {
		case count[key] == 0: // a repeat of content that is already there
		case values.Manager(part) != "": // no plan touches it
		case values.Empty(value), len(field.Key) > 0 && count[key] > 1, !complete && diff.PartKey(field, value) != key:
			whole = false
		default:
			kept, count[key] = append(kept, value), 0
		}
	}
	if len(field.Key) == 0 {
		kept = values.Sorted(kept)
	}
	return kept, whole
}

// declarable returns what a document may say of a live value, and whether nothing visible was left out.
func declarable(field *spec.Field, value any) (any, bool) {
	if field.Type == spec.Map {
		if values.IsUnknown(value) {
			return nil, false
		}
		entries, _ := value.(spec.Values)
		return declarableMap(field, entries)
	}
	list, isList := value.([]any)
	if !isList {
		return declarableOne(field, value)
	}
	out := make([]any, len(list))
	for i, item := range list {
		if out[i], _ = declarableOne(field, item); values.Empty(out[i]) {
			return nil, false // a list is compared whole
		}
	}
	if field.Has(spec.Unordered) {
		out = values.Sorted(out)
	}
	return out, true
}

func declarableMap(field *spec.Field, entries spec.Values) (spec.Values, bool) {
	out, whole := spec.Values{}, true
	for key, value := range entries {
		if values.IsInvisibleKey(field, key) || values.Empty(value) {
			continue
		}
		value, _ = declarableOne(field, value)
		if field.NormalizeKey != nil {
			if normal, err := field.NormalizeKey(key); err != nil || normal != key {
				value = nil
			}
		}
		if whole = whole && value != nil; value != nil {
			out[key] = value
		}
	}
	return out, whole
}

func declarableOne(field *spec.Field, value any) (any, bool) {
	whole := true
	switch v := value.(type) {
	case nil:
		return nil, true
	case spec.Unknown:
		return nil, false
	case string:
		if v != "" && len(field.Enum) > 0 && !slices.Contains(field.Enum, v) {
			return nil, false
		}
	case spec.Values:
		record := spec.Values{}
		for i := range field.Fields {
			inner := &field.Fields[i]
			if !isExportable(inner) {
				continue
			}
			kept, complete := declarable(inner, v[inner.Name])
			if whole = whole && complete; !values.Empty(kept) {
				record[inner.Name] = kept
			} else if inner.Has(spec.Required) {
				return nil, false
			}
		}
		value = record
	}
	if field.Normalize != nil && !values.Empty(value) {
		if _, err := field.Normalize(value); err != nil {
			return nil, false
		}
	}
	return value, whole
}
