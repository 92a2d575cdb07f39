package opennebula

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

// vmChecker refuses, in the plan, what oned would refuse to do to a VM.
type vmChecker struct {
	spec.Proposal
	findings
	template spec.Values // of a new VM
}

func checkVM(p spec.Proposal) []spec.FieldError {
	c := &vmChecker{Proposal: p}
	if p.Live == nil {
		c.template = p.Read(p.Want.Ref("template"))
		c.checkNew()
		c.checkTopology()
	} else {
		c.checkResize()
		c.checkGivingUp()
	}
	if p.Changes("memory") && p.Want["memory"] == spec.Bytes(0) {
		c.add("memory", "it must be more than 0")
	}
	for _, disk := range c.added("disks") {
		c.checkDisk(disk)
	}
	for _, nic := range c.added("nics") {
		c.checkNIC("nics", nic)
	}
	c.checkConfiguration()
	for _, name := range vectorNames(changedKeys(p, vectorsField)) {
		if p.Live != nil && configurationKeys.MatchString(name) {
			c.add(vectorsField, "OpenNebula cannot change several %s once the VM exists: use --replace", name)
		}
	}
	c.checkRole()
	c.checkHardware()
	return append(c.findings, checkContext(p, c.template)...)
}

func warnOfVM(p spec.Proposal) []spec.FieldError {
	f := slices.Concat(warnOfSettings(p), warnOfPCIAddresses(p), findings(warnOfCopies(p)))
	if p.Replaces && p.Stated["template"] == nil && len(p.Stated.List("disks")) == 0 {
		f.add("template", "the new VM is blank, with no disk: state the template or the disks to make it from")
	}
	if p.Live == nil && p.Want.Text("powerState") == hold && statesDevices(p.Want) {
		template := p.Read(p.Want.Ref("template"))
		restricted := func(path string) bool { return hasWord(template.Text("restricted"), path) }
		if slices.ContainsFunc(slices.Collect(maps.Keys(attributePaths(template))), restricted) {
			f.add("powerState", "%s", heldDevicesRefusal)
		}
	}
	return f
}

func (c *vmChecker) checkNew() {
	if c.Read(c.Want.Ref("host")).Text("status") == "offline" {
		c.add("host", "it is offline, and takes no VMs")
	}
	if c.template == nil {
		return
	}
	attributes := c.template.Record("attributes")
	if c.template.Text("lock") == "use" {
		c.add("template", "it is locked: unlock it in OpenNebula first")
	}
	if strings.EqualFold(attributes.Text("VROUTER"), "YES") {
		c.add("template", "it is a virtual router's, and makes no other VMs")
	}
	for _, field := range []string{"cpu", "memory"} {
		if c.Want[field] == nil && c.template[field] == nil && (field != "cpu" || !c.isPinned()) {
			c.add(field, "it is needed, since the template has none")
		}
	}
}

func isPinned(policy string) bool { return policy != "" && !strings.EqualFold(policy, "NONE") }

func (c *vmChecker) checkResize() {
	if step := c.Live.Int("vcpusPerCore"); c.Changes("vcpus") && step > 0 && c.Want.Int("vcpus")%step != 0 {
		c.add("vcpus", "it must be a multiple of %d, the sockets times the threads of the VM's TOPOLOGY", step)
	}
	if c.Live.Bool("pinned") && (c.Changes("cpu") || c.Changes("vcpus")) && c.Stated.Has("cpu") && c.Want.Decimal("cpu") != float64(c.Want.Int("vcpus")) {
		c.add("cpu", "it must equal vcpus in a VM whose CPUs are pinned")
	}
}

// checkGivingUp is for a VM that --replace takes a device from. Only a boot would bring it to a state that allows that.
func (c *vmChecker) checkGivingUp() {
	if state := c.Live.Text("powerState"); c.Stated == nil && (c.Changes("disks") || c.Changes("nics") || c.Changes("aliases")) && !pluggable(state) {
		c.add("", "it is %s, and OpenNebula takes an address or a persistent disk only from a VM that is running or powered off: delete it first", state)
	}
}

// added returns the disks or NICs that the plan adds, each laid over the template's of its name.
func (c *vmChecker) added(field string) (devices []spec.Values) {
	if !c.Changes(field) {
		return nil
	}
	var inherits []spec.Values
	if c.template != nil {
		inherits = inherited(c.Want, c.Read).Records(field)
		for _, part := range c.Undeclared(field) {
			devices = append(devices, record(part))
		}
	}
	for _, stated := range c.Stated.Records(field) {
		if deviceNamed(c.Live.Records(field), stated["name"]) != nil {
			continue
		}
		device, attributes := spec.Values{}, spec.Values{}
		for _, layer := range []spec.Values{deviceNamed(inherits, stated["name"]), stated} {
			maps.Copy(device, layer)
			maps.Copy(attributes, layer.Record("attributes"))
		}
		device["attributes"] = attributes
		devices = append(devices, device)
	}
	return devices
}

func (c *vmChecker) checkDisk(disk spec.Values) {
	name, size := disk.Text("name"), disk.Size("size")
	if target := disk.Text("target"); target != "" && slices.ContainsFunc(c.Want.Records("disks"), func(other spec.Values) bool {
		return other.Text("target") == target && other.Text("name") != name
	}) {
		c.add("disks", "%s: another disk has the target %s", name, target)
	}
	if disk["image"] == nil {
		switch holds := strings.ToLower(cmp.Or(disk.Text("type"), "fs")); {
		case disk.Record("attributes")["IMAGE"] != nil:
		case holds != "fs" && holds != "swap":
			c.add("disks", "%s: the type of a disk without an image is fs or swap", name)
		case size == 0:
			c.add("disks", "%s: a new disk needs an image or a size", name)
		}
		return
	}
	image := c.Read(disk.Ref("image"))
	switch holds := image.Text("type"); {
	case isFile(holds), holds == "backup":
		c.add("disks", "%s: an image of the type %s cannot be a disk", name, holds)
	case holds == "filesystem" && c.Live != nil:
		c.add("disks", "%s: only a new VM can get an image of the type filesystem", name)
	case image["enabled"] == false:
		c.add("disks", "%s: its image is disabled", name)
	case unusable(image) != "":
		c.add("disks", "%s: its image %s", name, unusable(image))
	case size == 0 || image["size"] == nil || size == image.Size("size"):
	case image.Bool("persistent"), holds == "cdrom":
		c.add("disks", "%s: a persistent image or a CD is attached at its own size, %s: leave size out", name, image.Size("size"))
	case size < image.Size("size"):
		c.add("disks", "%s: %s is less than its image's %s", name, size, image.Size("size"))
	}
}

// unusable says why no VM can get an image or network, or returns "".
func unusable(source spec.Values) string {
	switch {
	case source.Bool("failed"):
		return "is in the state error"
	case source.Text("lock") == "use":
		return "is locked: unlock it in OpenNebula first"
	}
	return ""
}

func (c *vmChecker) checkNIC(field string, nic spec.Values) {
	name, ip, network := nic.Text("name"), nic.Text("ip"), c.Read(nic.Ref("network"))
	asked := askedAddresses(func(key string) string {
		if key == "IP" {
			return ip
		}
		return revealed(nic.Record("attributes")[key])
	})
	switch addresses, offset := rangeWith(network, ip); {
	case network == nil:
	case len(asked) > 1:
		c.add(field, "%s: it asks for its lease by %s, and OpenNebula takes only one: the others follow from its place in the range", name, strings.Join(asked, " and "))
	case unusable(network) != "":
		c.add(field, "%s: its network %s", name, unusable(network))
	case len(network.List("addressRanges")) == 0 && network["reservedSize"] != nil: // its addresses are not yet known
	case len(network.List("addressRanges")) == 0:
		c.add(field, "%s: its network has no address range", name)
	case ip == "":
	case addresses == nil:
		c.add(field, "%s: %s is in no address range of its network", name, ip)
	default:
		// Holds are taken as the plan leaves them.
		taken := func(l lease) bool { return l.offset == offset && l.vm == "" && !l.held && !l.routed }
		if slices.Contains(network.Texts(heldField), ip) || slices.ContainsFunc(leasesOf(network, addresses), taken) {
			c.add(field, "%s: %s is on hold or reserved", name, ip)
		}
	}
}

// updatableKeys are those of the configuration that updateconf changes. It ignores the rest.
var updatableKeys = keys(`OS/(ARCH|MACHINE|KERNEL|INITRD|BOOTLOADER|BOOT|KERNEL_CMD|ROOT|SD_DISK_BUS|UUID|FIRMWARE|FIRMWARE_FORMAT)
	FEATURES/(PAE|ACPI|APIC|LOCALTIME|HYPERV|GUEST_AGENT|VIRTIO_SCSI_QUEUES|VIRTIO_BLK_QUEUES|IOTHREADS|GIC|RAS|MIGRATE_AUTO_CONVERGE|MIGRATE_COMPRESSED)
	INPUT/(TYPE|BUS) GRAPHICS/(TYPE|LISTEN|PASSWD|KEYMAP|COMMAND) VIDEO/(IOMMU|ATS|TYPE|VRAM|RESOLUTION)
	RAW/(TYPE|DATA|VALIDATE|DATA_VMX) CPU_MODEL/(MODEL|FEATURES)`)

var (
	switchKeys = keys("FEATURES/(PAE|ACPI|APIC|HYPERV|LOCALTIME|GUEST_AGENT|RAS|MIGRATE_COMPRESSED)")
	// settingValues are the only ones that oned stores as they are written.
	settingValues = map[string][]string{"FEATURES/GIC": {"2", "3", "host"}, "VIDEO/TYPE": {"vga", "cirrus", "virtio", "none"}}
	// passwordLimits are the lengths at which oned cuts a console's password.
	passwordLimits = map[string]int{"vnc": 8, "spice": 60}
)

func (c *vmChecker) checkConfiguration() {
	changed := slices.DeleteFunc(changedKeys(c.Proposal, "attributes"), func(key string) bool { return !configurationKeys.MatchString(key) })
	settings := spec.Values{}
	maps.Copy(settings, c.template.Record("attributes"))
	maps.Copy(settings, c.Want.Record("attributes"))
	for _, key := range changed {
		c.checkSetting(key, settings)
	}
	if c.Live == nil || len(changed) == 0 && !c.Changes("context") {
		return
	}
	if err := checkThawed(c.Live, c.Want); err != nil {
		c.add("attributes", "%v", err)
	} else if c.Live.Text("powerState") == unknown {
		c.add("", "%v", checkSound(unknown))
	}
	// updateconf checks the boot order whatever it is sent, and comes before new devices.
	for place := range strings.FieldsFuncSeq(strings.ToLower(revealed(settings["OS/BOOT"])), func(r rune) bool { return r == ',' }) {
		device := strings.TrimRight(place, "0123456789")
		if partWith(c.Live.Records(device+"s"), "id", place[len(device):]) == nil {
			c.add("attributes", "OS/BOOT names %s, and the VM has no device with that ID: correct it, or add the device and apply first", place)
		}
	}
}

func (c *vmChecker) checkSetting(key string, settings spec.Values) {
	text := revealed(settings[key])
	vector, _, _ := strings.Cut(key, "/")
	// A vector that is left with no key of updateconf's goes as a whole.
	stays := slices.ContainsFunc(slices.Collect(maps.Keys(settings)), func(other string) bool {
		return strings.HasPrefix(other, vector+"/") && revealed(settings[other]) != "" && updatableKeys.MatchString(other)
	})
	limit := passwordLimits[strings.ToLower(revealed(settings["GRAPHICS/TYPE"]))]
	switch {
	case c.Live != nil && !updatableKeys.MatchString(key) && (text != "" || stays):
		c.add("attributes", "OpenNebula cannot change %s once the VM exists: use --replace", key)
	case vector == "VIDEO" && revealed(settings["VIDEO/TYPE"]) == "" && stays:
		c.add("attributes", "%s needs VIDEO/TYPE", key)
	case text == "":
	case switchKeys.MatchString(key) && !strings.EqualFold(text, "YES") && !strings.EqualFold(text, "NO"):
		c.add("attributes", "%s must be YES or NO", key)
	case settingValues[key] != nil && !slices.Contains(settingValues[key], text):
		c.add("attributes", "%s must be one of %s", key, strings.Join(settingValues[key], ", "))
	case key == "GRAPHICS/PASSWD" && limit > 0 && len(text) > limit:
		c.add("attributes", "OpenNebula would cut %s to %d characters", key, limit)
	case key == "VIDEO/VRAM" && number(text) < 1024:
		c.add("attributes", "%s must be at least 1024", key)
	case (key == "VIDEO/IOMMU" || key == "VIDEO/ATS") && strings.EqualFold(text, "YES") && !strings.EqualFold(revealed(settings["VIDEO/TYPE"]), "virtio"):
		c.add("attributes", "%s needs the VIDEO/TYPE virtio", key)
	}
}
