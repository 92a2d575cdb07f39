package vsphere

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

// This file has the signs that an object or a part is another system's. Each function returns that system's name,
// or "" for what is nobody else's.

const (
	byVCenter    = "vCenter"
	bySupervisor = "the vSphere Supervisor"
)

// The properties that hold those signs.
const (
	managerPath     = "config.managedBy"
	libraryItemPath = "config.contentLibItemInfo"
	ftRolePath      = "config.ftInfo.role"
	systemTagsPath  = "tag"

	namespacePath      = "namespace"
	externalFolderPath = "externallyManagedFolderInfo"
	vAppManagerPath    = "vAppConfig.managedBy"
	switchManagerPath  = "config.extensionKey"
)

func managedByField() spec.Field {
	return spec.Field{Name: spec.ManagedByField, Flags: spec.ReadOnly, Doc: "The system that manages it, if another does."}
}

// withManager gives a part its manager, if it has one.
func withManager(part spec.Values, manager string) spec.Values {
	if manager != "" {
		part[spec.ManagedByField] = manager
	}
	return part
}

// extensionManager names a vCenter extension by its key.
func extensionManager(key string) string {
	switch {
	case key == "":
		return ""
	case key == "VirtualCenter", key == "com.vmware.vim.eam":
		return byVCenter
	case key == "com.vmware.vcenter.wcp":
		return bySupervisor
	case strings.HasPrefix(key, "com.vmware.vcDr"): // a further pair of sites adds a suffix
		return "Site Recovery Manager"
	}
	return "the extension " + key
}

func vmManager(vm entity) string {
	isVCenter := func(tag types.Tag) bool { return tag.Key == "SYSTEM/COM.VMWARE.VIM.VC" }
	_, inLibrary := api.Lookup[types.VirtualMachineContentLibraryItemInfo](vm, libraryItemPath)
	switch {
	case inLibrary && api.Prop[bool](vm, templatePath): // marking it as a VM would delete the library's item
		return "a content library"
	case api.Prop[int32](vm, ftRolePath) > 1:
		return "Fault Tolerance"
	case slices.ContainsFunc(api.Prop[types.ArrayOfTag](vm, systemTagsPath).Tag, isVCenter): // nothing could start it again
		return "vCenter, which runs in it"
	}
	return extensionManager(api.Prop[types.ManagedByInfo](vm, managerPath).ExtensionKey)
}

// containerManager is that of a folder, pool, vApp or switch, and of all that is in it.
func containerManager(e entity) string {
	if api.Prop[string](e, namespacePath) != "" {
		return bySupervisor
	}
	switch types.FolderExternallyManagedFolderType(api.Prop[types.FolderExternallyManagedFolderInfo](e, externalFolderPath).Type) {
	case "":
		return extensionManager(cmp.Or(api.Prop[types.ManagedByInfo](e, vAppManagerPath).ExtensionKey, api.Prop[string](e, switchManagerPath)))
	case types.FolderExternallyManagedFolderTypeSUPERVISOR, types.FolderExternallyManagedFolderTypeVSPHERE_POD:
		return bySupervisor
	default:
		return "NSX"
	}
}

// supervisorRoots finds the folders and pools in which the Supervisor keeps its namespaces and its own VMs.
// They carry no sign but their name, which counts only above a namespace.
func (t *tree) supervisorRoots() map[string]bool {
	roots := map[string]bool{}
	for id, n := range t.nodes {
		if n.manager != bySupervisor {
			continue
		}
		for above := range t.lineage(id) {
			if above.name == "Namespaces" && t.isFrame(above.parent) {
				roots[above.ref.Value] = true
			}
		}
	}
	return roots
}

// managerWithin is that of the nearest managed container, starting with id itself.
func (t *tree) managerWithin(id string) string {
	for n := range t.lineage(id) {
		if t.supervised[n.ref.Value] {
			return bySupervisor
		}
		if manager := cmp.Or(n.manager, t.nodes[n.switchID].manager); manager != "" {
			return manager
		}
	}
	return ""
}

// holdsAgents tells the folders and pools that vCenter makes for its agent VMs, which have only their name to go by.
func (t *tree) holdsAgents(id string) bool {
	n := t.nodes[id]
	isContainer := n.ref.Type == moPool && t.isFrame(n.parent) || n.ref.Type == moFolder && n.parent == t.datacenter(id).root(folderOfVMs)
	return isContainer && slices.Contains(agentContainers, n.name)
}

var agentContainers = []string{"vCLS", "ESX Agents"}

// checkNotForAgents refuses a folder or pool that holdsAgents would take for vCenter's, after which it could not be changed.
func checkNotForAgents(want spec.Values) error {
	name, folderType := want.Text(spec.NameField), want.Text("type") // a pool has no type
	if want["parent"] == nil && (folderType == "" || folderType == folderOfVMs) && slices.Contains(agentContainers, name) {
		return fmt.Errorf("at the top, vCenter keeps the name %q for its agent VMs: choose another name or a parent", name)
	}
	return nil
}

// notForAgents gives that check to a field that renames or moves a folder or pool.
func notForAgents(f spec.Field) spec.Field {
	f.Effect = func(edit spec.Edit) (spec.Effect, error) { return spec.Live, checkNotForAgents(edit.Want) }
	return f
}

// manager is that of any entity.
func (r *record) manager() string {
	switch id := r.Ref.Value; {
	case r.Ref.Type == moVM:
		return cmp.Or(vmManager(r.entity), r.tree.managerWithin(r.container()))
	case r.tree.holdsAgents(id):
		return byVCenter
	default:
		return r.tree.managerWithin(id)
	}
}

// clusterPartManager goes by the flag of a group or rule. One that was made through the API may not have it at all.
func clusterPartManager(userCreated *bool) string {
	if userCreated != nil && !*userCreated {
		return byVCenter
	}
	return ""
}

func diskManager(disk *types.VirtualDisk) string {
	file := diskFile(disk).FileName
	switch {
	case orZero(disk.VDiskId).Id != "":
		return "Kubernetes or another user of first-class disks"
	case strings.Contains(file, "] kubevols/"), strings.Contains(file, "-dynamic-pvc-"): // its driver before CSI made plain disks
		return "Kubernetes"
	}
	return ""
}

// serviceAccount matches the users that vCenter's services and NSX make for themselves, such as VSPHERE.LOCAL\vpxd-extension-UUID.
var serviceAccount = regexp.MustCompile(`(?i)^(vpxuser|.*\\(vpxd|vsphere-|vmware-|wcp|nsxt|topologysvc|certificateauthority).*[-_][0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)

func permissionManager(permission types.Permission) string {
	if !permission.Group && serviceAccount.MatchString(permission.Principal) {
		return "a service of vCenter"
	}
	return ""
}
