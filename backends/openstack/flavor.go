package openstack

import (
	"strings"

	"github.com/invctl/invctl/spec"
)

var flavors = &resource{service: nova, path: "flavors", one: "flavor", many: "flavors"}

var flavor = kind{
	Kind: spec.Kind{
		Name: "Flavor", Doc: "A size of server.", ReferenceOnly: true,
		Fields: []spec.Field{{Name: spec.NameField, Doc: "The name in Nova."}},
	},
	api: flavors,
}

// retiredFlavor starts the ID that stands in for a flavor which servers still have and Nova no longer offers.
const retiredFlavor = "retired:"

// flavorOf returns the ID of a server's flavor, which Nova reports by name alone.
func flavorOf(r *reader, server record) (string, error) {
	name := server.record("flavor").text("original_name")
	byName, err := r.index(flavors, "name", func(found record) []string { return []string{found.text("name")} })
	if len(byName[name]) == 0 {
		return retiredFlavor + name, err
	}
	return byName[name][0].id(), err
}

// lostValues is what is known of an image or a flavor that the lists lack.
func lostValues(source spec.Ref) spec.Values {
	if name, found := strings.CutPrefix(source.ID, retiredFlavor); found {
		return spec.Values{spec.NameField: name}
	}
	return spec.Values{}
}
