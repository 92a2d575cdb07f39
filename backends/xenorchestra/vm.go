package xenorchestra

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

const (
	destroyDriveField = "destroyCloudConfigVdiAfterBoot"
	noRestartPriority = "disabled"
	cloudInitText     = spec.CreateOnly | spec.Sensitive | spec.MayBeSecret
)

var vmKind = kind{
	Kind: spec.Kind{
		Name: kindVM, ShortNames: []string{"vm"}, Doc: "A virtual machine, cloned from a template.",
		Scope: inPool, Parent: "pool", MarkerLimit: markerLimit, HoldsData: true,
		Fields: []spec.Field{
			nameField("The VM's name."),
			poolField(spec.NeededToCreate | spec.Immutable),
			{Name: "template", Type: spec.Reference, To: []string{kindTemplate}, Within: inPool, Flags: spec.NeededToCreate | spec.CreateOnly,
				Doc: "What to clone. The VM gets the template's disks, and none of its NICs."},
			{Name: "fullCopy", Type: spec.Bool, Flags: spec.CreateOnly, Doc: "Copy the template's disks in full, in place of a fast clone."},
			descriptionField,
			cpusField, maxCPUsField, memoryField,
			{Name: "autoPowerOn", Type: spec.Bool, Doc: "Start it when its host boots. True also switches that feature on for the pool."},
			{Name: "highAvailability", Enum: []string{noRestartPriority, "best-effort", "restart"}, Doc: "What the pool does for it when its host fails."},
			{Name: "affinityHost", Type: spec.Reference, To: []string{kindHost}, Within: inPool, Flags: spec.Nullable, Doc: "The host to prefer at the next start."},
			{Name: "resourceSet", Type: spec.Reference, To: []string{kindResourceSet}, Flags: spec.Nullable,
				Doc: "The set that it counts against. Joining makes the set's subjects admins of the VM; leaving removes every ACL on it."},
			{Name: "blockedOperations", Type: spec.Parts, Of: spec.Text, Doc: "Operations that the pool refuses, such as destroy or clean_shutdown. invctl never bypasses one."},
			tagsField("Plain tags. A new VM without this field gets the template's."),
			{Name: "cloudConfig", Flags: cloudInitText, Doc: "User data for cloud-init, passed as it is."},
			{Name: "networkConfig", Flags: cloudInitText, Doc: "Network configuration for cloud-init. It needs cloudConfig."},
			{Name: destroyDriveField, Type: spec.Bool, Flags: spec.CreateOnly, Doc: "Have Xen Orchestra remove the cloud-init drive some minutes after the first boot."},
			disksField, nicsField, powerField,

			{Name: "address", Flags: spec.ReadOnly, Doc: "The main IP address that the guest reports."},
			{Name: "guestDrivers", Type: spec.Bool, Flags: spec.ReadOnly, Doc: "Whether the guest runs the drivers that hot-plugging needs."},
			{Name: "liveMemoryMin", Type: spec.Size, Flags: spec.ReadOnly, Doc: "The least memory that it can be given while it runs."},
			{Name: "liveMemoryMax", Type: spec.Size, Flags: spec.ReadOnly, Doc: "The most memory that it can be given while it runs."},
			{Name: "reservedSlots", Type: spec.List, Of: spec.Int, Flags: spec.ReadOnly, Doc: "The disk slots that a CD drive or the cloud-init drive takes."},
		},
		Expand:      checkCPUs,
		CheckCreate: checkNewVM,
		Unexported: func(live spec.Values) []string {
			if live["maxCpus"] == live["cpus"] {
				return []string{"maxCpus"} // it then follows cpus
			}
			return nil
		},
		Terraform: map[string]string{"xenorchestra_vm": "id"},
	},
	api:        "vm",
	recordType: typeVM,
	related:    []string{typeVBD, typeVDI, typeVIF, typeSnapshot},
	decode:     decodeVM,
	create:     createVM,
	update:     updateVM,
	mark:       markWithTag,
}

// machine is a VM or a template with its devices.
type machine struct {
	*record
	drives []drive
	vifs   []*record
}

func machineOf(object backends.Object) *machine { return object.Native.(*machine) }

func decodeVM(v *view, r *record) backends.Object {
	m := &machine{record: r, drives: v.drivesOf(r), vifs: v.parts(r.VIFs...)}
	least, most := r.Memory.liveRange()
	values := spec.Values{
		"description": r.Description, "powerState": strings.ToLower(r.PowerState),
		"cpus": r.CPUs.Number, "maxCpus": r.CPUs.Max, "memory": spec.Bytes(r.Memory.Dynamic[1]),
		"autoPowerOn": r.AutoPowerOn, "highAvailability": cmp.Or(r.HighAvailability, noRestartPriority),
		"blockedOperations": spec.ListOf(slices.Sorted(maps.Keys(r.BlockedOperations))), "tags": spec.ListOf(userTags(r.Tags)),
		"disks": m.diskValues(), "nics": m.nicValues(),
		"address": r.Address, "guestDrivers": r.GuestDrivers, "reservedSlots": m.reservedSlots(),
		"liveMemoryMin": spec.Bytes(least), "liveMemoryMax": spec.Bytes(most),
	}
	if r.AffinityHost != "" {
		values["affinityHost"] = spec.Ref{Kind: kindHost, ID: r.AffinityHost}
	}
	// A VM that was imported can name a set of another Xen Orchestra.
	if r.ResourceSet != "" && v.allResourceSets()[r.ResourceSet].ID != "" {
		values["resourceSet"] = spec.Ref{Kind: kindResourceSet, ID: r.ResourceSet}
	}
	object := backends.Object{Marker: markerIn(r.Tags), Values: values, Native: m, Losses: m.losses(v), Undeletable: m.undeletable()}
	object.Copied = r.Creation == nil || m.isDormantReplica()
	// A replica has its source's name. With a marker the engine knows it for a copy; without, it must not be a candidate.
	object.External = object.Marker == "" && m.isDormantReplica()
	return object
}

func (m *machine) blocks(operation string) bool {
	_, blocked := m.BlockedOperations[operation]
	return blocked
}

func (m *machine) isDormantReplica() bool { return m.Other.ReplicaStorage != "" && m.blocks("start") }

func (m *machine) undeletable() string {
	needed := []string{"destroy"}
	if !strings.EqualFold(m.PowerState, halted) {
		needed = append(needed, "hard_shutdown")
	}
	if i := slices.IndexFunc(needed, m.blocks); i >= 0 {
		return fmt.Sprintf("its %s operation is blocked; remove that from blockedOperations first", needed[i])
	}
	return ""
}

func (m *machine) losses(v *view) []string {
	var losses []string
	for _, d := range m.drives {
		if !d.holdsData() {
			continue
		}
		loss := fmt.Sprintf("disk %s %q (%s)", d.vbd.Position, d.vdi.Name, spec.Bytes(d.vdi.Size))
		if d.shared {
			loss += "; only if the other VMs that have it go too"
		}
		losses = append(losses, loss)
	}
	for _, snapshot := range v.parts(sortedSet(m.Snapshots)...) {
		losses = append(losses, fmt.Sprintf("snapshot %q", snapshot.Name))
	}
	return losses
}
