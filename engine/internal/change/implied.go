package change

import (
	"cmp"

	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/relation"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// A platform makes some links that no document states. A new host lands in the default cluster (Default), a new network
// gets the default security group even if it names others (DefaultAnyway), a user is always in its primary group
// (Includes), and a server is in the security groups of its ports (SharedWith).

// defaultGroup finds the group that a member's field names as its Default, or nil.
func defaultGroup(s *Set, field *spec.Field) *Object {
	ref, ok := field.Default.(spec.Ref)
	if !ok {
		return nil
	}
	kind := cmp.Or(ref.Kind, field.To[0])
	if ref.ID != "" {
		return s.At(spec.Ref{Kind: kind, ID: ref.ID})
	}
	for _, o := range s.Bindings.Named(kind, ref.Name) {
		if !o.Live.External {
			return s.Of(o)
		}
	}
	return nil
}

// expectDefault counts as live the link that the platform gives a new member for which none is declared.
func (p *linkPlanner) expectDefault(o *Object, field *spec.Field) {
	if !o.IsNew() {
		return
	}
	if group := defaultGroup(p.set, field); group != nil {
		link := p.relations.Link(o.Ref, field, group.Ref)
		if !p.documents.placesMember(link) || !field.Has(spec.AtCreate) && !link.OneGroup {
			p.live.add(link)
		}
	}
}

// shareLinks keeps an object and those that share its memberships from removing what the other declares.
func (p *linkPlanner) shareLinks(o *Object, field *spec.Field) {
	if field.SharedWith == "" {
		return
	}
	for _, ref := range values.RefsAt(o.Values(), field.SharedWith) {
		ours, theirs := relation.End{Object: o.Ref, Field: field}, relation.End{Object: ref, Field: p.set.At(ref).Kind.Field(field.Name)}
		if theirs.Field == nil {
			continue
		}
		seenFrom := func(end, holder relation.End, link relation.Link) relation.Link {
			return p.relations.Link(end.Object, end.Field, link.Opposite(holder.Object))
		}
		for _, held := range p.live.at[theirs] { // the object gains these with the port
			if link := seenFrom(ours, theirs, held); !p.documents.declares(link) {
				p.live.add(link)
			}
		}
		for _, pair := range [][2]relation.End{{ours, theirs}, {theirs, ours}} {
			for _, link := range p.live.at[pair[0]] {
				if p.documents.declares(seenFrom(pair[1], pair[0], link)) {
					p.shared[link] = true
				}
			}
		}
	}
}

// planImpliedRemovals ends the links that a member has only because of Includes or DefaultAnyway.
func (p *linkPlanner) planImpliedRemovals(o *Object, field *spec.Field) {
	if field.Includes != "" && !o.IsNew() {
		if old := o.Live.Values.Ref(field.Includes); old != o.Values().Ref(field.Includes) && old.ID != "" {
			p.removeIfUndecided(p.relations.Link(o.Ref, field, old), statement{o.Object, field.Name}, field.Includes+" changes")
		}
	}
	if field.Has(spec.DefaultAnyway) && (o.IsNew() || o.IsInterrupted()) {
		p.leaveDefault(o, field)
	}
}

func (p *linkPlanner) leaveDefault(o *Object, field *spec.Field) {
	group := defaultGroup(p.set, field)
	if group == nil {
		return
	}
	link := p.relations.Link(o.Ref, field, group.Ref)
	if !p.documents.placesMember(link) {
		return
	}
	if o.IsNew() && !p.documents.declares(link) {
		p.live.add(link)
	}
	p.removeIfUndecided(link, statement{o.Object, field.Name}, "the platform adds this link by itself, and it is not declared")
	if unlink := p.removals[link]; unlink != nil {
		finishMarkerWith(o, unlink)
	}
}

// finishMarkerWith leaves the object's marker without its ID until an unlink, so that a run which stops sooner is completed by the next.
func finishMarkerWith(o *Object, last *Step) {
	earlier := cmp.Or(o.finisher, o.Ready())
	if task, unlinks := last.Work.Task.(*plan.UnlinkTask); unlinks && earlier.marking() != nil {
		earlier.marking().Unfinished, task.Marker, o.finisher = true, earlier.marking().Marker, last
		last.waitFor(earlier, Needed)
	}
}

func (p *linkPlanner) removeIfUndecided(link relation.Link, at statement, reason string) {
	if p.live.has[link] && p.isUndecided(link) {
		p.planRemoval(&plan.UnlinkTask{Link: link}, at, reason)
	}
}

// isIncluded reports whether, by these values of its member, the link is the one that Includes keeps.
func isIncluded(link relation.Link, member spec.Values) bool {
	return link.Includes != "" && member.Ref(link.Includes) == link.Group
}

// awaitIncluded lets a member leave such a group only once its reference has moved on.
func (p *linkPlanner) awaitIncluded(unlink *Step, link relation.Link, at statement) {
	switch member := unlink.Object; {
	case member.IsNew() || !isIncluded(link, member.Live.Values):
	case isIncluded(link, member.Values()):
		p.report.Fail(at.position(), "%s cannot leave %s (%s), since that is its %s: give it another first", member.WithID(), unlink.GroupObject, unlink.Reason, link.Includes)
	default:
		unlink.waitFor(member.Update, Needed)
	}
}
