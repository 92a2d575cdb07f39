package engine_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/engine/internal/memory"
)

// mishap is what happens to one write.
type mishap struct {
	Write     int  // which one, counted round
	Effective bool // it takes effect all the same
	Sort      string
}

func (m mishap) befall(h *harness, writes int) {
	ctx, kill := context.WithCancel(h.ctx)
	h.ctx = ctx
	var count atomic.Int32
	h.OnCall = func(_ context.Context, call backends.Call, proceed func() (string, error)) (string, error) {
		if int(count.Add(1))-1 != m.Write%writes {
			return proceed()
		}
		// Only a marker can tell the next run of a VM that a crash left stopped.
		if halfWay := call.Restart && !m.Effective && call.Live.Values["powerState"] == "running"; halfWay && (m.Sort != "crash" || stampOf(&call.Live).inventory == "prod" && stampOf(&call.Live).id == call.Live.ID) {
			h.Set(memory.RefTo(call.Live), "powerState", "stopped")
		}
		err := errors.New(m.Sort)
		if m.Sort == "busy" {
			return "", &backends.TemporaryError{Err: err}
		}
		if m.Effective {
			_, _ = proceed()
		}
		if m.Sort == "crash" {
			kill()
		}
		if m.Sort == "lost reply" {
			return "", &backends.UnknownOutcomeError{Err: err}
		}
		return "", err
	}
}

func TestPropertyTheNextApplyMendsAFault(t *testing.T) {
	checkProperty(t, map[string]int{"crash": 20, "error": 8, "lost reply": 8, "busy": 8, "work left": 30}, func(t *rapid.T, counts tally) {
		s, priorities := drawWith(t, "scenario", drawScenario), drawPriorities(t)
		m := drawWith(t, "mishap", func(d *dice) mishap {
			return mishap{d.below(60), d.flip(), pick(d, "crash", "crash", "error", "lost reply", "busy")}
		})
		smooth, _, _ := s.run(t, func(_ *harness, p *engine.Plan) { inAnyOrder(p, priorities) })
		writes := len(smooth.TakeCalls())
		if writes == 0 || !s.exact {
			return
		}
		h, v, err := s.run(t, func(h *harness, p *engine.Plan) {
			inAnyOrder(p, priorities)
			m.befall(h, writes)
		})
		counts.note(m.Sort, true)
		v.require(m.Sort != "busy" || err == nil, "a busy platform was not asked again: %v", err)
		t.Logf("%s%v\n%v", describe(v.plan), h.TakeCalls(), err)
		counts.note("work left", v.mend(harnessOn(t, h.Platform)))
	})
}

func TestPropertyATargetedRunIsASafePartOfTheWhole(t *testing.T) {
	checkProperty(t, map[string]int{"planned": 60, "work left": 40}, func(t *rapid.T, counts tally) {
		s := drawWith(t, "scenario", func(d *dice) *scenario {
			s := drawScenarioWith(d, false)
			doc := pick(d, append(slices.Clone(s.drafts), &draft{Kind: "VM"})...)
			s.options.Targets = []engine.Pattern{{Kind: doc.Kind, Name: pick(d, doc.key, "")}}
			s.exact = s.exact && doc.key != ""
			return s
		})
		priorities := drawPriorities(t)
		h, v, err := s.run(t, func(_ *harness, p *engine.Plan) { inAnyOrder(p, priorities) })
		if v.plan == nil {
			return
		}
		counts.note("planned", true)
		v.require(err == nil || !s.exact && needsItsLinks(err), "apply: %v", err)
		counts.note("work left", s.exact && v.mend(h))
	})
}

// mend applies everything again after a run that did only a part, and reports whether there was anything to do.
func (v verdict) mend(h *harness) bool {
	h.OnCall = nil
	options := v.options
	options.Targets, options.Replace = nil, nil
	for successor, old := range v.replaced {
		// The user asks again for what has not been retired, and prunes what has.
		if key := stampOf(v.before.byRef[old]).key; v.after.has(old) && stampOf(v.after.byRef[old]).key == key {
			options.Replace = append(options.Replace, engine.Pattern{Kind: successor.Kind, Name: key})
		} else if v.after.has(old) && (!options.Prune || v.after.name(old) == "") {
			return false // it stays: as an orphan or, with no name to give up, as its document's object again
		}
	}
	again := &engine.Plan{}
	_, err := h.apply(v.text(), options, func(p *engine.Plan) { again = p })
	v.require(err == nil, "the next apply: %v\n%safter", err, describe(again))
	wrong := differences(v.before, withoutLateMarkers(v.before, v.goal), withoutLateMarkers(v.before, worldOf(h.Platform)))
	v.require(wrong == "", "two runs did not lead to what was declared:\n%s%safter", wrong, describe(again))
	return len(again.Operations) > 0
}

// withoutLateMarkers allows for a new object that a fault left unowned, because its marker could not go in the create.
func withoutLateMarkers(origin, w *world) *world {
	for _, ref := range w.refs("Pod") {
		if !origin.has(ref) {
			w.byRef[ref].Marker = ""
		}
	}
	return w
}
