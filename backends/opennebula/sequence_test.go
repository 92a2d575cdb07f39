package opennebula

import (
	"cmp"
	"slices"
	"testing"

	"github.com/invctl/invctl/backends/internal/sequence"
	"github.com/invctl/invctl/backends/opennebula/internal/simulator"
)

func TestSequences(t *testing.T) {
	t.Parallel()
	auth := authFile(t, simulator.Auth)
	sequence.Run(t, sequence.Platform{
		Backend: New(), Site: `owners: ["*"]`, Recipes: sequenceRecipes(), Sequences: 16, SideEffect: isSideEffect,
		Frozen: []string{"suspended", "stopped"},
		Start:  func(dice sequence.Dice) sequence.Server { return startSequenceServer(dice, auth) },
	})
}

// sequenceRecipes keep what VMs run on in cluster 0 and enabled, since no plan can foresee the scheduler's choice.
func sequenceRecipes() []sequence.Recipe {
	type (
		values = sequence.Values
		parts  = []sequence.Part
	)
	const linked = sequence.Present
	common := values{"description": "one|two words|null", "attributes[NOTE|COLOUR|PAIR/A]": "a|b|null"}
	// A copy or reservation whose run is killed before its marker is still the caller's, so --adopt would miss one that states an owner.
	grouped := common.With(values{"group": "@group", "permissions": "600|640|664"})
	owned := grouped.With(values{"owner": "@user"})
	limited := common.With(values{"quotas.vms": "50|60", "quotas.memory": "65536MiB|131072MiB"})
	quotas := parts{
		{Field: "networkQuotas", Keys: "@net", Always: values{"leases": "50|60"}, Edits: values{"leases": "50|60"}},
		{Field: "datastoreQuotas", Keys: "@store", Always: values{"images": "50|60"}},
	}
	size := values{"cpu": "0.1|0.2", "vcpus": "1|2", "memory": "64MiB|128MiB|256MiB"}
	vmEdits := owned.With(size).With(values{"powerState": "running|running|running|poweroff|poweroff|suspended|undeployed|stopped", "context[A|B]": "a|b"})
	routes, routeEdits := values{"vectors[ROUTE/1/NET]": "a|b", "vectors[ROUTE/2/NET]": "c|d"}, values{"vectors[ROUTE/1/VIA|ROUTE/2/VIA]": "a|b|null"}
	vmPlace := values{"host": "@host"}
	vmParts := parts{
		{Field: "nics", Keys: "fixed#", Always: values{"network": "@net", "ip": "192.0.2.1#"}, Held: true},
		{Field: "nics", Keys: "leased#", Always: values{"network": "@net"}, Edits: values{"securityGroups": "@firewall"}},
		{Field: "disks", Keys: "data#", Always: values{"image": "@+volume"}, Held: true},
		{Field: "disks", Keys: "root#", Always: values{"image": "@image"}, Edits: values{"size": "1#MiB"}},
		{Field: "disks", Keys: "scratch#", Always: values{"size": "#MiB"}, Edits: values{"size": "#MiB"}},
	}
	return []sequence.Recipe{
		{Name: "vm", Kind: "VirtualMachine", Weight: 9,
			Always:   values{"cpu": "0.1", "memory": "64MiB", "context[NETWORK]": "YES", "context[TOKEN]": "YES", "context[REPORT_READY]": "YES|NO"},
			AtCreate: vmPlace, Edits: vmEdits, Parts: vmParts, WaitFor: "guest"},
		{Name: "instance", Kind: "VirtualMachine", Weight: 4, Always: values{"template": "@template"},
			AtCreate: vmPlace, Edits: vmEdits, Parts: vmParts, WaitFor: "guest"},
		{Name: "template", Kind: "Template", Existing: []string{"base"}, Always: values{"cpu": "0.1", "memory": "64MiB", "context[NETWORK]": "YES"},
			Edits: owned.With(size), Parts: parts{
				{Field: "disks", Keys: "0", Always: values{"image": "@image"}},
				{Field: "nics", Keys: "0", Always: values{"network": "@net"}, Edits: values{"model": "virtio|e1000"}},
			}},
		{Name: "equipped", Kind: "VirtualMachine", Weight: 3,
			Always:   values{"cpu": "0.1", "memory": "64MiB"},
			AtCreate: values{"maxMemory": "1024MiB", "host": "@host"},
			Edits:    values{"memory": "128MiB|256MiB", "backup.keepLast": "1|7", "backup.freeze": "agent|none", "powerState": "running|running|poweroff"},
			Parts: parts{
				{Field: "nics", Keys: "front", Always: values{"network": "@net"}, Needed: true},
				{Field: "aliases", Keys: "vip#", Always: values{"nic": "front", "network": "@net", "ip": "192.0.2.1#"}, Held: true},
				{Field: "pciDevices", Keys: "gpu#", Always: values{"vendor": "10de"}},
				{Field: "scheduledActions", Keys: "reboot|snapshot-create", KeyField: "action", Always: values{"everyHours": "24"}},
			}},
		{Name: "member", Kind: "VirtualMachine", Always: values{
			"cpu": "0.1", "memory": "64MiB", "vcpus": "2", "topology.sockets": "1", "topology.cores": "2", "topology.threads": "1",
			"vmGroup.group": "@VMGroup/shared", "vmGroup.role": "web",
		}, Edits: values{"vmGroup.role": "web|db"}},
		{Name: "copy", Kind: "Image", Always: values{"datastore": "@store", "cloneOf": "@Image/linux"}, Edits: grouped},
		{Name: "share", Kind: "VirtualNetwork", Always: values{"reservedFrom": "@VirtualNetwork/campus"}, Edits: grouped, Parts: parts{
			{Field: "addressRanges", Keys: "10.0.#.0", Always: values{"size": "4"}, Needed: true},
		}},
		{Name: "routed", Kind: "Template", Always: routes, Edits: routeEdits},
		{Name: "routing", Kind: "VirtualMachine", Always: routes.With(values{"cpu": "0.1", "memory": "64MiB"}), Edits: routeEdits},
		{Name: "appliance", Kind: "Template", Existing: []string{"appliance"}},
		{Name: "router", Kind: "VirtualRouter", Weight: 2, Always: values{"template": "@appliance", "instances": "1|2"},
			Edits: common.With(values{"owner": "@user", "group": "@group", "instances": "0|1|2|3"}), Parts: parts{
				{Field: "nics", Keys: "fixed#", Always: values{"network": "@net", "ip": "192.0.2.1#", "floating": "true"}, Held: true},
				{Field: "nics", Keys: "leased#", Always: values{"network": "@net", "floating": "true|false"}},
			}},
		{Name: "image", Kind: "Image", Existing: []string{"linux"}, Always: values{"datastore": "@store", "size": "64MiB"},
			Edits: owned.With(values{"devicePrefix": "vd|sd"})},
		{Name: "volume", Kind: "Image", Always: values{"datastore": "@store", "size": "32MiB", "persistent": "true"}, Edits: owned},
		{Name: "store", Kind: "Datastore", Existing: []string{"images"}, Always: values{"driver": "dummy", "transferDriver": "dummy"}, Edits: owned},
		{Name: "shelf", Kind: "Datastore", Always: values{"type": "system", "transferDriver": "dummy", "enabled": "false"},
			Edits: owned.With(values{"clusters[@cluster]": linked})},
		{Name: "net", Kind: "VirtualNetwork", Existing: []string{"lan"}, Always: values{"driver": "dummy", "bridge": "br0"},
			Edits: owned.With(values{"gateway": "192.0.2.254|null", "heldAddresses[192.0.2.98|192.0.2.99]": linked, "securityGroups[@firewall]": linked}), Parts: parts{
				{Field: "addressRanges", Keys: "192.0.2.1", Always: values{"size": "200"}, Edits: values{"size": "200|250"}, Needed: true},
				{Field: "addressRanges", Keys: "198.51.#.1", Always: values{"size": "5"}, Edits: values{"size": "4|8"}},
			}},
		{Name: "vlan", Kind: "VirtualNetwork", Always: values{"driver": "802.1Q", "physicalDevice": "eth1", "vlanId": "#"},
			Edits: owned.With(values{"vlanId": "#", "clusters[@cluster]": linked})},
		{Name: "firewall", Kind: "SecurityGroup", Edits: owned.With(values{"networks[@vlan]": linked}), Parts: parts{
			{Field: "rules", Keys: "22|80|443", KeyField: "ports", Always: values{"direction": "inbound", "protocol": "tcp"}},
			{Field: "rules", Keys: "53|123", KeyField: "ports", Always: values{"direction": "outbound", "protocol": "udp", "network": "@net"}},
		}},
		{Name: "host", Kind: "Host", Existing: []string{"kvm-a", "kvm-b"}},
		{Name: "spare", Kind: "Host", Always: values{"driver": "dummy", "status": "disabled"},
			Edits: common.With(values{"status": "disabled|offline", "reservedCpu": "100|5%|null", "cluster[@cluster]": linked})},
		{Name: "cluster", Kind: "Cluster", Weight: 2, Existing: []string{"theirs"},
			Edits: common.With(values{"reservedCpu": "100|5%|null", "hosts[@spare]": linked, "datastores[@shelf]": linked, "networks[@vlan]": linked})},
		{Name: "group", Kind: "Group", Existing: []string{"staff"}, Edits: limited.With(values{"users[@user]": linked, "vdcs[@vdc]": linked}), Parts: quotas},
		{Name: "user", Kind: "User", Always: values{"password": "{env: PASSWORD}"},
			Edits: limited.With(values{"group": "@group", "groups[@group]": linked}), Parts: quotas},
		{Name: "acl", Kind: "ACL", Always: values{"subject": "@+user|@+group", "resources": "image|template", "rights": "create"}},
		{Name: "roles", Kind: "VMGroup", Weight: 2, Edits: common, Parts: parts{
			{Field: "roles", Keys: "web|db", Always: values{"policy": "affined"}, Edits: values{"policy": "none|anti-affined"}},
		}},
		{Name: "vdc", Kind: "VDC", Weight: 2,
			Edits: common.With(values{"groups[@group]": linked, "clusters[@cluster]": linked, "hosts[@spare|@host]": linked, "datastores[@store]": linked, "networks[@net]": linked})},
	}
}

func isSideEffect(c sequence.Change) bool {
	switch c.Field {
	case "": // a rule goes with its subject
		if c.Is == nil && c.Was.Kind == "ACL" {
			_, subject := c.Find(c.Was.Get("subject"))
			return subject == nil
		}
	case "host": // the scheduler places a VM that is on no host
		return c.Was != nil && !slices.Contains([]string{"running", "poweroff", "suspended"}, c.Was.Get("powerState"))
	case "users": // a user is in its primary group, and leaves the former one
		group := sequence.Ref("Group", cmp.Or(c.Is, c.Was).ID)
		was, is := c.Find(c.Key)
		if c.After == "" {
			return was != nil && was.Get("group") == group && c.States(is, "group") != group && c.States(is, "group") != ""
		}
		return is != nil && is.Get("group") == group || c.States(is, "group") == group
	}
	return false
}
