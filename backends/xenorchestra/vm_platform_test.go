package xenorchestra_test

import (
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
	"github.com/invctl/invctl/engine"
)

func TestWhichSettingsRestart(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.apply(vm("cpus: 2, memory: 2GiB"))["web"]
	for _, c := range []struct {
		fields   string
		restarts int
	}{
		{"startDelay: 3, bootOrder: [disk]", 0},
		{"minMemory: 1GiB", 0},
		{"minMemory: 2GiB", 0},
		{"firmware: uefi", 1},
		{"secureBoot: true", 1},
		{"nestedVirtualization: true", 1},
		{"coresPerSocket: 1", 1},
		{"nestedVirtualization: false, coresPerSocket: 2", 1},
		{"cpus: 4, coresPerSocket: 2, memory: 3GiB, minMemory: 2GiB", 1},
	} {
		before := l.Boots(id)
		l.apply(vm(c.fields))
		equal(t, "restarts and power after "+c.fields, []any{l.Boots(id) - before, l.Record(id)["power_state"]}, []any{c.restarts, "Running"})
	}
}

func TestAnOlderPoolHasAnotherSwitchForNesting(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.patch(l.Lab.ID, simulator.Params{"platform_version": "3.2.1"})
	id := l.apply(vm("nestedVirtualization: true, minMemory: 512MiB"))["web"]
	equal[any](t, "the switch of a new VM", l.Record(id)["expNestedHvm"], true)
	l.apply(vm("nestedVirtualization: false"))
	equal[any](t, "the switch after a change", l.Record(id)["expNestedHvm"], false)
}

func TestNestingLowersAStaticMaximumThatWasLeftBehind(t *testing.T) {
	t.Parallel()
	const nested = "memory: 2GiB, minMemory: 2GiB, nestedVirtualization: true"
	for name, c := range map[string]struct {
		before, after string
		boots         int
	}{
		"with the memory":  {"", nested, 1},
		"after the memory": {"memory: 2GiB", nested, 1},
		"while halted":     {"powerState: halted", nested + ", powerState: halted", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			id := l.apply(vm("memory: 4GiB, minMemory: 2GiB"))["web"]
			l.apply(vm(c.before))
			l.apply(vm("blockedOperations: [changing_static_range]"))
			l.refuses("changing_static_range operation, which is blocked", converge, vm(c.after))
			boots := l.Boots(id)
			l.apply(vm(c.after+", blockedOperations: []", "ownership: {blockedOperations: exclusive}"))
			equal(t, "the static maximum and the restarts",
				[]any{l.Record(id)["memory"].(map[string]any)["static"].([]any)[1], l.Boots(id) - boots}, []any{2 * gib, c.boots})
		})
	}
}

func TestHardwareThatCannotStartIsRefusedInThePlan(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.apply(vm("cpus: 4, memory: 2GiB"))["web"]
	for fields, refusal := range map[string]string{
		"secureBoot: true":                                  "needs firmware uefi",
		"coresPerSocket: 3":                                 "must divide maxCpus",
		"cpus: 6, coresPerSocket: 4":                        "must divide maxCpus, which would be 6",
		"minMemory: 3GiB":                                   "must be at most memory",
		"minMemory: 256MiB":                                 "static minimum, which is 512MiB",
		"minMemory: 768MiB, nestedVirtualization: true":     "needs fixed memory",
		"nestedVirtualization: true, powerState: suspended": "cannot be suspended",
	} {
		l.refuses(refusal, converge, vm(fields))
		l.refuses(refusal, converge, newVM(fields))
	}
	blocking("changing_dynamic_range")(l, id)
	l.refuses("changing_dynamic_range operation, which is blocked", converge, vm("minMemory: 1GiB"))
	l.refuses("changing_dynamic_range operation, which is blocked", converge, vm("memory: 3GiB, minMemory: 2GiB"))
	l.plansWithWarning("its system has booted with bios so far", vm("firmware: uefi"))
	l.plansWithWarning("its template's system has booted with bios so far", newVM("firmware: uefi"))
}

func TestAnExportLeavesOutUsualHardware(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.AddISOs(l.Lab.ID, "ISOs", "a.iso")
	unusual := []string{"coresPerSocket: 1", "minMemory: 512MiB", "firmware: uefi", "secureBoot: true", "startDelay: 4", "iso: a.iso", "bootOrder: [disk]"}
	for _, fields := range []string{"", strings.Join(unusual, ", ")} {
		l.apply(vm("cpus: 2, " + fields))
		export := l.Export(engine.Query{}, engine.ExportOptions{})
		for _, field := range append(unusual, "nestedVirtualization: false") {
			name, _, _ := strings.Cut(field, " ")
			equal(t, "the export has "+name, strings.Contains(export, name), strings.Contains(fields, name))
		}
	}
}
