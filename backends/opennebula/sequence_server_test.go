package opennebula

import (
	"cmp"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/invctl/invctl/backends/internal/sequence"
	"github.com/invctl/invctl/backends/opennebula/internal/simulator"
)

const sequencePassword = "canary-password"

// sequenceServer arranges and reads the simulator with none of the backend's code.
type sequenceServer struct {
	*simulator.Server
	auth string
	// parsed holds the answers by their text. Most are the same at each look, and parsing is most of a look's work.
	parsed *sync.Map
}

func startSequenceServer(dice sequence.Dice, auth string) sequenceServer {
	server, err := simulator.Start(simulator.Options{Version610: dice.Chance(30), Scheduler: true, Monitor: true, Lag: dice.IntN(3)})
	if err != nil {
		panic(err)
	}
	s := sequenceServer{server, auth, &sync.Map{}}
	s.must("host.allocate", "kvm-a", "dummy", "dummy", -1)
	s.must("host.allocate", "kvm-b", "kvm", "kvm", -1)
	s.must("cluster.allocate", "theirs")
	s.must("group.allocate", "staff")
	store := s.must("datastore.allocate", "NAME=images DS_MAD=dummy TM_MAD=dummy", -1)
	image := s.must("image.allocate", "NAME=linux TYPE=DATABLOCK SIZE=64", store, true)
	network := s.must("vn.allocate", "NAME=lan VN_MAD=dummy BRIDGE=br0 AR=[TYPE=IP4,IP=192.0.2.1,SIZE=200]", -1)
	hardware := fmt.Sprintf("CPU=0.1 MEMORY=64 CONTEXT=[NETWORK=YES] DISK=[IMAGE_ID=%d] NIC=[NETWORK_ID=%d]", image, network)
	s.must("template.allocate", "NAME=base "+hardware)
	s.must("template.allocate", fmt.Sprintf("NAME=appliance VROUTER=YES CPU=0.1 MEMORY=64 DISK=[IMAGE_ID=%d]", image))
	s.must("vn.allocate", "NAME=campus VN_MAD=dummy BRIDGE=br1 AR=[TYPE=IP4,IP=10.0.0.0,SIZE=65536]", -1)
	s.must("vmgroup.allocate", "NAME=shared ROLE=[NAME=web] ROLE=[NAME=db]")
	s.must("vm.allocate", `NAME=stranger INVCTL="invctl:1:other:VirtualMachine:stranger:::0" `+hardware, false)
	return s
}

func (s sequenceServer) must(method string, params ...any) any {
	result, err := s.Call("one."+method, params...)
	if err != nil {
		panic(fmt.Errorf("one.%s: %w", method, err))
	}
	return result
}

func (s sequenceServer) Env() map[string]string {
	return map[string]string{"ONE_XMLRPC": s.URL, "ONE_AUTH": s.auth, "PASSWORD": sequencePassword}
}

func (s sequenceServer) listing(method string, params ...any) (root xmlElement) {
	text := s.must(method, params...).(string)
	if known, ok := s.parsed.Load(text); ok {
		return known.(xmlElement)
	}
	if err := xml.Unmarshal([]byte(text), &root); err != nil {
		panic(err)
	}
	s.parsed.Store(text, root)
	return root
}

func (e xmlElement) text(path string) string {
	return strings.Join(e.at(strings.Split(path, "/")), ",")
}

func (e xmlElement) each(path string) (found []xmlElement) {
	name, rest, goesOn := strings.Cut(path, "/")
	for _, child := range e.Children {
		if child.XMLName.Local == name && goesOn {
			found = append(found, child.each(rest)...)
		} else if child.XMLName.Local == name {
			found = append(found, child)
		}
	}
	return found
}

func (s sequenceServer) Running() map[string][]string {
	const active = 3
	vms := map[string][]string{}
	s.Settle()
	for _, vm := range s.listing("vmpool.infoextended", -2, -1, -1, active).Children {
		if vm.text("LCM_STATE") != "3" {
			continue
		}
		addresses := []string{}
		for _, nic := range slices.Concat(vm.each("TEMPLATE/NIC"), vm.each("TEMPLATE/NIC_ALIAS")) {
			addresses = append(addresses, nic.text("IP")+" on network "+nic.text("NETWORK_ID"))
		}
		vms[vm.text("ID")] = addresses
	}
	return vms
}

func (s sequenceServer) Objects() (objects []*sequence.Object) {
	s.Settle()
	for kind, api := range apiOfKind {
		var listing xmlElement
		switch api {
		case "vm":
			listing = s.listing("vmpool.infoextended", -2, -1, -1, -1)
		case "acl":
			objects = append(objects, observeRules(s.listing("acl.info"))...)
			continue
		case "vn", "secgroup", "image", "template", "vmgroup", "vrouter":
			listing = s.listing(api+"pool.info", -2, -1, -1)
		default:
			listing = s.listing(api + "pool.info")
		}
		for _, e := range listing.Children {
			if e.text("NAME") == "" {
				continue // quotas
			}
			if e.text("TEMPLATE/VROUTER_ID") != "" {
				s.observeRouterVM(e)
				continue
			}
			if id, _ := strconv.Atoi(e.text("ID")); api == "vn" || e.text("SCHED_ACTIONS/ID") != "" || api == "user" || api == "group" {
				e = s.listing(api+".info", id) // the listing leaves some of these out
			}
			if objects = append(objects, observe(kind, e)); api == "vrouter" {
				s.observeRouter(objects[len(objects)-1], e)
			}
		}
	}
	return objects
}

// observeRouterVM lets no VM outlive its router.
func (s sequenceServer) observeRouterVM(vm xmlElement) {
	id, _ := strconv.Atoi(vm.text("TEMPLATE/VROUTER_ID"))
	s.must("vrouter.info", id)
}

// observeRouter counts only the VMs that run, and have the router's networks and no others.
func (s sequenceServer) observeRouter(o *sequence.Object, e xmlElement) {
	o.Set("template", sequence.Ref("Template", e.text("TEMPLATE/TEMPLATE_ID")))
	for _, nic := range e.each("TEMPLATE/NIC") {
		at := "nics[" + nic.text("NAME") + "]."
		o.Set(at+"network", sequence.Ref("VirtualNetwork", nic.text("NETWORK_ID")))
		o.Set(at+"ip", nic.text("VROUTER_IP"))
		o.Set(at+"floating", nic.text("FLOATING_IP") == "YES")
	}
	sound := 0
	for _, listed := range e.each("VMS/ID") {
		id, _ := strconv.Atoi(listed.Text)
		vm := s.listing("vm.info", id)
		if vm.text("LCM_STATE") == "3" && vm.text("TEMPLATE/NIC/NETWORK_ID") == e.text("TEMPLATE/NIC/NETWORK_ID") {
			sound++
		}
	}
	o.Set("instances", sound)
}

var recipeRule = regexp.MustCompile(`^([#@])(\d+) (IMAGE|TEMPLATE)/\* CREATE #0$`)

// observeRules leaves out those that oned keeps for VDCs.
func observeRules(listing xmlElement) (rules []*sequence.Object) {
	for _, e := range listing.Children {
		if words := recipeRule.FindStringSubmatch(e.text("STRING")); words != nil {
			o := sequence.NewObject("ACL", e.text("ID"), "")
			o.Set("subject", sequence.Ref(map[string]string{"#": "User", "@": "Group"}[words[1]], words[2]))
			o.Set("resources", strings.ToLower(words[3]))
			o.Set("rights", "create")
			rules = append(rules, o)
		}
	}
	return rules
}

// observedTexts gives the place of each plain field that recipes state, or that a write could disturb.
var observedTexts = map[string]map[string]string{
	"Cluster":        {"reservedCpu": "TEMPLATE/RESERVED_CPU", "reservedMemory": "TEMPLATE/RESERVED_MEM"},
	"Host":           {"reservedCpu": "TEMPLATE/RESERVED_CPU", "driver": "VM_MAD", "monitorDriver": "IM_MAD"},
	"Datastore":      {"driver": "DS_MAD", "transferDriver": "TM_MAD", "diskType": "DISK_TYPE"},
	"VirtualNetwork": {"driver": "VN_MAD", "bridge": "BRIDGE", "physicalDevice": "PHYDEV", "vlanId": "VLAN_ID", "gateway": "TEMPLATE/GATEWAY"},
	"Image":          {"devicePrefix": "TEMPLATE/DEV_PREFIX", "type": "TYPE"},
	"Template":       {"cpu": "TEMPLATE/CPU", "vcpus": "TEMPLATE/VCPU"},
	"VirtualMachine": {"cpu": "TEMPLATE/CPU"},
	"User":           {"authDriver": "AUTH_DRIVER", "enabled": "ENABLED"},
}

// observedLinks gives the field, the other kind and the place of each membership.
var observedLinks = map[string][][3]string{
	"Host":           {{"cluster", "Cluster", "CLUSTER_ID"}},
	"Datastore":      {{"clusters", "Cluster", "CLUSTERS/ID"}},
	"VirtualNetwork": {{"clusters", "Cluster", "CLUSTERS/ID"}, {"securityGroups", "SecurityGroup", "TEMPLATE/SECURITY_GROUPS"}},
	"User":           {{"groups", "Group", "GROUPS/ID"}},
	"VDC": {
		{"groups", "Group", "GROUPS/ID"}, {"clusters", "Cluster", "CLUSTERS/CLUSTER/CLUSTER_ID"}, {"hosts", "Host", "HOSTS/HOST/HOST_ID"},
		{"datastores", "Datastore", "DATASTORES/DATASTORE/DATASTORE_ID"}, {"networks", "VirtualNetwork", "VNETS/VNET/VNET_ID"},
	},
}

func observe(kind string, e xmlElement) *sequence.Object {
	o := sequence.NewObject(kind, e.text("ID"), e.text("NAME"))
	attributes := "TEMPLATE/"
	if kind == "VirtualMachine" {
		attributes = "USER_TEMPLATE/"
	}
	o.Marker = e.text(attributes + "INVCTL")
	o.Set("description", e.text(attributes+"DESCRIPTION"))
	for _, key := range []string{"NOTE", "COLOUR", "PAIR/A", "PAIR/B", "BY_HAND"} {
		o.Set("attributes["+key+"]", e.text(attributes+key))
	}
	for i, route := range e.each(attributes + "ROUTE") {
		o.Set(fmt.Sprintf("vectors[ROUTE/%d/NET]", i+1), route.text("NET"))
		o.Set(fmt.Sprintf("vectors[ROUTE/%d/VIA]", i+1), route.text("VIA"))
	}
	o.Set("owner", sequence.Ref("User", e.text("UID")))
	o.Set("group", sequence.Ref("Group", e.text("GID")))
	o.Set("lock", e.text("LOCK/LOCKED"))
	for _, bits := range e.each("PERMISSIONS") {
		digit := func(who string) int64 {
			n, _ := strconv.ParseInt(bits.text(who+"_U")+bits.text(who+"_M")+bits.text(who+"_A"), 2, 8)
			return n
		}
		o.Set("permissions", fmt.Sprintf("%d%d%d", digit("OWNER"), digit("GROUP"), digit("OTHER")))
	}
	for field, path := range observedTexts[kind] {
		o.Set(field, e.text(path))
	}
	for _, link := range observedLinks[kind] {
		for id := range strings.FieldsFuncSeq(e.text(link[2]), func(r rune) bool { return r == ',' }) {
			o.Add(link[0], sequence.Ref(link[1], id))
		}
	}
	observeKind(o, e)
	return o
}

func observeKind(o *sequence.Object, e xmlElement) {
	switch o.Kind {
	case "Host":
		o.Set("status", cmp.Or(map[string]string{"4": "disabled", "8": "offline"}[e.text("STATE")], "enabled"))
	case "Datastore":
		o.Set("type", map[string]string{"0": "image", "1": "system", "2": "file"}[e.text("TYPE")])
		o.Set("enabled", e.text("STATE") == "0")
	case "VirtualNetwork":
		for _, r := range e.each("AR_POOL/AR") {
			o.Set("addressRanges["+r.text("IP")+"].size", r.text("SIZE"))
			for _, lease := range r.each("LEASES/LEASE") {
				if lease.text("VM") == "-1" {
					o.Add("heldAddresses", lease.text("IP"))
				}
			}
		}
		o.Set("reservedFrom", sequence.Ref("VirtualNetwork", e.text("PARENT_NETWORK_ID")))
	case "SecurityGroup":
		for _, rule := range e.each("TEMPLATE/RULE") {
			at := "rules[" + cmp.Or(rule.text("RANGE"), rule.text("RULE_TYPE")) + "]."
			o.Set(at+"direction", strings.ToLower(rule.text("RULE_TYPE")))
			o.Set(at+"protocol", o.Get(at+"protocol")+strings.ToLower(rule.text("PROTOCOL"))) // a double shows
			o.Set(at+"network", sequence.Ref("VirtualNetwork", rule.text("NETWORK_ID")))
		}
	case "VMGroup":
		for _, role := range e.each("ROLES/ROLE") {
			o.Set("roles["+role.text("NAME")+"].policy", strings.ToLower(strings.ReplaceAll(role.text("POLICY"), "_", "-")))
		}
	case "Image":
		o.Set("datastore", sequence.Ref("Datastore", e.text("DATASTORE_ID")))
		o.Set("size", mebibytesAt(e, "SIZE"))
		o.Set("persistent", e.text("PERSISTENT") == "1")
	case "Template":
		observeHardware(o, e, func(_ xmlElement, i int, _ string) string { return strconv.Itoa(i) })
	case "VirtualMachine":
		observeVM(o, e)
	case "User", "Group":
		observeAccount(o, e)
	}
}

func mebibytesAt(e xmlElement, path string) string {
	if e.text(path) == "" {
		return ""
	}
	return sequence.MiB(e.text(path))
}

func observeVM(o *sequence.Object, e xmlElement) {
	state := e.text("STATE") + "/" + e.text("LCM_STATE")
	o.Set("powerState", cmp.Or(map[string]string{
		"1/0": "pending", "2/0": "hold", "3/3": "running", "4/0": "stopped", "5/0": "suspended", "8/0": "poweroff", "9/0": "undeployed",
	}[state], state))
	o.Set("vcpus", cmp.Or(e.text("TEMPLATE/VCPU"), "1"))
	o.Set("template", sequence.Ref("Template", e.text("TEMPLATE/TEMPLATE_ID")))
	o.Set("host", sequence.Ref("Host", e.text("HISTORY_RECORDS/HISTORY/HID")))
	o.Set("maxMemory", mebibytesAt(e, "TEMPLATE/MEMORY_MAX"))
	o.Set("vmGroup.group", sequence.Ref("VMGroup", e.text("TEMPLATE/VMGROUP/VMGROUP_ID")))
	o.Set("vmGroup.role", e.text("TEMPLATE/VMGROUP/ROLE"))
	o.Set("backup.keepLast", cmp.Or(e.text("BACKUPS/BACKUP_CONFIG/KEEP_LAST"), "0"))
	o.Set("backup.freeze", cmp.Or(strings.ToLower(e.text("BACKUPS/BACKUP_CONFIG/FS_FREEZE")), "none"))
	for _, key := range []string{"sockets", "cores", "threads"} {
		o.Set("topology."+key, e.text("TEMPLATE/TOPOLOGY/"+strings.ToUpper(key)))
	}
	for _, alias := range e.each("TEMPLATE/NIC_ALIAS") {
		at := "aliases[" + alias.text("NAME") + "]."
		o.Set(at+"nic", alias.text("PARENT"))
		o.Set(at+"network", sequence.Ref("VirtualNetwork", alias.text("NETWORK_ID")))
		o.Set(at+"ip", alias.text("IP"))
	}
	for _, device := range e.each("TEMPLATE/PCI") {
		at := "pciDevices[" + device.text("NAME") + "].vendor"
		o.Set(at, o.Get(at)+device.text("VENDOR")) // a double shows
	}
	for _, action := range e.each("TEMPLATE/SCHED_ACTION") {
		at := "scheduledActions[" + action.text("ACTION") + "].everyHours"
		o.Set(at, o.Get(at)+action.text("DAYS"))
	}
	observeHardware(o, e, func(device xmlElement, _ int, unnamed string) string {
		return cmp.Or(strings.TrimPrefix(device.text("NAME"), "_"), unnamed+device.text(device.XMLName.Local+"_ID"))
	})
}

func observeHardware(o *sequence.Object, e xmlElement, key func(device xmlElement, index int, unnamed string) string) {
	o.Set("memory", mebibytesAt(e, "TEMPLATE/MEMORY"))
	for _, name := range []string{"NETWORK", "TOKEN", "REPORT_READY", "A", "B"} {
		o.Set("context["+name+"]", e.text("TEMPLATE/CONTEXT/"+name))
	}
	for i, disk := range e.each("TEMPLATE/DISK") {
		at := "disks[" + key(disk, i, "disk") + "]."
		o.Set(at+"id", o.Get(at+"id")+disk.text("DISK_ID"))
		o.Set(at+"image", sequence.Ref("Image", disk.text("IMAGE_ID")))
		o.Set(at+"size", mebibytesAt(disk, "SIZE"))
	}
	for i, nic := range e.each("TEMPLATE/NIC") {
		at := "nics[" + key(nic, i, "NIC") + "]."
		o.Set(at+"network", sequence.Ref("VirtualNetwork", nic.text("NETWORK_ID")))
		o.Set(at+"ip", nic.text("IP"))
		o.Set(at+"model", nic.text("MODEL"))
		o.Set(at+"securityGroups", sequence.Ref("SecurityGroup", nic.text("SECURITY_GROUPS")))
	}
}

func observeAccount(o *sequence.Object, e xmlElement) {
	if e.text("PASSWORD") == fmt.Sprintf("%x", sha256.Sum256([]byte(sequencePassword))) {
		o.Set("password", "{env: PASSWORD}")
	}
	limit := func(at, value string) {
		if !strings.HasPrefix(value, "-1") { // the installation's default
			o.Set(at, value)
		}
	}
	limit("quotas.vms", e.text("VM_QUOTA/VM/VMS"))
	limit("quotas.memory", mebibytesAt(e, "VM_QUOTA/VM/MEMORY"))
	for _, quota := range e.each("NETWORK_QUOTA/NETWORK") {
		limit("networkQuotas["+sequence.Ref("VirtualNetwork", quota.text("ID"))+"].leases", quota.text("LEASES"))
	}
	for _, quota := range e.each("DATASTORE_QUOTA/DATASTORE") {
		limit("datastoreQuotas["+sequence.Ref("Datastore", quota.text("ID"))+"].images", quota.text("IMAGES"))
	}
}

func (s sequenceServer) Meddle(dice sequence.Dice, o *sequence.Object) (what string, undo func()) {
	const merge, manage = 1, 2
	id, _ := strconv.Atoi(o.ID)
	api := apiOfKind[o.Kind]
	calls := [][]any{{api + ".update", id, dice.Choose("DESCRIPTION=meddled|NOTE=meddled|BY_HAND=yes|PAIR=[B=meddled]"), merge}}
	if slices.Contains([]string{"vm", "vn", "image", "template", "vrouter"}, api) {
		calls = append(calls, []any{api + ".lock", id, manage}, []any{api + ".rename", id, "meddled-" + o.ID})
	}
	if slices.Contains([]string{"vm", "vn", "image", "template"}, api) {
		calls = append(calls, []any{api + ".chmod", id, 1, 1, 1, 1, 0, 0, -1, -1, -1})
	}
	if api == "vrouter" {
		calls = append(calls, []any{"vrouter.instantiate", id, 1, -1, "by-hand", false, ""})
	}
	if api == "vm" {
		power := []any{"vm.action", dice.Choose("poweroff|poweroff|suspend|undeploy"), id}
		if o.Get("powerState") != "running" {
			power[1] = "resume"
		}
		calls = append(calls, power, power, power,
			[]any{"vm.attach", id, "DISK=[TYPE=fs,FORMAT=raw,SIZE=8]"}, []any{"vm.attachnic", id, "NIC=[NETWORK_ID=0]"},
			[]any{"vm.detachnic", id, 0}, []any{"vm.resize", id, "MEMORY=96"})
	}
	call := calls[dice.IntN(len(calls))]
	if _, err := s.Call("one."+call[0].(string), call[1:]...); err != nil {
		return "", nil // the object's state does not allow it
	}
	if call[0] == api+".lock" {
		undo = func() { _, _ = s.Call("one."+api+".unlock", id) } // it may have been deleted
	}
	return fmt.Sprintf("%v", call), undo
}
