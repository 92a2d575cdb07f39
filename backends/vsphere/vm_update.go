package vsphere

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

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
		restart := kit.Restart{Stop: op.stop, Change: op.changeStoppedVM, Poll: kit.Poll{First: 100 * time.Millisecond, Outage: time.Minute}}
		if want != stopped {
			restart.Start = func(ctx context.Context) error { return op.startAgain(ctx, want) }
		}
		return restart.Run(ctx, op.Call)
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
	if err := op.reread(ctx); err != nil {
		return err
	}
	return op.changeVM(ctx)
}

func (op *operation) reread(ctx context.Context) (err error) {
	op.Live.Native, err = op.FetchOne(ctx, op.self, versionPath, devicesPath, powerPath, homePath)
	return err
}

func (op *operation) changeVM(ctx context.Context) error {
	config := types.VirtualMachineConfigSpec{ExtraConfig: options(op.Values.Record("extraConfig"))}
	op.fill(&config)
	if !op.changes("isTemplate", "cluster", "host", "resourcePool", "datastore", "disks", "nics", "cdroms") && isEmpty(config) {
		return nil
	}
	return op.asMachine(ctx, op.Want.Bool("isTemplate"), func() error {
		devices := newDeviceSet(op.native())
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
