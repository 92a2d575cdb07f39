package simulator

import (
	"net/http"
	"reflect"

	"github.com/vmware/govmomi/pbm/methods"
	pbm "github.com/vmware/govmomi/pbm/types"
	vcsim "github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"github.com/vmware/govmomi/vim25/xml"

	"github.com/invctl/invctl/backends/internal/tap"
)

const policyPath = "/pbm"

// policies are the storage policies. A name is the ID too.
var policies = []pbm.PbmCapabilityProfile{
	{PbmProfile: pbm.PbmProfile{Name: "vSAN Default Storage Policy"}, SystemCreatedProfileType: "VsanDefaultProfile"},
	{PbmProfile: pbm.PbmProfile{Name: "Mirrored"}},
	{PbmProfile: pbm.PbmProfile{Name: "Striped"}},
}

// notePolicy remembers the policy of a device or, with the key 0, of the VM's configuration.
func (d *draft) notePolicy(key int32, profiles []types.BaseVirtualMachineProfileSpec) {
	for _, profile := range profiles {
		if defined, ok := profile.(*types.VirtualMachineDefinedProfileSpec); ok {
			if d.policies == nil {
				d.policies = map[int32]string{}
			}
			d.policies[key] = defined.ProfileId
		}
	}
}

// Policy returns the storage policy of a VM's device or, with the key 0, of its configuration.
func (s *Server) Policy(vm types.ManagedObjectReference, key int32) (name string) {
	s.control(func(v *vcenter) { name = v.guests[vm].policies[key] })
	return name
}

func (f front) servePolicies(w http.ResponseWriter, r *http.Request, body []byte) {
	method, err := vcsim.UnmarshalBody(func(name string) (reflect.Type, bool) { return types.TypeFunc()("pbm:" + name) }, body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	serve := func(w http.ResponseWriter) {
		f.locked(func() { _ = xml.NewEncoder(w).Encode(soap.Envelope{Body: f.vcenter.answerPolicies(method.Body)}) }) // the client may have gone
	}
	f.answer(w, r, exchange{call: tap.Call{Method: method.Name}, serve: serve, ignore: serve, refuse: func(w http.ResponseWriter) {
		encodeFault(refuse(&types.NoPermission{PrivilegeId: "StorageProfile.View"}, "Permission to perform this operation was denied.")).send(w)
	}})
}

func (v *vcenter) answerPolicies(request any) any {
	switch request := request.(type) {
	case *pbm.PbmQueryProfile:
		answer := &pbm.PbmQueryProfileResponse{}
		for _, policy := range policies {
			answer.Returnval = append(answer.Returnval, pbm.PbmProfileId{UniqueId: policy.Name})
		}
		return &methods.PbmQueryProfileBody{Res: answer}
	case *pbm.PbmRetrieveContent:
		answer := &pbm.PbmRetrieveContentResponse{}
		for _, policy := range policies {
			policy.ProfileId.UniqueId = policy.Name
			answer.Returnval = append(answer.Returnval, &policy)
		}
		return &methods.PbmRetrieveContentBody{Res: answer}
	case *pbm.PbmQueryAssociatedProfiles:
		answer := &pbm.PbmQueryAssociatedProfilesResponse{}
		for _, entity := range request.Entities {
			result := pbm.PbmQueryProfileResult{Object: entity}
			if system := v.guests[reference{Type: "VirtualMachine", Value: entity.Key}]; system != nil && system.policies[0] != "" {
				result.ProfileId = []pbm.PbmProfileId{{UniqueId: system.policies[0]}}
			}
			answer.Returnval = append(answer.Returnval, result)
		}
		return &methods.PbmQueryAssociatedProfilesBody{Res: answer}
	}
	content := pbm.PbmServiceInstanceContent{ProfileManager: reference{Type: "PbmProfileProfileManager", Value: "ProfileManager"}}
	return &methods.PbmRetrieveServiceContentBody{Res: &pbm.PbmRetrieveServiceContentResponse{Returnval: content}}
}
