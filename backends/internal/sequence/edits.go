package sequence

import (
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// edit is one thing that a person does to the files or the command line. It reports whether it could be done.
type edit func(e *editor, d *document, options *engine.Options) bool

var edits = slices.Concat(
	slices.Repeat([]edit{(*editor).changeField}, 9),
	slices.Repeat([]edit{(*editor).changePart, (*editor).movePart}, 4),
	slices.Repeat([]edit{(*editor).removeItem, (*editor).replace}, 3),
	slices.Repeat([]edit{(*editor).addObject, (*editor).dropObject}, 2),
	[]edit{(*editor).leaveOut, (*editor).rename, (*editor).swapNames, (*editor).changeKey},
)

// begin makes the first documents. The seeds take the recipes in turn, so that a short run has them all.
func (e *editor) begin(seed uint64) {
	var recipes []*Recipe
	for i := range e.recipes {
		if e.declarable(&e.recipes[i]) {
			recipes = append(recipes, &e.recipes[i])
		}
	}
	e.add(recipes[seed%uint64(len(recipes))], false)
	for range 1 + e.IntN(2) {
		e.addObject(nil, nil)
	}
}

// edit makes a few edits, and returns the options to apply them with.
func (e *editor) edit() (options engine.Options) {
	for left := 1 + e.IntN(3); left > 0; {
		var weighted documents
		for _, d := range e.docs {
			weighted = append(weighted, slices.Repeat(documents{d}, 1+d.recipe.Weight/3)...)
		}
		if pick(e.Dice, edits)(e, pick(e.Dice, weighted), &options) {
			left--
		}
	}
	options.Prune = options.Prune || e.Chance(10)
	options.MaxUnavailable = pick(e.Dice, []int{1, 2, 2})
	options.Replace = slices.DeleteFunc(options.Replace, func(p engine.Pattern) bool {
		return !slices.ContainsFunc(e.docs, func(d *document) bool { return d.key == p.Name })
	})
	options.KeepReplaced = len(options.Replace) > 0 && e.Chance(25)
	return options
}

// applied forgets what a document needs to say only once.
func (e *editor) applied() {
	for _, d := range e.docs {
		d.renamedFrom, d.gave = "", false
		clear(d.absent)
	}
}

func (e *editor) addObject(*document, *engine.Options) bool {
	var weighted []*Recipe
	for i := range e.recipes {
		if recipe := &e.recipes[i]; e.declarable(recipe) {
			weighted = append(weighted, slices.Repeat([]*Recipe{recipe}, 1+recipe.Weight)...)
		}
	}
	e.add(pick(e.Dice, weighted), false)
	return true
}

func (e *editor) dropObject(d *document, options *engine.Options) bool {
	kept := e.docs.clone()
	if e.drop(d); len(e.docs) == 0 {
		e.docs = kept
		return false
	}
	options.Prune = options.Prune || e.Chance(75) || slices.ContainsFunc(kept, func(d *document) bool { return d.gave })
	return true
}

func (e *editor) changeField(d *document, _ *engine.Options) bool {
	return e.changeOne(d, path{}, d.recipe.Edits)
}

func (e *editor) changeOne(d *document, part path, values Values) bool {
	at := pick(e.Dice, slices.Sorted(maps.Keys(values)))
	if at != "" {
		e.set(d, part, at, values[at])
	}
	return at != ""
}

func (e *editor) changePart(d *document, _ *engine.Options) bool {
	if item := pick(e.Dice, sortedPaths(d.parts)); item.field != "" && e.Chance(50) {
		return e.changeOne(d, item, d.parts[item].Edits)
	}
	return len(d.recipe.Parts) > 0 && e.addPart(d, &d.recipe.Parts[e.IntN(len(d.recipe.Parts))])
}

// leaveOut stops stating a value or an item, without asking for its removal.
func (e *editor) leaveOut(d *document, _ *engine.Options) bool {
	p := pick(e.Dice, sortedPaths(d.values))
	if p.field == "" || p == namePath || d.gave || d.needs(p.field) {
		return false
	}
	if p.key != "" {
		p = p.item()
	}
	d.omit(p)
	return true
}

func (e *editor) removeItem(d *document, _ *engine.Options) bool {
	item := pick(e.Dice, slices.DeleteFunc(sortedPaths(d.values), func(p path) bool { return p.key == "" || p.inner != "" }))
	if item.field == "" || d.needs(item.field) && e.Chance(70) {
		return false
	}
	d.remove(item)
	return true
}

// movePart gives an address, a MAC or a persistent disk to another object, which may give one back.
func (e *editor) movePart(from *document, _ *engine.Options) bool {
	item := pick(e.Dice, slices.DeleteFunc(sortedPaths(from.parts), func(p path) bool { return !from.parts[p].Held }))
	part := from.parts[item]
	if part == nil {
		return false
	}
	shares := func(r *Recipe) bool {
		return r.Kind == from.kind.Name && slices.ContainsFunc(r.Parts, func(p Part) bool { return p.Held && p.Field == part.Field })
	}
	to := pick(e.Dice, e.docs.where(func(d *document) bool { return d != from && shares(d.recipe) }))
	if to == nil {
		to = e.add(from.recipe, true)
	}
	other := pick(e.Dice, slices.DeleteFunc(sortedPaths(to.parts), func(p path) bool { return p.field != item.field || !to.parts[p].Held }))
	if other.field != "" && e.Chance(65) {
		otherPart := to.parts[other]
		given, taken := from.remove(item), to.remove(other)
		if strings.Contains(part.Keys, "#") { // a name goes with its part, and a slot stays
			item, other = other, item
		}
		e.insert(to, other, part, given)
		e.insert(from, item, otherPart, taken)
		from.gave, to.gave = true, true
		return true
	}
	place, free := e.freeItem(to, part)
	if free {
		e.insert(to, place, part, from.remove(item))
		from.gave = true
	}
	return free
}

func (e *editor) insert(d *document, item path, part *Part, values map[path]string) {
	d.parts[item] = part
	for _, p := range sortedPaths(values) {
		e.put(d, path{item.field, item.key, p.inner}, values[p])
	}
}

func (e *editor) replace(d *document, options *engine.Options) bool {
	if d.kind.MarkerLimit == 0 || len(options.Replace) > 0 {
		return false
	}
	options.Replace = []engine.Pattern{{Kind: d.kind.Name, Name: d.key}}
	return true
}

// renamable is false where a new name would make another object, or be refused.
func (d *document) renamable() bool {
	return d.kind.MarkerLimit > 0 && !d.kind.Field(spec.NameField).Has(spec.Immutable)
}

func (e *editor) rename(d *document, _ *engine.Options) bool {
	if d.renamable() {
		d.values[namePath] = "renamed-" + e.number()
	}
	return d.renamable()
}

func (e *editor) swapNames(d *document, _ *engine.Options) bool {
	other := pick(e.Dice, e.docs.where(func(o *document) bool { return o != d && o.kind == d.kind }))
	if other == nil || !d.renamable() {
		return false
	}
	d.values[namePath], other.values[namePath] = other.name(), d.name()
	return true
}

func (e *editor) changeKey(d *document, _ *engine.Options) bool {
	if d.kind.MarkerLimit == 0 || d.renamedFrom != "" {
		return false
	}
	d.values[namePath] = d.name()
	d.renamedFrom, d.key = d.key, d.recipe.Name+"-"+e.number()
	return true
}
