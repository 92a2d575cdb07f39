package simulator

import (
	vcsim "github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// handleStorageDRS recommends the member with the fewest VMs.
func (v *vcenter) handleStorageDRS() {
	returning(v, func(_ *call, _ *mo.StorageResourceManager, request *types.RecommendDatastores) (result types.StoragePlacementResult, err error) {
		spec := request.StorageSpec
		pod, err := optional[mo.StoragePod](v, spec.PodSelectionSpec.StoragePod)
		complete := map[string]bool{
			"create":   spec.ConfigSpec != nil && spec.ResourcePool != nil,
			"clone":    spec.Vm != nil && spec.CloneSpec != nil && spec.Folder != nil && spec.CloneName != "",
			"relocate": spec.Vm != nil && spec.RelocateSpec != nil,
		}
		if err != nil || pod == nil || !pod.PodStorageDrsEntry.StorageDrsConfig.PodConfig.Enabled || !complete[spec.Type] {
			return result, invalidArgument("storageSpec")
		}
		var best *mo.Datastore
		for _, member := range all[mo.Datastore](v, pod.ChildEntity) {
			if best == nil || len(member.Vm) < len(best.Vm) {
				best = member
			}
		}
		if best != nil {
			result.Recommendations = []types.ClusterRecommendation{{Key: v.nextVersion(), Action: []types.BaseClusterAction{&types.StoragePlacementAction{Destination: best.Self}}}}
		}
		return result, nil
	})
}

// AddDatastoreCluster makes one of some datastores, with Storage DRS on or off.
func (s *Server) AddDatastoreCluster(name string, drs bool, members ...types.ManagedObjectReference) {
	s.control(func(v *vcenter) {
		pod := &vcsim.StoragePod{}
		pod.ChildType, pod.PodStorageDrsEntry = []string{"Datastore"}, &types.PodStorageDrsEntry{}
		pod.PodStorageDrsEntry.StorageDrsConfig.PodConfig.Enabled = drs
		self := v.add(v.datacenterOf(members[0]).DatastoreFolder, pod, name)
		for _, member := range members {
			v.setParent(v.entity(member), &self)
		}
	})
}
