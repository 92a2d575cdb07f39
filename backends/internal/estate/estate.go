// Package estate is the one test of a platform that other people and systems share. It takes the estate over as the
// README advises, edits it, prunes it and deletes it, and checks that nobody else came to harm and no secret was shown.
package estate

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// Inventory is the name that the test takes the estate over with. Somebody else may be using it too.
const Inventory = "prod"

// Estate is a lived-in platform.
type Estate struct {
	Schema *spec.Schema
	Env    map[string]string
	// Others reads on the server, by other code than the backend's, all that is somebody else's: each object or part
	// under a label. A value must be the same for as long as the thing is unharmed.
	Others func(t *testing.T) map[string]string
	// Trespasses describes each write that the server has seen addressed to somebody else's object.
	Trespasses func() []string
	// Canaries are secrets that the estate holds.
	Canaries []string
	// LeftOut are texts that the export's standard error must have.
	LeftOut []string
	// Edits replace top-level fields of exported documents, by "Kind/key".
	Edits map[string]spec.Values
	// Prune and Delete name, as "Kind/key", exported objects that go in those two ways.
	Prune, Delete []string
	// InUse are exported objects that hold, or are used by, something of somebody else's. Neither way may remove them.
	InUse []string
}

// Run runs the test. Its package must call clitest.Main.
func Run(t *testing.T, estate Estate) {
	t.Helper()
	v := &visit{Estate: estate, t: t, cli: clitest.New(t, estate.Env), before: estate.Others(t)}
	if len(v.before) == 0 || len(v.Canaries) == 0 || len(v.Edits) == 0 || len(v.Prune) == 0 || len(v.Delete) == 0 || len(v.InUse) == 0 {
		t.Fatal("the estate needs others' objects, canaries, edits, and objects to prune, to delete and in use")
	}
	v.list()
	files := v.export()
	v.adopt(files)
	v.edit(files)
	v.refuseInUse(files)
	v.prune(files)
	v.delete(files)
}

// visit is one run of the test.
type visit struct {
	Estate
	t      *testing.T
	cli    *clitest.CLI
	before map[string]string
	ids    map[string]string // of what was exported, by "Kind/key"
}

// run runs invctl, and then checks all that must hold after any command.
func (v *visit) run(status int, args ...string) clitest.Result {
	v.t.Helper()
	command, result := "invctl "+strings.Join(args, " "), v.cli.Run(args...)
	v.checkPrivate(command, result.Stdout+result.Stderr)
	if writes := v.Trespasses(); len(writes) > 0 {
		v.t.Fatalf("%s wrote to what is somebody else's: %s", command, strings.Join(writes, "; "))
	}
	after := v.Others(v.t)
	for _, label := range slices.Sorted(maps.Keys(v.before)) {
		if after[label] != v.before[label] {
			v.t.Fatalf("%s harmed %s:\nbefore: %s\nafter:  %s", command, label, v.before[label], after[label])
		}
	}
	if result.Status != status {
		v.t.Fatalf("%s: status %d, want %d\n%s%s", command, result.Status, status, result.Stdout, result.Stderr)
	}
	return result
}

func (v *visit) checkPrivate(where, text string) {
	v.t.Helper()
	for _, canary := range v.Canaries {
		if strings.Contains(text, canary) {
			v.t.Errorf("%s shows the secret %q", where, canary)
		}
	}
}

// apply applies with consent to everything, and checks that this did something and left nothing to do.
func (v *visit) apply(files *spec.Files, flags ...string) {
	v.t.Helper()
	args, saved := append([]string{"-f", v.save(files)}, flags...), filepath.Join(v.t.TempDir(), "saved.plan")
	v.run(2, append([]string{"plan", "--detailed-exitcode", "-o", "json", "--out", saved}, args...)...)
	v.checkPrivate("the saved plan", v.read(saved))
	v.run(0, slices.Concat([]string{"apply", "--yes", "-v"}, clitest.AllowAll, args)...)
	v.run(0, append([]string{"plan", "--detailed-exitcode"}, args...)...)
}

func (v *visit) list() {
	for _, format := range []string{"wide", "json", "yaml"} {
		v.run(0, "get", "--backend", v.Schema.Name, "-o", format)
	}
}

// export asks for exclusive ownership, which is the most that an export can claim.
func (v *visit) export() *spec.Files {
	dir := filepath.Join(v.t.TempDir(), "export")
	result := v.run(0, "export", "--backend", v.Schema.Name, "--inventory", Inventory, "--ownership", "exclusive", "--out-dir", dir)
	for _, text := range v.LeftOut {
		if !strings.Contains(result.Stderr, text) {
			v.t.Errorf("the export does not say %q:\n%s", text, result.Stderr)
		}
	}
	v.must(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			v.checkPrivate(path, v.read(path))
		}
		return err
	}))
	v.run(0, "plan", "--detailed-exitcode", "--prune", "-f", dir)
	files, err := spec.Load(spec.Input{Paths: []string{dir}}, []*spec.Schema{v.Schema})
	v.must(err)
	v.ids = map[string]string{}
	for _, doc := range files.Documents {
		v.ids[doc.Kind.Name+"/"+doc.Name] = doc.ID
	}
	for _, subject := range slices.Concat(v.Prune, v.Delete, v.InUse) {
		if files.Documents[v.find(files, subject)].ID == "" {
			v.t.Fatalf("%s must start with no marker", subject)
		}
	}
	return files
}

func (v *visit) adopt(files *spec.Files) { v.apply(files, "--adopt") }

func (v *visit) edit(files *spec.Files) {
	for subject, fields := range v.Edits {
		maps.Copy(files.Documents[v.find(files, subject)].Spec, fields)
	}
	v.apply(files)
}

func (v *visit) refuseInUse(files *spec.Files) {
	for _, subject := range v.InUse {
		v.run(1, slices.Concat([]string{"delete", "--yes", "--unowned", "-f", v.save(files), subject}, clitest.AllowAll)...)
	}
	for _, subject := range v.InUse {
		v.checkExists(subject, true)
	}
}

func (v *visit) prune(files *spec.Files) {
	for _, subject := range v.Prune {
		i := v.find(files, subject)
		files.Documents = slices.Delete(files.Documents, i, i+1)
	}
	v.apply(files, "--prune")
	for _, subject := range v.Prune {
		v.checkExists(subject, false)
	}
}

func (v *visit) delete(files *spec.Files) {
	v.run(0, slices.Concat([]string{"delete", "--yes", "--unowned", "-f", v.save(files)}, clitest.AllowAll, v.Delete)...)
	for _, subject := range v.Delete {
		v.checkExists(subject, false)
	}
}

// checkExists goes by the ID that the object had in the export, since somebody else may have one of its name.
func (v *visit) checkExists(subject string, want bool) {
	v.t.Helper()
	kind, _, _ := strings.Cut(subject, "/")
	var items []engine.Item
	v.must(json.Unmarshal([]byte(v.run(0, "get", "--backend", v.Schema.Name, "-o", "json", kind).Stdout), &items))
	if exists := slices.ContainsFunc(items, func(item engine.Item) bool { return item.LiveID == v.ids[subject] }); exists != want {
		v.t.Errorf("%s (id %s) exists: %t, want %t", subject, v.ids[subject], exists, want)
	}
}

func (v *visit) find(files *spec.Files, subject string) int {
	v.t.Helper()
	i := slices.IndexFunc(files.Documents, func(doc *spec.Document) bool { return doc.Kind.Name+"/"+doc.Name == subject })
	if i < 0 {
		v.t.Fatalf("the export has no %s, only %s", subject, strings.Join(slices.Sorted(maps.Keys(v.ids)), ", "))
	}
	return i
}

func (v *visit) save(files *spec.Files) string {
	var text strings.Builder
	v.must(spec.Encode(&text, files))
	return v.cli.File(text.String())
}

func (v *visit) read(path string) string {
	data, err := os.ReadFile(path)
	v.must(err)
	return string(data)
}

func (v *visit) must(err error) {
	v.t.Helper()
	if err != nil {
		v.t.Fatal(err)
	}
}
