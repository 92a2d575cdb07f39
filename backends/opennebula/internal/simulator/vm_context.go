package simulator

import (
	"cmp"
	"maps"
	"regexp"
	"strconv"
	"strings"
)

// networkContext maps each ETHn_ key to the attribute of the NIC, range or network that it shows.
var networkContext = vector{
	"IP": "IP", "MAC": "MAC", "MASK": "NETWORK_MASK", "NETWORK": "NETWORK_ADDRESS", "GATEWAY": "GATEWAY", "DNS": "DNS",
	"SEARCH_DOMAIN": "SEARCH_DOMAIN", "MTU": "GUEST_MTU", "METRIC": "METRIC", "METHOD": "METHOD", "VLAN_ID": "VLAN_ID",
	"ROUTES": "ROUTES", "EXTERNAL": "EXTERNAL", "IP6": "IP6_GLOBAL", "IP6_ULA": "IP6_ULA", "IP6_GATEWAY": "GATEWAY6",
	"IP6_METRIC": "IP6_METRIC", "IP6_METHOD": "IP6_METHOD", "IP6_PREFIX_LENGTH": "PREFIX_LENGTH",
	"VROUTER_IP": "VROUTER_IP", "VROUTER_IP6": "VROUTER_IP6", "VROUTER_MANAGEMENT": "VROUTER_MANAGEMENT",
}

var (
	// variablePattern matches an escaped character, or a "$" with any name and [FIELD...] after it.
	variablePattern   = regexp.MustCompile(`\\.|\$(\w*)(?:\[\s*(\w+)[^\]]*\])?`)
	filePattern       = regexp.MustCompile(`\$FILE(\[[^\]]*\])`)
	networkKeyPattern = regexp.MustCompile(`^ETH\d+_\w+$`)
)

func (inv *inventory) createContext(v *vm) error {
	context := v.hardware.vector("CONTEXT")
	if context == nil {
		return nil
	}
	disks := v.hardware.vectors("DISK")
	context["DISK_ID"], context["TARGET"] = nextDeviceID(disks, "DISK_ID"), cmp.Or(context["TARGET"], freeTarget(disks, cdromPrefix))
	files, err := inv.findFiles(v, context["FILES_DS"])
	delete(context, "FILES_DS")
	if err = cmp.Or(err, inv.expand(v, context)); err != nil {
		return err
	}
	for _, img := range files {
		context["FILES_DS"] += img.source + ":'" + img.name + "' "
	}
	context.inherit(v.hardware.get, "VROUTER_ID", "VROUTER_KEEPALIVED_ID", "VROUTER_KEEPALIVED_PASSWORD")
	inv.describeNetworks(v, context)
	return nil
}

// findFiles resolves each $FILE[IMAGE_ID=…] or $FILE[IMAGE=…]. The VM does not count among the users of such an image.
func (inv *inventory) findFiles(v *vm, text string) (files []*image, err error) {
	for _, match := range filePattern.FindAllStringSubmatch(text, -1) {
		reference, err := inv.parseVector("FILE="+match[1], "FILE")
		if err != nil {
			return nil, err
		}
		img, err := inv.findImage(reference, v.uid)
		if err != nil {
			return nil, err
		}
		files = append(files, img)
	}
	return files, nil
}

func (inv *inventory) findBootFiles(v *vm, os vector) error {
	for _, key := range []string{"KERNEL_DS", "INITRD_DS"} {
		files, err := inv.findFiles(v, os[key])
		if err != nil {
			return err
		}
		for _, img := range files {
			os[key+"_ID"], os[key+"_SOURCE"], os[key+"_DSID"] = strconv.Itoa(img.id), img.source, strconv.Itoa(img.datastore.id)
		}
	}
	return nil
}

// expand replaces $NAME and $SECTION[FIELD]. An unknown variable becomes empty.
func (inv *inventory) expand(v *vm, context vector) (err error) {
	for key, text := range context {
		context[key] = variablePattern.ReplaceAllStringFunc(text, func(match string) string {
			if match[0] == '\\' {
				return match
			}
			parts := variablePattern.FindStringSubmatch(strings.ToUpper(match))
			if parts[1] == "" {
				err = invalid("Error parsing: CONTEXT/%s has a $ with no name after it.", key)
			}
			return inv.variable(v, parts[1], parts[2])
		})
	}
	return err
}

func (inv *inventory) variable(v *vm, name, field string) string {
	if owner, found := inv.users.items[v.uid]; found && name == "USER" {
		return owner.tpl.get(field)
	}
	if field != "" {
		return cmp.Or(v.hardware.vector(name)[field], v.tpl.vector(name)[field])
	}
	own := vector{"NAME": v.name, "UID": strconv.Itoa(v.uid), "UNAME": v.userName, "GID": strconv.Itoa(v.gid), "GNAME": v.groupName}
	return cmp.Or(own[name], v.hardware.get(name), v.tpl.get(name))
}

func (inv *inventory) describeNetworks(v *vm, context vector) {
	if !isYes(context["NETWORK"]) {
		return
	}
	for _, nic := range v.hardware.vectors("NIC") {
		n := inv.networkOf(nic)
		if n == nil {
			continue
		}
		r, _ := n.findRange(number(nic["AR_ID"]))
		for key, source := range networkContext {
			context["ETH"+nic["NIC_ID"]+"_"+key] = cmp.Or(nic[source], choose(key == "IP6", nic["IP6"], ""), choose(key == "IP", "", n.attribute(r, source)))
		}
	}
}

// updateContext expands only the values that change, so writing a context back as it was read is harmless.
func (inv *inventory) updateContext(v *vm, asked vector, merge bool) error {
	current := v.hardware.vector("CONTEXT")
	if asked == nil {
		return nil
	}
	if current == nil {
		return invalid("Virtual machine does not have context, cannot add a new one.")
	}
	changed := vector{}
	for key, text := range asked {
		if old, present := current[key]; present && old == text || key == "TARGET" || key == "DISK_ID" {
			continue
		}
		if networkKeyPattern.MatchString(key) {
			return invalid("Unable to update %s, update NIC to update network context", key)
		}
		if key == "FILES_DS" && strings.TrimSpace(filePattern.ReplaceAllString(text, "")) != "" {
			return invalid("Error parsing: CONTEXT/FILES_DS holds more than $FILE variables.")
		}
		changed[key] = text
	}
	if err := inv.expand(v, changed); err != nil {
		return err
	}
	if !merge {
		maps.DeleteFunc(current, func(key, _ string) bool {
			_, kept := asked[key]
			return !kept && key != "TARGET" && key != "DISK_ID"
		})
	}
	maps.Copy(current, changed)
	if !merge || changed["NETWORK"] != "" {
		inv.describeNetworks(v, current)
	}
	return nil
}
