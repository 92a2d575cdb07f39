// Package manual puts schemas into words, for explain and for the reference page.
package manual

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

// Declarable returns the fields that a document may state.
func Declarable(fields []spec.Field) []*spec.Field {
	var found []*spec.Field
	for i := range fields {
		if !fields[i].Has(spec.ReadOnly) {
			found = append(found, &fields[i])
		}
	}
	return found
}

var scalarNames = map[spec.Type]string{
	spec.Text: "text", spec.Int: "integer", spec.Decimal: "number", spec.Bool: "boolean",
	spec.Size: "size", spec.Password: "secret", spec.Record: "record",
}

func typeName(f *spec.Field) string {
	targets := strings.Join(f.To, " or ")
	switch f.Type {
	case spec.Reference:
		return "reference to " + targets
	case spec.Link:
		return "link to " + targets
	case spec.Links:
		return "links to " + targets
	case spec.Children:
		return "children: " + targets
	case spec.List:
		return "list of " + typeName(new(f.Element()))
	case spec.Map:
		return "map of " + typeName(new(f.Element()))
	case spec.Parts:
		return "parts: " + typeName(new(f.Element()))
	}
	return scalarNames[f.Type]
}

// effect says what a change to the last field of a path costs.
func effect(path []*spec.Field) string {
	has := func(flag spec.Flags) bool {
		return slices.ContainsFunc(path, func(f *spec.Field) bool { return f.Has(flag) })
	}
	switch {
	case has(spec.CreateOnly):
		return createOnly
	case has(spec.Immutable):
		return immutable
	case path[0].Effect != nil || path[0].Type == spec.Children:
		return varies
	}
	return live
}

const (
	live       = "live"
	varies     = "varies"
	createOnly = "create-only"
	immutable  = "immutable"
)

var effectMeanings = map[string]string{
	live:       "a change is made in place, with no restart",
	varies:     "a change may need a restart, lose data or be refused, depending on the object's state; the plan says which",
	createOnly: "the value is used to create the object or part, and a later change does nothing",
	immutable:  "a change is an error, unless you give --replace to make a new object",
}

// ownership says how the ownership and absent sections apply to a top-level field.
func ownership(f *spec.Field) string {
	switch {
	case f.Has(spec.CreateOnly):
		return ""
	case f.Has(spec.AlwaysShared):
		return "It is always shared. To remove a key, set it to null or list it under absent."
	case f.Type == spec.Children:
		return "It takes no value in spec. With exclusive, the children that no document declares are deleted. Those listed under absent are deleted too."
	case f.IsLink() && f.HasOwnership():
		return "With shared, the default, an undeclared link is removed only if it is listed under absent, or if this inventory owns both its ends. " +
			"With exclusive, every undeclared link is removed."
	case f.HasOwnership():
		return "With shared, the default, an undeclared item is removed only if it is listed under absent. With exclusive, every undeclared item is removed."
	}
	return "It is managed only if the document states it. With initial, it is set at creation and then left alone."
}

// traits are the short facts about a field, besides its type and effect.
func traits(f *spec.Field) []string {
	var facts []string
	add := func(applies bool, fact string) {
		if applies {
			facts = append(facts, fact)
		}
	}
	add(f.Has(spec.Required), "required")
	add(f.Has(spec.NeededToCreate), "needed to create")
	add(len(f.Enum) > 0, "one of "+strings.Join(f.Enum, ", "))
	add(f.Default != nil, "default at creation: "+defaultText(f.Default))
	add(len(f.Key) > 0, "each item is identified by "+strings.Join(f.Key, ", "))
	add(f.Has(spec.Nullable), "may be null")
	add(f.Has(spec.Unordered), "in any order")
	add(f.Has(spec.MayBeSecret), "may come from env, file or template")
	add(f.Has(spec.Rotates), "written again when its version changes")
	add(f.Has(spec.Sensitive), "never printed or exported")
	add(f.Has(spec.FilePath), "a path, relative to the file")
	add(f.Has(spec.AlwaysShared), "always shared")
	return facts
}

func defaultText(value any) string {
	switch v := value.(type) {
	case spec.Ref:
		return cmp.Or(v.Name, "id:"+v.ID)
	case []any:
		texts := make([]string, len(v))
		for i, item := range v {
			texts[i] = defaultText(item)
		}
		return cmp.Or(strings.Join(texts, ", "), "none")
	}
	return fmt.Sprint(value)
}

// kindFacts are sentences about a kind as a whole.
func kindFacts(kind *spec.Kind) []string {
	var facts []string
	if len(kind.ShortNames) > 0 {
		facts = append(facts, "Short name: "+strings.Join(kind.ShortNames, ", ")+".")
	}
	if kind.ReferenceOnly {
		return append(facts, "It can be referred to and listed, but not declared.")
	}
	if last := len(kind.Scope) - 1; last >= 0 {
		scope := strings.TrimPrefix(strings.Join(kind.Scope[:last], ", ")+" and "+kind.Scope[last], " and ")
		facts = append(facts, "A document finds one by name within the "+scope+" that it states.")
	}
	if kind.MarkerLimit == 0 {
		facts = append(facts, "It has no room for a marker, so it is always unowned.")
	}
	if kind.HoldsData {
		facts = append(facts, "Deleting one counts as data loss.")
	}
	if kind.Guest != nil {
		var forms []string
		for _, form := range kind.Guest.Waits {
			forms = append(forms, form.Spelling())
		}
		facts = append(facts, "Its waitFor may be "+strings.Join(forms, ", ")+".")
	}
	if len(kind.Terraform) > 0 {
		facts = append(facts, "In Terraform: "+strings.Join(slices.Sorted(maps.Keys(kind.Terraform)), ", ")+".")
	}
	return facts
}

// description is a field's documentation, followed by its traits.
func description(f *spec.Field) string {
	text := strings.TrimSpace(f.Doc)
	if facts := traits(f); len(facts) > 0 {
		text += " (" + strings.Join(facts, "; ") + ")"
	}
	return strings.TrimSpace(text)
}
