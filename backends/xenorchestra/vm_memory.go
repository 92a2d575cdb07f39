package xenorchestra

import (
	"context"
	"fmt"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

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

var minMemoryField = spec.Field{
	Name: "minMemory", Type: spec.Size, Follows: "memory",
	Doc:    "The least memory that a full host may leave it with. Less than memory makes its memory dynamic. If omitted, fixed memory stays fixed.",
	Effect: hotPlugEffect,
}

func checkMinMemory(vm spec.Values) error {
	if vm.Has("memory") && vm.Size("minMemory") > vm.Size("memory") {
		return &spec.FieldError{Field: "minMemory", Message: fmt.Sprintf(aboveMemory, vm.Size("memory"))}
	}
	return nil
}

const aboveMemory = "must be at most memory, which is %s"

// memoryLimits returns those that the VM will have.
func (c *vmCheck) memoryLimits() memoryLimits {
	size, least, most := c.outcome("memory").Size("memory"), c.origin.Size("minMemory"), c.origin.Size("liveMemoryMax")
	if c.origin.Bool("fixedMemory") {
		least = size
	}
	if c.origin.Bool("fixedMemory") || c.Live == nil && c.Want.Has("memory") {
		most = size
	}
	if least = min(least, size); c.Stated.Has("minMemory") {
		least = c.Stated.Size("minMemory")
	}
	return memoryLimits{
		Static:  [2]int64{int64(min(c.origin.Size("staticMemoryMin"), size)), int64(max(most, size))},
		Dynamic: [2]int64{int64(least), int64(size)},
	}
}

func (c *vmCheck) checkMemory() {
	switch limits := c.memoryLimits(); {
	case c.sets("memory") && limits.Dynamic[1] <= 0:
		c.add("memory", "must be more than 0")
	case limits.Dynamic[0] > limits.Dynamic[1]:
		c.add("minMemory", aboveMemory, spec.Bytes(limits.Dynamic[1]))
	case limits.Dynamic[0] < limits.Static[0]:
		c.add("minMemory", "must be at least the VM's static minimum, which is %s: Xen Orchestra cannot set that, but xe can", spec.Bytes(limits.Static[0]))
	}
}

func (l memoryLimits) isFixed() bool {
	return l.Dynamic[0] == l.Dynamic[1] && l.Dynamic[1] == l.Static[1]
}

// hasOnlyHeadroom reports whether only a higher static maximum keeps the memory from being fixed.
func (l memoryLimits) hasOnlyHeadroom() bool { return l.Dynamic[0] == l.Dynamic[1] && !l.isFixed() }

// liveMin is the least memory that a running VM can be given. Fixed memory is not made dynamic to spare a restart.
func (l memoryLimits) liveMin() int64 {
	if l.isFixed() {
		return l.Static[1]
	}
	return l.Static[0]
}

// param names the parameter that sets a size: memory keeps fixed memory fixed, but cannot lower the static minimum.
func (l memoryLimits) param(size spec.Bytes) string {
	if l.isFixed() && int64(size) >= l.Static[0] {
		return "memory"
	}
	return "memoryMax"
}

// createParam names the one parameter that gives a clone a size, and if it can that static maximum too. A guest boots
// believing that it has the static maximum, and crashes if it touches more than it was given.
// Two parameters would race, so lowerStaticMax finishes the job, unless the server boots the VM first.
func (l memoryLimits) createParam(size spec.Bytes, serverBoots bool) string {
	switch bytes := int64(size); {
	case l.param(size) == "memory", bytes >= l.Static[1]:
		return l.param(size)
	case bytes <= l.Dynamic[1]:
		return "memoryStaticMax" // it lowers the dynamic limits first
	case serverBoots:
		return "_memory" // it sets all but the static minimum
	default:
		return "memoryMax"
	}
}

func (e *editor) changeMemory(ctx context.Context, changed spec.Values) error {
	if !changed.Has("memory") {
		return nil
	}
	before, size := machineOf(e.live).Memory, changed.Size("memory")
	err := e.setParams(ctx, "memory", api.Params{before.param(size): size}, func(vm backends.Object) bool { return vm.Values.Size("memory") == size })
	if err != nil || !before.isFixed() {
		return err
	}
	return e.lowerStaticMax(ctx)
}

// setMinMemory comes after a change of memory, which can move the minimum along.
func (e *editor) setMinMemory(ctx context.Context, stated spec.Values) error {
	size := stated.Size("minMemory")
	holds := func(vm backends.Object) bool { return vm.Values.Size("minMemory") == size }
	if !stated.Has("minMemory") || holds(e.live) {
		return nil
	}
	return e.setParams(ctx, "minMemory", api.Params{"memoryMin": size}, holds)
}

// lowerStaticMax brings down the static maximum that memoryMax leaves behind.
func (e *editor) lowerStaticMax(ctx context.Context) error {
	size := machineOf(e.live).Memory.Dynamic[1]
	lowered := func(vm backends.Object) bool { return machineOf(vm).Memory.Static[1] == size }
	if lowered(e.live) {
		return nil
	}
	return e.setParams(ctx, "memory", api.Params{"memoryStaticMax": size}, lowered)
}
