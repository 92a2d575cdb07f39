package xenorchestra_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
)

// These tests are about faults of released servers, which the simulator has too.

func (l *lab) topology(id string) []any {
	record := l.Record(id)
	cpus := record["CPUs"].(simulator.Record)
	return []any{cpus["number"], cpus["max"], record["coresPerSocket"], record["power_state"]}
}

// Case 63.
func TestCoresPerSocketSurviveTheServersRace(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	for _, step := range []struct {
		fields            string
		cpus, most, cores float64
	}{
		{"cpus: 4", 4, 4, 4}, {"cpus: 6", 6, 6, 6}, {"cpus: 3, maxCpus: 8", 3, 8, 8}, {"maxCpus: 4", 3, 4, 4}, {"cpus: 2, maxCpus: 2", 2, 2, 2},
	} {
		id := l.apply(vm(step.fields))["web"]
		equal(t, step.fields, l.topology(id), []any{step.cpus, step.most, step.cores, "Running"})
	}
}

// Case 63.
func TestAVMThatTheRaceLeftUnableToStartIsMended(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.apply(vm("cpus: 6, powerState: halted"))["web"]
	l.patch(id, simulator.Params{"coresPerSocket": 4})
	l.apply(vm("cpus: 6, powerState: running"))
	equal(t, "topology", l.topology(id), []any{6.0, 6.0, 3.0, "Running"})
}

const bootedByTheServer = `cloudConfig: "#cloud-config", destroyCloudConfigVdiAfterBoot: true, `

// Case 63.
func TestTheRaceDoesNotStopTheServersOwnBoot(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.patch(l.Lab.Template, simulator.Params{"CPUs": simulator.Params{"number": 2, "max": 2}})
	id := l.apply(vm(bootedByTheServer + "cpus: 3"))["web"]
	l.RemoveCloudDrives()
	equal(t, "topology, starts by invctl and disks", append(l.topology(id), len(l.powerCalls()), len(l.disks(id))), []any{3.0, 3.0, 1.0, "Running", 0, 1})
}

// Case 63.
func TestANICThatIsMadeAnewKeepsItsSlotAndSettings(t *testing.T) {
	t.Parallel()
	const oldMAC, newMAC = "02:00:00:00:00:01", "02:00:00:00:00:02"
	for name, c := range map[string]struct{ slot, change, mac string }{
		"another MAC":                 {"0", `mac: "` + newMAC + `"`, newMAC},
		"another MAC, after a gap":    {"2", `mac: "` + newMAC + `"`, newMAC},
		"a refused move":              {"0", "network: Trunk", oldMAC},
		"a refused move, after a gap": {"2", "network: Trunk", oldMAC},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.RefuseMoves(l.Lab.TrunkNetwork)
			id := l.apply(vm("nics: [{slot: " + c.slot + `, network: Management, mac: "` + oldMAC + `"}]`))["web"]
			want := simulator.Params{"lockingMode": "locked", "allowedIpv4Addresses": []any{"192.0.2.9"}, "rateLimit": 500.0, "txChecksumming": false}
			l.patch(l.nics(id)[c.slot]["id"].(string), want)
			l.apply(vm("nics: [{slot: " + c.slot + ", " + c.change + "}]"))
			nics := l.nics(id)
			equal(t, "slots", slices.Collect(maps.Keys(nics)), []string{c.slot})
			want["MAC"], want["attached"] = c.mac, true
			for key, value := range want {
				equal(t, key, nics[c.slot][key], value)
			}
		})
	}
}

func TestANICIsNotLostToANewMAC(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	set := document("ResourceSet", "dev", "")
	id := l.apply(set, vm("powerState: halted, resourceSet: dev, nics: [{slot: 0, network: Trunk}, {slot: 2, network: Trunk}]"))["web"]
	l.refuses("resource set", converge, set, vm(`nics: [{slot: 2, mac: "02:00:00:00:00:02"}]`))
	l.patch(l.nics(id)["0"]["id"].(string), simulator.Params{"other_config": simulator.Params{"xo:sdn-controller:of-rules": `["{}"]`}})
	l.refuses("traffic rules", converge, set, vm(`nics: [{slot: 0, mac: "02:00:00:00:00:02"}]`))
}

// Case 63.
func TestANewVMsStaticMaximumIsItsMemory(t *testing.T) {
	t.Parallel()
	for size, bytes := range map[string]float64{"256MiB": gib / 4, "3GiB": 3 * gib, "4GiB": 4 * gib, "8GiB": 8 * gib, "32GiB": 32 * gib} {
		for name, boot := range map[string]string{"": "", ", booted by the server": bootedByTheServer} {
			t.Run(size+name, func(t *testing.T) {
				t.Parallel()
				l := newLab(t)
				l.patch(l.Lab.Template, simulator.Params{"memory": simulator.Params{"static": []float64{gib, 16 * gib}, "dynamic": []float64{2 * gib, 4 * gib}}})
				id := l.apply(vm(boot + "memory: " + size))["web"]
				memory := l.Record(id)["memory"].(simulator.Record)
				equal(t, "the maximums, and boots", []any{memory["static"].([]any)[1], memory["dynamic"].([]any)[1], l.Boots(id)}, []any{bytes, bytes, 1})
			})
		}
	}
}

// Case 63.
func TestAVLANIsMadeOnThePhysicalInterface(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	for range 30 { // the server lists them in no order, so one might be passed over by luck
		l.AddSRIOV(l.Lab.ID, "eth1")
	}
	equal(t, "trunk", l.Trunk(l.apply(network(""))["net"]), l.Lab.TrunkPIF)
}
