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
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

// macOrder is where a server's record keeps the order of its NICs.
const macOrder = "invctl:macs"

var nicsField = spec.Field{
	Name: "nics", Type: spec.Parts, Key: []string{"port", "network", "address"}, Effect: unplugEffect,
	Doc: "Its network interfaces, which are plugged in this order. Two on one network need an address or a port each.",
	Fields: []spec.Field{
		knowing(reference("network", "Network", 0, "A network, on which Nova makes a port that goes with the server."), networkFacts...),
		addressField("address", 0, "Its address on that network. Without it, a free one."),
		knowing(reference("port", "Port", 0, "In place of network: a port, which outlives the server."), "addresses", "addressLater", "portSecurity", "obstacle"),
		reference("subnet", "Subnet", spec.ReadOnly, "The subnet of its address."),
		{Name: "moreSubnets", Type: spec.List, Of: spec.Reference, To: []string{"Subnet"}, Flags: spec.ReadOnly, Doc: "The subnets of its other addresses."},
		{Name: "mac", Flags: spec.ReadOnly, Doc: "Its MAC address."},
		fact("portSecurity", spec.Bool, "Whether security groups apply to it."),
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
	actions, err := r.listed(actionsOf(server.id()), nil)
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
		nic, ip := spec.Values{"mac": port.text("mac_address"), "portSecurity": isFiltered(port)}, firstAddress(port)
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
	if takes, err := w.novaTakesGroups(networkIDs, groups); !takes {
		w.ungrouped.Store(w.Values.Text(spec.NameField), ungrouped{w.Marker, w.Values})
		return err
	}
	named := make([]record, len(groups))
	for i, id := range groups {
		named[i] = record{"name": id}
	}
	body["security_groups"] = named
	return nil
}

var errNICNeedsNetwork = errors.New("a new NIC needs a network or a port")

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
	groups, filtered := w.groupsForNewNICs(plugged)
	for _, nic := range removed {
		i := slices.IndexFunc(plugged, func(port record) bool {
			return nic.Text("mac") == port.text("mac_address") && nic.Ref("network").ID == port.text("network_id")
		})
		switch {
		case i < 0:
		case w.Retiring:
			err = w.handOver(nic, plugged[i])
		default:
			err = w.unplug(plugged[i].id())
		}
		if err != nil {
			return err
		}
	}
	for _, nic := range added {
		returned, err := w.takeBack(nic)
		if !returned {
			err = w.plug(nic, groups, filtered)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) unplug(portID string) error {
	if err := w.call(http.MethodDelete, "/os-interface/"+url.PathEscape(portID), nil); err != nil {
		return err
	}
	var reason string
	_, err := w.poll(ports, portID, func(port record) bool {
		if serverOf(port) != w.id {
			return true
		}
		reason = w.actionFailure(w.id, "detach_interface")
		return reason != ""
	})
	if reason != "" {
		return errors.New("the NIC was not unplugged: " + reason)
	}
	return err
}

const interfaceAttachment = "interfaceAttachment"

// plug gives a new NIC the groups of the server's other ones, if it has any others, and not Neutron's default.
func (w *writer) plug(nic spec.Values, groups []string, hasOthers bool) error {
	if id := nic.Ref("port").ID; id != "" {
		if _, err := w.readyPort(id, groups); err != nil {
			return err
		}
		return w.call(http.MethodPost, "/os-interface", record{interfaceAttachment: record{"port_id": id}})
	}
	before, err := w.newReader(w.ctx).where(ports, "device_id", w.id)
	if err != nil {
		return err
	}
	wanted := record{"net_id": nic.Ref("network").ID}
	if nic.Text("address") != "" {
		wanted["fixed_ips"] = []record{{"ip_address": nic.Text("address")}}
	}
	sendErr := w.call(http.MethodPost, "/os-interface", record{interfaceAttachment: wanted})
	if !hasOthers || sendErr != nil && !kit.IsTransient(sendErr) {
		return sendErr
	}
	switch port, err := w.newPort(before, nic.Ref("network").ID, sendErr); {
	case err != nil:
		return fmt.Errorf("the new NIC may be in the default security group: %w", err)
	case port == nil:
		return sendErr
	case isFiltered(port):
		return w.replaceGroups(port, groups)
	}
	return nil
}

// newPort returns the port that a request to plug in a NIC has made, or nil. After a lost reply, Nova may still be at work.
func (w *writer) newPort(before []record, networkID string, sendErr error) (made record, err error) {
	patience := polling
	patience.Limit = 10 * time.Second
	err = patience.Until(w.ctx, func() (string, error) {
		plugged, err := w.newReader(w.ctx).where(ports, "device_id", w.id)
		for _, port := range plugged {
			if port.text("network_id") == networkID && !slices.ContainsFunc(before, func(old record) bool { return old.id() == port.id() }) {
				made = port
			}
		}
		if made != nil || !kit.IsUnknown(sendErr) {
			return "", err
		}
		return "the new port", err
	})
	if errors.Is(err, kit.ErrLimit) {
		return nil, nil
	}
	return made, kit.Final(err)
}
