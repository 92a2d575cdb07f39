package openstack

import (
	"cmp"
	"maps"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

var pools = &resource{service: api.Octavia, path: "lbaas/pools", one: "pool", many: "pools"}

var pool = kind{
	Kind: spec.Kind{
		Name: "Pool", Doc: "The members that serve a load balancer's connections.", MarkerLimit: markerLimit,
		Scope: []string{"loadBalancer"}, Lock: []string{"loadBalancer", "listener"},
		Expand:      expandPool,
		CheckCreate: needsOneOf("listener", "loadBalancer"),
		Check:       checkPool,
		Terraform:   map[string]string{"openstack_lb_pool_v2": "id"},
	},
	fields: []field{
		nameField,
		descriptionField,
		enabledField,
		bind("loadbalancer_id", reference("loadBalancer", "LoadBalancer", spec.Immutable, "The load balancer that it is part of.")),
		custom(spec.Field{
			Name: "listener", Type: spec.Reference, To: []string{"Listener"}, Take: &spec.Take{From: "loadBalancer", Into: "loadBalancer"},
			Doc: "In place of loadBalancer: a listener that it serves, which also gives the load balancer.",
		}),
		custom(spec.Field{
			Name: "listeners", Type: spec.Links, To: []string{"Listener"}, Within: []string{"loadBalancer"}, Flags: spec.Members, Mirror: "defaultPool",
			Doc: "All the listeners that it serves.",
		}),
		bind("protocol", spec.Field{Name: "protocol", Flags: fixed, Enum: []string{"tcp", "udp", "sctp", "http", "https", "proxy", "proxyv2"}, Doc: "What it speaks to its members."}),
		bind("lb_algorithm", spec.Field{
			Name: "algorithm", Default: "round_robin", Doc: "How it chooses a member.",
			Enum: []string{"round_robin", "least_connections", "source_ip", "source_ip_port"},
		}),
		bind("session_persistence", spec.Field{Name: "persistence", Type: spec.Record, Flags: spec.Nullable, Doc: "What keeps a client with one member; null for nothing."},
			bind("type", spec.Field{Name: "type", Flags: spec.Required, Enum: []string{"source_ip", "http_cookie", "app_cookie"}, Doc: "What a client is known by."}),
			bind("cookie_name", spec.Field{Name: "cookie", Doc: "For app_cookie: the cookie's name."}),
		),
		bind("tls_enabled", spec.Field{Name: "tls", Type: spec.Bool, Doc: "Whether it speaks TLS to its members."}),
		custom(spec.Field{Name: "members", Type: spec.Children, To: []string{"PoolMember"}, Mirror: "pool", Doc: "Its members, for ownership: exclusive removes those that are not declared."}),
		tagsField,
	},
	collection: pools, markers: inTags{}, life: provisioning, balancer: ownBalancer,
	undeclarable: []string{"tls_container_ref", "ca_tls_container_ref"},
	read: func(r *reader, found record, object *backends.Object) error {
		object.Contents = refs("PoolMember", found.ids("members"))
		if id := found.text("healthmonitor_id"); id != "" {
			object.Contents = append(object.Contents, spec.Ref{Kind: "HealthMonitor", ID: id})
		}
		return cmp.Or(readOwnBalancer(r, found, object), containRedirects(r, object))
	},
	prepare: func(w *writer, body record) error {
		// Octavia refuses a cookie's name beside any other type, so one that is left over goes.
		if persistence, ok := body["session_persistence"].(record); ok && persistence.text("type") != "APP_COOKIE" {
			delete(persistence, "cookie_name")
		}
		return nil
	},
}

// expandPool makes the listener one of the listeners, so that it is a link that can move and that several can share.
func expandPool(declared spec.Values) (spec.Values, error) {
	if declared["listener"] == nil {
		return declared, nil
	}
	expanded, served := maps.Clone(declared), declared.List("listeners")
	if !slices.Contains(served, declared["listener"]) {
		expanded["listeners"] = append(slices.Clone(served), declared["listener"])
	}
	return expanded, atMostOne(declared, "loadBalancer", "listener")
}
