package engine_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/engine/internal/memory"
	"github.com/invctl/invctl/spec"
)

// scenario is a platform, a state that an inventory may take it to, and documents that ask for that state.
type scenario struct {
	platform     *memory.Platform
	before, goal *world
	inventory    string
	options      engine.Options
	drafts       []*draft
	// replaced holds the objects of the goal that take the place of live ones.
	replaced map[spec.Ref]spec.Ref
	// ownOnly keeps the documents to what the inventory owns, and to references that another's changes cannot redirect.
	ownOnly bool
	// declaresAll leaves no object of the goal without a document.
	declaresAll bool
	// exact says that, by the design, the documents must plan and must lead to the goal and nothing else.
	exact bool
	// traits name the situations that the case has.
	traits map[string]bool
}

// GoString is what rapid prints of a failed case.
func (s *scenario) GoString() string {
	return fmt.Sprintf("\nlive:\n%s\noptions: %+v, partial: %v, exact: %v\n%s",
		strings.Join(s.before.lines(s.before), "\n"), s.options, s.platform.Partial, s.exact, s.text())
}

func newEditor(d *dice) *editor {
	e := &editor{dice: d, Platform: memory.New(worldSchema)}
	for more := true; more; more = d.oneIn(4) {
		for _, kind := range pick(d, areas...) {
			if !slices.Contains(e.kinds, kind) {
				e.kinds = append(e.kinds, kind)
			}
		}
	}
	if e.addressed = d.below(6) == 3; e.addressed {
		e.kinds = []string{"Network", "VM", "VM"}
	}
	e.Partial = d.flip()
	return e
}

// populate fills a platform, and shares its objects out among the owners, of which "" is nobody.
func (e *editor) populate(owners []string) {
	for _, kind := range e.kinds {
		e.create(kind)
		e.repeat(4, func() { e.create(kind) })
	}
	for _, ref := range worldOf(e.Platform).refs(e.kinds...) {
		e.repeat(2, func() { e.join(ref) })
		if ref.Kind == "Router" && e.flip() {
			e.changePart(ref, worldSchema.Kind(ref.Kind).Field("routes"))
		}
	}
	keys := map[stamp]bool{}
	for _, object := range e.Objects() {
		s := stamp{inventory: pick(e.dice, owners...), key: object.Values.Text(spec.NameField)}
		if object.Builtin || worldSchema.Kind(object.Kind).MarkerLimit == 0 {
			continue
		}
		if taken := (stamp{key: object.Kind + s.key}); s.key == "" || keys[taken] || e.flip() {
			s.key = "k" + object.ID
		} else {
			keys[taken] = true
		}
		if s.protect = e.oneIn(16); !e.oneIn(16) {
			s.id = object.ID
		}
		e.Change(memory.RefTo(object), func(stored *backends.Object) {
			if s.inventory != "" {
				stored.Marker = s.marker(object.Kind)
			}
			if extra := stored.Values.Record("extra"); extra != nil {
				extra["platform.made"] = "here"
			}
		})
	}
	e.copyMarkers()
}

// copyMarkers makes clones of some unmarked objects.
func (e *editor) copyMarkers() {
	for _, object := range e.Objects() {
		if object.Marker == "" && !object.Builtin && e.oneIn(3) {
			if source := e.get(e.anyOf(object.Kind)); stampOf(&source).id != "" {
				e.Change(memory.RefTo(object), func(stored *backends.Object) { stored.Marker = source.Marker })
			}
		}
	}
}

// drawScenario draws a run of apply.
func drawScenario(d *dice) *scenario { return drawScenarioWith(d, true) }

func drawScenarioWith(d *dice, mayPrune bool) *scenario {
	e := newEditor(d)
	s := &scenario{inventory: "prod"}
	owners := pick(d, []string{"prod"}, []string{"prod", "prod", "prod", ""}, []string{"prod", "prod", "", "other"})
	if d.oneIn(16) {
		s.inventory, owners = "", []string{"", "", "", "other"}
	}
	e.populate(owners)
	s.options.Prune, s.options.Adopt = mayPrune && s.inventory != "" && !d.oneIn(4), s.inventory != "" && d.oneIn(4)
	s.options.MaxUnavailable = 100 // a replacement may need a restart of the VM whose address it takes
	s.aim(e)
	if d.oneIn(5) {
		s.slip(d)
	}
	return s
}

// aim takes the editor's platform as the live one, edits a copy into the goal, and writes the documents.
func (s *scenario) aim(e *editor) {
	s.platform, s.before, s.exact, s.traits = e.Fork(), worldOf(e.Platform), true, map[string]bool{}
	step := func() {
		e.atomically(func() bool {
			e.edit()
			return s.isAllowed(worldOf(e.Platform))
		})
	}
	step()
	e.repeat(12, step)
	e.repeat(12, step)
	if !s.ownOnly && (e.oneIn(4) || e.addressed && e.flip()) {
		s.replaceOne(e)
	}
	s.goal = worldOf(e.Platform)
	(&author{e.dice, s, map[spec.Ref]*draft{}}).write()
	s.exact = s.exact && !s.strandsRoutes()
	s.markGoal()
	s.noteTraits()
}

// isAllowed reports whether the design lets the inventory bring about a state.
func (s *scenario) isAllowed(goal *world) bool {
	for _, ref := range s.before.refs() {
		switch {
		case !goal.has(ref):
			asked := s.options.Prune || slices.Contains(slices.Collect(maps.Values(s.replaced)), ref)
			if (!asked || !s.before.isPrunable(ref, s.inventory)) && !s.isUnwantedChild(goal, ref) {
				return false
			}
		case len(changedFields(s.before, goal, ref)) > 0:
			if s.isOffLimits(ref) || s.before.byRef[ref].Builtin {
				return false
			}
		}
	}
	return !slices.ContainsFunc(changedTies(s.before, goal), func(t tie) bool {
		owned := s.before.owner(t.member) != "" || !s.before.has(t.member) && s.canMark(t.member.Kind)
		return s.before.isForeign(t.member, s.inventory) || !owned && s.before.isForeign(t.group, s.inventory)
	})
}

func (s *scenario) canMark(kind string) bool {
	return s.inventory != "" && worldSchema.Kind(kind).MarkerLimit > 0
}

func (s *scenario) isOffLimits(ref spec.Ref) bool {
	if s.ownOnly {
		return !s.canMark(ref.Kind) || s.before.has(ref) && s.before.owner(ref) != s.inventory
	}
	return s.before.isForeign(ref, s.inventory)
}

// isUnwantedChild reports whether an unowned object can be removed by its parent's ownership or absent.
func (s *scenario) isUnwantedChild(goal *world, ref spec.Ref) bool {
	pool := s.before.byRef[ref].Values.Ref("pool")
	return s.before.owner(ref) == "" && goal.has(pool) && !s.isOffLimits(pool)
}

func (s *scenario) owned(ref spec.Ref) bool {
	return s.inventory != "" && s.before.owner(ref) == s.inventory
}

// willOwn reports whether a declared object is the inventory's after the run.
func (s *scenario) willOwn(ref spec.Ref) bool {
	adopted := s.options.Adopt && s.before.owner(ref) == "" && !s.goal.byRef[ref].Builtin
	return s.owned(ref) || s.canMark(ref.Kind) && (adopted || !s.before.has(ref))
}

// strandsRoutes reports whether a router with routes may have to lose a subnet before it can get another.
func (s *scenario) strandsRoutes() bool {
	return slices.ContainsFunc(s.before.ties, func(t tie) bool {
		return !s.goal.has(t.member) && s.goal.has(t.group) &&
			(s.before.byRef[t.group].Values["routes"] != nil || s.goal.byRef[t.group].Values["routes"] != nil)
	})
}

func (s *scenario) markGoal() {
	for _, d := range s.drafts {
		if s.willOwn(d.ref) {
			object := s.goal.byRef[d.ref]
			protect, stated := d.Metadata["protect"].(bool)
			if !stated {
				protect = s.owned(d.ref) && stampOf(object).protect
			}
			object.Marker = stamp{s.inventory, d.key, protect, d.ref.ID}.marker(d.Kind)
		}
	}
}

func (s *scenario) replaceOne(e *editor) {
	old := e.anyOf(e.kinds...)
	if !s.owned(old) {
		return
	}
	e.atomically(func() bool {
		s.replaced = map[spec.Ref]spec.Ref{}
		e.replace(old, s.replaced)
		maps.DeleteFunc(s.replaced, func(_, old spec.Ref) bool { return !s.owned(old) })
		if !s.isAllowed(worldOf(e.Platform)) {
			s.replaced = nil
		}
		return s.replaced != nil
	})
}

// slip makes a mistake of the sort that people make. The files may still plan, but towards something else.
func (s *scenario) slip(d *dice) {
	doc := pick(d, s.drafts...)
	if doc == nil {
		return
	}
	s.exact, s.traits["mistake"] = false, true
	field := pick(d, fieldsOf(doc.Kind, func(field *spec.Field) bool { return doc.Spec[field.Name] != nil && !field.Has(spec.Required) })...)
	switch mistake := d.below(5); {
	case mistake == 0:
		delete(doc.Metadata, "id")
		delete(doc.Metadata, "renamedFrom")
	case mistake == 1:
		s.options.Prune = s.inventory != "" && !s.options.Prune
	case mistake == 2 || field == nil:
		s.drafts = slices.DeleteFunc(s.drafts, func(other *draft) bool { return other == doc })
	case mistake == 3 && field.Type == spec.Links:
		doc.Spec[field.Name], doc.Ownership[field.Name] = unordered{}, spec.Exclusive
	default:
		delete(doc.Spec, field.Name)
	}
}

func (s *scenario) noteTraits() {
	note := func(trait string, present bool) { s.traits[trait] = s.traits[trait] || present }
	for _, ref := range s.before.refs() {
		object := s.before.byRef[ref]
		note("copy", object.Marker != "" && s.before.owner(ref) == "")
		note("foreign object", s.before.isForeign(ref, s.inventory))
		if !s.goal.has(ref) {
			continue
		}
		was, is := s.before.parent(ref), s.goal.parent(ref)
		note("rename", s.before.name(ref) != s.goal.name(ref))
		note("move", was != is)
		note("parent under its child", s.before.has(is) && s.before.parent(is) == ref)
	}
}

// stated returns the fields that the documents manage on a live object, or nil if none is about it.
func (s *scenario) stated(object *backends.Object) map[string]bool {
	for _, d := range s.drafts {
		if d.ref == memory.RefTo(*object) {
			return d.managed()
		}
	}
	return nil
}
