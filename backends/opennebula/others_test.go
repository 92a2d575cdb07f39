package opennebula

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/opennebula/internal/simulator"
	"github.com/invctl/invctl/engine"
)

// site writes an entry of an Inventory's sites for the cloud's server and administrator.
func (c *cloud) site(name, more string) string {
	credentials, err := os.ReadFile(c.env["ONE_AUTH"])
	if err != nil {
		c.t.Fatal(err)
	}
	user, password, _ := strings.Cut(strings.TrimSpace(string(credentials)), ":")
	c.env["ADMIN_PASSWORD"] = password
	return fmt.Sprintf("  %s: {backend: opennebula, url: %q, username: %s, password: {env: ADMIN_PASSWORD}, %s}\n", name, c.env["ONE_XMLRPC"], user, more)
}

func withSites(sites string, documents ...string) string {
	return inventory("spec:\n sites:\n" + sites + strings.Join(documents, ""))
}

// Case 44.
func TestPruneTakesOnlyTheObjectsOfTheSitesOwners(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		c.make("datastore", `NAME="test-images" DS_MAD=dummy TM_MAD=dummy`, -1)
		alice := c.tenant("test-alice", 1)
		alice.apply(imageDoc, doc("VirtualMachine", "test-vm", "cpu: 1, memory: 64MiB, powerState: hold"))
		image, vm := c.id("image", "test-image"), c.id("vm", "test-vm")

		ours := doc("Template", "test-template", "cpu: 1")
		c.apply(ours)
		cli := clitest.New(t, c.env)
		shown := cli.Must(append([]string{"apply", "--yes", "--prune", "-f", cli.File(inventory(ours))}, clitest.AllowAll...)...)
		if !c.exists("image", image) || !c.exists("vm", vm) || !strings.Contains(shown, "user test-alice") {
			t.Fatalf("the tenant's objects must stay, and be shown as hers:\n%s", shown)
		}
		if text := c.Export(engine.Query{}, engine.ExportOptions{}); strings.Contains(text, "test-vm") {
			t.Errorf("the export has the tenant's VM:\n%s", text)
		}

		c.MustApply(c.Load(withSites(c.site("one", "owners: [test-alice]"), ours)), engine.Options{Prune: true})
		if c.exists("image", image) || c.exists("vm", vm) {
			t.Error("a site that lists her under owners must prune them")
		}
	})
}

// Case 44, the other way round.
func TestTenantsPruneLeavesWhatTheAdministratorShares(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		c.apply(storeDoc, doc("Template", "test-shared", `cpu: 1, permissions: "666"`), doc("Group", "test-team", ""),
			doc("User", "test-owner", `password: {env: FIRST_SECRET}, group: "id:1", groups: [test-team]`))
		tenant := c.as("test-owner:canary-first")
		own := doc("Template", "test-own", "cpu: 1")
		tenant.apply(own)
		tenant.MustPlanEmpty(tenant.Load(inventory(own)), engine.Options{Prune: true})
	})
}

// Case 45.
func TestANameAloneNeverTakesAnotherUsersObject(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		store := c.make("datastore", `NAME="test-images" DS_MAD=dummy TM_MAD=dummy`, -1)
		hers := c.tenant("test-alice", 1).make("image", `NAME="test-data" TYPE=DATABLOCK SIZE=8`, store, true)
		const fields = `datastore: test-images, size: 8MiB, permissions: "644"`
		c.refuses(engine.Options{}, "test-alice", doc("Image", "test-data", fields))
		c.apply(doc("Image", "test-data", fields+`, owner: "id:0"`))
		c.expect("image", hers, "PERMISSIONS/OTHER_U", 0)
		if ids := c.ids("image", "test-data"); len(ids) != 2 {
			t.Errorf("want her image and ours, got %q", ids)
		}
	})
}

// eachFederation runs a test on two simulated zones and, if INVCTL_TEST_ONE_SLAVE_XMLRPC names a slave of the real server, on those.
func eachFederation(t *testing.T, test func(t *testing.T, master, slave *cloud)) {
	t.Run("7.4", func(t *testing.T) {
		master := simulated(t, simulator.Options{})
		server, err := master.server.StartSlave()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(server.Close)
		test(t, master, newCloud(t, server.URL, master.env["ONE_AUTH"]))
	})
	if url := os.Getenv("INVCTL_TEST_ONE_SLAVE_XMLRPC"); url != "" {
		t.Run("real", func(t *testing.T) {
			test(t, realCloud(t), newCloud(t, url, os.Getenv("INVCTL_TEST_ONE_AUTH")))
		})
	}
}

// Case 46.
func TestFederationsAccountsAreNoOrphansInAnotherZone(t *testing.T) {
	t.Parallel()
	eachFederation(t, func(t *testing.T, master, slave *cloud) {
		accounts := ownerDocs + doc("VDC", "test-vdc", "")
		master.apply(accounts)
		user := master.id("user", "test-owner")
		slave.awaitShared("vdc", master.id("vdc", "test-vdc"), "user", user, "group", master.id("group", "test-team"))

		// Two pipelines of one name.
		local := doc("Cluster", "default", "")
		slave.MustPlanEmpty(slave.Load(inventory(local)), engine.Options{Prune: true})

		// Two sites of one inventory, whichever has the accounts.
		sites := master.site("master", "") + slave.site("slave", "")
		on := func(site, documents string) string {
			return strings.ReplaceAll(documents, "metadata: {", "metadata: {site: "+site+", ")
		}
		master.MustPlanEmpty(master.Load(withSites(sites, on("master", accounts), on("slave", local))), engine.Options{Prune: true})
		master.MustPlanEmpty(master.Load(withSites(sites, on("slave", accounts), on("master", local))), engine.Options{Prune: true})

		report := master.MustApply(master.Load(withSites(sites, on("master", local), on("slave", local))), engine.Options{Prune: true})
		for _, event := range report {
			if event.Operation.Site != "master" {
				t.Errorf("%s ran on the site %s", event.Operation, event.Operation.Site)
			}
		}
		if master.exists("user", user) {
			t.Error("the master must prune a user that no site declares")
		}
	})
}

// Case 46.
func TestZoneIsAskedOfTheServer(t *testing.T) {
	t.Parallel()
	eachFederation(t, func(t *testing.T, master, slave *cloud) {
		slave.apply(doc("Cluster", "test-east", ""), doc("VDC", "test-vdc", "clusters: [test-east]"))
		master.expect("vdc", slave.id("vdc", "test-vdc"), "CLUSTERS/CLUSTER/ZONE_ID", simulator.SlaveZone)

		wrong := slave.Load(withSites(slave.site("slave", "zone: 0"), doc("VDC", "test-vdc", "")))
		_, err := slave.Plan(wrong, engine.Options{})
		wantError(t, err, "its server is zone 100")
	})
}

func TestOtherSystemsObjectsAreLeftToThem(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	const vm = `CPU=1 MEMORY=64 `
	for name, attributes := range map[string]string{"flow": `SERVICE_ID=7 ROLE_NAME=web`, "oneks": `ONEKS=[CLUSTER_ID=3]`, "seed": `ONEAPP_ONEKS_CLUSTER_NAME=k`, "capi": `CLUSTER_UID=u`} {
		c.make("vm", vm+"NAME="+name+" "+attributes, true)
	}
	c.make("vm", vm+`NAME=ours SERVICE_ID=billing`, true)
	c.make("template", vm+`NAME=capi CLUSTER_UID=u`)
	c.make("image", `NAME=volume TYPE=DATABLOCK SIZE=1 OWNER="csi.opennebula.io"`, 1, true)
	c.call("cluster.update", c.make("cluster", "edge"), `ONEFORM=[PROVISION_ID=4]`, mergeMode)
	c.call("host.update", c.make("host", "metal", "dummy", "dummy", -1), `PROVISION=[ID=5]`, mergeMode)
	made, given := c.make("vn", `NAME=private-0 VN_MAD=dummy BRIDGE=br0`, -1), c.make("vn", `NAME=public-0 VN_MAD=dummy BRIDGE=br0`, -1)
	c.make("document", serviceDocument("shop", `{"networks_values":[{"private":{"id":%s,"template_id":"2"}},{"public":{"id":"%s"}}]}`, made, given), 100)

	cli := clitest.New(t, c.env)
	for subject, manager := range map[string]string{
		"VirtualMachine/flow": "OneFlow service 7", "VirtualMachine/oneks": "OneKS cluster 3", "VirtualMachine/seed": "OneKS cluster k",
		"VirtualMachine/capi": "Cluster API cluster u", "Template/capi": "Cluster API cluster u", "Image/volume": "Kubernetes",
		"Cluster/edge": "OneForm provision 4", "Host/metal": "OneProvision provision 5", "VirtualNetwork/private-0": "OneFlow service 0",
		"VirtualMachine/ours": "", "VirtualNetwork/public-0": "",
	} {
		kind, name, _ := strings.Cut(subject, "/")
		p := c.MustPlan(c.Load(doc(kind, name, "description: changed")), engine.Options{})
		if shown := conformance.Describe(p); (len(p.Operations) == 0) != (manager != "") || !strings.Contains(shown, manager) {
			t.Errorf("%s is managed by %q, but the plan is\n%s", subject, manager, shown)
		}
	}

	c.refuses(engine.Options{}, "OneKS cluster 9", doc("Template", "new", `attributes: {ONEKS/CLUSTER_ID: "9"}`))
	cli.Apply("-f", cli.File(inventory(doc("VirtualMachine", "copy", "template: capi, powerState: hold"))))
	c.expect("vm", c.id("vm", "copy"), "USER_TEMPLATE/CLUSTER_UID", "")
}

func serviceDocument(name, body string, ids ...any) string {
	return "<TEMPLATE><NAME>" + name + "</NAME><BODY><![CDATA[" + fmt.Sprintf(body, ids...) + "]]></BODY></TEMPLATE>"
}

func TestKubernetesVolumesStayOnTheirNode(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		const volume = ` TYPE=DATABLOCK SIZE=8 PERSISTENT=YES OWNER="csi.opennebula.io"`
		store := c.make("datastore", `NAME="test-volumes" DS_MAD=dummy TM_MAD=dummy`, -1)
		first, second := c.make("image", "NAME=test-pvc-1"+volume, store, true), c.make("image", "NAME=test-pvc-2"+volume, store, true)
		node := vmDoc("disks: [{name: root, image: test-image}]", "ownership: {disks: exclusive}")
		c.apply(groundDocs, node)
		vm := c.handle("vm", c.id("vm", "test-vm"))
		for _, disk := range []string{"IMAGE_ID=" + string(first), fmt.Sprintf("IMAGE_ID=%s,SERIAL=onecsi-%[1]s", second)} {
			if err := vm.change(t.Context(), "attach", "DISK=["+disk+"]"); err != nil {
				t.Fatal(err)
			}
		}
		c.MustPlanEmpty(c.Load(inventory(groundDocs, node)), engine.Options{})
		c.MustApply(c.Load(inventory(groundDocs)), engine.Options{Prune: true})
		c.expect("image", first, "STATE", 1)
		c.expect("image", second, "STATE", 1)
	})
}
