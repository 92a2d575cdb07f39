package xenorchestra

import (
	"cmp"
	"maps"
	"slices"

	"github.com/invctl/invctl/spec"
)

const largestVHD = 2040 * spec.GiB

func inSlot(parts []spec.Values, slot int64) spec.Values {
	if i := slices.IndexFunc(parts, func(part spec.Values) bool { return part.Int("slot") == slot }); i >= 0 {
		return parts[i]
	}
	return nil
}

// disks returns those that the VM will have, each with its storage if any is known.
func (c *vmCheck) disks() []spec.Values {
	disks := c.Want.Records("disks")
	if c.Live == nil {
		for _, kept := range c.Undeclared("disks") {
			disk, _ := kept.(spec.Values)
			disks = append(disks, disk)
		}
	}
	for i, disk := range disks {
		if disk["storage"] == nil {
			disks[i] = maps.Clone(disk)
			disks[i]["storage"] = cmp.Or(c.formerDisk(disk).Ref("storage"), spec.Ref{Kind: kindStorage, ID: c.pool.Text("defaultStorage")})
		}
	}
	return disks
}

// formerDisk returns what the VM or its template has in a disk's slot, or nil.
func (c *vmCheck) formerDisk(disk spec.Values) spec.Values {
	return inSlot(c.origin.Records("disks"), disk.Int("slot"))
}

// newDisks returns those that the VM does not have yet.
func (c *vmCheck) newDisks() []spec.Values {
	return slices.DeleteFunc(c.disks(), func(disk spec.Values) bool { return c.Live != nil && c.formerDisk(disk) != nil })
}

func (c *vmCheck) checkDisks() {
	taken := map[spec.Ref]spec.Bytes{}
	for _, disk := range c.disks() {
		former, slot, storage := c.formerDisk(disk), disk.Int("slot"), disk.Ref("storage")
		switch {
		case former == nil && storage.ID == "":
			c.add("disks", noDefaultStorage, slot)
			continue
		case former == nil:
			c.addError("disks", checkNewDisk(disk, c.origin.List("reservedSlots")))
			c.checkInSet("disks", "the new disk", slot, "storage", storage)
		case c.Live == nil:
			c.addError("disks", checkInheritedSize(disk, former.Size("size")))
		case !grows(former, disk):
			continue
		case slices.Contains(c.Live.List("busySlots"), disk["slot"]):
			c.add("disks", "the disk in slot %d cannot grow while another VM that has it runs: halt that one first", slot)
		case slices.Contains(c.Live.List("vhdSlots"), disk["slot"]) && disk.Size("size") > largestVHD:
			c.add("disks", "the disk in slot %d is a VHD, which holds at most %s", slot, largestVHD)
		}
		if former.Ref("storage") == storage {
			taken[storage] += max(0, disk.Size("size")-former.Size("size"))
		} else {
			taken[storage] += max(disk.Size("size"), former.Size("size"))
		}
		switch facts := c.Read(storage); {
		case facts.Text("unusable") != "":
			c.add("disks", "the storage %q of the disk in slot %d %s", facts.Text("name"), slot, facts.Text("unusable"))
		case facts.Has("room") && taken[storage] > facts.Size("room"):
			c.add("disks", "the storage %q has %s free, and the VM needs %s more there", facts.Text("name"), facts.Size("room"), taken[storage])
		}
	}
}

// pluggedNICs returns those that are new, or on another network.
func (c *vmCheck) pluggedNICs() []spec.Values {
	return slices.DeleteFunc(c.Want.Records("nics"), func(nic spec.Values) bool {
		return inSlot(c.Live.Records("nics"), nic.Int("slot")).Ref("network") == nic.Ref("network")
	})
}

func (c *vmCheck) checkNICs() {
	before, after := c.Live.Records("nics"), c.Want.Records("nics")
	slotOfMAC := map[string]int64{}
	for _, nic := range after {
		slot, mac := nic.Int("slot"), nic.Text("mac")
		switch former := inSlot(before, slot); {
		case former == nil:
			c.checkInSet("nics", "the new NIC", slot, "network", nic.Ref("network"))
		case needsRemake(slices.Concat(before, c.addedNICs()), former, nic):
			c.checkInSet("nics", "a new MAC address for the NIC", slot, "network", nic.Ref("network"))
		}
		if other, twice := slotOfMAC[mac]; twice && mac != "" && (c.starts() || c.Changes("nics")) {
			c.add("nics", "those in slots %d and %d have the same MAC address, with which Xen Orchestra does not start a VM", other, slot)
		}
		slotOfMAC[mac] = slot
	}
	for _, nic := range c.pluggedNICs() {
		if network := c.Read(nic.Ref("network")); network.Bool("inBond") {
			c.add("nics", "the interface of the network %q is part of a bond, so no VM can run on it: use the bond's network", network.Text("name"))
		}
	}
	unplugged := slices.DeleteFunc(before, func(nic spec.Values) bool {
		return inSlot(after, nic.Int("slot")).Ref("network") == nic.Ref("network")
	})
	for _, nic := range slices.Concat(c.pluggedNICs(), unplugged) {
		if network := c.Read(nic.Ref("network")); network.Bool("sriov") && c.hotPlugs() {
			c.add("nics", "a NIC cannot join or leave the SR-IOV network %q while the VM runs: set powerState to halted", network.Text("name"))
		}
	}
}

// checkSnapshots is needed because a network lists a VM in place of its snapshots, and they stay when its NIC leaves.
func (c *vmCheck) checkSnapshots() {
	for _, id := range c.Live.Texts("snapshotNetworks") {
		if c.Deletes(spec.Ref{Kind: kindNetwork, ID: id}) {
			c.add("nics", "a snapshot of it has a NIC on the network with ID %s, which this plan deletes: delete the snapshot first", id)
		}
	}
}

func (c *vmCheck) addedNICs() []spec.Values {
	return slices.DeleteFunc(c.Want.Records("nics"), func(nic spec.Values) bool { return inSlot(c.Live.Records("nics"), nic.Int("slot")) != nil })
}

// checkInSet refuses a device from outside the VM's resource set. An administrator's VM joins its first set only when it has its devices.
func (c *vmCheck) checkInSet(field, device string, slot int64, noun string, used spec.Ref) {
	set := c.Want.Ref("resourceSet")
	if c.Live["resourceSet"] == nil && !c.pool.Bool(selfServiceFact.Name) || set == (spec.Ref{}) {
		return
	}
	allowed := slices.Contains(c.Live.Texts("setObjects"), used.ID)
	if planned := c.Read(set); planned != nil { // the plan reads sets only if a document names one
		allowed = slices.Contains(planned.Refs("objects"), used)
	}
	if !allowed {
		c.add(field, "%s in slot %d needs its %s among the objects of the VM's resource set", device, slot, noun)
	}
}
