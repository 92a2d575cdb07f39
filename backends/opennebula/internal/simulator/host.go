package simulator

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

const (
	hostInit      = 0
	hostMonitored = 2
	hostDisabled  = 4
	hostOffline   = 8

	hostCPU    = 800
	hostMemory = 16 << 20 // KiB
)

type host struct {
	object
	state                 int
	imDriver, vmDriver    string
	cluster               *cluster
	totalCPU, totalMemory int
	vms                   idSet
}

func (inv *inventory) installHosts() {
	inv.hosts = install(inv, &pool[*host]{
		kind:   kind{api: "host", tag: "HOST", noun: "host", aclName: "HOST", allocateCode: inv.placementCode()},
		render: inv.renderHost,
		accept: func(h *host, tpl template) error {
			h.imDriver, h.vmDriver = cmp.Or(tpl.get("IM_MAD"), h.imDriver), cmp.Or(tpl.get("VM_MAD"), h.vmDriver)
			tpl.setAll(vector{"IM_MAD": h.imDriver, "VM_MAD": h.vmDriver})
			return nil
		},
		destroy: inv.deleteHost,
	})
	inv.hosts.allocator("nssi", inv.allocateHost)
	inv.hosts.method("status", "i", administer, inv.setHostStatus)
}

var notInHostName = regexp.MustCompile(`[^\w.-]`)

func checkHost(name, imDriver, vmDriver string) error {
	switch bad := notInHostName.FindString(name); {
	case len(name) < 2 || len(name) > 63:
		return invalid("Invalid HOSTNAME, HOSTNAME length should be greater than 1, but smaller than 64 characters")
	case bad != "":
		return invalid("Invalid HOSTNAME, '%s' is invalid character for a HOSTNAME", bad)
	case strings.TrimLeft(name, "-._") != name:
		return invalid("Invalid HOSTNAME, first character can't be '%c'", name[0])
	case strings.TrimRight(name, "-._") != name:
		return invalid("Invalid HOSTNAME, last character can't be '%c'", name[len(name)-1])
	case imDriver == "":
		return invalid("IM_MAD_NAME cannot be empty.")
	case vmDriver == "":
		return invalid("VMM_MAD_NAME cannot be empty.")
	}
	return nil
}

func (inv *inventory) allocateHost(c *call) (any, error) {
	cl, err := inv.clusterFor(c.number(3))
	if err != nil {
		return nil, err
	}
	if err := inv.hosts.mayCreate(c.user); err != nil {
		return nil, err
	}
	h := &host{object: object{name: c.text(0), tpl: nothingReserved()}, imDriver: c.text(1), vmDriver: c.text(2), cluster: cl, vms: idSet{}}
	if err := checkHost(h.name, h.imDriver, h.vmDriver); err != nil {
		return nil, inv.hosts.notAllocated(err)
	}
	if err := inv.hosts.admit(c, h.name); err != nil {
		return nil, err
	}
	h.tpl.setAll(vector{"IM_MAD": h.imDriver, "VM_MAD": h.vmDriver})
	cl.hosts[inv.hosts.add(h)] = true
	inv.monitorHost(h)
	return h.id, nil
}

// monitorHost writes a probe's findings into the host's own template, over any keys of the same name.
func (inv *inventory) monitorHost(h *host) {
	if !inv.Monitor {
		return
	}
	inv.later(func(bool) {
		if h.state != hostInit {
			return
		}
		h.state, h.totalCPU, h.totalMemory = hostMonitored, hostCPU, hostMemory
		h.tpl.setAll(vector{"ARCH": "x86_64", "CPUSPEED": "3200", "HOSTNAME": "dummy", "HYPERVISOR": "dummy", "MODELNAME": "Dummy"})
		if !inv.Version610 {
			h.tpl.setAll(vector{"TOTALCPU": strconv.Itoa(hostCPU), "TOTALMEMORY": strconv.Itoa(hostMemory)})
		}
	})
}

func (inv *inventory) setHostStatus(c *call, h *host) error {
	switch c.number(1) {
	case 0:
		h.state = hostInit
		inv.monitorHost(h)
	case 1:
		h.state = hostDisabled
	case 2:
		h.state, h.totalCPU, h.totalMemory = hostOffline, 0, 0
	default:
		return invalid("Wrong status code")
	}
	return nil
}

func (inv *inventory) deleteHost(_ *call, h *host) error {
	if len(h.vms) > 0 {
		return inv.hosts.notDeleted("Can not remove a host with running VMs")
	}
	inv.hosts.remove(h)
	delete(h.cluster.hosts, h.id)
	inv.dropFromVDCs(vdcHosts, h.id)
	return nil
}

// available takes off a total what the host, or else its cluster, reserves: an amount or a percentage.
func (h *host) available(total int, key string) int {
	if h.state == hostOffline {
		return 0
	}
	reserved := cmp.Or(h.tpl.get(key), h.cluster.tpl.get(key))
	if percent, relative := strings.CutSuffix(reserved, "%"); relative {
		return total * (100 - number(percent)) / 100
	}
	return total - number(reserved)
}

func (inv *inventory) hostUsage(h *host) (cpu, memory float64) {
	for id := range h.vms {
		cpu += inv.vms.items[id].cpu()
		memory += inv.vms.items[id].memory()
	}
	return cpu, memory
}

func (inv *inventory) renderHost(d *document, h *host) {
	d.fields("ID", h.id, "NAME", h.name, "STATE", h.state, "PREV_STATE", h.state, "IM_MAD", h.imDriver, "VM_MAD", h.vmDriver,
		"CLUSTER_ID", h.cluster.id, "CLUSTER", h.cluster.name)
	cpu, memory := inv.hostUsage(h)
	d.record("HOST_SHARE", "MEM_USAGE", int(memory*1024), "CPU_USAGE", int(cpu*100), "TOTAL_MEM", h.totalMemory, "TOTAL_CPU", h.totalCPU,
		"MAX_MEM", h.available(h.totalMemory, "RESERVED_MEM"), "MAX_CPU", h.available(h.totalCPU, "RESERVED_CPU"),
		"RUNNING_VMS", len(h.vms), "VMS_THREAD", 1, "DATASTORES", "", "PCI_DEVICES", "", "NUMA_NODES", "")
	d.fields("VMS", h.vms)
	d.template("TEMPLATE", h.tpl)
	d.empty("MONITORING")
}
