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

// idsPerRequest keeps a filter within the length of a URL.
const idsPerRequest = 100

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
	holders, err := r.where(loadBalancers, "vip_port_id", port.id())
	if len(holders) == 0 {
		return "", err
	}
	return holders[0].id(), nil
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

// containPorts lists the holders of some ports in the contents of a network or a subnet.
// Neutron would take their addresses in a SLAAC subnet without a word.
func containPorts(r *reader, object *backends.Object, held []record) error {
	seen := map[spec.Ref]bool{}
	for _, port := range held {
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
		if !seen[holder] {
			seen[holder] = true
			object.Contents = append(object.Contents, holder)
		}
	}
	return nil
}

// place is a subnet of a network or, with no subnet, where the network's ports are that have no address.
type place struct{ network, subnet string }

func placesOf(port record) []place {
	network := port.text("network_id")
	if !port.has("fixed_ips") {
		return []place{{network: network}}
	}
	var places []place
	for _, subnet := range distinctTexts(port.records("fixed_ips"), "subnet_id") {
		places = append(places, place{network, subnet})
	}
	return places
}

// portsIn returns the ports of every project in a place on one of this project's networks.
func portsIn(r *reader, where place) ([]record, error) {
	if !r.whole {
		filter := url.Values{"network_id": {where.network}}
		if where.subnet != "" {
			filter.Set("fixed_ips", "subnet_id="+where.subnet)
		}
		found, err := r.listed(ports, filter)
		return slices.DeleteFunc(slices.Clone(found), func(port record) bool { return !slices.Contains(placesOf(port), where) }), err
	}
	index, err := cached(r, "ports by place", func() (map[place][]record, error) {
		own, err := r.own(networks)
		if err != nil {
			return nil, err
		}
		all, err := inParallel(slices.Collect(slices.Chunk(own, idsPerRequest)), parallelReads, func(some []record) ([]record, error) {
			filter := url.Values{}
			for _, found := range some {
				filter.Add("network_id", found.id())
			}
			return r.list(r.ctx, ports, filter)
		})
		index := map[place][]record{}
		for _, port := range all {
			for _, its := range placesOf(port) {
				index[its] = append(index[its], port)
			}
		}
		return index, err
	})
	return index[where], err
}

// followsOthers tells the ports that go by themselves: with their subnet, or with a link or an object that the plan knows.
func followsOthers(r *reader, port record) (bool, error) {
	name := port.text("name")
	switch {
	case isRouterInterface(port):
		known, err := subnetsUnder(r, []record{port})
		return len(gatewaySubnets(port, known)) > 0 && !r.isForeign(port), err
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
	balancers, err := r.where(loadBalancers, "vip_network_id", port.text("network_id"))
	if err != nil || len(balancers) > 0 {
		return err == nil, err
	}
	hasMember, err := cached(r, "subnets of members", func() (map[string]bool, error) {
		members, err := listMembers(r)
		hasMember := map[string]bool{}
		for _, member := range members {
			hasMember[member.text("subnet_id")] = true
		}
		return hasMember, err
	})
	return slices.ContainsFunc(subnetsOf(port), func(id string) bool { return hasMember[id] }), err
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
	users, err := floatingIPsTo(r, port.id())
	for _, user := range users {
		object.Contents = append(object.Contents, user.ref("FloatingIP"))
	}
	return err
}

// floatingIPsTo returns those that lead or forward to a port. No filter finds a forwarding, so on a cloud that may have any, all are listed.
func floatingIPsTo(r *reader, portID string) ([]record, error) {
	if !r.whole && r.lacksForwarding.Load() {
		return r.where(floatingIPs, "port_id", portID)
	}
	users, err := r.index(floatingIPs, "ports", func(found record) []string {
		if _, offered := found["port_forwardings"]; !offered {
			r.lacksForwarding.Store(true)
		}
		ids := []string{found.text("port_id")}
		for _, forwarding := range found.records("port_forwardings") {
			ids = append(ids, forwarding.text("internal_port_id"))
		}
		slices.Sort(ids)
		return slices.Compact(ids)
	})
	return users[portID], err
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
