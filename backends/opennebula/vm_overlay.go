package opennebula

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

// inherited returns what a new VM gets from its template. The disks and NICs have the names that they will have.
func inherited(want spec.Values, read func(spec.Ref) spec.Values) spec.Values {
	if want["template"] == nil {
		return nil
	}
	template := read(want.Ref("template"))
	// The other attributes go after the create, since the context's variables may need them.
	parts, replaced := spec.Values{"context": template.Record("context")}, vectorNames(slices.Collect(maps.Keys(want.Record(vectorsField))))
	for _, field := range []string{"attributes", vectorsField} {
		configuration := maps.Clone(template.Record(field))
		maps.DeleteFunc(configuration, func(key string, _ any) bool {
			vector, _, _ := strings.Cut(key, "/")
			return !configurationKeys.MatchString(key) || slices.Contains(replaced, vector)
		})
		parts[field] = configuration
	}
	for field, device := range map[string]vectorType{"disks": vmDisk, "nics": vmNIC, "pciDevices": vmPCI} {
		for i, values := range template.Records(field) {
			if values.Record("attributes")["TYPE"] == "NIC" {
				continue // see isPCINIC
			}
			part := maps.Clone(values)
			part["name"] = deviceName(device.name, part.Text("name"), strconv.Itoa(i))
			parts[field] = append(parts.List(field), part)
		}
	}
	for _, action := range template.Records(scheduleField) {
		if !delayPattern.MatchString(action.Text("at")) { // the VM has it as a time, which is not yet known
			parts[scheduleField] = append(parts.List(scheduleField), action)
		}
	}
	return parts
}

// statesDevices reports whether a document says more of any disk or NIC than its name and security groups.
func statesDevices(values spec.Values) bool {
	return slices.ContainsFunc(slices.Concat(values.Records("disks"), values.Records("nics")), func(device spec.Values) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(device)), func(key string) bool { return key != "name" && key != "securityGroups" })
	})
}

// overlayDevices lays each declared device over the template's of that name, or adds it after them. It leaves out those
// that the call removes. The rest keep their names though they move up: without disk0, the first disk is still disk1.
func overlayDevices(p *patch, device vectorType, call backends.Call, field string) error {
	declared, removed := call.Values.Records(field), call.Parts[field]
	if len(declared)+len(removed) == 0 {
		return nil
	}
	var vectors []*node
	var names []string
	moves := map[string]string{} // from each place in the template, such as disk1, to that in the VM or to ""
	for i, vector := range p.live.all(device.name) {
		name, from := deviceName(device.name, vector.get("NAME"), strconv.Itoa(i)), strings.ToLower(device.name)+strconv.Itoa(i)
		moves[from] = ""
		if !slices.ContainsFunc(removed, func(change backends.PartChange) bool { return record(change.Before).Text("name") == name }) {
			moves[from] = strings.ToLower(device.name) + strconv.Itoa(len(vectors))
			vectors, names = append(vectors, vector.clone()), append(names, name)
		}
	}
	for _, values := range declared {
		if i := slices.IndexFunc(names, func(name string) bool { return sameNICName(name, values["name"]) }); i >= 0 {
			vectors[i] = writeDevice(device, vectors[i], values)
		} else {
			vectors, names = append(vectors, writeDevice(device, nil, values)), append(names, values.Text("name"))
		}
	}
	for i, vector := range vectors {
		// A NIC that is sent the name that it would get anyway is renamed, so it is sent none.
		if vector.set("NAME", names[i]); names[i] == "NIC"+strconv.Itoa(i) && device.name == "NIC" {
			vector.put("NAME")
		}
	}
	p.replace(device.name, vectors)
	if device.name == "NIC" {
		reattachAliases(p, vectors, names)
	}
	if len(removed) == 0 || call.Values.Record("attributes").Has("OS/BOOT") {
		return nil
	}
	return moveBootDevices(p, moves)
}

// reattachAliases has the template's aliases follow their NICs, and leaves out those whose NIC has gone.
func reattachAliases(p *patch, nics []*node, names []string) {
	var kept []*node
	for _, alias := range p.live.all("NIC_ALIAS") {
		i := slices.IndexFunc(names, func(name string) bool { return sameNICName(name, alias.get("PARENT")) })
		if i < 0 {
			continue
		}
		parent := names[i]
		if ownNICName.MatchString(nics[i].get("NAME")) {
			parent = "_" + parent
		}
		kept = append(kept, alias.clone())
		kept[len(kept)-1].set("PARENT", parent)
	}
	if p.live.first("NIC_ALIAS") != nil {
		p.replace("NIC_ALIAS", kept)
	}
}

// moveBootDevices rewrites a boot order such as "disk1,nic0", which goes by place.
func moveBootDevices(p *patch, moves map[string]string) error {
	boot := p.merged().get("OS/BOOT")
	if boot == "" {
		return nil
	}
	var order []string
	for _, place := range strings.FieldsFunc(strings.ToLower(boot), func(r rune) bool { return r == ',' || r == ' ' }) {
		if to, moved := moves[place]; !moved {
			order = append(order, place)
		} else if to != "" {
			order = append(order, to)
		}
	}
	return p.set("OS/BOOT", strings.Join(order, ","))
}

// pinNames has a device that names an image or network, but not its owner, go on meaning that user's.
// oned would look among those of the VM's owner.
func pinNames(p *patch, userID string) {
	attributes := p.merged()
	for device, noun := range map[string]string{"DISK": "IMAGE", "NIC": "NETWORK", "NIC_ALIAS": "NETWORK"} {
		vectors := attributes.all(device)
		for i, vector := range vectors {
			if vector.get(noun) != "" && vector.get(noun+"_UID")+vector.get(noun+"_UNAME") == "" {
				vectors[i] = vector.clone()
				vectors[i].set(noun+"_UID", userID)
				p.replace(device, vectors)
			}
		}
	}
}
