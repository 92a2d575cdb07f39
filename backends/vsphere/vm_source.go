package vsphere

import (
	"maps"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

const snapshotPath = "snapshot"

// sourceFields say what a new VM is made of.
func sourceFields() []field {
	return append(unread(
		reference("template", kindVM, spec.CreateOnly, "The template or VM to clone, or LibraryItem/NAME. Without it or ovf, the VM starts blank."),
		spec.Field{Name: "libraryItem", Type: spec.Reference, To: []string{kindLibraryItem}, Flags: spec.CreateOnly, Facts: []string{"type"},
			Doc: "The content library's template or OVF to deploy. template: LibraryItem/NAME is short for it."},
		spec.Field{Name: "linkedClone", Type: spec.Bool, Flags: spec.CreateOnly, Doc: "Whether its disks rest on the template's current snapshot, in place of being copies."},
		ovfField(),
	),
		fact("hasSnapshot", spec.Bool, "Whether it has a current snapshot.", func(r *record) any { return currentSnapshot(r.entity) != nil }, snapshotPath),
		fact("unfinished", spec.Bool, "Whether its deployment from an OVF was cut short.", func(r *record) any { return isUnfinished(r.entity) }, notePath),
	)
}

func currentSnapshot(vm entity) *moRef {
	return api.Prop[types.VirtualMachineSnapshotInfo](vm, snapshotPath).CurrentSnapshot
}

// isDeployed reports whether a new VM comes from a library or a package.
func isDeployed(vm spec.Values) bool { return vm["libraryItem"] != nil || vm["ovf"] != nil }

func isBlank(vm spec.Values) bool { return vm["template"] == nil && !isDeployed(vm) }

// moveReference takes "PREFIX/NAME" in one field for NAME in another. Were it one field with two kinds, every plan would
// read both, and a name that means one object today could mean two.
func moveReference(declared spec.Values, from, prefix, to string) (spec.Values, error) {
	name, found := strings.CutPrefix(declared.Ref(from).Name, prefix+"/")
	switch {
	case declared[from] != nil && declared[to] != nil:
		return nil, &spec.FieldError{Field: to, Message: "state either it or " + from}
	case !found:
		return declared, nil
	case name == "":
		return nil, &spec.FieldError{Field: from, Message: "a name must follow " + prefix + "/"}
	}
	moved := maps.Clone(declared)
	delete(moved, from)
	if moved[to] = (spec.Ref{Name: name}); strings.HasPrefix(name, "id:") {
		moved[to] = spec.Ref{ID: strings.TrimPrefix(name, "id:")}
	}
	return moved, nil
}

func expandSource(declared spec.Values) (spec.Values, error) {
	declared, err := moveReference(declared, "template", kindLibraryItem, "libraryItem")
	if err != nil {
		return nil, err
	}
	ovf := declared.Record("ovf")
	sources := slices.DeleteFunc([]any{ovf["file"], ovf["url"], declared["libraryItem"]}, func(value any) bool { return value == nil || value == "" })
	switch {
	case declared["ovf"] != nil && (len(sources) != 1 || declared["template"] != nil):
		return nil, &spec.FieldError{Field: "ovf", Message: "it needs one source: a file, a url, or template: LibraryItem/NAME"}
	case declared.Bool("linkedClone") && declared["template"] == nil:
		return nil, &spec.FieldError{Field: "linkedClone", Message: "it needs a template that is a VM or a template in the inventory"}
	case declared["customization"] != nil && isBlank(declared):
		return nil, &spec.FieldError{Field: "customization", Message: "only a clone can be customized: state its template"}
	}
	return declared, nil
}

func checkLinkedClone(r *review) {
	if !r.isNew() || !r.Want.Bool("linkedClone") {
		return
	}
	if !r.template().Bool("hasSnapshot") {
		r.report("linkedClone", "%s has no snapshot for the clone to rest on: take one, or leave linkedClone out", r.named(r.Want.Ref("template")))
	}
	for _, disk := range r.Stated.Records("disks") {
		original := partWith(r.template().Records("disks"), "slot", disk["slot"])
		if original != nil && disk.Size("size") > original.Size("size") {
			r.report("disks", "disk %s of a linked clone cannot grow beyond the template's %s: add another disk, or make a full clone", disk.Text("slot"), original.Size("size"))
		}
	}
}
