package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/engine/internal/memory"
	"github.com/invctl/invctl/spec"
)

// usualCases, for each property, take under a minute in all with the race detector.
const usualCases = 150

// The properties run the same cases each time. For others, or more: go test ./engine -run Property -rapid.seed 0 -rapid.checks 20000
func init() {
	for name, value := range map[string]string{"seed": "2", "checks": strconv.Itoa(usualCases), "nofailfile": "true"} {
		if os.Getenv("RAPID_"+strings.ToUpper(name)) == "" {
			if err := flag.Set("rapid."+name, value); err != nil {
				panic(err)
			}
		}
	}
}

// tally counts the cases that reach each situation, so that a generator cannot go blunt unnoticed.
type tally map[string]int

func (c tally) note(situation string, reached bool) {
	if reached {
		c[situation]++
	}
}

func (c tally) notePlan(s *scenario, p *engine.Plan) {
	seen := maps.Clone(s.traits)
	seen["planned"], seen["exact"], seen["early delete"] = true, s.exact, verdict{plan: p}.deletesEarly()
	for _, op := range p.Operations {
		seen[string(op.Action)], seen[string(op.Effect)] = true, true
		seen["claim yielded"] = seen["claim yielded"] || strings.Contains(op.Reason, "the address")
		seen["temporary name"] = seen["temporary name"] || slices.ContainsFunc(op.Changes, func(c engine.Change) bool {
			return strings.HasPrefix(fmt.Sprint(c.After), "invctl-tmp")
		})
	}
	for situation, reached := range seen {
		c.note(situation, reached)
	}
}

// checkProperty runs a property on a clock of its own, so that waiting costs nothing.
// floors are the least shares of the cases, in percent, that must reach each situation.
func checkProperty(t *testing.T, floors map[string]int, property func(*rapid.T, tally)) {
	t.Parallel()
	counts, cases, offset := tally{}, 0, len(t.Name())%32
	rapid.Check(t, func(t *rapid.T) {
		cases++
		drawWith(t, "offset", func(d *dice) int { return d.below(1 << offset) }) // so that each property meets other cases
		rapid.SyncTest(t, func(t *rapid.T) { property(t, counts) })
	})
	t.Logf("of %d cases: %v", cases, counts)
	for situation, floor := range floors {
		if cases >= usualCases && counts[situation]*100 < floor*cases {
			t.Errorf("%d of %d cases reach %q, want at least %d%%", counts[situation], cases, situation, floor)
		}
	}
}

// drawWith draws a value as a whole, so that a failure prints it and not each throw of the dice.
func drawWith[T any](t *rapid.T, label string, draw func(*dice) T) T {
	return rapid.Custom(func(t *rapid.T) T {
		d := &dice{t}
		d.flip() // rapid refuses a generator that draws nothing
		return draw(d)
	}).Draw(t, label)
}

func drawPriorities(t *rapid.T) []int {
	return drawWith(t, "priorities", func(d *dice) []int { return shuffled(d, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}) })
}

// run plans and applies on a copy of the platform. The plan is nil if the documents were rightly or arguably refused.
func (s *scenario) run(t tester, prepare func(*harness, *engine.Plan)) (*harness, verdict, error) {
	t.Helper()
	h, v := harnessOn(t, s.platform.Fork()), verdict{scenario: s, t: t}
	_, err := h.apply(s.text(), s.options, func(p *engine.Plan) {
		v.plan = new(*p)
		prepare(h, p)
	})
	if v.plan == nil {
		if calls := h.TakeCalls(); s.exact || len(calls) > 0 {
			t.Fatalf("plan: %v\nwrites: %v", err, calls)
		}
		return h, v, err
	}
	v.after = worldOf(h.Platform)
	v.checkHarmless()
	return h, v, err
}

// needsItsLinks knows the one refusal that a plan cannot foresee: only the platform knows which links a field relies on.
func needsItsLinks(err error) bool { return errors.Is(err, memory.ErrNeedsLinks) }

// checkArrived holds after a run without faults.
func (v verdict) checkArrived(h *harness, err error) {
	v.t.Helper()
	if !v.exact && needsItsLinks(err) {
		return
	}
	v.require(err == nil, "apply: %v", err)
	v.checkCalls(h.TakeCalls())
	if v.exact {
		wrong := differences(v.before, v.goal, v.after)
		v.require(wrong == "", "the run did not lead to what was declared:\n%s", wrong)
	}
	options := v.options
	options.Replace = nil
	next, err := h.plan(v.text(), options)
	// After a mistake a name may have come to mean something else, or several things.
	if err != nil && !v.exact {
		return
	}
	v.require(err == nil, "the next plan: %v", err)
	if options.Mode != engine.ConvergeMode { // a document whose object has gone may find another by its name
		next.Operations = slices.DeleteFunc(next.Operations, func(op engine.Operation) bool {
			return op.Action == engine.Unlink || len(v.planned(spec.Ref{Kind: op.Kind, ID: op.LiveID}, op.Action)) == 0
		})
	}
	v.require(len(next.Operations) == 0, "the next plan is not empty:\n%s\nafter", describe(next))
}

func TestPropertyAnyOrderThatTheGraphAllowsArrives(t *testing.T) {
	floors := map[string]int{"planned": 90, "exact": 65, "create": 30, "update": 30, "link": 25, "unlink": 20, "delete": 15, "adopt": 3,
		"rename": 20, "move": 3, "temporary name": 5, "parent under its child": 1, "restart": 1, "early delete": 2, "replace": 5, "mistake": 5,
		"new key": 5, "renamedFrom": 10, "pin": 20, "path": 5, "copy": 5, "foreign object": 10, "absent": 10, "taken value": 1, "data-loss": 5,
		"claim yielded": 2}
	checkProperty(t, floors, func(t *rapid.T, counts tally) {
		s, priorities := drawWith(t, "scenario", drawScenario), drawPriorities(t)
		h, v, err := s.run(t, func(_ *harness, p *engine.Plan) { inAnyOrder(p, priorities) })
		if v.plan != nil {
			counts.notePlan(s, v.plan)
			v.checkArrived(h, err)
		}
	})
}

func TestPropertyAParallelRunArrives(t *testing.T) {
	checkProperty(t, map[string]int{"planned": 80, "overlap": 40}, func(t *rapid.T, counts tally) {
		s := drawWith(t, "scenario", drawScenario)
		var events []engine.Event
		var writing, overlaps atomic.Int32
		h, v, err := s.run(t, func(h *harness, _ *engine.Plan) {
			h.applyOptions.OnEvent = func(event engine.Event) { events = append(events, event) }
			h.OnCall = func(_ context.Context, _ backends.Call, proceed func() (string, error)) (string, error) {
				overlaps.Add(writing.Add(1) - 1)
				defer writing.Add(-1)
				time.Sleep(time.Second) // all that can start does so meanwhile
				return proceed()
			}
		})
		if v.plan != nil {
			counts.note("planned", true)
			counts.note("overlap", overlaps.Load() > 0)
			v.checkArrived(h, err)
			v.checkDeletesComeLast(events)
		}
	})
}

// planText is all of a plan but for where in the files things were said.
func planText(h *harness, text string, options engine.Options) string {
	p, err := h.plan(text, options)
	if err != nil {
		return "refused"
	}
	for i := range p.Operations {
		p.Operations[i].Source = ""
	}
	for i := range p.Warnings {
		p.Warnings[i].Source = ""
	}
	encoded, err := json.Marshal(p)
	if err != nil {
		h.t.Fatalf("%v", err)
	}
	return strings.ReplaceAll(string(encoded), `{"id"`, "\n"+`{"id"`)
}

func TestPropertyAPlanOwesNothingToOrderOrToHowMuchIsRead(t *testing.T) {
	checkProperty(t, map[string]int{"planned": 80}, func(t *rapid.T, counts tally) {
		s := drawWith(t, "scenario", drawScenario)
		h := harnessOn(t, s.platform.Fork())
		want := planText(h, s.text(), s.options)
		counts.note("planned", want != "refused")
		if got := planText(h, drawWith(t, "reordered", s.reordered), s.options); got != want {
			t.Fatalf("reordering the files changes the plan from\n%s\nto\n%s", want, got)
		}
		h.Partial = !h.Partial
		h.OnRead = func(_ context.Context, _ []backends.Selection, proceed func() ([]backends.Object, error)) ([]backends.Object, error) {
			objects, err := proceed()
			slices.Reverse(objects)
			return objects, err
		}
		if got := planText(h, s.text(), s.options); got != want {
			t.Fatalf("reading with Partial %v, and backwards, changes the plan from\n%s\nto\n%s", h.Partial, want, got)
		}
		if calls := h.TakeCalls(); len(calls) > 0 {
			t.Fatalf("planning wrote: %v", calls)
		}
	})
}

func TestPropertyAnExportPlansEmpty(t *testing.T) {
	checkProperty(t, map[string]int{"planned": 85, "no IDs": 30, "some kinds": 15}, func(t *rapid.T, counts tally) {
		var query engine.Query
		var options engine.ExportOptions
		s := drawWith(t, "scenario", func(d *dice) *scenario {
			e := newEditor(d)
			e.populate([]string{"prod", "", "other"})
			options = engine.ExportOptions{NoIDs: d.flip(), WithInventory: d.flip(), Ownership: pick(d, "", spec.Shared, spec.Exclusive)}
			if query = (engine.Query{}); options.WithInventory {
				query.Inventory = pick(d, "prod", "new")
			}
			if d.oneIn(3) {
				query.Patterns = []engine.Pattern{{Kind: pick(d, e.kinds...), Name: pick(d, "", "", "a")}, {Kind: e.kinds[0]}}
			}
			return &scenario{platform: e.Platform, before: worldOf(e.Platform)}
		})
		h := harnessOn(t, s.platform.Fork())
		text := h.export(query, options)
		t.Logf("%+v %+v\n%s", query, options, text)
		p, err := h.plan(text, engine.Options{Prune: options.WithInventory && query.Patterns == nil})
		if err != nil && options.NoIDs && strings.Contains(err.Error(), "metadata.id") {
			return // without IDs, namesakes cannot be told apart
		}
		// A create that was interrupted is completed by the first document to match it.
		pending := func(op engine.Operation) bool {
			object := s.before.byRef[spec.Ref{Kind: op.Kind, ID: op.LiveID}]
			return object == nil || object.Marker == "" || stampOf(object).id != "" || len(op.Changes) > 0 || op.Action != engine.Update
		}
		if err != nil || slices.ContainsFunc(p.Operations, pending) {
			t.Fatalf("the export does not plan empty: %v\n%s", err, planText(h, text, engine.Options{}))
		}
		counts.note("planned", true)
		counts.note("no IDs", options.NoIDs)
		counts.note("some kinds", query.Patterns != nil)
	})
}

func TestPropertyDeleteAndReleaseTakeOnlyWhatIsDeclared(t *testing.T) {
	checkProperty(t, map[string]int{"planned": 60, "delete": 30, "release": 15, "unlink": 3}, func(t *rapid.T, counts tally) {
		s := drawWith(t, "scenario", func(d *dice) *scenario {
			e, s := newEditor(d), &scenario{inventory: "prod", declaresAll: !d.oneIn(4)}
			e.populate(pick(d, []string{"prod"}, []string{"prod", "prod", "", "other"}))
			s.aim(e)
			s.options = engine.Options{Mode: pick(d, engine.DeleteMode, engine.DeleteMode, engine.ReleaseMode), Unowned: d.flip()}
			s.exact = false
			for _, doc := range s.drafts {
				if doc.Metadata["protect"] = false; !s.canMark(doc.Kind) || d.oneIn(4) {
					delete(doc.Metadata, "protect")
				}
			}
			return s
		})
		priorities := drawPriorities(t)
		h, v, err := s.run(t, func(_ *harness, p *engine.Plan) { inAnyOrder(p, priorities) })
		if v.plan == nil {
			return
		}
		counts.notePlan(s, v.plan)
		v.checkArrived(h, err)
		for _, op := range v.plan.Operations {
			declared := slices.ContainsFunc(s.drafts, func(d *draft) bool { return d.Kind == op.Kind && d.key == op.Name })
			v.require(op.Action == engine.Unlink || declared || op.Kind == "Member", "%s, which is not declared", &op)
			v.require(op.Action == engine.Release || s.options.Mode == engine.DeleteMode, "a release would %s", &op)
		}
	})
}

func TestPropertyTwoInventoriesSettle(t *testing.T) {
	checkProperty(t, map[string]int{"both wrote": 40, "settled": 40}, func(t *rapid.T, counts tally) {
		e := drawWith(t, "platform", func(d *dice) *editor {
			e := newEditor(d)
			e.populate([]string{"prod", "other", "prod", "other", ""})
			return e
		})
		var turns []*scenario
		var h *harness
		wrote, unmistakable := true, true
		for _, inventory := range []string{"prod", "other"} {
			s := drawWith(t, inventory, func(d *dice) *scenario {
				s := &scenario{inventory: inventory, ownOnly: true, options: engine.Options{Prune: d.flip()}}
				s.aim(&editor{d, e.Fork(), e.kinds, int64(100 * (len(turns) + 1)), e.addressed})
				// A document that takes another's object for its own rightly follows what happens to that object.
				s.exact, unmistakable = false, unmistakable && s.exact
				return s
			})
			var v verdict
			var err error
			if h, v, err = s.run(t, func(*harness, *engine.Plan) {}); v.plan == nil {
				return
			}
			if v.checkArrived(h, err); err != nil {
				return
			}
			turns, e.Platform, wrote = append(turns, s), h.Platform, wrote && len(v.plan.Operations) > 0
		}
		counts.note("both wrote", wrote)
		// The first may now be refused, as when it lists a member that the second has taken away. It must not fight back.
		if p, err := h.plan(turns[0].text(), turns[0].options); err == nil && unmistakable {
			counts.note("settled", true)
			if len(p.Operations) > 0 {
				t.Fatalf("the first inventory undoes the second's work:\n%s", describe(p))
			}
		}
	})
}
