package exporter

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// Omission is something that an export left out.
type Omission struct {
	Site string
	Kind string
	What string // follows "Left out": "2 objects managed by Kubernetes: node-1, node-2"
}

// reason says why values are left out of a document. It has a place for the number of objects.
type reason string

const (
	secrets      reason = "secrets of %s"
	guestData    reason = "guest data of %s (--include-guest-data exports it)"
	managedParts reason = "parts of %s that another system manages"
	undeclarable reason = "settings of %s that no document can state"
	createOnly   reason = "any create-only fields of %s, since the platform does not keep them"
)

// omissions gathers what one site's export leaves out, by kind and reason.
type omissions struct {
	objects map[omissionKey][]string
	values  map[omissionKey]*omittedValues
}

type omissionKey struct {
	kind *spec.Kind
	why  string
}

type omittedValues struct {
	objects map[*entry]bool
	paths   map[string]bool
}

func newOmissions() *omissions {
	return &omissions{objects: map[omissionKey][]string{}, values: map[omissionKey]*omittedValues{}}
}

func (o *omissions) addObject(e *entry) {
	key := omissionKey{e.kind, e.leftOut}
	o.objects[key] = append(o.objects[key], e.key)
}

func (o *omissions) addValue(e *entry, why reason, path string) {
	key := omissionKey{e.kind, string(why)}
	if o.values[key] == nil {
		o.values[key] = &omittedValues{map[*entry]bool{}, map[string]bool{}}
	}
	o.values[key].objects[e], o.values[key].paths[path] = true, true
}

func (o *omissions) list(site string) []Omission {
	var all []Omission
	for key, names := range o.objects {
		all = append(all, Omission{site, key.kind.Name, fmt.Sprintf("%s %s: %s", count(len(names), key.kind), key.why, values.Enumerate(names))})
	}
	for key, left := range o.values {
		what := fmt.Sprintf(key.why, count(len(left.objects), key.kind))
		all = append(all, Omission{site, key.kind.Name, what + ": " + values.Enumerate(slices.Sorted(maps.Keys(left.paths)))})
	}
	slices.SortFunc(all, func(a, b Omission) int { return strings.Compare(a.Kind+" "+a.What, b.Kind+" "+b.What) })
	return all
}

func count(n int, kind *spec.Kind) string {
	if n == 1 {
		return "1 " + kind.Name
	}
	return fmt.Sprintf("%d %s objects", n, kind.Name)
}
