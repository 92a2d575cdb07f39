package xenorchestra_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/xenorchestra"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
	"github.com/invctl/invctl/spec"
)

const scan = "xo.getAllObjects"

// count is how many calls there were of a method since the last Reset.
func (l *lab) count(method string) (n int) {
	for _, call := range l.Calls() {
		if call.Method == method {
			n++
		}
	}
	return n
}

// atFirst runs work before the server takes the first call of a method.
func (l *lab) atFirst(method string, work func()) {
	once := sync.OnceFunc(work)
	l.Intercept(func(call tap.Call) tap.Fault {
		if call.Method == method {
			once()
		}
		return tap.None
	})
}

func TestScansToCreateVMs(t *testing.T) {
	t.Parallel()
	const fields = oneNIC + "cpus: 2, memory: 2GiB, cloudConfig: x, disks: [{slot: 1, size: 1GiB}]"
	for name, c := range map[string]struct {
		declared string
		scans    int
	}{
		"the plan, and the check of the VM":   {vm(fields), 2},
		"one more after a wait for its guest": {vm(fields, "waitFor: address"), 3},
		"one for each of twenty":              {fleet("cpus: 2"), 21},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.slowGuests()
			l.use(xenorchestra.NewWithPatience(time.Hour, time.Hour)) // a slow machine must not make a wait ask the server
			l.MustApply(l.files(c.declared), converge)
			equal(t, "scans", l.count(scan), c.scans)
			l.MustPlanEmpty(l.files(c.declared), converge)
		})
	}
}

func TestRequestsToFillAndEmptyAGroup(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		kind, field, list string
		writes            func(members int) int
	}{
		{"Group", "users", "group.getAll", func(members int) int { return members }},
		{"ResourceSet", "subjects", "resourceSet.getAll", func(int) int { return 1 }},
	} {
		for _, size := range []int{12, 120} {
			t.Run(fmt.Sprint(c.kind, size), func(t *testing.T) {
				t.Parallel()
				l := newLab(t)
				names := make([]string, size)
				for i := range names {
					names[i] = fmt.Sprint("user-", i)
					l.byHand("user.create", simulator.Params{"email": names[i], "password": "x"})
				}
				with := func(members []string) string {
					return document(c.kind, "staff", c.field+": ["+strings.Join(members, ", ")+"]", "ownership: {"+c.field+": exclusive}")
				}
				id := l.apply(with(nil))["staff"]
				for _, members := range [][]string{names, nil} {
					_, err := l.Apply(l.files(with(members)), converge, l.Reset)
					if c.kind == "Group" {
						equal(t, "lists of the users", l.count("user.getAll"), 0)
					}
					equal(t, "error, lists, writes and members", []any{err, l.count(c.list), len(l.Writes()), len(texts(l.Record(id)[c.field]))},
						[]any{nil, 2, c.writes(size), len(members)})
				}
			})
		}
	}
}

func TestAListThatWasAskedForEarlierIsNotShared(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	conn, err := connect(t, nil, l.env, nil)
	if err != nil {
		t.Fatal(err)
	}
	var readers sync.WaitGroup
	read := func() {
		if _, err := conn.Read(t.Context(), []backends.Selection{{Kind: "User", IDs: []string{l.AdminID}, NoContents: true}}); err != nil {
			t.Error(err)
		}
	}
	l.atFirst("user.getAll", func() {
		readers.Go(read)
		time.Sleep(20 * time.Millisecond) // for it to find this request under way; it passes too if it comes later
	})
	read()
	readers.Wait()
	equal(t, "requests", l.count("user.getAll"), 2)
}

func TestARunNeedsNoNotifications(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.impatient()
	l.MuteNotifications(true)
	id := l.apply(vm(oneNIC+"cpus: 2", "waitFor: address"))["web"]
	l.apply(vm(oneNIC+"cpus: 4, disks: [{slot: 1, size: 1GiB}]", "waitFor: address"))
	equal(t, "topology, boots, disks and guest", append(l.topology(id), l.Boots(id), len(l.disks(id)), serves(l.Record(id))), []any{4.0, 4.0, 4.0, "Running", 2, 2, true})
	l.MustApply(l.files(vm("")), deleting)
	equal(t, "VMs", l.Records("VM"), nil)
}

// unannounced makes a change of which no client is told.
func (l *lab) unannounced(change func()) {
	l.MuteNotifications(true)
	defer l.MuteNotifications(false)
	change()
}

func TestAMissedNotificationErasesNothing(t *testing.T) {
	t.Parallel()
	marks := simulator.Params{"tags": []string{"k8s:volumeId:" + volumeID}}
	prepare := func(t *testing.T) (l *lab, id, disk string) {
		l = newLab(t)
		l.SetTiming(simulator.Timing{})
		id = l.apply(vm("disks: [{slot: 1, size: 1GiB}]"))["web"]
		return l, id, l.disks(id)["1"]["id"].(string)
	}
	t.Run("before a delete", func(t *testing.T) {
		t.Parallel()
		l, id, _ := prepare(t)
		_, err := l.Apply(l.files(vm("")), deleting, func() { l.unannounced(func() { l.Snapshot(id) }) })
		wantError(t, err, "it has gained snapshot")
	})
	t.Run("during a delete", func(t *testing.T) {
		t.Parallel()
		l, id, disk := prepare(t)
		l.addVolume(id, "2", marks)
		l.atFirst("vbd.delete", func() { l.unannounced(func() { l.patch(disk, marks) }) })
		l.MustApply(l.files(vm("")), deleting)
		equal(t, "the VM is gone, and the new volume", []bool{l.Record(id) == nil, l.Record(disk) == nil}, []bool{true, false})
	})
	t.Run("during an update", func(t *testing.T) {
		t.Parallel()
		l, _, disk := prepare(t)
		l.atFirst("vm.set", func() { l.unannounced(func() { l.patch(disk, marks) }) })
		_, err := l.Apply(l.files(vm("description: new, disks: [{slot: 0}]", exclusiveDevices)), converge)
		wantError(t, err, "is managed by Kubernetes")
		equal[any](t, "the volume's size", l.Record(disk)["size"], gib)
	})
}

func TestAMissedNotificationIsNoSuccess(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.SetTiming(simulator.Timing{})
	declared := vm("disks: [{slot: 1, size: 1GiB, name: data}]")
	l.atFirst("vm.start", func() {
		disk := l.disks(l.Records("VM")[0]["id"].(string))["1"]["id"].(string)
		l.unannounced(func() { l.patch(disk, simulator.Params{"name_label": "renamed by hand"}) })
	})
	id := l.apply(declared)["web"]
	equal[any](t, "the disk's name", l.disks(id)["1"]["name_label"], "data")
}

func TestWhatALostSocketWasShownIsForgotten(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.SetTiming(simulator.Timing{})
	conn, err := connect(t, nil, l.env, nil)
	if err != nil {
		t.Fatal(err)
	}
	values := spec.Values{"name": "web", "pool": spec.Ref{ID: l.Lab.ID}, "template": spec.Ref{ID: l.Lab.Template}}
	id, err := conn.Do(t.Context(), backends.Call{Action: backends.Create, Live: backends.Object{Kind: "VirtualMachine"}, Values: values})
	if err != nil {
		t.Fatal(err)
	}
	runs := func() bool {
		statuses, err := conn.(backends.GuestReader).Guests(t.Context(), "VirtualMachine", []string{id})
		if err != nil {
			t.Fatal(err)
		}
		return statuses[id].Running
	}
	before := runs()
	l.DropSockets()
	calling("vm.stop")(l, id)
	equal(t, "it runs, before and after", []bool{before, runs()}, []bool{true, false})
}
