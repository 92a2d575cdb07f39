package openstack

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

var floatingIPs = &resource{service: api.Neutron, path: "floatingips", one: "floatingip", many: "floatingips"}

// floatingTargets are the ways to say where a floating IP leads.
var floatingTargets = []string{"server", "loadBalancer", "port"}

var floatingIP = kind{
	Kind: spec.Kind{
		Name: "FloatingIP", ShortNames: []string{"fip"}, MarkerLimit: markerLimit,
		Doc:      "An address on an external network that leads to a server, a load balancer or a port. It has no name: without a marker it is known by its address, or by where it leads.",
		Distinct: [][]string{{"address"}, {"network", "server"}, {"network", "loadBalancer"}, {"network", "port"}},
		Needs: []spec.Need{
			{Via: "network", Kind: "Router", Field: "externalNetwork"},
			{Via: "network", Kind: "Subnet", Field: "network"},
		},
		Expand: expandFloatingIP,
		Unexported: func(live spec.Values) []string {
			return slices.DeleteFunc(slices.Clone(floatingTargets), func(field string) bool { return field == live.Text("target") })
		},
		Claims: []spec.Claim{
			{Name: "floating IP's server", Field: "server", Within: []string{"network"}, Removable: true},
			{Name: "floating IP's load balancer", Field: "loadBalancer", Within: []string{"network"}, Removable: true},
			{Name: "floating IP's port", Field: "port", Within: []string{"network"}, Removable: true},
		},
		Check:     checkFloatingIP,
		Terraform: map[string]string{"openstack_networking_floatingip_v2": "id"},
	},
	fields: []field{
		descriptionField,
		bind("floating_network_id", spec.Field{Name: "network", Type: spec.Reference, To: []string{"Network"}, Where: spec.Values{"external": true}, Flags: fixed, Doc: "The external network that it is from."}),
		bind("floating_ip_address", addressField("address", spec.Immutable, "The address itself. Only an administrator can choose it for a new one.")),
		custom(knowing(reference("server", "Server", spec.Nullable|spec.Weak,
			"The server that it leads to, through the first NIC that a router joins to the network; null for nowhere."), "nics")),
		// Weak, since a declared port outlives its load balancer. One on Octavia's port lists the floating IP among its contents.
		custom(reference("loadBalancer", "LoadBalancer", spec.Nullable|spec.Weak, "The load balancer that it leads to; null for nowhere.")),
		bind("port_id", knowing(reference("port", "Port", spec.Nullable, "The port that it leads to; null for nowhere."), "addresses")),
		bind("fixed_ip_address", addressField("fixedAddress", 0, "Which address of the server or port it leads to, if there are several.")),
		custom(spec.Field{Name: "target", Flags: spec.ReadOnly, Doc: "Which of server, loadBalancer and port says best where it leads."}),
		bind("router_id", fact("routerId", spec.Text, "The ID of the router that it goes through.")),
		custom(fact("association", spec.Text, "The IDs of all that it leads to now.")),
		custom(fact("presentAddress", spec.Text, "The fixed address that it leads to now, whatever a plan does with fixedAddress.")),
		tagsField,
	},
	collection: floatingIPs, markers: inDescriptionThenTags{},
	undeclarable: []string{"port_forwardings", "qos_policy_id", "dns_name"},
	read:         readFloatingIP,
	prepare:      prepareFloatingIP,
}

// expandFloatingIP drops the nulls beside a target: a server's address is also that of a port.
func expandFloatingIP(declared spec.Values) (spec.Values, error) {
	expanded := maps.Clone(declared)
	if len(stated(declared, floatingTargets...)) > 0 {
		maps.DeleteFunc(expanded, func(field string, value any) bool { return value == nil && slices.Contains(floatingTargets, field) })
	}
	return expanded, atMostOne(declared, floatingTargets...)
}

func readFloatingIP(r *reader, found record, object *backends.Object) error {
	object.Contents = refs("PortForwarding", found.ids("port_forwardings"))
	object.Values["presentAddress"] = found.text("fixed_ip_address")
	target, err := r.one(ports, found.text("port_id"))
	if target == nil {
		return err
	}
	balancer, err := balancerOf(r, target)
	if err != nil {
		return err
	}
	setRef(object.Values, "server", "Server", serverOf(target))
	setRef(object.Values, "loadBalancer", "LoadBalancer", balancer)
	object.Values["target"], object.Values["association"] = "port", associationOf(object.Values)
	switch {
	case balancer != "" && r.has(api.Octavia):
		object.Values["target"] = "loadBalancer"
	case serverOf(target) != "" && isPlatformPort(target):
		siblings, err := r.where(ports, "device_id", serverOf(target))
		if len(siblings) == 1 {
			object.Values["target"] = "server"
		}
		return err
	}
	return nil
}

// associationOf differs from the live association once a plan changes any of the targets.
func associationOf(floating spec.Values) string {
	return strings.Join([]string{floating.Ref("server").ID, floating.Ref("loadBalancer").ID, floating.Ref("port").ID}, " ")
}

// keepAssociation repeats where a floating IP leads, since older releases take an update without it for a disassociation.
func keepAssociation(native, body record) record {
	if native.text("port_id") != "" {
		body["port_id"], body["fixed_ip_address"] = native["port_id"], native["fixed_ip_address"]
	}
	return body
}

func prepareFloatingIP(w *writer, body record) (err error) {
	serverID := w.Values.Ref("server").ID
	if !slices.ContainsFunc(floatingTargets, w.changes) {
		if !w.changes("fixedAddress") {
			if len(body) > 0 {
				keepAssociation(w.native, body)
			}
			return nil
		}
		if serverID = w.ref("server"); serverID == "" {
			body["port_id"] = w.native["port_id"]
			return nil
		}
	}
	switch {
	case serverID != "":
		body["port_id"], err = routedPort(w, serverID)
	case w.Values.Ref("loadBalancer").ID != "":
		var balancer record
		balancer, err = w.fetch(loadBalancers, w.Values.Ref("loadBalancer").ID)
		body["port_id"] = balancer["vip_port_id"]
	case w.Values.Ref("port").ID == "":
		body["port_id"] = nil
	}
	return err
}

// routedPort chooses the port of a server that the floating IP can reach.
func routedPort(w *writer, serverID string) (string, error) {
	r := w.newReader(w.ctx)
	target, err := w.fetch(servers, serverID)
	if err != nil {
		return "", err
	}
	candidates, err := serverPorts(r, target)
	if err != nil {
		return "", err
	}
	if wanted := w.Values.Text("fixedAddress"); wanted != "" {
		candidates = slices.DeleteFunc(candidates, func(port record) bool { return !slices.Contains(addressesOf(port), wanted) })
	}
	if len(candidates) == 0 {
		return "", fmt.Errorf("the server %s has no NIC that the floating IP could lead to", target.text("name"))
	}
	if len(candidates) > 1 {
		for _, port := range candidates {
			if routed, err := isRouted(r, firstAddress(port).text("subnet_id"), w.ref("network")); routed || err != nil {
				return port.id(), err
			}
		}
	}
	return candidates[0].id(), nil
}

// isRouted reports whether one of the project's routers joins a subnet to an external network.
func isRouted(r *reader, subnetID, external string) (bool, error) {
	if subnetID == "" {
		return false, nil
	}
	interfaces, err := r.listed(ports, url.Values{"project_id": {r.Project}, "fixed_ips": {"subnet_id=" + subnetID}, "device_owner": interfaceOwners})
	for _, port := range interfaces {
		found, err := r.one(routers, port.text("device_id"))
		if routed := found.record("external_gateway_info").text("network_id") == external; routed || err != nil {
			return routed, err
		}
	}
	return false, err
}

func addressesOf(port record) []string {
	var addresses []string
	for _, ip := range port.records("fixed_ips") {
		addresses = append(addresses, ip.text("ip_address"))
	}
	return addresses
}
