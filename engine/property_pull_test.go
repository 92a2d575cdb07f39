package engine_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"
	"pgregory.net/rapid"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// pull amends the files of a folder, and writes them.
func (h *harness) pull(dir string, only ...string) (refused []spec.Refusal) {
	h.t.Helper()
	revision, err := spec.NewRevision(spec.Input{Paths: []string{dir}}, h.schemas(), h.getenv)
	if err == nil {
		err = h.session(revision.Files.Sites, func(session *engine.Session) error {
			snapshot, err := session.Read(h.ctx, revision.Files, plainly)
			if err == nil {
				refused = revision.Amend(engine.Gone(revision.Files, snapshot, h.patterns(only...)))
				refused, err = append(refused, engine.Pull(revision, snapshot, h.patterns(only...))...), revision.Write()
			}
			return err
		})
	}
	if err != nil {
		h.t.Fatalf("pull: %v", err)
	}
	return refused
}

// restyled writes JSON documents as people might: each collection in block or flow style, with a numbered comment above each document.
func restyled(d *dice, text string) string {
	var restyle func(n *yaml.Node)
	restyle = func(n *yaml.Node) {
		if n.Kind == yaml.ScalarNode && n.Tag == "!!str" {
			n.Style = pick(d, 0, 0, yaml.SingleQuotedStyle, yaml.DoubleQuotedStyle)
		} else if !d.oneIn(3) {
			n.Style = 0
		}
		for _, item := range n.Content {
			restyle(item)
		}
	}
	var out bytes.Buffer
	for i, document := range strings.Split(text, "---\n") {
		var parsed yaml.Node
		if _ = yaml.Unmarshal([]byte(document), &parsed); len(parsed.Content) == 0 {
			continue
		}
		if fmt.Fprintf(&out, "---\n# comment %d\n", i); d.oneIn(5) {
			out.WriteString(document)
			continue
		}
		restyle(&parsed)
		encoder := yaml.NewEncoder(&out)
		encoder.SetIndent(pick(d, 2, 4))
		_ = encoder.Encode(&parsed)
	}
	return out.String()
}

func TestPropertyAfterPullThePlanIsEmpty(t *testing.T) {
	checkProperty(t, map[string]int{"rewritten": 25, "emptied": 15}, func(t *rapid.T, counts tally) {
		s := drawWith(t, "scenario", func(d *dice) *scenario { return drawScenarioWith(d, false) })
		if !s.exact || len(s.options.Replace) > 0 {
			return
		}
		h, v, err := s.run(t, func(*harness, *engine.Plan) {})
		if err != nil {
			return
		}
		dir, text := scratchDir(t), drawWith(t, "text", func(d *dice) string { return restyled(d, s.text()) })
		path := filepath.Join(dir, "all.yaml")
		read := func() string { data, _ := os.ReadFile(path); return string(data) }
		v.require(os.WriteFile(path, []byte(text), 0o600) == nil, "cannot write")
		h.pull(dir) // it states what the documents leave to a warning
		text = read()
		h.pull(dir)
		v.require(read() == text, "a second pull made\n%s\nof\n%s", read(), text)
		h.mustPlanEmpty(text, plainly)

		applied := worldOf(h.Platform)
		drawWith(t, "hand edits", func(d *dice) string {
			e := newEditor(d)
			e.Platform, e.addressed, e.kinds = h.Platform, false, nil
			for _, draft := range s.drafts {
				e.kinds = append(e.kinds, draft.ref.Kind)
			}
			e.edit()
			e.repeat(5, e.edit)
			return differences(applied, applied, worldOf(h.Platform))
		})
		h.TakeCalls()
		needed, _ := h.plan(text, plainly)
		refused := h.pull(dir)
		v.require(len(h.TakeCalls()) == 0, "pull wrote to the platform")
		v.require(strings.Count(read(), "# comment") == strings.Count(text, "# comment"), "a comment has gone from\n%s", read())
		counts.note("rewritten", read() != text)
		for _, refusal := range refused { // only shorthand, and what a document must state, can stand in the way here
			v.require(strings.Contains(refusal.Reason, "would not load") || strings.Contains(text, "path"), "%s of %s: %s\n%s", refusal.Where(), refusal.Document.Name, refusal.Reason, text)
		}
		p, err := h.plan(read(), plainly)
		// An object that has gone, or is no longer found, is still to be created, with all that follows from that.
		if err != nil || len(refused) > 0 || slices.ContainsFunc(p.Operations, func(op engine.Operation) bool { return op.Action == engine.Create || op.Action == engine.Delete }) {
			return
		}
		p.Operations = slices.DeleteFunc(p.Operations, func(op engine.Operation) bool { // a document has found an orphan by its name
			return len(op.Changes) > 0 && op.Changes[0].Field == "metadata.name" &&
				!slices.ContainsFunc(op.Changes, func(c engine.Change) bool { return !strings.HasPrefix(c.Field, "metadata.") })
		})
		v.require(len(p.Operations) == 0, "the plan of\n%s\nis\n%s", read(), describe(p))
		counts.note("emptied", needed == nil || len(needed.Operations) > 0)
		if needed != nil && len(needed.Operations)+len(needed.Warnings) == 0 {
			v.require(read() == text, "with nothing to accept, it made\n%s", read())
		}
	})
}
