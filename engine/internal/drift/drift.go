// Package drift works out how documents must change in order to say what the platform has. It is pure, as planning is.
package drift

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/exporter"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// Options say what to take.
type Options struct {
	// Only narrows it from all documents.
	Only []plan.Pattern
	// Gone asks for the documents whose pinned objects have gone, and for nothing else.
	Gone bool
}

// Find lists amendments. Making them may bring out more, since a link is stated at either end.
func Find(files *spec.Files, sites []*live.Site, options Options) (all []spec.Amendment) {
	redactor := exporter.NewRedactor(files.Documents)
	for _, site := range sites {
		b := bind.Lenient(files, site)
		links := newLinks(b)
		for _, o := range b.Declared {
			f := &finder{Draft: b, o: o}
			switch {
			case len(options.Only) > 0 && !slices.ContainsFunc(options.Only, f.isNamedBy):
			case options.Gone:
				if o.Doc.ID != "" && site.Object(spec.Ref{Kind: o.Ref.Kind, ID: o.Doc.ID}) == nil {
					f.remove(nil)
				}
			case !o.IsNew() && o.OffLimits() == "" && !o.IsInterrupted() && o.Owed() == nil: // what a killed run left is no drift
				f.compareFields(redactor.Public(o.Kind, o.Live.Values))
				f.compareLinks(links)
			}
			all = append(all, f.found...)
		}
	}
	return all
}

// CheckNamed refuses a pattern that names no document.
func CheckNamed(files *spec.Files, sites []*live.Site, only []plan.Pattern) error {
	unmatched := slices.Clone(only)
	for i := 0; i < len(sites) && len(unmatched) > 0; i++ {
		for _, o := range bind.Lenient(files, sites[i]).Declared {
			unmatched = slices.DeleteFunc(unmatched, (&finder{o: o}).isNamedBy)
		}
	}
	if len(unmatched) > 0 {
		return fmt.Errorf("%s matches no document: use the kind and metadata.name of one in these files", unmatched[0])
	}
	return nil
}

// finder compares one document with its object.
type finder struct {
	*bind.Draft
	o     *bind.Object
	found []spec.Amendment
}

func (f *finder) isNamedBy(p plan.Pattern) bool {
	doc := f.o.Doc
	return p.MatchesObject(doc.Site, doc.Backend, doc.Kind.Name, doc.Name, cmp.Or(f.o.Ref.ID, doc.ID))
}

type path []spec.PathStep

func inSpec(field *spec.Field) path   { return path{{Key: "spec"}, {Key: field.Name}} }
func inAbsent(field *spec.Field) path { return path{{Key: "absent"}, {Key: field.Name}} }

func (p path) key(key string) path { return append(slices.Clip(p), spec.PathStep{Key: key}) }
func (p path) item(index int) path { return append(slices.Clip(p), spec.PathStep{Index: index}) }

func (f *finder) remove(at path) {
	f.found = append(f.found, spec.Amendment{Document: f.o.Doc, Action: spec.Remove, Path: at})
}

// write sets or appends a live value, unless there is nothing that a document may say of it.
func (f *finder) write(action spec.AmendAction, at path, field *spec.Field, value any) {
	if !values.Empty(value) {
		f.found = append(f.found, spec.Amendment{Document: f.o.Doc, Action: action, Path: at, Field: field, Value: f.Spell(f.o, field, value)})
	}
}

// clear says that a field has no value, or stops saying anything where null is not allowed.
func (f *finder) clear(at path, field *spec.Field) {
	if field.Type != spec.Text && !field.Has(spec.Nullable) {
		f.remove(at)
		return
	}
	f.found = append(f.found, spec.Amendment{Document: f.o.Doc, Action: spec.Set, Path: at, Field: field})
}

// takesAll reports whether a plan would remove, or warn of, what a collection has beyond the declared.
func (f *finder) takesAll(field *spec.Field) bool {
	return f.o.Intent.Values.Has(field.Name) && f.o.Doc.Ownership[field.Name] != spec.Shared && !field.Has(spec.AlwaysShared)
}
