package opennebula

import (
	"cmp"
	"errors"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

// What templates and VMs have in common.
var (
	capacityFields = bindings{
		bind("CPU", spec.Field{Name: "cpu", Type: spec.Decimal, Normalize: positive, Doc: "The share of the host's cores set aside for it, such as 0.5."}),
		bind("VCPU", spec.Field{Name: "vcpus", Type: spec.Int, Normalize: positive, Doc: "The number of CPUs that the guest sees."}),
		bind("MEMORY", spec.Field{Name: "memory", Type: spec.Size, Doc: "The guest's memory."}),
	}
	diskFields = bindings{
		bind("IMAGE_ID", spec.Field{
			Name: "image", Type: spec.Reference, To: []string{"Image"}, Facts: []string{"type", "size", "persistent", "enabled", "failed", "lock", "attributes"},
			Doc: "The image that it starts from. Without one the disk is volatile.",
		}),
		bind("SIZE", spec.Field{Name: "size", Type: spec.Size, Doc: "Its size, if that is not the image's."}),
		bind("TYPE", spec.Field{Name: "type", Doc: "For a volatile disk: fs or swap."}),
		bind("FORMAT", spec.Field{Name: "format", Doc: "For a volatile disk: raw or qcow2."}),
		bind("TARGET", spec.Field{Name: "target", Doc: "The device in the guest, such as vdb."}),
	}
	nicNetwork = bind("NETWORK_ID", spec.Field{
		Name: "network", Type: spec.Reference, To: []string{"VirtualNetwork"}, Facts: []string{"addressRanges", "leases", "heldAddresses", "reservedSize", "sharedRanges", "failed", "lock"},
		Doc: "The network that it leases an address from.",
	})
	nicAddress = bind("IP", spec.Field{Name: "ip", Normalize: kit.Text(kit.IPv4), Doc: "The address to lease, in place of the next free one."})
	nicFields  = bindings{
		nicNetwork, nicAddress,
		bind("MODEL", spec.Field{Name: "model", Doc: "The emulated hardware, such as virtio."}),
		securityGroupList("Its security groups. A template's are added to the network's; a VM's are the whole list."),
	}
)

func randomConsolePassword(flags spec.Flags) binding {
	return bind("GRAPHICS/RANDOM_PASSWD", spec.Field{
		Name: "randomConsolePassword", Type: spec.Bool, Flags: flags, Doc: "Have OpenNebula make up a password for the VNC or SPICE console.",
	}).formerAttribute()
}

func namedDevice(flags spec.Flags, doc string, fields bindings) bindings {
	return append(bindings{bind("NAME", spec.Field{Name: "name", Flags: flags, Doc: doc})}, fields...)
}

var (
	templateDisk    = newVectorType("DISK", namedDevice(0, "The name by which a VirtualMachine knows the disk.", diskFields.clearable()), 0, "")
	templateNIC     = newVectorType("NIC", namedDevice(0, "The name by which a VirtualMachine knows the NIC.", nicFields), 0, "")
	templateAlias   = newVectorType("NIC_ALIAS", namedDevice(0, "The name by which a VirtualMachine knows the alias.", aliasFields), 0, "")
	templatePCI     = newVectorType("PCI", namedDevice(0, "The name by which a VirtualMachine knows the device.", pciFields(0)), 0, "")
	templateContext = &attributeMap{
		name: "context", vector: "CONTEXT", guest: guestKeysBut(harmlessContext),
		doc: "What the guest is told at boot. $VARIABLES are expanded when a VM is made.",
	}
)

func template() *kind {
	k := &kind{
		Kind: spec.Kind{
			Name: "Template", Doc: "A description from which VMs are made. Changing or deleting it leaves its VMs and images alone.",
			ShortNames: []string{"tpl"}, Scope: []string{"owner"}, Unique: true, Terraform: terraform("template"), Warn: warnOfTemplateVariables,
			Check: func(p spec.Proposal) []spec.FieldError { return checkActions(p, false) },
			Fields: []spec.Field{
				{Name: "disks", Type: spec.List, Fields: templateDisk.fields(), Doc: "The disks, in order."},
				{Name: "nics", Type: spec.List, Fields: templateNIC.fields(), Doc: "The NICs, in order."},
				templateContext.field(),
				{Name: "aliases", Type: spec.List, Fields: templateAlias.fields(), Doc: "More addresses for the NICs."},
				{Name: "pciDevices", Type: spec.List, Fields: templatePCI.fields(), Doc: "Devices of the host that are passed through."},
				{Name: "numaNodes", Type: spec.List, Fields: numaNode.fields(), Doc: numaNodesDoc},
				{Name: scheduleField, Type: spec.List, Fields: scheduleFields(), Normalize: normalizeAction, Doc: "What OpenNebula does to each VM later."},
			},
		},
		pool: templatePool, owned: true, lockable: true, restrictedAs: "VM", hasVectors: true,
		bound: slices.Concat(capacityFields.clearable(), bindings{randomConsolePassword(spec.Nullable)},
			limitFields.changed(func(b *binding) { b.alsoAttribute, b.Flags = true, spec.Nullable })),
		attributes: attributeMap{guest: guestKeysBut(harmlessAttributes)},
		read: func(_ *conn, element *node, object *backends.Object) {
			for field, vector := range templateLists {
				object.Values[field] = vector.readAll(element.all("TEMPLATE/" + vector.name))
			}
			object.Values[scheduleField] = readActions(element.first("TEMPLATE"))
			object.Values["context"] = templateContext.read(element.first("TEMPLATE"))
			for _, s := range hardwareSections {
				s.read(element.first("TEMPLATE/"+s.vector), object.Values)
			}
		},
		patch: func(p *patch, call backends.Call) error {
			for field, device := range templateLists {
				if call.Values.Has(field) {
					p.replace(device.name, rewriteDevices(device, p.live.all(device.name), call.Values.Records(field)))
				}
			}
			if call.Values.Has(scheduleField) {
				patchActions(p, call.Values.Records(scheduleField))
			}
			return errors.Join(patchSections(p, call.Values), templateContext.write(p, call.Values))
		},
		allocate: allocateFromDocument,
	}
	reserveDevices(&k.attributes)
	for _, field := range []string{"aliases", "pciDevices", "numaNodes"} {
		k.attributes.share(templateLists[field].name, field)
	}
	k.attributes.share(scheduleVector, scheduleField)
	for _, s := range hardwareSections {
		s.bound = s.bound.clearable()
		k.Fields = append(k.Fields, s.field(spec.Nullable))
		for _, b := range s.paths() {
			k.attributes.share(b.key, s.name)
		}
	}
	return k
}

// templateLists are the fields that hold a vector which repeats.
var templateLists = map[string]vectorType{
	"disks": templateDisk, "nics": templateNIC, "aliases": templateAlias, "pciDevices": templatePCI, "numaNodes": numaNode,
}

// rewriteDevices makes the declared list. A device that is already there keeps the keys that its entry does not state.
// An entry is the live device of its name, or else one made from the same thing, or else the one in its place.
func rewriteDevices(device vectorType, live []*node, declared []spec.Values) []*node {
	entries := device.writeAll(declared)
	vectors := make([]*node, len(declared))
	for _, matches := range []func(i, at int) bool{
		func(i, at int) bool {
			return entries[i].get("NAME") != "" && entries[i].get("NAME") == live[at].get("NAME")
		},
		func(i, at int) bool {
			return i == at && len(live) == len(entries) && sourceOf(entries[i]) == "" && canBecome(live[at], entries[i])
		},
		func(i, at int) bool {
			return sourceOf(entries[i]) == sourceOf(live[at]) && canBecome(live[at], entries[i])
		},
		func(i, at int) bool { return i == at && canBecome(live[at], entries[i]) },
	} {
		for i := range entries {
			for at := range live {
				if vectors[i] == nil && live[at] != nil && matches(i, at) {
					vectors[i], live[at] = layOver(device, live[at], declared[i]), nil
				}
			}
		}
	}
	for i := range vectors {
		vectors[i] = cmp.Or(vectors[i], entries[i])
	}
	return vectors
}

// sourceOf names the image or network of a device, if it has one.
func sourceOf(device *node) string {
	return cmp.Or(device.get("IMAGE_ID"), device.get("IMAGE"), device.get("NETWORK_ID"), device.get("NETWORK"))
}

// canBecome keeps apart devices of different names, and a volatile disk from one with an image.
func canBecome(live, entry *node) bool {
	switch {
	case live.get("NAME") != "" && entry.get("NAME") != "":
		return false
	case live.name == "NIC", live.name == "NIC_ALIAS":
		return true
	case sourceOf(live) == "":
		return sourceOf(entry) == ""
	}
	return sourceOf(entry) != "" || entry.get("TYPE") == ""
}

// layOver writes a device on top of base, which may be nil.
func layOver(device vectorType, base *node, values spec.Values) *node {
	vector := device.write(base, values)
	// A device names its image or network in one way only.
	for field, key := range map[string]string{"image": "IMAGE", "network": "NETWORK"} {
		if values[field] != nil {
			vector.put(key)
		} else if values.Record("attributes").Text(key) != "" {
			vector.put(key + "_ID")
		}
	}
	// So does a PCI device its counterpart on the host.
	if hasPCIID(values) && !values.Has("address") {
		vector.put("SHORT_ADDRESS")
	} else if values.Text("address") != "" && !hasPCIID(values) {
		pciIDs.write(vector, spec.Values{"vendor": nil, "device": nil, "class": nil})
	}
	return vector
}

func reserveDevices(attributes *attributeMap) {
	attributes.reserve("DISK", "disks")
	attributes.reserve("NIC", "nics")
	attributes.reserve("CONTEXT", "context")
}
