package openstack

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/invctl/invctl/spec"
)

const serverTagCount = 50

var checkServer = reviewBy(
	checkServerLock, checkServerState, checkTextsForNova, checkServerLimits, checkNewTags, checkMetadataKeys("_:.-"),
	checkFlavor, checkServerImage, checkRootVolume, checkBootVolume, checkVolumes, checkNewNICs, checkServerGroups, checkFloatingIPsKeepTheirNICs,
)

// novaWrites returns the fields whose changes Nova refuses in some states. The marker counts as metadata:
// it is written when an object is retired, and when nothing else is.
func novaWrites(v *review) []string {
	written := slices.DeleteFunc([]string{"flavor", "nics", "volumes", "powerState", "metadata", "tags"}, func(field string) bool { return !v.Changes(field) })
	retired := v.Stated == nil && v.Changes(spec.NameField)
	if onlyMarked := len(written) == 0 && !v.changesAny(spec.NameField, "description", "securityGroups", "rootVolumeSize"); retired || onlyMarked {
		return append(written, "")
	}
	return written
}

func describeWrite(field string) string {
	if field == "" {
		return "write its marker"
	}
	return "change this"
}

func checkServerLock(v *review) {
	if written := slices.DeleteFunc(novaWrites(v), func(field string) bool { return field == "tags" }); v.Live.Bool("locked") && len(written) > 0 {
		v.report(written[0], "the server is locked, so Nova will not %s: run `openstack server unlock %s` first", describeWrite(written[0]), v.Self.ID)
	}
}

// allowedStates are those in which Nova takes a change of each field; "" is the marker.
var allowedStates = map[string][]string{
	"flavor":   {running, stopped},
	"nics":     {running, stopped, "paused"},
	"volumes":  {running, stopped, "paused", "resized", "shelved", "shelved_offloaded"},
	"metadata": {running, stopped, "paused", "suspended"},
	"tags":     {running, stopped, "paused", "suspended"},
	"":         {running, stopped, "paused", "suspended"},
}

func checkServerState(v *review) {
	state, wanted := v.Live.Text("powerState"), v.written("powerState")
	switch {
	case state == "", isDormant(state) && wanted == running, state == "error" && wanted == stopped && len(novaWrites(v)) == 1:
		return
	case awaitsConfirmation(v.Live.Text("status")) && !v.Changes("flavor"):
		state = "resized"
	}
	for _, field := range novaWrites(v) {
		allowed, limited := allowedStates[field]
		if !limited {
			allowed = []string{running, stopped}
		}
		if !slices.Contains(allowed, state) {
			condition, advice := explainState(v, state)
			v.report(field, "the server %s, so Nova will not %s: %s", condition, describeWrite(field), advice)
			return
		}
	}
}

func explainState(v *review, state string) (condition, advice string) {
	switch {
	case state == "resized":
		return "waits for a resize to be confirmed", "state its new flavor, or confirm or revert the resize first"
	case state == "error":
		return fmt.Sprintf("is in the state ERROR (%s)", cmp.Or(sentence(v.Live.Text("fault")), "Nova gives no reason")),
			"repair it, or remove it with invctl delete and apply again"
	case isDormant(state):
		return "is " + state, "apply powerState: running first"
	}
	return "is " + state, "bring it back to running or stopped first"
}

func checkTextsForNova(v *review) {
	if v.Changes(spec.NameField) && v.Want.Text(spec.NameField) == "" {
		v.report(spec.NameField, "Nova needs a name")
	}
	for _, field := range []string{spec.NameField, "description"} {
		if strings.ContainsFunc(strings.TrimSuffix(v.written(field), "\n"), func(r rune) bool { return !unicode.IsGraphic(r) || r > 0xFFFF }) {
			v.report(field, "Nova takes only one line of printable characters here, and no emoji")
		}
	}
}

func checkServerLimits(v *review) {
	if count := len(v.Want.List("tags")); v.Changes("tags") && count > serverTagCount {
		v.report("tags", "it would have %d, and Nova takes %d", count, serverTagCount)
	}
	userData := v.Want.Text("userData")
	if secret, hidden := v.Want["userData"].(spec.Secret); hidden {
		userData = secret.Reveal()
	}
	if err := checkUserData(userData); err != nil && v.isNew() {
		v.report("userData", "%s", strings.TrimPrefix(err.Error(), "userData "))
	}
}

func checkFlavor(v *review) {
	ref := v.Want.Ref("flavor")
	wanted := v.Read(ref)
	switch {
	case !v.Changes("flavor") || awaitsConfirmation(v.Live.Text("status")):
	case strings.HasPrefix(ref.ID, retiredFlavor), wanted.Bool("disabled"):
		v.report("flavor", "Nova no longer offers %s, so only the servers that have it can keep it: choose another", v.nameOf(ref))
	case v.isNew() || !wanted.Has("disk"):
	case bootsFromImage(v) && wanted.Size("disk") < v.Live.Size("rootDisk"):
		v.report("flavor", "%s has a disk of %s, and a resize cannot shrink the server's %s: choose a larger flavor, or use --replace",
			v.nameOf(ref), wanted.Size("disk"), v.Live.Size("rootDisk"))
	case wanted.Size("ephemeralDisk") < v.Live.Size("ephemeralDisk"):
		v.report("flavor", "%s has an ephemeral disk of %s, and a resize cannot shrink the server's %s: choose a larger flavor, or use --replace",
			v.nameOf(ref), wanted.Size("ephemeralDisk"), v.Live.Size("ephemeralDisk"))
	}
}

func bootsFromImage(v *review) bool {
	return v.Live.Has("rootDisk") || v.isNew() && v.Want["image"] != nil && !v.Want.Has("rootVolumeSize")
}

func checkServerImage(v *review) {
	if !v.Changes("flavor") || !bootsFromImage(v) || awaitsConfirmation(v.Live.Text("status")) {
		return
	}
	ref := v.Want.Ref("image")
	source, disk := v.Read(ref), v.Read(v.Want.Ref("flavor")).Size("disk")
	if v.isNew() {
		checkImageActive(v, ref)
	}
	if needed := max(source.Size("minDisk"), source.Size("size")); disk > 0 && disk < needed {
		v.report("flavor", "%s has a disk of %s, and the image %s needs %s: choose a larger flavor", v.nameOf(v.Want.Ref("flavor")), disk, v.nameOf(ref), needed)
	}
	checkMemory(v, source.Size("minMemory"), "the image "+v.nameOf(ref))
}

func checkMemory(v *review, needed spec.Bytes, by string) {
	ref := v.Want.Ref("flavor")
	if memory := v.Read(ref).Size("memory"); memory > 0 && memory < needed {
		v.report("flavor", "%s has %s of memory, and %s needs %s: choose a larger flavor", v.nameOf(ref), memory, by, needed)
	}
}

func checkBootVolume(v *review) {
	ref := v.Want.Ref("bootVolume")
	if !v.isNew() || v.Want["bootVolume"] == nil {
		return
	}
	root := v.Read(ref)
	content := root // what says whether it boots, and in how much memory
	if ref.ID == "" && root["snapshot"] != nil {
		content = v.Read(root.Ref("snapshot"))
	} else if ref.ID == "" {
		content = v.Read(root.Ref("image"))
	}
	switch holder := root.Ref("attachedTo"); {
	case root.Text("obstacle") != "":
		v.report("bootVolume", "%s", root.Text("obstacle"))
	case content["bootable"] == false, ref.ID == "" && root["image"] == nil && root["snapshot"] == nil:
		v.report("bootVolume", "the volume %s is not bootable: make it from an image, or from a snapshot of a bootable volume", v.nameOf(ref))
	case holder.ID != "" && v.Read(holder).Ref("bootVolume") != ref:
		v.report("bootVolume", "the volume %s is attached to the server %s: detach it in an earlier run", v.nameOf(ref), v.nameOf(holder))
	case slices.Contains(v.Want.Refs("volumes"), ref):
		v.report("volumes", "%s is the boot volume: take it out of volumes", v.nameOf(ref))
	}
	checkMemory(v, content.Size("minMemory"), "the image on the volume "+v.nameOf(ref))
}

func checkVolumes(v *review) {
	if !v.Changes("volumes") {
		return
	}
	wanted := v.Want.Refs("volumes")
	if root := v.Live.Ref("rootVolume"); root.ID != "" && !slices.Contains(wanted, root) {
		v.report("volumes", "the server boots from %s, which Nova will not detach: keep it in volumes", v.nameOf(root))
	}
	for _, ref := range wanted {
		if slices.Contains(v.Live.Refs("volumes"), ref) || ref == v.Want.Ref("bootVolume") && v.isNew() {
			continue
		}
		disk := v.Read(ref)
		holder := v.Read(disk.Ref("attachedTo"))
		switch name, state := holder.Text(spec.NameField), holder.Text("powerState"); {
		case disk.Text("obstacle") != "":
			v.report("volumes", "%s", disk.Text("obstacle"))
		case holder.Ref("bootVolume") == ref, holder.Ref("rootVolume") == ref:
			v.report("volumes", "the server %s boots from the volume %s: delete that server in an earlier run", name, v.nameOf(ref))
		case holder.Bool("locked"):
			v.report("volumes", "the volume %s is on the server %s, which is locked: unlock that first", v.nameOf(ref), name)
		case state != "" && !slices.Contains(allowedStates["volumes"], state):
			v.report("volumes", "the volume %s is on the server %s, from which Nova detaches nothing in the state %s", v.nameOf(ref), name, state)
		}
	}
}

func checkNewNICs(v *review) {
	for _, nic := range v.Want.Records("nics") {
		switch {
		case nic.Has("mac"): // it is there already
		case nic["port"] != nil:
			checkPortOfNIC(v, nic)
		case nic["network"] == nil:
			v.report("nics", "%v", errNICNeedsNetwork)
		default:
			checkNetworkHasSubnet(v, "nics", nic.Ref("network"))
			checkFixedAddress(v, "nics", nic.Ref("network"), nic.Text("address"))
		}
	}
}

func checkPortOfNIC(v *review, nic spec.Values) {
	ref := nic.Ref("port")
	plugged := v.Read(ref)
	addresses, known := fixedAddressesOf(ref, plugged)
	switch address := nic.Text("address"); {
	case plugged.Text("obstacle") != "":
		v.report("nics", "%s", plugged.Text("obstacle"))
	case nic["network"] != nil && plugged["network"] != nil && nic.Ref("network") != plugged.Ref("network"):
		v.report("nics", "the port %s is not on the network %s: leave network out", v.nameOf(ref), v.nameOf(nic.Ref("network")))
	case known && len(addresses) == 0 && !plugged.Bool("addressLater"):
		v.report("nics", "the port %s has no address, which Nova needs", v.nameOf(ref))
	case known && address != "" && !slices.Contains(addresses, address):
		v.report("nics", "the port %s does not have the address %s: state that on the Port", v.nameOf(ref), address)
	}
}

func checkServerGroups(v *review) {
	groups := v.Want.Refs("securityGroups")
	if !v.Changes("securityGroups") {
		if groups = v.Stated.Refs("securityGroups"); !v.Changes("nics") {
			return
		}
	}
	filtered := func(nic spec.Values) bool {
		switch {
		case nic["port"] != nil:
			return hasPortSecurity(v, v.Read(nic.Ref("port")))
		case nic.Has("mac"):
			return nic["portSecurity"] != false
		}
		return v.Read(nic.Ref("network"))["portSecurity"] != false
	}
	switch {
	case len(groups) == 0 || v.Live.Text("status") == "BUILD":
	case !slices.ContainsFunc(v.Want.Records("nics"), filtered):
		v.report("securityGroups", "the server would have no NIC with port security, so no group can filter it: give it one, or remove the groups")
	case !v.isNew() && v.Changes("securityGroups") && !slices.ContainsFunc(v.Live.Records("nics"), filtered):
		v.report("securityGroups", "groups are joined before NICs are added, and the server has no NIC with port security yet: "+
			"add the NIC in an earlier run, or state the groups on its Port alone")
	}
	checkGroupsAgree(v)
}

// lostFloatingIPs returns those whose NIC goes from under them. The plan does not point such a one at the server again, since it leads there now.
func lostFloatingIPs(v *review) []neighbour {
	if v.isNew() || !v.Changes("nics") {
		return nil
	}
	return slices.DeleteFunc(v.referring("FloatingIP", "server", v.Self), func(floating neighbour) bool {
		return floating.Text("association") != associationOf(floating.Values) || !slices.ContainsFunc(v.Live.Records("nics"), func(nic spec.Values) bool {
			stays := slices.ContainsFunc(v.Want.Records("nics"), func(kept spec.Values) bool { return kept["mac"] == nic["mac"] })
			return !stays && !nic.Has("port") && nic.Text("address") == floating.Text("presentAddress")
		})
	})
}

// checkFloatingIPsKeepTheirNICs refuses a run that would end with a document untrue.
func checkFloatingIPsKeepTheirNICs(v *review) {
	for _, floating := range lostFloatingIPs(v) {
		if v.StatedFor(floating.ref)["server"] != nil {
			v.report("nics", "the floating IP %s is declared to lead to this server, and would lead nowhere once the NIC with %s has gone: "+
				"give it server: null in this run, and name the server again in the next", floating.Text("address"), floating.Text("presentAddress"))
		}
	}
}

func warnOfLostFloatingIPs(v *review) {
	for _, floating := range lostFloatingIPs(v) {
		if v.StatedFor(floating.ref)["server"] == nil {
			v.report("nics", "the floating IP %s leads to %s, and will lead nowhere once that NIC has gone", floating.Text("address"), floating.Text("presentAddress"))
		}
	}
}

// warnOfStrandedFloatingIPs names those that the plan neither moves nor deletes. One that leads to a Port stays with that.
func warnOfStrandedFloatingIPs(v *review) {
	for _, floating := range v.referring("FloatingIP", "server", v.Self) {
		goes := func(nic spec.Values) bool {
			return !nic.Has("port") && nic.Text("address") == floating.Text("fixedAddress")
		}
		if floating.Text("association") == associationOf(floating.Values) && slices.ContainsFunc(v.Live.Records("nics"), goes) {
			v.report("", "the floating IP %s leads to it, and will lead nowhere. To move it to another server, or to this one's replacement, declare it with that server",
				floating.Text("address"))
		}
	}
}

// warnOfForcedDelete says beforehand what reclaimNeeded will do. Nova does not tell whether it soft-deletes.
func warnOfForcedDelete(v *review) {
	if needed := neededAfterDelete(v); needed != "" {
		v.report("", "if this cloud soft-deletes, the delete is forced and cannot be restored, since this run needs its %s", needed)
	}
}

func neededAfterDelete(v *review) string {
	describe := func(ref spec.Ref) string { return strings.ToLower(ref.Kind) + " " + v.nameOf(ref) }
	deleted := func(ref spec.Ref) bool { return ref.ID != "" && v.Deletes(ref) }
	taken := func(field string, ref spec.Ref) bool { return len(v.Referrers("Server", field, ref)) > 0 }
	if root := v.Want.Ref("bootVolume"); deleted(root) || taken("bootVolume", root) {
		return describe(root)
	}
	held := slices.Concat(v.Live.Refs("volumes"), v.Want.Refs("securityGroups"))
	for _, nic := range v.Want.Records("nics") {
		if port := nic.Ref("port"); nic.Bool("portGoesAlong") || taken("nics.port", port) {
			return describe(port)
		}
		for _, other := range v.Referrers("Server", "nics.network", nic.Ref("network")) {
			if slices.ContainsFunc(other.Records("nics"), func(its spec.Values) bool {
				return its["network"] == nic["network"] && its["address"] != nil && its["address"] == nic["address"]
			}) {
				return "address " + nic.Text("address")
			}
		}
		held = append(held, nic.Ref("port"), nic.Ref("subnet"), nic.Ref("network"))
	}
	if i := slices.IndexFunc(held, deleted); i >= 0 {
		return describe(held[i])
	}
	return ""
}
