package engine_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

const bootTime = 20 * time.Second

// guests boots the platform's VMs: each start or restart takes bootTime, and then it has tools and an address.
type guests struct {
	*harness
	mu       sync.Mutex
	started  map[string]time.Time // by ID
	broken   func(vm backends.Object) bool
	mostDown int
	written  []string // the creates and updates, with the second at which each came
}

func withGuests(t *testing.T, test func(t *testing.T, g *guests), alter ...func(*spec.Schema)) {
	synctest.Test(t, func(t *testing.T) {
		g := &guests{harness: newHarness(t, alter...), started: map[string]time.Time{}, broken: func(backends.Object) bool { return false }}
		g.OnGuest, g.OnCall, g.Partial = g.status, g.observe, true
		g.applyOptions.Timeout = 5 * time.Minute
		test(t, g)
	})
}

func (g *guests) isUp(vm backends.Object) bool {
	return vm.Values["powerState"] == "running" && time.Since(g.started[vm.ID]) >= bootTime && !g.broken(vm)
}

func (g *guests) status(vm backends.Object) backends.GuestStatus {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.isUp(vm) {
		return backends.GuestStatus{State: backends.GuestDown, Addresses: []string{"169.254.0.1", "fe80::1"}}
	}
	return backends.GuestStatus{State: backends.GuestUp, Addresses: []string{"192.0.2." + vm.ID}}
}

func (g *guests) observe(_ context.Context, call backends.Call, proceed func() (string, error)) (string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	id, err := proceed()
	if call.Action == backends.Create || call.Restart || call.Values["powerState"] == "running" {
		g.started[id+call.Live.ID] = time.Now()
	}
	serving := map[string]bool{} // by note, which an old VM and its successor share
	for _, vm := range g.Objects("VM") {
		serving[vm.Values.Text("note")] = serving[vm.Values.Text("note")] || g.isUp(vm)
	}
	down := 0
	for _, up := range serving {
		if !up {
			down++
		}
	}
	g.mostDown = max(g.mostDown, down)
	if call.Action != backends.Mark {
		g.written = append(g.written, fmt.Sprintf("%s %s%s", call.Action, call.Live.Values.Text("name"), call.Values.Text("name")))
	}
	return id, err
}

// fleet is count running VMs, of which each has more in its spec, with %d for its number.
func fleet(count int, more string) string {
	lines := []string{"Network lan"}
	for i := range count {
		lines = append(lines, strings.ReplaceAll("VM web-%d {note: web-%d, powerState: running, "+more+"}", "%d", fmt.Sprint(i)))
	}
	return manifest("ours", lines...)
}

func (g *guests) settle(text string) {
	g.mustApply(text, plainly)
	time.Sleep(bootTime)
	g.mostDown, g.written = 0, nil
}

func TestRestartsRoll(t *testing.T) {
	for _, most := range []int{0, 3, 15} {
		withGuests(t, func(t *testing.T, g *guests) {
			g.settle(fleet(20, "cpus: 1"))
			p := g.mustApply(fleet(20, "cpus: 2"), engine.Options{MaxUnavailable: most})
			if want := max(most, 1); g.mostDown != want || p.Restarts != 20 || p.MaxUnavailable != want {
				t.Errorf("with %d allowed, %d were down; the plan says %d restarts, %d at a time", most, g.mostDown, p.Restarts, p.MaxUnavailable)
			}
		})
	}
}

func TestReplacementsRollWhereTheOldVMMustGoDown(t *testing.T) {
	withGuests(t, func(t *testing.T, g *guests) {
		text := fleet(6, "nics: [{slot: 0, network: lan, ip: ip-%d}]")
		g.settle(text)
		if g.mustApply(text, engine.Options{Replace: g.patterns("VM/*"), MaxUnavailable: 2}); g.mostDown != 2 {
			t.Errorf("%d were down", g.mostDown)
		}
		swapped := manifest("ours", "Network lan", vmAt("web-0", "ip-1"), vmAt("web-1", "ip-0"))
		g.expectRefusal(swapped, engine.Options{Replace: g.patterns("VM/*")}, "2 VMs must be down together", "--max-unavailable 2")
		g.mustApply(swapped, engine.Options{Replace: g.patterns("VM/*"), MaxUnavailable: 2})
	})
}

func TestNoOtherVMGoesDownAfterOneFailsToReturn(t *testing.T) {
	withGuests(t, func(t *testing.T, g *guests) {
		g.settle(fleet(5, "cpus: 1"))
		g.broken = func(vm backends.Object) bool { return vm.Values["name"] == "web-1" && vm.Values.Int("cpus") == 2 }
		report, err := g.apply(fleet(5, "cpus: 2")+manifest("", "Folder other"), plainly)
		g.expectError(err, "update VM/web-1: waited 5m0s for the guest and an address: tools are not running, no address. Check that it boots")
		want := []string{"create Folder/other: done", "update VM/web-0: done", "update VM/web-1: failed", "update VM/web-2: skipped", "update VM/web-3: skipped", "update VM/web-4: skipped"}
		if !slices.Equal(outcomes(report), want) || !strings.Contains(report[3].Err.Error(), "no other VM goes down") {
			t.Errorf("got %q, and %v", outcomes(report), report[3].Err)
		}
		g.mustPlanEmpty(fleet(2, "cpus: 2"), plainly) // a guest that is down is no change
	})
}

func TestAGuestThatHadNoToolsNeedOnlyRun(t *testing.T) {
	withGuests(t, func(_ *testing.T, g *guests) {
		g.broken = func(backends.Object) bool { return true }
		g.settle(fleet(2, "cpus: 1"))
		g.mustApply(fleet(2, "cpus: 2"), plainly)
	})
}

func TestAGuestThatLosesItsLastNICNeedsNoAddress(t *testing.T) {
	withGuests(t, func(_ *testing.T, g *guests) {
		g.OnGuest = func(vm backends.Object) backends.GuestStatus {
			if len(vm.Values.List("nics")) == 0 {
				return backends.GuestStatus{State: backends.GuestUp}
			}
			return backends.GuestStatus{State: backends.GuestUp, Addresses: []string{"192.0.2.1"}, MACs: []string{"02:00:00:00:00:01"}}
		}
		g.settle(fleet(1, "cpus: 1, nics: [{slot: 0, network: lan}]"))
		g.mustApply(manifest("ours", "Network lan", "VM web-0 {cpus: 2, nics: []}, ownership: {nics: exclusive}"), plainly)
	})
}

func TestARestartDoesNotWaitForWhatWasPendingBefore(t *testing.T) {
	withGuests(t, func(_ *testing.T, g *guests) {
		g.settle(fleet(1, "cpus: 1"))
		g.OnGuest = func(backends.Object) backends.GuestStatus { return backends.GuestStatus{Pending: "its customization"} }
		g.mustApply(fleet(1, "cpus: 2"), plainly)
	})
}

func TestWhatDependsOnAVMWaitsForItsGuest(t *testing.T) {
	withGuests(t, func(t *testing.T, g *guests) {
		var seen []string
		g.applyOptions.OnWait = func(w engine.Waiting) { seen = append(seen, w.What) }
		g.OnCall = func(ctx context.Context, call backends.Call, proceed func() (string, error)) (string, error) {
			if kind := call.Live.Kind; call.Action != backends.Mark && (kind == "Member" || call.Action == backends.Link) && (g.status(g.object("VM", "web")).State == backends.GuestUp) != (kind == "Member") {
				t.Errorf("%s of a %s came at the wrong time", call.Action, kind)
			}
			return g.observe(ctx, call, proceed)
		}
		g.applyOptions.Parallelism = 1
		p := g.mustApply(manifest("ours", "Category c", "Tag t {category: c}", "Balancer lb", "Pool p {balancer: lb}", "Member m {pool: p, server: web, port: 80}",
			"VM web {powerState: running, tags: [t]}, waitFor: {address: 192.0.2.0/24}"), plainly)
		if want := []string{"an address in 192.0.2.0/24: tools are not running, no address"}; !slices.Equal(slices.Compact(seen), want) || p.Operations[0].WaitFor != "an address in 192.0.2.0/24" {
			t.Errorf("progress said %q of\n%s", slices.Compact(seen), describe(p))
		}
	})
}

func TestManyGuestsShareOnePoll(t *testing.T) {
	looks := map[int]int{}
	for _, count := range []int{1, 100} {
		withGuests(t, func(_ *testing.T, g *guests) {
			g.log = func(request backends.Request) {
				if request.Method == "guests" {
					looks[count]++
				}
			}
			g.mustApply(strings.ReplaceAll(fleet(count, "cpus: 1"), "cpus: 1}", "cpus: 1}, waitFor: guest"), plainly)
		})
	}
	if looks[1] < 10 || looks[100] > 2*looks[1] {
		t.Errorf("the looks, by the number of guests: %v", looks)
	}
}

func TestAPlanReadsNoStatus(t *testing.T) {
	withGuests(t, func(t *testing.T, g *guests) {
		g.settle(fleet(1, "cpus: 1"))
		g.OnGuest = func(backends.Object) backends.GuestStatus { t.Error("it was read"); return backends.GuestStatus{} }
		g.mustPlan(manifest("ours", "VM web-0 {cpus: 2}, waitFor: guest"), plainly)
	})
}

func TestACreateWhoseGuestDoesNotComeUpIsNotFinished(t *testing.T) {
	withGuests(t, func(_ *testing.T, g *guests) {
		text, open := manifest("ours", "VM web {powerState: running}, waitFor: {port: 22}"), false
		g.expectRefusal(text, plainly, "no Probe")
		g.applyOptions.Probe = func(_ context.Context, _ string, address netip.AddrPort, _ backends.GuestStatus) error {
			return when(!open, errors.New(address.String()+" refused"))
		}
		for range 2 {
			_, err := g.apply(text, plainly)
			g.expectError(err, "for port 22: tools are running, at 192.0.2.2; 192.0.2.2:22 refused. Check the service")
		}
		open = true
		g.expectSteps(text, plainly, "update VM/web")
	})
}

func TestAFailedSetUpFailsTheCreateWithoutWaitFor(t *testing.T) {
	withGuests(t, func(_ *testing.T, g *guests) {
		start := time.Now()
		g.OnGuest = func(backends.Object) backends.GuestStatus {
			if time.Since(start) < time.Minute {
				return backends.GuestStatus{Pending: "its customization"}
			}
			return backends.GuestStatus{Failure: "sysprep failed"}
		}
		_, err := g.apply(manifest("ours", "VM web {powerState: running, cloudConfig: x}"), plainly)
		g.expectError(err, "create VM/web: sysprep failed")
	}, func(schema *spec.Schema) {
		schema.Kind("VM").Guest.SetsUp = func(want spec.Values) bool { return want.Has("cloudConfig") }
	})
}

func TestASuccessorThatNeverBecomesReadyIsUndone(t *testing.T) {
	withGuests(t, func(t *testing.T, g *guests) {
		text := fleet(1, "tags: [t], nics: [{slot: 0, network: lan, ip: a}]") + manifest("", "Category c", "Tag t {category: c}", "Float f {server: web-0}")
		g.settle(text)
		old, before := g.ref("VM", "web-0"), g.Objects()
		g.broken = func(vm backends.Object) bool { return vm.ID != old.ID }
		_, err := g.apply(text, engine.Options{Replace: g.patterns("VM/web-0")})
		g.expectError(err, "tools are not running", "the new one was deleted, and the old one (id "+old.ID+") is as it was before")
		if !slices.Contains(g.written, "update f") || g.object("Float", "f").Values["server"] != any(old) || len(g.Objects()) != len(before) {
			t.Errorf("after %q there are %v", g.written, g.Objects())
		}
		g.mustPlanEmpty(text, plainly)
	}, func(schema *spec.Schema) {
		schema.Kind("VM").Guest.ReachedThrough = []string{"Float"}
		schema.Kinds = append(schema.Kinds, &spec.Kind{Name: "Float", MarkerLimit: 255, Fields: []spec.Field{
			{Name: "name"}, {Name: "server", Type: spec.Reference, To: []string{"VM"}, Flags: spec.Weak}}})
	})
}

func TestAPoolKeepsAMemberUntilItsReplacementIsReady(t *testing.T) {
	withGuests(t, func(t *testing.T, g *guests) {
		text := fleet(1, "cpus: 1") + manifest("", "Balancer lb", "Pool p {balancer: lb}", "Member m {pool: p, server: web-0, port: 80}")
		g.settle(text)
		g.mustApply(text, engine.Options{Replace: g.patterns("VM/web-0", "Member/m")})
		if want := []string{"create web-0", "create "}; g.mostDown != 0 || !slices.Equal(g.written[1:3], want) || !slices.Contains(g.written[3:], "delete ") {
			t.Errorf("%d were down in %q", g.mostDown, g.written)
		}
	})
}

func TestKeepReplacedLeavesAStoppedOrphan(t *testing.T) {
	for _, nics := range []string{"nics: []", "nics: [{slot: 0, network: lan, ip: a}]"} {
		withGuests(t, func(t *testing.T, g *guests) {
			text, keep := fleet(1, nics), engine.Options{Replace: g.patterns("VM/web-0"), KeepReplaced: true}
			g.settle(text)
			g.applyOptions.Consent = engine.Consent{}
			g.expectRefusal(text, keep, "needs --allow-restart VM/web-0")
			g.applyOptions.Consent.Restart = []string{"*"}
			old := g.ref("VM", "web-0")
			g.mustApply(text, keep)
			g.expectPower("invctl-retired-"+old.ID, "stopped")
			if p := g.mustPlanEmpty(text, plainly); len(p.Orphans) != 1 || len(p.Warnings) > 0 || (g.mostDown == 0) != (nics == "nics: []") {
				t.Errorf("%d were down, and the next plan has %v and %v", g.mostDown, p.Orphans, p.Warnings)
			}
		})
	}
}

func TestAKeptVMThatCannotBeStoppedIsRefused(t *testing.T) {
	h := newHarness(t, func(schema *spec.Schema) {
		schema.Kind("VM").Check = func(p spec.Proposal) []spec.FieldError {
			if p.Restart && p.Stated != nil {
				return []spec.FieldError{{Message: "its shutdown is blocked"}}
			}
			return nil
		}
	})
	h.mustApply(runningWeb, plainly)
	h.expectRefusal(runningWeb, engine.Options{Replace: h.patterns("VM/web"), KeepReplaced: true}, "--keep-replaced cannot stop the old one", "its shutdown is blocked")
}

func TestAVMThatAKilledRunLeftDownCanBeKept(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "Network lan", vmAt("web", "a", "powerState: running")), plainly)
	text, keep := manifest("ours", "Network lan", vmAt("web", "a")), engine.Options{Replace: h.patterns("VM/web"), KeepReplaced: true}
	h.killAt(text, keep, func(call backends.Call) bool { return strings.Contains(call.Marker, "retired") })
	h.expectWarnings(h.mustPlan(text, keep))
}

func TestPruningAfterAKilledReplaceWarnsUnlessItWaits(t *testing.T) {
	withGuests(t, func(_ *testing.T, g *guests) {
		g.settle(fleet(1, "cpus: 1"))
		g.mustApply(fleet(1, "cpus: 1"), engine.Options{Replace: g.patterns("VM/web-0"), KeepReplaced: true})
		g.Remove(g.ref("VM", "web-0"))
		g.expectWarnings(g.mustPlan(fleet(1, "cpus: 1"), engine.Options{Prune: true}), "is pruned whether or not the guest of VM/web-0 comes up")
		g.expectWarnings(g.mustPlan(manifest("ours", "Network lan", "VM web-0 {powerState: running}, waitFor: guest"), engine.Options{Prune: true}))
	})
}

func TestWaitForOnAVMThatIsNotStartedWarns(t *testing.T) {
	h := newHarness(t)
	h.expectWarnings(h.mustApply(manifest("ours", "VM web {}, waitFor: guest"), plainly), "it will not be started")
}
