package planner

import (
	"slices"

	"github.com/invctl/invctl/engine/internal/marker"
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
