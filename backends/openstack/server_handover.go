package openstack

import (
	"errors"
	"net/http"
	"slices"

	"github.com/invctl/invctl/spec"
)

// A server that is being replaced hands its ports and fixed addresses to its successor, and gets them back if that cannot
// be made. Unplugging a port of Nova's would delete it, and the guest would come back with another MAC address.
// So that NIC stays, and only its address goes.

var serverClaims = []spec.Claim{
	{Name: "port", Field: "nics.port", Held: portHeld(false), Removable: true, Idle: spec.Values{"powerState": stopped}},
	{Name: "port", Field: "nics.port", Held: portHeld(true)},
	{Name: "volume", Field: "volumes", Idle: spec.Values{"powerState": stopped}}, // so that no mounted volume is pulled out
	{
		Name: "address", Field: "nics.address", Within: []string{"network"}, Removable: true, Idle: spec.Values{"powerState": stopped},
		Held: func(nic spec.Values, _ func(spec.Ref) spec.Values) []any {
			if nic.Has("port") || nic.Text("address") == "" {
				return nil // it is the Port's
			}
			return []any{nic.Text("address")}
		},
	},
}

// portHeld tells the ports that can be unplugged from those that only the server's delete can free.
func portHeld(goesAlong bool) func(spec.Values, func(spec.Ref) spec.Values) []any {
	return func(nic spec.Values, _ func(spec.Ref) spec.Values) []any {
		if nic["port"] == nil || nic.Bool("portGoesAlong") != goesAlong {
			return nil
		}
		return []any{nic["port"]}
	}
}

// handover is a NIC as it was before its server gave it up.
type handover struct {
	port     record
	floating []record // those that led to its address
}

type handoverKey struct{ server, port, network, address string }

func (w *writer) handoverKey(nic spec.Values) handoverKey {
	if id := nic.Ref("port").ID; id != "" {
		return handoverKey{server: w.id, port: id}
	}
	return handoverKey{server: w.id, network: nic.Ref("network").ID, address: nic.Text("address")}
}

// handOver frees a NIC's port or, if that is Nova's, its address.
func (w *writer) handOver(nic spec.Values, port record) error {
	if nic.Has("port") {
		w.handovers.LoadOrStore(w.handoverKey(nic), handover{port: port})
		return w.unplug(port.id())
	}
	floating, err := w.newReader(w.ctx).where(floatingIPs, "port_id", port.id())
	if err != nil {
		return err
	}
	given := handover{port, slices.DeleteFunc(floating, func(found record) bool { return found.text("fixed_ip_address") != nic.Text("address") })}
	w.handovers.Store(w.handoverKey(nic), given)
	for _, found := range given.floating {
		err = errors.Join(err, w.insistOnPut(floatingIPs, found.id(), record{"port_id": nil}))
	}
	if err == nil {
		others := slices.DeleteFunc(port.records("fixed_ips"), func(ip record) bool { return ip.text("ip_address") == nic.Text("address") })
		err = w.insistOnPut(ports, port.id(), record{"fixed_ips": others})
	}
	if err != nil {
		return errors.Join(err, w.reassociate(given))
	}
	return nil
}

// takeBack undoes handOver, and reports whether there was any.
func (w *writer) takeBack(nic spec.Values) (bool, error) {
	stored, found := w.handovers.Load(w.handoverKey(nic))
	if !found {
		return false, nil
	}
	given := stored.(handover)
	if !nic.Has("port") {
		if err := w.insistOnPut(ports, given.port.id(), record{"fixed_ips": given.port["fixed_ips"]}); err != nil {
			return true, err
		}
		return true, w.reassociate(given)
	}
	if isFiltered(given.port) { // the successor may have added its own groups
		if err := w.replaceGroups(given.port, given.port.texts("security_groups")); err != nil {
			return true, err
		}
	}
	return true, w.call(http.MethodPost, "/os-interface", record{interfaceAttachment: record{"port_id": given.port.id()}})
}

func (w *writer) reassociate(given handover) (err error) {
	for _, found := range given.floating {
		err = errors.Join(err, w.insistOnPut(floatingIPs, found.id(), keepAssociation(found, record{})))
	}
	return err
}
