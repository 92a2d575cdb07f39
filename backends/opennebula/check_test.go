package opennebula

import (
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/opennebula/internal/simulator"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// makeObstacles makes, through the API alone, the objects that the refused documents meet.
func (c *cloud) makeObstacles() {
	hostID := c.make("host", "test-host", "dummy", "dummy", -1)
	c.call("host.status", c.make("host", "test-offline", "dummy", "dummy", -1), 2)
	system := c.make("datastore", `NAME="test-system" TYPE=SYSTEM_DS TM_MAD=dummy`, -1)
	store := c.make("datastore", `NAME="test-images" DS_MAD=dummy TM_MAD=dummy`, -1)
	files := c.make("datastore", `NAME="test-files" TYPE=FILE_DS DS_MAD=dummy TM_MAD=dummy`, -1)
	image := func(name, more string) objectID {
		return c.make("image", `NAME="`+name+`" TYPE=DATABLOCK SIZE=64 `+more, store, true)
	}
	used := image("test-image", "")
	image("test-data", "PERSISTENT=YES")
	c.call("image.enable", image("test-disabled", ""), false)
	c.make("image", `NAME="test-kernel" TYPE=KERNEL PATH="/var/tmp/vmlinuz"`, files, true)

	const bridge = `VN_MAD=dummy BRIDGE=br0 AR=[TYPE=IP4,IP=192.0.2.10,SIZE=20]`
	network := c.make("vn", `NAME="test-net" `+bridge, -1)
	c.removeLater(c.handle("vn", c.call("vn.reserve", network, `NAME="test-reserved" SIZE=2`)))
	c.call("vn.hold", network, `LEASES=[IP=192.0.2.25]`)
	c.t.Cleanup(func() { c.call("vn.release", network, `LEASES=[IP=192.0.2.25]`) })
	c.make("vn", `NAME="test-bare" VN_MAD=802.1Q PHYDEV=eth1 AUTOMATIC_VLAN_ID=YES`, -1)

	const small, topology = `CPU=0.1 MEMORY=64 `, `VCPU=4 TOPOLOGY=[SOCKETS=2,CORES=2,THREADS=1]`
	c.make("template", `NAME="test-empty"`)
	c.make("template", `NAME="test-router" VROUTER=YES `+small)
	c.make("template", `NAME="test-numa" `+small+topology)
	for _, state := range []string{running, suspended} {
		vm := c.handle("vm", c.make("vm", `NAME="test-`+state+`" `+small+topology+` CONTEXT=[NETWORK=YES] OS=[ARCH=x86_64] GRAPHICS=[TYPE=vnc]
			DISK=[NAME=root,TARGET=vda,IMAGE_ID=`+string(used)+`] NIC=[NETWORK_ID=`+string(network)+`]`, true))
		c.call("vm.deploy", vm.id, hostID, false, system, "")
		if err := vm.reach(c.t.Context(), state); err != nil {
			c.t.Fatal(err)
		}
	}
	for api, id := range map[string]objectID{
		"vm": c.make("vm", `NAME="test-locked" `+small, true), "image": image("test-locked", ""),
		"vn": c.make("vn", `NAME="test-locked" `+bridge, -1), "template": c.make("template", `NAME="test-locked" `+small),
	} {
		c.call(api+".lock", id, 1)
		c.t.Cleanup(func() { c.call(api+".unlock", id) })
	}
	c.make("group", "test-team")
	c.make("user", "test-alice", "canary", "core", []int{1})
	c.make("user", "test-ldap", "canary", "ldap", []int{1})
}

// refusals are documents that oned would refuse, ignore or alter, each with what the plan must say.
func refusals() map[string]string {
	vm := func(fields string) string { return doc("VirtualMachine", "test-running", fields) }
	newVM := func(fields string) string { return doc("VirtualMachine", "test-new", "powerState: hold, "+fields) }
	network := func(name, fields string) string { return doc("VirtualNetwork", name, fields) }
	ports := func(list string) string {
		return doc("SecurityGroup", "test-new", `rules: [{direction: inbound, protocol: tcp, ports: "`+list+`"}]`)
	}
	return map[string]string{
		doc("VirtualMachine", "test-locked", "memory: 128MiB"):  "it is locked",
		doc("Image", "test-locked", "description: x"):           "it is locked",
		doc("Template", "test-locked", "cpu: 2"):                "it is locked",
		network("test-locked", "dns: 192.0.2.1"):                "it is locked",
		doc("Cluster", "test-new", "networks: [test-locked]"):   "the network test-locked is locked",
		doc("Template", "test-empty", "permissions: null"):      "cannot be cleared",
		doc("Host", "test-host", "monitorDriver: null"):         "cannot be cleared",
		doc("Datastore", "test-images", "transferDriver: null"): "cannot be cleared",
		network("test-net", "bridge: null"):                     "cannot be cleared",

		vm("vcpus: 3"):     "a multiple of 2",
		vm("memory: 0MiB"): "more than 0",
		vm("attributes: {OS/FIRMWARE_SECURE: 'YES'}"):                                                      "cannot change OS/FIRMWARE_SECURE",
		vm("attributes: {OS/BOOT: disk7}"):                                                                 "no device with that ID",
		vm("attributes: {FEATURES/ACPI: 'true'}"):                                                          "YES or NO",
		vm("attributes: {FEATURES/GIC: '4'}"):                                                              "one of 2, 3, host",
		vm("attributes: {GRAPHICS/PASSWD: {env: FIRST_SECRET}}"):                                           "to 8 characters",
		vm("attributes: {VIDEO/VRAM: '4096'}"):                                                             "needs VIDEO/TYPE",
		vm("attributes: {VIDEO/TYPE: vga, VIDEO/VRAM: '16'}"):                                              "at least 1024",
		vm("attributes: {VIDEO/TYPE: vga, VIDEO/ATS: 'YES'}"):                                              "needs the VIDEO/TYPE virtio",
		vm("context: {ETH0_DNS: 192.0.2.1}"):                                                               "follows the NIC",
		vm("context: {TARGET: hdz}"):                                                                       "cannot change once the VM exists",
		vm("disks: [{name: b, image: test-kernel}]"):                                                       "cannot be a disk",
		vm("disks: [{name: b, image: test-disabled}]"):                                                     "is disabled",
		vm("disks: [{name: b, image: test-locked}]"):                                                       "its image is locked",
		vm("disks: [{name: b, image: test-image, size: 8MiB}]"):                                            "less than its image's 64MiB",
		vm("disks: [{name: b, image: test-data, size: 1GiB}]"):                                             "at its own size",
		vm("disks: [{name: b, size: 8MiB, target: vda}]"):                                                  "another disk has the target vda",
		vm("disks: [{name: b, size: 8MiB, type: ext4}]"):                                                   "fs or swap",
		vm("nics: [{name: b, network: test-locked}]"):                                                      "its network is locked",
		vm("nics: [{name: b, network: test-bare}]"):                                                        "no address range",
		vm("nics: [{name: b, network: test-net, ip: 203.0.113.1}]"):                                        "in no address range",
		vm("nics: [{name: b, network: test-net, ip: 192.0.2.25}]"):                                         "is on hold or reserved",
		vm("nics: [{name: b, network: test-net, ip: 192.0.2.10}]"):                                         "is on hold or reserved",
		vm(`nics: [{name: b, network: test-net, ip: 192.0.2.20, attributes: {MAC: "02:00:c0:00:02:14"}}]`): "by IP and MAC",
		doc("VirtualMachine", "test-suspended", "attributes: {OS/ARCH: i686}"):                             "a VM that is suspended",

		newVM("template: test-locked"):                                                 "it is locked",
		newVM("template: test-router"):                                                 "a virtual router's",
		newVM("template: test-empty, cpu: 1"):                                          "the template has none",
		newVM("template: test-numa, vcpus: 2"):                                         "must be 4",
		newVM("cpu: 1, memory: 64MiB, disks: [{name: root}]"):                          "needs an image or a size",
		doc("VirtualMachine", "test-new", "cpu: 1, memory: 64MiB, host: test-offline"): "it is offline",

		doc("Image", "test-image", "persistent: true"):                              "while the image is in use",
		doc("Image", "test-image", "enabled: false"):                                "while the image is in use",
		doc("Image", "test-image", "type: kernel"):                                  "cannot turn the type datablock into kernel",
		doc("Image", "test-kernel", "persistent: true"):                             "cannot be persistent",
		doc("Image", "test-new", "datastore: test-system, size: 8MiB"):              "takes no new images",
		doc("Image", "test-new", "datastore: test-files, size: 8MiB"):               "a datastore of the type file",
		doc("Image", "test-new", "datastore: test-images, size: 8MiB, type: cdrom"): "is needed to create an image",
		doc("Datastore", "test-images", "enabled: false"):                           "only a system datastore",
		doc("Datastore", "test-system", "driver: fs"):                               "only a transferDriver",
		doc("Datastore", "test-system", "diskType: ISCSI"):                          "must be one of",
		doc("Datastore", "test-images", "attributes: {NFS_AUTO_HOST: nas}"):         "while the datastore holds images",

		network("test-new", "driver: dummy"):                                                                          "bridge: it is needed",
		network("test-new", "driver: 802.1Q, vlanId: 7"):                                                              "physicalDevice: it is needed",
		network("test-new", "driver: vxlan, physicalDevice: eth1"):                                                    "vlanId: it is needed",
		network("test-new", "driver: ovswitch_vxlan"):                                                                 "OUTER_VLAN_ID is needed",
		network("test-bare", "vlanId: 7"):                                                                             "has chosen this network's VLAN ID",
		network("test-net", "addressRanges: [{ip: 192.0.2.10, size: 15}]"):                                            "would lose an address that is on hold",
		network("test-reserved", "addressRanges: [{ip: 192.0.2.10, size: 3}]"):                                        "size of a reservation",
		network("test-bare", `addressRanges: [{mac: "02:00:00:aa:00:00", size: 3}]`):                                  "IP4 needs ip",
		network("test-bare", `addressRanges: [{type: IP6_STATIC, ip6: "2001:db8::1", size: 3}]`):                      "needs prefixLength",
		network("test-bare", `addressRanges: [{ip: 192.0.2.1, size: 3, ulaPrefix: "fd00::"}]`):                        "has no ulaPrefix",
		network("test-bare", `addressRanges: [{type: IP4_6, ip: 192.0.2.1, size: 3, globalPrefix: "2001:db8::/64"}]`): "with no length",
		ports("65536"): "ports go up to 65535",
		ports("90:80"): "its lower end",
		ports("1:2,3:4,5:6,7:8,9:10,11:12,13:14,15:16"): "split the rule",

		doc("User", "oneadmin", "quotas: {vms: 1}"):       "sets no quotas",
		doc("User", "oneadmin", "enabled: false"):         "cannot be disabled",
		doc("Group", "oneadmin", "quotas: {vms: 1}"):      "sets no quotas",
		doc("Group", "test-team", "admins: [test-alice]"): "test-alice is not in the group",
		doc("Group", "test-team", "users: [test-ldap]"):   "the driver ldap decides the groups",
	}
}

// Case 75.
func TestWhatOnedWouldRefuseIsRefusedInThePlan(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		c.makeObstacles()
		for document, message := range refusals() {
			c.refuses(engine.Options{}, message, document)
		}
		c.MustApply(c.Load(doc("VirtualMachine", "test-running", "vcpus: 6, attributes: {OS/BOOT: disk0}")), engine.Options{})
		c.expect("vm", c.id("vm", "test-running"), "TEMPLATE/TOPOLOGY/CORES", 3)
	})
}

// Case 75.
func TestATenantIsRefusedRestrictedAttributesInThePlan(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		source := c.make("template", `NAME="test-template" CPU=1 MEMORY=64 CONTEXT=[A=a,FILES="/var/tmp/init.sh"]`)
		c.call("template.chmod", source, 1, 1, 0, 0, 0, 0, 1, 0, 0)
		group := c.make("group", "test-team")
		c.letCreateVMs(group)
		tenant := c.tenant("test-alice", group)
		vm := func(fields string) string {
			return doc("VirtualMachine", "test-vm", "template: test-template, powerState: hold, "+fields)
		}
		const files, raw = "context: {FILES: /var/tmp/other}", "attributes: {RAW/DATA: <a/>}"
		tenant.refuses(engine.Options{}, "only an administrator may set CONTEXT/FILES", vm(files))
		tenant.refuses(engine.Options{}, "only an administrator may set NIC/BRIDGE", vm("nics: [{name: a, attributes: {BRIDGE: br1}}]"))

		// Whether a tenant may create templates shows only when it tries.
		held := vm("disks: [{name: more, size: 8MiB}]")
		tenant.warns("cannot change those of a VM on hold", held)
		if tenant.fails("cannot change those of a VM on hold", held); len(c.ids("vm", "test-vm")) > 0 {
			t.Error("a VM is left that can never be finished")
		}

		tenant.apply(vm("context: {A: b, FILES: /var/tmp/init.sh}"))
		tenant.refuses(engine.Options{}, "only an administrator may set CONTEXT/FILES", vm(files))
		tenant.refuses(engine.Options{}, "only an administrator may set RAW/DATA", vm(raw))
	})
}

// Case 76.
func TestAVariableThatOnedWillNotFillIsRefused(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		const script = `context: {START_SCRIPT: "rm -rf $BUILD_DIR/cache"}`
		vm := func(fields string) string {
			return doc("VirtualMachine", "test-vm", "cpu: 1, memory: 64MiB, powerState: hold, "+fields)
		}
		source := doc("Template", "test-template", script)
		c.warns("START_SCRIPT_BASE64", source)
		c.refuses(engine.Options{}, "START_SCRIPT_BASE64", source, vm("template: test-template"))
		c.refuses(engine.Options{}, "START_SCRIPT holds $BUILD_DIR", vm(script))
		c.refuses(engine.Options{}, "holds $USER,", vm(`context: {START_SCRIPT: "chown $USER /srv"}`))
		c.MustPlan(c.Load(inventory(source, vm("template: test-template, context: {START_SCRIPT: null}"))), engine.Options{})
		dropping := doc("VirtualMachine", "test-vm", "template: test-template, cpu: 1, memory: 64MiB", "absent: {context: [START_SCRIPT]}")
		c.MustPlan(c.Load(inventory(source, dropping)), engine.Options{})

		c.apply(source, vm("template: test-template, attributes: {BUILD_DIR: /build}"))
		c.expect("vm", c.id("vm", "test-vm"), "TEMPLATE/CONTEXT/START_SCRIPT", "rm -rf /build/cache")
		c.env["WORD"] = "pa$canary"
		_, err := c.Plan(c.Load(inventory(source, vm("template: test-template, context: {DB_LOGIN: {env: WORD}}"))), engine.Options{})
		if wantError(t, err, "DB_LOGIN_BASE64"); err != nil && strings.Contains(err.Error(), "canary") {
			t.Errorf("the error holds some of the secret: %v", err)
		}
	})
}

// Case 76.
func TestAVariableThatIsAlreadyStoredBlocksNothing(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	id := c.make("vm", `NAME="test-vm" CPU=1 MEMORY=64 CONTEXT=[RUN="ls $DIR/a"] INVCTL_CONTEXT=[RUN="ls $DIR/a"]`, true)
	vm := c.Load(doc("VirtualMachine", "test-vm", `context: {RUN: "ls $DIR/a", A: a}`))
	c.MustApply(vm, engine.Options{})
	c.MustPlanEmpty(vm, engine.Options{})
	c.expect("vm", id, "TEMPLATE/CONTEXT/A", "a")
}

// Case 77.
func TestAWiderRuleThatStaysIsWarnedOf(t *testing.T) {
	t.Parallel()
	const office = "ip: 192.0.2.12, size: 4"
	for _, test := range []struct {
		old, declared string
		wider         bool
	}{
		{"protocol: tcp, ports: '22'", "protocol: tcp, ports: '22', " + office, true},
		{"protocol: tcp, ports: '20:22,23'", "protocol: tcp, ports: '22:23'", true},
		{"protocol: all", "protocol: icmp, icmpType: 8", true},
		{"protocol: udp, ip: 192.0.2.0, size: 16", "protocol: udp, " + office, true},
		{"protocol: udp, network: test-net", "protocol: udp, " + office, true},
		{"protocol: udp", "protocol: udp, network: test-net", true},
		{"protocol: udp, ip: 192.0.2.0, size: 15", "protocol: udp, " + office, false},
		{"protocol: tcp, ports: '80'", "protocol: tcp, ports: '22'", false},
		{"protocol: udp", "protocol: tcp", false},
		{"protocol: tcp, " + office, "protocol: tcp", false},
		{"protocol: icmp, icmpType: 0", "protocol: icmp, icmpType: 8", false},
	} {
		c := simulated(t, simulator.Options{})
		old, declared := "{direction: inbound, "+test.old+"}", "{direction: inbound, "+test.declared+"}"
		group := func(rules string, more ...string) string {
			return networkDoc + doc("SecurityGroup", "test-web", "rules: ["+rules+"]", append(more, "ownership: {rules: shared}")...)
		}
		c.apply(group(old))
		c.apply(group(declared))
		if got := c.warnings(group(declared)); strings.Contains(got, "is not declared and stays") != test.wider {
			t.Errorf("%s beside %s gives the warnings %q", old, declared, got)
		}
		c.warnsOfNothing(group(declared + ", " + old))
		c.warnsOfNothing(group(declared, "absent: {rules: ["+old+"]}"))
	}
}

// Case 78.
func TestAnEditToADevicesAttributesIsWarnedOf(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		vm := func(cache, metric string) string {
			return groundDocs + vmDoc(`disks: [{name: root, image: test-image, attributes: {CACHE: `+cache+`, READONLY: "no"}}],
  nics: [{name: a, network: test-net, attributes: {METRIC: "`+metric+`"}}]`)
		}
		c.apply(vm("none", "7"))
		c.warnsOfNothing(vm("none", "7"))
		c.warns("root has other values for CACHE,", vm("writeback", "7"))
		c.warns("a has other values for METRIC,", vm("none", "8"))
	})
}

// Case 78.
func TestAnEditToATemplatesDeviceKeepsItsOtherKeys(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		given := storeDoc + imageDoc + networkDoc
		c.apply(given)
		id := c.make("template", `NAME="test-template" NIC=[NETWORK=a,FILTER=clean] NIC=[NETWORK=b,METRIC=7] DISK=[IMAGE=old,CACHE=none] DISK=[TYPE=swap,SIZE=8]`)
		for _, step := range []struct {
			fields string
			want   map[string]string
		}{
			{"nics: [{model: virtio}, {model: e1000}], disks: [{size: 1GiB}, {size: 16MiB}]",
				map[string]string{"NIC/NETWORK": "a,b", "NIC/MODEL": "virtio,e1000", "DISK/IMAGE": "old", "DISK/TYPE": "swap", "DISK/SIZE": "1024,16"}},
			{"nics: [{network: test-net}, {model: virtio}], disks: [{image: test-image}, {image: test-image}]",
				map[string]string{"NIC/NETWORK": "b", "NIC/FILTER": "clean", "NIC/METRIC": "7", "DISK/IMAGE": "", "DISK/CACHE": "none", "DISK/TYPE": ""}},
			{"nics: [{attributes: {NETWORK: b}}]", map[string]string{"NIC/FILTER": "", "NIC/METRIC": "7"}},
		} {
			c.MustApply(c.Load(given+doc("Template", "test-template", step.fields)), engine.Options{})
			for path, want := range step.want {
				c.expect("template", id, "TEMPLATE/"+path, want)
			}
		}
	})
}

// Case 79.
func TestAnEmptyValueDoesNotWidenARule(t *testing.T) {
	t.Parallel()
	for _, fields := range []string{`ports: "${var.value}"`, "ports: null", `ports: " "`, `ip: "${var.value}", size: 1`, `network: "${var.value}"`} {
		text := "apiVersion: invctl/v1\nkind: Inventory\nmetadata: {name: test}\nspec: {vars: {value: x}}\n" +
			doc("SecurityGroup", "test-web", "rules: [\n  {direction: inbound, protocol: tcp, "+fields+"}]")
		_, err := spec.Load(spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(text), StdinName: "test.yaml", Vars: []string{"value="}}, []*spec.Schema{schema()})
		wantError(t, err, "test.yaml:10:")
	}
}
