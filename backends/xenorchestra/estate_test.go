package xenorchestra_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/invctl/invctl/backends/internal/estate"
	"github.com/invctl/invctl/backends/xenorchestra"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
	"github.com/invctl/invctl/spec"
)

// livedIn is an estate that an administrator shares with other people and systems.
type livedIn struct {
	*lab
	others map[string]string // IDs, by label
	kept   map[string]string // IDs of what may be edited or detached, and must stay as it is otherwise
}

func (e *livedIn) addVM(name string, more simulator.Params) string {
	params := simulator.Params{"template": e.Lab.Template, "name_label": name}
	maps.Copy(params, more)
	id := e.byHand("vm.create", params)
	e.byHand("vm.start", simulator.Params{"id": id})
	return id
}

func (e *livedIn) addNetwork(name string, vlan int) string {
	return e.byHand("network.create", simulator.Params{"pool": e.Lab.ID, "name": name, "pif": e.Lab.TrunkPIF, "vlan": vlan})
}

func on(network string) simulator.Params {
	return simulator.Params{"VIFs": []simulator.Params{{"network": network}}}
}

// leaveVM notes a VM, with its disks and NICs, as somebody else's.
func (e *livedIn) leaveVM(label, id string) {
	e.others[label] = id
	for slot, disk := range e.disks(id) {
		e.others[label+", disk "+slot] = disk["id"].(string)
	}
	for slot, nic := range e.nics(id) {
		e.others[label+", NIC "+slot] = nic["id"].(string)
	}
}

// addOwnVMs returns the ID of the one that has replicas.
func (e *livedIn) addOwnVMs() string {
	app := e.addVM("app", simulator.Params{"cloudConfig": "#cloud-config\npassword: canary-user-data", "notes": "canary-notes"})
	e.byHand("vm.set", simulator.Params{"id": app, "xenStoreData": simulator.Params{"kubernetes-token": "canary-xenstore"}})
	e.leaveVM("the replica", e.Replicate(app, e.Lab.SharedSR))
	e.leaveVM("the full replica", e.ReplicateFull(app, e.Lab.SharedSR))
	for _, name := range []string{"node-1", "node-2", "node-3"} {
		e.kept["the volume of "+name] = e.addVolume(e.addVM(name, nil), "1", simulator.Params{"name_label": volumeName + name, "tags": []string{"k8s:volumeId:" + name}})
	}
	e.kept["Xen Orchestra's VM"] = e.addVM("XOA", on(e.Lab.Network))
	e.hostXenOrchestra(e.Lab.ID, e.kept["Xen Orchestra's VM"])
	e.byHand("cloudConfig.create", simulator.Params{"name": "base", "template": "#cloud-config\npassword: canary-saved-config"})
	return app
}

func (e *livedIn) addOtherSystems() {
	proxy := e.addVM("XOA Proxy", on(e.addNetwork("backups", 10)))
	e.patch(proxy, simulator.Params{"tags": []string{"XOA Proxy"}, "creation": nil, "xenStoreData": simulator.Params{"vm-data/xo-proxy-authenticationToken": "canary-proxy"}})
	e.leaveVM("the proxy", proxy)
	e.leaveVM("the Cluster API node", e.addVM("shop-cp-1", simulator.Params{"tags": []string{"cluster-name:shop", "machine:shop-cp-1", "role:control-plane"}}))
	garbled := e.addVM("garbled", on(e.addNetwork("legacy", 11)))
	e.leaveVM("the VM that cannot be read", garbled)
	e.Garble(garbled)
	e.others["the private network"] = e.byHand("network.create", simulator.Params{"pool": e.Lab.ID, "name": "private"})
	e.patch(e.others["the private network"], simulator.Params{"other_config": simulator.Params{"xo:sdn-controller:private-network-uuid": volumeID}})
	e.others["XOSTOR's interface"] = texts(e.Record(e.addNetwork("xostor", 12))["PIFs"])[0]
	e.patch(e.others["XOSTOR's interface"], simulator.Params{"ipv6": []string{"2001:db8::1/64"}, "ipv6Mode": "Static"})
	e.addNetwork("unused", 13)
}

func (e *livedIn) addOtherPeople() {
	ann := e.byHand("user.create", simulator.Params{"email": "ann", "password": "canary-ann"})
	staff := e.byHand("group.create", simulator.Params{"name": "staff"})
	e.byHand("group.addUser", simulator.Params{"id": staff, "userId": ann})
	e.patch(ann, simulator.Params{"authProviders": simulator.Params{"ldap": simulator.Params{"id": "uid=ann"}}, "preferences": simulator.Params{"otp": "canary-otp"}})
	e.patch(staff, simulator.Params{"provider": "ldap"})
	e.others["the directory's user"], e.others["the directory's group"] = ann, staff
	set := e.byHand("resourceSet.create", simulator.Params{"name": "dev", "subjects": []string{staff}, "objects": []string{e.others["the private network"]}})
	e.leaveVM("the tenant's VM", e.addTenantVM("toy", ann, set))
	bob := e.byHand("user.create", simulator.Params{"email": "bob", "password": "canary-bob"})
	e.others["the job"] = e.byHand("job.create", simulator.Params{"job": simulator.Params{"userId": bob, "type": "call", "key": "genericTask", "method": "vm.stop"}})
}

func (e *livedIn) read(*testing.T) map[string]string {
	seen := map[string]string{}
	for label, id := range e.others {
		seen[label] = fmt.Sprint(e.Record(id))
	}
	for label, id := range e.kept {
		r := e.Record(id)
		seen[label] = fmt.Sprint(r["name_label"], r["size"], r["power_state"], r["startTime"], r["VIFs"])
	}
	return seen
}

func (e *livedIn) trespasses() (writes []string) {
	for _, call := range e.Writes() {
		for label, id := range e.others {
			if call.Target == id {
				writes = append(writes, call.Method+" of "+label)
			}
		}
	}
	return writes
}

// Cases 41, 43, 49, 50 and 64.
func TestALivedInEstate(t *testing.T) {
	t.Parallel()
	e := &livedIn{lab: newLab(t), others: map[string]string{}, kept: map[string]string{}}
	app := "VirtualMachine/app-" + e.addOwnVMs() // its replica has the same name
	e.addOtherSystems()
	e.addOtherPeople()
	estate.Run(t, estate.Estate{
		Schema: xenorchestra.New().Schema(), Env: e.env, Others: e.read, Trespasses: e.trespasses,
		Canaries: []string{"canary-", e.Token},
		LeftOut: []string{
			"managed by a replication job", "managed by Xen Orchestra, as a proxy", "managed by Cluster API", "disks[1] (Kubernetes)", "that cannot be read",
			"VirtualMachine of self-service users", "ACL on VMs of self-service users", "from a directory", "of the SDN controller", "secrets of 1 CloudConfig", "no document can state: notes",
		},
		Edits: map[string]spec.Values{
			app:                     {"description": "edited"},
			"VirtualMachine/XOA":    {"description": "edited"},
			"VirtualMachine/node-1": {"memory": 2 * spec.GiB},
			"ResourceSet/dev":       {"shareByDefault": true},
		},
		InUse:  []string{"VirtualMachine/XOA", "Network/backups", "Network/legacy", "Network/xostor", "ResourceSet/dev", "User/bob"},
		Prune:  []string{"VirtualMachine/node-2", "Network/unused"},
		Delete: []string{"VirtualMachine/node-3", app},
	})
}
