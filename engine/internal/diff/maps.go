package diff

import (
	"maps"
	"slices"

	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

func (c *comparison) compareMap() {
	field := c.top
	live, want := c.live.Record(field.Name), c.goal.Values.Record(field.Name)
	var patch spec.Values
	set := func(key string, value any, reason string) {
		if from := len(c.Changes); c.compareKey(field, field.Name, key, live, value, reason) {
			patch = with(patch, key, value)
			c.noteEdit(from, live[key], value)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(want)) {
		set(key, want[key], "")
	}
	for _, key := range slices.Sorted(maps.Keys(live)) {
		absent := slices.Contains(c.goal.Absent[field.Name], any(key))
		if want.Has(key) || !absent && (values.IsInvisibleKey(field, key) || values.Empty(live[key])) {
			continue
		}
		if reason := c.removal(absent, key); reason != "" {
			set(key, nil, reason)
		}
	}
	if patch != nil {
		c.write(patch, patchMap(live, patch))
	}
}

func (c *comparison) compareKey(field *spec.Field, path, key string, live spec.Values, want any, reason string) bool {
	path += "[" + key + "]"
	if values.IsUnknown(live[key]) && want != nil {
		c.Unreadable = append(c.Unreadable, path)
		return false
	}
	if !values.IsUnknown(live[key]) && same(field, live[key], want) {
		return false
	}
	// A key that is being removed may have been given as a secret, and nothing remembers that.
	secret := values.IsSecretKey(field, key) || want == nil && field.Has(spec.MayBeSecret)
	c.record(Change{Path: path, Field: field, Before: live[key], After: want, Reason: reason, Secret: secret, Guest: values.IsGuestKey(field, key)})
	return true
}

func patchMap(live, patch spec.Values) spec.Values {
	after := make(spec.Values, len(live)+len(patch))
	maps.Copy(after, live)
	for key, value := range patch {
		if value == nil {
			delete(after, key)
		} else {
			after[key] = value
		}
	}
	return after
}
