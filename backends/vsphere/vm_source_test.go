package vsphere_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
	"github.com/invctl/invctl/engine"
)

var (
	gatewayOVA = must(filepath.Abs("../../examples/vsphere/gateway.ova"))
	gatewayOVF = must(filepath.Abs("testdata/gateway.ovf"))
)

const bothNetworks = "networks: {Outside: VM Network, Inside: DC0_DVPG0}"

func fromOVA(fields string) string {
	return "ovf: {file: '" + gatewayOVA + "', " + bothNetworks + "}, " + fields
}

func readText(path string) string { return string(must(os.ReadFile(path))) }

// addSources publishes an OVF and the template ubuntu, gives the template frozen a snapshot, and serves testdata.
func (l *lab) addSources() (url string) {
	l.apply(vmDoc("ubuntu", "template: base, isTemplate: true") + vmDoc("frozen", "template: base, isTemplate: true"))
	l.PublishOVF("images", "gateway", readText(gatewayOVF))
	l.PublishTemplate("images", l.find("VirtualMachine", "ubuntu"))
	l.Snapshot(l.find("VirtualMachine", "frozen"), "golden")
	web := httptest.NewServer(http.FileServer(http.Dir("testdata")))
	l.t.Cleanup(web.Close)
	return web.URL
}

func sourceCases(url string) []conformance.Case {
	const property = "config.vAppConfig.property"
	return []conformance.Case{
		{Name: "VM from an OVA", Kind: "VirtualMachine", Steps: []string{
			"spec: {" + placed + ", ovf: {file: '" + gatewayOVA + "', configuration: large, provisioning: thin, " + bothNetworks + `},
  vAppProperties: {hostname: one, ssh: "true"}, powerState: running}`,
			`spec: {vAppProperties: {hostname: two, ssh: "false"}}`, "spec: {vAppProperties: {hostname: null}}",
		}, Facts: facts(
			from(0, "ovf.file", "config.annotation", "An example gateway."),
			from(0, "ovf.configuration", "config.hardware.numCPU", "4"),
			from(0, "ovf.provisioning", atSCSI0+"backing.thinProvisioned", "true"),
			from(0, "ovf.networks", atNIC0+"backing.deviceName", "VM Network"),
			from(0, "ovf.networks", "network.name", "DC0_DVPG0 VM Network"),
			from(0, "vAppProperties", property+"[id=hostname].value", "one", "two", ""),
			from(0, "vAppProperties", property+"[id=ssh].value", "True", "False"),
		)},
		{Name: "VM from a URL", Kind: "VirtualMachine", Steps: []string{
			"spec: {" + placed + ", ovf: {url: '" + url + "/gateway.ovf', provisioning: thick}, nics: [{slot: 0, network: DC0_DVPG0}, {slot: 1}]}",
		}, Facts: facts(
			from(0, "ovf.url", "config.guestId", "ubuntu64Guest"),
			from(0, "ovf.provisioning", atSCSI0+"backing.thinProvisioned", "false"),
			from(0, "nics.network", "network.name", "DC0_DVPG0"),
		)},
		{Name: "VM from a library's OVF", Kind: "VirtualMachine", Steps: []string{
			"spec: {" + placed + ", template: LibraryItem/images/gateway, ovf: {configuration: large, provisioning: eagerZeroed, " + bothNetworks + `},
  vAppProperties: {hostname: one}, cloudInit: {metaData: "a: b"}, disks: [{slot: "scsi0:0", size: 3GiB}]}`,
		}, Facts: facts(
			from(0, "libraryItem", "config.annotation", "An example gateway."),
			from(0, "ovf.configuration", "config.hardware.numCPU", "4"),
			from(0, "ovf.provisioning", atSCSI0+"backing.eagerlyScrub", "true"),
			from(0, "vAppProperties", property+"[id=hostname].value", "one"),
			from(0, "cloudInit.metaData", "config.extraConfig[key=guestinfo.metadata].value:base64", "a: b"),
			from(0, "disks.size", atSCSI0+"capacityInBytes", "3221225472"),
		)},
		{Name: "VM from a library's template", Kind: "VirtualMachine", Steps: []string{
			"spec: {cluster: DC0_C0, template: LibraryItem/ubuntu, customization: {linux: {domain: example.com}}}",
		}, Facts: facts(
			from(0, "libraryItem", "config.guestId", "ubuntu64Guest"),
			from(0, "customization.linux.domain", "customization.identity.domain", "example.com"),
		)},
		{Name: "Linked clone", Kind: "VirtualMachine", Steps: []string{"spec: {cluster: DC0_C0, template: frozen, linkedClone: true}"},
			Facts: from(0, "linkedClone", atSCSI0+"backing.parent.fileName", "[LocalDS_0] frozen/frozen.vmdk")},
		{Name: "Full clone", Kind: "VirtualMachine", Steps: []string{"spec: {cluster: DC0_C0, template: frozen, linkedClone: false}"},
			Facts: from(0, "linkedClone", atSCSI0+"backing.parent.fileName", "")},
	}
}

func TestSourcesThatThePlanRefuses(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.addSources()
	l.PublishOVF("mirror", "gateway", readText(gatewayOVF))
	l.apply(vmDoc("made", fromOVA("")))
	for fields, words := range map[string]string{
		"ovf: {}":                                      "one source",
		"ovf: {file: a.ova}, template: base":           "one source",
		"ovf: {url: a.ova}":                            "https://",
		"linkedClone: true":                            "needs a template",
		"template: base, linkedClone: true":            "has no snapshot",
		"template: LibraryItem/":                       "a name must follow",
		"template: LibraryItem/none":                   "none",
		"template: LibraryItem/gateway":                "gateway",
		"template: LibraryItem/ubuntu, ovf: {}":        "no OVF",
		"vAppProperties: {a: b}":                       "nor any other",
		"template: made, vAppProperties: {build: '2'}": "choose among hostname, login, ssh",
		`template: frozen, linkedClone: true, disks: [{slot: "scsi0:0", size: 2GiB}]`: "cannot grow",
	} {
		l.refuses(vmDoc("new", fields), words)
	}
	l.refuses(doc("VirtualMachine", "new", "cluster: DC0_C0, template: LibraryItem/images/gateway"), "needs a datastore")
	l.refuses(vmDoc("made", "vAppProperties: {hostnme: a}"), "choose among")
	l.refuses(vmDoc("made", "vAppProperties: {login: null}"), "does not show a password")

	// A bare name still means the library's template in the inventory, and costs no login to the library.
	l.plan(vmDoc("new", "template: ubuntu"))
	l.equal(methods(l.Calls(), "session.create"), nil)
}

func TestAnImportUploadsItsDiskAndShowsIt(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	file := cli.File(inventory("lab", vmDoc("image", fromOVA("isTemplate: true")),
		vmDoc("gw", "template: image, vAppProperties: {hostname: gw, login: {env: SECRET}}")))
	result := cli.Run("apply", "--yes", "-f", file)
	if output := result.Stdout + result.Stderr; result.Status != 0 || !strings.Contains(output, "the upload of gateway-disk1.vmdk") || strings.Contains(output, "canary") {
		t.Fatalf("status %d:\n%s", result.Status, output)
	}
	l.equal(l.Uploaded(l.find("VirtualMachine", "image"), 0), readText("testdata/gateway-disk1.vmdk"))
	l.equal(l.VAppPassword(l.find("VirtualMachine", "gw"), "login"), "canary-secret")
	l.equal(strings.Contains(l.export(), "vAppProperties"), false)

	// In another checkout the file has another path, which is no edit.
	moved := strings.Replace(vmDoc("image", fromOVA("")), filepath.Dir(gatewayOVA), t.TempDir(), 1)
	l.equal(l.warnings(inventory("lab", moved), "only at creation"), nil)
	l.equal(len(l.warnings(inventory("lab", strings.Replace(moved, "gateway.ova", "other.ova", 1)), "only at creation")), 1)
}

// The VM has a fixed MAC address, so a plan that was accepted would stop it before the create.
func TestAReplacementThatIsBoundToFailStopsNothing(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	url := l.addSources()
	l.storeCustomization()
	l.StoreCustomization("asking", types.CustomizationSpec{Identity: &types.CustomizationLinuxPrep{HostName: &types.CustomizationUnknownName{}}})
	l.env["ADDRESS"] = url + "/canary.ova?token=canary"
	diskless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if filepath.Ext(r.URL.Path) == ".ovf" {
			http.ServeFile(w, r, gatewayOVF)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(diskless.Close)
	l.env["BESIDE"] = strings.Replace(diskless.URL, "//", "//canary:canary@", 1) + "/canary/gateway.ovf"
	edited := func(old, replacement string) string {
		path := filepath.Join(t.TempDir(), "edited.ovf")
		l.check(os.WriteFile(path, []byte(strings.Replace(readText(gatewayOVF), old, replacement, 1)), 0o600))
		return "ovf: {file: '" + path + "', " + bothNetworks + "}"
	}
	with := func(fields, nics string) string {
		return inventory("lab", vmDoc("gw", fields+`, powerState: running, nics: [{slot: 1, network: VM Network, mac: "`+fixedMAC+`"}`+nics+"]"))
	}
	l.apply(with(fromOVA("cpus: 1"), ""))
	const fromLibrary = "template: LibraryItem/gateway, ovf: {" + bothNetworks
	for _, test := range []struct{ fields, nics, words string }{
		{"ovf: {file: /no/such.ova}", "", "such.ova"},
		{"ovf: {url: '" + url + "/none.ova'}", "", "404"},
		{"ovf: {url: {env: ADDRESS}}", "", "404"},
		{"ovf: {url: {env: BESIDE}}", "", `"gateway-disk1.vmdk", which cannot be read: the server answered 404`},
		{"ovf: {file: '" + gatewayOVF + "'}", "", `has a network "Outside"`},
		{"ovf: {url: '" + url + "/gateway.ovf', networks: {Side: VM Network}}", "", `"Inside"`},
		{"ovf: {file: '" + gatewayOVF + "', configuration: huge, " + bothNetworks + "}", "", `"large"`},
		{edited("gateway-disk1", "../gateway-disk1"), "", "outside its folder"},
		{edited("", ""), "", `"gateway-disk1.vmdk", which cannot be read`},
		{fromOVA("vAppProperties: {hostnme: a}"), "", "choose among hostname, login, ssh"},
		{fromOVA("vAppProperties: {ssh: perhaps}"), "", "ssh takes true or false"},
		{fromOVA(`disks: [{slot: "scsi0:0", size: 1GiB}]`), "", "smaller than the OVF's, which has 2GiB"},
		{fromOVA(`disks: [{slot: "scsi0:0", file: "[a] b.vmdk", keep: false}]`), "", "the OVF has a disk in scsi0:0"},
		{fromOVA(`disks: [{slot: "scsi0:1"}]`), "", "the new disk scsi0:1 needs a size"},
		{`template: LibraryItem/ubuntu, disks: [{slot: "scsi0:0", size: 1MiB}]`, "", "smaller than the template's"},
		{fromOVA("secureBoot: true"), "", "secure boot needs firmware: efi"},
		{fromOVA("hardwareVersion: 13"), "", "lower than its source's, which is 15"},
		{"template: LibraryItem/ubuntu, tpm: true", "", "a TPM needs firmware: efi"},
		{"template: LibraryItem/ubuntu, hardwareVersion: 4", "", "lower than its source's"},
		{fromOVA("cpus: 1"), ", {slot: 2}", "the new NIC 2 needs a network"},
		{fromOVA("customization: {linux: {domain: a}, nics: [{slot: 2, address: 192.0.2.5/24}]}"), "", "an address for NIC 2"},
		{fromOVA("customization: {stored: office}"), "", "is for 1 NICs, and the VM would have 2"},
		{"template: LibraryItem/gateway", "", `has a network "Outside"`},
		{fromLibrary + ", configuration: huge}", "", `"large"`},
		{fromLibrary + "}, vAppProperties: {build: '2'}", "", "choose among hostname, login, ssh"},
		{"template: LibraryItem/ubuntu, vAppProperties: {a: b}", "", "nor any other"},
		{"template: LibraryItem/ubuntu, customization: {stored: office}", "", "is for 1 NICs, and the VM would have 2"},
		{"template: base, customization: {stored: office}", "", "is for 1 NICs, and the VM would have 2"},
		{"template: base, customization: {stored: none}", "", `no customization specification "none"`},
		{"template: base, customization: {stored: asking}", "", "asks for the guest's name"},
	} {
		_, err := l.run(t.Context(), with(test.fields, test.nics), engine.Options{Replace: []engine.Pattern{{Kind: "VirtualMachine", Name: "gw"}}}, true)
		wantError(t, err, test.words)
		l.equal(strings.Contains(err.Error(), "canary"), false)
		l.wantWrites()
	}
	l.refuses(vmDoc("new", "template: base, customization: {stored: office}"), "asks for the address of NIC 0")

	// The source of a VM that exists is not looked at, and that of several new ones once.
	l.equal(operations(l.plan(with("ovf: {file: /no/such.ova}, customization: {stored: none}", ""))), nil)
	l.equal(methods(l.Calls(), "GetCustomizationSpec"), nil)
	l.plan(vmDoc("new-${each}", `template: base, customization: {stored: office, nics: [{slot: 0, address: "192.0.2.${each}/24"}]}`, "forEach: 2..4"))
	l.equal(methods(l.Calls(), "GetCustomizationSpec"), []string{"GetCustomizationSpec"})
	l.refuseAll("library-item.filter")
	l.equal(len(l.warnings(vmDoc("new", "template: LibraryItem/gateway"), "could not look into it")), 1)
}

func TestThePlanAcceptsWhatAnOVFAllowsOrLeavesOpen(t *testing.T) {
	t.Parallel()
	l, folder := newLab(t), t.TempDir()
	l.check(os.CopyFS(folder, os.DirFS("testdata")))
	const end = "</VirtualHardwareSection>"
	for _, test := range []struct{ old, replacement, fields string }{
		{"<rasd:AddressOnParent>0</rasd:AddressOnParent>", "", `disks: [{slot: "scsi0:0"}]`},
		{"vmx-15", "vmx-15 vmx-13", "hardwareVersion: 13"},
		{end, `<vmw:Config vmw:key="firmware" vmw:value="efi"/>` + end, "secureBoot: true"},
		{"", "", "firmware: efi, tpm: true, hardwareVersion: 15"},
	} {
		path := filepath.Join(folder, "edited.ovf")
		l.check(os.WriteFile(path, []byte(strings.Replace(readText(gatewayOVF), test.old, test.replacement, 1)), 0o600))
		l.equal(operations(l.plan(vmDoc("new", "ovf: {file: '"+path+"', "+bothNetworks+"}, "+test.fields))), []string{"create VirtualMachine/new"})
	}
}

func TestAFailedDeploymentLeavesNoVM(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.addSources()
	for _, test := range []struct{ fields, refused, words string }{
		{fromOVA("vAppProperties: {ssh: {env: SECRET}}"), "", "takes true or false"},
		{fromOVA(""), "upload", "upload gateway-disk1.vmdk"},
		{"template: LibraryItem/gateway, ovf: {" + bothNetworks + "}", "ReconfigVM_Task", "was refused"},
	} {
		l.refuseAll(test.refused)
		l.fails(inventory("lab", vmDoc("gw", test.fields)), engine.Options{}, test.words)
		l.equal(l.exists("VirtualMachine", "gw"), false)
	}
}

func TestADeploymentThatWasCutShortIsNeverStarted(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	files := inventory("lab", vmDoc("gw", fromOVA("cloudInit: {metaData: 'a: b'}, powerState: running")))
	l.Intercept(func(call tap.Call) tap.Fault {
		if call.Method == "ReconfigVM_Task" || call.Method == "Destroy_Task" {
			return tap.Refuse
		}
		return tap.None
	})
	l.fails(files, engine.Options{}, "was refused")
	l.Intercept(nil)
	l.refuses(files, "cut short")
	_, err := l.run(t.Context(), files, engine.Options{Replace: []engine.Pattern{{Kind: "VirtualMachine", Name: "gw"}}}, true)
	l.check(err)
	l.equal(l.runs("gw"), true)
	l.equal(l.vm("gw").Config.Annotation, "An example gateway.")
}

// addDatastoreClusters makes fast, of f1 and f2 and with Storage DRS, and slow, of s1 and without.
func (l *lab) addDatastoreClusters() {
	const hosts = "datacenter: DC0, hosts: [DC0_C0_H0, DC0_C0_H1, DC0_C0_H2], nfs: {server: pods, path: /${each}}"
	l.apply(doc("Datastore", "${each}", strings.Replace(hosts, "/${each}", `"/${each}"`, 1), "forEach: [f1, f2, s1]"))
	l.AddDatastoreCluster("fast", true, l.find("Datastore", "f1"), l.find("Datastore", "f2"))
	l.AddDatastoreCluster("slow", false, l.find("Datastore", "s1"))
}

func storageClusterCases() []conformance.Case {
	return []conformance.Case{{Name: "VM in a datastore cluster", Kind: "VirtualMachine", Steps: []string{
		"spec: {cluster: DC0_C0, datastore: DatastoreCluster/fast}", "spec: {datastore: DatastoreCluster/slow}", "spec: {datastore: DatastoreCluster/fast}",
	}, Facts: from(0, "datastoreCluster", "datastore.parent.name", "fast", "slow", "fast")}}
}

func TestAMoveByStorageDRSIsNoChange(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.addDatastoreClusters()
	const inFast = "cluster: DC0_C0, datastore: DatastoreCluster/fast, "
	files := doc("Folder", "fast", "datacenter: DC0, type: vm") + doc("VirtualMachine", "blank", inFast+`disks: [{slot: "scsi0:0", size: 1GiB}]`) +
		doc("VirtualMachine", "clone", inFast+`template: base, disks: [{slot: "scsi0:0", provisioning: thick}, {slot: "scsi0:1", size: 1GiB}]`, "after: [vm/blank]") +
		doc("VirtualMachine", "imported", inFast+fromOVA(""), "after: [vm/clone]")
	l.refuses(strings.ReplaceAll(files, "DatastoreCluster/fast", "DatastoreCluster/f1"), "f1")
	files = strings.Replace(files, `{name: "fast"}`+"\nspec: {", "{name: namesake}\nspec: {name: fast, ", 1)
	l.apply(files)
	for name, datastore := range map[string]string{"blank": "f1", "clone": "f2", "imported": "f1"} {
		l.equal(l.vm(name).Datastore, []types.ManagedObjectReference{l.find("Datastore", datastore)})
	}
	l.await(l.handle("clone").Relocate(t.Context(), types.VirtualMachineRelocateSpec{Datastore: new(l.find("Datastore", "f1"))}, ""))
	l.equal(operations(l.plan(files)), nil)
	l.equal(operations(l.plan(l.export())), nil)
}

func TestTheApplianceExample(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	const example = "../../examples/vsphere/appliance.yaml"
	cli.Apply("-f", example)
	cli.Empty("-f", example, "--prune")
	vm := l.find("VirtualMachine", "gateway")
	for path, want := range map[string]string{
		"config.hardware.numCPU": "4", "network.name": "DC0_DVPG0 VM Network", "runtime.powerState": "poweredOn",
		"config.vAppConfig.property[id=hostname].value": "gateway.example.com",
	} {
		l.equal(l.look(t, "VirtualMachine", vm.Value, path), want)
	}
	l.equal(l.VAppPassword(vm, "login"), strings.TrimSpace(readText("../../examples/vsphere/sandbox-password.txt")))
}

func TestAVAppPasswordIsWrittenAgainForANewVersion(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	url := l.addSources()
	for _, step := range []struct{ secret, version, want string }{{"first", "1", "first"}, {"second", "1", "first"}, {"second", "2", "second"}} {
		l.env["SECRET"] = step.secret
		l.apply(inventory("lab", vmDoc("gw", "ovf: {url: '"+url+"/gateway.ovf', "+bothNetworks+"}, vAppProperties: {login: {env: SECRET, version: "+step.version+"}}")))
		l.equal(l.VAppPassword(l.find("VirtualMachine", "gw"), "login"), step.want)
	}
}

func TestASecretOfOneLineLosesItsFilesLineEnd(t *testing.T) {
	t.Parallel()
	l, cli := newCLI(t)
	url := l.addSources()
	inFile := func(line string) string {
		path := filepath.Join(t.TempDir(), "secret")
		l.check(os.WriteFile(path, []byte(line+"\r\n"), 0o600))
		return "{file: '" + path + "'}"
	}
	l.ExpectHost("esx.example.com", simulator.HostLogin{Username: "admin", Password: "canary-secret", Thumbprint: thumbprint})
	cli.Apply("-f", cli.File(inventory("lab",
		doc("Host", "esx.example.com", "cluster: DC0_C0, thumbprint: '"+thumbprint+"', password: {env: SECRET}, username: "+inFile("admin")),
		vmDoc("gw", "ovf: {url: "+inFile(url+"/gateway.ovf")+", "+bothNetworks+"}, vAppProperties: {login: "+inFile("open")+"}"),
		vmDoc("win", "template: base, customization: {windows: {domain: corp, domainPassword: {env: SECRET}, domainUser: "+inFile("joiner")+", productKey: "+inFile("key")+"}}"))))
	l.equal(l.VAppPassword(l.find("VirtualMachine", "gw"), "login"), "open")
	for path, want := range map[string]string{"identification.domainAdmin": "joiner", "userData.productId": "key"} {
		l.equal(l.look(t, "VirtualMachine", l.find("VirtualMachine", "win").Value, "customization.identity."+path), want)
	}
}
