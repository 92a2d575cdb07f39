package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

// windowsGMT is Microsoft's index of that time zone.
const windowsGMT = 85

func customizationField() spec.Field {
	address, prefix := kit.Typed(kit.IP), kit.Typed(kit.InterfaceAddress)
	return spec.Field{
		Name: "customization", Type: spec.Record, Flags: spec.CreateOnly,
		Doc: "What VMware Tools sets in a clone at its first start. It needs either linux or windows.",
		Fields: []spec.Field{
			{Name: "linux", Type: spec.Record, Doc: "The identity of a Linux guest.", Fields: []spec.Field{
				{Name: "hostname", Doc: "Its host name. Without it, the VM's name."},
				{Name: "domain", Flags: spec.Required, Doc: "Its DNS domain."},
				{Name: "timeZone", Doc: "Its time zone, such as Europe/Amsterdam."},
			}},
			{Name: "windows", Type: spec.Record, Doc: "The identity of a Windows guest.", Fields: []spec.Field{
				{Name: "hostname", Doc: "Its computer name, of at most 15 characters. Without it, the VM's name."},
				{Name: "adminPassword", Type: spec.Password, Doc: "The password of the local Administrator. Without it, the password is blank."},
				{Name: "workgroup", Doc: "The workgroup to join. Without it or a domain, WORKGROUP."},
				{Name: "domain", Doc: "The Active Directory domain to join."},
				{Name: "domainUser", Flags: spec.MayBeSecret, Doc: "A user who may join computers to it."},
				{Name: "domainPassword", Type: spec.Password, Doc: "That user's password."},
				{Name: "domainOU", Doc: "The organizational unit for the computer's account; needs vCenter 8.0 Update 2."},
				{Name: "organization", Doc: "The registered organization."},
				{Name: "productKey", Flags: spec.MayBeSecret | spec.Sensitive, Doc: "The product key."},
				{Name: "timeZone", Type: spec.Int, Normalize: kit.Between(0, 1000), Doc: "Microsoft's index of its time zone. Without it, GMT."},
			}},
			{Name: "nics", Type: spec.List, Doc: "Static addresses. A NIC that is not listed uses DHCP.", Fields: []spec.Field{
				nicSlotField(),
				{Name: "address", Flags: spec.Required, Normalize: prefix, Doc: "An IPv4 or IPv6 address, such as 192.0.2.10/24. Repeat the slot for one of each."},
			}},
			{Name: "gateway", Normalize: address, Doc: "The default gateway, which must be in the network of one of those addresses."},
			{Name: "dnsServers", Type: spec.List, Normalize: address, Doc: "The name servers."},
			{Name: "dnsSuffixes", Type: spec.List, Doc: "The domains to search."},
		},
	}
}

func checkCustomization(custom spec.Values) error {
	windows := custom.Record("windows")
	var problem string
	switch {
	case custom == nil:
		return nil
	case (custom["linux"] == nil) == (custom["windows"] == nil):
		problem = "state either linux or windows"
	case windows.Text("domain") != "" && windows.Text("workgroup") != "":
		problem = "Windows joins either a domain or a workgroup"
	case windows.Text("domain") != "" && (windows["domainUser"] == nil || windows["domainPassword"] == nil):
		problem = "joining a domain needs domainUser and domainPassword"
	case custom.Text("gateway") != "" && !slices.ContainsFunc(custom.Records("nics"), func(nic spec.Values) bool { return gatewayOf(custom, nic) != nil }):
		problem = "the gateway " + custom.Text("gateway") + " is not in the network of any address in nics"
	default:
		return nil
	}
	return &spec.FieldError{Field: "customization", Message: problem}
}

func warnOfBlankPassword(r *review) {
	custom := r.Stated.Record("customization")
	if r.isNew() && custom["windows"] != nil && custom.Record("windows")["adminPassword"] == nil {
		r.report("customization", "without windows.adminPassword, the clone's Administrator gets a blank password")
	}
}

// warnOfMissingTools is no refusal, since vCenter knows of Tools only once it has run or was recorded in an imported image.
func warnOfMissingTools(r *review) {
	if r.isNew() && r.Stated["customization"] != nil && r.template().Bool("lacksTools") {
		r.report("customization", "vCenter knows of no VMware Tools in %s, and customizes no clone without: install it, or start the template once if it has it",
			r.named(r.Want.Ref("template")))
	}
}

var (
	hostnamePattern = regexp.MustCompile(`^[A-Za-z0-9-]+$`)
	longestHostname = map[string]int{"linux": 63, "windows": 15}
)

// checkHostname lets a VM's own name be too long, which vCenter cuts short.
func checkHostname(r *review) {
	for system, longest := range longestHostname {
		guest := r.Want.Record("customization").Record(system)
		if !r.isNew() || r.Want.Record("customization")[system] == nil {
			continue
		}
		name := guest.Text("hostname")
		if name == "" {
			name = fmt.Sprintf("%.*s", longest, r.Want.Text(spec.NameField))
		}
		if !hostnamePattern.MatchString(name) || len(name) > longest || system == "windows" && strings.Trim(name, "0123456789") == "" {
			r.report("customization", "the guest cannot be called %q: state a %s.hostname of at most %d letters, digits and hyphens", name, system, longest)
		}
	}
}

// checkAddresses refuses a second address of one family for a NIC, which would take the place of the first.
func checkAddresses(r *review) {
	type place struct {
		slot int64
		is4  bool
	}
	taken := map[place]string{}
	for _, nic := range r.Want.Record("customization").Records("nics") {
		prefix, _ := netip.ParsePrefix(nic.Text("address"))
		at := place{nic.Int("slot"), prefix.Addr().Is4()}
		if first := taken[at]; first != "" && r.isNew() {
			r.report("customization", "NIC %d cannot get both %s and %s: give it one IPv4 and one IPv6 address at most", at.slot, first, prefix)
		}
		taken[at] = prefix.String()
	}
}

func errNoSuchNIC(address spec.Values) error {
	return fmt.Errorf("the customization has an address for NIC %d, which the clone would not have: add it to nics", address.Int("slot"))
}

// gatewayOf lists the gateway if the address can reach it.
func gatewayOf(custom, nic spec.Values) []string {
	gateway, _ := netip.ParseAddr(custom.Text("gateway")) // both were checked when they were decoded
	network, _ := netip.ParsePrefix(nic.Text("address"))
	if network.Contains(gateway) || network.Addr().Is6() && gateway.Is6() && gateway.IsLinkLocalUnicast() {
		return []string{gateway.String()}
	}
	return nil
}

// customizationSpec has a setting for each of the clone's NICs, in their order.
func (op *operation) customizationSpec(_ context.Context, slots []int64) (*types.CustomizationSpec, error) {
	custom := op.Values.Record("customization")
	if custom == nil {
		return nil, nil
	}
	result := &types.CustomizationSpec{
		Identity:         identity(custom),
		GlobalIPSettings: types.CustomizationGlobalIPSettings{DnsServerList: custom.Texts("dnsServers"), DnsSuffixList: custom.Texts("dnsSuffixes")},
		NicSettingMap:    make([]types.CustomizationAdapterMapping, len(slots)),
	}
	for i := range slots {
		adapter := &result.NicSettingMap[i].Adapter
		adapter.Ip = &types.CustomizationDhcpIpGenerator{}
		if custom["windows"] != nil { // Windows takes its name servers from each NIC
			adapter.DnsServerList = custom.Texts("dnsServers")
		}
	}
	for _, nic := range custom.Records("nics") {
		at := slices.Index(slots, nic.Int("slot"))
		if at < 0 {
			return nil, errNoSuchNIC(nic)
		}
		setAddress(&result.NicSettingMap[at].Adapter, nic.Text("address"), gatewayOf(custom, nic))
	}
	return result, nil
}

func setAddress(adapter *types.CustomizationIPSettings, address string, gateway []string) {
	prefix, _ := netip.ParsePrefix(address)
	if prefix.Addr().Is4() {
		adapter.Ip, adapter.Gateway = &types.CustomizationFixedIp{IpAddress: prefix.Addr().String()}, gateway
		adapter.SubnetMask = net.IP(net.CIDRMask(prefix.Bits(), 32)).String()
		return
	}
	adapter.IpV6Spec = &types.CustomizationIPSettingsIpV6AddressSpec{
		Ip:      []types.BaseCustomizationIpV6Generator{&types.CustomizationFixedIpV6{IpAddress: prefix.Addr().String(), SubnetMask: int32(prefix.Bits())}},
		Gateway: gateway,
	}
}

func identity(custom spec.Values) types.BaseCustomizationIdentitySettings {
	if linux := custom.Record("linux"); linux != nil {
		return &types.CustomizationLinuxPrep{HostName: hostname(linux), Domain: linux.Text("domain"), TimeZone: linux.Text("timeZone")}
	}
	windows := custom.Record("windows")
	sysprep := &types.CustomizationSysprep{
		GuiUnattended: types.CustomizationGuiUnattended{Password: password(windows.Text("adminPassword")), TimeZone: windowsGMT},
		UserData: types.CustomizationUserData{
			ComputerName: hostname(windows), FullName: "Administrator",
			OrgName: cmp.Or(windows.Text("organization"), "Organization"), ProductId: windows.Text("productKey"),
		},
		Identification: types.CustomizationIdentification{
			JoinDomain: windows.Text("domain"), DomainOU: windows.Text("domainOU"),
			DomainAdmin: windows.Text("domainUser"), DomainAdminPassword: password(windows.Text("domainPassword")),
		},
	}
	if windows["timeZone"] != nil {
		sysprep.GuiUnattended.TimeZone = int32(windows.Int("timeZone"))
	}
	if windows.Text("domain") == "" {
		sysprep.Identification.JoinWorkgroup = cmp.Or(windows.Text("workgroup"), "WORKGROUP")
	}
	return sysprep
}

func hostname(guest spec.Values) types.BaseCustomizationName {
	if name := guest.Text("hostname"); name != "" {
		return &types.CustomizationFixedName{Name: name}
	}
	return &types.CustomizationVirtualMachineName{}
}

func password(text string) *types.CustomizationPassword {
	if text == "" {
		return nil
	}
	return &types.CustomizationPassword{Value: text, PlainText: true}
}
