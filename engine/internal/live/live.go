// Package live holds what was read from the platforms.
package live

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// Site is the inventory of one site.
type Site struct {
	Name     string
	Schema   *spec.Schema
	Endpoint backends.Endpoint
	// Unread gives, by kind, why a service that the files do not use would not answer.
	Unread map[string]string
	// Guests has the status of guests, if that was asked for.
	Guests map[spec.Ref]backends.GuestStatus
	// Sources has, for the objects that are to be created, what a backends.SourceReader found.
	Sources map[spec.Ref]spec.Values
	objects map[spec.Ref]*backends.Object
}

// RefTo returns the reference to a live object.
func RefTo(object *backends.Object) spec.Ref { return spec.Ref{Kind: object.Kind, ID: object.ID} }

// Normalize makes what a backend returned comparable with documents.
func Normalize(kind *spec.Kind, object *backends.Object) {
	if object.Values == nil {
		object.Values = spec.Values{}
	}
	values.NormalizeLive(kind.Fields, object.Values)
}

// Add takes in the answer to a read. An object that was asked for by ID and is not there has gone.
func (s *Site) Add(asked []backends.Selection, answer []backends.Object) {
	if s.objects == nil {
		s.objects = make(map[spec.Ref]*backends.Object, len(answer))
	}
	seen := make(map[spec.Ref]bool, len(answer))
	for i := range answer {
		object := &answer[i]
		kind := s.Schema.Kind(object.Kind)
		if kind == nil {
			continue
		}
		Normalize(kind, object)
		object.Native = nil
		if kind.Name == s.Schema.Lease.Kind && strings.HasPrefix(object.Values.Text(spec.NameField), spec.LeasePrefix) {
			object.ManagedBy = "invctl's lock"
		}
		if earlier := s.objects[RefTo(object)]; earlier != nil && object.Partial {
			keepUnasked(asked, earlier, object)
		}
		s.objects[RefTo(object)], seen[RefTo(object)] = object, true
	}
	for _, selection := range asked {
		for _, id := range selection.IDs {
			if ref := (spec.Ref{Kind: selection.Kind, ID: id}); !seen[ref] {
				delete(s.objects, ref)
			}
		}
	}
}

// keepUnasked carries over from an earlier read the fields that a later, partial one was not asked for.
func keepUnasked(asked []backends.Selection, earlier, later *backends.Object) {
	i := slices.IndexFunc(asked, func(s backends.Selection) bool { return s.Kind == later.Kind })
	for name, value := range earlier.Values {
		if !later.Values.Has(name) && (i < 0 || !slices.Contains(asked[i].Fields, name)) {
			later.Values[name] = value
		}
	}
}

// Object returns the object that a reference names, or nil.
func (s *Site) Object(ref spec.Ref) *backends.Object { return s.objects[ref] }

// Objects returns all objects, by kind and then by ID.
func (s *Site) Objects() []*backends.Object {
	return slices.SortedFunc(maps.Values(s.objects), func(a, b *backends.Object) int {
		return CompareRefs(RefTo(a), RefTo(b))
	})
}

// HasPartial reports whether a backend left out the details of any object.
func (s *Site) HasPartial() bool {
	for _, object := range s.objects {
		if object.Partial || object.ContentsLeftOut {
			return true
		}
	}
	return false
}

// CompareRefs orders references. Shorter IDs come first, so that 9 precedes 10.
func CompareRefs(a, b spec.Ref) int {
	return cmp.Or(strings.Compare(a.Kind, b.Kind), len(a.ID)-len(b.ID), strings.Compare(a.ID, b.ID), strings.Compare(a.Name, b.Name))
}

// OffLimits says why an object may get no write at all, or "" if it may.
func OffLimits(object *backends.Object) string {
	switch {
	case object.ManagedBy != "":
		return "is managed by " + object.ManagedBy
	case object.Unreadable != "":
		return "cannot be read: " + object.Unreadable
	}
	return ""
}
