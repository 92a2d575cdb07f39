package simulator

import (
	"fmt"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// control runs a test's own change. There is nothing for it to act on in the stock simulator.
func (s *Server) control(do func(*vcenter)) {
	if s.vcenter == nil {
		panic("this control needs the corrected simulator, not Options.Stock")
	}
	s.locked(func() {
		s.vcenter.hurryBoots()
		do(s.vcenter)
		s.vcenter.notify()
	})
}

// Find returns the one object of a type, such as VirtualMachine, that has the name as vCenter reports it.
func (s *Server) Find(kind, name string) (types.ManagedObjectReference, error) {
	var found []reference
	s.locked(func() {
		for _, object := range s.model.Map().All("") {
			if entity := object.Entity(); isA(entity.Self.Type, kind) && entity.Name == name {
				found = append(found, entity.Self)
			}
		}
	})
	if len(found) != 1 {
		return reference{}, fmt.Errorf("%d objects of type %s are named %q", len(found), kind, name)
	}
	return found[0], nil
}

// DenyProperty makes a property unreadable until allow is called: it comes back in missingSet with NoPermission, and
// so does any path above or below it. object is a type, such as VirtualMachine, or one object's ID.
func (s *Server) DenyProperty(object, path string) (allow func()) {
	denied := &denial{object: object, path: path}
	s.control(func(v *vcenter) { v.denials = append(v.denials, denied) })
	return func() { s.control(func(v *vcenter) { v.denials = without(v.denials, denied) }) }
}

// BreakProperty has one object's property come back in missingSet with a SystemError.
func (s *Server) BreakProperty(object types.ManagedObjectReference, path string) {
	broken := &denial{object.Value, path, refuse(&types.SystemError{}, "A general system error occurred.")}
	s.control(func(v *vcenter) { v.denials = append(v.denials, broken) })
}

// Arrange changes an object's properties as no call can. T is its type in the package mo, or one that this extends.
func Arrange[T any](s *Server, object types.ManagedObjectReference, change func(*T)) {
	s.control(func(v *vcenter) { change(get[T](v, object)) })
}

// Rewrite replaces text in every SOAP answer from now on, for what govmomi cannot encode.
func (s *Server) Rewrite(old, replacement string) {
	s.control(func(v *vcenter) { v.rewrites = append(v.rewrites, [2][]byte{[]byte(old), []byte(replacement)}) })
}

// Snapshot takes a snapshot in which each disk goes on in a delta.
func (s *Server) Snapshot(vm types.ManagedObjectReference, name string) {
	s.control(func(v *vcenter) { v.snapshot(get[mo.VirtualMachine](v, vm), name) })
}

// ForbidTagging has the tagging service answer every call but a login with HTTP 403.
func (s *Server) ForbidTagging() { s.control(func(v *vcenter) { v.tagging.forbidden = true }) }

// Subscribe lists a solution among the users of a tag.
func (s *Server) Subscribe(tag, solution string) {
	s.control(func(v *vcenter) { v.tagging.tags[tag].UsedBy = append(v.tagging.tags[tag].UsedBy, solution) })
}

// Tools is how a VM's guest tools behave while it runs.
type Tools int

const (
	// ToolsRunning shut the guest down on request. This is the default.
	ToolsRunning Tools = iota
	// ToolsMissing make a guest shutdown fail with ToolsUnavailable.
	ToolsMissing
	// ToolsHung accept a guest shutdown, which then never happens.
	ToolsHung
	// ToolsFailing run, but fail at a customization.
	ToolsFailing
)

// SetTools changes how a VM's guest tools behave.
func (s *Server) SetTools(vm types.ManagedObjectReference, tools Tools) {
	s.control(func(v *vcenter) {
		v.guests[vm].tools = tools
		v.reportGuest(get[mo.VirtualMachine](v, vm))
	})
}

// SetBootable says whether a VM's guest comes up from its next start on. Its clones take after it.
func (s *Server) SetBootable(vm types.ManagedObjectReference, bootable bool) {
	s.control(func(v *vcenter) { v.guests[vm].unbootable = !bootable })
}

// DisableMethods has a VM refuse some methods, as a backup product has it do during its job. No methods ends that.
func (s *Server) DisableMethods(vm types.ManagedObjectReference, methods ...string) {
	s.control(func(v *vcenter) { v.guests[vm].locked = methods })
}

// Customization returns the last customization that a VM was given, or nil.
func (s *Server) Customization(vm types.ManagedObjectReference) (spec *types.CustomizationSpec) {
	s.control(func(v *vcenter) { spec = deepCopy(v.guests[vm].customization) })
	return spec
}

// DiskExists says whether a virtual disk, such as "[LocalDS_0] web/web.vmdk", is on its datastore.
func (s *Server) DiskExists(path string) bool { return s.DiskSize(path) > 0 }

// DiskSize returns the size of a virtual disk in bytes, or 0 if there is none.
func (s *Server) DiskSize(path string) (bytes int64) {
	s.control(func(v *vcenter) {
		for file, size := range v.disks {
			if v.pathOf(file) == path {
				bytes = size
			}
		}
	})
	return bytes
}

// HostLogin is what an ESXi host demands of whoever adds it.
type HostLogin struct{ Username, Password, Thumbprint string }

// ExpectHost sets what adding the named host takes. Any other host takes any login and thumbprint that are not empty.
func (s *Server) ExpectHost(name string, login HostLogin) {
	s.control(func(v *vcenter) { v.esxi[name] = login })
}

// AddNetwork gives every host of a datacenter a standard network.
func (s *Server) AddNetwork(datacenter types.ManagedObjectReference, name string) (network types.ManagedObjectReference) {
	s.control(func(v *vcenter) {
		dc := get[mo.Datacenter](v, datacenter)
		hosts := all[mo.HostSystem](v, v.descendants(dc.HostFolder))
		for _, host := range hosts {
			host.Config.Network.Portgroup = append(host.Config.Network.Portgroup, types.HostPortGroup{Spec: types.HostPortGroupSpec{Name: name, VswitchName: "vSwitch0"}})
		}
		network = v.connectHosts(dc, name, hosts...)
		v.reindex(dc)
	})
	return network
}

// DropConfig leaves a VM without a configuration. It is then inaccessible, as when its datastore has gone away, or
// connected, as while it is being cloned.
func (s *Server) DropConfig(vm types.ManagedObjectReference, state types.VirtualMachineConnectionState) {
	s.control(func(v *vcenter) {
		machine := get[mo.VirtualMachine](v, vm)
		machine.Config, machine.Runtime.ConnectionState = nil, state
	})
}
