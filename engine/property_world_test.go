package engine_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/memory"
	"github.com/invctl/invctl/spec"
)

// The properties judge by this file's reading of a platform, which owes nothing to the engine's.

// worldSchema adds the defaults, and the fields that depend on links, which would get in the way of plainer tests.
var worldSchema = func() *spec.Schema {
	schema, fallback := memory.Schema(), spec.Ref{Name: "default"}
	clusters := schema.Kind("Datastore").Field("clusters")
	clusters.Default, clusters.Flags = fallback, spec.AtCreate
	network := schema.Kind("Network")
	network.Fields = append(network.Fields,
		spec.Field{Name: "filtered", Type: spec.Bool, Default: true},
		spec.Field{Name: "filters", Type: spec.Links, To: []string{"Group"}, While: "filtered"})
	schema.Kinds = append(schema.Kinds, &spec.Kind{Name: "Router", Unique: true, MarkerLimit: network.MarkerLimit, Fields: []spec.Field{
		{Name: spec.NameField},
		{Name: "subnets", Type: spec.Links, To: []string{"Subnet"}, Flags: spec.Members | spec.UnlinkFirst | spec.Dissolves},
		{Name: "routes", Type: spec.Parts, Of: spec.Text, Flags: spec.AfterLinks},
	}})
	balancer := schema.Kind("Balancer")
	balancer.Fields = append(balancer.Fields,
		spec.Field{Name: "groups", Type: spec.Links, To: []string{"Group"}, Flags: spec.AtCreate | spec.DefaultAnyway, Default: fallback})
	return schema
}()

// world is a platform's objects at one moment.
type world struct {
	objects []backends.Object
	byRef   map[spec.Ref]*backends.Object
	ties    []tie
}

// tie is one membership. Its field is that of the end that stores it.
type tie struct {
	field         *spec.Field
	member, group spec.Ref
}

func worldOf(platform *memory.Platform) *world {
	w := &world{objects: platform.Objects(), byRef: map[spec.Ref]*backends.Object{}}
	for i := range w.objects {
		object := &w.objects[i]
		ref := memory.RefTo(*object)
		w.byRef[ref] = object
		for _, field := range fieldsOf(ref.Kind, (*spec.Field).IsLink) {
			for _, other := range memory.Refs(object.Values[field.Name]) {
				if field.Has(spec.Members) {
					w.ties = append(w.ties, tie{field, other, ref})
				} else {
					w.ties = append(w.ties, tie{field, ref, other})
				}
			}
		}
	}
	return w
}

func fieldsOf(kind string, keep func(*spec.Field) bool) []*spec.Field {
	var kept []*spec.Field
	all := worldSchema.Kind(kind).Fields
	for i := range all {
		if keep(&all[i]) {
			kept = append(kept, &all[i])
		}
	}
	return kept
}

func isNotLink(field *spec.Field) bool { return !field.IsLink() }

func (w *world) has(ref spec.Ref) bool { return w.byRef[ref] != nil }

func (w *world) holds(t tie) bool { return slices.Contains(w.ties, t) }

func (w *world) name(ref spec.Ref) string { return w.byRef[ref].Values.Text(spec.NameField) }

func (w *world) refs(kinds ...string) []spec.Ref {
	var refs []spec.Ref
	for i := range w.objects {
		if len(kinds) == 0 || slices.Contains(kinds, w.objects[i].Kind) {
			refs = append(refs, memory.RefTo(w.objects[i]))
		}
	}
	return refs
}

func (w *world) parent(ref spec.Ref) spec.Ref {
	return w.byRef[ref].Values.Ref(worldSchema.Kind(ref.Kind).Parent)
}

func (w *world) path(ref spec.Ref) string {
	if !w.has(ref) {
		return ""
	}
	return w.path(w.parent(ref)) + "/" + w.name(ref)
}

// changedFields lists the fields, links apart, in which an object differs between two worlds.
func changedFields(before, after *world, ref spec.Ref) []string {
	var names []string
	for _, field := range fieldsOf(ref.Kind, isNotLink) {
		if !memory.Equal(before.byRef[ref].Values[field.Name], after.byRef[ref].Values[field.Name]) {
			names = append(names, field.Name)
		}
	}
	return names
}

// changedTies lists the memberships that only one of two worlds has.
func changedTies(before, after *world) []tie {
	return slices.Concat(slices.DeleteFunc(slices.Clone(before.ties), after.holds), slices.DeleteFunc(slices.Clone(after.ties), before.holds))
}

func (t tie) ends() []spec.Ref { return []spec.Ref{t.member, t.group} }

func (t tie) opposite(end spec.Ref) spec.Ref {
	if end == t.member {
		return t.group
	}
	return t.member
}

func (t tie) writer() spec.Ref {
	if t.field.Has(spec.Members) {
		return t.group
	}
	return t.member
}

// fieldAt returns the field by which one end can state the membership, or nil.
func (t tie) fieldAt(end spec.Ref) *spec.Field {
	if end == t.writer() {
		return t.field
	}
	for _, field := range fieldsOf(end.Kind, (*spec.Field).IsLink) {
		if field.Mirror == t.field.Name && slices.Contains(field.To, t.writer().Kind) {
			return field
		}
	}
	return nil
}

// stamp is a marker, taken apart.
type stamp struct {
	inventory, key string
	protect        bool
	id             string
}

func stampOf(object *backends.Object) stamp {
	parts := strings.Split(object.Marker, ":")
	if len(parts) < 8 {
		return stamp{}
	}
	return stamp{inventory: parts[2], key: parts[4], protect: parts[5] == "p", id: parts[7]}
}

func (s stamp) marker(kind string) string {
	flags := ""
	if s.protect {
		flags = "p"
	}
	return fmt.Sprintf("invctl:1:%s:%s:%s:%s::%s", s.inventory, kind, s.key, flags, s.id)
}

// owes reports whether an object's marker has a note of something to bring back.
func (w *world) owes(ref spec.Ref) bool {
	parts := strings.Split(w.byRef[ref].Marker, ":")
	return len(parts) == 8 && strings.Contains("."+parts[6], ".0")
}

// owner returns the inventory that an object belongs to. A copy belongs to none.
func (w *world) owner(ref spec.Ref) string {
	if !w.has(ref) {
		return ""
	}
	if s := stampOf(w.byRef[ref]); s.id == "" || s.id == ref.ID {
		return s.inventory
	}
	return ""
}

func (w *world) isForeign(ref spec.Ref, inventory string) bool {
	return w.owner(ref) != "" && w.owner(ref) != inventory
}

// isPrunable reports whether --prune may take an object that no document matches.
func (w *world) isPrunable(ref spec.Ref, inventory string) bool {
	s := stampOf(w.byRef[ref])
	return inventory != "" && w.owner(ref) == inventory && !s.protect && s.id != ""
}

// lines describes each object so that two worlds that grew out of one can be compared:
// an object that the origin lacks goes by its name and scope, since its ID is a matter of chance.
func (w *world) lines(origin *world) []string {
	lines := make([]string, len(w.objects))
	for i := range w.objects {
		object := &w.objects[i]
		s := stampOf(object)
		if s.id == object.ID {
			s.id = "own"
		}
		lines[i] = w.label(origin, memory.RefTo(*object)) + " " + w.text(origin, "", object.Values)
		if object.Marker != "" {
			lines[i] += fmt.Sprint(" marked ", s)
		}
	}
	slices.Sort(lines)
	return lines
}

func (w *world) label(origin *world, ref spec.Ref) string {
	if origin.has(ref) || !w.has(ref) {
		return ref.Kind + "#" + ref.ID
	}
	label := "new " + ref.Kind + " " + w.name(ref)
	for _, field := range worldSchema.Kind(ref.Kind).Scope {
		label += "(" + w.text(origin, field, w.byRef[ref].Values[field]) + ")"
	}
	return label
}

func (w *world) text(origin *world, field string, value any) string {
	var items []string
	switch v := value.(type) {
	case spec.Ref:
		return w.label(origin, v)
	case spec.Values:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			items = append(items, name+": "+w.text(origin, name, v[name]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	case []any:
		for _, item := range v {
			items = append(items, w.text(origin, field, item))
		}
		if field != "order" {
			slices.Sort(items)
		}
		return "[" + strings.Join(items, ", ") + "]"
	case string:
		if id, given := strings.CutPrefix(v, "address-"); given {
			return "address of " + w.label(origin, spec.Ref{Kind: "VM", ID: id})
		}
	}
	return fmt.Sprint(value)
}

// differences lists the objects that are not the same in two worlds that grew out of one.
func differences(origin, want, got *world) string {
	var out strings.Builder
	unexpected := got.lines(origin)
	for _, line := range want.lines(origin) {
		if i := slices.Index(unexpected, line); i >= 0 {
			unexpected = slices.Delete(unexpected, i, i+1)
		} else {
			out.WriteString("want " + line + "\n")
		}
	}
	for _, line := range unexpected {
		out.WriteString("got  " + line + "\n")
	}
	return out.String()
}
