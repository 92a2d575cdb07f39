package simulator

import (
	"fmt"

	"github.com/google/uuid"
)

// newPlatform is the platform version of XCP-ng 8.3.
const newPlatform = "3.4.0"

// Pool holds the IDs of what a pool starts with. Only the names of the pool and its hosts differ between pools.
type Pool struct {
	ID     string
	Server string   // Xen Orchestra's connection to it
	Hosts  []string // NAME-1, which is the master, and NAME-2

	// Template is "Ubuntu 24.04": 1 CPU, 1 GiB of memory (static minimum 512 MiB), a 4 GiB disk at position 0
	// on LocalSR, an empty CD drive at position 3, and a VIF.
	Template string
	// BuiltInTemplate is "Other install media". It has no disk, and its ID is not its UUID.
	BuiltInTemplate string

	LocalSR  string // "Local storage", on the master
	SharedSR string // "Shared storage"

	Network      string // "Management", on eth0
	PIF          string // the master's eth0
	TrunkNetwork string // "Trunk", on eth1
	TrunkPIF     string // the master's eth1
}

// AddPool connects another pool like "lab".
func (s *Server) AddPool(name string) (ids Pool) {
	s.arrange(func(w *world) { ids = w.addPool(name) })
	return ids
}

// AddSRIOV adds an SR-IOV network on an interface of a pool, and returns its ID.
// Its PIFs have the interface's name and no VLAN, like the physical ones.
func (s *Server) AddSRIOV(poolID, device string) (id string) {
	s.arrange(func(w *world) {
		net := w.addNetwork(poolID, "SR-IOV "+device, defaultMTU)
		for _, server := range each[*host](w, mustFind[*pool](w, poolID).hosts) {
			port := w.addPIF(net, server, device, untagged)
			port.Physical, port.sriov = false, true
		}
		id = net.ID
	})
	return id
}

// AddLocalStorage adds a storage repository that only one host has, and returns its ID.
func (s *Server) AddLocalStorage(hostID, name string) (id string) {
	s.arrange(func(w *world) {
		id = w.addSR(mustFind[*pool](w, mustFind[*host](w, hostID).Pool), name, "ext", hostID).ID
	})
	return id
}

func (w *world) addPool(name string) Pool {
	home := &pool{header: newHeader(typePool, ""), labels: named(name), Platform: newPlatform, CPUs: processors{Cores: 64, Sockets: 4}, Other: map[string]string{}}
	home.Pool, home.PoolID = home.ID, home.ID
	w.add(home)
	management, trunk := w.addNetwork(home.ID, "Management", defaultMTU), w.addNetwork(home.ID, "Trunk", defaultMTU)
	management.Bridge, trunk.Bridge = "xenbr0", "xenbr1"
	for i := range 2 {
		server := w.addHost(home, fmt.Sprintf("%s-%d", name, i+1))
		w.addPIF(management, server, "eth0", untagged).Management = true
		w.addPIF(trunk, server, "eth1", untagged)
	}
	home.Master = home.hosts[0]
	local, shared := w.addSR(home, "Local storage", "ext", home.Master), w.addSR(home, "Shared storage", "nfs", home.ID)
	home.DefaultSR = local.ID
	home.server = &xenServer{
		ID: uuid.NewString(), Label: name, Host: find[*host](w.live, home.Master).Address,
		Enabled: true, Status: statusConnected, PoolID: home.ID, Username: "root", Master: home.Master, PoolName: name,
	}
	for _, member := range each[*host](w, home.hosts) {
		home.server.MemberAddresses = append(home.server.MemberAddresses, member.Address)
	}
	w.stored[home.server.ID] = home.server
	return Pool{
		ID: home.ID, Server: home.server.ID, Hosts: copyOf(home.hosts), LocalSR: local.ID, SharedSR: shared.ID,
		Template: w.addUbuntuTemplate(local, management).ID, BuiltInTemplate: w.addBuiltInTemplate(home).ID,
		Network: management.ID, PIF: management.PIFs[0], TrunkNetwork: trunk.ID, TrunkPIF: trunk.PIFs[0],
	}
}

func (w *world) addHost(home *pool, name string) *host {
	w.serial++
	server := &host{
		header: newHeader(typeHost, home.ID), labels: named(name), Hostname: name, Address: fmt.Sprintf("192.0.2.%d", byte(w.serial)),
		Enabled: true, PowerState: running, Version: "8.3.0", ProductBrand: "XCP-ng",
		CPUs: processors{Cores: 32, Sockets: 2}, Memory: hostMemory{Size: 256 * gib, Usage: gib},
		PIFs: []string{}, ResidentVMs: []string{}, Other: map[string]string{},
	}
	home.hosts = append(home.hosts, server.ID)
	w.add(server)
	dom0 := blankVM(typeController, home.ID, "Control domain on host: "+name)
	w.add(dom0)
	w.setPower(dom0, running, server.ID)
	return server
}

func (w *world) addSR(home *pool, name, srType, container string) *sr {
	storage := &sr{
		header: newHeader(typeSR, home.ID), labels: named(name), SRType: srType, ContentType: "user", AllocationStrategy: "thin",
		Shared: container == home.ID, Container: container, Size: 4096 * gib, VDIs: []string{}, Other: map[string]string{},
	}
	w.add(storage)
	return storage
}

func blankVM(objectType, poolID, name string) *vm {
	return duplicate(&vm{
		header: header{Pool: poolID}, labels: named(name), CPUs: cpuCount{Number: 1, Max: 1}, CoresPerSocket: 1,
		Memory: memory{Static: [2]int64{512 * mib, gib}, Dynamic: [2]int64{gib, gib}},
		Boot:   boot{Firmware: "bios", Order: "cdn"}, VirtualizationMode: "hvm", VGA: "std", VideoRAM: 8,
		Other: map[string]string{}, XenStoreData: map[string]string{},
	}, objectType)
}

func (w *world) addUbuntuTemplate(storage *sr, net *network) *vm {
	template := blankVM(typeTemplate, storage.Pool, "Ubuntu 24.04")
	template.IsDefaultTemplate, template.TemplateInfo = new(false), &templateInfo{Disks: []dict{}, InstallMethods: []string{}}
	template.Other["base_template_name"] = "Ubuntu Noble Numbat 24.04"
	w.add(template)
	w.addVBD(template, vbd{Position: "0", Bootable: true, VDI: w.addVDI(storage.ID, named("Ubuntu 24.04 root"), 4*gib).ID})
	w.addVBD(template, vbd{Position: cdPosition, IsCD: true, ReadOnly: true})
	w.addVIF(template, vif{Device: "0", Network: net.ID, Checksums: true})
	return template
}

func (w *world) addBuiltInTemplate(home *pool) *vm {
	template := blankVM(typeTemplate, home.ID, "Other install media")
	template.UUID = uuid.NewSHA1(uuid.Nil, []byte(template.Name)).String() // the same in every pool
	template.ID, template.IsDefaultTemplate = home.UUID+"-"+template.UUID, new(true)
	template.TemplateInfo = &templateInfo{
		Disks:          []dict{{"device": "0", "size": int64(10 * gib), "SR": "", "bootable": true, "type": "system"}},
		InstallMethods: []string{"cdrom"},
	}
	w.add(template)
	return template
}
