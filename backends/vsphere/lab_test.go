package vsphere_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/vsphere"
	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

var (
	backend = vsphere.New()
	schemas = []*spec.Schema{backend.Schema()}

	everything = engine.Consent{Restart: []string{"*"}, DataLoss: []string{"*"}}
	pruning    = engine.Options{Prune: true}
	deleting   = engine.Options{Mode: engine.DeleteMode, Unowned: true}
)

// placed is what a blank VM needs in the simulator's inventory.
const placed = "datacenter: DC0, cluster: DC0_C0, datastore: LocalDS_0"

// lab is a simulated vCenter, and the engine run against it in this process.
type lab struct {
	*simulator.Server
	t       *testing.T
	backend backends.Backend
	env     map[string]string
	consent engine.Consent

	mu     sync.Mutex
	logged []backends.Request
}

func newLab(t *testing.T) *lab { return newLabWith(t, simulator.Options{}) }

func newLabWith(t *testing.T, options simulator.Options) *lab {
	t.Helper()
	server, err := simulator.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	l := &lab{Server: server, t: t, backend: backend, env: server.Env(), consent: everything}
	l.env["SECRET"] = "canary-secret"
	return l
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// doc writes a document whose spec is in flow style. Further lines, such as ownership, follow it.
func doc(kind, name, fields string, lines ...string) string {
	return fmt.Sprintf("---\napiVersion: vsphere/v1\nkind: %s\nmetadata: {name: %q}\nspec: {%s}\n%s\n", kind, name, fields, strings.Join(lines, "\n"))
}

func vmDoc(name, fields string, lines ...string) string {
	return doc("VirtualMachine", name, placed+", "+fields, lines...)
}

func inventory(name string, docs ...string) string {
	return "apiVersion: invctl/v1\nkind: Inventory\nmetadata: {name: " + name + "}\n" + strings.Join(docs, "")
}

func story(name string) string { return string(must(os.ReadFile("testdata/" + name + ".yaml"))) }

func (l *lab) getenv(name string) string { return l.env[name] }

func (l *lab) open(ctx context.Context, sites []spec.Site) (*engine.Session, error) {
	return engine.Open(ctx, sites, engine.Environment{Backends: []backends.Backend{l.backend}, Getenv: l.getenv,
		Log: func(_ string, request backends.Request) {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.logged = append(l.logged, request)
		}})
}

// run plans and, if asked to, applies. The tap then holds the calls of this run alone.
func (l *lab) run(ctx context.Context, text string, options engine.Options, apply bool) (*engine.Plan, error) {
	l.Reset()
	l.logged = nil
	files, err := spec.Load(spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(text)}, []*spec.Schema{l.backend.Schema()})
	if err != nil {
		return nil, err
	}
	if err := files.ReadSecrets(l.getenv); err != nil {
		return nil, err
	}
	session, err := l.open(ctx, files.Sites)
	if err != nil {
		return nil, err
	}
	defer func() { _ = session.Close(ctx) }() // the tests of logging out look at the server
	snapshot, err := session.Read(ctx, files, options)
	if err != nil {
		return nil, err
	}
	plan, err := engine.NewPlan(files, snapshot, options)
	if err == nil && apply {
		_, err = session.Apply(ctx, plan, engine.ApplyOptions{Consent: l.consent, Patience: 200 * time.Millisecond})
	}
	return plan, err
}

func only(options []engine.Options) engine.Options { return append(options, engine.Options{})[0] }

func (l *lab) plan(text string, options ...engine.Options) *engine.Plan {
	l.t.Helper()
	plan, err := l.run(l.t.Context(), text, only(options), false)
	if err != nil {
		l.t.Fatal(err)
	}
	l.wantWrites()
	return plan
}

// apply checks that the next plan is empty, and returns the plan that it carried out with the writes that it sent.
func (l *lab) apply(text string, options ...engine.Options) (*engine.Plan, []tap.Call) {
	l.t.Helper()
	plan, err := l.run(l.t.Context(), text, only(options), true)
	if err != nil {
		l.t.Fatal(err)
	}
	writes := l.Writes()
	l.equal(operations(l.plan(text, options...)), nil)
	return plan, writes
}

// fails applies, and wants an error that has all the words.
func (l *lab) fails(text string, options engine.Options, words ...string) {
	l.t.Helper()
	_, err := l.run(l.t.Context(), text, options, true)
	wantError(l.t, err, words...)
}

// refuses wants the plan itself to fail, with an error that has all the words.
func (l *lab) refuses(text string, words ...string) {
	l.t.Helper()
	_, err := l.run(l.t.Context(), text, engine.Options{}, false)
	wantError(l.t, err, words...)
}

// warnings plans, and lists the warnings that have a word.
func (l *lab) warnings(text, word string) []string {
	l.t.Helper()
	var found []string
	for _, warning := range l.plan(text).Warnings {
		if strings.Contains(warning.Message, word) {
			found = append(found, warning.Message)
		}
	}
	return found
}

// disturb gives a fault to one write of the next run, counting from 1, and reports afterwards which call that was.
func (l *lab) disturb(nth int, fault tap.Fault) (hit func() string) {
	var writes atomic.Int64
	var method atomic.Value
	l.Intercept(func(call tap.Call) tap.Fault {
		if !call.Write || writes.Add(1) != int64(nth) {
			return tap.None
		}
		method.Store(call.Method)
		return fault
	})
	return func() string {
		l.Intercept(nil)
		name, _ := method.Load().(string)
		return name
	}
}

// refuseAll has the server refuse every call of a method.
func (l *lab) refuseAll(method string) {
	l.Intercept(func(call tap.Call) tap.Fault {
		if call.Method == method {
			return tap.Refuse
		}
		return tap.None
	})
}

func (l *lab) runs(name string) bool {
	l.t.Helper()
	return l.vm(name).Runtime.PowerState == types.VirtualMachinePowerStatePoweredOn
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error lacks %q: %v", word, err)
		}
	}
}

func (l *lab) export() string {
	l.t.Helper()
	ctx := l.t.Context()
	l.Reset()
	session := must(l.open(ctx, []spec.Site{{Name: "vsphere", Backend: "vsphere"}}))
	snapshot := must(session.Query(ctx, engine.Query{}))
	l.check(session.Close(ctx))
	var text bytes.Buffer
	l.check(spec.Encode(&text, must(engine.Export(snapshot, engine.Query{}, engine.ExportOptions{}))))
	l.wantWrites()
	return text.String()
}

func (l *lab) check(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *lab) equal(got, want any) {
	l.t.Helper()
	if want == nil { // stands for no lines
		want = []string{}
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		l.t.Errorf("(-want +got):\n%s", diff)
	}
}

func (l *lab) wantWrites(want ...string) {
	l.t.Helper()
	l.equal(methods(l.Writes()), want)
}

func operations(plan *engine.Plan) []string {
	var lines []string
	for i := range plan.Operations {
		lines = append(lines, plan.Operations[i].String())
	}
	return lines
}

// methods lists the calls by name: all of them, or those among the given.
func methods(calls []tap.Call, among ...string) []string {
	var names []string
	for _, call := range calls {
		if among == nil || slices.Contains(among, call.Method) {
			names = append(names, call.Method)
		}
	}
	return names
}

func powerCalls(calls []tap.Call) []string {
	return methods(calls, "PowerOnVM_Task", "PowerOffVM_Task", "ShutdownGuest", "SuspendVM_Task", "ResetVM_Task", "RebootGuest")
}

func (l *lab) find(moType, name string) types.ManagedObjectReference {
	l.t.Helper()
	ref, err := l.Find(moType, name)
	l.check(err)
	return ref
}

func (l *lab) exists(moType, name string) bool {
	_, err := l.Find(moType, name)
	return err == nil
}

func properties[T any](l *lab, ref types.ManagedObjectReference) (object T) {
	l.t.Helper()
	l.check(l.Client.RetrieveOne(l.t.Context(), ref, nil, &object))
	return object
}

func (l *lab) vm(name string) mo.VirtualMachine {
	l.t.Helper()
	return properties[mo.VirtualMachine](l, l.find("VirtualMachine", name))
}

func (l *lab) handle(name string) *object.VirtualMachine {
	return object.NewVirtualMachine(l.Client.Client, l.find("VirtualMachine", name))
}

func (l *lab) await(task *object.Task, err error) {
	l.t.Helper()
	l.check(err)
	l.check(task.Wait(l.t.Context()))
}

// cloneByHand copies a VM into a folder, as somebody would in vCenter.
func (l *lab) cloneByHand(source, name string, folder types.ManagedObjectReference) {
	l.t.Helper()
	pool := properties[mo.ClusterComputeResource](l, l.find("ClusterComputeResource", "DC0_C0")).ResourcePool
	l.await(l.handle(source).Clone(l.t.Context(), object.NewFolder(l.Client.Client, folder), name,
		types.VirtualMachineCloneSpec{Location: types.VirtualMachineRelocateSpec{Pool: pool}}))
}

func disksOf(vm mo.VirtualMachine) []*types.VirtualDisk {
	var disks []*types.VirtualDisk
	for _, device := range object.VirtualDeviceList(vm.Config.Hardware.Device).SelectByType(&types.VirtualDisk{}) {
		disks = append(disks, device.(*types.VirtualDisk))
	}
	return disks
}

func nicsOf(vm mo.VirtualMachine) []*types.VirtualEthernetCard {
	var nics []*types.VirtualEthernetCard
	for _, device := range object.VirtualDeviceList(vm.Config.Hardware.Device).SelectByType(&types.VirtualEthernetCard{}) {
		nics = append(nics, device.(types.BaseVirtualEthernetCard).GetVirtualEthernetCard())
	}
	return nics
}

func (l *lab) destroy(ref types.ManagedObjectReference) {
	l.t.Helper()
	l.await(object.NewCommon(l.Client.Client, ref).Destroy(l.t.Context()))
}

func fileOf(disk *types.VirtualDisk) string {
	return disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo).FileName
}

// tagged lists the names of the VMs that carry a tag.
func (l *lab) tagged(category, tag string) []string {
	l.t.Helper()
	ctx := l.t.Context()
	var names []string
	for _, ref := range must(l.Tags.ListAttachedObjects(ctx, must(l.Tags.GetTagForCategory(ctx, tag, category)).ID)) {
		names = append(names, properties[mo.VirtualMachine](l, ref.Reference()).Name)
	}
	slices.Sort(names)
	return names
}

func (l *lab) clusterConfig(name string) *types.ClusterConfigInfoEx {
	return properties[mo.ClusterComputeResource](l, l.find("ClusterComputeResource", name)).ConfigurationEx.(*types.ClusterConfigInfoEx)
}
