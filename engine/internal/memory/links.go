package memory

import (
	"fmt"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// link is one membership, which is stored in a field of its writer.
type link struct {
	field         *spec.Field
	writer, other spec.Ref
}

func (l link) member() spec.Ref {
	if l.field.Has(spec.Members) {
		return l.other
	}
	return l.writer
}

func (l link) group() spec.Ref {
	if l.field.Has(spec.Members) {
		return l.writer
	}
	return l.other
}

func (l link) String() string {
	return fmt.Sprintf("%s %s in %s %s", l.member().Kind, l.member().ID, l.group().Kind, l.group().ID)
}

func (p *Platform) links() []link {
	var all []link
	for _, ref := range p.order {
		kind := p.schema.Kind(ref.Kind)
		for i := range kind.Fields {
			if field := &kind.Fields[i]; field.IsLink() {
				for _, other := range Refs(p.objects[ref].Values[field.Name]) {
					all = append(all, link{field, ref, other})
				}
			}
		}
	}
	return all
}

func (p *Platform) holds(l link) bool {
	return slices.Contains(Refs(p.objects[l.writer].Values[l.field.Name]), l.other)
}

// memberField returns the field by which the member's end describes a link, which may be a mirror, or an empty one.
func (p *Platform) memberField(l link) *spec.Field {
	if l.member() == l.writer {
		return l.field
	}
	kind := p.schema.Kind(l.other.Kind)
	for i := range kind.Fields {
		if field := &kind.Fields[i]; field.IsLink() && field.Mirror == l.field.Name && slices.Contains(field.To, l.writer.Kind) {
			return field
		}
	}
	return &spec.Field{}
}

func (p *Platform) defaultGroup(field *spec.Field) spec.Ref {
	want, ok := field.Default.(spec.Ref)
	if !ok {
		return spec.Ref{}
	}
	for _, group := range p.selected(backends.Selection{Kind: field.To[0]}) {
		if group.ID == want.ID || want.ID == "" && group.Values.Text(spec.NameField) == want.Name {
			return RefTo(*group)
		}
	}
	return spec.Ref{}
}

// firstGroups returns the other ends that a new object is linked to: those given, or the default.
func (p *Platform) firstGroups(field *spec.Field, given any, values spec.Values) []spec.Ref {
	groups := append(Refs(given), Refs(values[field.Includes])...)
	if fallback := p.defaultGroup(field); fallback.ID != "" && values[field.While] != false && (len(groups) == 0 || field.Has(spec.DefaultAnyway)) {
		groups = append(groups, fallback)
	}
	return groups
}

func (p *Platform) relink(kind *spec.Kind, writer *backends.Object, call backends.Call) error {
	l := link{kind.Field(call.Field), RefTo(*writer), call.Other}
	if l.field == nil || !l.field.IsLink() || l.field.Mirror != "" || !slices.Contains(l.field.To, l.other.Kind) {
		return refuse("%s of a %s does not write links to a %s", call.Field, kind.Name, l.other.Kind)
	}
	if len(call.More) > 0 {
		return p.relinkEach(kind, writer, call)
	}
	if call.Action == backends.Link {
		if call.With.ID != "" {
			if err := p.link(link{l.field, l.writer, call.With}, call.Restart); err != nil {
				return err
			}
		} else if l.field.Has(spec.Together) && len(Refs(writer.Values[call.Field])) == 0 {
			return refuse("%s: it would be the only member", l)
		}
		return p.link(l, call.Restart)
	}
	return p.unlink(l, call.Restart)
}

// relinkEach stops at the first member that is refused, and keeps those before it.
func (p *Platform) relinkEach(kind *spec.Kind, writer *backends.Object, call backends.Call) error {
	if !kind.Field(call.Field).Has(spec.InBulk) {
		return refuse("%s of a %s takes one member at a time", call.Field, kind.Name)
	}
	for _, other := range call.Others() {
		call.Other, call.More = other, nil
		if err := p.relink(kind, writer, call); err != nil {
			return err
		}
	}
	return nil
}

func (p *Platform) link(l link, mayRestart bool) error {
	if p.objects[l.other] == nil || p.holds(l) {
		return refuse("%s: one end does not exist, or they are linked already", l)
	}
	for _, held := range p.links() {
		if held.field == l.field && held.member() == l.member() && p.areRivals(l.field.Rivalry, held.group(), l.group()) {
			return refuse("%s excludes %s", held, l)
		}
	}
	if p.objects[l.writer].Values[l.field.While] == false {
		return fmt.Errorf("%s: %w", l.field.While, ErrNeedsLinks)
	}
	if err := p.checkLinkEdit(l, nil, l.group(), mayRestart); err != nil {
		return err
	}
	for _, same := range p.sameMemberships(l) {
		p.join(same)
	}
	return nil
}

func (p *Platform) areRivals(rivalry *spec.Rivalry, a, b spec.Ref) bool {
	if rivalry == nil || p.objects[a] == nil {
		return false
	}
	among := p.objects[p.objects[a].Values.Ref(rivalry.Via)]
	if among == nil || RefTo(*among) != p.objects[b].Values.Ref(rivalry.Via) {
		return false
	}
	for name, value := range rivalry.Where {
		if among.Values[name] != value {
			return false
		}
	}
	return true
}

func (p *Platform) unlink(l link, mayRestart bool) error {
	field := p.memberField(l)
	fallback := l
	if l.member() == l.writer {
		fallback.other = p.defaultGroup(field)
	} else {
		fallback.writer = p.defaultGroup(field)
	}
	needsOne := field.Type == spec.Link && !field.Has(spec.Nullable) && !l.field.Has(spec.UnlinkFirst)
	member := p.objects[l.member()]
	switch {
	case !p.holds(l):
		return refuse("there is no link of %s", l)
	case needsOne && (fallback.group().ID == "" || fallback == l):
		return refuse("%s: it must be in one", l)
	case member != nil && field.Includes != "" && member.Values.Ref(field.Includes) == l.group():
		return refuse("%s: that is its %s", l, field.Includes)
	}
	if rest := clone(p.objects[l.writer].Values); len(Refs(rest[l.field.Name])) == 1 {
		delete(rest, l.field.Name)
		if err := checkLinksSuffice(p.schema.Kind(l.writer.Kind), rest); err != nil {
			return err
		}
	}
	if err := p.checkLinkEdit(l, l.group(), nil, mayRestart); err != nil {
		return err
	}
	for _, same := range p.sameMemberships(l) {
		p.leave(same)
	}
	if field.Type == spec.Link && fallback.group().ID != "" && fallback != l {
		p.join(fallback)
	}
	return nil
}

// checkLinksSuffice refuses an AfterLinks field on an object without any link, and links whose While is off.
func checkLinksSuffice(kind *spec.Kind, values spec.Values) error {
	linked := slices.ContainsFunc(kind.Fields, func(field spec.Field) bool { return field.IsLink() && values[field.Name] != nil })
	for _, field := range kind.Fields {
		if values[field.Name] != nil && (field.Has(spec.AfterLinks) && !linked || values[field.While] == false) {
			return fmt.Errorf("%s: %w", field.Name, ErrNeedsLinks)
		}
	}
	return nil
}

func (p *Platform) checkLinkEdit(l link, before, after any, mayRestart bool) error {
	member := p.objects[l.member()]
	if member == nil {
		return nil
	}
	edit := spec.Edit{Before: before, After: after, Live: member.Values, Want: member.Values}
	if field := p.memberField(l); field.Effect != nil {
		return checkEdit(field, edit, mayRestart)
	}
	return checkEdit(l.field, edit, mayRestart)
}

// join makes a link, and takes a member that has one group out of its last.
func (p *Platform) join(l link) {
	if p.memberField(l).Type == spec.Link {
		for _, held := range p.links() {
			if held.field == l.field && held.member() == l.member() {
				p.leave(held)
			}
		}
	}
	switch values := p.objects[l.writer].Values; {
	case l.field.Type == spec.Link:
		values[l.field.Name] = l.other
	case !p.holds(l):
		values[l.field.Name] = append(values.List(l.field.Name), l.other)
	}
}

func (p *Platform) leave(l link) {
	values := p.objects[l.writer].Values
	if rest := slices.DeleteFunc(values.List(l.field.Name), func(other any) bool { return other == l.other }); len(rest) > 0 {
		values[l.field.Name] = rest
	} else {
		delete(values, l.field.Name)
	}
}

func (p *Platform) joinIncluded(kind *spec.Kind, object *backends.Object) {
	for i := range kind.Fields {
		field := &kind.Fields[i]
		if group := object.Values.Ref(field.Includes); group.ID != "" && field.Mirror == "" {
			p.join(link{field, RefTo(*object), group})
		}
	}
}

// sameMemberships returns a link together with those that SharedWith makes one with it.
func (p *Platform) sameMemberships(l link) []link {
	same := []link{l}
	for _, ref := range p.order {
		field := p.schema.Kind(ref.Kind).Field(l.field.Name)
		if field != nil && (p.shares(l.field, l.writer, ref) || p.shares(field, ref, l.writer)) {
			same = append(same, link{field, ref, l.other})
		}
	}
	return same
}

func (p *Platform) shares(field *spec.Field, from, to spec.Ref) bool {
	return field.SharedWith != "" && slices.Contains(refsAlong(p.objects[from].Values, field.SharedWith), to)
}

// shareLinks gives an object, and those that it has come to share memberships with, the links of both.
func (p *Platform) shareLinks(kind *spec.Kind, object *backends.Object) {
	for i := range kind.Fields {
		field := &kind.Fields[i]
		if field.SharedWith == "" {
			continue
		}
		groups := Refs(object.Values[field.Name])
		for _, sharer := range refsAlong(object.Values, field.SharedWith) {
			if p.objects[sharer] != nil {
				groups = append(groups, Refs(p.objects[sharer].Values[field.Name])...)
			}
		}
		for _, group := range groups {
			for _, same := range p.sameMemberships(link{field, RefTo(*object), group}) {
				p.join(same)
			}
		}
	}
}
