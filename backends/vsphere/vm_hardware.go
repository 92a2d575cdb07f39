package vsphere

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

const (
	firmwarePath        = "config.firmware"
	hardwareVersionPath = "config.version"
	secureBootPath      = "config.bootOptions.efiSecureBootEnabled"
	timeSyncPath        = "config.tools.syncTimeWithHost"
	timeSyncGatePath    = "config.tools.syncTimeWithHostAllowed"

	// The first hardware versions that have each.
	secureBootVersion = 13
	tpmVersion        = 14
)

func hardwareFields() []field {
	return []field{
		allocationField("cpuAllocation", "cpu", "Its share of CPU, in MHz.", spec.Field{Type: spec.Int, Normalize: kit.Between(0, math.MaxInt64)}),
		allocationField("memoryAllocation", "memory", "Its share of memory.", spec.Field{Type: spec.Size}).needing("memory"),
		bind(secureBootPath, "bootOptions.efiSecureBootEnabled",
			spec.Field{Name: "secureBoot", Type: spec.Bool, Effect: needsStop, Doc: "Whether its firmware, which must be efi, checks what it boots."}).needing("firmware", "hardwareVersion"),
		from(spec.Field{Name: "tpm", Type: spec.Bool, Effect: tpmEffect, Doc: "Whether it has a TPM, which needs efi and a key provider in vCenter. Removing one erases its keys."},
			func(r *record) any { return len(devicesOf[*types.VirtualTPM](r.deviceSet())) > 0 }, devicesPath).needing("firmware", "hardwareVersion", "hasSnapshot"),
		from(spec.Field{Name: "hardwareVersion", Type: spec.Int, Normalize: kit.Between(1, 99), Effect: hardwareVersionEffect,
			Doc: "The version of its virtual hardware, such as 21. It can only rise."}, readHardwareVersion, hardwareVersionPath),
		bind("config.bootOptions.bootDelay", "bootOptions.bootDelay",
			spec.Field{Name: "bootDelay", Type: spec.Int, Normalize: kit.Between(0, math.MaxInt32), Doc: "Milliseconds between its start and its boot."},
			converted(func(delay int64) int64 { return delay }, api.NumberToSend)),
		bind(timeSyncPath, "tools.syncTimeWithHost",
			spec.Field{Name: "timeSync", Type: spec.Bool, Doc: "Whether VMware Tools keeps setting the guest's clock by the host's."}),
	}
}

// hardwareDefaults names the fields that an export need not state, since a new VM has those values anyway.
func hardwareDefaults(live spec.Values) []string {
	fields := []string{"hardwareVersion"} // it follows the host, and an upgrade by hand could not be undone
	for _, name := range []string{"secureBoot", "tpm", "timeSync", "bootDelay"} {
		if !live.Bool(name) && live.Int(name) == 0 {
			fields = append(fields, name)
		}
	}
	for _, name := range []string{"cpuAllocation", "memoryAllocation"} {
		if share := live.Record(name); share.Int("reservation") == 0 && share.Size("reservation") == 0 && share["limit"] == nil && share.Text("shares") == "normal" {
			fields = append(fields, name)
		}
	}
	if live.Bool("hasDefaultPolicy") {
		fields = append(fields, "storagePolicy")
	}
	return fields
}

func readHardwareVersion(r *record) any {
	return parseHardwareVersion(api.Prop[string](r.entity, hardwareVersionPath))
}

func parseHardwareVersion(text string) any {
	version, err := strconv.ParseInt(strings.TrimPrefix(text, "vmx-"), 10, 64)
	if err != nil {
		return spec.Unknown{}
	}
	return version
}

// hardwareVersion is the call's as the API spells it, or "".
func (op *operation) hardwareVersion() string {
	if op.Values["hardwareVersion"] == nil {
		return ""
	}
	return fmt.Sprintf("vmx-%02d", op.Values.Int("hardwareVersion"))
}

func hardwareVersionEffect(edit spec.Edit) (spec.Effect, error) {
	if have := edit.Live.Int("hardwareVersion"); edit.Want.Int("hardwareVersion") < have {
		return "", fmt.Errorf("vCenter cannot lower it: state %d, or make the VM anew with --replace", have)
	}
	return needsStop(edit)
}

func tpmEffect(edit spec.Edit) (spec.Effect, error) {
	switch {
	case edit.After == true || edit.Live.Text("powerState") == suspended:
		return needsStop(edit)
	case edit.Live.Text("powerState") != stopped && edit.Want.Text("powerState") != stopped:
		return "", errors.New("a TPM can be removed only from a stopped VM: state powerState: stopped")
	}
	return spec.DataLoss, nil
}

// checkBootSecurity lets pass what the plan does not know of a source, and what vCenter chooses for a blank VM.
func checkBootSecurity(r *review) {
	vm := r.settings()
	for _, need := range []struct {
		field, what string
		version     int64
	}{{"secureBoot", "secure boot", secureBootVersion}, {"tpm", "a TPM", tpmVersion}} {
		switch version := vm.Int("hardwareVersion"); {
		case !vm.Bool(need.field):
		case r.sets("firmware") && vm.Text("firmware") == "bios":
			r.report("firmware", "%s is on, and needs efi: state firmware: efi, or %s: false", need.what, need.field)
		case !r.sets(need.field):
		case vm.Text("firmware") == "bios", r.isNew() && isBlank(r.Want) && vm["firmware"] == nil:
			r.report(need.field, "%s needs firmware: efi", need.what)
		case version != 0 && version < need.version:
			r.report(need.field, "%s needs a hardwareVersion of at least %d", need.what, need.version)
		}
	}
	if r.sets("tpm") && r.Live.Bool("hasSnapshot") && r.Want.Bool("tpm") {
		r.report("tpm", "vCenter adds no TPM to a VM that has snapshots: remove them first")
	}
}

func checkClonesVersion(r *review) {
	if inherited := r.inherited().Int("hardwareVersion"); r.sets("hardwareVersion") && r.Want.Int("hardwareVersion") < inherited {
		r.report("hardwareVersion", "it cannot be lower than its source's, which is %d", inherited)
	}
}

func checkReservation(r *review) {
	vm := r.settings()
	if reserved, memory := vm.Record("memoryAllocation").Size("reservation"), vm.Size("memory"); r.sets("memory", "memoryAllocation") &&
		r.Stated.Record("memoryAllocation")["reservation"] != nil && memory > 0 && reserved > memory {
		r.report("memoryAllocation", "it cannot reserve %s, as it has only %s", reserved, memory)
	}
}

func (op *operation) changeTPM(set *deviceSet) {
	present := devicesOf[*types.VirtualTPM](set)
	switch {
	case op.Values["tpm"] == true && len(present) == 0:
		set.add(&types.VirtualTPM{}, "")
	case op.Values["tpm"] == false && len(present) > 0:
		set.remove(present[0], "")
	}
}

// allowTimeSync lifts the ban on all setting of the clock, under which vCenter refuses timeSync.
func (op *operation) allowTimeSync(config *types.VirtualMachineConfigSpec) {
	if allowed, known := api.Lookup[bool](op.native(), timeSyncGatePath); op.Values.Bool("timeSync") && known && !allowed {
		config.Tools.SyncTimeWithHostAllowed = new(true)
	}
}

// upgradeHardware comes before the reconfiguration, which may need the new version.
func (op *operation) upgradeHardware(ctx context.Context) error {
	if !op.changes("hardwareVersion") {
		return nil
	}
	if err := run(ctx, op, methods.UpgradeVM_Task, &types.UpgradeVM_Task{This: op.self, Version: op.hardwareVersion()}); err != nil {
		return err
	}
	return op.reread(ctx)
}
