package simulator

import (
	"cmp"
	"fmt"
	"maps"
	"time"
)

const backupDateFormat = "20060102T150405Z"

// duplicate is a halted VM with the settings, tags and other_config of source, and no devices.
func duplicate(source *vm, objectType string) *vm {
	machine := *source
	machine.header = newHeader(objectType, source.Pool)
	machine.Tags, machine.Other, machine.XenStoreData = copyOf(source.Tags), maps.Clone(source.Other), maps.Clone(source.XenStoreData)
	machine.Blocked, machine.CurrentOperations = map[string]string{}, map[string]string{}
	machine.VBDs, machine.VIFs, machine.Snapshots = []string{}, []string{}, []string{}
	machine.Creation, machine.IsDefaultTemplate, machine.TemplateInfo, machine.SnapshotOf = nil, nil, nil, ""
	machine.PowerState, machine.host, machine.driversUp, machine.boots, machine.cloudInit = halted, "", false, 0, nil
	machine.agentUp = false
	return &machine
}

// copyVM copies a VM with its devices. Its disks go to srID, or stay beside their sources if that is empty.
func (w *world) copyVM(source *vm, objectType, srID string) *vm {
	machine := duplicate(source, objectType)
	if storage := find[*sr](w.live, srID); storage != nil {
		machine.Pool, machine.PoolID = storage.Pool, storage.Pool
	}
	w.add(machine)
	w.copyDevices(source, machine, srID)
	return machine
}

func (w *world) copyDevices(source, machine *vm, srID string) {
	for _, drive := range each[*vbd](w, source.VBDs) {
		model := *drive
		if disk := find[*vdi](w.live, drive.VDI); disk != nil && !drive.IsCD {
			copied := w.copyVDI(disk, cmp.Or(srID, disk.SR))
			if machine.Type == typeSnapshot {
				copied.Type = typeVDISnapshot
			}
			model.VDI = copied.ID
		}
		w.addVBD(machine, model)
	}
	for _, nic := range each[*vif](w, source.VIFs) {
		model := *nic
		if machine.Pool != source.Pool {
			master := find[*host](w.live, find[*pool](w.live, machine.Pool).Master)
			model.Network = find[*pif](w.live, master.PIFs[0]).Network
		}
		w.addVIF(machine, model)
	}
}

func (w *world) copyVDI(source *vdi, srID string) *vdi {
	disk := w.addVDI(srID, source.labels, source.Size)
	disk.Other = maps.Clone(source.Other)
	return disk
}

// cloneVM is copyVM with new MACs.
func (w *world) cloneVM(source *vm, name string) *vm {
	machine := w.copyVM(source, typeVM, "")
	machine.Name = name
	for _, nic := range each[*vif](w, machine.VIFs) {
		nic.MAC = w.newMAC()
	}
	return machine
}

// copy makes a copy of a VM by hand, and returns its ID once it is cached.
func (s *Server) copy(vmID string, build func(source *vm) *vm) (id string) {
	s.arrange(func(w *world) { id = build(mustFind[*vm](w, vmID)).ID })
	return id
}

// Clone copies a VM as a person does: tags and custom fields stay; creation, blocks and MACs do not.
func (s *Server) Clone(vmID, name string) string {
	return s.copy(vmID, func(source *vm) *vm { return s.world.cloneVM(source, name) })
}

// Snapshot takes a snapshot that has the VM's name.
func (s *Server) Snapshot(vmID string) string {
	return s.copy(vmID, func(source *vm) *vm {
		snapshot := s.world.copyVM(source, typeSnapshot, "")
		snapshot.SnapshotOf = source.ID
		source.Snapshots = append(source.Snapshots, snapshot.ID)
		s.world.touch(source)
		return snapshot
	})
}

// Revert halts a snapshot's VM and gives it the snapshot's settings and custom fields, and new disks and VIFs.
// It keeps its ID, name, tags and blocks.
func (s *Server) Revert(snapshotID string) {
	s.arrange(func(w *world) {
		snapshot := mustFind[*vm](w, snapshotID)
		machine := mustFind[*vm](w, snapshot.SnapshotOf)
		w.setPower(machine, halted, "")
		w.stripDevices(machine, true)
		old := duplicate(snapshot, typeVM)
		old.header, old.Name, old.Tags, old.Blocked = machine.header, machine.Name, machine.Tags, machine.Blocked
		old.Snapshots, old.Creation, old.boots = machine.Snapshots, machine.Creation, machine.boots
		*machine = *old
		w.copyDevices(snapshot, machine, "")
	})
}

// Replicate makes an incremental replica on an SR of any pool. It has the source's name, tags, custom fields and MACs.
func (s *Server) Replicate(vmID, srID string) string {
	return s.copy(vmID, func(source *vm) *vm { return s.world.replicate(source, srID, "Continuous Replication") })
}

// ReplicateFull makes a full replica, which differs from an incremental one by its tag and a suffix on its name.
func (s *Server) ReplicateFull(vmID, srID string) string {
	return s.copy(vmID, func(source *vm) *vm {
		replica := s.world.replicate(source, srID, "Disaster Recovery")
		replica.Name += " - replication - (" + time.Now().UTC().Format(backupDateFormat) + ")"
		return replica
	})
}

func (w *world) replicate(source *vm, srID, tag string) *vm {
	replica := w.copyVM(source, typeVM, mustFind[*sr](w, srID).ID)
	replica.Tags = including(replica.Tags, tag)
	replica.Blocked["start"], replica.Blocked["start_on"] = "this VM is a replica", "this VM is a replica"
	replica.Other["xo:backup:sr"], replica.Other["xo:backup:vm"] = srID, source.UUID
	replica.HighAvailability = ""
	return replica
}

// Restore makes the VM that restoring a backup of this one would.
func (s *Server) Restore(vmID string) string {
	return s.copy(vmID, func(source *vm) *vm {
		restored := s.world.copyVM(source, typeVM, "")
		restored.Name += " (" + time.Now().UTC().Format(backupDateFormat) + ")"
		restored.Tags = including(restored.Tags, "restored from backup")
		return restored
	})
}

// SeedVMs adds count halted VMs named vm-00000 and up to the pool "lab", in one step, and returns their IDs.
// Each is made from its template, has a disk, an empty CD drive and a VIF, and carries the tags.
func (s *Server) SeedVMs(count int, tags ...string) []string {
	ids := make([]string, count)
	s.arrange(func(w *world) {
		template := mustFind[*vm](w, s.Lab.Template)
		for i := range ids {
			machine := w.cloneVM(template, fmt.Sprintf("vm-%05d", i))
			machine.Tags, machine.Creation = copyOf(tags), newCreation(template, s.AdminID)
			ids[i] = machine.ID
		}
	})
	return ids
}
