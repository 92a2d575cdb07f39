package openstack

import (
	"math"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

var healthMonitors = &resource{service: api.Octavia, path: "lbaas/healthmonitors", one: "healthmonitor", many: "healthmonitors"}

var healthMonitor = kind{
	Kind: spec.Kind{
		Name: "HealthMonitor", ShortNames: []string{"monitor"}, Doc: "The check that takes failing members out of a pool.", MarkerLimit: markerLimit,
		Scope: []string{"pool"}, Lock: []string{"pool"}, Distinct: [][]string{{"pool"}},
		Check:     checkMonitor,
		Terraform: map[string]string{"openstack_lb_monitor_v2": "id"},
	},
	fields: []field{
		nameField,
		enabledField,
		bind("pool_id", reference("pool", "Pool", fixed, "The pool whose members it checks. A pool has one at most.")),
		bind("type", spec.Field{Name: "type", Flags: fixed, Enum: []string{"tcp", "http", "https", "ping", "tls-hello", "udp-connect", "sctp"}, Doc: "How it checks."}),
		bind("delay", numberField("interval", spec.NeededToCreate, 0, math.MaxInt32, "The seconds between checks.")),
		bind("timeout", numberField("timeout", spec.NeededToCreate, 0, math.MaxInt32, "The seconds that a check may take.")),
		bind("max_retries", numberField("healthyAfter", spec.NeededToCreate, 1, 10, "The good checks in a row that bring a member back.")),
		bind("max_retries_down", numberField("unhealthyAfter", 0, 1, 10, "The failed checks in a row that take a member out.")),
		bind("http_method", spec.Field{Name: "method", Enum: []string{"get", "head", "post", "put", "patch", "delete", "options", "trace", "connect"}, Doc: "For HTTP: the method."}),
		bind("url_path", spec.Field{Name: "path", Doc: "For HTTP: the path to request."}),
		bind("expected_codes", spec.Field{Name: "expectedCodes", Doc: "For HTTP: the good statuses, such as 200, 200,202 or 200-204."}),
		tagsField,
	},
	collection: healthMonitors, markers: inTags{}, life: provisioning, balancer: poolBalancer,
	undeclarable: []string{"domain_name", "http_version"},
	read: func(_ *reader, found record, object *backends.Object) error {
		setRef(object.Values, "pool", "Pool", found.firstID("pools"))
		return nil
	},
}
