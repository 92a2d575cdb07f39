package vsphere

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/spec"
)

// memoryStep is what a VM's memory is a multiple of.
const memoryStep = 4 * spec.MiB

// template has the fields of what a new VM is cloned from, and is nil for any other VM.
func (r *review) template() spec.Values {
	if !r.isNew() {
		return nil
	}
	return r.follow("template")
}

// inherited has the plain fields that a new VM gets from its template, OVF or library item.
func (r *review) inherited() spec.Values {
	if found := r.contents(); found != nil {
		return found.settings
	}
	return r.template()
}

// settings has the VM's plain fields as the plan leaves them, with those that it inherits.
func (r *review) settings() spec.Values {
	merged := spec.Values{}
	maps.Copy(merged, r.inherited())
	maps.Copy(merged, r.Want)
	return merged
}

func checkSockets(r *review) {
	if !r.sets("cpus", "coresPerSocket") {
		return
	}
	vm := r.settings()
	cpus, cores := vm.Int("cpus"), vm.Int("coresPerSocket")
	if r.isNew() && isBlank(r.Want) {
		cpus = max(cpus, 1)
	}
	if vm.Bool("autoCoresPerSocket") && !r.sets("coresPerSocket") {
		return // vCenter chooses anew at the next start
	}
	if cores > 0 && cpus%cores != 0 {
		field := "cpus"
		if !r.sets(field) {
			field = "coresPerSocket"
		}
		r.report(field, "%d CPUs fill no whole number of sockets with %d cores each: make cpus a multiple of coresPerSocket", cpus, cores)
	}
}

func checkMemory(r *review) {
	if memory := r.Want.Size("memory"); r.sets("memory") && (memory == 0 || memory%memoryStep != 0) {
		r.report("memory", "vCenter takes only a multiple of %s, such as %s", memoryStep, (memory/memoryStep+1)*memoryStep)
	}
}

// unknownGuest reports whether the plan writes a guestId that the API lacks, as far as invctl knows it. A newer vCenter
// may have it, so it is refused only where finding out would cost a restart.
func (r *review) unknownGuest() bool {
	guest := r.Want.Text("guestId")
	return r.sets("guestId") && guest != "" && !slices.Contains(types.VirtualMachineGuestOsIdentifier("").Strings(), guest)
}

func checkGuest(r *review) {
	if r.Restart && r.unknownGuest() {
		r.report("guestId", "%q is not among the API's guest systems, such as ubuntu64Guest: correct it or, if your vCenter is newer and has it, stop the VM first", r.Want.Text("guestId"))
	}
}

func warnOfGuest(r *review) {
	if !r.Restart && r.unknownGuest() {
		r.report("guestId", "%q is not among the API's guest systems, such as ubuntu64Guest, so only a newer vCenter will take it", r.Want.Text("guestId"))
	}
}

// warnOfBlankSuccessor is for exported documents above all, since vCenter does not say what a VM was made from.
func warnOfBlankSuccessor(r *review) {
	states := func(field, name string) bool {
		return slices.ContainsFunc(r.Stated.Records(field), func(part spec.Values) bool { return part.Text(name) != "" })
	}
	if r.Replaces && r.Stated["template"] == nil && r.Stated["libraryItem"] == nil && r.Stated["ovf"] == nil && !states("disks", "file") && !states("cdroms", "iso") {
		r.report("template", "the new VM is blank, with no operating system: state the template or the ovf to make it from")
	}
}

// fieldsOfKeys has the keys of a VM's configuration file that vCenter ignores in extraConfig, with the fields that set them.
var fieldsOfKeys = map[string]string{"annotation": "note", "displayname": "name", "guestos": "guestId", "memsize": "memory", "numvcpus": "cpus"}

func checkExtraConfig(r *review) {
	options := r.Want.Record("extraConfig")
	for _, key := range slices.Sorted(maps.Keys(options)) {
		if field := fieldsOfKeys[strings.ToLower(key)]; field != "" && options[key] != nil && options[key] != r.Live.Record("extraConfig")[key] {
			r.report("extraConfig", "vCenter ignores %s here: state %s in its place", key, field)
		}
		if strings.EqualFold(key, keepKey) {
			r.report("extraConfig", "%s is invctl's own: give the disks keep in its place", key)
		}
	}
}

// devices lists the parts of a field that the VM ends with.
func (r *review) devices(field string) []spec.Values {
	parts := r.Want.Records(field)
	if r.isNew() {
		parts = append(parts, r.undeclared(field)...)
	}
	return parts
}

func checkSlots(r *review) {
	if !r.sets("disks", "cdroms") {
		return
	}
	for _, disk := range r.devices("disks") {
		if partWith(r.devices("cdroms"), "slot", disk["slot"]) != nil {
			r.report("disks", "a disk and a CD-ROM drive would both be in %s: choose another slot, or list the one that is there under absent", disk.Text("slot"))
		}
	}
}

// checkClone holds a clone's devices against its template's.
func checkClone(r *review) {
	template := r.template()
	if template == nil || r.Want.Ref("template").ID == "" && template["template"] != nil { // a new template inherits devices too
		return
	}
	sizes := map[string]int64{}
	for _, disk := range template.Records("disks") {
		sizes[disk.Text("slot")] = int64(disk.Size("size"))
	}
	r.checkDisksAgainst("template", sizes)
	for _, nic := range r.Want.Records("nics") {
		original := partWith(template.Records("nics"), "slot", nic["slot"])
		if original == nil || nic["adapter"] != nil && original["adapter"] != nil && nic["adapter"] != original["adapter"] {
			if err := checkNewNIC(nic); err != nil {
				r.report("nics", "%v", err)
			}
		}
	}
	for _, nic := range r.Want.Record("customization").Records("nics") {
		if partWith(r.devices("nics"), "slot", nic["slot"]) == nil {
			r.report("customization", "%v", errNoSuchNIC(nic))
		}
	}
}

// checkDisksAgainst holds a new VM's disks against the sizes, by slot, of those that its source has.
func (r *review) checkDisksAgainst(source string, sizes map[string]int64) {
	for _, disk := range r.Want.Records("disks") {
		switch size, inherited := sizes[disk.Text("slot")]; {
		case !inherited:
			if err := checkNewDisk(disk); err != nil {
				r.report("disks", "%v", err)
			}
		case disk.Text("file") != "":
			r.report("disks", "the %s has a disk in %s: attach the file in another slot", source, disk.Text("slot"))
		case disk["size"] != nil && disk.Size("size") < spec.Bytes(size):
			r.report("disks", "disk %s cannot be smaller than the %s's, which has %s", disk.Text("slot"), source, spec.Bytes(size))
		}
	}
}

// home is the datastore of the VM's configuration.
func (r *review) home() spec.Ref {
	if r.sets("datastoreCluster") { // which has yet to choose
		return spec.Ref{}
	}
	return cmp.Or(r.Want.Ref("datastore"), r.template().Ref("datastore"))
}
