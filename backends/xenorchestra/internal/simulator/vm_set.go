package simulator

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// editor applies one call's settings. Each setter decides from the same view, which may be stale, and changes the live VM.
type editor struct {
	*world
	machine *vm
	view    vm
}

type setter func(e editor, value any) error

var setters = withAliases(map[string]setter{
	"nameLabel":          unlessEqual("name_label"),
	"nameDescription":    unlessEqual("name_description"),
	"notes":              unlessEqual("notes"),
	"startDelay":         unlessEqual("startDelay"),
	"tags":               editor.setTags,
	"highAvailability":   editor.setHighAvailability,
	"autoPoweron":        editor.setAutoPowerOn,
	"blockedOperations":  editor.setBlocked,
	"xenStoreData":       editor.setXenStore,
	"creation":           editor.setCreation,
	"hvmBootFirmware":    editor.setFirmware,
	"coresPerSocket":     editor.setCoresPerSocket,
	"affinityHost":       reference("affinityHost", typeHost),
	"suspendSr":          reference("suspendSr", typeSR),
	"CPUs":               counted(editor.setCPUs),
	"cpus":               counted(editor.setCPUs),
	"cpusMax":            counted(editor.setCPUsMax),
	"cpusStaticMax":      counted(editor.setCPUsMax),
	"memory":             counted(editor.setMemory),
	"_memory":            counted(editor.setFixedMemory),
	"memoryMin":          counted(editor.setMemoryMin),
	"memoryMax":          counted(editor.setMemoryMax),
	"memoryStaticMax":    counted(editor.setMemoryStaticMax),
	"secureBoot":         plain("secureBoot"),
	"viridian":           plain("viridian"),
	"virtualizationMode": plain("virtualizationMode"),
	"vga":                plain("vga"),
	"videoram":           plain("videoram"),
	"nicType":            plain("nicType"),
	"hasVendorDevice":    plain("hasVendorDevice"),
	"expNestedHvm":       editor.setOldNesting,
	"nestedVirt":         editor.setNesting,
	"cpuCap":             plain("cpuCap"),
	"cpuWeight":          plain("cpuWeight"),
	"cpuMask":            plain("cpuMask"),
})

// withAliases adds the snake_case spelling of each name, which xo-server takes too.
func withAliases(byName map[string]setter) map[string]setter {
	hump := regexp.MustCompile(`([a-z])([A-Z])`)
	for _, name := range sortedKeys(byName) {
		byName[strings.ToLower(hump.ReplaceAllString(name, "${1}_$2"))] = byName[name]
	}
	return byName
}

// vmOperations are what XAPI lets one block.
var vmOperations = strings.Fields(`assert_operation_valid awaiting_memory_live call_plugin changing_dynamic_range
	changing_memory_limits changing_memory_live changing_NVRAM changing_shadow_memory changing_shadow_memory_live
	changing_static_range changing_VCPUs changing_VCPUs_live checkpoint clean_reboot clean_shutdown clone copy
	create_template create_vtpm csvm data_source_op destroy export get_boot_record hard_reboot hard_shutdown import
	make_into_template metadata_export migrate_send pause pool_migrate power_state_reset provision query_services
	resume resume_on revert reverting send_sysrq send_trigger shutdown snapshot snapshot_with_quiesce start start_on
	suspend sysprep unpause update_allowed_operations`)

func (w *world) setVM(machine *vm, r request) error {
	var err error
	if r.has("resourceSet") {
		err = w.moveToSet(machine, r.text("resourceSet"))
	} else if r.flag("share") {
		err = w.share(machine)
	}
	if err != nil {
		return err
	}
	return w.applySettings(machine, *cached[*vm](w, machine.ID), r.args)
}

func (w *world) setAndRestart(machine *vm, r request) error {
	power := request{args: args{"force": r.flag("force")}}
	if err := w.stopVM(machine, power); err != nil {
		return err
	}
	w.barrier()
	return cmp.Or(w.setVM(machine, r), w.startVM(machine, power))
}

// applySettings runs every setter it knows, whether or not another fails, and rolls nothing back.
func (w *world) applySettings(machine *vm, view vm, settings args) (first error) {
	cpus, bytes := machine.CPUs.Number, machine.Memory.Dynamic[1]
	for _, name := range sortedKeys(settings) {
		if set := setters[name]; set != nil {
			first = cmp.Or(first, set(editor{w, machine, view}, settings[name]))
		}
	}
	w.charge(machine, usage{"cpus": machine.CPUs.Number - cpus, "memory": machine.Memory.Dynamic[1] - bytes})
	w.touch(machine)
	return first
}

func plain(field string) setter {
	return func(e editor, value any) error { return setField(e.machine, field, value) }
}

func unlessEqual(field string) setter {
	return func(e editor, value any) error {
		if reflect.DeepEqual(value, decode[dict](encode(e.view))[field]) {
			return nil
		}
		return setField(e.machine, field, value)
	}
}

func reference(field, objectType string) setter {
	return func(e editor, value any) error {
		if err := e.resolveAll(args{field: value}, lookups{field: {objectType}}); err != nil {
			return err
		}
		return setField(e.machine, field, value)
	}
}

func counted(set func(editor, int64) error) setter {
	return func(e editor, value any) error {
		count, err := parseQuantity(value)
		if err != nil {
			return err
		}
		if count <= 0 {
			return xapiError("INVALID_VALUE", fmt.Sprint(value))
		}
		return set(e, count)
	}
}

func (e editor) setTags(value any) error {
	if listOf(emptyOK).check("", value) != nil {
		return xapiError("FIELD_TYPE_ERROR", "tags")
	}
	e.machine.Tags = []string{}
	for _, tag := range itemsOf[string](value) {
		e.machine.Tags = including(e.machine.Tags, tag)
	}
	return nil
}

func (e editor) setHighAvailability(value any) error {
	if highAvailability.check("", value) != nil {
		return xapiError("INVALID_VALUE", "ha_restart_priority", fmt.Sprint(value))
	}
	wanted := *e.machine
	wanted.HighAvailability = as[string](value)
	if err := e.checkProtection(&wanted); err != nil && e.machine.PowerState != halted && !e.isProtected(e.machine) {
		return err
	}
	e.machine.HighAvailability = wanted.HighAvailability
	return nil
}

func truthy(value any) bool { return value != nil && value != false && value != "" && value != 0.0 }

func (e editor) setAutoPowerOn(value any) error {
	if e.machine.AutoPowerOn = truthy(value); e.machine.AutoPowerOn {
		home := edit[*pool](e.world, e.machine.Pool)
		home.AutoPowerOn, home.Other["auto_poweron"] = true, "true"
	}
	return nil
}

func (e editor) setBlocked(value any) error {
	changes := args(as[dict](value))
	for _, operation := range sortedKeys(changes) {
		if !slices.Contains(vmOperations, operation) {
			return xapiError("FIELD_TYPE_ERROR", "blocked_operations", operation)
		}
		if reason, isText := changes[operation].(string); isText {
			e.machine.Blocked[operation] = reason
		} else if truthy(changes[operation]) {
			e.machine.Blocked[operation] = "true"
		} else {
			delete(e.machine.Blocked, operation)
		}
	}
	return nil
}

func (e editor) setXenStore(value any) error {
	const prefix = "vm-data/"
	for key, content := range as[dict](value) {
		putOrDelete(e.machine.XenStoreData, prefix+strings.TrimPrefix(key, prefix), as[string](content))
	}
	return nil
}

func (e editor) setCreation(value any) error {
	merged := *cmp.Or(e.machine.Creation, &creation{})
	merged.User = valueOr(as[dict](value), "user", merged.User)
	e.machine.Creation = &merged
	return nil
}

func (e editor) setFirmware(value any) error {
	e.machine.Boot.Firmware = as[string](value)
	return nil
}

// Of the two switches for nested virtualisation, only that of the pool's version counts.

func (w *world) isNew(poolID string) bool { return find[*pool](w.live, poolID).Platform == newPlatform }

func (e editor) setOldNesting(value any) error {
	if e.machine.ExpNestedHVM = truthy(value); !e.isNew(e.machine.Pool) {
		e.machine.NestedVirt = truthy(value)
	}
	return nil
}

func (e editor) setNesting(value any) error {
	if e.isNew(e.machine.Pool) {
		e.machine.NestedVirt = truthy(value)
	}
	return nil
}

// setCoresPerSocket always loses a race that a released server (5.112 to 6.7.1) often does. It removes the value before
// it adds the new one, and another part of it, which sees a VM without one, then writes the CPU count.
func (e editor) setCoresPerSocket(any) error {
	e.machine.CoresPerSocket = e.machine.CPUs.Number
	return nil
}

// setCPUs stores the count for the next start whether or not the domain takes it, and compares only with that one.
func (e editor) setCPUs(count int64) error {
	if count == cmp.Or(e.machine.startupCPUs, e.view.CPUs.Number) {
		return nil
	}
	if count > e.view.CPUs.Max {
		if err := e.setCPUsMax(count); err != nil {
			return err
		}
	}
	if count > e.machine.CPUs.Max {
		return xapiError("INVALID_VALUE", "VCPUs_at_startup", fmt.Sprint(count))
	}
	if err := e.machine.checkLiveCPUs(); err != nil {
		e.machine.startupCPUs = count
		return err
	}
	e.machine.CPUs.Number, e.machine.startupCPUs = count, 0
	return nil
}

func (machine *vm) checkLiveCPUs() error {
	switch blocked := machine.checkBlocked("changing_VCPUs_live"); {
	case !machine.hasDomain():
		return nil
	case blocked != nil:
		return blocked
	case machine.noAgent:
		return &Error{codeLacksFeature, "VM lacks feature ", dict{"objectId": machine.ID}}
	case machine.refusesPlugs:
		return errHotPlug
	default:
		return nil
	}
}

func (e editor) setCPUsMax(count int64) error {
	if count == e.view.CPUs.Max {
		return nil
	}
	if count < e.view.CPUs.Number {
		if err := e.setCPUs(count); err != nil {
			return err
		}
	}
	if err := cmp.Or(e.machine.checkBlocked("changing_VCPUs"), e.machine.checkState(halted)); err != nil {
		return err
	}
	if count < e.machine.CPUs.Number {
		return xapiError("INVALID_VALUE", "VCPUs_max", fmt.Sprint(count))
	}
	e.machine.CPUs.Max = count
	return nil
}

// setLimits is XAPI's side of every memory change: the static range moves only on a halted VM.
func (e editor) setLimits(operation string, static, dynamic [2]int64) error {
	if err := e.machine.checkBlocked(operation); err != nil {
		return err
	}
	if static != e.machine.Memory.Static && e.machine.PowerState != halted {
		return badPowerState(e.machine, halted)
	}
	if !slices.IsSorted([]int64{static[0], dynamic[0], dynamic[1], static[1]}) {
		return xapiError("MEMORY_CONSTRAINT_VIOLATION_ORDER")
	}
	e.machine.Memory.Static, e.machine.Memory.Dynamic = static, dynamic
	return nil
}

func (e editor) setMemory(size int64) error {
	seen := e.view.Memory
	if seen.Dynamic != [2]int64{seen.Static[1], seen.Static[1]} {
		return e.setMemoryMax(size)
	}
	return e.setFixedMemory(size)
}

func (e editor) setFixedMemory(size int64) error {
	seen := e.view.Memory
	if size == seen.Dynamic[1] {
		return nil
	}
	return e.setLimits("changing_memory_limits", [2]int64{seen.Static[0], size}, [2]int64{size, size})
}

func (e editor) setMemoryMax(size int64) error {
	seen := e.view.Memory
	if size == seen.Dynamic[1] {
		return nil
	}
	dynamic := [2]int64{min(seen.Dynamic[0], size), size}
	if !e.view.hasDomain() {
		return e.setLimits("changing_memory_limits", [2]int64{min(seen.Static[0], size), max(seen.Static[1], size)}, dynamic)
	}
	if e.setLimits("changing_dynamic_range", e.machine.Memory.Static, dynamic) != nil {
		return errors.New("Cannot change memory on running VM") //nolint:staticcheck // the server's own words
	}
	return nil
}

func (e editor) setMemoryMin(size int64) error {
	if size == e.view.Memory.Dynamic[0] {
		return nil
	}
	if size > e.view.Memory.Dynamic[1] {
		if err := e.setMemoryMax(size); err != nil {
			return err
		}
	}
	return e.setLimits("changing_dynamic_range", e.machine.Memory.Static, [2]int64{size, e.machine.Memory.Dynamic[1]})
}

func (e editor) setMemoryStaticMax(size int64) error {
	if size == e.view.Memory.Static[1] {
		return nil
	}
	if size < e.view.Memory.Dynamic[1] {
		if err := e.setMemoryMax(size); err != nil {
			return err
		}
	}
	return e.setLimits("changing_static_range", [2]int64{e.machine.Memory.Static[0], size}, e.machine.Memory.Dynamic)
}
