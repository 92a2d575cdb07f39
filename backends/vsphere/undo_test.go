package vsphere_test

import "testing"

func TestUndoStartsTheVMThatWasReplacedAndKept(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	text := inventory("ours", vmDoc("web", "template: base, powerState: running"))
	cli.Record(text)
	old := l.vm("web").Self
	cli.Record(text, "--replace", "vm/web", "--keep-replaced").Undo()
	l.equal(l.vm("web").Self, old)
	l.equal(l.runs("web"), true)
}

func TestUndoNeverErasesADiskThatWasThereBefore(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	detach := inventory("ours", vmDoc("web", "", `absent: {disks: ["scsi0:1"]}`))
	cli.Record(inventory("ours", vmDoc("web", `template: base, cpus: 1, disks: [{slot: "scsi0:1", size: 1GiB, keep: true}]`)))
	file := fileOf(disksOf(l.vm("web"))[1])
	attach := func(name, fields, keep string) string {
		return inventory("ours", vmDoc(name, fields+`, disks: [{slot: "scsi0:1", file: "`+file+`", keep: `+keep+`}]`))
	}
	cli.Record(detach)

	cli.Record(attach("web", "cpus: 4", "true")).Undo()
	l.equal(len(disksOf(l.vm("web"))), 1)
	cli.Record(attach("new", "template: base", "true")).Undo()
	l.equal(l.exists("VirtualMachine", "new"), false)

	cli.Record(attach("web", "cpus: 4", "false")).Undo("disks[scsi0:1] stays")
	l.equal(fileOf(disksOf(l.vm("web"))[1]), file)
	l.equal(l.vm("web").Config.Hardware.NumCPU, int32(1))
	cli.Record(attach("web", "cpus: 1", "true"))
	cli.Record(detach)
	cli.Record(attach("new", "template: base", "false")).Undo("deleting it would erase what was there before the run: disks[scsi0:1]")
	l.equal(fileOf(disksOf(l.vm("new"))[1]), file)
}

func TestUndoListsAFirstStoragePolicy(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	cli.Record(inventory("ours", vmDoc("web", "template: base, cpus: 1")))
	cli.Record(inventory("ours", vmDoc("web", "cpus: 4, storagePolicy: Mirrored"))).Undo("storagePolicy cannot come back")
	l.equal(l.vm("web").Config.Hardware.NumCPU, int32(1))
}

func TestAnUplinkThatWasUsedTakesTwoUndos(t *testing.T) {
	t.Parallel()
	_, cli := newCLI(t)
	text := func(uplinks, active string) string {
		return inventory("ours", doc("DistributedSwitch", "s", "datacenter: DC0, uplinks: "+uplinks), doc("PortGroup", "p", "switch: s, teaming: {active: "+active+"}"))
	}
	cli.Record(text("[a, b]", "[a]"))
	for _, uplinks := range []string{"[a, b, c]", "[a, c]"} {
		run := cli.Record(text(uplinks, "[c]"))
		run.Undo("uplinks cannot come back: the teaming of PortGroup/p names")
		cli.Empty("-f", cli.File(text(uplinks, "[a]")))
		run.Undo()
		cli.Empty("-f", cli.File(text("[a, b]", "[a]")))
	}
}
