package engine_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/engine/internal/memory"
	"github.com/invctl/invctl/spec"
)

// draft is a document about one object of a scenario's goal.
type draft struct {
	APIVersion string                    `json:"apiVersion"`
	Kind       string                    `json:"kind"`
	Metadata   map[string]any            `json:"metadata"`
	Spec       map[string]any            `json:"spec"`
	Ownership  map[string]spec.Ownership `json:"ownership,omitempty"`
	Absent     map[string]unordered      `json:"absent,omitempty"`

	ref    spec.Ref
	key    string
	byName bool // has neither marker nor ID to be found by
}

// unordered is a list whose order means nothing.
type unordered []any

func (s *scenario) text() string { return draftsText(s.inventory, s.drafts) }

func draftsText(inventory string, drafts []*draft) string {
	var text strings.Builder
	text.WriteString(strings.TrimPrefix(manifest(inventory), "- "))
	for _, d := range drafts {
		line, err := json.Marshal(d)
		if err != nil {
			panic(err)
		}
		fmt.Fprintf(&text, "---\n%s\n", line)
	}
	return text.String()
}

// reordered returns the same documents, and each list that has no order, in another order.
func (s *scenario) reordered(d *dice) string {
	drafts := shuffled(d, s.drafts)
	for i, original := range drafts {
		doc := *original
		doc.Spec, doc.Absent = maps.Clone(doc.Spec), maps.Clone(doc.Absent)
		for _, name := range slices.Sorted(maps.Keys(doc.Spec)) {
			if list, ok := doc.Spec[name].(unordered); ok {
				doc.Spec[name] = unordered(shuffled(d, list))
			}
		}
		for _, name := range slices.Sorted(maps.Keys(doc.Absent)) {
			doc.Absent[name] = shuffled(d, doc.Absent[name])
		}
		drafts[i] = &doc
	}
	return draftsText(s.inventory, drafts)
}

func (d *draft) states(field string) bool { _, ok := d.Spec[field]; return ok }

func (d *draft) managed() map[string]bool {
	managed := map[string]bool{spec.NameField: true, "parent": d.states("path"), "address": d.states("server")}
	for name := range d.Spec {
		managed[name] = true
	}
	for name := range d.Absent {
		managed[name] = true
	}
	return managed
}

// author writes a scenario's documents, choosing at random among the ways to say each thing.
type author struct {
	*dice
	*scenario
	draftOf map[spec.Ref]*draft
}

func (a *author) write() {
	for _, ref := range a.goal.refs() {
		if a.declaresAll || a.mustDeclare(ref) || a.flip() {
			a.declare(ref)
		}
	}
	for _, t := range changedTies(a.before, a.goal) {
		if a.goal.has(t.member) && a.goal.has(t.group) && len(a.declaredEnds(t)) == 0 {
			a.declare(t.writer())
		}
	}
	if len(a.drafts) == 0 {
		a.declare(a.goal.refs()[0])
	}
	for _, d := range a.drafts {
		a.identify(d)
	}
	for _, d := range a.drafts {
		a.checkUnmistakable(d)
		a.stateFields(d)
	}
	a.stateTies()
}

func (a *author) mustDeclare(ref spec.Ref) bool {
	if !a.before.has(ref) || len(changedFields(a.before, a.goal, ref)) > 0 || len(a.lostChildren(ref)) > 0 {
		return true
	}
	if a.options.Prune && a.before.isPrunable(ref, a.inventory) {
		return true
	}
	// An orphan's links do not change.
	return a.owned(ref) && slices.ContainsFunc(changedTies(a.before, a.goal), func(t tie) bool { return slices.Contains(t.ends(), ref) })
}

func (a *author) declare(ref spec.Ref) {
	if a.draftOf[ref] != nil || a.ownOnly && a.isOffLimits(ref) {
		return
	}
	d := &draft{APIVersion: "memory/v1", Kind: ref.Kind, ref: ref, Metadata: map[string]any{}, Spec: map[string]any{},
		Ownership: map[string]spec.Ownership{}, Absent: map[string]unordered{}}
	a.draftOf[ref], a.drafts = d, append(a.drafts, d)
}

// identify gives a document its key, and a way to find its object.
func (a *author) identify(d *draft) {
	d.key = "doc" + d.ref.ID
	if name := a.goal.name(d.ref); name != "" && !a.isKey(d.Kind, name) && a.flip() {
		d.key = name
	}
	findable := a.before.has(d.ref) && slices.Equal(a.namesakes(d.ref), []spec.Ref{d.ref})
	switch old := a.replaced[d.ref]; {
	case old.ID != "":
		d.key, a.traits["replace"] = stampOf(a.before.byRef[old]).key, true
		d.Metadata["name"], a.options.Replace = d.key, append(a.options.Replace, engine.Pattern{Kind: d.Kind, Name: d.key})
		return
	case !a.before.has(d.ref):
		d.byName = true
	case !a.owned(d.ref):
		d.byName = findable && a.flip()
	case !a.oneIn(6):
		d.key = stampOf(a.before.byRef[d.ref]).key
	case findable && a.flip():
		d.byName, a.traits["new key"] = true, true
	default:
		d.Metadata["renamedFrom"], a.traits["renamedFrom"] = stampOf(a.before.byRef[d.ref]).key, true
	}
	if !d.byName && (!a.owned(d.ref) || a.oneIn(8)) {
		d.Metadata["id"], a.traits["pin"] = d.ref.ID, true
	}
	if a.willOwn(d.ref) && a.oneIn(16) {
		d.Metadata["protect"] = a.flip()
	}
	d.Metadata["name"] = d.key
}

// isKey reports whether a document has the key, or any marker does.
func (a *author) isKey(kind, key string) bool {
	return slices.ContainsFunc(a.drafts, func(d *draft) bool { return d.Kind == kind && d.key == key }) ||
		slices.ContainsFunc(a.before.refs(kind), func(ref spec.Ref) bool { return stampOf(a.before.byRef[ref]).key == key })
}

func identityOf(kind string) []string {
	if k := worldSchema.Kind(kind); k.Field(spec.NameField) != nil {
		return append([]string{spec.NameField}, k.Scope...)
	}
	return worldSchema.Kind(kind).Distinct[0]
}

// namesakes returns the live objects that have the name and scope that an object has in the goal.
func (a *author) namesakes(ref spec.Ref) []spec.Ref {
	return slices.DeleteFunc(a.before.refs(ref.Kind), func(other spec.Ref) bool { return !sameIdentity(a.goal, ref, a.before, other) })
}

func sameIdentity(w *world, ref spec.Ref, otherWorld *world, other spec.Ref) bool {
	return ref.Kind == other.Kind && !slices.ContainsFunc(identityOf(ref.Kind), func(field string) bool {
		return w.byRef[ref].Values[field] != otherWorld.byRef[other].Values[field]
	})
}

// checkUnmistakable gives up exactness where the document of a new object would rightly be taken for another's.
func (a *author) checkUnmistakable(d *draft) {
	if a.before.has(d.ref) {
		return
	}
	// That of a successor goes by name too, in a run that follows one cut short after the retirement.
	for _, other := range a.namesakes(d.ref) {
		a.exact = a.exact && (other == a.replaced[d.ref] || a.draftOf[other] != nil && !a.draftOf[other].byName)
	}
	for _, other := range a.drafts {
		a.exact = a.exact && (other == d || a.canMark(d.Kind) || !other.byName || !sameIdentity(a.goal, d.ref, a.goal, other.ref))
	}
}

func (a *author) stateFields(d *draft) {
	want := a.goal.byRef[d.ref].Values
	var have spec.Values
	if a.before.has(d.ref) {
		have = a.before.byRef[d.ref].Values
	}
	for _, field := range fieldsOf(d.Kind, isSettable) {
		name := field.Name
		needed := !memory.Equal(have[name], want[name]) || field.Has(spec.Required) || d.byName && slices.Contains(identityOf(d.Kind), name)
		if have != nil && a.owned(d.ref) && stampOf(a.before.byRef[d.ref]).id == "" { // completing its create would apply the default
			needed = needed || field.Default != nil && field.Default != want[name]
		}
		switch {
		case name == spec.NameField:
			if want[name] != d.key || a.flip() {
				d.Spec[name] = want[name]
			}
		case !needed && (a.flip() || want[name] == nil && !field.Has(spec.Nullable) && !field.HasOwnership()):
		case field.Type == spec.Parts:
			a.stateParts(d, field, have.List(name), want.List(name))
		case field.Type == spec.Map:
			a.stateMap(d, name, have.Record(name), want.Record(name))
		case field.Has(spec.Unordered):
			d.Spec[name] = unordered(want.List(name))
		default:
			d.Spec[name] = a.spell(want[name])
		}
	}
	a.useShorthand(d)
	if d.Kind == "Pool" {
		a.stateChildren(d)
	}
}

func (a *author) useShorthand(d *draft) {
	if server := a.goal.byRef[d.ref].Values.Ref("server"); server.ID != "" && (!a.before.has(d.ref) || a.flip()) {
		delete(d.Spec, "address")
		d.Spec["server"], a.traits["taken value"] = a.spell(server), true
	}
	if parent := a.goal.parent(d.ref); d.Kind == "Folder" && (parent.ID == "" || a.hasClearPath(parent)) && a.oneIn(3) {
		delete(d.Spec, "parent")
		delete(d.Spec, spec.NameField)
		d.Spec["path"], a.traits["path"] = a.goal.path(d.ref), true
	}
}

func (a *author) chooseOwnership(d *draft, field string) (exclusive bool) {
	if ownership := pick(a.dice, "", spec.Shared, spec.Exclusive); ownership != "" {
		d.Ownership[field] = ownership
	}
	return d.Ownership[field] == spec.Exclusive
}

func (a *author) stateParts(d *draft, field *spec.Field, have, want []any) {
	exclusive, listed := a.chooseOwnership(d, field.Name), unordered{}
	for _, part := range want {
		if exclusive || !slices.ContainsFunc(have, func(old any) bool { return memory.Equal(old, part) }) || a.flip() {
			listed = append(listed, a.spell(part))
		}
	}
	key := func(part any) any {
		if field.Key != nil {
			return spec.Values{"slot": part.(spec.Values)["slot"]}
		}
		return part
	}
	for _, old := range have {
		if !exclusive && !slices.ContainsFunc(want, func(part any) bool { return memory.Equal(key(old), key(part)) }) {
			d.Absent[field.Name] = append(d.Absent[field.Name], a.spell(key(old)))
		}
	}
	d.Spec[field.Name] = listed
}

func (a *author) stateMap(d *draft, field string, have, want spec.Values) {
	exclusive, listed := a.chooseOwnership(d, field), map[string]any{}
	for _, key := range []string{"x", "y"} {
		switch {
		case want.Has(key):
			if exclusive || have[key] != want[key] || a.flip() {
				listed[key] = want[key]
			}
		case !have.Has(key) || exclusive:
		case a.flip():
			listed[key] = nil
		default:
			d.Absent[field] = append(d.Absent[field], key)
		}
	}
	d.Spec[field] = listed
}

func (a *author) lostChildren(pool spec.Ref) []spec.Ref {
	return slices.DeleteFunc(a.before.refs("Member"), func(ref spec.Ref) bool {
		return a.goal.has(ref) || a.before.owner(ref) != "" || a.before.byRef[ref].Values.Ref("pool") != pool
	})
}

func (a *author) stateChildren(d *draft) {
	allDeclared := !slices.ContainsFunc(a.goal.refs("Member"), func(ref spec.Ref) bool {
		return a.goal.byRef[ref].Values.Ref("pool") == d.ref && a.draftOf[ref] == nil && !a.owned(ref)
	})
	if allDeclared && a.flip() {
		d.Ownership["members"] = spec.Exclusive
		return
	}
	for _, child := range a.lostChildren(d.ref) {
		d.Absent["members"] = append(d.Absent["members"], "id:"+child.ID)
	}
}

// spell writes a value as a document has it.
func (a *author) spell(value any) any {
	switch v := value.(type) {
	case spec.Ref:
		return a.refer(v)
	case spec.Bytes:
		return v.String()
	case spec.Values:
		record := map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(v)) {
			record[name] = a.spell(v[name])
		}
		return record
	}
	return value
}

// refer chooses among the ways that are sure to name an object, before the run and after it.
func (a *author) refer(ref spec.Ref) string {
	var ways []string
	if d := a.draftOf[ref]; d != nil {
		ways = append(ways, d.key, d.key, d.key)
	} else if a.owned(ref) && a.goal.has(ref) {
		ways = append(ways, stampOf(a.before.byRef[ref]).key)
	}
	if a.before.has(ref) {
		ways = append(ways, "id:"+ref.ID)
	}
	if a.goal.has(ref) && a.hasClearName(ref) {
		ways = append(ways, a.goal.name(ref))
	}
	if a.goal.has(ref) && a.hasClearPath(ref) {
		ways = append(ways, a.goal.path(ref))
	}
	if ways == nil { // made by the editor, but not this inventory's to declare
		return "missing"
	}
	return pick(a.dice, ways...)
}

func (a *author) hasClearName(ref spec.Ref) bool {
	name := a.goal.name(ref)
	return !a.ownOnly && !a.isKey(ref.Kind, name) && !a.sharesNameWithLost(ref) &&
		!slices.ContainsFunc(a.goal.refs(ref.Kind), func(other spec.Ref) bool { return other != ref && a.goal.name(other) == name })
}

func (a *author) hasClearPath(ref spec.Ref) bool {
	return !a.ownOnly && worldSchema.Kind(ref.Kind).Parent != "" && !a.sharesNameWithLost(ref)
}

func (a *author) sharesNameWithLost(ref spec.Ref) bool {
	return slices.ContainsFunc(a.before.refs(ref.Kind), func(other spec.Ref) bool {
		return !a.goal.has(other) && a.replaced[ref] != other && a.before.name(other) == a.goal.name(ref)
	})
}
