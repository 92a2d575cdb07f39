package vsphere_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/sequence"
)

func TestSequences(t *testing.T) {
	t.Parallel()
	sequence.Run(t, sequence.Platform{
		Backend: backend, Recipes: sequenceRecipes(), Sequences: 20, Start: startSequenceServer, SideEffect: isSideEffect,
		Frozen: []string{"suspended"},
	})
}

func sequenceRecipes() []sequence.Recipe {
	type (
		values = sequence.Values
		parts  = []sequence.Part
	)
	const linked = sequence.Present
	entity := values{"customAttributes[owner|cost]": "ann|bob|null", "tags[@tag]": linked}
	inDatacenter, inCluster := values{"datacenter": "@Datacenter/DC0"}, values{"cluster": "@Cluster/DC0_C0"}
	onHost := values{"host": "@Host/DC0_C0_H0"}
	policies := values{"security.promiscuous": "true|false", "teaming.loadBalancing": "sourceMAC|none", "teaming.failback": "true|false"}
	permissions := sequence.Part{
		Field: "permissions", Keys: `EXAMPLE\ann|EXAMPLE\bob`, Always: values{"role": "@role"}, Edits: values{"role": "@role", "propagate": "true|false"},
	}
	vmEdits := entity.With(values{
		"cpus": "1|2|4", "coresPerSocket": "1|2", "memory": "1024MiB|2048MiB|4096MiB", "cpuHotAdd": "true|false", "memoryHotAdd": "true|false",
		"firmware": "bios|efi", "note": "one|two words|null", "extraConfig[guestinfo.a|guestinfo.b]": "a|b|null",
		"powerState": "running|running|running|stopped|suspended", "isTemplate": "true|false",
		"folder": "@folder|null", "resourcePool": "@pool|null", "host": "@esx", "groups[@vm-group]": linked,
	})
	vmParts := parts{
		{Field: "nics", Keys: "0|1", Always: values{"network": "@network", "mac": "00:50:56:00:00:#"}, Edits: values{"network": "@network|@port-group"}, Held: true},
		{Field: "nics", Keys: "1|2", Always: values{"network": "@network|@port-group"}, Edits: values{"network": "@network|@port-group", "connected": "true|false"}},
		{Field: "disks", Keys: "scsi0:1|scsi0:2|sata0:0", Always: values{"size": "#MiB"}, Edits: values{"size": "#MiB", "datastore": "@local|@filer"}},
		{Field: "cdroms", Keys: "ide0:0", Edits: values{"iso": "[LocalDS_0] a.iso|null"}},
		permissions,
	}
	folder := func(name, holds string) sequence.Recipe {
		return sequence.Recipe{Name: name, Kind: "Folder", Always: inDatacenter.With(values{"type": holds}),
			Edits: entity.With(values{"parent": "@" + name + "|null"}), Parts: parts{permissions}}
	}
	return []sequence.Recipe{
		{Name: "vm", Kind: "VirtualMachine", Weight: 9, Always: inCluster.With(values{"datastore": "@local"}), Edits: vmEdits, Parts: vmParts},
		{Name: "clone", Kind: "VirtualMachine", Weight: 9, Always: inCluster.With(values{"template": "@VirtualMachine/base"}), Edits: vmEdits, Parts: vmParts, WaitFor: "guest",
			AtCreate: values{"customization": "{linux: {domain: example.com}, nics: [{slot: 0, address: 192.0.2.#/24}]}", "powerState": "running"}},
		{Name: "golden", Kind: "VirtualMachine", Weight: 2, Always: inCluster.With(values{"template": "@VirtualMachine/base"}), AtCreate: values{"isTemplate": "true"},
			Edits: values{"isTemplate": "true", "note": "one|two words", "memory": "1024MiB|2048MiB"}},
		folder("folder", "vm"), folder("rack", "host"),
		{Name: "site", Kind: "Datacenter", Edits: entity, Parts: parts{permissions}},
		{Name: "cluster", Kind: "Cluster", Always: inDatacenter, Parts: parts{permissions}, Edits: entity.With(values{
			"folder": "@rack|null", "drs.enabled": "true|false", "drs.vmotionRate": "2|4", "ha.enabled": "true|false", "hosts[@host]": linked,
		})},
		{Name: "host", Kind: "Host", Always: inDatacenter.With(values{"password": "{env: SECRET}", "thumbprint": thumbprint}),
			Edits: entity.With(values{"maintenance": "true|false", "cluster[@cluster]": linked})},
		{Name: "pool", Kind: "ResourcePool", Always: inCluster, Edits: entity.With(values{"parent": "@pool|null", "cpu.limit": "1000|2000|null"})},
		{Name: "filer", Kind: "Datastore", Edits: entity, Always: inDatacenter.With(values{
			"nfs.server": "nfs.example.com", "nfs.path": "/export/#",
			"hosts[@Host/DC0_C0_H0]": linked, "hosts[@Host/DC0_C0_H1]": linked, "hosts[@Host/DC0_C0_H2]": linked,
		})},
		{Name: "switch", Kind: "DistributedSwitch", Always: inDatacenter, Edits: entity.With(values{"mtu": "1500|9000", "description": "one|null", "hosts[@esx]": linked})},
		{Name: "fabric", Kind: "DistributedSwitch", Weight: 2, Always: inDatacenter.With(values{"hosts[@Host/DC0_C0_H0]": linked}),
			Edits: values{"uplinks": "uplink1|left", "mtu": "1500|9000"},
			Parts: parts{{Field: "nics", KeyField: "nic", Keys: "vmnic1|vmnic2|vmnic3", Held: true,
				Always: values{"host": "@Host/DC0_C0_H0", "uplink": "uplink1|uplink1|uplink2"}, Edits: values{"uplink": "uplink1|uplink2|uplink3|left"}}}},
		{Name: "teamed", Kind: "PortGroup", Always: values{"switch": "@fabric"}, Edits: policies.With(values{"teaming.active": "uplink1|uplink2"})},
		{Name: "vswitch", Kind: "StandardSwitch", Weight: 2, Always: onHost, Edits: policies.With(values{"mtu": "1500|9000", "nics[vmnic2|vmnic3|vmnic4|vmnic5]": linked})},
		{Name: "standard", Kind: "StandardPortGroup", Always: onHost.With(values{"switch": "@vswitch"}),
			Edits: policies.With(values{"vlan": "0|#", "teaming.failback": "true|false|null"})},
		{Name: "port-group", Kind: "PortGroup", Existing: []string{"DC0_DVPG0"}, Always: values{"switch": "@DistributedSwitch/DVS0"},
			Edits: entity.With(values{"vlan": "0|#", "description": "one|null"}), Parts: parts{permissions}},
		{Name: "uplinked", Kind: "PortGroup", Always: values{"switch": "@switch"}, Edits: values{"vlan": "0|#"}},
		{Name: "vm-group", Kind: "VMGroup", Always: inCluster, Edits: values{"vms[@vm|@clone]": linked}},
		{Name: "host-group", Kind: "HostGroup", Always: inCluster, Edits: values{"hosts[@esx]": linked}},
		{Name: "rule", Kind: "Rule", Always: inCluster.With(values{"type": "affinity|antiAffinity", "vms[@vm]": linked, "vms[@clone]": linked}),
			Edits: values{"enabled": "true|false", "vms[@vm|@clone]": linked}},
		{Name: "host-rule", Kind: "Rule", Always: inCluster.With(values{"type": "hostAffinity", "vmGroup": "@vm-group", "hostGroup": "@host-group"}),
			Edits: values{"enabled": "true|false", "vmGroup": "@vm-group"}},
		{Name: "category", Kind: "TagCategory", AtCreate: values{"cardinality": "single"}, Edits: values{"description": "one|two words|null"}},
		{Name: "tag", Kind: "Tag", Always: values{"category": "@category"}, Edits: values{"description": "one|null", "members[@vm|@folder|@network]": linked}},
		{Name: "role", Kind: "Role", Existing: []string{"ReadOnly"}, Edits: values{"privileges[Folder.Create|Folder.Delete|Folder.Move]": linked}},
		{Name: "esx", Kind: "Host", Existing: []string{"DC0_C0_H0", "DC0_C0_H1", "DC0_C0_H2"}},
		{Name: "local", Kind: "Datastore", Existing: []string{"LocalDS_0"}},
		{Name: "network", Kind: "Network", Existing: []string{"VM Network"}},
	}
}

func isSideEffect(c sequence.Change) bool {
	switch whole := cmp.Or(c.Was, c.Is); {
	case c.Field == "" && strings.HasPrefix(whole.Kind, "Standard"): // a host's own come and go with it
		was, is := c.Find(whole.Get("host"))
		return was == nil || is == nil
	case c.Is == nil:
		return false
	case c.Is.Kind == "Network": // vCenter lists a standard port group as a network too
		return c.Was == nil
	case c.Field == "isTemplate" && c.Was != nil: // a template's marker is written while it is a VM, so it cannot note that
		return c.Killed && c.Before == "true" && c.States(c.Is, "isTemplate") == ""
	case c.Field == "resourcePool": // a template is in no pool
		return c.After == "" && c.Is.Get("isTemplate") == "true"
	case c.Field == "powerState" && c.Was != nil: // and cannot run
		return c.States(c.Is, "isTemplate") == "true"
	case c.Field == "vms" && c.Was != nil: // and leaves its groups and rules
		_, vm := c.Find(c.Key)
		return c.After == "" && c.States(vm, "isTemplate") == "true"
	}
	return false
}
