package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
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
		Doc: "What VMware Tools sets in a clone at its first start. It needs one of linux, windows and stored.",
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
				{Name: "autoLogon", Type: spec.Int, Normalize: kit.Between(0, math.MaxInt32), Doc: "How many times Administrator is logged on by itself. It needs adminPassword."},
				{Name: "runOnce", Type: spec.List, Doc: "Commands that run, in order, at the first logon."},
			}},
			{Name: "stored", Doc: "The name of a customization specification in vCenter. Addresses and DNS settings that are stated here take the place of its own."},
			{Name: "nics", Type: spec.List, Doc: "Static addresses. A NIC that is not listed uses DHCP.", Fields: []spec.Field{
				nicSlotField(),
				{Name: "address", Flags: spec.Required, Normalize: prefix, Doc: "An IPv4 or IPv6 address, such as 192.0.2.10/24. Repeat the slot for one of each."},
			}},
			{Name: "gateway", Normalize: address, Doc: "The default gateway, which must be in the network of one of those addresses."},
			{Name: "ipv6Gateway", Normalize: address, Doc: "The default gateway for IPv6, where gateway is that for IPv4."},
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
	case custom.Text("stored") != "" && (custom["linux"] != nil || custom["windows"] != nil):
		problem = "a stored specification has the guest's identity: leave linux and windows out"
	case custom.Text("stored") == "" && (custom["linux"] == nil) == (custom["windows"] == nil):
		problem = "state either linux or windows, or stored"
	case windows.Int("autoLogon") > 0 && windows["adminPassword"] == nil:
		problem = "windows.autoLogon needs adminPassword"
	case custom.Text("ipv6Gateway") != "" && (!strings.Contains(custom.Text("ipv6Gateway"), ":") || strings.Contains(custom.Text("gateway"), ":")):
		problem = "ipv6Gateway takes an IPv6 address, and gateway then an IPv4 one"
	case windows.Text("domain") != "" && windows.Text("workgroup") != "":
		problem = "Windows joins either a domain or a workgroup"
	case windows.Text("domain") != "" && (windows["domainUser"] == nil || windows["domainPassword"] == nil):
		problem = "joining a domain needs domainUser and domainPassword"
	case unreachableGateway(custom) != "":
		problem = "the gateway " + unreachableGateway(custom) + " is not in the network of any address in nics"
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

func warnOfIdleCommands(r *review) {
	if windows := r.Stated.Record("customization").Record("windows"); r.isNew() && len(windows.List("runOnce")) > 0 && windows.Int("autoLogon") == 0 {
		r.report("customization", "without windows.autoLogon, the runOnce commands wait until somebody logs on")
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

func errOtherNICCount(name string, has, nics int) error {
	return fmt.Errorf("the customization specification %q is for %d NICs, and the VM would have %d", name, has, nics)
}

var gatewayFields = []string{"gateway", "ipv6Gateway"}

// gatewayOf lists the gateway that the address can reach, if there is one.
func gatewayOf(custom, nic spec.Values) []string {
	for _, field := range gatewayFields {
		gateway, _ := netip.ParseAddr(custom.Text(field)) // both were checked when they were decoded
		network, _ := netip.ParsePrefix(nic.Text("address"))
		if network.Contains(gateway) || network.Addr().Is6() && gateway.Is6() && gateway.IsLinkLocalUnicast() {
			return []string{custom.Text(field)}
		}
	}
	return nil
}

func unreachableGateway(custom spec.Values) string {
	for _, field := range gatewayFields {
		gateway := custom.Text(field)
		if gateway != "" && !slices.ContainsFunc(custom.Records("nics"), func(nic spec.Values) bool { return slices.Contains(gatewayOf(custom, nic), gateway) }) {
			return gateway
		}
	}
	return ""
}

// baseCustomization is the stored specification or else, with DHCP on each NIC, the document's identity.
func (op *operation) baseCustomization(ctx context.Context, custom spec.Values, nics int) (*types.CustomizationSpec, error) {
	name := custom.Text("stored")
	if name == "" {
		dhcp := types.CustomizationAdapterMapping{Adapter: types.CustomizationIPSettings{Ip: &types.CustomizationDhcpIpGenerator{}}}
		return &types.CustomizationSpec{Identity: identity(custom), NicSettingMap: slices.Repeat([]types.CustomizationAdapterMapping{dhcp}, nics)}, nil
	}
	stored, err := send(ctx, op, methods.GetCustomizationSpec, &types.GetCustomizationSpec{This: orZero(op.Content.CustomizationSpecManager), Name: name})
	if err != nil {
		return nil, fmt.Errorf("the customization specification %q: %w", name, err)
	}
	if has := len(stored.Returnval.Spec.NicSettingMap); has != nics {
		return nil, errOtherNICCount(name, has, nics)
	}
	return &stored.Returnval.Spec, nil
}

// customizationSpec has a setting for each of the clone's NICs, in their order.
func (op *operation) customizationSpec(ctx context.Context, slots []int64) (*types.CustomizationSpec, error) {
	custom := op.Values.Record("customization")
	if custom == nil {
		return nil, nil
	}
	result, err := op.baseCustomization(ctx, custom, len(slots))
	if err != nil {
		return nil, err
	}
	if custom["dnsSuffixes"] != nil {
		result.GlobalIPSettings.DnsSuffixList = custom.Texts("dnsSuffixes")
	}
	if custom["dnsServers"] != nil {
		result.GlobalIPSettings.DnsServerList = custom.Texts("dnsServers")
		switch result.Identity.(type) {
		case *types.CustomizationSysprep, *types.CustomizationSysprepText: // Windows takes its name servers from each NIC
			for i := range slots {
				result.NicSettingMap[i].Adapter.DnsServerList = custom.Texts("dnsServers")
			}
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
		if adapter.Ip = (&types.CustomizationFixedIp{IpAddress: prefix.Addr().String()}); gateway != nil { // else a stored one stays
			adapter.Gateway = gateway
		}
		adapter.SubnetMask = net.IP(net.CIDRMask(prefix.Bits(), 32)).String()
		return
	}
	if gateway == nil {
		gateway = orZero(adapter.IpV6Spec).Gateway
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
			OrgName: cmp.Or(windows.Text("organization"), "Organization"), ProductId: oneLine(windows.Text("productKey")),
		},
		Identification: types.CustomizationIdentification{
			JoinDomain: windows.Text("domain"), DomainOU: windows.Text("domainOU"),
			DomainAdmin: oneLine(windows.Text("domainUser")), DomainAdminPassword: password(windows.Text("domainPassword")),
		},
	}
	if windows["timeZone"] != nil {
		sysprep.GuiUnattended.TimeZone = int32(windows.Int("timeZone"))
	}
	if logons := windows.Int("autoLogon"); logons > 0 {
		sysprep.GuiUnattended.AutoLogon, sysprep.GuiUnattended.AutoLogonCount = true, int32(logons)
	}
	if commands := windows.Texts("runOnce"); len(commands) > 0 {
		sysprep.GuiRunOnce = &types.CustomizationGuiRunOnce{CommandList: commands}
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

// oneLine drops the line end that a secret's file has, as the engine does only for a field of the type Password.
func oneLine(text string) string {
	if line, ok := strings.CutSuffix(text, "\n"); ok {
		return strings.TrimSuffix(line, "\r")
	}
	return text
}

func password(text string) *types.CustomizationPassword {
	if text == "" {
		return nil
	}
	return &types.CustomizationPassword{Value: text, PlainText: true}
}
