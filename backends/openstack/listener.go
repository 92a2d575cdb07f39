package openstack

import (
	"math"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

var listeners = &resource{service: octavia, path: "lbaas/listeners", one: "listener", many: "listeners"}

var listener = kind{
	Kind: spec.Kind{
		Name: "Listener", Doc: "A port on which a load balancer takes connections.", MarkerLimit: markerLimit,
		Scope: []string{"loadBalancer"}, Lock: []string{"loadBalancer"}, Distinct: [][]string{{"loadBalancer", "protocol", "port"}},
		Fields: []spec.Field{
			nameField, descriptionField, enabledField,
			reference("loadBalancer", "LoadBalancer", fixed, "The load balancer that it is part of."),
			{
				Name: "protocol", Flags: fixed, Doc: "What it speaks.",
				Enum: []string{"tcp", "udp", "sctp", "http", "https", "terminated_https", "prometheus"},
			},
			numberField("port", fixed, 1, 65535, "The port that it listens on."),
			{
				Name: "defaultPool", Type: spec.Link, To: []string{"Pool"}, Within: []string{"loadBalancer"}, Flags: spec.Nullable | spec.Dissolves,
				Doc: "The pool that serves its connections. A pool's listener says the same from the other end.",
			},
			numberField("connectionLimit", 0, -1, math.MaxInt32, "The most connections at a time; -1 for no limit."),
			{Name: "allowedCidrs", Type: spec.List, Flags: spec.Unordered, Normalize: onText(prefix), Doc: "The networks that may connect. Empty, all may."},
			numberField("clientTimeout", 0, 0, math.MaxInt32, "How long a client may be silent, in milliseconds."),
			numberField("memberTimeout", 0, 0, math.MaxInt32, "How long a member may be silent, in milliseconds."),
			numberField("connectTimeout", 0, 0, math.MaxInt32, "How long connecting to a member may take, in milliseconds."),
			{Name: "insertHeaders", Type: spec.Map, Doc: "Headers to add to HTTP requests, such as X-Forwarded-For: \"true\"."},
			{Name: "certificate", Doc: "For terminated_https: the URL of the certificate in the key manager."},
			tagsField,
		},
		Terraform: map[string]string{"openstack_lb_listener_v2": "id"},
	},
	api: listeners, markers: inTags{}, life: provisioning, balancer: ownBalancer,
	attrs: map[string]string{
		"loadBalancer": "loadbalancer_id", "protocol": "protocol", "port": "protocol_port", "defaultPool": "default_pool_id",
		"connectionLimit": "connection_limit", "allowedCidrs": "allowed_cidrs", "insertHeaders": "insert_headers",
		"clientTimeout": "timeout_client_data", "memberTimeout": "timeout_member_data", "connectTimeout": "timeout_member_connect",
		"certificate": "default_tls_container_ref",
	},
	undeclarable: []string{"l7policies", "sni_container_refs", "client_ca_tls_container_ref"},
	read: func(_ *reader, found record, object *backends.Object) error {
		setRef(object.Values, "loadBalancer", "LoadBalancer", found.firstID("loadbalancers"))
		object.Contents = refs("L7Policy", found.ids("l7policies"))
		return nil
	},
	links: map[string]func(*writer, bool) error{
		"defaultPool": func(w *writer, join bool) error {
			if join {
				return w.put(record{"default_pool_id": w.Other.ID})
			}
			return w.put(record{"default_pool_id": nil})
		},
	},
}
