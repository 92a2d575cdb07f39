package xenorchestra_test

import (
	"crypto/rand"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/xenorchestra"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
	"github.com/invctl/invctl/engine"
)

// tenancy is what an administrator sets up for two self-service users.
var tenancy = document("User", "invctl-test-ann", "password: {env: PASSWORD}") + document("User", "invctl-test-bob", "password: {env: PASSWORD}") +
	givenNetworks + document("CloudConfig", "invctl-test-base", "template: x") +
	document("ResourceSet", "invctl-test-set", `subjects: [User/invctl-test-ann, User/invctl-test-bob], tags: [team],
  objects: ["Template//$POOL/$TEMPLATE", "StorageRepository//$POOL/$STORAGE", Network/invctl-test-a, Network/invctl-test-b],
  limits: {cpus: 6, memory: 8GiB, disk: 100GiB, vms: 3}`)

func signedInAs(env map[string]string, user string) map[string]string {
	env = maps.Clone(env)
	env["XOA_TOKEN"], env["XOA_USER"], env["XOA_PASSWORD"] = "", "invctl-test-"+user, env["PASSWORD"]
	return env
}

// runSelfServiceStory takes a VM through its life with an account that is no administrator. An administrator looks.
func (s suite) runSelfServiceStory(t *testing.T) {
	admin := conformance.NewDriver(t, xenorchestra.New(), s.env)
	setUp := admin.Load(strings.Replace(inventory, "test", "invctl-test-tenancy", 1) + s.expand(tenancy))
	for _, op := range admin.MustPlan(setUp, converge).Operations {
		if op.Action == engine.Update {
			t.Fatalf("%s exists already: remove it", op.Subject())
		}
	}
	admin.MustApply(setUp, converge)
	defer admin.MustApply(setUp, deleting)

	ann, bob := conformance.NewDriver(t, xenorchestra.New(), signedInAs(s.env, "ann")), conformance.NewDriver(t, xenorchestra.New(), signedInAs(s.env, "bob"))
	header := strings.Replace(inventory, "test", "invctl-test-tenant", 1)
	apply := func(d *conformance.Driver, fields string) string {
		t.Helper()
		files := d.Load(header + s.expand(document("VirtualMachine", "invctl-test-vm", `pool: "$POOL", template: "$TEMPLATE", resourceSet: invctl-test-set, `+fields,
			"waitFor: guest", "ownership: {nics: exclusive, disks: exclusive, tags: shared}")))
		report := d.MustApply(files, prune)
		d.MustPlanEmpty(files, prune)
		return report[len(report)-1].LiveID
	}
	check := func(id string, facts map[string]string) {
		t.Helper()
		for path, want := range facts {
			equal(t, path, s.look(t, "", id, path), want)
		}
	}
	id := apply(ann, `cpus: 2, tags: [own], savedCloudConfig: invctl-test-base, nics: [{slot: 0, network: invctl-test-a}], disks: [{slot: 0}]`)
	check(id, map[string]string{"creation.user.email": "invctl-test-ann", "resourceSet.name": "invctl-test-set", "tags": "own,team", "power_state": "Running", cloudDrives: "1"})
	apply(ann, `cpus: 3, memory: 2GiB, nics: [{slot: 0, network: invctl-test-b}, {slot: 1, network: invctl-test-a}], disks: [{slot: 0, size: 21GiB}, {slot: 2, size: 1GiB, storage: "$STORAGE"}]`)
	check(id, map[string]string{
		"CPUs.number": "3", "VIFs[device=0].$network.name_label": "invctl-test-b", "VIFs?": "2", "$VBDs[position=2].VDI.size": "1073741824",
		"resourceSet.limits.cpus.usage": "3", "memory.dynamic": "2147483648",
	})
	apply(ann, `nics: [{slot: 0}], disks: [{slot: 0}]`)
	check(id, map[string]string{"VIFs?": "1", "$VBDs[position=2]?": "0"})
	ann.MustPlanEmpty(ann.Load(ann.Export(engine.Query{}, engine.ExportOptions{})), converge)

	// Another user has the same files, and so has the administrator.
	other := apply(bob, "disks: [{slot: 0}]")
	check(other, map[string]string{"creation.user.email": "invctl-test-bob"})
	nothing := header + s.expand(document("Network", "invctl-test-a", `pool: "$POOL"`))
	admin.MustPlanEmpty(admin.Load(nothing), prune)
	bob.MustApply(bob.Load(nothing), prune)
	check(id, map[string]string{"power_state": "Running", "resourceSet.limits.vms.usage": "1"})
	ann.MustApply(ann.Load(nothing), prune)
}

func TestSelfService(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	suite{witness: witness{l.env}, setting: func(string) string { return "" }}.runSelfServiceStory(t)
	equal(t, "VMs left", len(l.Records("VM")), 0)
}

func TestSelfServiceOnARealServer(t *testing.T) {
	setting := func(name string) string { return os.Getenv("INVCTL_TEST_XOA_" + name) }
	if setting("URL") == "" {
		t.Skip("INVCTL_TEST_XOA_URL names no server")
	}
	env := map[string]string{"XOA_URL": setting("URL"), "XOA_TOKEN": setting("TOKEN"), "XOA_INSECURE": setting("INSECURE"), "PASSWORD": rand.Text()}
	suite{witness: witness{env}, setting: setting}.runSelfServiceStory(t)
}

// newTenantLab signs in as a self-service user.
func newTenantLab(t *testing.T) *lab {
	l := newLab(t)
	l.MustApply(l.Load(suite{setting: func(string) string { return "" }}.expand(tenancy)), converge)
	l.env = signedInAs(l.env, "ann")
	l.use(xenorchestra.New())
	return l
}

const inSet = "resourceSet: invctl-test-set, "

func TestWhatOnlyAnAdministratorMayDoIsRefusedInThePlan(t *testing.T) {
	t.Parallel()
	l := newTenantLab(t)
	l.apply(vm(inSet + "nics: [{slot: 0, network: invctl-test-a}]"))
	for _, c := range [][2]string{
		{newVM(""), "is needed, as this account is no administrator"},
		{document("VirtualMachine", "new", inSet+"pool: lab, template: Other install media"), "is not among the objects"},
		{newVM(inSet + oneNIC), "needs its network among the objects"},
		{newVM(inSet + "disks: [{slot: 1, size: 1GiB}]"), "needs its storage among the objects"},
		{newVM(inSet + "disks: [{slot: 0, storage: Local storage}]"), "needs its storage among the objects"},
		{newVM(inSet + "cpus: 6"), "needs 6 more CPUs"},
		{newVM(inSet + "cpus: 1, maxCpus: 8"), "needs 8 more CPUs"},
		{vm("memory: 9GiB"), "needs 8GiB more memory, and its set has 7GiB left"},
		{vm(inSet + "disks: [{slot: 0, size: 101GiB}]"), "needs 97GiB more disk, and its set has 96GiB left"},
		{vm("resourceSet: null"), "can move a VM into or out of a set"},
		{vm(oneNIC), "a move of the NIC in slot 0 needs its network"},
		{vm(`nics: [{slot: 0, mac: "02:00:00:00:00:09"}]`), "can change a MAC address"},
		{document("Network", "new", "pool: lab"), "can make or change it"},
		{document("Network", "Trunk", "description: mine"), "can make or change it"},
		{document("CloudConfig", "invctl-test-base", "template: y"), "can make or change it"},
		{document("ResourceSet", "invctl-test-set", "limits: {cpus: 99}"), "can make or change it"},
		{document("Group", "new", ""), "can list the kind Group"},
	} {
		l.refuses(c[1], converge, c[0])
	}
	l.refuses("can delete it", deleting, document("Network", "invctl-test-b", "pool: lab"))
	l.refuses("can make or change a CloudConfig", converge, document("CloudConfig", "new", "template: y"))
}

func TestASelfServiceVMThatWasTakenAwayIsNotMadeAgain(t *testing.T) {
	t.Parallel()
	l := newTenantLab(t)
	id := l.apply(vm(inSet))["web"]
	l.byHand("vm.set", simulator.Params{"id": id, "resourceSet": nil})
	equal(t, "operations", len(l.plansWithWarning("has lost its admin role", vm(inSet+"cpus: 2")).Operations), 0)
}

func TestASelfServiceCreateOutlivesItsReply(t *testing.T) {
	t.Parallel()
	l := newTenantLab(t)
	l.failOnce("vm.create", tap.LoseReply)
	l.apply(vm(inSet))
	equal(t, "VMs", len(l.Records("VM")), 1)
}

func TestASelfServiceAccountNoticesAVanishedPool(t *testing.T) {
	t.Parallel()
	l := newTenantLab(t)
	l.apply(vm(inSet))
	l.DisconnectPool(l.Lab.ID)
	l.refuses("none of the objects of the resource set", deleting, vm(inSet))
}
