package simulator

import (
	"fmt"
	"testing"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/property"
	"github.com/vmware/govmomi/view"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

func (f *fixture) retrieve(of mo.Reference, paths ...string) (types.ObjectContent, error) {
	var contents []types.ObjectContent
	err := property.DefaultCollector(f.client).RetrieveOne(f.ctx, of.Reference(), paths, &contents)
	return append(contents, types.ObjectContent{})[0], err
}

func (f *fixture) allVMs(paths ...string) []mo.VirtualMachine {
	kinds := []string{"VirtualMachine"}
	var vms []mo.VirtualMachine
	f.ok(must(view.NewManager(f.client).CreateContainerView(f.ctx, f.client.ServiceContent.RootFolder, kinds, true)).Retrieve(f.ctx, kinds, paths, &vms))
	return vms
}

func (f *fixture) methods() []string {
	var names []string
	for _, call := range f.Calls() {
		names = append(names, call.Method)
	}
	return names
}

func TestSeededInventoryComesInPages(t *testing.T) {
	f := setUp(t)
	f.ok(f.Seed(5, 200))
	vms := f.allVMs("name", "parent", "runtime.powerState", "config.hardware", "config.annotation", "config.extraConfig", "network")
	f.equal(f.methods(), []string{"CreateContainerView", "RetrievePropertiesEx", "ContinueRetrievePropertiesEx", "ContinueRetrievePropertiesEx"})
	f.equal(len(vms), 201)
	last := vms[200]
	f.equal([]any{last.Name, f.name(last.Parent), last.Runtime.PowerState, last.Config.Annotation}, []any{"vm-00199", "folder-04", poweredOn, "Benchmark machine 199"})
	f.equal([]int{len(last.Config.Hardware.Device), len(last.Config.ExtraConfig)}, []int{12, 2})
	f.equal(last.Network, refs(f.find("Network", "DC0_DVPG0")))
}

func TestPageSizeCapsTheStockSimulatorToo(t *testing.T) {
	f := setUp(t, Options{Stock: true, PageSize: 3})
	f.equal(len(f.allVMs("name")), 4)
	f.equal(f.methods(), []string{"CreateContainerView", "RetrievePropertiesEx", "ContinueRetrievePropertiesEx"})
}

func TestPropertyPaths(t *testing.T) {
	f := setUp(t)
	vm := f.vm("web")
	f.ok(f.reconfigure(vm, vmChange{ExtraConfig: option("guestinfo.a", "b")}))
	content := must(f.retrieve(vm, `config.extraConfig["guestinfo.a"]`, `config.extraConfig["guestinfo.a"].value`, `config.extraConfig["none"]`, "snapshot"))
	f.equal(content.PropSet, []types.DynamicProperty{
		{Name: `config.extraConfig["guestinfo.a"]`, Val: types.OptionValue{Key: "guestinfo.a", Value: "b"}},
		{Name: `config.extraConfig["guestinfo.a"].value`, Val: "b"},
	})
	f.fails(&types.InvalidProperty{}, errorOf(f.retrieve(vm, "config.nothing")))
	f.fails(&types.InvalidProperty{}, errorOf(f.retrieve(f.cluster, "configurationEx.drsConfig"))) // only its subtype has it
}

func TestDeniedPropertyIsMissing(t *testing.T) {
	f := setUp(t)
	vm := f.vm("web")
	allow := f.DenyProperty("VirtualMachine", "config.extraConfig")
	content := must(f.retrieve(vm, "name", `config.extraConfig["a"]`))
	f.equal(content.PropSet, []types.DynamicProperty{{Name: "name", Val: "web"}})
	f.equal(typeName(content.MissingSet[0].Fault.Fault), "NoPermission")
	allow()
	f.equal(must(f.retrieve(vm, "config.extraConfig")).MissingSet, []types.MissingProperty{})
}

// watch has a new collector follow the tasks in a list view.
func (f *fixture) watch() (*view.ListView, *property.Collector) {
	list := must(view.NewManager(f.client).CreateListView(f.ctx, nil))
	collector := must(property.DefaultCollector(f.client).Create(f.ctx))
	must(collector.CreateFilter(f.ctx, types.CreateFilter{Spec: types.PropertyFilterSpec{
		ObjectSet: []types.ObjectSpec{{Obj: list.Reference(), Skip: new(true), SelectSet: []types.BaseSelectionSpec{list.TraversalSpec()}}},
		PropSet:   []types.PropertySpec{{Type: "Task", PathSet: []string{"info.state"}}},
	}}))
	return list, collector
}

func (f *fixture) updates(collector *property.Collector, version string, seconds *int32) (*types.UpdateSet, error) {
	request := &types.WaitForUpdatesEx{This: collector.Reference(), Version: version, Options: &types.WaitOptions{MaxWaitSeconds: seconds}}
	response, err := methods.WaitForUpdatesEx(f.ctx, f.client, request)
	if err != nil {
		return nil, err
	}
	return response.Returnval, nil
}

func TestOneCollectorWatchesManyTasks(t *testing.T) {
	f := setUp(t, Options{TaskTime: 10 * time.Millisecond, PageSize: 7})
	list, collector := f.watch()
	const count = 30
	for i := range count {
		go func() {
			task := must(f.folders.VmFolder.CreateVM(f.ctx, vmSpec(fmt.Sprint("vm", i)), f.pool, nil))
			_, _ = list.Add(f.ctx, refs(task)) // the test may end before the reply arrives
		}()
	}
	for succeeded, version := 0, ""; succeeded < count; {
		set := must(f.updates(collector, version, nil))
		version = set.Version
		for _, update := range set.FilterSet[0].ObjectSet {
			if update.ChangeSet[0].Val == types.TaskInfoStateSuccess {
				succeeded++
			}
		}
	}
	f.equal(len(f.allVMs("name")), count+1)
}

func TestUpdateVersions(t *testing.T) {
	f := setUp(t)
	list, collector := f.watch()
	now := new(int32(0))
	f.equal(must(f.updates(collector, "", now)), (*types.UpdateSet)(nil))
	task := must(object.NewCommon(f.client, f.cluster.Reference()).Rename(f.ctx, "renamed"))
	must(list.Add(f.ctx, refs(task)))
	entered := must(f.updates(collector, "", nil))
	f.equal(must(f.updates(collector, entered.Version, now)), (*types.UpdateSet)(nil))

	must(list.Remove(f.ctx, refs(task)))
	left := []types.ObjectUpdate{{Kind: types.ObjectUpdateKindLeave, Obj: task.Reference()}}
	for range 2 { // the second time as if the reply had been lost
		f.equal(must(f.updates(collector, entered.Version, nil)).FilterSet[0].ObjectSet, left)
	}
	f.fails(&types.InvalidCollectorVersion{}, errorOf(f.updates(collector, "unknown", now)))
}

func TestCancelEndsAWait(t *testing.T) {
	f := setUp(t)
	_, collector := f.watch()
	ended := make(chan error, 1)
	go func() { ended <- errorOf(f.updates(collector, "", nil)) }()
	for len(ended) == 0 {
		f.ok(collector.CancelWaitForUpdates(f.ctx))
	}
	f.fails(&types.RequestCanceled{}, <-ended)
}

func BenchmarkSeed(b *testing.B) {
	for b.Loop() {
		server := must(Start(b.Context(), Options{}))
		if err := server.Seed(50, 10_000); err != nil {
			b.Fatal(err)
		}
		server.Close()
	}
}
