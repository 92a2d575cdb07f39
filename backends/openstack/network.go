package openstack

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

var networks = &resource{service: api.Neutron, path: "networks", one: "network", many: "networks"}

var network = kind{
	Kind: spec.Kind{
		Name: "Network", ShortNames: []string{"net"}, MarkerLimit: markerLimit,
		Doc: "A layer 2 network. Shared and external networks of other projects can be referred to.",
		Unexported: func(live spec.Values) []string {
			allotted := isTunnel(live.Text("networkType"))
			return omitWhere(map[string]bool{
				"networkType": allotted, "segmentationId": allotted, "shared": !live.Bool("shared"), "external": !live.Bool("external"),
			})
		},
		Claims: []spec.Claim{
			{Name: "VLAN", Field: "segmentationId", Within: []string{"networkType", "physicalNetwork"}},
			{Name: "flat network", Field: "physicalNetwork", Held: func(holder spec.Values, _ func(spec.Ref) spec.Values) []any {
				if holder.Text("networkType") != "flat" || holder.Text("physicalNetwork") == "" {
					return nil
				}
				return []any{holder["physicalNetwork"]}
			}},
		},
		Check:     reviewBy(checkNewTags, checkSegment),
		Terraform: map[string]string{"openstack_networking_network_v2": "id"},
	},
	fields: []field{
		nameField,
		descriptionField,
		enabledField,
		bind("mtu", numberField("mtu", 0, 0, 65535, "The largest packet, in bytes.")),
		bind("port_security_enabled", spec.Field{Name: "portSecurity", Type: spec.Bool, Doc: "Whether new ports get security groups and protection from spoofing."}),
		bind("dns_domain", spec.Field{Name: "dnsDomain", Normalize: kit.Text(dnsDomain), Doc: "The domain in which Neutron publishes its ports' names. It needs the extension dns-integration."}),
		bind("shared", spec.Field{Name: "shared", Type: spec.Bool, Doc: "Whether every project can use it. For administrators."}),
		bind("router:external", spec.Field{Name: "external", Type: spec.Bool, Doc: "Whether routers and floating IPs can use it as their way out. For administrators."}),
		bind("provider:network_type", spec.Field{Name: "networkType", Flags: spec.Immutable, Doc: "The provider's type, such as flat or vlan. For administrators."}),
		bind("provider:physical_network", spec.Field{Name: "physicalNetwork", Flags: spec.Immutable, Doc: "The provider's physical network. For administrators."}),
		bind("provider:segmentation_id", spec.Field{Name: "segmentationId", Type: spec.Int, Flags: spec.Immutable, Doc: "The VLAN or tunnel number. For administrators."}),
		tagsField,
		bind("subnets", fact("subnetIds", spec.List, "The IDs of its subnets, including those that this project cannot see.")),
	},
	collection: networks, markers: inDescriptionThenTags{},
	list:         func(r *reader) ([]record, error) { return r.ownAndOffered(networks, "shared", "router:external") },
	undeclarable: []string{"qos_policy_id", "availability_zone_hints", "segments"},
	read: func(r *reader, found record, object *backends.Object) error {
		if _, offered := found["dns_domain"]; !offered {
			object.Values["dnsDomain"] = spec.Unknown{}
		}
		object.Contents = refs("Subnet", found.texts("subnets"))
		if r.noContents || object.External {
			return nil
		}
		unaddressed, err := portsIn(r, place{network: found.id()})
		if err != nil {
			return err
		}
		return containPorts(r, object, unaddressed)
	},
}

// networkFacts are what the checks of an address read of its network.
var networkFacts = []string{"subnetIds", "portSecurity"}

var (
	domainName = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)+$`)
	numericEnd = regexp.MustCompile(`\.[0-9]+\.$`)
)

const domainLimit = 253

// dnsDomain adds the final dot that Neutron wants.
func dnsDomain(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	domain := strings.ToLower(strings.TrimSuffix(text, ".")) + "."
	if !domainName.MatchString(domain) || numericEnd.MatchString(domain) || len(domain) > domainLimit {
		return "", fmt.Errorf("%q is not a domain name, such as example.com", text)
	}
	return domain, nil
}

func isTunnel(networkType string) bool {
	return slices.Contains([]string{"vxlan", "geneve", "gre"}, networkType)
}

func checkSegment(v *review) {
	networkType, physical, numbered := v.Want.Text("networkType"), v.Want.Text("physicalNetwork"), v.Want["segmentationId"] != nil
	switch number := v.Want.Int("segmentationId"); {
	case !v.isNew():
	case networkType == "" && (physical != "" || numbered):
		v.report("networkType", "it is needed beside physicalNetwork and segmentationId")
	case physical == "" && (networkType == "flat" || networkType == "vlan" && numbered):
		v.report("physicalNetwork", "this %s network needs one", networkType)
	case physical != "" && isTunnel(networkType):
		v.report("physicalNetwork", "a %s network has none", networkType)
	case numbered && networkType == "flat":
		v.report("segmentationId", "a flat network has none")
	case numbered && networkType == "vlan" && (number < 1 || number > 4094):
		v.report("segmentationId", "a VLAN is from 1 to 4094")
	}
}
