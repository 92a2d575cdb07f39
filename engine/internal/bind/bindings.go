package bind

import (
	"cmp"
	"fmt"
	"iter"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// Bindings are one site's objects, each with its document. The later stages only read them.
type Bindings struct {
	Site      *live.Site
	Schema    *spec.Schema
	Inventory string
	Existing  []*Object // by kind and ID
	Declared  []*Object // one for each document, by kind and key

	objects map[spec.Ref]*Object
	byKey   map[named]*declaration
	owned   map[named][]*Object            // by the key in their marker
	byName  map[named][]*Object            // by their live name
	indexes map[named]map[string][]*Object // by kind and list of fields, then by their values; built on demand
}

// named is a key or a name, within its kind.
type named struct{ kind, name string }

func newBindings(inventory string, site *live.Site, declarations []*declaration) *Bindings {
	found := site.Objects()
	b := &Bindings{Site: site, Schema: site.Schema, Inventory: inventory, objects: make(map[spec.Ref]*Object, max(len(found), len(declarations))),
		byKey: make(map[named]*declaration, len(declarations)), owned: map[named][]*Object{}, byName: make(map[named][]*Object, len(found)),
		indexes: map[named]map[string][]*Object{}}
	for _, d := range declarations {
		b.byKey[named{d.doc.Kind.Name, d.doc.Name}] = d
	}
	for _, object := range found {
		o := b.add(&Object{Ref: live.RefTo(object), Kind: b.Schema.Kind(object.Kind), Live: object})
		o.Marker, o.Status = marker.Classify(object, inventory)
		b.Existing = append(b.Existing, o)
		name := named{o.Ref.Kind, o.LiveName()}
		b.byName[name] = append(b.byName[name], o)
		if o.Status == marker.Owned {
			key := named{o.Ref.Kind, o.Marker.Key}
			b.owned[key] = append(b.owned[key], o)
		}
	}
	return b
}

func (b *Bindings) add(o *Object) *Object {
	o.Index, o.Site = len(b.objects), b.Site.Name
	b.objects[o.Ref] = o
	return o
}

// At returns the object that a resolved reference names. One that was not read, or has gone, is external and has no fields.
func (b *Bindings) At(ref spec.Ref) *Object {
	if o := b.objects[ref]; o != nil {
		return o
	}
	return b.add(&Object{Ref: ref, Kind: cmp.Or(b.Schema.Kind(ref.Kind), &spec.Kind{Name: ref.Kind}), Status: marker.Unowned,
		Live: &backends.Object{Kind: ref.Kind, ID: ref.ID, External: true}})
}

// WithKey returns the object of the document with a key, or nil.
func (b *Bindings) WithKey(kind, key string) *Object {
	if d := b.byKey[named{kind, key}]; d != nil {
		return d.object
	}
	return nil
}

// MarkedAs returns the owned objects whose marker has a key.
func (b *Bindings) MarkedAs(kind, key string) []*Object { return b.owned[named{kind, key}] }

// Named returns the live objects with a name.
func (b *Bindings) Named(kind, name string) []*Object { return b.byName[named{kind, name}] }

// Like returns the live objects of a kind that agree with a record in some fields. It leaves out external ones.
func (b *Bindings) Like(kind *spec.Kind, record spec.Values, fields []string) []*Object {
	key := named{kind.Name, strings.Join(fields, " ")}
	if b.indexes[key] == nil {
		index := map[string][]*Object{}
		for _, o := range b.Existing {
			if o.Kind == kind && !o.Live.External {
				tuple := values.Tuple(o.Live.Values, fields)
				index[tuple] = append(index[tuple], o)
			}
		}
		b.indexes[key] = index
	}
	return b.indexes[key][values.Tuple(record, fields)]
}

// CanMark reports whether objects of a kind get a marker in this run.
func (b *Bindings) CanMark(kind *spec.Kind) bool { return b.Inventory != "" && kind.MarkerLimit > 0 }

// IsCopyFor reports whether an object is a clone or replica of the one that a document had.
func (b *Bindings) IsCopyFor(doc *spec.Document, o *Object) bool {
	m := o.Marker
	return o.Status == marker.Copy && m.Inventory == b.Inventory && m.Kind == doc.Kind.Name && (m.Key == doc.Name || m.Key == doc.RenamedFrom)
}

// Label is a values.Namer.
func (b *Bindings) Label(ref spec.Ref) string { return b.At(ref).Label() }

// Describe lists objects with what tells them apart: "id:7 (Folder /app/web, datacenter east)".
func (b *Bindings) Describe(objects ...*Object) string {
	texts := make([]string, len(objects))
	for i, o := range objects {
		texts[i] = b.describe(o)
	}
	return values.Enumerate(texts)
}

func (b *Bindings) describe(o *Object) string {
	if o.IsNew() {
		return o.String()
	}
	name := o.LiveName()
	if o.Kind.Parent != "" {
		name = b.Site.Path(o.Ref)
	}
	details := []string{o.Ref.Kind + " " + name}
	for _, field := range o.Kind.Scope {
		if value := o.Live.Values[field]; field != o.Kind.Parent && !values.Empty(value) {
			details = append(details, field+" "+values.Namer(b.Label).Text(o.Kind.Field(field), value))
		}
	}
	return fmt.Sprintf("id:%s (%s)", o.Ref.ID, strings.Join(details, ", "))
}

// NamedByID yields the live objects that patterns of the form SITE/Kind/id:VALUE name.
func (b *Bindings) NamedByID(patterns []plan.Pattern) iter.Seq2[*Object, bool] {
	return func(yield func(*Object, bool) bool) {
		for _, p := range patterns {
			o := b.objects[spec.Ref{Kind: p.Kind, ID: strings.TrimPrefix(p.Name, "id:")}]
			if p.Site == b.Site.Name && o != nil && !yield(o, true) {
				return
			}
		}
	}
}
