package xenorchestra

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

const (
	destroyDriveField = "destroyCloudConfigVdiAfterBoot"
	noRestartPriority = "disabled"
	restartPriority   = "restart"
	cloudInitText     = spec.CreateOnly | spec.Sensitive | spec.MayBeSecret
)

var vmFields = fields{
	nameField("name_label", "The VM's name."),
	poolField(spec.NeededToCreate|spec.Immutable, "hosts", "defaultStorage", "highAvailability", "platformVersion", selfServiceFact.Name),
	custom(spec.Field{Name: "template", Type: spec.Reference, To: []string{kindTemplate}, Within: inPool, Flags: spec.NeededToCreate | spec.CreateOnly,
		Doc: "What to clone. The VM gets the template's disks, and none of its NICs."}),
	custom(spec.Field{Name: "fullCopy", Type: spec.Bool, Flags: spec.CreateOnly, Doc: "Copy the template's disks in full, in place of a fast clone."}),
	bind("name_description", descriptionField),
	custom(cpusField), custom(maxCPUsField), custom(coresField), custom(memoryField), custom(minMemoryField),
	firmwareField, secureBootField, nestedField,
	bind("auto_poweron", spec.Field{Name: "autoPowerOn", Type: spec.Bool, Doc: "Start it when its host boots. True also switches that feature on for the pool."}),
	bind("startDelay", spec.Field{Name: "startDelay", Type: spec.Int, Normalize: kit.Between(0, math.MaxInt32),
		Doc: "Seconds that the pool waits after each start of it, before it starts the next VM. invctl's own starts take that long too."}),
	bind("high_availability", spec.Field{Name: "highAvailability", Enum: []string{noRestartPriority, "best-effort", restartPriority}, Doc: "What the pool does for it when its host fails."}).
		orElse(noRestartPriority, ""),
	bind("affinityHost", spec.Field{Name: "affinityHost", Type: spec.Reference, To: []string{kindHost}, Within: inPool, Flags: spec.Nullable, Doc: "The host to prefer at the next start."}),
	custom(spec.Field{Name: "resourceSet", Type: spec.Reference, To: []string{kindResourceSet}, Flags: spec.Nullable, Facts: []string{"objects", "left"},
		Doc: "The set that it counts against. Joining makes the set's subjects admins of the VM; leaving removes every ACL on it."}),
	custom(spec.Field{Name: "blockedOperations", Type: spec.Parts, Of: spec.Text, Doc: "Operations that the pool refuses, such as destroy or clean_shutdown. invctl never bypasses one."}),
	vmTagsField(),
	custom(spec.Field{Name: "cloudConfig", Flags: cloudInitText, Doc: "User data for cloud-init, passed as it is."}),
	custom(spec.Field{Name: "networkConfig", Flags: cloudInitText, Doc: "Network configuration for cloud-init. It needs cloudConfig or savedCloudConfig."}),
	custom(savedConfigField), custom(savedNetworkField),
	custom(spec.Field{Name: destroyDriveField, Type: spec.Bool, Flags: spec.CreateOnly, Doc: "Have Xen Orchestra remove the cloud-init drive some minutes after the first boot."}),
	custom(disksField), custom(isoField), custom(bootOrderField), custom(nicsField), custom(powerField),

	bind("mainIpAddress", spec.Field{Name: "address", Flags: spec.ReadOnly, Doc: "The main IP address that the guest reports."}),
	bind("pvDriversDetected", spec.Field{Name: "guestDrivers", Type: spec.Bool, Flags: spec.ReadOnly, Doc: "Whether the guest runs the drivers that hot-plugging needs."}),
	fact("guestAgent", spec.Bool, "Whether the guest runs the agent, without which a change of its CPUs cannot be seen."),
	fact("ignoresRequests", spec.Bool, "Whether the guest has had time to load its drivers, and has none to shut down or suspend with."),
	fact("unsuspendable", spec.Text, "What keeps it from being suspended."),
	fact("partialSocket", spec.Bool, "Whether its CPUs fill no whole sockets, which is mended before a start."),
	fact("host", spec.Text, "The ID of the host that it runs on."),
	fact("liveMemoryMin", spec.Size, "The least memory that it can be given while it runs."),
	liveMemoryMaxFact, staticMemoryMinFact,
	fixedMemoryFact, reservedSlotsFact, paravirtualFact,
	fact("cdDrive", spec.Bool, "Whether it has a CD drive."),
	facts("busySlots", spec.Int, "The slots of the disks that another running VM has too."),
	facts("vhdSlots", spec.Int, "The slots of the disks that are known to be VHD files."),
	facts("unpluggedNics", spec.Int, "The slots of the NICs that the running guest does not have."),
	facts("snapshotNetworks", spec.Text, "The IDs of the networks that its snapshots have NICs on."),
	fact("currentSet", spec.Text, "The ID of the resource set that it is in before any change."),
	facts("setObjects", spec.Text, "The IDs of that set's objects."),
	quotaFact("setLeft", "What that set has left of each limit."),
	fact("runsXenOrchestra", spec.Bool, "Whether Xen Orchestra itself runs in it, so that it is never stopped or deleted."),
}

// Templates have these too.
var (
	liveMemoryMaxFact   = fact("liveMemoryMax", spec.Size, "The most memory that it can be given while it runs.")
	staticMemoryMinFact = fact("staticMemoryMin", spec.Size, "The least memory that it can be given without a change of its static limits.")
	fixedMemoryFact     = fact("fixedMemory", spec.Bool, "Whether it needs all of its memory to start.")
	paravirtualFact     = fact("paravirtual", spec.Bool, "Whether it boots without firmware.")
	reservedSlotsFact   = facts("reservedSlots", spec.Int, "The disk slots that a CD drive or the cloud-init drive takes.")
)

func vmTagsField() field {
	tags := tagsField("Plain tags. A new VM without this field gets the template's. A change is live, but tags that mark another system's VM are refused.")
	tags.Effect = func(edit spec.Edit) (spec.Effect, error) { return spec.Live, checkVMTags(edit.Want) }
	return tags
}

var vmKind = kind{
	Kind: spec.Kind{
		Name: kindVM, ShortNames: []string{"vm"}, Doc: "A virtual machine, cloned from a template.",
		Scope: inPool, Parent: "pool", MarkerLimit: markerLimit, HoldsData: true,
		Expand:      checkDeclaredVM,
		CheckCreate: checkNewVM,
		Inherit:     inheritedDisks,
		Claims:      vmClaims,
		Check:       checkVM,
		Warn:        func(p spec.Proposal) []spec.FieldError { return append(warnOfUnplugged(p), warnOfFirmware(p)...) },
		Guest:       &vmGuest,
		Implied:     disturbedByUpdate,
		Unexported:  usualFields,
		Terraform:   map[string]string{"xenorchestra_vm": "id"},
	},
	fields:     vmFields,
	api:        "vm",
	recordType: typeVM,
	related:    []string{typeVBD, typeVDI, typeVIF, typeSnapshot, typeTemplate, typeController},
	decode:     decodeVM,
	create:     createVM,
	update:     updateVM,
	mark:       markWithTag,
	remove:     deleteVM,
	unlisted:   unreadableVMs,
	otherKeys:  []string{"notes", "cpuCap", "cpuWeight", "cpuMask", "VTPMs", "VGPUs", "attachedPcis"},
}

// checkDeclaredVM refuses fields that do not go together.
func checkDeclaredVM(declared spec.Values) (spec.Values, error) {
	if err := checkBootOrder(declared); err != nil {
		return nil, &spec.FieldError{Field: "bootOrder", Message: err.Error()}
	}
	return declared, cmp.Or(checkCPUs(declared), checkMinMemory(declared), checkSavedConfigs(declared))
}

// usualFields names those that are as they would be if no document stated them.
func usualFields(live spec.Values) (names []string) {
	for name, usual := range map[string]bool{
		"maxCpus":        live["maxCpus"] == live["cpus"],
		"bootOrder":      slices.Equal(live.Texts("bootOrder"), bootOrderField.Enum) || live.Bool("paravirtual"),
		"coresPerSocket": live["coresPerSocket"] == live["maxCpus"] || live.Bool("partialSocket"),
		"minMemory":      live["minMemory"] == live["memory"],
		"firmware":       live["firmware"] == bios || live.Bool("paravirtual"),
		"secureBoot":     !live.Bool("secureBoot") || live["firmware"] == bios, // where it does nothing
		nestedField.Name: !live.Bool(nestedField.Name),
		"startDelay":     live.Int("startDelay") == 0,
	} {
		if usual {
			names = append(names, name)
		}
	}
	return names
}

// machine is a VM or a template with its devices.
type machine struct {
	*record
	drives []drive
	vifs   []*record

	runsXenOrchestra bool
	nestingParam     string // switches nested virtualisation in its pool
}

func machineOf(object backends.Object) *machine { return object.Native.(*machine) }

func (v *view) machine(r *record) *machine {
	return &machine{record: r, drives: v.drivesOf(r), nestingParam: v.nestingParam(r.Pool)}
}

// heritableValues are those that a template has too.
func (m *machine) heritableValues() spec.Values {
	values := spec.Values{
		"cpus": m.CPUs.Number, "maxCpus": m.CPUs.Max, "memory": spec.Bytes(m.Memory.Dynamic[1]), "minMemory": spec.Bytes(m.Memory.Dynamic[0]),
		"staticMemoryMin": spec.Bytes(m.Memory.Static[0]), "liveMemoryMax": spec.Bytes(m.Memory.Static[1]), "fixedMemory": m.Memory.isFixed(),
		"disks": m.diskValues(), "reservedSlots": m.reservedSlots(), "blockedOperations": spec.ListOf(m.blockedOperations()),
		"paravirtual": m.Virtualization != "hvm", nestedField.Name: m.Nested,
	}
	if m.CoresPerSocket > 0 {
		values["coresPerSocket"] = m.CoresPerSocket
	}
	return values
}

func decodeVM(v *view, r *record) backends.Object {
	m := v.machine(r)
	m.vifs, m.runsXenOrchestra = v.parts(r.VIFs...), strings.EqualFold(r.PowerState, running) && v.runsXenOrchestra(r.ID)
	values := m.heritableValues()
	maps.Copy(values, spec.Values{
		"powerState": strings.ToLower(r.PowerState), "tags": spec.ListOf(userTags(r.Tags)), "nics": m.nicValues(),
		"runsXenOrchestra": m.runsXenOrchestra, "liveMemoryMin": spec.Bytes(r.Memory.liveMin()), "partialSocket": !m.fillsSockets(r.CPUs.Max),
		"guestAgent": !isZero(r.Agent), "ignoresRequests": m.ignoresRequests(v.conn.patience.boot), "unsuspendable": m.unsuspendable(),
		"busySlots": m.slotsWhere(func(d drive) bool { return d.busy }), "vhdSlots": m.slotsWhere(drive.isVHD), "unpluggedNics": m.unpluggedNICs(),
		"snapshotNetworks": spec.ListOf(m.snapshotNetworks(v)),
	})
	maps.Copy(values, m.bootValues())
	if r.Container != r.Pool && !strings.EqualFold(r.PowerState, halted) {
		values["host"] = r.Container
	}
	// A VM that was imported can name a set of another Xen Orchestra.
	if set := v.setOf(r); set != nil {
		values["resourceSet"] = spec.Ref{Kind: kindResourceSet, ID: r.ResourceSet}
		values["currentSet"], values["setObjects"] = r.ResourceSet, spec.ListOf(set.Objects)
		values["setLeft"] = set.left()
	}
	object := backends.Object{Marker: markerIn(r.Tags), Values: values, Native: m, Losses: m.losses(v), Undeletable: m.undeletable()}
	object.Copied = r.Creation == nil || m.isDormantReplica()
	object.ManagedBy, object.Owner = m.manager(), v.tenantOf(r)
	if object.Owner != "" && object.Marker == "" {
		object.OnRequest = "of self-service users"
	} else if object.Owner != "" {
		object.PrunedBy = "user " + object.Owner // who may have an inventory of the same name
	}
	// A replica has its source's name. With a marker the engine knows it for a copy; without, it must not be a candidate.
	object.External = object.Marker == "" && m.isDormantReplica()
	if !v.mayAdminister(r) {
		v.withhold(r, &object)
	}
	return object
}

// blocks leaves out what a backup blocks while it runs, which is neither to be exported nor lifted.
func (m *machine) blocks(operation string) bool {
	reason, blocked := m.BlockedOperations[operation]
	return blocked && reason != backupBlock
}

func (m *machine) blockedOperations() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.BlockedOperations)), func(operation string) bool { return !m.blocks(operation) })
}
