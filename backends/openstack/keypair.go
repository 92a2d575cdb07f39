package openstack

import (
	"encoding/base64"
	"maps"
	"regexp"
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
		Check:     reviewBy(checkKeyPair),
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

// keyPairName is what Nova takes before microversion 2.92.
var keyPairName = regexp.MustCompile(`^[a-zA-Z0-9_ -]+$`)

func checkKeyPair(v *review) {
	if !keyPairName.MatchString(v.Want.Text(spec.NameField)) {
		v.report(spec.NameField, "it may have only letters, digits, spaces, dashes and underscores")
	}
	key := v.Want.Text("publicKey")
	if secret, hidden := v.Want["publicKey"].(spec.Secret); hidden {
		key = secret.Reveal()
	}
	if key != "" && !isPublicKey(key) {
		v.report("publicKey", "it is not an SSH public key, such as the line in id_ed25519.pub")
	}
}

// isPublicKey looks for a type, and then data in base64 that starts with the length and the name of that type.
func isPublicKey(line string) bool {
	words := strings.Fields(line)
	if len(words) < 2 {
		return false
	}
	data, err := base64.StdEncoding.DecodeString(words[1])
	return err == nil && len(data) > 4 && strings.HasPrefix(string(data[4:]), words[0])
}
