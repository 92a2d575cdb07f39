package openstack

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/invctl/invctl/spec"
)

// record is a JSON object from or for an API. Gophercloud's structs cannot tell null from zero or from absent,
// and OpenStack gives each its own meaning.
type record map[string]any

func (r record) id() string { return r.text("id") }

func (r record) text(key string) string {
	text, _ := r[key].(string)
	return text
}

// has reports whether an attribute holds anything but null, empty text or an empty collection.
func (r record) has(key string) bool {
	switch value := r[key].(type) {
	case []any:
		return len(value) > 0
	case map[string]any:
		return len(value) > 0
	default:
		return value != nil && value != ""
	}
}

func (r record) flag(key string) bool { return r[key] == true }

func (r record) number(key string) (int64, bool) {
	number, ok := r[key].(float64)
	return int64(number), ok
}

// size reads a number of units, which Cinder may give as text.
func (r record) size(key string, unit spec.Bytes) spec.Bytes {
	count, isNumber := r.number(key)
	if !isNumber {
		count, _ = strconv.ParseInt(r.text(key), 10, 64)
	}
	return spec.Bytes(count) * unit
}

func (r record) record(key string) record {
	object, _ := r[key].(map[string]any)
	return object
}

func (r record) records(key string) []record {
	list, _ := r[key].([]any)
	records := make([]record, 0, len(list))
	for _, item := range list {
		if object, ok := item.(map[string]any); ok {
			records = append(records, object)
		}
	}
	return records
}

func (r record) texts(key string) []string { return spec.Values(r).Texts(key) }

// ids returns the IDs in a list of the form [{"id": …}].
func (r record) ids(key string) []string {
	var ids []string
	for _, item := range r.records(key) {
		ids = append(ids, item.id())
	}
	return ids
}

// firstID returns the first of ids, or "".
func (r record) firstID(key string) string { return cmp.Or(r.ids(key)...) }

// project returns the owner, or "" where the API does not say.
func (r record) project() string {
	return cmp.Or(r.text("project_id"), r.text("tenant_id"), r.text("os-vol-tenant-attr:tenant_id"))
}

// ref returns a reference to the record, as an object of that kind.
func (r record) ref(kind string) spec.Ref {
	return spec.Ref{Kind: kind, ID: r.id(), Name: r.text("name")}
}

// distinctTexts returns the values that an attribute has in some records, sorted.
func distinctTexts(records []record, attr string) []string {
	texts := make([]string, len(records))
	for i, found := range records {
		texts[i] = found.text(attr)
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

func refs(kind string, ids []string) []spec.Ref {
	list := make([]spec.Ref, len(ids))
	for i, id := range ids {
		list[i] = spec.Ref{Kind: kind, ID: id}
	}
	return list
}

// setRef sets a reference, unless there is no ID.
func setRef(values spec.Values, field, kind, id string) {
	if id != "" {
		values[field] = spec.Ref{Kind: kind, ID: id}
	}
}
