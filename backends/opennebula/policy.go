package opennebula

import (
	"maps"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

// policy is what oned.conf allows the caller.
type policy struct {
	// restricted has, for VM, VNET and IMAGE, the attributes that only an administrator may set, separated by spaces.
	// It is empty for an administrator.
	restricted           map[string]string
	allowsNetworkContext bool
	// groupDrivers are the authentication drivers that alone decide their users' groups.
	groupDrivers []string
	// resizingDrivers can resize a VM that runs.
	resizingDrivers []string
	vdcGrants       map[string][]aclRule
}

func readPolicy(configuration *node, u caller) policy {
	p := policy{restricted: map[string]string{}, allowsNetworkContext: strings.EqualFold(configuration.get("CONTEXT_ALLOW_ETH_UPDATES"), "YES")}
	p.vdcGrants = readVDCGrants(configuration)
	for _, driver := range configuration.all("AUTH_MAD_CONF") {
		if strings.EqualFold(driver.get("DRIVER_MANAGED_GROUPS"), "YES") {
			p.groupDrivers = append(p.groupDrivers, driver.get("NAME"))
		}
	}
	for _, driver := range configuration.all("VM_MAD") {
		if strings.EqualFold(driver.get("LIVE_RESIZE"), "YES") {
			p.resizingDrivers = append(p.resizingDrivers, driver.get("NAME"))
		}
	}
	if !u.isAdmin() {
		for _, noun := range []string{"VM", "VNET", "IMAGE"} {
			p.restricted[noun] = strings.ToUpper(strings.Join(configuration.texts(noun+"_RESTRICTED_ATTR"), " "))
		}
	}
	return p
}

// restrictedVectors names the vector that each part of a field is.
var restrictedVectors = map[string]string{"disks": "DISK", "nics": "NIC", "aliases": "NIC_ALIAS", "addressRanges": "AR"}

// checkRestricted refuses an attribute that only an administrator may set. The list comes with an object that exists
// or with a VM's template, so any other new object is left to oned.
func (k *kind) checkRestricted(p spec.Proposal) (f findings) {
	restricted := p.Live.Text("restricted")
	if p.Live == nil {
		restricted = p.Read(p.Want.Ref("template")).Text("restricted")
	}
	if restricted == "" {
		return nil
	}
	inherits := attributePaths(p.Read(p.Want.Ref("template")))
	refuse := func(field, path string, value any) {
		name, _, _ := strings.Cut(path, "/")
		if (hasWord(restricted, path) || hasWord(restricted, name)) && (p.Live != nil || revealed(value) != inherits[path]) {
			f.add(field, "only an administrator may set %s, which oned.conf restricts", path)
		}
	}
	for _, b := range k.bound {
		if p.Changes(b.Name) && p.Stated.Has(b.Name) {
			refuse(b.Name, b.key, p.Want[b.Name])
		}
	}
	for _, key := range changedKeys(p, "attributes") {
		refuse("attributes", key, p.Want.Record("attributes")[key])
	}
	for _, key := range changedKeys(p, vectorsField) {
		refuse(vectorsField, parsePlacedKey(key).path(), p.Want.Record(vectorsField)[key])
	}
	for _, key := range changedKeys(p, "context") {
		refuse("context", "CONTEXT/"+key, p.Want.Record("context")[key])
	}
	for _, field := range slices.Sorted(maps.Keys(restrictedVectors)) {
		if !p.Changes(field) {
			continue
		}
		for _, part := range p.Want.Records(field) {
			attributes := part.Record("attributes")
			for _, key := range slices.Sorted(maps.Keys(attributes)) {
				held := func(live spec.Values) bool {
					return revealed(live.Record("attributes")[key]) == revealed(attributes[key])
				}
				if !slices.ContainsFunc(p.Live.Records(field), held) {
					refuse(field, restrictedVectors[field]+"/"+key, attributes[key])
				}
			}
		}
	}
	return f
}

// attributePaths returns an object's attributes, context and parts' attributes, by the paths that oned.conf uses.
func attributePaths(values spec.Values) map[string]string {
	paths := map[string]string{}
	add := func(prefix string, attributes spec.Values) {
		for key, value := range attributes {
			paths[prefix+key] = revealed(value)
		}
	}
	add("", values.Record("attributes"))
	for key, value := range values.Record(vectorsField) {
		paths[parsePlacedKey(key).path()] = revealed(value)
	}
	add("CONTEXT/", values.Record("context"))
	for field, vector := range restrictedVectors {
		for _, part := range values.Records(field) {
			add(vector+"/", part.Record("attributes"))
		}
	}
	return paths
}
