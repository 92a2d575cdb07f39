package xenorchestra_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
)

const dataDisk = "disks: [{slot: 0}, {slot: 2, size: 1GiB, name: data}], "

func withAddress(address string) string {
	return `cloudConfig: "#cloud-config", networkConfig: "{version: 2, ethernets: {eth0: {addresses: [` + address + `/24]}}}", `
}

var fixedAddresses = map[string]string{
	"a static address": withAddress("192.0.2.10") + "nics: [{slot: 0, network: Management}]",
	"a secret address": "cloudConfig: x, networkConfig: {env: NETWORK}",
	"a MAC":            `nics: [{slot: 0, network: Management, mac: "02:00:00:00:00:01"}]`,
}

// watchRunning looks at the server at every call, and returns the most VMs that it has seen running at once.
func (l *lab) watchRunning(fault func(tap.Call) tap.Fault) *atomic.Int64 {
	var most atomic.Int64
	l.Intercept(func(call tap.Call) tap.Fault {
		var count int64
		for _, record := range l.Records("VM") {
			if record["power_state"] == "Running" {
				count++
			}
		}
		if count > most.Load() {
			most.Store(count)
		}
		return fault(call)
	})
	return &most
}

func noFault(tap.Call) tap.Fault { return tap.None }

// Case 73.
func TestAVMWithAFixedAddressIsReplacedInOneApply(t *testing.T) {
	t.Parallel()
	for address, fields := range fixedAddresses {
		for guest, arrange := range map[string]func(*lab, string){
			"": func(*lab, string) {}, ", without drivers": longBootedWithoutDrivers, ", shutdown blocked": blocking("clean_shutdown"),
		} {
			t.Run(address+guest, func(t *testing.T) {
				t.Parallel()
				l := newLab(t)
				declared := vm(dataDisk + fields)
				old := l.apply(declared)["web"]
				oldData := l.disks(old)["2"]["id"].(string)
				arrange(l, old)
				l.Options.Consent.Restart = nil // consent to its loss covers the stop
				most := l.watchRunning(noFault)
				l.MustApply(l.files(declared), replacing("VirtualMachine", "web"))

				vms := l.Records("VM")
				id := vms[0]["id"].(string)
				equal(t, "VMs, and the most that ran", []int64{int64(len(vms)), most.Load()}, []int64{1, 1})
				equal(t, "the old VM and its data", []simulator.Record{l.Record(old), l.Record(oldData)}, []simulator.Record{nil, nil})
				equal(t, "the new VM", []any{vms[0]["name_label"], vms[0]["power_state"], l.disks(id)["2"]["name_label"]}, []any{"web", "Running", "data"})
				if !strings.Contains(l.CloudInit(id).NetworkConfig, "192.0.2.10") && l.nics(id)["0"]["MAC"] != "02:00:00:00:00:01" {
					t.Error("the new VM lacks the address")
				}
				l.MustPlanEmpty(l.files(declared), prune)
			})
		}
	}
}

// Case 73.
func TestAReplacedVMComesBackIfItsSuccessorFails(t *testing.T) {
	t.Parallel()
	for address, fields := range fixedAddresses {
		for _, method := range []string{"vm.create", "vm.start"} {
			t.Run(address+", "+method, func(t *testing.T) {
				t.Parallel()
				l := newLab(t)
				declared := vm(dataDisk + fields)
				old := l.apply(declared)["web"]
				markers, disks, nics := l.markers(old), l.disks(old), l.nics(old)
				most := l.watchRunning(func(call tap.Call) tap.Fault {
					if call.Method == method && call.Target != old {
						return tap.Refuse
					}
					return tap.None
				})
				_, err := l.Apply(l.files(declared), replacing("VirtualMachine", "web"))
				wantError(t, err, "is as it was before")

				record := l.Record(old)
				equal(t, "VMs, and the most that ran", []int64{int64(len(l.Records("VM"))), most.Load()}, []int64{1, 1})
				equal(t, "name, state and boots", []any{record["name_label"], record["power_state"], l.Boots(old)}, []any{"web", "Running", 2})
				equal(t, "marker, disks and NICs", []any{l.markers(old), l.disks(old), l.nics(old)}, []any{markers, disks, nics})
				l.MustPlanEmpty(l.files(declared), prune)
			})
		}
	}
}

// Case 73.
func TestAVMWithNoFixedAddressRunsUntilItsSuccessorDoes(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	declared := vm(`cloudConfig: x, networkConfig: "{version: 2, ethernets: {eth0: {dhcp4: true}}}", nics: [{slot: 0, network: Management}]`)
	l.apply(declared)
	most := l.watchRunning(noFault)
	l.MustApply(l.files(declared), replacing("VirtualMachine", "web"))
	equal(t, "the most that ran", most.Load(), 2)
}

// Case 73.
func TestANetworkWithAVLANIsReplaced(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	old := l.apply(network(""))["net"]
	l.MustApply(l.files(network("")), replacing("Network", "net"))
	var carriers []any
	for _, pif := range l.Records("PIF") {
		if pif["vlan"] == 7.0 {
			carriers = append(carriers, l.Record(pif["$network"].(string))["name_label"])
		}
	}
	equal(t, "the old network, and those of the VLAN's interfaces", []any{l.Record(old), carriers}, []any{simulator.Record(nil), []any{"net", "net"}})

	id := l.apply(network(""), vmOnNetwork)["web"]
	_, err := l.Plan(l.files(network(""), vmOnNetwork), replacing("Network", "net"))
	wantError(t, err, "Make the change in two runs")

	moved := strings.Replace(network(""), "vlan: 7", "vlan: 8", 1)
	l.MustApply(l.files(moved, vmOnNetwork), replacing("Network", "net"))
	pif := texts(l.Record(l.nics(id)["0"]["$network"].(string))["PIFs"])[0]
	equal[any](t, "the VM's VLAN", l.Record(pif)["vlan"], 8.0)
}

// Case 74.
func TestAVLANIsFreedBeforeItIsTaken(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(network(""))
	successor := document("Network", "next", "pool: lab, interface: eth1, vlan: 7")
	l.refuses("it is an orphan, which --prune deletes", converge, successor)
	l.MustApply(l.files(successor), prune)
	equal(t, "writes", l.methods("network.create", "network.delete"), []string{"network.delete", "network.create"})
}

// Case 74.
func TestAMACIsFreedBeforeItIsTaken(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	withMAC := func(key string, last int) string {
		return document("VirtualMachine", key, fmt.Sprintf(`pool: lab, template: Ubuntu 24.04, nics: [{slot: 0, network: Trunk, mac: "02:00:00:00:00:0%d"}]`, last))
	}
	ids := l.apply(withMAC("a", 1), withMAC("b", 2))
	l.Reset()
	l.apply(withMAC("a", 2), withMAC("b", 3))
	var order []string
	for _, call := range l.Writes() {
		if call.Method == "vm.stop" || call.Method == "vm.start" {
			order = append(order, call.Target)
		}
	}
	equal(t, "stops and starts", order, []string{ids["b"], ids["b"], ids["a"], ids["a"]})

	l.apply(withMAC("a", 3), withMAC("b", 2))
	equal(t, "after a swap", []any{l.nics(ids["a"])["0"]["MAC"], l.nics(ids["b"])["0"]["MAC"]}, []any{"02:00:00:00:00:03", "02:00:00:00:00:02"})
}

// Case 79.
func TestTwoDocumentsWithOneAddressGetAWarning(t *testing.T) {
	t.Parallel()
	for config, shares := range map[string]bool{
		`{version: 2, ethernets: {eth0: {addresses: [192.0.2.10/25]}}}`:                                      true,
		`{network: {version: 2, vlans: {v7: {addresses: [{192.0.2.10/24: {lifetime: 0}}]}}}}`:                true,
		`{version: 1, config: [{type: physical, subnets: [{type: static, address: 192.0.2.10}]}]}`:           true,
		`{version: 1, config: [{type: nameserver, address: [192.0.2.10]}]}`:                                  false,
		`{version: 2, ethernets: {e: {addresses: [192.0.2.11/24], nameservers: {addresses: [192.0.2.10]}}}}`: false,
		`{not yaml`: false,
	} {
		t.Run(config, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			both := vm(withAddress("192.0.2.10")) + newVM(`cloudConfig: x, networkConfig: "`+config+`"`)
			if shares {
				l.plansWithWarning("states the address 192.0.2.10 too", both)
			} else {
				l.isQuiet(both)
			}
		})
	}
	t.Run("a MAC", func(t *testing.T) {
		t.Parallel()
		newLab(t).plansWithWarning("states the MAC address 02:00:00:00:00:01 too", vm(fixedAddresses["a MAC"]), newVM(fixedAddresses["a MAC"]))
	})
	t.Run("a secret", func(t *testing.T) {
		t.Parallel()
		l := newLab(t)
		fields := fixedAddresses["a secret address"]
		if shown := conformance.Describe(l.plansWithWarning("states the address", vm(fields), newVM(fields))); strings.Contains(shown, "192.0.2.10") {
			t.Errorf("the plan shows the secret:\n%s", shown)
		}
	})
}
