package simulator

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// callWithEmptyField sends a spec as XML, since govmomi's own types leave an empty string out.
func (f *fixture) callWithEmptyField(method string, this mo.Reference, spec string) {
	f.t.Helper()
	body := fmt.Sprintf(`%s<%s xmlns="urn:vim25"><_this type="%s">%s</_this><spec>%s</spec></%[2]s>%[6]s`,
		envelopeStart, method, this.Reference().Type, this.Reference().Value, spec, envelopeEnd)
	f.ok(f.client.Do(f.ctx, must(http.NewRequest(http.MethodPost, f.URL, strings.NewReader(body))), func(response *http.Response) error {
		f.equal(response.StatusCode, http.StatusOK)
		return nil
	}))
}

func vlan(id int32) *types.VMwareDVSPortSetting {
	return &types.VMwareDVSPortSetting{Vlan: &types.VmwareDistributedVirtualSwitchVlanIdSpec{VlanId: id}}
}

func (f *fixture) createPortGroup(dvs reference, spec types.DVPortgroupConfigSpec) (*object.Task, error) {
	response, err := methods.CreateDVPortgroup_Task(f.ctx, f.client, &types.CreateDVPortgroup_Task{This: dvs, Spec: spec})
	if err != nil {
		return nil, err
	}
	return object.NewTask(f.client, response.Returnval), nil
}

func TestSwitch(t *testing.T) {
	f := setUp(t)
	create := func(name string) (*object.Task, error) {
		return f.folders.NetworkFolder.CreateDVS(f.ctx, types.DVSCreateSpec{ConfigSpec: &types.DVSConfigSpec{Name: name, Description: "first"}})
	}
	f.fails(&types.DuplicateName{}, f.wait(create("DVS0")))
	dvs := object.NewDistributedVirtualSwitch(f.client, f.result(create("new")))
	config := func() *types.VMwareDVSConfigInfo {
		return read[mo.VmwareDistributedVirtualSwitch](f, dvs).Config.(*types.VMwareDVSConfigInfo)
	}
	change := &types.VMwareDVSConfigSpec{MaxMtu: 9000, DVSConfigSpec: types.DVSConfigSpec{Name: "second"}}
	change.Host = []types.DistributedVirtualSwitchHostMemberConfigSpec{{Operation: "add", Host: f.host("DC0_C0_H0").Reference()}}
	f.fails(&types.ConcurrentAccess{}, f.wait(dvs.Reconfigure(f.ctx, change)))
	change.ConfigVersion = config().ConfigVersion
	f.done(dvs.Reconfigure(f.ctx, change))
	f.fails(&types.ConcurrentAccess{}, f.wait(dvs.Reconfigure(f.ctx, change)))
	f.equal([]any{f.name(dvs), config().MaxMtu, config().Description, len(config().Host)}, []any{"second", int32(9000), "first", 1})
	f.ok(f.rename(dvs, "third"))
	f.equal(config().Name, "third")

	uplinks := config().UplinkPortgroup[0]
	f.fails(&types.ResourceInUse{}, f.destroy(uplinks))
	f.ok(f.destroy(dvs))
	f.equal(f.exists(uplinks), false)
}

func TestPortGroup(t *testing.T) {
	f := setUp(t)
	dvs := f.find("DistributedVirtualSwitch", "DVS0")
	spec := types.DVPortgroupConfigSpec{Name: "web", Description: "first", NumPorts: 8, Type: "earlyBinding", DefaultPortConfig: vlan(10)}
	group := object.NewDistributedVirtualPortgroup(f.client, f.result(f.createPortGroup(dvs, spec)))
	f.fails(&types.DuplicateName{}, f.wait(f.createPortGroup(dvs, spec)))
	config := func() types.DVPortgroupConfigInfo { return read[mo.DistributedVirtualPortgroup](f, group).Config }

	want, change := config(), types.DVPortgroupConfigSpec{DefaultPortConfig: vlan(0)}
	f.fails(&types.ConcurrentAccess{}, f.wait(group.Reconfigure(f.ctx, change)))
	change.ConfigVersion = want.ConfigVersion
	f.done(group.Reconfigure(f.ctx, change))
	f.ok(f.rename(group, "renamed"))
	f.callWithEmptyField("ReconfigureDVPortgroup_Task", group, "<configVersion>"+config().ConfigVersion+"</configVersion><description/>")
	want.Name, want.Description, want.ConfigVersion = "renamed", "", config().ConfigVersion
	want.DefaultPortConfig.(*types.VMwareDVSPortSetting).Vlan = vlan(0).Vlan
	f.equal(config(), want)

	vm := f.vm("web")
	adapter := f.adapter(vm)
	adapter.Backing = must(group.EthernetCardBackingInfo(f.ctx))
	f.ok(f.changeDevice(vm, "edit", "", adapter))
	f.equal(read[mo.DistributedVirtualPortgroup](f, group).Vm, refs(vm))
	f.fails(&types.ResourceInUse{}, f.destroy(group))
	f.fails(&types.ResourceInUse{}, f.destroy(dvs))
	f.ok(f.destroy(vm))
	f.ok(f.destroy(group))
	f.equal(len(read[mo.VmwareDistributedVirtualSwitch](f, dvs).Portgroup), 2)
}

func TestPortGroupNeedsTheHostOnItsSwitch(t *testing.T) {
	f := setUp(t)
	dvs := f.result(f.folders.NetworkFolder.CreateDVS(f.ctx, types.DVSCreateSpec{ConfigSpec: &types.DVSConfigSpec{Name: "hostless"}}))
	group := object.NewDistributedVirtualPortgroup(f.client, f.result(f.createPortGroup(dvs, types.DVPortgroupConfigSpec{Name: "web", Type: "ephemeral"})))
	spec := plainVM("web", must(group.EthernetCardBackingInfo(f.ctx)))
	f.fails(&types.CannotAccessNetwork{}, f.wait(f.folders.VmFolder.CreateVM(f.ctx, *spec, f.pool, nil)))
}
