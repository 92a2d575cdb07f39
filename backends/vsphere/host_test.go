package vsphere_test

import (
	"testing"

	"github.com/invctl/invctl/engine"
)

// The simulated host keeps its password while it is out of the inventory, and demands it of whoever adds it again.
func TestAHostsRotatedPasswordLogsIn(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	host := func(password string) string {
		return inventory("lab", doc("Host", "esx", "cluster: DC0_C0, username: admin, thumbprint: "+thumbprint+", password: "+password))
	}
	l.env["NEW"] = "canary-new"
	l.apply(host("{env: SECRET, version: 1}"))
	l.equal(operations(l.plan(host("{env: UNSET, version: 1}"))), nil)
	l.apply(host("{env: NEW, version: 2}"))
	l.equal(operations(l.plan(host("{env: NEW, version: 2}"))), nil)

	if _, err := l.run(t.Context(), host("{env: UNSET}"), engine.Options{Mode: engine.DeleteMode}, true); err != nil {
		t.Fatal(err)
	}
	l.fails(host("{env: SECRET}"), engine.Options{}, "incorrect user name or password")
	l.apply(host("{env: NEW}"))
}
