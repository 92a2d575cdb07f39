package spec

// These are the rules of the JSON Schema that are the same on every platform.

// with makes the rule of a map that has just the Key's keys, with their descriptions.
func (k Key) with(rules rule, required ...string) rule {
	for _, inner := range k.Keys {
		rules[inner.Name] = described(rules[inner.Name].(rule), inner.Doc)
	}
	return closed(rules, required...)
}

func (k Key) at(name string) Key {
	for _, inner := range k.Keys {
		if inner.Name == name {
			return inner
		}
	}
	panic("no key " + name)
}

func forEachRule() rule {
	return orVariable(rule{"type": []string{"array", "object"}}, matching(`[0-9]+ *\.\. *[0-9]+`))
}

func mapRule() rule { return rule{"type": []string{"object", "null"}} }

func whenRule() rule {
	return anyOf(elementRule(&Field{Type: Bool}), rule{"type": "string", "pattern": `[$%]\{`})
}

func afterRule() rule {
	return optional(anyOf(rule{"type": "string"}, rule{"type": "array", "items": rule{"type": "string"}}))
}

func labelsRule() rule { return optional(rule{"type": "object", "additionalProperties": textRule()}) }

func metadataRule() rule {
	return metadataKey.with(rule{"name": textRule(), "site": optional(textRule()), "id": optional(textRule()), "renamedFrom": optional(textRule()),
		"protect": optional(elementRule(&Field{Type: Bool})), "labels": labelsRule()}, "name")
}

func secretRule() rule {
	r := closed(rule{
		"env":      described(textRule(), envKey.Doc),
		"file":     described(textRule(), fileKey.Doc),
		"template": described(textRule(), templateKey.Doc),
		"version":  described(optional(textRule()), versionKey.Doc),
		"encode":   described(optional(enumRule(encodings)), encodeKey.Doc),
		"with": described(optional(rule{"type": "object", "additionalProperties": rule{"properties": rule{addressOfKey: rule{"description": addressKey.Doc}}}}),
			withKey.Doc),
	})
	var sources []rule
	for _, source := range secretSources {
		sources = append(sources, rule{"required": []string{source}})
	}
	r["oneOf"], r["dependencies"] = sources, rule{"with": []string{"template"}}
	return r
}

func ownKindsRule(schemas []*Schema) rule {
	var names []string
	var cases []rule
	for i, r := range []rule{inventoryRule(schemas), componentRule(), useRule()} {
		kind := OwnKinds()[i]
		r["apiVersion"], r["kind"] = true, rule{"description": kind.Doc}
		names, cases = append(names, kind.Name), append(cases, when("kind", kind.Name, kind.with(r)))
	}
	return rule{"properties": rule{"kind": rule{"enum": names}}, "allOf": cases}
}

func nameOnlyRule(kind Key) rule {
	return orVariable(kind.at("metadata").with(rule{"name": textRule()}, "name"))
}

func inventoryRule(schemas []*Schema) rule {
	backends := namesOf(schemas, func(s *Schema) string { return s.Name })
	cases := []rule{{"type": "object", "required": []string{"backend"}, "properties": rule{"backend": orVariable(rule{"enum": backends})}}}
	for _, schema := range schemas {
		site := recordRule(schema.Site, true)
		site["properties"].(rule)["backend"] = rule{"description": "The site's platform."}
		cases = append(cases, when("backend", schema.Name, site))
	}
	return rule{"metadata": nameOnlyRule(inventoryKey), "let": mapRule(), "spec": anyOf(rule{"type": "null"}, inventoryKey.at("spec").with(rule{
		"vars": mapRule(), "lock": optional(enumRule(locks)), "sites": optional(rule{"type": "object", "additionalProperties": orVariable(rule{"allOf": cases})})}))}
}

func componentRule() rule {
	return rule{"metadata": nameOnlyRule(componentKey), "let": mapRule(), "spec": componentKey.at("spec").with(rule{
		"required":  rule{"type": []string{"array", "null"}, "items": rule{"type": "string"}},
		"params":    mapRule(),
		"documents": rule{"type": "array", "items": defined("document")},
	}, "documents")}
}

func useRule() rule {
	return rule{"forEach": forEachRule(), "let": mapRule(), "when": whenRule(), "after": afterRule(),
		"metadata": orVariable(useKey.at("metadata").with(rule{"name": textRule(), "site": optional(textRule()), "labels": labelsRule()}, "name")),
		"spec":     orVariable(useKey.at("spec").with(rule{"component": textRule(), "params": orVariable(mapRule())}, "component"))}
}
