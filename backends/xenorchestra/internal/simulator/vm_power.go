package simulator

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// guestOverhead is why a running VM reports a little less memory than it was given.
const guestOverhead = 8192

func (machine *vm) hasDomain() bool {
	return machine.PowerState == running || machine.PowerState == paused
}

func (machine *vm) checkBlocked(operation string) error {
	if reason, blocked := machine.Blocked[operation]; blocked {
		return &Error{codeBlocked, "operation blocked", dict{"objectId": machine.ID, "code": reason}}
	}
	return nil
}

func (machine *vm) checkState(allowed ...string) error {
	if !slices.Contains(allowed, machine.PowerState) {
		return badPowerState(machine, allowed[0])
	}
	return nil
}

// creationKey is where other_config holds a VM's creation; a copy inherits the key, but looks for another.
func (machine *vm) creationKey() string { return "xo:" + machine.UUID[:8] }

// derive fills the fields that follow from others.
func (w *world) derive(machine *vm) {
	machine.Memory.Size = machine.Memory.Dynamic[1]
	machine.Container = cmp.Or(machine.host, w.pinnedHost(machine), machine.Pool)
	if machine.hasDomain() {
		machine.Memory.Size -= guestOverhead
	}
	w.deriveGuest(machine)
	if !machine.hasAgent() && machine.startupCPUs != 0 { // only with an agent does xo-server show the domain's own count
		machine.CPUs.Number, machine.startupCPUs = machine.startupCPUs, 0
	}
	putOrDelete(machine.Other, "xo:notes", machine.Notes)
	for _, key := range []string{"auto_poweron", "xo:resource_set", machine.creationKey()} {
		delete(machine.Other, key)
	}
	if machine.AutoPowerOn {
		machine.Other["auto_poweron"] = "true"
	}
	if machine.ResourceSet != "" {
		machine.Other["xo:resource_set"] = string(encode(machine.ResourceSet))
	}
	if machine.Creation != nil {
		machine.Other[machine.creationKey()] = string(encode(dict{"creation": machine.Creation}))
	}
}

// pinnedHost is the host whose local storage holds one of the VM's disks, if there is one.
func (w *world) pinnedHost(machine *vm) string {
	for _, disk := range w.disksOf(machine) {
		if storage := find[*sr](w.live, disk.SR); !storage.Shared {
			return storage.Container
		}
	}
	return ""
}

// setPower moves a VM to a state. It runs on hostID, or nowhere if that is empty.
func (w *world) setPower(machine *vm, state, hostID string) {
	if machine.host != "" {
		previous := edit[*host](w, machine.host)
		previous.ResidentVMs = without(previous.ResidentVMs, machine.ID)
	}
	if hostID != "" {
		next := edit[*host](w, hostID)
		next.ResidentVMs = append(next.ResidentVMs, machine.ID)
	}
	if state == halted || machine.PowerState == halted {
		for _, id := range machine.VBDs {
			edit[*vbd](w, id).plug(state != halted)
		}
		for _, id := range machine.VIFs {
			edit[*vif](w, id).plug(state != halted)
		}
		machine.driversUp, machine.agentUp = false, false
		machine.CPUs.Number, machine.startupCPUs = cmp.Or(machine.startupCPUs, machine.CPUs.Number), 0
	}
	machine.PowerState, machine.host = state, hostID
	w.touch(machine)
}

func (w *world) boot(machine *vm, hostID string) {
	w.setPower(machine, running, hostID)
	machine.boots++
	machine.StartTime = new(time.Now().Unix())
	w.bootGuest(machine)
}

// hotPlug plugs a device into a running guest, which needs its drivers.
func (w *world) hotPlug(vmID string, plug func(bool)) error {
	machine := find[*vm](w.live, vmID)
	if err := machine.checkState(running); err != nil {
		return err
	}
	if !machine.hasDrivers() {
		return missingDrivers(machine)
	}
	if machine.refusesPlugs {
		return errHotPlug
	}
	plug(true)
	return nil
}

func unplug(device interface{ plug(bool) }, attached bool) error {
	if !attached {
		return xapiError("DEVICE_ALREADY_DETACHED")
	}
	device.plug(false)
	return nil
}

func (w *world) startVM(machine *vm, r request) error {
	if !valueOr(r.args, "bypassMacAddressesCheck", r.flag("force")) && w.sharesMAC(machine) {
		return &Error{codeFailed, "operation failed", dict{"objectId": machine.ID, "code": "DUPLICATED_MAC_ADDRESS"}}
	}
	if r.flag("force") {
		delete(machine.Blocked, "start")
		delete(machine.Blocked, "start_on")
	}
	operation := "start"
	if r.has("host") {
		operation = "start_on"
	}
	if reason, blocked := machine.Blocked[operation]; blocked {
		return forbidden("Start", reason)
	}
	switch machine.PowerState {
	case running:
		return badPowerState(machine, halted)
	case paused:
		return w.transition(machine, "unpause", paused, running, machine.host)
	case suspended:
		return w.resumeVM(machine, r)
	}
	if machine.CPUs.Max%max(machine.CoresPerSocket, 1) != 0 {
		return xapiError("VCPU_MAX_NOT_CORES_PER_SOCKET_MULTIPLE", fmt.Sprint(machine.CPUs.Max), fmt.Sprint(machine.CoresPerSocket))
	}
	if limits := machine.Memory; machine.NestedVirt && w.isNew(machine.Pool) && limits.Dynamic[0] != limits.Static[1] {
		return xapiError("MEMORY_CONSTRAINT_VIOLATION_MAXPIN", "nested virt")
	}
	if err := w.checkProtection(machine); err != nil {
		return err
	}
	hostID, err := w.place(machine, r.text("host"))
	if err == nil {
		w.boot(machine, hostID)
	}
	return err
}

// sharesMAC reports whether two of the VM's own VIFs have one MAC. xo-server means to look at the other running VMs too,
// but in releases up to 6.7.1 that test finds none.
func (w *world) sharesMAC(machine *vm) bool {
	macs := map[string]bool{}
	for _, nic := range each[*vif](w, machine.VIFs) {
		macs[nic.MAC] = true
	}
	return len(macs) < len(machine.VIFs)
}

// place chooses a host that is up, sees the VM's disks and networks, and is large enough. Other VMs take no room.
func (w *world) place(machine *vm, wanted string) (string, error) {
	if wanted != "" && find[*host](w.live, wanted).PowerState != running {
		return "", &Error{codeHostOffline, "host offline", dict{"objectId": wanted}}
	}
	for _, id := range append([]string{machine.AffinityHost}, find[*pool](w.live, machine.Pool).hosts...) {
		server := find[*host](w.live, id)
		if server == nil || server.Pool != machine.Pool || cmp.Or(wanted, id) != id || !w.canReach(machine, id) {
			continue
		}
		if server.Enabled && server.PowerState == running && machine.Memory.Dynamic[0] <= server.Memory.Size && machine.CPUs.Max <= server.CPUs.Cores {
			return id, nil
		}
	}
	return "", &Error{Code: codeNoHosts, Message: "no hosts available"}
}

// checkHalt checks a shutdown or a reboot. force makes it hard and, unless told otherwise, passes blocks.
func (machine *vm) checkHalt(r request, verb string) error {
	operation, from := "clean_"+verb, []string{running}
	if r.flag("force") {
		operation, from = "hard_"+verb, []string{running, paused}
	}
	if operation == "hard_shutdown" {
		from = append(from, suspended)
	}
	if valueOr(r.args, "bypassBlockedOperation", r.flag("force")) {
		return machine.checkState(from...)
	}
	return cmp.Or(machine.checkBlocked(operation), machine.checkState(from...))
}

func (w *world) stopVM(machine *vm, r request) error {
	if err := machine.checkHalt(r, "shutdown"); err != nil {
		return err
	}
	if !r.flag("force") && !machine.hasDrivers() {
		return invalidParams("clean shutdown requires PV drivers")
	}
	w.setPower(machine, halted, "")
	return nil
}

func (w *world) restartVM(machine *vm, r request) error {
	if err := machine.checkHalt(r, "reboot"); err != nil {
		return err
	}
	if !r.flag("force") && !machine.hasDrivers() {
		return missingDrivers(machine)
	}
	hostID := machine.host
	w.setPower(machine, halted, "")
	w.boot(machine, hostID)
	return nil
}

func (w *world) transition(machine *vm, operation, from, to, hostID string) error {
	err := cmp.Or(machine.checkBlocked(operation), machine.checkState(from))
	if err == nil {
		w.setPower(machine, to, hostID)
	}
	return err
}

func (w *world) pauseVM(machine *vm, _ request) error {
	return w.transition(machine, "pause", running, paused, machine.host)
}

func (w *world) suspendVM(machine *vm, _ request) error {
	if machine.PowerState == running && !machine.hasDrivers() {
		return &Error{codeLacksFeature, "VM lacks feature ", dict{"objectId": machine.ID}}
	}
	if len(machine.AttachedPCIs) > 0 {
		return xapiError("VM_HAS_PCI_ATTACHED", machine.ID)
	}
	if machine.NestedVirt {
		return xapiError("VM_IS_IMMOBILE", machine.ID)
	}
	return w.transition(machine, "suspend", running, suspended, "")
}

func (w *world) resumeVM(machine *vm, _ request) error {
	hostID, err := w.place(machine, "")
	if err != nil {
		return err
	}
	return w.transition(machine, "resume", suspended, running, hostID)
}

func (w *world) deleteVM(machine *vm, r request) error {
	w.revoke(func(a *acl) bool { return a.Object == machine.ID }) // before any check, as on the real server
	if !valueOr(r.args, "forceBlockedOperation", r.flag("force")) {
		if reason, blocked := machine.Blocked["destroy"]; blocked {
			if reason == "true" {
				reason = "protected from accidental deletion"
			}
			return forbidden("destroy is blocked: "+reason, "")
		}
		if err := machine.checkBlocked("hard_shutdown"); err != nil && machine.PowerState != halted {
			return err
		}
	}
	if builtIn := machine.IsDefaultTemplate; builtIn != nil && *builtIn && !valueOr(r.args, "forceDeleteDefaultTemplate", r.flag("force")) {
		return &Error{codeIncorrectState, "incorrect state", dict{"object": machine.UUID, "property": "isDefaultTemplate", "actual": true, "expected": false}}
	}
	w.leaveSet(machine)
	w.destroyVM(machine, valueOr(r.args, "deleteDisks", true))
	return nil
}

// destroyVM always takes the snapshots, with their disks. It spares CDs, and disks that another VM has too.
func (w *world) destroyVM(machine *vm, deleteDisks bool) {
	w.setPower(machine, halted, "")
	for _, snapshot := range each[*vm](w, machine.Snapshots) {
		w.destroyVM(snapshot, true)
	}
	w.stripDevices(machine, deleteDisks)
	if machine.SnapshotOf != "" {
		source := edit[*vm](w, machine.SnapshotOf)
		source.Snapshots = without(source.Snapshots, machine.ID)
	}
	w.remove(machine)
}

func (w *world) stripDevices(machine *vm, deleteDisks bool) {
	disks := w.disksOf(machine)
	for _, drive := range each[*vbd](w, machine.VBDs) {
		w.destroyVBD(drive)
	}
	for _, nic := range each[*vif](w, machine.VIFs) {
		w.destroyVIF(nic)
	}
	for _, disk := range disks {
		if deleteDisks && len(disk.VBDs) == 0 && !disk.jammed {
			w.destroyVDI(disk)
		}
	}
}
