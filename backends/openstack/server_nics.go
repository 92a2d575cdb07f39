package openstack

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

// macOrder is where a server's record keeps the order of its NICs.
const macOrder = "invctl:macs"

var nicsField = spec.Field{
	Name: "nics", Type: spec.Parts, Key: []string{"port", "network", "address"}, Effect: unplugEffect,
	Doc: "Its network interfaces, which are plugged in this order. Two on one network need an address or a port each.",
	Fields: []spec.Field{
		reference("network", "Network", 0, "A network, on which Nova makes a port that goes with the server."),
		addressField("address", 0, "Its address on that network. Without it, a free one."),
		reference("port", "Port", 0, "In place of network: a port, which outlives the server."),
		reference("subnet", "Subnet", spec.ReadOnly, "The subnet of its address."),
		{Name: "moreSubnets", Type: spec.List, Of: spec.Reference, To: []string{"Subnet"}, Flags: spec.ReadOnly, Doc: "The subnets of its other addresses."},
		{Name: "mac", Flags: spec.ReadOnly, Doc: "Its MAC address."},
		{Name: "portGoesAlong", Type: spec.Bool, Flags: spec.ReadOnly, Doc: "Whether an inventory owns its port and Nova, which made that, would delete it with the NIC."},
	},
}

func unplugEffect(edit spec.Edit) (spec.Effect, error) {
	if nic, _ := edit.Before.(spec.Values); edit.After == nil && nic.Bool("portGoesAlong") {
		return "", fmt.Errorf("the port %s was made by Nova, which would delete it with the NIC: keep the NIC, or release the Port first", nic.Ref("port").ID)
	}
	return spec.Live, nil
}

// isMadeByNova reports whether a plugged port is younger than its server and than every request to plug one in.
// One that was made in the same second as either is not counted.
func isMadeByNova(r *reader, server, port record) (bool, error) {
	made := port.text("created_at")
	if made <= server.text("created") {
		return false, nil
	}
	actions, err := r.listed(&resource{
		service: api.Nova, path: servers.itemPath(server.id()) + "/os-instance-actions", many: "instanceActions",
		amend: func(r record, _ []byte) error {
			r["id"] = r["request_id"]
			return nil
		},
	}, nil)
	if api.IsRefusal(err) {
		return false, nil
	}
	return err == nil && !slices.ContainsFunc(actions, func(action record) bool {
		return action.text("action") == "attach_interface" && action.text("start_time") >= strings.TrimSuffix(made, "Z")
	}), err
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
func readNICs(r *reader, server record, object *backends.Object) error {
	plugged, err := serverPorts(r, server)
	values := object.Values
	nics, groups := []any{}, []string{}
	for _, port := range plugged {
		nic, ip := spec.Values{"mac": port.text("mac_address")}, firstAddress(port)
		setRef(nic, "network", "Network", port.text("network_id"))
		setRef(nic, "subnet", "Subnet", ip.text("subnet_id"))
		if isPlatformPort(port) {
			nic["moreSubnets"] = spec.ListOf(refs("Subnet", slices.DeleteFunc(subnetsOf(port), func(id string) bool { return id == ip.text("subnet_id") })))
		} else if err := readNamedPort(r, server, port, nic, object); err != nil {
			return err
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

// readNamedPort reads a NIC whose port is a Port too. If Nova made that, it goes with the server unless an inventory owns it.
func readNamedPort(r *reader, server, port record, nic spec.Values, object *backends.Object) error {
	setRef(nic, "port", "Port", port.id())
	novas, err := isMadeByNova(r, server, port)
	switch {
	case novas && isMarkedPort(port):
		nic["portGoesAlong"] = true
	case novas:
		object.Losses = append(object.Losses, "port "+port.id())
	}
	return err
}

func isFiltered(port record) bool { return port["port_security_enabled"] != false }

// prepareNICs adds the NICs and their groups to a create.
func prepareNICs(w *writer, body record) error {
	groups := groupIDs(w.Values)
	var nics []record
	var networkIDs []string
	for _, nic := range w.Values.Records("nics") {
		if id := nic.Ref("port").ID; id != "" {
			port, err := w.readyPort(id, groups)
			if err != nil {
				return err
			}
			nics, networkIDs = append(nics, record{"port": id}), append(networkIDs, port.text("network_id"))
			continue
		}
		wanted := record{"uuid": nic.Ref("network").ID}
		if nic.Text("address") != "" {
			wanted["fixed_ip"] = nic.Text("address")
		}
		nics, networkIDs = append(nics, wanted), append(networkIDs, nic.Ref("network").ID)
	}
	if body["networks"] = nics; len(nics) == 0 {
		body["networks"] = "none"
	}
	if len(groups) == 0 || !slices.ContainsFunc(nics, func(nic record) bool { return nic.has("uuid") }) {
		return nil
	}
	// Nova fails a server that has groups and any network without port security.
	for _, id := range networkIDs {
		found, err := w.fetch(networks, id)
		if w.regroup = !isFiltered(found); err != nil || w.regroup {
			return err
		}
	}
	named := make([]record, len(groups))
	for i, id := range groups {
		named[i] = record{"name": id}
	}
	body["security_groups"] = named
	return nil
}

func groupIDs(server spec.Values) []string {
	var ids []string
	for _, group := range server.Refs("securityGroups") {
		ids = append(ids, group.ID)
	}
	return ids
}

// regroupNewPorts moves the ports that Nova made for a new server from the default group to the server's.
func regroupNewPorts(w *writer) error {
	if !w.regroup {
		return nil
	}
	plugged, err := w.newReader(w.ctx).where(ports, "device_id", w.id)
	for _, port := range plugged {
		given := slices.ContainsFunc(w.Values.Records("nics"), func(nic spec.Values) bool { return nic.Ref("port").ID == port.id() })
		if !given && isFiltered(port) {
			err = errors.Join(err, w.replaceGroups(port, groupIDs(w.Values)))
		}
	}
	return err
}

// replaceGroups takes a new port out of the default group. No later call would, so it does not give up at once.
func (w *writer) replaceGroups(port record, groups []string) error {
	return polling.Retry(w.ctx, func() error {
		return w.callOn(ports, port.id(), http.MethodPut, "", record{"port": record{"security_groups": spec.ListOf(groups)}})
	})
}

var errNICNeedsNetwork = errors.New("a new NIC needs a network or a port")

// readyPort puts a port that is to be plugged in into the groups. Nova would leave it out of them, and say nothing.
func (w *writer) readyPort(id string, groups []string) (record, error) {
	port, err := w.freePort(id)
	if err != nil || !isFiltered(port) {
		return port, err
	}
	return port, w.setPortGroups(port, true, groups...)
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
	service: api.Nova, one: "interfaceAttachment", many: "interfaceAttachments",
	amend: func(r record, _ []byte) error {
		r["id"] = r["port_id"]
		return nil
	},
}

// plug gives a new NIC the groups of the server's other ones, if it has any others, and not Neutron's default.
func (w *writer) plug(nic spec.Values, groups []string, hasOthers bool) error {
	if id := nic.Ref("port").ID; id != "" {
		if _, err := w.readyPort(id, groups); err != nil {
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
	reply, err := w.Send(w.ctx, api.Request{
		Service: api.Nova, Method: http.MethodPost, Path: servers.itemPath(w.id) + "/os-interface", Body: record{interfaceAttachments.one: wanted},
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
	return w.replaceGroups(port, groups)
}
