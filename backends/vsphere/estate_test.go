package vsphere_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/estate"
	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
	"github.com/invctl/invctl/spec"
)

func newLivedInLab(t *testing.T) (*lab, simulator.Estate) {
	l := newLab(t)
	return l, must(l.LiveIn())
}

// othersOf reads all that is somebody else's.
func (l *lab) othersOf(theirs simulator.Estate) map[string]string {
	found := map[string]string{}
	for _, ref := range theirs.Objects {
		var content []types.ObjectContent
		l.check(l.Client.RetrieveOne(l.t.Context(), ref, nil, &content))
		// Defining the marker's attribute lists it on every object.
		content[0].PropSet = slices.DeleteFunc(content[0].PropSet, func(p types.DynamicProperty) bool { return p.Name == "availableField" })
		found[ref.Value] = string(must(json.Marshal(content)))
		if ref.Type == "VirtualMachine" {
			if vm := properties[mo.VirtualMachine](l, ref); vm.Config != nil {
				found["the disks of "+vm.Name] = fmt.Sprint(l.disksAreWhole(vm))
			}
		}
	}
	for _, file := range theirs.Volumes {
		found[file] = fmt.Sprint(l.DiskSize(file))
	}
	for _, permission := range properties[mo.ClusterComputeResource](l, l.find("ClusterComputeResource", "DC0_C0")).Permission {
		found[permission.Principal] = fmt.Sprint(permission.RoleId, permission.Propagate)
	}
	return found
}

// disksAreWhole reports whether every file in the chain of every disk exists.
func (l *lab) disksAreWhole(vm mo.VirtualMachine) bool {
	for _, disk := range disksOf(vm) {
		for backing := disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo); backing != nil; backing = backing.Parent {
			if !l.DiskExists(backing.FileName) {
				return false
			}
		}
	}
	return true
}

func TestLivedInEstate(t *testing.T) {
	t.Parallel()
	l, theirs := newLivedInLab(t)
	estate.Run(t, estate.Estate{
		Schema: backend.Schema(), Env: l.env,
		Others: func(*testing.T) map[string]string { return l.othersOf(theirs) },
		Trespasses: func() (writes []string) {
			for _, call := range l.Writes() {
				touched := append(strings.Split(call.Detail, ","), call.Target)
				if slices.ContainsFunc(theirs.Objects, func(ref types.ManagedObjectReference) bool { return slices.Contains(touched, ref.Value) }) {
					writes = append(writes, call.Method+" "+call.Target)
				}
			}
			return writes
		},
		Canaries: []string{simulator.CanaryInMachineID, simulator.CanaryInGuestInfo, simulator.CanaryInOVF},
		LeftOut:  []string{"a content library", "Site Recovery Manager", "shipped with vCenter", "--include-guest-data"},
		Edits: map[string]spec.Values{
			"VirtualMachine/node-1": {"cpus": int64(4), "disks": []any{}, "extraConfig": spec.Values{"guestinfo.talos.config": "new"}},
			"Cluster/DC0_C0":        {"permissions": []any{}},
			"Folder/images":         {"name": "pictures"},
		},
		Prune:  []string{"VirtualMachine/node-2", "Folder/unused"},
		Delete: []string{"VirtualMachine/node-3", "VirtualMachine/spare"},
		InUse:  []string{"Folder/images", "ResourcePool/recovery", "VirtualMachine/parent"},
	})
}
