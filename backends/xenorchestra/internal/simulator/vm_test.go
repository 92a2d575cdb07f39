package simulator_test

import (
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
)

var booted = params{"bootAfterCreate": true}

func TestCreateVM(t *testing.T) {
	f := start(t, simulator.Timing{})
	template := f.Record(f.Lab.Template)
	extra := params{"SR": f.Lab.SharedSR, "size": "1 GiB", "type": "user", "name_label": "data"}
	id := f.newVM(params{
		"CPUs": 2, "memory": 2 * gib, "autoPoweron": true, "tags": list{"a"}, "blockedOperations": params{"destroy": true},
		"description": "ignored", "networkConfig": "ignored alone",
		"existingDisks": params{"0": params{"size": 10*gib + 1, "name_label": "root"}, "7": params{"size": 1}},
		"VDIs":          list{extra, extra, extra},
	})
	f.has(id, params{
		"type": "VM", "power_state": "Halted", "CPUs": params{"number": 2, "max": 2}, "auto_poweron": true, "tags": list{"a"},
		"memory.static": list{512 * mib, 2 * gib}, "memory.dynamic": list{2 * gib, 2 * gib}, "blockedOperations.destroy": "true",
		"creation.template": f.Lab.Template, "creation.user": f.AdminID, "template_info": nil, "$container": f.Lab.Hosts[0],
	})
	f.has(f.Lab.ID, params{"auto_poweron": true})
	disks := f.disks(id)
	equal(t, len(disks), 4)
	f.has(disks["0"], params{"size": 10*gib + 2*mib, "name_label": "root", "$SR": f.Lab.LocalSR})
	f.has(disks["4"], params{"size": gib, "$SR": f.Lab.SharedSR})
	equal(t, f.Record(f.Lab.Template), template)

	bare := f.id("vm.create", params{"template": f.Lab.Template, "name_label": "bare"})
	f.has(bare, params{"VIFs": list{}})
	builtIn := f.newVM(params{"template": f.Lab.BuiltInTemplate})
	f.has(builtIn, params{"creation.template": strings.TrimPrefix(f.Lab.BuiltInTemplate, f.Lab.ID+"-"), "$VBDs": list{}})
	dropped := f.newVM(params{"VDIs": list{with(extra, params{"userdevice": "0", "destroy": true}), with(extra, params{"userdevice": "5"})}})
	equal(t, len(f.disks(dropped)), 1)
	f.has(f.disks(dropped)["5"], params{"name_label": "data"})
}

func TestFailedCreateLeavesNothing(t *testing.T) {
	f := start(t, simulator.Timing{})
	other := f.AddPool("prod")
	before := f.objects(params{})
	shrink := params{"existingDisks": params{"0": params{"size": gib}}}
	for _, bad := range []params{
		shrink, {"memory": mib}, {"tags": "a"}, {"high_availability": "yes"}, {"blockedOperations": params{"delete": true}},
		{"template": f.Lab.BuiltInTemplate, "cloudConfig": "x"}, {"VIFs": list{params{"network": other.Network}}},
		{"VDIs": list{params{"SR": other.LocalSR, "size": gib, "type": "user", "name_label": "d"}}},
	} {
		f.fails(-32000, "vm.create", f.vmParams(bad))
	}
	f.fails(1, "vm.create", f.vmParams(params{"VIFs": list{params{"network": "Management"}}}))
	equal(t, f.objects(params{}), before)

	f.fails(-32000, "vm.create", f.vmParams(with(shrink, params{"blockedOperations": params{"destroy": true}})))
	equal(t, len(f.Records("VM")), 1) // its own block stops the clean-up
}

func TestLateBootAndDriveRemoval(t *testing.T) {
	f := start(t, simulator.Timing{Boot: simulator.Manual, Drivers: simulator.Manual, DriveRemoval: simulator.Manual})
	cloud := params{"cloudConfig": "${x}", "networkConfig": "net", "destroyCloudConfigVdiAfterBoot": true}
	id, unbooted, unstartable := f.newVM(with(cloud, booted)), f.newVM(cloud), f.newVM(with(booted, params{"memory": 1024 * gib}))
	keeper := f.newVM(with(booted, params{"cloudConfig": "x"}))
	drive := f.disks(id)["1"]
	f.has(drive, params{"name_label": simulator.CloudDriveName, "size": 10 * mib, "$SR": f.Lab.LocalSR})
	f.RemoveCloudDrives()
	f.has(id, params{"power_state": "Halted"})

	f.FinishBoots()
	f.has(id, params{"power_state": "Running", "pvDriversDetected": false, "mainIpAddress": nil, "memory.size": 1073733632})
	f.has(unstartable, params{"power_state": "Halted"})
	f.fails(10, "vm.stop", params{"id": id})
	f.StartDrivers()
	f.has(id, params{"pvDriversDetected": true, "mainIpAddress": at(f.Record(id), "addresses.0/ipv4/0").(string)})
	equal(t, len(f.disks(id)), 2)

	f.RemoveCloudDrives()
	f.gone(drive)
	equal(t, []int{len(f.disks(id)), len(f.disks(unbooted)), len(f.disks(keeper))}, []int{1, 2, 2})
	equal(t, f.CloudInit(id), simulator.CloudInit{UserData: "${x}", NetworkConfig: "net"})
}

func TestCPUAndMemory(t *testing.T) {
	f := start(t, simulator.Timing{})
	cpus := func(number, most int) params { return params{"CPUs": params{"number": number, "max": most}} }
	ranges := func(staticMin, dynamicMin, dynamicMax, staticMax int64) params {
		return params{"memory.static": list{staticMin, staticMax}, "memory.dynamic": list{dynamicMin, dynamicMax}}
	}
	pinned, roomy := ranges(512*mib, gib, gib, gib), params{"cpusMax": 4, "memoryStaticMax": 4 * gib}
	for _, c := range []struct {
		created, change params
		code            int
		want            params
	}{
		{nil, params{"CPUs": 4}, 0, cpus(4, 4)},
		{params{"CPUs": 4}, params{"CPUs": 2}, 0, cpus(2, 4)},
		{params{"CPUs": 4}, params{"cpusMax": 2}, 0, cpus(2, 2)},
		{booted, params{"CPUs": 2}, 13, cpus(1, 1)},
		{with(booted, roomy), params{"CPUs": 4}, 0, cpus(4, 4)},
		{with(booted, roomy), params{"cpusMax": 8}, 13, cpus(1, 4)},
		{booted, params{"CPUs": 2, "name_label": "db"}, 13, params{"name_label": "db"}},
		{nil, params{"memory": 2 * gib}, 0, ranges(512*mib, 2*gib, 2*gib, 2*gib)},
		{nil, params{"memory": 256 * mib}, -32000, pinned},
		{nil, params{"memoryMax": 256 * mib}, 0, ranges(256*mib, 256*mib, 256*mib, gib)},
		{nil, params{"memoryMax": 2 * gib}, 0, ranges(512*mib, gib, 2*gib, 2*gib)},
		{nil, params{"memoryMin": 2 * gib}, 0, ranges(512*mib, 2*gib, 2*gib, 2*gib)},
		{nil, params{"memoryStaticMax": 768 * mib}, 0, ranges(512*mib, 768*mib, 768*mib, 768*mib)},
		{booted, params{"memory": 768 * mib}, 13, pinned},
		{booted, params{"memoryMax": 2 * gib}, -32000, pinned},
		{booted, params{"memoryStaticMax": 2 * gib}, 13, pinned},
		{with(booted, roomy), params{"memory": 2 * gib}, 0, ranges(512*mib, gib, 2*gib, 4*gib)},
	} {
		id := f.newVM(c.created)
		if change := with(c.change, params{"id": id}); c.code == 0 {
			f.ok("vm.set", change)
		} else {
			f.fails(c.code, "vm.set", change)
		}
		f.has(id, c.want)
	}
	id := f.newVM(booted)
	f.ok("vm.setAndRestart", params{"id": id, "CPUs": 2})
	f.has(id, with(cpus(2, 2), params{"power_state": "Running"}))
	equal(t, f.Boots(id), 2)
}

func TestMergedSettings(t *testing.T) {
	f := start(t, simulator.Timing{})
	id := f.newVM(params{"CPUs": 2, "blockedOperations": params{"pause": true, "destroy": "why"}, "xenStoreData": params{"a": "1"}})
	f.ok("vm.set", params{
		"id": id, "blockedOperations": params{"pause": nil, "start": true}, "xenStoreData": params{"a": nil, "b": "2"},
		"notes": "n", "coresPerSocket": nil, "affinityHost": f.Lab.Hosts[1], "high_availability": "restart", "hvmBootFirmware": "uefi",
	})
	f.has(id, params{
		"blockedOperations": params{"destroy": "why", "start": "true"}, "xenStoreData": params{"vm-data/b": "2"}, "other.xo:notes": "n",
		"coresPerSocket": 2, "affinityHost": f.Lab.Hosts[1], "high_availability": "restart", "boot.firmware": "uefi",
	})
}

func TestPower(t *testing.T) {
	f := start(t, simulator.Timing{})
	id := f.newVM(nil)
	vm, forced := params{"id": id}, params{"id": id, "force": true}
	for _, step := range [][2]string{
		{"vm.start", "Running"}, {"vm.pause", "Paused"}, {"vm.start", "Running"}, {"vm.suspend", "Suspended"},
		{"vm.resume", "Running"}, {"vm.restart", "Running"}, {"vm.stop", "Halted"},
	} {
		f.ok(step[0], vm)
		f.has(id, params{"power_state": step[1]})
		f.has(f.links(id, "VIFs")[0], params{"attached": step[1] != "Halted"})
	}
	equal(t, f.Boots(id), 2)
	equal(t, f.fails(13, "vm.stop", vm), params{"objectId": id, "expected": "running", "actual": "halted"})
	f.fails(7, "vm.start", params{"id": id, "host": f.Lab.Hosts[1]}) // its disk is on the other host
	f.patch(f.Lab.Hosts[1], params{"power_state": "Halted"})
	f.fails(18, "vm.start", params{"id": id, "host": f.Lab.Hosts[1]})

	f.ok("vm.set", params{"id": id, "blockedOperations": params{"start": true, "hard_shutdown": true}})
	f.fails(5, "vm.start", vm)
	f.ok("vm.start", forced)
	f.fails(13, "vm.start", vm)
	f.SetGuestDrivers(id, false)
	f.fails(10, "vm.stop", vm)
	f.fails(11, "vm.restart", vm)
	f.fails(14, "vm.suspend", vm)
	f.fails(19, "vm.stop", with(forced, params{"bypassBlockedOperation": false}))
	f.ok("vm.stop", forced)
	f.has(id, params{"power_state": "Halted", "blockedOperations": params{"hard_shutdown": "true"}})

	f.ok("vm.set", params{"id": id, "cpusMax": 3})
	f.ok("vm.set", params{"id": id, "CPUs": 2})
	f.ok("vm.set", params{"id": id, "coresPerSocket": 3})
	f.has(id, params{"coresPerSocket": 2})
	f.failsInXAPI("VCPU_MAX_NOT_CORES_PER_SOCKET_MULTIPLE", "vm.start", vm)
}

func TestDeleteVM(t *testing.T) {
	f := start(t, simulator.Timing{})
	id := f.newVM(with(booted, params{"blockedOperations": params{"destroy": true}, "acls": list{params{"subject": "s", "action": "viewer"}}}))
	snapshot := f.Snapshot(id)
	parts := []string{id, f.disks(id)["0"], f.links(id, "VIFs")[0], snapshot, f.disks(snapshot)["0"]}
	equal(t, len(f.ok("acl.get", nil).(list)), 1)
	f.fails(5, "vm.delete", params{"id": id})
	equal(t, f.ok("acl.get", nil), list{})
	f.ok("vm.delete", params{"id": id, "forceBlockedOperation": true})
	f.gone(parts...)

	id = f.newVM(nil)
	disk := f.disks(id)["0"]
	f.ok("vm.delete", params{"id": id, "deleteDisks": false})
	f.has(disk, params{"$VBDs": list{}})
	f.fails(25, "vm.delete", params{"id": f.Lab.BuiltInTemplate})
}

func TestCopies(t *testing.T) {
	f := start(t, simulator.Timing{})
	id := f.newVM(with(booted, params{"tags": list{"owned"}, "blockedOperations": params{"destroy": true}}))
	f.ok("customField.set", params{"id": id, "name": "mark", "value": id})
	other := f.AddPool("recovery")
	clone, snapshot, restored := f.Clone(id, "copy"), f.Snapshot(id), f.Restore(id)
	replica, full := f.Replicate(id, other.LocalSR), f.ReplicateFull(id, f.Lab.SharedSR)
	mark := func(id string) any { return f.Record(id)["other"].(params)["XenCenter.CustomFields.mark"] }
	for _, copyID := range []string{clone, snapshot, restored, replica, full} {
		f.has(copyID, params{"creation": nil, "power_state": "Halted", "blockedOperations.destroy": nil})
		equal(t, mark(copyID), id)
	}
	f.has(clone, params{"name_label": "copy", "tags": list{"owned"}})
	f.has(snapshot, params{"type": "VM-snapshot", "$snapshot_of": id})
	f.has(restored, params{"tags": list{"owned", "restored from backup"}})
	f.has(full, params{"tags": list{"owned", "Disaster Recovery"}})
	f.has(replica, params{"name_label": "web", "tags": list{"owned", "Continuous Replication"}, "$pool": other.ID, "other.xo:backup:sr": other.LocalSR})
	f.has(f.links(replica, "VIFs")[0], params{"$network": other.Network})
	f.fails(5, "vm.start", params{"id": replica})
	f.ok("vm.start", params{"id": restored}) // beside its source, whose MAC it has
	f.ok("vm.start", params{"id": clone})

	f.ok("customField.remove", params{"id": id, "name": "mark"})
	f.ok("tag.add", params{"id": id, "tag": "later"})
	equal(t, mark(id), nil)
	f.Revert(snapshot)
	equal(t, mark(id), id)
	f.has(id, params{"tags": list{"owned", "later"}, "snapshots": list{snapshot}})

	f.DeleteTemplate(f.Lab.Template)
	equal(t, f.seen(f.Lab.Template), nil)
	f.has(id, params{"creation.template": f.Lab.Template})
	f.patch(id, params{"creation": nil})
	f.has(id, params{"creation": nil, "other.xo:" + id[:8]: nil})
}

func TestSeedVMs(t *testing.T) {
	f := start(t, simulator.Timing{})
	ids := f.SeedVMs(3, "fleet")
	equal(t, len(f.objects(params{"type": "VM", "tags": list{"fleet"}})), 3)
	for _, id := range ids {
		f.ok("vm.start", params{"id": id})
	}
	f.has(ids[2], params{"name_label": "vm-00002", "creation.template": f.Lab.Template})
	f.has(f.disks(ids[2])["0"], params{"size": int64(4 * gib)})
}
