package opennebula

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

// binding is a field that one attribute holds.
type binding struct {
	key string // KEY or, among an object's own attributes, VECTOR/KEY
	spec.Field
	// alsoAttribute says that files may state the key under attributes instead.
	alsoAttribute bool
	// codes, if set, are what oned stores for each word of Enum.
	codes []string
}

func (b binding) storedAs(codes ...string) binding {
	b.codes = codes
	return b
}

// stored writes a value as the attribute has it.
func (b *binding) stored(value any) string {
	if i := slices.Index(b.Enum, format(value)); i >= 0 && b.codes != nil {
		return b.codes[i]
	}
	return format(value)
}

// formerAttribute is for a field whose key was under attributes in an earlier release. Files that state it there
// keep working, and those that own their attributes exclusively do not remove it.
func (b binding) formerAttribute() binding {
	b.alsoAttribute = true
	return b
}

func bind(key string, field spec.Field) binding {
	switch {
	case field.Normalize != nil:
	case field.Type == spec.Text && field.Enum == nil:
		field.Normalize = normalizeText
	case field.Type == spec.Size:
		field.Normalize = kit.MultipleOf(spec.MiB)
	}
	return binding{key: key, Field: field}
}

// bindings are the fields of one element.
type bindings []binding

func (bs bindings) fields() []spec.Field {
	fields := make([]spec.Field, len(bs))
	for i, b := range bs {
		fields[i] = b.Field
	}
	return fields
}

// read adds the fields that are set in element to values, and returns those.
func (bs bindings) read(element *node, values spec.Values) spec.Values {
	for _, b := range bs {
		if value, ok := b.parse(element.get(b.key)); ok {
			values[b.Name] = value
		}
	}
	return values
}

// readFrom is read for the entries of an attribute map.
func (bs bindings) readFrom(attributes spec.Values) spec.Values {
	values := spec.Values{}
	for _, b := range bs {
		if value, ok := b.parse(revealed(attributes[b.key])); ok {
			values[b.Name] = value
		}
	}
	return values
}

// write changes in vector the fields that values has, and returns it.
func (bs bindings) write(vector *node, values spec.Values) *node {
	for _, b := range bs {
		if values.Has(b.Name) && !b.Has(spec.ReadOnly) {
			vector.set(b.key, b.stored(values[b.Name]))
		}
	}
	return vector
}

// patch changes among an object's attributes the fields that values has.
func (bs bindings) patch(p *patch, values spec.Values) error {
	var errs []error
	for _, b := range bs {
		if values.Has(b.Name) {
			errs = append(errs, p.set(b.key, b.stored(values[b.Name])))
		}
	}
	return errors.Join(errs...)
}

// parse reports false for an attribute that is unset, or is not of the field's type.
func (b *binding) parse(text string) (any, bool) {
	if text == "" {
		return nil, false
	}
	switch b.Type {
	case spec.Int:
		whole, err := strconv.ParseInt(text, 10, 64)
		return whole, err == nil
	case spec.Size:
		megabytes, err := strconv.ParseInt(text, 10, 64)
		return spec.Bytes(megabytes) * spec.MiB, err == nil
	case spec.Decimal:
		fraction, err := strconv.ParseFloat(text, 64)
		return fraction, err == nil
	case spec.Bool:
		return strings.EqualFold(text, "YES"), true
	case spec.Reference:
		return spec.Ref{Kind: b.To[0], ID: text}, true
	case spec.List:
		return refs(b.To[0], splitIDs(text)), true
	}
	words := b.codes
	if words == nil {
		words = b.Enum
	}
	if i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, text) }); i >= 0 {
		return b.Enum[i], true
	}
	return text, b.codes == nil
}

// format writes a value as an attribute; nil gives "".
func format(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case int64:
		return strconv.FormatInt(value, 10)
	case spec.Bytes:
		return format(int64(value / spec.MiB))
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case bool:
		if value {
			return "YES"
		}
		return "NO"
	case spec.Ref:
		return value.ID
	case []any:
		texts := make([]string, len(value))
		for i, element := range value {
			texts[i] = format(element)
		}
		return strings.Join(texts, ",")
	}
	return ""
}

// vectorType is a vector that repeats, such as AR or DISK: its fields, and a map for its other keys.
type vectorType struct {
	name  string
	bound bindings
	rest  *attributeMap
}

// newVectorType gives the vector an attributes field, which leaves out the space-separated keys of hidden.
func newVectorType(name string, bound bindings, flags spec.Flags, hidden string) vectorType {
	rest := &attributeMap{name: "attributes", doc: "Other keys of the " + name + " vector.", flags: flags, flat: true}
	rest.reserve(hidden, "")
	rest.leaveTo(bound)
	return vectorType{name: name, bound: bound, rest: rest}
}

func (v vectorType) fields() []spec.Field { return append(v.bound.fields(), v.rest.field()) }

func (v vectorType) read(vector *node) spec.Values {
	values := v.bound.read(vector, spec.Values{})
	if v.rest.flags&spec.CreateOnly == 0 {
		if rest := v.rest.read(vector); len(rest) > 0 {
			values[v.rest.name] = rest
		}
	}
	return values
}

func (v vectorType) readAll(vectors []*node) []any {
	list := make([]any, len(vectors))
	for i, vector := range vectors {
		list[i] = v.read(vector)
	}
	return list
}

// write makes a vector of values, on top of base if there is one.
func (v vectorType) write(base *node, values spec.Values) *node {
	vector := &node{name: v.name}
	if base != nil {
		vector = base.clone()
	}
	rest := values.Record(v.rest.name)
	for key := range rest {
		vector.set(key, rest.Text(key))
	}
	return v.bound.write(vector, values)
}

func (v vectorType) writeAll(list []spec.Values) []*node {
	vectors := make([]*node, len(list))
	for i, values := range list {
		vectors[i] = v.write(nil, values)
	}
	return vectors
}

func refs(kind string, ids []string) []any {
	list := make([]any, len(ids))
	for i, id := range ids {
		list[i] = spec.Ref{Kind: kind, ID: id}
	}
	return list
}

func idsOf(list []spec.Ref) []string {
	ids := make([]string, len(list))
	for i, ref := range list {
		ids[i] = ref.ID
	}
	return ids
}

// splitIDs reads a list such as "0,100".
func splitIDs(text string) []string {
	ids := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
	slices.Sort(ids)
	return slices.Compact(ids)
}

// record returns a part, or nil for the missing side of a change.
func record(part any) spec.Values {
	values, _ := part.(spec.Values)
	return values
}

// number is 0 for text that is none.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func positive(value any) (any, error) {
	whole, _ := value.(int64)
	fraction, _ := value.(float64)
	if whole <= 0 && fraction <= 0 {
		return nil, errors.New("must be more than 0")
	}
	return value, nil
}
