package xenorchestra_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
	"github.com/invctl/invctl/engine"
)

const (
	volumeID   = "6f1d2c0e-8a34-4b7e-9c55-0d2f7a9b1e43"
	volumeName = "csi-" + volumeID + "-pvc-data"
)

// addVolume attaches a disk as the Kubernetes driver does, with the fields that mark it.
func (l *lab) addVolume(vmID, position string, marks simulator.Params) string {
	id := l.byHand("disk.create", simulator.Params{"vm": vmID, "position": position, "name": "volume", "size": gib, "sr": l.Lab.SharedSR})
	l.patch(id, marks)
	return id
}

// hostXenOrchestra leaves the mark by which Xen Orchestra tells a pool which VM it runs in.
func (l *lab) hostXenOrchestra(poolID, vmID string) {
	l.patch(poolID, simulator.Params{"otherConfig": simulator.Params{"xo:clientInfo:" + vmID: `{"lastConnected":1798217603194}`}})
}

func (l *lab) warns(text string, documents ...string) {
	l.t.Helper()
	if p := l.MustPlanEmpty(l.files(documents...), converge); !strings.Contains(conformance.Describe(p), text) {
		l.t.Errorf("no warning has %q:\n%s", text, conformance.Describe(p))
	}
}

func (l *lab) exports(id string) bool {
	text := l.Export(engine.Query{}, engine.ExportOptions{})
	return strings.Contains(text, "id: "+id) || strings.Contains(text, `id: "`+id) // one that starts with 0b is quoted
}

// Case 41.
func TestAKubernetesVolumeIsLeftAlone(t *testing.T) {
	t.Parallel()
	for name, marks := range map[string]simulator.Params{
		"tag":          {"tags": []string{"k8s:volumeId:" + volumeID}},
		"name":         {"name_label": volumeName},
		"other_config": {"other_config": simulator.Params{"kubernetes_volume_id": volumeID}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			id := l.apply(vm(""))["web"]
			root, volume := l.disks(id)["0"]["id"].(string), l.addVolume(id, "1", marks)
			if text := l.Export(engine.Query{}, engine.ExportOptions{}); strings.Contains(text, "slot: 1") {
				t.Errorf("the export has the volume:\n%s", text)
			}
			l.MustPlanEmpty(l.files(vm("disks: [{slot: 0}]", exclusiveDevices)), converge)
			l.warns("is managed by Kubernetes", vm("disks: [{slot: 1, size: 9GiB, name: other}]"))

			equal(t, "losses", l.MustPlan(l.files(vm("")), deleting).Operations[0].Losses, []string{`disk 0 "Ubuntu 24.04 root" (4GiB)`})
			l.MustApply(l.files(vm("")), deleting)
			equal(t, "the VM and its own disk", []simulator.Record{l.Record(id), l.Record(root)}, []simulator.Record{nil, nil})
			equal[any](t, "the volume's size", l.Record(volume)["size"], gib)
			equal(t, "disks pulled from a running guest", l.ForcedUnplugs(), 0)
		})
	}
}

// Case 41.
func TestAnOldExportDoesNotStandInForAVolumeThatHasMoved(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	disks := "disks: [{slot: 1, size: 1GiB, name: " + volumeName + "}]"
	l.refuses("is the name of a Kubernetes volume", converge, vm(disks))
	l.apply(vm(""))
	l.refuses("is the name of a Kubernetes volume", converge, vm(disks))
	l.apply(vm("disks: [{slot: 1, size: 1GiB}]"))
	l.refuses("is the name of a Kubernetes volume", converge, vm(disks))
}

func TestTheDisksOfAVMNamedLikeAVolumeAreItsOwn(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	declared := vm("name: csi-test, disks: [{slot: 0, name: csi-test_root}, {slot: 1, size: 1GiB}]")
	l.apply(declared)
	l.MustApply(l.files(declared), deleting)
	equal(t, "disks left, with the template's", len(l.Records("VDI")), 1)
}

// Case 43.
func TestXenOrchestraIsNotCutOff(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.apply(network("mtu: 1500"), vm("memory: 2GiB, maxCpus: 2, nics: [{slot: 0, network: net}]"))["web"]
	l.hostXenOrchestra(l.AddPool("other").ID, id) // any pool's mark will do
	const refusal = "Xen Orchestra runs in"
	for _, change := range []string{
		"memory: 4GiB", "cpus: 4", "disks: [{slot: 0, size: 8GiB}]", "powerState: halted", "powerState: paused", "powerState: suspended",
		"nics: [{slot: 0, network: Trunk}]", "nics: []", "disks: []",
	} {
		l.refuses(refusal, converge, network(""), vm(change, "ownership: {nics: exclusive, disks: exclusive}"))
	}
	l.refuses(refusal, converge, network("mtu: 1400"))
	l.refuses(refusal, deleting, vm(""))
	l.apply(network(""), vm("description: the appliance, cpus: 2, nics: [{slot: 1, network: Trunk}]"))
}

// Case 43.
func TestXenOrchestraIsNotCutOffByAPlanMadeEarlier(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.apply(vm("memory: 2GiB"))["web"]
	l.Reset()
	_, err := l.Apply(l.files(vm("memory: 4GiB")), converge, func() { l.hostXenOrchestra(l.Lab.ID, id) })
	wantError(t, err, "Xen Orchestra runs in")
	equal(t, "writes", l.methods(), nil)
}

func TestVMsThatOthersManage(t *testing.T) {
	t.Parallel()
	for manager, marks := range map[string]simulator.Params{
		"Xen Orchestra, as a proxy": {"tags": []string{"XOA Proxy"}, "creation": nil},
		"Cluster API":               {"tags": []string{"cluster-name:shop", "machine:shop-md-0-x1", "role:worker"}},
		"a backup's health check":   {"tags": []string{"xo:no-bak=Health Check"}},
		"an import":                 {"blockedOperations": simulator.Params{"start": "OVA import in progress..."}},
	} {
		t.Run(manager, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			id := l.SeedVMs(1)[0]
			equal(t, "exported without the marks", l.exports(id), true)
			l.patch(id, marks)
			equal(t, "exported", l.exports(id), false)
			declared := document("VirtualMachine", "vm-00000", "description: ours")
			l.warns("is managed by "+manager, declared)
			l.MustPlanEmpty(l.files(declared), deleting)
		})
	}
}

func TestATagAloneDoesNotGiveAVMAway(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	equal(t, "exported", l.exports(l.SeedVMs(1, "XOA Proxy", "role:worker", "cluster-name:shop")[0]), true)
}

func TestABackupsBlocksAreNoChange(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	declared := vm("blockedOperations: [destroy]", "ownership: {blockedOperations: exclusive}")
	id := l.apply(declared)["web"]
	const reason = "VM migration is blocked during backup"
	l.byHand("vm.set", simulator.Params{"id": id, "blockedOperations": simulator.Params{"pool_migrate": reason, "migrate_send": reason}})
	l.MustPlanEmpty(l.files(declared), converge)
}

// addTenantVM adds a VM as a self-service user makes one.
func (l *lab) addTenantVM(name, userID, setID string) string {
	id := l.byHand("vm.create", simulator.Params{"template": l.Lab.Template, "name_label": name})
	l.byHand("vm.set", simulator.Params{"id": id, "resourceSet": setID, "creation": simulator.Params{"user": userID}})
	return id
}

func TestASelfServiceUsersVMIsTheirs(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	ids := l.apply(document("User", "ann", "password: {env: PASSWORD}"), document("ResourceSet", "dev", "subjects: [User/ann]"))
	theirs, ours := l.addTenantVM("toy", ids["ann"], ids["dev"]), l.addTenantVM("shared", l.AdminID, ids["dev"])
	equal(t, "exported", []bool{l.exports(theirs), l.exports(ours)}, []bool{false, true})
	equal(t, "the owner in a delete", l.MustPlan(l.files(document("VirtualMachine", "toy", "")), deleting).Operations[0].Owner, "ann")
}

func TestADirectoryUserKeepsItsName(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.byHand("user.create", simulator.Params{"email": "ann", "password": "unused"})
	l.patch(id, simulator.Params{"authProviders": simulator.Params{"ldap": simulator.Params{"id": "uid=ann"}}})
	equal(t, "exported", l.exports(id), false)
	l.apply(document("User", "ann", "permission: admin, groups: [ops]"), document("Group", "ops", ""))
	l.refuses("comes from ldap", converge, strings.Replace(document("User", "ann", "name: anne"), "{name: ann}", "{name: ann, id: "+id+"}", 1))
}

func TestANetworkOfTheSDNControllerIsLeftAlone(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.byHand("network.create", simulator.Params{"pool": l.Lab.ID, "name": "private"})
	l.patch(id, simulator.Params{"other_config": simulator.Params{"xo:sdn-controller:private-network-uuid": volumeID}})
	equal(t, "exported", l.exports(id), false)
	l.MustPlanEmpty(l.files(document("Network", "private", "")), engine.Options{Adopt: true})
	l.MustPlanEmpty(l.files(document("Network", "private", "")), deleting)
	set := l.apply(vm("nics: [{slot: 0, network: private}]"), document("ResourceSet", "dev", "objects: [Network/private]"))["dev"]
	equal(t, "the set's objects", texts(l.Record(set)["objects"]), []string{id})
}

func TestAReadOnlyPoolIsNotTakenOver(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.SeedVMs(1)[0]
	l.patch(l.Lab.Server, simulator.Params{"readOnly": true})
	equal(t, "exported where no pool takes writes", l.exports(id), true)
	other := l.AddPool("other")
	equal(t, "exported beside one that does", []bool{l.exports(id), l.exports(l.Lab.Network), l.exports(other.Network)}, []bool{false, false, true})
}

// Case 64.
func TestAVMThatXenOrchestraCannotShowIsNotMadeAgain(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.impatient()
	other := document("VirtualMachine", "other", "pool: lab, template: Ubuntu 24.04")
	ids := l.apply(vm(""), other)
	l.Snapshot(ids["web"])
	l.Garble(l.Snapshot(ids["other"]))
	equal(t, "warnings for a snapshot", l.MustPlanEmpty(l.files(vm(""), other), converge).Warnings, nil)
	if losses := l.MustPlan(l.files(other), deleting).Operations[0].Losses; !slices.ContainsFunc(losses, func(loss string) bool { return strings.HasPrefix(loss, "snapshot") }) {
		t.Errorf("the losses lack the snapshot: %q", losses)
	}

	l.Garble(ids["web"])
	l.refuses(ids["web"], converge, vm(""), other)
	l.warns("xo-server's log", other)
}

func TestADocumentCannotHandItsVMToAnotherSystem(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	const mistaken = "would make it look managed by "
	l.refuses(mistaken+"Cluster API", converge, vm(`tags: ["cluster-name:shop", "machine:web", "role:worker"]`))
	l.apply(vm(`tags: ["cluster-name:shop", "machine:web"]`))
	l.refuses(mistaken+"Cluster API", converge, vm(`tags: ["role:worker"]`))
	l.refuses(mistaken+"a backup's health check", converge, vm(`tags: ["xo:no-bak=Health Check"]`))
}
