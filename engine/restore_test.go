package engine_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/engine/internal/memory"
	"github.com/invctl/invctl/spec"
)

// stopThen has a restart end just after it has stopped its VM, with what rest returns. It counts the stops.
func stopThen(h *harness, stops *int, rest func(ctx context.Context, proceed func() (string, error)) error) callHook {
	return func(ctx context.Context, call backends.Call, proceed func() (string, error)) (string, error) {
		if !call.Restart || call.Live.Values.Text("powerState") != "running" {
			return proceed()
		}
		*stops++
		h.Set(memory.RefTo(call.Live), "powerState", "stopped")
		return "", rest(ctx, proceed)
	}
}

func (h *harness) expectPower(name, want string) {
	h.t.Helper()
	if got := h.object("VM", name).Values.Text("powerState"); got != want {
		h.t.Fatalf("%s is %s, want %s", name, got, want)
	}
}

var runningWeb, resizedWeb = manifest("ours", "VM web {powerState: running}"), manifest("ours", "VM web {cpus: 2}")

// Case 68.
func TestARestartThatMeetsAPassingFaultEndsRunning(t *testing.T) {
	for _, fault := range []error{&backends.TemporaryError{Err: errBroken}, &backends.UnknownOutcomeError{Err: errBroken}} {
		for _, changed := range []bool{false, true} {
			inFakeTime(t, func(t *testing.T, h *harness) {
				h.mustApply(runningWeb, plainly)
				before, stops := h.object("VM", "web").Marker, 0
				h.OnCall = stopThen(h, &stops, func(_ context.Context, proceed func() (string, error)) error {
					if changed {
						_, _ = proceed()
					}
					return fault
				})
				h.expectSteps(resizedWeb, plainly, "update VM/web")
				h.expectPower("web", "running")
				if after := h.object("VM", "web").Marker; stops != 1 || after != before {
					t.Errorf("%d stops, and the marker %s became %s", stops, before, after)
				}
			})
		}
	}
}

// Case 68.
func TestARestartThatFailsStartsTheVMAgain(t *testing.T) {
	for want, rest := range map[string]func(context.Context, func() (string, error)) error{
		"broken":                 func(context.Context, func() (string, error)) error { return errBroken },
		"has not finished after": func(ctx context.Context, _ func() (string, error)) error { <-ctx.Done(); return ctx.Err() },
	} {
		inFakeTime(t, func(_ *testing.T, h *harness) {
			h.mustApply(runningWeb, plainly)
			h.OnCall, h.applyOptions.Timeout = stopThen(h, new(0), rest), time.Minute
			_, err := h.apply(resizedWeb, plainly)
			h.expectError(err, want, "it has powerState running again")
			h.expectPower("web", "running")
			h.mustPlanEmpty(manifest("ours", "VM web"), plainly)
		})
	}
}

// Case 68.
func TestAVMThatStaysDownIsNamedAndStartedByTheNextRun(t *testing.T) {
	h := newHarness(t)
	h.mustApply(runningWeb, plainly)
	restart := stopThen(h, new(0), func(_ context.Context, proceed func() (string, error)) error {
		_, _ = proceed()
		return errBroken
	})
	h.OnCall = func(ctx context.Context, call backends.Call, proceed func() (string, error)) (string, error) {
		if call.Values.Has("powerState") {
			return "", errBroken
		}
		return restart(ctx, call, proceed)
	}
	_, err := h.apply(resizedWeb, plainly)
	h.expectError(err, "VM/web (id "+h.ref("VM", "web").ID+") is left with powerState stopped in place of running")

	h.OnCall, h.Partial = nil, true
	kept := harnessOn(t, h.Fork())
	kept.expectWarnings(kept.expectSteps(manifest("ours", "VM web {powerState: stopped}"), plainly, "update VM/web"))
	kept.expectPower("web", "stopped")
	kept.mustPlanEmpty(resizedWeb, plainly)

	p := h.expectSteps(manifest("ours", "VM web"), plainly, "update VM/web")
	h.expectWarnings(p, "an earlier run did not finish, and left powerState stopped where it was running")
	h.expectPower("web", "running")
}

func TestANoteThatWasLeftDoesNotStartAVMThatIsStoppedLater(t *testing.T) {
	h := newHarness(t)
	h.mustApply(runningWeb, plainly)
	h.killAt(resizedWeb, plainly, func(call backends.Call) bool {
		return call.Action == backends.Mark && call.Live.Values.Int("cpus") == 2
	})
	h.expectWarnings(h.expectSteps(resizedWeb, plainly, "update VM/web"))
	h.Set(h.ref("VM", "web"), "powerState", "stopped")
	h.mustPlanEmpty(resizedWeb, plainly)
}

// Case 69.
func TestAnInterruptedCreateEndsWithItsDefaultsOrFails(t *testing.T) {
	h := newHarness(t, func(schema *spec.Schema) { schema.Kind("VM").Field("powerState").Default = "running" })
	h.Partial = true
	text := manifest("ours", "VM web")
	h.OnCall = func(_ context.Context, call backends.Call, proceed func() (string, error)) (string, error) {
		if call.Action == backends.Update {
			return "", errBroken
		}
		id, err := proceed()
		if call.Action == backends.Create {
			h.Set(spec.Ref{Kind: "VM", ID: id}, "powerState", "stopped")
		}
		return id, err
	}
	for range 2 {
		_, err := h.apply(text, plainly)
		h.expectError(err, "broken")
	}
	h.OnCall = nil
	h.expectSteps(text, plainly, "update VM/web")
	h.expectPower("web", "running")
}

// Case 70.
func TestAFailureThatShowsOnlyInTheObjectFailsTheOperation(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "Folder old"), plainly)
	h.OnCall = func(_ context.Context, call backends.Call, proceed func() (string, error)) (string, error) {
		id, err := proceed()
		h.Change(h.ref("Folder", call.Live.Values.Text("name")+call.Values.Text("name")), func(o *backends.Object) { o.Failure = "the host said no" })
		return id, err
	}
	text := manifest("ours", "Folder old {note: x}", "Folder new")
	_, err := h.apply(text, plainly)
	h.expectError(err, "update Folder/old: the host said no", "create Folder/new: created as id 3, but the host said no")
	h.expectRefusal(text, plainly, "Folder/new: its create cannot be completed: the host said no")
}

// Case 71.
func TestACreateThatIsTurnedAwayIsLookedForFirst(t *testing.T) {
	for _, carriedOut := range []bool{false, true} {
		inFakeTime(t, func(t *testing.T, h *harness) {
			first := true
			h.OnCall = func(_ context.Context, _ backends.Call, proceed func() (string, error)) (string, error) {
				if !first {
					return proceed()
				}
				if first = false; carriedOut {
					time.AfterFunc(time.Second, func() { _, _ = proceed() })
				}
				return "", &backends.TemporaryError{Err: errBroken}
			}
			h.applyOptions.Patience = 5 * time.Second
			h.expectSteps(manifest("ours", "Network lan"), plainly, "create Network/lan")
			time.Sleep(time.Minute)
			if made := h.Named("Network", "lan"); len(made) != 1 {
				t.Errorf("there are %d networks", len(made))
			}
		})
	}
}

// Case 72.
func TestAReadThatGetsNoAnswerIsTriedOnceMore(t *testing.T) {
	inFakeTime(t, func(t *testing.T, h *harness) {
		reads := 0
		h.OnRead = func(context.Context, []backends.Selection, func() ([]backends.Object, error)) ([]backends.Object, error) {
			reads++
			return nil, &backends.UnknownOutcomeError{Err: backends.ErrNoAnswer}
		}
		if _, err := h.plan(runningWeb, engine.Options{}); err == nil || !strings.Contains(err.Error(), "no answer") || reads != 2 {
			t.Errorf("after %d reads: %v", reads, err)
		}
	})
}
