package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/engine/internal/memory"
	"github.com/invctl/invctl/spec"
)

func vmAt(name, ip string, more ...string) string {
	return fmt.Sprintf("VM %s {%s}", name, strings.Join(append(more, "nics: [{slot: 0, network: lan, ip: "+ip+"}]"), ", "))
}

// withWeb has a running VM with a fixed address, on a platform that reports only what it is asked for.
func withWeb(t *testing.T) (*harness, engine.Options) {
	h := newHarness(t)
	h.Partial = true
	h.mustApply(manifest("ours", "Network lan", vmAt("web", "a", "powerState: running")), plainly)
	h.TakeCalls()
	return h, engine.Options{Replace: h.patterns("VM/web")}
}

// Case 73.
func TestAReplacedVMGivesUpItsAddressAndIsDeletedLast(t *testing.T) {
	h, replace := withWeb(t)
	h.applyOptions.Consent = engine.Consent{DataLoss: []string{"VM/web"}}
	p := h.expectSteps(manifest("ours", "Network lan", "Folder new", vmAt("web", "a", "folder: new")), replace,
		"create Folder/new", "update VM/web", "create VM/web", "delete VM/web")
	for _, shown := range []string{"(restart) after [1] retired, to be replaced; gives up the address a (network lan)", "powerState: running -> stopped", "nics[0]:"} {
		if !strings.Contains(describe(p), shown) {
			t.Errorf("the plan does not show %q:\n%s", shown, describe(p))
		}
	}
}

func TestAReplacedVMKeepsRunningIfItsAddressIsNotWanted(t *testing.T) {
	h, replace := withWeb(t)
	if p := h.mustApply(manifest("ours", "Network lan", vmAt("web", "b")), replace); p.Operations[0].Effect != spec.Live || len(p.Operations[0].Changes) != 2 {
		t.Errorf("got\n%s", describe(p))
	}
}

// Case 73.
func TestTheOldVMGetsEverythingBackIfTheNewOneCannotBeMade(t *testing.T) {
	for want, hook := range map[string]callHook{
		"create VM/web: broken; the old one (id 3) is as it was before": failWith(func(call backends.Call) error {
			return when(call.Action == backends.Create, errBroken)
		}),
		"update VM/web: broken; the old one (id 3) is as it was before": failWith(func(call backends.Call) error {
			return when(strings.Contains(call.Marker, "retired"), errBroken)
		}),
		"create VM/web: broken; the new one was deleted": func(_ context.Context, call backends.Call, proceed func() (string, error)) (string, error) {
			id, _ := proceed()
			return id, when(call.Action == backends.Create, errBroken)
		},
		"VM/web: broken; the new one was deleted": func(_ context.Context, call backends.Call, proceed func() (string, error)) (string, error) {
			_, _ = proceed()
			return "", when(call.Action == backends.Create, errBroken)
		},
	} {
		h, replace := withWeb(t)
		before := worldOf(h.Platform)
		h.OnCall = hook
		_, err := h.apply(manifest("ours", "Network lan", vmAt("web", "a")), replace)
		h.expectError(err, want)
		if wrong := differences(before, before, worldOf(h.Platform)); wrong != "" || h.object("VM", "web").Marker != before.byRef[h.ref("VM", "web")].Marker {
			t.Errorf("after %v:\n%s", err, wrong)
		}
	}
}

func TestAnInterruptBeforeTheCreateReinstatesTheOldVM(t *testing.T) {
	h, replace := withWeb(t)
	stop := make(chan struct{})
	h.applyOptions.Stop, h.applyOptions.OnEvent = stop, func(e engine.Event) {
		if e.Status == engine.Done {
			close(stop)
		}
	}
	text := manifest("ours", "Network lan", vmAt("web", "a", "powerState: running"))
	_, err := h.apply(text, replace)
	h.expectError(err, "not tried (interrupted); the old one (id 3) is as it was before")
	h.mustPlanEmpty(text, plainly)
}

func TestTheOldVMStaysRetiredWhileTheNewOneMayYetAppear(t *testing.T) {
	inFakeTime(t, func(t *testing.T, _ *harness) {
		h, replace := withWeb(t)
		h.OnCall = failWith(func(call backends.Call) error {
			return when(call.Action == backends.Create, &backends.UnknownOutcomeError{Err: errBroken})
		})
		text := manifest("ours", "Network lan", vmAt("web", "a"))
		_, err := h.apply(text, replace)
		h.expectError(err, "the old VM/web (id 3) is left retired, and without powerState running")
		h.OnCall = nil
		h.expectWarnings(h.expectSteps(text, plainly, "create VM/web"), "left powerState stopped where it was running. The object (id 3) is an orphan")
	})
}

func TestAnUnmarkedNamesakeIsNotDeletedAsAHalfMadeSuccessor(t *testing.T) {
	h, replace := withWeb(t)
	h.OnCall = func(_ context.Context, call backends.Call, proceed func() (string, error)) (string, error) {
		if call.Action == backends.Create {
			h.Add("VM", "web", nil)
		}
		return proceed()
	}
	_, err := h.apply(manifest("ours", "Network lan", vmAt("web", "a")), replace)
	h.expectError(err, "already has that name", "is left retired")
	if len(h.Objects("VM")) != 2 || h.object("VM", "web").Marker != "" {
		t.Errorf("the VMs are %v", h.Objects("VM"))
	}
}

func TestWhatCannotBeGivenUpIsDeletedFirstButAsLateAsItCan(t *testing.T) {
	h := newHarness(t, func(schema *spec.Schema) {
		schema.Kind("VM").Claims = []spec.Claim{{Name: "address", Field: "nics.ip", Within: []string{"network"}}}
	})
	h.mustApply(manifest("ours", "Network lan", vmAt("web", "a")), plainly)
	p := h.expectSteps(manifest("ours", "Network lan", "Folder new", vmAt("web", "a", "folder: new")), engine.Options{Replace: h.patterns("VM/web")},
		"create Folder/new", "update VM/web", "delete VM/web", "create VM/web")
	if erase := p.Operations[2]; !strings.Contains(erase.Reason, "deleted first, since only that frees the address a") || !slices.Contains(erase.DependsOn, 1) {
		t.Errorf("got\n%s", describe(p))
	}
}

// Case 74.
func TestAnAddressIsFreedBeforeItIsTaken(t *testing.T) {
	h, _ := withWeb(t)
	h.expectSteps(manifest("ours", "Network lan", "VM web {nics: [{slot: 0, ip: b, model: e1000}]}", vmAt("api", "a")), plainly, "update VM/web", "create VM/api")
	h.expectSteps(manifest("ours", "Network lan", vmAt("web", "a"), vmAt("api", "b")), plainly, "update VM/web", "update VM/api", "update VM/web")
	if nic := h.object("VM", "web").Values.Records("nics")[0]; nic["ip"] != "a" || nic["model"] != "e1000" {
		t.Errorf("after the swap the NIC is %v", nic)
	}
}

func TestASwapThatThePlatformWouldAllowGoesThroughAFreeState(t *testing.T) {
	h := newHarness(t, func(schema *spec.Schema) {
		schema.Kind("VM").Claims = []spec.Claim{{Name: "address", Field: "nics.ip", Unenforced: true, Idle: spec.Values{"powerState": "stopped"}}}
	})
	files := func(web, api string) string {
		return manifest("ours", "Network lan", vmAt("web", web, "powerState: running"), vmAt("api", api, "powerState: running"))
	}
	h.mustApply(files("a", "b"), plainly)
	p := h.expectSteps(files("b", "a"), plainly, "update VM/web", "update VM/api", "update VM/web")
	if reason := p.Operations[0].Changes[0].Reason; reason != "" {
		t.Errorf("no document asks for the NIC to go, and yet it is %q", reason)
	}
}

func TestNoPartIsYieldedThatCouldNotBeAddedAgain(t *testing.T) {
	h := newHarness(t, func(schema *spec.Schema) {
		schema.Kind("VM").Check = func(p spec.Proposal) []spec.FieldError {
			if p.Live.Text("note") == "sealed" && len(p.Want.List("nics")) > len(p.Live.List("nics")) {
				return []spec.FieldError{{Field: "nics", Message: "it takes no new NIC"}}
			}
			return nil
		}
	})
	h.mustApply(manifest("ours", "Network lan", vmAt("web", "a", "note: sealed"), vmAt("api", "b")), plainly)
	h.expectSteps(manifest("ours", "Network lan", vmAt("web", "b"), vmAt("api", "a")), plainly, "update VM/api", "update VM/web", "update VM/api")
	h.expectSteps(manifest("ours", "Network lan", vmAt("web", "a"), vmAt("api", "b", "note: sealed")), plainly, "update VM/api", "update VM/web", "update VM/api")
	h.expectRefusal(manifest("ours", "Network lan", vmAt("web", "b"), vmAt("api", "a")), plainly, "in a circle")
}

func TestACheckKnowsWhetherTheMarkerIsWritten(t *testing.T) {
	var marks bool
	h := newHarness(t, func(schema *spec.Schema) {
		schema.Kind("VM").Check = func(p spec.Proposal) []spec.FieldError { marks = p.Marks; return nil }
	})
	h.mustApply(manifest("ours", "VM web {powerState: running}"), plainly)
	for text, want := range map[string]bool{"VM web {note: a}": false, "VM web {cpus: 2}": true} {
		if h.mustPlan(manifest("ours", text), plainly); marks != want {
			t.Errorf("Marks is %t for %s", marks, text)
		}
	}
}

func TestAnAddressThatStaysTakenIsRefused(t *testing.T) {
	h, _ := withWeb(t)
	h.mark("VM", "web", "")
	h.expectRefusal(manifest("ours", "Network lan", vmAt("api", "a")), plainly, "VM/web (id 3) already has the address a (network lan), and keeps it")
	h.expectRefusal(manifest("ours", "Network lan", vmAt("api", "b"), vmAt("db", "b")), plainly, "VM/db: it would have the same address b (network lan) as VM/api")
}

func TestHoldersAreReadOnlyWhenAClaimIsTaken(t *testing.T) {
	h, _ := withWeb(t)
	other := h.Add("VM", "other", nil)
	read := false
	h.OnRead = func(_ context.Context, selections []backends.Selection, proceed func() ([]backends.Object, error)) ([]backends.Object, error) {
		read = read || slices.ContainsFunc(selections, func(s backends.Selection) bool { return slices.Contains(s.IDs, other.ID) })
		return proceed()
	}
	for _, ip := range []string{"a", "b"} {
		if h.mustPlan(manifest("ours", "Network lan", vmAt("web", ip, "note: x"), "VM new"), plainly); read != (ip == "b") {
			t.Errorf("with the address %s, the other VM was read: %t", ip, read)
		}
	}
}

func TestWhatAnAddressRestsOnStaysUntilItIsFreed(t *testing.T) {
	h, _ := withWeb(t)
	h.expectRefusal(manifest("ours", "Network lan {reserved: [a]}"), plainly, "reserved would no longer provide the address a (network lan), which VM/web (id 3) has")
	h.expectSteps(manifest("ours", "Network lan {reserved: [a, c]}", vmAt("web", "b")), plainly, "update VM/web", "update Network/lan")
	h.expectSteps(manifest("ours", "Network lan {reserved: [b]}", vmAt("web", "c")), plainly, "update VM/web", "update Network/lan", "update VM/web")
	h.expectSteps(manifest("ours", "Network lan {reserved: [c]}"), pruning, "delete VM/web", "update Network/lan")
}

// Case 75.
func TestAKindsCheckSeesWhatTheObjectRefersTo(t *testing.T) {
	h, _ := withWeb(t)
	h.Set(h.ref("Network", "lan"), "reserved", []any{"a", "b"})
	h.mustPlanEmpty(manifest("ours", vmAt("web", "a")), plainly)
	h.expectRefusal(manifest("ours", vmAt("web", "b", "cpus: 2")), plainly, "test.yaml:2:", "VM/web: nics: its network has reserved b")
}

// Cases 73 and 79.
func TestAnAddressThatOnlyTheGuestKnows(t *testing.T) {
	h := newHarness(t, func(schema *spec.Schema) {
		schema.Kind("VM").Claims = []spec.Claim{{Name: "address", Field: "cloudConfig", Unenforced: true, Idle: spec.Values{"powerState": "stopped"}}}
	})
	web := "VM web {cloudConfig: a, powerState: running}"
	h.mustApply(manifest("ours", web), plainly)
	h.expectWarnings(h.mustPlan(manifest("ours", web, "VM api {cloudConfig: a, powerState: running}"), plainly), "VM/api at test.yaml:3:")
	h.OnCall = func(_ context.Context, _ backends.Call, proceed func() (string, error)) (string, error) {
		id, err := proceed()
		if running := slices.DeleteFunc(h.Objects("VM"), func(vm backends.Object) bool { return vm.Values["powerState"] != "running" }); len(running) > 1 {
			t.Errorf("both run: %v", running)
		}
		return id, err
	}
	h.expectSteps(manifest("ours", web), engine.Options{Replace: h.patterns("VM/web")}, "update VM/web", "create VM/web", "delete VM/web")
}

// Case 74.
func TestAPrunedGroupLetsGoOfAMemberBeforeItsRivalTakesIt(t *testing.T) {
	h := newHarness(t, func(schema *spec.Schema) { schema.Kind("Tag").MarkerLimit = 255 })
	files := func(tag string) string {
		return manifest("ours", "Category env {single: true}", "Tag "+tag+" {category: env}", "VM web {tags: ["+tag+"]}")
	}
	h.mustApply(files("test"), plainly)
	h.expectSteps(files("prod"), pruning, "create Tag/prod", "unlink VM/web from Tag/test", "link VM/web to Tag/prod", "delete Tag/test")
	if tagged := memory.Refs(h.object("Tag", "prod").Values["vms"]); len(tagged) != 1 {
		t.Errorf("prod is on %v", tagged)
	}
}

func TestOneVMCannotHoldAnAddressTwice(t *testing.T) {
	const twice = "it would have the address a (network lan) twice"
	h, _ := withWeb(t)
	h.expectRefusal(manifest("ours", "Network lan", "VM web {nics: [{slot: 1, network: lan, ip: a}]}"), plainly, twice)
	h.expectRefusal(manifest("ours", "Network lan", vmAt("web", "a"), "VM db {nics: [{slot: 0, network: lan, ip: b}, {slot: 1, network: lan, ip: b}]}"),
		plainly, "it would have the address b (network lan) twice")
	h.mustApply(manifest("ours", "Network lan", "VM web {nics: [{slot: 0, network: lan, ip: b}, {slot: 1, network: lan, ip: a}]}"), plainly)
}
