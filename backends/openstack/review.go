package openstack

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"

	"github.com/invctl/invctl/spec"
)

// review is one look at what a plan has in mind for an object. A rule refuses only what a service refuses whatever its
// configuration and policy, and says nothing where the plan cannot see enough.
type review struct {
	spec.Proposal
	findings []spec.FieldError
}

// reviewBy makes a Kind.Check or a Kind.Warn of some rules.
func reviewBy(rules ...func(*review)) func(spec.Proposal) []spec.FieldError {
	return func(p spec.Proposal) []spec.FieldError {
		v := &review{Proposal: p}
		for _, rule := range rules {
			rule(v)
		}
		return v.findings
	}
}

func (v *review) report(field, format string, args ...any) {
	v.findings = append(v.findings, spec.FieldError{Field: field, Message: fmt.Sprintf(format, args...)})
}

func (v *review) isNew() bool { return v.Live == nil }

func (v *review) changesAny(fields ...string) bool { return slices.ContainsFunc(fields, v.Changes) }

// written returns a text field's value if the plan writes it.
func (v *review) written(field string) string {
	if !v.Changes(field) {
		return ""
	}
	return v.Want.Text(field)
}

// nameOf names another object in a message.
func (v *review) nameOf(ref spec.Ref) string {
	if name := v.Read(ref).Text(spec.NameField); name != "" {
		return name
	}
	return "id:" + ref.ID
}

// referring returns, in a stable order, the objects that the plan leaves with a reference to one.
func (v *review) referring(kind, field string, to spec.Ref) []neighbour {
	found := v.Referrers(kind, field, to)
	var all []neighbour
	for _, ref := range slices.SortedFunc(maps.Keys(found), compareRefs) {
		all = append(all, neighbour{ref, found[ref]})
	}
	return all
}

// neighbour is another object, as the plan leaves it.
type neighbour struct {
	ref spec.Ref
	spec.Values
}

func compareRefs(a, b spec.Ref) int {
	return slices.Compare([]string{a.ID, a.Name}, []string{b.ID, b.Name})
}

// fact describes a value that is read only for the checks.
func fact(name string, of spec.Type, doc string) spec.Field {
	return spec.Field{Name: name, Type: of, Flags: spec.ReadOnly, Doc: doc}
}

// knowing adds, to a reference, the facts that checks read of its object.
func knowing(field spec.Field, facts ...string) spec.Field {
	field.Facts = facts
	return field
}

func checkNewTags(v *review) {
	if err := checkTags(v.Want.Texts("tags")); err != nil && v.Changes("tags") {
		v.report("tags", "%v", err)
	}
}

// checkMetadataKeys makes a rule of the characters that a service allows besides letters, digits and spaces.
func checkMetadataKeys(others string) func(*review) {
	allowed := regexp.MustCompile(`^[a-zA-Z0-9 ` + others + `]+$`)
	return func(v *review) {
		wanted, live := v.Want.Record("metadata"), v.Live.Record("metadata")
		for _, key := range slices.Sorted(maps.Keys(wanted)) {
			if wanted[key] != nil && wanted[key] != live[key] && !allowed.MatchString(key) {
				v.report("metadata", "the key %q may have only letters, digits, spaces and any of %s", key, others)
			}
		}
	}
}

// addressOf and prefixOf give the zero value for text that is empty or unknown. That is in no network, and contains nothing.
func addressOf(text string) netip.Addr {
	address, _ := netip.ParseAddr(text)
	return address
}

func prefixOf(text string) netip.Prefix {
	if single := addressOf(text); single.IsValid() {
		return netip.PrefixFrom(single, single.BitLen())
	}
	prefix, _ := netip.ParsePrefix(text)
	return prefix
}

func covers(wide, narrow netip.Prefix) bool {
	return wide.Bits() <= narrow.Bits() && wide.Contains(narrow.Addr())
}

// isEdgeOf reports whether an address is the first or the last of an IPv4 network.
func isEdgeOf(cidr netip.Prefix, address netip.Addr) bool {
	return address.Is4() && cidr.Contains(address) && (address == cidr.Addr() || !cidr.Contains(address.Next()))
}
