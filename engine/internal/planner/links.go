package planner

import (
	"slices"

	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// linkSet folds both ends' statements, and the platform's, into sets of links.
type linkSet struct {
	live     []live.Link // with those that the platform will make unasked for new objects
	isLive   map[live.Link]bool
	liveAt   map[end][]live.Link
	declared []live.Link
	stated   map[live.Link]statement
	absent   map[live.Link]statement
	// groupsOf lists the declared links of each member, by the writer's field.
	groupsOf map[membership][]live.Link
	// shared links are not declared themselves, but are the same membership as one that is.
	shared map[live.Link]bool
	// initial links are named by a field that no longer counts. They are neither made again nor removed as undeclared.
	initial map[live.Link]bool

	additions map[live.Link]*step
	removals  map[live.Link]*step // an unlink, or the link that moves the member away
}

// end is one object's view of its links of one field.
type end struct {
	object spec.Ref
	field  *spec.Field
}

// membership is one member's place in one relation.
type membership struct {
	member   spec.Ref
	relation *spec.Field
}

// statement is where a document says something of a link.
type statement struct {
	by    *object
	field string
}

func (at statement) position() spec.Position { return at.by.position(at.field) }

func newLinkSet() linkSet {
	return linkSet{isLive: map[live.Link]bool{}, liveAt: map[end][]live.Link{}, stated: map[live.Link]statement{},
		absent: map[live.Link]statement{}, groupsOf: map[membership][]live.Link{}, shared: map[live.Link]bool{}, initial: map[live.Link]bool{},
		additions: map[live.Link]*step{}, removals: map[live.Link]*step{}}
}

func (s *site) planLinks() {
	if s.options.Mode == Release {
		return
	}
	s.links = newLinkSet()
	for _, link := range live.Links(s.schema, s.live.Objects()) {
		s.addLive(link)
	}
	if s.options.Mode == Converge {
		s.collectStatements()
		s.checkStatements()
		s.foreseeDefaults()
		s.shareAllLinks()
		s.planAdditions()
		s.planImpliedRemovals()
		s.planStatedRemovals()
	}
	s.planRemovalsForDeletes()
	s.checkRivals()
}

func (s *site) addLive(link live.Link) {
	set := &s.links
	set.live, set.isLive[link] = append(set.live, link), true
	for _, ref := range []spec.Ref{link.Writer, link.Other} {
		if field := link.FieldAt(s.schema, ref); field != nil {
			set.liveAt[end{ref, field}] = append(set.liveAt[end{ref, field}], link)
		}
	}
}

func eachLinkField(kind *spec.Kind, visit func(*spec.Field)) {
	for i := range kind.Fields {
		if kind.Fields[i].IsLink() {
			visit(&kind.Fields[i])
		}
	}
}

func (s *site) collectStatements() {
	set := &s.links
	for _, d := range s.declarations {
		o := d.object
		eachLinkField(o.kind, func(field *spec.Field) {
			others := live.Linked(d.want, field.Name)
			if field.Includes != "" {
				others = append(others, live.Linked(d.want, field.Includes)...)
			}
			slices.SortFunc(others, live.CompareRefs)
			for _, other := range others {
				link := live.LinkFrom(s.schema, o.ref, field, other)
				if _, again := set.stated[link]; !again {
					set.declared, set.stated[link] = append(set.declared, link), statement{o, field.Name}
					place := membership{link.Member(), link.Field}
					set.groupsOf[place] = append(set.groupsOf[place], link)
				}
			}
			if applies(d, field) {
				for _, other := range s.absent(d, field) {
					set.absent[live.LinkFrom(s.schema, o.ref, field, other.(spec.Ref))] = statement{o, "absent." + field.Name}
				}
			} else {
				s.noteInitialLinks(d, field)
			}
		})
	}
}

func (s *site) noteInitialLinks(d *declaration, field *spec.Field) {
	for _, written := range live.Linked(d.doc.Spec, field.Name) {
		if other, err := s.resolve(d, field, written); err == nil { // it may name what has long gone
			s.links.initial[live.LinkFrom(s.schema, d.object.ref, field, other)] = true
		}
	}
}

func (s *site) shareAllLinks() {
	for _, d := range s.declarations {
		eachLinkField(d.doc.Kind, func(field *spec.Field) { s.shareLinks(d.object, field) })
	}
}

// shareLinks keeps an object and those that share its memberships from removing what the other declares.
func (s *site) shareLinks(o *object, field *spec.Field) {
	if field.SharedWith == "" {
		return
	}
	for _, ref := range values.RefsAt(o.values(), field.SharedWith) {
		twin := s.at(ref)
		twinField := twin.kind.Field(field.Name)
		if twinField == nil {
			continue
		}
		s.foreseeShared(end{o.ref, field}, end{twin.ref, twinField})
		for _, pair := range [][2]end{{{o.ref, field}, {twin.ref, twinField}}, {{twin.ref, twinField}, {o.ref, field}}} {
			ours, theirs := pair[0], pair[1]
			for _, link := range s.links.liveAt[ours] {
				if _, declared := s.links.stated[live.LinkFrom(s.schema, theirs.object, theirs.field, link.Opposite(ours.object))]; declared {
					s.links.shared[link] = true
				}
			}
		}
	}
}

// foreseeShared counts as live the memberships that an object gains with a twin, as a server does with a port's.
func (s *site) foreseeShared(ours, theirs end) {
	for _, held := range s.links.liveAt[theirs] {
		link := live.LinkFrom(s.schema, ours.object, ours.field, held.Opposite(theirs.object))
		if _, declared := s.links.stated[link]; !declared && !s.links.isLive[link] {
			s.addLive(link)
		}
	}
}

// hasOneGroup reports whether the link's member can be in only one such group.
func (s *site) hasOneGroup(link live.Link) bool {
	field := link.FieldAt(s.schema, link.Member())
	return field != nil && field.Type == spec.Link
}

// checkStatements refuses two statements that cannot both hold.
func (s *site) checkStatements() {
	set := &s.links
	for _, link := range set.declared {
		here, member, group := set.stated[link], s.at(link.Member()), s.at(link.Group())
		if there, ok := set.absent[link]; ok {
			s.fail(here.position(), "%s is put in %s here, but listed as absent at %s: remove one of them", member, group, there.position())
		}
		if !s.hasOneGroup(link) {
			continue
		}
		if first := set.groupsOf[membership{member.ref, link.Field}][0]; first != link {
			s.fail(here.position(), "%s is put in %s here, but in %s at %s, and it can be in only one",
				member, group, s.at(first.Group()), set.stated[first].position())
		}
		if name := link.FieldAt(s.schema, member.ref).Name; member.declaration != nil && member.declaration.clears(name) {
			s.fail(here.position(), "%s is put in %s here, but its %s is null at %s: remove one of them", member, group, name, member.position(name))
		}
	}
}

func (d *declaration) clears(field string) bool { return d.want.Has(field) && d.want[field] == nil }

// foreseeDefaults counts as live the link that the platform gives a new member for which none is declared.
func (s *site) foreseeDefaults() {
	for _, d := range s.declarations {
		o := d.object
		eachLinkField(o.kind, func(field *spec.Field) {
			if !o.isNew() {
				return
			}
			if group := s.defaultGroup(field); group != nil {
				link := live.LinkFrom(s.schema, o.ref, field, group.ref)
				if len(s.links.groupsOf[membership{o.ref, link.Field}]) == 0 || !field.Has(spec.AtCreate) && !s.hasOneGroup(link) {
					s.addLive(link)
				}
			}
		})
	}
}

// defaultGroup finds the group that a member's field names as its Default, or nil.
func (s *site) defaultGroup(field *spec.Field) *object {
	ref, ok := field.Default.(spec.Ref)
	if !ok {
		return nil
	}
	if ref.Kind == "" {
		ref.Kind = field.To[0]
	}
	if ref.ID != "" {
		return s.at(spec.Ref{Kind: ref.Kind, ID: ref.ID})
	}
	namesakes := s.liveByName[named{ref.Kind, ref.Name}]
	if i := slices.IndexFunc(namesakes, func(o *object) bool { return !o.live.External }); i >= 0 {
		return namesakes[i]
	}
	return nil
}
