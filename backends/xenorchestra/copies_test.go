package xenorchestra_test

import (
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
	"github.com/invctl/invctl/engine"
)

// copiers are the ways in which a VM's tags get onto another.
var copiers = map[string]func(l *lab, id string) string{
	"clone":              func(l *lab, id string) string { return l.Clone(id, "web clone") },
	"replica":            func(l *lab, id string) string { return l.Replicate(id, l.Lab.SharedSR) },
	"replica elsewhere":  func(l *lab, id string) string { return l.Replicate(id, l.AddPool("spare").SharedSR) },
	"full replica":       func(l *lab, id string) string { return l.ReplicateFull(id, l.Lab.SharedSR) },
	"restore":            func(l *lab, id string) string { return l.Restore(id) },
	"clone of a replica": func(l *lab, id string) string { return l.Clone(l.Replicate(id, l.Lab.SharedSR), "test") },
}

// interrupted creates the VM web, and fails before its marker has the ID.
func (l *lab) interrupted() string {
	l.t.Helper()
	l.failOnce("tag.add", tap.Refuse)
	_, err := l.Apply(l.files(vm("")), converge)
	wantError(l.t, err, "tag.add")
	return l.Records("VM")[0]["id"].(string)
}

func TestACopyIsNeverUpdatedOrPruned(t *testing.T) {
	t.Parallel()
	origins := map[string]func(*lab) string{
		"finished":    func(l *lab) string { return l.apply(vm(""))["web"] },
		"interrupted": (*lab).interrupted,
	}
	for name, duplicate := range copiers {
		for state, create := range origins {
			t.Run(name+", source "+state, func(t *testing.T) {
				t.Parallel()
				l := newLab(t)
				id := create(l)
				copyID := duplicate(l, id)
				want := l.Record(copyID)
				equal(t, "updated", l.apply(vm("description: changed"))["web"], id)

				rest := l.files(document("Group", "other", ""))
				l.MustApply(rest, prune)
				equal(t, "the original", l.Record(id), nil)
				reported := false
				for _, c := range l.MustPlanEmpty(rest, prune).Copies {
					reported = reported || c.LiveID == copyID
				}
				equal(t, "reported as a copy", reported, true)
				equal(t, "the copy", l.Record(copyID), want)
			})
		}
	}
}

func TestAReplicaTakesOverOnlyWhenTold(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.apply(vm(""))["web"]
	replica := l.Replicate(id, l.Lab.SharedSR)
	l.byHand("vm.delete", simulator.Params{"id": id})
	l.refuses("--adopt", converge, vm(""))

	rebound := strings.Replace(vm("powerState: running"), "{name: web}", "{name: web, id: "+replica+"}", 1)
	l.warns("a replication job", rebound)
	l.byHand("vm.start", simulator.Params{"id": replica, "force": true})
	l.MustApply(l.files(rebound), engine.Options{Adopt: true})
	l.MustPlanEmpty(l.files(vm("powerState: running")), converge)
	if markers := l.markers(replica); len(markers) != 1 || !strings.HasSuffix(markers[0], replica) {
		t.Errorf("the replica's markers are %q", markers)
	}
}

func TestAReplicaOfAnUnownedVMIsNoCandidate(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.SeedVMs(1)[0]
	replica := l.Replicate(id, l.Lab.SharedSR)
	equal(t, "matched", l.apply(document("VirtualMachine", "vm-00000", "description: new"))["vm-00000"], id)
	if text := l.Export(engine.Query{}, engine.ExportOptions{}); strings.Contains(text, replica) || !strings.Contains(text, id) {
		t.Errorf("want the VM and not its replica in the export:\n%s", text)
	}
}

func TestAReplicaOfAnOwnedVMIsNotExported(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.apply(vm(""))["web"]
	equal(t, "exported", []bool{l.exports(l.Replicate(id, l.Lab.SharedSR)), l.exports(l.ReplicateFull(id, l.Lab.SharedSR))}, []bool{false, false})
}

func TestARevertKeepsOwnership(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.apply(vm("description: old"))["web"]
	snapshot := l.Snapshot(id)
	l.apply(vm("description: new"))
	l.Revert(snapshot)
	op := l.MustPlan(l.files(vm("description: new")), converge).Operations[0]
	equal(t, "operation", []any{op.Action, op.LiveID, op.Unowned}, []any{engine.Update, id, false})
}

func TestReleaseRemovesOnlyTheMarker(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	documents := []string{vm("tags: [a]"), document("Network", "net", "pool: lab, description: text, tags: [a]")}
	ids := l.apply(documents...)
	l.MustApply(l.files(documents...), engine.Options{Mode: engine.ReleaseMode})
	for key, id := range ids {
		equal(t, key+"'s tags", texts(l.Record(id)["tags"]), []string{"a"})
	}
	equal[any](t, "description", l.Record(ids["net"])["name_description"], "text")
}
