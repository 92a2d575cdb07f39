package vsphere

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// A deployment takes several calls, and what only a create can do comes after the first. Until the last, the VM has this note.
const (
	notePath       = "config.annotation"
	unfinishedNote = "invctl has not finished deploying this VM."
	cutShort       = "its deployment from an OVF is still running, or was cut short"
)

var ovfProvisioning = vocabulary[string]{{thin, "thin"}, {thick, "thick"}, {eagerZeroed, "eagerZeroedThick"}}

func ovfField() spec.Field {
	networks := reference("networks", kindNetwork, 0, "The network or port group for each network that the OVF names. One that is left out gets that of NIC 0.")
	networks.Type, networks.Of, networks.To = spec.Map, spec.Reference, []string{kindNetwork, kindPortGroup}
	return spec.Field{
		Name: "ovf", Type: spec.Record, Flags: spec.CreateOnly, Doc: "An OVF or OVA of one VM to deploy, or the options for a library's.",
		Fields: []spec.Field{
			{Name: "file", Flags: spec.FilePath, Doc: "An .ova, or an .ovf with its disks beside it."},
			{Name: "url", Flags: spec.MayBeSecret, Normalize: kit.Typed(checkPackageURL), Doc: "The same, over HTTP or HTTPS. invctl downloads it, and not vCenter."},
			networks,
			{Name: "configuration", Doc: "The ID of one of its deployment options, such as small."},
			{Name: "provisioning", Enum: ovfProvisioning.words(), Doc: "When its disks' space is taken. Without it, thin."},
		},
	}
}

func checkPackageURL(text string) (string, error) {
	if address, err := url.Parse(text); text != "" && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https") {
		return "", errors.New("it must start with https:// or http://; a path on this machine goes in file")
	}
	return text, nil
}

func isUnfinished(vm entity) bool { return api.Prop[string](vm, notePath) == unfinishedNote }

// checkFinished keeps a VM that may lack its disks' contents, its properties or its user data from being taken for done.
func checkFinished(r *review) {
	if r.Live.Bool("unfinished") && r.Stated != nil {
		r.report("", "%s: wait for it or, to make it anew, use --replace", cutShort)
	}
}

// mappedNetwork is the site's network for one that an OVF names.
func mappedNetwork(vm spec.Values, name string) spec.Ref {
	return cmp.Or(vm.Record("ovf").Record("networks").Ref(name), partWith(vm.Records("nics"), "slot", int64(0)).Ref("network"))
}

func (op *operation) mapNetworks(names []string) ([]types.OvfNetworkMapping, error) {
	var mappings []types.OvfNetworkMapping
	for _, name := range names {
		mappings = append(mappings, types.OvfNetworkMapping{Name: name, Network: op.moRef(mappedNetwork(op.Values, name))})
	}
	return mappings, checkNetworks(op.Values, names)
}

func (op *operation) folderUnlessInVApp(place types.VirtualMachineRelocateSpec) *moRef {
	if place.Pool.Type == moVApp {
		return nil
	}
	return new(op.folder("folder", folderOfVMs))
}

func importOVF(ctx context.Context, op *operation, place types.VirtualMachineRelocateSpec, initial spec.Values) (string, error) {
	source := op.Values.Record("ovf")
	pack, err := op.OpenPackage(ctx, source.Text("file"), oneLine(source.Text("url")))
	if err != nil {
		return "", err
	}
	parameters := &types.OvfCreateImportSpecParams{EntityName: op.name(), DiskProvisioning: ovfProvisioning.value(cmp.Or(source.Text("provisioning"), thin))}
	if parameters.NetworkMapping, err = op.mapNetworks(pack.Networks); err != nil {
		return "", err
	}
	// The package may have changed since the plan, and the upload may take long.
	if err := cmp.Or(checkConfiguration(op.Values, pack.Configurations), checkProperties(op.Values, pack.Properties)); err != nil {
		return "", err
	}
	parameters.DeploymentOption = source.Text("configuration")
	if err := op.chooseDatastore(ctx, &place, nil); err != nil {
		return "", err
	}
	parameters.HostSystem = place.Host
	answer, err := send(ctx, op, methods.CreateImportSpec, &types.CreateImportSpec{
		This: orZero(op.Content.OvfManager), OvfDescriptor: pack.Descriptor, ResourcePool: *place.Pool, Datastore: *place.Datastore, Cisp: parameters,
	})
	if err != nil {
		return "", err
	}
	if faults := answer.Returnval.Error; len(faults) > 0 {
		return "", api.Refusal("vCenter refuses the OVF", faults[0])
	}
	machine, ok := answer.Returnval.ImportSpec.(*types.VirtualMachineImportSpec)
	if !ok {
		return "", errors.New("vCenter does not take the OVF for one VM")
	}
	note := machine.ConfigSpec.Annotation
	machine.ConfigSpec.Annotation = unfinishedNote
	if op.Marker != "" {
		machine.ConfigSpec.ExtraConfig = append(machine.ConfigSpec.ExtraConfig, options(spec.Values{markerKey: op.Marker})...)
	}
	request := &types.ImportVApp{This: *place.Pool, Spec: machine, Folder: op.folderUnlessInVApp(place), Host: place.Host}
	made, err := op.Import(ctx, request, pack, answer.Returnval.FileItem, op.Progress)
	if err != nil {
		return "", err
	}
	return op.finishDeployment(ctx, made, note, initial)
}

// finishDeployment gives a VM what a clone gets in its one call. If that fails it deletes the VM, which no later run could complete.
func (op *operation) finishDeployment(ctx context.Context, vm moRef, note string, initial spec.Values) (string, error) {
	id, _ := op.createdID(vm, nil)
	err := op.equip(ctx, note, initial)
	if err == nil {
		return id, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if failure := op.destroy(ctx, vm); failure != nil {
		return id, errors.Join(err, failure)
	}
	return "", err
}

func (op *operation) equip(ctx context.Context, note string, initial spec.Values) error {
	vm, err := op.FetchOne(ctx, op.self, devicesPath, vAppPath)
	if err != nil {
		return err
	}
	if op.Marker == "" {
		delete(initial, markerKey)
	}
	devices, config := newDeviceSet(vm), types.VirtualMachineConfigSpec{ExtraConfig: options(initial), NestedHVEnabled: optional[bool](op.Values, "nestedVirtualization")}
	if config.VAppConfig, err = op.vAppChanges(vm); err != nil {
		return err
	}
	if config.DeviceChange, err = op.changeDevices(ctx, devices, op.declaredParts("nics")); err != nil {
		return err
	}
	customization, err := op.customizationSpec(ctx, devices.nicSlots())
	if err != nil {
		return err
	}
	if customization != nil {
		if err := op.reconfigure(ctx, config); err != nil {
			return err
		}
		if err := run(ctx, op, methods.CustomizeVM_Task, &types.CustomizeVM_Task{This: op.self, Spec: *customization}); err != nil {
			return err
		}
		op.expectCustomization(op.self.Value)
		config = types.VirtualMachineConfigSpec{}
	}
	config.Annotation = api.TextToSend(strings.TrimSpace(note))
	return op.reconfigure(ctx, config)
}
