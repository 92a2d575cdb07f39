package engine_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
)

var errBroken = errors.New("broken")

type callHook = func(context.Context, backends.Call, func() (string, error)) (string, error)

// failWith fails, before their effect, the calls for which fault has an error.
func failWith(fault func(backends.Call) error) callHook {
	return func(_ context.Context, call backends.Call, proceed func() (string, error)) (string, error) {
		if err := fault(call); err != nil {
			return "", err
		}
		return proceed()
	}
}

func when(condition bool, err error) error {
	if condition {
		return err
	}
	return nil
}

// inFakeTime runs a test on a clock that only waiting advances.
func inFakeTime(t *testing.T, test func(t *testing.T, h *harness)) {
	synctest.Test(t, func(t *testing.T) { test(t, newHarness(t)) })
}

func outcomes(report engine.Report) []string {
	lines := make([]string, len(report))
	for i, event := range report {
		lines[i] = event.Operation.String() + ": " + string(event.Status)
	}
	return lines
}

func TestAfterAFailureOtherWorkGoesOnButNoDeleteStarts(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "Network old"), plainly)
	h.OnCall = failWith(func(call backends.Call) error {
		return when(strings.HasPrefix(call.Values.Text("name"), "bad"), errBroken)
	})
	report, err := h.apply(manifest("ours", "Folder bad", "Folder bad2", "VM inside {folder: bad}", "VM outside"), pruning)
	h.expectError(err, "create Folder/bad: broken\ncreate Folder/bad2: broken")
	want := []string{"create Folder/bad: failed", "create Folder/bad2: failed", "create VM/inside: skipped", "create VM/outside: done", "delete Network/old: skipped"}
	if !slices.Equal(outcomes(report), want) {
		t.Errorf("got %q", outcomes(report))
	}
}

func TestRetriesHonourRetryAfterAndAreBounded(t *testing.T) {
	inFakeTime(t, func(t *testing.T, h *harness) {
		var tries []time.Time
		h.OnCall = failWith(func(backends.Call) error {
			tries = append(tries, time.Now())
			return &backends.TemporaryError{Err: errBroken, RetryAfter: time.Minute}
		})
		_, err := h.apply(manifest("", "VM web"), plainly)
		h.expectError(err, "broken")
		if len(tries) != 10 || tries[1].Sub(tries[0]) != time.Minute {
			t.Errorf("tried at %v", tries)
		}

		tries = nil
		h.OnCall = failWith(func(backends.Call) error {
			tries = append(tries, time.Now())
			return when(len(tries)%2 == 1, &backends.TemporaryError{Err: errBroken})
		})
		h.expectSteps(manifest("ours", "VM web"), plainly, "create VM/web")
		h.expectCalls("create VM web", "mark VM web")
	})
}

func TestAReadIsRetriedAndThenAnError(t *testing.T) {
	inFakeTime(t, func(t *testing.T, h *harness) {
		failures := 0
		h.OnRead = func(_ context.Context, _ []backends.Selection, proceed func() ([]backends.Object, error)) ([]backends.Object, error) {
			if failures--; failures >= 0 {
				return nil, &backends.UnknownOutcomeError{Err: errBroken}
			}
			return proceed()
		}
		failures = 5
		h.expectRefusal(manifest("", "VM web"), plainly, "site memory: broken")
		failures = 4
		h.expectSteps(manifest("", "VM web"), plainly, "create VM/web")
	})
}

func TestALostReplyIsLookedUpAndNotRepeated(t *testing.T) {
	inFakeTime(t, func(t *testing.T, h *harness) {
		clean := harnessOn(t, h.Fork())
		h.OnCall = func(_ context.Context, _ backends.Call, proceed func() (string, error)) (string, error) {
			_, err := proceed()
			return "", errors.Join(err, &backends.UnknownOutcomeError{Err: errBroken})
		}
		text := everyKind
		h.env["PASSWORD"], clean.env = "canary", h.env
		for _, options := range []engine.Options{plainly, {Mode: engine.DeleteMode, Unowned: true}} {
			h.mustApply(text, options)
			clean.mustApply(text, options)
			h.mustPlanEmpty(text, options)
			if got, want := len(h.TakeCalls()), len(clean.TakeCalls()); got != want {
				t.Errorf("%d calls, against %d without faults", got, want)
			}
		}
	})
}

func TestACreateThatMayStillBeRunningIsNotRepeated(t *testing.T) {
	inFakeTime(t, func(t *testing.T, h *harness) {
		var finish []func() (string, error)
		h.OnCall = func(_ context.Context, _ backends.Call, proceed func() (string, error)) (string, error) {
			finish = append(finish, proceed)
			h.Add("Network", "net", nil) // somebody else's, which must not be taken for the result
			return "", &backends.UnknownOutcomeError{Err: errBroken}
		}
		text := manifest("ours", "Network net")
		_, err := h.apply(text, plainly)
		h.expectError(err, "outcome is unknown", "run invctl apply again")
		if len(finish) != 1 {
			t.Fatalf("%d calls were sent", len(finish))
		}
		h.OnCall = nil
		id, _ := finish[0]()
		if p := h.expectSteps(text, plainly, "update Network/net"); p.Operations[0].LiveID != id {
			t.Errorf("completed %s, want %s", p.Operations[0].LiveID, id)
		}
	})
}

func TestAWriteThatDoesNotTakeIsNamed(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "VM web", "SecurityGroup sg"), plainly)
	h.OnCall = func(context.Context, backends.Call, func() (string, error)) (string, error) { return "", nil }
	for want, line := range map[string]string{"note is not as declared": "VM web {note: a}", "securityGroups of VM": "VM web {securityGroups: [sg]}", "no ID came back": "VM db"} {
		_, err := h.apply(manifest("ours", line), plainly)
		h.expectError(err, "did not take", want)
	}
	_, err := h.apply(manifest("ours", "VM web"), deleting)
	h.expectError(err, "did not take", "still there")
}

func TestReadBackWaitsForALaggingPlatform(t *testing.T) {
	inFakeTime(t, func(t *testing.T, h *harness) {
		h.Add("VM", "web", nil)
		h.applyOptions.Patience = 0
		h.OnCall = func(_ context.Context, _ backends.Call, proceed func() (string, error)) (string, error) {
			time.AfterFunc(3*time.Second, func() { _, _ = proceed() })
			return "", nil
		}
		h.expectSteps(manifest("", "VM web {note: a}"), plainly, "update VM/web")
		h.expectCalls("update VM web")
	})
}

func TestAnObjectThatChangedSinceThePlanIsNotOverwritten(t *testing.T) {
	for name, c := range map[string]struct {
		field   string
		value   any
		refusal string
		calls   []string
	}{
		"the planned field":      {field: "cpus", value: int64(8), refusal: "cpus has changed"},
		"another declared field": {field: "note", value: "theirs", refusal: "note has changed"},
		"the effect":             {field: "powerState", value: "running", refusal: "has become restart"},
		"an undeclared field":    {field: "hotAdd", value: true, calls: []string{"update VM web"}},
		"to what was asked for":  {field: "cpus", value: int64(2)},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.mustApply(manifest("ours", "VM web {note: ours}"), plainly)
			h.TakeCalls()
			_, err := h.apply(manifest("ours", "VM web {cpus: 2, note: ours}"), plainly, func(*engine.Plan) { h.Set(h.ref("VM", "web"), c.field, c.value) })
			if c.refusal != "" {
				h.expectError(err, c.refusal, "plan again")
			} else if err != nil {
				t.Error(err)
			}
			h.expectCalls(c.calls...)
		})
	}
}

func TestAMoveDoesNotTakeAMemberFromAnUnplannedGroup(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "Cluster a", "Cluster b", "Cluster c", "Host h {cluster: a}"), plainly)
	h.TakeCalls()
	_, err := h.apply(manifest("ours", "Host h {cluster: b}"), plainly, func(*engine.Plan) { h.Set(h.ref("Host", "h"), "cluster", h.ref("Cluster", "c")) })
	h.expectError(err, "has left Cluster")
	h.expectCalls()
}

func TestAMoveNamesTheGroupThatItLeaves(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "Cluster a", "Cluster b", "Host h {cluster: a}"), plainly)
	h.TakeCalls()
	h.mustApply(manifest("ours", "Host h {cluster: b}"), plainly)
	if calls := h.TakeCalls(); len(calls) != 1 || calls[0].From != h.ref("Cluster", "a") {
		t.Errorf("got the calls %+v", calls)
	}
}

func TestStopLetsRunningOperationsEnd(t *testing.T) {
	h := newHarness(t)
	stop := make(chan struct{})
	h.applyOptions.Stop, h.applyOptions.Parallelism = stop, 1
	h.OnCall = failWith(func(call backends.Call) error {
		if call.Action == backends.Create {
			close(stop)
		}
		return nil
	})
	report, err := h.apply(manifest("ours", "VM a", "VM b"), plainly)
	if want := []string{"create VM/a: done", "create VM/b: skipped"}; !errors.Is(err, engine.ErrInterrupted) || !slices.Equal(outcomes(report), want) {
		t.Errorf("got %q, %v", outcomes(report), err)
	}
	h.expectCalls("create VM a", "mark VM a")
}

func TestParallelismAndTimeout(t *testing.T) {
	inFakeTime(t, func(t *testing.T, h *harness) {
		h.applyOptions.Parallelism, h.applyOptions.Timeout = 2, time.Minute
		h.OnCall = func(ctx context.Context, _ backends.Call, _ func() (string, error)) (string, error) {
			<-ctx.Done()
			return "", ctx.Err()
		}
		start := time.Now()
		_, err := h.apply(manifest("", "VM a", "VM b", "VM c", "VM d", "VM e"), plainly)
		h.expectError(err, "create VM/e: it has not finished after 1m0s", "--timeout")
		if rounds := time.Since(start); rounds != 3*time.Minute {
			t.Errorf("five operations, two at a time, took %s on the fake clock", rounds)
		}
	})
}
