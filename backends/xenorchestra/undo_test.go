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
