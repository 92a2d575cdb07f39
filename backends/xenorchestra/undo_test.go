package xenorchestra_test

import (
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/clitest"
)

func TestRolesGoAndComeBackWithTheirGroup(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t, newLab(t).env)
	role := cli.File(inventory + document("ACL", "view", "subject: Group/ops, object: Pool/lab, action: viewer"))
	made := cli.Record(inventory + document("Group", "ops", ""))
	cli.Apply("-f", role)
	deleted := made.Undo()
	if !strings.Contains(deleted.Output, "action: viewer") {
		t.Errorf("the role is not in\n%s", deleted.Output)
	}
	deleted.Undo("Group/ops: it was deleted, and is made anew", "ACL/")
	cli.Empty("-f", role)
}

func TestRolesComeBackWithTheirNetwork(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t, newLab(t).env)
	group := inventory + document("Group", "ops", "")
	all := cli.File(group + document("Network", "back", "pool: lab") + document("ACL", "view", "subject: Group/ops, object: Network/back, action: viewer"))
	cli.Apply("-f", all)
	cli.Record(group, "--prune").Undo("Network/back: it was deleted, and is made anew", "ACL/")
	cli.Empty("-f", all)
}

func TestUndoKeepsTheCoresThatTheRunStated(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.apply(vm("cpus: 4, maxCpus: 4, coresPerSocket: 2"))["web"]
	clitest.New(t, l.env).Record(inventory + vm("cpus: 2, maxCpus: 2, coresPerSocket: 2")).Undo()
	equal(t, "topology", l.topology(id), []any{4.0, 4.0, 2.0, "Running"})
}
