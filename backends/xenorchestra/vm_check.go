package xenorchestra

import (
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

// vmOperations are those that XAPI lets one block.
var vmOperations = strings.Fields(`assert_operation_valid awaiting_memory_live call_plugin changing_dynamic_range
	changing_memory_limits changing_memory_live changing_NVRAM changing_shadow_memory changing_shadow_memory_live
	changing_static_range changing_VCPUs changing_VCPUs_live checkpoint clean_reboot clean_shutdown clone copy
	create_template create_vtpm csvm data_source_op destroy export get_boot_record hard_reboot hard_shutdown import
	make_into_template metadata_export migrate_send pause pool_migrate power_state_reset provision query_services
	resume resume_on revert reverting send_sysrq send_trigger shutdown snapshot snapshot_with_quiesce start start_on
	suspend sysprep unpause update_allowed_operations`)

// vmCheck finds what xo-server or XAPI would refuse of a VM's create or update, where that takes more than one field to know.
type vmCheck struct {
	spec.Proposal
	findings
	pool     spec.Values
	origin   spec.Values // the VM now or, for a new one, its template
	from, to string      // power states; a new VM is halted at first
	halts    bool        // it is not halted now, and will be on the way or at the end
}

func checkVM(p spec.Proposal) []spec.FieldError {
	if p.Stated == nil {
		return nil // it only makes way for another, and may be stopped as its delete would
	}
	c := &vmCheck{Proposal: p, pool: p.Read(p.Want.Ref("pool")), origin: p.Live, from: powerOf(p.Live), to: powerOf(p.Want)}
	if p.Live == nil {
		c.origin, c.from = p.Read(p.Want.Ref("template")), halted
		c.checkTemplate()
	} else {
		c.halts = c.from != halted && (c.to == halted || p.Restart && changeNeedsHalt(p.Live, p.Want))
		c.checkGuest()
		c.checkBlocks()
	}
	c.checkCores()
	c.checkMemory()
	c.checkPlatform()
	for _, operation := range p.Want.Texts("blockedOperations") {
		if !slices.Contains(vmOperations, operation) && !slices.Contains(p.Live.Texts("blockedOperations"), operation) {
			c.add("blockedOperations", "%q is not an operation; there are %s", operation, strings.Join(vmOperations, ", "))
		}
	}
	c.checkDisks()
	c.checkBoot()
	c.checkNICs()
	c.checkSnapshots()
	c.checkHosts()
	c.checkProtection()
	c.checkSelfService()
	return c.findings
}

// starts reports whether the plan boots the VM.
func (c *vmCheck) starts() bool { return c.to != halted && (c.from == halted || c.halts) }

// hotPlugs reports whether the changes are made to a guest that runs.
func (c *vmCheck) hotPlugs() bool { return c.from != halted && !c.halts }

func (c *vmCheck) checkTemplate() {
	name, operation := c.origin.Text(spec.NameField), "clone"
	if c.Want.Bool("fullCopy") {
		operation = "copy"
	}
	if c.origin["pool"] != c.Want["pool"] {
		c.add("template", templateElsewhere, name)
	}
	if slices.Contains(c.origin.Texts("blockedOperations"), operation) {
		c.add("template", "the %s operation of %q is blocked: lift that on the host, with xe", operation, name)
	}
	if hasUserData(c.Want) && len(c.disks()) == 0 {
		c.add("cloudConfig", "needs a disk, beside which the cloud-init drive is kept, and the template %q has none: add one to disks", name)
	}
}

func (c *vmCheck) checkGuest() {
	suspends := c.to == suspended && c.from != suspended
	if c.Live.Bool("ignoresRequests") && (c.halts || suspends) {
		c.add("", "the change needs the guest to shut down or suspend, and it has no drivers. invctl never forces a VM off: shut it down from inside")
	}
	if reason := c.Live.Text("unsuspendable"); suspends && reason != "" {
		c.add("powerState", "the VM %s, and cannot be suspended", reason)
	}
}

// checkBlocks refuses what needs a blocked operation. An update lifts blocks first and adds them last, so only one that stays counts.
func (c *vmCheck) checkBlocks() {
	changesPower := c.from != c.to || c.halts
	raisesLimit := c.Want.Int("cpus") > c.Live.Int("maxCpus") || c.Changes("maxCpus")
	needs := []struct {
		operation, field string
		needed           bool
	}{
		{"start", "", c.starts() || changesPower && c.from != running}, // the server tries it before it unpauses or resumes
		{"clean_shutdown", "", c.halts},
		{"unpause", "", changesPower && c.from == paused},
		{"resume", "", changesPower && c.from == suspended},
		{"pause", "powerState", changesPower && c.to == paused},
		{"suspend", "powerState", changesPower && c.to == suspended},
		{"changing_VCPUs", "cpus", raisesLimit},
		{"changing_VCPUs_live", "cpus", c.Changes("cpus") && c.hotPlugs()},
		{"changing_memory_limits", "memory", c.Changes("memory") && !c.hotPlugs()},
		{"changing_dynamic_range", "memory", c.Changes("memory") && c.hotPlugs()},
		{"changing_dynamic_range", "minMemory", c.Changes("minMemory") ||
			c.Changes("memory") && c.Live.Bool("fixedMemory") && !c.memoryLimits().isFixed()},
		{"changing_static_range", "memory", c.Live.Bool("fixedMemory") && c.Want.Size("memory") < c.Live.Size("staticMemoryMin")},
		{"changing_static_range", nestedField.Name, c.pinsMemory()},
	}
	for _, need := range needs {
		if need.needed && slices.Contains(c.Live.Texts("blockedOperations"), need.operation) && slices.Contains(c.Want.Texts("blockedOperations"), need.operation) {
			c.add(need.field, "the change needs the VM's %s operation, which is blocked: remove that from blockedOperations", need.operation)
		}
	}
}

// checkHosts refuses a VM that no host could start. The free memory of a host is left to the pool, as it changes all the time.
func (c *vmCheck) checkHosts() {
	hosts := c.pool.Records("hosts")
	pinned := slices.DeleteFunc(slices.Clone(hosts), func(host spec.Values) bool { return !slices.ContainsFunc(c.disks(), isLocalTo(host)) })
	switch adds := c.newDisks(); {
	case len(pinned) > 1 && (len(adds) > 0 || c.starts()):
		c.add("disks", "they would be on the local storage of both %s and %s, so that no host could run the VM", pinned[0].Text("name"), pinned[1].Text("name"))
	case len(pinned) == 1 && c.hotPlugs() && c.from != suspended && pinned[0].Text("id") != c.Live.Text("host") && slices.ContainsFunc(adds, isLocalTo(pinned[0])):
		c.add("disks", "a new disk would be on the local storage of %s, and the VM runs on another host: choose other storage, or set powerState to halted", pinned[0].Text("name"))
	}
	which := "no host of the pool has more than"
	if len(pinned) == 1 {
		hosts, which = pinned, "its disks tie it to "+pinned[0].Text("name")+", which has"
	}
	var cpus int64
	var memory spec.Bytes
	for _, host := range hosts {
		cpus, memory = max(cpus, host.Int("cpus")), max(memory, host.Size("memory"))
	}
	if !c.starts() {
		return
	}
	// One that has more already may be exempt, by a key that Xen Orchestra does not show.
	if most := max(c.Want.Int("cpus"), c.Want.Int("maxCpus")); cpus > 0 && most > cpus && c.Live.Int("maxCpus") <= cpus {
		c.add("cpus", "the VM could not start with a limit of %d CPUs, as %s %d", most, which, cpus)
	}
	if size := spec.Bytes(c.memoryLimits().Dynamic[0]); memory > 0 && size >= memory {
		c.add("memory", "the VM could not start with %s, as %s %s", size, which, memory)
	}
}

func isLocalTo(host spec.Values) func(disk spec.Values) bool {
	local := host.Texts("localStorage")
	return func(disk spec.Values) bool { return slices.Contains(local, disk.Ref("storage").ID) }
}

func (c *vmCheck) isProtected() bool {
	return c.pool.Bool("highAvailability") && c.Want.Text("highAvailability") == restartPriority && c.to != halted
}

// checkProtection refuses to have the pool protect a VM that it could not restart on another host.
// One that is protected already is in a pool that allows that.
func (c *vmCheck) checkProtection() {
	if !c.isProtected() {
		return
	}
	disks, nics := c.disks(), c.Want.Records("nics")
	if !c.Changes("highAvailability") {
		disks, nics = c.newDisks(), c.pluggedNICs()
	}
	for _, host := range c.pool.Records("hosts") {
		if i := slices.IndexFunc(disks, isLocalTo(host)); i >= 0 {
			c.add("highAvailability", "restart needs shared storage, and the disk in slot %d is local to %s: choose other storage, or best-effort", disks[i].Int("slot"), host.Text("name"))
		}
	}
	for _, nic := range nics {
		if network := c.Read(nic.Ref("network")); network != nil && network.Text("interface") == "" {
			c.add("highAvailability", "restart needs networks that span the hosts, and that of the NIC in slot %d is internal: choose another, or best-effort", nic.Int("slot"))
		}
	}
}

// warnOfUnplugged names the declared devices that a running guest lacks, after a failed hot-plug or an unplug by hand.
func warnOfUnplugged(p spec.Proposal) []spec.FieldError {
	if powerOf(p.Live) != running || powerOf(p.Want) != running || p.Restart {
		return nil
	}
	const unplugged = "the %s in slot %d is not plugged into the running guest. It appears at the next start, or connect it in Xen Orchestra"
	var found findings
	for _, disk := range p.Stated.Records("disks") {
		if now := inSlot(p.Live.Records("disks"), disk.Int("slot")); now != nil && !now.Bool("attached") {
			found.add("disks", unplugged, "disk", disk.Int("slot"))
		}
	}
	for _, nic := range p.Stated.Records("nics") {
		if slices.Contains(p.Live.List("unpluggedNics"), nic["slot"]) {
			found.add("nics", unplugged, "NIC", nic.Int("slot"))
		}
	}
	return found
}
