package openstack

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

// networksPerRequest keeps a filter by network within the length of a URL.
const networksPerRequest = 100

// serverOf returns the ID of the server that a port is plugged into, or "".
func serverOf(port record) string {
	if owner := port.text("device_owner"); strings.HasPrefix(owner, "compute:") && owner != "compute:kuryr" {
		return port.text("device_id")
	}
	return ""
}

// isOctavias tells the ports that Octavia made for a load balancer's address and claims as its device.
func isOctavias(port record) bool { return strings.HasPrefix(port.text("device_id"), "lb-") }

// balancerOf returns the ID of the load balancer whose address a port holds, or "". Only the load balancer
// says so of a port that it was given, or that the OVN provider made.
func balancerOf(r *reader, port record) (string, error) {
	if id, found := strings.CutPrefix(port.text("device_id"), "lb-"); found {
		return id, nil
	}
	if !r.has(api.Octavia) || serverOf(port) != "" {
		return "", nil
	}
	byPort, err := r.index(loadBalancers, "port", func(found record) []string { return []string{found.text("vip_port_id")} })
	if len(byPort[port.id()]) == 0 {
		return "", err
	}
	return byPort[port.id()][0].id(), nil
}

// serverRef refers to a server that holds something. Nova hides one that it has soft-deleted, until it reclaims it.
func serverRef(r *reader, id string) spec.Ref {
	ref := spec.Ref{Kind: "Server", ID: id}
	if r.has(api.Nova) {
		if found, err := r.one(servers, id); found == nil && err == nil { // the name is not worth failing for
			ref.Name = "<soft-deleted, or in another project>"
		}
	}
	return ref
}

// holderOf returns the object that has to go for a port to go: the port itself, unless a service made it for something.
func holderOf(r *reader, port record) (spec.Ref, error) {
	if r.isForeign(port) {
		return port.ref("Port"), nil
	}
	balancer, err := balancerOf(r, port)
	switch {
	case balancer != "" && (isOctavias(port) || strings.HasPrefix(port.text("name"), "ovn-lb-vip-")):
		return spec.Ref{Kind: "LoadBalancer", ID: balancer}, err
	case serverOf(port) != "" && isPlatformPort(port):
		return serverRef(r, serverOf(port)), err
	default:
		return port.ref("Port"), err
	}
}

// containPorts lists, in the contents of a network or a subnet, the holders of the ports for which on is true.
// Neutron would take their addresses in a SLAAC subnet without a word.
func containPorts(r *reader, object *backends.Object, networkID string, on func(port record) bool) error {
	if r.noContents || object.External {
		return nil
	}
	all, err := portsOn(r, networkID)
	if err != nil {
		return err
	}
	for _, port := range all {
		if !on(port) {
			continue
		}
		follows, err := followsOthers(r, port)
		if err != nil {
			return err
		}
		if follows {
			continue
		}
		holder, err := holderOf(r, port)
		if err != nil {
			return err
		}
		if !slices.Contains(object.Contents, holder) {
			object.Contents = append(object.Contents, holder)
		}
	}
	return nil
}

// portsOn returns the ports of every project on one of this project's networks.
func portsOn(r *reader, networkID string) ([]record, error) {
	if !r.whole {
		return r.listed(ports, url.Values{"network_id": {networkID}})
	}
	index, err := cached(r, "ports by network", func() (map[string][]record, error) {
		own, err := r.own(networks)
		if err != nil {
			return nil, err
		}
		all, err := inParallel(slices.Collect(slices.Chunk(own, networksPerRequest)), parallelReads, func(some []record) ([]record, error) {
			filter := url.Values{}
			for _, found := range some {
				filter.Add("network_id", found.id())
			}
			return r.list(r.ctx, ports, filter)
		})
		index := map[string][]record{}
		for _, port := range all {
			index[port.text("network_id")] = append(index[port.text("network_id")], port)
		}
		return index, err
	})
	return index[networkID], err
}

// followsOthers tells the ports that go by themselves: with their subnet, or with a link or an object that the plan knows.
func followsOthers(r *reader, port record) (bool, error) {
	name := port.text("name")
	switch {
	case isRouterInterface(port):
		served, err := gatewaySubnets(r, port)
		return len(served) > 0 && !r.isForeign(port), err
	case strings.HasPrefix(port.text("device_owner"), "network:"), strings.HasPrefix(name, "ovn-lb-hm-"),
		strings.HasPrefix(name, "octavia-lb-vrrp-"), strings.HasPrefix(name, "octavia-lb-member-"):
		return true, nil
	case r.isForeign(port) && serverOf(port) != "" && name == "" && r.has(api.Octavia):
		return mayBeAmphoras(r, port)
	default:
		return false, nil
	}
}

// mayBeAmphoras reports whether Octavia has cause to be on a port's subnet. Up to Zed, it leaves such a port unnamed.
func mayBeAmphoras(r *reader, port record) (bool, error) {
	balancers, err := r.own(loadBalancers)
	if err != nil || slices.ContainsFunc(balancers, func(found record) bool { return found["vip_network_id"] == port["network_id"] }) {
		return err == nil, err
	}
	members, err := listMembers(r)
	return slices.ContainsFunc(members, func(member record) bool { return slices.Contains(subnetsOf(port), member.text("subnet_id")) }), err
}

func subnetsOf(port record) []string {
	var ids []string
	for _, ip := range port.records("fixed_ips") {
		ids = append(ids, ip.text("subnet_id"))
	}
	return ids
}

// readPortUsers lists what deleting a port would break. Neutron protects only a trunk's ports.
func readPortUsers(r *reader, port record, object *backends.Object) error {
	if r.noContents {
		return nil
	}
	if id := serverOf(port); id != "" {
		object.Contents = append(object.Contents, serverRef(r, id))
	}
	if id := port.record("trunk_details").text("trunk_id"); id != "" {
		object.Contents = append(object.Contents, spec.Ref{Kind: "Trunk", ID: id})
	}
	if id := port.text("device_id"); id != "" && port.text("device_owner") == "trunk:subport" {
		object.Contents = append(object.Contents, spec.Ref{Kind: "Trunk", ID: id})
	}
	if reason := r.whyUnavailable(api.Octavia); reason != "" && serverOf(port) == "" {
		object.Undeletable = "a load balancer could be using it, and those cannot be read: " + reason
	}
	balancer, err := balancerOf(r, port)
	if err != nil {
		return err
	}
	if balancer != "" {
		object.Contents = append(object.Contents, spec.Ref{Kind: "LoadBalancer", ID: balancer})
	}
	users, err := r.index(floatingIPs, "ports", func(found record) []string {
		ids := []string{found.text("port_id")}
		for _, forwarding := range found.records("port_forwardings") {
			ids = append(ids, forwarding.text("internal_port_id"))
		}
		slices.Sort(ids)
		return slices.Compact(ids)
	})
	for _, user := range users[port.id()] {
		object.Contents = append(object.Contents, user.ref("FloatingIP"))
	}
	return err
}

// portObstacle says why a port cannot go to another server, if no plan can change that.
func portObstacle(r *reader, port record) string {
	id := serverOf(port)
	switch {
	case r.noContents || !port.has("device_id"):
		return ""
	case id == "":
		return fmt.Sprintf("the port %s is in use by %s %s", port.id(), port.text("device_owner"), port.text("device_id"))
	case serverRef(r, id).Name != "":
		return heldByHiddenServer("port "+port.id(), id)
	case isMarkedPort(port) || !r.has(api.Nova):
		return ""
	}
	server, _ := r.one(servers, id) // a read of the server reports these errors
	if server == nil {
		return ""
	}
	if novas, _ := isMadeByNova(r, server, port); novas {
		return fmt.Sprintf("Nova made the port %s, and deletes it when it leaves its server: adopt the Port in an earlier run", port.id())
	}
	return ""
}
