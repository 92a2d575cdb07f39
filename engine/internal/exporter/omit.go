package exporter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/spec"
)

func names(omit string, kind *spec.Kind, field *spec.Field) bool {
	qualified := func(kindName string) bool { return strings.EqualFold(omit, kindName+"."+field.Name) }
	return strings.EqualFold(omit, field.Name) || qualified(kind.Name) || slices.ContainsFunc(kind.ShortNames, qualified)
}

func (o Options) omits(kind *spec.Kind, field *spec.Field) bool {
	return slices.ContainsFunc(o.Omit, func(omit string) bool { return names(omit, kind, field) })
}

// checkOmit refuses a field that no kind has, and one without which a document would not load or would rename its object.
func (o Options) checkOmit(sites []*live.Site) error {
	for _, omit := range o.Omit {
		var known []string
		found := false
		for _, site := range sites {
			for _, kind := range site.Schema.Kinds {
				for i := 0; i < len(kind.Fields) && !kind.ReferenceOnly; i++ {
					field := &kind.Fields[i]
					if known = append(known, field.Name); !names(omit, kind, field) {
						continue
					}
					if found = true; field.Has(spec.Required) || field.Name == spec.NameField {
						return fmt.Errorf("--omit %s: a %s cannot do without it. To leave it out of another kind only, write Kind.%s", omit, kind.Name, field.Name)
					}
				}
			}
		}
		if near := spec.Suggest(omit, known); !found && near != "" {
			return fmt.Errorf("--omit %s: no kind has that field; did you mean %s?", omit, near)
		} else if !found {
			return fmt.Errorf("--omit %s: no kind has that field; write a top-level field of spec, as FIELD or Kind.FIELD", omit)
		}
	}
	return nil
}
