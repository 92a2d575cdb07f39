package xenorchestra

import (
	"context"
	"fmt"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

const (
	bios = "bios"
	uefi = "uefi"
)

// The pool takes these while a VM runs, and ignores them until its next start.
var (
	firmwareField = bind("boot.firmware", spec.Field{Name: "firmware", Enum: []string{bios, uefi}, Effect: needsHalt,
		Doc: "What it boots with. A system that was installed with one seldom boots with the other."}).sentAs("hvmBootFirmware").orElse(bios, bios)
	secureBootField = bind("secureBoot", spec.Field{Name: "secureBoot", Type: spec.Bool, Effect: needsHalt,
		Doc: "Whether its firmware checks what it boots. It needs uefi, and the pool's certificates."})
	nestedField = custom(spec.Field{Name: "nestedVirtualization", Type: spec.Bool, Effect: needsHalt,
		Doc: "Whether its guest can run VMs of its own. It then cannot be suspended, and from XCP-ng 8.3 on it needs fixed memory."})
)

func needsHalt(edit spec.Edit) (spec.Effect, error) { return hardwareEffect(edit, false) }

// hasNewNesting reports whether a pool is of XCP-ng 8.3 or later, where nested virtualisation has another switch and other rules.
func hasNewNesting(platformVersion string) bool {
	var major, minor int
	_, _ = fmt.Sscanf(platformVersion, "%d.%d", &major, &minor) // the server counts a malformed one as old too
	return major > 3 || major == 3 && minor >= 4
}

const newNestingParam = "nestedVirt"

func (v *view) nestingParam(poolID string) string {
	for _, pool := range v.pools {
		if pool.ID == poolID && hasNewNesting(pool.PlatformVersion) {
			return newNestingParam
		}
	}
	return "expNestedHvm"
}

// switchNesting acts if the change is to that value. Nesting goes off before the memory changes and on after it,
// so that the VM can be started again wherever an update fails.
func (e *editor) switchNesting(ctx context.Context, changed spec.Values, nested bool) error {
	if changed[nestedField.Name] != nested {
		return nil
	}
	return e.setParams(ctx, nestedField.Name, api.Params{machineOf(e.live).nestingParam: nested}, func(vm backends.Object) bool {
		return machineOf(vm).Nested == nested
	})
}

// pinMemory lowers the static maximum of a halted VM whose memory is otherwise fixed. The pool starts a nested VM only
// if all three limits agree, and no field states this one.
func (e *editor) pinMemory(ctx context.Context, nested bool) error {
	m := machineOf(e.live)
	if !nested || m.nestingParam != newNestingParam || powerOf(e.live.Values) != halted || !m.Memory.hasOnlyHeadroom() {
		return nil
	}
	return e.lowerStaticMax(ctx)
}

// needsPinnedMemory reports whether an update of a nested VM starts it, or touches its nesting or its memory.
func needsPinnedMemory(call backends.Call) bool {
	return call.Want.Bool(nestedField.Name) &&
		(powerOf(call.Want) != halted || slices.ContainsFunc([]string{nestedField.Name, "memory", "minMemory"}, call.Values.Has))
}

// outcome returns the fields that hold a setting once the plan has run: a new VM takes what it omits from its template.
func (c *vmCheck) outcome(field string) spec.Values {
	if c.Want.Has(field) {
		return c.Want
	}
	return c.origin
}

// sets reports whether the plan writes any of the fields.
func (c *vmCheck) sets(fields ...string) bool {
	for _, field := range fields {
		if c.Changes(field) && c.Want.Has(field) {
			return true
		}
	}
	return false
}

func (c *vmCheck) checkPlatform() {
	firmware, nested := c.outcome("firmware").Text("firmware"), c.outcome(nestedField.Name).Bool(nestedField.Name)
	if c.sets("firmware", "secureBoot") && firmware != uefi && c.outcome("secureBoot").Bool("secureBoot") {
		c.add("secureBoot", "needs firmware uefi, without which nothing is checked: state that, or secureBoot: false")
	}
	if c.sets("firmware") && firmware == uefi && c.origin.Bool("paravirtual") {
		c.add("firmware", "a paravirtual VM has no firmware: remove this field")
	}
	if nested && c.to == suspended && (c.from != suspended || c.halts) {
		c.add("powerState", "the VM uses nested virtualisation, and cannot be suspended")
	}
	if nested && hasNewNesting(c.pool.Text("platformVersion")) && (c.starts() || c.sets("memory", "minMemory") && c.hotPlugs()) {
		c.checkFixedMemory()
	}
}

func (c *vmCheck) checkFixedMemory() {
	const dynamic = "needs fixed memory, and the VM's would be dynamic: "
	switch limits := c.memoryLimits(); {
	case limits.isFixed(), c.pinsMemory():
	case c.hotPlugs():
		c.add(nestedField.Name, dynamic+"set both memory and minMemory to its static maximum, which is %s", spec.Bytes(limits.Static[1]))
	case c.Live == nil && removesDrive(c.Want):
		c.add(nestedField.Name, dynamic+"remove %s, and set both memory and minMemory to %s", destroyDriveField, spec.Bytes(limits.Dynamic[1]))
	default:
		c.add(nestedField.Name, dynamic+"set both memory and minMemory to %s", spec.Bytes(limits.Dynamic[1]))
	}
}

// pinsMemory reports whether pinMemory will write.
func (c *vmCheck) pinsMemory() bool {
	return c.outcome(nestedField.Name).Bool(nestedField.Name) && hasNewNesting(c.pool.Text("platformVersion")) && c.memoryLimits().hasOnlyHeadroom() &&
		!c.hotPlugs() && (c.starts() || c.sets(nestedField.Name, "memory", "minMemory")) && (c.Live != nil || !removesDrive(c.Want))
}

// warnOfFirmware is for a change that the pool accepts, and that a guest seldom survives.
func warnOfFirmware(p spec.Proposal) []spec.FieldError {
	origin, system := p.Live, "its system"
	if p.Live == nil {
		origin, system = p.Read(p.Want.Ref("template")), "its template's system"
	}
	var found findings
	if before := origin.Text("firmware"); p.Want.Has("firmware") && p.Want.Text("firmware") != before && len(origin.Records("disks")) > 0 {
		found.add("firmware", "%s has booted with %s so far, and may not boot with %s", system, before, p.Want.Text("firmware"))
	}
	return found
}
