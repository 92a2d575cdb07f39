package openstack

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// macOrder is where a server's record keeps the order of its NICs.
const macOrder = "invctl:macs"

var nicsField = spec.Field{
	Name: "nics", Type: spec.Parts, Key: []string{"port", "network", "address"},
	Doc: "Its network interfaces, which are plugged in this order. Two on one network need an address or a port each.",
	Fields: []spec.Field{
		reference("network", "Network", 0, "A network, on which Nova makes a port that goes with the server."),
		addressField("address", 0, "Its address on that network. Without it, a free one."),
		reference("port", "Port", 0, "In place of network: a port, which outlives the server."),
		reference("subnet", "Subnet", spec.ReadOnly, "The subnet of its address."),
		{Name: "mac", Flags: spec.ReadOnly, Doc: "Its MAC address."},
	},
}

// macsInOrder reads the order of a server's NICs, which only the order of the keys in its addresses gives away.
func macsInOrder(server []byte) []string {
	var reply struct{ Addresses json.RawMessage }
	if json.Unmarshal(server, &reply) != nil {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(reply.Addresses))
	var macs []string
	for _, err := decoder.Token(); err == nil && decoder.More(); {
		var addresses []record
		if _, err = decoder.Token(); err == nil {
			err = decoder.Decode(&addresses)
		}
		for _, entry := range addresses {
			macs = append(macs, entry.text("OS-EXT-IPS-MAC:mac_addr"))
		}
	}
	return macs
}

// serverPorts returns a server's ports in the order of its NICs.
func serverPorts(r *reader, server record) ([]record, error) {
	plugged, err := r.where(ports, "device_id", server.id())
	macs := server.texts(macOrder)
	place := func(port record) int {
		if i := slices.Index(macs, port.text("mac_address")); i >= 0 {
			return i
		}
		return len(macs)
	}
	return slices.SortedFunc(slices.Values(plugged), func(a, b record) int {
		return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(a.text("created_at"), b.text("created_at")), cmp.Compare(a.id(), b.id()))
	}), err
}

// readNICs takes the security groups from the ports too: Nova gives only their names, once for each port.
func readNICs(r *reader, server record, values spec.Values) error {
	plugged, err := serverPorts(r, server)
	nics, groups := []any{}, []string{}
	for _, port := range plugged {
		nic, ip := spec.Values{"mac": port.text("mac_address")}, firstAddress(port)
		setRef(nic, "network", "Network", port.text("network_id"))
		setRef(nic, "subnet", "Subnet", ip.text("subnet_id"))
		if !isPlatformPort(port) {
			setRef(nic, "port", "Port", port.id())
		}
		if ip != nil {
			nic["address"] = ip.text("ip_address")
			values["address"] = cmp.Or(values.Text("address"), ip.text("ip_address"))
		}
		nics, groups = append(nics, nic), append(groups, port.texts("security_groups")...)
	}
	slices.Sort(groups)
	values["nics"], values["securityGroups"] = nics, spec.ListOf(refs("SecurityGroup", slices.Compact(groups)))
	return err
}

func isFiltered(port record) bool { return port["port_security_enabled"] != false }

// prepareNICs adds the NICs and their groups to a create.
func prepareNICs(w *writer, body record) error {
	var groups []string
	var named, nics []record
	for _, group := range w.Values.Refs("securityGroups") {
		groups, named = append(groups, group.ID), append(named, record{"name": group.ID})
	}
	for _, nic := range w.Values.Records("nics") {
		if id := nic.Ref("port").ID; id != "" {
			// Nova would leave a port that it did not make out of the groups, and say nothing.
			if err := w.joinGroups(id, groups); err != nil {
				return err
			}
			nics = append(nics, record{"port": id})
			continue
		}
		wanted := record{"uuid": nic.Ref("network").ID}
		if nic.Text("address") != "" {
			wanted["fixed_ip"] = nic.Text("address")
		}
		nics = append(nics, wanted)
		if len(named) > 0 {
			body["security_groups"] = named
		}
	}
	if body["networks"] = nics; len(nics) == 0 {
		body["networks"] = "none"
	}
	return nil
}

var errNICNeedsNetwork = errors.New("a new NIC needs a network or a port")

func (w *writer) joinGroups(portID string, groups []string) error {
	if len(groups) == 0 {
		return nil
	}
	port, err := w.fetch(ports, portID)
	if err != nil || !isFiltered(port) {
		return err
	}
	return w.setPortGroups(port, true, groups...)
}

func linkServerGroup(w *writer, join bool) error {
	plugged, err := serverPorts(w.newReader(w.ctx), w.native)
	if err != nil {
		return err
	}
	plugged = slices.DeleteFunc(plugged, func(port record) bool { return !isFiltered(port) })
	if join && len(plugged) == 0 {
		return errors.New("the server has no NIC with port security, so no group can filter it: give it one first")
	}
	for _, port := range plugged {
		if err := w.setPortGroups(port, join, w.Other.ID); err != nil {
			return err
		}
	}
	return nil
}

// updateNICs unplugs first, since a new NIC may want the address of an old one.
func updateNICs(w *writer) error {
	plugged, err := serverPorts(w.newReader(w.ctx), w.native)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(w.Parts["nics"], func(change backends.PartChange) bool { return change.Before != nil && change.After != nil }) {
		return errors.New("a NIC cannot be changed in place: change its Port, or remove it and add another")
	}
	added, removed := splitParts(w.Parts["nics"])
	for _, port := range plugged {
		if slices.ContainsFunc(removed, func(nic spec.Values) bool {
			return nic.Text("mac") == port.text("mac_address") && nic.Ref("network").ID == port.text("network_id")
		}) {
			if err := w.unplug(port.id()); err != nil {
				return err
			}
		}
	}
	groups, filtered := commonGroups(plugged)
	for _, nic := range added {
		if err := w.plug(nic, groups, filtered); err != nil {
			return err
		}
	}
	return nil
}

// commonGroups returns the groups that all filtered ports are in, and whether there is such a port.
func commonGroups(plugged []record) (groups []string, filtered bool) {
	for _, port := range plugged {
		if own := port.texts("security_groups"); isFiltered(port) && !filtered {
			groups, filtered = own, true
		} else if isFiltered(port) {
			groups = slices.DeleteFunc(groups, func(id string) bool { return !slices.Contains(own, id) })
		}
	}
	return groups, filtered
}

func (w *writer) unplug(portID string) error {
	if err := w.call(http.MethodDelete, "/os-interface/"+url.PathEscape(portID), nil); err != nil {
		return err
	}
	_, err := w.poll(ports, portID, func(port record) bool { return serverOf(port) != w.id })
	return err
}

var interfaceAttachments = &resource{
	service: nova, one: "interfaceAttachment", many: "interfaceAttachments",
	amend: func(r record, _ []byte) error {
		r["id"] = r["port_id"]
		return nil
	},
}

// plug gives a new NIC the groups of the server's other ones, if it has any others, and not Neutron's default.
func (w *writer) plug(nic spec.Values, groups []string, hasOthers bool) error {
	if id := nic.Ref("port").ID; id != "" {
		if err := w.joinGroups(id, groups); err != nil {
			return err
		}
		return w.call(http.MethodPost, "/os-interface", record{interfaceAttachments.one: record{"port_id": id}})
	}
	if nic.Ref("network").ID == "" {
		return errNICNeedsNetwork
	}
	wanted := record{"net_id": nic.Ref("network").ID}
	if nic.Text("address") != "" {
		wanted["fixed_ips"] = []record{{"ip_address": nic.Text("address")}}
	}
	reply, err := w.send(w.ctx, request{
		service: nova, method: http.MethodPost, path: servers.itemPath(w.id) + "/os-interface", body: record{interfaceAttachments.one: wanted},
	})
	if err != nil || !hasOthers {
		return err
	}
	attached, err := interfaceAttachments.unwrap(reply)
	if err != nil {
		return err
	}
	port, err := w.fetch(ports, attached.id())
	if err != nil || !isFiltered(port) {
		return err
	}
	return w.callOn(ports, port.id(), http.MethodPut, "", record{"port": record{"security_groups": spec.ListOf(groups)}})
}
