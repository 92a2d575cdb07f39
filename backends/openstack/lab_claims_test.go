//go:build openstacklab

package openstack

import (
	"fmt"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/engine"
)

// routedNetwork is appNetwork with a way to the network public.
func routedNetwork(lines ...string) string {
	return appNetwork(append([]string{"Router/edge spec: {externalNetwork: public, subnets: [app]}"}, lines...)...)
}

// wiring describes a server by all that a replace must hand on, or give back. A NIC is its MAC address, addresses, groups and floating IPs.
func (p *project) wiring(name string) (id, rest string, nics map[string]string) {
	p.t.Helper()
	found, nics := p.named(servers, name), map[string]string{}
	for _, port := range p.all(ports, "device_id", found.id()) {
		var floating []string
		for _, fip := range p.all(floatingIPs, "port_id", port.id()) {
			floating = append(floating, fip.text("floating_ip_address"))
		}
		nics[fmt.Sprint(addressesOf(port), p.groupsOn(port), floating)] = port.text("mac_address")
	}
	return found.id(), fmt.Sprint(found["status"], found.ids(attachedVolumes), len(p.all(servers))), nics
}

// Case 73.
func TestReplacingAServerThatHoldsAnAddressAPortAndAVolume(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	text := routedNetwork("SecurityGroup/web", "Volume/data spec: {size: 1GiB}",
		"Network/back", "Subnet/back spec: {network: back, cidr: 10.1.0.0/24}", "Port/p spec: {network: back, addresses: [{address: 10.1.0.7}]}",
		"Server/s spec: {image: blank, flavor: m1.tiny, nics: [{network: app, address: 10.0.0.7}, {port: p}], securityGroups: [web], volumes: [data]}",
		"FloatingIP/f spec: {network: public, server: s, fixedAddress: 10.0.0.7}")
	p.apply(text)
	old, rest, nics := p.wiring("s")
	metadata := p.named(servers, "s").record("metadata")

	d := p.driver()
	_, err := d.Apply(d.Load(strings.Replace(text, "m1.tiny", p.hugeFlavor(), 1)), replace("Server", "s"))
	wantError(t, err, "No valid host")
	wantError(t, err, "is as it was before")
	id, restAfter, nicsAfter := p.wiring("s")
	equal(t, "the old server after the failure", []any{id, restAfter, nicsAfter, p.named(servers, "s").record("metadata")}, []any{old, rest, nics, metadata})
	d.MustPlanEmpty(d.Load(text), engine.Options{})

	var during string
	p.once("POST servers", tap.None, func() { during = p.named(servers, "invctl-retired-"+old).text("status") })
	p.converge(text, replace("Server", "s"))
	equal(t, "the old server while the new one was made", during, "SHUTOFF")
	id, restAfter, nicsAfter = p.wiring("s")
	equal(t, "whether it is new, and the rest", []any{id != old, restAfter, len(nicsAfter)}, []any{true, rest, 2})
	for nic := range nics {
		if nicsAfter[nic] == "" {
			t.Errorf("the new server lacks %s: it has %v", nic, nicsAfter)
		}
	}
}

// Case 73.
func TestReplacingAServerThatBootsFromAVolume(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	text := routedNetwork("Volume/root spec: {size: 1GiB, image: blank}", "FloatingIP/f spec: {network: public, server: s}",
		"Server/s spec: {bootVolume: root, flavor: m1.tiny, nics: [{network: app, address: 10.0.0.7}]}")
	p.apply(text)
	old, rest, _ := p.wiring("s")
	d := p.driver()
	wantWarning(t, d.MustPlan(d.Load(text), replace("Server", "s")), "the delete is forced")
	p.converge(text, replace("Server", "s"))
	id, restAfter, _ := p.wiring("s")
	equal(t, "whether it is new, and the rest", []any{id != old, restAfter}, []any{true, rest})
	equal(t, "where the floating IP leads", p.all(floatingIPs)[0].text("port_id"), p.all(ports, "device_id", id)[0].id())
}

// Case 74.
func TestSwapsAndMoves(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const exclusive = ", ownership: {nics: exclusive, volumes: exclusive}"
	text := func(a, b, one, two string, more ...string) string {
		return routedNetwork(append(more, "SecurityGroup/web", "Volume/v spec: {size: 1GiB}", "Port/p spec: {network: app, addresses: [{address: 10.0.0.9}]}",
			"Server/a spec: {image: blank, flavor: m1.tiny, securityGroups: [web], "+a+"}"+exclusive,
			"Server/b spec: {image: blank, flavor: m1.tiny, securityGroups: [web], "+b+"}"+exclusive,
			"FloatingIP/one spec: {network: public, description: one, server: "+one+"}",
			"FloatingIP/two spec: {network: public, description: two, server: "+two+"}")...)
	}
	const (
		a, b   = "nics: [{network: app, address: 10.0.0.5}", "nics: [{network: app, address: 10.0.0.6}"
		before = "Subnet/old spec: {network: app, cidr: 10.2.0.0/24}"
		extra  = ", {port: p}, {network: app, address: 10.2.0.5}], volumes: [v]"
	)
	leadsTo := func(name string) string { return p.all(floatingIPs, "description", name)[0].text("fixed_ip_address") }
	p.apply(text(a+extra, b+"], volumes: []", "a, fixedAddress: 10.0.0.5", "b", before))

	p.converge(text(a+"], volumes: []", b+", {port: p}], volumes: [v]", "b, fixedAddress: 10.0.0.6", "a"), prune)
	equal(t, "where the floating IPs lead", []string{leadsTo("one"), leadsTo("two")}, []string{"10.0.0.6", "10.0.0.5"})
	equal(t, "the port's server", serverOf(p.named(ports, "p")), p.named(servers, "b").id())
	equal(t, "the volumes of b", p.named(servers, "b").ids(attachedVolumes), []string{p.named(volumes, "v").id()})
	equal(t, "the number of subnets", len(p.all(subnets)), 1)

	// The servers swap addresses, and each is without a NIC of Nova's in between.
	swapped := text(b+"], volumes: []", a+", {port: p}], volumes: [v]", "null", "null")
	p.apply(swapped)
	for name, address := range map[string]string{"a": "10.0.0.6", "b": "10.0.0.5"} {
		port := p.all(ports, "fixed_ips", "ip_address="+address)[0]
		equal(t, "the server and groups at "+address, []any{serverOf(port), p.groupsOn(port), p.named(servers, name)["status"]}, []any{p.named(servers, name).id(), []string{"web"}, "ACTIVE"})
	}
}
