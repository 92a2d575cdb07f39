package spec

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/invctl/invctl/spec/internal/tree"
)

const platformLock = "platform"

var locks = []string{"local", platformLock}

func (l *loader) decodeInventory(root *tree.Node, source tree.Chunk, in Input) {
	d := &l.decoder
	l.inventoryAt = &tree.Position{}
	*l.inventoryAt = root.Position
	l.checkOwnVersion(root, "an Inventory")
	d.allowKeys(root, "apiVersion", "kind", "let", "metadata", "spec")

	spec := root.Get("spec")
	d.inField("spec", func() {
		if d.optionalMap(spec) {
			d.allowKeys(spec, "vars", "sites", "lock")
		}
		d.inField("vars", func() {
			if vars := spec.Get("vars"); d.optionalMap(vars) {
				l.vars = vars
			} else if vars != nil && vars.Kind != tree.Null {
				l.vars = tree.Unknown()
			}
		})
	})
	l.setVars(in)
	l.expander.SetLets(root.Get("let"), source)
	d.scope = l.expander.Scope()

	metadata := d.scope.Apply(root.Get("metadata"))
	if name := d.metadataName(root, metadata); name != "" {
		l.inventory = name
		d.inField("metadata", func() { d.allowKeys(metadata, "name") })
	}
	if lock := d.scope.Apply(spec.Get("lock")); lock != nil && lock.Kind != tree.Null {
		d.inField("spec.lock", func() {
			if lock.Kind == tree.Scalar && lock.Text == "" { // as from a shell variable that is not set
				d.fail(lock, "is empty; write one of %s", strings.Join(locks, ", "))
			}
			l.lock = d.scalar(lock, &Field{Enum: locks}) == platformLock
		})
	}
	before := l.count
	d.inField("spec.sites", func() {
		if sites := d.scope.Apply(spec.Get("sites")); d.optionalMap(sites) {
			l.expander.Budget.Weight += sites.Weight
			for name, site := range sites.Entries() {
				d.inField(name.Text, func() { l.decodeSite(name, site) })
			}
		}
	})
	l.sitesInvalid = l.count > before
}

func (l *loader) decodeSite(name, n *tree.Node) {
	d := &l.decoder
	if d.key(name) == "" || !d.expect(n, tree.Map, "a map with backend") {
		return
	}
	backend := d.requiredText(n, "backend")
	if backend == nil {
		return
	}
	schema := l.schema(backend.Text)
	if schema == nil {
		d.fail(backend, "unknown backend %s%s", d.describe(backend), choices(backend.Text, l.backends("")))
		return
	}
	for key := range n.Entries() {
		if name, _, _ := strings.Cut(key.Text, ":"); strings.Contains(key.Text, "@") && findField(schema.Site, name) == nil {
			d.fail(key, splitURL) // and no more, since other keys may be pieces of the password too
			return
		}
	}
	site := Site{Name: name.Text, Backend: schema.Name, Position: Position(name.Position)}
	if options := d.record(n.With("backend", nil), schema.Site, true); len(options) > 0 {
		if site.Options = options; len(addressesIn(options)) > 0 {
			d.fail(n, "a site cannot use addressOf, since it is read before anything is made")
		}
	}
	l.sites[site.Name] = site
	l.siteNames[schema.Name] = append(l.siteNames[schema.Name], site.Name)
}

// siteOf returns the site of a document, given its metadata.site or nil.
func (l *loader) siteOf(root, stated *tree.Node, backend string) (name string, ok bool) {
	d, declared := &l.decoder, l.siteNames[backend]
	if stated != nil {
		name = stated.Text
	}
	site, known := l.sites[name]
	switch {
	case known && site.Backend == backend:
		return name, true
	case l.sitesInvalid:
		return "", false
	case stated == nil && len(declared) == 1:
		return declared[0], true
	case stated == nil && len(declared) > 1:
		d.fail(root, "metadata.site is needed, since %s has several sites: %.200s", backend, strings.Join(declared, ", "))
	case known:
		d.fail(stated, "metadata.site: site %.80q is %s, and this document is %s", name, site.Backend, backend)
	case stated != nil && (name != backend || len(declared) > 0):
		d.fail(stated, "metadata.site: the Inventory has no %s site %.80q%s", backend, name, choices(name, declared))
	default:
		if other, taken := l.sites[backend]; taken && other.Backend != backend {
			l.addf(other.Position, "site %q is %s, but %s documents need that name for their own site; rename it", backend, other.Backend, backend)
			return "", false
		}
		l.sites[backend] = Site{Name: backend, Backend: backend}
		return backend, true
	}
	return "", false
}

// setVars overrides the Inventory's variables, from files and then from the command line.
func (l *loader) setVars(in Input) {
	if l.vars == nil {
		l.vars = tree.NewMap(tree.Position{})
	}
	for _, path := range in.VarFiles {
		for _, source := range l.file(path) {
			if n := source.Parse(l.report); n.Kind != tree.Null && l.decoder.expect(n, tree.Map, "a map of variables") {
				l.overrideVars(n)
			}
		}
	}
	for _, assignment := range in.Vars {
		path, text, ok := strings.Cut(assignment, "=")
		switch {
		case !ok || path == "":
			l.addf(Position{File: "--var"}, "expected name=value")
		case l.vars.Kind == tree.Map:
			l.vars = l.setVar(l.vars, path, text, tree.Position{File: "--var " + path})
		}
	}
	l.expander.SetVars(l.vars)
}

func (l *loader) overrideVars(overrides *tree.Node) {
	if l.vars.Kind != tree.Map {
		return
	}
	for name := range overrides.Entries() {
		if l.vars.Get(name.Text) == nil {
			l.report(name.Position, l.undeclared(name.Text))
		}
	}
	var items []*tree.Node
	for name, value := range l.vars.Entries() {
		if override := overrides.Get(name.Text); override != nil {
			value = override
		}
		items = append(items, name, value)
	}
	l.vars = tree.NewMap(l.vars.Position, items...)
}

func (l *loader) undeclared(name string) string {
	if strings.Contains(name, "@") {
		return "this variable is not declared in the Inventory's spec.vars; if it is the end of a URL, put the URL in quotes"
	}
	return fmt.Sprintf("variable %.80q is not declared in the Inventory's spec.vars%s", name, l.hint(name, l.vars))
}

// setVar returns the map with the value at a dotted path replaced. In --var vms.web.cpus=4, the variable vms and
// its key web must exist, and cpus may be new.
func (l *loader) setVar(holder *tree.Node, path, text string, at tree.Position) *tree.Node {
	name, old, rest := holder.Step(path)
	first, _, dotted := strings.Cut(path, ".")
	switch {
	case old == nil && holder == l.vars:
		l.report(at, l.undeclared(first))
	case old == nil && dotted:
		l.report(at, fmt.Sprintf("the variable has no key %.80q%s", first, l.hint(first, holder)))
	case rest == "":
		return holder.With(name, l.varValue(old, text, at))
	case old.Kind == tree.Map:
		return holder.With(name, l.setVar(old, rest, text, at))
	default:
		l.report(at, fmt.Sprintf("%.80q is %s, so it has no keys to set", name, old.Kind))
	}
	return holder
}

// varValue reads the value of --var. It is text, unless it takes the place of a list or a map.
func (l *loader) varValue(old *tree.Node, text string, at tree.Position) *tree.Node {
	collection := old != nil && (old.Kind == tree.List || old.Kind == tree.Map)
	untyped := old == nil || old.Kind == tree.Null
	bracketed := strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{")
	switch {
	case !utf8.ValidString(text):
		l.report(at, "the value is not UTF-8 text")
		return tree.Unknown()
	case !collection && (!untyped || !bracketed):
		return tree.NewScalar(at, text)
	}
	value := tree.Chunk{Start: at, Text: []byte(text)}.Parse(l.report)
	if collection && value.Kind != old.Kind && value.Kind != tree.Invalid {
		l.report(at, fmt.Sprintf("the variable is %s; write a list as '[a, b]' and a map as '{a: 1, b: 2}'", old.Kind))
		return tree.Unknown()
	}
	return value
}
