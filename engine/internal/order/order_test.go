package order

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/change"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/stagetest"
)

func steps(t *testing.T, documents string, objects ...backends.Object) *change.Set {
	t.Helper()
	files, sites := stagetest.Input(t, documents, objects...)
	bindings, report := bind.Bind(files, sites, nil)
	if err := report.Err(); err != nil {
		t.Fatal(err)
	}
	set, report := change.Converge(bindings[0], change.ConvergeOptions{Prune: true})
	if err := report.Err(); err != nil {
		t.Fatal(err)
	}
	return set
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func (e edges) lines() (all []string) {
	verbs := map[change.Strength]string{change.Needed: "needs", change.Preferred: "prefers", change.ForName: "takes its name from"}
	for _, one := range e {
		all = append(all, fmt.Sprintf("%s %s %s", one.step, verbs[one.Strength], one.On))
	}
	return all
}

func TestTargetsFirst(t *testing.T) {
	set := steps(t, `
		kind: Cluster, metadata: {name: c}, spec: {datastores: [d]}
		kind: VM, metadata: {name: v}, spec: {cluster: c}`, stagetest.Unowned("Datastore", "1", "d"))
	expect(t, targetsFirst(set).lines(), "create VM/v needs create Cluster/c", "create VM/v prefers link Datastore/d to Cluster/c")
}

func TestAParentNeverPassesUnderItsChild(t *testing.T) {
	set := steps(t, `
		kind: Folder, metadata: {name: top}, spec: {parent: sub}
		kind: Folder, metadata: {name: sub}, spec: {parent: null}`,
		stagetest.Owned("Folder", "1", "top"), stagetest.Owned("Folder", "2", "sub", "parent", stagetest.Ref("Folder", "1")))
	expect(t, targetsFirst(set).lines(), "update Folder/top prefers update Folder/sub", "update Folder/top needs update Folder/sub")
}

func TestNeighboursFirst(t *testing.T) {
	lan := stagetest.Unowned("Network", "1", "lan")
	set := steps(t, `
		kind: Subnet, metadata: {name: s}, spec: {network: lan, cidr: a}
		kind: VM, metadata: {name: v}, spec: {nics: [{slot: 0, network: lan}]}`, lan)
	expect(t, neighboursFirst(set).lines(), "create VM/v prefers create Subnet/s")
}

func TestJoinsFirst(t *testing.T) {
	set := steps(t, "kind: User, metadata: {name: u}, spec: {groups: [new]}, ownership: {groups: exclusive}",
		stagetest.Unowned("Group", "1", "old"), stagetest.Unowned("Group", "2", "new"),
		stagetest.Owned("User", "3", "u", "groups", []any{stagetest.Ref("Group", "1")}))
	expect(t, joinsFirst(set).lines(), "unlink User/u from Group/old prefers link User/u to Group/new")
}

func TestClaimsFirst(t *testing.T) {
	const takes = "kind: Folder, metadata: {name: x}, spec: {name: a}"
	found, _ := claimsFirst(steps(t, takes+"\nkind: Folder, metadata: {name: a}, spec: {name: b}", stagetest.Owned("Folder", "1", "a")))
	expect(t, found.lines(), "create Folder/x takes its name from update Folder/a")

	_, report := claimsFirst(steps(t, takes+"\nkind: Folder, metadata: {name: a}", stagetest.Owned("Folder", "1", "a")))
	if !strings.Contains(fmt.Sprint(report.Err()), "already has that name, parent, and stays") {
		t.Errorf("got the error %v", report.Err())
	}
}

func sorted(t *testing.T, set *change.Set, wanted func(*change.Step) bool) (all []string) {
	t.Helper()
	operations, report := Sort([]*change.Set{set}, Options{Wanted: wanted})
	if err := report.Err(); err != nil {
		t.Fatal(err)
	}
	for _, op := range operations {
		all = append(all, strings.TrimSpace(fmt.Sprintf("%d. %s after %v %s", op.ID, &op, op.DependsOn, op.Reason)))
	}
	return all
}

func TestASwapGoesThroughATemporaryName(t *testing.T) {
	set := steps(t, `
		kind: Folder, metadata: {name: a}, spec: {name: b}
		kind: Folder, metadata: {name: b}, spec: {name: a}`, stagetest.Owned("Folder", "1", "a"), stagetest.Owned("Folder", "2", "b"))
	expect(t, sorted(t, set, nil), "1. update Folder/b after [] frees its name for another object", "2. update Folder/a after [1]", "3. update Folder/b after [1 2]")
}

func TestDeletesComeLastAndAFocusKeepsWhatItWaitsFor(t *testing.T) {
	const documents = "kind: VM, metadata: {name: v}, spec: {folder: new}\nkind: Folder, metadata: {name: new}\nkind: Network, metadata: {name: n}"
	expect(t, sorted(t, steps(t, documents, stagetest.Owned("Folder", "1", "a")), nil),
		"1. create Folder/new after []", "2. create VM/v after [1]", "3. create Network/n after []", "4. delete Folder/a after [] orphan")
	expect(t, sorted(t, steps(t, documents), func(st *change.Step) bool { return st.Kind == "VM" }), "1. create Folder/new after []", "2. create VM/v after [1]")
}

func TestAStepLocksWhatThePlatformDoes(t *testing.T) {
	set := steps(t, "kind: Member, metadata: {name: m}, spec: {pool: p, address: a, port: 80}",
		stagetest.Unowned("Balancer", "1", "lb"), stagetest.Unowned("Pool", "2", "p", "balancer", stagetest.Ref("Balancer", "1")))
	operations, _ := Sort([]*change.Set{set}, Options{})
	if locks := plan.WorkOf(&operations[0]).Locks; !slices.Contains(locks, stagetest.Ref("Balancer", "1")) {
		t.Errorf("it locks %v", locks)
	}
}
