package vsphere

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

const (
	extraConfigPath = "config.extraConfig"
	markerPath      = extraConfigPath + `["` + markerKey + `"]`
)

// platformKeys start, in lower case, the keys that hold the state of the host, of vCenter or of a product on top of it.
var platformKeys = slices.Concat(
	// Virtual hardware.
	[]string{"acpi.", "ehci", "ethernet", "hpet0.", "ide0:", "ide1:", "nvme", "nvram", "pcibridge", "sata", "scsi", "svga.", "usb", "virtualhw.", "vmci0."},
	// CPU masks and placement.
	[]string{"cpuid.", "evccompatibilitymode", "featmask.", "guestcpuid.", "hostcpuid.", "monitor.", "numa.autosize", "sched.", "usercpuid."},
	// Power, checkpoints, migration and instant clones.
	[]string{"checkpoint.", "cleanshutdown", "migrate.", "replay.", "softpoweroff", "vmfork.", "vmotion.", "vmx.onpoweroff.", "vmxstats."},
	// Replication, changed block tracking and Fault Tolerance.
	[]string{"ctkenabled", "ft.", "ftcpt.", "hbr_filter."},
	// Identity and encryption.
	[]string{"datafilekey", "encryption.", "govcsim", "uuid.bios", "uuid.location", "vc.uuid", "viv.", "vm.genid", "vtpm."},
	// What VMware Tools reports.
	[]string{
		"guestinfo.appinfo", "guestinfo.detailed.", "guestinfo.driver.", "guestinfo.gc.", "guestinfo.ovfenv", "guestinfo.vmtools.", "guestinfo.vmware.",
		"guestos.detailed.", "tools.", "toolsinstallmanager.", "unity.wascapable", "vmware.tools.",
	},
)

// chosenKeys matches, in lower case, the settings among platformKeys that only an operator makes.
var chosenKeys = regexp.MustCompile(`^(` + strings.Join([]string{
	// Devices.
	`ethernet\d+\.(coalescing.*|ctxperdev|linkspeed|max[rt]xqueues|pnicfeatures|rssoffload|rxdataringenabled|udprss)`,
	`(ide|nvme|sata|scsi)\d+:\d+\.(sharing|virtualssd)`,
	`scsi\d+\.(returnbusyonnoconnectstatus|returnnoconnectduringapd)`,
	`svga\.(maxheight|maxwidth|numdisplays|vgaonly)`,
	`usb\.(autoconnect|generic|quirks)\..*`,
	`vmci0\.unrestricted`,
	// CPU and memory.
	`monitor\.(allowlegacycpu|virtual_exec|virtual_mmu)`,
	`numa\.autosize(\.once)?`,
	`sched\.cpu\.(affinity|latencysensitivity).*`,
	`sched\.mem\.(lpage\..*|maxmemctl|prealloc.*|pshare\..*|sharecosbufsize)`,
	`sched\.swap\.(dir|vmxswapdir|vmxswapenabled)`,
	// Migration and VMware Tools.
	`vmotion\.maxswitchoverseconds`,
	`tools\.(guest\..*|guestlib\..*|setinfo\..*|synctime|upgrade\.policy)`,
}, "|") + `)$`)

func isPlatformKey(key string) bool {
	key = strings.ToLower(key)
	return startsWithAny(key, platformKeys...) && !chosenKeys.MatchString(key)
}

// secretWords mark a key that holds a secret, wherever they stand in it. cloudInit is kept under the first two.
var secretWords = []string{"userdata", "metadata", "vendordata", "ignition", "passw", "privatekey", "secret", "token", "vnc.key"}

func isSecretName(key string) bool {
	key = strings.ToLower(key)
	return slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(key, word) })
}

// harmlessGuestKeys are the only keys of a guest whose values are shown.
var harmlessGuestKeys = []string{"guestinfo.hostname"}

func extraConfigField() field {
	return from(spec.Field{
		Name: "extraConfig", Type: spec.Map, Flags: spec.AlwaysShared | spec.MayBeSecret | spec.KeysInAnyCase, NormalizeKey: refuseMarkerKey, Equal: sameOption,
		Doc:         "Advanced settings, whose keys match in any case. They are written without a restart, though most take effect only at the next start.",
		PlatformKey: isPlatformKey,
		SecretKey:   isSecretName,
		GuestKey: func(key string) bool {
			key = strings.ToLower(key)
			return startsWithAny(key, "guestinfo.", "machine.id") && !slices.Contains(harmlessGuestKeys, key)
		},
	}, func(r *record) any {
		values := extraConfig(r.entity)
		delete(values, markerKey)
		delete(values, keepKey)
		return values
	}, extraConfigPath)
}

// declaredOptions is a new VM's extraConfig with each key once, so that a null does not undo a value in another spelling.
func declaredOptions(vm spec.Values) (spec.Values, error) {
	f := extraConfigField()
	return f.OneSpelling(vm.Record(f.Name))
}

// sameOption takes true for TRUE, which is how a VM's own files spell it.
func sameOption(live, want any) bool {
	flag := strings.ToLower(fmt.Sprint(live))
	return live == want || (flag == "true" || flag == "false") && strings.EqualFold(flag, fmt.Sprint(want))
}

func extraConfig(e entity) spec.Values {
	options := api.Prop[types.ArrayOfOptionValue](e, extraConfigPath).OptionValue
	values := make(spec.Values, len(options))
	for _, base := range options {
		option := base.GetOptionValue()
		if text, isText := option.Value.(string); text != "" {
			values[option.Key] = option.Value
		} else if !isText && option.Value != nil {
			values[option.Key] = fmt.Sprint(option.Value)
		}
	}
	return values
}

func vmMarker(e entity) string { return vmOption(e, markerKey) }

// vmOption finds a key that was read by itself, or with all others.
func vmOption(e entity, key string) string {
	option := api.Prop[types.OptionValue](e, extraConfigPath+`["`+key+`"]`)
	for _, base := range api.Prop[types.ArrayOfOptionValue](e, extraConfigPath).OptionValue {
		if base.GetOptionValue().Key == key {
			option = *base.GetOptionValue()
		}
	}
	text, _ := option.Value.(string)
	return text
}

// options lists keys of extraConfig to write. An empty value removes one.
func options(values spec.Values) []types.BaseOptionValue {
	var list []types.BaseOptionValue
	for _, key := range slices.Sorted(maps.Keys(values)) {
		list = append(list, &types.OptionValue{Key: key, Value: values.Text(key)})
	}
	return list
}
