package simulator

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// The LCM states that a VM passes through while a driver works on it.
const (
	lcmProlog           = 1
	lcmSaveStop         = 5
	lcmSaveSuspend      = 6
	lcmShutdown         = 12
	lcmHotplug          = 17
	lcmShutdownPoweroff = 18
	lcmBootPoweroff     = 20
	lcmHotplugNIC       = 25
	lcmShutdownUndeploy = 29
	lcmHotplugPoweroff  = 33
	lcmDiskResize       = 62
	lcmHotplugResize    = 66
)

// transition takes a VM to a state, at once if via is 0.
type transition struct {
	from []vmState
	via  int
	to   vmState
}

var transitions = map[string][]transition{
	"hold":     {{[]vmState{vmPending}, 0, vmHold}},
	"release":  {{[]vmState{vmHold}, 0, vmPending}},
	"poweroff": {{[]vmState{vmRunning}, lcmShutdownPoweroff, vmPoweredOff}},
	"suspend":  {{[]vmState{vmRunning}, lcmSaveSuspend, vmSuspended}},
	"stop":     {{[]vmState{vmRunning, vmSuspended}, lcmSaveStop, vmStopped}},
	"undeploy": {{[]vmState{vmRunning, vmPoweredOff}, lcmShutdownUndeploy, vmUndeployed}},
	"reboot":   {{[]vmState{vmRunning}, 0, vmRunning}},
	"resume": {
		{[]vmState{vmPoweredOff, vmSuspended}, lcmBootPoweroff, vmRunning},
		{[]vmState{vmStopped, vmUndeployed}, 0, vmPending},
	},
	"terminate": {
		{[]vmState{vmRunning, vmBootFailed, vmPoweredOff, vmSuspended}, lcmShutdown, vmDone},
		{[]vmState{vmPending, vmHold, vmStopped, vmUndeployed, vmDone}, 0, vmDone},
	},
}

var hardActions = []string{"poweroff-hard", "undeploy-hard", "reboot-hard", "terminate-hard"}

func (inv *inventory) act(c *call) (any, error) {
	action := c.text(0)
	v, err := inv.vms.open(c, c.number(1), manage)
	if err != nil {
		return nil, err
	}
	known := transitions[choose(slices.Contains(hardActions, action), strings.TrimSuffix(action, "-hard"), action)]
	if known == nil {
		return nil, refuse("Action \"%s\" is not supported", action)
	}
	for _, t := range known {
		switch {
		case !v.in(t.from...):
			continue
		case t.to == vmRunning && t.via != 0:
			inv.boot(v, t.via)
		case t.via != 0:
			inv.stopGuest(v, t.to == vmSuspended || t.to == vmStopped)
			inv.pass(v, t.via, t.to)
		case t.to == vmPending && len(v.history) > 0:
			inv.enter(v, t.to)
			return v.id, v.requireClusters()
		case t.to != v.state:
			inv.enter(v, t.to)
		}
		return v.id, nil
	}
	return nil, refuse("Error performing action \"%s\": This action is not available for state %s", action, v.state)
}

// pass keeps a VM in an LCM state until its driver is done.
func (inv *inventory) pass(v *vm, via int, to vmState) {
	inv.enter(v, vmState{vmActive, via})
	inv.later(func(bool) { inv.enter(v, to) })
}

// boot leaves a VM that was on its host already as it was, if the driver fails.
func (inv *inventory) boot(v *vm, via int) {
	from := v.state
	inv.enter(v, vmState{vmActive, via})
	inv.later(func(failed bool) {
		if failed {
			v.recordError("DEPLOY: " + driverFailure)
			inv.enter(v, choose(via == lcmProlog, vmBootFailed, from))
			return
		}
		v.deployID = v.placement().host.name + ":" + v.name + ":dummy"
		inv.describeNetworks(v, v.hardware.vector("CONTEXT"))
		inv.enter(v, vmRunning)
		inv.startGuest(v)
	})
}

// systemDatastore returns the first enabled one of a cluster, or nil.
func (inv *inventory) systemDatastore(cl *cluster) *datastore {
	for _, id := range cl.datastores.sorted() {
		if ds := inv.datastores.items[id]; ds.role == systemDatastore && !ds.disabled {
			return ds
		}
	}
	return nil
}

func (inv *inventory) deployAsked(c *call, v *vm) error {
	h, err := inv.hosts.get(c.number(1))
	if err != nil {
		return err
	}
	ds := inv.systemDatastore(h.cluster)
	if id := param(c, 3, -1); id != -1 {
		if ds, err = inv.datastores.get(id); err != nil {
			return err
		}
	}
	switch {
	case h.state == hostOffline:
		return refuse("Host is offline, cannot use it to deploy VM")
	case ds != nil && ds.role != systemDatastore:
		return invalid("Datastore %d is not a system datastore.", ds.id)
	case ds == nil || !ds.clusters[h.cluster.id]:
		return refuse("The cluster of host %d has no such system datastore.", h.id)
	case !v.in(vmPending, vmHold, vmStopped, vmUndeployed):
		return refuse("Deploy action is not available for state %s", v.state)
	}
	inv.deploy(v, h, ds)
	return nil
}

func (inv *inventory) deploy(v *vm, h *host, ds *datastore) {
	const firstVNCPort = 5900
	v.history = append(v.history, placement{h, h.cluster.id, ds})
	v.hardware.set("TM_MAD_SYSTEM", ds.tmDriver)
	if graphics := v.hardware.vector("GRAPHICS"); graphics != nil {
		graphics["PORT"] = cmp.Or(graphics["PORT"], strconv.Itoa(firstVNCPort+v.id))
	}
	for _, disk := range v.hardware.vectors("DISK") {
		ds.describeVolatile(disk)
	}
	inv.boot(v, lcmProlog)
}

// schedule stands in for the scheduler, which is a program of its own.
func (inv *inventory) schedule() {
	if !inv.Scheduler || len(inv.pending) == 0 {
		return
	}
	hosts := slices.DeleteFunc(inv.hosts.sorted(), func(h *host) bool {
		return h.state != hostInit && h.state != hostMonitored || inv.systemDatastore(h.cluster) == nil
	})
	if len(hosts) == 0 {
		return
	}
	for _, id := range inv.pending.sorted() {
		v := inv.vms.items[id]
		clusters, err := v.clusters()
		fitting := slices.DeleteFunc(slices.Clone(hosts), func(h *host) bool { return clusters != nil && !clusters[h.cluster.id] || inv.avoids(v, h) })
		if err == nil && len(fitting) > 0 {
			h := slices.MinFunc(fitting, func(a, b *host) int { return cmp.Compare(len(a.vms), len(b.vms)) })
			inv.deploy(v, h, inv.systemDatastore(h.cluster))
		}
	}
}

// liveResizeDrivers can resize a running VM.
var liveResizeDrivers = []string{"kvm", "qemu"}

func (inv *inventory) resize(c *call, v *vm) error {
	asked, err := inv.parse(c.text(1))
	if err != nil {
		return err
	}
	switch {
	case v.state == vmRunning && !slices.Contains(liveResizeDrivers, v.placement().host.vmDriver):
		return refuse("Hotplug resize not supported by driver %s", v.placement().host.vmDriver)
	case !v.in(vmPending, vmHold, vmRunning, vmPoweredOff, vmUndeployed):
		return refuse("Resize action is not available for state %s", v.state)
	}
	resized := *v
	resized.hardware = v.hardware.clone()
	pick := func(key string) string {
		return choose(decimal(asked.get(key)) > 0, asked.get(key), v.hardware.get(key))
	}
	if err := setCapacity(resized.hardware, pick("CPU"), pick("VCPU"), pick("MEMORY")); err != nil {
		return err
	}
	if topology := resized.hardware.vector("TOPOLOGY"); topology != nil {
		step, vcpus := max(1, number(topology["SOCKETS"])*number(topology["THREADS"])), number(resized.hardware.get("VCPU"))
		if vcpus%step != 0 {
			return refuse("new VCPU is not multiple of the total number of threads")
		}
		topology["CORES"] = strconv.Itoa(vcpus / step)
	}
	if v.state == vmPoweredOff && (c.flag(2) || inv.Version610) && !inv.fits(v, &resized) {
		return refuse("Host %d has not enough capacity.", v.placement().host.id)
	}
	growth := usage{vmQuota: {"CPU": resized.cpu() - v.cpu(), "MEMORY": resized.memory() - v.memory()}}
	if err := inv.checkQuotas(c.user, &v.object, growth); err != nil {
		return err
	}
	if v.hardware = resized.hardware; v.state == vmRunning {
		inv.pass(v, lcmHotplugResize, vmRunning)
	}
	return nil
}

func (inv *inventory) fits(v, resized *vm) bool {
	h := v.placement().host
	cpu, memory := inv.hostUsage(h)
	return (cpu+resized.cpu()-v.cpu())*100 <= float64(h.available(h.totalCPU, "RESERVED_CPU")) &&
		(memory+resized.memory()-v.memory())*1024 <= float64(h.available(h.totalMemory, "RESERVED_MEM"))
}

// configurable holds the fields that updateconf changes. It ignores the rest.
var configurable = map[string][]string{
	"OS":        {"ARCH", "MACHINE", "KERNEL", "INITRD", "BOOTLOADER", "BOOT", "KERNEL_CMD", "ROOT", "SD_DISK_BUS", "UUID", "FIRMWARE", "FIRMWARE_FORMAT"},
	"FEATURES":  {"PAE", "ACPI", "APIC", "LOCALTIME", "HYPERV", "GUEST_AGENT", "VIRTIO_SCSI_QUEUES", "VIRTIO_BLK_QUEUES", "IOTHREADS", "GIC"},
	"INPUT":     {"TYPE", "BUS"},
	"GRAPHICS":  {"TYPE", "LISTEN", "PASSWD", "KEYMAP", "COMMAND"},
	"VIDEO":     {"IOMMU", "ATS", "TYPE", "VRAM", "RESOLUTION"},
	"RAW":       {"TYPE", "DATA", "VALIDATE"},
	"CPU_MODEL": {"MODEL", "FEATURES"},
}

func (inv *inventory) updateConfiguration(c *call, v *vm) error {
	asked, err := inv.parseNew(c.text(1))
	if err = cmp.Or(err, inv.vms.checkRestrictedKept(c.user, v.hardware, asked)); err != nil {
		return err
	}
	if !v.in(vmPending, vmHold, vmRunning, vmBootFailed, vmPoweredOff, vmUndeployed) {
		return invalid("configuration cannot be updated in state %s", v.state)
	}
	merge, updated := c.number(2) == modeMerge, *v
	updated.hardware = inv.vms.unsealed(v.hardware)
	for key, names := range configurable {
		configure(updated.hardware, key, asked.vector(key), names, merge)
	}
	if err := cmp.Or(updated.orderBoot(), inv.updateContext(&updated, asked.vector("CONTEXT"), merge)); err != nil {
		return err
	}
	inv.normalizeFeatures(updated.hardware)
	v.configureBackup(asked.vector("BACKUP_CONFIG"), merge)
	inv.vms.seal(updated.hardware)
	changed := !maps.Equal(v.hardware.vector("CONTEXT"), updated.hardware.vector("CONTEXT"))
	if v.hardware = updated.hardware; changed && v.state == vmRunning {
		inv.hotplug(v, lcmHotplug, func() { v.recordError("UPDATECONF: " + driverFailure) })
	}
	return nil
}

// configure merges inside a vector, unlike update.
func configure(hardware template, key string, asked vector, names []string, merge bool) {
	asked = maps.Clone(asked)
	maps.DeleteFunc(asked, func(name, text string) bool { return text == "" || !slices.Contains(names, name) })
	switch current := hardware.vector(key); {
	case len(asked) == 0 && !merge:
		hardware.drop(key)
	case len(asked) == 0:
	case current == nil:
		hardware.add(key, asked)
	default:
		for _, name := range names {
			if text := asked[name]; text != "" {
				current[name] = text
			} else if !merge {
				delete(current, name)
			}
		}
	}
}
