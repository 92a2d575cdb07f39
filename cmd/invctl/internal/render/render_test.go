package render

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/go-multierror"
	"pgregory.net/rapid"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// samplePlan has every action and every kind of note, and names that try to be more than text.
func samplePlan(t *testing.T) *engine.Plan {
	var plan engine.Plan
	data, err := os.ReadFile("testdata/plan.json")
	if err := errors.Join(err, json.Unmarshal(data, &plan)); err != nil {
		t.Fatal(err)
	}
	return &plan
}

var sampleItems = []engine.Item{
	{Site: "ams", Kind: "Folder", Name: "app", LiveName: "Shop", LiveID: "group-1", Path: "/Shop", Owner: "prod", Protected: true},
	{Site: "ams", Kind: "VM", Name: "数据库", LiveName: "数据库", LiveID: "vm-1", Path: "/Shop/数据库", Owner: "prod", Container: spec.Ref{Kind: "Folder", ID: "group-1"},
		Spec: map[string]any{"cpus": 2, "note": strings.Repeat("long ", 20), "tags": []any{"a", "b,c"}, "disks": []any{map[string]any{"slot": 0}}}},
	{Site: "ams", Kind: "VM", Name: "a\tb\x1b[2J", LiveID: "vm-22", Copy: true, Container: spec.Ref{Kind: "Folder", ID: "group-1"}},
	{Site: "ams", Kind: "VM", Name: "golden", LiveID: "vm-30", ManagedBy: "content library images"},
	{Site: "fra", Kind: "VM", Name: "alone", LiveID: "7", User: "alice", Container: spec.Ref{Kind: "Folder", ID: "group-1"}},
}

func TestGoldenFiles(t *testing.T) {
	plan := samplePlan(t)
	options := Options{Command: "apply", Missing: plan.Missing(engine.Consent{})}
	coloured := options
	coloured.Colour = true
	empty := &engine.Plan{Sites: []engine.Site{{Name: "vsphere", Backend: "vsphere", Endpoint: "https://vc.example.com/sdk"}}}
	report := engine.Report{
		{Operation: &plan.Operations[0], Status: engine.Done, LiveID: "group-9", Elapsed: 1500 * time.Millisecond},
		{Operation: &plan.Operations[1], Status: engine.Failed, Err: errors.New("busy\n\x1b[2J")},
		{Operation: &plan.Operations[3], Status: engine.Skipped, Err: engine.ErrInterrupted},
	}
	for name, print := range map[string]func(io.Writer) error{
		"plan.txt":     func(w io.Writer) error { return Text(w, plan, options) },
		"plan.ansi":    func(w io.Writer) error { return Text(w, plan, coloured) },
		"plan.md":      func(w io.Writer) error { return Markdown(w, plan, options) },
		"plan.dot":     func(w io.Writer) error { return DOT(w, plan) },
		"empty.txt":    func(w io.Writer) error { return Text(w, empty, Options{}) },
		"empty.md":     func(w io.Writer) error { return Markdown(w, empty, Options{}) },
		"question.txt": func(w io.Writer) error { Question(w, plan, Palette{}); return nil },
		"report.txt":   func(w io.Writer) error { return NewTextRun(w, plan, options).Report(report) },
		"table.txt":    func(w io.Writer) error { return Table(w, sampleItems, Columns{Site: true}) },
		"wide.txt":     func(w io.Writer) error { return Table(w, sampleItems, Columns{Wide: true}) },
		"tree.txt":     func(w io.Writer) error { return Tree(w, sampleItems) },
		"events.jsonl": func(w io.Writer) error {
			run := NewJSONRun(w, plan)
			for _, event := range report {
				run.Event(event)
			}
			return run.Report(report)
		},
	} {
		var got strings.Builder
		err, path := print(&got), filepath.Join("testdata", name+".golden")
		if *update {
			err = errors.Join(err, os.WriteFile(path, []byte(got.String()), 0o666))
		}
		want, readErr := os.ReadFile(path)
		if err := errors.Join(err, readErr); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(string(want), got.String()); diff != "" {
			t.Errorf("%s differs; -update rewrites it:\n%s", path, diff)
		}
	}
}

func TestGroupsAreAnOrderThatIsSafeToRun(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plan := &engine.Plan{}
		for i := range rapid.IntRange(1, 12).Draw(t, "operations") {
			op := engine.Operation{ID: i + 1, Name: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name"),
				Action: rapid.SampledFrom([]engine.Action{engine.Update, engine.Link, engine.Delete}).Draw(t, "action")}
			if i > 0 {
				op.DependsOn = rapid.SliceOfN(rapid.IntRange(1, i), 0, 2).Draw(t, "dependencies")
			}
			plan.Operations = append(plan.Operations, op)
		}
		shown := map[int]bool{}
		for _, op := range slices.Concat(byObject(plan)...) {
			for earlier := 1; earlier < op.ID; earlier++ {
				if !shown[earlier] && (op.Action == engine.Delete || slices.Contains(op.DependsOn, earlier)) {
					t.Fatalf("%d is shown before %d", op.ID, earlier)
				}
			}
			shown[op.ID] = true
		}
		if len(shown) != len(plan.Operations) {
			t.Fatalf("%d of %d operations are shown", len(shown), len(plan.Operations))
		}
	})
}

func TestALargePlanFitsAComment(t *testing.T) {
	plan := &engine.Plan{}
	for i := range 3000 {
		name := fmt.Sprint("machine-with-a-long-name-", i)
		plan.Operations = append(plan.Operations, engine.Operation{ID: i + 1, Action: engine.Delete, Kind: "VM", Name: name, Effect: spec.DataLoss})
		plan.Warnings = append(plan.Warnings, engine.Warning{Kind: "VM", Name: name, Message: "look"})
		plan.Orphans = append(plan.Orphans, engine.Object{Kind: "VM", Name: name})
	}
	plan.Copies = plan.Orphans
	var page strings.Builder
	if err := Markdown(&page, plan, Options{Command: "apply", Missing: plan.Missing(engine.Consent{})}); err != nil {
		t.Fatal(err)
	}
	if page.Len() > 65536 {
		t.Errorf("the comment has %d bytes", page.Len())
	}
	for _, want := range []string{"3000 to delete", "erases data of 3000 objects", "`--allow-data-loss '*'`", "cut short by"} {
		if !strings.Contains(page.String(), want) {
			t.Errorf("the comment lacks %q", want)
		}
	}
}

func TestOfferedFlagsCoverNamesThatCannotBeShown(t *testing.T) {
	got := Flags(engine.Consent{Restart: []string{"VM/a\x1b\u202e'b"}, MaxDelete: 12})
	if want := []string{`--allow-restart 'VM/a??'\''b'`, "--max-delete 12"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestErrorsAreSplitOnlyWhereTheyWereJoined(t *testing.T) {
	many := &multierror.Error{Errors: []error{errors.New("c"), errors.New("d")}, ErrorFormat: func([]error) string { return "c\nd" }}
	var got strings.Builder
	Errors(&got, errors.Join(fmt.Errorf("site x: %w", errors.Join(errors.New("a\nforged"), errors.New("b"))), many, fmt.Errorf("%w: then", io.EOF)))
	if want := "error: site x: a\\nforged\nerror: site x: b\nerror: c\nerror: d\nerror: EOF: then\n"; got.String() != want {
		t.Errorf("got:\n%swant:\n%s", &got, want)
	}
}
