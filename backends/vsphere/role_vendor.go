package vsphere

import (
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"
)

// vendorRoles come with vCenter, with VMware Cloud or with NSX. The API does not tell them from an operator's.
var vendorRoles = []string{
	"AutoUpdateUser", "BackupRestore", "CloudAdmin", "CloudAdminRestrictedAccess", "CloudGlobalAdmin", "DatastoreConsumer",
	"NSOperatorController", "NamespacesQueryRole", "NetOperatorController", "NetworkConsumer", "NsxAdministrator", "NsxAuditor",
	"NsxViAdministrator", "PodVmLifeCycleManager", "ReadOnlySksService", "ResourcePoolAdministrator", "StatsCollectorService",
	"SupervisorServiceCluster", "SupervisorServiceGlobal", "SupervisorServiceRootFolder", "SyncUsers", "TopologysvcUser",
	"VMOperatorController", "VMOperatorControllerGlobal", "VMServicesAdministrator", "VMwareConsolidatedBackupUser",
	"VirtualMachineConsoleUser", "VirtualMachinePowerUser", "VirtualMachineUser", "VsmSvcRole", "WorkloadStorageManagement",
	"applmgmtSvcRole", "vSphere Client Solution User", "vSphereKubernetesManager", "vStatsAdmin", "vStatsUser",
}

func isVendors(role types.AuthorizationRole) bool {
	return slices.Contains(vendorRoles, role.Name) || startsWithAny(role.Name, "com.vmware.", "InventoryService.", "nsxt_")
}

func startsWithAny(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
