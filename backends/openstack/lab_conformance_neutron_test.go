//go:build openstacklab

package openstack

import (
	"net/http"
	"strings"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/openstack/internal/api"
)

func networkCases(*project) []conformance.Case {
	cases := []conformance.Case{
		{Kind: "Network", Steps: []string{
			`spec: {description: "é & <b>", enabled: true, mtu: 1400, portSecurity: false, shared: false, external: false, tags: [a, "x/y,z"],
				networkType: vxlan, segmentationId: 2900, dnsDomain: Example.com}`,
			`{spec: {name: renamed, description: null, enabled: false, mtu: 1300, portSecurity: true, shared: true, dnsDomain: example.org., tags: [b]}, ownership: {tags: exclusive}}`,
			`spec: {shared: false, external: true, dnsDomain: null}`,
		}, Facts: facts(
			from(1, "name", "name", "renamed"),
			from(0, "description", "description", "é & <b>", ""),
			from(0, "enabled", "admin_state_up", "true", "false", "false"),
			from(0, "dnsDomain", "dns_domain", "example.com.", "example.org.", ""),
			from(0, "mtu", "mtu", "1400", "1300"),
			from(0, "portSecurity", "port_security_enabled", "false", "true", "true"),
			from(0, "shared", "shared", "false", "true", "false"),
			from(0, "external", "router:external", "false", "false", "true"),
			from(0, "networkType", "provider:network_type", "vxlan"),
			from(0, "segmentationId", "provider:segmentation_id", "2900"),
			from(0, "tags", "tags", "a x/y,z", "b"),
		)},
		{Name: "provider network", Kind: "Network", Steps: []string{
			`spec: {networkType: flat, physicalNetwork: conformance, description: ` + strings.Repeat("d", textLimit) + `}`,
		}, Facts: facts(
			from(0, "networkType", "provider:network_type", "flat"),
			from(0, "physicalNetwork", "provider:physical_network", "conformance"),
			from(0, "description", "description", strings.Repeat("d", textLimit)),
		)},
		{Kind: "Subnet", Given: documents("Network/app", "Router/one", "Router/two"), Steps: []string{
			`spec: {network: app, cidr: 10.1.0.7/24, description: first, gateway: null, dhcp: true, tags: [a], dnsServers: [10.1.0.9, 10.1.0.8],
				allocationPools: [{start: 10.1.0.50, end: 10.1.0.59}, {start: 10.1.0.10, end: 10.1.0.19}],
				hostRoutes: [{destination: 10.9.0.0/16, nextHop: 10.1.0.2}]}`,
			`spec: {name: renamed, description: second, gateway: 10.1.0.254, dhcp: false, tags: [a, b], dnsServers: [10.1.0.8, 10.1.0.9],
				allocationPools: [{start: 10.1.0.10, end: 10.1.0.99}], hostRoutes: []}`,
			`spec: {router: one}`,
			`spec: {router: two}`,
			`spec: {router: null}`,
		}, Facts: facts(renamed("a b"),
			from(0, "description", "description", "first", "second"),
			from(0, "network", "network_id>Network.name", "app"),
			from(0, "cidr", "cidr", "10.1.0.0/24"),
			from(0, "gateway", "gateway_ip", "", "10.1.0.254"),
			from(0, "dhcp", "enable_dhcp", "true", "false"),
			from(0, "dnsServers", "dns_nameservers", "10.1.0.9 10.1.0.8", "10.1.0.8 10.1.0.9"),
			from(0, "allocationPools.start", "allocation_pools.start", "10.1.0.10 10.1.0.50", "10.1.0.10"),
			from(0, "allocationPools.end", "allocation_pools.end", "10.1.0.19 10.1.0.59", "10.1.0.99"),
			from(0, "hostRoutes.destination", "host_routes.destination", "10.9.0.0/16"),
			from(0, "hostRoutes.nextHop", "host_routes.nexthop", "10.1.0.2"),
			from(1, "hostRoutes", "host_routes.nexthop", ""),
			from(2, "router", "network_id>Network.Port<network_id.device_id>Router.name", "one", "two", ""),
		)},
		{Kind: "Router", Given: given("Subnet/more spec: {network: app, cidr: 10.0.1.0/24}"), Steps: []string{
			`spec: {description: first, enabled: true, tags: [a], externalNetwork: public, snat: false, subnets: [app],
				routes: [{destination: 10.9.0.0/16, nextHop: 10.0.0.2}]}`,
			`{spec: {name: renamed, description: second, enabled: false, tags: [b], snat: true, subnets: [more],
				routes: [{destination: 10.9.0.0/16, nextHop: 10.0.1.2}]}, ownership: {routes: exclusive}}`,
		}, Facts: facts(renamed("a b"),
			from(0, "description", "description", "first", "second"),
			from(0, "enabled", "admin_state_up", "true", "false"),
			from(0, "snat", "external_gateway_info.enable_snat", "false", "true"),
			from(0, "subnets", "Port<device_id[device_owner=network:router_interface].fixed_ips.subnet_id>Subnet.name", "app", "more"),
			from(0, "routes.destination", "routes.destination", "10.9.0.0/16", "10.9.0.0/16"),
			from(0, "routes.nextHop", "routes.nexthop", "10.0.0.2", "10.0.1.2"),
		)},
		{Name: "router's gateway", Kind: "Router", Steps: []string{`{}`, `spec: {externalNetwork: public}`, `spec: {externalNetwork: null}`},
			Facts: from(1, "externalNetwork", "external_gateway_info.network_id>Network.name", "public", "")},
		// Neutron takes the two modes together only if they are the same, so this case tells them apart.
		{Name: "IPv6 subnet without advertisements", Kind: "Subnet", Given: documents("Network/app"), Steps: []string{
			`spec: {network: app, cidr: "2001:db8::/64", ipv6AddressMode: slaac}`,
		}, Facts: from(0, "ipv6AddressMode", "ipv6_address_mode", "slaac")},
	}
	for _, mode := range []string{"slaac", "dhcpv6-stateful", "dhcpv6-stateless"} {
		cases = append(cases, conformance.Case{Name: "IPv6 subnet with " + mode, Kind: "Subnet", Given: documents("Network/app"), Steps: []string{
			`spec: {network: app, cidr: "2001:DB8:0:0::/64", ipv6AddressMode: ` + mode + `, ipv6RouterMode: ` + mode + `}`,
		}, Facts: facts(from(0, "ipv6AddressMode", "ipv6_address_mode", mode), from(0, "ipv6RouterMode", "ipv6_ra_mode", mode))})
	}
	return cases
}

func portCases(p *project) []conformance.Case {
	addressGroup := p.do(api.Neutron, http.MethodPost, "address-groups", `{"address_group": {"addresses": ["192.0.2.0/24"]}}`).record("address_group").id()
	const ssh, members = "security_group_rules[description=ssh].", "Port<security_groups"
	return []conformance.Case{
		{Kind: "Port", Given: given("SecurityGroup/a", "SecurityGroup/b"), Steps: []string{
			`spec: {network: app, description: first, enabled: true, mac: "FA:16:3E:00:00:0A", vnicType: macvtap, portSecurity: true, tags: [a],
				addresses: [{subnet: app}], allowedAddresses: [10.0.0.200/32], securityGroups: [a]}`,
			`{spec: {name: renamed, description: second, enabled: false, tags: [b], addresses: [{address: 10.0.0.251}, {subnet: app, address: 10.0.0.252}],
				allowedAddresses: [10.5.0.0/24], securityGroups: [b]}, ownership: {addresses: exclusive, allowedAddresses: exclusive}}`,
			`spec: {allowedAddresses: [], securityGroups: [], portSecurity: false}`,
			`spec: {securityGroups: [a], portSecurity: true}`,
		}, Facts: facts(renamed("a b"),
			from(0, "description", "description", "first", "second"),
			from(0, "enabled", "admin_state_up", "true", "false"),
			from(0, "network", "network_id>Network.name", "app"),
			from(0, "mac", "mac_address", "fa:16:3e:00:00:0a"),
			from(0, "vnicType", "binding:vnic_type", "macvtap"),
			from(1, "portSecurity", "port_security_enabled", "true", "false", "true"),
			from(0, "addresses.subnet", "fixed_ips.subnet_id>Subnet.name", "app"),
			from(1, "addresses.address", "fixed_ips.ip_address", "10.0.0.251 10.0.0.252"),
			from(0, "allowedAddresses", "allowed_address_pairs.ip_address", "10.0.0.200", "10.5.0.0/24", ""),
			from(0, "securityGroups", "security_groups>SecurityGroup.name", "a", "b", "", "a"),
		)},
		{Kind: "SecurityGroup", Given: given("Port/p spec: {network: app}", tinyServer("s", "securityGroups: [default]"),
			"SecurityGroup/peer spec: {rules: [{remoteGroup: subject}]}"), Steps: []string{
			`spec: {description: first, stateful: false, tags: [a], rules: [
				{direction: ingress, protocol: 6, ports: 22, remote: 10.0.0.5/24, description: ssh}, {protocol: icmp, icmp: 0},
				{protocol: icmp, icmp: 3/4, description: mtu}, {protocol: icmp, ipVersion: 6, description: six}, {protocol: udp, ports: 1-65535},
				{protocol: vrrp, remoteGroup: subject}, {remoteGroup: peer, description: peer}, {remoteAddressGroup: ` + addressGroup + `},
				{direction: egress, protocol: tcp, ports: 8000-8080, description: out}]}`,
			`{spec: {name: renamed, description: second, stateful: true, tags: [b], rules: [{protocol: tcp, ports: 22-23}, {remoteGroup: peer}]},
				ownership: {rules: exclusive}}`,
			`spec: {servers: [s], ports: [p]}`,
			`spec: {servers: [], ports: []}`,
		}, Facts: facts(renamed("a b"),
			from(0, "description", "description", "first", "second"),
			from(0, "stateful", "stateful", "false", "true"),
			from(0, "rules.description", "security_group_rules[port_range_min=22].description", "ssh"),
			from(0, "rules.direction", ssh+"direction", "ingress"),
			from(0, "rules.direction", "security_group_rules[description=out].direction", "egress"),
			from(0, "rules.protocol", ssh+"protocol", "tcp"),
			from(0, "rules.remote", ssh+"remote_ip_prefix", "10.0.0.0/24"),
			from(0, "rules.ports", "security_group_rules[description=out][port_range_min=8000].port_range_max", "8080"),
			from(0, "rules.icmp", "security_group_rules[description=mtu][port_range_min=3].port_range_max", "4"),
			from(0, "rules.ipVersion", "security_group_rules[description=six].ethertype", "IPv6"),
			from(0, "rules.remoteGroup", "security_group_rules[description=peer].remote_group_id>SecurityGroup.name", "peer"),
			from(0, "rules.remoteAddressGroup", "security_group_rules.remote_address_group_id", addressGroup),
			from(1, "rules.direction", "security_group_rules.direction", "ingress ingress"),
			from(2, "servers", members+".device_id>Server.name", "s", ""),
			from(2, "ports", members+"[device_id=].name", "p", ""),
		)},
	}
}

func floatingIPCases(*project) []conformance.Case {
	return []conformance.Case{
		{Kind: "FloatingIP", Given: given("Router/edge spec: {externalNetwork: public, subnets: [app]}",
			"Port/p spec: {network: app, addresses: [{address: 10.0.0.251}, {address: 10.0.0.252}]}"), Steps: []string{
			`spec: {network: public, address: 203.0.113.254, description: first, tags: [a], port: p, fixedAddress: 10.0.0.251}`,
			`spec: {description: second, tags: [b]}`,
			`spec: {fixedAddress: 10.0.0.252}`,
			`spec: {port: null, fixedAddress: null}`,
		}, Facts: facts(
			from(0, "description", "description", "first", "second"),
			from(0, "network", "floating_network_id>Network.name", "public"),
			from(0, "address", "floating_ip_address", "203.0.113.254"),
			from(0, "tags", "tags", "a", "a b"),
			from(2, "port", "port_id>Port.name", "p", ""),
			from(1, "fixedAddress", "fixed_ip_address", "10.0.0.251", "10.0.0.252", ""),
		)},
		{Name: "floating IP's targets", Kind: "FloatingIP", Given: given("Router/edge spec: {externalNetwork: public, subnets: [app]}",
			"Network/back", "Subnet/back spec: {network: back, cidr: 10.7.0.0/24}", "LoadBalancer/lb spec: {subnet: app, address: 10.0.0.250}",
			"Server/s spec: {image: blank, flavor: m1.tiny, nics: [{network: back}, {network: app}]}"), Steps: []string{
			`spec: {network: public, server: s}`,
			`spec: {server: null, loadBalancer: lb}`,
			`spec: {loadBalancer: null}`,
		}, Facts: facts(
			from(0, "server", "port_id>Port[network_id>Network.name=app].device_id>Server.name", "s"),
			from(1, "loadBalancer", "fixed_ip_address", "10.0.0.250", ""),
		)},
	}
}
