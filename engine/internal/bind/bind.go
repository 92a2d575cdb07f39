// Package bind is the first stage of planning. It finds each document's object, and what each reference names.
//
// Given a live folder "app" with ID 7, and these documents,
//
//	kind: Folder, name: app
//	kind: VM, name: web, spec: {folder: app}
//
// it returns two objects: Folder id 7 with its document, and a new VM that wants {folder: id 7}.
//
// Matching and resolving call each other: a VM is sought in the folder that it names, and that folder may be a
// document still to be matched. Both are private, so the later stages see only the result.
package bind

import (
	"maps"
	"slices"

	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

// Bind matches the documents of each site and resolves all that they want. An object that one of the replace
// patterns names gives its document to a new one.
func Bind(files *spec.Files, sites []*live.Site, replace []plan.Pattern) ([]*Bindings, *diag.Report) {
	return BindWithout(files, sites, replace, nil)
}

// Additive is an ownership that no file can state. It adds the declared links, and removes only those that are absent.
const Additive spec.Ownership = "additive"

// BindWithout is Bind where no document may take the objects that leaving names by ID, and their keys count as free.
func BindWithout(files *spec.Files, sites []*live.Site, replace, leaving []plan.Pattern) ([]*Bindings, *diag.Report) {
	return bindAll(files, sites, nil, func(m *matcher) {
		m.leaving = maps.Collect(m.b.NamedByID(leaving))
		m.matchAll(replace)
		m.checkFormerKeys()
		m.resolver.resolveIntents()
		if len(m.faults) == 0 {
			m.resolver.checkTrees()
		}
	})
}

// FindOptions say what a run that only removes things needs to be sure of.
type FindOptions struct {
	// Unowned says that it takes unmarked objects, so a name must not be in doubt between users.
	Unowned bool
	// ByID says that it names its objects by ID. That is the way out of a document that matches several.
	ByID bool
}

// Find only matches, for a delete or a release. A document whose object or scope has gone is no error.
func Find(files *spec.Files, sites []*live.Site, options FindOptions) ([]*Bindings, *diag.Report) {
	ignored := []faultClass{gone}
	if !options.Unowned || options.ByID {
		ignored = append(ignored, anotherUsers)
	}
	if options.ByID {
		ignored = append(ignored, unmatchable)
	}
	return bindAll(files, sites, ignored, func(m *matcher) {
		m.matchAll(nil)
		m.resolver.resolveAbsentChildren()
	})
}

// Preview matches on a survey of a site, to learn which objects must be read whole. It resolves only absent children
// and the templates of new objects, and reports nothing: planning will find the same faults. It must match as BindWithout does.
func Preview(files *spec.Files, site *live.Site, replace, leaving []plan.Pattern) *Draft {
	m := newMatcher(files, site)
	m.leaving = maps.Collect(m.b.NamedByID(leaving))
	m.matchAll(replace)
	m.resolver.resolveAbsentChildren()
	m.resolver.resolveTemplates()
	return &Draft{m.b, m}
}

// Draft is the result of a preview.
type Draft struct {
	*Bindings
	matcher *matcher
}

// Resolve adds some fields, by kind, to the documents' intents.
func (d *Draft) Resolve(fields map[*spec.Kind][]string) {
	for _, declared := range d.matcher.declarations {
		for _, name := range fields[declared.doc.Kind] {
			if field := declared.doc.Kind.Field(name); declared.doc.Spec.Has(name) && counts(declared.object, field) {
				set(&declared.intent.Values, name, d.matcher.resolver.resolveField(declared, field))
			}
		}
	}
}

// Offline binds without a platform. Every document gets a new object, and wants only the links and references
// that name keys in the files.
func Offline(files *spec.Files, site string, schema *spec.Schema) (*Bindings, *diag.Report) {
	m := newMatcher(files, &live.Site{Name: site, Schema: schema})
	for _, d := range m.declarations {
		m.giveNew(d)
	}
	m.finish()
	m.resolver.resolveKeys()
	m.resolver.checkTrees()
	return m.b, m.faults.report(nil)
}

func bindAll(files *spec.Files, sites []*live.Site, ignored []faultClass, bindOne func(*matcher)) ([]*Bindings, *diag.Report) {
	all, report := make([]*Bindings, len(sites)), &diag.Report{}
	for i, site := range sites {
		m := newMatcher(files, site)
		bindOne(m)
		for _, d := range m.declarations {
			d.resolved = nil // the intents have all of it
		}
		all[i] = m.b
		report.Add(m.faults.report(ignored))
	}
	if len(all) > 1 {
		noteShared(all)
	}
	return all, report
}

// noteShared keeps an object that several sites see from being an orphan on one while another declares it.
func noteShared(sites []*Bindings) {
	type shared struct {
		kind *spec.Kind
		id   string
	}
	declared := map[shared]bool{}
	for _, b := range sites {
		for _, o := range b.Existing {
			if o.Live.SharedID != "" && o.Doc != nil {
				declared[shared{o.Kind, o.Live.SharedID}] = true
			}
		}
	}
	for _, b := range sites {
		for _, o := range b.Existing {
			o.DeclaredElsewhere = o.Doc == nil && declared[shared{o.Kind, o.Live.SharedID}]
		}
	}
}

// faultClass sorts faults by the runs that they matter to.
type faultClass int

const (
	invalid      faultClass = iota // matters to every run
	gone                           // what a document names does not exist
	anotherUsers                   // only another user has an object of that name
	unmatchable                    // the document matches several objects, or one that it may not have
)

// fault is an error at a field of a document. Its message is made only if it is reported, since a hint takes a search.
type fault struct {
	class faultClass
	doc   *spec.Document
	field string
	err   error
}

type faults []fault

func (all faults) report(ignored []faultClass) *diag.Report {
	report := &diag.Report{}
	for _, f := range all {
		if !slices.Contains(ignored, f.class) {
			report.Fail(f.doc.At(f.field), "%s/%s: %v%s", f.doc.Kind.Name, f.doc.Name, f.err, diag.Via(f.doc.Via))
		}
	}
	return report
}
