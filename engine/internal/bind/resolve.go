package bind

import (
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// A reference names, in this order, an ID, a key in the files, a key that this inventory owns, or a name, path or alias.
// A name means the object that has it once the plan has run. If one document renames "old" to "app" and a VM says
// {folder: app}, that is the folder being renamed, and the next plan will read it the same way.

// resolver finds what references name. It remembers its answers, since thousands of documents ask for the same few.
type resolver struct {
	b       *Bindings
	matcher *matcher
	lookup  *lookup
	paths   *pathPredictor
	offline bool // nothing has been read, so only keys have a meaning

	answers   map[question]spec.Ref
	namesakes map[nameAndPath]*live.Namesakes[*Object]
	// skipped counts the times that a search passed over a document that was itself being matched.
	// An answer that involved that holds only for the document that asked.
	skipped int
	hints   int // given so far
}

type nameAndPath struct {
	name named
	path string
}

type question struct {
	field  *spec.Field
	ref    spec.Ref
	within string
}

func newResolver(m *matcher) *resolver {
	l := newLookup(m.b, m.declarations)
	return &resolver{b: m.b, matcher: m, lookup: l, paths: newPathPredictor(l),
		answers: map[question]spec.Ref{}, namesakes: map[nameAndPath]*live.Namesakes[*Object]{}}
}

// resolve returns the one object that a document's reference names.
func (r *resolver) resolve(from *declaration, field *spec.Field, ref spec.Ref) (spec.Ref, error) {
	kinds := kindsOf(field, ref)
	var found []*Object
	for _, c := range r.lookup.exact(kinds, ref) {
		o := r.objectOf(c)
		if o == nil {
			doc := c.declaration.doc
			return spec.Ref{}, fmt.Errorf("%s/%s would lie inside itself: break the circle, or name a live object by its path or id:VALUE", doc.Kind.Name, doc.Name)
		}
		found = append(found, o)
	}
	switch {
	case r.offline:
	case ref.ID != "":
		return r.resolveID(from, field, kinds, ref.ID, found)
	case len(found) == 0:
		return r.resolveName(from, field, kinds, ref)
	case len(found) == 1 && !r.fits(from, field, found[0]):
		return spec.Ref{}, fmt.Errorf("%s does not fit here: it must have %s", found[0], demands(field))
	}
	return r.theOne(found, kinds, ref.Name)
}

// objectOf matches a candidate's document if need be. It returns nil for one that is being matched already.
func (r *resolver) objectOf(c candidate) *Object {
	if c.declaration == nil {
		return c.object
	}
	r.matcher.matchName(c.declaration)
	return c.declaration.object
}

func (r *resolver) resolveID(from *declaration, field *spec.Field, kinds []string, id string, found []*Object) (spec.Ref, error) {
	for _, kind := range kinds {
		// A document may keep a live reference to something that has gone or is hidden.
		if ref := (spec.Ref{Kind: kind, ID: id}); r.b.Site.Object(ref) == nil && alreadyRefers(from.object, ref) {
			found = append(found, r.b.At(ref))
		}
	}
	if len(found) == 1 && found[0].Live.Values != nil && !live.Fits(field, r.fieldsOf(found[0]), func(string) any { return nil }) {
		return spec.Ref{}, fmt.Errorf("%s does not fit here: it must have %s", found[0].WithID(), demands(field))
	}
	return r.theOne(found, kinds, "id:"+id)
}

func alreadyRefers(o *Object, ref spec.Ref) bool {
	return o != nil && !o.IsNew() && slices.ContainsFunc(o.Kind.Fields, func(top spec.Field) bool { return values.Holds(&top, o.Live.Values, ref) })
}

func (r *resolver) resolveName(from *declaration, field *spec.Field, kinds []string, ref spec.Ref) (spec.Ref, error) {
	within := make(spec.Values, len(field.Within))
	for _, name := range field.Within {
		within[name] = r.declaredOrLive(from, name)
	}
	asked := question{field, ref, values.Tuple(within, field.Within)}
	if answer, ok := r.answers[asked]; ok && (from.object == nil || from.object.Ref != answer) {
		return answer, nil
	}
	skipped := r.skipped
	found := r.search(from, field, kinds, ref.Name, "")
	if len(found) == 0 && strings.Contains(ref.Name, "/") {
		path, name := live.CleanPath(ref.Name)
		found = r.search(from, field, kinds, name, path)
	}
	if len(found) == 0 {
		found = slices.DeleteFunc(r.lookup.withAlias(kinds, ref.Name), func(o *Object) bool { return !r.fits(from, field, o) })
	}
	answer, err := r.theOne(found, kinds, ref.Name)
	if glob, ok := field.NewestGlob(ref); ok && len(found) == 0 {
		answer, err = r.resolveNewest(field, glob)
	}
	if err == nil && skipped == r.skipped {
		r.answers[asked] = answer
	}
	return answer, err
}

// search returns the objects that fit the field, and end up with a name and, unless it is empty, that path.
func (r *resolver) search(from *declaration, field *spec.Field, kinds []string, name, path string) []*Object {
	var near []*Object
	for _, kind := range kinds {
		near = slices.AppendSeq(near, r.matchedNamesakes(named{kind, name}, path).Near(field, func(name string) any { return r.declaredOrLive(from, name) }))
	}
	return slices.DeleteFunc(near, func(o *Object) bool {
		if o.declaration == from && field.Name == from.doc.Kind.Parent {
			r.skipped++
			return true
		}
		return !r.fits(from, field, o) || path != "" && r.finalPath(o) != path
	})
}

// matchedNamesakes returns the objects that end up with a name and may lie at the path, matching their documents first.
func (r *resolver) matchedNamesakes(name named, path string) *live.Namesakes[*Object] {
	if known := r.namesakes[nameAndPath{name, path}]; known != nil {
		return known
	}
	var candidates []candidate
	if path == "" {
		candidates = r.lookup.withName(name)
	} else {
		candidates = r.paths.at(name, path)
	}
	found, complete := &live.Namesakes[*Object]{ValuesOf: r.fieldsOf}, true
	for _, c := range candidates {
		if c.declaration == nil {
			continue
		}
		if o := r.objectOf(c); o != nil {
			found.All = append(found.All, o)
		} else {
			r.skipped, complete = r.skipped+1, false
		}
	}
	for _, c := range candidates { // only now is it known which of them the documents have taken
		if c.object != nil && c.object.Doc == nil {
			found.All = append(found.All, c.object)
		}
	}
	if complete && len(found.All) > 1 {
		r.namesakes[nameAndPath{name, path}] = found
	}
	return found
}

func (r *resolver) finalPath(o *Object) string {
	return live.Path(r.b.Schema, o.Ref, func(ref spec.Ref, field string) any { return r.fieldsOf(r.b.At(ref))(field) })
}

func (r *resolver) fits(from *declaration, field *spec.Field, target *Object) bool {
	if target.declaration != nil && target.declaration.failed {
		return true // its own fault has been noted
	}
	return live.Fits(field, r.fieldsOf(target), func(name string) any { return r.declaredOrLive(from, name) })
}

// fieldsOf reads an object's scalars and references as they will be.
func (r *resolver) fieldsOf(o *Object) func(string) any {
	return func(name string) any {
		if o.declaration != nil {
			return r.declaredOrLive(o.declaration, name)
		}
		return o.Live.Values[name]
	}
}

func (r *resolver) declaredOrLive(d *declaration, name string) any {
	switch {
	case d.doc.Spec.Has(name):
		return r.stated(d, name)
	case d.object == nil:
		return nil
	}
	return d.object.Setting(name)
}
