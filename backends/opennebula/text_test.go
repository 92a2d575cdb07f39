package opennebula

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/clitest"
	"github.com/invctl/invctl/backends/opennebula/internal/simulator"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// quoted is text as a YAML scalar.
func quoted(text string) string {
	encoded, _ := json.Marshal(text)
	return strings.ReplaceAll(string(encoded), "${", "$${")
}

func TestTextRoundTrips(t *testing.T) {
	t.Parallel()
	texts := []string{
		`say "hi"`, `ends in \`, `\" \\ \n`, "two\nlines\n\n\tand a tab", `$HOME ${X} $USER[KEY] 5$`, `<a href="x">&amp;</a> ]] <![CDATA[`,
		"é ü 漢字", "x\"\nEVIL=\"1", "x\", EVIL=\"1\"]", "</NOTE><EVIL>1</EVIL><NOTE>", "# no comment", "[A=1]",
	}
	eachServer(t, func(t *testing.T, c *cloud) {
		for _, text := range texts {
			fields := "description: " + quoted(text) + ", attributes: {NOTE: " + quoted(text) + ", PAIR/KEY: " + quoted(text) + "}"
			c.apply(doc("Template", "test-text", fields+", context: {KEY: "+quoted(text)+"}"), doc("Cluster", "test-text", fields))
			for api, attributes := range map[string]int{"template": 5, "cluster": 6} {
				id := c.id(api, "test-text")
				for _, path := range []string{"DESCRIPTION", "NOTE", "PAIR/KEY"} {
					c.expect(api, id, "TEMPLATE/"+path, text)
				}
				if stored := c.info(api, id).first("TEMPLATE"); len(stored.children) != attributes || len(stored.first("PAIR").children) != 1 {
					t.Errorf("%q became another attribute of the %s", text, api)
				}
			}
			c.MustPlanEmpty(c.Load(c.Export(engine.Query{}, engine.ExportOptions{})), engine.Options{})
		}
		c.apply(doc("Template", "test-text", "description: "+quoted(" padded\r\ntext\n")))
		c.expect("template", c.id("template", "test-text"), "TEMPLATE/DESCRIPTION", "padded\ntext")
	})
}

func TestExpandedContextIsComparedAsWritten(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		vm := func(value string) string {
			return doc("VirtualMachine", "test-vm", "cpu: 1, memory: 64MiB, powerState: hold, context: {KEY: "+quoted(value)+"}")
		}
		for _, step := range [][2]string{
			{"$NAME.example.com", "test-vm.example.com"}, {"$UID.example.com", "0.example.com"}, {"$USER[NO_SUCH_KEY]", ""},
			{"a \"b\" \\$c\n<é> & \\", "a \"b\" \\$c\n<é> & \\"}, {"host $NAME", "host test-vm"},
		} {
			c.apply(vm(step[0]))
			c.expect("vm", c.id("vm", "test-vm"), "TEMPLATE/CONTEXT/KEY", step[1])
		}
		id := c.id("vm", "test-vm")
		c.call("vm.updateconf", id, `CONTEXT=[KEY="by hand"]`, mergeMode)
		c.apply(vm("host $NAME"))
		c.expect("vm", id, "TEMPLATE/CONTEXT/KEY", "host test-vm")
	})
}

func TestValidationRefusesWhatOnedCannotStore(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ kind, fields, field, message string }{
		{"Template", `description: "a ]]> b"`, "description", `"]]>"`},
		{"Template", `attributes: {NOTE: "😀"}`, "NOTE", "U+1F600"},
		{"Template", `context: {NOTE: "\e[0m"}`, "NOTE", "U+001B"},
		{"Template", `disks: [{attributes: {NOTE: "]]>"}}]`, "NOTE", `"]]>"`},
		{"Template", `attributes: {"A=1 B": x}`, "attributes", "cannot name an attribute"},
		{"Template", `attributes: {1st: x}`, "attributes", "cannot name an attribute"},
		{"Template", `attributes: {memory: "1"}`, "attributes", "the field memory"},
		{"Template", `attributes: {CONTEXT/A: x}`, "attributes", "the field context"},
		{"Template", `attributes: {invctl: x}`, "attributes", "reserved"},
		{"Template", `context: {A/B: x}`, "context", "do not nest"},
		{"Template", `memory: 1500KiB`, "memory", "multiple of 1MiB"},
		{"Template", `name: a/b`, "name", "cannot be a name"},
		{"Template", `name: ` + strings.Repeat("é", 65), "name", "130 bytes"},
		{"Template", `permissions: "u+rw"`, "permissions", "octal"},
		{"Group", `quotas: {vms: -2}`, "quotas", "unlimited"},
		{"Group", `quotas: {vms: 2, unlimited: [vms]}`, "quotas", "has a limit"},
		{"User", `attributes: {TOKEN_PASSWORD: x}`, "attributes", "cannot be set"},
		{"Datastore", `type: system, driver: fs`, "driver", "only a transferDriver"},
		{"Datastore", `type: image, enabled: false`, "enabled", "only a system datastore"},
		{"VirtualNetwork", `addressRanges: [{ip: 192.0.2, size: 1}]`, "ip", "not an IPv4 address"},
		{"VirtualNetwork", `addressRanges: [{type: ETHER, size: 1}]`, "addressRanges", "mac"},
		{"SecurityGroup", `rules: [{direction: inbound, protocol: all, ports: "22"}]`, "rules", "only tcp and udp"},
		{"SecurityGroup", `rules: [{direction: inbound, protocol: tcp, ip: 192.0.2.1}]`, "rules", "needs a size"},
		{"VirtualMachine", `context: {START_SCRIPT: "echo $(date)"}`, "START_SCRIPT", "starts no variable"},
		{"VirtualMachine", `context: {HASH: "$6$salt$hash"}`, "HASH", "starts no variable"},
		{"VirtualMachine", `context: {A: "x@^_^@EVIL=1"}`, "context", "would split it"},
		{"VirtualMachine", `attributes: {MEMORY_SLOTS: "8"}`, "attributes", "template"},
		{"VirtualMachine", `attributes: {OS: x}`, "attributes", "OS/"},
		{"VirtualMachine", `nics: [{network: a}, {network: a}]`, "nics", "name"},
		{"VirtualMachine", `host: a, powerState: hold`, "host", "has no host"},
		{"VDC", `hosts: [a], allHosts: true`, "hosts", "allHosts"},
	} {
		_, err := spec.Load(spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(doc(test.kind, "test", test.fields))}, []*spec.Schema{schema()})
		wantError(t, err, test.field)
		wantError(t, err, test.message)
	}
}

func TestSecretThatOnedCannotStoreIsNotSent(t *testing.T) {
	t.Parallel()
	c := simulated(t, simulator.Options{})
	c.env["BAD"], c.env["DOLLAR"] = "canary ]]> $(", "canary$word"
	for _, document := range []string{
		doc("Cluster", "test", "attributes: {KEY: {env: BAD}}"),
		doc("VirtualMachine", "test", "cpu: 1, memory: 64MiB, context: {KEY: {env: BAD}}"),
		doc("VirtualMachine", "test", "cpu: 1, memory: 64MiB, context: {PASSWORD: {env: DOLLAR}}"),
		doc("User", "test", "password: {env: BAD}"),
	} {
		_, err := c.Apply(c.Load(inventory(document)), engine.Options{})
		if err == nil || strings.Contains(err.Error(), "canary") || len(c.server.Writes()) > 0 {
			t.Errorf("%s\ngot the error %v after the writes %v", document, err, c.server.Writes())
		}
	}
}

// makeEstate makes one of everything through the API alone, as the web interface and scripts would have.
func (c *cloud) makeEstate() (user objectID) {
	clusterID := c.make("cluster", "test-estate")
	hostID := c.make("host", "test-estate", "dummy", "dummy", clusterID)
	system := c.make("datastore", `NAME="test-estate-system" TYPE=SYSTEM_DS TM_MAD=dummy`, clusterID)
	store := c.make("datastore", `NAME="test-estate" DS_MAD=dummy TM_MAD=dummy RESTIC_PASSWORD="canary-restic" CEPH_USER=libvirt`, clusterID)
	groupID := c.make("group", "test-estate")
	user = c.make("user", "test-estate", "canary-password", "core", []int{1})
	c.call("user.addgroup", user, groupID)
	c.call("group.addadmin", groupID, user)
	c.call("user.update", user, `SSH_PRIVATE_KEY="canary-key" API_TOKEN="canary-token" TOKEN="canary-bare" FIREEDGE=[LANG="en"]`, mergeMode)
	c.call("user.quota", user, `VM=[VMS=3,MEMORY=-2,CPU=1.5] DATASTORE=[ID=`+string(store)+`,IMAGES=2,SIZE=-1]`)
	c.call("host.update", hostID, `EC2_SECRET="canary-host" RACK="a 1"`, mergeMode)
	c.call("host.rename", hostID, "test estate") // a name that allocate would refuse
	vdcID := c.make("vdc", `NAME="test-estate"`)
	c.call("vdc.addgroup", vdcID, groupID)
	c.call("vdc.addcluster", vdcID, objectID(c.admin.zone.id), clusterID)
	c.call("vdc.addhost", vdcID, objectID(c.admin.zone.id), -10)

	firewall := c.make("secgroup", `NAME="test-estate" RULE=[PROTOCOL=TCP,RULE_TYPE=INBOUND,RANGE="22"] RULE=[PROTOCOL=udp,RULE_TYPE=inbound,NETWORK_ID=9999]
		RULE=[PROTOCOL=TCP,RULE_TYPE=INBOUND,RANGE="22"]`)
	network := c.make("vn", `NAME="test-estate" VN_MAD=dummy BRIDGE=br0 SECURITY_GROUPS="`+string(firewall)+`,9999"
		AR=[TYPE=IP4,IP=192.0.2.10,SIZE=9,DNS=192.0.2.2] AR=[TYPE=ETHER,SIZE=4] AR=[TYPE=IP6,SIZE=4,GLOBAL_PREFIX="2001:db8::"]`, clusterID)
	c.make("image", `NAME="test-estate" TYPE=DATABLOCK SIZE=8`, store, true)
	source := c.make("template", `NAME="test-estate" CPU=0.5 MEMORY=64 DISK=[IMAGE="test-estate",IMAGE_UNAME=oneadmin] DISK=[TYPE=swap,SIZE=4]
		NIC=[NETWORK_ID=`+string(network)+`] NIC=[NETWORK="test-estate"] GRAPHICS=[TYPE=VNC,PASSWD="canary-v"] EXTRA=[N=1] EXTRA=[N=2] SCRIPT="echo $(date)"
		CONTEXT=[NETWORK=YES,PASSWORD="canary-context",HOST="$NAME",RUN="$SCRIPT",PRICE="5 \$"] USER_INPUTS=[SIZE="O|number|How big?"]`)
	c.call("template.chown", source, user, groupID)
	c.make("template", `NAME="test-estate" CPU=1`)
	c.make("vmgroup", `NAME="test-estate" ROLE=[NAME=a,POLICY=anti_affined] ROLE=[NAME=b] ANTI_AFFINED="a, b"`)
	router := c.make("vrouter", `NAME="test-estate" KEEPALIVED_PASSWORD="canary-vrrp" NIC=[NETWORK="test-estate",FLOATING_IP=yes] NIC=[NETWORK="test-estate"]`)
	c.call("vrouter.instantiate", router, 1, c.make("template", `NAME="test-appliance" VROUTER=YES CPU=1 MEMORY=64`), "", true, "")
	c.letCreateVMs(groupID)
	for _, place := range []bool{true, false} { // two of one name
		vm := c.call("template.instantiate", source, "test-estate", true, "", false)
		c.removeLater(c.handle("vm", vm))
		if place {
			c.call("vm.deploy", vm, hostID, false, system, "")
			if err := c.handle("vm", vm).reach(c.t.Context(), running); err != nil {
				c.t.Fatal(err)
			}
		}
	}
	return user
}

func TestEstateExportsAndPlansEmpty(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		c.makeEstate()
		for _, options := range []engine.ExportOptions{{}, {Ownership: spec.Exclusive}} {
			text := c.Export(engine.Query{}, options)
			if p := c.MustPlanEmpty(c.Load(text), engine.Options{}); len(p.Warnings) > 0 {
				t.Errorf("the export warns: %v\n%s", p.Warnings, text)
			}
			for _, k := range kinds() {
				if !strings.Contains(text, "kind: "+k.Name+"\n") {
					t.Errorf("the export has no %s", k.Name)
				}
			}
			for _, injected := range []string{"ALLOW_ORPHANS", "BRIDGE_TYPE", "HYPERVISOR", "ETH0_", "UUID", "DEV_PREFIX", "NEXT_INDEX"} {
				if strings.Contains(text, injected) {
					t.Errorf("the export has %s, which oned wrote for itself", injected)
				}
			}
		}
	})
}

func TestSecretsAreNeverShown(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		id := c.makeEstate()
		token := string(newCloud(t, c.env["ONE_XMLRPC"], authFile(t, "test-estate:canary-password")).call("user.login", "test-estate", "", 3600, -1))
		account := c.info("user", id)
		secrets := []string{"canary", token, account.get("PASSWORD"), account.get("TEMPLATE/TOKEN_PASSWORD"), account.get("TEMPLATE/SSH_PRIVATE_KEY")}

		cli := clitest.New(t, c.env)
		exported := cli.File(cli.Must("export", "--backend", "opennebula"))
		changed := cli.File(doc("User", "test-estate", "password: {env: SECOND_SECRET}, attributes: {API_TOKEN: {env: FIRST_SECRET}}", "ownership: {attributes: exclusive}"))
		for _, args := range [][]string{
			{"export", "--backend", "opennebula"},
			{"get", "users", "--backend", "opennebula", "-o", "json"},
			{"apply", "--yes", "-f", exported},
			{"plan", "-f", changed},
			{"plan", "-f", changed, "-o", "json"},
			{"apply", "--yes", "-f", changed},
		} {
			result := cli.Run(append(args, "--verbose")...)
			if result.Status != 0 || !strings.Contains(result.Stderr, "one.userpool.info") {
				t.Fatalf("%q: status %d\n%s", args, result.Status, result.Stderr)
			}
			for _, secret := range secrets {
				if strings.Contains(result.Stdout+result.Stderr, secret) {
					t.Errorf("%q shows %q", args, secret)
				}
			}
		}
		c.expect("user", id, "TEMPLATE/TOKEN_PASSWORD", account.get("TEMPLATE/TOKEN_PASSWORD"))
		if _, err := connect(nil, spec.Values{"url": c.env["ONE_XMLRPC"], "username": "test-estate", "password": "canary-second"}); err != nil {
			t.Errorf("the new password does not work: %v", err)
		}
	})
}
