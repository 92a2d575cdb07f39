package simulator

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// vector is the value of an attribute such as DISK=[A="1",B="2"].
type vector map[string]string

// value is a vector if fields is not nil, and otherwise text.
type value struct {
	text   string
	fields vector
}

// template is an attribute document. A key may have several values, which keep their order.
type template map[string][]value

func (t template) get(key string) string {
	if len(t[key]) == 0 {
		return ""
	}
	return t[key][0].text
}

func (t template) set(key, text string) { t[key] = []value{{text: text}} }

func (t template) setAll(texts vector) {
	for key, text := range texts {
		t.set(key, text)
	}
}

func (t template) setDefault(key, text string) {
	if t.get(key) == "" {
		t.set(key, text)
	}
}

func (t template) take(key string) string {
	defer delete(t, key)
	return t.get(key)
}

func (t template) drop(keys ...string) {
	for _, key := range keys {
		delete(t, key)
	}
}

func (t template) add(key string, fields vector) { t[key] = append(t[key], value{fields: fields}) }

// vectors returns the template's own vectors, not copies.
func (t template) vectors(key string) []vector {
	var found []vector
	for _, v := range t[key] {
		if len(v.fields) > 0 {
			found = append(found, v.fields)
		}
	}
	return found
}

// vector returns the first of vectors, or nil.
func (t template) vector(key string) vector {
	if found := t.vectors(key); len(found) > 0 {
		return found[0]
	}
	return nil
}

// find returns the vector of a key whose idKey is id, or nil.
func (t template) find(key, idKey string, id int) vector {
	for _, fields := range t.vectors(key) {
		if fields[idKey] == strconv.Itoa(id) {
			return fields
		}
	}
	return nil
}

func (t template) clone() template {
	copied := make(template, len(t))
	for key, values := range t {
		for _, v := range values {
			copied[key] = append(copied[key], value{v.text, maps.Clone(v.fields)})
		}
	}
	return copied
}

// merged replaces whole top-level keys, so one DISK replaces all of them and K=[] deletes K.
func (t template) merged(changes template) template {
	result := t.clone()
	maps.Copy(result, changes.clone())
	return result.pruned()
}

// pruned drops empty vectors, which oned does not store.
func (t template) pruned() template {
	for key, values := range t {
		t[key] = slices.DeleteFunc(values, func(v value) bool { return v.fields != nil && len(v.fields) == 0 })
		if len(t[key]) == 0 {
			delete(t, key)
		}
	}
	return t
}

// storable is false if a value would end the CDATA section in which oned stores it.
func (t template) storable() bool {
	for _, values := range t {
		for _, v := range values {
			texts := append(slices.Collect(maps.Values(v.fields)), v.text)
			if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, cdataEnd) }) {
				return false
			}
		}
	}
	return true
}

// rewrite changes the texts at a path, KEY or KEY/FIELD.
func (t template) rewrite(path string, change func(string) string) {
	key, field, nested := strings.Cut(path, "/")
	for i, v := range t[key] {
		if text, ok := v.fields[field]; ok && nested {
			v.fields[field] = change(text)
		} else if !nested && v.fields == nil {
			t[key][i].text = change(v.text)
		}
	}
}

// texts returns the texts at a path, KEY or KEY/FIELD.
func (t template) texts(path string) (found []string) {
	t.rewrite(path, func(text string) string {
		found = append(found, text)
		return text
	})
	return found
}

// inherit copies those of the keys that have a value in the source.
func (v vector) inherit(source func(string) string, keys ...string) {
	for _, key := range keys {
		if text := source(key); text != "" {
			v[key] = text
		}
	}
}

func (v vector) get(key string) string { return v[key] }

// number is 0 for text that is no integer.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// decimal is 0 for text that is no number.
func decimal(text string) float64 {
	n, _ := strconv.ParseFloat(text, 64)
	return n
}

func formatDecimal(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
func isYes(text string) bool         { return strings.EqualFold(text, "YES") }
func yesNo(on bool) string           { return choose(on, "YES", "NO") }

// idSet is a set of object IDs.
type idSet map[int]bool

func parseIDs(list string) idSet {
	ids := idSet{}
	for item := range strings.SplitSeq(list, ",") {
		if id, err := strconv.Atoi(strings.TrimSpace(item)); err == nil {
			ids[id] = true
		}
	}
	return ids
}

func (s idSet) sorted() []int { return slices.Sorted(maps.Keys(s)) }

func (s idSet) put(id int, member bool) {
	if member {
		s[id] = true
	} else {
		delete(s, id)
	}
}

// join formats each ID in order.
func (s idSet) join(prefix, separator string) string {
	var items []string
	for _, id := range s.sorted() {
		items = append(items, prefix+strconv.Itoa(id))
	}
	return strings.Join(items, separator)
}

func (s idSet) String() string { return s.join("", ",") }
