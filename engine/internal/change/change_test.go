package change_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/change"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/stagetest"
)

// estate has a VM in a folder and a datastore in a cluster, all owned, and a network that is not.
func estate() []backends.Object {
	return []backends.Object{
		stagetest.Owned("Folder", "1", "app"), stagetest.Owned("VM", "2", "web", "folder", stagetest.Ref("Folder", "1")),
		stagetest.Owned("Datastore", "3", "fast"), stagetest.Owned("Cluster", "4", "east", "datastores", []any{stagetest.Ref("Datastore", "3")}),
		stagetest.Unowned("Network", "5", "lan"),
	}
}

// lines lists the steps, each with those that it cannot do without, or else gives the error.
func lines(set *change.Set, report *diag.Report) []string {
	if err := report.Err(); err != nil {
		return []string{err.Error()}
	}
	var all []string
	for _, st := range set.Steps {
		line := st.String()
		for _, dependency := range st.After {
			line += fmt.Sprintf(" < %s", dependency.On)
		}
		all = append(all, line)
	}
	return all
}

func TestSteps(t *testing.T) {
	converge := func(options change.ConvergeOptions) func(*bind.Bindings) (*change.Set, *diag.Report) {
		return func(b *bind.Bindings) (*change.Set, *diag.Report) { return change.Converge(b, options) }
	}
	remove := func(only ...plan.Pattern) func(*bind.Bindings) (*change.Set, *diag.Report) {
		return func(b *bind.Bindings) (*change.Set, *diag.Report) {
			return change.Delete(b, change.Selection{Only: only})
		}
	}
	const storage = "\nkind: Cluster, metadata: {name: east}\nkind: Datastore, metadata: {name: fast}"
	for name, c := range map[string]struct {
		stage     func(*bind.Bindings) (*change.Set, *diag.Report)
		documents string
		want      []string
	}{
		"nothing differs": {converge(change.ConvergeOptions{}), "kind: VM, metadata: {name: web}, spec: {folder: app}", nil},
		"a link waits for its new end": {converge(change.ConvergeOptions{}), "kind: Cluster, metadata: {name: west}, spec: {datastores: [fast]}",
			[]string{"create Cluster/west", "link Datastore/fast to Cluster/west < create Cluster/west"}},
		"an undeclared link between our own objects goes": {converge(change.ConvergeOptions{}),
			"kind: Cluster, metadata: {name: east}, spec: {datastores: []}\nkind: Datastore, metadata: {name: fast}", []string{"unlink Datastore/fast from Cluster/east"}},
		"an update waits for the adoption": {converge(change.ConvergeOptions{Adopt: true}), "kind: Network, metadata: {name: lan}, spec: {mtu: 9000}",
			[]string{"adopt Network/lan", "update Network/lan < adopt Network/lan"}},
		"a prune waits for what moves out": {converge(change.ConvergeOptions{Prune: true}), "kind: VM, metadata: {name: web}, spec: {folder: null}" + storage,
			[]string{"update VM/web", "delete Folder/app < update VM/web"}},
		"and is refused if that stays": {converge(change.ConvergeOptions{Prune: true}), "kind: VM, metadata: {name: web}" + storage,
			[]string{"Folder/app: it cannot be deleted (orphan) while it holds or is used by VM/web (id 2). Move or delete that first, or keep this object"}},
		"a delete takes what is declared and owned": {remove(), "kind: Folder, metadata: {name: app}\nkind: VM, metadata: {name: web}\nkind: Network, metadata: {name: lan}",
			[]string{"delete Folder/app < delete VM/web", "delete VM/web"}},
		"a group's members leave before it goes": {remove(plan.Pattern{Kind: "Cluster"}), storage,
			[]string{"unlink Datastore/fast from Cluster/east", "delete Cluster/east < unlink Datastore/fast from Cluster/east"}},
		"a release touches only markers": {func(b *bind.Bindings) (*change.Set, *diag.Report) { return change.Release(b, change.Selection{}) },
			"kind: Cluster, metadata: {name: east}, spec: {note: x, datastores: []}\nkind: Network, metadata: {name: lan}", []string{"release Cluster/east"}},
	} {
		t.Run(name, func(t *testing.T) {
			files, sites := stagetest.Input(t, c.documents, estate()...)
			bindings, report := bind.Bind(files, sites, nil)
			if err := report.Err(); err != nil {
				t.Fatal(err)
			}
			if got := lines(c.stage(bindings[0])); !slices.Equal(got, c.want) {
				t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(c.want, "\n"))
			}
		})
	}
}
