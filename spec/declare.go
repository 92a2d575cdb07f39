package spec

import (
	"cmp"
	"errors"
	"slices"

	"github.com/invctl/invctl/spec/internal/expand"
	"github.com/invctl/invctl/spec/internal/tree"
)

// smallExpansion is how many times its own text a source may weigh once expanded, and still be decoded at once.
// An ordinary document weighs about ten times its text.
const smallExpansion = 16

// declareAll decodes the documents in the order of the files, and charges each to the budget first.
// A line such as `forEach: 1..90000` is quick to count and slow to decode, so it waits until everything has been
// counted. Its text is then parsed again, since keeping the trees could take more memory than the budget allows.
func (l *loader) declareAll(sources []source) {
	bySource := make([][]*Document, len(sources))
	var postponed []int
	for i, source := range sources {
		before, templates := l.budget.Weight, l.parse(source)
		l.charge(templates)
		if l.budget.Weight-before > smallExpansion*int64(len(source.Text)) {
			postponed = append(postponed, i)
		} else {
			bySource[i], sources[i].Text = l.declare(templates), nil
		}
	}
	for _, i := range postponed {
		bySource[i] = l.declare(l.parse(sources[i]))
	}
	l.declared = slices.Concat(bySource...)
}

// template is one document as it was written, which forEach may make many.
type template struct {
	root   *tree.Node
	schema *Schema
	kind   *Kind
}

// parse returns the documents of a source that are of a known kind.
func (l *loader) parse(source source) (templates []template) {
	if l.stopped {
		return nil
	}
	d := &l.decoder
	d.dir = source.dir
	for _, root := range roots(l.stopIfOversized(source.Parse(l.report))) {
		switch {
		case root.Kind == tree.Null || !d.expect(root, tree.Map, "a document with apiVersion and kind"):
		case !isInventory(root):
			if schema, kind := l.kindOf(root); kind != nil {
				d.allowKeys(root, "apiVersion", "kind", "forEach", "metadata", "spec", "ownership", "absent", "waitFor", "after")
				templates = append(templates, template{root, schema, kind})
			}
		case l.inventoryAt == nil:
			d.fail(root, "write `kind: Inventory` without escapes")
		case root.Position != *l.inventoryAt:
			d.fail(root, "a second Inventory: the first is at %s, and a run takes one", Position(*l.inventoryAt))
		}
	}
	return templates
}

// charge spends what the templates' copies will take, before any is decoded.
func (l *loader) charge(templates []template) {
	for _, t := range templates {
		copies, at := l.copies(t), cmp.Or(t.root.Get("forEach"), t.root)
		if !l.spend(at, copies.Count, 0) {
			return
		}
		l.eachCopy(copies, func(n *tree.Node) { l.spend(at, 0, copies.Cost(n)) })
	}
}

// declare decodes the templates' copies.
func (l *loader) declare(templates []template) (docs []*Document) {
	for _, t := range templates {
		if l.stopped {
			return nil
		}
		copies := l.copies(t)
		l.eachCopy(copies, func(n *tree.Node) {
			if doc := l.decodeDocument(n, t.schema, t.kind); doc != nil && copies.Count > 0 {
				docs = append(docs, doc)
			}
		})
	}
	return docs
}

func (l *loader) scope() expand.Scope {
	return expand.Scope{Vars: l.vars, Report: l.report, Hint: l.hint}
}

func (l *loader) copies(t template) expand.Copies {
	copies, err := l.scope().Copies(t.root)
	if errors.Is(err, expand.ErrNotIterable) {
		l.decoder.fail(copies.Over, "%v, not %s", err, l.decoder.describe(copies.Over))
	} else if err != nil {
		l.decoder.fail(copies.Over, "%v", err)
	}
	return copies
}

// eachCopy visits the copies, but gives up on a forEach whose copies keep repeating their errors. If there are none it
// visits one with an unknown ${each}, so that a mistake is found now and not on the day that the list has an item.
func (l *loader) eachCopy(copies expand.Copies, visit func(*tree.Node)) {
	before := l.count
	for l.copyIndex = 0; l.copyIndex < max(copies.Count, 1) && !l.stopped && l.count-before <= 10*maxErrors; l.copyIndex++ {
		visit(l.stopIfOversized(copies.Make(l.copyIndex)))
	}
	l.copyIndex = 0
}

// stopIfOversized ends the reading at a document that passed a limit, so that the refusal does not wait for the rest.
func (l *loader) stopIfOversized(n *tree.Node) *tree.Node {
	l.stopped = l.stopped || n.Oversized()
	return n
}

// spend takes from the budget, and reports whether reading may go on.
func (l *loader) spend(at *tree.Node, objects int, weight int64) bool {
	if err := l.budget.Spend(objects, weight); err != nil {
		l.stop(Position(at.Position), "%v", err)
	}
	return !l.stopped
}
