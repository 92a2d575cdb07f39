package engine_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// record has the next apply write an undo file. It is never closed, as after a kill.
func (h *harness) record(path string, files *spec.Files, p *engine.Plan) {
	log, err := engine.NewUndoLog(path, files, p)
	if err != nil {
		h.t.Fatalf("%v", err)
	}
	h.applyOptions.OnEvent = func(event engine.Event) {
		if h.ctx.Err() == nil {
			_ = log.Note(event)
		}
	}
}

// undo plans and applies the way back, and records that in turn if it is given a path.
func (h *harness) undo(path, recordAs string) (p *engine.Plan, err error) {
	h.applyOptions.OnEvent = nil
	u, err := engine.ReadUndo(path, h.schemas())
	if err != nil {
		return nil, err
	}
	err = h.session(u.Files.Sites, func(session *engine.Session) error {
		if p, err = u.Plan(h.ctx, session, engine.Options{MaxUnavailable: 100}); err != nil {
			return err
		}
		if recordAs != "" {
			h.record(recordAs, u.Files, p)
		}
		_, err := session.Apply(h.ctx, p, h.applyOptions)
		return err
	})
	return p, err
}

func scratchDir(t *rapid.T) string {
	dir, err := os.MkdirTemp("", "invctl-test-")
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// unlisted returns how the objects that the first world had differ in the second, and those that only the second has.
// It passes over what the plan's warnings name, and over references to those. A warning has the name that the run left, as in ran.
func unlisted(want, ran, got *world, p *engine.Plan, names map[spec.Ref]string) (wrong []string) {
	listed := func(w *world, ref spec.Ref) bool {
		return slices.ContainsFunc(p.Warnings, func(warning engine.Warning) bool {
			// A new object may have no marker to give its key, and one that is made again no name.
			isNew := !want.has(ref) && (warning.Name == names[spec.Ref{Kind: ref.Kind, Name: w.name(ref)}] || w.name(ref) == "" && strings.HasPrefix(warning.Name, "id:"))
			return warning.Kind == ref.Kind && (isNew || warning.Name == names[ref] || ran.has(ref) && warning.Name == ran.name(ref) ||
				w.has(ref) && (warning.Name == w.name(ref) || warning.Name == stampOf(w.byRef[ref]).key))
		})
	}
	mentionsListed := func(line string) bool {
		return slices.ContainsFunc(want.refs(), func(ref spec.Ref) bool { return listed(want, ref) && strings.Contains(line+" ", want.label(want, ref)) }) ||
			slices.ContainsFunc(got.refs(), func(ref spec.Ref) bool { return listed(got, ref) && strings.Contains(line, got.label(want, ref)) })
	}
	unlinked := withoutLinksTo(want, func(ref spec.Ref) bool { return listed(want, ref) && !got.has(ref) }).lines(want)
	neverLinked := withoutLinksTo(got, func(ref spec.Ref) bool { return listed(got, ref) && !want.has(ref) }).lines(want)
	for line := range strings.Lines(differences(want, want, got)) {
		side, object, _ := strings.Cut(line, " ")
		if !mentionsListed(line) && !slices.Contains(map[string][]string{"got": unlinked, "want": neverLinked}[side], strings.TrimSpace(object)) {
			wrong = append(wrong, line)
		}
	}
	return wrong
}

// withoutLinksTo returns a world's objects as they are once some have gone, and taken their memberships along.
func withoutLinksTo(w *world, gone func(spec.Ref) bool) *world {
	left := &world{objects: slices.Clone(w.objects), byRef: w.byRef}
	for i := range left.objects {
		object := &left.objects[i]
		object.Values = maps.Clone(object.Values)
		for _, field := range fieldsOf(object.Kind, func(f *spec.Field) bool { return f.Type == spec.Links }) {
			links := slices.DeleteFunc(slices.Clone(object.Values.List(field.Name)), func(other any) bool { return gone(other.(spec.Ref)) })
			if object.Values[field.Name] = links; len(links) == 0 {
				delete(object.Values, field.Name)
			}
		}
	}
	return left
}

func TestPropertyUndoGivesThePlatformBack(t *testing.T) {
	checkProperty(t, map[string]int{"undone": 45, "wholly": 20, "after a fault": 20}, func(t *rapid.T, counts tally) {
		s, priorities := drawWith(t, "scenario", drawScenario), drawPriorities(t)
		m := drawWith(t, "mishap", func(d *dice) mishap { return mishap{d.below(12), d.flip(), pick(d, "crash", "error", "", "")} })
		if !s.exact || slices.ContainsFunc(s.before.objects, func(o backends.Object) bool { return o.Marker != "" && stampOf(&o).id == "" }) {
			return // an undo also completes a create that an earlier run left unfinished
		}
		s.options.KeepReplaced = len(s.options.Replace) > 0 && rapid.Bool().Draw(t, "keep")
		if _, err := harnessOn(t, s.platform.Fork()).plan(s.text(), s.options); err != nil {
			s.options.KeepReplaced = false // only a delete frees what the successor needs
		}
		path := filepath.Join(scratchDir(t), "undo.json")
		h, v, _ := s.run(t, func(h *harness, p *engine.Plan) {
			files, _ := h.load(s.text())
			if inAnyOrder(p, priorities); m.Sort != "" {
				m.befall(h, 12)
			}
			h.record(path, files, p)
		})
		names := map[spec.Ref]string{}
		for _, op := range v.plan.Operations {
			names[spec.Ref{Kind: op.Kind, ID: op.LiveID}] = op.Name
			if i := slices.IndexFunc(op.Changes, func(c engine.Change) bool { return c.Field == spec.NameField }); i >= 0 && op.Action == engine.Create {
				names[spec.Ref{Kind: op.Kind, Name: op.Changes[i].After.(string)}] = op.Name
			}
		}
		h = harnessOn(t, h.Platform)
		h.OnCall = nil
		ran := worldOf(h.Platform)
		p, err := h.undo(path, "")
		// With no marker, what a killed create has made is a stranger, and blocks the delete of what holds it.
		if needsItsLinks(err) || s.inventory == "" && m.Sort != "" && err != nil && strings.Contains(err.Error(), "while it holds or is used by") {
			return
		}
		v.require(err == nil, "undo: %v", err)
		wrong := unlisted(s.before, ran, worldOf(h.Platform), p, names)
		v.require(len(wrong) == 0, "after the undo\n%s\nthere is still\n%s", describe(p), strings.Join(wrong, ""))
		counts.note("undone", len(p.Operations) > 0)
		counts.note("wholly", len(p.Operations) > 0 && len(p.Warnings) == 0)
		counts.note("after a fault", m.Sort != "")
	})
}
