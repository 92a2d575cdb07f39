package simulator

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	defaultBoot = 2
	// probePeriod is the seconds between two of a host's probes. The simulator's clock jumps ahead to the next one.
	probePeriod = 30
	agentSilent = "error: Guest agent is not responding: QEMU guest agent is not connected"
)

// guest is the system inside a VM. Each has one-context and the QEMU guest agent.
type guest struct {
	booted  bool // it stays so while its memory is saved
	due     int  // the count of reads at which its boot ends
	started int64
	// monitoring is its latest record. As in oned, a probe is merged into it, and nothing is ever taken out.
	monitoring template
}

// BreakGuest keeps the guest of the VM with that ID, which need not exist yet, from coming up at any later boot.
func (s *Server) BreakGuest(id int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inventory.broken.put(id, true)
}

// GuestsUp returns the IDs of the VMs whose guests serve, whatever oned has heard of them.
func (s *Server) GuestsUp() (ids []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range s.inventory.vms.sorted() {
		if v.guest.booted && v.state.state == vmActive {
			ids = append(ids, v.id)
		}
	}
	return ids
}

// startGuest begins with a probe that finds only the VM's disks, and so repeats what the last boot had said.
func (inv *inventory) startGuest(v *vm) {
	v.guest.started = max(time.Now().Unix(), int64(number(v.guest.monitoring.get("TIMESTAMP")))+1)
	v.guest.due = inv.reads + cmp.Or(inv.Boot, defaultBoot)
	inv.booting.put(v.id, true)
	inv.probe(v, 1, nil)
}

func (inv *inventory) stopGuest(v *vm, keepsMemory bool) {
	v.guest.booted = v.guest.booted && keepsMemory
	inv.booting.put(v.id, false)
}

// finishBoots ends those that are due at that count of reads.
func (inv *inventory) finishBoots(reads int) {
	for id := range inv.booting {
		v := inv.vms.items[id]
		if v.guest.due > reads {
			continue
		}
		inv.booting.put(id, false)
		if !v.guest.booted && inv.broken[id] {
			inv.probe(v, probePeriod, vector{"VM_QEMU_PING": agentSilent})
			continue
		}
		if context := v.hardware.vector("CONTEXT"); !v.guest.booted && context["REPORT_READY"] == "YES" && isYes(context["TOKEN"]) {
			v.tpl.set("READY", "YES")
		}
		v.guest.booted = true
		found := vector{"VM_QEMU_PING": "{}"}
		if addresses := v.guestAddresses(); addresses != "" && !inv.Version610 {
			found["GUEST_IP_ADDRESSES"] = addresses
		}
		inv.probe(v, probePeriod, found)
	}
}

// guestAddresses gives a NIC without an IPv4 lease an address as if from DHCP.
func (v *vm) guestAddresses() string {
	var addresses []string
	for i, nic := range v.hardware.vectors("NIC") {
		addresses = append(addresses, cmp.Or(nic["IP"], fmt.Sprint("203.0.113.", 1+(v.id*4+i)%254)), fmt.Sprintf("fe80::%x:%x", v.id%0xffff+1, i+1))
	}
	return strings.Join(addresses, ",")
}

// probe records what a host finds some seconds after a VM's start.
func (inv *inventory) probe(v *vm, seconds int64, found vector) {
	if !inv.Monitor {
		return
	}
	if v.guest.monitoring == nil {
		v.guest.monitoring = template{}
	}
	v.guest.monitoring.setAll(found)
	v.guest.monitoring.setAll(vector{"ID": strconv.Itoa(v.id), "TIMESTAMP": strconv.FormatInt(v.guest.started+seconds, 10)})
}

// listMonitoring keeps only each VM's latest record, whatever period is asked for.
func (inv *inventory) listMonitoring(c *call) (any, error) {
	var d document
	d.element("MONITORING_DATA", func() {
		for _, v := range inv.vms.visible(c, func(v *vm) bool { return v.guest.monitoring != nil && passes(c.number(0), c.user, &v.object) }) {
			d.template("MONITORING", v.guest.monitoring)
		}
	})
	return d.String(), nil
}
