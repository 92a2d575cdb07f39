package engine_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/invctl/invctl/spec"
)

const (
	pullHead = "apiVersion: invctl/v1\nkind: Inventory\nmetadata: {name: ours}\nspec: {vars: {cpus: 1}}\n---\n"
	pullVM   = "apiVersion: memory/v1\nkind: VM\nmetadata: {name: web}\n"
)

func TestPullChangesOnlyTheValue(t *testing.T) {
	disk := func(slot int64, size spec.Bytes) spec.Values { return spec.Values{"slot": slot, "size": size} }
	for _, c := range []struct {
		before, after string
		live          spec.Values
	}{
		{"spec:\n  cpus: \"2\"   # two\n  note: 'a'\n", "spec:\n  cpus: \"4\"   # two\n  note: 'it''s $${x}'\n", spec.Values{"cpus": int64(4), "note": "it's ${x}"}},
		{"spec: {note: 0640}\n", "spec: {note: 0644}\n", spec.Values{"note": "0644"}},
		{"spec: {note: é, cpus: 1}\n", "spec: {note: \"a, b\", cpus: 2}\n", spec.Values{"note": "a, b", "cpus": int64(2)}},
		{"spec:\n  note: | # why\n    one\n\n  cpus: 1\n", "spec:\n  note: |- # why\n    one\n    two\n\n  cpus: 1\n", spec.Values{"note": "one\ntwo"}},
		{"spec:\n  note: a\n    b\n  cpus: 1\n", "spec:\n  note: null\n  cpus: 1\n", spec.Values{"note": nil}},
		{"# none", "spec: {name: www}\n# none", spec.Values{"name": "www"}},
		{"spec:\n  disks:\n  - slot: 0\n    size: 1024 MiB\n  # data\n  - {slot: 1, size: 1GiB} # old\n", "spec:\n  disks:\n  - slot: 0\n    size: 3072 MiB\n  # data\n  - {slot: 2, size: 1GiB}\n",
			spec.Values{"disks": []any{disk(0, 3*spec.GiB), disk(2, spec.GiB)}}},
		{"spec:\n  aliases: # other names\n    - a\n  dns: [x, y, z]\n", "spec:\n  aliases: [] # other names\n  dns: [x, z, w]\n", spec.Values{"aliases": nil, "dns": []any{"x", "z", "w"}}},
		{"spec:\n  extra: {\n    a: b, # first\n    c: d\n  }\n", "spec:\n  extra: {\n     # first\n    c: d,\n    e: f\n  }\n", spec.Values{"extra": spec.Values{"c": "d", "e": "f"}}},
		{"spec: {aliases: [a]}\nownership: {aliases: shared}\nabsent: {aliases: [b]}\n", "spec: {aliases: [a]}\nownership: {aliases: shared}\nabsent: {aliases: []}\n", spec.Values{"aliases": []any{"a", "b", "c"}}},
	} {
		for style, save := range map[string]func(string) string{
			"plain":   func(text string) string { return text },
			"Windows": func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") },
			"UTF-16": func(text string) string {
				s, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
				return s
			},
		} {
			h, dir := newHarness(t), t.TempDir()
			h.mustApply(pullHead+pullVM+c.before, plainly)
			for field, value := range c.live {
				h.Set(h.ref("VM", "web"), field, value)
			}
			path := writeText(t, dir, "f.yaml", save(pullHead+pullVM+c.before))
			refused := h.pull(dir)
			if got, _ := os.ReadFile(path); string(got) != save(pullHead+pullVM+c.after) || len(refused) > 0 {
				t.Errorf("%s: of\n%s\nit made\n%s\nand left %v", style, c.before, got, refused)
			}
		}
	}
}

func TestPullLeavesWhatIsNotWrittenThere(t *testing.T) {
	for text, want := range map[string]string{
		pullVM + "spec: {cpus: '${var.cpus}'}":                 "spec.cpus: it comes from ${var.cpus} on line 9",
		pullVM + "forEach: [a]\nspec: {cpus: 1}":               "all the copies of its forEach",
		pullVM + "let: {a: &n 1}\nspec: {cpus: *n}":            "it comes from the anchor &n on line 9",
		pullVM + "let: {a: {cpus: 1}}\nspec: {<<: '${let.a}'}": "it may come from << on line 10",
		"{apiVersion: invctl/v1, kind: Use, metadata: {name: u}, spec: {component: c}}\n---\napiVersion: invctl/v1\nkind: Component\nmetadata: {name: c}\n" +
			"spec: {documents: [{apiVersion: memory/v1, kind: VM, metadata: {name: web}, spec: {cpus: 1}}]}": "it comes from a component, in Use u",
	} {
		h, dir := newHarness(t), t.TempDir()
		h.mustApply(pullHead+text, plainly)
		h.Set(h.ref("VM", "web"), "cpus", int64(2))
		path := writeText(t, dir, "f.yaml", pullHead+text)
		refused := h.pull(dir)
		if got, _ := os.ReadFile(path); string(got) != pullHead+text || len(refused) != 1 || !strings.Contains(refused[0].Where()+": "+refused[0].Reason, want) {
			t.Errorf("%s: it left %v", text, refused)
		}
	}
}

func TestPullPutsNoSecretInAFile(t *testing.T) {
	h, dir := newHarness(t), t.TempDir()
	h.env["TOKEN"] = "canary-1"
	text := pullHead + pullVM + "spec: {extra: {token: {env: TOKEN}}}\nownership: {extra: exclusive}\n"
	h.mustApply(text, plainly)
	h.Set(h.ref("VM", "web"), "extra", spec.Values{"token": "canary-2", "copy": "has canary-1", "plain": "a"})
	path := writeText(t, dir, "f.yaml", text)
	h.pull(dir)
	if got, _ := os.ReadFile(path); string(got) != strings.Replace(text, "TOKEN}", "TOKEN}, plain: a", 1) {
		t.Errorf("got\n%s", got)
	}
}

func TestPullRemovesADocumentWhosePinnedObjectHasGone(t *testing.T) {
	h, dir := newHarness(t), t.TempDir()
	pinned := func(name string) string {
		return fmt.Sprintf("apiVersion: memory/v1\nkind: Folder\nmetadata: {name: %s, id: '%s'}\n", name, h.Add("Folder", name, nil).ID)
	}
	kept, first, last := pinned("kept"), pinned("first"), pinned("last")
	path := writeText(t, dir, "a.yaml", first+"---\n"+kept+"---\n"+last)
	writeText(t, dir, "b.yaml", pinned("alone"))
	for _, name := range []string{"first", "last", "alone"} {
		h.Remove(h.ref("Folder", name))
	}
	h.pull(dir)
	entries, _ := os.ReadDir(dir)
	if got, _ := os.ReadFile(path); string(got) != kept || slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() != "a.yaml" }) {
		t.Errorf("got %v, with\n%s", entries, got)
	}
}

func TestPullLeavesNewestAsItIs(t *testing.T) {
	h, dir := newHarness(t, func(schema *spec.Schema) {
		cluster := schema.Kind("VM").Field("cluster")
		cluster.Newest, cluster.Facts = "note", []string{"note"}
	}), t.TempDir()
	h.Add("Cluster", "east", spec.Values{"note": "2026"})
	text := pullHead + pullVM + "spec: {cluster: 'newest:e*', cpus: 1}\n"
	h.mustApply(text, plainly)
	h.Set(h.ref("VM", "web"), "cpus", int64(2))
	path := writeText(t, dir, "f.yaml", text)
	h.pull(dir)
	if got, _ := os.ReadFile(path); string(got) != strings.Replace(text, "*', cpus: 1", "*', cpus: 2", 1) {
		t.Errorf("got\n%s", got)
	}
}

func TestPullFindsAPartAfterOneThatStandsForSeveral(t *testing.T) {
	h, dir := newHarness(t, func(schema *spec.Schema) { schema.Kind("VM").Field("nics").Field("slot").Flags |= spec.Spreads }), t.TempDir()
	text := pullHead + pullVM + "spec: {nics: [{slot: [0, 1, 2]}, {slot: 3}, {slot: 4}]}\n"
	h.mustApply(text, plainly)
	nics := h.object("VM", "web").Values.List("nics")
	h.Set(h.ref("VM", "web"), "nics", []any{nics[0], nics[2], nics[4]})
	path := writeText(t, dir, "f.yaml", text)
	refused := h.pull(dir)
	if got, _ := os.ReadFile(path); string(got) != strings.Replace(text, "{slot: 3}, ", "", 1) || len(refused) != 1 || !strings.Contains(refused[0].Reason, "one of the 3") {
		t.Errorf("it left %v, and made\n%s", refused, got)
	}
}
