package main

import (
	"context"
	"fmt"

	"github.com/invctl/invctl/backends/internal/bench"
	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
)

var applies = []bench.Apply{
	{Work: "Creating %s running VMs", Documents: fleet},
	{Work: "Attaching %s VMs to tags of five", Documents: func(size int) []string {
		tags := bench.SmallGroups(`{apiVersion: vsphere/v1, kind: Tag, metadata: {name: team-%d}, spec: {category: team, members: %s}}`, "vm-", size)
		return append(tags, "{apiVersion: vsphere/v1, kind: TagCategory, metadata: {name: team}}")
	}},
	{Work: "Attaching %s VMs to one tag", Documents: func(size int) []string {
		return []string{
			"{apiVersion: vsphere/v1, kind: TagCategory, metadata: {name: env}}",
			fmt.Sprintf("{apiVersion: vsphere/v1, kind: Tag, metadata: {name: prod}, spec: {category: env, members: %s}}", bench.Names("vm-", 1, size)),
		}
	}},
	{Work: "Creating %s folders", Documents: func(size int) []string { return []string{vmFolders("empty", size)} }},
}

// emptyVCenter answers at once, and its tasks take no time.
func emptyVCenter(int) (bench.Site, func(), error) {
	server, err := simulator.Start(context.Background(), simulator.Options{})
	if err != nil {
		return bench.Site{}, nil, err
	}
	return siteOf(server), server.Close, nil
}

func vmFolders(prefix string, count int) string {
	return fmt.Sprintf(`{apiVersion: vsphere/v1, kind: Folder, forEach: 1..%d, metadata: {name: "%s-${each}"}, spec: {datacenter: DC0, type: vm}}`, count, prefix)
}

// fleet declares folders, and in each of them VMs of the shape that the simulator seeds.
func fleet(vms int) []string {
	documents := []string{vmFolders("folder", folders)}
	for i := range vms {
		documents = append(documents, fmt.Sprintf(`{apiVersion: vsphere/v1, kind: VirtualMachine, metadata: {name: vm-%d}, spec: {
  datacenter: DC0, folder: folder-%d, cluster: DC0_C0, datastore: LocalDS_0, cpus: 2, memory: 1GiB, note: Benchmark machine,
  disks: [{slot: "scsi0:0", size: 1GiB}], nics: [{slot: 0, network: DC0_DVPG0}], extraConfig: {guestinfo.role: benchmark},
  powerState: running}}`, 1+i, 1+i%folders))
	}
	return documents
}

// create applies a fleet to a new vCenter that takes its time.
func create(b *bench.Bench) (bench.Sample, error) {
	server, err := simulator.Start(context.Background(), simulator.Options{Delay: b.Delay, TaskTime: taskTime})
	if err != nil {
		return bench.Sample{}, err
	}
	defer server.Close()
	return b.ApplyAll(siteOf(server), fleet(newVMs))
}
