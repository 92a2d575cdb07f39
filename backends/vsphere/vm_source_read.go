package vsphere

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/vapi/library"
	"github.com/vmware/govmomi/vapi/vcenter"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// A plan looks into the OVF, library item and stored customization of each VM that it would create.

// sourceContents is what a plan knows of an OVF or a library's item.
type sourceContents struct {
	problem string // why no VM can be made of it
	unread  string // why it could not be looked into
	isOVF   bool

	networks, configurations []string
	properties               map[string]string // their types, by key
	settings                 spec.Values       // its firmware and hardwareVersion, as far as they are known
	// nics lists the slots of its NICs for a configuration, where that is known.
	nics func(configuration string) []int64
	// disks has the size in bytes of each of its disks, by slot. It is nil, or returns nil, where those are not known.
	disks func(configuration string) map[string]int64
}

// storedCustomization is what a plan knows of a customization specification.
type storedCustomization struct {
	problem, unread string
	types.CustomizationSpec
}

// The keys of Proposal.Source.
const (
	contentsKey      = "contents"
	customizationKey = "customization"
)

func (c *conn) HasSource(kind string, declared spec.Values) bool {
	return kind == kindVM && (isDeployed(declared) || declared.Record("customization").Text("stored") != "")
}

func (c *conn) ReadSource(ctx context.Context, _ string, vm spec.Values) (spec.Values, error) {
	source, file, url := spec.Values{}, vm.Record("ovf").Text("file"), vm.Record("ovf").Text("url")
	if secret, ok := vm.Record("ovf")["url"].(spec.Secret); ok && secret.Template == nil { // a template may lack an address until the apply
		url = oneLine(secret.Reveal())
	}
	var err error
	switch item := vm.Ref("libraryItem").ID; {
	case item != "":
		source[contentsKey], err = c.packages.get("item "+item, func() (*sourceContents, error) { return c.readLibraryItem(ctx, item) })
	case file != "" || url != "":
		source[contentsKey], err = c.packages.get("package "+file+url, func() (*sourceContents, error) { return c.readPackage(ctx, file, url) })
	}
	if name := vm.Record("customization").Text("stored"); name != "" && err == nil {
		source[customizationKey], err = c.specifications.get(name, func() (*storedCustomization, error) { return c.readCustomization(ctx, name) })
	}
	return source, err
}

func (c *conn) readPackage(ctx context.Context, file, url string) (*sourceContents, error) {
	pack, err := c.InspectPackage(ctx, file, url)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return &sourceContents{problem: err.Error()}, nil
	}
	found := &sourceContents{isOVF: true, networks: pack.Networks, configurations: pack.Configurations, properties: pack.Properties, disks: pack.Disks}
	found.settings = platformSettings(pack.Platform())
	found.nics = func(configuration string) (slots []int64) {
		for slot := range pack.NICs(configuration) {
			slots = append(slots, int64(slot))
		}
		return slots
	}
	return found, nil
}

func platformSettings(firmware, version string) spec.Values {
	settings := spec.Values{}
	if firmware != "" {
		settings["firmware"] = firmware
	}
	if number, ok := parseHardwareVersion(version).(int64); ok {
		settings["hardwareVersion"] = number
	}
	return settings
}

func (c *conn) readLibraryItem(ctx context.Context, id string) (*sourceContents, error) {
	item, err := library.NewManager(c.REST.Services()).GetLibraryItem(ctx, id)
	var found *sourceContents
	if err == nil && item.Type == library.ItemTypeOVF {
		found, err = c.readLibraryOVF(ctx, id)
	} else if err == nil {
		found, err = c.readLibraryTemplate(ctx, id, item.Name)
	}
	if err != nil && ctx.Err() == nil && !kit.IsTransient(err) { // as an account that only reads may be refused
		return &sourceContents{unread: err.Error()}, nil
	}
	return found, err
}

func (c *conn) readLibraryTemplate(ctx context.Context, id, name string) (*sourceContents, error) {
	template, err := c.libraryTemplate(ctx, id)
	if err != nil {
		return nil, err
	}
	if template.Value == "" {
		return &sourceContents{problem: errNotSynchronized(name).Error()}, nil
	}
	vm, err := c.FetchOne(ctx, template, devicesPath, vAppPath, firmwarePath, hardwareVersionPath)
	if err != nil {
		return nil, err
	}
	devices, sizes := newDeviceSet(vm), map[string]int64{}
	for _, disk := range devicesOf[*types.VirtualDisk](devices) {
		sizes[devices.slotOf(disk)] = int64(diskSize(disk))
	}
	found := &sourceContents{
		properties: map[string]string{}, nics: func(string) []int64 { return devices.nicSlots() }, disks: func(string) map[string]int64 { return sizes },
	}
	found.settings = platformSettings(api.Prop[string](vm, firmwarePath), api.Prop[string](vm, hardwareVersionPath))
	for key, property := range vAppProperties(vm) {
		found.properties[key] = property.Type
	}
	return found, nil
}

// readLibraryOVF asks about a deployment to any pool with a host, since what an OVF holds is the same for all.
func (c *conn) readLibraryOVF(ctx context.Context, id string) (*sourceContents, error) {
	t := c.tree()
	ids := slices.Sorted(maps.Keys(t.nodes))
	at := slices.IndexFunc(ids, func(id string) bool { return t.nodes[id].ref.Type == moHost })
	if at < 0 {
		return &sourceContents{unread: "vCenter has no host yet"}, nil
	}
	target := vcenter.Target{ResourcePoolID: t.compute(ids[at]).rootPool}
	answer, err := vcenter.NewManager(c.REST.Services()).FilterLibraryItem(ctx, id, vcenter.FilterRequest{Target: target})
	found := &sourceContents{isOVF: true, networks: answer.Networks, properties: map[string]string{}}
	for _, parameters := range answer.AdditionalParams {
		for _, option := range parameters.DeploymentOptions {
			found.configurations = append(found.configurations, option.Key)
		}
		for _, property := range parameters.Properties {
			found.properties[propertyKey(property.ClassID, property.ID, property.InstanceID)] = property.Type
		}
	}
	return found, err
}

func (c *conn) readCustomization(ctx context.Context, name string) (*storedCustomization, error) {
	answer, err := methods.GetCustomizationSpec(ctx, c.Client, &types.GetCustomizationSpec{This: orZero(c.Content.CustomizationSpecManager), Name: name})
	switch {
	case fault.Is(err, &types.NotFound{}):
		return &storedCustomization{problem: fmt.Sprintf("vCenter has no customization specification %q: correct the name, or make it in vCenter first", name)}, nil
	case fault.Is(err, &types.NoPermission{}):
		return &storedCustomization{unread: err.Error()}, nil
	case err != nil:
		return nil, err
	}
	return &storedCustomization{CustomizationSpec: answer.Returnval.Spec}, nil
}
