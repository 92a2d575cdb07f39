package conformance

import (
	"reflect"
	"testing"

	"github.com/invctl/invctl/spec"
)

// checkCoverage fails for each field that no case states, each changeable one that no case changes,
// and each field and choice that no fact checks on the server.
func checkCoverage(t *testing.T, platform Platform) {
	d := NewDriver(t, platform.Backend, platform.Env)
	covered := map[string]bool{}
	for _, c := range platform.Cases {
		var previous *spec.Document
		var docs []*spec.Document
		for _, files := range c.files(t, d) {
			doc := c.subject(files)
			noteDocument(covered, doc, previous)
			previous, docs = doc, append(docs, doc)
		}
		c.noteFacts(t, covered, docs)
	}
	owed := map[string]bool{}

	owe := func(path string, inner func()) {
		switch owed[path] = true; {
		case platform.Untested[path] != "":
		case !covered[path]:
			t.Errorf("no case covers %s", path)
		case inner != nil:
			inner()
		}
	}
	var oweFields func(path string, fields []spec.Field, top bool)
	oweFields = func(path string, fields []spec.Field, top bool) {
		for _, field := range fields {
			if field.Has(spec.ReadOnly) || field.Type == spec.Children {
				continue
			}
			owe(path+"."+field.Name, func() {
				if top && !field.Has(spec.CreateOnly|spec.Immutable) {
					owe(path+"."+field.Name+" changes", nil)
				}
				if len(field.Fields) == 0 {
					owe(path+"."+field.Name+" fact", func() {
						for _, choice := range choices(&field) {
							owe(path+"."+field.Name+"="+choice, nil)
						}
					})
				}
				oweFields(path+"."+field.Name, field.Fields, false)
			})
		}
	}
	for _, kind := range d.schema.Kinds {
		if !kind.ReferenceOnly {
			owe(kind.Name, func() { oweFields(kind.Name, kind.Fields, true) })
		}
	}
	for path := range platform.Untested {
		if !owed[path] {
			t.Errorf("Untested names %s, which the suite does not ask for", path)
		}
	}
}

func noteDocument(covered map[string]bool, doc, previous *spec.Document) {
	covered[doc.Kind.Name] = true
	noteValue(covered, doc.Kind.Name, doc.Spec)
	for _, field := range doc.Kind.Fields {
		if previous != nil && (len(doc.Absent[field.Name]) > 0 || !reflect.DeepEqual(doc.Spec[field.Name], previous.Spec[field.Name])) {
			covered[doc.Kind.Name+"."+field.Name+" changes"] = true
		}
	}
}

func noteValue(covered map[string]bool, path string, value any) {
	switch v := value.(type) {
	case spec.Values:
		for name, inner := range v {
			covered[path+"."+name] = true
			noteValue(covered, path+"."+name, inner)
		}
	case []any:
		for _, item := range v {
			noteValue(covered, path, item)
		}
	}
}
