//go:build openstacklab

package openstack

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/invctl/invctl/backends/internal/estate"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

const (
	userDataCanary = "canary-in-user-data"
	metadataCanary = "canary-in-metadata"
	anyUUID        = "0f8fad5b-d9cb-469f-a165-70867728950e"
)

// livedIn is a project that people share with Kubernetes and Cluster API.
type livedIn struct {
	*project
	// theirs gives, by ID, how to read each object that is somebody else's, and the attributes that are to stay.
	theirs map[string]func() record
}

// leave creates an object of another system's.
func (l *livedIn) leave(res *resource, format string, args ...any) string {
	id := l.add(res, format, args...)
	l.theirs[id] = func() record { return l.do(res.service, http.MethodGet, res.itemPath(id), "").record(res.one) }
	return id
}

// others leaves out what changes by itself, and a volume's attachment, which ends with its server.
func (l *livedIn) others(t *testing.T) map[string]string {
	state := map[string]string{}
	for id, read := range l.theirs {
		found := read()
		maps.DeleteFunc(found, func(attr string, _ any) bool {
			return slices.Contains([]string{"status", "attachments", "updated_at", "updated", "operating_status"}, attr)
		})
		text, err := json.Marshal(found)
		if err != nil {
			t.Fatal(err)
		}
		state[found.text("name")+" "+id] = string(text)
	}
	return state
}

func (l *livedIn) trespasses() []string {
	var found []string
	for _, call := range l.Writes() {
		if l.theirs[call.Target] != nil && call.Method != "DELETE servers/ID/os-volume_attachments/ID" {
			found = append(found, fmt.Sprint(call))
		}
	}
	return found
}

// Case 50, and what belongs to others.
func TestALivedInProject(t *testing.T) {
	t.Parallel()
	// An administrator, who is shown user data and is not stopped by a lock.
	l := &livedIn{newProject(t, "admin"), map[string]func() record{}}
	const byCAPI = "Created by cluster-api-provider-openstack cluster default-dev"
	blank, net := l.do(api.Glance, http.MethodGet, "images?name=blank", "").firstID("images"), l.add(networks, `"name": "app"`)
	sub := l.add(subnets, `"name": "app", "network_id": %q, "cidr": "10.0.0.0/24", "ip_version": 4`, net)
	web := l.add(securityGroups, `"name": "web"`)
	l.add(networks, `"name": "spare"`)

	// A node that people made, with what Kubernetes has added to it.
	lbGroup := l.leave(securityGroups, `"name": "lb-sg-%s-default-shop"`, anyUUID)
	claim := l.leave(volumes, `"name": "pvc-1", "size": 1, "metadata": {"cinder.csi.openstack.org/cluster": "dev"}`)
	l.add(servers, `"name": "node", "flavorRef": "1", "imageRef": %q, "networks": [{"uuid": %q}], "security_groups": [{"name": %q}, {"name": %q}],
		"user_data": %q, "metadata": {"role": "node", "join_token": %q},
		"block_device_mapping_v2": [{"boot_index": 0, "uuid": %[1]q, "source_type": "image", "destination_type": "local", "delete_on_termination": true},
			{"uuid": %[7]q, "source_type": "volume", "destination_type": "volume", "delete_on_termination": true}]`,
		blank, net, web, lbGroup, base64.StdEncoding.EncodeToString([]byte(userDataCanary)), metadataCanary, claim)
	balancer := l.add(loadBalancers, `"name": "kube_service_dev_default_shop", "vip_subnet_id": %q`, sub)
	pool := l.add(pools, `"name": "shop", "loadbalancer_id": %q, "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN"`, balancer)
	l.leave(membersOf(pool), `"name": "member", "address": "10.0.0.99", "protocol_port": 30080`)
	l.theirs[balancer] = func() record { return l.named(loadBalancers, "kube_service_dev_default_shop") }
	l.theirs[pool] = func() record { return l.named(pools, "shop") }

	// A machine of Cluster API's, in a group that people made.
	machines := l.add(securityGroups, `"name": "machines"`)
	port := l.add(ports, `"name": "md-0-x7k2p-0", "description": %q, "network_id": %q, "security_groups": [%q]`, byCAPI, net, machines)
	l.leave(servers, `"name": "md-0-x7k2p", "flavorRef": "1", "imageRef": %q, "networks": [{"port": %q}]`, blank, port)
	l.theirs[port] = func() record { return l.named(ports, "md-0-x7k2p-0") }
	cluster := l.add(networks, `"name": "cluster"`)
	nodes := l.leave(subnets, `"name": "nodes", "description": %q, "network_id": %q, "cidr": "10.6.0.0/24", "ip_version": 4`, byCAPI, cluster)
	l.do(api.Neutron, http.MethodPut, routers.itemPath(l.add(routers, `"name": "edge"`))+"/add_router_interface", `{"subnet_id": %q}`, nodes)

	locked := l.leave(servers, `"name": "locked", "flavorRef": "1", "imageRef": %q, "networks": "none"`, blank)
	l.do(api.Nova, http.MethodPost, servers.itemPath(locked)+"/action", `{"lock": null}`)
	l.refuses("it is locked", documents("Server/locked"), deleteOnly("Server", "locked"))

	keepsGroup := l.theirs[lbGroup]
	l.theirs[lbGroup] = func() record { // for as long as the node is there
		group := keepsGroup()
		if !slices.ContainsFunc(l.all(servers), func(found record) bool { return found.text("name") == "node" }) ||
			slices.ContainsFunc(l.all(ports), func(found record) bool { return slices.Contains(found.texts("security_groups"), lbGroup) }) {
			group["on the node"] = true
		}
		return group
	}
	estate.Run(t, estate.Estate{
		Schema: New().Schema(), Env: l.env, Others: l.others, Trespasses: l.trespasses,
		Canaries: []string{userDataCanary, base64.StdEncoding.EncodeToString([]byte(userDataCanary)), metadataCanary},
		LeftOut:  []string{"managed by Kubernetes: pvc-1", "managed by Cluster API: md-0-x7k2p", "metadata[join_token]", "user_data", "may not change: locked"},
		Edits:    map[string]spec.Values{"Server/node": {"securityGroups": []any{}, "volumes": []any{}, "metadata": spec.Values{"role": "worker"}}},
		InUse:    []string{"Subnet/app", "SecurityGroup/machines", "Router/edge", "Network/cluster"},
		Prune:    []string{"Network/spare"},
		Delete:   []string{"Server/node"},
	})
	equal(t, "the Kubernetes volume", l.named(volumes, "pvc-1").text("status"), "available")
}
