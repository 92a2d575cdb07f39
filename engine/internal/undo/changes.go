package undo

import (
	"cmp"
	"maps"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/claim"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/exporter"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// changesOf splits what a comparison would send for one field into changes that can each be undone or not.
// public is the object before, without what must not be written to a file.
func changesOf(kind *spec.Kind, field *spec.Field, result *diff.Result, before, public spec.Values) (changes []Change) {
	for _, part := range result.Parts[field.Name] {
		changes = append(changes, partChange(kind, field, part, result, before))
	}
	patch, sent := result.Values[field.Name]
	if !sent {
		return changes
	}
	if field.Type != spec.Map {
		return []Change{{Field: field.Name, Path: field.Name, Before: oldSide(field, patch, before[field.Name], public[field.Name]), After: newSide(field, patch)}}
	}
	entries := patch.(spec.Values)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		one := spec.Values{key: entries[key]}
		changes = append(changes, Change{Field: field.Name, Path: field.Name + "[" + key + "]", Before: oldSide(field, one, before[field.Name], public[field.Name]), After: newSide(field, one)})
	}
	return changes
}

func label(ref spec.Ref) string { return cmp.Or(ref.Name, "id:"+ref.ID) }

func partChange(kind *spec.Kind, field *spec.Field, part backends.PartChange, result *diff.Result, before spec.Values) Change {
	old, now := exporter.DeclarableElement(field, part.Before), exporter.DeclarableElement(field, part.After)
	c := Change{Field: field.Name}
	one := func(part any, absent bool) *Side {
		if record, ok := part.(spec.Values); ok && absent && len(field.Key) > 0 {
			part = only(record, field.Key)
		}
		if values.Empty(part) || !isRecordable(field, part) {
			return nil
		}
		return &Side{Value: toJSON([]any{part}), Absent: absent}
	}
	switch {
	case part.Before == nil:
		c.Path, c.Before, c.After = diff.PartPath(field, now, label), one(now, true), one(now, false)
	case part.After == nil:
		c.Path, c.After = diff.PartPath(field, old, label), one(old, true)
		if !erases(field, part, result, before) { // an empty disk is not the one that was there
			c.Without = addSettings(field, old, part.Before)
			c.Before = one(old, false)
		}
	default:
		was, is := part.Before.(spec.Values), part.After.(spec.Values)
		patch := only(is, slices.DeleteFunc(slices.Collect(maps.Keys(is)), func(key string) bool { return values.Fingerprint(was[key]) == values.Fingerprint(is[key]) }))
		c.Path = diff.PartPath(field, old, label)
		if restored, ok := oldValue(new(field.Element()), patch, was, old); ok {
			maps.Copy(restored.(spec.Values), only(old.(spec.Values), claimedWithin(kind, field, patch)))
			c.Before = one(withKey(restored.(spec.Values), was, field), false)
		}
		c.After = one(withKey(patch, was, field), false)
	}
	return c
}

// claimedWithin lists the fields of a part whose claims a patch gives up by moving it, as a NIC leaves its address on the old network.
// The way back must ask for them, or the platform picks others.
func claimedWithin(kind *spec.Kind, field *spec.Field, patch spec.Values) (names []string) {
	for _, rule := range claim.RulesOf(kind) {
		if rule.Top == field && rule.InParts() && rule.Leaf.Type == spec.Text && slices.ContainsFunc(rule.Within, patch.Has) {
			names = append(names, rule.Leaf.Name)
		}
	}
	return names
}

// addSettings gives a removed part the read-only maps of the live one, from which a backend adds it again as it was.
// It returns the keys that it leaves out.
func addSettings(field *spec.Field, part, live any) (secret []string) {
	record, _ := part.(spec.Values)
	liveRecord, _ := live.(spec.Values)
	for i := range field.Fields {
		inner := &field.Fields[i]
		if record == nil || inner.Type != spec.Map || !inner.Has(spec.ReadOnly) {
			continue
		}
		settings := spec.Values{}
		for key, value := range liveRecord.Record(inner.Name) {
			if isRecordable(inner, spec.Values{key: value}) {
				settings[key] = value
			} else {
				secret = append(secret, key)
			}
		}
		if len(settings) > 0 {
			record[inner.Name] = settings
		}
	}
	slices.Sort(secret)
	return secret
}

func erases(field *spec.Field, part backends.PartChange, result *diff.Result, before spec.Values) bool {
	if field.Effect == nil {
		return false
	}
	effect, _ := field.Effect(spec.Edit{Before: part.Before, Live: before, Want: result.Want})
	return effect == spec.DataLoss
}

func only(record spec.Values, keys []string) spec.Values {
	kept := maps.Clone(record)
	maps.DeleteFunc(kept, func(key string, _ any) bool { return !slices.Contains(keys, key) })
	return kept
}

func withKey(fields, part spec.Values, field *spec.Field) spec.Values {
	whole := only(part, field.Key)
	maps.Copy(whole, fields)
	return whole
}

func oldSide(field *spec.Field, patch, live, public any) *Side {
	if value, ok := oldValue(field, patch, live, public); ok {
		return &Side{Value: toJSON(value)}
	}
	return nil
}

// oldValue returns what a document would say to restore what a patch overwrites, and whether it can be said.
func oldValue(field *spec.Field, patch, live, public any) (any, bool) {
	changed, isRecord := patch.(spec.Values)
	if values.Empty(live) && (!isRecord || field.Has(spec.Nullable)) { // a backend clears only what a document can
		return nil, field.Type == spec.Text || field.Type == spec.List || field.Has(spec.Nullable)
	}
	if !isRecord {
		_, secret := patch.(spec.Secret)
		// As in a plan, a key that is removed may have been a secret.
		value := exporter.Declarable(field, public)
		return value, value != nil && !secret && (patch != nil || !field.Has(spec.MayBeSecret))
	}
	liveRecord, _ := live.(spec.Values)
	publicRecord, _ := public.(spec.Values)
	old := spec.Values{}
	for key, value := range changed {
		inner := field.Field(key)
		if field.Type == spec.Map {
			inner = new(field.Element())
			inner.Flags |= spec.Nullable
		}
		var ok bool
		if old[key], ok = oldValue(inner, value, liveRecord[key], publicRecord[key]); !ok {
			return nil, false
		}
	}
	return old, true
}

func newSide(field *spec.Field, value any) *Side {
	if !isRecordable(field, value) {
		return nil
	}
	return &Side{Value: toJSON(value)}
}

// isRecordable reports whether a declared value is known, and has nothing that a plan would hide.
func isRecordable(field *spec.Field, value any) bool {
	switch v := value.(type) {
	case spec.Secret, spec.Unknown:
		return false
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !isRecordable(field, item) })
	case spec.Values:
		for key, item := range v {
			if item != nil && (values.IsSecretKey(field, key) || values.IsGuestKey(field, key) || !isRecordable(cmp.Or(field.Field(key), field), item)) {
				return false
			}
		}
	}
	return !field.Has(spec.Sensitive) && field.Type != spec.Password
}
