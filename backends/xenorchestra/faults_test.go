package xenorchestra_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/xenorchestra"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
	"github.com/invctl/invctl/spec"
)

// failAt gives a fault to the write with that number, counting from 0.
func (l *lab) failAt(n int, fault tap.Fault) {
	var seen atomic.Int64
	l.Intercept(func(call tap.Call) tap.Fault {
		if call.Write && seen.Add(1) == int64(n+1) {
			return fault
		}
		return tap.None
	})
}

// Case 68. The document states neither the power state nor the CPUs, and no field shows some of the steps.
func TestAPassingFaultAtAnyWriteOfARestartCostsNothing(t *testing.T) {
	t.Parallel()
	changed := vm(`maxCpus: 6, memory: 256MiB, nics: [{slot: 2, mac: "02:00:00:00:00:09"}]`)
	prepare := func(t *testing.T) (*lab, string) {
		l := newLab(t)
		l.impatient()
		id := l.apply(vm("cpus: 2, maxCpus: 4, nics: [{slot: 2, network: Trunk}]"))["web"]
		l.patch(l.nics(id)["2"]["id"].(string), simulator.Params{"rateLimit": 500})
		l.Reset()
		return l, id
	}
	clean, _ := prepare(t)
	clean.apply(changed)
	for n, method := range clean.methods() {
		for _, fault := range []tap.Fault{tap.Busy, tap.BadGateway, tap.BusyAfter} {
			t.Run(method+" "+fault.String(), func(t *testing.T) {
				t.Parallel()
				l, id := prepare(t)
				l.failAt(n, fault)
				l.apply(changed)
				equal(t, "topology", l.topology(id), []any{2.0, 6.0, 6.0, "Running"})
				equal(t, "boots, static memory, rate limit and markers",
					[]any{l.Boots(id), l.Record(id)["memory"].(simulator.Record)["static"], l.nics(id)["2"]["rateLimit"], len(l.markers(id))},
					[]any{2, []any{gib / 4, gib / 4}, 500.0, 1})
			})
		}
	}
}

// Case 68.
func TestAFailedChangeToAPausedVMDoesNotLeaveTheVMOff(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.apply(vm(""))["web"]
	calling("vm.pause")(l, id)
	l.failOnce("vm.set", tap.Refuse)
	_, err := l.Apply(l.files(vm("memory: 3GiB, powerState: running")), converge)
	wantError(t, err, "INTERNAL_ERROR")
	equal[any](t, "state", l.Record(id)["power_state"], "Running")
}

// Case 68. A suspended VM could not be given the change later.
func TestAFailedChangeDoesNotSuspendTheVM(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.apply(vm(""))["web"]
	l.failOnce("vm.set", tap.Refuse)
	changed := vm("maxCpus: 6, powerState: suspended")
	_, err := l.Apply(l.files(changed), converge)
	wantError(t, err, "INTERNAL_ERROR")
	equal(t, "topology after the failure", l.topology(id), []any{1.0, 1.0, 1.0, "Running"})
	l.apply(changed)
	equal(t, "topology", l.topology(id), []any{1.0, 6.0, 6.0, "Suspended"})
}

// Case 68. A removal is planned while the disk is plugged in, and sent again when it no longer is.
func TestARestartThatLosesADiskOutlastsABusyPool(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.impatient()
	id := l.apply(vm("disks: [{slot: 1, size: 1GiB}]"))["web"]
	var turnedAway atomic.Int64
	l.Intercept(func(call tap.Call) tap.Fault {
		if call.Method == "vdi.delete" && turnedAway.Add(1) <= 3 { // more often than the backend tries by itself
			return tap.Busy
		}
		return tap.None
	})
	l.apply(vm("memory: 2GiB, disks: [{slot: 0}]", exclusiveDevices))
	equal(t, "state, boots and disks", []any{l.Record(id)["power_state"], l.Boots(id), len(l.disks(id))}, []any{"Running", 2, 1})
}

// Case 68. To set the cores per socket, the VM is given another CPU count for a moment.
func TestAKilledRunOwesTheCPUCountThatItBorrowed(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.apply(vm("cpus: 2, maxCpus: 4"))["web"]
	reached := make(chan struct{})
	l.Intercept(func(call tap.Call) tap.Fault {
		if call.Detail == "coresPerSocket" {
			close(reached)
			return tap.Hang
		}
		return tap.None
	})
	cli := clitest.New(t, l.env)
	process, wait := cli.Start("apply", "--yes", "--allow-restart", "*", "-f", cli.File(inventory+vm("maxCpus: 6")))
	ended := make(chan clitest.Result)
	go func() { ended <- wait() }()
	select {
	case result := <-ended:
		t.Fatalf("the cores per socket were not set: %+v", result)
	case <-reached:
		_ = process.Kill() // the topology shows whether it was
		<-ended
	}
	l.Intercept(nil)
	equal(t, "topology after the kill", l.topology(id), []any{6.0, 6.0, 4.0, "Halted"})

	l.plansWithWarning("left cpus 6 where it was 2", vm("maxCpus: 6"))
	l.apply(vm("maxCpus: 6"))
	equal(t, "topology", l.topology(id), []any{2.0, 6.0, 3.0, "Running"})
}

// Case 69.
func TestACreateWhoseBootFailedEndsRunning(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.patch(l.Lab.Hosts[0], simulator.Params{"enabled": false})
	for range 2 {
		_, err := l.Apply(l.files(vm("")), converge)
		wantError(t, err, "no hosts available")
	}
	l.patch(l.Lab.Hosts[0], simulator.Params{"enabled": true})
	id := l.apply(vm(""))["web"]
	equal(t, "VMs and state", []any{len(l.Records("VM")), l.Record(id)["power_state"]}, []any{1, "Running"})
}

// Case 70.
func TestAFailedCPUHotPlugStaysInThePlan(t *testing.T) {
	t.Parallel()
	prepare := func(t *testing.T) (*lab, string) {
		l := newLab(t)
		l.impatient()
		return l, l.apply(vm("cpus: 2, maxCpus: 4"))["web"]
	}
	t.Run("it fails each time with the reason, and leaves the next start alone", func(t *testing.T) {
		t.Parallel()
		l, id := prepare(t)
		l.RefuseHotPlugs(id, true)
		for range 2 {
			_, err := l.Apply(l.files(vm("cpus: 4")), converge)
			wantError(t, err, "the domain did not take the change")
		}
		calling("vm.restart")(l, id)
		equal(t, "topology", l.topology(id), []any{2.0, 4.0, 4.0, "Running"})
	})
	t.Run("the server has stored the count already", func(t *testing.T) {
		t.Parallel()
		l, id := prepare(t)
		l.RefuseHotPlugs(id, true)
		_, err := l.Call("vm.set", simulator.Params{"id": id, "CPUs": 4})
		wantError(t, err, "did not take")
		l.RefuseHotPlugs(id, false)
		l.apply(vm("cpus: 4"))
		equal(t, "topology and boots", append(l.topology(id), l.Boots(id)), []any{4.0, 4.0, 4.0, "Running", 1})
	})
	t.Run("without the agent it is a restart", func(t *testing.T) {
		t.Parallel()
		l, id := prepare(t)
		l.RemoveAgent(id)
		equal(t, "effect", l.MustPlan(l.files(vm("cpus: 4")), converge).Operations[0].Effect, spec.Restart)
		l.apply(vm("cpus: 4"))
		equal(t, "topology and boots", append(l.topology(id), l.Boots(id)), []any{4.0, 4.0, 4.0, "Running", 2})
	})
}

// Cases 70 and 78.
func TestADeviceThatTheGuestLacksIsNamedUntilItHasIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fields, method string
		fault          tap.Fault
		reason         string
	}{
		"a disk":            {"disks: [{slot: 1, size: 1GiB}]", "", tap.None, "the guest did not take it"},
		"a NIC":             {"nics: [{slot: 1, network: Trunk}]", "", tap.None, "the domain did not take the change"},
		"a NIC, reply lost": {"nics: [{slot: 1, network: Trunk}]", "vm.createInterface", tap.LoseReply, "the guest did not take it"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.impatient()
			id := l.apply(vm(""))["web"]
			l.RefuseHotPlugs(id, true)
			l.failOnce(c.method, c.fault)
			_, err := l.Apply(l.files(vm(c.fields)), converge)
			wantError(t, err, c.reason)
			declared := vm(c.fields, "ownership: {disks: shared}")
			equal(t, "operations", len(l.plansWithWarning("in slot 1 is not plugged into the running guest", declared).Operations), 0)
			calling("vm.restart")(l, id)
			l.isQuiet(declared)
		})
	}
}

// Case 71.
func TestACreateThatIsTurnedAwayAfterItWasDoneMakesOneObject(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"vm.create", "network.create", "user.create", "group.create", "resourceSet.create", "cloudConfig.create", "acl.add"} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.Options.Parallelism = 1 // the fault closes the socket, under every call that is on it
			l.failOnce(method, tap.BusyAfter)
			l.apply(everyKind...)
			equal(t, "creates", l.methods(method), []string{method})
			equal[any](t, "state", l.Records("VM")[0]["power_state"], "Running")
		})
	}
}

// Case 71.
func TestAVMWhoseCreateLostItsReplyIsNotStartedHalfMade(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.SetTiming(simulator.Timing{Cache: simulator.Manual}) // the VM shows, and its cloud-init drive does not yet
	var reads atomic.Int64
	const readsUntilWhole = 24
	l.Intercept(func(call tap.Call) tap.Fault {
		switch {
		case call.Method == "vm.create":
			reads.Store(0)
			return tap.LoseReply
		case call.Write && reads.Load() < readsUntilWhole:
			t.Errorf("%s was sent to a VM that is half made", call.Method)
			return tap.Refuse
		case !call.Write && reads.Add(1) == readsUntilWhole:
			l.SetTiming(simulator.Timing{})
			l.SyncCache()
		}
		return tap.None
	})
	id := l.apply(vm("cpus: 4, cloudConfig: x, nics: [{slot: 0, network: Trunk}]"))["web"]
	equal(t, "topology", l.topology(id), []any{4.0, 4.0, 4.0, "Running"})
}

// Case 72.
func TestARequestThatIsNeverAnsweredEndsThePlan(t *testing.T) {
	t.Parallel()
	for method, want := range map[string]string{
		simulator.Handshake: "does not answer", "session.signIn": "--request-timeout", "server.getAll": "--request-timeout", "xo.getAllObjects": "--request-timeout",
	} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.Intercept(func(call tap.Call) tap.Fault {
				if call.Method == method {
					<-t.Context().Done() // the socket still answers pings
				}
				return tap.None
			})
			cli := clitest.New(t, l.env)
			cli.Refuses(want, "plan", "--request-timeout", "500ms", "-f", cli.File(vm("")))
		})
	}
}

// Case 72.
func TestALongCallIsAwaitedWhileTheServerShowsLife(t *testing.T) {
	t.Parallel()
	const timeout = time.Second
	create := func(t *testing.T, l *lab) error {
		site := backends.Site{Getenv: func(name string) string { return l.env[name] }, Log: func(backends.Request) {}, RequestTimeout: timeout}
		conn, err := xenorchestra.New().Connect(t.Context(), site)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = conn.Close(t.Context()) }()
		values := spec.Values{"name": "web", "pool": spec.Ref{ID: l.Lab.ID}, "template": spec.Ref{ID: l.Lab.Template}}
		_, err = conn.Do(t.Context(), backends.Call{Action: backends.Create, Live: backends.Object{Kind: "VirtualMachine"}, Values: values})
		if _, unread := conn.Read(t.Context(), []backends.Selection{{Kind: "Pool"}}); unread != nil {
			t.Errorf("the next read: %v", unread)
		}
		return err
	}
	t.Run("it outlasts the request timeout", func(t *testing.T) {
		t.Parallel()
		l := newLab(t)
		l.Intercept(func(call tap.Call) tap.Fault {
			for before := l.Pings(); call.Method == "vm.create" && l.Pings() < before+6 && t.Context().Err() == nil; { // there are four to a timeout
				time.Sleep(10 * time.Millisecond)
			}
			return tap.None
		})
		equal(t, "error", create(t, l), nil)
	})
	t.Run("the socket falls silent", func(t *testing.T) {
		t.Parallel()
		l := newLab(t)
		l.failOnce("vm.create", tap.Hang)
		wantError(t, create(t, l), "no answer within 1s")
	})
	t.Run("--timeout ends it", func(t *testing.T) {
		t.Parallel()
		l := newLab(t)
		l.Intercept(func(call tap.Call) tap.Fault {
			if call.Method == "vm.create" {
				<-t.Context().Done()
			}
			return tap.None
		})
		l.Options.Timeout = 200 * time.Millisecond
		_, err := l.Apply(l.files(vm("")), converge)
		wantError(t, err, "--timeout")
	})
}
