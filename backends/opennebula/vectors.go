package opennebula

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/spec"
)

// vectorsField is a map over the vectors that repeat and have no field. They have nothing but their order to be known by,
// so a key is VECTOR/PLACE/KEY. A vector that occurs once is among the attributes.
const vectorsField = "vectors"

var (
	placedKeyPattern = regexp.MustCompile(`^([^/]+)/([1-9]\d{0,2})/([^/]+)$`)
	// singleVectors are those of which oned keeps or reads only one.
	singleVectors = keys("OS FEATURES GRAPHICS VIDEO CPU_MODEL TOPOLOGY VMGROUP BACKUP_CONFIG NIC_DEFAULT TPM USER_INPUTS")
)

// placedKey is a key of the map, taken apart.
type placedKey struct {
	vector string
	place  int // from 1
	key    string
}

func parsePlacedKey(text string) placedKey {
	parts := placedKeyPattern.FindStringSubmatch(text)
	if parts == nil {
		return placedKey{}
	}
	return placedKey{parts[1], int(number(parts[2])), parts[3]}
}

func (k placedKey) path() string { return k.vector + "/" + k.key }

// vectorsFieldBeside returns the field for the vectors that an object's attributes leave out.
func vectorsFieldBeside(attributes *attributeMap) spec.Field {
	return spec.Field{
		Name: vectorsField, Type: spec.Map, Of: spec.Text, Flags: spec.MayBeSecret, Normalize: normalizeText, Equal: sameText,
		Doc:          "Vectors that occur more than once and have no field. RAW/2/DATA is the key DATA of the second RAW.",
		NormalizeKey: attributes.normalizePlacedKey,
		SecretKey:    func(key string) bool { return attributes.isSecret(parsePlacedKey(key).path()) },
		GuestKey:     func(key string) bool { return attributes.guest(parsePlacedKey(key).path()) },
	}
}

func (m *attributeMap) normalizePlacedKey(written string) (string, error) {
	key := parsePlacedKey(strings.ToUpper(written))
	switch _, err := m.normalizeKey(key.path()); {
	case key.place == 0:
		return "", fmt.Errorf("%q is not VECTOR/PLACE/KEY, such as RAW/2/DATA: places count from 1", written)
	case err != nil:
		return "", err
	case singleVectors.MatchString(key.vector):
		return "", fmt.Errorf("OpenNebula reads only one %s", key.vector)
	case m.fieldFor(key.vector) != "":
		return "", fmt.Errorf("%s is set by the field %s", key.vector, m.fieldFor(key.vector))
	}
	return strings.ToUpper(written), nil
}

// holdsRepeated reports whether the map of vectors can hold all the attributes of a name.
func (m *attributeMap) holdsRepeated(element *node, name string) bool {
	normal, err := m.normalizePlacedKey(name + "/1/KEY")
	return err == nil && normal == name+"/1/KEY" && !slices.ContainsFunc(element.all(name), func(n *node) bool { return len(n.children) == 0 })
}

func (m *attributeMap) readVectors(element *node) spec.Values {
	values := spec.Values{}
	for _, name := range m.repeated(element) {
		if !m.holdsRepeated(element, name) {
			continue
		}
		for i, vector := range element.all(name) {
			for _, entry := range vector.children {
				key := name + "/" + strconv.Itoa(i+1) + "/" + entry.name
				if normal, err := m.normalizePlacedKey(key); err == nil && normal == key && trim(entry.text) != "" {
					values[key] = trim(entry.text)
				}
			}
		}
	}
	return values
}

// vectorNames returns the names of the vectors that the keys of a map belong to, in order.
func vectorNames(keys []string) (names []string) {
	for _, key := range keys {
		name, _, _ := strings.Cut(key, "/")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// patchVectors changes the keys that values has. It lays them over the vectors of base, which may be nil, if those repeat.
func patchVectors(p *patch, base *node, values spec.Values) {
	changed := values.Record(vectorsField)
	sorted := slices.Sorted(maps.Keys(changed))
	for _, name := range vectorNames(sorted) {
		var vectors []*node
		if live := base.all(name); len(live) > 1 {
			for _, vector := range live {
				vectors = append(vectors, vector.clone())
			}
		}
		for _, text := range sorted {
			if key := parsePlacedKey(text); key.vector == name {
				for len(vectors) < key.place {
					vectors = append(vectors, &node{name: name})
				}
				vectors[key.place-1].set(key.key, changed.Text(text))
			}
		}
		p.replace(name, slices.DeleteFunc(vectors, func(vector *node) bool {
			return !slices.ContainsFunc(vector.children, func(entry *node) bool { return trim(entry.text) != "" })
		}))
	}
}

// keysOfVector returns those that have a value in a map of attributes or vectors, and belong to that name.
func keysOfVector(entries spec.Values, name string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), func(key string) bool {
		return key != name && !strings.HasPrefix(key, name+"/") || entries[key] == nil || entries[key] == ""
	})
}

// checkVectors refuses what would read back under other keys than it was written.
func checkVectors(p spec.Proposal) (f findings) {
	for _, name := range vectorNames(changedKeys(p, vectorsField)) {
		places, last := map[int]bool{}, 0
		for _, key := range keysOfVector(p.Want.Record(vectorsField), name) {
			place := parsePlacedKey(key).place
			places[place], last = true, max(last, place)
		}
		switch single := keysOfVector(p.Want.Record("attributes"), name); {
		case hasWord(p.Live.Text("repeated"), name) && len(keysOfVector(p.Live.Record(vectorsField), name)) == 0:
			f.add(vectorsField, "%s repeats in a form that invctl cannot change: edit it in OpenNebula", name)
		case last == 0:
		case last != len(places):
			f.add(vectorsField, "the places of %s must count up from 1, with no gap", name)
		case last == 1:
			f.add(vectorsField, "%s would occur only once: remove it here, and state it under attributes, as %[1]s/KEY", name)
		case len(single) > 0:
			f.add(vectorsField, "%s is among the attributes too: remove it there, with %s: null", name, single[0])
		}
	}
	return f
}

// staysRepeated reports whether an attribute occurs more than once, and the plan does not remove all of them.
func staysRepeated(p spec.Proposal, name string) bool {
	holder := p.Live
	if holder == nil {
		holder = p.Read(p.Want.Ref("template"))
	}
	removed := slices.Contains(vectorNames(changedKeys(p, vectorsField)), name) && len(keysOfVector(p.Want.Record(vectorsField), name)) == 0
	return hasWord(holder.Text("repeated"), name) && !removed
}
