package opennebula

import (
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/backends/opennebula/internal/simulator"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// Case 57.
func TestNICsNamedAsOnedNamesThemSettle(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		const first, third = "{name: NIC0, network: test-net}", "{name: NIC2, network: test-net}"
		c.apply(groundDocs, vmDoc("nics: ["+first+", "+third+"]"))
		id := c.id("vm", "test-vm")
		c.expect("vm", id, "TEMPLATE/NIC/NAME", "NIC0,_NIC2")
		c.apply(groundDocs, vmDoc("nics: ["+first+", "+third+", {name: NIC7, network: test-net}]"))
		c.expect("vm", id, "TEMPLATE/NIC/NAME", "NIC0,_NIC2,_NIC7")
		// The first release exported the name as oned shows it.
		c.MustPlanEmpty(c.Load(inventory(groundDocs, vmDoc("nics: ["+first+", {name: _NIC2}, {name: _NIC7}]", "ownership: {nics: exclusive}"))), engine.Options{})
	})
}

// Case 58.
func TestAVMIsCreatedAsItsOwner(t *testing.T) {
	t.Parallel()
	const key = `context: {SSH_PUBLIC_KEY: "$USER[SSH_PUBLIC_KEY]"}`
	for name, test := range map[string]struct{ given, fields string }{
		"without a template":      {"", key},
		"from a shared template":  {doc("Template", "test-template", `permissions: "644", `+key), "template: test-template"},
		"from a private template": {doc("Template", "test-template", "disks: [{attributes: {IMAGE: test-image}}], "+key), "template: test-template"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachServer(t, func(t *testing.T, c *cloud) {
				given := func(vms string) string {
					return groundDocs + test.given + doc("User", "test-alice", `password: {env: FIRST_SECRET}, quotas: {vms: `+vms+`}, attributes: {SSH_PUBLIC_KEY: ssh-ed25519 alice}`)
				}
				vm := vmDoc("owner: test-alice, " + test.fields)
				c.apply(given("0"))
				_, err := c.Apply(c.Load(inventory(given("0"), vm)), engine.Options{})
				if wantError(t, err, "limit of 0 reached"); len(c.ids("vm", "test-vm")) > 0 {
					t.Fatal("a VM is left, though its owner may have none")
				}
				c.apply(given("1"), vm)
				id := c.id("vm", "test-vm")
				for path, want := range map[string]string{"UNAME": "test-alice", "GNAME": "users", "TEMPLATE/CONTEXT/SSH_PUBLIC_KEY": "ssh-ed25519 alice", "LCM_STATE": "3"} {
					c.expect("vm", id, path, want)
				}
			})
		})
	}
}

// Case 59.
func TestAVMFirstBootsInItsDeclaredShape(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		given := groundDocs + firewallDocs + doc("Template", "test-template", `disks: [{type: swap, size: 8MiB}, {image: test-image}],
  nics: [{network: test-net, model: e1000}, {network: test-net, model: virtio}],
  attributes: {OS/BOOT: "disk1,nic0", NIC_ALIAS/PARENT: NIC1, NIC_ALIAS/NETWORK: test-net}`)
		c.apply(given)
		vm := vmDoc("template: test-template, nics: [{name: NIC1, securityGroups: [test-web]}]", "ownership: {nics: exclusive}", "absent: {disks: [{name: disk0}]}")
		cli := clitest.New(t, c.env)
		shown := cli.Must("plan", "-f", cli.File(inventory(given, vm)))
		for _, part := range []string{"disks[disk0]", "disks[disk1]", "nics[NIC0]"} {
			if !strings.Contains(shown, part) {
				t.Errorf("the plan does not show the template's %s:\n%s", part, shown)
			}
		}
		writes := slices.DeleteFunc(c.writesOf(given, vm), func(write string) bool { return write == "vm.update merge" })
		if c.server != nil && (len(writes) != 3 || writes[1] != "vm.detachsg 0 0" || !strings.HasPrefix(writes[2], "vm.deploy")) {
			t.Errorf("the VM must leave group 0 and then boot, but the writes are %q", writes)
		}
		id := c.id("vm", "test-vm")
		for path, want := range map[string]string{
			"DISK/DISK_ID": "0", "DISK/NAME": "disk1", "DISK/IMAGE": "test-image", "OS/BOOT": "disk0",
			"NIC/NIC_ID": "0", "NIC/MODEL": "virtio", "NIC/SECURITY_GROUPS>secgroup": "test-web", "NIC_ALIAS/PARENT_ID": "0",
		} {
			c.expect("vm", id, "TEMPLATE/"+path, want)
		}
	})
}

// Case 59.
func TestAVMCanLeaveOutAllOfItsTemplatesDevices(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		c.apply(groundDocs, doc("Template", "test-template", "disks: [{image: test-image}], nics: [{network: test-net}]"),
			doc("VirtualMachine", "test-vm", "template: test-template, cpu: 1, memory: 64MiB, powerState: hold, disks: [], nics: []", "ownership: {disks: exclusive, nics: exclusive}"))
		c.expect("vm", c.id("vm", "test-vm"), "TEMPLATE/DISK/DISK_ID", "")
		c.expect("vm", c.id("vm", "test-vm"), "TEMPLATE/NIC/NIC_ID", "")
	})
}

// Case 60.
func TestATenantWhoMayOnlyCreateVMsUsesTemplates(t *testing.T) {
	t.Parallel()
	for name, context := range map[string]string{"plain": `A="a"`, "restricted": `A="a",FILES="/var/tmp/init.sh"`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachServer(t, func(t *testing.T, c *cloud) {
				source := c.make("template", `NAME="test-template" CPU=1 MEMORY=64 CONTEXT=[`+context+`]`)
				c.call("template.chmod", source, 1, 1, 0, 0, 0, 0, 1, 0, 0)
				group := c.make("group", "test-team")
				c.letCreateVMs(group)
				tenant := c.tenant("test-alice", group)
				vm := func(value string) string {
					return doc("VirtualMachine", "test-vm", "template: test-template, powerState: hold, memory: 128MiB, description: hers, context: {B: "+value+"}")
				}
				tenant.apply(vm("first"))
				tenant.apply(vm("second"))
				id := c.id("vm", "test-vm")
				for path, want := range map[string]string{
					"UNAME": "test-alice", "TEMPLATE/TEMPLATE_ID": string(source), "TEMPLATE/MEMORY": "128", "USER_TEMPLATE/DESCRIPTION": "hers",
					"TEMPLATE/CONTEXT/A": "a", "TEMPLATE/CONTEXT/B": "second",
				} {
					c.expect("vm", id, path, want)
				}
			})
		})
	}
}

// Case 60. oned ends FILES_DS with a space, and takes the value without it for a new list of $FILE variables.
func TestATenantEditsAContextThatHasFiles(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		store := c.make("datastore", `NAME="test-files" TYPE=FILE_DS DS_MAD=dummy TM_MAD=dummy`, -1)
		file := c.make("image", `NAME="test-file" TYPE=CONTEXT PATH="/var/tmp/init.sh"`, store, true)
		source := c.make("template", withID(`NAME="test-template" CPU=1 MEMORY=64 CONTEXT=[FILES="/var/tmp/a",FILES_DS="$FILE[IMAGE_ID=%s]"]`, file))
		c.call("image.chmod", file, 1, 1, 0, 0, 0, 0, 1, 0, 0)
		c.call("template.chmod", source, 1, 1, 0, 0, 0, 0, 1, 0, 0)
		tenant := c.tenant("test-alice", 1)
		const vm = "template: test-template, powerState: hold"
		tenant.apply(doc("VirtualMachine", "test-vm", vm))
		tenant.apply(doc("VirtualMachine", "test-vm", vm+", context: {A: hers}"))
		id := c.id("vm", "test-vm")
		c.expect("vm", id, "TEMPLATE/CONTEXT/A", "hers")
		c.expect("vm", id, "TEMPLATE/CONTEXT/FILES", "/var/tmp/a")
		if files := c.look(t, "vm", string(id), "TEMPLATE/CONTEXT/FILES_DS"); !strings.Contains(files, ":'test-file'") {
			t.Errorf("the VM has lost its file: FILES_DS is %q", files)
		}
	})
}

// Case 60.
func TestATenantAdoptsOnlyWhatItMayChange(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		shared := c.make("template", `NAME="test-shared"`)
		c.call("template.chmod", shared, 1, 1, 0, 0, 0, 0, 1, 0, 0)
		tenant := c.tenant("test-alice", 1)
		own, locked := tenant.make("template", `NAME="test-own"`), tenant.make("template", `NAME="test-locked"`)
		tenant.call("template.lock", locked, 2)
		t.Cleanup(func() { tenant.call("template.unlock", locked) })

		cli := clitest.New(t, tenant.env)
		exported := cli.Must("export", "--backend", "opennebula", "--inventory", "test")
		// An export of the first release has the rest too.
		cli.Apply("--adopt", "-f", cli.File(exported+doc("Template", `test-shared, id: "`+string(shared)+`"`, "")+doc("Template", "test-locked", "")))
		if c.look(t, "template", string(own), "TEMPLATE/"+markerKey) == "" {
			t.Errorf("the tenant's own template was not adopted:\n%s", exported)
		}
	})
}

// Case 60.
func TestAnLDAPUserNeedsNoPassword(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		c.refuses(engine.Options{}, "password", doc("User", "test-alice", ""))
		c.apply(doc("User", "test-alice", "authDriver: ldap"))
		c.expect("user", c.id("user", "test-alice"), "AUTH_DRIVER", "ldap")
	})
}

// Cases 53 and 57.
func TestAnExportMakesItsObjectsAgain(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		store := c.make("datastore", `NAME="test-ceph" DS_MAD=ceph TM_MAD=ceph DISK_TYPE=RBD BRIDGE_LIST=node SAFE_DIRS="/srv" RESTRICTED_DIRS="/"`, -1)
		network := c.make("vn", `NAME="test-net" VN_MAD=dummy BRIDGE=br0 AR=[TYPE=IP4,IP=192.0.2.10,SIZE=9]`, -1)
		const console = `GRAPHICS=[TYPE=VNC,RANDOM_PASSWD=YES] `
		made := map[string]objectID{
			"datastore": store, "vn": network,
			"image":    c.make("image", `NAME="test-image" TYPE=DATABLOCK SIZE=8 DEV_PREFIX=vd`, store, true),
			"template": c.make("template", `NAME="test-template" `+console+`INPUT=[TYPE=mouse] INPUT=[TYPE=tablet] WORD=a WORD=b`),
			"vm":       c.make("vm", `NAME="test-vm" CPU=1 MEMORY=64 `+console+`NIC=[NETWORK_ID=`+string(network)+`]`, true),
		}
		cli := clitest.New(t, c.env)
		exported := cli.Run("export", "--backend", "opennebula", "--no-ids", "--inventory", "test",
			"Datastore/test-ceph", "VirtualNetwork/test-net", "Image/test-image", "Template/test-template", "VirtualMachine/test-vm")
		if !strings.Contains(exported.Stderr, "WORD") {
			t.Errorf("the export does not say that it left out WORD:\n%s", exported.Stderr)
		}
		for _, api := range []string{"vm", "template", "image", "vn", "datastore"} {
			if err := c.handle(api, made[api]).remove(t.Context(), nil); err != nil {
				t.Fatal(err)
			}
		}
		c.applyFiles(c.Load(exported.Stdout))
		c.expect("datastore", c.id("datastore", "test-ceph"), "TEMPLATE/DISK_TYPE", "RBD")
		c.expect("datastore", c.id("datastore", "test-ceph"), "TEMPLATE/SAFE_DIRS", "/srv")
		c.expect("image", c.id("image", "test-image"), "TEMPLATE/DEV_PREFIX", "vd")
		c.expect("template", c.id("template", "test-template"), "TEMPLATE/GRAPHICS/RANDOM_PASSWD", "YES")
		c.expect("template", c.id("template", "test-template"), "TEMPLATE/INPUT/TYPE", "mouse,tablet")
		c.expect("vm", c.id("vm", "test-vm"), "TEMPLATE/GRAPHICS/RANDOM_PASSWD", "YES")
		c.expect("vm", c.id("vm", "test-vm"), "TEMPLATE/NIC/NAME", "NIC0")
	})
}

// Case 53. Files of the first release state these keys as attributes, or own the attributes and do not state them.
func TestFilesFromBeforeAFieldStillPlanEmpty(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	c.make("datastore", `NAME=ceph DS_MAD=ceph TM_MAD=ceph DISK_TYPE=RBD BRIDGE_LIST=node SAFE_DIRS="/srv"`, -1)
	c.make("image", `NAME=disk TYPE=DATABLOCK SIZE=8 DEV_PREFIX=vd`, 1, true)
	c.make("template", `NAME=web GRAPHICS=[RANDOM_PASSWD=YES]`)
	c.make("vm", `NAME=web CPU=1 MEMORY=64 GRAPHICS=[RANDOM_PASSWD=YES]`, true)
	const exclusive, console = "ownership: {attributes: exclusive}", `GRAPHICS/RANDOM_PASSWD: "YES"`
	for _, stated := range [][3]string{{}, {"DISK_TYPE: RBD, SAFE_DIRS: /srv", "DEV_PREFIX: vd", console}} {
		c.MustPlanEmpty(c.Load(doc("Datastore", "ceph", "attributes: {BRIDGE_LIST: node, "+stated[0]+"}", exclusive)+doc("Image", "disk", "attributes: {"+stated[1]+"}", exclusive)+
			doc("Template", "web", "attributes: {"+stated[2]+"}", exclusive)+doc("VirtualMachine", "web", "attributes: {"+stated[2]+"}", exclusive)), engine.Options{})
	}
	_, err := New().Schema().Kind("Image").Expand(spec.Values{"devicePrefix": "vd", "attributes": spec.Values{"DEV_PREFIX": "sd"}})
	wantError(t, err, "remove the attribute")
}

// A saved plan must show each value as a new plan does, and the first release took this switch for a secret.
func TestTheConsoleSwitchIsPlannedAsTheFirstReleaseSavedIt(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t, simulated(t, simulator.Options{}).env)
	file := cli.File(inventory(doc("Template", "web", `attributes: {GRAPHICS/RANDOM_PASSWD: "YES"}`)))
	if plan := cli.Must("plan", "-f", file); !strings.Contains(plan, "attributes[GRAPHICS/RANDOM_PASSWD]: (secret)") {
		t.Errorf("the plan differs from the first release's:\n%s", plan)
	}
	cli.Apply("-f", file)
	if exported := cli.Run("export", "--backend", "opennebula", "Template/web"); !strings.Contains(exported.Stdout, "randomConsolePassword: true") ||
		strings.Contains(exported.Stderr, "RANDOM_PASSWD") {
		t.Errorf("the export does not hold the switch as its field:\n%s%s", exported.Stdout, exported.Stderr)
	}
}

// Case 59.
func TestAVMNeverHasTheContextThatItsDocumentRemoves(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		given := hostDoc + systemDoc + doc("Template", "test-template", "context: {A: a, START_SCRIPT: halt}, attributes: {OS/ARCH: i686, OS/FIRMWARE_SECURE: 'YES'}")
		c.apply(given)
		c.apply(given, vmDoc("template: test-template, context: {A: b}, attributes: {OS/ARCH: x86_64, OS/MACHINE: q35}", "ownership: {context: exclusive, attributes: exclusive}"))
		if c.server != nil && c.count("one.vm.updateconf") > 0 {
			t.Errorf("the VM was changed after it was made: %v", c.server.Writes())
		}
		for path, want := range map[string]string{"CONTEXT/A": "b", "CONTEXT/START_SCRIPT": "", "OS/ARCH": "x86_64", "OS/FIRMWARE_SECURE": ""} {
			c.expect("vm", c.id("vm", "test-vm"), "TEMPLATE/"+path, want)
		}
	})
}

// oned gives each new VM the machine type of the KVM driver's configuration, which is no change to a VM that states none.
func TestAVMKeepsTheDefaultMachineTypeUnlessItsAttributesAreExclusive(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{Machine: "q35"})
	const fields = "cpu: 1, memory: 64MiB, powerState: hold, attributes: {OS/ARCH: x86_64}"
	c.apply(doc("VirtualMachine", "test-shared", fields), doc("VirtualMachine", "test-exclusive", fields, "ownership: {attributes: exclusive}"))
	c.expect("vm", c.id("vm", "test-shared"), "TEMPLATE/OS/MACHINE", "q35")
	c.expect("vm", c.id("vm", "test-exclusive"), "TEMPLATE/OS/MACHINE", "")
}
