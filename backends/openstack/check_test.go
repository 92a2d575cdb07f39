package openstack

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// refusal is some documents beside refusalBase, and what the plan says of them.
type refusal struct {
	message string
	lines   []string
}

func refused(message string, lines ...string) refusal { return refusal{message, lines} }

var refusalBase = []string{
	"LoadBalancer/lb spec: {subnet: app, provider: amphora}",
	"Pool/tcp spec: {loadBalancer: lb, protocol: tcp}",
	"Pool/udp spec: {loadBalancer: lb, protocol: udp}",
}

const slaacSubnet = "Subnet/x spec: {network: x, cidr: 'fd00::/64', ipv6AddressMode: slaac}"

func subnetWith(fields string) string { return "Subnet/x spec: {network: app, " + fields + "}" }

func serverWith(fields string) string {
	return "Server/x spec: {image: blank, flavor: m1.tiny, " + fields + "}"
}

func listenerWith(fields string) string {
	return "Listener/x spec: {loadBalancer: lb, port: 80, " + fields + "}"
}

func policyWith(fields string) string {
	return listenerWith("protocol: http, l7Policies: [{" + fields + "}]")
}

func monitorWith(fields string) string {
	return "HealthMonitor/x spec: {interval: 5, timeout: 3, healthyAfter: 2, " + fields + "}"
}

// newObjectRefusals need only what the lab has from the start, so a test there can show that the services refuse each too.
var newObjectRefusals = []refusal{
	refused("needed beside physicalNetwork", "Network/x spec: {segmentationId: 7}"),
	refused("this flat network needs one", "Network/x spec: {networkType: flat}"),
	refused("a vxlan network has none", "Network/x spec: {networkType: vxlan, physicalNetwork: a}"),
	refused("from 1 to 4094", "Network/x spec: {networkType: vlan, physicalNetwork: a, segmentationId: 4095}"),

	refused("overlaps 10.0.0.0/24 of the subnet app", subnetWith("cidr: 10.0.0.0/16")),
	refused("prefix of length 0", "Network/x", "Subnet/x spec: {network: x, cidr: '::/0'}"),
	refused("DHCP cannot serve", subnetWith("cidr: 10.1.0.0/31")),
	refused("DHCP cannot serve", subnetWith("cidr: 127.0.0.0/24")),
	refused("Neutron needs it on", subnetWith("cidr: 'fd00::/64', ipv6AddressMode: slaac, dhcp: false")),
	refused("only for an IPv6 subnet", subnetWith("cidr: 10.1.0.0/24, ipv6RouterMode: slaac")),
	refused("the same as ipv6AddressMode", subnetWith("cidr: 'fd00::/64', ipv6AddressMode: slaac, ipv6RouterMode: dhcpv6-stateful")),
	refused("slaac needs a /64", subnetWith("cidr: 'fd00::/80', ipv6AddressMode: slaac")),
	refused("not of the IP version", subnetWith("cidr: 10.1.0.0/24, gateway: 'fd00::1'")),
	refused("network or broadcast address", subnetWith("cidr: 10.1.0.0/24, gateway: 10.1.0.255")),
	refused("not a range of the usable", subnetWith("cidr: 10.1.0.0/24, allocationPools: [{start: 10.1.0.9, end: 10.1.0.255}]")),
	refused("has the gateway 10.1.0.1 in it", subnetWith("cidr: 10.1.0.0/24, allocationPools: [{start: 10.1.0.1, end: 10.1.0.9}]")),
	refused("overlaps another pool", subnetWith("cidr: 10.1.0.0/24, allocationPools: [{start: 10.1.0.5, end: 10.1.0.9}, {start: 10.1.0.9, end: 10.1.0.20}]")),
	refused("not of the IP version", subnetWith("cidr: 10.1.0.0/24, dnsServers: ['fd00::53']")),
	refused("listed twice", subnetWith("cidr: 10.1.0.0/24, dnsServers: [9.9.9.9, 9.9.9.9]")),
	refused("not of the IP version", subnetWith("cidr: 10.1.0.0/24, hostRoutes: [{destination: '::/0', nextHop: 10.1.0.9}]")),

	refused("state an externalNetwork too", "Router/x spec: {snat: false}"),
	refused("no gateway address", subnetWith("cidr: 10.1.0.0/24, gateway: null"), "Router/x spec: {subnets: [x]}"),
	refused("expects a router outside", "Network/x", slaacSubnet, "Router/x spec: {subnets: [x]}"),
	refused("one router cannot have both", "Network/x", "Subnet/x spec: {network: x, cidr: 10.0.0.0/25}", "Router/x spec: {subnets: [app, x]}"),
	refused("on none of the router's subnets", "Router/x spec: {subnets: [app], routes: [{destination: 10.9.0.0/16, nextHop: 10.8.0.1}]}"),
	refused("the router's own address", "Router/x spec: {subnets: [app], routes: [{destination: 10.9.0.0/16, nextHop: 10.0.0.1}]}"),

	refused("in any case", "SecurityGroup/x spec: {name: Default}"),
	refused("needs ipVersion: 6", "SecurityGroup/x spec: {rules: [{protocol: ipv6-frag}]}"),

	refused("in no subnet of the network app", "Port/x spec: {network: app, addresses: [{address: 10.9.0.5}]}"),
	refused("not a usable address", "Port/x spec: {network: app, addresses: [{subnet: app, address: 10.0.0.255}]}"),
	refused("by SLAAC", "Network/x", slaacSubnet, "Port/x spec: {network: x, addresses: [{address: 'fd00::5'}]}"),
	refused("which its router holds", "Router/x spec: {subnets: [app]}", "Port/x spec: {network: app, addresses: [{address: 10.0.0.1}]}"),
	refused("does not take ff:", "Port/x spec: {network: app, mac: 'ff:ff:ff:ff:ff:ff'}"),
	refused("without port security", "Port/x spec: {network: app, portSecurity: false, allowedAddresses: [10.0.0.9]}"),
	refused("without port security", "Network/x spec: {portSecurity: false}", "SecurityGroup/x", "Port/x spec: {network: x, securityGroups: [x]}"),
	refused("cannot have both kinds", "SecurityGroup/x spec: {stateful: false}", "SecurityGroup/y", "Port/x spec: {network: app, securityGroups: [x, y]}"),

	refused("no router joins", "Port/x spec: {network: app}", "FloatingIP/x spec: {network: public, port: x}"),
	refused("no router joins", "Router/x spec: {subnets: [app]}", "FloatingIP/x spec: {network: public, loadBalancer: lb}"),
	refused("needs a server or a port", "FloatingIP/x spec: {network: public, fixedAddress: 10.0.0.9}"),
	refused("only to an IPv4 address", "Port/x spec: {network: app}", "FloatingIP/x spec: {network: public, port: x, fixedAddress: 'fd00::5'}"),
	refused("choose one with fixedAddress", "Router/x spec: {externalNetwork: public, subnets: [app]}",
		"Port/x spec: {network: app, addresses: [{address: 10.0.0.251}, {address: 10.0.0.252}]}", "FloatingIP/x spec: {network: public, port: x}"),
	refused("has no IPv4 address", serverWith("nics: []"), "FloatingIP/x spec: {network: public, server: x}"),

	refused("only letters, digits", `KeyPair/x spec: {name: a/b, publicKey: "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g"}`),
	refused("not an SSH public key", "KeyPair/x spec: {publicKey: ssh-ed25519 AAAA}"),
	refused("for the policy anti-affinity", "ServerGroup/x spec: {policy: affinity, maxPerHost: 2}"),
	refused(`the key "a=b"`, "Volume/x spec: {size: 1GiB, metadata: {a=b: c}}"),

	refused(`the key "a/b"`, serverWith("nics: [], metadata: {a/b: c}")),
	refused("one line of printable", serverWith(`nics: [], description: "a\nb"`)),
	refused("Nova takes 49149", serverWith("nics: [], userData: "+strings.Repeat("x", 49150))),
	refused("has no subnet", "Network/x", serverWith("nics: [{network: x}]")),
	refused("in no subnet of the network app", serverWith("nics: [{network: app, address: 10.9.0.5}]")),
	refused("is not on the network x", "Network/x", "Port/x spec: {network: app}", serverWith("nics: [{network: x, port: x}]")),
	refused("no NIC with port security", "SecurityGroup/x", serverWith("nics: [], securityGroups: [x]")),
	refused("is not bootable", "Volume/x spec: {size: 1GiB}", "Server/x spec: {bootVolume: x, flavor: m1.tiny, nics: []}"),

	refused("has several addresses", "Port/x spec: {network: app, addresses: [{address: 10.0.0.251}, {address: 10.0.0.252}]}", "LoadBalancer/x spec: {port: x}"),
	refused("need each other", policyWith("action: redirect_to_pool")),
	refused("must start with http", policyWith("action: redirect_to_url, url: example.com")),
	refused("is 301, 302", policyWith("action: redirect_to_url, url: 'https://example.com', code: 200")),
	refused("the pool tcp speaks tcp", policyWith("action: redirect_to_pool, pool: tcp")),
	refused("needs a key", policyWith("action: reject, rules: [{type: header, compare: equal_to, value: a}]")),
	refused("takes equal_to or regex", policyWith("action: reject, rules: [{type: file_type, compare: contains, value: a}]")),
	refused("takes equal_to, and no key", policyWith("action: reject, rules: [{type: ssl_verify_result, compare: contains, value: 0}]")),
	refused("such as CN", policyWith("action: reject, rules: [{type: ssl_dn_field, key: 2.5.4.3, compare: equal_to, value: a}]")),
	refused("is not a regular expression", policyWith("action: reject, rules: [{type: host_name, compare: regex, value: '*.example.com'}]")),
	refused("missing closing )", policyWith("action: reject, rules: [{type: path, compare: regex, value: '^/(a|b'}]")),
	refused("has a control character", policyWith(`action: reject, rules: [{type: path, compare: regex, value: "a\tb"}]`)),
	refused("does not take in a path rule", policyWith("action: reject, rules: [{type: path, compare: contains, value: a b}]")),
	refused("not a usable address", "LoadBalancer/x spec: {subnet: app, address: 10.9.0.5}"),
	refused("needs one", listenerWith("protocol: terminated_https")),
	refused("it is for terminated_https", listenerWith("protocol: http, certificate: first")),
	refused("only an http or terminated_https", listenerWith("protocol: tcp, insertHeaders: {X-Forwarded-For: 'true'}")),
	refused("cannot add X-SSL-Issuer", listenerWith("protocol: http, insertHeaders: {X-SSL-Issuer: 'true'}")),
	refused("24 days", listenerWith("protocol: tcp, clientTimeout: 2073600001")),
	refused("not of the IP version", listenerWith("protocol: tcp, allowedCidrs: ['fd00::/8']")),
	refused("the pool tcp speaks tcp", listenerWith("protocol: http, defaultPool: tcp")),
	refused("does not have source_ip_port", "Pool/x spec: {loadBalancer: lb, protocol: tcp, algorithm: source_ip_port}"),
	refused("udp has no cookies", "Pool/x spec: {loadBalancer: lb, protocol: udp, persistence: {type: http_cookie}}"),
	refused("needs the cookie's name", "Pool/x spec: {loadBalancer: lb, protocol: http, persistence: {type: app_cookie}}"),
	refused("only with the type app_cookie", "Pool/x spec: {loadBalancer: lb, protocol: http, persistence: {type: source_ip, cookie: a}}"),
	refused("cannot be the name of a cookie", "Pool/x spec: {loadBalancer: lb, protocol: http, persistence: {type: app_cookie, cookie: a b}}"),
	refused("of the IP version", listenerWith("protocol: udp, defaultPool: udp"), "PoolMember/x spec: {pool: udp, address: 'fd00::5', port: 53}"),
	refused("takes udp-connect", monitorWith("pool: udp, type: ping")),
	refused("is for a udp or sctp pool", monitorWith("pool: tcp, type: udp-connect")),
	refused("for an http or https monitor", monitorWith("pool: tcp, type: tcp, path: /")),
	refused("start with one slash", monitorWith("pool: tcp, type: http, path: health")),
	refused("is not a status", monitorWith("pool: tcp, type: http, expectedCodes: 2xx")),
}

func (r refusal) text() string { return appNetwork(append(r.lines, refusalBase...)...) }

// newCatalogue is a cloud with images, flavors and an external network.
func newCatalogue(t *testing.T, moreNetworks ...string) *stage {
	s := newStage(t)
	s.lists("/east/image/v2/images", `{"id": "i1", "name": "blank", "status": "active"}`, `{"id": "i2", "name": "queued", "status": "queued"}`,
		`{"id": "i3", "name": "tall", "status": "active", "min_disk": 10}`, `{"id": "i4", "name": "hungry", "status": "active", "min_ram": 1024}`)
	s.lists(stagedCinder+"snapshots", `{"id": "s1", "name": "nightly", "status": "available", "size": 2, "created_at": "1"}`,
		`{"id": "s2", "name": "nightly-2", "status": "creating", "size": 2, "created_at": "2"}`)
	s.lists(stagedNova+"flavors/detail", `{"id": "1", "name": "m1.tiny", "ram": 512, "disk": 1}`, `{"id": "2", "name": "small", "ram": 2048, "disk": 20}`)
	s.lists(stagedNeutron+"networks", append(moreNetworks, `{"id": "n0", "name": "public", "project_id": "admin", "router:external": true, "subnets": ["hidden"]}`)...)
	return s
}

// Case 75.
func TestThePlanRefusesNewObjectsThatTheServicesWould(t *testing.T) {
	t.Parallel()
	d := newCatalogue(t).driver()
	d.MustPlan(d.Load(refused("").text()), engine.Options{})
	for _, row := range append([]refusal{
		refused("differ only in case", "Network/x spec: {tags: [web, Web]}"),
		refused("the image queued is queued", "Server/x spec: {image: queued, flavor: m1.tiny, nics: []}"),
		refused("the image tall needs 10GiB", "Server/x spec: {image: tall, flavor: m1.tiny, nics: []}"),
		refused("the image hungry needs 1GiB", "Server/x spec: {image: hungry, flavor: m1.tiny, nics: []}"),
		refused("the image tall needs 10GiB", "Volume/x spec: {image: tall, size: 9GiB}"),
		refused("the image tall needs 10GiB", "Server/x spec: {image: tall, rootVolumeSize: 9GiB, flavor: small, nics: []}"),
		refused("the image hungry needs 1GiB", "Server/x spec: {image: hungry, rootVolumeSize: 9GiB, flavor: m1.tiny, nics: []}"),
		refused("it needs a rootVolumeSize", serverWith("nics: [], rootVolumeType: fast")),
		refused("the snapshot nightly needs 2GiB", "Volume/x spec: {snapshot: 'newest:night*', size: 1GiB}"),
		refused("the snapshot nightly-2 is creating", "Volume/x spec: {snapshot: nightly-2, size: 2GiB}"),
		refused("its own security group in place", "SecurityGroup/x", "Port/x spec: {network: app, securityGroups: [x]}", "LoadBalancer/x spec: {port: x}"),
		refused("same port x", "Port/x spec: {network: app}", "LoadBalancer/x spec: {port: x}", serverWith("nics: [{port: x}]")),
		refused("the image on the volume x needs 1GiB", "Volume/x spec: {image: hungry, size: 1GiB}", "Server/x spec: {bootVolume: x, flavor: m1.tiny, nics: []}"),
		refused("same address 10.0.0.9", "Port/x spec: {network: app, addresses: [{address: 10.0.0.9}]}", serverWith("nics: [{network: app, address: 10.0.0.9}]")),
		refused("same listening port 80/tcp", listenerWith("protocol: tcp"), "Listener/y spec: {loadBalancer: lb, port: 80, protocol: http}"),
		refused("same VLAN 7", "Network/x spec: {networkType: vlan, physicalNetwork: a, segmentationId: 7}", "Network/y spec: {networkType: vlan, physicalNetwork: a, segmentationId: 7}"),
	}, newObjectRefusals...) {
		_, err := d.Plan(d.Load(row.text()), engine.Options{})
		if err == nil || !strings.Contains(err.Error(), row.message) {
			t.Errorf("%.200q: got the error %v, want one with %q", row.lines, err, row.message)
		}
	}
}

func TestARegexMayUseWhatGoLacks(t *testing.T) {
	for _, value := range []string{`^/(?!admin)`, `(?<=a)b`, `(a)\1`, `(?#a ( b)c`, `a{2000}`, `[]a]`, `a\Z`} {
		if err := checkRegex(value); err != nil {
			t.Error(err)
		}
	}
}

func TestAVolumeBootsAsItsSnapshotsVolumeDoes(t *testing.T) {
	t.Parallel()
	s := newCatalogue(t)
	s.lists(stagedCinder+"volumes/detail", `{"id": "v1", "name": "data", "bootable": "false"}`,
		`{"id": "v2", "name": "root", "bootable": "true", "volume_image_metadata": {"min_ram": "1024"}}`)
	s.lists(stagedCinder+"snapshots", `{"id": "s1", "name": "data", "status": "available", "size": 1, "volume_id": "v1"}`,
		`{"id": "s2", "name": "root", "status": "available", "size": 1, "volume_id": "v2"}`)
	d := s.driver()
	plan := func(snapshot, flavor string) error {
		_, err := d.Plan(d.Load(inventory("Volume/x spec: {size: 1GiB, snapshot: "+snapshot+"}", "Server/x spec: {bootVolume: x, nics: [], flavor: "+flavor+"}")), engine.Options{})
		return err
	}
	wantError(t, plan("data", "small"), "the volume x is not bootable")
	wantError(t, plan("root", "m1.tiny"), "the image on the volume x needs 1GiB")
	if err := plan("root", "small"); err != nil {
		t.Error(err)
	}
}

// newEstate adds what the files below find: a routed network, and a server in each state that matters.
func newEstate(t *testing.T) *stage {
	s := newCatalogue(t, `{"id": "n1", "name": "app", "subnets": ["sub1"]}`)
	s.lists(stagedNeutron+"subnets", `{"id": "sub1", "name": "app", "network_id": "n1", "cidr": "10.0.0.0/24", "gateway_ip": "10.0.0.1",
		"allocation_pools": [{"start": "10.0.0.2", "end": "10.0.0.200"}]}`)
	s.lists(stagedNeutron+"routers", `{"id": "r1", "name": "edge", "external_gateway_info": {"network_id": "n0"},
		"routes": [{"destination": "10.9.0.0/16", "nexthop": "10.0.0.8"}]}`)
	at := func(address string) string {
		return fmt.Sprintf(`"network_id": "n1", "mac_address": "fa:16:3e:00:00:0%s", "fixed_ips": [{"subnet_id": "sub1", "ip_address": "10.0.0.%[1]s"}]`, address)
	}
	s.lists(stagedNeutron+"ports", `{"id": "p0", "device_owner": "network:router_interface", "device_id": "r1", `+at("1")+`}`,
		`{"id": "p1", "device_owner": "compute:nova", "device_id": "web", "security_groups": ["g1"], `+at("5")+`}`,
		`{"id": "p2", "name": "vip", "security_groups": ["g1"], "allowed_address_pairs": [{"ip_address": "10.0.0.0/24"}], `+at("6")+`}`,
		`{"id": "p3", "name": "novas", "device_owner": "compute:nova", "device_id": "locked", "created_at": "2", `+at("7")+`}`)
	s.lists(stagedNeutron+"floatingips", `{"id": "f1", "floating_network_id": "n0", "floating_ip_address": "192.0.2.5", "port_id": "p1", "fixed_ip_address": "10.0.0.5", "router_id": "r1"}`)
	s.lists(stagedNeutron+"security-groups", `{"id": "g1", "name": "web", "stateful": true, "security_group_rules": [
		{"id": "1", "direction": "ingress", "protocol": "tcp", "port_range_min": 22, "port_range_max": 22, "description": "ssh"},
		{"id": "2", "direction": "ingress", "protocol": "udp", "port_range_min": 50, "port_range_max": 60, "remote_ip_prefix": "10.1.0.0/16"},
		{"id": "3", "direction": "egress"}]}`)
	s.on("GET "+stagedNova+"servers/locked/os-instance-actions", always(200, `{"instanceActions": []}`))
	server := func(name, state, rest string) string {
		return fmt.Sprintf(`{"id": %q, "name": %[1]q, "created": "1", "OS-EXT-STS:vm_state": %q, "metadata": {"invctl": "invctl:1:test:Server:%[1]s:::%[1]s"},
			"image": {"id": "i1"}, "flavor": {"original_name": "small", "disk": 20}, "status": "ACTIVE"%[3]s}`, name, state, rest)
	}
	s.lists(stagedNova+"servers/detail", server("web", "active", `, "os-extended-volumes:volumes_attached": [{"id": "data"}]`),
		server("locked", "active", `, "locked": true, "os-extended-volumes:volumes_attached": [{"id": "held"}]`),
		server("both", "active", `, "os-extended-volumes:volumes_attached": [{"id": "first"}]`), server("shelved", "shelved_offloaded", ""),
		server("resized", "resized", `, "status": "VERIFY_RESIZE"`), server("broken", "error", `, "status": "ERROR", "fault": {"message": "No valid host."}`),
		server("old", "active", `, "image": "", "flavor": {"original_name": "gone"}, "os-extended-volumes:volumes_attached": [{"id": "root"}]`))
	s.lists(stagedCinder+"volumes/detail", `{"id": "root", "name": "root", "size": 1, "status": "in-use", "bootable": "true", "attachments": [{"server_id": "old"}]}`,
		`{"id": "data", "name": "data", "size": 1, "status": "in-use", "bootable": "true", "attachments": [{"server_id": "web"}]}`,
		`{"id": "held", "name": "held", "size": 1, "status": "in-use", "attachments": [{"server_id": "locked"}]}`,
		`{"id": "first", "name": "first", "size": 1, "status": "in-use", "bootable": "true", "attachments": [{"server_id": "both", "device": "/dev/vda"}]}`,
		`{"id": "bad", "name": "bad", "size": 1, "status": "error"}`)
	s.lists(stagedCinder+"messages", `{"id": "m1", "resource_uuid": "bad", "user_message": "schedule allocate volume:Could not find any available weighted backend."}`)
	s.lists("/east/lb/v2/lbaas/loadbalancers", `{"id": "lb1", "name": "failed", "provisioning_status": "ERROR", "vip_network_id": "n1", "vip_address": "10.0.0.80"}`)
	return s
}

func inventory(lines ...string) string { return documents(append(lines, "Inventory/test")...) }

// Cases 73 and 75.
func TestThePlanRefusesChangesThatTheServicesWould(t *testing.T) {
	t.Parallel()
	d := newEstate(t).driver()
	for _, row := range []refusal{
		refused("cannot shrink the server's 20GiB", "Server/web spec: {flavor: m1.tiny}"),
		refused("has no root volume that goes with it", "Server/web spec: {rootVolumeSize: 30GiB}"),
		refused("openstack server unlock locked", "Server/locked spec: {metadata: {a: b}}"),
		refused("is shelved_offloaded, so Nova will not change this", "Server/shelved spec: {tags: [a]}"),
		refused("is shelved_offloaded, so Nova will not change this", "Server/shelved spec: {powerState: stopped}"),
		refused("waits for a resize to be confirmed", "Server/resized spec: {metadata: {a: b}}"),
		refused("ERROR (No valid host)", "Server/broken spec: {powerState: running}"),
		refused("the server old boots from the volume root", "Server/web spec: {volumes: [data, root]}"),
		refused("which is locked: unlock that first", "Volume/held spec: {server: web}"),
		refused("which Nova will not detach", "Server/both spec: {volumes: []}, ownership: {volumes: exclusive}"),
		refused("already has the address 10.0.0.80", serverWith("nics: [{network: app, address: 10.0.0.80}]")),
		refused("add the NIC in an earlier run", "Server/old spec: {nics: [{network: app}], securityGroups: [web]}"),
		refused("is in the state error", "Server/web spec: {volumes: [data, bad]}"),
		refused("is attached to the server web", "Server/x spec: {bootVolume: data, flavor: small, nics: []}"),
		refused("does not have the address 10.0.0.9", "Server/web spec: {nics: [{port: vip, address: 10.0.0.9}]}"),
		refused("already has the address 10.0.0.6", serverWith("nics: [{network: app, address: 10.0.0.6}]")),
		refused("extends only one that is available", "Volume/bad spec: {size: 2GiB}"),
		refused("a router holds 10.0.0.1", "Subnet/app spec: {gateway: 10.0.0.254}"),
		refused("has the gateway 10.0.0.1 in it", "Subnet/app spec: {allocationPools: [{start: 10.0.0.1, end: 10.0.0.9}]}"),
		refused("the floating IP 192.0.2.5 goes through it", "Router/edge spec: {externalNetwork: null}"),
		refused("the next hop 10.0.0.8 would be on none", "Router/edge spec: {subnets: []}, ownership: {subnets: exclusive}"),
		refused("only while the group is empty", "SecurityGroup/web spec: {stateful: false}"),
		refused("without port security", "Port/vip spec: {portSecurity: false}"),
		refused("openstack loadbalancer failover", "Pool/x spec: {loadBalancer: failed, protocol: tcp}"),
	} {
		_, err := d.Plan(d.Load(inventory(row.lines...)), engine.Options{})
		if err == nil || !strings.Contains(err.Error(), row.message) {
			t.Errorf("%q: got the error %v, want one with %q", row.lines, err, row.message)
		}
	}
	for name, row := range map[string]refusal{
		"old":     refused("Nova no longer offers gone", "Server/old spec: {bootVolume: root, flavor: gone, nics: []}"),
		"shelved": refused("will not write its marker", "Server/shelved spec: {image: blank, flavor: small, nics: []}"),
		"locked":  refused("locked", "Server/locked spec: {image: blank, flavor: small, nics: [{port: novas}]}"),
	} {
		_, err := d.Plan(d.Load(inventory(row.lines...)), replace("Server", name))
		wantError(t, err, row.message)
	}
	for _, line := range []string{
		"Server/old spec: {flavor: m1.tiny}", "Server/locked spec: {tags: [a]}", "Server/shelved spec: {powerState: running, tags: [a]}",
		"Server/resized spec: {flavor: small, tags: [a]}", "Server/broken spec: {description: text}",
		"Server/old spec: {nics: [{port: vip}]}",
		"Router/edge spec: {routes: [{destination: 10.7.0.0/16, nextHop: 192.0.2.9}]}",
	} {
		d.MustPlan(d.Load(inventory(line)), engine.Options{})
	}
}

// Cases 70, 77 and 78.
func TestWhatStaysIsWarnedOf(t *testing.T) {
	t.Parallel()
	d := newEstate(t).driver()
	rules := func(declared string, rest ...string) string {
		return "SecurityGroup/web spec: {rules: [" + declared + "]}, ownership: {rules: shared}" + strings.Join(rest, "")
	}
	const narrowed = "{protocol: tcp, ports: 22, remote: 10.0.0.0/8}"
	for line, want := range map[string]string{
		rules(narrowed): "lets in what the declared",
		rules("{protocol: tcp, ports: 22, remoteGroup: web}"):              "lets in what the declared",
		rules("{protocol: udp, ports: 53, remote: 10.1.0.0/16}"):           "lets in what the declared",
		rules("{protocol: udp, ports: 50-60, remote: 10.2.0.0/16}"):        "lets in what the declared",
		rules(narrowed + ", {protocol: tcp, ports: 22}"):                   "",
		rules(narrowed, ", absent: {rules: [{protocol: tcp, ports: 22}]}"): "",
		rules("{protocol: tcp, ports: 443}, {protocol: udp}"):              "",
		rules("{protocol: tcp, ports: 22, description: admins}"):           `it stays "ssh"`,

		"Router/edge spec: {routes: [{destination: 10.9.0.0/16, nextHop: 10.0.0.9}]}, ownership: {routes: shared}": "through 10.0.0.8 stays",
		"Router/edge spec: {routes: [{destination: 10.8.0.0/16, nextHop: 10.0.0.9}]}, ownership: {routes: shared}": "",
		"Port/vip spec: {allowedAddresses: [10.0.0.9]}, ownership: {allowedAddresses: shared}":                     "10.0.0.0/24 stays",
		"Server/web spec: {nics: [{network: app, address: 10.0.0.9}]}, ownership: {nics: exclusive}":               "192.0.2.5 leads to 10.0.0.5",
		"Volume/bad": "Could not find any available weighted backend",
	} {
		p := d.MustPlan(d.Load(inventory(line)), engine.Options{})
		if want != "" {
			wantWarning(t, p, want)
		} else if len(p.Warnings) > 0 {
			t.Errorf("%s:\n%s", line, conformance.Describe(p))
		}
	}
}

// Case 73.
func TestAFloatingIPThatWillNotFollowIsWarnedOf(t *testing.T) {
	t.Parallel()
	d := newEstate(t).driver()
	const web = "Server/web spec: {image: blank, flavor: small, nics: [{network: app, address: 10.0.0.5}]}"
	wantWarning(t, d.MustPlan(d.Load(inventory(web)), replace("Server", "web")), "192.0.2.5 leads to it, and will lead nowhere")
	for _, target := range []string{"server: web", "port: vip"} {
		p := d.MustPlan(d.Load(inventory(web, "FloatingIP/f spec: {address: 192.0.2.5, "+target+"}")), replace("Server", "web"))
		if described := conformance.Describe(p); strings.Contains(described, "nowhere") {
			t.Errorf("with %s:\n%s", target, described)
		}
	}
}

func TestADeclaredFloatingIPDoesNotLoseItsNIC(t *testing.T) {
	t.Parallel()
	d := newEstate(t).driver()
	const web = "Server/web spec: {nics: [{network: app, address: 10.0.0.9}]}, ownership: {nics: exclusive}"
	const moved = "FloatingIP/f spec: {address: 192.0.2.5, server: web, fixedAddress: 10.0.0.9}"
	for _, floating := range []string{"FloatingIP/f spec: {address: 192.0.2.5, server: web}", moved} {
		_, err := d.Plan(d.Load(inventory(web, floating)), engine.Options{})
		wantError(t, err, "the NIC with 10.0.0.5 has gone: give it server: null in this run")
	}
	added := d.MustPlan(d.Load(inventory("Server/web spec: {nics: [{network: app, address: 10.0.0.9}]}", moved)), engine.Options{})
	wantWait(t, added, "update FloatingIP/f", "update Server/web")
	if p := d.MustPlan(d.Load(inventory(web, "FloatingIP/f spec: {address: 192.0.2.5, server: null}")), engine.Options{}); len(p.Warnings) > 0 {
		t.Errorf("got\n%s", conformance.Describe(p))
	}
}

// newBalancedEstate has a load balancer with a floating IP on a declared port, and another on Octavia's.
func newBalancedEstate(t *testing.T) *conformance.Driver {
	s := newEstate(t)
	s.lists(stagedNova + "servers/detail")
	s.lists(stagedCinder + "volumes/detail")
	at := func(address string) string {
		return `"network_id": "n1", "fixed_ips": [{"subnet_id": "sub1", "ip_address": "10.0.0.` + address + `"}]`
	}
	s.lists(stagedNeutron+"ports", `{"id": "p0", "device_owner": "network:router_interface", "device_id": "r1", `+at("1")+`}`,
		`{"id": "p1", "name": "vip", "tags": ["invctl:1:test:Port:vip:::p1"], `+at("11")+`}`, `{"id": "p2", "device_owner": "Octavia", "device_id": "lb-lb2", `+at("12")+`}`, `{"id": "p3", "name": "plain", `+at("13")+`}`)
	s.lists(stagedNeutron+"floatingips", numbered(4,
		`{"id": "f#", "floating_network_id": "n0", "floating_ip_address": "192.0.2.#", "port_id": "p#", "fixed_ip_address": "10.0.0.1#", "router_id": "r1"}`)[1:]...)
	s.lists("/east/lb/v2/lbaas/loadbalancers", numbered(3, `{"id": "lb#", "name": "lb#", "provisioning_status": "ACTIVE", "vip_network_id": "n1", "vip_subnet_id": "sub1",
		"vip_port_id": "p#", "vip_address": "10.0.0.1#", "tags": ["invctl:1:test:LoadBalancer:lb#:::lb#"]}`)[1:]...)
	return s.driver()
}

func wantWait(t *testing.T, p *engine.Plan, later, earlier string) {
	t.Helper()
	at := func(step string) int {
		return slices.IndexFunc(p.Operations, func(op engine.Operation) bool { return op.String() == step })
	}
	if i, j := at(later), at(earlier); i < 0 || j < 0 || !slices.Contains(p.Operations[i].DependsOn, p.Operations[j].ID) {
		t.Errorf("%s does not wait for %s:\n%s", later, earlier, conformance.Describe(p))
	}
}

func TestAFloatingIPHoldsOnlyALoadBalancerWhosePortGoesAlong(t *testing.T) {
	t.Parallel()
	d := newBalancedEstate(t)
	pruned := engine.Options{Prune: true}
	const first, second = "LoadBalancer/lb1", "LoadBalancer/lb2"
	kept := func(lines ...string) *spec.Files { return d.Load(inventory(append(lines, "Port/vip")...)) }
	if p := d.MustPlan(kept(second, "FloatingIP/f spec: {address: 192.0.2.1, port: vip}"), pruned); len(p.Operations) != 1 || p.Operations[0].String() != "delete "+first {
		t.Errorf("got\n%s", conformance.Describe(p))
	}
	_, err := d.Plan(kept(second, "FloatingIP/f spec: {address: 192.0.2.1, loadBalancer: lb1}"), pruned)
	wantError(t, err, "lb1")
	_, err = d.Plan(d.Load(inventory(first+" spec: {port: vip}", "Port/vip spec: {network: app}")), replace("Port", "vip"))
	wantError(t, err, "(vip to another object of that name)")
	_, err = d.Plan(kept(first), pruned)
	wantError(t, err, "is used by FloatingIP/")
	p := d.MustPlan(kept(first, "FloatingIP/f spec: {address: 192.0.2.2, loadBalancer: null}"), pruned)
	wantWait(t, p, "delete "+second, "update FloatingIP/f")
}

func TestAPortKeepsAnAddressThatIsInUse(t *testing.T) {
	t.Parallel()
	d := newBalancedEstate(t)
	const moved = " spec: {addresses: [{address: 10.0.0.20}]}, ownership: {addresses: exclusive}"
	_, err := d.Plan(d.Load(inventory("Port/vip"+moved)), engine.Options{})
	wantError(t, err, "the load balancer lb1 has 10.0.0.11")
	_, err = d.Plan(d.Load(inventory("Port/plain"+moved)), engine.Options{})
	wantError(t, err, "the floating IP 192.0.2.3 leads to 10.0.0.13")
	d.MustPlan(d.Load(inventory("Port/plain"+moved, "FloatingIP/f spec: {address: 192.0.2.3, port: null}")), engine.Options{})
	p := d.MustPlan(d.Load(inventory("Port/plain"+moved, "FloatingIP/f spec: {address: 192.0.2.3, port: plain, fixedAddress: 10.0.0.20}")), engine.Options{})
	wantWait(t, p, "update FloatingIP/f", "update Port/plain")
}

// Case 79.
func TestAnEmptyValueWidensNothing(t *testing.T) {
	t.Parallel()
	load := func(line string) error {
		text := documents("Inventory/test spec: {vars: {v: x}}", line)
		_, err := spec.Load(spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(text), Vars: []string{"v="}}, []*spec.Schema{New().Schema()})
		return err
	}
	for _, empty := range []string{`"${var.v}"`, "null"} {
		for field, beside := range map[string]string{"ports": "protocol: tcp", "icmp": "protocol: icmp", "remote": "", "remoteAddressGroup": "", "protocol": "", "direction": ""} {
			err := load(fmt.Sprintf("SecurityGroup/x spec: {rules: [{%s: %s, %s}]}", field, empty, beside))
			wantError(t, err, field+" is empty")
			wantError(t, err, ":4:")
		}
		wantError(t, load("SecurityGroup/x spec: {rules: [{remoteGroup: "+empty+"}]}"), "remoteGroup")
		wantError(t, load("Listener/x spec: {allowedCidrs: ["+empty+"]}"), "allowedCidrs")
		if err := load("SecurityGroup/x spec: {rules: [{protocol: icmp, remoteGroup: x, ports: " + empty + ", remote: " + empty + "}]}"); err != nil {
			t.Error(err)
		}
	}
	wantError(t, load(`Listener/x spec: {allowedCidrs: "${var.v}"}`), "allowedCidrs")
}

// Case 53.
func TestAServerWithNoNICIsExportedSo(t *testing.T) {
	t.Parallel()
	if exported := newEstate(t).driver().Export(engine.Query{}, engine.ExportOptions{}); !strings.Contains(exported, "nics: []") {
		t.Errorf("the export is:\n%s", exported)
	}
}
