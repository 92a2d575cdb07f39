// Package relation describes memberships without regard to the end that states them.
//
// A schema gives a membership up to two fields. Host.cluster is the one that the backend reads and writes, and
// Cluster.hosts only mirrors it. These two documents therefore state the same Link:
//
//	kind: Host, name: kvm-01, spec: {cluster: east}
//	kind: Cluster, name: east, spec: {hosts: [kvm-01]}
//
// A Relation holds both fields and their flags, so that nothing else has to ask which end has which.
package relation

import (
	"cmp"
	"iter"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/spec"
)

// Relation is one sort of membership, between one kind of member and one kind of group.
type Relation struct {
	// Field is the one that the backend reads and writes. It is AtMember or AtGroup.
	Field *spec.Field
	// AtMember and AtGroup are the fields through which each end can state a link. One of them may be nil.
	AtMember, AtGroup *spec.Field
	// Position is the place of Field among its kind's fields.
	Position int
	// Role tells it from the other relations between the same two kinds, as a group's admins from its users. It is "" if there are none.
	Role string

	OneGroup    bool // a member is in one group at a time, so joining another is a move
	MayBeInNone bool // such a member may also be in none

	// These are as in spec.Field.
	UnlinkFirst, Dissolves bool
	Includes, While        string
	Rivalry                *spec.Rivalry
	Effect                 func(spec.Edit) (spec.Effect, error)
}

// Link is one membership.
type Link struct {
	*Relation
	Member, Group spec.Ref
}

// Writer returns the end that the backend's call is sent to.
func (l Link) Writer() spec.Ref {
	if l.Field == l.AtMember {
		return l.Member
	}
	return l.Group
}

// Other returns the end that is not the Writer.
func (l Link) Other() spec.Ref { return l.Opposite(l.Writer()) }

// Opposite returns the other end.
func (l Link) Opposite(end spec.Ref) spec.Ref {
	if end == l.Member {
		return l.Group
	}
	return l.Member
}

// End is one object's view of its links of one field.
type End struct {
	Object spec.Ref
	Field  *spec.Field
}

// Ends returns the one or two ends that can state the link.
func (l Link) Ends() []End {
	return slices.DeleteFunc([]End{{l.Member, l.AtMember}, {l.Group, l.AtGroup}}, func(end End) bool { return end.Field == nil })
}

// Membership is one member's place among the groups of one field, whichever group that is.
type Membership struct {
	Member spec.Ref
	Field  *spec.Field
}

// Membership returns the place that the link fills.
func (l Link) Membership() Membership { return Membership{l.Member, l.Field} }

// Table holds a schema's relations. Links from one table are equal exactly if they are the same membership.
type Table struct {
	schema    *spec.Schema
	relations map[key]*Relation
}

type key struct {
	field         *spec.Field
	writer, other string
}

// NewTable returns the table of a schema.
func NewTable(schema *spec.Schema) *Table { return &Table{schema, map[key]*Relation{}} }

// Link returns the link that one end states, whichever end that is.
func (t *Table) Link(self spec.Ref, field *spec.Field, other spec.Ref) Link {
	if field.Mirror != "" {
		self, field, other = other, t.schema.Kind(other.Kind).Field(field.Mirror), self
	}
	k := key{field, self.Kind, other.Kind}
	if t.relations[k] == nil {
		t.relations[k] = t.compile(k)
	}
	if field.Has(spec.Members) {
		return Link{t.relations[k], other, self}
	}
	return Link{t.relations[k], self, other}
}

func (t *Table) compile(k key) *Relation {
	field := k.field
	r := &Relation{Field: field, AtMember: field, AtGroup: t.mirror(k),
		Position:    slices.IndexFunc(t.schema.Kind(k.writer).Fields, func(f spec.Field) bool { return f.Name == field.Name }),
		UnlinkFirst: field.Has(spec.UnlinkFirst), Dissolves: field.Has(spec.Dissolves), While: field.While, Rivalry: field.Rivalry, Effect: field.Effect}
	if field.Has(spec.Members) {
		r.AtMember, r.AtGroup = r.AtGroup, r.AtMember
	}
	if t.ways(k.writer, k.other)+t.ways(k.other, k.writer) > 1 {
		r.Role = cmp.Or(r.AtGroup, field).Name
	}
	member := cmp.Or(r.AtMember, &spec.Field{})
	r.OneGroup, r.MayBeInNone, r.Includes = member.Type == spec.Link, member.Has(spec.Nullable), member.Includes
	if member.Effect != nil {
		r.Effect = member.Effect
	}
	return r
}

// ways counts the relations with the other kind that are written at one kind.
func (t *Table) ways(writer, other string) (n int) {
	if kind := t.schema.Kind(writer); kind != nil {
		for field := range Fields(kind) {
			if field.Mirror == "" && slices.Contains(field.To, other) {
				n++
			}
		}
	}
	return n
}

func (t *Table) mirror(k key) *spec.Field {
	if kind := t.schema.Kind(k.other); kind != nil {
		for i := range kind.Fields {
			if field := &kind.Fields[i]; field.IsLink() && field.Mirror == k.field.Name && slices.Contains(field.To, k.writer) {
				return field
			}
		}
	}
	return nil
}

// Live returns each of the objects' links once, in a stable order.
func (t *Table) Live(objects []*backends.Object) []Link {
	var links []Link
	for _, object := range objects {
		kind := t.schema.Kind(object.Kind)
		for i := range kind.Fields {
			field := &kind.Fields[i]
			if !field.IsLink() || field.Mirror != "" || object.Values[field.Name] == nil {
				continue
			}
			others := Linked(object.Values, field.Name)
			slices.SortFunc(others, live.CompareRefs)
			for _, other := range slices.Compact(others) {
				links = append(links, t.Link(live.RefTo(object), field, other))
			}
		}
	}
	return links
}

// Linked returns the other ends that a Link or Links field holds.
func Linked(record spec.Values, field string) []spec.Ref {
	if ref, ok := record[field].(spec.Ref); ok {
		return []spec.Ref{ref}
	}
	return record.Refs(field)
}

// Fields yields a kind's link fields.
func Fields(kind *spec.Kind) iter.Seq[*spec.Field] {
	return func(yield func(*spec.Field) bool) {
		for i := range kind.Fields {
			if kind.Fields[i].IsLink() && !yield(&kind.Fields[i]) {
				return
			}
		}
	}
}
