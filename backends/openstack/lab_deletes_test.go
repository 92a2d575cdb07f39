//go:build openstacklab

package openstack

import (
	"net/http"
	"testing"

	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/engine"
)

func deleteOnly(kind, name string) engine.Options {
	return engine.Options{Mode: engine.DeleteMode, Unowned: true, Only: []engine.Pattern{{Kind: kind, Name: name}}}
}

// Case 48. Neutron deletes a SLAAC subnet whoever has an address in it.
func TestASubnetIsNotDeletedUnderAnAddress(t *testing.T) {
	t.Parallel()
	p, guest := newProject(t), newProject(t)
	const slaac = `Subnet/v6 spec: {network: app, cidr: "2001:db8::/64", ipv6AddressMode: slaac, ipv6RouterMode: slaac}`
	p.apply(appNetwork(slaac, tinyServer("s", "")))
	p.refuses("Server/s", appNetwork(tinyServer("s", "")), prune)

	net := p.named(networks, "app").id()
	p.do(api.Neutron, http.MethodPost, "rbac-policies",
		`{"rbac_policy": {"object_type": "network", "object_id": %q, "action": "access_as_shared", "target_tenant": %q}}`, net, guest.Project)
	unplugged := appNetwork("Server/s spec: {nics: []}, ownership: {nics: exclusive}")
	theirs := guest.add(ports, `"name": "theirs", "network_id": %q`, net)
	p.refuses("Port/theirs", unplugged, prune)
	guest.do(api.Neutron, http.MethodDelete, ports.itemPath(theirs), "")

	// A port that comes between the plan and the delete stops it too.
	d := p.driver()
	_, err := d.Apply(d.Load(unplugged), prune, func() { theirs = guest.add(ports, `"name": "late", "network_id": %q`, net) })
	wantError(t, err, "Port/late")
	equal(t, "the addresses of the other project's port", len(guest.named(ports, "late").records("fixed_ips")), 2)
	guest.do(api.Neutron, http.MethodDelete, ports.itemPath(theirs), "")
	p.converge(unplugged, prune)
	equal(t, "the number of subnets", len(p.all(subnets)), 1)
}

// Case 48.
func TestWhatALoadBalancerUsesIsNotDeleted(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	lines := []string{
		"Router/edge spec: {externalNetwork: public, subnets: [app]}",
		"Port/vip spec: {network: app, securityGroups: []}, ownership: {securityGroups: exclusive}",
	}
	p.apply(appNetwork(lines...))
	vip := p.named(ports, "vip").id()
	balancer := p.add(loadBalancers, `"name": "lb", "vip_port_id": %q`, vip)
	p.refuses("LoadBalancer/lb", appNetwork(lines...), deleteOnly("Port", "vip"))

	// As with the OVN provider, nothing on the port says whose it is.
	octavias := p.named(ports, "vip").texts("security_groups")
	lines = append(lines, "FloatingIP/f spec: {network: public, loadBalancer: lb}")
	p.apply(appNetwork(lines...))
	equal(t, "the floating IP's port", p.all(floatingIPs)[0].text("port_id"), vip)
	equal(t, "the number of groups that Octavia gave the port", len(octavias), 1)
	equal(t, "the port's groups", p.named(ports, "vip").texts("security_groups"), octavias)

	p.apply(appNetwork(append(lines, "Pool/api spec: {loadBalancer: lb, protocol: http}", "PoolMember/m spec: {pool: api, address: 10.0.0.99, port: 80}")...))
	front := p.add(listeners, `"name": "front", "loadbalancer_id": %q, "protocol": "HTTP", "protocol_port": 80`, balancer)
	p.add(l7Policies, `"name": "to-api", "listener_id": %q, "action": "REDIRECT_TO_POOL", "redirect_pool_id": %q`, front, p.named(pools, "api").id())
	p.refuses("Listener/", appNetwork(lines...), prune)
	p.refuses("L7Policy/to-api", documents("Listener/front"), deleteOnly("Listener", "front"))

	p.do(api.Octavia, http.MethodPut, loadBalancers.itemPath(balancer), `{"loadbalancer": {"tags": ["kube_service_dev_default_web"]}}`)
	p.refuses("belongs to a Kubernetes service", documents("LoadBalancer/lb spec: {tags: []}, ownership: {tags: exclusive}"), engine.Options{})
}

func TestAPortAndItsFloatingIPOutliveTheirLoadBalancers(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	files := func(address string, lines ...string) string {
		return appNetwork(append(lines, "Router/edge spec: {externalNetwork: public, subnets: [app]}",
			"Port/vip spec: {network: app, addresses: [{address: "+address+"}]}, ownership: {addresses: exclusive}")...)
	}
	const balancer = "LoadBalancer/lb spec: {port: vip}"
	leadsTo := func(address string) {
		t.Helper()
		floating := p.all(floatingIPs)[0]
		equal(t, "the floating IP's target", floating.text("port_id")+" "+floating.text("fixed_ip_address"), p.named(ports, "vip").id()+" "+address)
	}
	first := files("10.0.0.9", balancer, "FloatingIP/f spec: {network: public, loadBalancer: lb}")
	p.apply(first)
	old := p.named(loadBalancers, "lb").id()
	p.converge(first, replace("LoadBalancer", "lb"))
	if now := p.named(loadBalancers, "lb"); now.id() == old || now.text("vip_address") != "10.0.0.9" {
		t.Errorf("the load balancer is now %v", now)
	}
	leadsTo("10.0.0.9")

	const onPort = "FloatingIP/f spec: {network: public, port: vip}"
	p.refuses("the load balancer lb has 10.0.0.9", files("10.0.0.10", balancer, onPort), engine.Options{})
	p.converge(files("10.0.0.9", onPort), prune)
	equal(t, "the number of load balancers", len(p.all(loadBalancers)), 0)
	leadsTo("10.0.0.9")

	p.refuses("would lead nowhere", files("10.0.0.10", onPort), engine.Options{})
	p.converge(files("10.0.0.10", "FloatingIP/f spec: {network: public, port: vip, fixedAddress: 10.0.0.10}"), engine.Options{})
	leadsTo("10.0.0.10")
}

// Case 48.
func TestAnAdoptedPortThatNovaMadeOutlivesItsServer(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.apply(appNetwork(tinyServer("s", "")))
	first, server := p.all(ports)[0].id(), documents("Inventory/test", "Server/s")
	p.do(api.Neutron, http.MethodPut, ports.itemPath(first), `{"port": {"name": "precious"}}`)
	p.converge(documents("Inventory/test")+"---\n{apiVersion: openstack/v1, kind: Port, metadata: {name: precious, protect: true}}", engine.Options{Adopt: true})
	p.converge(server, deleteOnly("Server", "s"))
	equal(t, "the number of servers", len(p.all(servers)), 0)
	equal(t, "the port and its server", p.named(ports, "precious").id()+serverOf(p.named(ports, "precious")), first)
	p.apply(documents("Inventory/test", "Server/next spec: {image: blank, flavor: m1.tiny, nics: [{port: precious}]}"))
	equal(t, "the port's server", serverOf(p.named(ports, "precious")), p.named(servers, "next").id())
}
