package diff

import (
	"maps"
	"slices"
	"strings"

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
	undeclared := c.undeclaredKeys(live, want)
	if field.Has(spec.KeysInAnyCase) {
		want = c.respell(live, want)
	}
	for _, key := range slices.Sorted(maps.Keys(want)) {
		set(key, want[key], "")
	}
	for _, key := range slices.Sorted(maps.Keys(undeclared)) {
		if reason := c.removal(undeclared[key], key); reason != "" {
			set(key, nil, reason)
		}
	}
	if patch == nil {
		return
	}
	if field.Has(spec.KeysInAnyCase) {
		addOtherSpellings(patch, live)
	}
	c.write(patch, patchMap(live, patch))
}

// undeclaredKeys returns the live keys that a user could have stated and has not, each with whether it is listed as absent.
func (c *comparison) undeclaredKeys(live, want spec.Values) map[string]bool {
	field, absent := c.top, map[string]bool{}
	for _, key := range c.goal.Absent[field.Name] {
		absent[keyIdentity(field, key.(string))] = true
	}
	undeclared := map[string]bool{}
	for key, value := range live {
		switch listed := len(absent) > 0 && absent[keyIdentity(field, key)]; {
		case want.Has(key):
		case listed || !values.Empty(value) && !values.IsInvisibleKey(field, key):
			undeclared[key] = listed
		}
	}
	if len(undeclared) > 0 && field.Has(spec.KeysInAnyCase) {
		stated := spellings(want)
		maps.DeleteFunc(undeclared, func(key string, _ bool) bool { return stated[strings.ToLower(key)] != nil })
	}
	return undeclared
}

// keyIdentity is equal for the keys that the platform takes for one.
func keyIdentity(field *spec.Field, key string) string {
	if field.Has(spec.KeysInAnyCase) {
		return strings.ToLower(key)
	}
	return key
}

// spellings lists a map's keys by their lower case.
func spellings(entries spec.Values) map[string][]string {
	keys := make(map[string][]string, len(entries))
	for key := range entries {
		lower := strings.ToLower(key)
		keys[lower] = append(keys[lower], key)
	}
	return keys
}

// respell puts each declared key under every live spelling of it. It leaves out a key whose values are all live just as
// they are spelled, so that an export plans empty even where the object holds two spellings that differ.
func (c *comparison) respell(live, want spec.Values) spec.Values {
	differs := func(key string) bool { return values.IsUnknown(live[key]) || !same(c.top, live[key], want[key]) }
	unmet := maps.Clone(want)
	for _, keys := range spellings(want) {
		valued := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return values.Empty(want[key]) })
		if len(valued) > 0 && !slices.ContainsFunc(valued, differs) {
			for _, key := range keys {
				delete(unmet, key)
			}
		}
	}
	if len(unmet) == 0 {
		return nil
	}
	unmet, err := c.top.OneSpelling(unmet)
	if err != nil {
		c.refuse("%s: %v", c.top.Name, err)
	}
	respelled, held := spec.Values{}, spellings(live)
	for key, value := range unmet {
		keys := held[strings.ToLower(key)]
		if keys == nil {
			keys = []string{key}
		}
		for _, spelling := range keys {
			respelled[spelling] = value
		}
	}
	return respelled
}

// addOtherSpellings has a patch write all the live spellings of its keys, as the platform may apply a write to any of them.
func addOtherSpellings(patch, live spec.Values) {
	held := spellings(live)
	for key, value := range maps.Clone(patch) {
		for _, spelling := range held[strings.ToLower(key)] {
			patch[spelling] = value
		}
	}
}

func (c *comparison) compareKey(field *spec.Field, path, key string, live spec.Values, want any, reason string) bool {
	path += "[" + key + "]"
	if c.goal.Rotated[path] != "" {
		c.recordRotation(field, path, want)
		return true
	}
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
