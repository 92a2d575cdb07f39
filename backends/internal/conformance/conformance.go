// Package conformance is the one suite that every backend passes. For each case it creates an object, changes it
// step by step, and deletes it. After each step the plan must be empty, and so must the plan of the object's export.
// Planning and exporting must send no write, and every field of every kind must be covered.
package conformance

import (
	"slices"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// Key is the metadata.name of each case's object, which Given documents may refer to.
const Key = "subject"

// Platform is a backend with a server to test it on.
type Platform struct {
	Backend backends.Backend
	// Env is all the environment there is, for the backend and for secrets.
	Env map[string]string
	// Writes counts the writes that the server has seen. Without it, the backend's own log is believed.
	Writes func() int
	// Look reads one path of an object on the server, by other code than the backend's. The platform chooses the paths' syntax.
	Look  func(t *testing.T, kind, id, path string) string
	Cases []Case
	// Untested gives the reason for each "Kind", "Kind.field" or "Kind.field.inner" that the cases leave out,
	// for each "Kind.field changes" that they state but never change, and for each "Kind.field fact" and
	// "Kind.field=choice" that no Fact checks.
	Untested map[string]string
}

// Case is the life of one object. Cases run one after the other.
type Case struct {
	Name string // defaults to Kind
	Kind string
	// Given holds the documents that the object needs. They are created with it and deleted after it.
	Given string
	// Steps are YAML mappings with any of spec, ownership and absent. The first creates the object. Each later one
	// replaces the top-level fields of spec and ownership that it names, and must plan a change.
	Steps []string
	// Facts are what the server itself must say. Every field needs one, and so does each of its choices.
	Facts []Fact
	// Check, if set, is called after each step, for what a Fact cannot say.
	Check func(t *testing.T, step int, id string)
}

// Run runs the suite.
func Run(t *testing.T, platform Platform) {
	t.Helper()
	checkSchema(t, platform)
	runCases(t, platform)
	if platform.Backend.Schema().Lease.Kind != "" {
		t.Run("lock", func(t *testing.T) { checkLock(t, platform) })
	}
}

// checkSchema checks that the schema is sound, and that the cases cover it.
func checkSchema(t *testing.T, platform Platform) {
	t.Helper()
	if err := platform.Backend.Schema().Check(); err != nil {
		t.Fatalf("the schema is unsound:\n%v", err)
	}
	t.Run("coverage", func(t *testing.T) { checkCoverage(t, platform) })
}

func runCases(t *testing.T, platform Platform) {
	for _, c := range platform.Cases {
		t.Run(c.name(), func(t *testing.T) { runCase(t, platform, c) })
	}
}

func runCase(t *testing.T, platform Platform, c Case) {
	d := NewDriver(t, createWatcher{platform.Backend, t}, platform.Env)
	d.CountWrites(platform.Writes)
	steps := c.files(t, d)

	// Only what the case has created is ever deleted, so that the suite is safe on a real server.
	var created []engine.Pattern
	for _, op := range d.MustPlan(steps[0], engine.Options{}).Operations {
		if op.Action == engine.Create {
			created = append(created, engine.Pattern{Kind: op.Kind, Name: op.Name})
		} else if op.Action == engine.Update && op.LiveID != "" {
			t.Fatalf("%s exists already, as id %s: remove it, or give the case other names", op.Subject(), op.LiveID)
		}
	}
	if !slices.Contains(created, engine.Pattern{Kind: c.Kind, Name: Key}) {
		t.Fatal("the first step creates nothing: the object exists already")
	}
	current := steps[0]
	t.Cleanup(func() { d.deleteAll(current, created) })

	var id string
	for step, files := range steps {
		t.Logf("step %d: %s", step, c.Steps[step])
		if doc := c.subject(files); doc.Kind.MarkerLimit == 0 {
			doc.ID = id // without a marker, only its ID carries an object through a rename
		}
		report := d.MustApply(files, engine.Options{})
		if len(report) == 0 {
			t.Fatalf("step %d changes nothing", step)
		}
		current = files
		for _, event := range report {
			op := event.Operation
			if op.Kind == c.Kind && op.Name == Key && op.Action == engine.Create {
				if id = event.LiveID; step > 0 {
					t.Fatalf("step %d created the object again", step)
				}
			}
		}
		d.MustPlanEmpty(files, engine.Options{})
		d.checkExports(c.Kind, id, files.Inventory)
		c.checkFacts(t, platform, step, id)
		if c.Check != nil {
			c.Check(t, step, id)
		}
	}
}

// checkExports exports one object as a stranger would, and as its owner would with every list exclusive.
func (d *Driver) checkExports(kind, id, inventory string) {
	d.t.Helper()
	ids := map[string][]spec.Ref{d.schema.Name: {{Kind: kind, ID: id}}}
	for _, options := range []engine.ExportOptions{{}, {WithInventory: true, Ownership: spec.Exclusive}} {
		query := engine.Query{IDs: ids}
		if options.WithInventory {
			query.Inventory = inventory
		}
		text := d.Export(query, options)
		files := d.Load(text)
		if len(files.Documents) != 1 {
			d.t.Fatalf("the export of id %s has %d documents:\n%s", id, len(files.Documents), text)
		}
		if p := d.MustPlan(files, engine.Options{}); len(p.Operations)+len(p.Warnings) > 0 {
			d.t.Fatalf("the export does not plan empty:\n%s\n%s", Describe(p), text)
		}
	}
}

func (d *Driver) deleteAll(files *spec.Files, created []engine.Pattern) {
	options := engine.Options{Mode: engine.DeleteMode, Unowned: true, Only: created}
	if d.t.Failed() {
		if _, err := d.Apply(files, options); err != nil {
			d.t.Logf("cleaning up: %v", err)
		}
		return
	}
	deletes := slices.DeleteFunc(d.MustApply(files, options), func(e engine.Event) bool { return e.Operation.Action != engine.Delete })
	if len(deletes) < len(created) {
		d.t.Errorf("%d objects were created, but only %d deleted", len(created), len(deletes))
	}
	d.MustPlanEmpty(files, options)
}
