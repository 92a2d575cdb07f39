package vsphere_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
	"github.com/invctl/invctl/engine"
)

const (
	firstHost     = "DC0_C0_H0"
	exclusiveNICs = "ownership: {nics: exclusive}"
)

// uplinked states DVS0 with NICs of the first host, each as "vmnic1:uplink1".
func uplinked(fields string, nics ...string) string {
	var parts []string
	for _, text := range nics {
		nic, uplink, _ := strings.Cut(text, ":")
		parts = append(parts, fmt.Sprintf("{host: %s, nic: %s, uplink: %s}", firstHost, nic, uplink))
	}
	return doc("DistributedSwitch", "DVS0", "nics: ["+strings.Join(parts, ", ")+"], "+fields, exclusiveNICs)
}

func onFirstHost(kind, name, fields string, lines ...string) string {
	return doc(kind, name, "host: "+firstHost+", "+fields, lines...)
}

func (l *lab) hostNetwork() *types.HostNetworkInfo {
	return properties[mo.HostSystem](l, l.find("HostSystem", firstHost)).Config.Network
}

// Each of these is refused by the plan and, if that is got round, by the server or just before the call.
func TestThePlanRefusesWhatAHostWould(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(uplinked("", "vmnic1:uplink1") + doc("PortGroup", "pinned", "switch: DVS0, teaming: {active: [uplink4]}") +
		onFirstHost("StandardSwitch", "storage", "nics: [vmnic2]") + vmDoc("web", "host: DC0_C0_H1, nics: [{slot: 0, network: DC0_DVPG0}]"))
	l.AddAdapter(l.find("HostSystem", "DC0_C0_H2"), l.find("DistributedVirtualPortgroup", "DC0_DVPG0"), 1500)
	for _, test := range []struct{ text, want string }{
		{doc("DistributedSwitch", "DVS0", "", "absent: {hosts: [DC0_C0_H1]}"), "Host/DC0_C0_H1 cannot leave the switch while VirtualMachine/"},
		{doc("DistributedSwitch", "DVS0", "", "absent: {hosts: [DC0_C0_H2]}"), "while the VMkernel adapter vmk1 of Host/DC0_C0_H2 is on it"},
		{doc("DistributedSwitch", "DVS0", "uplinks: [uplink1, uplink2]"), `the teaming of PortGroup/pinned names the uplink "uplink4"`},
		{uplinked("", "vmnic1:uplink9"), `on the uplink "uplink9", which the switch would not have`},
		{uplinked("", "vmnic1:uplink1", "vmnic3:uplink1"), `would both be on the uplink "uplink1"`},
		{uplinked("", "vmnic9:uplink1"), `Host/DC0_C0_H0 has no physical NIC "vmnic9": choose among vmnic0, vmnic1`},
		{doc("DistributedSwitch", "new", "datacenter: DC0, nics: [{host: DC0_C0_H0, nic: vmnic4, uplink: uplink1}]"), "would not be among the switch's hosts"},
		{doc("PortGroup", "pinned", "teaming: {active: [left]}"), `the switch has no uplink "left": choose among uplink1`},
		{onFirstHost("StandardSwitch", "new", "nics: [eth0]"), `no physical NIC "eth0"`},
		{onFirstHost("StandardSwitch", strings.Repeat("x", 33), ""), "at most 32 characters"},
		{onFirstHost("StandardSwitch", "storage", "teaming: {active: [vmnic3]}"), `the switch has no physical NIC "vmnic3": choose among vmnic2`},
		{onFirstHost("StandardSwitch", "storage", "teaming: {loadBalancing: null}"), "cannot be null"},
		{onFirstHost("StandardPortGroup", "new", "switch: storage, teaming: {active: [vmnic0]}"), `the switch has no physical NIC "vmnic0"`},
		{hostDoc("esx", "cluster: DC0_C0") + doc("StandardSwitch", "vSwitch0", "host: esx"), "a host comes with its own vSwitch0"},
	} {
		t.Run(test.want, func(t *testing.T) {
			l.t, l.backend = t, backend
			l.refuses(test.text, test.want)
			l.backend = withoutChecks()
			if plan, err := l.run(t.Context(), test.text, engine.Options{}, true); plan == nil || err == nil {
				t.Errorf("without the check it must fail at apply, but got %v", err)
			}
		})
	}
}

func TestUplinksAndOrdersMustMakeSense(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.refuses(uplinked("uplinks: []"), "between 1 and 32")
	l.refuses(uplinked("uplinks: [a, a]"), "a name of its own")
	l.refuses(uplinked("uplinks: [uplink2, uplink1]"), "cannot change its place")
	l.refuses(doc("PortGroup", "DC0_DVPG0", "teaming: {active: [uplink1], standby: [uplink1]}"), "uplink1 is listed twice")
	l.refuses(doc("PortGroup", "DC0_DVPG0", "teaming: {standby: [uplink1]}"), "state active too")
	l.refuses(onFirstHost("StandardSwitch", "here", "")+doc("StandardPortGroup", "far", "host: DC0_C0_H1, switch: here"), "here")
}

func TestAHostIsNotCutOffItsStandardSwitch(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	vswitch := func(fields string) string { return onFirstHost("StandardSwitch", "vSwitch0", fields, exclusiveNICs) }
	management := func(fields string) string { return onFirstHost("StandardPortGroup", "Management Network", fields) }
	const vmk0 = "the VMkernel adapter vmk0 of Host/DC0_C0_H0"
	l.refuses(management("vlan: 10"), vmk0, "another VLAN")
	l.refuses(management("teaming: {loadBalancing: ipHash}"), vmk0)
	l.refuses(vswitch("nics: [vmnic1]"), `"Management Network" names vmnic0`)
	l.refuses(vswitch("nics: [vmnic0, vmnic1]")+management("teaming: {active: [vmnic1]}"), vmk0+" would lose vmnic0")
	l.apply(management("teaming: {active: null, loadBalancing: null}"))
	for _, fields := range []string{"nics: []", "nics: [vmnic1]", "nics: [vmnic0, vmnic1], teaming: {active: [vmnic1]}", "nics: [vmnic0], teaming: {loadBalancing: ipHash}", "mtu: 1280"} {
		l.refuses(vswitch(fields), vmk0)
	}
	l.refuses(uplinked("", "vmnic0:uplink1"), "StandardSwitch/vSwitch0", "already has the physical NIC vmnic0")
	l.fails(management(""), deleting, vmk0+" is on it")
	l.fails(vswitch(""), deleting, "StandardPortGroup/Management Network")
	l.wantWrites()

	l.apply(vswitch("nics: [vmnic0, vmnic1, vmnic2]"))
	simulator.Arrange(l.Server, l.find("HostSystem", firstHost), func(host *mo.HostSystem) { host.Config.Network.Pnic[2].LinkSpeed = nil })
	l.refuses(vswitch("nics: [vmnic2]"), vmk0)
	l.apply(vswitch("nics: [vmnic1]") + uplinked("", "vmnic0:uplink1"))
	l.equal(l.hostNetwork().Vswitch[0].Spec.Policy.NicTeaming.NicOrder.ActiveNic, []string{"vmnic1"})
}

func TestAHostIsNotCutOffItsDistributedSwitch(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	group := func(fields string) string { return doc("PortGroup", "storage", "switch: DVS0, "+fields) }
	l.apply(uplinked("mtu: 9000", "vmnic1:uplink1", "vmnic2:uplink2") + group("teaming: {active: [uplink1]}"))
	l.AddAdapter(l.find("HostSystem", firstHost), l.find("DistributedVirtualPortgroup", "storage"), 9000)
	const vmk1 = "the VMkernel adapter vmk1 of Host/DC0_C0_H0"
	for _, text := range []string{
		group("vlan: 10"), group("vlanTrunk: 1-5"), group("teaming: {active: [uplink3]}"), group("teaming: {loadBalancing: ipHash}"),
		uplinked("", "vmnic2:uplink2"), uplinked("", "vmnic1:uplink2", "vmnic2:uplink1"), doc("DistributedSwitch", "DVS0", "mtu: 1500"),
	} {
		l.refuses(text, vmk1)
	}
	l.fails(group(""), deleting, vmk1+" is on it")
	l.wantWrites()

	l.apply(group("teaming: {active: [uplink2], standby: [uplink1]}, security: {macChanges: true}"))
	l.refuses(uplinked("", "vmnic2:uplink2")+group("teaming: {active: [uplink1]}"), vmk1)
	l.apply(uplinked("", "vmnic2:uplink2") + group("teaming: {active: null}"))
	l.apply(uplinked("uplinks: [left, right]", "vmnic2:right"))
}

func TestAPhysicalNICIsFreedBeforeItIsTaken(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	with := func(distributed, standard string) string {
		return uplinked("", distributed+":uplink1") + onFirstHost("StandardSwitch", "storage", "nics: ["+standard+"]", exclusiveNICs)
	}
	l.refuses(with("vmnic1", "vmnic1"), "the same physical NIC vmnic1")
	l.apply(with("vmnic1", "vmnic2"))
	l.refuses(onFirstHost("StandardSwitch", "other", "nics: [vmnic1]"), "DistributedSwitch/DVS0", "already has the physical NIC vmnic1")
	l.apply(with("vmnic2", "vmnic1"))
	network := l.hostNetwork()
	l.equal(network.Vswitch[1].Spec.Bridge.(*types.HostVirtualSwitchBondBridge).NicDevice, []string{"vmnic1"})
	l.equal(network.ProxySwitch[0].Spec.Backing.(*types.DistributedVirtualSwitchHostMemberPnicBacking).PnicSpec[0].PnicDevice, "vmnic2")
	l.equal(len(l.warnings(uplinked(""), "loses its last physical NIC on Host/DC0_C0_H0")), 1)
}

func TestASwitchChangesBeforeItsPortGroups(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	with := func(uplinks, nics string) string {
		return doc("DistributedSwitch", "z", "datacenter: DC0, uplinks: "+uplinks) + doc("PortGroup", "a", "switch: z, teaming: {active: "+uplinks+"}") +
			onFirstHost("StandardSwitch", "z", "nics: "+nics) + onFirstHost("StandardPortGroup", "b", "switch: z, teaming: {active: "+nics+"}")
	}
	l.apply(with("[left]", "[vmnic1]"))
	_, writes := l.apply(with("[left, right]", "[vmnic1, vmnic2]"))
	for _, order := range [][]string{{"ReconfigureDvs_Task", "ReconfigureDVPortgroup_Task"}, {"UpdateVirtualSwitch", "UpdatePortGroup"}} {
		l.equal(methods(writes, order...), order)
	}
}

func TestAStoppedVMKeepsItsStandardPortGroup(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	on := func(host string) string {
		return doc("StandardPortGroup", "lan-"+host, "name: lan, switch: vSwitch0, host: "+host)
	}
	l.apply(on(firstHost) + on("DC0_C0_H1"))
	vm := vmDoc("web", "host: DC0_C0_H0, nics: [{slot: 0, network: lan}]")
	l.apply(vm)
	l.fails(on(firstHost), deleting, "VirtualMachine/web")
	l.apply(on("DC0_C0_H1"), deleting)
	_, err := l.run(t.Context(), on(firstHost)+vm, deleting, true)
	l.check(err)
	l.equal(methods(l.Writes()), []string{"Destroy_Task", "RemovePortGroup"})
}

func TestWhatOthersHaveOnAHostsNetwork(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(onFirstHost("StandardSwitch", "mine", "nics: [vmnic3]") + onFirstHost("StandardPortGroup", "lan", "switch: vSwitch0, vlan: 5") +
		uplinked("", "vmnic1:uplink1", "vmnic2:uplink2"))
	simulator.Arrange(l.Server, l.find("HostSystem", firstHost), func(host *mo.HostSystem) {
		network := host.Config.Network
		network.Vswitch = append(network.Vswitch, types.HostVirtualSwitch{Name: "vSwitchNutanix"})
		network.ProxySwitch[0].HostLag = []types.HostProxySwitchHostLagConfig{{LagName: "lag1", UplinkPort: []types.KeyValue{{Key: host.Self.Value + "-1"}}}}
	})
	exported := l.export()
	for text, want := range map[string]bool{"name: mine": true, "name: lan": true, "vmnic1": true, "vmnic2": false, "Nutanix": false, "Management Network": false} {
		if strings.Contains(exported, text) != want {
			t.Errorf("%q in the export is not %t:\n%s", text, want, exported)
		}
	}
	l.equal(operations(l.plan(exported)), nil)
	l.equal(operations(l.plan(uplinked("", "vmnic1:uplink1")+onFirstHost("StandardSwitch", "vSwitchNutanix", "mtu: 9000"))), nil)
}

func TestHostNetworksAreReadOnlyForFilesThatStateThem(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.apply(uplinked("", "vmnic1:uplink1"))
	for _, path := range []string{"config.network.vswitch", "config.network.pnic"} {
		l.DenyProperty("HostSystem", path)
	}
	l.plan(inventory("lab", doc("DistributedSwitch", "DVS0", "mtu: 1500"), doc("PortGroup", "DC0_DVPG0", "vlan: 0")), pruning)
	const read = "RetrievePropertiesEx"
	l.plan(doc("DistributedSwitch", "DVS0", "mtu: 1500") + doc("PortGroup", "DC0_DVPG0", "vlan: 0, teaming: {active: null}"))
	l.equal(methods(l.Calls(), read), []string{read, read})
	l.refuses(uplinked("", "vmnic1:uplink1"), "config.network")
}
