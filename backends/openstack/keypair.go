package openstack

import (
	"maps"
	"strings"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

var keyPairs = &resource{
	service: api.Nova, path: "os-keypairs", one: "keypair", many: "keypairs",
	// In a list each record is wrapped once more. The API addresses a key pair by its name.
	amend: func(r record, _ []byte) error {
		maps.Copy(r, r.record("keypair"))
		r["id"] = r["name"]
		return nil
	},
}

var keyPair = kind{
	Kind: spec.Kind{
		Name: "KeyPair", ShortNames: []string{"key"}, Unique: true,
		Doc:       "An SSH public key for new servers. It belongs to the user and not to the project, and has no room for a marker.",
		Terraform: map[string]string{"openstack_compute_keypair_v2": "name"},
	},
	fields: []field{
		bind("name", spec.Field{Name: spec.NameField, Flags: spec.Immutable, Normalize: kit.Text(trimmedText), Doc: "The name in OpenStack, which is also its ID."}),
		bind("public_key", spec.Field{
			Name: "publicKey", Flags: fixed | spec.MayBeSecret, Doc: "The key, as a line of authorized_keys.",
			Normalize: kit.Text(func(key string) (string, error) { return strings.TrimSpace(key), nil }),
			Equal: func(live, want any) bool {
				a, _ := live.(string)
				b, _ := want.(string)
				return strings.TrimSpace(a) == strings.TrimSpace(b) // a file ends in a newline
			},
		}),
	},
	collection: keyPairs,
}
