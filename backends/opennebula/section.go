package opennebula

import (
	"maps"
	"slices"

	"github.com/invctl/invctl/spec"
)

// section is a Record field that one vector holds, such as TOPOLOGY.
type section struct {
	name, vector, doc string
	bound             bindings
}

func (s section) field(flags spec.Flags) spec.Field {
	return spec.Field{Name: s.name, Type: spec.Record, Flags: flags, Fields: s.bound.fields(), Doc: s.doc}
}

// read adds the field to values, if the vector has any of its keys.
func (s section) read(vector *node, values spec.Values) {
	if inner := s.bound.read(vector, spec.Values{}); len(inner) > 0 {
		values[s.name] = inner
	}
}

// paths returns the bindings with their keys as VECTOR/KEY.
func (s section) paths() bindings {
	paths := slices.Clone(s.bound)
	for i := range paths {
		paths[i].key = s.vector + "/" + paths[i].key
	}
	return paths
}

// patch changes the keys that values has for the field. A null removes the vector.
func (s section) patch(p *patch, values spec.Values) error {
	if values.Has(s.name) && values[s.name] == nil {
		p.replace(s.vector, nil)
	}
	return s.paths().patch(p, values.Record(s.name))
}

// in returns what a template says, be it in the field or among its attributes.
func (s section) in(template spec.Values) spec.Values {
	return overlaid(s.paths().readFrom(template.Record("attributes")), template.Record(s.name))
}

// overlaid returns the values of all the layers. A later one wins.
func overlaid(layers ...spec.Values) spec.Values {
	all := spec.Values{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}
