package xenorchestra_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/xenorchestra"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

const gib = float64(spec.GiB)

var (
	converge = engine.Options{}
	prune    = engine.Options{Prune: true}
	deleting = engine.Options{Mode: engine.DeleteMode, Unowned: true}
)

func TestMain(m *testing.M) { clitest.Main(m) }

// lab is a simulator whose cache lags, and the engine on it.
type lab struct {
	*simulator.Server
	*conformance.Driver
	t   *testing.T
	env map[string]string
}

func newLab(t *testing.T) *lab {
	t.Helper()
	server, err := simulator.Start(simulator.Timing{Cache: 3 * time.Millisecond, Boot: 5 * time.Millisecond, DriveRemoval: simulator.Manual})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	l := &lab{Server: server, t: t, env: map[string]string{"XOA_URL": server.URL, "XOA_TOKEN": server.Token, "PASSWORD": "canary-password", "NEW_PASSWORD": "canary-new"}}
	l.env["NETWORK"] = "{version: 2, ethernets: {eth0: {addresses: [192.0.2.10/24]}}}"
	l.use(xenorchestra.New())
	return l
}

func (l *lab) use(backend backends.Backend) {
	l.Driver = conformance.NewDriver(l.t, backend, l.env)
	l.CountWrites(func() int { return len(l.Writes()) })
}

// impatient is for tests in which something never shows. The cache must not lag then, or a slow machine would fail them.
func (l *lab) impatient() {
	l.SetTiming(simulator.Timing{DriveRemoval: simulator.Manual})
	l.use(xenorchestra.NewWithPatience(50*time.Millisecond, 0))
}

const inventory = "apiVersion: invctl/v1\nkind: Inventory\nmetadata: {name: test}\n"

// document is one document, whose spec is given without its braces. Each of rest is another top-level line.
func document(kind, key, fields string, rest ...string) string {
	return fmt.Sprintf("---\napiVersion: xenorchestra/v1\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n%s\n", kind, key, fields, strings.Join(rest, "\n"))
}

// vm is the VM "web".
func vm(fields string, rest ...string) string {
	return document("VirtualMachine", "web", "pool: lab, template: Ubuntu 24.04, "+fields, rest...)
}

func (l *lab) files(documents ...string) *spec.Files {
	l.t.Helper()
	return l.Load(inventory + strings.Join(documents, ""))
}

// apply applies the documents, checks that the next plan is empty, and returns the IDs of what it touched, by key.
func (l *lab) apply(documents ...string) map[string]string {
	l.t.Helper()
	ids := map[string]string{}
	for _, event := range l.MustApply(l.files(documents...), converge) {
		if event.Operation.Group == nil {
			ids[event.Operation.Name] = event.LiveID
		}
	}
	l.MustPlanEmpty(l.files(documents...), converge)
	return ids
}

// refuses checks that an apply fails with the text, and sends no write.
func (l *lab) refuses(text string, options engine.Options, documents ...string) {
	l.t.Helper()
	l.Reset()
	_, err := l.Apply(l.files(documents...), options)
	wantError(l.t, err, text)
	equal(l.t, "writes", l.methods(), nil)
}

// plansWithWarning checks that the plan has a warning with the text, and returns the plan.
func (l *lab) plansWithWarning(text string, documents ...string) *engine.Plan {
	l.t.Helper()
	p := l.MustPlan(l.files(documents...), converge)
	if !slices.ContainsFunc(p.Warnings, func(w engine.Warning) bool { return strings.Contains(w.Message, text) }) {
		l.t.Errorf("no warning has %q:\n%s", text, conformance.Describe(p))
	}
	return p
}

// isQuiet checks that the plan has no warning.
func (l *lab) isQuiet(documents ...string) {
	l.t.Helper()
	equal(l.t, "warnings", l.MustPlan(l.files(documents...), converge).Warnings, nil)
}

func replacing(kind, key string) engine.Options {
	return engine.Options{Replace: []engine.Pattern{{Kind: kind, Name: key}}}
}

// methods lists the writes since the last Reset or, with names, those of them.
func (l *lab) methods(names ...string) []string {
	var methods []string
	for _, call := range l.Writes() {
		if len(names) == 0 || slices.Contains(names, call.Method) {
			methods = append(methods, call.Method)
		}
	}
	return methods
}

func (l *lab) powerCalls() []string {
	return l.methods("vm.stop", "vm.start", "vm.restart", "vm.setAndRestart", "vm.pause", "vm.suspend", "vm.resume")
}

// failOnce gives the first call of the method a fault.
func (l *lab) failOnce(method string, fault tap.Fault) {
	var done atomic.Bool
	l.Intercept(func(call tap.Call) tap.Fault {
		if call.Method == method && !done.Swap(true) {
			return fault
		}
		return tap.None
	})
}

// byHand calls the API as another person would, and returns the ID of what that made.
func (l *lab) byHand(method string, params simulator.Params) string {
	l.t.Helper()
	id, err := l.Create(method, params)
	if err != nil {
		l.t.Fatalf("%s: %v", method, err)
	}
	return id
}

func (l *lab) patch(id string, fields simulator.Params) {
	l.t.Helper()
	if err := l.Patch(id, fields); err != nil {
		l.t.Fatal(err)
	}
}

// disks returns a VM's VDIs by position.
func (l *lab) disks(vmID string) map[string]simulator.Record {
	disks := map[string]simulator.Record{}
	for _, id := range texts(l.Record(vmID)["$VBDs"]) {
		if vdi, ok := l.Record(id)["VDI"].(string); ok {
			disks[l.Record(id)["position"].(string)] = l.Record(vdi)
		}
	}
	return disks
}

// nics returns a VM's VIFs by device.
func (l *lab) nics(vmID string) map[string]simulator.Record {
	nics := map[string]simulator.Record{}
	for _, id := range texts(l.Record(vmID)["VIFs"]) {
		nics[l.Record(id)["device"].(string)] = l.Record(id)
	}
	return nics
}

func (l *lab) markers(id string) []string {
	return slices.DeleteFunc(texts(l.Record(id)["tags"]), func(tag string) bool { return !strings.HasPrefix(tag, backends.MarkerPrefix) })
}

func texts(list any) []string {
	var all []string
	for _, item := range list.([]any) {
		all = append(all, item.(string))
	}
	return all
}

func sorted(items ...string) []string { return slices.Sorted(slices.Values(items)) }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}
