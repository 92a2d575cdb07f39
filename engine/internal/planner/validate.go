package planner

import (
	"slices"

	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// Validate finds the faults between documents that need no platform: statements about links that contradict
// each other, parents in a circle, and keys too long for a marker.
func Validate(files *spec.Files, schemas []*spec.Schema) error {
	r := newRun(files, Options{})
	for _, declared := range files.Sites {
		i := slices.IndexFunc(schemas, func(schema *spec.Schema) bool { return schema.Name == declared.Backend })
		if i < 0 {
			r.fail(declared.Position, "site %s: unknown backend %q", declared.Name, declared.Backend)
			continue
		}
		s := newSite(r, &live.Site{Name: declared.Name, Schema: schemas[i]})
		s.offline = true
		for _, d := range s.declarations {
			s.bindNew(d)
		}
		for _, d := range s.declarations {
			s.resolveOffline(d)
			if s.canMark(d.doc.Kind) {
				s.newMarker(d.doc)
			}
		}
		s.checkTrees()
		s.links = newLinkSet()
		s.collectStatements()
		s.checkStatements()
	}
	return r.err()
}

// resolveOffline resolves a document's links and parent as far as they name keys in the files.
func (s *site) resolveOffline(d *declaration) {
	d.want, d.resolved = spec.Values{}, map[string]any{}
	for i := range d.doc.Kind.Fields {
		top := &d.doc.Kind.Fields[i]
		value, stated := d.doc.Spec[top.Name]
		if _, isRef := value.(spec.Ref); !stated || !isRef && !top.IsLink() {
			continue
		}
		var known []any
		values.EachRef(top, value, func(field *spec.Field, ref spec.Ref) {
			if found, _ := s.byDeclaredKey(kindsOf(field, ref), ref.Name); len(found) == 1 {
				known = append(known, found[0].ref)
			}
		})
		switch d.resolved[top.Name] = nil; {
		case top.Type == spec.Links:
			d.want[top.Name] = known
		case len(known) == 1:
			d.want[top.Name], d.resolved[top.Name] = known[0], known[0]
		case value == nil:
			d.want[top.Name] = nil
		}
	}
}
