package engine_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// recorded applies, and returns the undo file.
func (h *harness) recorded(t *testing.T, text string, options engine.Options) string {
	path := filepath.Join(t.TempDir(), "undo.json")
	files, _ := h.load(text)
	if _, err := h.apply(text, options, func(p *engine.Plan) { h.record(path, files, p) }); err != nil {
		t.Fatal(err)
	}
	h.applyOptions.OnEvent = nil
	return path
}

func (h *harness) mustUndo(path, recordAs string) *engine.Plan {
	h.t.Helper()
	p, err := h.undo(path, recordAs)
	if err != nil {
		h.t.Fatalf("undo: %v", err)
	}
	return p
}

var (
	beforeRun = manifest("ours", "Network lan", "Category c", "Tag t {category: c}", "Folder old",
		"VM web {folder: old, cpus: 1, tags: [], nics: [], extra: {a: b}, disks: [{slot: 0, size: 1GiB}]}")
	afterRun = manifest("ours", "Network lan", "Category c", "Tag t {category: c}", "Folder new",
		"VM web {folder: new, cpus: 2, tags: [t], nics: [{slot: 0, network: lan}], extra: {a: c, token: {env: TOKEN}}, disks: [{slot: 0, size: 2GiB}]}")
)

func afterARecordedRun(t *testing.T) (*harness, string) {
	h := newHarness(t)
	h.env["TOKEN"], h.applyOptions.Parallelism = "canary", 1 // one at a time, so that the IDs are those of the sample
	h.mustApply(beforeRun, plainly)
	return h, h.recorded(t, afterRun, engine.Options{Prune: true})
}

func TestUndoAndTheUndoOfThat(t *testing.T) {
	for _, sample := range []string{"", "testdata/undo-v1.json"} {
		h, path := afterARecordedRun(t)
		if data, _ := os.ReadFile(path); strings.Contains(string(data), "canary") {
			t.Errorf("the secret is in\n%s", data)
		}
		if sample != "" {
			path = sample
		}
		again := filepath.Join(t.TempDir(), "again.json")
		h.expectWarnings(h.mustUndo(path, again), "it was deleted, and is made anew", "disks[0] cannot come back")
		h.expectWarnings(h.mustPlanEmpty(strings.Replace(beforeRun, "1GiB", "2GiB", 1), engine.Options{Prune: true}))

		h.expectWarnings(h.mustUndo(again, ""), "it was deleted, and is made anew", "extra[token] cannot come back")
		if p := h.mustPlan(afterRun, engine.Options{Prune: true}); len(p.Operations) != 1 || len(p.Operations[0].Changes) != 1 {
			t.Errorf("more than the secret is missing:\n%s", describe(p))
		}
	}
}

func TestUndoRefusesAnObjectThatHasChangedSince(t *testing.T) {
	for want, edit := range map[string]func(h *harness){
		"VM/web on memory cannot be undone: cpus has changed since":     func(h *harness) { h.Set(h.ref("VM", "web"), "cpus", int64(8)) },
		"Folder/new on memory cannot be undone: name has changed since": func(h *harness) { h.Set(h.ref("Folder", "new"), "name", "other") },
		"VM/web on memory cannot be undone: it has been deleted since":  func(h *harness) { h.Remove(h.ref("VM", "web")) },
		"VM/theirs": func(h *harness) { h.Add("VM", "theirs", spec.Values{"folder": h.ref("Folder", "new")}) },
	} {
		h, path := afterARecordedRun(t)
		edit(h)
		h.TakeCalls()
		_, err := h.undo(path, "")
		if h.expectError(err, want); len(h.TakeCalls()) > 0 {
			t.Errorf("%s: it wrote", want)
		}
	}
}

func TestUndoSparesAnObjectThatWasReleasedSince(t *testing.T) {
	h := newHarness(t)
	path := h.recorded(t, manifest("ours", "Network lan", "Folder apps", "VM web {folder: apps}"), plainly)
	h.Change(h.ref("VM", "web"), func(object *backends.Object) { object.Marker = "" })
	h.expectWarnings(h.mustUndo(path, ""), "it stays, since it has been released", "it stays, since VM/web needs it")
	if vms, networks := len(h.Objects("VM")), len(h.Objects("Network")); vms != 1 || networks != 0 {
		t.Errorf("%d VMs and %d networks are left, want only the VM", vms, networks)
	}
}

func TestUndoSparesAReleasedObjectWhoseCreateFailed(t *testing.T) {
	h, path := newHarness(t), filepath.Join(t.TempDir(), "undo.json")
	text := manifest("ours", "VM web")
	files, _ := h.load(text)
	if _, err := h.apply(text, plainly, func(p *engine.Plan) {
		h.record(path, files, p)
		note := h.applyOptions.OnEvent
		h.applyOptions.OnEvent = func(event engine.Event) {
			if event.Status == engine.Done {
				event.Status = engine.Failed // as when its guest is late
			}
			note(event)
		}
	}); err != nil {
		t.Fatal(err)
	}
	h.Change(h.ref("VM", "web"), func(object *backends.Object) { object.Marker = "" })
	h.expectWarnings(h.mustUndo(path, ""), "it stays, since it has been released")
	h.mustPlanEmpty(text, plainly)
}

func TestAnObjectThatAnUndoSparesKeepsItsLinks(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "SecurityGroup old"), plainly)
	text := manifest("ours", "SecurityGroup old", "SecurityGroup new", "VM web {securityGroups: [old, new]}")
	path := h.recorded(t, text, plainly)
	h.Change(h.ref("VM", "web"), func(object *backends.Object) { object.Marker = "" })
	h.expectWarnings(h.mustUndo(path, ""), "it stays, since it has been released", "it stays, since VM/web needs it")
	h.mustPlanEmpty(text, plainly)
}

func TestUndoEndsATemporaryName(t *testing.T) {
	h := newHarness(t)
	before := manifest("ours", "Folder outer {name: a}", "Folder inner {name: a, parent: outer}")
	h.mustApply(before, plainly)
	h.mustUndo(h.recorded(t, manifest("ours", "Folder outer {name: b, parent: inner}", "Folder inner {name: a, parent: null}"), plainly), "")
	h.mustPlanEmpty(before, plainly)
}

func TestUndoAsksForTheAddressThatAMovedNICHad(t *testing.T) {
	h := newHarness(t)
	with := func(a, b string) string {
		return manifest("ours", "Network old", "Network new", "VM a {nics: [{slot: 0, "+a+"}]}", "VM b {nics: [{slot: 0, network: old, ip: "+b+"}]}")
	}
	h.mustApply(with("network: old, ip: x", "y"), plainly)
	path := h.recorded(t, with("network: new, ip: x", "x"), plainly)
	if p := h.mustUndo(path, ""); len(p.Operations) != 2 || p.Operations[0].Name != "b" || len(p.Operations[1].DependsOn) != 1 {
		t.Errorf("a does not wait for b to free the address:\n%s", describe(p))
	}
	h.mustPlanEmpty(with("network: old, ip: x", "y"), plainly)
}

func TestUndoSaysThatWhatItRemakesBecomesOwned(t *testing.T) {
	h := newHarness(t)
	pool := func(rest string) string { return manifest("ours", "Balancer lb", "Pool web {balancer: lb}"+rest) }
	h.mustApply(pool(""), plainly)
	member := h.Add("Member", "", spec.Values{"pool": h.ref("Pool", "web"), "address": "a", "port": int64(1)})
	p := h.mustUndo(h.recorded(t, pool(", absent: {members: ['id:"+member.ID+"']}"), plainly), "")
	h.expectWarnings(p, "It was unowned, and will be this inventory's")
	if orphans := h.mustPlan(pool(""), plainly).Orphans; len(orphans) != 1 || orphans[0].Name != "id-"+member.ID {
		t.Errorf("got the orphans %v", orphans)
	}
}

func TestUndoOfAReplacement(t *testing.T) {
	text := manifest("ours", "Network lan", "VM web {powerState: running, nics: [{slot: 0, network: lan, ip: a}]}")
	for _, kept := range []bool{true, false} {
		h := newHarness(t)
		h.Partial = true // so that the old one must be asked for, although the new one has its key
		h.mustApply(text, plainly)
		old := h.ref("VM", "web")
		p := h.mustUndo(h.recorded(t, text, engine.Options{Replace: h.patterns("VM/web"), KeepReplaced: kept}), "")
		stays := slices.ContainsFunc(p.Warnings, func(w engine.Warning) bool {
			return strings.Contains(w.Message, "that it replaced (id "+old.ID+") has gone")
		})
		if (h.ref("VM", "web") == old) != kept || stays == kept || len(h.Objects("VM")) != 1 {
			t.Errorf("kept %v:\n%s", kept, describe(p))
		}
		h.mustPlanEmpty(text, engine.Options{Prune: true})
	}
}

func TestUndoWaitsForTheGuestAsTheRunDid(t *testing.T) {
	withGuests(t, func(t *testing.T, g *guests) {
		web := func(cpus string) string {
			return manifest("ours", "VM web {powerState: running, cpus: "+cpus+"}, waitFor: {address: 192.0.2.0/24}")
		}
		g.settle(web("2"))
		if p := g.mustUndo(g.recorded(t, web("1"), plainly), ""); len(p.Operations) != 1 || p.Operations[0].WaitFor != "an address in 192.0.2.0/24" {
			t.Errorf("got\n%s", describe(p))
		}
	})
}

func TestUndoBringsBackAFieldThatFollowedAnother(t *testing.T) {
	h := newHarness(t, func(schema *spec.Schema) { schema.Kind("VM").Field("note").Follows = "cpus" })
	before := manifest("ours", "VM web {cpus: 2, note: two}")
	h.mustApply(before, plainly)
	path := h.recorded(t, manifest("ours", "VM web {cpus: 1}"), plainly)
	h.Set(h.ref("VM", "web"), "note", "one") // as the platform would have
	h.expectWarnings(h.mustUndo(path, ""))
	h.mustPlanEmpty(before, plainly)
}

// refusing has the VM's check refuse one number of CPUs, in the name of a field.
func refusing(cpus int64, field string, active *bool) func(*spec.Schema) {
	return func(schema *spec.Schema) {
		schema.Kind("VM").Check = func(p spec.Proposal) []spec.FieldError {
			if *active && p.Changes("cpus") && p.Want.Int("cpus") == cpus {
				return []spec.FieldError{{Field: field, Message: "not now"}}
			}
			return nil
		}
	}
}

func TestUndoListsWhatThePlannerRefusesAndGoesOn(t *testing.T) {
	for field, c := range map[string]struct {
		left     string
		warnings []string
	}{
		"cpus":   {"VM web {cpus: 2, note: old}", []string{"cpus cannot come back: not now"}},
		"hotAdd": {"VM web {cpus: 2, note: new}", []string{"cpus cannot come back: hotAdd: not now", "note cannot come back"}},
	} {
		refuses := false
		h := newHarness(t, refusing(1, field, &refuses))
		before := manifest("ours", "VM web {cpus: 1, note: old}")
		h.mustApply(before, plainly)
		path := h.recorded(t, manifest("ours", "Folder new", "VM web {cpus: 2, note: new}"), plainly)
		refuses = true
		h.expectWarnings(h.mustUndo(path, ""), c.warnings...)
		h.mustPlanEmpty(manifest("ours", c.left), engine.Options{Prune: true})
		refuses = false
		h.expectWarnings(h.mustUndo(path, ""))
		h.mustPlanEmpty(before, plainly)
	}
}

func TestUndoKeepsTheSuccessorOfAnObjectThatCannotReturn(t *testing.T) {
	h := newHarness(t)
	text := manifest("ours", "VM web {powerState: running}")
	h.mustApply(text, plainly)
	path := h.recorded(t, text, engine.Options{Replace: h.patterns("VM/web"), KeepReplaced: true})
	h.Schema().Kind("VM").Check = func(spec.Proposal) []spec.FieldError {
		return []spec.FieldError{{Field: "powerState", Message: "no room"}}
	}
	_, err := h.undo(path, "")
	h.expectError(err, "no room")
	h.mustPlanEmpty(text, plainly)
}

func TestUndoListsWhatCannotBeMadeAgain(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "Network lan", "Network wan", "Subnet s {network: lan, cidr: a}", "Folder f"), plainly)
	path := h.recorded(t, manifest("ours", "Folder f"), engine.Options{Prune: true})
	h.Schema().Kind("Network").Check = func(p spec.Proposal) (refusals []spec.FieldError) {
		if p.Want[spec.NameField] == "lan" {
			refusals = append(refusals, spec.FieldError{Field: "mtu", Message: "too large"})
		}
		return refusals
	}
	h.expectWarnings(h.mustUndo(path, ""), "is made anew", "it was deleted, and cannot come back", "cannot come back: mtu: too large")
	h.mustPlanEmpty(manifest("ours", "Network wan", "Folder f"), engine.Options{Prune: true})
}

func TestUndoClearsOnlyWhatADocumentCan(t *testing.T) {
	h := newHarness(t, func(schema *spec.Schema) { schema.Kind("VM").Field("boot").Flags = spec.Nullable })
	h.mustApply(manifest("ours", "Group g", "User u", "VM web"), plainly)
	path := h.recorded(t, manifest("ours", "Group g", "User u {primaryGroup: g}", "VM web {boot: {delay: 1}}"), plainly)
	h.expectWarnings(h.mustUndo(path, ""), "primaryGroup cannot come back", "it stays in its Group")
	h.mustPlanEmpty(manifest("ours", "VM web {boot: null}"), plainly)
}

func TestUndoLeavesWhatHasTakenADeletedObjectsPlace(t *testing.T) {
	for _, inventory := range []string{"ours", ""} {
		h := newHarness(t)
		h.mustApply(manifest("ours", "Balancer b {note: old}", "Network lan", "Folder f"), plainly)
		path := h.recorded(t, manifest("ours", "Folder f"), engine.Options{Prune: true})
		later := manifest(inventory, "Balancer b {note: new}")
		h.mustApply(later, plainly)
		h.expectWarnings(h.mustUndo(path, ""), "is made anew", "has taken its place")
		h.mustPlanEmpty(later, plainly)
		h.mustPlanEmpty(manifest("ours", "Network lan", "Folder f"), plainly)
	}
}

func TestUndoDoesNotTakeANamesakeForADeletedObject(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "Network lan", "Folder f"), plainly)
	namesake := h.Add("Network", "lan", h.Objects("Network")[0].Values)
	p := h.mustUndo(h.recorded(t, manifest("ours", "Folder f"), engine.Options{Prune: true}), "")
	if h.expectWarnings(p, "cannot come back: another object has its name"); len(p.Operations) > 0 {
		t.Errorf("%v is changed:\n%s", namesake, describe(p))
	}
}
