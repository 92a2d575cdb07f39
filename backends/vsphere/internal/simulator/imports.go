package simulator

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/vmware/govmomi/ovf"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/tap"
)

const uploadPrefix = "/nfc/"

// upload is the place for one disk of an import. Its contents are nil until they have come.
type upload struct {
	vm       reference
	contents []byte
}

func (v *vcenter) handleImports() {
	returning(v, func(c *call, _ *mo.OvfManager, request *types.CreateImportSpec) (types.OvfCreateImportSpecResult, error) {
		spec, files, err := c.importSpec(request.OvfDescriptor, request.Datastore, request.Cisp.GetOvfCreateImportSpecParams())
		if err != nil {
			return types.OvfCreateImportSpecResult{Error: []types.LocalizedMethodFault{localize(err)}}, nil
		}
		return types.OvfCreateImportSpecResult{ImportSpec: &types.VirtualMachineImportSpec{ConfigSpec: *spec}, FileItem: files}, nil
	})
	returning(v, (*call).importVM)
	handle(v, func(*call, *mo.HttpNfcLease, *types.HttpNfcLeaseProgress) error { return nil })
	handle(v, func(c *call, lease *mo.HttpNfcLease, _ *types.HttpNfcLeaseComplete) error {
		for _, place := range c.uploads {
			if lease.Info != nil && place.vm == lease.Info.Entity && place.contents == nil {
				return invalidState("a disk has not been uploaded")
			}
		}
		lease.State = types.HttpNfcLeaseStateDone
		return nil
	})
	handle(v, func(c *call, lease *mo.HttpNfcLease, _ *types.HttpNfcLeaseAbort) error {
		if lease.State != types.HttpNfcLeaseStateReady {
			return invalidState("the lease has ended")
		}
		lease.State = types.HttpNfcLeaseStateError
		return c.destroyVM(get[mo.VirtualMachine](v, lease.Info.Entity))
	})
}

// importSpec has govmomi read the descriptor, and then places its disks and NICs.
func (v *vcenter) importSpec(descriptor string, datastoreRef reference, chosen *types.OvfCreateImportSpecParams) (*types.VirtualMachineConfigSpec, []types.OvfFileItem, error) {
	datastore, err := need[mo.Datastore](v, datastoreRef)
	if err != nil {
		return nil, nil, err
	}
	envelope, err := ovf.Unmarshal(strings.NewReader(descriptor))
	if err != nil {
		return nil, nil, refuse(&types.OvfXmlFormat{}, "%v", err)
	}
	spec, err := envelope.ToConfigSpecWithOptions(ovf.ToConfigSpecOptions{DeploymentConfiguration: chosen.DeploymentOption})
	if err != nil {
		return nil, nil, refuse(&types.OvfInvalidPackage{}, "%v", err)
	}
	spec.Name, spec.Files = chosen.EntityName, &types.VirtualMachineFileInfo{VmPathName: "[" + datastore.Name + "]"}
	if section := envelope.VirtualSystem.Annotation; section != nil {
		spec.Annotation = section.Annotation
	}
	var connections []string
	for _, item := range envelope.VirtualSystem.VirtualHardware[0].Item {
		connections = append(connections, item.Connection...)
	}
	var files []types.OvfFileItem
	for _, change := range spec.DeviceChange {
		switch device := change.GetVirtualDeviceConfigSpec().Device.(type) {
		case *types.VirtualDisk:
			files = append(files, types.OvfFileItem{DeviceId: fmt.Sprint("disk-", len(files)), Path: envelope.References[len(files)].Href})
			change.GetVirtualDeviceConfigSpec().FileOperation = types.VirtualDeviceConfigSpecFileOperationCreate
			device.Backing = &types.VirtualDiskFlatVer2BackingInfo{
				DiskMode: string(types.VirtualDiskModePersistent), ThinProvisioned: new(chosen.DiskProvisioning == "thin"), EagerlyScrub: new(chosen.DiskProvisioning == "eagerZeroedThick"),
			}
		case types.BaseVirtualEthernetCard:
			at := slices.IndexFunc(chosen.NetworkMapping, func(mapping types.OvfNetworkMapping) bool { return mapping.Name == connections[0] })
			if at < 0 {
				return nil, nil, refuse(&types.OvfNetworkMappingNotSupported{}, "The network %s is not mapped.", connections[0])
			}
			card := device.GetVirtualEthernetCard()
			card.Backing, card.UnitNumber, connections = v.backingFor(chosen.NetworkMapping[at].Network), nil, connections[1:]
		}
	}
	return &spec, files, nil
}

func (v *vcenter) backingFor(network reference) types.BaseVirtualDeviceBackingInfo {
	if group := get[mo.DistributedVirtualPortgroup](v, network); group != nil {
		return &types.VirtualEthernetCardDistributedVirtualPortBackingInfo{Port: types.DistributedVirtualSwitchPortConnection{
			SwitchUuid: get[mo.DistributedVirtualSwitch](v, *group.Config.DistributedVirtualSwitch).Uuid, PortgroupKey: group.Key,
		}}
	}
	return &types.VirtualEthernetCardNetworkBackingInfo{VirtualDeviceDeviceBackingInfo: types.VirtualDeviceDeviceBackingInfo{DeviceName: v.entity(network).Name}}
}

// importVM reports a refusal through the lease, as vCenter does.
func (c *call) importVM(pool *mo.ResourcePool, request *types.ImportVApp) (reference, error) {
	spec, isVM := request.Spec.(*types.VirtualMachineImportSpec)
	folder := get[mo.Folder](c.vcenter, *cmp.Or(request.Folder, &c.datacenterOf(pool.Self).VmFolder))
	if !isVM || folder == nil {
		return reference{}, invalidArgument("spec")
	}
	lease := &mo.HttpNfcLease{State: types.HttpNfcLeaseStateError}
	if vm, err := c.createVM(folder, &spec.ConfigSpec, pool.Self, request.Host); err != nil {
		lease.Error = new(localize(err))
	} else {
		lease.State, lease.Info = types.HttpNfcLeaseStateReady, &types.HttpNfcLeaseInfo{Entity: vm}
		for i := range devicesOf[*types.VirtualDisk](get[mo.VirtualMachine](c.vcenter, vm).Config) {
			path := uploadPath(vm, i)
			c.uploads[path] = &upload{vm: vm}
			lease.Info.DeviceUrl = append(lease.Info.DeviceUrl, types.HttpNfcLeaseDeviceUrl{ImportKey: fmt.Sprint("disk-", i), Url: "https://*" + path})
		}
	}
	return c.own("HttpNfcLease", &lease.Self, lease), nil
}

func uploadPath(vm reference, disk int) string {
	return fmt.Sprintf("%s%s/disk-%d.vmdk", uploadPrefix, vm.Value, disk)
}

func (f front) uploadExchange(r *http.Request, body []byte) exchange {
	return exchange{
		call: tap.Call{Method: "upload", Target: r.URL.Path, Write: true},
		serve: func(w http.ResponseWriter) {
			f.locked(func() {
				if place := f.vcenter.uploads[r.URL.Path]; place != nil {
					place.contents = body
				} else {
					http.NotFound(w, r)
				}
			})
		},
		refuse: func(w http.ResponseWriter) { w.WriteHeader(http.StatusInternalServerError) },
		ignore: func(http.ResponseWriter) {},
	}
}

// Uploaded returns what was uploaded for a disk of an imported VM, counting from 0.
func (s *Server) Uploaded(vm types.ManagedObjectReference, disk int) (contents string) {
	s.control(func(v *vcenter) {
		if place := v.uploads[uploadPath(vm, disk)]; place != nil {
			contents = string(place.contents)
		}
	})
	return contents
}
