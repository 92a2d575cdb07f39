package change

import (
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/relation"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// review shows each kind what the plan has in mind for its objects. It runs last, so that they see all of it.
func review(s *Set, report *diag.Report) {
	for _, o := range s.Declared {
		if o.Kind.Warn != nil && o.OffLimits() == "" {
			for _, warning := range o.Kind.Warn(s.proposal(o)) {
				report.Warn(o, warning.Field, "%s", wordsOf(warning))
			}
		}
	}
	warnOfDeletes(s, report)
	checkWritten(s, report)
}

func warnOfDeletes(s *Set, report *diag.Report) {
	for _, o := range s.Existing {
		if o.Delete != nil && o.Kind.WarnOfDelete != nil {
			for _, warning := range o.Kind.WarnOfDelete(s.proposal(o)) {
				report.Warn(o, warning.Field, "%s", wordsOf(warning))
			}
		}
	}
}

// checkWritten asks Kind.Check about each object that gets a write other than its delete.
func checkWritten(s *Set, report *diag.Report) {
	if len(report.Errors) > 0 {
		return // the objects may be incomplete, and the same fault would be told twice
	}
	asked := map[*Object]bool{}
	for _, st := range s.Steps {
		o := s.written(st)
		if o == nil || o.Kind.Check == nil || asked[o] {
			continue
		}
		asked[o] = true
		for _, refusal := range o.Kind.Check(s.proposal(o)) {
			report.Refuse(o, refusal.Field, "%s", wordsOf(refusal))
		}
	}
}

// checkExtra asks Kind.Check about an update that the review does not see, such as one half of a swap.
func (s *Set) checkExtra(o *Object, before spec.Values, update *diff.Result) []spec.FieldError {
	if o.Kind.Check == nil {
		return nil
	}
	p := s.proposal(o)
	p.Live, p.Want, p.Restart = before, update.Want, update.Costs(spec.Restart)
	p.Changes = func(field string) bool {
		return slices.ContainsFunc(update.Changes, func(change diff.Change) bool { return change.Top == field })
	}
	if p.Stated == nil {
		p.Stated = spec.Values{} // nil would pass the update off as a retirement, which may stop a VM by force
	}
	return o.Kind.Check(p)
}

func wordsOf(found spec.FieldError) string { return strings.TrimPrefix(found.Error(), ": ") }

// written returns the object that a step sends a call to, or nil for a delete and for an unlink that needs no call.
func (s *Set) written(st *Step) *Object {
	if st.Action == plan.Delete || goesWithGroup(st) {
		return nil
	}
	if link, ok := st.Link(); ok {
		return s.At(link.Writer())
	}
	return st.Object
}

func (o *Object) stated() spec.Values {
	if o.Intent == nil {
		return nil
	}
	return o.Intent.Values
}

func (s *Set) proposal(o *Object) spec.Proposal {
	want := o.withLinks()
	p := spec.Proposal{
		Self:       o.Ref,
		Stated:     o.stated(),
		Want:       want,
		Source:     s.Bindings.Site.Sources[o.Ref],
		Replaces:   o.Predecessor != nil,
		Restart:    o.Update != nil && plan.Costs(&o.Update.Operation, spec.Restart),
		Changes:    func(field string) bool { return o.IsNew() || o.Changes(field) || o.linked.Has(field) },
		Read:       func(ref spec.Ref) spec.Values { return s.read(ref, (*Object).withLinks) },
		StatedFor:  func(ref spec.Ref) spec.Values { return s.At(ref).stated() },
		Referrers:  s.referrers,
		Deletes:    func(ref spec.Ref) bool { return s.At(ref).IsDeleted() },
		Undeclared: o.undeclared.List,
		Strays:     func(fields ...string) map[string]spec.Values { return s.strays(o, fields) },
		Text: func(field string, value any) string {
			return values.Namer(s.Bindings.Label).Text(o.Kind.Field(field), value)
		},
	}
	if !o.IsNew() {
		p.Live = o.Live.Values
		owes := o.Update != nil && o.isOurs() && o.Kind.Implied != nil && len(o.Kind.Implied(p.Live, o.Values(), p.Restart)) > 0
		p.Marks = owes || o.Adopt != nil || o.Retire != nil || o.Update.marking() != nil
	}
	return p
}

// read returns the fields of the object that a reference names, or nil if it is not set.
func (s *Set) read(ref spec.Ref, fields func(*Object) spec.Values) spec.Values {
	if ref == (spec.Ref{}) {
		return nil
	}
	return fields(s.At(ref))
}

// withLinks is Values with the links that the plan writes on the object. It must not be asked before those are planned.
func (o *Object) withLinks() spec.Values {
	if len(o.linkSteps) == 0 {
		return o.Values()
	}
	if o.linked == nil {
		o.linked, o.reviewed = linksAfter(o), spec.Values{}
		maps.Copy(o.reviewed, o.Values())
		maps.Copy(o.reviewed, o.linked)
	}
	return o.reviewed
}

// referrerIndex holds, for one field of one kind, the objects that refer to each target.
type referrerIndex map[spec.Ref]map[spec.Ref]spec.Values

func (s *Set) referrers(kind, field string, to spec.Ref) map[spec.Ref]spec.Values {
	key := [2]string{kind, field}
	if s.referrerIndexes[key] == nil {
		if s.referrerIndexes == nil {
			s.referrerIndexes = map[[2]string]referrerIndex{}
		}
		s.referrerIndexes[key] = s.indexReferrers(kind, field)
	}
	return s.referrerIndexes[key][to]
}

func (s *Set) indexReferrers(kind, field string) referrerIndex {
	index := referrerIndex{}
	for _, o := range slices.Concat(s.Existing, s.Declared) {
		if o.Ref.Kind != kind || o.IsDeleted() {
			continue
		}
		after := o.withLinks()
		for _, target := range values.RefsAt(after, field) {
			if index[target] == nil {
				index[target] = map[spec.Ref]spec.Values{}
			}
			index[target][o.Ref] = after
		}
	}
	return index
}

// linksAfter returns the link fields that the plan writes on an object, as it leaves them.
func linksAfter(o *Object) spec.Values {
	others := map[*spec.Field]map[spec.Ref]bool{}
	for st := range o.LinkStepsBesides(nil) {
		link, _ := st.Link()
		if link.Writer() != o.Ref {
			continue
		}
		if others[link.Field] == nil {
			others[link.Field] = map[spec.Ref]bool{}
			if !o.IsNew() && link.Field.Type == spec.Links {
				for _, other := range relation.Linked(o.Live.Values, link.Field.Name) {
					others[link.Field][other] = true
				}
			}
		}
		others[link.Field][link.Other()] = st.Action == plan.Link
	}
	after := spec.Values{}
	for field, held := range others {
		maps.DeleteFunc(held, func(_ spec.Ref, stays bool) bool { return !stays })
		switch refs := slices.SortedFunc(maps.Keys(held), live.CompareRefs); {
		case field.Type == spec.Links:
			after[field.Name] = spec.ListOf(refs)
		case len(refs) > 0:
			after[field.Name] = refs[0]
		default:
			after[field.Name] = nil
		}
	}
	return after
}

func (s *Set) strays(o *Object, fields []string) map[string]spec.Values {
	found := map[string]spec.Values{}
	for _, other := range s.Bindings.Like(o.Kind, o.Values(), fields) {
		if other.Doc == nil && !s.Of(other).IsDeleted() {
			found[other.Ref.ID] = other.Live.Values
		}
	}
	return found
}
