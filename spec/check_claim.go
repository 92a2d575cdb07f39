package spec

import (
	"maps"
	"slices"
	"strings"
)

// claim checks that a claim's names lead to fields that can do what it says.
func (c *checker) claim(kind *Kind, claim Claim) {
	where := kind.Name + ".Claims[" + claim.Name + "]"
	name, inner, inParts := strings.Cut(claim.Field, ".")
	top := kind.Field(name)
	c.assert(claim.Name != "", where, "needs a Name")
	if !c.assert(top != nil && (!inParts || top.Type == Parts && top.Field(inner) != nil), where, "Field names %q, which is not a field of the kind or of its parts", claim.Field) {
		return
	}
	siblings := kind.Fields
	if inParts {
		siblings = slices.Concat(top.Fields, siblings)
	}
	c.exist(where, "Within", siblings, claim.Within...)
	clearable := inParts || top.Has(Nullable) || top.Type == Text || top.Type == List
	c.assert(!claim.Removable || clearable && !top.IsLink() && !top.Has(CreateOnly|Immutable|ReadOnly), where, "Removable needs parts that can be removed, or a field that can be cleared")
	c.assert(!top.IsLink() || len(claim.Idle) > 0, where, "a claim on links needs Idle")
	for _, idle := range slices.Sorted(maps.Keys(claim.Idle)) {
		field := kind.Field(idle)
		c.assert(field != nil && field.Effect != nil && field.accepts(claim.Idle[idle]), where, "Idle has %q, which is not a field with an Effect and that value", idle)
	}
	if support := claim.RestsOn; support != nil && c.assert(len(claim.Within) > 0 && support.Provides != nil, where, "RestsOn needs Within and Provides") {
		if provider := c.typed(where, "Within", siblings, claim.Within[0], Reference, "a Reference, as RestsOn needs"); provider != nil {
			c.exist(where, "RestsOn", c.targetFields(provider), support.Field)
			if support.Unless != "" {
				c.exist(where, "RestsOn", c.targetFields(provider), support.Unless)
			}
		}
	}
}
