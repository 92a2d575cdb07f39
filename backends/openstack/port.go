package openstack

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

var ports = &resource{service: api.Neutron, path: "ports", one: "port", many: "ports"}

// revision is the attribute that Neutron raises with every change.
const revision = "revision_number"

var port = kind{
	Kind: spec.Kind{
		Name: "Port", MarkerLimit: markerLimit,
		Doc:   "A network interface that outlives the server it is plugged into. Those that OpenStack made for itself can only be referred to.",
		Scope: []string{"network"}, Distinct: [][]string{{"network", "mac"}},
		Needs:  []spec.Need{{Via: "network", Kind: "Subnet", Field: "network"}},
		Claims: []spec.Claim{{Name: "address", Field: "addresses.address", Within: []string{"network"}, Removable: true}},
		Check:  checkPort, Warn: reviewBy(warnOfWiderAllowed),
		Terraform: map[string]string{"openstack_networking_port_v2": "id"},
	},
	fields: []field{
		nameField,
		descriptionField,
		enabledField,
		bind("network_id", knowing(reference("network", "Network", fixed, "The network that it is on."), networkFacts...)),
		bind("mac_address", spec.Field{Name: "mac", Flags: spec.Immutable, Normalize: kit.Text(kit.MAC), Doc: "Its MAC address. Without it, Neutron chooses."}),
		bind("fixed_ips", spec.Field{
			Name: "addresses", Type: spec.Parts, Key: []string{"address", "subnet"},
			Doc: "Its fixed IP addresses. Without them, it gets one for each IP version that the network has.",
		},
			bind("ip_address", addressField("address", 0, "The address. Without it, a free one of the subnet.")),
			bind("subnet_id", spec.Field{Name: "subnet", Type: spec.Reference, To: []string{"Subnet"}, Within: []string{"network"}, Doc: "The subnet that it is from."}),
		),
		custom(spec.Field{
			Name: "allowedAddresses", Type: spec.Parts, Normalize: kit.Typed(allowedAddress),
			Doc: "Further addresses or networks that it may send from, such as a virtual IP.",
		}),
		bind("port_security_enabled", spec.Field{Name: "portSecurity", Type: spec.Bool, Doc: "Whether security groups and protection from spoofing apply."}),
		bind("binding:vnic_type", spec.Field{Name: "vnicType", Flags: spec.Immutable, Doc: "How it is plugged in, such as normal or direct."}),
		bind("security_groups", securityGroupsField(spec.Field{While: "portSecurity", Doc: "The groups that filter its traffic."})),
		tagsField,
		custom(reference("loadBalancer", "LoadBalancer", spec.ReadOnly|spec.Weak, "The load balancer whose address it holds.")),
		custom(fact("addressLater", spec.Bool, "Whether it can be plugged in without an address.")),
		custom(fact("obstacle", spec.Text, "Why no other server can be given it.")),
	},
	collection: ports, markers: inDescriptionThenTags{},
	undeclarable: []string{"qos_policy_id", "extra_dhcp_opts", "dns_name", "binding:profile", "trunk_details"},
	read:         readPort,
	prepare:      preparePort,
	links: map[string]func(*writer, bool) error{
		"securityGroups": func(w *writer, join bool) error { return w.setPortGroups(w.native, join, w.Other.ID) },
	},
}

// securityGroupsField fills in what a port's groups and a server's have in common.
func securityGroupsField(field spec.Field) spec.Field {
	field.Name, field.Type, field.To, field.Flags = "securityGroups", spec.Links, []string{"SecurityGroup"}, spec.AtCreate
	field.Facts = []string{"stateful"}
	field.Default = spec.Ref{Kind: "SecurityGroup", Name: defaultGroup}
	field.Doc += " Created without any, it gets the project's default group."
	return field
}

// allowedAddress writes a network of one as its address.
func allowedAddress(text string) (string, error) {
	network, err := kit.Network(text)
	if single, _ := kit.Network(strings.Split(network, "/")[0]); single == network {
		return strings.Split(network, "/")[0], err
	}
	return network, err
}

func isMarkedPort(port record) bool {
	_, travelling := splitDescription(port.text("description"))
	return travelling != "" || slices.ContainsFunc(port.texts("tags"), isMarker)
}

// isPlatformPort tells the ports that a service made for itself. Nova leaves no sign on its own,
// so a plugged port with no name, description or tag is taken for one.
func isPlatformPort(port record) bool {
	owner, unlabelled := port.text("device_owner"), port.text("name")+port.text("description") == "" && len(port.texts("tags")) == 0
	switch {
	case isMarkedPort(port):
		return false
	case serverOf(port) != "":
		return unlabelled
	default:
		return isOctavias(port) || (owner != "" && !strings.HasPrefix(owner, "compute:") && !strings.HasPrefix(owner, "trunk:"))
	}
}

// firstAddress returns a port's first fixed IP, an IPv4 one if there is any.
func firstAddress(port record) record {
	addresses := port.records("fixed_ips")
	if i := slices.IndexFunc(addresses, func(ip record) bool { return !isIPv6(ip.text("ip_address")) }); i >= 0 {
		return addresses[i]
	}
	if len(addresses) == 0 {
		return nil
	}
	return addresses[0]
}

func readPort(r *reader, found record, object *backends.Object) error {
	if isPlatformPort(found) {
		object.External = true
		object.Values = spec.Values{"name": found.text("name"), "obstacle": "OpenStack made the port " + found.id() + " for itself: declare a Port of your own"}
		return nil
	}
	var allowed []string
	for _, pair := range found.records("allowed_address_pairs") {
		allowed = append(allowed, pairAddress(pair))
	}
	slices.Sort(allowed)
	object.Values["allowedAddresses"] = spec.ListOf(slices.Compact(allowed))
	object.Values["addressLater"] = found.text("ip_allocation") == "deferred" || found.text("ip_allocation") == "none"
	object.Values["obstacle"] = portObstacle(r, found)
	balancer, err := balancerOf(r, found)
	setRef(object.Values, "loadBalancer", "LoadBalancer", balancer)
	return cmp.Or(err, readPortUsers(r, found, object))
}

func pairAddress(pair record) string {
	normal, _ := allowedAddress(pair.text("ip_address"))
	return cmp.Or(normal, pair.text("ip_address"))
}

// preparePort keeps the allowed pairs that stay as they are, with any MAC address of their own.
func preparePort(w *writer, body record) error {
	if !w.changes("allowedAddresses") {
		return nil
	}
	wanted := w.Want.Texts("allowedAddresses")
	if w.Action == backends.Create {
		wanted = w.Values.Texts("allowedAddresses")
	}
	held := map[string][]record{}
	for _, pair := range w.native.records("allowed_address_pairs") {
		held[pairAddress(pair)] = append(held[pairAddress(pair)], pair)
	}
	pairs := []record{}
	for _, allowed := range wanted {
		if pairs = append(pairs, held[allowed]...); held[allowed] == nil {
			pairs = append(pairs, record{"ip_address": allowed})
		}
	}
	body["allowed_address_pairs"] = pairs
	return nil
}

// putPort changes a port only if it is still as it was read, since its lists are replaced whole.
func (w *writer) putPort(port, attrs record) error {
	put := api.Request{Service: api.Neutron, Method: http.MethodPut, Path: ports.itemPath(port.id()), Body: record{"port": attrs}}
	if number, known := port.number(revision); known {
		put.Headers = map[string]string{"If-Match": fmt.Sprintf("%s=%d", revision, number)}
	}
	_, err := w.Send(w.ctx, put)
	return err
}

// setPortGroups adds a port to the groups, or takes it out of them.
func (w *writer) setPortGroups(port record, join bool, groups ...string) error {
	before := port.texts("security_groups")
	after := slices.DeleteFunc(slices.Clone(before), func(id string) bool { return slices.Contains(groups, id) })
	if join {
		after = append(after, groups...)
	}
	if len(after) == len(before) {
		return nil
	}
	return w.putPort(port, record{"security_groups": after})
}
