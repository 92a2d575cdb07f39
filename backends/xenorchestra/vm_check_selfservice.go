package xenorchestra

import (
	"cmp"
	"slices"

	"github.com/invctl/invctl/spec"
)

// checkSelfService refuses what the server lets only an administrator do to a VM.
func (c *vmCheck) checkSelfService() {
	if !c.pool.Bool(selfServiceFact.Name) {
		return
	}
	switch {
	case c.Live == nil && c.Want["resourceSet"] == nil:
		c.add("resourceSet", "is needed, as this account is no administrator: invctl get resourcesets lists those that it may use")
		return
	case c.Live == nil:
		c.checkNewInSet()
	case c.Changes("resourceSet"):
		c.add("resourceSet", needsAdmin, "move a VM into or out of a set")
	}
	for _, nic := range c.Want.Records("nics") {
		switch former := inSlot(c.Live.Records("nics"), nic.Int("slot")); {
		case former == nil:
		case former.Text("mac") != nic.Text("mac"):
			c.add("nics", needsAdmin, "change a MAC address")
		case former["network"] != nic["network"]:
			c.checkInSet("nics", "a move of the NIC", nic.Int("slot"), "network", nic.Ref("network"))
		}
	}
	c.checkQuota()
}

// checkNewInSet has what checkInSet does not see: the template, and the storage that one of its disks is sent to.
func (c *vmCheck) checkNewInSet() {
	if !slices.Contains(c.Read(c.Want.Ref("resourceSet")).Refs("objects"), c.Want.Ref("template")) {
		c.add("template", "%q is not among the objects of the VM's resource set", c.origin.Text(spec.NameField))
	}
	for _, disk := range c.Want.Records("disks") {
		if c.formerDisk(disk) != nil && disk["storage"] != nil {
			c.checkInSet("disks", "the disk", disk.Int("slot"), "storage", disk.Ref("storage"))
		}
	}
}

// checkQuota compares what this one VM takes with what its set has left. The server does not count the number of disks.
func (c *vmCheck) checkQuota() {
	left := c.Read(c.Want.Ref("resourceSet")).Record("left")
	if left == nil && c.Live != nil {
		left = c.Live.Record("setLeft") // the plan reads sets only if a document names one
	}
	var disk spec.Bytes
	for _, now := range c.disks() {
		size := max(now.Size("size"), c.formerDisk(now).Size("size"))
		disk += size - inSlot(c.Live.Records("disks"), now.Int("slot")).Size("size")
	}
	for _, need := range []struct {
		name string
		size spec.Bytes
	}{{"memory", c.outcome("memory").Size("memory") - c.Live.Size("memory")}, {"disk", disk}} {
		if left.Has(need.name) && need.size > left.Size(need.name) {
			c.add("resourceSet", "the VM needs %s more %s, and its set has %s left", need.size, need.name, left.Size(need.name))
		}
	}
	if cpus := c.peakCPUs() - c.Live.Int("cpus"); left.Has("cpus") && cpus > left.Int("cpus") {
		c.add("resourceSet", "the VM needs %d more CPUs, at least while it is set up, and its set has %d left", cpus, left.Int("cpus"))
	}
	if c.Live == nil && left.Has("vms") && left.Int("vms") < 1 {
		c.add("resourceSet", "its set has as many VMs as it may")
	}
}

// peakCPUs includes the count that setCores borrows.
func (c *vmCheck) peakCPUs() int64 {
	origin := machine{record: &record{}}
	origin.CoresPerSocket, origin.CPUs.Max = c.origin.Int("coresPerSocket"), c.origin.Int("maxCpus")
	cpus := min(c.outcome("cpus").Int("cpus"), c.cpuLimit())
	cores := cmp.Or(c.Stated.Int("coresPerSocket"), origin.coresFor(c.cpuLimit()))
	if cores == origin.CoresPerSocket || removesDrive(c.Want) && c.Live == nil {
		return cpus
	}
	return max(cpus, cores)
}
