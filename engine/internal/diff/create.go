package diff

import (
	"maps"
	"slices"

	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// FromTemplate starts the reason of a change that shows what a new object inherits, or leaves out.
const FromTemplate = "from the template"

// Describe lists a new object's values as changes: one for each field, part and map key.
func Describe(kind *spec.Kind, want spec.Values, name values.Namer) []Change {
	var changes []Change
	for i := range kind.Fields {
		field := &kind.Fields[i]
		add := func(path string, value any, secret bool) {
			if !values.Empty(value) {
				changes = append(changes, Change{Top: field.Name, Path: path, Field: field, After: value, Secret: secret, Effect: spec.Live})
			}
		}
		switch field.Type {
		case spec.Link, spec.Links: // shown as operations of their own
		case spec.Parts:
			for _, part := range inMatchingOrder(field, want.List(field.Name)) {
				add(partPath(field, part, name), part, false)
			}
		case spec.Map:
			entries := want.Record(field.Name)
			for _, key := range slices.Sorted(maps.Keys(entries)) {
				add(field.Name+"["+key+"]", entries[key], values.IsSecretKey(field, key))
			}
		default:
			add(field.Name, want[field.Name], false)
		}
	}
	return changes
}

// Missing names the fields that a new object or part needs and lacks. The parts of a new object are
// not checked: it may get them from what it is made of, as a clone gets its disks.
func Missing(fields []spec.Field, want spec.Values) []string {
	var missing []string
	for i := range fields {
		if fields[i].Has(spec.NeededToCreate) && values.Empty(want[fields[i].Name]) {
			missing = append(missing, fields[i].Name)
		}
	}
	return missing
}

// Inherited shows the parts that a new object would get from its template and that its goal does not state.
// The result's Parts and Values are the parts and map keys that the goal's ownership or absent removes.
func Inherited(goal Goal, parts spec.Values, name values.Namer) *Result {
	c := &comparison{goal: goal, name: name}
	for i := range goal.Kind.Fields {
		c.top = &goal.Kind.Fields[i]
		if c.top.Type == spec.Map && parts.Has(c.top.Name) {
			c.dropInheritedKeys(parts)
		}
		inherited := parts.List(c.top.Name)
		if len(inherited) == 0 {
			continue
		}
		index, stated := newPartIndex(c.top, inherited), make([]bool, len(inherited))
		for _, part := range goal.Values.List(c.top.Name) {
			for _, j := range index.find(part) {
				stated[j] = true
			}
		}
		absent := c.absentParts(index, stated)
		for j, part := range inherited {
			switch {
			case stated[j]:
			case c.removePart(part, absent[j]):
				last := &c.Changes[len(c.Changes)-1]
				last.Reason = FromTemplate + ", and left out: " + last.Reason
			default:
				c.record(Change{Path: c.partPath(part), Field: c.top, After: part, Reason: FromTemplate})
			}
		}
	}
	return &c.Result
}

func (c *comparison) dropInheritedKeys(inherited spec.Values) {
	keys := &comparison{goal: c.goal, live: inherited, name: c.name, top: c.top}
	keys.compareMap()
	for _, change := range keys.Changes {
		if change.Reason != "" {
			change.Reason = FromTemplate + ", and left out: " + change.Reason
			c.Changes = append(c.Changes, change)
		}
	}
	for key, value := range keys.Values.Record(c.top.Name) {
		if value == nil {
			c.Values = with(c.Values, c.top.Name, with(c.Values.Record(c.top.Name), key, nil))
		}
	}
}
