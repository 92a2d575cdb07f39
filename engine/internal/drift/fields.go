package drift

import (
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/exporter"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// In these, want is what the document says, resolved. public is the live value without what must not be written to a file.

func (f *finder) compareFields(public spec.Values) {
	for i := range f.o.Kind.Fields {
		field := &f.o.Kind.Fields[i]
		live, want := f.o.Live.Values[field.Name], f.o.Intent.Values[field.Name]
		switch {
		case field.IsLink(), field.Type == spec.Children, field.Take != nil, values.IsUnknown(live):
		case f.o.Doc.Ownership[field.Name] == spec.Initial, field.Has(spec.CreateOnly), f.o.Doc.StatesNewest(field):
		case field.Type == spec.Parts:
			f.compareParts(field, f.o.Live.Values.List(field.Name), public.List(field.Name))
		case field.Type == spec.Map:
			f.compareKeys(inSpec(field), field, f.o.Intent.Values.Record(field.Name), f.o.Live.Values.Record(field.Name), public.Record(field.Name))
			f.addKeys(field, public.Record(field.Name))
		case f.o.Doc.Spec.Has(field.Name):
			f.compare(inSpec(field), field, want, live, public[field.Name])
		}
	}
}

func (f *finder) compare(at path, field *spec.Field, want, live, public any) {
	if _, secret := want.(spec.Secret); secret || diff.Same(field, live, want) {
		return
	}
	liveRecord, _ := live.(spec.Values)
	publicRecord, _ := public.(spec.Values)
	switch declared := want.(type) {
	case spec.Values:
		if field.Type == spec.Map {
			f.compareKeys(at, field, declared, liveRecord, publicRecord)
			return
		}
		for _, name := range slices.Sorted(maps.Keys(declared)) {
			f.compare(at.key(name), field.Field(name), declared[name], liveRecord[name], publicRecord[name])
		}
	case []any:
		if items, ok := exporter.Declarable(field, public).([]any); ok || values.Empty(live) {
			f.compareList(at, field, declared, items)
		}
	default:
		if values.Empty(live) {
			f.clear(at, field)
		} else {
			f.write(spec.Set, at, field, exporter.Declarable(field, public))
		}
	}
}

// compareList keeps the items that can stay where they are.
func (f *finder) compareList(at path, field *spec.Field, want, live []any) {
	element, rest := field.Element(), slices.Clone(live)
	for i, declared := range want {
		found := slices.IndexFunc(rest, func(item any) bool { return diff.Same(&element, item, declared) })
		if found == 0 || found > 0 && field.Has(spec.Unordered) {
			rest = slices.Delete(rest, found, found+1)
		} else {
			f.remove(at.item(i))
		}
	}
	for _, item := range rest {
		f.write(spec.Append, at, &element, item)
	}
}

// spelling returns the key of a map that the platform takes for this one.
func spelling(field *spec.Field, entries spec.Values, key string) (string, bool) {
	for other := range entries {
		if !entries.Has(key) && field.Has(spec.KeysInAnyCase) && strings.EqualFold(other, key) {
			return other, true
		}
	}
	return key, entries.Has(key)
}

func (f *finder) compareKeys(at path, field *spec.Field, want, live, public spec.Values) {
	element := field.Element()
	for _, key := range slices.Sorted(maps.Keys(want)) {
		liveKey, _ := spelling(field, live, key)
		switch _, secret := want[key].(spec.Secret); {
		case secret, diff.Same(field, live[liveKey], want[key]):
		case values.Empty(live[liveKey]):
			f.remove(at.key(key))
		default:
			f.write(spec.Set, at.key(key), &element, exporter.DeclarableElement(field, public[liveKey]))
		}
	}
}

func (f *finder) addKeys(field *spec.Field, public spec.Values) {
	for i, key := range f.o.Doc.Absent[field.Name] {
		if _, back := spelling(field, f.o.Live.Values.Record(field.Name), key.(string)); back {
			f.remove(inAbsent(field).item(i))
		}
	}
	if !f.takesAll(field) {
		return
	}
	entries, _ := exporter.Declarable(field, public).(spec.Values)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if _, stated := spelling(field, f.o.Intent.Values.Record(field.Name), key); !stated {
			f.write(spec.Set, inSpec(field).key(key), new(field.Element()), entries[key])
		}
	}
}

func (f *finder) compareParts(field *spec.Field, live, public []any) {
	if len(public) != len(live) {
		return
	}
	element, want := field.Element(), f.o.Intent.Values.List(field.Name)
	matches := diff.MatchParts(field, live, want)
	for i, match := range matches {
		switch {
		case refersToNew(field, want[i]): // the next apply makes it
		case match < 0:
			f.remove(inSpec(field).item(i))
		case len(field.Key) > 0 && values.Manager(live[match]) == "":
			f.compare(inSpec(field).item(i), &element, want[i], live[match], public[match])
		}
	}
	var others []any
	for j, part := range public {
		if !slices.Contains(matches, j) {
			others = append(others, part)
		}
	}
	absent, _ := f.Lookup(f.o, field, f.o.Doc.Absent[field.Name]).([]any)
	for i, match := range diff.MatchParts(field, others, absent) {
		if match >= 0 {
			f.remove(inAbsent(field).item(i))
		}
	}
	if added, _ := exporter.Declarable(field, others).([]any); f.takesAll(field) {
		if unexported := f.o.Kind.Unexported; unexported != nil {
			exporter.DropFromParts(field, added, unexported(f.o.Live.Values))
		}
		for _, part := range added {
			f.write(spec.Append, inSpec(field), &element, part)
		}
	}
}

func refersToNew(field *spec.Field, value any) (refers bool) {
	values.EachRef(field, value, func(_ *spec.Field, ref spec.Ref) { refers = refers || values.Pending(ref) })
	return refers
}
