package change

import (
	"cmp"
	"iter"
	"slices"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/claim"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

// Set is all that is to happen on one site.
type Set struct {
	Bindings           *bind.Bindings
	Steps              []*Step
	Existing, Declared []*Object // as in Bindings
	Handovers          []Handover

	objects         []*Object // by their Index
	rules           map[*spec.Kind]claim.Rules
	referrerIndexes map[[2]string]referrerIndex // by kind and field, built on demand for the review
}

// Object is a bound object with what happens to it.
type Object struct {
	*bind.Object
	Deletion
	Diff *diff.Result // nil unless it was compared with a document

	// Its steps, each nil if it has none. Retire turns an object that is being replaced into an orphan;
	// where that changes a field, it is also the Update.
	Create, Adopt, Retire, Update, Release, Delete *Step

	final spec.Values // its values once the plan has run, where they differ from the live ones
	// withInherited are a new object's values together with the parts of its template.
	withInherited spec.Values
	undeclared    spec.Values // by field, the parts that it has or inherits, that its document does not state, and that stay
	// linked are the link fields that the plan writes on it, and reviewed all its values with those. Both are made on demand.
	linked, reviewed spec.Values
	yielded          []claim.Holding // what Retire gives up
	// updateCompletes says that Update finishes an interrupted create, so that nothing may refer to the object sooner.
	updateCompletes bool
	goesDown        bool  // it is stopped, cut off or deleted before its successor is made
	finisher        *Step // adds the ID to the marker, if that is not left to Ready
	linkSteps       []linkStepsWith
}

// linkStepsWith are an object's links and unlinks whose other end is of one kind.
type linkStepsWith struct {
	kind  *spec.Kind
	steps []*Step
}

func newSet(b *bind.Bindings, deletions Deletions) *Set {
	s := &Set{Bindings: b, rules: map[*spec.Kind]claim.Rules{},
		Existing: make([]*Object, len(b.Existing)), Declared: make([]*Object, len(b.Declared))}
	for i, o := range b.Existing {
		s.Existing[i] = s.Of(o)
		s.Existing[i].Deletion = deletions[o]
	}
	for i, o := range b.Declared {
		s.Declared[i] = s.Of(o)
	}
	return s
}

// Of returns what happens to a bound object.
func (s *Set) Of(o *bind.Object) *Object {
	for len(s.objects) <= o.Index {
		s.objects = append(s.objects, nil)
	}
	if s.objects[o.Index] == nil {
		s.objects[o.Index] = &Object{Object: o}
	}
	return s.objects[o.Index]
}

// At is Of for a resolved reference.
func (s *Set) At(ref spec.Ref) *Object { return s.Of(s.Bindings.At(ref)) }

// LeftAlone lists the orphans and copies that no step touches.
func (s *Set) LeftAlone() (orphans, copies []plan.Object) {
	for _, o := range s.Existing {
		listed := plan.Object{Site: o.Site, Kind: o.Ref.Kind, Name: o.Marker.Key, LiveID: o.Ref.ID, LiveName: o.LiveName(), Owner: o.Live.Owner}
		switch {
		case o.IsDeleted(), o.Adopt != nil, o.Release != nil:
		case o.IsOrphan() && s.isUnmatchedKey(o): // one of the doubles among which a document could not choose
		case o.IsOrphan():
			listed.Protected, listed.PrunedBy = o.Marker.Protect, o.Live.PrunedBy
			orphans = append(orphans, listed)
		case o.Status == marker.Copy && o.Marker.Inventory == s.Bindings.Inventory && o.Marker.Kind == o.Ref.Kind:
			copies = append(copies, listed)
		}
	}
	return orphans, copies
}

func (s *Set) isUnmatchedKey(o *Object) bool {
	declared := s.Bindings.WithKey(o.Ref.Kind, o.Marker.Key)
	return declared != nil && declared.IsNew() && declared.Predecessor == nil
}

// Ready returns the step after which others may refer to the object, or nil if they may at once.
func (o *Object) Ready() *Step {
	if o.updateCompletes {
		return o.Update
	}
	return cmp.Or(o.Create, o.Adopt, o.Retire, o.Release)
}

// Values returns the object's fields as the plan leaves them.
func (o *Object) Values() spec.Values {
	if o.final != nil || o.IsNew() {
		return o.final
	}
	return o.Live.Values
}

// Changes reports whether the object exists, and a top-level field of it changes.
func (o *Object) Changes(field string) bool { return o.Diff != nil && o.Diff.Touches(field) }

// isOurs reports whether this inventory owns the object once the plan has run.
func (o *Object) isOurs() bool { return o.Status == marker.Owned || o.Adopt != nil }

func (o *Object) noteLinkStep(st *Step, other *spec.Kind) {
	i := slices.IndexFunc(o.linkSteps, func(with linkStepsWith) bool { return with.kind == other })
	if i < 0 {
		i, o.linkSteps = len(o.linkSteps), append(o.linkSteps, linkStepsWith{kind: other})
	}
	o.linkSteps[i].steps = append(o.linkSteps[i].steps, st)
}

// LinkStepsBesides yields the object's links and unlinks, but for those with one kind. A user needs nothing of its
// group's other users, and ordering each against all would take time and room for every pair.
func (o *Object) LinkStepsBesides(peers *spec.Kind) iter.Seq[*Step] {
	return func(yield func(*Step) bool) {
		for _, with := range o.linkSteps {
			for i := 0; with.kind != peers && i < len(with.steps); i++ {
				if !yield(with.steps[i]) {
					return
				}
			}
		}
	}
}
