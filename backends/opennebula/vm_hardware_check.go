package opennebula

import (
	"cmp"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

// checkTopology is for a new VM, whose document and template both have a say.
func (c *vmChecker) checkTopology() {
	const field = "topology"
	topology := overlaid(topologySection.in(c.template), c.Want.Record(field))
	all := overlaid(limitFields.readFrom(c.template.Record("attributes")), c.template, c.Want)
	vcpus, nodes, pinned := cmp.Or(all.Int("vcpus"), 1), all.Records("numaNodes"), c.isPinned()
	sockets, cores, threads := topology.Int("sockets"), topology.Int("cores"), topology.Int("threads")
	if pinned {
		sockets = cmp.Or(sockets, int64(len(nodes)), 1)
	}
	var nodeCPUs int64
	var nodeMemory spec.Bytes
	for _, n := range nodes {
		nodeCPUs, nodeMemory = nodeCPUs+n.Int("vcpus"), nodeMemory+n.Size("memory")
	}
	switch product := sockets * cores * threads; {
	case all.Int("maxVcpus") > 0 && len(topology)+len(nodes) > 0:
		c.add("maxVcpus", "OpenNebula does not allow it in a VM with a topology")
	case all.Int("maxVcpus") > 0 && vcpus > all.Int("maxVcpus"):
		c.add("vcpus", "it must not be more than maxVcpus, %d", all.Int("maxVcpus"))
	case product != 0 && product != vcpus:
		c.add("vcpus", "it must be %d, the sockets times the cores times the threads of its topology", product)
	case !pinned && product == 0 && sockets+cores+threads > 0:
		c.add(field, "it needs sockets, cores and threads together, unless it is pinned")
	case !pinned && len(c.Want.List("numaNodes")) > 0:
		c.add("numaNodes", "OpenNebula would drop them, since the topology has no pinPolicy")
	case !pinned:
	case topology["nodeAffinity"] != nil:
		c.add(field, "a pinned VM has no nodeAffinity")
	case c.Want["cpu"] != nil && c.Want.Decimal("cpu") != float64(vcpus):
		c.add("cpu", "it must equal vcpus in a VM whose CPUs are pinned")
	case cores > 0 && threads == 0 && (vcpus%(sockets*cores) != 0 || !isPowerOfTwo(vcpus/(sockets*cores))):
		c.add("vcpus", "it must be the sockets times the cores times a power of 2")
	case len(nodes) == 0 && (vcpus%sockets != 0 || int64(all.Size("memory")/spec.MiB)%sockets != 0):
		c.add(field, "vcpus and memory must divide evenly among the %d sockets", sockets)
	case len(nodes) > 0 && (nodeCPUs != vcpus || nodeMemory != all.Size("memory")):
		c.add("numaNodes", "it must add up to the VM's vcpus and memory")
	}
}

func isPowerOfTwo(n int64) bool { return n&(n-1) == 0 }

// isPinned is for a new VM.
func (c *vmChecker) isPinned() bool {
	return isPinned(overlaid(topologySection.in(c.template), c.Want.Record("topology")).Text("pinPolicy"))
}

func (c *vmChecker) checkHardware() {
	if most := c.Live.Int("maxVcpus"); most > 0 && c.Changes("vcpus") && c.Want.Int("vcpus") > most {
		c.add("vcpus", "it must not be more than the VM's maxVcpus, %d, or it would not boot: use --replace", most)
	}
	nics := slices.Concat(c.Want.Records("nics"), c.added("nics"))
	for _, alias := range c.added("aliases") {
		if deviceNamed(nics, alias["nic"]) == nil {
			c.add("aliases", "%s: the VM has no NIC called %s", alias.Text("name"), alias.Text("nic"))
		} else if alias["network"] == nil && alias.Record("attributes")["NETWORK"] == nil {
			c.add("aliases", "%s: it needs a network", alias.Text("name"))
		}
		c.checkNIC("aliases", alias)
	}
	for _, device := range c.added("pciDevices") {
		switch name := device.Text("name"); {
		case deviceNamed(c.Stated.Records("pciDevices"), name) == nil:
		case hasWord(cmp.Or(c.Live.Text("restricted"), c.template.Text("restricted")), vmPCI.name):
			c.add("pciDevices", "only an administrator may set PCI, which oned.conf restricts")
		case hasPCIID(device) == (device.Text("address") != ""):
			c.add("pciDevices", "%s: give either an address, or any of vendor, device and class", name)
		case revealed(device.Record("attributes")["TYPE"]) == "NIC":
			c.add("pciDevices", "%s: a passed-through NIC belongs in a template", name)
		}
	}
	c.checkBackup()
	c.findings = append(c.findings, checkActions(c.Proposal, true)...)
}

func (c *vmChecker) checkBackup() {
	const field = "backup"
	if !c.Changes(field) || !c.Stated.Has(field) {
		return
	}
	incremental := overlaid(backupSection.in(c.template), c.Want.Record(field))["mode"] == "increment"
	isRaw := func(disk spec.Values) bool {
		image := c.Read(disk.Ref("image"))
		return isRawFile(image.Text("format"), c.Read(image.Ref("datastore")).Text("transferDriver"))
	}
	switch {
	case !incremental && c.Stated.Record(field).Has("incrementMode"):
		c.add(field, "incrementMode goes with the mode increment")
	case incremental && (c.Live.Bool("fullBackupsOnly") || slices.ContainsFunc(c.added("disks"), isRaw)):
		c.add(field, "OpenNebula makes only full backups of a VM with snapshots, or with a raw image in a datastore of files")
	}
}

// warnOfPCIAddresses tells of a stated address that a device does not have, and cannot be given.
func warnOfPCIAddresses(p spec.Proposal) (f findings) {
	for _, stated := range p.Stated.Records("pciDevices") {
		live := deviceNamed(p.Live.Records("pciDevices"), stated["name"])
		if address := stated.Text("address"); live != nil && address != "" && !strings.EqualFold(address, live.Text("hostAddress")) {
			f.add("pciDevices", "%s is not at %s, and its address applies only when it is attached: attach it under a new name", stated.Text("name"), address)
		}
	}
	return f
}
