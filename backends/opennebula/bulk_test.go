package opennebula

import (
	"fmt"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/opennebula/internal/simulator"
	"github.com/invctl/invctl/engine"
)

func TestManyHostsShareTheReadsOfTheirCluster(t *testing.T) {
	t.Parallel()
	const hosts = 12
	c := simulated(t, simulator.Options{})
	if err := c.server.Seed("host", hosts, nil); err != nil {
		t.Fatal(err)
	}
	names := make([]string, hosts)
	for i := range names {
		names[i] = fmt.Sprint("host-", i)
	}
	cluster := func(members []string) string {
		return doc("Cluster", "east", "hosts: ["+strings.Join(members, ", ")+"]", "ownership: {hosts: exclusive}")
	}
	c.apply(cluster(nil))
	// The cluster is read before and after. A move also reads the one that the hosts leave.
	for _, step := range []struct {
		members []string
		reads   int
	}{{names, 3}, {nil, 2}} {
		if _, err := c.Apply(c.Load(inventory(cluster(step.members))), engine.Options{}, c.server.Reset); err != nil {
			t.Fatal(err)
		}
		if writes := len(c.server.Writes()); writes != hosts || len(c.server.Calls()) != hosts+step.reads {
			t.Errorf("want %d writes and %d reads, got %v", hosts, step.reads, c.server.Calls())
		}
		if got := c.info("cluster", c.id("cluster", "east")).texts("HOSTS/ID"); len(got) != len(step.members) {
			t.Errorf("the cluster has the hosts %v, want %d", got, len(step.members))
		}
	}
}
