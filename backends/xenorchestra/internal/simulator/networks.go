package simulator

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
)

const (
	untagged       = -1
	maxVLAN        = 4094
	defaultMTU     = 1500
	maxInterfaces  = 7
	defaultLocking = "network_default"
)

var networkMethods = map[string]method{
	"network.create": {
		run: (*world).createNetwork, resolve: lookups{"pool": {typePool}, "pif": {typePIF}}, detail: "name", invent: inventID,
		params: fields{
			"pool": text, "name": text, "description": opt(emptyOK),
			"pif": opt(text), "vlan": opt(integer), "mtu": mtuRule, "nbd": opt(flag),
		},
	},
	"network.set": {
		run: onLive((*world).setNetwork), resolve: byID(typeNetwork),
		params: fields{
			"id": text, "name_label": opt(text), "name_description": opt(emptyOK),
			"mtu": mtuRule, "automatic": opt(flag), "defaultIsLocked": opt(flag), "nbd": opt(flag),
		},
	},
	"network.delete": {run: onLive((*world).deleteNetwork), params: idOnly, resolve: byID(typeNetwork)},
	"vm.createInterface": {
		run: (*world).createInterface, resolve: lookups{"vm": {typeVM}, "network": {typeNetwork}}, invent: inventID,
		params: addresses.with(fields{"vm": text, "network": text, "position": opt(quantity), "mac": opt(text)}),
	},
	"vif.set": {
		run: (*world).setVIF, resolve: lookups{"id": {typeVIF}, "network": {typeNetwork}}, invent: echoID,
		params: addresses.with(fields{
			"id": text, "network": opt(text), "mac": opt(text), "attached": opt(flag), "lockingMode": opt(text),
			"rateLimit": opt(oneOf("number", "null")), "resourceSet": opt(text), "txChecksumming": opt(flag),
		}),
	},
	"vif.delete": {
		params: idOnly, resolve: byID(typeVIF),
		run: onLive(func(w *world, nic *vif, _ request) error {
			if nic.Attached && w.isSRIOV(nic.Network) {
				return errSRIOVPlug
			}
			w.destroyVIF(nic)
			return nil
		}),
	},
	"vif.connect": {
		params: idOnly, resolve: byID(typeVIF),
		run: onLive(func(w *world, nic *vif, _ request) error { return w.hotPlug(nic.VM, nic.plug) }),
	},
	"vif.disconnect": {
		params: idOnly, resolve: byID(typeVIF),
		run: onLive(func(_ *world, nic *vif, _ request) error { return unplug(nic, nic.Attached) }),
	},
}

func (w *world) addNetwork(poolID, name string, mtu int64) *network {
	w.serial++
	net := &network{
		header: newHeader(typeNetwork, poolID), labels: named(name), MTU: mtu, Bridge: "xapi" + strconv.Itoa(w.serial),
		PIFs: []string{}, VIFs: []string{}, Other: map[string]string{"automatic": "false"},
	}
	w.add(net)
	return net
}

func (w *world) addPIF(net *network, server *host, device string, vlan int64) *pif {
	port := &pif{
		header: newHeader(typePIF, net.Pool), Host: server.ID, Network: net.ID,
		Device: device, VLAN: vlan, Physical: vlan == untagged, MTU: net.MTU, Attached: true,
		Mode: "None", IPv6Mode: "None", IPv6: []string{},
	}
	net.PIFs, server.PIFs = append(net.PIFs, port.ID), append(server.PIFs, port.ID)
	w.touch(net)
	w.touch(server)
	w.add(port)
	return port
}

func (w *world) createNetwork(r request) (any, error) {
	home, trunk := find[*pool](w.live, r.text("pool")), find[*pif](w.live, r.text("pif"))
	vlan := int64(valueOr(r.args, "vlan", 0.0))
	if trunk != nil {
		if err := cmp.Or(samePool(home, trunk), w.checkVLAN(trunk, vlan)); err != nil {
			return nil, err
		}
	}
	net := w.addNetwork(home.ID, r.text("name"), int64(valueOr[float64](r.args, "mtu", defaultMTU)))
	net.trunk = r.text("pif")
	net.Description = valueOr(r.args, "description", "Created with Xen Orchestra")
	w.barrier() // the network is cached on return; its PIFs and its NBD flag are not
	edit[*network](w, net.ID).NBD = r.flag("nbd")
	for _, server := range each[*host](w, home.hosts) {
		if trunk != nil && server.PowerState == running {
			w.addPIF(net, server, trunk.Device, vlan)
		}
	}
	return net.ID, nil
}

func (w *world) checkVLAN(trunk *pif, vlan int64) error {
	if vlan < 0 || vlan > maxVLAN {
		return xapiError("VLAN_TAG_INVALID", strconv.FormatInt(vlan, 10))
	}
	if trunk.VLAN != untagged {
		return xapiError("PIF_IS_VLAN", trunk.ID)
	}
	if trunk.IsBondSlave {
		return xapiError("CANNOT_ADD_VLAN_TO_BOND_SLAVE", trunk.ID)
	}
	for _, port := range each[*pif](w, find[*host](w.live, trunk.Host).PIFs) {
		if port.Device == trunk.Device && port.VLAN == vlan {
			return alreadyExists(port.ID, typePIF)
		}
	}
	return nil
}

func (w *world) setNetwork(net *network, r request) error {
	if mtu, sent := r.args["mtu"].(float64); sent {
		net.MTU = int64(mtu)
		if !w.replug(net) {
			return errors.New("Some network interfaces could not be updated.") //nolint:staticcheck,revive // the server's own words
		}
	}
	err := setFields(net, r.args, "name_label", "name_description", "automatic", "defaultIsLocked", "nbd")
	net.Other["automatic"] = strconv.FormatBool(net.Automatic)
	return err
}

// replug interrupts every link of a network, whether or not its MTU has changed, and reports whether all let it.
func (w *world) replug(net *network) bool {
	all := true
	for _, port := range each[*pif](w, net.PIFs) {
		switch {
		case !port.Attached:
		case port.Management || port.DisallowUnplug:
			all = false
		default:
			edit[*pif](w, port.ID).MTU = net.MTU
			w.replugs[port.ID]++
		}
	}
	for _, nic := range each[*vif](w, net.VIFs) {
		switch owner := find[*vm](w.live, nic.VM); {
		case !nic.Attached || owner.PowerState != running:
		case owner.noDrivers:
			all = false
		default:
			edit[*vif](w, nic.ID).MTU = net.MTU
			w.replugs[nic.ID]++
		}
	}
	return all
}

// deleteNetwork destroys the VLANs before it finds out whether it may go on.
func (w *world) deleteNetwork(net *network, _ request) error {
	for _, port := range each[*pif](w, net.PIFs) {
		if port.VLAN != untagged {
			server := edit[*host](w, port.Host)
			net.PIFs, server.PIFs = without(net.PIFs, port.ID), without(server.PIFs, port.ID)
			w.remove(port)
		}
	}
	nics := each[*vif](w, net.VIFs)
	if i := slices.IndexFunc(nics, func(nic *vif) bool { return nic.Attached }); i >= 0 {
		return xapiError("NETWORK_CONTAINS_VIF", nics[i].ID)
	}
	if len(net.PIFs) > 0 {
		return xapiError("NETWORK_CONTAINS_PIF", net.PIFs...)
	}
	for _, nic := range nics {
		w.destroyVIF(nic)
	}
	w.remove(net)
	return nil
}

func (nic *vif) plug(attached bool) { nic.Attached = attached }

// addVIF gives a VM an interface like model, unplugged, with a new MAC if model has none.
func (w *world) addVIF(machine *vm, model vif) *vif {
	nic, net := &model, edit[*network](w, model.Network)
	nic.header, nic.VM, nic.MTU, nic.Attached = newHeader(typeVIF, machine.Pool), machine.ID, net.MTU, false
	nic.IPv4, nic.IPv6, nic.LockingMode = copyOf(nic.IPv4), copyOf(nic.IPv6), cmp.Or(nic.LockingMode, defaultLocking)
	nic.Other = map[string]string{}
	maps.Copy(nic.Other, model.Other)
	if nic.MAC == "" {
		nic.MAC = w.newMAC()
	}
	machine.VIFs, net.VIFs = append(machine.VIFs, nic.ID), append(net.VIFs, nic.ID)
	w.touch(machine)
	w.add(nic)
	return nic
}

func (w *world) newMAC() string {
	w.serial++
	return fmt.Sprintf("ae:5c:0d:%02x:%02x:%02x", byte(w.serial>>16), byte(w.serial>>8), byte(w.serial))
}

var macPattern = regexp.MustCompile(`^([[:xdigit:]]{2}:){5}[[:xdigit:]]{2}$`)

func (w *world) createVIF(machine *vm, model vif) (*vif, error) {
	if model.MAC != "" && !macPattern.MatchString(model.MAC) {
		return nil, xapiError("MAC_INVALID", model.MAC)
	}
	var taken []string
	for _, nic := range each[*vif](w, machine.VIFs) {
		taken = append(taken, nic.Device)
	}
	device, err := choosePosition(model.Device, taken, maxInterfaces, "")
	if err = cmp.Or(samePool(machine, w.live[model.Network]), err); err != nil {
		return nil, err
	}
	if machine.PowerState == running && w.isProtected(machine) && len(w.portsOf(model.Network)) == 0 {
		return nil, xapiError("HA_CONSTRAINT_VIOLATION_NETWORK_NOT_SHARED", model.Network)
	}
	model.Device = device
	return w.addVIF(machine, model), nil
}

func (w *world) destroyVIF(nic *vif) {
	machine, net := edit[*vm](w, nic.VM), edit[*network](w, nic.Network)
	machine.VIFs, net.VIFs = without(machine.VIFs, nic.ID), without(net.VIFs, nic.ID)
	w.remove(nic)
}

func requestedVIF(a args) vif {
	return vif{
		Network: a.text("network"), MAC: a.text("mac"), Checksums: true,
		IPv4: a.texts("allowedIpv4Addresses"), IPv6: a.texts("allowedIpv6Addresses"),
	}
}

func (w *world) createInterface(r request) (any, error) {
	machine, model := find[*vm](w.live, r.text("vm")), requestedVIF(r.args)
	if machine.ResourceSet != "" {
		if err := w.checkSet(machine.ResourceSet, r.user, model.Network); err != nil {
			return nil, err
		}
	}
	if r.has("position") {
		model.Device = fmt.Sprint(r.args["position"])
	}
	return w.createAndPlug(machine, model, true)
}

// createAndPlug leaves the VIF behind when it cannot be plugged.
func (w *world) createAndPlug(machine *vm, model vif, plug bool) (string, error) {
	nic, err := w.createVIF(machine, model)
	if err != nil {
		return "", err
	}
	w.barrier()
	switch {
	case !plug || !machine.hasDomain():
	case w.isSRIOV(nic.Network):
		err = errSRIOVPlug
	case w.isEnslaved(nic.Network):
		err = xapiError("CANNOT_PLUG_BOND_SLAVE", nic.Network)
	default:
		err = w.hotPlug(machine.ID, edit[*vif](w, nic.ID).plug)
	}
	return nic.ID, err
}

// setVIF makes the VIF anew for any mac, even the same one, and where the pool refuses a move. A released server
// (up to 6.7.1) then takes the first free device, and keeps only the MAC and the lock.
func (w *world) setVIF(r request) (any, error) {
	nic := edit[*vif](w, r.text("id"))
	wanted := *nic
	moves := r.has("network") && r.text("network") != cached[*vif](w, nic.ID).Network
	if moves {
		if err := samePool(nic, w.live[r.text("network")]); err != nil {
			return nil, err
		}
		wanted.Network, wanted.LockingMode = r.text("network"), defaultLocking
	}
	anew := r.has("mac") || moves && find[*network](w.live, wanted.Network).refusesMoves
	if anew {
		wanted.MAC, wanted.Device = valueOr(r.args, "mac", nic.MAC), ""
		wanted.RateLimit, wanted.Checksums, wanted.Other = nil, true, nil
	}
	if err := setFields(&wanted, r.args, "lockingMode", "allowedIpv4Addresses", "allowedIpv6Addresses", "rateLimit", "txChecksumming"); err != nil {
		return nil, err
	}
	if anew { // a bad MAC costs the old VIF
		w.destroyVIF(nic)
		return w.createAndPlug(find[*vm](w.live, nic.VM), wanted, valueOr(r.args, "attached", nic.Attached))
	}
	if moves {
		from, to := edit[*network](w, nic.Network), edit[*network](w, wanted.Network)
		from.VIFs = without(from.VIFs, nic.ID)
		to.VIFs = append(to.VIFs, nic.ID)
	}
	*nic = wanted
	return nic.ID, nil
}
