package openstack

import (
	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

var subnets = &resource{service: api.Neutron, path: "subnets", one: "subnet", many: "subnets"}

var ipv6Modes = []string{"slaac", "dhcpv6-stateful", "dhcpv6-stateless"}

var subnet = kind{
	Kind: spec.Kind{
		Name: "Subnet", Doc: "A range of addresses on a network.", MarkerLimit: markerLimit,
		Scope: []string{"network"}, Distinct: [][]string{{"network", "cidr"}},
		Check:     checkSubnet,
		Terraform: map[string]string{"openstack_networking_subnet_v2": "id"},
	},
	fields: []field{
		nameField,
		descriptionField,
		bind("network_id", knowing(reference("network", "Network", fixed, "The network that it is on."), networkFacts...)),
		bind("cidr", spec.Field{Name: "cidr", Flags: fixed, Normalize: kit.Text(kit.Network), Doc: "Its addresses, IPv4 or IPv6, such as 10.0.0.0/24."}),
		bind("gateway_ip", addressField("gateway", 0, "The gateway's address. Without it, the first; null for no gateway.")),
		bind("enable_dhcp", spec.Field{Name: "dhcp", Type: spec.Bool, Doc: "Whether DHCP serves it."}),
		bind("allocation_pools", spec.Field{Name: "allocationPools", Type: spec.List, Flags: spec.Unordered, Doc: "The addresses that ports are given."},
			bind("start", addressField("start", spec.Required, "The first address.")),
			bind("end", addressField("end", spec.Required, "The last address.")),
		),
		bind("dns_nameservers", spec.Field{Name: "dnsServers", Type: spec.List, Normalize: kit.Typed(kit.IP), Doc: "Name servers, in the order that guests try them."}),
		bind("host_routes", spec.Field{Name: "hostRoutes", Type: spec.List, Flags: spec.Unordered, Doc: "Routes that DHCP hands to guests."}, routeFields...),
		bind("ipv6_address_mode", spec.Field{Name: "ipv6AddressMode", Enum: ipv6Modes, Flags: spec.Immutable, Doc: "How guests get their IPv6 addresses."}),
		bind("ipv6_ra_mode", spec.Field{Name: "ipv6RouterMode", Enum: ipv6Modes, Flags: spec.Immutable, Doc: "What the router's advertisements tell guests to use."}),
		custom(spec.Field{Name: "router", Type: spec.Link, To: []string{"Router"}, Mirror: "subnets", Flags: spec.Nullable, Doc: "The router that holds its gateway address."}),
		tagsField,
		custom(fact("routerAddresses", spec.List, "The addresses that routers of any project hold in it.")),
	},
	collection: subnets, markers: inDescriptionThenTags{},
	list:         listSubnets,
	undeclarable: []string{"subnetpool_id", "segment_id", "service_types"},
	read:         readSubnet,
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

// subnetFacts are what other kinds' checks read of a subnet.
var subnetFacts = []string{"cidr", "gateway", "ipv6AddressMode", "ipv6RouterMode", "routerAddresses"}

func readSubnet(r *reader, found record, object *backends.Object) error {
	if r.noContents || object.External {
		return nil
	}
	all, err := portsIn(r, place{found.text("network_id"), found.id()})
	if err != nil {
		return err
	}
	held := []any{}
	for _, port := range all {
		for _, ip := range port.records("fixed_ips") {
			if isRouterInterface(port) && ip.text("subnet_id") == found.id() {
				held = append(held, ip.text("ip_address"))
			}
		}
	}
	object.Values["routerAddresses"] = held
	return containPorts(r, object, all)
}
