package expand

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec/internal/tree"
)

// The kinds of document that exist only to be expanded.
const (
	ComponentKind = "Component"
	UseKind       = "Use"
)

// IsUse reports whether a document is a Use.
func IsUse(root *tree.Node) bool { return textAt(root, "kind") == UseKind }

// component is a Component document.
type component struct {
	Source
	name      string
	required  []string
	defaults  *tree.Node
	documents []*tree.Node
}

// Define takes in a Component. accept checks each of its documents, and reports whether to keep it.
func (e *Expander) Define(doc Source, accept func(*tree.Node) bool) {
	metadata, spec := e.Scope().Apply(doc.Root.Get("metadata")), doc.Root.Get("spec")
	e.section(doc.Root, doc.Root, "a Component", "apiVersion", "kind", "metadata", "let", "spec")
	c := &component{Source: doc, defaults: tree.NewMap(doc.Root.Position)}
	if e.section(doc.Root, metadata, "metadata", "name") {
		c.name = e.requiredText(metadata, "name")
	}
	if e.section(doc.Root, spec, "spec", "required", "params", "documents") {
		e.defineParams(c, spec)
		if spec.Get("documents") == nil {
			e.Refuse(spec, "documents is required")
		}
		for _, root := range e.list(spec.Get("documents"), "documents") {
			if accept(root) {
				c.documents = append(c.documents, root)
			}
		}
	}
	if first := e.components[c.name]; first != nil {
		e.Error(doc.Root.Position, fmt.Sprintf("Component %.80q is declared twice (first at %s:%d)", c.name, first.Root.Position.File, first.Root.Position.Line))
	} else if c.name != "" {
		if e.components == nil {
			e.components = map[string]*component{}
		}
		e.components[c.name] = c
	}
}

func (e *Expander) defineParams(c *component, spec *tree.Node) {
	declared := map[string]bool{}
	declare := func(key *tree.Node) bool {
		switch {
		case !e.IsName(key):
		case key.Text == "name":
			e.Refuse(key, "name is the Use's metadata.name, which every component has as ${param.name}; leave it out here")
		case declared[key.Text]:
			e.Refuse(key, "%s is declared twice; a parameter is either required or has a default")
		default:
			declared[key.Text] = true
			return true
		}
		return false
	}
	if required := spec.Get("required"); isStated(required) {
		for _, name := range e.list(required, "required") {
			if declare(name) {
				c.required = append(c.required, name.Text)
			}
		}
	}
	if params := spec.Get("params"); isStated(params) && e.isMap(params, "params") {
		c.defaults = params
		for key := range params.Entries() {
			declare(key)
		}
	}
}

// use makes the documents of one copy of a Use.
func (w *walk) use(made Copy) {
	root, s := made.Tree, w.Scope()
	metadata, spec := root.Get("metadata"), root.Get("spec")
	var c *component
	if w.section(root, spec, "spec", "component", "params") {
		c = w.find(spec)
	}
	if w.section(root, metadata, "metadata", "name", "labels", "site") {
		w.requiredText(metadata, "name")
	}
	if w.visit != nil && (made.Doubtful || made.Exists && c == nil) {
		w.visit(Copy{Written: made.Written, Doubtful: true})
	}
	if c == nil {
		return
	}
	s.blind, s.text = !made.Exists, c.Text
	s.params = s.paramsOf(c, spec, cmp.Or(metadata.Get("name"), tree.Unknown()))
	passed := &inheritance{labels: metadata.Get("labels"), site: metadata.Get("site"), after: root.Get("after")}
	if isStated(passed.labels) && !w.isMap(passed.labels, "labels") {
		passed.labels = nil
	}

	w.trail = append(w.trail, step{use: root, component: c})
	let := c.Root.Get("let")
	s = s.withLets(let)
	s.computeLets(let)
	w.spend(root, 0, s.params.Weight+cmp.Or(let, tree.Unknown()).Weight)
	for i := 0; i < len(c.documents) && !w.GivesUp(); i++ {
		w.document(Source{c.documents[i], c.Text}, s, passed)
	}
	w.trail = w.trail[:len(w.trail)-1]
}

// find returns the component that a Use names, or nil.
func (w *walk) find(spec *tree.Node) *component {
	name := w.requiredText(spec, "component")
	c, at := w.components[name], spec.Get("component")
	var open []string
	for _, s := range w.trail {
		if s.component != nil {
			open = append(open, s.component.name)
		}
	}
	switch start := slices.Index(open, name); {
	case name == "":
	case c == nil:
		hint := w.Suggest(name, slices.Sorted(maps.Keys(w.components)))
		w.Refuse(at, "there is no Component %s"+cmp.Or(hint, "; give its file to -f too"))
	case start >= 0:
		w.Error(at.Position, fmt.Sprintf("components use each other in a circle: %.300s uses %.80s", strings.Join(open[start:], " uses "), name))
	case len(open) == tree.MaxDepth:
		w.Stop(at.Position, fmt.Errorf("components are nested more than %d deep", tree.MaxDepth))
	default:
		return c
	}
	return nil
}

// paramsOf returns what a component's documents see as param.
func (s Scope) paramsOf(c *component, spec, name *tree.Node) *tree.Node {
	given := spec.Get("params")
	if isStated(given) && !s.isMap(given, "params") {
		return tree.Unknown()
	}
	params := tree.NewMapBuilder(1 + len(c.required) + len(c.defaults.Items)/2)
	params.Add(tree.NewScalar(name.Position, "name"), name, s.Error)
	s.params = params.Map(name.Position) // all that a default can use
	for key, value := range given.Entries() {
		switch {
		case c.defaults.Get(key.Text) != nil || slices.Contains(c.required, key.Text):
			params.Add(key, value, s.Error)
		case key.Text == "name":
			s.Refuse(key, "${param.name} is the Use's metadata.name, and cannot be set here")
		default:
			known := append(c.defaults.Keys(), c.required...)
			hint := cmp.Or(s.Suggest(key.Text, known), fmt.Sprintf("; it has %.200s", cmp.Or(strings.Join(known, ", "), "none")))
			s.Refuse(key, "the component has no parameter %s"+hint)
		}
	}
	for _, required := range c.required {
		if value := given.Get(required); !isStated(value) {
			s.Refuse(cmp.Or(value, given, spec), fmt.Sprintf("component %.80q needs a value for its parameter %.80s", c.name, required))
			if value == nil {
				params.Add(tree.NewScalar(spec.Position, required), tree.Unknown(), s.Error)
			}
		}
	}
	for key, value := range c.defaults.Entries() {
		if !params.Has(key.Text) {
			params.Add(key, cmp.Or(s.Apply(value), tree.NewEmpty(value.Position, tree.Null)), s.Error)
		}
	}
	return params.Map(spec.Position)
}

// inheritance is what a Use passes to its documents. What they state themselves wins, and after adds up.
type inheritance struct{ labels, site, after *tree.Node }

func (p *inheritance) addTo(root *tree.Node) *tree.Node {
	metadata := root.Get("metadata")
	if p == nil || metadata == nil || metadata.Kind != tree.Map {
		return root
	}
	if isStated(p.site) && !isStated(metadata.Get("site")) {
		metadata = metadata.With("site", place(p.site, metadata.Position))
	}
	if own := metadata.Get("labels"); isStated(p.labels) && (!isStated(own) || own.Kind == tree.Map) {
		var items []*tree.Node
		for key, value := range p.labels.Entries() {
			if own.Get(key.Text) == nil {
				items = append(items, key, value)
			}
		}
		metadata = metadata.With("labels", tree.NewMap(metadata.Position, append(items, itemsOf(own, tree.Map)...)...))
	}
	if root = root.With("metadata", metadata); isStated(p.after) {
		root = root.With("after", tree.NewList(root.Position, slices.Concat(itemsOf(root.Get("after"), tree.List), itemsOf(p.after, tree.List))...))
	}
	return root
}

// itemsOf returns the Items of a node of that kind, and any other value as one item.
func itemsOf(n *tree.Node, kind tree.Kind) []*tree.Node {
	switch {
	case !isStated(n):
		return nil
	case n.Kind == kind:
		return n.Items
	}
	return []*tree.Node{n}
}
