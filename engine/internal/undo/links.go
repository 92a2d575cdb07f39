package undo

import (
	"slices"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/relation"
	"github.com/invctl/invctl/spec"
)

// undoLinks states each link that the run removed, and lists as absent each that it made. No other link is touched.
func (t *tracer) undoLinks(links []Link) {
	table := relation.NewTable(t.site.Schema)
	isLive, groups := map[relation.Link]bool{}, map[relation.Membership]spec.Ref{}
	for _, link := range table.Live(t.site.Objects()) {
		isLive[link], groups[link.Membership()] = true, link.Group
	}
	var made, removed []relation.Link
	for _, l := range links {
		writer, other := t.resolve(spec.Ref(l.Writer)), t.resolve(spec.Ref(l.Other))
		if l.Site != t.site.Name || !t.started(l.Operation) || !t.isThere(writer) || !t.isThere(other) || t.site.Schema.Kind(writer.Kind).Field(l.Field) == nil {
			continue
		}
		link := table.Link(writer, t.site.Schema.Kind(writer.Kind).Field(l.Field), other)
		if member := t.spared[link.Member]; l.Made && member != nil { // it would be cut off
			t.keep(link.Group, link.Member.Kind+"/"+member.Label)
		} else if l.Made {
			made = append(made, link)
		} else if !slices.Contains(removed, link) && t.doomed[writer] == nil && t.doomed[other] == nil {
			removed = append(removed, link)
		}
	}
	movesBack := map[relation.Membership]bool{}
	stuck := map[relation.Membership]bool{} // the move back is refused
	for _, link := range removed {
		if movesBack[link.Membership()] = link.OneGroup; isLive[link] && link.Includes == "" {
			continue
		}
		if group, inOne := groups[link.Membership()]; link.OneGroup && inOne && t.hasMovedOn(link, group, made) {
			t.refuse(&Object{Site: t.site.Name, Ref: Ref(link.Member), Label: t.document(link.Member).Name}, "it has moved to another %s since", group.Kind)
		}
		stuck[link.Membership()] = !t.state(link, false) && link.OneGroup
	}
	for _, link := range made {
		switch {
		case isLive[link] && stuck[link.Membership()]:
			t.keep(link.Group, link.Member.Kind+"/"+t.document(link.Member).Name)
		case !isLive[link], slices.Contains(removed, link), movesBack[link.Membership()], t.doomed[link.Member] != nil:
		case t.cannotLeave(link):
			member := t.document(link.Member)
			t.lose(link.Member.Kind, member.Name, "it stays in its %s, since it must be in one", link.Group.Kind)
			t.keep(link.Group, link.Member.Kind+"/"+member.Name)
		case t.doomed[link.Group] == nil:
			t.state(link, true)
		}
	}
}

// cannotLeave reports whether a member has nowhere to go back to.
func (t *tracer) cannotLeave(link relation.Link) bool {
	if link.Includes != "" {
		doc := t.document(link.Member)
		return !doc.Spec.Has(link.Includes) && t.site.Object(link.Member).Values[link.Includes] == link.Group
	}
	return link.OneGroup && !link.MayBeInNone && link.AtMember.Default == nil
}

// hasMovedOn reports whether a member that the run moved is now in a third group.
func (t *tracer) hasMovedOn(old relation.Link, group spec.Ref, made []relation.Link) bool {
	i := slices.IndexFunc(made, func(link relation.Link) bool { return link.Membership() == old.Membership() })
	return i >= 0 && made[i].Group != group && !t.site.Object(group).Builtin
}

func (t *tracer) isThere(ref spec.Ref) bool { return t.docs[ref] != nil || t.site.Object(ref) != nil }

// state has a document say that a link is there, or is absent. It reports false if that has been refused.
func (t *tracer) state(link relation.Link, absent bool) bool {
	for _, end := range []spec.Ref{link.Member, link.Group} { // an orphan would keep its links
		if object := t.site.Object(end); object != nil {
			if _, status := marker.Classify(object, t.inventory); status == marker.Owned {
				t.document(end)
			}
		}
	}
	for _, end := range link.Ends() {
		if object := t.site.Object(end.Object); t.site.Schema.Kind(end.Object.Kind).ReferenceOnly || object != nil && object.External {
			continue
		}
		doc, name, other := t.document(end.Object), end.Field.Name, link.Opposite(end.Object)
		switch why := t.refusal(end.Object, name); {
		case why != "":
			t.lose(end.Object.Kind, doc.Name, "its link to %s/%s cannot be as it was: %s", other.Kind, t.nameOf(other), why)
			return false
		case absent:
			doc.Absent[name] = append(doc.Absent[name], other)
		case end.Field.Type == spec.Link:
			doc.Spec[name] = other
		default:
			doc.Spec[name], doc.Ownership[name] = append(doc.Spec.List(name), other), bind.Additive
		}
		break
	}
	return true
}

func (t *tracer) nameOf(ref spec.Ref) string {
	if object := t.site.Object(ref); object != nil && object.Values.Text(spec.NameField) != "" {
		return object.Values.Text(spec.NameField)
	}
	return label(ref)
}
