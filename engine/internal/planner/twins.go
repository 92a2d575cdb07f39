package planner

import (
	"fmt"
	"slices"

	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// checkTwins catches two sites that are one server under two addresses, where each would prune what the other declares.
func checkTwins(sites []*site) {
	for _, s := range sites {
		for _, other := range sites {
			if s == other || s.schema != other.schema || !s.live.Endpoint.ByAddress {
				continue
			}
			i := slices.IndexFunc(s.existing, func(o *object) bool {
				twin := other.objects[o.ref]
				return o.isDoomed() && o.standing == marker.Owned && twin != nil && twin.declaration != nil && !twin.isDoomed()
			})
			if i >= 0 && !s.contradicts(other) {
				s.refuse(other.objects[s.existing[i].ref], "", "site %s would delete this object as its own: sites %s and %s look like one server, "+
					"with the same IDs, names and markers. Make them one site or, if they are two, delete it with files that name only site %s",
					s.live.Name, s.live.Name, other.live.Name, s.live.Name)
			}
		}
	}
}

// contradicts reports whether the two sites have different objects under one ID.
func (s *site) contradicts(other *site) bool {
	return slices.ContainsFunc(s.existing, func(o *object) bool {
		twin := other.live.Object(o.ref)
		return twin != nil && (twin.Marker != o.live.Marker || other.at(o.ref).liveName() != o.liveName())
	})
}

// noteSharedObjects keeps an object that several sites see from being an orphan on one while another declares it.
func noteSharedObjects(sites []*site) {
	if len(sites) < 2 {
		return
	}
	type shared struct{ backend, kind, id string }
	declared := map[shared]bool{}
	for _, s := range sites {
		for _, o := range s.existing {
			if o.live.SharedID != "" && o.document() != nil {
				declared[shared{s.schema.Name, o.ref.Kind, o.live.SharedID}] = true
			}
		}
	}
	for _, s := range sites {
		for _, o := range s.existing {
			o.declaredElsewhere = o.document() == nil && declared[shared{s.schema.Name, o.ref.Kind, o.live.SharedID}]
		}
	}
}

// checkExchangedSites stops a prune where each of two sites would create what the other deletes.
func checkExchangedSites(sites []*site) {
	for i, a := range sites {
		for _, b := range sites[:i] {
			if toA, toB := a.takesOver(b), b.takesOver(a); toA != nil && toB != nil {
				a.refuse(toA, "", "would be created on site %s and pruned on site %s, and %s the other way round, as if their URLs were exchanged. "+
					"Check the sites or, if you mean to move these objects, apply without --prune first", a.live.Name, b.live.Name, toB)
			}
		}
	}
}

// takesOver returns an object that this site creates while the other prunes one of the same key, or nil.
func (s *site) takesOver(other *site) *object {
	for _, o := range other.existing {
		if d := s.byKey[named{o.ref.Kind, o.marker.Key}]; s.schema == other.schema && o.doom == orphanReason && d != nil && d.object.isNew() {
			return d.object
		}
	}
	return nil
}

// checkKeysNameOne refuses an argument of delete or release that is meant for one object and names several.
func (r *run) checkKeysNameOne(sites []*site) {
	selector, _ := parseSelector(r.options.Selector) // CheckOptions has passed it
	for _, pattern := range r.options.Only {
		var named []string
		seen := map[string]bool{}
		for _, s := range sites {
			for _, o := range s.existing {
				candidate := o.declaration != nil && selector.matches(o.declaration.doc.Labels) || o.isOrphan() && selector == nil
				if candidate && s.sound && plan.NamesOne(pattern) && !seen[o.live.SharedID] && pattern.MatchesObject(s.schema.Name, o.ref.Kind, o.label(), o.ref.ID) {
					named = append(named, fmt.Sprintf("%s (%s on site %s)", o.byID(), o.label(), s.live.Name))
					seen[o.live.SharedID] = o.live.SharedID != ""
				}
			}
		}
		if len(named) > 1 {
			r.fail(spec.Position{}, "%s names %d objects: %s. Name the one that you mean by its ID or its key, whichever is its own, or narrow it with -l",
				pattern, len(named), values.Enumerate(named))
		}
	}
}
