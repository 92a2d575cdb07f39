package openstack

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/engine"
)

// Each text is as the system's source code writes it.
func TestSignsOfOtherSystems(t *testing.T) {
	t.Parallel()
	const id = "0f8fad5b-d9cb-469f-a165-70867728950e"
	for _, row := range []struct{ kind, attrs, want string }{
		{"Volume", `"metadata": {"cinder.csi.openstack.org/cluster": "kubernetes"}`, kubernetes},
		{"Volume", `"description": "Created by OpenStack Cinder CSI driver"`, kubernetes},
		{"Volume", `"name": "md-0-x7k2p-root", "description": "Root volume for md-0-x7k2p"`, clusterAPI},
		{"Volume", `"name": "trove-` + id + `"`, trove},
		{"Volume", `"name": "manila-share-` + id + `"`, manila},
		{"Volume", `"metadata": {"glance_image_id": "` + id + `"}`, "Glance"},
		{"Server", `"metadata": {"trove_instance_id": "` + id + `"}`, trove},
		{"Server", `"name": "amphora-` + id + `"`, "Octavia"},
		{"Network", `"name": "k8s-clusterapi-cluster-default-dev"`, clusterAPI},
		{"Router", `"description": "Created by cluster-api-provider-openstack cluster default-dev"`, clusterAPI},
		{"Port", `"device_owner": "compute:kuryr"`, kuryr},
		{"Port", `"description": "User port for trove instance ` + id + `"`, trove},
		{"Port", `"name": "ovn-lb-vip-` + id + `"`, "Octavia"},
		{"Port", `"name": "octavia-lb-vrrp-` + id + `"`, "Octavia"},
		{"SecurityGroup", `"name": "lb-sg-` + id + `-default-web"`, kubernetes},
		{"SecurityGroup", `"description": "Security group created for Ingress default/web from cluster dev"`, kubernetes},
		{"SecurityGroup", `"description": "Cluster API managed group"`, clusterAPI},
		{"FloatingIP", `"description": "Floating IP for Kubernetes external service default/web from cluster dev"`, kubernetes},
		{"LoadBalancer", `"description": "Kubernetes external service default/web from cluster dev"`, kubernetes},
		{"LoadBalancer", `"description": "Kubernetes ingress web in namespace default from cluster dev"`, kubernetes},
		{"Listener", `"tags": ["kube_service_dev_default_web"]`, kubernetes},
		{"Pool", `"name": "pool_0_kube_service_dev_default_web"`, kubernetes},

		// A person's.
		{"Volume", `"name": "system", "description": "Root volume for db"`, ""},
		{"Volume", `"name": "db-root", "description": "Root volume for db", "metadata": {"invctl": "invctl:m"}`, ""},
		{"SecurityGroup", `"name": "lb-sg-web"`, ""},
		{"LoadBalancer", `"name": "k8s-api", "description": "Kubernetes ingress", "tags": ["kube_service_dev_default_web"]`, ""},
	} {
		found, got := parseRecord(t, "{"+row.attrs+"}"), ""
		if i := slices.IndexFunc(signs[row.kind], func(s sign) bool { return s.shows(found) }); i >= 0 {
			got = signs[row.kind][i].manager
		}
		if got != row.want {
			t.Errorf("the %s with %s is managed by %q, want %q", row.kind, row.attrs, got, row.want)
		}
	}
}

// withStack has a stack that made the network and one rule of the group, and attached the volume.
func withStack(t *testing.T) *stage {
	s := newStage(t)
	s.catalog["orchestration"] = "/heat/v1/home"
	s.has(stagedHeat+"stacks", "stack", fixedText(`{"id": "k1", "stack_name": "cluster"}`))
	s.on("GET "+stagedHeat+"stacks/cluster/k1/resources", always(http.StatusOK, `{"resources": [
		{"resource_name": "net", "resource_type": "OS::Neutron::Net", "physical_resource_id": "n1"},
		{"resource_name": "ssh", "resource_type": "OS::Neutron::SecurityGroupRule", "physical_resource_id": "r1"},
		{"resource_name": "mount", "resource_type": "OS::Cinder::VolumeAttachment", "physical_resource_id": "v1"}]}`))
	s.has(stagedNeutron+"networks", "network", fixedText(stagedNetwork))
	s.has(stagedCinder+"volumes/detail", "volume", fixedText(`{"id": "v1", "name": "data", "size": 1}`))
	s.has(stagedNeutron+"security-groups", "security_group", fixedText(`{"id": "g1", "name": "web", "project_id": "home", "tags": [],
		"security_group_rules": [{"id": "r1", "direction": "ingress", "protocol": "tcp", "port_range_min": 22, "port_range_max": 22}]}`))
	return s
}

func TestWhatAStackHoldsIsLeftToHeat(t *testing.T) {
	t.Parallel()
	s := withStack(t)
	d := s.driver()
	exported := d.Export(engine.Query{}, engine.ExportOptions{})
	for part, want := range map[string]bool{"kind: Network": false, "kind: Volume": true, "kind: SecurityGroup": true, "22": false} {
		if strings.Contains(exported, part) != want {
			t.Errorf("whether the export has %q is not %t:\n%s", part, want, exported)
		}
	}
	wantWarning(t, d.MustPlanEmpty(d.Load(stagedFile("Network", "app", "spec: {mtu: 1300}")), engine.Options{Adopt: true}), "Heat stack cluster")
	group := d.Load(stagedFile("SecurityGroup", "web", "spec: {rules: []}, ownership: {rules: exclusive}"))
	d.MustPlanEmpty(group, engine.Options{})
	_, err := d.Plan(group, deleteUnowned)
	wantError(t, err, "Heat stack cluster")
}

func TestWhenHeatDoesNotAnswer(t *testing.T) {
	t.Parallel()
	for status, stopsDeletes := range map[int]bool{http.StatusForbidden: false, http.StatusServiceUnavailable: true} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			s := withStack(t)
			s.on("GET "+stagedHeat+"stacks", always(status, ""))
			d := s.driver()
			files := d.Load(stagedFile("Volume", "data", ""))
			d.MustPlanEmpty(files, engine.Options{})
			if _, err := d.Plan(files, deleteUnowned); stopsDeletes {
				wantError(t, err, "OS_HAS_ORCHESTRATION=false")
			} else if err != nil {
				t.Error(err)
			}
			if exported := d.Export(engine.Query{}, engine.ExportOptions{}); strings.Contains(exported, "kind: Network") == stopsDeletes {
				t.Errorf("the export is:\n%s", exported)
			}
		})
	}
}

// The lab's Neutron has neither trunks nor port forwarding, and its Cinder no groups.
func TestDeletesThatWouldBreakWhatHasNoKind(t *testing.T) {
	t.Parallel()
	const spare = `{"id": "p1", "name": "x", "project_id": "home", "network_id": "n1", "tags": []%s}`
	const forwarding = `{"id": "f1", "project_id": "home", "floating_ip_address": "192.0.2.1", "port_forwardings": [{"id": "w1", "internal_port_id": "p1"}]}`
	for _, row := range []struct{ kind, fields, port, floating, volume, want string }{
		{kind: "Port", port: `, "trunk_details": {"trunk_id": "t1"}`, want: "Trunk/ (id t1)"},
		{kind: "Port", port: `, "device_owner": "trunk:subport", "device_id": "t1"`, want: "Trunk/ (id t1)"},
		{kind: "Port", floating: forwarding, want: "FloatingIP/"},
		{kind: "FloatingIP", fields: "address: 192.0.2.1", floating: forwarding, want: "PortForwarding/"},
		{kind: "Volume", volume: `"group_id": "g1"`, want: "volume group"},
		{kind: "Volume", volume: `"status": "awaiting-transfer"`, want: "another project"},
		{kind: "Volume", volume: `"attachments": [{"attachment_id": "a1", "host_name": "metal-1", "server_id": null}]`, want: "Attachment/metal-1"},
	} {
		s := newStage(t)
		s.has(stagedNeutron+"ports", "port", fixedText(fmt.Sprintf(spare, row.port)))
		if row.floating != "" {
			s.has(stagedNeutron+"floatingips", "floatingip", fixedText(row.floating))
		}
		if row.volume != "" {
			s.has(stagedCinder+"volumes/detail", "volume", fixedText(`{"id": "v1", "name": "x", "size": 1, `+row.volume+`}`))
		}
		d := s.driver()
		_, err := d.Plan(d.Load(stagedFile(row.kind, "x", "spec: {"+row.fields+"}")), deleteUnowned)
		wantError(t, err, row.want)
	}
}

// Case 48. The replies are staged, since only times in whole seconds tell which ports Nova made.
func TestAPortThatNovaMadeIsNeverLostUnseen(t *testing.T) {
	t.Parallel()
	for _, row := range []struct {
		name, portMade, attached string
		novas                    bool
	}{
		{"made at the boot", "10:00:03", "", true},
		{"made by an attach", "11:00:01", "11:00:00", true},
		{"given at the boot", "09:59:00", "", false},
		{"given to an attach", "11:00:00", "11:00:00", false},
	} {
		s, tags := newStage(t), ""
		s.has(stagedNova+"servers/detail", "server", fixedText(`{"id": "s1", "name": "web", "created": "2024-01-01T10:00:00Z", "metadata": {}}`))
		s.has(stagedNeutron+"ports", "port", func() string {
			return fmt.Sprintf(`{"id": "p1", "name": "named", "device_owner": "compute:nova", "device_id": "s1", "created_at": "2024-01-01T%sZ", "tags": [%s]}`, row.portMade, tags)
		})
		actions := `{"action": "create", "request_id": "a", "start_time": "2024-01-01T10:00:00.100000"}`
		if row.attached != "" {
			actions += `, {"action": "attach_interface", "request_id": "b", "start_time": "2024-01-01T` + row.attached + `.700000"}`
		}
		s.on("GET "+stagedNova+"servers/s1/os-instance-actions", always(http.StatusOK, `{"instanceActions": [`+actions+`]}`))
		d := s.driver()
		files := d.Load(stagedFile("Server", "web", "spec: {nics: []}, ownership: {nics: exclusive}"))
		if losses := d.MustPlan(files, deleteUnowned).Operations[0].Losses; slices.Contains(losses, "port p1") != row.novas {
			t.Errorf("%s: the losses are %q", row.name, losses)
		}
		tags = `"invctl:1:other:Port:named:::p1"`
		if _, err := d.Plan(files, engine.Options{}); row.novas {
			wantError(t, err, "would delete it with the NIC")
		} else if err != nil {
			t.Errorf("%s: %v", row.name, err)
		}
	}
}
