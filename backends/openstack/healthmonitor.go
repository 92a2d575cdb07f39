package openstack

import (
	"math"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

var healthMonitors = &resource{service: octavia, path: "lbaas/healthmonitors", one: "healthmonitor", many: "healthmonitors"}

var healthMonitor = kind{
	Kind: spec.Kind{
		Name: "HealthMonitor", ShortNames: []string{"monitor"}, Doc: "The check that takes failing members out of a pool.", MarkerLimit: markerLimit,
		Scope: []string{"pool"}, Lock: []string{"pool"}, Distinct: [][]string{{"pool"}},
		Fields: []spec.Field{
			nameField, enabledField,
			reference("pool", "Pool", fixed, "The pool whose members it checks. A pool has one at most."),
			{Name: "type", Flags: fixed, Enum: []string{"tcp", "http", "https", "ping", "tls-hello", "udp-connect", "sctp"}, Doc: "How it checks."},
			numberField("interval", spec.NeededToCreate, 0, math.MaxInt32, "The seconds between checks."),
			numberField("timeout", spec.NeededToCreate, 0, math.MaxInt32, "The seconds that a check may take."),
			numberField("healthyAfter", spec.NeededToCreate, 1, 10, "The good checks in a row that bring a member back."),
			numberField("unhealthyAfter", 0, 1, 10, "The failed checks in a row that take a member out."),
			{Name: "method", Enum: []string{"get", "head", "post", "put", "patch", "delete", "options", "trace", "connect"}, Doc: "For HTTP: the method."},
			{Name: "path", Doc: "For HTTP: the path to request."},
			{Name: "expectedCodes", Doc: "For HTTP: the good statuses, such as 200, 200,202 or 200-204."},
			tagsField,
		},
		Terraform: map[string]string{"openstack_lb_monitor_v2": "id"},
	},
	api: healthMonitors, markers: inTags{}, life: provisioning, balancer: poolBalancer,
	attrs: map[string]string{
		"pool": "pool_id", "type": "type", "interval": "delay", "timeout": "timeout", "healthyAfter": "max_retries",
		"unhealthyAfter": "max_retries_down", "method": "http_method", "path": "url_path", "expectedCodes": "expected_codes",
	},
	undeclarable: []string{"domain_name", "http_version"},
	read: func(_ *reader, found record, object *backends.Object) error {
		setRef(object.Values, "pool", "Pool", found.firstID("pools"))
		return nil
	},
}
