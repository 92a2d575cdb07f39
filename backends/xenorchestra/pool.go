package xenorchestra

import (
	"cmp"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// The kinds in this file are what a pool comes with. Documents only refer to them.

var poolKind = kind{
	Kind: spec.Kind{
		Name: kindPool, Doc: "Hosts that are managed as one.", ReferenceOnly: true,
	},
	fields: fields{
		nameField("name_label", "The pool's name or, if it has none, its master's."),
		bind("HA_enabled", spec.Field{Name: "highAvailability", Type: spec.Bool, Flags: spec.ReadOnly, Doc: "Whether it restarts the VMs of a host that fails."}),
		bind("platform_version", spec.Field{Name: "platformVersion", Flags: spec.ReadOnly, Doc: "Its master's version: 3.4 is XCP-ng 8.3."}),
		bind("default_SR", spec.Field{Name: "defaultStorage", Flags: spec.ReadOnly, Doc: "The ID of the repository for a disk that names none."}),
		custom(spec.Field{Name: "hosts", Type: spec.List, Flags: spec.ReadOnly, Doc: "What each host has to offer a VM.", Fields: []spec.Field{
			{Name: "id", Flags: spec.ReadOnly}, {Name: "name", Flags: spec.ReadOnly},
			{Name: "cpus", Type: spec.Int, Flags: spec.ReadOnly}, {Name: "memory", Type: spec.Size, Flags: spec.ReadOnly},
			{Name: "localStorage", Type: spec.List, Of: spec.Text, Flags: spec.ReadOnly},
		}}),
		selfServiceFact,
		facts("interfaces", spec.Text, "The master's interfaces that can carry a VLAN."),
		facts("bondMembers", spec.Text, "The master's interfaces that are part of a bond."),
	},
	recordType: typePool,
	related:    []string{typeHost, typeStorage, typePIF},
	decode:     decodePool,
}

// decodePool has the hosts only in a bulk read, since a pool's record does not list them.
func decodePool(v *view, r *record) backends.Object {
	object := decodeName(v, r)
	if !v.types[typeHost] || !v.types[typeStorage] {
		return object
	}
	local := map[string][]string{}
	for _, storage := range v.ofType(typeStorage, nil) {
		local[storage.Container] = append(local[storage.Container], storage.ID)
	}
	var hosts []spec.Values
	for _, host := range v.ofType(typeHost, nil) {
		if host.Pool == r.ID {
			hosts = append(hosts, spec.Values{
				"id": host.ID, "name": host.Name, "cpus": host.Processors.Cores, "memory": spec.Bytes(host.Memory.Size),
				"localStorage": spec.ListOf(sortedSet(local[host.ID])),
			})
		}
	}
	slices.SortFunc(hosts, func(a, b spec.Values) int { return cmp.Compare(a.Text("id"), b.Text("id")) })
	object.Values["hosts"] = spec.ListOf(hosts)

	var trunks, members []string
	for _, master := range v.ofType(typeHost, []string{r.Master}) {
		for _, pif := range v.ofType(typePIF, append([]string{}, master.PIFs...)) {
			if pif.InBond {
				members = append(members, pif.Device)
			} else if pif.isTrunk() {
				trunks = append(trunks, pif.Device)
			}
		}
	}
	object.Values["interfaces"], object.Values["bondMembers"] = spec.ListOf(sortedSet(trunks)), spec.ListOf(sortedSet(members))
	return object
}

var hostKind = kind{
	Kind: spec.Kind{
		Name: kindHost, Doc: "A hypervisor.", ReferenceOnly: true, Scope: inPool, Parent: "pool",
	},
	fields:     fields{nameField("name_label", "The host's name."), poolField(0)},
	recordType: typeHost,
	decode:     decodeName,
}

var storageFields = fields{
	nameField("name_label", "The repository's name."), poolField(0),
	bind("SR_type", spec.Field{Name: "type", Flags: spec.ReadOnly, Doc: "Its driver, such as ext, lvm or nfs."}),
	bind("shared", spec.Field{Name: "shared", Type: spec.Bool, Flags: spec.ReadOnly, Doc: "Whether all hosts of the pool reach it."}),
	fact("unusable", spec.Text, "Why it takes no disks, if it does not."),
	fact("room", spec.Size, "What is free, where a disk takes its whole size at once."),
}

var storageKind = kind{
	Kind: spec.Kind{
		Name: kindStorage, ShortNames: []string{"sr"}, ReferenceOnly: true, Scope: inPool, Parent: "pool",
		Doc: "Storage for disks. Where several hosts have one of the same name, write HOST/NAME.",
	},
	fields:     storageFields,
	recordType: typeStorage,
	related:    []string{typeHost},
	decode: func(v *view, r *record) backends.Object {
		object := backends.Object{Values: spec.Values{}}
		switch {
		case r.Content == "iso" || r.Content == "disk":
			object.Values["unusable"] = "holds only ISO images or removable media"
		case r.InMaintenance:
			object.Values["unusable"] = "is in maintenance mode"
		case r.Allocation == "thick" && r.Size > 0:
			object.Values["room"] = spec.Bytes(max(0, r.Size-r.Used))
		}
		if host := v.find(r.Container); host != nil && host.Type == typeHost {
			object.Aliases = []string{host.Name + "/" + r.Name}
		}
		return object
	},
}

var templateKind = kind{
	Kind: spec.Kind{
		Name: kindTemplate, Doc: "What a virtual machine is cloned from.", ReferenceOnly: true, Scope: inPool, Parent: "pool",
	},
	fields: fields{
		nameField("name_label", "The template's name."), poolField(0),
		custom(spec.Field{Name: "disks", Type: spec.Parts, Key: disksField.Key, Fields: disksField.Fields, Flags: spec.ReadOnly, Doc: "The disks that a new VM gets a copy of."}),
		reservedSlotsFact, fixedMemoryFact, paravirtualFact, staticMemoryMinFact, liveMemoryMaxFact,
		custom(cpusField).asFact(), custom(maxCPUsField).asFact(), custom(coresField).asFact(), custom(memoryField).asFact(), custom(minMemoryField).asFact(),
		firmwareField.asFact(), secureBootField.asFact(), nestedField.asFact(),
		facts("blockedOperations", spec.Text, "Operations that the pool refuses, such as clone."),
	},
	recordType: typeTemplate,
	related:    []string{typeVBD, typeVDI},
	decode: func(v *view, r *record) backends.Object {
		m := v.machine(r)
		return backends.Object{Values: m.heritableValues(), Native: m}
	},
}

func decodeName(_ *view, r *record) backends.Object {
	return backends.Object{Values: spec.Values{}, Native: r}
}
