package xenorchestra_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/xenorchestra"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
	"github.com/invctl/invctl/engine"
)

const oneNIC = "nics: [{slot: 0, network: Management}], "

// slowGuests has a boot outlast several calls, so that a run that does not wait is seen.
func (l *lab) slowGuests() {
	l.SetTiming(simulator.Timing{Cache: 3 * time.Millisecond, Drivers: 10 * time.Millisecond, Agent: 60 * time.Millisecond, DriveRemoval: simulator.Manual})
}

func fleet(fields string) string {
	return document("VirtualMachine", `"web-${each}"`, "pool: lab, template: Ubuntu 24.04, "+oneNIC+fields, "forEach: 1..20")
}

func serves(vm simulator.Record) bool {
	return vm["power_state"] == "Running" && vm["managementAgentDetected"] == true
}

// watchOutages looks at the server before each start, when the most VMs are down. It returns the highest count.
func (l *lab) watchOutages() func() int {
	var mu sync.Mutex
	most := 0
	l.Intercept(func(call tap.Call) tap.Fault {
		if call.Method == "vm.start" {
			mu.Lock()
			defer mu.Unlock()
			most = max(most, len(slices.DeleteFunc(l.Records("VM"), serves)))
		}
		return tap.None
	})
	return func() int {
		mu.Lock()
		defer mu.Unlock()
		return most
	}
}

func (l *lab) guests(ids ...string) (map[string]backends.GuestStatus, error) {
	l.t.Helper()
	conn, err := xenorchestra.New().Connect(l.t.Context(), backends.Site{Getenv: func(name string) string { return l.env[name] }, Log: func(backends.Request) {}})
	if err != nil {
		l.t.Fatal(err)
	}
	defer func() { _ = conn.Close(l.t.Context()) }()
	l.Reset()
	return conn.(backends.GuestReader).Guests(l.t.Context(), "VirtualMachine", ids)
}

func TestRestartsKeepToTheCount(t *testing.T) {
	t.Parallel()
	for _, most := range []int{1, 3} {
		t.Run(fmt.Sprint(most), func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.apply(fleet("memory: 1GiB"))
			l.slowGuests()
			mostDown := l.watchOutages()
			l.MustApply(l.files(fleet("memory: 2GiB")), engine.Options{MaxUnavailable: most})
			if down := mostDown(); down > most || down < min(most, 2) {
				t.Errorf("%d VMs were down at once, with %d allowed", down, most)
			}
			for _, record := range l.Records("VM") {
				got := []any{serves(record), l.Boots(record["id"].(string)), record["memory"].(simulator.Record)["dynamic"]}
				equal(t, "serving, boots and memory", got, []any{true, 2, []any{2 * gib, 2 * gib}})
			}
		})
	}
}

func TestRestartsStopAtAGuestThatDoesNotReturn(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	ids := l.apply(fleet("memory: 1GiB"))
	var stops []string
	l.Intercept(func(call tap.Call) tap.Fault {
		if call.Method == "vm.stop" {
			stops = append(stops, call.Target)
			l.HangBoots(call.Target, len(stops) == 3)
		}
		return tap.None
	})
	cli := clitest.New(t, l.env)
	stderr := cli.Refuses("tools are not running, no address", "apply", "--yes", "--allow-restart", "*", "--timeout", "10s", "-f", cli.File(inventory+fleet("memory: 2GiB")))

	equal(t, "stops", len(l.methods("vm.stop")), 3)
	down := slices.DeleteFunc(l.Records("VM"), serves)
	if len(down) != 1 || ids[down[0]["name_label"].(string)] != down[0]["id"] || !strings.Contains(stderr, fmt.Sprint(down[0]["name_label"], ": waited")) {
		t.Errorf("the VMs that are down are %v, and the error is:\n%s", down, stderr)
	}
}

func TestACreateWaitsInEachForm(t *testing.T) {
	t.Parallel()
	hangs := func(l *lab) { l.HangBoots(l.Lab.Template, true) }
	getsNoLease := func(l *lab) { l.WithholdLeases(l.Lab.Template) }
	for name, c := range map[string]struct {
		waitFor, fields string
		arrange         func(*lab)
		failure         string
	}{
		"the guest":                   {waitFor: "guest", arrange: getsNoLease},
		"an address":                  {waitFor: "address"},
		"a network":                   {waitFor: "{address: 192.0.2.0/24}", fields: withAddress("192.0.2.10")},
		"a port":                      {waitFor: "{port: 22}"},
		"drivers alone":               {waitFor: "guest", arrange: hangs, failure: "tools are not running, no address"},
		"a link-local address":        {waitFor: "address", arrange: getsNoLease, failure: "tools are running, no address"},
		"another network":             {waitFor: "{address: 192.0.2.0/24}", failure: "tools are running, at 198.18.0.1"},
		"a port of a guest that hung": {waitFor: "{port: 22}", arrange: hangs, failure: "xe-guest-utilities"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.slowGuests()
			if c.arrange != nil {
				c.arrange(l)
			}
			cli := clitest.New(t, l.env)
			args := []string{"apply", "--yes", "-f", cli.File(inventory + vm(oneNIC+c.fields, "waitFor: "+c.waitFor))}
			if c.failure != "" {
				cli.Refuses(c.failure, append(args, "--timeout", "10s")...)
				return
			}
			l.Intercept(func(call tap.Call) tap.Fault {
				if call.Method == "vm.start" { // from here, the guest boots only as fast as it is asked about
					l.SetTiming(simulator.Timing{Agent: simulator.Manual})
					l.Reset()
				} else if len(l.Calls()) > 8 && len(l.Writes()) == 0 {
					l.StartAgents()
				}
				return tap.None
			})
			cli.Must(args...)
			equal(t, "serving when the run ends", serves(l.Records("VM")[0]), true)
		})
	}
}

func TestAReplacedVMComesBackIfItsSuccessorHangs(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	declared := vm(dataDisk + fixedAddresses["a static address"])
	old := l.apply(declared)["web"]
	markers, disks, nics := l.markers(old), l.disks(old), l.nics(old)
	l.HangBoots(l.Lab.Template, true)
	most := l.watchRunning(noFault)
	l.Options.Timeout = 10 * time.Second
	_, err := l.Apply(l.files(declared), replacing("VirtualMachine", "web"))
	wantError(t, err, "tools are not running, no address")

	record := l.Record(old)
	equal(t, "VMs, and the most that ran", []int64{int64(len(l.Records("VM"))), most.Load()}, []int64{1, 1})
	equal(t, "name, serving and address", []any{record["name_label"], serves(record), record["mainIpAddress"]}, []any{"web", true, "192.0.2.10"})
	equal(t, "marker, disks and NICs", []any{l.markers(old), l.disks(old), l.nics(old)}, []any{markers, disks, nics})
	l.MustPlanEmpty(l.files(declared), prune)
}

func TestAReplacedVMCanBeKept(t *testing.T) {
	t.Parallel()
	for name, fields := range map[string]string{"DHCP": oneNIC, "a static address": fixedAddresses["a static address"]} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			declared := vm(dataDisk + fields)
			old := l.apply(declared)["web"]
			l.slowGuests()
			options := replacing("VirtualMachine", "web")
			options.KeepReplaced = true
			l.MustApply(l.files(declared), options)

			kept, serving := l.Record(old), slices.DeleteFunc(l.Records("VM"), func(vm simulator.Record) bool { return !serves(vm) })
			equal(t, "the old VM", []any{kept["name_label"], kept["power_state"], l.disks(old)["2"]["name_label"]}, []any{"invctl-retired-" + old, "Halted", "data"})
			if len(serving) != 1 || serving[0]["name_label"] != "web" {
				t.Fatalf("the VMs that serve are %v", serving)
			}
			l.MustPlanEmpty(l.files(declared), converge)
			l.MustApply(l.files(declared), prune)
			equal(t, "VMs after a prune", l.Records("VM"), serving)
		})
	}
}

func TestAStatusIsAboutThisBoot(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.apply(vm("nics: [{slot: 2, network: Trunk}, {slot: 10, network: Trunk}]"))["web"]
	reported, nics := l.Record(id)["addresses"].(simulator.Record), l.nics(id)
	check := func(when string, running bool, state backends.GuestState, keys ...string) {
		t.Helper()
		want := backends.GuestStatus{Running: running, State: state, UUID: id, MACs: []string{nics["2"]["MAC"].(string), nics["10"]["MAC"].(string)}}
		for _, key := range keys {
			want.Addresses = append(want.Addresses, reported[key].(string))
		}
		got, err := l.guests(id, "gone", l.Lab.Template)
		equal(t, "error", err, nil)
		equal(t, when, got, map[string]backends.GuestStatus{id: want})
	}
	check("up", true, backends.GuestUp, "2/ipv4/0", "2/ipv6/0", "10/ipv4/0", "10/ipv6/0")
	calling("vm.pause")(l, id)
	check("paused", false, backends.GuestDown)
	calling("vm.start")(l, id)
	calling("vm.stop")(l, id)
	equal[any](t, "the addresses that the server keeps", l.Record(id)["addresses"], reported)
	check("halted", false, backends.GuestDown)
	l.HangBoots(id, true)
	calling("vm.start")(l, id)
	check("with drivers only", true, backends.GuestUnknown)

	l.DisconnectPool(l.Lab.ID)
	_, err := l.guests(id)
	wantError(t, err, "the inventory is incomplete")
}

func TestAnyNumberOfGuestsTakesOneRequest(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	ids := l.SeedVMs(1001)
	for _, count := range []int{1, 20, len(ids)} {
		statuses, err := l.guests(ids[:count]...)
		equal(t, "error, statuses, requests and MACs", []any{err, len(statuses), len(l.Calls()), statuses[ids[0]].MACs},
			[]any{nil, count, 1, []string{l.nics(ids[0])["0"]["MAC"].(string)}})
	}
}

func TestGetShowsTheGuests(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.slowGuests()
	cli := clitest.New(t, l.env)
	const example = "../../examples/xenorchestra/fleet.yaml"
	cli.Must("apply", "--yes", "-f", example)
	want := map[string]map[string]string{}
	for _, record := range l.Records("VM") {
		want[record["name_label"].(string)] = map[string]string{"ansible_host": record["mainIpAddress"].(string)}
	}
	var printed struct {
		All struct {
			Hosts    map[string]map[string]string
			Children map[string]struct{ Hosts map[string]any }
		}
	}
	equal(t, "error", yaml.Unmarshal([]byte(cli.Must("get", "-f", example, "-o", "ansible")), &printed), nil)
	equal(t, "hosts, and how many are in the group", []any{printed.All.Hosts, len(printed.All.Children["tier_web"].Hosts)}, []any{want, 3})

	var items []struct {
		LiveID string
		Status map[string]any
	}
	equal(t, "error", json.Unmarshal([]byte(cli.Must("get", "vms", "-f", example, "-o", "json")), &items), nil)
	equal(t, "items", len(items), 3)
	wide := cli.Must("get", "vms", "-f", example, "-o", "wide")
	for _, item := range items {
		address := l.Record(item.LiveID)["mainIpAddress"]
		equal(t, "status", item.Status, map[string]any{
			"addresses": []any{address}, "macs": []any{l.nics(item.LiveID)["0"]["MAC"]}, "uuid": item.LiveID, "guest": "up", "hostname": "",
		})
		if !slices.Contains(strings.Fields(wide), address.(string)) {
			t.Errorf("-o wide lacks %s:\n%s", address, wide)
		}
	}
}

func TestAWaitOutlastsAPoolThatIsGoneForAMoment(t *testing.T) {
	t.Parallel()
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.apply(vm(oneNIC + "powerState: halted"))
			l.SetTiming(simulator.Timing{Agent: simulator.Manual})
			var reads, misses atomic.Int64
			l.Intercept(func(call tap.Call) tap.Fault {
				switch {
				case call.Method == "vm.start":
					reads.Store(0)
				case call.Method == "system.getServerVersion" && reads.Add(1) == 4: // only the wait asks that often
					outage(l.Server, l.Lab.ID)
				case call.Method == "server.getAll" && reads.Load() >= 4 && misses.Add(1) == 6: // more than one look tries
					l.ConnectPool(l.Lab.ID)
					l.StartAgents()
				}
				return tap.None
			})
			l.MustApply(l.files(vm(oneNIC+"powerState: running", "waitFor: address")), converge)
			equal(t, "serving when the run ends", serves(l.Records("VM")[0]), true)
		})
	}
}
