package engine_test

import (
	"slices"
	"testing"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/engine/internal/memory"
)

// everyKind declares one or more of each kind of the in-memory platform.
var everyKind = manifest("prod",
	"Folder apps", "Folder web {path: /apps/web}",
	"Cluster compute {hosts: [kvm-1], datastores: [fast]}", "Host kvm-1", "Host kvm-2", "Pod gold", "Datastore fast {pod: gold}",
	"Category tier {single: true}", "Tag front {category: tier}",
	"Network lan", "Subnet lan {network: lan, cidr: 10.0.0.0/24}", "Port vip {network: lan, subnet: lan, securityGroups: [db]}",
	"SecurityGroup web {rules: [{port: 80, remote: db}]}", "SecurityGroup db {rules: [{port: 5432, remote: web}]}",
	`VM web-1 {folder: web, cluster: compute, cloudConfig: hello, cpus: 2, powerState: running, password: {env: PASSWORD},
	  boot: {order: [disk]}, dns: [B, a], extra: {a: b}, aliases: [www], disks: [{slot: 0, size: 1GiB, datastore: fast}],
	  nics: [{slot: 0, network: lan}, {slot: 1, port: vip}], tags: [front], securityGroups: [web]}`,
	"Balancer lb", "Pool http {balancer: lb}, ownership: {members: exclusive}", "Member web-1 {pool: http, server: web-1, port: 80}",
	"Group staff", "Group ops {users: [ann]}", "User ann {primaryGroup: staff}")

func TestEveryKindIsCreatedExportedAndDeleted(t *testing.T) {
	if err := memory.Schema().Check(); err != nil {
		t.Fatal(err)
	}
	for _, partial := range []bool{false, true} {
		h := newHarness(t)
		h.Partial, h.env["PASSWORD"] = partial, "canary"
		created := h.mustApply(everyKind, engine.Options{})
		if !slices.Contains(steps(created), "link Host/kvm-1 to Cluster/compute") || h.object("Host", "kvm-2").Values.Ref("cluster") != h.ref("Cluster", "default") {
			t.Errorf("the hosts are not in their clusters:\n%s", describe(created))
		}
		h.mustPlanEmpty(everyKind, engine.Options{Prune: true})
		h.mustPlanEmpty(h.export(engine.Query{}, engine.ExportOptions{}), engine.Options{})
		h.mustApply(everyKind, engine.Options{Mode: engine.DeleteMode, Unowned: true, Only: h.patterns("Member")})
		h.mustApply(everyKind, engine.Options{Mode: engine.DeleteMode, Unowned: true})
		if left := h.Objects(); len(left) != 1 || h.Logins() != 0 {
			t.Errorf("%d logins and these objects are left, want only the default cluster: %v", h.Logins(), left)
		}
	}
}
