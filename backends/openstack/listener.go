package openstack

import (
	"cmp"
	"fmt"
	"math"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

var listeners = &resource{service: api.Octavia, path: "lbaas/listeners", one: "listener", many: "listeners"}

var listener = kind{
	Kind: spec.Kind{
		Name: "Listener", Doc: "A port on which a load balancer takes connections.", MarkerLimit: markerLimit,
		Scope: []string{"loadBalancer"}, Lock: []string{"loadBalancer"}, Distinct: [][]string{{"loadBalancer", "protocol", "port"}},
		Claims: []spec.Claim{{Name: "listening port", Field: "port", Within: []string{"loadBalancer"}, Held: listeningPort}},
		Check:  checkListener,
		Unexported: func(live spec.Values) []string {
			return omitWhere(map[string]bool{"l7Policies": live.Has("l7Manager")})
		},
		Terraform: map[string]string{"openstack_lb_listener_v2": "id"},
	},
	fields: []field{
		nameField,
		descriptionField,
		enabledField,
		bind("loadbalancer_id", knowing(reference("loadBalancer", "LoadBalancer", fixed, "The load balancer that it is part of."), balancerFacts...)),
		bind("protocol", spec.Field{
			Name: "protocol", Flags: fixed, Doc: "What it speaks.",
			Enum: []string{"tcp", "udp", "sctp", "http", "https", "terminated_https", "prometheus"},
		}),
		bind("protocol_port", numberField("port", fixed, 1, 65535, "The port that it listens on.")),
		bind("default_pool_id", spec.Field{
			Name: "defaultPool", Type: spec.Link, To: []string{"Pool"}, Within: []string{"loadBalancer"}, Flags: spec.Nullable | spec.Dissolves,
			Facts: []string{"protocol"}, Doc: "The pool that serves its connections. A pool's listener says the same from the other end.",
		}),
		bind("connection_limit", numberField("connectionLimit", 0, -1, math.MaxInt32, "The most connections at a time; -1 for no limit.")),
		bind("allowed_cidrs", spec.Field{Name: "allowedCidrs", Type: spec.List, Flags: spec.Unordered, Normalize: kit.Typed(kit.Network), Doc: "The networks that may connect. Empty, all may."}),
		bind("timeout_client_data", numberField("clientTimeout", 0, 0, math.MaxInt32, "How long a client may be silent, in milliseconds.")),
		bind("timeout_member_data", numberField("memberTimeout", 0, 0, math.MaxInt32, "How long a member may be silent, in milliseconds.")),
		bind("timeout_member_connect", numberField("connectTimeout", 0, 0, math.MaxInt32, "How long connecting to a member may take, in milliseconds.")),
		bind("insert_headers", spec.Field{Name: "insertHeaders", Type: spec.Map, Doc: "Headers to add to HTTP requests, such as X-Forwarded-For: \"true\"."}),
		bind("default_tls_container_ref", spec.Field{Name: "certificate", Doc: "For terminated_https: the URL of the certificate in the key manager."}),
		custom(l7PoliciesField),
		tagsField,
		custom(fact("l7Manager", spec.Text, "The system that manages one of its L7 policies.")),
	},
	collection: listeners, markers: inTags{}, life: provisioning, balancer: ownBalancer,
	undeclarable: []string{"sni_container_refs", "client_ca_tls_container_ref"},
	read: func(r *reader, found record, object *backends.Object) error {
		return cmp.Or(readPolicies(r, found, object), readOwnBalancer(r, found, object))
	},
	update: updatePolicies,
	links: map[string]func(*writer, bool) error{
		"defaultPool": func(w *writer, join bool) error {
			if join {
				return w.put(record{"default_pool_id": w.Other.ID})
			}
			return w.put(record{"default_pool_id": nil})
		},
	},
}

// listeningPort is the port with its transport: an http and a tcp listener cannot share one.
func listeningPort(holder spec.Values, _ func(spec.Ref) spec.Values) []any {
	transport := holder.Text("protocol")
	if !isDatagram(transport) {
		transport = "tcp"
	}
	return []any{fmt.Sprintf("%d/%s", holder.Int("port"), transport)}
}
