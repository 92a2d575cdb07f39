package diff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

func (c *comparison) compareParts() {
	field := c.top
	live, want := c.live.List(field.Name), c.goal.Values.List(field.Name)
	after := slices.Clone(live)
	matched := make([]bool, len(live))
	index := newPartIndex(field, live)
	from := len(c.Changes)

	var added []any
	for _, part := range inMatchingOrder(field, want) {
		found := slices.DeleteFunc(index.find(part), func(i int) bool { return matched[i] })
		for _, i := range found {
			matched[i] = true
		}
		switch {
		case len(found) == 0:
			added = append(added, c.addPart(part))
		case len(found) == 1 && values.Manager(live[found[0]]) != "":
			c.Managed = append(c.Managed, managedPart(field, live[found[0]], c.name))
		case len(field.Key) == 0: // known by its content, so it cannot differ
		case len(found) > 1:
			c.refuse("%s matches %d live parts: state more of %s", c.partPath(part), len(found), strings.Join(field.Key, ", "))
		default:
			after[found[0]] = c.changePart(live[found[0]].(spec.Values), part.(spec.Values))
		}
	}

	absent := c.absentParts(index, matched)
	kept := after[:0]
	for i, part := range after {
		if !matched[i] && c.removePart(part, absent[i]) {
			continue
		}
		if kept = append(kept, part); !matched[i] {
			c.Undeclared = with(c.Undeclared, field.Name, append(c.Undeclared.List(field.Name), part))
		}
	}
	if len(c.Changes) > from {
		c.become(append(kept, added...))
	}
}

func (c *comparison) absentParts(index *partIndex, declared []bool) map[int]bool {
	absent := map[int]bool{}
	for _, part := range c.goal.Absent[c.top.Name] {
		found := slices.DeleteFunc(index.find(part), func(i int) bool { return declared[i] })
		if len(found) > 1 && len(c.top.Key) > 0 {
			c.refuse("absent: %s matches %d live parts: state more of %s", c.partPath(part), len(found), strings.Join(c.top.Key, ", "))
		}
		for _, i := range found {
			absent[i] = true
		}
	}
	return absent
}

func (c *comparison) addPart(part any) any {
	if record, ok := part.(spec.Values); ok {
		record = values.WithDefaults(c.top.Fields, record)
		if missing := Missing(c.top.Fields, record); len(missing) > 0 {
			c.refuse("%s does not exist, and adding it needs %s", c.partPath(part), strings.Join(missing, ", "))
		}
		part = record
	}
	c.record(Change{Path: c.partPath(part), Field: c.top, After: part})
	c.notePart(len(c.Changes)-1, nil, part)
	return part
}

func (c *comparison) changePart(live, want spec.Values) spec.Values {
	from := len(c.Changes)
	_, after, changed := c.compareRecord(c.top, c.partPath(want), live, want)
	if changed {
		c.notePart(from, live, after)
	}
	return after
}

func (c *comparison) removePart(part any, absent bool) bool {
	if values.Manager(part) != "" {
		if absent {
			c.Managed = append(c.Managed, managedPart(c.top, part, c.name))
		}
		return false
	}
	reason := c.removal(absent, partLabel(c.top, part, c.name))
	if reason == "" {
		return false
	}
	c.record(Change{Path: c.partPath(part), Field: c.top, Before: part, Reason: reason})
	c.notePart(len(c.Changes)-1, part, nil)
	return true
}

// ManagedParts lists all of an object's parts that other systems manage.
func ManagedParts(kind *spec.Kind, live spec.Values, name values.Namer) (managed []ManagedPart) {
	for i := range kind.Fields {
		for _, part := range live.List(kind.Fields[i].Name) {
			if values.Manager(part) != "" {
				managed = append(managed, managedPart(&kind.Fields[i], part, name))
			}
		}
	}
	return managed
}

func managedPart(field *spec.Field, part any, name values.Namer) ManagedPart {
	return ManagedPart{Top: field.Name, Path: partPath(field, part, name), Manager: values.Manager(part)}
}

func (c *comparison) notePart(from int, before, after any) {
	if c.Parts == nil {
		c.Parts = map[string][]backends.PartChange{}
	}
	c.Parts[c.top.Name] = append(c.Parts[c.top.Name], backends.PartChange{Before: before, After: after})
	c.noteEdit(from, before, after)
}

func (c *comparison) partPath(part any) string { return partPath(c.top, part, c.name) }

func partPath(field *spec.Field, part any, name values.Namer) string {
	if len(field.Key) == 0 {
		return field.Name
	}
	return field.Name + "[" + partLabel(field, part, name) + "]"
}

func partLabel(field *spec.Field, part any, name values.Namer) string {
	if len(field.Key) == 0 {
		return name.Text(field, part)
	}
	var labels []string
	for _, key := range statedKey(field, part) {
		labels = append(labels, name.Text(field.Field(key), part.(spec.Values)[key]))
	}
	return strings.Join(labels, ", ")
}

func statedKey(field *spec.Field, part any) []string {
	record, _ := part.(spec.Values)
	return slices.DeleteFunc(slices.Clone(field.Key), func(key string) bool { return values.Empty(record[key]) })
}

// inMatchingOrder puts the parts that state the most of their key first, and owes nothing to the order written.
func inMatchingOrder(field *spec.Field, parts []any) []any {
	if len(parts) < 2 {
		return parts
	}
	return slices.SortedFunc(slices.Values(parts), func(a, b any) int {
		return cmp.Or(len(statedKey(field, b))-len(statedKey(field, a)), strings.Compare(PartKey(field, a), PartKey(field, b)))
	})
}

// PartKey is text that is equal for two parts that cannot be told apart.
func PartKey(field *spec.Field, part any) string {
	record, ok := part.(spec.Values)
	switch {
	case !ok:
		return values.Fingerprint(part)
	case len(field.Key) > 0:
		return values.Tuple(record, field.Key)
	}
	var content []string
	for i := range field.Fields {
		if !field.Fields[i].Has(spec.ReadOnly | spec.CreateOnly) {
			content = append(content, field.Fields[i].Name)
		}
	}
	return values.Tuple(record, content)
}

// PartLike returns the first of some parts that a declared one names, or nil.
func PartLike(field *spec.Field, parts []any, declared spec.Values) spec.Values {
	for _, i := range newPartIndex(field, parts).find(declared) {
		return parts[i].(spec.Values)
	}
	return nil
}

// partIndex finds the live parts that a declared one names.
type partIndex struct {
	field     *spec.Field
	live      []any
	byContent map[string][]int
	byKeys    map[string]map[string][]int // by the names of some key fields, and then by their values
	searches  int
}

func newPartIndex(field *spec.Field, live []any) *partIndex {
	index := &partIndex{field: field, live: live}
	if len(field.Key) == 0 {
		index.byContent = make(map[string][]int, len(live))
		for i, part := range live {
			key := PartKey(field, part)
			index.byContent[key] = append(index.byContent[key], i)
		}
	}
	return index
}

func (x *partIndex) find(part any) []int {
	if x.byContent != nil {
		return slices.Clone(x.byContent[PartKey(x.field, part)])
	}
	keys, want := statedKey(x.field, part), part.(spec.Values)
	differs := func(i int) bool {
		live, _ := x.live[i].(spec.Values)
		return len(keys) == 0 || slices.ContainsFunc(keys, func(key string) bool { return !sameKey(x.field.Field(key), live[key], want[key]) })
	}
	if x.searches++; x.searches > fewSearches {
		return slices.DeleteFunc(slices.Clone(x.candidates(keys, want)), differs)
	}
	var found []int
	for i := range x.live {
		if !differs(i) {
			found = append(found, i)
		}
	}
	return found
}

// fewSearches are quicker without an index.
const fewSearches = 16

// candidates returns the live parts that agree with a part in those of its key fields that have only one spelling.
func (x *partIndex) candidates(keys []string, want spec.Values) []int {
	exact := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return x.field.Field(key).Equal != nil })
	names := strings.Join(exact, " ")
	if x.byKeys == nil {
		x.byKeys = map[string]map[string][]int{}
	}
	if x.byKeys[names] == nil {
		x.byKeys[names] = map[string][]int{}
		for i, part := range x.live {
			live, _ := part.(spec.Values)
			tuple := values.Tuple(live, exact)
			x.byKeys[names][tuple] = append(x.byKeys[names][tuple], i)
		}
	}
	return x.byKeys[names][values.Tuple(want, exact)]
}

func sameKey(field *spec.Field, live, want any) bool {
	return live == want || field.Equal != nil && !values.Empty(live) && field.Equal(live, want)
}

// MatchParts returns, for each declared part, the index of the live one that it names, or -1.
func MatchParts(field *spec.Field, live, declared []any) []int {
	order, matches := make([]int, len(declared)), make([]int, len(declared))
	for i := range order {
		order[i], matches[i] = i, -1
	}
	slices.SortStableFunc(order, func(a, b int) int { return len(statedKey(field, declared[b])) - len(statedKey(field, declared[a])) })
	index, taken := newPartIndex(field, live), map[int]bool{}
	for _, i := range order {
		if found := slices.DeleteFunc(index.find(declared[i]), func(j int) bool { return taken[j] }); len(found) > 0 {
			matches[i], taken[found[0]] = found[0], true
		}
	}
	return matches
}

// PartPath names one part, by its key or else by its content.
func PartPath(field *spec.Field, part any, name values.Namer) string {
	return field.Name + "[" + partLabel(field, part, name) + "]"
}
