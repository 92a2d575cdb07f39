package engine_test

import (
	"context"
	"maps"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/memory"
	"github.com/invctl/invctl/spec"
)

// areas are kinds that bear on each other. A case has only a few, so that its changes meet.
var areas = [][]string{
	{"Folder"},
	{"Folder"},
	{"Folder", "VM"},
	{"Cluster", "Host", "Pod", "Datastore"},
	{"Cluster", "Host", "Datastore", "VM"},
	{"Category", "Tag", "VM"},
	{"Network", "Subnet", "VM"},
	{"SecurityGroup", "Network", "Port", "VM"},
	{"VM", "Balancer", "Pool", "Member"},
	{"Group", "User"},
	{"Group", "Balancer", "Network"},
	{"Network", "Subnet", "Router"},
}

// addresses overlap with the lists that a network may reserve.
var addresses = []string{"w", "x", "y", "z", "v"}

// editor changes a platform at random, as an administrator might. The platform turns down what makes no sense,
// so every state that it arrives at is one that a plan ought to be able to reach.
type editor struct {
	*dice
	*memory.Platform
	kinds []string
	slots int64
	// addressed cases are about VMs with fixed addresses, which the others have too seldom to trade.
	addressed bool
}

func (e *editor) do(call backends.Call) bool {
	conn, err := e.Connect(context.Background(), backends.Site{Log: func(backends.Request) {}})
	if err != nil {
		panic(err)
	}
	call.Restart = true
	_, err = conn.Do(context.Background(), call)
	return err == nil
}

func (e *editor) get(ref spec.Ref) backends.Object {
	object, _ := e.Get(ref)
	return object
}

func (e *editor) exists(ref spec.Ref) bool { return e.get(ref).ID != "" }

func (e *editor) anyOf(kinds ...string) spec.Ref {
	return memory.RefTo(pick(e.dice, e.Objects(kinds...)...))
}

func (e *editor) set(ref spec.Ref, field string, value any) bool {
	return e.do(backends.Call{Action: backends.Update, Live: e.get(ref), Values: spec.Values{field: value}})
}

// edit makes one change of any sort.
func (e *editor) edit() {
	ref := e.anyOf(e.kinds...)
	if ref.ID == "" {
		e.create(pick(e.dice, e.kinds...))
		return
	}
	if e.addressed && e.oneIn(3) {
		e.tradeAddresses(ref)
		return
	}
	pick(e.dice, e.change, e.change, e.rename, e.swapNames, e.move, e.sinkUnderChild, e.resize, e.join, e.join, e.leave, e.leave,
		func(spec.Ref) { e.create(pick(e.dice, e.kinds...)) },
		func(ref spec.Ref) { e.create(ref.Kind) },
		func(ref spec.Ref) { e.remove(ref, nil) },
		e.succeed,
	)(ref)
}

func isSettable(field *spec.Field) bool {
	return !field.IsLink() && !field.Has(spec.ReadOnly|spec.CreateOnly) && field.Take == nil &&
		field.Type != spec.Children && field.Type != spec.Password && field.Name != "path"
}

func (e *editor) create(kind string) {
	values := spec.Values{}
	for _, field := range fieldsOf(kind, isSettable) {
		switch {
		case field.Name == spec.NameField, field.Has(spec.Required | spec.NeededToCreate):
		case field.Type == spec.Reference && !e.oneIn(4), (field.Type == spec.Parts || field.Enum != nil) && e.flip(), e.oneIn(4):
		default:
			values[field.Name] = field.Default
			continue
		}
		if !field.Has(spec.AfterLinks) {
			values[field.Name] = e.value(field)
		}
	}
	if kind == "Member" && e.flip() {
		if server := e.anyOf("VM"); server.ID != "" {
			values["server"], values["address"] = server, e.get(server).Values["address"]
		}
	}
	if kind == "VM" && e.addressed && e.anyOf("Network").ID != "" {
		e.slots++
		values["nics"] = []any{spec.Values{"slot": e.slots, "network": memory.RefTo(e.Objects("Network")[0]), "ip": pick(e.dice, addresses...), "model": "virtio"}}
	}
	if kind == "Port" {
		delete(values, "subnet")
	}
	if port := e.freePort(kind); port.ID != "" {
		values["nics"] = append(values.List("nics"), spec.Values{"slot": int64(0), "port": port, "model": "virtio"})
	}
	e.do(backends.Call{Action: backends.Create, Live: backends.Object{Kind: kind}, Values: values})
}

// freePort may choose a port for a new VM. It stays with that VM, since the two share their security groups.
func (e *editor) freePort(kind string) spec.Ref {
	if kind != "VM" || !slices.Contains(e.kinds, "Port") || e.flip() {
		return spec.Ref{}
	}
	if port := e.anyOf("Port"); len(e.users(port)) == 0 {
		return port
	}
	return spec.Ref{}
}

func (e *editor) value(field *spec.Field) any {
	switch field.Type {
	case spec.Int:
		return int64(1 + e.below(3))
	case spec.Bool:
		return !e.oneIn(4)
	case spec.Size:
		return spec.Bytes(1+e.below(3)) * spec.GiB
	case spec.Reference:
		if ref := e.anyOf(field.To...); ref.ID != "" && field.Name != "port" {
			return ref
		}
		return nil
	case spec.Record:
		return e.record(field)
	case spec.Map:
		return spec.Values{pick(e.dice, "x", "y"): pick(e.dice, "1", "2")}
	case spec.List:
		return pick(e.dice, []any{"x"}, []any{"x", "y"}, []any{"y", "z", "x"})
	case spec.Parts:
		return []any{e.part(field)}
	}
	if field.Name == "ip" {
		return pick(e.dice, addresses...)
	}
	if field.Name == "powerState" && e.flip() {
		return "running"
	}
	if field.Enum != nil {
		return pick(e.dice, field.Enum...)
	}
	return pick(e.dice, "a", "b", "c", "d", "e")
}

func (e *editor) record(field *spec.Field) spec.Values {
	record := spec.Values{}
	for i := range field.Fields {
		inner := &field.Fields[i]
		if inner.Default != nil || inner.Has(spec.Required|spec.NeededToCreate) || !e.oneIn(4) {
			if value := e.value(inner); value != nil {
				record[inner.Name] = value
			}
		}
	}
	return record
}

// part never uses a slot again, so that removing one part and adding another does not read as a change.
func (e *editor) part(field *spec.Field) any {
	if field.Fields == nil {
		return pick(e.dice, "x", "y", "z")
	}
	part := e.record(field)
	if field.Key != nil {
		e.slots++
		part["slot"] = e.slots
	}
	return part
}

func (e *editor) change(ref spec.Ref) {
	if field := pick(e.dice, fieldsOf(ref.Kind, isSettable)...); field.Name != "subnet" {
		e.changeField(ref, field)
	}
}

func (e *editor) changeField(ref spec.Ref, field *spec.Field) {
	switch {
	case field.Type == spec.Parts:
		e.changePart(ref, field)
	case field.Type == spec.Map && e.flip():
		e.set(ref, field.Name, spec.Values{pick(e.dice, "x", "y"): nil})
	case (field.Has(spec.Nullable) || field.Name == "note") && e.oneIn(4):
		e.set(ref, field.Name, nil)
	default:
		if value := e.value(field); value != nil {
			e.set(ref, field.Name, value)
		}
	}
}

func (e *editor) changePart(ref spec.Ref, field *spec.Field) {
	change := backends.PartChange{Before: pick(e.dice, e.get(ref).Values.List(field.Name)...)}
	before, _ := change.Before.(spec.Values)
	switch {
	case change.Before == nil || e.oneIn(3) || before.Ref("port").ID != "":
		change = backends.PartChange{After: e.part(field)}
	case field.Key != nil && e.flip():
		after := e.record(field)
		for name, value := range before {
			if name == "slot" || !after.Has(name) {
				after[name] = value
			}
		}
		change.After = after
	}
	e.do(backends.Call{Action: backends.Update, Live: e.get(ref), Parts: map[string][]backends.PartChange{field.Name: {change}}})
}

// resize makes a change that may need a restart.
func (e *editor) resize(ref spec.Ref) {
	if vm := e.anyOf("VM"); vm.ID != "" {
		e.set(vm, "cpus", int64(1+e.below(3)))
	} else {
		e.move(ref)
	}
}

func (e *editor) rename(ref spec.Ref) { e.set(ref, spec.NameField, e.value(&spec.Field{})) }

// swapNames has two objects trade their names, and with them their places in a tree.
func (e *editor) swapNames(ref spec.Ref) {
	other := e.anyOf(ref.Kind)
	place := func(of spec.Ref) spec.Values {
		values := spec.Values{spec.NameField: e.get(of).Values[spec.NameField]}
		if parent := worldSchema.Kind(of.Kind).Parent; parent != "" && !memory.Equal(e.get(ref).Values[parent], e.get(other).Values[parent]) {
			values[parent] = e.get(of).Values[parent]
		}
		return values
	}
	mine, theirs := place(ref), place(other)
	e.atomically(func() bool {
		return e.set(ref, spec.NameField, "aside") &&
			e.do(backends.Call{Action: backends.Update, Live: e.get(other), Values: mine}) &&
			e.do(backends.Call{Action: backends.Update, Live: e.get(ref), Values: theirs})
	})
}

// tradeAddresses has one VM take another's address, and that one the first's or any other.
func (e *editor) tradeAddresses(ref spec.Ref) {
	var vms []spec.Ref
	var nics []spec.Values
	for _, vm := range shuffled(e.dice, e.Objects("VM")) {
		if all := vm.Values.Records("nics"); len(all) > 0 && all[0]["ip"] != nil {
			vms, nics = append(vms, memory.RefTo(vm)), append(nics, all[0])
		}
	}
	if len(vms) < 2 {
		e.swapNames(ref)
		return
	}
	give := func(i int, ip any) bool {
		before := e.get(vms[i]).Values.Records("nics")[0]
		after := maps.Clone(before)
		after["ip"] = ip
		return e.do(backends.Call{Action: backends.Update, Live: e.get(vms[i]), Parts: map[string][]backends.PartChange{"nics": {{Before: before, After: after}}}})
	}
	e.atomically(func() bool {
		return give(0, "aside") && give(1, nics[0]["ip"]) && give(0, pick(e.dice, nics[1]["ip"], nics[1]["ip"], any(pick(e.dice, addresses...))))
	})
}

// atomically undoes the changes unless they report success.
func (e *editor) atomically(changes func() bool) {
	if saved := e.Fork(); !changes() {
		e.Platform = saved
	}
}

func (e *editor) move(ref spec.Ref) {
	refers := func(field *spec.Field) bool {
		return isSettable(field) && field.Name != "subnet" && (field.To != nil || field.Type == spec.Parts && field.Fields != nil)
	}
	if field := pick(e.dice, fieldsOf(ref.Kind, refers)...); field != nil {
		e.changeField(ref, field)
	}
}

func (e *editor) sinkUnderChild(ref spec.Ref) {
	child := e.anyOf("Folder")
	parent := e.get(child).Values.Ref("parent")
	if parent.ID == "" {
		e.join(ref)
		return
	}
	e.set(child, "parent", e.get(parent).Values["parent"])
	e.set(parent, "parent", child)
}

// succeed deletes an object and gives its name to another.
func (e *editor) succeed(ref spec.Ref) {
	name := e.get(ref).Values[spec.NameField]
	if e.remove(ref, nil) {
		e.set(e.anyOf(ref.Kind), spec.NameField, name)
	}
}

func (e *editor) join(ref spec.Ref) {
	if field := pick(e.dice, fieldsOf(ref.Kind, (*spec.Field).IsLink)...); field != nil {
		e.joinBy(ref, field)
	}
}

func (e *editor) joinBy(ref spec.Ref, field *spec.Field) {
	call := backends.Call{Action: backends.Link, Live: e.get(ref), Field: field.Name, Other: e.anyOf(field.To...)}
	if field.Mirror != "" {
		call.Live, call.Field, call.Other = e.get(call.Other), field.Mirror, ref
	}
	e.do(call)
}

// leave ends a membership, and may give its member another group instead.
func (e *editor) leave(ref spec.Ref) {
	t := pick(e.dice, worldOf(e.Platform).ties...)
	if t.field == nil {
		e.change(ref)
	} else if e.untie(t) && e.flip() {
		e.rejoin(t)
	}
}

// rejoin puts a member in some group of the same sort.
func (e *editor) rejoin(t tie) {
	t.group = e.anyOf(t.group.Kind)
	e.do(backends.Call{Action: backends.Link, Live: e.get(t.writer()), Field: t.field.Name, Other: t.opposite(t.writer())})
}

func (e *editor) untie(t tie) bool {
	if t.field.Name == "subnets" && len(e.get(t.group).Values.List("subnets")) == 1 {
		e.Change(t.group, func(router *backends.Object) { delete(router.Values, "routes") })
	}
	return e.do(backends.Call{Action: backends.Unlink, Live: e.get(t.writer()), Field: t.field.Name, Other: t.opposite(t.writer())})
}

// users returns the other objects that refer to one, each with the field.
func (e *editor) users(target spec.Ref) []tie {
	var users []tie
	for _, object := range e.Objects() {
		for _, field := range fieldsOf(object.Kind, isSettable) {
			if ref := memory.RefTo(object); ref != target && slices.Contains(memory.Refs(object.Values[field.Name]), target) {
				users = append(users, tie{field, ref, target})
			}
		}
	}
	return users
}

// remove deletes an object, after moving or deleting what stands in the way.
func (e *editor) remove(ref spec.Ref, removing []spec.Ref) bool {
	removing = append(removing, ref)
	for _, use := range e.users(ref) {
		switch {
		case slices.Contains(removing, use.member) || !e.exists(use.member):
		case use.field.Has(spec.Immutable) || e.flip():
			e.remove(use.member, removing)
		default:
			e.changeField(use.member, use.field)
		}
	}
	for _, t := range worldOf(e.Platform).ties {
		if t.group == ref && !e.untie(t) {
			e.rejoin(t)
		} else if t.member == ref && t.field.Has(spec.UnlinkFirst) {
			e.untie(t)
		}
	}
	return e.do(backends.Call{Action: backends.Delete, Live: e.get(ref)})
}

// replace puts a new object in the place of one, and of each that cannot come to refer to another.
// It notes in replaced which new object stands for which old one.
func (e *editor) replace(old spec.Ref, replaced map[spec.Ref]spec.Ref) {
	object := e.get(old)
	e.Remove(old)
	object.ID, object.Marker = "", ""
	delete(object.Values.Record("extra"), "platform.made")
	if len(object.Values.Record("extra")) == 0 {
		delete(object.Values, "extra")
	}
	successor := e.Put(object)
	replaced[successor] = old
	if old.Kind == "VM" {
		e.Set(successor, "address", "address-"+successor.ID)
	}
	var dependants []spec.Ref
	for _, user := range e.Objects() {
		for _, field := range fieldsOf(user.Kind, func(field *spec.Field) bool { return slices.Contains(memory.Refs(user.Values[field.Name]), old) }) {
			e.Set(memory.RefTo(user), field.Name, repointed(user.Values[field.Name], old, successor))
			if field.Take != nil {
				e.Set(memory.RefTo(user), field.Take.Into, "address-"+successor.ID)
			}
			if field.Has(spec.Immutable) || field.Take != nil {
				dependants = append(dependants, memory.RefTo(user))
			}
		}
	}
	for _, dependant := range dependants {
		if e.exists(dependant) {
			e.replace(dependant, replaced)
		}
	}
}

func repointed(value any, old, successor spec.Ref) any {
	switch v := value.(type) {
	case []any:
		for i := range v {
			v[i] = repointed(v[i], old, successor)
		}
	case spec.Values:
		for name := range v {
			v[name] = repointed(v[name], old, successor)
		}
	case spec.Ref:
		if v == old {
			return successor
		}
	}
	return value
}
