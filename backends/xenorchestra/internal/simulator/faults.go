package simulator

// The methods in this file bring about what goes wrong on real pools.

// JamDisk has a disk's storage refuse to destroy it. vm.delete only logs that.
func (s *Server) JamDisk(vdiID string) {
	s.arrange(func(w *world) { mustFind[*vdi](w, vdiID).jammed = true })
}

// RefuseMoves has the pool refuse to move a VIF to the network, so that vif.set makes the VIF anew.
func (s *Server) RefuseMoves(networkID string) {
	s.arrange(func(w *world) { mustFind[*network](w, networkID).refusesMoves = true })
}

// Garble makes a VM one whose record xo-server cannot convert. It is in no read, though its devices are.
func (s *Server) Garble(vmID string) {
	s.arrange(func(w *world) {
		mustFind[*vm](w, vmID).garbled = true
		w.touch(w.live[vmID])
	})
}

// ForcedUnplugs counts the disks that were pulled from a running guest. xo-server never asks the guest first.
func (s *Server) ForcedUnplugs() (count int) {
	s.transact(func() { count = s.world.forcedUnplugs })
	return count
}

// RefuseHotPlugs has a running guest fail to take another CPU count, disk or NIC, or ends that.
func (s *Server) RefuseHotPlugs(vmID string, refuse bool) {
	s.arrange(func(w *world) { mustFind[*vm](w, vmID).refusesPlugs = refuse })
}

// RemoveAgent leaves a guest with the drivers of its kernel, and no agent.
func (s *Server) RemoveAgent(vmID string) {
	s.arrange(func(w *world) {
		mustFind[*vm](w, vmID).noAgent = true
		w.touch(w.live[vmID])
	})
}
