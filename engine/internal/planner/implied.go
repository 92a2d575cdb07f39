package planner

import (
	"cmp"

	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/spec"
)

// planImpliedRemovals ends the links that a member has only because of Includes or DefaultAnyway.
func (s *site) planImpliedRemovals() {
	for _, d := range s.declarations {
		o := d.object
		eachLinkField(o.kind, func(field *spec.Field) {
			if field.Includes != "" && !o.isNew() {
				old := o.live.Values.Ref(field.Includes)
				if old != o.values().Ref(field.Includes) && old.ID != "" {
					s.removeUnlessDeclared(o, field, old, field.Includes+" changes")
				}
			}
			if field.Has(spec.DefaultAnyway) && (o.isNew() || o.isInterrupted()) {
				s.leaveDefault(o, field)
			}
		})
	}
}

func (s *site) leaveDefault(o *object, field *spec.Field) {
	group := s.defaultGroup(field)
	if group == nil {
		return
	}
	link := live.LinkFrom(s.schema, o.ref, field, group.ref)
	if len(s.links.groupsOf[membership{o.ref, link.Field}]) == 0 {
		return
	}
	if _, declared := s.links.stated[link]; !declared && o.isNew() && !s.links.isLive[link] {
		s.addLive(link)
	}
	s.removeUnlessDeclared(o, field, group.ref, "the platform adds it unasked")
	if unlink := s.links.removals[link]; unlink != nil {
		o.finishWith(unlink)
	}
}

// finishWith leaves the object's marker without its ID until that step, so that a run which stops sooner is completed by the next.
func (o *object) finishWith(last *step) {
	if earlier := cmp.Or(o.finisher, o.ready); earlier != nil && earlier.work.Mark != nil {
		earlier.work.Unfinished, last.work.Mark, o.finisher = true, earlier.work.Mark, last
		last.waitFor(earlier, needed)
	}
}

func (s *site) removeUnlessDeclared(o *object, field *spec.Field, group spec.Ref, reason string) {
	if link := live.LinkFrom(s.schema, o.ref, field, group); s.links.isLive[link] && s.isOpenToRules(link) {
		s.planRemoval(link, statement{o, field.Name}, reason)
	}
}

// includes reports whether, by these values of its member, the link is the one that Includes keeps.
func (s *site) includes(link live.Link, member spec.Values) bool {
	field := link.FieldAt(s.schema, link.Member())
	return field != nil && field.Includes != "" && member.Ref(field.Includes) == link.Group()
}

// awaitIncluded lets a member leave such a group only once its reference has moved on.
func (s *site) awaitIncluded(unlink *step, at statement) {
	link, member := unlink.work.Link, unlink.subject
	switch {
	case member.isNew() || !s.includes(link, member.live.Values):
	case s.includes(link, member.values()):
		name := link.FieldAt(s.schema, member.ref).Includes
		s.fail(at.position(), "%s cannot leave %s (%s), since that is its %s: give it another first", member.withID(), unlink.group, unlink.Reason, name)
	default:
		unlink.waitFor(member.update, needed)
	}
}
