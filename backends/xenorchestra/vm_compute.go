package xenorchestra

import (
	"context"
	"fmt"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

const mostCPUs = 4096

var cpusField = spec.Field{
	Name: "cpus", Type: spec.Int, Normalize: kit.Between(1, mostCPUs),
	Doc: "Virtual CPUs. A running guest with drivers takes any number up to maxCpus; more needs a restart.",
	Effect: func(edit spec.Edit) (spec.Effect, error) {
		if edit.Want.Int("cpus") > edit.Live.Int("maxCpus") {
			return hardwareEffect(edit, false)
		}
		return hotPlugEffect(edit)
	},
}

var maxCPUsField = spec.Field{
	Name: "maxCpus", Type: spec.Int, Normalize: kit.Between(1, mostCPUs),
	Doc: "The most CPUs that it can be given while it runs; a change needs a restart. If omitted, it rises with cpus.",
	Effect: func(edit spec.Edit) (spec.Effect, error) {
		if cpus := edit.Want.Int("cpus"); edit.Want.Int("maxCpus") < cpus {
			return "", fmt.Errorf("is less than the VM's %d CPUs: lower cpus too", cpus)
		}
		return hardwareEffect(edit, false)
	},
}

var memoryField = spec.Field{
	Name: "memory", Type: spec.Size,
	Doc: "Its memory or, where that is dynamic, the upper limit. A change needs a restart, except within the static limits of dynamic memory.",
	Effect: func(edit spec.Edit) (spec.Effect, error) {
		size := edit.Want.Size("memory")
		if size < edit.Live.Size("liveMemoryMin") || size > edit.Live.Size("liveMemoryMax") {
			return hardwareEffect(edit, false)
		}
		return hotPlugEffect(edit)
	},
}

func checkCPUs(declared spec.Values) (spec.Values, error) {
	if cpus, most := declared.Int("cpus"), declared.Int("maxCpus"); most > 0 && cpus > most {
		return nil, &spec.FieldError{Field: "maxCpus", Message: fmt.Sprintf("must be at least cpus, which is %d", cpus)}
	}
	return declared, nil
}

// coresFor keeps the cores per socket a divisor of the most CPUs: the server accepts any, and the next start fails.
func (m *machine) coresFor(most int64) int64 {
	cores := m.CoresPerSocket
	if cores <= 0 || cores == m.CPUs.Max {
		return most // one socket
	}
	for most%cores != 0 {
		cores--
	}
	return cores
}

func (m *machine) maxCPUParams(most int64) api.Params {
	return api.Params{"cpusMax": most, "coresPerSocket": m.coresFor(most)}
}

// changeCPUs sends the limit and the number one after the other, as the server would race them.
func (e *editor) changeCPUs(ctx context.Context, changed spec.Values) error {
	set := func(field string, value int64, args api.Params) func(context.Context) error {
		return func(ctx context.Context) error {
			if value == 0 || e.live.Values.Int(field) == value {
				return nil
			}
			return e.setParams(ctx, field, args, func(vm backends.Object) bool { return vm.Values.Int(field) == value })
		}
	}
	m, cpus, most := machineOf(e.live), changed.Int("cpus"), changed.Int("maxCpus")
	if most == 0 {
		most = max(cpus, m.CPUs.Max)
	}
	setNumber, setLimit := set("cpus", cpus, api.Params{"CPUs": cpus}), set("maxCpus", most, m.maxCPUParams(most))
	if most < m.CPUs.Max {
		return inOrder(ctx, setNumber, setLimit)
	}
	return inOrder(ctx, setLimit, setNumber)
}

func (l memoryLimits) isFixed() bool {
	return l.Dynamic[0] == l.Dynamic[1] && l.Dynamic[1] == l.Static[1]
}

// liveRange is the memory that a running VM can be given. Fixed memory is not made dynamic to spare a restart.
func (l memoryLimits) liveRange() (least, most int64) {
	if l.isFixed() {
		return l.Static[1], l.Static[1]
	}
	return l.Static[0], l.Static[1]
}

// param names the parameter that sets a size: memory keeps fixed memory fixed, but cannot lower the static minimum.
func (l memoryLimits) param(size spec.Bytes) string {
	if l.isFixed() && int64(size) >= l.Static[0] {
		return "memory"
	}
	return "memoryMax"
}

func (e *editor) changeMemory(ctx context.Context, changed spec.Values) error {
	if !changed.Has("memory") {
		return nil
	}
	before, size := machineOf(e.live).Memory, changed.Size("memory")
	err := e.setParams(ctx, "memory", api.Params{before.param(size): size}, func(vm backends.Object) bool { return vm.Values.Size("memory") == size })
	if err != nil {
		return err
	}
	return e.keepMemoryFixed(ctx, before)
}

// keepMemoryFixed lowers the static maximum that memoryMax leaves behind.
func (e *editor) keepMemoryFixed(ctx context.Context, before memoryLimits) error {
	now := machineOf(e.live).Memory
	if !before.isFixed() || now.isFixed() {
		return nil
	}
	return e.setParams(ctx, "memory", api.Params{"memoryStaticMax": now.Dynamic[1]}, func(vm backends.Object) bool { return machineOf(vm).Memory.isFixed() })
}
