package vsphere

import (
	"context"
	"net/http"
	"slices"

	"github.com/vmware/govmomi/pbm"
	pbmtypes "github.com/vmware/govmomi/pbm/types"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// policyBatch is how many VMs one request asks about.
const policyBatch = 100

// policyService is a service of its own, so VMs' policies are read only in a run that has listed the policies.
type policyService struct {
	*pbm.Client
	defaults map[string]bool // the IDs of those that datastores give a VM by themselves
}

func policyKind() *kind {
	return &kind{
		Kind:   spec.Kind{Name: kindPolicy, ReferenceOnly: true, OnDemand: true, Doc: "A VM storage policy."},
		fields: unread(nameField("The policy's name.")),
		list:   listPolicies,
	}
}

// policyFields are unknown until addPolicies has filled them in.
func policyFields() []field {
	return []field{
		from(spec.Field{Name: "storagePolicy", Type: spec.Reference, To: []string{kindPolicy}, Flags: spec.Weak,
			Doc: "The storage policy of its configuration. Its disks get it too when they are made, and when this changes."}, func(*record) any { return spec.Unknown{} }),
		{Field: spec.Field{Name: "hasDefaultPolicy", Type: spec.Bool, Flags: spec.ReadOnly, Doc: "Whether that is a datastore's default."}},
	}
}

func listPolicies(ctx context.Context, r *reading, selection backends.Selection) ([]backends.Object, error) {
	if selection.Optional && selection.Fields != nil { // a search for orphans, and no export
		return nil, nil
	}
	client, err := r.Policies(ctx)
	if selection.Optional && api.HasStatus(err, http.StatusNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	storage := pbmtypes.PbmProfileResourceType{ResourceType: string(pbmtypes.PbmProfileResourceTypeEnumSTORAGE)}
	ids, err := client.QueryProfile(ctx, storage, string(pbmtypes.PbmProfileCategoryEnumREQUIREMENT))
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	profiles, err := client.RetrieveContent(ctx, ids)
	if err != nil {
		return nil, err
	}
	var objects []backends.Object
	service := &policyService{client, map[string]bool{}}
	for _, profile := range profiles {
		id := profile.GetPbmProfile().ProfileId.UniqueId
		if capability, ok := profile.(pbmtypes.BasePbmCapabilityProfile); ok {
			service.defaults[id] = capability.GetPbmCapabilityProfile().IsDefault || capability.GetPbmCapabilityProfile().SystemCreatedProfileType != ""
		}
		if selection.IDs == nil || slices.Contains(selection.IDs, id) {
			objects = append(objects, backends.Object{Kind: kindPolicy, ID: id, Values: spec.Values{spec.NameField: profile.GetPbmProfile().Name}})
		}
	}
	r.policies.Store(service)
	return objects, nil
}

// addPolicies fills in the policy of each VM whose read asks for it.
func (r *reading) addPolicies(ctx context.Context) error {
	service := r.policies.Load()
	if service == nil {
		return nil
	}
	var asked []pbmtypes.PbmServerObjectRef
	vms := map[string]spec.Values{}
	for _, object := range r.objects {
		if object.Values.Has("storagePolicy") {
			vms[object.ID] = object.Values
			delete(object.Values, "storagePolicy")
			asked = append(asked, pbmtypes.PbmServerObjectRef{
				ObjectType: string(pbmtypes.PbmObjectTypeVirtualMachine), Key: object.ID, ServerUuid: r.Content.About.InstanceUuid,
			})
		}
	}
	for batch := range slices.Chunk(asked, policyBatch) {
		results, err := service.QueryAssociatedProfiles(ctx, batch)
		if err != nil {
			return err
		}
		for _, result := range results {
			switch vm := vms[result.Object.Key]; {
			case vm == nil:
			case result.Fault != nil:
				vm["storagePolicy"] = spec.Unknown{}
			case len(result.ProfileId) > 0:
				id := result.ProfileId[0].UniqueId
				vm["storagePolicy"], vm["hasDefaultPolicy"] = spec.Ref{Kind: kindPolicy, ID: id}, service.defaults[id]
			}
		}
	}
	return nil
}

// applyPolicy gives the VM's policy to new disks and, if the call sets it, to the VM and the disks that are its own.
func (op *operation) applyPolicy(config *types.VirtualMachineConfigSpec, set *deviceSet) {
	policy := op.after().Ref("storagePolicy")
	if policy.ID == "" {
		return
	}
	profile, changes := []types.BaseVirtualMachineProfileSpec{&types.VirtualMachineDefinedProfileSpec{ProfileId: policy.ID}}, op.changes("storagePolicy")
	if changes {
		config.VmProfile = profile
	}
	for _, disk := range devicesOf[*types.VirtualDisk](set) {
		if changes && diskManager(disk) == "" {
			set.edit(disk)
		}
		if change := set.changeOf(disk); change != nil && (changes || change.FileOperation == types.VirtualDeviceConfigSpecFileOperationCreate) {
			change.Profile = profile
		}
	}
}
