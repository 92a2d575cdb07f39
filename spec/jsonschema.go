package spec

import (
	"encoding/json"
	"regexp"
	"strings"
)

// rule is a JSON Schema, or the named properties of one.
type rule map[string]any

// JSONSchema describes documents to editors, in draft 7. It accepts what Load accepts, and leaves to Load what
// depends on variables, on other documents or on a platform's own rules.
func JSONSchema(schemas []*Schema) ([]byte, error) {
	versions := []string{inventoryVersion}
	cases := []rule{when("apiVersion", inventoryVersion, ownKindsRule(schemas))}
	for _, schema := range schemas {
		var names []string
		var kinds []rule
		for _, kind := range schema.Kinds {
			if !kind.ReferenceOnly {
				names, kinds = append(names, kind.Name), append(kinds, when("kind", kind.Name, kindRule(kind)))
			}
		}
		if len(kinds) > 0 {
			versions = append(versions, schema.Name+versionSuffix)
			cases = append(cases, when("apiVersion", schema.Name+versionSuffix, rule{"properties": rule{"kind": rule{"enum": names}}, "allOf": kinds}))
		}
	}
	document := rule{
		"type":       []string{"object", "null"},
		"required":   []string{"apiVersion", "kind", "metadata"},
		"properties": rule{"apiVersion": rule{"description": "The platform, or invctl/v1 for an Inventory, a Component or a Use.", "enum": versions}},
		"allOf":      cases,
	}
	text, err := json.MarshalIndent(rule{
		"$schema": "http://json-schema.org/draft-07/schema#",
		"title":   "invctl documents",
		"if":      rule{"type": "array"},
		"then":    rule{"items": defined("document")},
		"else":    defined("document"),
		"definitions": rule{
			"document": document,
			"metadata": metadataRule(),
			"variable": rule{"type": "string", "pattern": `\$\{(var\.|let\.|param\.|each[.}:])`},
			"secret":   secretRule(),
		},
	}, "", "  ")
	return append(text, '\n'), err
}

func when(property, value string, then rule) rule {
	return rule{"if": rule{"type": "object", "required": []string{property}, "properties": rule{property: rule{"const": value}}}, "then": then}
}

func defined(name string) rule { return rule{"$ref": "#/definitions/" + name} }

func anyOf(rules ...rule) rule { return rule{"anyOf": rules} }

func orVariable(rules ...rule) rule { return anyOf(append(rules, defined("variable"))...) }

func optional(r rule) rule { return orVariable(r, rule{"type": "null"}) }

func described(r rule, text string) rule {
	r["description"] = text
	return r
}

func closed(properties rule, required ...string) rule {
	r := rule{"type": "object", "properties": properties, "patternProperties": rule{"^<<$": true}, "additionalProperties": false}
	if len(required) > 0 {
		r["if"], r["else"] = rule{"required": []string{"<<"}}, rule{"required": required} // what is merged may have them
	}
	return r
}

// textRule allows whatever YAML makes of a scalar, since Load takes its source text.
func textRule() rule { return rule{"type": []string{"string", "number", "boolean"}} }

func matching(pattern string) rule { return rule{"type": "string", "pattern": "^(" + pattern + ")$"} }

// anyCase matches words in any case, for which JSON Schema has no flag.
func anyCase(words ...string) rule {
	var pattern strings.Builder
	for _, word := range words {
		pattern.WriteByte('|')
		for _, r := range word {
			if lower, upper := strings.ToLower(string(r)), strings.ToUpper(string(r)); lower != upper {
				pattern.WriteString("[" + lower + upper + "]")
			} else {
				pattern.WriteString(regexp.QuoteMeta(lower))
			}
		}
	}
	return matching(pattern.String()[1:])
}

func enumRule(words []string) rule {
	values := ListOf(words)
	for _, word := range words {
		var unquoted any // 4 and true are choices too, where "4" and "true" are
		if json.Unmarshal([]byte(word), &unquoted) == nil && unquoted != nil {
			values = append(values, unquoted)
		}
	}
	return orVariable(rule{"enum": values}, anyCase(words...))
}

func kindRule(kind *Kind) rule {
	ownership, absent := rule{}, rule{}
	for i := range kind.Fields {
		field := &kind.Fields[i]
		if allowed := field.ownerships(); len(allowed) > 0 && !field.Has(ReadOnly) {
			ownership[field.Name] = described(enumRule(allowed), field.Doc)
		}
		if field.HasOwnership() && !field.Has(ReadOnly) {
			absent[field.Name] = described(orVariable(rule{"type": "array", "items": absentRule(field)}), field.Doc)
		}
	}
	spec := recordRule(kind.Fields, true)
	document := closed(rule{
		"apiVersion": true,
		"kind":       rule{"description": kind.Doc},
		"forEach":    described(forEachRule(), forEachKey.Doc),
		"let":        described(mapRule(), letKey.Doc),
		"when":       described(whenRule(), whenKey.Doc),
		"after":      described(afterRule(), afterKey.Doc),
		"metadata":   orVariable(defined("metadata")),
		"spec":       described(optional(spec), kind.Doc),
		"ownership":  described(optional(closed(ownership)), ownershipKey.Doc),
		"absent":     described(optional(closed(absent)), absentKey.Doc),
	})
	if kind.Guest != nil {
		document["properties"].(rule)["waitFor"] = described(optional(waitForRule(kind.Guest)), waitForKey.Doc)
	}
	if spec["else"] != nil {
		document["required"] = []string{"spec"}
	}
	return document
}

func waitForRule(guest *Guest) rule {
	var forms []rule
	endpoint := rule{string(WaitAddress): described(textRule(), "Only addresses in this network count.")}
	for _, form := range guest.Waits {
		if form == WaitPort {
			endpoint[string(form)] = described(elementRule(&Field{Type: Int}), "A TCP port that must accept a connection.")
		} else {
			forms = append(forms, enumRule([]string{string(form)}))
		}
	}
	return anyOf(append(forms, closed(endpoint))...)
}

func absentRule(field *Field) rule {
	element := field.Element()
	switch {
	case field.Type == Map:
		return textRule()
	case len(field.Key) > 0:
		return anyOf(textRule(), recordRule(field.Fields, false))
	default:
		return elementRule(&element)
	}
}

func recordRule(fields []Field, whole bool) rule {
	properties := rule{}
	for i := range fields {
		if field := &fields[i]; field.declarable() {
			properties[field.Name] = described(fieldRule(field), field.Doc)
		}
	}
	required := fieldNames(fields, func(f *Field) bool { return whole && f.Has(Required) && f.Name != NameField })
	return closed(properties, required...)
}

func fieldRule(field *Field) rule {
	var r rule
	switch element := field.Element(); field.Type {
	case List, Parts, Links:
		r = orVariable(rule{"type": "array", "items": elementRule(&element)})
	case Map:
		r = orVariable(rule{"type": "object", "additionalProperties": anyOf(elementRule(&element), rule{"type": "null"})})
	default:
		if r = elementRule(field); field.Has(Spreads) {
			r = anyOf(r, rule{"type": "array", "minItems": 1, "items": r})
		}
	}
	if field.nullable() && !field.Has(Required) {
		return anyOf(r, rule{"type": "null"})
	}
	return r
}

func elementRule(field *Field) rule {
	switch field.Type {
	case Int:
		return orVariable(rule{"type": "integer"}, matching(`[-+]?[0-9]+(\.0)?`))
	case Decimal:
		return orVariable(rule{"type": "number"}, matching(`[-+]?[0-9.]+([eE][-+]?[0-9]+)?`))
	case Bool:
		return orVariable(rule{"type": "boolean"}, anyCase("true", "false", "yes", "no", "on", "off"))
	case Size:
		return orVariable(matching(`0|[0-9.]+ *([bB]|[kKmMgGtTpP][iI][bB]?)`), rule{"const": 0})
	case Password:
		return orVariable(defined("secret"))
	case Record:
		return orVariable(recordRule(field.Fields, true))
	}
	r := textRule()
	if len(field.Enum) > 0 {
		r = enumRule(field.Enum)
	}
	if field.Type == Text && field.Has(MayBeSecret) {
		return anyOf(r, defined("secret"))
	}
	return r
}
