package xenorchestra

import (
	"cmp"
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
	Doc: "Virtual CPUs. A running guest with drivers and the agent takes any number up to maxCpus; more needs a restart.",
	Effect: func(edit spec.Edit) (spec.Effect, error) {
		// Without the agent, the server shows the count for the next start, and so hides a hot-plug that has failed.
		if edit.Want.Int("cpus") > edit.Live.Int("maxCpus") || !edit.Live.Bool("guestAgent") {
			return hardwareEffect(edit, false)
		}
		return hotPlugEffect(edit)
	},
}

var maxCPUsField = spec.Field{
	Name: "maxCpus", Type: spec.Int, Follows: "cpus", Normalize: kit.Between(1, mostCPUs),
	Doc: "The most CPUs that it can be given while it runs; a change needs a restart. If omitted, it rises with cpus.",
	Effect: func(edit spec.Edit) (spec.Effect, error) {
		if cpus := edit.Want.Int("cpus"); edit.Want.Int("maxCpus") < cpus {
			return "", fmt.Errorf("is less than the VM's %d CPUs: lower cpus too", cpus)
		}
		return hardwareEffect(edit, false)
	},
}

var coresField = spec.Field{
	Name: "coresPerSocket", Type: spec.Int, Follows: "cpus", Normalize: kit.Between(1, mostCPUs), Effect: needsHalt,
	Doc: "How its CPUs are grouped. It must divide maxCpus. If omitted, it follows maxCpus as far as it has to, and one socket stays one.",
}

// cpuLimit returns the maxCpus that the VM will have.
func (c *vmCheck) cpuLimit() int64 {
	if c.Live == nil {
		return cmp.Or(c.Want.Int("maxCpus"), c.Want.Int("cpus"), c.origin.Int("maxCpus"))
	}
	return max(c.Want.Int("cpus"), c.Want.Int("maxCpus"))
}

func (c *vmCheck) checkCores() {
	if cores, most := c.Stated.Int("coresPerSocket"), c.cpuLimit(); cores > 0 && most%cores != 0 {
		c.add("coresPerSocket", "must divide maxCpus, which would be %d, or the VM cannot start: change one of them", most)
	}
}

func checkCPUs(declared spec.Values) error {
	if cpus, most := declared.Int("cpus"), declared.Int("maxCpus"); most > 0 && cpus > most {
		return &spec.FieldError{Field: "maxCpus", Message: fmt.Sprintf("must be at least cpus, which is %d", cpus)}
	}
	return nil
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

func (m *machine) fillsSockets(most int64) bool {
	return m.CoresPerSocket <= 0 || most%m.CoresPerSocket == 0
}

// cpuParams are those of vm.create for a clone of the template. setCores follows them, unless the server boots the VM first.
func (m *machine) cpuParams(vm spec.Values) api.Params {
	most := cmp.Or(vm.Int("maxCpus"), vm.Int("cpus"))
	if most == 0 {
		return nil
	}
	// Under their other names, CPUs and cpusMax, neither setter sees the other's value, and they race.
	cpus := cmp.Or(vm.Int("cpus"), min(m.CPUs.Number, most))
	args := api.Params{"cpus": cpus, "cpusStaticMax": most}
	// The race that setCores describes ends here with either CPU count. If one would stop the boot, the template's cores are safer.
	harmless := most%cpus == 0 && most%max(m.CPUs.Number, 1) == 0
	if cores := m.coresFor(most); removesDrive(vm) && cores != m.CoresPerSocket && (harmless || !m.fillsSockets(most)) {
		args["coresPerSocket"] = cores
	}
	return args
}

// changeCPUs sends the limit and the number one after the other, as the server would race them.
func (e *editor) changeCPUs(ctx context.Context, changed, stated spec.Values) error {
	m := machineOf(e.live)
	cpus := cmp.Or(changed.Int("cpus"), m.CPUs.Number)
	most := cmp.Or(changed.Int("maxCpus"), max(cpus, m.CPUs.Max))
	if most == m.CPUs.Max && powerOf(e.live.Values) == running {
		return e.hotPlugCPUs(ctx, cpus)
	}
	if most == m.CPUs.Max {
		return e.setCores(ctx, cmp.Or(changed.Int("coresPerSocket"), m.CoresPerSocket), cpus)
	}
	cores := cmp.Or(stated.Int("coresPerSocket"), m.coresFor(most))
	return inOrder(ctx,
		func(ctx context.Context) error { return e.setCPUs(ctx, min(m.CPUs.Number, most)) },
		func(ctx context.Context) error { return e.setCount(ctx, "maxCpus", "cpusMax", most) },
		func(ctx context.Context) error { return e.setCores(ctx, cores, cpus) },
	)
}

// hotPlugCPUs changes the CPUs of a running VM.
//
// The server stores the count for the next start even if the guest does not take it, and from then on skips
// a request for that count as done. So the old count is stored again after a failure, and after such a skip.
func (e *editor) hotPlugCPUs(ctx context.Context, cpus int64) error {
	old := api.Params{"id": e.live.ID, "CPUs": machineOf(e.live).CPUs.Number}
	letCacheFollow := func() { _ = kit.Sleep(ctx, e.patience.cache/10) } // the stored count is in no read
	err := e.setCPUs(ctx, cpus)
	if isNotShown(err) {
		_ = e.api.Write(ctx, "vm.set", old, nil) // it is stored even if the guest refuses this one too
		letCacheFollow()
		err = e.setCPUs(ctx, cpus)
	}
	if err != nil && !kit.IsTransient(err) {
		letCacheFollow()
		_ = e.api.Write(ctx, "vm.set", old, nil)
	}
	return err
}

// setCores gives a halted VM its cores per socket, and then its CPUs.
//
// A server from 5.112 to 6.7.1 removes the old value before it adds the new one. Another part of it may see the VM
// in between, and write the CPU count over the new value: with 4 CPUs of at most 6, the VM can no longer start.
// So the count is made equal to the cores first, and then it does not matter which write is the last.
func (e *editor) setCores(ctx context.Context, cores, cpus int64) error {
	holds := func(vm backends.Object) bool { return machineOf(vm).CoresPerSocket == cores }
	if holds(e.live) {
		return e.setCPUs(ctx, cpus)
	}
	if err := e.setCPUs(ctx, cores); err != nil {
		return err
	}
	err := e.setParams(ctx, "the cores per socket", api.Params{"coresPerSocket": cores}, holds)
	return cmp.Or(err, e.setCPUs(ctx, cpus))
}

// mendSockets lets a halted VM start whose CPUs fill no whole sockets, as after that race or an interrupted change.
func (e *editor) mendSockets(ctx context.Context) error {
	m := machineOf(e.live)
	if powerOf(e.live.Values) != halted || m.fillsSockets(m.CPUs.Max) {
		return nil
	}
	return e.setCores(ctx, m.coresFor(m.CPUs.Max), m.CPUs.Number)
}

func (e *editor) setCPUs(ctx context.Context, cpus int64) error {
	return e.setCount(ctx, "cpus", "CPUs", cpus)
}

func (e *editor) setCount(ctx context.Context, field, param string, count int64) error {
	holds := func(vm backends.Object) bool { return vm.Values.Int(field) == count }
	if holds(e.live) {
		return nil
	}
	return e.setParams(ctx, field, api.Params{param: count}, holds)
}
