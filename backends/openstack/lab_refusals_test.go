//go:build openstacklab

package openstack

import (
	"os"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// unchecked is the backend without its checks, so that the services get to answer.
type unchecked struct{ backends.Backend }

var uncheckedSchema = func() *spec.Schema {
	bare := *New().Schema()
	bare.Kinds = nil
	for _, k := range kinds {
		described := k.schema()
		described.Check = nil
		bare.Kinds = append(bare.Kinds, described)
	}
	return &bare
}()

func (unchecked) Schema() *spec.Schema { return uncheckedSchema }

// Case 75: the plan refuses nothing that would have worked.
func TestTheServicesRefuseWhatThePlanDoes(t *testing.T) {
	if os.Getenv("INVCTL_TEST_SWEEP") != "full" {
		t.Skip("make test-sweep runs this")
	}
	t.Parallel()
	p := newProject(t, "admin")
	d := conformance.NewDriver(t, unchecked{New()}, map[string]string{"OS_AUTH_URL": p.env["OS_AUTH_URL"], "OS_TOKEN": p.Token()})
	d.MustApply(d.Load(refused("").text()), engine.Options{})
	for _, row := range newObjectRefusals {
		files := d.Load(row.text())
		report, err := d.Apply(files, engine.Options{})
		if err == nil || report == nil {
			t.Errorf("%.200q did not fail at apply: %v", row.lines, err)
		}
		t.Logf("%s: %.300v", row.message, err)
		d.MustApply(d.Load(inventory(row.lines...)), engine.Options{Mode: engine.DeleteMode})
	}
}
