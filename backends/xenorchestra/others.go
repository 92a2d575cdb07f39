package xenorchestra

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// This file has the signs by which an object or a disk is known to be somebody else's.

const (
	kubernetes = "Kubernetes"
	// backupBlock is the reason with which a backup blocks a VM's migration while it runs.
	backupBlock = "VM migration is blocked during backup"
)

// importBlocks are the reasons with which an import, a restore or a first replication blocks the start of a VM that is not whole yet.
var importBlocks = []string{"Importing…", "OVA import in progress...", "Esxi migration in progress..."}

var errRunsXenOrchestra = errors.New("this is the VM that Xen Orchestra runs in, and nothing would be left to finish the change: make it on the host, with xe or XO Lite")

func hasTag(tags []string, prefix string) bool {
	return slices.ContainsFunc(tags, func(tag string) bool { return strings.HasPrefix(tag, prefix) })
}

func (m *machine) manager() string {
	switch {
	case m.isDormantReplica():
		return "a replication job, until it is started"
	case slices.Contains(importBlocks, m.BlockedOperations["start"]):
		return "an import that has not finished"
	case slices.Contains(m.Tags, "XOA Proxy") && m.Creation == nil: // a proxy is imported; a VM from a template only borrows the tag
		return "Xen Orchestra, as a proxy"
	default:
		return managerByTags(m.Tags)
	}
}

func managerByTags(tags []string) string {
	switch {
	case hasTag(tags, "xo:no-bak=Health Check"):
		return "a backup's health check"
	case hasTag(tags, "cluster-name:") && hasTag(tags, "machine:") && (hasTag(tags, "role:worker") || hasTag(tags, "role:control-plane")):
		return "Cluster API"
	default:
		return ""
	}
}

// checkVMTags keeps a document from making its own VM one that invctl may no longer change or delete.
func checkVMTags(vm spec.Values) error {
	if manager := managerByTags(vm.Texts("tags")); manager != "" {
		return fmt.Errorf("these tags would make it look managed by %s, and invctl could no longer change or delete it: name them otherwise", manager)
	}
	return nil
}

// isDormantReplica goes by the test of the job itself, which overwrites or deletes a replica while its start is blocked.
func (m *machine) isDormantReplica() bool { return m.Other.ReplicaStorage != "" && m.blocks("start") }

// diskManager knows the marks of each release of the CSI driver. A migration can drop all but the name.
func diskManager(slot int64, vdi *record) string {
	if hasTag(vdi.Tags, "k8s:volumeId:") || hasTag(vdi.Tags, "k8s:pvName:") || vdi.OtherConfig.KubernetesVolume != "" || isVolumeName(slot, vdi.Name) {
		return kubernetes
	}
	return ""
}

// isVolumeName spares the disks of a VM whose own name starts like a volume's: its first, and those that diskName names.
func isVolumeName(slot int64, name string) bool {
	return slot != 0 && strings.HasPrefix(name, "csi-") && !strings.Contains(name, " ")
}

// isPrivateNetwork tells a network whose tunnels the SDN controller keeps. It is not given a manager,
// since that would also keep it out of resource sets, and the controller does not mind its name or tags.
func isPrivateNetwork(network *record) bool {
	return network.OtherConfig.PrivateNetwork != "" || network.OtherConfig.OldPrivateNetwork != ""
}

// runsXenOrchestra reports whether a Xen Orchestra has said that it runs in the VM. It tells every pool that it can write to.
func (v *view) runsXenOrchestra(vmID string) bool {
	return slices.ContainsFunc(v.pools, func(pool *record) bool { return pool.PoolConfig["xo:clientInfo:"+vmID] != "" })
}

// tenantOf names the self-service user who made a VM, if one did.
func (v *view) tenantOf(vm *record) string {
	if vm.ResourceSet == "" || vm.Creation == nil || vm.Creation.User == v.conn.self.ID {
		return ""
	}
	if v.conn.isSelfService() {
		return "with ID " + vm.Creation.User // it cannot list users
	}
	if creator := v.allUsers()[vm.Creation.User]; creator != nil && creator.Permission != permissionAdmin {
		return creator.Email
	}
	return ""
}

// unreadableVMs finds the VMs whose records the server has failed to convert. It leaves those out with no error,
// and shows their disks and NICs.
func unreadableVMs(v *view) (objects []backends.Object) {
	pools, snapshots := map[string]string{}, map[string]bool{}
	for _, device := range slices.Concat(v.ofType(typeVBD, nil), v.ofType(typeVIF, nil)) {
		owner := cmp.Or(device.DiskOwner, device.NICOwner)
		builtInTemplate := device.Pool + "-" + owner
		if owner == "" || v.records[builtInTemplate] != nil || v.find(owner) != nil {
			continue
		}
		pools[owner] = device.Pool
		if disk := v.find(device.VDI); disk != nil && disk.Type == typeDiskSnapshot {
			snapshots[owner] = true
		}
	}
	for id, pool := range pools {
		if !snapshots[id] {
			objects = append(objects, backends.Object{
				ID: id, Values: spec.Values{spec.NameField: id, "pool": spec.Ref{Kind: kindPool, ID: pool}},
				Unreadable: "Xen Orchestra shows its devices and not the VM itself; look for its ID in xo-server's log, and mend or remove it with xe",
			})
		}
	}
	return objects
}
