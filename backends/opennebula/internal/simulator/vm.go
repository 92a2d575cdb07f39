package simulator

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// vmState is STATE and LCM_STATE together.
type vmState struct{ state, lcm int }

const vmActive = 3

var (
	vmPending    = vmState{1, 0}
	vmHold       = vmState{2, 0}
	vmRunning    = vmState{vmActive, 3}
	vmBootFailed = vmState{vmActive, 36}
	vmStopped    = vmState{4, 0}
	vmSuspended  = vmState{5, 0}
	vmDone       = vmState{6, 0}
	vmPoweredOff = vmState{8, 0}
	vmUndeployed = vmState{9, 0}

	vmStateNames = map[vmState]string{
		vmPending: "PENDING", vmHold: "HOLD", vmRunning: "RUNNING", vmBootFailed: "BOOT_FAILURE", vmStopped: "STOPPED",
		vmSuspended: "SUSPENDED", vmDone: "DONE", vmPoweredOff: "POWEROFF", vmUndeployed: "UNDEPLOYED",
	}

	vmEncrypted  = []string{"CONTEXT/PASSWORD"}
	vmRestricted = []string{
		"CONTEXT/FILES", "NIC/MAC", "NIC/VLAN_ID", "NIC/BRIDGE", "NIC/FILTER", "DISK/ORIGINAL_SIZE", "RAW/DATA",
		"DEPLOY_ID", "CPU_COST", "MEMORY_COST", "DISK_COST", "EMULATOR",
	}
	// vmSections are the vectors that move from a new VM's attributes to its TEMPLATE.
	vmSections = []string{"DISK", "NIC", "NIC_ALIAS", "NIC_DEFAULT", "CONTEXT", "OS", "FEATURES", "INPUT", "GRAPHICS", "VIDEO", "RAW", "CPU_MODEL", "TOPOLOGY", "NUMA_NODE"}
	vmSettings = []string{"TEMPLATE_ID", "VROUTER_ID", "VROUTER_KEEPALIVED_ID", "VROUTER_KEEPALIVED_PASSWORD", "EMULATOR", "MEMORY_MAX", "VCPU_MAX", "MEMORY_RESIZE_MODE", "MEMORY_SLOTS", "CPU_COST", "MEMORY_COST", "DISK_COST"}
)

func (s vmState) String() string {
	return cmp.Or(vmStateNames[s], fmt.Sprintf("ACTIVE (LCM_STATE %d)", s.lcm))
}

// vm keeps its USER_TEMPLATE in tpl, which is all that update touches, and its TEMPLATE in hardware.
type vm struct {
	object
	hardware  template
	state     vmState
	deployID  string
	ended     int64
	history   []placement
	secgroups idSet
	guest     guest
	backup    vector
	actions   map[int]vector
}

// placement is a history record. The simulator adds one per deployment only.
type placement struct {
	host      *host
	cluster   int
	datastore *datastore
}

func (v *vm) cpu() float64    { return decimal(v.hardware.get("CPU")) }
func (v *vm) memory() float64 { return decimal(v.hardware.get("MEMORY")) }

func (v *vm) placement() placement { return v.history[len(v.history)-1] }

func (v *vm) in(states ...vmState) bool { return slices.Contains(states, v.state) }

func (inv *inventory) installVMs() {
	p := install(inv, &pool[*vm]{
		kind: kind{
			api: "vm", tag: "VM", noun: "virtual machine", aclName: "VM", unique: never,
			owned: true, lockable: true, filtered: true, encrypted: vmEncrypted, restricted: vmRestricted,
		},
		render: renderVM,
	})
	inv.vms = p
	p.allocator("t?b", func(c *call) (any, error) {
		tpl, err := inv.parseNew(c.text(0))
		if err = cmp.Or(err, p.checkRestricted(c.user, tpl), p.mayCreate(c.user)); err != nil {
			return nil, err
		}
		return inv.createVM(c, tpl, c.flag(1), p.notAllocated)
	})
	inv.reader("vmpool.info", "iiii?s", func(c *call) (any, error) { return inv.listVMs(c, false) })
	inv.reader("vmpool.infoextended", "iiii?s", func(c *call) (any, error) { return inv.listVMs(c, true) })
	inv.reader("vmpool.infoset", "sb", func(c *call) (any, error) {
		wanted := parseIDs(c.text(0))
		return p.listing(c, c.flag(1), p.visible(c, func(v *vm) bool { return wanted[v.id] })), nil
	})
	inv.reader("vmpool.monitoring", "i?i", inv.listMonitoring)
	inv.writer("vm.action", "n#", inv.act)
	p.method("deploy", "i?bit", administer, inv.deployAsked)
	p.method("resize", "t?b", manage, inv.resize)
	p.method("updateconf", "t?m", manage, inv.updateConfiguration)
	p.method("attachnic", "t", manage, unlessRouted(func(c *call, v *vm) error { return inv.attachNIC(c, v, c.text(1)) }))
	p.method("detachnic", "i", manage, unlessRouted(inv.detachNIC))
	p.method("attachsg", "ii", manage, inv.changeSecgroup(true))
	p.method("detachsg", "ii", manage, inv.changeSecgroup(false))
	p.method("attach", "t", manage, inv.attachDisk)
	p.method("detach", "i", manage, inv.detachDisk)
	inv.writer("vm.diskresize", "#is", inv.resizeDisk)
}

func (inv *inventory) listVMs(c *call, extended bool) (any, error) {
	const anyState, notDone, lastState = -2, -1, 11
	state := c.number(3)
	if state < anyState || state > lastState {
		return nil, fail(codeArgument, "Incorrect state filter %d", state)
	}
	if c.text(4) != "" {
		return nil, invalid("JSON query search is not supported by the SQL backend")
	}
	return inv.vms.list(c, extended, func(v *vm) bool {
		return state == anyState || state == notDone && v.state != vmDone || state == v.state.state
	})
}

// createVM passes the errors of the VM's own content through refused, since each method reports those in its own way.
func (inv *inventory) createVM(c *call, tpl template, hold bool, refused func(error) error) (any, error) {
	id := inv.vms.nextID
	v := &vm{object: newObject(c.user, cmp.Or(tpl.take("NAME"), "one-"+strconv.Itoa(id)), tpl), hardware: template{}}
	v.id = id
	if hold || isYes(tpl.take("SUBMIT_ON_HOLD")) {
		hold = true
		v.hardware.set("SUBMIT_ON_HOLD", "YES")
	}
	if err := inv.assemble(c, v); err != nil {
		inv.releaseDevices(v)
		inv.vms.abandon()
		return nil, choose(isForbidden(err), err, refused(err))
	}
	if err := inv.checkQuotas(c.user, &v.object, v.usage()); err != nil {
		inv.releaseDevices(v)
		return nil, err
	}
	inv.vms.seal(v.hardware)
	inv.vms.add(v)
	inv.enter(v, choose(hold, vmHold, vmPending))
	return id, nil
}

func (inv *inventory) assemble(c *call, v *vm) error {
	tpl := v.tpl
	if !tpl.storable() {
		return invalid("Error transforming the VM to XML.")
	}
	if err := cmp.Or(checkName(v.name, ""), setCapacity(v.hardware, tpl.take("CPU"), tpl.take("VCPU"), tpl.take("MEMORY"))); err != nil {
		return err
	}
	v.hardware.set("VMID", strconv.Itoa(v.id))
	for _, key := range vmSettings {
		if text := tpl.take(key); text != "" {
			v.hardware.set(key, text)
		}
	}
	for _, key := range vmSections {
		for _, fields := range tpl.vectors(key) {
			if err := inv.addSection(c, v, key, fields); err != nil {
				return err
			}
		}
		tpl.drop(key)
	}
	if asked := tpl.vector("VMGROUP"); asked != nil {
		tpl.drop("VMGROUP")
		if err := inv.joinRole(c, v, asked); err != nil {
			return choose(isForbidden(err), err, invalid("%s", err))
		}
	}
	if v.hardware.vector("OS") == nil {
		v.hardware.add("OS", vector{"UUID": newUUID()})
	}
	inv.normalizeFeatures(v.hardware)
	os := v.hardware.vector("OS")
	os["UUID"] = cmp.Or(os["UUID"], newUUID())
	if inv.Machine != "" {
		os["MACHINE"] = cmp.Or(os["MACHINE"], inv.Machine)
	}
	if err := cmp.Or(inv.assembleHardware(v), inv.findBootFiles(v, os), v.orderBoot(), v.requireClusters()); err != nil {
		return err
	}
	return inv.createContext(v)
}

func (inv *inventory) addSection(c *call, v *vm, key string, fields vector) error {
	switch key {
	case "NIC":
		return inv.addNIC(c, v, fields)
	case "NIC_ALIAS":
		return inv.addAlias(c, v, fields)
	case "DISK":
		return inv.addDisk(c, v, fields)
	}
	v.hardware.add(key, fields)
	return nil
}

func setCapacity(hardware template, cpu, vcpu, memory string) error {
	switch {
	case number(memory) <= 0:
		return invalid("MEMORY attribute must be a positive integer value.")
	case decimal(cpu) <= 0:
		return invalid("CPU attribute must be a positive float or integer value.")
	case vcpu != "" && number(vcpu) <= 0:
		return invalid("VCPU attribute must be a positive integer value.")
	case vcpu != "":
		hardware.set("VCPU", strconv.Itoa(number(vcpu)))
	}
	hardware.setAll(vector{"CPU": formatDecimal(decimal(cpu)), "MEMORY": strconv.Itoa(number(memory))})
	return nil
}

// normalizeFeatures spells each switch as YES or NO.
func (inv *inventory) normalizeFeatures(hardware template) {
	if inv.Version610 {
		return
	}
	for _, name := range []string{"PAE", "ACPI", "APIC", "HYPERV", "LOCALTIME", "GUEST_AGENT"} {
		hardware.rewrite("FEATURES/"+name, func(text string) string { return choose(text == "", "", yesNo(isYes(text))) })
	}
}

func newUUID() string {
	hex := randomHex()
	return strings.Join([]string{hex[:8], hex[8:12], hex[12:16], hex[16:20], hex[20:32]}, "-")
}

// orderBoot numbers the devices that OS/BOOT lists, such as "disk0,nic0".
func (v *vm) orderBoot() error {
	var devices []vector
	for name := range strings.FieldsFuncSeq(strings.ToUpper(v.hardware.vector("OS")["BOOT"]), func(r rune) bool { return r == ',' }) {
		key := strings.TrimRight(name, "0123456789")
		device := v.hardware.find(key, key+"_ID", number(name[len(key):]))
		if device == nil {
			return invalid("Wrong OS/BOOT value: the VM has no device %s.", strings.ToLower(name))
		}
		devices = append(devices, device)
	}
	for _, device := range v.devices() {
		delete(device, "ORDER")
	}
	for i, device := range devices {
		device["ORDER"] = strconv.Itoa(i + 1)
	}
	return nil
}

func (v *vm) devices() []vector {
	return append(v.hardware.vectors("DISK"), v.interfaces()...)
}

// clusters returns those that have all the VM's images and networks, or nil if any will do.
func (v *vm) clusters() (common idSet, err error) {
	for _, device := range v.devices() {
		own := parseIDs(device["CLUSTER_ID"])
		for id := range own {
			own.put(id, common == nil || common[id])
		}
		if device["CLUSTER_ID"] == "" {
			continue
		}
		if len(own) == 0 {
			key, what := "DISK", "Datastore"
			if device["NIC_ID"] != "" {
				key, what = "NIC", "Network"
			}
			return nil, invalid("Incompatible clusters in %s. %s for %[1]s %[3]s is not in the same cluster as the one used by other VM elements (cluster %s)",
				key, what, device[key+"_ID"], common)
		}
		common = own
	}
	return common, nil
}

func (v *vm) requireClusters() error {
	clusters, err := v.clusters()
	hosts := choose(cmp.Or(v.hardware.vector("TOPOLOGY")["PIN_POLICY"], "NONE") == "NONE", "!", "") + "(PIN_POLICY = PINNED)"
	if clusters != nil {
		hosts = "(" + clusters.join("CLUSTER_ID = ", " | ") + ") & " + hosts
		members := "(" + clusters.join(`"CLUSTERS/ID" @> `, " | ") + ")"
		v.hardware.set("AUTOMATIC_NIC_REQUIREMENTS", members)
		if driver := v.hardware.get("TM_MAD_SYSTEM"); driver != "" {
			members += ` & (TM_MAD = "` + driver + `")`
		}
		v.hardware.set("AUTOMATIC_DS_REQUIREMENTS", members)
	}
	v.hardware.set("AUTOMATIC_REQUIREMENTS", hosts)
	return err
}

// enter puts a VM in a state, and keeps its host, its devices and the scheduler in step.
func (inv *inventory) enter(v *vm, state vmState) {
	v.state = state
	inv.pending.put(v.id, state == vmPending)
	if len(v.history) > 0 {
		v.placement().host.vms.put(v.id, state.state == vmActive || v.in(vmPoweredOff, vmSuspended))
	}
	if state == vmDone {
		v.ended = time.Now().Unix()
		inv.releaseDevices(v)
		for _, r := range inv.routers.items {
			delete(r.vms, v.id)
		}
	}
}
