package simulator

import "slices"

// These are XAPI's rules on what a VM's storage and networks must be like for it to run.

// canReach reports whether a host can attach all of a VM's disks and NICs.
func (w *world) canReach(machine *vm, hostID string) bool {
	return !slices.ContainsFunc(w.disksOf(machine), func(disk *vdi) bool { return !w.seesStorage(hostID, disk) }) &&
		!slices.ContainsFunc(each[*vif](w, machine.VIFs), func(nic *vif) bool { return w.isEnslaved(nic.Network) })
}

func (w *world) seesStorage(hostID string, disk *vdi) bool {
	storage := find[*sr](w.live, disk.SR)
	return storage.Shared || storage.Container == hostID
}

func (w *world) portsOf(networkID string) []*pif {
	return each[*pif](w, find[*network](w.live, networkID).PIFs)
}

func (w *world) isEnslaved(networkID string) bool {
	return slices.ContainsFunc(w.portsOf(networkID), func(port *pif) bool { return port.IsBondSlave })
}

func (w *world) isSRIOV(networkID string) bool {
	return slices.ContainsFunc(w.portsOf(networkID), func(port *pif) bool { return port.sriov })
}

func (w *world) isProtected(machine *vm) bool {
	return machine.HighAvailability == "restart" && find[*pool](w.live, machine.Pool).HAEnabled
}

// checkProtection refuses to protect a VM that could not be restarted on any other host.
func (w *world) checkProtection(machine *vm) error {
	internal := func(nic *vif) bool { return len(w.portsOf(nic.Network)) == 0 }
	if w.isProtected(machine) && (w.pinnedHost(machine) != "" || slices.ContainsFunc(each[*vif](w, machine.VIFs), internal)) {
		return xapiError("HA_OPERATION_WOULD_BREAK_FAILOVER_PLAN")
	}
	return nil
}

// checkRoom refuses to take that many more bytes from a storage that cannot give them.
func (storage *sr) checkRoom(bytes int64) error {
	switch {
	case storage.ContentType == "iso" || storage.ContentType == "disk":
		return xapiError("SR_OPERATION_NOT_SUPPORTED", storage.ID)
	case storage.InMaintenanceMode:
		return xapiError("SR_HAS_NO_PBDS", storage.ID)
	case storage.AllocationStrategy == "thick" && bytes > storage.Size-storage.PhysicalUsage:
		return xapiError("SR_BACKEND_FAILURE_44", "", "There is insufficient space", "")
	default:
		return nil
	}
}
