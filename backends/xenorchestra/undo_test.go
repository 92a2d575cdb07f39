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
