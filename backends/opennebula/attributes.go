package opennebula

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

// markerKey holds the marker. All attributes that start with it are invctl's own.
const markerKey = "INVCTL"

var (
	keyPattern    = regexp.MustCompile(`^[A-Z_][A-Z0-9_.-]*(/[A-Z_][A-Z0-9_.-]*)?$`)
	secretPattern = regexp.MustCompile(`PASSWORD|PASSWD|PASSPHRASE|SECRET|(PRIVATE|ACCESS|API|CEPH)_?KEY|CREDENTIAL|(^|[_/])(PASS|TOKEN)$|CLUSTER_SPEC$`)
	// encryptedKeys are those of a stock oned.conf. They read back as ciphertext.
	encryptedKeys = []string{
		"CONTEXT/PASSWORD", "ONEAPP_ONEKS_CLUSTER_SPEC", "SSH_PRIVATE_KEY", "SSH_PASSPHRASE",
		"RESTIC_PASSWORD", "NETAPP_PASS", "PUREFA_API_TOKEN",
	}
)

// attributeMap is a Map field over the attributes of one element that no other field holds.
type attributeMap struct {
	name, doc string
	flags     spec.Flags
	// vector confines the map to one vector of the element, such as CONTEXT.
	vector string
	// flat says that the element is itself a vector, and so can hold none.
	flat bool
	// vectorsOnly matches the attributes that cannot be single values.
	vectorsOnly *regexp.Regexp
	// equal replaces sameText.
	equal func(live, want any) bool
	// platform matches the keys that oned writes by itself.
	platform *regexp.Regexp
	// reserved maps each key that the map leaves out to the field to use instead, or to "".
	reserved map[string]string
	// shared maps each key that a field holds, and that the map still accepts, to that field.
	shared map[string]string
	// guest tells the keys of guest data.
	guest func(key string) bool
}

// keys matches any of the space-separated patterns, and the keys of vectors that they match.
func keys(patterns string) *regexp.Regexp {
	return regexp.MustCompile(`^(` + strings.Join(strings.Fields(patterns), "|") + `)(/|$)`)
}

// reserve keeps the space-separated keys out of the map.
func (m *attributeMap) reserve(names, field string) {
	if m.reserved == nil {
		m.reserved = map[string]string{}
	}
	for name := range strings.FieldsSeq(names) {
		m.reserved[name] = field
	}
}

// leaveTo gives the keys of the bindings over to their fields.
func (m *attributeMap) leaveTo(bound bindings) {
	for _, b := range bound {
		if !b.alsoAttribute {
			m.reserve(b.key, b.Name)
			continue
		}
		m.share(b.key, b.Name)
	}
}

// share gives a key, or a whole vector, to a field. Files may still state it in the map.
func (m *attributeMap) share(key, field string) {
	if m.shared == nil {
		m.shared = map[string]string{}
	}
	m.shared[key] = field
}

// fieldFor returns the field that shares a key, or "".
func (m *attributeMap) fieldFor(key string) string {
	vector, _, _ := strings.Cut(key, "/")
	return cmp.Or(m.shared[key], m.shared[vector])
}

func (m *attributeMap) checkStatedOnce(declared spec.Values) error {
	for _, key := range slices.Sorted(maps.Keys(declared.Record(m.name))) {
		if field := m.fieldFor(key); declared.Has(field) {
			return &spec.FieldError{Field: field, Message: "it is the attribute " + key + ", which is stated too: remove the attribute"}
		}
	}
	return nil
}

func (m *attributeMap) field() spec.Field {
	equal := sameText
	if m.equal != nil {
		equal = m.equal
	}
	return spec.Field{
		Name: m.name, Doc: m.doc, Type: spec.Map, Of: spec.Text, Flags: m.flags | spec.MayBeSecret,
		Normalize: normalizeText, NormalizeKey: m.normalizeKey, Equal: equal,
		PlatformKey: m.isPlatform, SecretKey: m.isSecret, GuestKey: m.guest,
	}
}

func (m *attributeMap) isPlatform(key string) bool {
	return m.fieldFor(key) != "" || m.platform != nil && m.platform.MatchString(key)
}

// isSecret goes by the key's looks. A context's TOKEN is only the switch for OneGate.
// RANDOM_PASSWD is a switch too, but saved plans hold it as a secret, and would be refused if it were shown.
func (m *attributeMap) isSecret(key string) bool {
	return secretPattern.MatchString(key) && m.path(key) != "CONTEXT/TOKEN"
}

func (m *attributeMap) normalizeKey(written string) (string, error) {
	key := strings.ToUpper(written)
	name, _, inVector := strings.Cut(key, "/")
	field, reserved := m.reserved[name]
	switch {
	case !keyPattern.MatchString(key):
		return "", fmt.Errorf("%q cannot name an attribute: use letters, digits and _, starting with a letter, and VECTOR/KEY for a key of a vector", written)
	case inVector && (m.flat || m.vector != ""):
		return "", fmt.Errorf("%q cannot be stored here: vectors do not nest", written)
	case !inVector && m.vectorsOnly != nil && m.vectorsOnly.MatchString(key):
		return "", fmt.Errorf("%s is a vector: name one of its keys, as %[1]s/KEY", key)
	case strings.HasPrefix(key, markerKey):
		return "", fmt.Errorf("%s is reserved: invctl keeps its own attributes under %s", key, markerKey)
	case reserved && field != "":
		return "", fmt.Errorf("%s is set by the field %s, and not as an attribute", name, field)
	case reserved:
		return "", fmt.Errorf("%s cannot be set as an attribute of this kind: OpenNebula keeps it elsewhere, or for itself", name)
	}
	return key, nil
}

// read leaves out attributes that repeat, which a map cannot hold. They are never changed.
func (m *attributeMap) read(element *node) spec.Values {
	values := spec.Values{}
	add := func(key, path, text string) {
		if normal, err := m.normalizeKey(key); err != nil || normal != key || text == "" {
			return
		}
		values[key] = text
		if slices.Contains(encryptedKeys, path) {
			values[key] = spec.Unknown{}
		}
	}
	if m.vector != "" {
		element = element.first(m.vector)
	}
	for _, attribute := range unrepeated(element) {
		if len(attribute.children) == 0 {
			add(attribute.name, m.path(attribute.name), trim(attribute.text))
		}
		for _, entry := range attribute.children {
			path := attribute.name + "/" + entry.name
			add(path, path, trim(entry.text))
		}
	}
	return values
}

// undeclarable names the attributes that read leaves out because they repeat, and that no field holds.
func (m *attributeMap) undeclarable(element *node) []string {
	return slices.DeleteFunc(m.repeated(element), m.isPlatform)
}

func (m *attributeMap) repeated(element *node) (names []string) {
	if element == nil {
		return nil
	}
	seen := make(map[string]int, len(element.children))
	for _, attribute := range element.children {
		_, reserved := m.reserved[attribute.name]
		if seen[attribute.name]++; seen[attribute.name] == 2 && !reserved {
			names = append(names, attribute.name)
		}
	}
	return names
}

func unrepeated(element *node) []*node {
	if element == nil {
		return nil
	}
	counts := make(map[string]int, len(element.children))
	for _, child := range element.children {
		counts[child.name]++
	}
	return slices.DeleteFunc(slices.Clone(element.children), func(child *node) bool { return counts[child.name] > 1 })
}

func (m *attributeMap) path(key string) string {
	if m.vector == "" {
		return key
	}
	return m.vector + "/" + key
}

// write patches in the keys that values has for this map.
func (m *attributeMap) write(p *patch, values spec.Values) error {
	changed := values.Record(m.name)
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(changed)) {
		errs = append(errs, p.set(m.path(key), changed.Text(key)))
	}
	return errors.Join(errs...)
}

func normalizeText(value any) (any, error) {
	text, ok := value.(string)
	if !ok {
		return value, nil
	}
	return storable(text)
}

// sameText compares a secret, which is not normalised, as oned would have stored it.
func sameText(live, want any) bool {
	normal, err := normalizeText(want)
	return err == nil && live == normal
}
