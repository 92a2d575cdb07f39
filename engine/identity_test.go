package engine_test

import (
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

var (
	pruning  = engine.Options{Prune: true}
	adopting = engine.Options{Adopt: true}
	deleting = engine.Options{Mode: engine.DeleteMode}
)

func TestRenamesKeepTheObject(t *testing.T) {
	for name, c := range map[string]struct {
		line  string
		calls []string
	}{
		"a new name":               {"Folder app {name: shop}", []string{"update Folder app"}},
		"a new key, the same name": {"Folder shop {name: app}", []string{"mark Folder app"}},
		"a new key and name":       {"Folder shop,renamedFrom:app", []string{"update Folder app", "mark Folder shop"}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.mustApply(manifest("ours", "Folder app", "VM web {folder: app}"), plainly)
			folder := h.ref("Folder", "app")
			h.TakeCalls()
			key := strings.FieldsFunc(c.line, func(r rune) bool { return r == ' ' || r == ',' })[1]
			h.expectSteps(manifest("ours", c.line, "VM web {folder: "+key+"}"), pruning, "update Folder/"+key)
			h.expectCalls(c.calls...)
			if _, kept := h.Get(folder); !kept {
				t.Error("the folder has a new ID")
			}
		})
	}
}

func TestARenameOntoATakenNameFails(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "Folder app"), plainly)
	h.Add("Folder", "shop", nil)
	h.expectRefusal(manifest("ours", "Folder shop,renamedFrom:app"), plainly, "already has that name")
}

func TestNamesAreMatchedExactlyWithinTheirScope(t *testing.T) {
	h := newHarness(t)
	h.Add("Folder", "app", nil)
	other := h.Add("Folder", "app2", nil)
	h.Add("Folder", "nested", spec.Values{"parent": other})
	web := h.Add("VM", "web", spec.Values{"folder": other})

	text := manifest("ours", "VM web {folder: app}", "Folder nested")
	h.expectSteps(text, engine.Options{Mode: engine.DeleteMode, Unowned: true})
	p := h.expectSteps(text, plainly, "create Folder/nested", "create VM/web")
	h.expectWarnings(p, "/app2/nested", `set metadata.id to "`+web.ID+`"`)
	h.expectRefusal(manifest("", "VM web"), plainly, "2 live objects match", "id:"+web.ID, "state folder")
	h.expectRefusal(manifest("", "VM db {folder: nested}"), plainly, "could be", "/app2/nested")
	h.expectRefusal(manifest("", "VM db {folder: app22}"), plainly, "test.yaml:1:", `did you mean "app2"`)
	h.expectSteps(manifest("", "VM db {folder: app2/nested}"), plainly, "create VM/db")
}

func TestPins(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "VM web"), plainly)
	web, stray := h.ref("VM", "web"), h.Add("VM", "stray", nil)
	h.expectRefusal(manifest("ours", "VM db,id:'99'"), plainly, "no VM with id 99")
	h.expectRefusal(manifest("ours", "VM db,id:'"+web.ID+"'"), plainly, "is marked as VM/web")
	h.expectRefusal(manifest("ours", "VM web,id:'"+stray.ID+"'"), plainly, "the marker with this key is on id:"+web.ID)
	if p := h.expectSteps(manifest("ours", "VM web", "VM db,id:'"+stray.ID+"'"), plainly, "update VM/db"); !p.Operations[0].Unowned {
		t.Error("the plan does not say that the object is unowned")
	}
}

func TestAdoptAndRelease(t *testing.T) {
	h := newHarness(t)
	h.Add("VM", "web", nil)
	ours, theirs := manifest("ours", "VM web {note: ours}"), manifest("theirs", "VM web {note: theirs}")
	h.expectWarnings(h.expectSteps(ours, deleting), "--unowned")
	h.expectRefusal(manifest("ours", "VM web,protect:true"), plainly, "--adopt")
	h.expectSteps(ours, adopting, "adopt VM/web", "update VM/web")

	h.expectRefusal(theirs, adopting, "belongs to inventory ours", "release")
	h.expectWarnings(h.expectSteps(theirs, engine.Options{Mode: engine.DeleteMode, Unowned: true}), "belongs to inventory ours")
	h.expectSteps(ours, engine.Options{Mode: engine.ReleaseMode}, "release VM/web")
	h.expectSteps(theirs, adopting, "adopt VM/web", "update VM/web")
}

func TestNoMarkerWithoutAnInventory(t *testing.T) {
	h := newHarness(t)
	h.expectSteps(manifest("", "VM web"), plainly, "create VM/web")
	if marker := h.object("VM", "web").Marker; marker != "" {
		t.Errorf("it has the marker %s", marker)
	}
}

func TestAKeyTooLongForItsMarkerIsRefused(t *testing.T) {
	newHarness(t).expectRefusal(manifest("ours", "VM "+strings.Repeat("x", 220)), plainly, "too long", "test.yaml:2:")
}

func TestCopiesAreNeverTakenForTheirSource(t *testing.T) {
	h := newHarness(t)
	text := manifest("ours", "VM web", "Folder keep")
	h.mustApply(text, plainly)
	source := h.object("VM", "web")
	clone := source
	clone.ID = "clone"
	h.Put(clone)

	if p := h.expectSteps(text, pruning); len(p.Copies) != 1 || p.Copies[0].LiveID != "clone" {
		t.Errorf("copies: %v", p.Copies)
	}
	h.Remove(spec.Ref{Kind: "VM", ID: source.ID})
	h.expectSteps(manifest("ours", "Folder keep"), pruning)
	h.expectSteps(manifest("ours", "VM web"), engine.Options{Mode: engine.DeleteMode, Unowned: true})
	h.expectRefusal(text, adopting, "is a copy", `metadata.id to "clone"`, "--adopt")
	h.expectSteps(manifest("ours", "VM web,id:clone", "Folder keep"), adopting, "adopt VM/web")
	h.expectSteps(text, pruning)
}

func TestAnInterruptedCreateIsCompletedAndNeverPruned(t *testing.T) {
	h := newHarness(t)
	h.Put(backends.Object{Kind: "VM", Marker: "invctl:1:ours:VM:web:::", Values: spec.Values{"name": "web", "powerState": "stopped"}})
	h.expectWarnings(h.expectSteps(manifest("ours", "Folder keep"), pruning, "create Folder/keep"), "interrupted")
	h.expectSteps(manifest("ours", "Folder keep", "VM web {powerState: running}, ownership: {powerState: initial}"), plainly, "update VM/web")
	if vm := h.object("VM", "web"); vm.Values.Text("powerState") != "running" || !strings.HasSuffix(vm.Marker, ":"+vm.ID) {
		t.Errorf("the VM is now %+v", vm)
	}
}

func TestADuplicateIsReportedWithAWayOut(t *testing.T) {
	h := newHarness(t)
	for _, id := range []string{"a", "b"} {
		h.Put(backends.Object{Kind: "Network", ID: id, Marker: "invctl:1:ours:Network:net:::" + id, Values: spec.Values{"name": "net"}})
	}
	h.expectRefusal(manifest("ours", "Network net"), pruning, "id:a", "id:b", "Set metadata.id")
	if p := h.expectSteps(manifest("ours", "Network net,id:b"), pruning, "delete Network/net"); p.Operations[0].LiveID != "a" {
		t.Errorf("it deleted %s", p.Operations[0].LiveID)
	}
}

func TestTwoSitesThatOverlapAreRefused(t *testing.T) {
	h := newHarness(t)
	h.expectRefusal("{apiVersion: invctl/v1, kind: Inventory, metadata: {name: ours}, spec: {sites: {a: {backend: memory, url: x}, b: {backend: memory, url: x}}}}",
		plainly, "sites a and b are both x")
	if h.Logins() != 0 {
		t.Errorf("%d logins are still open", h.Logins())
	}
}

func TestOneServerUnderTwoAddressesDoesNotPruneItself(t *testing.T) {
	h := newHarness(t)
	text := "- {apiVersion: invctl/v1, kind: Inventory, metadata: {name: ours}, spec: {sites: {a: {backend: memory, url: x}, b: {backend: memory, url: y}}}}\n" +
		manifest("", "VM web,site:a", "VM db,site:b")
	h.mustApply(text, plainly)
	h.expectRefusal(text, pruning, "site b would delete this object", "site a would delete this object", "look like one server")
}
