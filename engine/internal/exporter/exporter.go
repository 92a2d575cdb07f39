// Package exporter turns a live inventory into documents that plan empty. It is pure.
package exporter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/relation"
	"github.com/invctl/invctl/spec"
)

// Query chooses live objects.
type Query struct {
	Patterns []plan.Pattern // over keys and live names; none means everything
	Under    string         // the path or alias of an object: only it and what lies beneath it
	// IDs, unless nil, are the only objects wanted, by backend. Each Ref has Kind and ID.
	IDs map[string][]spec.Ref
	// Inventory is the point of view: what carries its marker is owned.
	Inventory string
	// Documents are those of the files given. What they declare as a secret is never shown.
	Documents []*spec.Document
	// Declared takes only the objects of those documents, and Selector only of those whose labels it matches.
	Declared bool
	Selector string
	// Status has the status of guests read too, for List. Guests leaves out all that has none.
	Status, Guests bool
}

// Options say how documents are written.
type Options struct {
	NoIDs     bool
	Ownership spec.Ownership // stated on every list and map, unless empty
	// WithInventory has the result name Query.Inventory, so that it is encoded with an Inventory document.
	WithInventory bool
	// IncludeGuestData also writes what is handed to guests or written by them, secrets apart.
	IncludeGuestData bool
	// Omit names top-level fields to leave out, each as FIELD or Kind.FIELD.
	Omit []string
}

// Selections says what must be read from a platform to answer a query.
func Selections(schema *spec.Schema, query Query) []backends.Selection {
	whole, needed, named := map[string]bool{}, live.KindSet{}, map[string]bool{}
	for _, kind := range schema.Kinds {
		named[kind.Name] = slices.ContainsFunc(query.Patterns, func(p plan.Pattern) bool {
			return p.Kind == kind.Name && (p.Backend == "" || p.Backend == schema.Name)
		}) || slices.ContainsFunc(query.IDs[schema.Name], func(ref spec.Ref) bool { return ref.Kind == kind.Name })
		if query.Guests && kind.Guest == nil || query.declaredOnly() && !slices.ContainsFunc(query.Documents, func(doc *spec.Document) bool { return doc.Kind == kind }) {
			continue
		}
		if named[kind.Name] = named[kind.Name] || len(query.Patterns) == 0 && query.declaredOnly(); named[kind.Name] || len(query.Patterns) == 0 && query.IDs == nil {
			whole[kind.Name] = true
			needed.Add(schema, kind.Name)
			for i := range kind.Fields {
				needed.AddTargets(schema, &kind.Fields[i])
			}
		}
	}
	var selections []backends.Selection
	for _, kind := range schema.Kinds {
		if selection := (backends.Selection{Kind: kind.Name, Optional: !named[kind.Name]}); needed[kind.Name] {
			if !whole[kind.Name] {
				selection.Fields = live.SurveyFields(schema, kind)
			}
			selections = append(selections, selection)
		}
	}
	return selections
}

// entry is a live object with what an export knows of it.
type entry struct {
	*backends.Object
	kind     *spec.Kind
	marker   marker.Marker
	status   marker.Status
	key      string
	doc      *spec.Document // the one that matches it, if any was given
	chosen   bool           // by the query
	exported bool           // chosen, and can be a document
	leftOut  string         // why it is chosen and not exported, as a phrase that follows a count
}

func (e *entry) ref() spec.Ref { return live.RefTo(e.Object) }
func (e *entry) name() string  { return e.Values.Text(spec.NameField) }

type named struct{ kind, name string }

// view is one site, seen through a query.
type view struct {
	site    *live.Site
	entries []*entry // in the schema's order of kinds, then by key
	byRef   map[spec.Ref]*entry
	byName  map[named][]*entry
	byKey   map[named]*entry // the keys that a reference would find: exported or owned
	links   map[relation.End][]relation.Link
	byPath  map[named]map[string]*live.Namesakes[*entry] // filled on demand
	// incomplete holds, for each Children field, the parents of children that are not exported. It is filled on demand.
	incomplete map[*spec.Field]map[spec.Ref]bool
}

// linksAt returns the links that an object's field can state.
func (v *view) linksAt(e *entry, field *spec.Field) []relation.Link {
	return v.links[relation.End{Object: e.ref(), Field: field}]
}

func newViews(sites []*live.Site, query Query) ([]*view, error) {
	views := make([]*view, len(sites))
	selector, err := plan.ParseSelector(query.Selector)
	if err != nil {
		return nil, err
	}
	var roots []string
	for i, site := range sites {
		views[i] = newView(site, query.Inventory)
		if err := views[i].matchDocuments(query); err != nil {
			return nil, err
		}
		root := views[i].findRoots(query.Under)
		for _, e := range root {
			roots = append(roots, fmt.Sprintf("%s id:%s", e.Kind, e.ID))
		}
		views[i].choose(query, selector, root)
	}
	switch {
	case query.Under != "" && len(roots) == 0:
		return nil, fmt.Errorf("there is nothing with the path %q: invctl get -o wide shows the paths", query.Under)
	case len(roots) > 1:
		return nil, fmt.Errorf("the path %q could be %s: give the full path, or id:VALUE", query.Under, strings.Join(roots, " or "))
	}
	return views, nil
}

func newView(site *live.Site, inventory string) *view {
	v := &view{site: site, byRef: map[spec.Ref]*entry{}, byName: map[named][]*entry{}, byKey: map[named]*entry{}, links: map[relation.End][]relation.Link{},
		byPath: map[named]map[string]*live.Namesakes[*entry]{}, incomplete: map[*spec.Field]map[spec.Ref]bool{}}
	objects := site.Objects()
	for _, object := range objects {
		e := &entry{Object: object, kind: site.Schema.Kind(object.Kind)}
		e.marker, e.status = marker.Classify(object, inventory)
		v.entries, v.byRef[e.ref()] = append(v.entries, e), e
		v.byName[named{e.Kind, e.name()}] = append(v.byName[named{e.Kind, e.name()}], e)
	}
	for _, link := range relation.NewTable(site.Schema).Live(objects) {
		for _, end := range link.Ends() {
			v.links[end] = append(v.links[end], link)
		}
	}
	v.assignKeys()
	slices.SortFunc(v.entries, func(a, b *entry) int {
		if a.kind != b.kind {
			return slices.Index(site.Schema.Kinds, a.kind) - slices.Index(site.Schema.Kinds, b.kind)
		}
		return strings.Compare(a.key, b.key)
	})
	return v
}

func (v *view) findRoots(under string) []*entry {
	if under == "" {
		return nil
	}
	path, name := live.CleanPath(under)
	return slices.DeleteFunc(slices.Clone(v.entries), func(e *entry) bool {
		container := slices.ContainsFunc(v.site.Schema.Kinds, func(kind *spec.Kind) bool {
			return slices.ContainsFunc(kind.Scope, func(field string) bool { return slices.Contains(kind.Field(field).To, e.Kind) })
		})
		return !container || under != "id:"+e.ID && !slices.Contains(e.Aliases, under) && (e.name() != name || v.site.Path(e.ref()) != path)
	})
}

func (v *view) choose(query Query, selector plan.Selector, roots []*entry) {
	backend := v.site.Schema.Name
	wanted := map[spec.Ref]bool{}
	for _, ref := range query.IDs[backend] {
		wanted[ref] = true
	}
	for _, e := range v.entries {
		e.chosen = (query.IDs == nil || wanted[e.ref()]) && (query.Under == "" || len(roots) > 0 && v.isUnder(e, roots[0])) &&
			(len(query.Patterns) == 0 || slices.ContainsFunc(query.Patterns, func(p plan.Pattern) bool {
				return p.MatchesObject(v.site.Name, backend, e.Kind, e.key, e.ID) || p.MatchesObject(v.site.Name, backend, e.Kind, e.name(), e.ID) ||
					e.doc != nil && query.declaredOnly() && p.MatchesObject(v.site.Name, backend, e.Kind, e.doc.Name, e.ID)
			}))
		e.chosen = e.chosen && (!query.declaredOnly() || e.doc != nil && selector.Matches(e.doc.Labels)) && (!query.Guests || e.hasGuest())
		if e.chosen && !e.kind.ReferenceOnly {
			e.leftOut = whyLeftOut(e, query.IDs != nil || len(query.Patterns) > 0)
			e.exported = e.leftOut == ""
		}
		if e.exported {
			v.byKey[named{e.Kind, e.key}] = e
		} else if key := (named{e.Kind, e.marker.Key}); e.status == marker.Owned && v.byKey[key] == nil {
			v.byKey[key] = e
		}
	}
}

func whyLeftOut(e *entry, askedFor bool) string {
	switch {
	case e.ManagedBy != "":
		return "managed by " + e.ManagedBy
	case e.Unreadable != "":
		return "that cannot be read"
	case e.External:
		return "that can only be referred to"
	case e.NoRights:
		return "that this account may not change"
	case e.OnRequest != "" && !askedFor:
		return e.OnRequest + " (exported when asked for by kind or name)"
	}
	return ""
}

func (v *view) isUnder(e, root *entry) bool {
	for range live.MaxDepth {
		if e == nil || e == root {
			break
		}
		e = v.byRef[v.container(e)]
	}
	return e == root
}

// container returns what an object lies in: its parent, else its one group, else the innermost object of its scope.
func (v *view) container(e *entry) spec.Ref {
	container := e.Values.Ref(e.kind.Parent)
	for i := range e.kind.Fields {
		if field := &e.kind.Fields[i]; field.Type == spec.Link {
			for _, link := range v.linksAt(e, field) {
				container = cmp.Or(container, link.Group)
			}
		}
	}
	for _, name := range slices.Backward(e.kind.Scope) {
		container = cmp.Or(container, e.Values.Ref(name))
	}
	return container
}
