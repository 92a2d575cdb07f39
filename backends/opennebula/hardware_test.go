package opennebula

import (
	"testing"
	"time"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/opennebula/internal/simulator"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

func hardwareCases() []conformance.Case {
	const (
		alias, pci, topology, node, action = "TEMPLATE/NIC_ALIAS/", "TEMPLATE/PCI/", "TEMPLATE/TOPOLOGY/", "TEMPLATE/NUMA_NODE/", "TEMPLATE/SCHED_ACTION/"

		first = `cpu: 4, vcpus: 4, memory: 96MiB, nics: [{name: front, network: test-net}], topology: {sockets: 2, cores: 2, threads: 1, pinPolicy: thread, hugepageSize: 2MiB},
  numaNodes: [{vcpus: 1, memory: 32MiB, attributes: {DISTANCE: "0:10,1:20"}}, {vcpus: 3, memory: 64MiB}],
  aliases: [{name: vip, nic: front, network: test-net, ip: 192.0.2.20, attributes: {NOTE: a}}],
  pciDevices: [{name: gpu, vendor: 0x10DE, device: 1db4, class: 302, attributes: {PROFILE: small}}, {name: card, address: "3b:00.0"}],
  backup: {mode: increment, incrementMode: snapshot, keepLast: 3, volatileDisks: true, freeze: agent},
  scheduledActions: [{action: snapshot-create, args: nightly, at: "2:30", weekdays: [5, 1], until: "2099-01-01T01:00:00+01:00"}, {action: reboot, everyHours: 100},
    {action: poweroff, at: "2098-01-01T00:00:00Z"}, {action: resume, at: "08:00", monthDays: [1]}, {action: suspend, at: "08:00", yearDays: [0, 364]}]`
	)
	firstFacts := func(backup, nodeMemory string) []fact {
		return []fact{
			{"topology.sockets", topology + "SOCKETS", "2"}, {"topology.cores", topology + "CORES", "2"}, {"topology.threads", topology + "THREADS", "1"},
			{"topology.pinPolicy", topology + "PIN_POLICY", "THREAD"}, {"topology.hugepageSize", topology + "HUGEPAGE_SIZE", "2"},
			{"numaNodes.vcpus", node + "TOTAL_CPUS", "1,3"}, {"numaNodes.memory", node + "MEMORY", nodeMemory}, {"numaNodes.attributes", node + "DISTANCE", "0:10,1:20"},
			{"aliases.name", alias + "NAME", "vip"}, {"aliases.nic", alias + "PARENT", "front"}, {"aliases.network", alias + "NETWORK_ID>vn", "test-net"},
			{"aliases.ip", alias + "IP", "192.0.2.20"}, {"aliases.attributes", alias + "NOTE", "a"},
			{"pciDevices.name", pci + "NAME", "gpu,card"}, {"pciDevices.vendor", pci + "VENDOR", "10de"}, {"pciDevices.device", pci + "DEVICE", "1db4"},
			{"pciDevices.class", pci + "CLASS", "0302"}, {"pciDevices.address", pci + "SHORT_ADDRESS", "3b:00.0"}, {"pciDevices.attributes", pci + "PROFILE", "small"},
			{"backup.mode", backup + "MODE", "INCREMENT"}, {"backup.incrementMode", backup + "INCREMENT_MODE", "SNAPSHOT"}, {"backup.keepLast", backup + "KEEP_LAST", "3"},
			{"backup.volatileDisks", backup + "BACKUP_VOLATILE", "YES"}, {"backup.freeze", backup + "FS_FREEZE", "AGENT"},
			{"scheduledActions.action", action + "ACTION", "snapshot-create,reboot,poweroff,resume,suspend"}, {"scheduledActions.args", action + "ARGS?nightly,*", "true"},
			{"scheduledActions.at", action + `TIME?\d+,\d+,4039372800,\d+,\d+`, "true"}, {"scheduledActions.until", action + "END_VALUE?4070908800(,-1)*", "true"},
			{"scheduledActions.weekdays", action + "DAYS?1,5,100,,?1,0,364", "true"}, {"scheduledActions.everyHours", action + "REPEAT?0,3,(-1,)?1,2", "true"},
			{"scheduledActions.monthDays", action + "REPEAT?.*,1,2", "true"}, {"scheduledActions.yearDays", action + "DAYS?.*,0,364", "true"},
		}
	}
	backupSteps := func(backup string) []step {
		return []step{
			then(`spec: {backup: {incrementMode: cbt, freeze: suspend, volatileDisks: false}}`, fact{"backup.incrementMode", backup + "INCREMENT_MODE", "CBT"},
				fact{"backup.freeze", backup + "FS_FREEZE", "SUSPEND"}, fact{"backup.volatileDisks", backup + "BACKUP_VOLATILE", "NO"}, fact{"", backup + "KEEP_LAST", "3"}),
			then(`spec: {backup: {mode: full, freeze: none, keepLast: 0}}`, fact{"backup.mode", backup + "MODE", "FULL"},
				fact{"backup.freeze", backup + "FS_FREEZE", "NONE"}, fact{"backup.keepLast", backup + "KEEP_LAST", "0"}),
		}
	}
	const ofTemplate, ofVM, placed = "TEMPLATE/BACKUP_CONFIG/", "BACKUPS/BACKUP_CONFIG/", "host: test-host, systemDatastore: test-system, "
	limits := []fact{{"maxVcpus", "TEMPLATE/VCPU_MAX", "8"}, {"maxMemory", "TEMPLATE/MEMORY_MAX", "1024"}}
	affinity := []fact{{"topology.pinPolicy", topology + "PIN_POLICY", "NONE"}, {"topology.nodeAffinity", topology + "NODE_AFFINITY", "1"}}
	return []conformance.Case{
		life("Template with hardware", "Template", networkDoc, []step{
			then("spec: {"+first+"}", firstFacts(ofTemplate, "32,64")...),
			then(`spec: {topology: {pinPolicy: core}, numaNodes: [], aliases: [], pciDevices: [{name: gpu, address: "01:00.0"}], scheduledActions: [{action: terminate, at: "+3600"}]}`,
				fact{"topology.pinPolicy", topology + "PIN_POLICY", "CORE"}, fact{"", node + "MEMORY", ""}, fact{"", alias + "NAME", ""},
				fact{"", pci + "VENDOR", ""}, fact{"", pci + "PROFILE", "small"}, fact{"scheduledActions.at", action + "TIME", "+3600"}),
			then(`spec: {topology: {pinPolicy: shared}}`, fact{"topology.pinPolicy", topology + "PIN_POLICY", "SHARED"}),
			then(`spec: {topology: {pinPolicy: none, nodeAffinity: 1}}`, affinity...),
			then(`spec: {topology: null, maxVcpus: 8, maxMemory: 1GiB}`, append(limits, fact{"", topology + "CORES", ""})...),
			then(`spec: {maxVcpus: null, maxMemory: null}`, fact{"", "TEMPLATE/VCPU_MAX", ""}),
		}, backupSteps(ofTemplate)),
		// oned puts a pinned VM only on a host that has reported its CPUs.
		life("VirtualMachine with hardware", "VirtualMachine", networkDoc, []step{then("spec: {powerState: hold, "+first+"}", firstFacts(ofVM, "32768,65536")...)}, backupSteps(ofVM)),
		life("VirtualMachine with hardware that changes", "VirtualMachine", hostDoc+systemDoc+networkDoc, []step{
			then(`spec: {` + placed + `cpu: 1, memory: 64MiB, nics: [{name: front, network: test-net}], aliases: [{name: vip, nic: front, network: test-net, ip: 192.0.2.20}],
  pciDevices: [{name: gpu, vendor: 10de}, {name: card, address: "3b:00.0"}], scheduledActions: [{action: reboot, everyHours: 100}, {action: resume, at: "08:00", monthDays: [1]}]}`),
			then(`spec: {nics: [{name: back, network: test-net}], aliases: [{name: moved, nic: back, network: test-net, ip: 192.0.2.20}],
  scheduledActions: [{action: reboot, everyHours: 100}, {action: reboot, everyHours: 7}], powerState: undeployed}
ownership: {nics: exclusive, aliases: exclusive, scheduledActions: exclusive, pciDevices: exclusive}`,
				fact{"aliases.nic", alias + "PARENT", "back"}, fact{"scheduledActions.everyHours", action + "DAYS", "100,7"}),
			then(`spec: {pciDevices: [{name: card}, {name: audio, class: "0403"}], scheduledActions: []}`,
				fact{"pciDevices.name", pci + "NAME", "card,audio"}, fact{"", action + "ACTION", ""}),
		}),
		life("VirtualMachine with limits", "VirtualMachine", "", []step{then(`spec: {cpu: 1, memory: 64MiB, powerState: hold, maxVcpus: 8, maxMemory: 1GiB}`, limits...)}),
		life("VirtualMachine on a node", "VirtualMachine", "", []step{then(`spec: {cpu: 1, memory: 64MiB, powerState: hold, topology: {pinPolicy: none, nodeAffinity: 1}}`, affinity...)}),
	}
}

func TestAVMGrowsWhileItRuns(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		vm := func(size string) string {
			return doc("Host", "test-host", "driver: kvm") + systemDoc +
				doc("VirtualMachine", "test-vm", "host: test-host, systemDatastore: test-system, maxVcpus: 4, maxMemory: 256MiB, "+size)
		}
		c.apply(vm("cpu: 0.1, vcpus: 2, memory: 128MiB"))
		restarts := func(size string) bool {
			return c.MustPlan(c.Load(inventory(vm(size))), engine.Options{}).Operations[0].Effect == spec.Restart
		}
		for _, size := range []string{"memory: 512MiB", "memory: 64MiB", "vcpus: 1", "vcpus: 4, cpu: 0.2"} {
			if !restarts(size) {
				t.Errorf("%s plans no restart", size)
			}
		}
		c.refuses(engine.Options{}, "would not boot", vm("vcpus: 5"))
		if restarts("vcpus: 4, memory: 256MiB") {
			t.Error("growth within the limits plans a restart")
		}
		c.MustApply(c.Load(inventory(vm("vcpus: 4, memory: 256MiB"))), engine.Options{})
		c.expect("vm", c.id("vm", "test-vm"), "TEMPLATE/MEMORY", 256)
		c.expect("vm", c.id("vm", "test-vm"), "TEMPLATE/VCPU", 4)
		if c.server != nil && c.count("poweroff") > 0 {
			t.Error("the VM was powered off")
		}
	})
}

func TestPCIDevicesAndSizeShareOneRestart(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{Monitor: true})
	source := doc("Template", "test-template", `pciDevices: [{vendor: 10de}], scheduledActions: [{action: reboot, everyHours: 9}, {action: suspend, everyHours: 5}]`)
	c.apply(hostDoc, systemDoc, source, vmDoc("template: test-template, scheduledActions: [{action: reboot, everyHours: 9}]", "ownership: {scheduledActions: exclusive}"))
	c.apply(hostDoc, systemDoc, vmDoc(`vcpus: 2, pciDevices: [{name: PCI0}, {name: card, address: "3b:00.0"}]`))
	id := c.id("vm", "test-vm")
	c.expect("vm", id, "TEMPLATE/PCI/PCI_ID", "0,1")
	c.expect("vm", id, "TEMPLATE/SCHED_ACTION/ACTION", "reboot")
	if c.expect("vm", id, "LCM_STATE", 3); c.count("poweroff") != 1 {
		t.Errorf("the VM was powered off %d times", c.count("poweroff"))
	}
	c.warns("is not at 01:00.0", hostDoc, systemDoc, vmDoc(`pciDevices: [{name: card, address: "01:00.0"}]`))
}

func TestAnAliasFollowsAReplacement(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		all := hostDoc + systemDoc + networkDoc + vmDoc("nics: [{name: a, network: test-net, ip: 192.0.2.15}], aliases: [{name: vip, nic: a, network: test-net, ip: 192.0.2.20}]")
		c.apply(all)
		old := c.id("vm", "test-vm")
		c.refuses(engine.Options{}, "192.0.2.20", all, doc("VirtualMachine", "test-other", "cpu: 1, memory: 64MiB, nics: [{name: a, network: test-net, ip: 192.0.2.20}]"))
		c.MustApply(c.Load(inventory(all)), engine.Options{Replace: []engine.Pattern{{Kind: "VirtualMachine", Name: "test-vm"}}})
		if c.expect("vm", c.id("vm", "test-vm"), "TEMPLATE/NIC_ALIAS/IP", "192.0.2.20"); c.exists("vm", old) {
			t.Error("the old VM is still there")
		}
	})
}

func TestHardwareThatOnedWouldRefuse(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	raw := doc("Image", "test-raw", "datastore: default, size: 8MiB, format: raw")
	for fields, message := range map[string]string{
		"topology: {sockets: 2}":                                              "together",
		"vcpus: 3, topology: {sockets: 2, cores: 1, threads: 1}":              "must be 2",
		"maxVcpus: 2, topology: {nodeAffinity: 0}":                            "with a topology",
		"maxVcpus: 2, vcpus: 3":                                               "more than maxVcpus",
		"topology: {pinPolicy: core, nodeAffinity: 0}":                        "no nodeAffinity",
		"topology: {pinPolicy: core, sockets: 2}":                             "divide evenly",
		"topology: {pinPolicy: core}, numaNodes: [{vcpus: 1, memory: 8MiB}]":  "add up",
		"numaNodes: [{vcpus: 1, memory: 64MiB}]":                              "would drop",
		"aliases: [{name: a, nic: none, network: test-net}]":                  "no NIC called none",
		"pciDevices: [{name: a}]":                                             "either an address",
		"backup: {incrementMode: cbt}":                                        "goes with",
		"backup: {mode: increment}, disks: [{name: a, image: test-raw}]":      "only full backups",
		`scheduledActions: [{action: terminate, at: "2020-01-01T00:00:00Z"}]`: "has passed",
		`scheduledActions: [{action: terminate, at: "+60"}]`:                  "must be a time",
		`scheduledActions: [{action: reboot, at: "01:00", weekdays: [7]}]`:    "from 0 to 6",
		"scheduledActions: [{action: migrate, everyHours: 1}]":                "must be one of",
	} {
		c.refuses(engine.Options{}, message, networkDoc, raw, doc("VirtualMachine", "test-vm", "cpu: 1, memory: 64MiB, "+fields))
	}
}

func TestARepeatingActionStartsAtItsNextTime(t *testing.T) {
	t.Parallel()
	friday := time.Date(2027, time.January, 1, 12, 0, 0, 0, time.UTC)
	for want, action := range map[string]spec.Values{
		"2027-01-01T12:30:00Z": {"at": "12:30", "weekdays": []any{int64(5)}},
		"2027-01-08T11:30:00Z": {"at": "11:30", "weekdays": []any{int64(5)}},
		"2027-01-31T00:00:00Z": {"at": "00:00", "monthDays": []any{int64(1), int64(31)}},
		"2028-12-31T00:00:00Z": {"at": "00:00", "yearDays": []any{int64(365)}},
		"2027-01-01T18:00:00Z": {"everyHours": int64(6)},
	} {
		if got := time.Unix(number(writeAction(action, friday).get("TIME")), 0).UTC().Format(time.RFC3339); got != want {
			t.Errorf("%v starts at %s, want %s", action, got, want)
		}
	}
}
