package simulator

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// resolve finds what a DISK or NIC refers to: by KEY_ID, or by KEY among the objects of one owner, who is by default the VM's.
func resolve[T entity](p *pool[T], device vector, key string, owner int) (item T, err error) {
	word, section := strings.ToLower(key), choose(key == "IMAGE", "DISK", "NIC")
	if id := device[key+"_ID"]; id != "" {
		item, found := p.items[number(id)]
		return item, choose(found, nil, invalid("%s%s with ID: %s does not exist", key[:1], word[1:], id))
	}
	if uid := device[key+"_UID"]; uid != "" {
		owner = number(uid)
	} else if name := device[key+"_UNAME"]; name != "" {
		u, found := p.inv.users.named(name, 0)
		if !found {
			return item, invalid("User set in %s_UNAME does not exist", key)
		}
		owner = u.id
	}
	item, found := p.named(device[key], owner)
	if !found {
		err = invalid("User %d does not own %s %s with name: %s . Set %s_UNAME or %[5]s_UID of owner in %s.",
			owner, choose(key == "IMAGE", "an", "a"), word, device[key], key, section)
	}
	return item, err
}

func (inv *inventory) findImage(disk vector, owner int) (*image, error) {
	return resolve(inv.images, disk, "IMAGE", owner)
}

// nextDeviceID is the highest present plus one, so IDs are reused after a detach.
func nextDeviceID(devices []vector, idKey string) string {
	next := 0
	for _, device := range devices {
		next = max(next, number(device[idKey])+1)
	}
	return strconv.Itoa(next)
}

const cdromPrefix = "hd"

// drives are the disks and the context CD, which share IDs and targets.
func (v *vm) drives() []vector {
	return append(v.hardware.vectors("DISK"), v.hardware.vectors("CONTEXT")...)
}

func freeTarget(drives []vector, prefix string) string {
	for letter := 'a'; ; letter++ {
		target := prefix + string(letter)
		if !slices.ContainsFunc(drives, func(drive vector) bool { return drive["TARGET"] == target }) {
			return target
		}
	}
}

func isVolatile(disk vector) bool { return disk["IMAGE"] == "" && disk["IMAGE_ID"] == "" }

func (inv *inventory) addDisk(c *call, v *vm, disk vector) error {
	disk["DISK_ID"] = nextDeviceID(v.drives(), "DISK_ID")
	if err := choose(isVolatile(disk), prepareVolatile, inv.acquireImage)(c, v, disk); err != nil {
		return choose(isForbidden(err), err, invalid("DISK %s: %s", disk["DISK_ID"], err))
	}
	disk["TARGET"] = cmp.Or(disk["TARGET"], freeTarget(v.drives(), cmp.Or(disk["DEV_PREFIX"], cdromPrefix)))
	v.hardware.add("DISK", disk)
	return nil
}

func prepareVolatile(_ *call, _ *vm, disk vector) error {
	if role := strings.ToUpper(disk["TYPE"]); role != "FS" && role != "SWAP" || number(disk["SIZE"]) <= 0 {
		return invalid("A disk needs an image, or a SIZE and a TYPE of fs or swap.")
	}
	disk["DEV_PREFIX"] = cmp.Or(disk["DEV_PREFIX"], devicePrefix)
	return nil
}

func (inv *inventory) acquireImage(c *call, v *vm, disk vector) error {
	img, err := inv.findImage(disk, v.uid)
	if err != nil {
		return err
	}
	if err := inv.images.authorize(c.user, &img.object, use); err != nil {
		return err
	}
	if disk["SIZE"] != "" && (number(disk["SIZE"]) < img.size || img.persistent && number(disk["SIZE"]) != img.size) {
		return invalid("SIZE cannot be less than the image's, nor differ from that of a persistent image.")
	}
	if err := img.acquire(v.id); err != nil {
		return err
	}
	img.describe(disk)
	return nil
}

// describeVolatile fills in a disk without an image, which lives in the VM's system datastore.
func (ds *datastore) describeVolatile(disk vector) {
	if !isVolatile(disk) {
		return
	}
	format := cmp.Or(disk["FORMAT"], "raw")
	disk.inherit(ds.tpl.get, "ALLOW_ORPHANS", "PERSISTENT_SNAPSHOTS")
	maps.Copy(disk, vector{
		"DATASTORE": ds.name, "DATASTORE_ID": strconv.Itoa(ds.id), "CLUSTER_ID": ds.clusters.String(), "TM_MAD": ds.tmDriver,
		"DISK_TYPE": diskTypes[ds.diskType], "FORMAT": format, "DRIVER": format,
	})
}

// inheritedByNICs are the attributes that a NIC takes from its range or network.
var inheritedByNICs = []string{"GATEWAY", "DNS", "MTU", "METRIC", "METHOD", "FILTER", "FILTER_IP_SPOOFING", "FILTER_MAC_SPOOFING"}

// attribute looks in a range, which may be nil, and then in the network.
func (n *network) attribute(r *addressRange, key string) string {
	if r != nil && r.fields[key] != "" {
		return r.fields[key]
	}
	return n.tpl.get(key)
}

// ownNICName matches the names that oned keeps for itself to give.
var ownNICName = regexp.MustCompile(`^NIC\d+(_ALIAS\d+)?$`)

// interfaces are the NICs and their aliases, which share IDs.
func (v *vm) interfaces() []vector {
	return append(v.hardware.vectors("NIC"), v.hardware.vectors("NIC_ALIAS")...)
}

func (inv *inventory) addAlias(c *call, v *vm, alias vector) error {
	nics := v.hardware.vectors("NIC")
	at := slices.IndexFunc(nics, func(nic vector) bool { return nic["NAME"] == alias["PARENT"] })
	if at < 0 {
		return invalid("NIC named %s not found for alias", alias["PARENT"])
	}
	parent := nics[at]
	siblings := parseIDs(parent["ALIAS_IDS"])
	alias["NIC_ID"], alias["PARENT_ID"] = nextDeviceID(v.interfaces(), "NIC_ID"), parent["NIC_ID"]
	if ownNICName.MatchString(alias["NAME"]) {
		alias["NAME"] = "_" + alias["NAME"]
	}
	alias["NAME"] = cmp.Or(alias["NAME"], fmt.Sprintf("NIC%s_ALIAS%s", parent["NIC_ID"], alias["NIC_ID"]))
	alias["ALIAS_ID"] = strconv.Itoa(len(siblings))
	if err := inv.connect(c, v, alias); err != nil {
		return err
	}
	siblings[number(alias["NIC_ID"])] = true
	parent["ALIAS_IDS"] = siblings.String()
	v.hardware.add("NIC_ALIAS", alias)
	return nil
}

func (inv *inventory) addNIC(c *call, v *vm, nic vector) error {
	id := nextDeviceID(v.interfaces(), "NIC_ID")
	if ownNICName.MatchString(nic["NAME"]) {
		nic["NAME"] = "_" + nic["NAME"]
	}
	nic["NIC_ID"], nic["NAME"] = id, cmp.Or(nic["NAME"], "NIC"+id)
	if nic["NETWORK"] != "" || nic["NETWORK_ID"] != "" {
		if err := inv.connect(c, v, nic); err != nil {
			return err
		}
	}
	v.hardware.add("NIC", nic)
	inv.applySecgroups(v)
	return nil
}

func (inv *inventory) connect(c *call, v *vm, nic vector) error {
	n, err := resolve(inv.networks, nic, "NETWORK", v.uid)
	if err != nil {
		return err
	}
	if err := inv.networks.authorize(c.user, &n.object, use); err != nil {
		return err
	}
	var r *addressRange
	if isYes(nic["FLOATING_IP"]) && isYes(nic["FLOATING_ONLY"]) {
		r, _ = n.findRange(number(nic["AR_ID"]))
		hex := randomHex()
		nic["MAC"] = strings.Join([]string{"02:00", hex[:2], hex[2:4], hex[4:6], hex[6:8]}, ":")
	} else if r, err = inv.lease(n, nic, lease{"VM", v.id}); err != nil {
		return err
	}
	nic.inherit(func(key string) string { return cmp.Or(nic[key], n.attribute(r, key)) }, inheritedByNICs...)
	link := vector{
		"NETWORK": n.name, "NETWORK_ID": strconv.Itoa(n.id), "AR_ID": strconv.Itoa(r.id), "CLUSTER_ID": n.clusters.String(),
		"BRIDGE": n.bridge, "BRIDGE_TYPE": n.bridgeType, "VN_MAD": n.driver, "PHYDEV": n.device, "VLAN_ID": n.vlan.id,
		"TARGET":          fmt.Sprintf("one-%d-%s", v.id, nic["NIC_ID"]),
		"SECURITY_GROUPS": parseIDs(nic["SECURITY_GROUPS"] + "," + r.fields["SECURITY_GROUPS"] + "," + n.tpl.get("SECURITY_GROUPS")).String(),
	}
	nic.inherit(link.get, slices.Collect(maps.Keys(link))...)
	return nil
}

// lease gives a NIC the addresses that it asks for, or any.
func (inv *inventory) lease(n *network, nic vector, holder lease) (r *addressRange, err error) {
	var offset int
	switch asked := slices.DeleteFunc([]string{nic["IP"], nic["IP6"], nic["MAC"]}, func(text string) bool { return text == "" }); {
	case n.state != networkReady, len(asked) > 1:
	case len(asked) == 1:
		r, offset = n.leaseAddress(nic, holder)
	default:
		r, offset = n.leaseAny(holder, !inv.Version610)
	}
	if r == nil {
		return nil, invalid("Cannot get IP/MAC lease from virtual network %d.", n.id)
	}
	maps.Copy(nic, r.addresses(offset))
	return r, nil
}

// applySecgroups joins a VM to the groups that its NICs name, and copies their rules into it.
func (inv *inventory) applySecgroups(v *vm) {
	inv.leaveSecgroups(v)
	v.secgroups = parseIDs(strings.Join(v.hardware.texts("NIC/SECURITY_GROUPS"), ","))
	var order []int // a group that the VM has already keeps its place
	for _, id := range v.hardware.texts("SECURITY_GROUP_RULE/SECURITY_GROUP_ID") {
		order = append(order, number(id))
	}
	order = append(order, v.secgroups.sorted()...)
	v.hardware.drop("SECURITY_GROUP_RULE")
	for _, id := range slices.SortedFunc(maps.Keys(v.secgroups), func(a, b int) int { return slices.Index(order, a) - slices.Index(order, b) }) {
		g, found := inv.secgroups.items[id]
		if !found {
			continue
		}
		g.vms[v.id] = true
		for _, rule := range g.tpl.clone().vectors("RULE") {
			rule["SECURITY_GROUP_ID"], rule["SECURITY_GROUP_NAME"] = strconv.Itoa(id), g.name
			v.hardware.add("SECURITY_GROUP_RULE", rule)
		}
	}
}

func (inv *inventory) leaveSecgroups(v *vm) {
	for id := range v.secgroups {
		if g, found := inv.secgroups.items[id]; found {
			delete(g.vms, v.id)
		}
	}
}

func (inv *inventory) releaseDevice(v *vm, device vector) {
	if img, found := inv.images.items[number(device["IMAGE_ID"])]; found && device["IMAGE_ID"] != "" {
		img.release(v.id)
	}
	if n := inv.networkOf(device); n != nil {
		n.endLease(device, lease{"VM", v.id})
	}
}

func (inv *inventory) networkOf(nic vector) *network {
	return choose(nic["NETWORK_ID"] != "", inv.networks.items[number(nic["NETWORK_ID"])], nil)
}

func (inv *inventory) releaseDevices(v *vm) {
	for _, device := range v.devices() {
		inv.releaseDevice(v, device)
	}
	inv.leaveSecgroups(v)
	inv.leaveRole(v)
}

func (inv *inventory) unplug(v *vm, key string, device vector) {
	inv.releaseDevice(v, device)
	if parent := v.hardware.find("NIC", "NIC_ID", number(device["PARENT_ID"])); key == "NIC_ALIAS" && parent != nil {
		siblings := parseIDs(parent["ALIAS_IDS"])
		siblings.put(number(device["NIC_ID"]), false)
		parent["ALIAS_IDS"] = siblings.String()
	}
	idKey := strings.TrimSuffix(key, "_ALIAS") + "_ID"
	v.hardware[key] = slices.DeleteFunc(v.hardware[key], func(other value) bool { return other.fields[idKey] == device[idKey] })
	inv.applySecgroups(v)
}

// plug adds a DISK or NIC to a VM that is on a host.
func (inv *inventory) plug(c *call, v *vm, key, text string) (vector, error) {
	device, err := inv.parseVector(text, key)
	if err = cmp.Or(err, inv.vms.checkRestricted(c.user, template{key: {{fields: device}}})); err != nil {
		return nil, err
	}
	if err := inv.addSection(c, v, key, device); err != nil {
		return nil, choose(isForbidden(err), err, refuse("%s", err))
	}
	if clusters := parseIDs(device["CLUSTER_ID"]); len(clusters) > 0 && !clusters[v.placement().cluster] {
		inv.unplug(v, key, device)
		return nil, refuse("The new %s is not in the VM's cluster, %d.", key, v.placement().cluster)
	}
	return device, nil
}

// hotplug keeps a VM busy for a while, then returns it to its state. onFailure is nil for work that never fails here.
func (inv *inventory) hotplug(v *vm, whenRunning int, onFailure func()) {
	from := v.state
	inv.enter(v, vmState{vmActive, choose(from == vmRunning, whenRunning, lcmHotplugPoweroff)})
	inv.later(func(failed bool) {
		if failed && onFailure != nil {
			onFailure()
		}
		inv.enter(v, from)
	})
}

// unplugged takes back a device that the driver could not attach.
func (inv *inventory) unplugged(v *vm, key string, device vector) func() {
	return func() {
		v.recordError("ATTACH" + key + ": " + driverFailure)
		inv.unplug(v, key, device)
	}
}

func (inv *inventory) attachNIC(c *call, v *vm, text string) error {
	if !v.in(vmRunning, vmPoweredOff) {
		return refuse("Could not add a new NIC to VM %d, wrong state %s.", v.id, v.state)
	}
	key := choose(strings.Contains(text, "NIC_ALIAS"), "NIC_ALIAS", "NIC")
	nic, err := inv.plug(c, v, key, text)
	if err != nil {
		return err
	}
	if v.state == vmRunning {
		inv.describeNetworks(v, v.hardware.vector("CONTEXT"))
	}
	inv.hotplug(v, lcmHotplugNIC, inv.unplugged(v, key, nic))
	return nil
}

func (inv *inventory) detachNIC(c *call, v *vm) error {
	nic := v.hardware.find("NIC", "NIC_ID", c.number(1))
	if !v.in(vmRunning, vmPoweredOff) {
		return refuse("Could not detach NIC from VM %d, wrong state %s.", v.id, v.state)
	}
	if alias := v.hardware.find("NIC_ALIAS", "NIC_ID", c.number(1)); alias != nil {
		inv.unplug(v, "NIC_ALIAS", alias)
		inv.hotplug(v, lcmHotplugNIC, nil)
		return nil
	}
	if nic == nil {
		return refuse("Could not detach NIC with NIC_ID %d, it does not exist.", c.number(1))
	}
	for id := range parseIDs(nic["ALIAS_IDS"]) {
		inv.unplug(v, "NIC_ALIAS", v.hardware.find("NIC_ALIAS", "NIC_ID", id))
	}
	inv.unplug(v, "NIC", nic)
	maps.DeleteFunc(v.hardware.vector("CONTEXT"), func(key, _ string) bool { return strings.HasPrefix(key, "ETH"+nic["NIC_ID"]+"_") })
	inv.hotplug(v, lcmHotplugNIC, nil)
	return nil
}

// changeSecgroup puts a NIC in a security group, or takes it out. It fails if that has been done.
func (inv *inventory) changeSecgroup(member bool) func(*call, *vm) error {
	return func(c *call, v *vm) error {
		nic, id := v.hardware.find("NIC", "NIC_ID", c.number(1)), c.number(2)
		if _, found := inv.secgroups.items[id]; member && !found {
			return refuse("SG %d does not exist", id)
		}
		if nic == nil {
			return choose(member, invalid, refuse)("VM %d has no NIC %d", v.id, c.number(1))
		}
		groups := parseIDs(nic["SECURITY_GROUPS"])
		if groups[id] == member {
			return refuse("VM %d SG %d %s in NIC %d", v.id, id, choose(member, "already", "not"), c.number(1))
		}
		groups.put(id, member)
		nic["SECURITY_GROUPS"] = groups.String()
		if inv.applySecgroups(v); member {
			r := &inv.secgroups.items[id].rollout
			inv.rollOut(r, idSet{v.id: true}, "UPDATESG")
			r.moving = false // this call lists the VM before it answers
		}
		return nil
	}
}

func (inv *inventory) attachDisk(c *call, v *vm) error {
	if len(v.history) == 0 {
		return refuse("VM is not running in any host")
	}
	if !v.in(vmRunning, vmPoweredOff) {
		return refuse("Could not attach a new disk to VM %d, wrong state %s.", v.id, v.state)
	}
	disk, err := inv.plug(c, v, "DISK", c.text(1))
	if err != nil {
		return err
	}
	ds := v.placement().datastore
	ds.describeVolatile(disk)
	disk["TM_MAD_SYSTEM"] = ds.tmDriver
	inv.hotplug(v, lcmHotplug, inv.unplugged(v, "DISK", disk))
	return nil
}

func (v *vm) diskIn(id int, states ...vmState) (vector, error) {
	disk := v.hardware.find("DISK", "DISK_ID", id)
	if disk == nil {
		return nil, refuse("VM %d has no disk with DISK_ID %d.", v.id, id)
	}
	if !v.in(states...) {
		return nil, refuse("Could not change a disk of VM %d, wrong state %s.", v.id, v.state)
	}
	return disk, nil
}

func (inv *inventory) detachDisk(c *call, v *vm) error {
	disk, err := v.diskIn(c.number(1), vmRunning, vmPoweredOff)
	if err == nil {
		inv.unplug(v, "DISK", disk)
		inv.hotplug(v, lcmHotplug, nil)
	}
	return err
}

func (inv *inventory) resizeDisk(c *call) (any, error) {
	v, err := inv.vms.open(c, c.number(0), manage)
	if err != nil {
		return nil, err
	}
	disk, err := v.diskIn(c.number(1), vmRunning, vmPoweredOff, vmUndeployed)
	if err != nil {
		return nil, err
	}
	size := number(c.text(2))
	if size <= number(disk["SIZE"]) {
		return nil, refuse("New disk size has to be greater than current one")
	}
	disk["SIZE"] = strconv.Itoa(size)
	inv.hotplug(v, lcmDiskResize, nil)
	return choose(inv.Version610, c.number(1), v.id), nil
}
