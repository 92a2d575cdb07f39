package opennebula

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/backends/opennebula/internal/simulator"
)

const (
	fromMembers   = "testdata/cluster-membership/1-from-members.yaml"
	fromBothSides = "testdata/cluster-membership/2-from-both-sides.yaml"

	defaultDatastore objectID = "1"
)

var (
	storyHosts      = []string{"node-a", "node-b"}
	storyDatastores = []string{"dev-small", "dev-large", "dev-image"}
)

func deleteArgs(file string) []string {
	return slices.Concat([]string{"delete", "--yes", "-f", file}, clitest.AllowAll)
}

// expectCluster checks that the story's objects exist once each, in dev and nowhere else, and returns their IDs.
func (c *cloud) expectCluster(withDefault bool) []objectID {
	c.t.Helper()
	dev := c.id("cluster", "dev")
	ids := []objectID{dev}
	for _, name := range storyHosts {
		ids = append(ids, c.id("host", name))
		c.expect("host", c.id("host", name), "CLUSTER_ID", dev)
	}
	for _, name := range storyDatastores {
		ids = append(ids, c.id("datastore", name))
		c.expect("datastore", c.id("datastore", name), "CLUSTERS/ID", dev)
	}
	c.expect("datastore", c.id("datastore", "dev-small"), "TYPE", 1)
	c.expect("datastore", c.id("datastore", "dev-image"), "TYPE", 0)
	if withDefault {
		c.expect("datastore", defaultDatastore, "CLUSTERS/ID", "0,"+dev)
	} else {
		c.expect("datastore", defaultDatastore, "CLUSTERS/ID", 0)
	}
	return ids
}

func (c *cloud) expectNoCluster() {
	c.t.Helper()
	for api, names := range map[string][]string{"cluster": {"dev"}, "host": storyHosts, "datastore": storyDatastores} {
		for _, name := range names {
			if ids := c.ids(api, name); len(ids) > 0 {
				c.t.Errorf("%s %s is still there, as %q", api, name, ids)
			}
		}
	}
	c.expect("datastore", defaultDatastore, "CLUSTERS/ID", 0)
}

func TestClusterMembershipStory(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		cli := clitest.New(t, c.env)
		cli.Apply("-f", fromMembers)
		before := c.expectCluster(false)

		cli.Plans([]string{"link Datastore/default to Cluster/dev"}, "-f", fromBothSides)
		cli.Apply("-f", fromBothSides)
		if after := c.expectCluster(true); !slices.Equal(before, after) {
			t.Errorf("the IDs changed from %q to %q", before, after)
		}
		if c.server != nil {
			c.server.Reset()
			cli.Apply("-f", fromBothSides)
			cli.Apply("-f", fromBothSides)
			if writes := c.server.Writes(); len(writes) > 0 {
				t.Errorf("applying again wrote: %v", writes)
			}
		}
		cli.Must(deleteArgs(fromBothSides)...)
		c.expectNoCluster()

		cli.Apply("-f", fromBothSides)
		dev := c.expectCluster(true)[0]

		byHand := c.make("host", "by-hand", "dummy", "dummy", dev)
		cli.Empty("-f", fromBothSides)
		exclusive := []string{"-f", fromBothSides, "--var", "hostOwnership=exclusive"}
		cli.Plans([]string{"unlink Host/by-hand from Cluster/dev"}, exclusive...)
		cli.Apply(exclusive...)
		c.expect("host", byHand, "CLUSTER_ID", 0)
		c.expectCluster(true)

		c.call("cluster.addhost", dev, byHand)
		cli.Refuses("--allow-data-loss", "delete", "--yes", "-f", fromBothSides)
		c.expectCluster(true)
		cli.Must(deleteArgs(fromBothSides)...)
		c.expectNoCluster()
		c.expect("host", byHand, "CLUSTER_ID", 0)
	})
}

func TestNewMembersNeverPassThroughClusterZero(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	clitest.New(t, c.env).Apply("-f", fromMembers)
	c.expectCluster(false)
	for _, call := range c.server.Writes() {
		if strings.HasPrefix(call.Method, "one.cluster.add") || strings.HasPrefix(call.Method, "one.cluster.del") {
			t.Errorf("a member was moved after its create: %v", call)
		}
	}
}

func TestStorySurvivesAFaultAtEveryWrite(t *testing.T) {
	t.Parallel()
	apply := func(args ...string) []string { return append([]string{"apply", "--yes", "-f"}, args...) }
	steps := []struct {
		name, before string
		byHand       bool
		args         []string
		verify       func(c *cloud)
	}{
		{name: "from members", args: apply(fromMembers), verify: func(c *cloud) { c.expectCluster(false) }},
		{name: "from both sides", args: apply(fromBothSides), verify: func(c *cloud) { c.expectCluster(true) }},
		{name: "one over the other", before: fromMembers, args: apply(fromBothSides), verify: func(c *cloud) { c.expectCluster(true) }},
		{name: "exclusive", before: fromBothSides, byHand: true, args: apply(fromBothSides, "--var", "hostOwnership=exclusive"), verify: func(c *cloud) {
			c.expectCluster(true)
			c.expect("host", c.id("host", "by-hand"), "CLUSTER_ID", 0)
		}},
		{name: "delete", before: fromBothSides, args: deleteArgs(fromBothSides), verify: (*cloud).expectNoCluster},
	}
	for _, step := range steps {
		t.Run(step.name, func(t *testing.T) {
			t.Parallel()
			clitest.Sweep(t, func(t *testing.T) clitest.World {
				c := simulated(t, simulator.Options{})
				cli := clitest.New(t, c.env)
				if step.before != "" {
					cli.Must(apply(step.before)...)
				}
				if step.byHand {
					c.call("host.allocate", "by-hand", "dummy", "dummy", c.id("cluster", "dev"))
				}
				return clitest.World{CLI: cli, Tap: &c.server.Tap, Args: step.args, Verify: func(*testing.T) {
					step.verify(c)
					if step.args[0] == "apply" {
						cli.Empty(step.args[2:]...)
					}
				}}
			})
		})
	}
}

// The kinds whose create takes several calls, or goes on in the background.
func TestSlowCreatesSurviveAFaultAtEveryWrite(t *testing.T) {
	t.Parallel()
	text := inventory(
		doc("SecurityGroup", "web", "rules: [{direction: inbound, protocol: tcp, network: net}]"),
		doc("VirtualNetwork", "net", "driver: dummy, bridge: br0, securityGroups: [web], addressRanges: [{ip: 192.0.2.10, size: 9}]"),
		doc("Image", "disk", "datastore: default, size: 1MiB"),
		doc("VirtualMachine", "vm", "cpu: 1, memory: 64MiB, powerState: running, disks: [{name: root, image: disk}], nics: [{name: eth, network: net}]"),
	)
	clitest.Sweep(t, func(t *testing.T) clitest.World {
		c := simulated(t, simulator.Options{Scheduler: true, Monitor: true, Lag: 2})
		c.call("host.allocate", "node", "dummy", "dummy", -1)
		cli := clitest.New(t, c.env)
		file := cli.File(text)
		return clitest.World{CLI: cli, Tap: &c.server.Tap, Args: []string{"apply", "--yes", "-f", file}, Verify: func(*testing.T) {
			cli.Empty("-f", file)
			web := c.id("secgroup", "web")
			c.expect("vn", c.id("vn", "net"), "TEMPLATE/SECURITY_GROUPS", web)
			c.expect("vn", c.id("vn", "net"), "AR_POOL/AR/SIZE", 9)
			c.expect("image", c.id("image", "disk"), "RUNNING_VMS", 1)
			c.expect("vm", c.id("vm", "vm"), "TEMPLATE/NIC/SECURITY_GROUPS", web)
			if _, state, err := c.handle("vm", c.id("vm", "vm")).settle(context.Background(), true); state != running {
				t.Errorf("the VM is %s (%v)", state, err)
			}
		}}
	})
}

func TestExamples(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob("../../examples/opennebula/*.yaml")
	if len(files) == 0 {
		t.Fatal("there are no examples")
	}
	c := simulated(t, simulator.Options{Scheduler: true, Monitor: true})
	c.env["JOIN_TOKEN"] = "canary-token"
	cli := clitest.New(t, c.env)
	files = append(files, "../../examples/opennebula/kubernetes")
	for _, file := range files {
		cli.Apply("-f", file)
	}
	hosts := map[string]bool{}
	for _, server := range []string{"k8s-server-1", "k8s-server-2", "k8s-server-3"} {
		hosts[c.look(t, "vm", string(c.id("vm", server)), "HISTORY_RECORDS/HISTORY/HID")] = true
	}
	userData, _ := base64.StdEncoding.DecodeString(c.look(t, "vm", string(c.id("vm", "k8s-worker-2")), "TEMPLATE/CONTEXT/USER_DATA"))
	if len(hosts) != 3 || !strings.Contains(string(userData), "\n      node-ip: 203.0.113.52\n      server: https://203.0.113.11:6443\n") {
		t.Errorf("the servers are on %d hosts, and a worker has:\n%s", len(hosts), userData)
	}
	if out := fmt.Sprint(cli.Must("get", "-f", files[len(files)-1], "-o", "ansible")); !strings.Contains(out, "ansible_host: 203.0.113.52") {
		t.Errorf("the inventory lacks a worker:\n%s", out)
	}
	password, _ := os.ReadFile("../../examples/opennebula/sandbox-password.txt")
	member := c.as("research-ci:" + strings.TrimSpace(string(password)))
	c.call("vm.action", "terminate", member.call("vm.allocate", `CPU=1 MEMORY=64 NIC=[NETWORK=research,NETWORK_UNAME=oneadmin] DISK=[IMAGE=research-base,IMAGE_UNAME=oneadmin]`, true))
	slices.Reverse(files) // the cluster's VMs may run on any example's hosts
	c.expect("vm", c.id("vm", "web-2"), "TEMPLATE/CONTEXT/SET_HOSTNAME", "web-2")
	c.expect("vm", c.id("vm", "web-2"), "USER_TEMPLATE/READY", "YES")
	c.expect("vdc", defaultID, "GROUPS/ID", 1)
	for _, file := range files {
		if p := cli.Empty("-f", file); len(p.Warnings) > 0 {
			t.Errorf("%s warns: %v", file, p.Warnings)
		}
		cli.Must(append(deleteArgs(file), "--unowned")...) // ACLs and VM groups have no marker
	}
}
