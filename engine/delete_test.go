package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

func TestAFolderGoesOnlyAfterItsVMHasMovedOut(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "Folder old", "VM web {folder: old}"), plainly)
	moved := manifest("ours", "Folder new", "VM web {folder: new}")

	p := harnessOn(t, h.Fork()).expectSteps(moved, plainly, "create Folder/new", "update VM/web")
	h.expectWarnings(p, "renamedFrom: old")
	if len(p.Orphans) != 1 || p.Orphans[0].Name != "old" {
		t.Errorf("orphans: %v", p.Orphans)
	}
	h.expectRefusal(manifest("ours", "VM web"), pruning, "Folder/old", "VM/web")
	h.expectRefusal(manifest("ours", "Folder new", "VM web {folder: new}", "VM db {folder: old}"), pruning, "Folder/old", "VM/db")
	guest := h.Add("VM", "guest", spec.Values{"folder": h.ref("Folder", "old")})
	h.expectRefusal(moved, pruning, "Folder/old", "VM/guest")
	h.Remove(guest)
	h.expectSteps(moved, pruning, "create Folder/new", "update VM/web", "delete Folder/old")
}

func TestPruneGuards(t *testing.T) {
	h := newHarness(t)
	lines := []string{"Folder keep"}
	for i := range 11 {
		lines = append(lines, fmt.Sprintf("Folder f%d", i))
	}
	h.mustApply(manifest("ours", lines...), plainly)
	h.mustApply(manifest("ours", "VM db,protect:true"), plainly)
	clone := h.object("VM", "db")
	clone.ID, clone.Values["name"] = "clone", "db-clone"
	h.Put(clone)
	keep := manifest("ours", "Folder keep")
	h.expectRefusal(manifest("ours"), pruning, "no document but the Inventory")
	h.expectRefusal(manifest("", "Folder keep"), pruning, "needs an Inventory")
	h.expectRefusal(keep, engine.Options{Prune: true, Selector: "a=b"}, "cannot be combined")
	h.expectRefusal(keep, engine.Options{Prune: true, Targets: h.patterns("Folder/keep")}, "cannot be combined")
	for _, limit := range []int{0, 10} {
		h.applyOptions.Consent.MaxDelete = limit
		h.expectRefusal(keep, pruning, "--max-delete 11")
	}
	h.applyOptions.Consent.MaxDelete = 11
	if h.mustApply(keep, pruning); len(h.Objects("Folder")) != 1 {
		t.Errorf("%d folders are left", len(h.Objects("Folder")))
	}
}

func TestProtectOutlivesItsDocument(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "Folder keep", "VM db,protect:true"), plainly)
	h.expectSteps(manifest("ours", "Folder keep", "VM db"), plainly)
	gone := manifest("ours", "Folder keep")
	if p := h.expectSteps(gone, pruning); len(p.Orphans) != 1 || !p.Orphans[0].Protected {
		t.Errorf("orphans: %v", p.Orphans)
	}
	h.expectRefusal(gone, engine.Options{Mode: engine.DeleteMode, Only: h.patterns("VM/db")}, "is protected")
	h.expectRefusal(manifest("ours", "VM db"), engine.Options{Replace: h.patterns("VM/db")}, "is protected")
	h.expectSteps(manifest("ours", "Folder keep", "VM db,protect:false"), plainly, "update VM/db")
	h.expectSteps(gone, pruning, "delete VM/db")
}

func TestDeleteTakesOnlyWhatItIsAskedFor(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "VM a", "VM b", "VM orphan"), plainly)
	text := manifest("ours", "VM a", "VM b", "Cluster default")
	only := func(name string) engine.Options {
		return engine.Options{Mode: engine.DeleteMode, Unowned: true, Only: h.patterns(name)}
	}
	h.Add("VM", "stray", nil)
	h.expectRefusal(text, only("VM/stray"), "matches nothing")
	h.expectRefusal(text, only("Cluster/default"), "built in")
	h.expectSteps(text, only("VM/a"), "delete VM/a")
	h.expectSteps(text, deleting, "delete VM/b")
	h.expectSteps(text, only("VM/orphan"), "delete VM/orphan")
	h.expectSteps(text, deleting)
}

func TestDeletingAGroupShowsEachUnlink(t *testing.T) {
	h := newHarness(t)
	h.Add("Host", "stray", spec.Values{"cluster": h.ref("Cluster", "default")})
	text := manifest("ours", "Cluster c {hosts: [stray, h]}", "Host h")
	h.mustApply(text, plainly)
	h.expectSteps(text, deleting, "unlink Host/stray from Cluster/c", "delete Host/h", "delete Cluster/c")
}

func TestARenameInThePlanAddsNoLoss(t *testing.T) {
	for name, want := range map[string]string{"new": "", "other": "it has gained a file on other"} {
		h := newHarness(t)
		h.mustApply(manifest("ours", "Folder f {name: old}", "VM web"), plainly)
		h.OnRead = func(_ context.Context, _ []backends.Selection, proceed func() ([]backends.Object, error)) ([]backends.Object, error) {
			objects, err := proceed()
			for i := range objects {
				if objects[i].Kind == "VM" {
					objects[i].Losses = []string{"a file on " + strings.Replace(h.Objects("Folder")[0].Values.Text("name"), "new", name, 1)}
				}
			}
			return objects, err
		}
		_, err := h.apply(manifest("ours", "Folder f {name: new}"), pruning)
		if want != "" {
			h.expectError(err, want)
		} else if err != nil || len(h.Objects("VM")) > 0 {
			t.Errorf("the VM was not deleted: %v", err)
		}
	}
}

func TestADeleteLooksAgainJustBeforeItsCall(t *testing.T) {
	for want, interfere := range map[string]func(h *harness){
		"VM/guest": func(h *harness) { h.Add("VM", "guest", spec.Values{"folder": h.ref("Folder", "f")}) },
		"has gained": func(h *harness) {
			h.Set(h.ref("VM", "web"), "disks", []any{spec.Values{"slot": int64(5), "size": spec.GiB}})
		},
		"marker has changed": func(h *harness) { h.mark("VM", "web", "theirs") },
		"is locked": func(h *harness) {
			h.Change(h.ref("VM", "web"), func(o *backends.Object) { o.Undeletable = "it is locked" })
		},
	} {
		t.Run(want, func(t *testing.T) {
			h := newHarness(t)
			text := manifest("ours", "Folder f", "VM web {folder: f}")
			h.mustApply(text, plainly)
			h.TakeCalls()
			_, err := h.apply(text, deleting, func(*engine.Plan) { interfere(h) })
			h.expectError(err, want)
			if want == "VM/guest" {
				h.expectCalls("delete VM web")
			} else {
				h.expectCalls()
			}
		})
	}
}

func TestReplace(t *testing.T) {
	h := newHarness(t)
	files := func(firmware string) string {
		return manifest("ours", "SecurityGroup sg", "VM web {firmware: "+firmware+", securityGroups: [sg]}")
	}
	h.mustApply(files("bios"), plainly)
	old := h.ref("VM", "web")
	h.expectRefusal(files("efi"), plainly, "firmware cannot change in place (bios to efi)", "--replace VM/web")
	replace := engine.Options{Replace: h.patterns("VM/web")}
	h.expectRefusal(manifest("ours", "VM web,id:'"+old.ID+"'"), replace, "pins this object")
	h.expectRefusal(manifest("theirs", "VM web"), replace, "belongs to inventory ours")
	h.expectRefusal(files("efi"), engine.Options{Replace: h.patterns("VM/wbe")}, "matches nothing")

	interrupted := harnessOn(t, h.Fork())
	interrupted.killAt(files("efi"), replace, func(call backends.Call) bool { return call.Action == backends.Create })
	interrupted.expectSteps(files("efi"), pruning, "create VM/web", "link VM/web to SecurityGroup/sg", "delete VM/retired-"+old.ID)

	p := h.expectSteps(files("efi"), replace, "update VM/web", "create VM/web", "link VM/web to SecurityGroup/sg", "delete VM/web")
	if last := p.Operations[3]; last.LiveID != old.ID || last.Effect != spec.DataLoss || h.ref("VM", "web") == old {
		t.Errorf("the last operation was %+v", last)
	}
	h.mark("VM", "web", "")
	h.expectRefusal(files("bios"), replace, "is unowned")
}

func TestReplaceRepointsDependants(t *testing.T) {
	h := newHarness(t)
	text := manifest("ours", "Network net", "VM web {nics: [{slot: 0, network: net}]}")
	h.mustApply(text, plainly)
	h.expectSteps(text, engine.Options{Replace: h.patterns("Network/net")}, "update Network/net", "create Network/net", "update VM/web", "delete Network/net")
	if got := h.object("VM", "web").Values.Records("nics")[0].Ref("network"); got != h.ref("Network", "net") {
		t.Errorf("the NIC is on %v", got)
	}
}

func TestACycleThatCannotBeBrokenIsPrinted(t *testing.T) {
	h := newHarness(t)
	text := manifest("ours", "Network net", "Subnet sub {network: net, cidr: 10.0.0.0/24}", "Port p {network: net, subnet: sub}")
	h.mustApply(text, plainly)
	h.expectRefusal(text, engine.Options{Replace: h.patterns("Subnet/sub")}, "in a circle", "create Subnet/sub", "delete Subnet/sub", "update Port/p")
}

func TestTargetsKeepTheirDependencies(t *testing.T) {
	text := manifest("ours", "Folder app", "Folder other", "VM web,labels:{tier:front} {folder: app}", "VM db,labels:{tier:back}")
	web := []string{"create Folder/app", "create VM/web"}
	h := newHarness(t)
	for _, c := range []struct {
		options engine.Options
		want    []string
	}{
		{engine.Options{Targets: h.patterns("vms/w*")}, web},
		{engine.Options{Selector: "tier=front"}, web},
		{engine.Options{Selector: "tier, tier notin (back, middle)"}, web},
		{engine.Options{Selector: "!tier"}, []string{"create Folder/app", "create Folder/other"}},
		{engine.Options{Selector: "tier!=front", Targets: h.patterns("VM")}, []string{"create VM/db"}},
	} {
		if got := steps(h.mustPlan(text, c.options)); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q, want %q", c.options, got, c.want)
		}
	}
	h.expectRefusal(text, engine.Options{Selector: "a b"}, "-l: cannot read")
	h.expectRefusal(text, engine.Options{Targets: h.patterns("VM/wbe")}, "matches nothing")
}
