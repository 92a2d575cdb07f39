package xenorchestra_test

import (
	"testing"
	"time"

	"github.com/invctl/invctl/backends/internal/sequence"
	"github.com/invctl/invctl/backends/xenorchestra"
)

func TestSequences(t *testing.T) {
	t.Parallel()
	sequence.Run(t, sequence.Platform{
		Backend: xenorchestra.NewWithPatience(time.Second, 10*time.Second),
		Recipes: sequenceRecipes(), Sequences: 14, Start: startSequenceServer, SideEffect: isSideEffect,
		Frozen: []string{"paused", "suspended"},
	})
}

func sequenceRecipes() []sequence.Recipe {
	type (
		values = sequence.Values
		parts  = []sequence.Part
	)
	const present = sequence.Present
	labels := values{"description": "one|two words|null", "tags[red|green|blue]": present}
	return []sequence.Recipe{
		{Name: "vm", Kind: "VirtualMachine", Weight: 12, Always: values{"pool": "@pool", "template": "@template"},
			AtCreate: values{"cloudConfig": "users: []", "fullCopy": "true|false"}, WaitFor: "guest",
			Edits: labels.With(values{
				"cpus": "1|2|3|4", "maxCpus": "4|6", "memory": "1024MiB|2048MiB|3072MiB", "autoPowerOn": "true|false",
				"highAvailability": "disabled|best-effort", "affinityHost": "@host|null", "resourceSet": "@set|null",
				"blockedOperations[migrate_send|migrate_send|clean_shutdown|destroy]": present,
				"powerState": "running|running|running|halted|halted|paused|suspended",
			}),
			Parts: parts{
				{Field: "nics", Keys: "0|1", Always: values{"network": "@net", "mac": "02:00:00:00:00:#"}, Edits: values{"network": "@net|@vlan"}, Held: true},
				{Field: "nics", Keys: "0|1|2", Always: values{"network": "@net|@vlan"}, Edits: values{"network": "@net"}},
				{Field: "disks", Keys: "0", Always: values{"name": "root"}, Edits: values{"size": "5#0MiB", "name": "root|system"}},
				{Field: "disks", Keys: "4|5", Always: values{"size": "#0MiB"}, Edits: values{"size": "#0MiB", "name": "data|logs"}},
			}},
		// A VM that leaves a resource set loses every ACL, so those with declared ones are in none.
		{Name: "shared", Kind: "VirtualMachine", Always: values{"pool": "@pool", "template": "@template"}, Edits: labels},
		{Name: "net", Kind: "Network", Existing: []string{"Management"}, Always: values{"pool": "@pool"}, Edits: labels.With(values{"mtu": "1400|1500"})},
		{Name: "vlan", Kind: "Network", Weight: 1, Always: values{"pool": "@pool", "interface": "eth1", "vlan": "#"}, Edits: labels},
		{Name: "user", Kind: "User", Existing: []string{"visitor"}, Always: values{"password": "{env: PASSWORD}"},
			Edits: values{"permission": "none|admin", "groups[@group]": present}},
		{Name: "group", Kind: "Group", Existing: []string{"staff"}, Edits: values{"users[@user]": present}},
		{Name: "set", Kind: "ResourceSet", Edits: values{
			"subjects[@user|@group]": present, "objects[@template|@storage|@net]": present, "limits.cpus": "64|128|null",
			"limits.vms": "20|30", "shareByDefault": "true|false", "tags[red|green]": present,
		}},
		{Name: "config", Kind: "CloudConfig", Always: values{"template": "a: 1", "type": "user|network"}, Edits: values{"template": "a: 1|b: 2|c: 3"}},
		{Name: "acl", Kind: "ACL", Always: values{"subject": "@+user|@+group", "object": "@shared|@net|@host", "action": "viewer|operator"}},
		{Name: "pool", Kind: "Pool", Existing: []string{"lab"}},
		{Name: "host", Kind: "Host", Existing: []string{"lab-1", "lab-2"}},
		{Name: "template", Kind: "Template", Existing: []string{"Ubuntu 24.04"}},
		{Name: "storage", Kind: "StorageRepository", Existing: []string{"Local storage", "Shared storage"}},
	}
}

func isSideEffect(c sequence.Change) bool {
	switch {
	case c.Field == "maxCpus" && c.Was != nil: // if omitted, it rises with cpus
		return c.After == c.States(c.Is, "cpus")
	case c.Inner == "unplugged": // only a running VM has such a device, and its next start plugs it in
		return c.Before == "true"
	case c.Field == "object" && c.Was != nil: // an ACL outlives its network, and still has the same ID
		return c.Before == sequence.Ref("Network", c.After)
	case c.Field != "":
		return false
	case c.Was == nil && c.Is.Kind == "ACL": // a resource set's subjects are admins of its VMs
		_, vm := c.Find(c.Is.Get("object"))
		return c.Is.Get("action") == "admin" && vm != nil && vm.Get("resourceSet") != ""
	case c.Is == nil && c.Was.Kind == "ACL": // they end with the VM's time in the set, and any ACL may end with its object
		was, is := c.Find(c.Was.Get("object"))
		return is == nil || c.Was.Get("action") == "admin" && was.Get("resourceSet") != ""
	}
	return false
}
