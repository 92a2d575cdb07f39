package vsphere

import (
	"context"
	"errors"
	"reflect"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// updateVM makes all changes within at most one stop and one start.
func updateVM(ctx context.Context, op *operation) error {
	current, want := op.Live.Values.Text("powerState"), op.Want.Text("powerState")
	if op.Want.Bool("isTemplate") {
		want = stopped
	}
	cold, err := op.needsStoppedVM()
	if err != nil {
		return err
	}
	stops := current == running && (cold || want == stopped)
	if (stops || current == running && want == suspended) && !op.Restart {
		return errors.New("the change now needs the VM to be stopped, which the plan did not announce: plan again")
	}
	if !stops {
		if err := op.changeVM(ctx); err != nil {
			return err
		}
		return op.setPower(ctx, current, want)
	}
	if err := op.stop(ctx); err != nil {
		return err
	}
	err = op.changeStoppedVM(ctx)
	if failed := op.startAgain(ctx, want); failed != nil {
		return final(errors.Join(err, failed))
	}
	return err
}

// needsStoppedVM asks the same functions that the plan did.
func (op *operation) needsStoppedVM() (bool, error) {
	cold := false
	for _, f := range op.kind.Fields {
		if f.Effect == nil || f.Name == "powerState" {
			continue
		}
		changes := op.Parts[f.Name]
		if op.Values.Has(f.Name) {
			changes = []backends.PartChange{{Before: op.Live.Values[f.Name], After: op.Values[f.Name]}}
		}
		for _, change := range changes {
			effect, err := f.Effect(spec.Edit{Before: change.Before, After: change.After, Live: op.Live.Values, Want: op.Want})
			if err != nil {
				return false, err
			}
			cold = cold || effect == spec.Restart
		}
	}
	return cold, nil
}

// changeStoppedVM reads the VM again first, since stopping it changes its version and its devices.
func (op *operation) changeStoppedVM(ctx context.Context) error {
	if err := op.reread(ctx); err != nil {
		return err
	}
	return op.changeVM(ctx)
}

func (op *operation) reread(ctx context.Context) (err error) {
	op.Live.Native, err = op.fetchOne(ctx, op.self, versionPath, devicesPath, powerPath, homePath)
	return err
}

func (op *operation) changeVM(ctx context.Context) error {
	if !op.changes("isTemplate", "cluster", "host", "resourcePool", "datastore", "disks", "nics", "cdroms") && isEmpty(vmSettings(op.Values)) {
		return nil
	}
	return op.asMachine(ctx, op.Want.Bool("isTemplate"), func() error {
		devices := newDeviceSet(op.native())
		config := vmSettings(op.Values)
		var err error
		if config.DeviceChange, err = op.changeDevices(ctx, devices, op.Parts); err != nil {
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
	was := op.Live.Values.Bool("isTemplate")
	if was {
		host := op.moRef(op.Live.Values.Ref("host"))
		request := &types.MarkAsVirtualMachine{This: op.self, Pool: op.tree.rootPool(host.Value), Host: &host}
		if _, err := send(ctx, op, methods.MarkAsVirtualMachine, request); err != nil {
			return err
		}
	}
	var err error
	if was {
		err = op.reread(ctx)
	}
	if err == nil {
		err = change()
	}
	if template && (was || err == nil) {
		_, marking := send(ctx, op, methods.MarkAsTemplate, &types.MarkAsTemplate{This: op.self})
		err = errors.Join(err, marking)
	}
	return err
}

// vmSettings holds those of the values that are plain settings.
func vmSettings(values spec.Values) types.VirtualMachineConfigSpec {
	config := types.VirtualMachineConfigSpec{
		GuestId: values.Text("guestId"), Firmware: values.Text("firmware"),
		NumCPUs: int32(values.Int("cpus")), MemoryMB: int64(values.Size("memory") / spec.MiB),
		CpuHotAddEnabled: optional[bool](values, "cpuHotAdd"), MemoryHotAddEnabled: optional[bool](values, "memoryHotAdd"),
		NestedHVEnabled: optional[bool](values, "nestedVirtualization"),
		ExtraConfig:     options(values.Record("extraConfig")),
	}
	if cores := values.Int("coresPerSocket"); cores != 0 {
		config.NumCoresPerSocket = new(int32(cores))
	}
	if values.Has("note") {
		config.Annotation = textToSend(values.Text("note"))
	}
	return config
}

func isEmpty(config types.VirtualMachineConfigSpec) bool { return reflect.ValueOf(config).IsZero() }

// reconfigure is refused by vCenter if somebody has changed the VM since it was read.
func (op *operation) reconfigure(ctx context.Context, config types.VirtualMachineConfigSpec) error {
	if isEmpty(config) {
		return nil
	}
	config.ChangeVersion = prop[string](op.native(), versionPath)
	return run(ctx, op, methods.ReconfigVM_Task, &types.ReconfigVM_Task{This: op.self, Spec: config})
}

func markVM(ctx context.Context, op *operation) error {
	return op.asMachine(ctx, op.Live.Values.Bool("isTemplate"), func() error {
		return op.reconfigure(ctx, types.VirtualMachineConfigSpec{ExtraConfig: options(spec.Values{markerKey: op.Marker})})
	})
}
