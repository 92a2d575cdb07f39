package live

import (
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// KindSet is a set of kinds that is closed over what identifies their objects.
type KindSet map[string]bool

// Add puts in a kind, with the kinds of its scope and its lock.
func (set KindSet) Add(schema *spec.Schema, name string) {
	kind := schema.Kind(name)
	if kind == nil || set[name] {
		return
	}
	set[name] = true
	for _, field := range slices.Concat(kind.Scope, kind.Lock) {
		set.AddTargets(schema, kind.Field(field))
	}
}

// AddTargets puts in the kinds that a field can refer to.
func (set KindSet) AddTargets(schema *spec.Schema, top *spec.Field) {
	values.EachField(top, func(field *spec.Field) {
		for _, to := range field.To {
			set.Add(schema, to)
		}
	})
}

// SurveyFields lists the fields of a kind by which its objects are matched, referred to, linked and ordered.
func SurveyFields(schema *spec.Schema, kind *spec.Kind) []string {
	wanted := map[string]bool{}
	want := func(names ...string) {
		for _, name := range names {
			top, _, _ := strings.Cut(name, ".")
			wanted[top] = true
		}
	}
	want(spec.NameField)
	want(slices.Concat(kind.Scope, kind.Lock, slices.Concat(kind.Distinct...))...)
	for i := range kind.Fields {
		want(kind.Fields[i].Includes)
	}
	for _, other := range schema.Kinds {
		for _, need := range other.Needs {
			if need.Kind == kind.Name {
				want(need.Field)
			}
		}
		for i := range other.Fields {
			values.EachField(&other.Fields[i], func(field *spec.Field) {
				if slices.Contains(field.To, kind.Name) {
					want(demandedOfTarget(field)...)
				}
				if field.Rivalry != nil {
					want(field.Rivalry.Via)
					want(slices.Collect(maps.Keys(field.Rivalry.Where))...)
				}
			})
		}
	}
	names := []string{}
	for i := range kind.Fields {
		if field := &kind.Fields[i]; field.Mirror == "" && (wanted[field.Name] || field.IsLink()) {
			names = append(names, field.Name)
		}
	}
	return names
}

func demandedOfTarget(field *spec.Field) []string {
	names := slices.AppendSeq(slices.Concat(field.Within, field.Facts), maps.Keys(field.Where))
	if field.Take != nil {
		names = append(names, field.Take.From)
	}
	if field.Type == spec.Children {
		names = append(names, field.Mirror)
	}
	return names
}
