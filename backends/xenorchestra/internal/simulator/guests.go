package simulator

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// A guest boots in two steps: its kernel loads the drivers, and then its agent reports its version and addresses.
// The pool keeps the addresses of a halted VM, copies them to a clone, and forgets them at the next start.

// HangBoots has a guest hang at each later boot, after its kernel has loaded the drivers, or ends that.
// VMs inherit it from their template.
func (s *Server) HangBoots(vmID string, hang bool) {
	s.arrange(func(w *world) { mustFind[*vm](w, vmID).hangs = hang })
}

// WithholdLeases leaves a guest's NICs with link-local addresses only, as when DHCP fails. VMs inherit it from their template.
func (s *Server) WithholdLeases(vmID string) {
	s.arrange(func(w *world) {
		mustFind[*vm](w, vmID).noLeases = true
		w.touch(w.live[vmID])
	})
}

// StartAgents has the guests whose drivers have reported finish their boot.
func (s *Server) StartAgents() { s.arrange(func(w *world) { w.runAll(agentReport) }) }

func (machine *vm) hasDrivers() bool { return machine.driversUp && !machine.noDrivers }

func (machine *vm) hasAgent() bool {
	return machine.hasDrivers() && machine.agentUp && !machine.noAgent
}

func (w *world) bootGuest(machine *vm) {
	machine.Addresses, machine.MainIPAddress = nil, ""
	thisBoot, hangs := machine.boots, machine.hangs
	stillBooting := func() bool {
		return w.live[machine.ID] != nil && machine.boots == thisBoot && machine.PowerState != halted
	}
	w.later(driversReport, func() {
		if !stillBooting() {
			return
		}
		edit[*vm](w, machine.ID).driversUp = true
		w.later(agentReport, func() {
			if stillBooting() && !hangs {
				edit[*vm](w, machine.ID).agentUp = true
			}
		})
	})
}

// deriveGuest fills the fields that come from the guest's reports.
func (w *world) deriveGuest(machine *vm) {
	machine.DriversDetected, machine.AgentDetected, machine.XenTools = nil, nil, nil
	if machine.hasDomain() {
		machine.DriversDetected, machine.AgentDetected, machine.XenTools = new(machine.hasDrivers()), new(machine.hasAgent()), false
		machine.Addresses, machine.MainIPAddress = map[string]string{}, ""
	}
	if machine.Addresses == nil {
		machine.Addresses = map[string]string{}
	}
	if !machine.hasDomain() || !machine.hasAgent() {
		return
	}
	machine.XenTools = dict{"major": 7, "minor": 30, "version": 7.3}
	for _, nic := range each[*vif](w, machine.VIFs) {
		if !nic.Attached {
			continue
		}
		lease := w.leaseFor(nic.MAC)
		machine.Addresses[nic.Device+"/ipv6/0"] = fmt.Sprintf("fe80::%x", lease)
		if static := machine.staticAddress(nic.Device); static != "" {
			machine.Addresses[nic.Device+"/ipv4/0"] = static
		} else if !machine.noLeases {
			machine.Addresses[nic.Device+"/ipv4/0"] = fmt.Sprintf("198.18.%d.%d", byte(lease>>8), byte(lease))
		}
	}
	if keys := sortedKeys(machine.Addresses); len(keys) > 0 {
		firstIPv4 := slices.IndexFunc(keys, func(key string) bool { return strings.Contains(key, "ipv4") })
		machine.MainIPAddress = machine.Addresses[keys[max(firstIPv4, 0)]]
	}
}

// leaseFor numbers the MACs, so that a NIC gets the same address at each boot.
func (w *world) leaseFor(mac string) int {
	if w.leases[mac] == 0 {
		w.leases[mac] = len(w.leases) + 1
	}
	return w.leases[mac]
}

// staticAddress returns the first IPv4 address that a network configuration of version 2 gives a NIC.
// Its ethernets are taken for the NICs, in the order of their names.
func (machine *vm) staticAddress(device string) string {
	if machine.cloudInit == nil {
		return ""
	}
	var config struct {
		Ethernets map[string]struct{ Addresses []string }
	}
	_ = yaml.Unmarshal([]byte(machine.cloudInit.NetworkConfig), &config) // a guest that cannot read it uses DHCP
	for i, name := range slices.Sorted(maps.Keys(config.Ethernets)) {
		for _, text := range config.Ethernets[name].Addresses {
			if prefix, err := netip.ParsePrefix(text); err == nil && prefix.Addr().Is4() && fmt.Sprint(i) == device {
				return prefix.Addr().String()
			}
		}
	}
	return ""
}
