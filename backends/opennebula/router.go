package opennebula

import (
	"cmp"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

// mostRouterVMs only catches a slip of the pen. oned has no limit.
const mostRouterVMs = 32

var (
	routerSwitches = bindings{
		bind("FLOATING_IP", spec.Field{Name: "floating", Type: spec.Bool, Doc: "Whether the router has an address here that moves to the VM that is active."}),
		bind("FLOATING_ONLY", spec.Field{Name: "floatingOnly", Type: spec.Bool, Doc: "With floating: whether its VMs get no addresses of their own here."}),
		bind("VROUTER_MANAGEMENT", spec.Field{Name: "management", Type: spec.Bool, Doc: "Whether the NIC is only for managing the router, and routes nothing."}),
	}
	routerNIC = newVectorType("NIC", slices.Concat(bindings{
		bind("NAME", spec.Field{
			Name: "name", Flags: spec.Required, Equal: sameNICName, Doc: "Its key. A NIC that was made without a name is NIC0, NIC1 and so on, by its ID.",
		}),
		nicNetwork,
		bind("IP", spec.Field{Name: "ip", Normalize: kit.Text(kit.IPv4), Doc: "The floating address. Without floating, the address of the router's only VM."}),
		bind("MODEL", spec.Field{Name: "model", Doc: "The emulated hardware, such as virtio."}),
		securityGroupList("The security groups that it gets besides the network's."),
		bind("NIC_ID", readOnly("id", spec.Text, "OpenNebula's number for the NIC.")),
	}, routerSwitches), spec.CreateOnly, "VROUTER_IP VROUTER_MAC NETWORK_MODE")
)

func virtualRouter(vm *kind) *kind {
	weak := func(f spec.Field) spec.Field {
		f.Flags |= spec.Weak
		return f
	}
	floating, leased, volume := addressClaim("nics.ip"), addressClaim("held.ip"), imageClaim("held.image")
	floating.Idle, leased.Idle, leased.Removable, volume.Idle, volume.Removable = nil, nil, false, nil, false
	k := &kind{
		Kind: spec.Kind{
			Name: "VirtualRouter", Doc: "A router, and the VMs that it runs on. Deleting it deletes them.", ShortNames: []string{"vrouter", "vr"},
			Scope: []string{"owner"}, Terraform: terraform("virtual_router"),
			Fields: []spec.Field{
				{
					Name: "instances", Type: spec.Int, Default: int64(1), Normalize: kit.Between(0, mostRouterVMs), Effect: instancesEffect,
					Doc: "The number of its VMs. Lowering it deletes those that do not run, and then the newest.",
				},
				{
					Name: "nics", Type: spec.Parts, Key: []string{"name"}, Effect: routerNICEffect,
					Fields: append(routerNIC.fields(), deviceSettings, readOnly("misplaced", spec.Bool, "Whether its VMs disagree on the NIC's ID.")),
					Doc:    "The NICs that each of its VMs has, in order. They can be added and removed.",
				},
				{Name: "vms", Type: spec.List, Flags: spec.ReadOnly, Doc: "Its VMs, in the order in which they would be deleted.", Fields: []spec.Field{
					{Name: "id", Doc: "The VM's ID."}, {Name: "name", Doc: "Its name."}, {Name: "powerState", Doc: "Its state."},
					{Name: "obstacle", Doc: "Why invctl leaves it alone."},
				}},
				{Name: "held", Type: spec.Parts, Flags: spec.ReadOnly, Doc: "The addresses and persistent images that its VMs have.", Fields: []spec.Field{
					weak(nicNetwork.Field), nicAddress.Field, weak(diskFields[0].Field),
				}},
			},
			Check: checkRouter, Warn: warnOfRouter, Claims: []spec.Claim{floating, leased, volume}, Unexported: unexportedOfRouter,
		},
		pool: routerPool, owned: true, lockable: true, restrictedAs: "VM", mergeKeeps: true, setsPermissions: true, runsOn: vm,
		bound: bindings{
			bind("TEMPLATE_ID", spec.Field{
				Name: "template", Type: spec.Reference, To: []string{"Template"}, Facts: []string{"lock", "attributes", "cpu", "memory", "disks", "topology"},
				Doc: "The template that its new VMs are made from. It needs the attribute VROUTER: YES.",
			}),
			bind("KEEPALIVED_ID", spec.Field{
				Name: "keepalivedId", Type: spec.Int, Normalize: kit.Between(1, 255), Doc: "The ID that its VMs use in VRRP. Without it, OpenNebula chooses one.",
			}),
		},
		lookUp: lookUpRouter, patch: patchRouter, allocate: allocateFromDocument, finish: finishRouter, update: updateRouter, remove: removeRouter,
	}
	k.attributes.reserve("NIC", "nics")
	return k
}

// routerVM is one of a router's VMs. Its element is nil if it is hidden from the caller.
type routerVM struct {
	id string
	*node
}

func (vm routerVM) label() string {
	if vm.node == nil {
		return "id " + vm.id
	}
	return vm.get("NAME") + " (id " + vm.id + ")"
}

// obstacle says why the VM is not the router's alone to change or delete. oned would delete it with the router all the same.
func (vm routerVM) obstacle(router *node) string {
	switch {
	case vm.node == nil:
		return "is hidden from this user"
	case isLocked(spec.Values{"lock": word(lockLevels, vm.get("LOCK/LOCKED"))}):
		return "is locked: unlock it in OpenNebula first"
	case vm.get("UID") != router.get("UID"):
		return "belongs to user " + vm.get("UNAME") + ": give it to the router's owner in OpenNebula first"
	}
	return ""
}

// vmsOf returns a router's VMs by rising ID, which is the order in which oned changes them.
func (r *reading) vmsOf(router *node) (vms []routerVM, err error) {
	for _, id := range router.texts("VMS/ID") {
		vm, err := r.find(vmPool, id)
		if err != nil {
			return nil, err
		}
		if powerState(vm) != terminated {
			vms = append(vms, routerVM{id, vm})
		}
	}
	return vms, nil
}

// leastNeededFirst puts the VMs that do not run before those that do, and the newer before the older.
func leastNeededFirst(vms []routerVM) []routerVM {
	var idle, active []routerVM
	for _, vm := range slices.Backward(vms) {
		if powerState(vm.node) == running {
			active = append(active, vm)
		} else {
			idle = append(idle, vm)
		}
	}
	return append(idle, active...)
}

func lookUpRouter(r *reading, router *node, object *backends.Object) error {
	vms, err := r.vmsOf(router)
	if err != nil {
		return err
	}
	values := object.Values
	values["instances"], values["nics"] = int64(len(vms)), readRouterNICs(router, vms)
	for _, vm := range leastNeededFirst(vms) {
		obstacle := vm.obstacle(router)
		values["vms"] = append(values.List("vms"), spec.Values{"id": vm.id, "name": vm.get("NAME"), "powerState": powerState(vm.node), "obstacle": obstacle})
		if obstacle != "" {
			object.Undeletable = cmp.Or(object.Undeletable, "it would take along its VM "+vm.label()+", which "+obstacle)
		}
	}
	for _, vm := range vms {
		object.Losses = append(object.Losses, "VM "+vm.label())
		for _, loss := range vmLosses(vm.node) {
			object.Losses = append(object.Losses, loss+" of VM "+vm.id)
		}
		values["held"] = append(values.List("held"), heldByRouterVM(vm.node, values.Records("nics"))...)
		if fault := routerVMFault(router, vm.node); fault != "" {
			object.Failure = cmp.Or(object.Failure, "its VM "+vm.label()+" "+fault)
		}
		// OneKS and Cluster API put their signs only on the template, and so on the VMs.
		object.ManagedBy = cmp.Or(object.ManagedBy, managerOf(vmPool.kind, vm.first("USER_TEMPLATE").get))
	}
	if id := values.Ref("template").ID; isID(id) && len(vms) == 0 {
		source, err := r.find(templatePool, id)
		object.ManagedBy = cmp.Or(object.ManagedBy, managerOf(templatePool.kind, source.first("TEMPLATE").get))
		return err
	}
	return nil
}

func readRouterNICs(router *node, vms []routerVM) []any {
	nics := readDevices(router.first("TEMPLATE"), routerNIC)
	for i, vector := range router.all("TEMPLATE/NIC") {
		nic := record(nics[i])
		for _, b := range routerSwitches {
			nic[b.Name] = nic.Bool(b.Name)
		}
		if ip := vector.get("VROUTER_IP"); ip != "" {
			nic["ip"] = ip
		}
		for _, key := range []string{"VROUTER_IP", "VROUTER_MAC", "VROUTER_IP6_LINK", "VROUTER_IP6_ULA", "VROUTER_IP6_GLOBAL"} {
			delete(nic.Record(deviceSettings.Name), key)
		}
		nic["misplaced"] = isMisplaced(vector, vms)
	}
	return nics
}

// isMisplaced tells a NIC that oned cannot remove cleanly. It takes the NIC of that ID from each VM, and stops at the first
// that has none. But a VM numbers its NICs anew when it is made, so one that came after a removal has other IDs.
func isMisplaced(nic *node, vms []routerVM) bool {
	isSame := func(other *node) bool {
		return other.get("NETWORK_ID") == nic.get("NETWORK_ID") && other.get("VROUTER_MAC") == nic.get("VROUTER_MAC") &&
			(nic.get("NAME") == "" || sameNICName(nic.get("NAME"), other.get("NAME")))
	}
	stopped := false
	for _, vm := range vms {
		switch numbered := nicWithID(vm.node, nic.get("NIC_ID")); {
		case numbered != nil && (stopped || !isSame(numbered)), numbered == nil && slices.ContainsFunc(vm.all("TEMPLATE/NIC"), isSame):
			return true
		case numbered == nil:
			stopped = true
		}
	}
	return false
}

func nicWithID(element *node, id string) *node {
	for _, nic := range element.all("TEMPLATE/NIC") {
		if nic.get("NIC_ID") == id {
			return nic
		}
	}
	return nil
}

// routerVMFault says how a VM falls short of its router, or returns "".
func routerVMFault(router, vm *node) string {
	switch state := powerState(vm); {
	case vm == nil || busy(vm):
		return ""
	case state == failed:
		return "has failed: " + vmError(vm)
	case state == pending:
		return "waits for the scheduler (" + cmp.Or(vm.get("USER_TEMPLATE/SCHED_MESSAGE"), "it has given no reason") + ")"
	}
	spare := vm.all("TEMPLATE/NIC")
	for _, nic := range router.all("TEMPLATE/NIC") {
		i := slices.IndexFunc(spare, func(other *node) bool { return other.get("NETWORK_ID") == nic.get("NETWORK_ID") })
		if i < 0 {
			return "lacks the router's NIC on the network " + nic.get("NETWORK")
		}
		spare = slices.Delete(spare, i, i+1)
	}
	for _, nic := range spare {
		if nic.first("FLOATING_IP") != nil { // any other is its template's
			return "still has a NIC on the network " + nic.get("NETWORK") + ", which the router has lost"
		}
	}
	return ""
}

// heldByRouterVM leaves out an address that one of the router's NICs asks for.
func heldByRouterVM(vm *node, nics []spec.Values) (held []any) {
	for _, vector := range interfacesOf(vm) {
		lease := bindings{nicNetwork, nicAddress}.read(vector, spec.Values{})
		if lease.Has("ip") && !slices.ContainsFunc(nics, func(nic spec.Values) bool { return nic["network"] == lease["network"] && nic["ip"] == lease["ip"] }) {
			held = append(held, lease)
		}
	}
	for _, disk := range vm.all("TEMPLATE/DISK") {
		if persistent(disk) {
			held = append(held, diskFields[:1].read(disk, spec.Values{}))
		}
	}
	return held
}

func unexportedOfRouter(live spec.Values) (fields []string) {
	for _, b := range routerSwitches {
		if partWith(live.Records("nics"), b.Name, true) == nil {
			fields = append(fields, "nics."+b.Name)
		}
	}
	return fields
}

// routerFor returns the router that stands for a VM, or nil. A router with a marker does: whatever its VMs use counts as used by
// the router, so that one plan can delete it together with their networks, image and owner.
func (r *reading) routerFor(vm *node) (*node, error) {
	id := vm.get("TEMPLATE/VROUTER_ID")
	if vm.name != vmPool.element || !isID(id) {
		return nil, nil
	}
	router, err := r.find(routerPool, id)
	if router.get("TEMPLATE/"+markerKey) == "" || !slices.Contains(router.texts("VMS/ID"), vm.get("ID")) {
		return nil, err
	}
	return router, err
}

// leaveReferencesToRouter takes them from a VM that a router stands for. addDependents protects what they named.
func leaveReferencesToRouter(r *reading, vm *node, object *backends.Object) error {
	router, err := r.routerFor(vm)
	if router == nil {
		return err
	}
	for _, field := range []string{"owner", "group", "host", "systemDatastore", roleSection.name} {
		delete(object.Values, field)
	}
	for _, device := range slices.Concat(object.Values.Records("disks"), object.Values.Records("nics"), object.Values.Records("aliases")) {
		delete(device, "image")
		delete(device, "network")
		delete(device, "securityGroups")
	}
	return nil
}

// ofRouterVMs is for what any other VM has a field for.
func ofRouterVMs(uses func(vm *node) []string) dependency {
	return dependency{vmPool, func(vm *node) []string {
		if vm.get("TEMPLATE/VROUTER_ID") == "" {
			return nil
		}
		return uses(vm)
	}}
}
