package spec

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec/internal/expand"
	"github.com/invctl/invctl/spec/internal/tree"
)

const (
	inventoryVersion = "invctl/v1"
	inventoryKind    = "Inventory"
	versionSuffix    = "/v1"
)

// Load reads, expands and checks documents. It opens no connection and reads no secret, but it reads templates.
//
//	files, err := spec.Load(spec.Input{Paths: []string{"inventory/"}, Vars: []string{"env=prod"}}, schemas)
//
// It cuts the files into documents, decodes the Inventory for its variables and sites, finds the components, then expands and decodes
// the other documents, and last checks that no two of them name the same object.
// Its error is a multierror of every *Error, in the order of the files, and prints one on each line.
func Load(in Input, schemas []*Schema) (*Files, error) {
	l := &loader{
		reader:     reader{errorList: newErrorList(), dirs: map[string]string{}, revised: in.revised},
		components: map[tree.Position]bool{},
		schemas:    schemas,
		spreads:    in.spreads,
		sites:      map[string]Site{},
		siteNames:  map[string][]string{},
	}
	l.expander = expand.New(reporter{l})
	l.where = func() string { return l.expander.Where(describeItem) }
	l.decoder = decoder{errorList: l.errorList, dirs: l.dirs, templates: templateFiles{texts: in.Templates, fixed: in.Templates != nil}}
	sources := l.documents(in)
	blankFiles := l.blank
	l.blank = nil
	l.readInventory(sources, in)
	if l.inventoryAt == nil && len(sources) > expand.MaxObjects { // the reader left room for an Inventory
		l.stop(Position(sources[expand.MaxObjects].Start), "%v", expand.ErrTooMany)
	}
	l.defineComponents(sources)
	l.declareAll(sources)
	l.checkIdentities()
	if err := l.err(); err != nil {
		return nil, err
	}
	files := &Files{Inventory: l.inventory, Lock: l.lock, Documents: l.declared, BlankFiles: blankFiles, BlankVarFiles: l.blank,
		Templates: l.decoder.templates.texts, Warnings: l.warnings}
	for _, name := range slices.Sorted(maps.Keys(l.sites)) {
		// The site of an empty forEach matters only to an Inventory, which may have orphans there.
		if l.inventory != "" || files.uses(name) {
			files.Sites = append(files.Sites, l.sites[name])
		}
	}
	return files, nil
}

func (f *Files) uses(site string) bool {
	return slices.ContainsFunc(f.Documents, func(doc *Document) bool { return doc.Site == site })
}

type loader struct {
	reader
	decoder decoder
	schemas []*Schema
	spreads map[*Document]spreads // only for a Revision

	inventory    string
	lock         bool
	inventoryAt  *tree.Position // nil without an Inventory document
	vars         *tree.Node
	sites        map[string]Site
	siteNames    map[string][]string // those that the Inventory declares, by backend
	sitesInvalid bool

	expander     *expand.Expander
	components   map[tree.Position]bool // where each was found
	countAtStart int                    // of errors, before the document that is being expanded
	declared     []*Document
}

// roots returns the documents in a parsed chunk, which may be a list of them.
func roots(n *tree.Node) []*tree.Node {
	if n.Kind == tree.List {
		return n.Items
	}
	return []*tree.Node{n}
}

func isOfKind(root *tree.Node, name string) bool {
	kind := root.Get("kind")
	return kind != nil && kind.Text == name
}

// readInventory finds and decodes the Inventory first, since the other documents need its variables and sites.
func (l *loader) readInventory(sources []tree.Chunk, in Input) {
	for _, source := range sources {
		if l.stopped || !bytes.Contains(source.Text, []byte(inventoryKind)) {
			continue
		}
		for _, root := range roots(source.Parse(l.report)) {
			if isOfKind(root, inventoryKind) {
				l.decoder.dir = l.dirs[source.Start.File]
				l.decodeInventory(root, source, in)
				return
			}
			l.inventoryUnknown = l.inventoryUnknown || root.Kind == tree.Invalid && bytes.Contains(source.Text, []byte(inventoryVersion))
		}
	}
	if l.inventoryUnknown {
		l.vars, l.sitesInvalid = tree.Unknown(), true
	}
	l.setVars(in)
}

func (l *loader) schema(name string) *Schema {
	for _, schema := range l.schemas {
		if schema.Name == name {
			return schema
		}
	}
	return nil
}

func (l *loader) backends(suffix string) []string {
	return namesOf(l.schemas, func(s *Schema) string { return s.Name + suffix })
}

func namesOf[T any](items []T, name func(T) string) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = name(item)
	}
	return names
}

func (l *loader) kindOf(root *tree.Node) (*Schema, *Kind) {
	d := &l.decoder
	version, name := d.requiredText(root, "apiVersion"), d.requiredText(root, "kind")
	if version == nil || name == nil {
		return nil, nil
	}
	backend, versioned := strings.CutSuffix(version.Text, versionSuffix)
	schema := l.schema(backend)
	if version.Text == inventoryVersion {
		d.fail(name, "%s has no kind %.80q, only Inventory, Component and Use; other kinds take their platform's apiVersion: %s",
			inventoryVersion, name.Text, strings.Join(l.backends(versionSuffix), ", "))
		return nil, nil
	}
	if schema == nil || !versioned {
		d.fail(version, "unknown apiVersion %.80q%s", version.Text, choices(version.Text, l.backends(versionSuffix)))
		return nil, nil
	}
	kind := schema.Kind(name.Text)
	switch {
	case kind == nil:
		d.fail(name, "%s has no kind %.80q%s", version.Text, name.Text, kindHint(schema, name.Text))
	case kind.ReferenceOnly:
		d.fail(name, "a %s cannot be declared; other documents can refer to one by its name", kind.Name)
		return nil, nil
	}
	return schema, kind
}

func kindHint(schema *Schema, word string) string {
	for _, kind := range schema.Kinds {
		if slices.Contains(kind.ShortNames, strings.ToLower(word)) {
			word = kind.Name
		}
	}
	return choices(word, namesOf(schema.Kinds, func(k *Kind) string { return k.Name }))
}

// checkIdentities finds two documents with the same metadata.name, renamedFrom or id.
func (l *loader) checkIdentities() {
	type identifier struct {
		kind       *Kind
		site, name string
	}
	keys, renames, pins := make(map[identifier]*Document, len(l.declared)), map[identifier]*Document{}, map[identifier]*Document{}
	register := func(seen map[identifier]*Document, doc *Document, name string) *Document {
		l.round++
		key := identifier{doc.Kind, doc.Site, name}
		first := seen[key]
		if first == nil && name != "" {
			seen[key] = doc
		}
		return first
	}
	for _, doc := range l.declared {
		if first := register(keys, doc, doc.Name); first != nil && first.Via+doc.Via != "" {
			l.addf(doc.At("metadata.name"), "%s %.80q is declared twice: here%s, and at %s%s. A component's keys need ${param.name} or another parameter in them",
				doc.Kind.Name, doc.Name, inBrackets(doc.Via), first.At("metadata.name"), inBrackets(first.Via))
		} else if first != nil && first.Position == doc.Position {
			l.addf(doc.At("metadata.name"), "forEach declares %s %.80q twice; metadata.name must differ for each item", doc.Kind.Name, doc.Name)
		} else if first != nil {
			l.addf(doc.At("metadata.name"), "%s %.80q is declared twice (first at %s)", doc.Kind.Name, doc.Name, first.At("metadata.name"))
		}
		if first := register(pins, doc, doc.ID); first != nil {
			l.addf(doc.At("metadata.id"), "metadata.id: %.80q is already pinned by %s %.80q (%s)", doc.ID, doc.Kind.Name, first.Name, first.At("metadata.id"))
		}
	}
	for _, doc := range l.declared {
		const field = "metadata.renamedFrom"
		first := register(renames, doc, doc.RenamedFrom)
		if current := keys[identifier{doc.Kind, doc.Site, doc.RenamedFrom}]; current != nil {
			l.addf(doc.At(field), "%s: %.80q is still the key of a %s (%s)", field, doc.RenamedFrom, doc.Kind.Name, current.At("metadata.name"))
		} else if first != nil {
			l.addf(doc.At(field), "%s: %.80q is already claimed by %s %.80q (%s)", field, doc.RenamedFrom, doc.Kind.Name, first.Name, first.At(field))
		}
	}
}
