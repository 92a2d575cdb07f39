//go:build openstacklab

package openstack

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	stock "github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/openstack/internal/api"
)

// collections are where each kind's records are, as "catalog type" and path.
var collections = map[string][2]string{
	"Network": {"network", "v2.0/networks"}, "Subnet": {"network", "v2.0/subnets"}, "Router": {"network", "v2.0/routers"},
	"Port": {"network", "v2.0/ports"}, "SecurityGroup": {"network", "v2.0/security-groups"}, "FloatingIP": {"network", "v2.0/floatingips"},
	"Server": {"compute", "servers"}, "KeyPair": {"compute", "os-keypairs"}, "Volume": {"volumev3", "volumes"}, "Image": {"image", "v2/images"},
	"ServerGroup": {"compute", "os-server-groups"}, "Snapshot": {"volumev3", "snapshots"},
	"LoadBalancer": {"load-balancer", "v2/lbaas/loadbalancers"}, "Listener": {"load-balancer", "v2/lbaas/listeners"},
	"Pool": {"load-balancer", "v2/lbaas/pools"}, "HealthMonitor": {"load-balancer", "v2/lbaas/healthmonitors"},
	"L7Policy": {"load-balancer", "v2/lbaas/l7policies"},
}

// viewer reads the lab with plain gophercloud, and none of the backend's code.
type viewer struct {
	t        *testing.T
	provider *gophercloud.ProviderClient
}

// look logs in, and returns a conformance.Platform's Look. Its paths are those of conformance.Dig, in the API's own
// names. Beside plain attributes, "network_id>Network" follows an ID, "Port<device_id" lists the ports whose
// attribute is this record's ID, "/rules" lists an L7 policy's, and "user_data|base64" decodes text. Tags leave out invctl's marker.
func (p *project) look() func(t *testing.T, kind, id, path string) string {
	provider, err := stock.AuthenticatedClient(p.t.Context(), gophercloud.AuthOptions{
		IdentityEndpoint: p.Root(api.Keystone), DomainID: "default",
		Username: p.env["OS_USERNAME"], Password: p.env["OS_PASSWORD"], TenantName: p.env["OS_PROJECT_NAME"],
	})
	if err != nil {
		p.t.Fatal(err)
	}
	return func(t *testing.T, kind, id, path string) string {
		v := viewer{t, provider}
		if kind == "PoolMember" {
			return conformance.Dig(v.member(p.Project, id), path)
		}
		return conformance.Dig(v.get(kind, "/"+id).(conformance.Object), path)
	}
}

// member finds a member among a project's pools, and adds the attribute pool, which its record lacks.
func (v viewer) member(project, id string) conformance.Object {
	for _, item := range v.get("Pool", "?project_id="+project).([]any) {
		if pool := item.(conformance.Object); strings.Contains(conformance.Dig(pool, "members.id"), id) {
			member := v.get("Pool", fmt.Sprintf("/%s/members/%s", pool("id"), id)).(conformance.Object)
			return func(attribute string) any {
				if attribute == "pool" {
					return pool
				}
				return member(attribute)
			}
		}
	}
	v.t.Fatalf("no pool has the member %s", id)
	return nil
}

// get returns what a reply holds: a record, or a list of them.
func (v viewer) get(kind, suffix string) any {
	v.t.Helper()
	serviceType, path := collections[kind][0], collections[kind][1]
	root, err := v.provider.EndpointLocator(gophercloud.EndpointOpts{Type: serviceType, Availability: gophercloud.AvailabilityPublic})
	if err != nil {
		v.t.Fatal(err)
	}
	var reply map[string]any
	options := &gophercloud.RequestOpts{JSONResponse: &reply, MoreHeaders: map[string]string{"X-OpenStack-Nova-API-Version": "2.79", "Connection": "close"}}
	if _, err := v.provider.Request(v.t.Context(), "GET", root+path+suffix, options); err != nil { //nolint:bodyclose // gophercloud closes what it decodes
		v.t.Fatal(err)
	}
	maps.DeleteFunc(reply, func(key string, _ any) bool { return strings.HasSuffix(key, "_links") })
	if len(reply) == 1 { // all but Glance wrap it
		for _, inner := range reply {
			return v.value(inner)
		}
	}
	return v.value(reply)
}

func (v viewer) value(value any) any {
	switch value := value.(type) {
	case map[string]any:
		return conformance.Object(func(attribute string) any { return v.attribute(value, attribute) })
	case []any:
		items := slices.DeleteFunc(slices.Clone(value), func(item any) bool { return strings.HasPrefix(fmt.Sprint(item), backends.MarkerPrefix) })
		for i := range items {
			items[i] = v.value(items[i])
		}
		return items
	default:
		return value
	}
}

func (v viewer) attribute(fields map[string]any, attribute string) any {
	if name, kind, ok := strings.Cut(attribute, ">"); ok {
		var found []any
		for id := range strings.FieldsSeq(conformance.Dig(v.value(fields).(conformance.Object), name)) {
			found = append(found, v.get(kind, "/"+id))
		}
		return found
	}
	if kind, name, ok := strings.Cut(attribute, "<"); ok {
		return v.get(kind, fmt.Sprintf("?%s=%s", name, fields["id"]))
	}
	if attribute == "/rules" {
		return v.get("L7Policy", fmt.Sprintf("/%s/rules", fields["id"]))
	}
	if name, ok := strings.CutSuffix(attribute, "|base64"); ok {
		text, err := base64.StdEncoding.DecodeString(fmt.Sprint(fields[name]))
		if err != nil {
			v.t.Error(err)
		}
		return string(text)
	}
	return v.value(fields[attribute])
}
