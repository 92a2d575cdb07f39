package openstack

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

var loadBalancers = &resource{service: api.Octavia, path: "lbaas/loadbalancers", one: "loadbalancer", many: "loadbalancers"}

// briefBalancers and briefPools are for the reads and writes of their children, of which they may list thousands.
var (
	briefBalancers = loadBalancers.only("name", "description", "provisioning_status")
	briefPools     = pools.only("name", "loadbalancers", "provisioning_status")
)

// provisioning is the lifecycle of a load balancer and of each of its children.
var provisioning = &lifecycle{
	state:  "provisioning_status",
	busy:   func(r record) bool { return strings.HasPrefix(r.text("provisioning_status"), "PENDING_") },
	failed: func(r record) bool { return r.text("provisioning_status") == "ERROR" },
	reason: func(*reader, record) string { return "Octavia gives the reason only in its own log" },
}

var loadBalancer = kind{
	Kind: spec.Kind{
		Name: "LoadBalancer", ShortNames: []string{"lb"}, Doc: "An address that spreads connections over servers.", MarkerLimit: markerLimit,
		Needs:       []spec.Need{{Via: "network", Kind: "Subnet", Field: "network"}},
		Distinct:    [][]string{{"subnet", "address"}},
		CheckCreate: needsOneOf("subnet", "network", "port"),
		Expand: func(declared spec.Values) (spec.Values, error) {
			return declared, cmp.Or(atMostOne(declared, "port", "address"), atMostOne(declared, "port", "network"))
		},
		Unexported: func(live spec.Values) []string {
			return omitWhere(map[string]bool{"network": live.Has("subnet"), "address": live.Has("port")})
		},
		Claims:    []spec.Claim{{Name: "address", Field: "address", Within: []string{"network"}}, {Name: "port", Field: "port"}},
		Check:     checkLoadBalancer,
		Terraform: map[string]string{"openstack_lb_loadbalancer_v2": "id"},
	},
	fields: []field{
		nameField,
		descriptionField,
		enabledField,
		bind("vip_subnet_id", spec.Field{Name: "subnet", Type: spec.Reference, To: []string{"Subnet"}, Within: []string{"network"}, Flags: spec.Immutable, Doc: "The subnet that its address is from."}),
		bind("vip_network_id", reference("network", "Network", spec.Immutable, "In place of subnet: the network that its address is on.")),
		custom(knowing(reference("port", "Port", spec.Immutable, "In place of network and address: a port that has its address, and outlives it."),
			"addresses", "securityGroups", "obstacle")),
		bind("vip_address", addressField("address", spec.Immutable, "Its address. Without it, a free one.")),
		bind("provider", spec.Field{Name: "provider", Flags: spec.Immutable, Doc: "Octavia's driver, such as amphora or ovn. Without it, the cloud's default."}),
		bind("flavor_id", spec.Field{Name: "flavorId", Flags: spec.Immutable, Doc: "The ID of one of Octavia's flavors."}),
		bind("tags", spec.Field{Name: tagsField.Name, Type: spec.Parts, Normalize: tagsField.Normalize, Effect: keepServiceTags, Doc: tagsField.Doc}),
		bind("provisioning_status", fact("status", spec.Text, "Its provisioning status in Octavia.")),
	},
	collection: loadBalancers, markers: inTags{}, life: provisioning,
	undeclarable: []string{"additional_vips", "vip_qos_policy_id", "availability_zone"},
	read:         readLoadBalancer,
	prepare: func(w *writer, body record) error {
		if w.Action == backends.Create && w.ref("port") != "" {
			body["vip_port_id"] = w.ref("port")
		}
		return nil
	},
}

func readLoadBalancer(r *reader, found record, object *backends.Object) error {
	object.Contents = append(refs("Listener", found.ids("listeners")), refs("Pool", found.ids("pools"))...)
	vip, err := r.one(ports, found.text("vip_port_id"))
	if vip != nil && !isPlatformPort(vip) && !strings.HasPrefix(vip.text("name"), "ovn-lb-vip-") {
		setRef(object.Values, "port", "Port", vip.id())
		if vip.text("device_owner") != "Octavia" {
			return nil // the port stays, and its floating IP with it
		}
	}
	return cmp.Or(err, r.contain(object, "FloatingIP", floatingIPs, "port_id", found.text("vip_port_id")))
}

// keepServiceTags refuses to remove the tag by which Kubernetes knows that one of its services shares the load balancer.
func keepServiceTags(edit spec.Edit) (spec.Effect, error) {
	if tag, _ := edit.Before.(string); kubernetesService.MatchString(tag) {
		return "", fmt.Errorf("the tag %s belongs to a Kubernetes service that shares it: write ownership: {tags: shared}", tag)
	}
	return spec.Live, nil
}

// ownBalancer finds the load balancer of a listener or a pool.
func ownBalancer(w *writer) (string, error) { return w.ref("loadBalancer"), nil }

// poolBalancer finds the load balancer of a member or a monitor.
func poolBalancer(w *writer) (string, error) {
	found, err := w.fetch(briefPools, w.ref("pool"))
	return found.firstID("loadbalancers"), err
}

// readOwnBalancer reads the load balancer of a listener or a pool.
func readOwnBalancer(r *reader, found record, object *backends.Object) error {
	id := found.firstID("loadbalancers")
	setRef(object.Values, "loadBalancer", "LoadBalancer", id)
	if r.noContents {
		return nil
	}
	balancer, err := r.one(briefBalancers, id)
	if provisioning.failed(balancer) {
		object.Undeletable = failedBalancer + ", or run `openstack loadbalancer delete --cascade " + id + "`"
	}
	return err
}
