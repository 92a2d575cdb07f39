package opennebula

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// patch builds the document that changes some attributes and leaves the rest. oned merges by top-level key only,
// so changing one key of a vector sends the whole vector, as it is now.
type patch struct {
	live    *node // the attributes that this is merged into; nil for none
	changes *node
}

func newPatch(live *node) *patch { return &patch{live: live, changes: newDocument()} }

// set changes KEY or VECTOR/KEY; "" removes it.
func (p *patch) set(path, text string) error {
	name, key, inVector := strings.Cut(path, "/")
	if len(p.changes.all(name)) > 1 && text == "" {
		return nil // several have taken its place
	}
	if count := cmp.Or(len(p.changes.all(name)), len(p.live.all(name))); count > 1 {
		return fmt.Errorf("the attribute %s occurs %d times, so invctl cannot tell which to change: edit it in OpenNebula", name, count)
	}
	if !inVector {
		// Removing the single value KEY must not undo a KEY/… that takes its place.
		if pending := p.changes.first(name); text != "" || pending == nil || len(pending.children) == 0 {
			p.changes.put(name, &node{name: name, text: text})
		}
		return nil
	}
	vector := p.changes.first(name)
	if vector == nil {
		vector = &node{name: name}
		if live := p.live.first(name); live != nil {
			vector.children = slices.Clone(live.children)
		}
		p.changes.put(name, vector)
	}
	vector.set(key, text)
	return nil
}

// replace changes all the vectors of one name.
func (p *patch) replace(name string, vectors []*node) {
	if len(vectors) == 0 {
		vectors = []*node{{name: name}}
	}
	p.changes.put(name, vectors...)
}

// merged returns the attributes as they will be.
func (p *patch) merged() *node {
	all := p.whole()
	if p.live != nil {
		for _, attribute := range p.live.children {
			if p.changes.first(attribute.name) == nil {
				all.children = append(all.children, attribute)
			}
		}
	}
	return all
}

// whole returns the document without its removals, for a call that merges into nothing.
func (p *patch) whole() *node {
	return newDocument(slices.DeleteFunc(slices.Clone(p.changes.children), (*node).empty)...)
}
