package simulator

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

func (inv *inventory) installHardware() {
	p := inv.vms
	p.method("attachpci", "t", manage, inv.attachPCI)
	p.method("detachpci", "i", manage, func(c *call, v *vm) error {
		if !v.in(vmPoweredOff, vmUndeployed) || v.hardware.find("PCI", "PCI_ID", c.number(1)) == nil {
			return refuse("The VM is not powered off, or has no such PCI device.")
		}
		v.hardware["PCI"] = slices.DeleteFunc(v.hardware["PCI"], func(device value) bool { return number(device.fields["PCI_ID"]) == c.number(1) })
		return nil
	})
	inv.creator("vm.schedadd", "#t", &inv.nextAction, func(c *call) (any, error) {
		v, err := p.open(c, c.number(0), manage)
		asked, unreadable := inv.parseVector(c.text(1), "SCHED_ACTION")
		if err = cmp.Or(err, unreadable); err != nil {
			return nil, err
		}
		err = inv.addAction(v, asked)
		return inv.nextAction - 1, err
	})
	p.method("scheddelete", "i", manage, func(c *call, v *vm) error {
		if v.actions[c.number(1)] == nil {
			return &failure{codeMissing, c.number(1), "Error getting scheduled action."}
		}
		delete(v.actions, c.number(1))
		return nil
	})
}

// addAction stores a scheduled action. The simulator never carries one out.
func (inv *inventory) addAction(v *vm, asked vector) error {
	if asked["ACTION"] == "" || asked["TIME"] == "" || asked["REPEAT"] != "" && asked["DAYS"] == "" {
		return refuse("A scheduled action needs ACTION and TIME, and DAYS if it repeats.")
	}
	action := vector{
		"ID": strconv.Itoa(inv.nextAction), "PARENT_ID": strconv.Itoa(v.id), "TYPE": "VM", "ARGS": "", "REPEAT": "-1", "DAYS": "",
		"END_TYPE": "-1", "END_VALUE": "-1", "DONE": "-1", "MESSAGE": "", "WARNING": "0",
	}
	action.inherit(asked.get, "ACTION", "ARGS", "TIME", "REPEAT", "DAYS", "END_TYPE", "END_VALUE")
	if delay, relative := strings.CutPrefix(action["TIME"], "+"); relative {
		action["TIME"] = strconv.Itoa(int(v.created) + number(delay))
	}
	if v.actions == nil {
		v.actions = map[int]vector{}
	}
	v.actions[inv.nextAction] = action
	inv.nextAction++
	return nil
}

func addPCI(v *vm, device vector) error {
	if (device["VENDOR"]+device["DEVICE"]+device["CLASS"] == "") == (device["SHORT_ADDRESS"] == "") {
		return refuse("A PCI device needs SHORT_ADDRESS, or else VENDOR, DEVICE or CLASS.")
	}
	device["PCI_ID"] = nextDeviceID(v.hardware.vectors("PCI"), "PCI_ID")
	v.hardware.add("PCI", device)
	return nil
}

// attachPCI takes a host that is monitored to have any device that is asked for, and any other host to have none.
func (inv *inventory) attachPCI(c *call, v *vm) error {
	device, err := inv.parseVector(c.text(1), "PCI")
	switch {
	case err != nil:
		return err
	case !v.in(vmPoweredOff, vmUndeployed):
		return refuse("VM in wrong state, it has to be in poweroff")
	case v.state == vmPoweredOff && !inv.Monitor:
		return refuse("The host has no such PCI device.")
	}
	return addPCI(v, device)
}

// arrangeCPUs completes a VM's TOPOLOGY and NUMA nodes.
func arrangeCPUs(hardware template) error {
	topology, nodes := hardware.vector("TOPOLOGY"), hardware.vectors("NUMA_NODE")
	if topology == nil {
		return nil
	}
	hardware.setDefault("VCPU", "1")
	vcpus, memory := number(hardware.get("VCPU")), number(hardware.get("MEMORY"))
	sockets, cores, threads := number(topology["SOCKETS"]), number(topology["CORES"]), number(topology["THREADS"])
	var count int // of NUMA nodes
	product := sockets * cores * threads
	pinned := cmp.Or(topology["PIN_POLICY"], "NONE") != "NONE"
	switch {
	case hardware.get("VCPU_MAX") != "", product != 0 && product != vcpus, !pinned && product == 0 && sockets+cores+threads > 0:
		return fail(codeAllocate, "The TOPOLOGY does not fit VCPU or VCPU_MAX.")
	case pinned:
		count = cmp.Or(sockets, len(nodes), 1)
		topology["SOCKETS"] = strconv.Itoa(count)
		hardware.set("CPU", strconv.Itoa(vcpus))
	default:
		if topology["PIN_POLICY"] = "NONE"; product == 0 {
			maps.Copy(topology, vector{"SOCKETS": "1", "CORES": strconv.Itoa(vcpus), "THREADS": "1"})
		}
		count, nodes = bit(topology["NODE_AFFINITY"]+topology["HUGEPAGE_SIZE"] != ""), nil
	}
	hardware.drop("NUMA_NODE")
	for i := 0; len(nodes) == 0 && i < count; i++ {
		hardware.add("NUMA_NODE", vector{"TOTAL_CPUS": strconv.Itoa(vcpus / count), "MEMORY": strconv.Itoa(memory / count * 1024)})
	}
	for _, node := range nodes {
		stored := vector{"MEMORY": strconv.Itoa(number(node["MEMORY"]) * 1024)}
		stored.inherit(node.get, "TOTAL_CPUS", "DISTANCE")
		hardware.add("NUMA_NODE", stored)
	}
	return nil
}

// configureBackup takes every disk to allow incremental backups.
func (v *vm) configureBackup(asked vector, merge bool) {
	if asked == nil {
		return
	}
	config := maps.Clone(v.backup)
	if !merge {
		config = vector{"BACKUP_VOLATILE": "NO", "FS_FREEZE": "NONE", "INCREMENT_MODE": "CBT", "INTERACTIVE": "NO", "MODE": "FULL"}
	} else if config == nil {
		config = vector{}
	}
	config.inherit(asked.get, "KEEP_LAST", "BACKUP_VOLATILE", "FS_FREEZE")
	if asked["MODE"] != "" || !merge {
		config.inherit(asked.get, "MODE", "INCREMENT_MODE")
		config["INCREMENTAL_BACKUP_ID"], config["LAST_INCREMENT_ID"] = "-1", "-1"
	}
	v.backup = config
}

// assembleHardware takes from a new VM's attributes the vectors that are no plain sections.
func (inv *inventory) assembleHardware(v *vm) error {
	defer v.tpl.drop("PCI", "BACKUP_CONFIG", "SCHED_ACTION")
	v.configureBackup(v.tpl.vector("BACKUP_CONFIG"), false)
	err := arrangeCPUs(v.hardware)
	if err != nil {
		return err
	}
	for _, device := range v.tpl.vectors("PCI") {
		err = cmp.Or(err, addPCI(v, device))
	}
	for _, action := range v.tpl.vectors("SCHED_ACTION") {
		err = cmp.Or(err, inv.addAction(v, action))
	}
	if err != nil {
		return invalid("%s", err)
	}
	return nil
}
