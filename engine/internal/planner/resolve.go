package planner

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// resolving remembers what names have resolved to, since thousands of documents ask for the same few.
type resolving struct {
	answers map[question]spec.Ref
	aliases map[named][]*object
	settled map[sought]*live.Namesakes[*object]
	// provisional counts the times that a look-up passed over a document that was itself being matched.
	provisional int
	offline     bool // nothing has been read
	foresight
}

type sought struct {
	name named
	path string
}

type question struct {
	field  *spec.Field
	ref    spec.Ref
	within string
}

// notFoundError is a reference to nothing, as opposed to one that is ambiguous.
// Its message is made on demand: that takes a search, and most of these are expected and never shown.
type notFoundError struct{ message func() string }

func (e *notFoundError) Error() string { return e.message() }

func isNotFound(err error) bool {
	_, ok := errors.AsType[*notFoundError](err)
	return ok
}

// resolve finds what a reference names: an ID, a key in the files, a key that this inventory owns, or a name.
func (s *site) resolve(from *declaration, field *spec.Field, ref spec.Ref) (spec.Ref, error) {
	kinds := kindsOf(field, ref)
	if ref.ID != "" {
		return s.resolveID(from, field, kinds, ref.ID)
	}
	found, err := s.byDeclaredKey(kinds, ref.Name)
	if err != nil {
		return spec.Ref{}, err
	}
	if s.offline { // what a name means, and whether an object fits, depends on the platform
		return s.theOne(found, kinds, ref.Name)
	}
	if len(found) == 0 {
		for _, kind := range kinds {
			found = append(found, s.owned[named{kind, ref.Name}]...)
		}
	}
	if len(found) == 0 {
		return s.resolveName(from, field, kinds, ref)
	}
	if len(found) == 1 && !s.fits(from, field, found[0]) {
		return spec.Ref{}, fmt.Errorf("%s does not fit here: it must have %s", found[0], demands(field))
	}
	return s.theOne(found, kinds, ref.Name)
}

func kindsOf(field *spec.Field, ref spec.Ref) []string {
	if ref.Kind != "" {
		return []string{ref.Kind}
	}
	return field.To
}

func (s *site) byDeclaredKey(kinds []string, key string) ([]*object, error) {
	var found []*object
	for _, kind := range kinds {
		if d := s.byKey[named{kind, key}]; d != nil {
			if s.match(d); d.object == nil {
				return nil, fmt.Errorf("%s/%s would lie inside itself: break the circle, or name a live object by its path or id:VALUE", kind, key)
			}
			found = append(found, d.object)
		}
	}
	return found, nil
}

func (s *site) resolveID(from *declaration, field *spec.Field, kinds []string, id string) (spec.Ref, error) {
	var found []*object
	for _, kind := range kinds {
		ref := spec.Ref{Kind: kind, ID: id}
		if s.live.Object(ref) != nil || alreadyRefers(from, ref) {
			found = append(found, s.at(ref))
		}
	}
	if len(found) == 1 && found[0].live.Values != nil && !live.Fits(field, s.fieldOf(found[0]), func(string) any { return nil }) {
		return spec.Ref{}, fmt.Errorf("%s does not fit here: it must have %s", found[0].withID(), demands(field))
	}
	return s.theOne(found, kinds, "id:"+id)
}

// alreadyRefers lets a document keep a live reference to something that has gone or is hidden.
func alreadyRefers(from *declaration, ref spec.Ref) bool {
	if from.object == nil || from.object.isNew() {
		return false
	}
	refers := false
	for i := range from.doc.Kind.Fields {
		field := &from.doc.Kind.Fields[i]
		values.EachRef(field, from.object.live.Values[field.Name], func(_ *spec.Field, held spec.Ref) { refers = refers || held == ref })
	}
	return refers
}

// resolveName goes by the names and paths that objects have once the plan has run, so that the next plan agrees.
func (s *site) resolveName(from *declaration, field *spec.Field, kinds []string, ref spec.Ref) (spec.Ref, error) {
	within := make(spec.Values, len(field.Within))
	for _, name := range field.Within {
		within[name] = s.declaredOrLive(from, name)
	}
	asked := question{field, ref, values.Tuple(within, field.Within)}
	if answer, ok := s.answers[asked]; ok && (from.object == nil || from.object.ref != answer) {
		return answer, nil
	}
	provisional := s.provisional
	found := s.withName(from, field, kinds, ref.Name, "")
	if len(found) == 0 && strings.Contains(ref.Name, "/") {
		path, name := live.CleanPath(ref.Name)
		found = s.withName(from, field, kinds, name, path)
	}
	if len(found) == 0 {
		found = slices.DeleteFunc(s.withAlias(kinds, ref.Name), func(o *object) bool { return !s.fits(from, field, o) })
	}
	answer, err := s.theOne(found, kinds, ref.Name)
	if err == nil && provisional == s.provisional {
		if s.answers == nil {
			s.answers = map[question]spec.Ref{}
		}
		s.answers[asked] = answer
	}
	return answer, err
}

// withName returns the objects that end up with a name and, unless it is empty, that path.
func (s *site) withName(from *declaration, field *spec.Field, kinds []string, name, path string) []*object {
	var near []*object
	for _, kind := range kinds {
		near = slices.AppendSeq(near, s.candidates(named{kind, name}, path).Near(field, func(name string) any { return s.declaredOrLive(from, name) }))
	}
	return slices.DeleteFunc(near, func(o *object) bool {
		if o.declaration == from && field.Name == from.doc.Kind.Parent {
			s.provisional++
			return true
		}
		return !s.fits(from, field, o) || path != "" && s.finalPath(o) != path
	})
}

// candidates returns the objects that end up with a name and may lie at the path, matching their documents first.
func (s *site) candidates(name named, path string) *live.Namesakes[*object] {
	if known := s.settled[sought{name, path}]; known != nil {
		return known
	}
	var bearers []bearer
	if path == "" {
		bearers = s.bearersOf(name)
	} else {
		bearers = s.bearersAt(name, path)
	}
	found, complete := &live.Namesakes[*object]{ValuesOf: s.fieldOf}, true
	for _, b := range bearers {
		if d := b.declaration; d != nil {
			if s.match(d); d.object == nil {
				s.provisional, complete = s.provisional+1, false
			} else {
				found.All = append(found.All, d.object)
			}
		}
	}
	for _, b := range bearers { // only now is it known which of them the documents have taken
		if b.object != nil && b.object.document() == nil {
			found.All = append(found.All, b.object)
		}
	}
	if complete && len(found.All) > 1 {
		if s.settled == nil {
			s.settled = map[sought]*live.Namesakes[*object]{}
		}
		s.settled[sought{name, path}] = found
	}
	return found
}

func (s *site) finalPath(o *object) string {
	return live.Path(s.schema, o.ref, func(ref spec.Ref, field string) any { return s.fieldOf(s.at(ref))(field) })
}

func (s *site) withAlias(kinds []string, alias string) []*object {
	if s.aliases == nil {
		s.aliases = map[named][]*object{}
		for _, o := range s.existing {
			for _, name := range o.live.Aliases {
				s.aliases[named{o.ref.Kind, name}] = append(s.aliases[named{o.ref.Kind, name}], o)
			}
		}
	}
	var found []*object
	for _, kind := range kinds {
		found = append(found, s.aliases[named{kind, alias}]...)
	}
	return found
}

func (s *site) fits(from *declaration, field *spec.Field, target *object) bool {
	if target.declaration != nil && target.declaration.failed {
		return true // its own fault has been reported
	}
	return live.Fits(field, s.fieldOf(target), func(name string) any { return s.declaredOrLive(from, name) })
}

// fieldOf reads an object's scalar fields as they will be, before any comparison has been made.
func (s *site) fieldOf(o *object) func(string) any {
	return func(name string) any {
		if o.declaration != nil {
			return s.declaredOrLive(o.declaration, name)
		}
		return o.live.Values[name]
	}
}

func (s *site) declaredOrLive(d *declaration, name string) any {
	field := d.doc.Kind.Field(name)
	switch {
	case field == nil:
		return nil
	case d.doc.Spec.Has(name):
		return s.stated(d, name)
	case d.object != nil && !d.object.isNew():
		return d.object.live.Values[name]
	case d.object != nil && !field.IsLink():
		return field.Default
	}
	return nil
}

func demands(field *spec.Field) string {
	var demands []string
	for name, value := range field.Where {
		demands = append(demands, fmt.Sprintf("%s %v", name, value))
	}
	slices.Sort(demands)
	for _, name := range field.Within {
		demands = append(demands, "the same "+name)
	}
	return strings.Join(demands, " and ")
}

func (s *site) theOne(found []*object, kinds []string, written string) (spec.Ref, error) {
	switch len(found) {
	case 1:
		return found[0].ref, nil
	case 0:
		return spec.Ref{}, &notFoundError{func() string {
			return fmt.Sprintf("there is no %s %q in the files or on the platform%s", strings.Join(kinds, " or "), written, s.hint(kinds, written))
		}}
	}
	advice := "id:VALUE"
	if len(kinds) > 1 {
		advice = "Kind/name or Kind/id:VALUE"
	} else if found[0].kind.Parent != "" {
		advice = "a path such as " + s.finalPath(found[0]) + ", or id:VALUE"
	}
	return spec.Ref{}, fmt.Errorf("%q could be %s: write %s", written, s.locate(found), advice)
}

// hint says what a name that resolves to nothing may have meant.
func (s *site) hint(kinds []string, written string) string {
	const mostExplained = 20 // the search is linear, and nobody reads more
	if len(s.problems) > mostExplained {
		return ""
	}
	var known []string
	for _, kind := range kinds {
		for _, o := range s.liveByName[named{kind, written}] {
			if o.document() != nil && o.document().Spec.Text(spec.NameField) != written {
				return fmt.Sprintf(" once %s has been renamed: refer to it by its key, %s", o, o.label())
			}
		}
		if elsewhere := s.liveByName[named{kind, written}]; len(elsewhere) > 0 {
			return " that fits here; there is " + s.locate(elsewhere)
		}
	}
	for _, d := range s.declarations {
		if slices.Contains(kinds, d.doc.Kind.Name) {
			known = append(known, d.doc.Name)
		}
	}
	for _, o := range s.existing {
		if slices.Contains(kinds, o.ref.Kind) && o.liveName() != "" {
			known = append(known, o.liveName())
		}
	}
	slices.Sort(known)
	if near := spec.Suggest(written, known); near != "" {
		return fmt.Sprintf(": did you mean %q?", near)
	}
	if len(known) == 0 {
		return ""
	}
	return "; there are " + values.Enumerate(slices.Compact(known))
}
