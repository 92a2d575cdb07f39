package vsphere

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/invctl/invctl/spec"
)

// A check looks at what a plan has in mind for one object. It objects only to what is certain: a fact that was
// not read, as of an object that is yet to be made, lets the plan pass.
type check func(*review)

// review is a proposal, with what the checks have found in it.
type review struct {
	spec.Proposal
	found []spec.FieldError
}

// combined makes a Kind.Check or Kind.Warn of some checks.
func combined(checks []check) func(spec.Proposal) []spec.FieldError {
	if len(checks) == 0 {
		return nil
	}
	return func(p spec.Proposal) []spec.FieldError {
		r := &review{Proposal: p}
		for _, c := range checks {
			c(r)
		}
		return r.found
	}
}

func (r *review) report(field, format string, args ...any) {
	r.found = append(r.found, spec.FieldError{Field: field, Message: fmt.Sprintf(format, args...)})
}

func (r *review) isNew() bool { return r.Live == nil }

// sets reports whether the plan gives any of the fields a new value.
func (r *review) sets(fields ...string) bool {
	return slices.ContainsFunc(fields, func(name string) bool { return r.Changes(name) && (!r.isNew() || r.Want.Has(name)) })
}

// follow reads the object that a field refers to.
func (r *review) follow(field string) spec.Values { return r.Read(r.Want.Ref(field)) }

// added lists the links of a field that the plan makes.
func (r *review) added(field string) []spec.Ref {
	if !r.Changes(field) {
		return nil
	}
	had := r.Live.Refs(field)
	return slices.DeleteFunc(r.Want.Refs(field), func(ref spec.Ref) bool { return slices.Contains(had, ref) })
}

// undeclared lists the parts of a field that the document does not state, and that stay.
func (r *review) undeclared(field string) []spec.Values {
	return spec.Values{field: r.Undeclared(field)}.Records(field)
}

// named is an object as a message calls it.
func (r *review) named(ref spec.Ref) string {
	name := r.Read(ref).Text(spec.NameField)
	if name == "" {
		name = cmp.Or(ref.Name, "id:"+ref.ID)
	}
	return ref.Kind + "/" + name
}

// partWith returns the part that has a value in its key, or nil.
func partWith(parts []spec.Values, key string, value any) spec.Values {
	if at := slices.IndexFunc(parts, func(part spec.Values) bool { return part[key] == value }); at >= 0 {
		return parts[at]
	}
	return nil
}

// fact is a field that only checks and effects read.
func fact(name string, t spec.Type, doc string, read func(*record) any, paths ...string) field {
	return from(spec.Field{Name: name, Type: t, Flags: spec.ReadOnly, Doc: doc}, read, paths...)
}

func idsOf(refs []moRef) (ids []any) {
	for _, ref := range refs {
		ids = append(ids, ref.Value)
	}
	return ids
}

// withFacts names what the checks need of the object that a field refers to.
func withFacts(f spec.Field, facts ...string) spec.Field {
	f.Facts = facts
	return f
}

// longestNames has the most characters that vCenter takes in the name of each kind.
var longestNames = map[string]int{
	kindDatacenter: 79, kindFolder: 79, kindDatastore: 42, kindCluster: 80, kindPool: 80, kindSwitch: 80, kindPortGroup: 80, kindVM: 80,
	kindStandardSwitch: 32,
}

func checkName(longest int) check {
	return func(r *review) {
		switch name := r.Want.Text(spec.NameField); {
		case !r.sets(spec.NameField):
		case utf8.RuneCountInString(name) > longest:
			r.report(spec.NameField, "vCenter takes at most %d characters, and this name has %d: shorten it", longest, utf8.RuneCountInString(name))
		case strings.ContainsFunc(name, unicode.IsControl):
			r.report(spec.NameField, "vCenter takes no control character, such as a tab or a line break, in a name: remove it")
		}
	}
}

// checkNotInsideItself refuses to move a folder or pool into one of its own descendants.
func checkNotInsideItself(r *review) {
	if r.isNew() || !r.sets("parent") {
		return
	}
	seen := map[spec.Ref]bool{}
	for above := r.Want.Ref("parent"); above != (spec.Ref{}); above = r.Read(above).Ref("parent") {
		if seen[above] {
			r.report("parent", "it would be inside itself: move %s out of it first", r.named(r.Want.Ref("parent")))
			return
		}
		seen[above] = true
	}
}
