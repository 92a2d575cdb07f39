package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// clearance is what stands between each doomed object and its delete.
type clearance struct {
	blockers map[*object][]string
	settled  map[[2]spec.Ref]bool // target and user, where a reference or link has decided the matter
}

// clearTheWay has each delete wait for whatever uses its object, and refuses it where a user stays.
func (s *site) clearTheWay() {
	c := &clearance{blockers: map[*object][]string{}, settled: map[[2]spec.Ref]bool{}}
	for _, o := range s.existing {
		if !o.live.External {
			s.clearReferences(c, o)
		}
	}
	for _, d := range s.declarations {
		s.refuseNewReferences(c, d)
	}
	s.clearLinks(c)
	for _, o := range s.existing {
		if !o.isDoomed() {
			continue
		}
		s.clearContents(c, o)
		if blockers := c.blockers[o]; len(blockers) > 0 {
			s.refuse(o, "", "cannot be deleted (%s) while it holds or is used by %s. Move or delete that first, or keep this object",
				o.doom, values.Enumerate(blockers))
		}
	}
}

func (c *clearance) block(target, user *object) {
	owner := ""
	if user.standing == marker.Foreign {
		owner = ", of inventory " + user.marker.Inventory
	} else if !user.isNew() && user.live.ManagedBy != "" {
		owner = ", managed by " + user.live.ManagedBy
	} else if !user.isNew() && user.live.Owner != "" {
		owner = ", of user " + user.live.Owner
	}
	if text := user.withID() + owner; !slices.Contains(c.blockers[target][max(0, len(c.blockers[target])-1):], text) {
		c.blockers[target] = append(c.blockers[target], text)
	}
}

// eachReference visits the references that an object's fields hold, links apart.
func eachReference(kind *spec.Kind, record spec.Values, visit func(top, field *spec.Field, ref spec.Ref)) {
	for i := range kind.Fields {
		if top := &kind.Fields[i]; !top.IsLink() {
			values.EachRef(top, record[top.Name], func(field *spec.Field, ref spec.Ref) { visit(top, field, ref) })
		}
	}
}

func holds(top *spec.Field, record spec.Values, target spec.Ref) bool {
	held := false
	values.EachRef(top, record[top.Name], func(_ *spec.Field, ref spec.Ref) { held = held || ref == target })
	return held
}

func (s *site) clearReferences(c *clearance, user *object) {
	eachReference(user.kind, user.live.Values, func(top, field *spec.Field, ref spec.Ref) {
		target := s.objects[ref]
		if target == nil || !target.isDoomed() || target == user || field.Has(spec.Weak) {
			return
		}
		c.settled[[2]spec.Ref{target.ref, user.ref}] = true
		work := target.deletion.work
		switch {
		case user.isDoomed() && top.Has(spec.Deferrable):
			work.Tolerated = append(work.Tolerated, user.ref)
		case user.isDoomed():
			target.deletion.waitFor(user.deletion, needed)
		case !holds(top, user.values(), ref):
			target.deletion.waitFor(user.update, needed)
		default:
			c.block(target, user)
		}
		work.Leaving = append(work.Leaving, user.ref)
	})
}

// refuseNewReferences blocks the delete of what a document is about to refer to.
func (s *site) refuseNewReferences(c *clearance, d *declaration) {
	user := d.object
	eachReference(user.kind, d.want, func(top, field *spec.Field, ref spec.Ref) {
		target := s.objects[ref]
		if target == nil || !target.isDoomed() {
			return
		}
		if user.isNew() || !field.Has(spec.CreateOnly) && (field.Has(spec.Weak) || !holds(top, user.live.Values, ref)) {
			c.block(target, user)
		}
	})
}

// clearLinks has the delete of a group wait until its members have left or gone.
func (s *site) clearLinks(c *clearance) {
	for _, link := range s.links.live {
		member, group := s.at(link.Member()), s.at(link.Group())
		leaves := s.links.removals[link]
		if leaves != nil {
			member.deletion.waitFor(leaves, needed)
		}
		if !group.isDoomed() {
			continue
		}
		c.settled[[2]spec.Ref{group.ref, member.ref}] = true
		group.deletion.waitFor(cmp.Or(leaves, member.deletion), needed)
		if work := group.deletion.work; leaves != nil && leaves.work.NoCall {
			work.Tolerated = append(work.Tolerated, member.ref)
			if link.Field.Has(spec.UnlinkFirst) {
				member.deletion.waitFor(group.deletion, needed) // only that removes the link
			}
		}
		group.deletion.work.Leaving = append(group.deletion.work.Leaving, member.ref)
	}
}

func (s *site) clearContents(c *clearance, target *object) {
	for _, content := range target.live.Contents {
		ref := spec.Ref{Kind: content.Kind, ID: content.ID}
		user := s.objects[ref]
		switch {
		case c.settled[[2]spec.Ref{target.ref, ref}] || ref == target.ref:
		case user == nil || user.live.Values == nil:
			c.blockers[target] = append(c.blockers[target], fmt.Sprintf("%s/%s (id %s)", content.Kind, content.Name, content.ID))
		case user.isDoomed():
			target.deletion.waitFor(user.deletion, needed)
			target.deletion.work.Leaving = append(target.deletion.work.Leaving, ref)
		default:
			c.block(target, user)
		}
	}
}
