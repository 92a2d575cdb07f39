package sequence

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/engine"
)

const steps = 4

// story is one sequence.
type story struct {
	editor
	platform *Platform
	server   Server
	now      *state
	// requestTimeout ends a hang, and the other limits follow it. overloaded says that a slow machine came near one.
	requestTimeout time.Duration
	overloaded     bool

	text     strings.Builder
	shown    []string // the documents as the text last had them
	verdicts verdicts
	totals   totals
}

// tell runs the sequence of one seed, up to the first step that fails.
func tell(platform *Platform, seed uint64, requestTimeout time.Duration) (s *story) {
	s = &story{platform: platform, requestTimeout: requestTimeout, totals: totals{"sequences": 1}}
	s.editor = editor{Dice: Dice{rand.New(rand.NewPCG(seed, 0))}, schema: platform.Backend.Schema(), recipes: platform.Recipes}
	defer func() {
		if cause := recover(); cause != nil {
			s.verdicts.add("panic", "%v\n%s", cause, debug.Stack())
		}
	}()
	s.server = platform.Start(s.fork())
	defer s.server.Close()
	s.look()
	for step := 1; step <= steps && len(s.verdicts) == 0; step++ {
		s.say("step %d", step)
		s.step(seed)
	}
	return s
}

// fork returns dice of their own for choices whose number depends on the server.
func (s *story) fork() Dice { return Dice{rand.New(rand.NewPCG(s.Uint64(), 0))} }

func (s *story) look() { s.now = newState(s.schema, s.server.Objects()) }

func (s *story) say(format string, args ...any) { fmt.Fprintf(&s.text, format+"\n", args...) }

func (s *story) step(seed uint64) {
	accepted, options, fault := s.docs.clone(), engine.Options{}, tap.None
	if len(s.docs) == 0 {
		s.begin(seed)
	} else {
		defer s.meddle()()
		options = s.edit()
	}
	if s.Chance(50) {
		fault = pick(s.Dice, faults)
	}
	s.showDocuments()
	s.totals["steps"]++
	before := s.now
	a := s.run(options, fault)
	switch {
	case a.err == nil:
		s.judgeSuccess(s.judge(before, s.now, options), a.plan)
	case a.plan == nil && a.writes > 0:
		s.verdicts.add("undeclared", "planning wrote")
	case a.plan == nil && !a.struck:
		s.refused(a, accepted)
	case !a.struck:
		s.verdicts.add("accepted", "the plan failed with no fault: %v", a.err)
	default:
		s.mend(before, options, a, accepted)
	}
}

func (s *story) refused(a *apply, accepted documents) {
	s.totals["refusals"]++
	s.totals[refusalPrefix+gist(a.err)]++
	s.docs = accepted
}

// meddle may change objects by hand, and returns what undoes the changes that are only for this step.
func (s *story) meddle() (undo func()) {
	dice, undo := s.fork(), func() {}
	if !dice.Chance(50) {
		return undo
	}
	var objects []*Object
	for _, d := range s.docs {
		if o := (view{s.now, s.docs}).object(d); o != nil {
			objects = append(objects, slices.Repeat([]*Object{o}, 1+d.recipe.Weight)...)
		}
	}
	what, takeBack := s.server.Meddle(dice, pick(dice, objects))
	s.look()
	if what != "" {
		s.say("  by hand: %s", what)
		s.totals["hand edits"]++
	}
	if takeBack == nil {
		return undo
	}
	return func() {
		takeBack()
		s.look()
	}
}

func (s *story) showDocuments() {
	lines := s.docs.lines(s.schema)
	for _, line := range s.shown {
		if !slices.Contains(lines, line) {
			s.say("  - %s", line)
		}
	}
	for _, line := range lines {
		if !slices.Contains(s.shown, line) {
			s.say("  + %s", line)
		}
	}
	s.shown = lines
}

// run applies, counts, and writes down what happened.
func (s *story) run(options engine.Options, fault tap.Fault) *apply {
	before := s.now
	a := s.apply(options, fault)
	s.say("  apply%s", flags(options))
	if a.plan != nil {
		s.totals["applies"]++
		s.say("%s", indent(conformance.Describe(a.plan)))
		s.totals.countOperations(a.plan, options)
	}
	s.say("    sent: %s", strings.Join(a.calls, "; "))
	if a.err != nil {
		s.say("%s", indent("error: "+a.err.Error()))
	}
	if a.struck {
		s.totals[faultPrefix+faultName(fault)]++
	}
	if a.writes > 0 {
		s.totals["applies that wrote"]++
	}
	a.judgeVMs(&s.verdicts, before, s.now, s.platform.Frozen)
	a.judgeOutages(&s.verdicts, max(options.MaxUnavailable, 1))
	return a
}

func (s *story) judge(before, after *state, options engine.Options) judge {
	return judge{verdicts: &s.verdicts, before: view{before, s.docs}, after: view{after, s.docs}, options: options, sideEffect: s.platform.SideEffect}
}

func (s *story) judgeSuccess(j judge, plan *engine.Plan) {
	j.goal(plan)
	j.undeclared()
	j.duplicates()
	if len(plan.Operations) > 0 {
		err := s.session(context.Background(), engine.Options{Prune: j.options.Prune && !j.options.KeepReplaced}, 0, nil, func(_ context.Context, _ *engine.Session, next *engine.Plan) error {
			if len(next.Operations) > 0 {
				s.verdicts.add("converges", "the next plan is not empty:\n%s", indent(conformance.Describe(next)))
			}
			return nil
		})
		if err != nil {
			s.verdicts.add("converges", "the next plan fails: %v", err)
		}
	}
	s.applied()
}

// mend judges a run that a fault has ended, applies again, and judges the two runs as one.
func (s *story) mend(before *state, options engine.Options, failed *apply, accepted documents) {
	between := s.now
	again := s.optionsAfter(before, options)
	next := s.run(again, tap.None)
	if next.plan == nil && again.Prune != options.Prune { // some other orphan cannot be pruned
		again.Prune = false
		next = s.run(again, tap.None)
	}
	if next.plan == nil && failed.plan == nil {
		s.refused(next, accepted)
		return
	}
	if next.err != nil {
		s.verdicts.add("converges", "the next apply fails: %v", next.err)
		return
	}
	killed := failed.fault == kill
	j := s.judge(before, between, options)
	j.unfinished, j.killed, j.told = true, killed, j.inError(failed.err)
	if killed {
		j.told = j.inPlan(next.plan)
	}
	j.undeclared()
	j.duplicates()
	j.leftOff()

	options.Prune = again.Prune
	if failed.plan == nil {
		failed = next
	}
	j = s.judge(before, s.now, options)
	j.mended, j.killed = true, killed
	s.judgeSuccess(j, failed.plan)
}

// optionsAfter returns what docs/safety.md says to run after a failure: --replace only while the old object is still
// the document's, --prune for one that was retired, and --adopt for a new one that did not get its marker.
func (s *story) optionsAfter(before *state, options engine.Options) engine.Options {
	was, is := view{before, s.docs}, view{s.now, s.docs}
	again := engine.Options{Prune: options.Prune || slices.ContainsFunc(is.objects, (*Object).retired), MaxUnavailable: options.MaxUnavailable}
	for _, d := range s.docs {
		old, current := was.object(d), is.object(d)
		if current == nil {
			continue
		}
		if pattern := (engine.Pattern{Kind: d.kind.Name, Name: d.key}); old != nil && old.ID == current.ID && slices.Contains(options.Replace, pattern) {
			again.Replace = append(again.Replace, pattern)
		}
		again.Adopt = again.Adopt || current.Marker == "" && d.kind.MarkerLimit > 0
	}
	again.KeepReplaced = options.KeepReplaced && len(again.Replace) > 0
	return again
}

func flags(options engine.Options) (text string) {
	if options.Prune {
		text += " --prune"
	}
	if options.Adopt {
		text += " --adopt"
	}
	if options.KeepReplaced {
		text += " --keep-replaced"
	}
	if options.MaxUnavailable > 1 {
		text += fmt.Sprint(" --max-unavailable ", options.MaxUnavailable)
	}
	for _, pattern := range options.Replace {
		text += " --replace " + pattern.String()
	}
	return text
}

func indent(text string) string {
	return "    " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n    ")
}
