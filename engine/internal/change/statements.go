package change

import (
	"slices"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/relation"
	"github.com/invctl/invctl/spec"
)

// statement is where a document says something of a link.
type statement struct {
	by    *bind.Object
	field string
}

func (at statement) position() spec.Position { return at.by.Position(at.field) }

// statements are all that the documents say of links, from either end.
type statements struct {
	declared []relation.Link // in a stable order
	stated   map[relation.Link]statement
	absent   map[relation.Link]statement
	// initial links are named by a field that no longer counts. They are neither made again nor removed as undeclared.
	initial map[relation.Link]bool
	// firstOf has the place in declared of each member's first link.
	firstOf map[relation.Membership]int
}

func collectStatements(b *bind.Bindings, relations *relation.Table) statements {
	links := countStated(b)
	s := statements{declared: make([]relation.Link, 0, links), stated: make(map[relation.Link]statement, links),
		absent: map[relation.Link]statement{}, initial: map[relation.Link]bool{}, firstOf: make(map[relation.Membership]int, links)}
	for _, o := range b.Declared {
		for field := range relation.Fields(o.Kind) {
			others := relation.Linked(o.Intent.Values, field.Name)
			if field.Includes != "" {
				others = append(others, relation.Linked(o.Intent.Values, field.Includes)...)
			}
			slices.SortFunc(others, live.CompareRefs)
			for _, other := range others {
				if link := relations.Link(o.Ref, field, other); !s.declares(link) {
					s.add(link, statement{o, field.Name})
				}
			}
			for _, other := range o.Intent.Absent[field.Name] {
				s.absent[relations.Link(o.Ref, field, other.(spec.Ref))] = statement{o, "absent." + field.Name}
			}
			for _, other := range o.Intent.InitialLinks[field.Name] {
				s.initial[relations.Link(o.Ref, field, other)] = true
			}
		}
	}
	return s
}

// countStated estimates the declared links, to spare their indexes the growing.
func countStated(b *bind.Bindings) (links int) {
	for _, o := range b.Declared {
		for field := range relation.Fields(o.Kind) {
			switch others := o.Intent.Values[field.Name].(type) {
			case spec.Ref:
				links++
			case []any:
				links += len(others)
			}
		}
	}
	return links
}

func (s *statements) add(link relation.Link, at statement) {
	if !s.placesMember(link) {
		s.firstOf[link.Membership()] = len(s.declared)
	}
	s.declared, s.stated[link] = append(s.declared, link), at
}

// placesMember reports whether the link's member is declared to be in any group of that field.
func (s statements) placesMember(link relation.Link) bool {
	_, placed := s.firstOf[link.Membership()]
	return placed
}

func (s statements) declares(link relation.Link) bool {
	_, declared := s.stated[link]
	return declared
}

// check refuses two statements that cannot both hold.
func (s statements) check(b *bind.Bindings, report *diag.Report) {
	for _, link := range s.declared {
		here, member, group := s.stated[link].position(), b.At(link.Member), b.At(link.Group)
		if there, ok := s.absent[link]; ok {
			report.Fail(here, "%s is put in %s here, but listed as absent at %s: remove one of them", member, group, there.position())
		}
		if !link.OneGroup {
			continue
		}
		if first := s.declared[s.firstOf[link.Membership()]]; first != link {
			report.Fail(here, "%s is put in %s here, but in %s at %s, and it can be in only one", member, group, b.At(first.Group), s.stated[first].position())
		}
		if name := link.AtMember.Name; member.Intent != nil && member.Intent.Values.Has(name) && member.Intent.Values[name] == nil {
			report.Fail(here, "%s is put in %s here, but its %s is null at %s: remove one of them", member, group, name, member.Position(name))
		}
	}
}
