package change

import (
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

func unreadableByKind(b *bind.Bindings) map[string][]*bind.Object {
	byKind := map[string][]*bind.Object{}
	for _, o := range b.Existing {
		if o.Live.Unreadable != "" {
			byKind[o.Ref.Kind] = append(byKind[o.Ref.Kind], o)
		}
	}
	return byKind
}

// explainUnreadable lists all of the objects, under each reason.
func explainUnreadable(objects []*bind.Object) string {
	byReason := map[string][]string{}
	for _, o := range objects {
		byReason[o.Live.Unreadable] = append(byReason[o.Live.Unreadable], o.WithID())
	}
	var sentences []string
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		sentences = append(sentences, strings.Join(byReason[reason], ", ")+" cannot be read: "+reason)
	}
	return strings.Join(sentences, ". ")
}

// warnOfUnread says what the plan could not see.
func warnOfUnread(b *bind.Bindings, report *diag.Report) {
	unreadable := unreadableByKind(b)
	for _, kind := range slices.Sorted(maps.Keys(unreadable)) {
		report.WarnOfSite(b.Site.Name, "%s", explainUnreadable(unreadable[kind]))
	}
	byReason := map[string][]string{}
	for _, kind := range slices.Sorted(maps.Keys(b.Site.Unread)) {
		byReason[b.Site.Unread[kind]] = append(byReason[b.Site.Unread[kind]], kind)
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		report.WarnOfSite(b.Site.Name, "site %s was not searched for orphans of the kinds %s: %s", b.Site.Name, strings.Join(byReason[reason], ", "), reason)
	}
}

// checkNoneUnreadable refuses to create what may exist already, behind a marker that cannot be read.
func checkNoneUnreadable(b *bind.Bindings, created []*bind.Object, report *diag.Report) {
	if len(created) == 0 {
		return
	}
	unreadable := unreadableByKind(b)
	for _, o := range created {
		if others := unreadable[o.Ref.Kind]; len(others) > 0 {
			report.Refuse(o, "", "it would be created, but may exist already: %s", explainUnreadable(others))
			delete(unreadable, o.Ref.Kind) // once is enough
		}
	}
}

// checkUsersRead refuses to delete what an object of an unread kind could be using.
func checkUsersRead(b *bind.Bindings, o *bind.Object, report *diag.Report) {
	for _, name := range slices.Sorted(maps.Keys(b.Site.Unread)) {
		kind, mayUse := b.Schema.Kind(name), false
		for i := range kind.Fields {
			values.EachField(&kind.Fields[i], func(field *spec.Field) {
				mayUse = mayUse || field.Mirror == "" && !field.Has(spec.Weak|spec.CreateOnly) && slices.Contains(field.To, o.Ref.Kind)
			})
		}
		if mayUse {
			report.Refuse(o, "", "it cannot be deleted, since a %s could be using it, and those cannot be read: %s", name, b.Site.Unread[name])
			return
		}
	}
}
