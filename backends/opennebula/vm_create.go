package opennebula

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/opennebula/internal/api"
	"github.com/invctl/invctl/spec"
)

// A new VM carries the IDs of its host and system datastore until it has been placed, so that whichever run
// starts it does so there, and does not leave it to the scheduler.
const (
	placementKey  = markerKey + "_PLACEMENT"
	placementPath = "USER_TEMPLATE/" + placementKey
)

var errNotPlaced = errors.New("OpenNebula would not place the VM on its host")

// newVM is a VM in the making. It is made on hold if anything must happen before its first boot: a change of owner,
// the removal of a security group that its network adds or of its template's READY, or the choice of its host.
type newVM struct {
	handle
	values   spec.Values
	document *patch // over the template's attributes
	template *node  // nil for none
	// owner and group are set if the VM is for another user.
	owner, group string
	// changesDevices says that the document adds, alters or removes one of the template's disks or NICs.
	changesDevices bool
}

func createVM(ctx context.Context, h handle, call backends.Call, document *patch) (objectID, error) {
	vm := &newVM{handle: h, values: call.Values, document: document}
	if err := vm.prepare(ctx, call); err != nil {
		return "", err
	}
	allocate := vm.allocateAlone
	if vm.template != nil {
		allocate = vm.instantiate
	}
	if err := allocate(ctx); err != nil {
		return vm.id, err
	}
	err := vm.start(ctx)
	if errors.Is(err, errNotPlaced) {
		vm.discard(ctx)
	}
	return vm.id, err
}

// prepare lays the document over the template. oned would do that by top-level key, so that one declared disk
// or context key would take the place of all the template's.
func (vm *newVM) prepare(ctx context.Context, call backends.Call) (err error) {
	values, p := vm.values, vm.document
	if id := values.Ref("template").ID; id != "" {
		if vm.template, err = vm.fetch(ctx, templatePool.element, "one.template.info", objectID(id)); err != nil {
			return err
		}
		p.live = vm.template.first("TEMPLATE")
	}
	if owner := values.Ref("owner").ID; owner != "" && owner != vm.caller.id {
		account, err := vm.fetch(ctx, userPool.element, "one.user.info", objectID(owner))
		if err != nil {
			return err
		}
		vm.owner, vm.group = owner, cmp.Or(values.Ref("group").ID, account.get("GID"))
	}
	vm.changesDevices = statesDevices(values) || len(call.Parts) > 0
	removeSigns(p)
	p.changes.set("NAME", values.Text(spec.NameField))
	if host := values.Ref("host").ID; host != "" {
		p.changes.set(placementKey, host+","+cmp.Or(values.Ref("systemDatastore").ID, "-1"))
	}
	capacityFields.write(p.changes, values)
	vmLimits.write(p.changes, values)
	if values.Has("numaNodes") {
		p.replace(numaNode.name, numaNode.writeAll(values.Records("numaNodes")))
	}
	overlayActions(p, call)
	patchVectors(p, nil, values)
	err = errors.Join(
		vm.kind.attributes.write(p, values), vmContext.write(p, values), creationFields.patch(p, values), patchSections(p, values),
		overlayDevices(p, vmDisk, call, "disks"), overlayDevices(p, vmNIC, call, "nics"), overlayDevices(p, vmPCI, call, "pciDevices"),
	)
	overlayAliases(p, values.Records("aliases"))
	return err
}

func (vm *newVM) needsHold() bool {
	return vm.values.Text("powerState") == hold || vm.values["host"] != nil || vm.values["group"] != nil || vm.document.live.get(readyKey) != "" ||
		slices.ContainsFunc(vm.values.Records("nics"), func(nic spec.Values) bool { return nic.Has("securityGroups") })
}

func (vm *newVM) made(id string, err error) error {
	vm.id = objectID(id)
	return err
}

// allocateAlone makes a VM without a template. allocate knows no AS_UID, so a VM for another user gets the
// values that have variables only when it is theirs: $USER[SSH_PUBLIC_KEY] would be the caller's key.
func (vm *newVM) allocateAlone(ctx context.Context) error {
	later := spec.Values{}
	if vector := vm.document.changes.first(vmContext.vector); vm.owner != "" && vector != nil {
		for _, entry := range vector.children {
			if variablePattern.MatchString(entry.text) && entry.name != "FILES_DS" {
				later[entry.name], entry.text = entry.text, ""
			}
		}
	}
	if err := vm.made(vm.allocate(ctx, vm.document.whole(), vm.needsHold() || vm.owner != "")); err != nil {
		return err
	}
	if err := vm.giveAway(ctx); err != nil || len(later) == 0 {
		return err
	}
	return vm.change(ctx, "updateconf", newDocument(contextVector(nil, later)), mergeMode)
}

func (vm *newVM) callInstantiate(ctx context.Context, onHold bool, extra any) error {
	const ownImages = false
	return vm.made(vm.call(ctx, "one.template.instantiate", objectID(vm.template.get("ID")), vm.values.Text(spec.NameField), onHold, extra, ownImages))
}

func (vm *newVM) instantiate(ctx context.Context) error {
	if vm.owner != "" {
		return vm.instantiateAsOwner(ctx)
	}
	err := vm.callInstantiate(ctx, vm.needsHold(), vm.document.changes)
	if api.Refused(err, api.NotAuthorized) && strings.Contains(err.Error(), "CREATE TEMPLATE") {
		err = vm.instantiateAsTenant(ctx)
	}
	if err != nil {
		return err
	}
	return vm.giveAway(ctx)
}

// instantiateAsOwner has oned expand the owner's variables and count the VM against the owner's quotas.
func (vm *newVM) instantiateAsOwner(ctx context.Context) error {
	if vm.template.get("UID") != vm.owner {
		pinNames(vm.document, vm.caller.id)
	}
	extra := vm.document.changes
	extra.set("AS_UID", vm.owner)
	extra.set("AS_GID", vm.group)
	// oned ignores an ID of 0 in either.
	ignored := vm.owner == "0" || vm.group == adminGroupID
	err := vm.callInstantiate(ctx, vm.needsHold() || ignored, extra)
	if api.Refused(err, api.NotAuthorized) {
		// AS_GID also trades the caller's rights for that group's, which may not reach the template or its images.
		extra.put("AS_GID")
		err = vm.callInstantiate(ctx, true, extra)
	} else if !ignored {
		return err
	}
	if err != nil {
		return err
	}
	return vm.giveAway(ctx)
}

const heldDevicesRefusal = "the template has restricted attributes, so a user who may not create templates gets its disks and NICs as they are, " +
	"and OpenNebula cannot change those of a VM on hold: set powerState to running or poweroff"

// instantiateAsTenant serves a user who may not create templates, and so may lay nothing over one. It sends a copy of
// the template or, if that has restricted attributes, takes the template as it is and changes the VM while it is on hold.
func (vm *newVM) instantiateAsTenant(ctx context.Context) error {
	whole := vm.document.merged()
	whole.set("TEMPLATE_ID", vm.template.get("ID"))
	if err := vm.made(vm.allocate(ctx, whole, vm.needsHold())); !api.Refused(err, api.NotAuthorized) {
		return err
	}
	if vm.values.Text("powerState") == hold && vm.changesDevices {
		return errors.New(heldDevicesRefusal)
	}
	for _, field := range []string{"topology", "numaNodes", "maxVcpus", "maxMemory"} {
		if vm.values.Has(field) {
			return errors.New("the template has restricted attributes, so a user who may not create templates cannot lay " + field + " over it")
		}
	}
	if err := vm.callInstantiate(ctx, true, ""); err != nil {
		return err
	}
	changed := vm.document.changes
	if err := vm.merge(ctx, newDocument(slices.Concat(changed.all(markerKey), changed.all(placementKey))...)); err != nil {
		return err
	}
	element, _, err := vm.settle(ctx, false)
	if err != nil {
		return err
	}
	live := vm.kind.decode(vm.conn, element)
	live.Native = element
	changes := maps.Clone(vm.values)
	for _, field := range []string{spec.NameField, "owner", "group", "powerState"} {
		delete(changes, field)
	}
	return vm.update(ctx, backends.Call{Action: backends.Update, Live: live, Values: changes})
}

// giveAway terminates a VM that its owner may not have, as when that would exceed a quota. It has not yet booted.
func (vm *newVM) giveAway(ctx context.Context) error {
	err := vm.chown(ctx, vm.owner, cmp.Or(vm.group, vm.values.Ref("group").ID))
	if api.Refused(err, api.NotAuthorized) {
		vm.discard(ctx)
	}
	return err
}

func (vm *newVM) start(ctx context.Context) error {
	element, _, err := vm.settle(ctx, false)
	if err != nil {
		return err
	}
	if err := vm.merge(ctx, noteVariables(element, vm.values.Record("context"))); err != nil {
		return err
	}
	for _, nic := range vm.values.Records("nics") {
		if err := trimSecurityGroups(ctx, vm.handle, element, nic); err != nil {
			return err
		}
	}
	return vm.reach(ctx, vm.values.Text("powerState"))
}

// tidyVM returns the changes to invctl's own notes on a VM that any write takes along.
func tidyVM(vm *node) *node {
	changes := noteVariables(vm, nil)
	if vm.get(placementPath) != "" && lastPlacement(vm) != nil {
		changes.put(placementKey, &node{name: placementKey})
	}
	return changes
}
