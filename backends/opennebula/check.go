package opennebula

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// findings collects the refusals or warnings about one object.
type findings []spec.FieldError

func (f *findings) add(field, format string, args ...any) {
	*f = append(*f, spec.FieldError{Field: field, Message: fmt.Sprintf(format, args...)})
}

// refuseClearing is for the fields whose old value oned keeps when it is sent none.
func (f *findings) refuseClearing(p spec.Proposal, fields ...string) {
	for _, field := range fields {
		if p.Live.Text(field) != "" && p.Changes(field) && p.Want.Text(field) == "" {
			f.add(field, "it cannot be cleared: give it a value, or leave it out")
		}
	}
}

// readOnly is a field that only the checks read.
func readOnly(name string, of spec.Type, doc string) spec.Field {
	return spec.Field{Name: name, Type: of, Flags: spec.ReadOnly, Doc: doc}
}

// lockLevels are numbered as oned has them. Each bars its own operations, and those of the levels after it.
var lockLevels = []string{"", "use", "manage", "admin"}

// isLocked reports whether an object's lock bars ordinary changes.
func isLocked(values spec.Values) bool {
	return values.Text("lock") == "use" || values.Text("lock") == "manage"
}

func (k *kind) commonFacts() []spec.Field {
	facts := []spec.Field{readOnly("repeated", spec.Text, "The attributes that occur more than once, separated by spaces.")}
	if k.lockable {
		facts = append(facts, readOnly("lock", spec.Text, "What its lock bars: use, manage or admin."))
	}
	if k.restrictedAs != "" {
		facts = append(facts, readOnly("restricted", spec.Text, "The attributes that this user may not set, separated by spaces."))
	}
	if k.lifecycle != nil {
		facts = append(facts, readOnly("failed", spec.Bool, "Whether it is in the state error."))
	}
	return facts
}

func (k *kind) readCommonFacts(c *conn, element *node, object *backends.Object) {
	for name, text := range map[string]string{
		"repeated":   strings.Join(k.attributes.repeated(element.first(k.template)), " "),
		"lock":       word(lockLevels, element.get("LOCK/LOCKED")),
		"restricted": c.policy.restricted[k.restrictedAs],
	} {
		if text != "" {
			object.Values[name] = text
		}
	}
	if k.lifecycle != nil {
		object.Values["failed"] = element.get("STATE") == k.lifecycle.failed
	}
}

// checkCommon refuses what oned refuses for every kind.
func (k *kind) checkCommon(p spec.Proposal) (f findings) {
	if isLocked(p.Live) {
		f.add("", "it is locked: unlock it in OpenNebula first")
		return f
	}
	if k.owned {
		f.refuseClearing(p, "permissions")
	}
	for _, key := range changedKeys(p, "attributes") {
		if name, _, _ := strings.Cut(key, "/"); k.hasVectors && staysRepeated(p, name) {
			f.add("attributes", "%s occurs more than once, so invctl cannot tell which to change: state it under vectors, as %[1]s/1/KEY", name)
		} else if !k.hasVectors && hasWord(p.Live.Text("repeated"), name) {
			f.add("attributes", "%s occurs more than once, so invctl cannot tell which to change: edit it in OpenNebula", name)
		}
	}
	f = append(f, checkVectors(p)...)
	for _, field := range []string{"attributes", "context", vectorsField} {
		for _, key := range changedKeys(p, field) {
			// Other text has been through validation.
			if secret, ok := p.Want.Record(field)[key].(spec.Secret); ok {
				if _, err := storable(secret.Reveal()); err != nil {
					f.add(field, "the value of %s %v", key, err)
				}
			}
		}
	}
	return append(f, k.checkRestricted(p)...)
}

func hasWord(names, name string) bool { return slices.Contains(strings.Fields(names), name) }

// revealed is format for a value that may be a secret.
func revealed(value any) string {
	if secret, ok := value.(spec.Secret); ok {
		return secret.Reveal()
	}
	return format(value)
}

// changedKeys returns the keys of a map that the plan sets or removes.
func changedKeys(p spec.Proposal, field string) (changed []string) {
	if !p.Changes(field) {
		return nil
	}
	before, after := p.Live.Record(field), p.Want.Record(field)
	all := spec.Values{}
	maps.Copy(all, before)
	maps.Copy(all, after)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		_, wasSecret := before[key].(spec.Unknown)
		if wasSecret && after[key] == nil || !wasSecret && !sameContext(revealed(before[key]), revealed(after[key])) {
			changed = append(changed, key)
		}
	}
	return changed
}

// changedLinks returns the objects that join or leave.
func changedLinks(p spec.Proposal, field string) []spec.Ref {
	if !p.Changes(field) {
		return nil
	}
	all, sides := slices.Concat(p.Live.Refs(field), p.Want.Refs(field)), map[spec.Ref]int{}
	for _, ref := range all {
		sides[ref]++
	}
	return slices.DeleteFunc(all, func(ref spec.Ref) bool { return sides[ref] > 1 })
}

// partWith returns the part that has a value in a field, or nil.
func partWith(parts []spec.Values, field string, value any) spec.Values {
	if i := slices.IndexFunc(parts, func(part spec.Values) bool { return part[field] == value }); i >= 0 {
		return parts[i]
	}
	return nil
}
