package openstack

import (
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

var subnets = &resource{service: neutron, path: "subnets", one: "subnet", many: "subnets"}

var ipv6Modes = []string{"slaac", "dhcpv6-stateful", "dhcpv6-stateless"}

var subnet = kind{
	Kind: spec.Kind{
		Name: "Subnet", Doc: "A range of addresses on a network.", MarkerLimit: markerLimit,
		Scope: []string{"network"}, Distinct: [][]string{{"network", "cidr"}},
		Fields: []spec.Field{
			nameField, descriptionField,
			reference("network", "Network", fixed, "The network that it is on."),
			{Name: "cidr", Flags: fixed, Normalize: onText(prefix), Doc: "Its addresses, IPv4 or IPv6, such as 10.0.0.0/24."},
			addressField("gateway", 0, "The gateway's address. Without it, the first; null for no gateway."),
			{Name: "dhcp", Type: spec.Bool, Doc: "Whether DHCP serves it."},
			{Name: "allocationPools", Type: spec.List, Flags: spec.Unordered, Doc: "The addresses that ports are given.", Fields: []spec.Field{
				addressField("start", spec.Required, "The first address."),
				addressField("end", spec.Required, "The last address."),
			}},
			{Name: "dnsServers", Type: spec.List, Normalize: onText(address), Doc: "Name servers, in the order that guests try them."},
			{Name: "hostRoutes", Type: spec.List, Flags: spec.Unordered, Fields: routeFields, Doc: "Routes that DHCP hands to guests."},
			{Name: "ipv6AddressMode", Enum: ipv6Modes, Flags: spec.Immutable, Doc: "How guests get their IPv6 addresses."},
			{Name: "ipv6RouterMode", Enum: ipv6Modes, Flags: spec.Immutable, Doc: "What the router's advertisements tell guests to use."},
			{Name: "router", Type: spec.Link, To: []string{"Router"}, Mirror: "subnets", Flags: spec.Nullable, Doc: "The router that holds its gateway address."},
			tagsField,
		},
		Terraform: map[string]string{"openstack_networking_subnet_v2": "id"},
	},
	api: subnets, markers: inDescriptionThenTags{},
	attrs: map[string]string{
		"network": "network_id", "cidr": "cidr", "gateway": "gateway_ip", "dhcp": "enable_dhcp", "dnsServers": "dns_nameservers",
		"allocationPools": "allocation_pools", "allocationPools.start": "start", "allocationPools.end": "end",
		"hostRoutes": "host_routes", "hostRoutes.destination": "destination", "hostRoutes.nextHop": "nexthop",
		"ipv6AddressMode": "ipv6_address_mode", "ipv6RouterMode": "ipv6_ra_mode",
	},
	list:         listSubnets,
	undeclarable: []string{"subnetpool_id", "segment_id", "service_types"},
	read: func(r *reader, found record, object *backends.Object) error {
		return containPorts(r, object, found.text("network_id"), func(port record) bool { return slices.Contains(subnetsOf(port), found.id()) })
	},
	prepare: func(w *writer, body record) error {
		if w.Action == backends.Create {
			body["ip_version"] = 4
			if isIPv6(body.text("cidr")) {
				body["ip_version"] = 6
			}
		}
		return nil
	},
}

func listSubnets(r *reader) ([]record, error) { return r.ownAndOffered(subnets, "shared") }
