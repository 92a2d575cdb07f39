package engine_test

import (
	"cmp"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/engine/internal/memory"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

// inAnyOrder turns a plan into a chain, in an order that its graph allows but the executor would not choose.
// The lowest priority that is ready goes next, which can hold one operation back for as long as the graph lets it.
func inAnyOrder(p *engine.Plan, priorities []int) {
	var chain []engine.Operation
	done := map[int]bool{}
	for len(chain) < len(p.Operations) {
		ready := slices.DeleteFunc(slices.Clone(p.Operations), func(op engine.Operation) bool {
			return done[op.ID] || slices.ContainsFunc(op.DependsOn, func(id int) bool { return !done[id] })
		})
		op := slices.MinFunc(ready, func(a, b engine.Operation) int {
			return cmp.Compare(priorities[a.ID%len(priorities)], priorities[b.ID%len(priorities)])
		})
		done[op.ID] = true
		if op.ID, op.DependsOn = len(chain)+1, nil; op.ID > 1 {
			op.DependsOn = []int{op.ID - 1}
		}
		plan.WorkOf(&op).Early = true
		chain = append(chain, op)
	}
	p.Operations, p.MaxUnavailable = chain, len(chain)
}

// verdict judges what a run did to the platform.
type verdict struct {
	*scenario
	t     tester
	plan  *engine.Plan
	after *world
}

func (v verdict) planned(ref spec.Ref, actions ...engine.Action) []engine.Operation {
	return slices.DeleteFunc(slices.Clone(v.plan.Operations), func(op engine.Operation) bool {
		return op.Kind != ref.Kind || op.LiveID != ref.ID || !slices.Contains(actions, op.Action)
	})
}

func (v verdict) require(holds bool, format string, args ...any) {
	v.t.Helper()
	if !holds {
		v.t.Fatalf(format+"\n%s", append(args, describe(v.plan))...)
	}
}

// checkHarmless holds for any documents and any run, even one that was cut short.
func (v verdict) checkHarmless() {
	for _, ref := range v.before.refs() {
		if v.after.has(ref) {
			v.checkKept(ref)
		} else {
			v.checkDeleted(ref)
		}
	}
	for _, t := range changedTies(v.before, v.after) {
		v.checkTie(t)
	}
}

func (v verdict) checkDeleted(ref spec.Ref) {
	object, deletes := v.before.byRef[ref], v.planned(ref, engine.Delete)
	v.require(len(deletes) == 1, "%v went, but the plan did not say so", ref)
	v.require(!v.before.isForeign(ref, v.inventory) && !object.Builtin, "%v went, and is foreign or built in", ref)
	v.require(!worldSchema.Kind(ref.Kind).HoldsData || deletes[0].Effect == spec.DataLoss, "%v went, and that was not called data-loss", ref)
	v.require(len(deletes[0].Losses) == len(object.Values.List("disks")), "%v went with disks that the plan did not list", ref)
	if !v.owned(ref) {
		v.require(v.options.Unowned || ref.Kind == "Member", "%v went, and is unowned", ref)
		return
	}
	lifted := slices.ContainsFunc(v.drafts, func(d *draft) bool {
		return d.Kind == ref.Kind && d.key == deletes[0].Name && d.Metadata["protect"] == false
	})
	v.require(!stampOf(object).protect || lifted, "%v went, and is protected", ref)
	named := v.options.Mode == engine.DeleteMode || v.options.Replace != nil
	v.require(named || v.options.Prune && v.before.isPrunable(ref, v.inventory), "%v went, and nothing asked for that", ref)
}

func (v verdict) checkKept(ref spec.Ref) {
	before, after := v.before.byRef[ref], v.after.byRef[ref]
	foreign := v.before.isForeign(ref, v.inventory)
	if before.Marker != after.Marker {
		v.require(!foreign && (v.owned(ref) || v.options.Adopt), "the marker of %v changed, and it is not this inventory's", ref)
		v.require(len(v.planned(ref, engine.Update, engine.Adopt, engine.Release)) > 0, "the marker of %v changed, but the plan did not say so", ref)
	}
	deleted := len(v.planned(ref, engine.Delete)) > 0 || v.owned(ref) && !v.goal.has(ref) // and so may be renamed out of the way
	for _, name := range changedFields(v.before, v.after, ref) {
		if field := worldSchema.Kind(ref.Kind).Field(name); deleted || field.Has(spec.Weak) && after.Values[name] == nil {
			continue
		}
		if name == "powerState" && v.after.owes(ref) {
			continue // the next run starts it
		}
		v.require(!foreign, "%s of %v changed, and it is foreign", name, ref)
		v.require(slices.ContainsFunc(v.planned(ref, engine.Update), func(op engine.Operation) bool {
			return slices.ContainsFunc(op.Changes, func(c engine.Change) bool { return strings.HasPrefix(c.Field, name) })
		}), "%s of %v changed, but the plan did not say so", name, ref)
		v.require(!v.exact || v.stated(before)[name], "%s of %v changed, and is not declared", name, ref)
	}
}

func (v verdict) changesAPortOf(vm spec.Ref) bool {
	return v.before.has(vm) && slices.ContainsFunc(v.before.byRef[vm].Values.Records("nics"), func(nic spec.Values) bool {
		return nic["port"] != nil && len(v.planned(nic.Ref("port"), engine.Link, engine.Unlink)) > 0
	})
}

func (v verdict) checkTie(t tie) {
	if v.before.has(t.member) && !v.after.has(t.member) {
		return
	}
	if t.field.Name == "securityGroups" && t.member.Kind == "VM" && len(v.planned(t.member, engine.Link, engine.Unlink)) == 0 && v.changesAPortOf(t.member) {
		return // the link is the port's, and so is for the port's owner to decide
	}
	v.require(!v.before.isForeign(t.member, v.inventory), "a membership of %v changed, and it is foreign", t.member)
	if v.before.holds(t) && v.before.owner(t.member) == "" && !v.options.Adopt {
		v.require(!v.before.isForeign(t.group, v.inventory), "%v left %v, which is another inventory's link", t.member, t.group)
	}
	// What the platform does for a port it does for its VM, and it keeps a user in the primary group.
	if !v.before.has(t.member) || t.field.Name == "securityGroups" || t.field.Includes != "" && v.after.holds(t) {
		return
	}
	v.require(slices.ContainsFunc(v.planned(t.member, engine.Link, engine.Unlink), func(op engine.Operation) bool {
		return op.Group.Kind == t.group.Kind && (t.field.Type == spec.Link || op.Group.LiveID == t.group.ID || !v.before.has(t.group))
	}), "the membership of %v in %v changed, but the plan did not say so", t.member, t.group)
}

// checkCalls holds for the writes of a run without faults.
func (v verdict) checkCalls(calls []memory.Record) {
	type place struct {
		member spec.Ref
		field  string
	}
	v.checkNeeds(calls)
	left := map[place]bool{}
	for _, call := range calls {
		v.require(call.Err == nil, "%s: %v", call, call.Err)
		field := worldSchema.Kind(call.Live.Kind).Field(call.Field)
		if field == nil || field.Rivalry != nil || field.While != "" {
			continue
		}
		at := place{memory.RefTo(call.Live), field.Name}
		if field.Has(spec.Members) {
			at.member = call.Other
		}
		// A new group may need the very name that the old one has to give up.
		v.require(call.Action == backends.Unlink || !left[at] || v.deletesEarly(), "%v left its old group before %s", at.member, call)
		left[at] = left[at] || call.Action == backends.Unlink
	}
}

// checkNeeds has a VM come after the new subnets of its networks, and go before the old ones.
func (v verdict) checkNeeds(calls []memory.Record) {
	for i, earlier := range calls {
		for _, later := range calls[i+1:] {
			switch kinds := earlier.Live.Kind + " " + later.Live.Kind; {
			case earlier.Action != later.Action || v.deletesEarly():
			case earlier.Action == backends.Create && kinds == "VM Subnet":
				v.require(!slices.Contains(memory.Refs(earlier.Values["nics"]), later.Values.Ref("network")), "%s came before %s", earlier, later)
			case earlier.Action == backends.Delete && kinds == "Subnet VM":
				v.require(!slices.Contains(memory.Refs(later.Live.Values["nics"]), earlier.Live.Values.Ref("network")), "%s came before %s", earlier, later)
			}
		}
	}
}

// early returns the operations that something other than a delete waits for.
func (v verdict) early() map[int]bool {
	early := map[int]bool{}
	for _, op := range slices.Backward(v.plan.Operations) {
		for _, id := range op.DependsOn {
			early[id] = early[id] || early[op.ID] || op.Action != engine.Delete
		}
	}
	return early
}

func (v verdict) deletesEarly() bool {
	early := v.early()
	return slices.ContainsFunc(v.plan.Operations, func(op engine.Operation) bool { return op.Action == engine.Delete && early[op.ID] })
}

// checkDeletesComeLast looks at the plan's list, and at when the executor started and ended each operation.
func (v verdict) checkDeletesComeLast(events []engine.Event) {
	listed := make([]engine.Event, len(v.plan.Operations))
	for i := range listed {
		listed[i].Operation = &v.plan.Operations[i]
	}
	early := v.early()
	for _, sequence := range [][]engine.Event{listed, events} {
		var deleting *engine.Operation
		for _, event := range sequence {
			if op := event.Operation; op.Action != engine.Delete {
				v.require(deleting == nil, "%v comes before %s, which does not need it", deleting, op)
			} else if !early[op.ID] {
				deleting = op
			}
		}
	}
}
