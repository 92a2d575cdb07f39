package simulator_test

import (
	"testing"

	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
)

func TestDisks(t *testing.T) {
	f := start(t, simulator.Timing{})
	id := f.newVM(booted)
	data := params{"vm": id, "name": "data", "size": gib + 1, "sr": f.Lab.LocalSR}
	disk := f.id("disk.create", with(data, params{"position": "2"}))
	drive := f.links(disk, "$VBDs")[0]
	f.has(disk, params{"size": gib + 2*mib})
	f.has(drive, params{"attached": true, "device": "xvdc"})
	f.failsInXAPI("DEVICE_ALREADY_EXISTS", "disk.create", with(data, params{"position": "3"}))
	f.fails(10, "disk.create", with(data, params{"position": 4}))
	f.fails(10, "vdi.set", params{"id": disk, "size": gib + 1})
	f.fails(17, "vdi.set", params{"id": disk, "size": 2 * gib})
	f.fails(17, "vdi.delete", params{"id": disk})

	moved := f.id("vdi.migrate", params{"id": disk, "sr_id": f.Lab.SharedSR})
	f.gone(disk)
	f.has(drive, params{"VDI": moved, "attached": true})
	f.ok("vbd.disconnect", params{"id": drive})
	f.ok("vdi.set", params{"id": moved, "size": 2*gib - 1, "name_label": "more"})
	f.has(moved, params{"size": 2 * gib, "name_label": "more"})
	f.has(f.Lab.SharedSR, params{"usage": 2 * gib, "VDIs": list{moved}})
	f.ok("vbd.connect", params{"id": drive})
	f.ok("vbd.delete", params{"id": drive})
	f.has(moved, params{"$VBDs": list{}})
	f.ok("vdi.delete", params{"id": moved})
	f.gone(moved, drive)

	f.SetGuestDrivers(id, false)
	f.has(f.links(f.id("disk.create", data), "$VBDs")[0], params{"attached": false, "device": nil, "position": "1"})
}

func TestInterfaces(t *testing.T) {
	f := start(t, simulator.Timing{})
	id := f.newVM(booted)
	wanted := params{"vm": id, "network": f.Lab.Network}
	nic := f.id("vm.createInterface", with(wanted, params{"position": 2}))
	f.failsInXAPI("DEVICE_ALREADY_EXISTS", "vm.createInterface", with(wanted, params{"position": "2"}))
	f.failsInXAPI("MAC_INVALID", "vm.createInterface", with(wanted, params{"mac": "nope"}))

	f.ok("vif.set", params{"id": nic, "lockingMode": "locked"})
	equal(t, f.id("vif.set", params{"id": nic, "network": f.Lab.TrunkNetwork}), nic)
	f.has(nic, params{"$network": f.Lab.TrunkNetwork, "lockingMode": "network_default"})
	mac := f.Record(nic)["MAC"]
	recreated := f.id("vif.set", params{"id": nic, "mac": mac})
	f.gone(nic)
	f.has(recreated, params{"MAC": mac, "device": "1", "attached": true}) // the first free one
	f.has(f.Lab.TrunkNetwork, params{"VIFs": list{recreated}})
	f.ok("vif.delete", params{"id": recreated})
	f.gone(recreated)

	f.SetGuestDrivers(id, false)
	f.fails(11, "vm.createInterface", wanted)
	f.has(f.links(id, "VIFs")[1], params{"attached": false, "device": "1"})
}

func TestNetworks(t *testing.T) {
	f := start(t, simulator.Timing{})
	vlan := params{"pool": f.Lab.ID, "name": "dmz", "pif": f.Lab.TrunkPIF, "vlan": 10}
	net := f.id("network.create", vlan)
	ports := f.links(net, "PIFs")
	f.has(net, params{"MTU": 1500, "name_description": "Created with Xen Orchestra"})
	f.has(ports[1], params{"vlan": 10, "device": "eth1", "physical": false, "$host": f.Lab.Hosts[1]})
	f.fails(16, "network.create", vlan)
	f.failsInXAPI("VLAN_TAG_INVALID", "network.create", with(vlan, params{"vlan": 4095}))
	f.failsInXAPI("PIF_IS_VLAN", "network.create", with(vlan, params{"pif": ports[0]}))
	f.has(f.id("network.create", params{"pool": f.Lab.ID, "name": "inner", "vlan": 10, "description": ""}), params{"PIFs": list{}, "name_description": ""})

	id := f.newVM(with(booted, params{"VIFs": list{params{"network": net}}}))
	nic := f.links(id, "VIFs")[0]
	f.ok("network.set", params{"id": net, "name_label": "edge", "nbd": true})
	equal(t, f.Replugs(nic), 0)
	f.ok("network.set", params{"id": net, "mtu": 1500})
	equal(t, []int{f.Replugs(nic), f.Replugs(ports[0])}, []int{1, 1})
	f.ok("network.set", params{"id": net, "mtu": 9000})
	f.has(net, params{"name_label": "edge", "nbd": true, "MTU": 9000})

	f.failsInXAPI("NETWORK_CONTAINS_VIF", "network.delete", params{"id": net})
	f.gone(ports...)
	f.ok("vm.stop", params{"id": id})
	f.ok("network.delete", params{"id": net})
	f.gone(net, nic)
	f.failsInXAPI("NETWORK_CONTAINS_PIF", "network.delete", params{"id": f.Lab.Network})
}

func TestWhatIsCachedWhenACreateReturns(t *testing.T) {
	f := start(t, simulator.Timing{Cache: simulator.Manual})
	net := f.id("network.create", params{"pool": f.Lab.ID, "name": "dmz", "pif": f.Lab.TrunkPIF, "vlan": 10})
	equal(t, at(f.seen(net), "PIFs"), list{})
	disk := f.id("disk.create", params{"vm": f.newVM(nil), "name": "data", "size": gib, "sr": f.Lab.LocalSR})
	equal(t, at(f.seen(disk), "$VBDs"), list{})
}

func TestTagsAndCustomFields(t *testing.T) {
	f := start(t, simulator.Timing{})
	for _, step := range [][2]string{{"tag.add", "a"}, {"tag.add", "b"}, {"tag.add", "b"}, {"tag.remove", "a"}} {
		f.ok(step[0], params{"id": f.Lab.Network, "tag": step[1]})
	}
	field := params{"id": f.Lab.Network, "name": "k", "value": "v"}
	f.ok("customField.add", field)
	f.failsInXAPI("MAP_DUPLICATE_KEY", "customField.add", field)
	f.has(f.Lab.Network, params{"tags": list{"b"}, "other_config": params{"automatic": "false", "XenCenter.CustomFields.k": "v"}})
	f.fails(1, "tag.add", params{"id": f.AdminID, "tag": "a"})
	f.fails(-32000, "tag.add", params{"id": f.Lab.PIF, "tag": "a"})
}
