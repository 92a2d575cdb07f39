package opennebula

import (
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/spec"
)

// aclRule is a rule as oned has it. The user, resource and zone each hold an ID in their lower 32 bits,
// and one of the selectors below says what that is the ID of.
type aclRule struct{ user, resource, rights, zone int64 }

const (
	aclOne     = 1 << 32
	aclGroup   = 1 << 33
	aclAll     = 1 << 34
	aclCluster = 1 << 35
)

// aclRights are in the order of their bits.
var aclRights = []string{"use", "manage", "admin", "create"}

type aclResource struct {
	word, kind                      string // kind is "" for one that invctl lacks
	bit                             int
	clustered, ungrouped, federated bool
}

var aclResources = []aclResource{
	{word: "vm", kind: "VirtualMachine", bit: 36},
	{word: "host", kind: "Host", bit: 37, clustered: true, ungrouped: true},
	{word: "network", kind: "VirtualNetwork", bit: 38, clustered: true},
	{word: "image", kind: "Image", bit: 39},
	{word: "user", kind: "User", bit: 40, federated: true},
	{word: "template", kind: "Template", bit: 41},
	{word: "group", kind: "Group", bit: 42, ungrouped: true, federated: true},
	{word: "datastore", kind: "Datastore", bit: 44, clustered: true},
	{word: "cluster", kind: "Cluster", bit: 45, ungrouped: true},
	{word: "document", bit: 46},
	{word: "zone", bit: 47, ungrouped: true, federated: true},
	{word: "securityGroup", kind: "SecurityGroup", bit: 48},
	{word: "vdc", kind: "VDC", bit: 49, ungrouped: true, federated: true},
	{word: "virtualRouter", kind: "VirtualRouter", bit: 50},
	{word: "marketplace", bit: 51},
	{word: "marketplaceApp", bit: 52},
	{word: "vmGroup", kind: "VMGroup", bit: 53},
	{word: "networkTemplate", bit: 54},
	{word: "backupJob", bit: 56},
}

func resourceWords() (words []string) {
	for _, r := range aclResources {
		words = append(words, r.word)
	}
	return words
}

func resourceKinds() (kinds []string) {
	for _, r := range aclResources {
		if r.kind != "" {
			kinds = append(kinds, r.kind)
		}
	}
	return kinds
}

func resourceBits(words ...string) (bits int64) {
	for _, r := range aclResources {
		if slices.Contains(words, r.word) {
			bits |= 1 << r.bit
		}
	}
	return bits
}

func rightBits(words ...string) (bits int64) {
	for i, word := range aclRights {
		if slices.Contains(words, word) {
			bits |= 1 << i
		}
	}
	return bits
}

func parseRule(element *node) aclRule {
	field := func(name string) int64 {
		bits, _ := strconv.ParseInt(element.get(name), 16, 64) // a rule with no bits cannot be stated
		return bits
	}
	return aclRule{field("USER"), field("RESOURCE"), field("RIGHTS"), field("ZONE")}
}

func (r aclRule) arguments() (args []any) {
	for _, bits := range []int64{r.user, r.resource, r.rights, r.zone} {
		args = append(args, strconv.FormatInt(bits, 16))
	}
	return args
}

// selectorBits has the fields that narrow a rule's objects.
var selectorBits = map[string]int64{"object": aclOne, "group": aclGroup, "cluster": aclCluster, "allObjects": aclAll}

func encodeRule(values spec.Values, zoneID string) aclRule {
	r := aclRule{aclAll, resourceBits(values.Texts("resources")...), rightBits(values.Texts("rights")...), aclOne | number(zoneID)}
	switch subject := values.Ref("subject"); subject.Kind {
	case "User":
		r.user = aclOne | number(subject.ID)
	case "Group":
		r.user = aclGroup | number(subject.ID)
	}
	for field, selector := range selectorBits {
		if values[field] != nil {
			r.resource |= selector | number(values.Ref(field).ID)
		}
	}
	if values["zones"] == allZones {
		r.zone = aclAll
	}
	return r
}

// values also reports whether a document of that zone could state the rule.
func (r aclRule) values(zoneID string) (_ spec.Values, expressible bool) {
	ref := func(kind string, bits int64) spec.Ref { return spec.Ref{Kind: kind, ID: format(bits & (aclOne - 1))} }
	values := spec.Values{"zones": thisZone}
	if r.zone&aclAll != 0 {
		values["zones"] = allZones
	}
	switch {
	case r.user&aclOne != 0:
		values["subject"] = ref("User", r.user)
	case r.user&aclGroup != 0:
		values["subject"] = ref("Group", r.user)
	default:
		values["everybody"] = true
	}
	for _, right := range aclRights {
		if r.rights&rightBits(right) != 0 {
			values["rights"] = append(values.List("rights"), right)
		}
	}
	objectKind := ""
	for _, resource := range aclResources {
		if r.resource&(1<<resource.bit) != 0 {
			values["resources"], objectKind = append(values.List("resources"), resource.word), resource.kind
		}
	}
	switch {
	case r.resource&aclGroup != 0:
		values["group"] = ref("Group", r.resource)
	case r.resource&aclCluster != 0:
		values["cluster"] = ref("Cluster", r.resource)
	case r.resource&aclAll != 0:
		values["allObjects"] = true
	case objectKind != "":
		values["object"] = ref(objectKind, r.resource)
	}
	return values, encodeRule(values, zoneID) == r && checkSelector(values) == nil
}

// vdcRules returns the rules that a VDC gives to a group in the site's zone.
func (c *conn) vdcRules(vdc *node, group int64) (rules []aclRule) {
	if !slices.Contains(vdc.texts("GROUPS/ID"), format(group&^aclGroup)) {
		return nil
	}
	for _, resource := range vdcResources {
		for _, id := range resource.ids(c, vdc) {
			selector := aclOne | number(id)
			if id == allResources {
				selector = aclAll
			} else if resource.kind == "Cluster" {
				selector = aclCluster | number(id)
			}
			for _, grant := range c.policy.vdcGrants[resource.element] {
				rules = append(rules, aclRule{group, grant.resource | selector, grant.rights, aclOne | number(c.zone.id)})
			}
		}
	}
	return rules
}

// readVDCGrants returns, by the element of a VDC's resource, what oned.conf lets its groups do.
func readVDCGrants(configuration *node) map[string][]aclRule {
	grant := func(setting, resource string) aclRule {
		rights := strings.ToLower(configuration.get("DEFAULT_VDC_" + setting + "_ACL"))
		return aclRule{resource: resourceBits(resource), rights: rightBits(strings.Split(rights, "+")...)}
	}
	return map[string][]aclRule{
		"HOST": {grant("HOST", "host")}, "VNET": {grant("VNET", "network")}, "DATASTORE": {grant("DATASTORE", "datastore")},
		"CLUSTER": {grant("CLUSTER_HOST", "host"), grant("CLUSTER_NET", "network"), grant("CLUSTER_DATASTORE", "datastore")},
	}
}

// adminRules returns the rules that a user has as the administrator of a group.
func adminRules(group *node, user int64) []aclRule {
	if !slices.Contains(group.texts("ADMINS/ID"), format(user&^aclOne)) {
		return nil
	}
	id := number(group.get("ID"))
	owned := resourceBits("vm", "network", "image", "template", "document", "securityGroup", "virtualRouter", "vmGroup", "backupJob")
	return []aclRule{
		{user, resourceBits("user") | aclGroup | id, rightBits(aclRights...), aclAll},
		{user, owned | aclGroup | id, rightBits("use", "manage"), aclAll},
		{user, resourceBits("virtualRouter") | aclAll, rightBits("create"), aclAll},
		{user, resourceBits("group") | aclOne | id, rightBits("manage"), aclAll},
	}
}
