// Package claim says what an object holds that no other may hold with it. It compiles a kind's Claims and Distinct sets into one form.
package claim

import (
	"cmp"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// Rule is one claim of a kind.
type Rule struct {
	spec.Claim
	Top *spec.Field // the top-level field that holds it
	// Leaf is the field whose value is held: Top, or one of its parts' fields.
	Leaf  *spec.Field
	space string // equal for the rules that compete
}

// Rules are those of one kind.
type Rules []*Rule

// RulesOf compiles a kind's claims.
func RulesOf(kind *spec.Kind) (rules Rules) {
	for _, claim := range kind.Claims {
		rules = append(rules, newRule(kind, claim, claim.Name))
	}
	for _, set := range kind.Distinct {
		names := make([]string, len(set))
		for i, path := range set {
			names[i] = path[strings.Index(path, ".")+1:]
		}
		last := len(set) - 1
		claim := spec.Claim{Name: names[last], Field: set[last], Within: names[:last]}
		if !slices.ContainsFunc(rules, func(r *Rule) bool { return slices.Equal(r.paths(), slices.Sorted(slices.Values(set))) }) {
			rules = append(rules, newRule(kind, claim, kind.Name+" "+strings.Join(set, " ")))
		}
	}
	return rules
}

func newRule(kind *spec.Kind, claim spec.Claim, space string) *Rule {
	top, inner, _ := strings.Cut(claim.Field, ".")
	field := kind.Field(top)
	return &Rule{Claim: claim, Top: field, Leaf: cmp.Or(field.Field(inner), field), space: space}
}

// InParts reports whether each part holds a claim of its own.
func (r *Rule) InParts() bool { return r.Leaf != r.Top }

func (r *Rule) inPart(name string) bool { return r.InParts() && r.Top.Field(name) != nil }

// paths lists the fields that make up the claim, sorted, as Distinct writes them.
func (r *Rule) paths() []string {
	paths := []string{r.Field}
	for _, name := range r.Within {
		if r.inPart(name) {
			name = r.Top.Name + "." + name
		}
		paths = append(paths, name)
	}
	slices.Sort(paths)
	return paths
}

// Fields lists the top-level fields that the claim is read from.
func (r *Rule) Fields() []string {
	return append([]string{r.Top.Name}, slices.DeleteFunc(slices.Clone(r.Within), r.inPart)...)
}

// Sibling returns one of the fields in Within.
func (r *Rule) Sibling(kind *spec.Kind, name string) *spec.Field {
	if r.inPart(name) {
		return r.Top.Field(name)
	}
	return kind.Field(name)
}

// Competes reports whether the two rules are about the same things.
func (r *Rule) Competes(other *Rule) bool { return r.space == other.space }

// Holding is one thing that an object holds.
type Holding struct {
	*Rule
	Key    string      // equal for two holdings of the same thing
	Value  any         // the address, the disk
	Holder spec.Values // the part that holds it, or the whole object
	Scope  spec.Values // the fields in Within
}

// Provider returns the object that the holding rests on, or the zero Ref.
func (h Holding) Provider() spec.Ref {
	if h.RestsOn == nil {
		return spec.Ref{}
	}
	return h.Scope.Ref(h.Within[0])
}

// Held lists what an object with these fields holds. What is known only after apply is left out.
func (rules Rules) Held(record spec.Values, read func(spec.Ref) spec.Values) (held []Holding) {
	for _, r := range rules {
		holders := []spec.Values{record}
		if r.Top.IsLink() || record[r.Top.Name] == nil && r.Held == nil {
			continue
		} else if r.InParts() {
			holders = record.Records(r.Top.Name)
		}
		for _, holder := range holders {
			scope := r.scope(record, holder)
			if !values.AllKnown(scope, r.Within) {
				continue
			}
			for _, value := range r.values(holder, read) {
				if !values.Empty(value) && !values.IsUnknown(value) {
					held = append(held, Holding{r, r.space + " " + values.Tuple(scope, r.Within) + values.Fingerprint(value), value, holder, scope})
				}
			}
		}
	}
	return held
}

func (r *Rule) scope(record, holder spec.Values) spec.Values {
	scope := make(spec.Values, len(r.Within))
	for _, name := range r.Within {
		if scope[name] = record[name]; r.inPart(name) {
			scope[name] = holder[name]
		}
	}
	return scope
}

func (r *Rule) values(holder spec.Values, read func(spec.Ref) spec.Values) []any {
	switch {
	case r.Held != nil:
		return r.Held(holder, read)
	case r.Leaf.Type == spec.List:
		return holder.List(r.Leaf.Name)
	}
	return []any{holder[r.Leaf.Name]}
}

// Has reports whether any of the holdings is of that thing.
func Has(held []Holding, key string) bool {
	return slices.ContainsFunc(held, func(h Holding) bool { return h.Key == key })
}
