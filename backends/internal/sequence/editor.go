package sequence

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/spec"
)

// editor makes documents and changes single values in them, as the recipes say.
type editor struct {
	Dice
	schema  *spec.Schema
	recipes []Recipe
	docs    documents
	serial  int
}

func (e *editor) number() string {
	e.serial++
	return strconv.Itoa(9 + e.serial)
}

// add makes a document. A bare one has only what it must, so that references do not lead on for ever.
func (e *editor) add(recipe *Recipe, bare bool) *document {
	key := recipe.Name + "-" + e.number()
	d := &document{
		recipe: recipe, kind: e.schema.Kind(recipe.Kind), ref: Ref(recipe.Kind, key), key: key,
		values: map[path]string{}, exclusive: map[string]bool{}, absent: map[path]bool{}, parts: map[path]*Part{},
	}
	e.state(d, path{}, recipe.Always, 100)
	if !bare {
		e.state(d, path{}, recipe.AtCreate, 40)
		e.state(d, path{}, recipe.Edits, min(35, 250/max(len(recipe.Edits), 1)))
	}
	for i := range recipe.Parts {
		if part := &recipe.Parts[i]; part.Needed || !bare && (e.Chance(25) || part.Held && e.Chance(50)) {
			e.addPart(d, part)
		}
	}
	d.waits = recipe.WaitFor != "" && e.Chance(50)
	e.docs = append(e.docs, d)
	return d
}

// state gives each of the paths that chance of being stated, in the part if there is one.
func (e *editor) state(d *document, part path, values Values, percent int) {
	for _, at := range slices.Sorted(maps.Keys(values)) {
		if e.Chance(percent) {
			e.set(d, part, at, values[at])
		}
	}
}

func (e *editor) set(d *document, part path, at, choices string) {
	p := parsePath(at)
	if part.field != "" {
		p = path{part.field, part.key, at}
	} else if p.key != "" {
		p.key = e.draw(d, p.field, p.key)
	}
	value := e.draw(d, p.field, choices)
	if value == d.values[p] {
		value = e.draw(d, p.field, choices)
	}
	if d.kind.Field(p.field).Type == spec.Link {
		maps.DeleteFunc(d.values, func(other path, _ string) bool { return other.field == p.field })
	}
	e.put(d, p, value)
}

func (e *editor) put(d *document, p path, value string) {
	d.values[p] = value
	delete(d.absent, p.item())
	field := d.kind.Field(p.field)
	if _, stated := d.exclusive[p.field]; !stated && p.key != "" && field.Type != spec.Link {
		d.exclusive[p.field] = field.Type == spec.List || e.Chance(30) && !field.Has(spec.AlwaysShared)
	}
}

func (e *editor) draw(d *document, field, choices string) string {
	choice := e.Choose(choices)
	if !isRef(choice) || strings.Contains(choice, "/") {
		if strings.Contains(choice, "#") {
			return strings.ReplaceAll(choice, "#", e.number())
		}
		return choice
	}
	name, fresh := strings.CutPrefix(choice[1:], "+")
	recipe := &e.recipes[slices.IndexFunc(e.recipes, func(r Recipe) bool { return r.Name == name })]
	var refs []string
	for _, name := range recipe.Existing {
		refs = append(refs, Ref(recipe.Kind, name))
	}
	for _, other := range e.docs {
		if other.recipe == recipe && other != d {
			refs = append(refs, other.ref, other.ref)
		}
	}
	refs = slices.DeleteFunc(refs, func(ref string) bool { return d.values[path{field: field, key: ref}] != "" })
	if !e.declarable(recipe) {
		return Ref(recipe.Kind, pick(e.Dice, recipe.Existing))
	}
	if fresh || len(refs) == 0 || e.Chance(15) {
		return e.add(recipe, true).ref
	}
	return pick(e.Dice, refs)
}

// declarable is false for a recipe that only names existing objects.
func (e *editor) declarable(r *Recipe) bool { return len(r.Always)+len(r.Edits) > 0 }

// freeItem returns a place for another part, if it finds one.
func (e *editor) freeItem(d *document, part *Part) (path, bool) {
	item := path{field: part.Field, key: e.draw(d, part.Field, part.Keys)}
	return item, d.parts[item] == nil && !d.absent[item] && !d.gave
}

func (e *editor) addPart(d *document, part *Part) bool {
	item, free := e.freeItem(d, part)
	if free {
		d.parts[item] = part
		e.put(d, item, Present)
		e.state(d, item, part.Always, 100)
		e.state(d, item, part.Edits, 30)
	}
	return free
}

// omit takes a value, or a whole item, out of a document, and returns what was there.
func (d *document) omit(p path) map[path]string {
	omitted := map[path]string{}
	for other, value := range d.values {
		if other == p || p.key != "" && other.item() == p {
			omitted[other] = value
			delete(d.values, other)
		}
	}
	delete(d.parts, p)
	return omitted
}

// remove omits an item, and has the document ask for its removal.
func (d *document) remove(item path) map[path]string {
	switch field := d.kind.Field(item.field); {
	case field.Type == spec.Link || d.exclusive[item.field]:
	case len(field.Fields) > 0 && len(field.Key) == 0:
		d.exclusive[item.field] = true
	default:
		d.absent[item] = true
	}
	return d.omit(item)
}

// drop takes a document out of the files, with all that refers to it.
func (e *editor) drop(gone *document) {
	e.docs = e.docs.where(func(d *document) bool { return d != gone })
	for _, d := range e.docs {
		for _, p := range sortedPaths(d.values) {
			switch {
			case p.key != gone.ref && d.values[p] != gone.ref:
			case d.needs(p.field):
				e.drop(d)
			case p.key == gone.ref:
				d.omit(p.item())
			case p.key != "":
				d.remove(p.item())
			case d.kind.Field(p.field).Has(spec.Nullable):
				d.values[p] = null
			default:
				d.omit(p)
			}
		}
		maps.DeleteFunc(d.absent, func(p path, _ bool) bool { return p.key == gone.ref })
	}
}

func (d *document) needs(field string) bool {
	for at := range d.recipe.Always {
		if parsePath(at).field == field {
			return true
		}
	}
	return false
}
