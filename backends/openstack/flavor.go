package openstack

import (
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

var flavors = &resource{service: api.Nova, path: "flavors", listPath: "flavors/detail", one: "flavor", many: "flavors"}

var flavor = kind{
	Kind: spec.Kind{
		Name: "Flavor", Doc: "A size of server.", ReferenceOnly: true,
	},
	fields: []field{
		bind("name", spec.Field{Name: spec.NameField, Doc: "The name in Nova."}),
		custom(fact("memory", spec.Size, "Its memory.")),
		bind("disk", fact("disk", spec.Size, "Its root disk; 0 for the size of the image.")),
		bind("OS-FLV-EXT-DATA:ephemeral", fact("ephemeralDisk", spec.Size, "Its ephemeral disk.")),
		bind("OS-FLV-DISABLED:disabled", fact("disabled", spec.Bool, "Whether Nova has stopped offering it.")),
	},
	collection: flavors,
	read: func(_ *reader, found record, object *backends.Object) error {
		object.Values["memory"] = found.size("ram", spec.MiB)
		return nil
	},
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

// retiredFlavors lets documents go on naming the flavors that their servers have.
func retiredFlavors(objects []backends.Object) []backends.Object {
	var retired []backends.Object
	seen := map[string]bool{}
	for _, object := range objects {
		id := object.Values.Ref("flavor").ID
		if name, found := strings.CutPrefix(id, retiredFlavor); found && !seen[id] {
			seen[id] = true
			retired = append(retired, backends.Object{Kind: flavor.Name, ID: id, External: true, Values: spec.Values{spec.NameField: name}})
		}
	}
	return retired
}
