package vsphere

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// configFields are written by a reconfiguration, and placeFields by a relocation.
var (
	configFields = []string{
		"guestId", "firmware", "cpus", "coresPerSocket", "memory", "cpuHotAdd", "memoryHotAdd", "nestedVirtualization", "note",
		"disks", "nics", "cdroms", "extraConfig", "vAppProperties", "controllers", "storagePolicy",
		"cpuAllocation", "memoryAllocation", "secureBoot", "tpm", "hardwareVersion", "bootDelay", "timeSync",
	}
	placeFields = []string{"cluster", "host", "resourcePool", "datastore", "datastoreCluster"}
)

// impliedOfVM is the power state of a VM that is restarted, and the flag of a template that is made a VM for a change.
func impliedOfVM(live, want spec.Values, restart bool) spec.Values {
	differs := func(name string) bool { return !reflect.DeepEqual(live[name], want[name]) }
	switch {
	case live.Bool("isTemplate") && slices.ContainsFunc(slices.Concat(configFields, placeFields), differs):
		return kit.Unchanged(live, want, "isTemplate")
	case restart && !want.Bool("isTemplate"):
		return kit.Unchanged(live, want, "powerState")
	}
	return nil
}

// updateVM makes all changes within at most one stop and one start.
func updateVM(ctx context.Context, op *operation) error {
	current, want := op.Live.Values.Text("powerState"), op.Want.Text("powerState")
	if op.Want.Bool("isTemplate") {
		want = stopped
	}
	settings := slices.DeleteFunc(slices.Clone(op.kind.Fields), func(f spec.Field) bool { return f.Name == "powerState" })
	cold, err := kit.NeedsRestart(op.Call, settings...)
	if err != nil {
		return err
	}
	if current == running && (cold || want == stopped) {
		start := func(ctx context.Context) error { return op.setPower(ctx, stopped, want) }
		return kit.WhileStopped(ctx, op.Call, op.stop, op.changeStoppedVM, start)
	}
	if current == running && want == suspended && !op.Restart {
		return kit.ErrUnplannedRestart
	}
	if err := op.changeVM(ctx); err != nil {
		return err
	}
	return op.setPower(ctx, current, want)
}

// changeStoppedVM reads the VM again first, since stopping it changes its version and its devices.
func (op *operation) changeStoppedVM(ctx context.Context) error {
	err := op.reread(ctx)
	if err == nil {
		err = op.changeVM(ctx)
	}
	if err != nil && op.Want.Bool("isTemplate") { // so nothing will start it again
		return fmt.Errorf("it was stopped to become a template, and stays stopped: %w", err)
	}
	return err
}

func (op *operation) reread(ctx context.Context) (err error) {
	op.Live.Native, err = op.FetchOne(ctx, op.self, versionPath, devicesPath, powerPath, homePath, vAppPath, keepPath)
	return err
}

func (op *operation) changeVM(ctx context.Context) error {
	config := types.VirtualMachineConfigSpec{ExtraConfig: options(op.Values.Record("extraConfig"))}
	op.fill(&config)
	op.allowTimeSync(&config)
	if !op.changes("isTemplate") && !op.changes(configFields...) && !op.changes(placeFields...) {
		return nil
	}
	return op.asMachine(ctx, op.Want.Bool("isTemplate"), func() error {
		err := op.upgradeHardware(ctx)
		if err == nil {
			err = op.changeHardware(ctx, &config, newDeviceSet(op.native()), op.Parts)
		}
		if err != nil {
			return err
		}
		if config.VAppConfig, err = op.vAppChanges(op.native()); err != nil {
			return err
		}
		if err := op.reconfigure(ctx, config); err != nil {
			return err
		}
		return op.relocate(ctx)
	})
}

// asMachine runs change on a plain VM, as a template takes next to none, and then marks it as a template or not.
func (op *operation) asMachine(ctx context.Context, template bool, change func() error) error {
	isTemplate := flag{path: templatePath, set: op.setTemplate, stuck: "the template is now a plain VM, until isTemplate: true is applied"}
	changeFormerTemplate := func() error {
		if err := op.reread(ctx); err != nil {
			return err
		}
		return change()
	}
	switch was := op.Live.Values.Bool("isTemplate"); {
	case was && template:
		return op.detour(ctx, isTemplate, false, changeFormerTemplate)
	case was:
		if err := op.setTemplate(ctx, false); err != nil {
			return err
		}
		return changeFormerTemplate()
	}
	if err := change(); err != nil || !template {
		return err
	}
	return op.setTemplate(ctx, true)
}

// setTemplate leaves a former template on the host where it is registered.
func (op *operation) setTemplate(ctx context.Context, on bool) (err error) {
	if on {
		_, err = send(ctx, op, methods.MarkAsTemplate, &types.MarkAsTemplate{This: op.self})
		return err
	}
	host := op.moRef(op.Live.Values.Ref("host"))
	_, err = send(ctx, op, methods.MarkAsVirtualMachine, &types.MarkAsVirtualMachine{This: op.self, Pool: op.tree.rootPool(host.Value), Host: &host})
	return err
}

func isEmpty(config types.VirtualMachineConfigSpec) bool { return reflect.ValueOf(config).IsZero() }

// reconfigure is refused by vCenter if somebody has changed the VM since it was read.
func (op *operation) reconfigure(ctx context.Context, config types.VirtualMachineConfigSpec) error {
	if isEmpty(config) {
		return nil
	}
	config.ChangeVersion = api.Prop[string](op.native(), versionPath)
	return run(ctx, op, methods.ReconfigVM_Task, &types.ReconfigVM_Task{This: op.self, Spec: config})
}

func markVM(ctx context.Context, op *operation) error {
	return op.asMachine(ctx, op.Live.Values.Bool("isTemplate"), func() error {
		return op.reconfigure(ctx, types.VirtualMachineConfigSpec{ExtraConfig: options(spec.Values{markerKey: op.Marker})})
	})
}
