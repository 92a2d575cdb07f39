package opennebula

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

// A VM holds its leases and persistent images in every state, so it gives one up only by losing the device.
// Its guest is shut down first.
var vmClaims = []spec.Claim{
	addressClaim("nics.ip"), addressClaim("aliases.ip"),
	{Name: "IPv6 address", Field: "nics.attributes", Within: []string{"network"}, Removable: true, Idle: poweredOff, Held: heldAddress("IP6")},
	{Name: "MAC address", Field: "nics.attributes", Within: []string{"network"}, Removable: true, Idle: poweredOff, Held: heldAddress("MAC")},
	imageClaim("disks.image"),
}

func imageClaim(field string) spec.Claim {
	return spec.Claim{
		Name: "persistent image", Field: field, Removable: true, Idle: poweredOff,
		Held: func(disk spec.Values, read func(spec.Ref) spec.Values) []any {
			if !isExclusive(read(disk.Ref("image"))) {
				return nil
			}
			return []any{disk["image"]}
		},
	}
}

// isExclusive tells an image that one VM at a time can have.
func isExclusive(image spec.Values) bool {
	return image.Bool("persistent") && !strings.EqualFold(image.Record("attributes").Text("PERSISTENT_TYPE"), "SHAREABLE")
}

func addressClaim(field string) spec.Claim {
	return spec.Claim{
		Name: "address", Field: field, Within: []string{"network"}, Removable: true, Idle: poweredOff,
		Held: func(nic spec.Values, read func(spec.Ref) spec.Values) []any {
			if ip := nic.Text("ip"); ip != "" && !isShared(read(nic.Ref("network")), ip) {
				return []any{ip}
			}
			return nil
		},
		RestsOn: &spec.Support{Field: "addressRanges", Unless: heldField, Provides: provides},
	}
}

var poweredOff = spec.Values{"powerState": poweroff}

func provides(network spec.Values, address any) bool {
	addresses, _ := rangeWith(network, format(address))
	return addresses != nil && !slices.Contains(network.List(heldField), address)
}

// heldAddress is for the addresses that a NIC states among its attributes, and reports among its settings.
func heldAddress(key string) func(spec.Values, func(spec.Ref) spec.Values) []any {
	return func(nic spec.Values, _ func(spec.Ref) spec.Values) []any {
		for _, field := range []string{deviceSettings.Name, "attributes"} {
			if address := nic.Record(field).Text(key); address != "" {
				return []any{strings.ToLower(address)}
			}
		}
		return nil
	}
}

// deviceSettings are what a disk's or NIC's attributes are compared with, and what it needs to come back as it was.
// A document may have given any key as a secret, so only OpenNebula's own go into an undo file.
var deviceSettings = spec.Field{
	Name: "settings", Type: spec.Map, Of: spec.Text, Flags: spec.ReadOnly, Doc: "The keys that somebody may have chosen for it.",
	SecretKey: func(key string) bool { return !plainSettings.MatchString(key) },
}

var plainSettings = regexp.MustCompile(`^(` + strings.Join(strings.Fields(`
	CACHE IO IOTHREAD DISCARD READONLY SHAREABLE DEV_PREFIX DRIVER FS ORDER SERIAL OPENNEBULA_MANAGED VIRTIO_(BLK_)?QUEUES
	(TOTAL|READ|WRITE|SIZE)_(BYTES|IOPS)_SEC(_MAX|_MAX_LENGTH)? CEPH_(HOST|USER|CONF) (EC_)?POOL_NAME RBD_FORMAT LVM_THIN_ENABLE
	CEPH_TRASH QCOW2_STANDALONE SPARSE MOUNT_(POINT|TAG) VXLAN_(MODE|TEP|MC) QINQ_TYPE TRUST SPOOFCHK
	MAC IP6 EXTERNAL SSH RDP BRIDGE PHYDEV (OUTER_)?VLAN_ID VLAN_TAGGED_ID CVLANS (GUEST_)?MTU FILTER(_IP_SPOOFING|_MAC_SPOOFING)?
	(IN|OUT)BOUND_(AVG_BW|PEAK_BW|PEAK_KB) GATEWAY6? DNS SEARCH_DOMAIN ROUTES NETWORK_(ADDRESS|MASK) (IP6_)?(METHOD|METRIC)
	FLOATING_(IP|ONLY) VROUTER_(MAC|IP|IP6|IP6_LINK|IP6_ULA|IP6_GLOBAL|MANAGEMENT)`), "|") + `)$`)

// derivedKeys are those of a DISK or NIC that have a field, or that oned always works out for itself.
var derivedKeys = func() map[string]bool {
	set := map[string]bool{}
	for key := range strings.FieldsSeq(`NAME SIZE TYPE FORMAT TARGET MODEL IP SECURITY_GROUPS CLUSTER_ID ATTACH RESIZE
		DISK_ID IMAGE IMAGE_ID IMAGE_UID IMAGE_UNAME IMAGE_STATE DATASTORE DATASTORE_ID SOURCE TM_MAD TM_MAD_SYSTEM DISK_TYPE PERSISTENT
		CLONE SAVE CLONE_TARGET LN_TARGET ALLOW_ORPHANS PERSISTENT_SNAPSHOTS ORIGINAL_SIZE SIZE_PREV DISK_SNAPSHOT_TOTAL_SIZE CEPH_SECRET
		NIC_ID NETWORK NETWORK_ID NETWORK_UID NETWORK_UNAME NETWORK_MODE AR_ID ALIAS_IDS ALIAS_ID PARENT PARENT_ID PARENT_NETWORK_ID VN_MAD BRIDGE_TYPE
		IP6_LINK IP6_ULA IP6_GLOBAL`) {
		set[key] = true
	}
	return set
}()

func readSettings(vector *node) (settings spec.Values) {
	for _, entry := range vector.children {
		if text := trim(entry.text); text != "" && !derivedKeys[entry.name] {
			if settings == nil {
				settings = spec.Values{}
			}
			settings[entry.name] = text
		}
	}
	return settings
}

// attachment returns the vector of a device to attach. One that returns to its VM has its old settings,
// as far as the caller may set them.
func (h handle) attachment(device vectorType, values spec.Values) *node {
	base, settings := &node{name: device.name}, values.Record(deviceSettings.Name)
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if !hasWord(h.policy.restricted["VM"], device.name+"/"+key) {
			base.set(key, settings.Text(key))
		}
	}
	vector := writeDevice(device, base, values)
	if values.Bool("persistent") {
		vector.put("SIZE") // it is the image's
	}
	if asked := askedAddresses(vector.get); len(settings) > 0 && len(asked) > 1 && vector.get("NETWORK_ID") != "" {
		for _, key := range asked[1:] {
			vector.put(key)
		}
	}
	return vector
}

// askedAddresses returns the keys by which a NIC asks for a lease. oned takes only one: the others follow from its place in the range.
func askedAddresses(get func(key string) string) []string {
	return slices.DeleteFunc([]string{"IP", "IP6", "MAC"}, func(key string) bool { return get(key) == "" })
}

// warnOfSettings tells of the attributes that a disk or NIC does not have, and cannot be given.
func warnOfSettings(p spec.Proposal) (f findings) {
	for _, field := range []string{"disks", "nics", "aliases"} {
		for _, stated := range p.Stated.Records(field) {
			attributes := stated.Record("attributes")
			live := deviceNamed(p.Live.Records(field), stated["name"])
			if live == nil || len(attributes) == 0 {
				continue
			}
			differing := slices.DeleteFunc(slices.Sorted(maps.Keys(attributes)), func(key string) bool {
				return derivedKeys[key] || strings.EqualFold(live.Record(deviceSettings.Name).Text(key), trim(revealed(attributes[key])))
			})
			if len(differing) > 0 {
				f.add(field, "%s has other values for %s, and its attributes apply only when it is attached: attach it under a new name, or use --replace",
					stated.Text("name"), strings.Join(differing, ", "))
			}
		}
	}
	return f
}

func deviceNamed(devices []spec.Values, name any) spec.Values {
	if i := slices.IndexFunc(devices, func(device spec.Values) bool { return sameNICName(device["name"], name) }); i >= 0 {
		return devices[i]
	}
	return nil
}
