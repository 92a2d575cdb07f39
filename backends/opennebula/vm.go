package opennebula

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

func virtualMachine() *kind {
	capacity := capacityFields.fields()
	for i := range capacity {
		capacity[i].Effect = resizeEffect
	}
	k := &kind{
		Kind: spec.Kind{
			Name: "VirtualMachine", Doc: "A VM, made from a template or from nothing. Changing the cpu, vcpus or memory of a running one restarts it.",
			ShortNames: []string{"vm"}, Scope: []string{"owner"}, HoldsData: true, Terraform: terraform("virtual_machine"),
			Fields: append(capacity,
				spec.Field{
					Name: "template", Type: spec.Reference, Flags: spec.CreateOnly | spec.Weak, To: []string{"Template"},
					Doc: "The template to start from. The other fields are laid over it.",
				},
				spec.Field{
					Name: "host", Type: spec.Reference, Flags: spec.CreateOnly, To: []string{"Host"},
					Doc: "The host to start it on, in place of the scheduler's choice. It may move later.",
				},
				spec.Field{
					Name: "systemDatastore", Type: spec.Reference, Flags: spec.CreateOnly, To: []string{"Datastore"}, Where: spec.Values{"type": "system"},
					Doc: "With host: the system datastore for its disks.",
				},
				spec.Field{
					Name: "powerState", Enum: declarableStates, Default: running, Effect: powerEffect,
					Doc: "The state to keep it in. With hold it is created and not yet started.",
				},
				spec.Field{
					Name: "disks", Type: spec.Parts, Fields: vmDisk.fields(), Key: []string{"name"}, Effect: diskEffect,
					Doc: "Its disks. They can be added, removed and grown.",
				},
				spec.Field{
					Name: "nics", Type: spec.Parts, Fields: vmNIC.fields(), Key: []string{"name"}, Effect: nicEffect,
					Doc: "Its NICs. They can be added and removed, and their security groups changed.",
				},
				vmContextField(),
				spec.Field{Name: "hasContext", Type: spec.Bool, Flags: spec.ReadOnly, Doc: "Whether it was created with a context."},
			),
			Expand: checkPlacement, CheckCreate: checkNewVM,
			Unexported: func(live spec.Values) []string {
				if slices.Contains(declarableStates, live.Text("powerState")) {
					return []string{"host", "systemDatastore"}
				}
				return []string{"host", "systemDatastore", "powerState"}
			},
		},
		api: "vm", element: "VM", template: "USER_TEMPLATE", owned: true,
		// The plain listing leaves out the marker. State -1 leaves out terminated VMs.
		listing: "infoextended", filter: append(slices.Clone(everything), -1),
		attributes: attributeMap{
			doc: "Its user attributes, by name; VECTOR/KEY is one key of a vector. Keys of OS, FEATURES, GRAPHICS, INPUT, VIDEO, " +
				"RAW and CPU_MODEL are its configuration, which applies from the next boot.",
			vectorsOnly: configurationKeys,
			equal:       sameSetting,
			platform:    keys("ERROR SCHED_MESSAGE OS/UUID GRAPHICS/PORT SERVICE_ID ROLE_NAME READY"),
		},
		gone: func(element *node) bool { return powerState(element) == terminated },
		read: readVM, patch: patchVM, allocate: allocateVM, finish: startVM, update: updateVM,
		remove: terminate, removed: terminating,
	}
	reserveDevices(&k.attributes)
	for _, b := range capacityFields {
		k.attributes.reserve(b.key, b.Name)
	}
	// oned takes these out of the user attributes when it makes a VM, and cannot change them afterwards.
	k.attributes.reserve(`BACKUP_CONFIG CPU_COST DISK_COST MEMORY_COST DEPLOY_ID EMULATOR MEMORY_MAX MEMORY_RESIZE_MODE MEMORY_SLOTS
		VCPU_MAX NIC_ALIAS NIC_DEFAULT NUMA_NODE PCI SCHED_ACTION SUBMIT_ON_HOLD TM_MAD_SYSTEM TOPOLOGY TPM VMGROUP`, "template")
	k.attributes.reserve("TEMPLATE_ID TEMPLATE_NAME VMID", "")
	return k
}

func checkPlacement(declared spec.Values) (spec.Values, error) {
	switch {
	case declared["systemDatastore"] != nil && declared["host"] == nil:
		return nil, &spec.FieldError{Field: "systemDatastore", Message: "needs host; to guide the scheduler, set the attribute SCHED_DS_REQUIREMENTS"}
	case declared["host"] != nil && declared.Text("powerState") == hold:
		return nil, &spec.FieldError{Field: "host", Message: "a VM on hold has no host; to guide the scheduler, set the attribute SCHED_REQUIREMENTS"}
	}
	return declared, nil
}

func checkNewVM(want spec.Values) error {
	for _, field := range []string{"cpu", "memory"} {
		if want["template"] == nil && want[field] == nil {
			return &spec.FieldError{Field: field, Message: "is needed to create a VM without a template"}
		}
	}
	return nil
}

func readVM(_ *conn, element *node, object *backends.Object) {
	hardware := element.first("TEMPLATE")
	values := capacityFields.read(hardware, object.Values)
	if values["vcpus"] == nil {
		values["vcpus"] = int64(1) // what a VM without VCPU has
	}
	values["powerState"] = powerState(element)
	values["disks"], values["nics"] = readDevices(hardware, vmDisk), readDevices(hardware, vmNIC)
	values["context"], values["hasContext"] = readContext(element), hardware.first("CONTEXT") != nil

	attributes := values.Record("attributes")
	maps.DeleteFunc(attributes, func(key string, _ any) bool { return configurationKeys.MatchString(key) })
	maps.Copy(attributes, new(attributeMap).read(configurationOf(hardware)))

	if history := element.all("HISTORY_RECORDS/HISTORY"); len(history) > 0 {
		last := history[len(history)-1]
		values["systemDatastore"] = spec.Ref{Kind: "Datastore", ID: last.get("DS_ID")}
		if !slices.Contains([]string{undeployed, stopped, hold}, values.Text("powerState")) {
			values["host"] = spec.Ref{Kind: "Host", ID: last.get("HID")}
		}
	}
	object.Losses = vmLosses(element)
	object.External = hardware.get("VROUTER_ID") != ""
}

// allocateVM lays the document over the template. oned would do that by top-level key, so that one declared disk
// or context key would take the place of all the template's.
func allocateVM(ctx context.Context, h handle, values spec.Values, p *patch) (string, error) {
	templateID := objectID(values.Ref("template").ID)
	if templateID != "" {
		source, err := h.fetch(ctx, "VMTEMPLATE", "one.template.info", templateID)
		if err != nil {
			return "", err
		}
		p.live = source.first("TEMPLATE")
	}
	if err := errors.Join(h.kind.attributes.write(p, values), vmContext.write(p, values)); err != nil {
		return "", err
	}
	capacityFields.write(p.changes, values)
	overlayDevices(p, vmDisk, values.Records("disks"))
	overlayDevices(p, vmNIC, values.Records("nics"))

	// Held, it is out of the scheduler's reach until it is deployed on its host.
	onHold := values.Text("powerState") == hold || values["host"] != nil
	if templateID == "" {
		return h.allocate(ctx, p.whole(), onHold)
	}
	const ownImages = false
	return h.call(ctx, "one.template.instantiate", templateID, values.Text(spec.NameField), onHold, p.changes, ownImages)
}

func startVM(ctx context.Context, h handle, values spec.Values) error {
	if hostID := values.Ref("host").ID; hostID != "" {
		datastoreID := objectID("-1")
		if store := values.Ref("systemDatastore"); store.ID != "" {
			datastoreID = objectID(store.ID)
		}
		if _, _, err := h.settle(ctx, false); err != nil {
			return err
		}
		const enforceCapacity = false
		if err := h.do(ctx, "deploy", objectID(hostID), enforceCapacity, datastoreID, ""); err != nil && !unanswered(err) {
			return err
		}
	}
	return h.reach(ctx, values.Text("powerState"))
}

func resizeEffect(edit spec.Edit) (spec.Effect, error) {
	if slices.Contains([]string{hold, poweroff, undeployed}, edit.Live.Text("powerState")) {
		return spec.Live, nil
	}
	return spec.Restart, checkThawed(edit)
}

// checkThawed refuses a change to a VM that is frozen, and is to stay so.
func checkThawed(edit spec.Edit) error {
	if state := edit.Live.Text("powerState"); frozen(state) && !pluggable(edit.Want.Text("powerState")) {
		return fmt.Errorf("OpenNebula cannot change this in a VM that is %s: set powerState to running or poweroff", state)
	}
	return nil
}

// updateVM makes each change in a state that allows it, and ends in the state that is wanted.
func updateVM(ctx context.Context, h handle, call backends.Call) error {
	live, want := call.Live.Values.Text("powerState"), call.Values.Text("powerState")
	if frozen(live) && pluggable(want) {
		if err := h.reach(ctx, want); err != nil {
			return err
		}
	}
	if err := errors.Join(updateConfiguration(ctx, h, call), updateContext(ctx, h, call)); err != nil {
		return err
	}
	if capacity := capacityFields.write(newDocument(), call.Values); !capacity.empty() {
		if err := h.resize(ctx, capacity, call.Restart, want); err != nil {
			return err
		}
	}
	if pluggable(want) && !pluggable(live) {
		if err := h.reach(ctx, want); err != nil {
			return err
		}
	}
	if err := errors.Join(updateDisks(ctx, h, call.Parts["disks"]), updateNICs(ctx, h, call.Parts["nics"])); err != nil || want == "" {
		return err
	}
	return h.reach(ctx, want)
}

// resize powers a running VM off first. Unless another state is wanted it starts it again, whatever became of the change.
func (h handle) resize(ctx context.Context, capacity *node, mayRestart bool, want string) error {
	const enforceCapacity = false
	_, state, err := h.settle(ctx, false)
	switch {
	case err != nil:
		return err
	case state != running:
		return h.change(ctx, "resize", capacity, enforceCapacity)
	case !mayRestart:
		return errors.New("the VM has started since the plan was made, and resizing it now needs a restart: plan again")
	}
	if err = h.reach(ctx, poweroff); err == nil {
		err = h.change(ctx, "resize", capacity, enforceCapacity)
	}
	if want == "" || want == running {
		return errors.Join(err, h.reach(ctx, running))
	}
	return err
}

// change makes a call that oned accepts only between other work on the VM, and waits for its own work to end.
func (h handle) change(ctx context.Context, verb string, args ...any) error {
	if _, _, err := h.settle(ctx, false); err != nil {
		return err
	}
	if err := h.do(ctx, verb, args...); err != nil {
		return err
	}
	_, _, err := h.settle(ctx, false)
	return err
}
