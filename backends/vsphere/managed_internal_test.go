package vsphere

import (
	"testing"

	"github.com/vmware/govmomi/vim25/types"
)

// govmomi's simulator lacks this property of vCenter 9.
func TestExternallyManagedFolders(t *testing.T) {
	t.Parallel()
	for folderType, want := range map[string]string{"VPC": "NSX", "PROJECT_ROOT": "NSX", "SUPERVISOR": bySupervisor, "VSPHERE_POD": bySupervisor} {
		info := types.DynamicProperty{Name: "externallyManagedFolderInfo", Val: types.FolderExternallyManagedFolderInfo{Id: "a", Type: folderType}}
		if got := containerManager(entity{Props: []types.DynamicProperty{info}}); got != want {
			t.Errorf("%s: got %q, want %q", folderType, got, want)
		}
	}
}
