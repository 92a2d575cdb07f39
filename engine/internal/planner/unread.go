package planner

import (
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

func (s *site) unreadable() map[string][]*object {
	byKind := map[string][]*object{}
	for _, o := range s.existing {
		if o.live.Unreadable != "" {
			byKind[o.ref.Kind] = append(byKind[o.ref.Kind], o)
		}
	}
	return byKind
}

// explainUnreadable lists all of the objects, under each reason.
func explainUnreadable(objects []*object) string {
	byReason := map[string][]string{}
	for _, o := range objects {
		byReason[o.live.Unreadable] = append(byReason[o.live.Unreadable], o.withID())
	}
	var sentences []string
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		sentences = append(sentences, strings.Join(byReason[reason], ", ")+" cannot be read: "+reason)
	}
	return strings.Join(sentences, ". ")
}

// warnOfUnread says what the plan could not see.
func (s *site) warnOfUnread() {
	unreadable := s.unreadable()
	for _, kind := range slices.Sorted(maps.Keys(unreadable)) {
		s.warnOfSite("%s", explainUnreadable(unreadable[kind]))
	}
	byReason := map[string][]string{}
	for _, kind := range slices.Sorted(maps.Keys(s.live.Unread)) {
		byReason[s.live.Unread[kind]] = append(byReason[s.live.Unread[kind]], kind)
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		s.warnOfSite("site %s was not searched for orphans of the kinds %s: %s", s.live.Name, strings.Join(byReason[reason], ", "), reason)
	}
}

// checkNoneUnreadable refuses to create what may exist already, behind a marker that cannot be read.
func (s *site) checkNoneUnreadable(created []*object) {
	if len(created) == 0 {
		return
	}
	unreadable := s.unreadable()
	for _, o := range created {
		if others := unreadable[o.ref.Kind]; len(others) > 0 {
			s.refuse(o, "", "it would be created, but may exist already: %s", explainUnreadable(others))
			delete(unreadable, o.ref.Kind) // once is enough
		}
	}
}

// checkUsersRead refuses to delete what an object of an unread kind could be using.
func (s *site) checkUsersRead(o *object) {
	for _, name := range slices.Sorted(maps.Keys(s.live.Unread)) {
		kind, mayUse := s.schema.Kind(name), false
		for i := range kind.Fields {
			values.EachField(&kind.Fields[i], func(field *spec.Field) {
				mayUse = mayUse || field.Mirror == "" && !field.Has(spec.Weak|spec.CreateOnly) && slices.Contains(field.To, o.ref.Kind)
			})
		}
		if mayUse {
			s.refuse(o, "", "cannot be deleted, since a %s could be using it, and those cannot be read: %s", name, s.live.Unread[name])
			return
		}
	}
}
