package spec

import (
	"bytes"
	"slices"

	"github.com/invctl/invctl/spec/internal/expand"
	"github.com/invctl/invctl/spec/internal/tree"
)

// smallExpansion is how many times its own text a source may weigh once expanded, and still be decoded at once.
// An ordinary document weighs about ten times its text.
const smallExpansion = 16

// defineComponents comes before the documents that use them, wherever they stand.
func (l *loader) defineComponents(sources []tree.Chunk) {
	for _, source := range sources {
		if l.stopped || !bytes.Contains(source.Text, []byte(expand.ComponentKind)) {
			continue
		}
		for _, root := range roots(l.stopIfOversized(source.Parse(l.report))) {
			if isOfKind(root, expand.ComponentKind) {
				l.components[root.Position] = true
				l.checkOwnVersion(root, "a Component")
				l.expander.Define(expand.Source{Root: root, Text: source}, l.acceptInComponent)
			}
		}
	}
}

func (l *loader) acceptInComponent(root *tree.Node) bool {
	if isOfKind(root, inventoryKind) || isOfKind(root, expand.ComponentKind) {
		l.decoder.fail(root, "a Component holds objects and Uses; put this %s in a document of its own", root.Get("kind").Text)
		return false
	}
	return l.accept(root)
}

// declareAll decodes the documents in the order of the files, and charges each to the budget first.
// A line such as `forEach: 1..90000` is quick to count and slow to decode, so it waits until everything has been
// counted. Its text is then parsed again, since keeping the trees could take more memory than the budget allows.
func (l *loader) declareAll(sources []tree.Chunk) {
	bySource := make([][]*Document, len(sources))
	var postponed []int
	for i, source := range sources {
		before, written := l.expander.Budget.Weight, l.parse(source)
		for _, doc := range written {
			l.countAtStart = l.count
			l.expander.Charge(doc)
		}
		if l.expander.Budget.Weight-before > smallExpansion*int64(len(source.Text)) {
			postponed = append(postponed, i)
		} else {
			bySource[i], sources[i].Text = l.declare(written), nil
		}
	}
	for _, i := range postponed {
		bySource[i] = l.declare(l.parse(sources[i]))
	}
	l.declared = slices.Concat(bySource...)
}

// parse returns the documents of a source that are a Use or of a known kind.
func (l *loader) parse(source tree.Chunk) (written []expand.Source) {
	if l.stopped {
		return nil
	}
	d := &l.decoder
	for _, root := range roots(l.stopIfOversized(source.Parse(l.report))) {
		switch {
		case root.Kind == tree.Null:
		case isOfKind(root, expand.ComponentKind):
			if !l.components[root.Position] {
				d.fail(root, "write `kind: Component` without escapes")
			}
		case !isOfKind(root, inventoryKind):
			if l.accept(root) {
				written = append(written, expand.Source{Root: root, Text: source})
			}
		case l.inventoryAt == nil:
			d.fail(root, "write `kind: Inventory` without escapes")
		case root.Position != *l.inventoryAt:
			d.fail(root, "a second Inventory: the first is at %s, and a run takes one", Position(*l.inventoryAt))
		}
	}
	return written
}

// accept checks what can be checked before a document is expanded.
func (l *loader) accept(root *tree.Node) bool {
	d := &l.decoder
	if !d.expect(root, tree.Map, "a document with apiVersion and kind") {
		return false
	}
	if expand.IsUse(root) {
		l.checkOwnVersion(root, "a Use")
		d.allowKeys(root, "apiVersion", "kind", "forEach", "when", "let", "metadata", "spec", "after")
		return true
	}
	_, kind := l.kindOf(root)
	if kind != nil {
		d.allowKeys(root, "apiVersion", "kind", "forEach", "when", "let", "metadata", "spec", "ownership", "absent", "waitFor", "after")
	}
	return kind != nil
}

func (l *loader) checkOwnVersion(root *tree.Node, what string) {
	if version := l.decoder.requiredText(root, "apiVersion"); version != nil && version.Text != inventoryVersion {
		l.decoder.fail(version, "%s's apiVersion is %s", what, inventoryVersion)
	}
}

// declare decodes the copies of the documents.
func (l *loader) declare(written []expand.Source) (docs []*Document) {
	for _, source := range written {
		l.countAtStart = l.count
		l.expander.Expand(source, func(made expand.Copy) {
			before := l.count
			if made.Tree != nil && !l.stopped {
				l.decoder.scope, l.decoder.dir = made.Scope, l.dirs[made.Written.Position.File]
				schema, kind := l.kindOf(made.Written)
				if doc := l.decodeDocument(made.Tree, schema, kind); doc != nil && made.Exists {
					docs = append(docs, doc)
				}
			}
			// A value is unknown only after an error. Were that ever not so, the document must not vanish and be pruned.
			if len(l.list) == 0 && (made.Doubtful || made.Exists && (l.count > before || made.Tree.Kind != tree.Map)) {
				l.addf(Position(made.Written.Position), "a value of this document could not be worked out")
			}
		})
	}
	return docs
}

// stopIfOversized ends the reading at a document that passed a limit, so that the refusal does not wait for the rest.
func (l *loader) stopIfOversized(n *tree.Node) *tree.Node {
	l.stopped = l.stopped || n.Oversized()
	return n
}
