package simulator

import (
	"slices"

	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Inspection is the server's own records, which are valid only during Inspect and must not be changed.
type Inspection struct {
	Entities   []types.ManagedObjectReference // all but the root folder
	Roles      []types.AuthorizationRole
	Fields     []types.CustomFieldDef
	Categories map[string]*tags.Category
	Tags       map[string]*tags.Tag

	vcenter *vcenter
}

// Inspect shows the whole inventory at one moment, at a fraction of the cost of reading it through the API.
func (s *Server) Inspect(look func(Inspection)) {
	v := s.vcenter
	s.locked(func() {
		v.hurryBoots()
		look(Inspection{
			Entities: v.descendants(v.content().RootFolder), Roles: get[mo.AuthorizationManager](v, *v.content().AuthorizationManager).RoleList,
			Fields: v.registry.CustomFieldsManager().Field, Categories: v.tagging.categories, Tags: v.tagging.tags, vcenter: v,
		})
	})
}

// Inspected returns an object as a T, which is its type in the package mo or one that this extends; otherwise nil.
func Inspected[T any](i Inspection, object types.ManagedObjectReference) *T {
	return get[T](i.vcenter, object)
}

// Attached returns the IDs of an object's tags.
func (i Inspection) Attached(object types.ManagedObjectReference) []string {
	return i.vcenter.tagging.attached(object)
}

// Reconnects reports whether a NIC is disconnected only until its VM's customization has run.
func (i Inspection) Reconnects(vm *mo.VirtualMachine, key int32) bool {
	awaits := vm.Config.Tools.PendingCustomization != "" || hasStatus(vm, types.GuestInfoCustomizationStatusTOOLSDEPLOYPKG_RUNNING)
	return awaits && slices.Contains(i.vcenter.guests[vm.Self].unplugged, key)
}

// FinishShutdowns stops the VMs whose guests are shutting down, as the next read would.
func (s *Server) FinishShutdowns() { s.control((*vcenter).finishShutdowns) }
