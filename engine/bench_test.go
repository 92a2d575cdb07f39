package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// estate is a platform with many objects, and the lines of a manifest about them.
type estate struct {
	*harness
	lines []string
}

// A unit is one team's share of an estate: two folders, a cluster, a host, a network, a subnet, a port, a user and two VMs.
const objectsPerUnit = 10

// newEstate has names repeat from scope to scope, references go by key, name and path, and one security group, tag and
// group serve everything. With churn, the manifest asks for creates, moves, swaps, links, unlinks and prunes in each unit.
func newEstate(t tester, objects int, churn bool) *estate {
	e := &estate{harness: newHarness(t)}
	root, firewall, staff := e.own("Folder", "teams", "teams", nil), e.own("SecurityGroup", "web", "web", nil), e.own("Group", "staff", "staff", nil)
	var tagged []any
	for unit := range objects / objectsPerUnit {
		key := func(what string) string { return fmt.Sprint(what, "-", unit) }
		team := e.own("Folder", key("team"), key("team"), spec.Values{"parent": root})
		folder := e.own("Folder", key("apps"), "apps", spec.Values{"parent": team})
		cluster := e.own("Cluster", key("cluster"), key("cluster"), nil)
		e.own("Host", key("host"), key("host"), spec.Values{"cluster": cluster})
		network := e.own("Network", key("lan"), key("lan"), nil)
		subnet := e.own("Subnet", key("subnet"), "v4", spec.Values{"network": network, "cidr": "10.0.0.0/24"})
		e.own("Port", key("port"), "vip", spec.Values{"network": network, "subnet": subnet})
		e.own("User", key("user"), key("user"), spec.Values{"primaryGroup": staff, "groups": []any{staff}})
		for _, name := range []string{"a", "b"} {
			tagged = append(tagged, e.own("VM", key(name), name, spec.Values{"folder": folder, "cluster": cluster, "securityGroups": []any{firewall},
				"nics": []any{spec.Values{"slot": int64(0), "network": network}}, "disks": []any{spec.Values{"slot": int64(0), "size": spec.GiB}}}))
		}
		e.declareUnit(unit, churn)
	}
	e.Add("Tag", "all", spec.Values{"category": e.Add("Category", "role", nil), "vms": tagged})
	e.declare("Folder teams", "Tag all {category: role}, ownership: {vms: shared}")
	if churn {
		e.declare("SecurityGroup www", "Group crew")
	} else {
		e.declare("SecurityGroup web", "Group staff")
	}
	return e
}

func (e *estate) declareUnit(unit int, churn bool) {
	vm := func(key, name, folder string) string {
		return "VM " + key + "-# {name: " + name + ", folder: /teams/team-#/" + folder + ", cluster: cluster-#, securityGroups: [web], tags: [all], " +
			"nics: [{slot: 0, network: lan-#}], disks: [{slot: 0, size: 1GiB}]}"
	}
	lines := []string{"Folder team-# {parent: teams}", "Folder apps-# {path: /teams/team-#/apps}",
		"Cluster cluster-# {hosts: [host-#]}, absent: {hosts: [long-gone-#]}", "Host host-#", "Network lan-#",
		"Subnet subnet-# {name: v4, network: lan-#}", "User user-# {primaryGroup: staff}"}
	changes := []string{"#", fmt.Sprint(unit)}
	if churn {
		lines = append(lines, vm("a", "b", "apps"), vm("b", "a", "apps"), vm("c", "a", "next/test"),
			"Folder next-# {path: /teams/team-#/next}", "Folder test-# {path: /teams/team-#/next/test}")
		changes = append(changes, "cluster-", "new-cluster-", "[web]", "[www]", "staff", "crew")
	} else {
		lines = append(lines, vm("a", "a", "apps"), vm("b", "b", "apps"), "Port port-# {name: vip, network: lan-#, subnet: v4}")
	}
	replacer := strings.NewReplacer(changes...)
	for _, line := range lines {
		e.declare(replacer.Replace(line))
	}
}

func (e *estate) declare(lines ...string) { e.lines = append(e.lines, lines...) }

func (e *estate) own(kind, key, name string, values spec.Values) spec.Ref {
	ref := e.Add(kind, name, values)
	e.Change(ref, func(object *backends.Object) {
		object.Marker = stamp{inventory: "prod", key: key, id: ref.ID}.marker(kind)
	})
	return ref
}

func eachEstate(b *testing.B, churn bool, measure func(*testing.B, *estate)) {
	for _, objects := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(objects), func(b *testing.B) {
			b.ReportAllocs()
			measure(b, newEstate(b, objects, churn))
		})
	}
}

// BenchmarkPlan loads, validates, reads, matches, compares and orders. Both should cost the same for each object.
func BenchmarkPlan(b *testing.B) {
	for _, name := range []string{"unchanged", "churn"} {
		b.Run(name, func(b *testing.B) {
			eachEstate(b, name == "churn", func(b *testing.B, e *estate) {
				text, operations := strings.ReplaceAll(manifest("prod", e.lines...), "- {apiVersion", "---\n{apiVersion"), 0
				for b.Loop() {
					p, err := e.plan(text, engine.Options{Prune: true})
					if err != nil {
						b.Fatalf("%.1000v", err)
					}
					operations = len(p.Operations)
				}
				if (operations > 0) != (name == "churn") {
					b.Fatalf("the plan has %d operations", operations)
				}
				b.ReportMetric(float64(operations), "operations")
			})
		})
	}
}

// BenchmarkExport exports everything, and then VMs and ports alone, which refer to the rest by path and by name.
func BenchmarkExport(b *testing.B) {
	for _, name := range []string{"all", "some"} {
		b.Run(name, func(b *testing.B) {
			eachEstate(b, false, func(b *testing.B, e *estate) {
				var query engine.Query
				if name == "some" {
					query.Patterns = e.patterns("VM", "Port")
				}
				for b.Loop() {
					e.export(query, engine.ExportOptions{Ownership: spec.Exclusive})
				}
			})
		})
	}
}
