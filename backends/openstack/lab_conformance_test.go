//go:build openstacklab

package openstack

import (
	"net/http"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/conformance"
)

const publicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g test"

func given(lines ...string) string {
	return documents(append([]string{"Network/app", "Subnet/app spec: {network: app, cidr: 10.0.0.0/24}"}, lines...)...)
}

func TestConformance(t *testing.T) {
	t.Parallel()
	// An administrator, for the fields that only one may set. Every other test runs as an ordinary member.
	p := newProject(t, "admin")
	conformance.Run(t, conformance.Platform{
		Backend: New(), Env: p.env, Writes: func() int { return len(p.Writes()) },
		Cases: append(append(neutronCases(p), novaCases(p)...), octaviaCases(p)...),
		Untested: map[string]string{
			"Listener.certificate":      "the lab has no key manager",
			"PoolMember.server changes": "another server has another address, which is immutable",
		},
	})
}

func neutronCases(p *project) []conformance.Case {
	addressGroup := p.do(neutron, http.MethodPost, "address-groups", `{"address_group": {"addresses": ["192.0.2.0/24"]}}`).record("address_group").id()
	return []conformance.Case{
		{Kind: "Network", Steps: []string{
			`spec: {description: "é & <b>", enabled: true, mtu: 1400, portSecurity: true, shared: false, external: false, tags: [a, "x/y,z"],
				networkType: vxlan, segmentationId: 2900}`,
			`{spec: {name: renamed, description: null, enabled: false, mtu: 1300, portSecurity: false, shared: true, external: true, tags: [b]},
				ownership: {tags: exclusive}}`,
		}},
		{Name: "provider network", Kind: "Network", Steps: []string{
			`spec: {networkType: flat, physicalNetwork: conformance, description: ` + strings.Repeat("d", textLimit) + `}`,
		}},
		{Kind: "Subnet", Given: documents("Network/app", "Router/one", "Router/two"), Steps: []string{
			`spec: {network: app, cidr: 10.1.0.7/24, description: first, gateway: null, dhcp: true, tags: [a], dnsServers: [10.1.0.9, 10.1.0.8],
				allocationPools: [{start: 10.1.0.50, end: 10.1.0.59}, {start: 10.1.0.10, end: 10.1.0.19}],
				hostRoutes: [{destination: 10.9.0.0/16, nextHop: 10.1.0.2}]}`,
			`spec: {name: renamed, description: second, gateway: 10.1.0.254, dhcp: false, tags: [a, b], dnsServers: [10.1.0.8, 10.1.0.9],
				allocationPools: [{start: 10.1.0.10, end: 10.1.0.99}], hostRoutes: []}`,
			`spec: {router: one}`,
			`spec: {router: two}`,
			`spec: {router: null}`,
		}},
		{Name: "IPv6 subnet", Kind: "Subnet", Given: documents("Network/app"), Steps: []string{
			`spec: {network: app, cidr: "2001:DB8:0:0::/64", ipv6AddressMode: slaac, ipv6RouterMode: slaac}`,
		}},
		{Kind: "Router", Given: given("Subnet/more spec: {network: app, cidr: 10.0.1.0/24}"), Steps: []string{
			`spec: {description: first, enabled: true, tags: [a], externalNetwork: public, snat: false, subnets: [app],
				routes: [{destination: 10.9.0.0/16, nextHop: 10.0.0.2}]}`,
			`{spec: {name: renamed, description: second, enabled: false, tags: [b], snat: true, subnets: [more],
				routes: [{destination: 10.9.0.0/16, nextHop: 10.0.1.2}]}, ownership: {routes: exclusive}}`,
		}},
		{Name: "router's gateway", Kind: "Router", Steps: []string{`{}`, `spec: {externalNetwork: public}`, `spec: {externalNetwork: null}`}},
		{Kind: "Port", Given: given("SecurityGroup/a", "SecurityGroup/b"), Steps: []string{
			`spec: {network: app, description: first, enabled: true, mac: "FA:16:3E:00:00:0A", vnicType: normal, portSecurity: true, tags: [a],
				addresses: [{subnet: app}], allowedAddresses: [10.0.0.200/32], securityGroups: [a]}`,
			`{spec: {name: renamed, description: second, enabled: false, tags: [b], addresses: [{address: 10.0.0.251}, {subnet: app, address: 10.0.0.252}],
				allowedAddresses: [10.5.0.0/24], securityGroups: [b]}, ownership: {addresses: exclusive, allowedAddresses: exclusive}}`,
			`spec: {allowedAddresses: [], securityGroups: [], portSecurity: false}`,
			`spec: {securityGroups: [a], portSecurity: true}`,
		}},
		{Kind: "SecurityGroup", Given: given("Port/p spec: {network: app}", tinyServer("s", "securityGroups: [default]"),
			"SecurityGroup/peer spec: {rules: [{remoteGroup: subject}]}"), Steps: []string{
			`spec: {description: first, stateful: false, tags: [a], rules: [
				{direction: ingress, protocol: 6, ports: 22, remote: 10.0.0.5/24, description: ssh}, {protocol: icmp, icmp: 0}, {protocol: icmp, icmp: 3/4},
				{protocol: icmp, ipVersion: 6}, {protocol: udp, ports: 1-65535}, {protocol: vrrp, remoteGroup: subject}, {remoteGroup: peer},
				{remoteAddressGroup: ` + addressGroup + `}]}`,
			`{spec: {name: renamed, description: second, stateful: true, tags: [b], rules: [{protocol: tcp, ports: 22-23}, {remoteGroup: peer}]},
				ownership: {rules: exclusive}}`,
			`spec: {servers: [s], ports: [p]}`,
			`spec: {servers: [], ports: []}`,
		}},
		{Kind: "FloatingIP", Given: given("Router/edge spec: {externalNetwork: public, subnets: [app]}",
			"Port/p spec: {network: app, addresses: [{address: 10.0.0.251}, {address: 10.0.0.252}]}"), Steps: []string{
			`spec: {network: public, address: 203.0.113.254, description: first, tags: [a], port: p, fixedAddress: 10.0.0.251}`,
			`spec: {description: second, tags: [b]}`,
			`spec: {fixedAddress: 10.0.0.252}`,
			`spec: {port: null, fixedAddress: null}`,
		}},
		{Name: "floating IP's targets", Kind: "FloatingIP", Given: given("Router/edge spec: {externalNetwork: public, subnets: [app]}",
			"Network/back", "Subnet/back spec: {network: back, cidr: 10.7.0.0/24}", "LoadBalancer/lb spec: {subnet: app}",
			"Server/s spec: {image: blank, flavor: m1.tiny, nics: [{network: back}, {network: app}]}"), Steps: []string{
			`spec: {network: public, server: s}`,
			`spec: {server: null, loadBalancer: lb}`,
			`spec: {loadBalancer: null}`,
		}},
	}
}

func novaCases(p *project) []conformance.Case {
	return []conformance.Case{
		{Kind: "KeyPair", Steps: []string{`spec: {publicKey: "` + publicKey + `\n"}`}},
		{Kind: "Volume", Given: given(tinyServer("one", ""), tinyServer("two", "")), Steps: []string{
			`spec: {size: 1GiB, description: " first ", type: __DEFAULT__, availabilityZone: nova, image: blank, metadata: {a: "1", "b c": "2"}, server: one}`,
			`{spec: {name: renamed, size: 2GiB, description: null, metadata: {a: "3"}}, ownership: {metadata: exclusive}}`,
			`spec: {server: two}`,
			`spec: {server: null}`,
		}},
		{Kind: "Server", Given: given("Network/back", "Subnet/back spec: {network: back, cidr: 10.7.0.0/24}", "Port/p spec: {network: back}",
			"SecurityGroup/a", "SecurityGroup/b", "Volume/v spec: {size: 1GiB}", `KeyPair/k spec: {publicKey: "`+publicKey+`"}`), Steps: []string{
			`spec: {image: blank, flavor: m1.tiny, description: first, availabilityZone: nova, keyPair: k, userData: "#cloud-config\n", configDrive: true,
				nics: [{network: app, address: 10.0.0.9}], securityGroups: [a], volumes: [v], metadata: {a: "1", b: "2"}, tags: [a], powerState: running}`,
			`{spec: {name: renamed, description: null, metadata: {a: "3", b: null}, tags: [b], securityGroups: [b], volumes: [],
				nics: [{network: app, address: 10.0.0.8}, {port: p}]}, ownership: {tags: exclusive, nics: exclusive, securityGroups: exclusive}}`,
			`spec: {flavor: m1.small}`,
			`spec: {powerState: stopped}`,
			`spec: {powerState: running}`,
		}, Check: func(t *testing.T, step int, id string) {
			for _, port := range p.all(ports, "device_id", id) {
				equal(t, "the groups of a port", p.groupsOn(port), []string{[]string{"a", "b"}[min(step, 1)]})
			}
		}},
		{Name: "server on a volume", Kind: "Server", Given: documents("Volume/root spec: {size: 1GiB, image: blank}", "Volume/v spec: {size: 1GiB}"), Steps: []string{
			`spec: {bootVolume: root, flavor: m1.tiny, nics: [], volumes: [v], powerState: stopped}`,
			`spec: {flavor: m1.small}`,
		}},
	}
}

func octaviaCases(p *project) []conformance.Case {
	// Load balancers are slow to make, so the cases for their children share one.
	subnetID := p.add(subnets, `"name": "shared", "cidr": "10.8.0.0/24", "ip_version": 4, "network_id": %q`, p.add(networks, `"name": "shared"`))
	p.add(loadBalancers, `"name": "shared", "vip_subnet_id": %q`, subnetID)
	profile := p.do(octavia, http.MethodPost, "lbaas/flavorprofiles",
		`{"flavorprofile": {"name": %q, "provider_name": "amphora", "flavor_data": "{}"}}`, p.project).record("flavorprofile").id()
	flavorID := p.do(octavia, http.MethodPost, "lbaas/flavors", `{"flavor": {"name": %q, "flavor_profile_id": %q}}`, p.project, profile).record("flavor").id()
	const pool = "Pool/a spec: {loadBalancer: shared, protocol: http}"
	return []conformance.Case{
		{Kind: "LoadBalancer", Given: given(), Steps: []string{
			`spec: {network: app, subnet: app, address: 10.0.0.99, provider: amphora, flavorId: ` + flavorID + `, description: first, enabled: true, tags: [a]}`,
			`{spec: {name: renamed, description: null, enabled: false, tags: [b]}, ownership: {tags: exclusive}}`,
		}},
		{Kind: "Listener", Given: documents(pool, "Pool/b spec: {loadBalancer: shared, protocol: http}"), Steps: []string{
			`spec: {loadBalancer: shared, protocol: HTTP, port: 80, description: first, enabled: true, tags: [a], defaultPool: a, connectionLimit: 10,
				allowedCidrs: [10.9.0.5/24, 10.2.0.0/16], clientTimeout: 1000, memberTimeout: 2000, connectTimeout: 3000,
				insertHeaders: {X-Forwarded-For: "true", X-Forwarded-Port: "true"}}`,
			`spec: {name: renamed, description: second, enabled: false, tags: [b], defaultPool: b, connectionLimit: -1, allowedCidrs: [],
				clientTimeout: 4000, memberTimeout: 5000, connectTimeout: 6000, insertHeaders: {X-Forwarded-For: null}}`,
			`spec: {defaultPool: null}`,
		}},
		{Kind: "Pool", Given: documents("Listener/a spec: {loadBalancer: shared, protocol: http, port: 80}",
			"Listener/b spec: {loadBalancer: shared, protocol: http, port: 81}"), Steps: []string{
			`spec: {listener: a, protocol: http, description: first, enabled: true, tags: [a], algorithm: round_robin, tls: false,
				persistence: {type: app_cookie, cookie: SID}}`,
			`spec: {name: renamed, description: second, enabled: false, tags: [b], listener: b, algorithm: least_connections, tls: true,
				persistence: {type: source_ip}}`,
			`spec: {listeners: [a], persistence: null}`,
		}},
		{Name: "pool without a listener", Kind: "Pool", Steps: []string{`spec: {loadBalancer: shared, protocol: tcp}`}},
		{Kind: "PoolMember", Given: documents(pool), Steps: []string{
			`spec: {pool: a, address: 10.8.0.50, port: 80, subnet: shared, weight: 2, backup: false, enabled: true, tags: [a],
				monitorAddress: 10.8.0.51, monitorPort: 81}`,
			`spec: {name: renamed, weight: 0, backup: true, enabled: false, tags: [b], monitorAddress: null, monitorPort: null}`,
		}},
		{Name: "member from a server", Kind: "PoolMember", Given: documents(pool, "Server/s spec: {image: blank, flavor: m1.tiny, nics: [{network: shared}]}"),
			Steps: []string{`spec: {pool: a, server: s, port: 80}`}},
		{Kind: "HealthMonitor", Given: documents(pool), Steps: []string{
			`spec: {pool: a, type: http, interval: 5, timeout: 3, healthyAfter: 2, unhealthyAfter: 2, method: get, path: /, expectedCodes: 200, enabled: true, tags: [a]}`,
			`spec: {name: renamed, interval: 9, timeout: 4, healthyAfter: 3, unhealthyAfter: 4, method: HEAD, path: /up, expectedCodes: 200-204, enabled: false, tags: [b]}`,
		}},
	}
}
