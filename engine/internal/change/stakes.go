package change

import (
	"maps"
	"slices"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/claim"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// Reading the MAC of every VM on a site is costly, and most plans give out none. So holders are read only when a document
// takes a claim, or changes what claims rest on.

// ClaimFields lists, by kind, the fields of declared objects that show whether they take a claim or change its support.
func ClaimFields(schema *spec.Schema) map[*spec.Kind][]string {
	fields, facts := map[*spec.Kind][]string{}, map[*spec.Kind][]string{}
	for _, kind := range schema.Kinds {
		fields[kind] = SupportFields(schema, kind)
		for _, rule := range claim.RulesOf(kind)[:len(kind.Claims)] { // Distinct fields are in every survey
			fields[kind] = append(fields[kind], rule.Fields()...)
			values.EachField(rule.Top, func(field *spec.Field) {
				for _, to := range field.To { // what Held reads of other objects may change too
					facts[schema.Kind(to)] = append(facts[schema.Kind(to)], field.Facts...)
				}
			})
		}
	}
	for kind, names := range facts {
		fields[kind] = append(fields[kind], names...)
	}
	return fields
}

// HoldersToRead lists, by kind, the fields that a plan needs of all objects. The bindings' intents have the ClaimFields.
func HoldersToRead(b *bind.Bindings) map[*spec.Kind][]string {
	s := newSet(b, nil)
	p := &objectPlanner{set: s, b: b}
	for _, o := range s.Declared {
		switch {
		case o.IsNew():
			o.final = values.WithDefaults(o.Kind.Fields, o.Intent.Values)
		case len(o.Intent.Values) > 0:
			o.Diff = diff.Compare(goalOf(o.Object), o.Live.Values, b.Label)
			o.final = o.Diff.Want
		}
	}
	atStake, supportsChange := map[*claim.Rule]bool{}, false
	for _, o := range s.Declared {
		if o.IsNew() {
			p.inherit(o, goalOf(o.Object))
		} else if o.Diff == nil || len(o.Diff.Changes) == 0 {
			continue
		}
		supportsChange = supportsChange || s.changesSupport(o)
		for _, h := range s.newlyHeld(o) {
			atStake[h.Rule] = true
		}
	}
	wanted := map[*spec.Kind][]string{}
	for _, kind := range b.Schema.Kinds {
		for _, rule := range s.rulesOf(kind) {
			if supportsChange && rule.RestsOn != nil || slices.ContainsFunc(slices.Collect(maps.Keys(atStake)), rule.Competes) {
				wanted[kind] = append(wanted[kind], rule.Fields()...)
			}
		}
	}
	return wanted
}
