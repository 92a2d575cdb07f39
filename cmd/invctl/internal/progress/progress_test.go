package progress

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/invctl/invctl/engine"
)

type screen struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *screen) shows(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Contains(s.text.String(), text)
}

func TestTheBoardShowsWhatIsRunningAndLosesNoLine(t *testing.T) {
	plan := &engine.Plan{Operations: []engine.Operation{
		{ID: 1, Action: engine.Create, Kind: "VM", Name: "a"}, {ID: 2, Action: engine.Delete, Kind: "VM", Name: "b\a"}}}
	out := &screen{}
	meter := New(out, plan, true)
	meter.Event(engine.Event{Operation: &plan.Operations[0], Status: engine.Started})
	meter.Event(engine.Event{Operation: &plan.Operations[1], Status: engine.Started})
	meter.Event(engine.Event{Operation: &plan.Operations[0], Status: engine.Done, LiveID: "7", Elapsed: time.Second})
	for start := time.Now(); !out.shows("1 of 2 done") || !out.shows(`s  delete VM/b\a`); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("the board never showed the running operation")
		}
	}
	meter.Say("stopping")
	meter.Event(engine.Event{Operation: &plan.Operations[1], Status: engine.Failed})
	meter.Close()
	for _, line := range []string{"[1/2] done    create VM/a (id 7, 1.0s)\n", "stopping\n", `[2/2] failed  delete VM/b\a (0.0s)`} {
		if !out.shows(line) {
			t.Errorf("%q is missing from %q", line, out.text.String())
		}
	}
}

func TestALogIsToldOfAWaitWhenItChangesAndNowAndThen(t *testing.T) {
	plan := &engine.Plan{Operations: []engine.Operation{{ID: 1, Action: engine.Create, Kind: "VM", Name: "a"}}}
	var out strings.Builder
	meter := New(&out, plan, false)
	for second, what := range []string{0: "an address: off", 1: "an address: off", 2: "an address: on\a", 31: "an address: on\a", 32: "an address: on\a"} {
		if what != "" {
			meter.Wait(engine.Waiting{Operation: &plan.Operations[0], What: what, Elapsed: time.Duration(second) * time.Second})
		}
	}
	want := `
[0/1] waiting create VM/a, 0s for an address: off
[0/1] waiting create VM/a, 2s for an address: on\a
[0/1] waiting create VM/a, 32s for an address: on\a
`
	if out.String() != want {
		t.Errorf("got %s", out.String())
	}
}
