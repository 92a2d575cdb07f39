package xenorchestra

import "encoding/json"

// The types of records in the server's cache.
const (
	typePool         = "pool"
	typeHost         = "host"
	typeStorage      = "SR"
	typeNetwork      = "network"
	typePIF          = "PIF"
	typeVM           = "VM"
	typeTemplate     = "VM-template"
	typeSnapshot     = "VM-snapshot"
	typeController   = "VM-controller"
	typeVBD          = "VBD"
	typeVDI          = "VDI"
	typeDiskSnapshot = "VDI-snapshot"
	typeVIF          = "VIF"
)

// kindOfType names the kind that stands for a type of record, where there is one.
var kindOfType = map[string]string{
	typePool: kindPool, typeHost: kindHost, typeStorage: kindStorage,
	typeNetwork: kindNetwork, typeVM: kindVM, typeTemplate: kindTemplate,
}

// record is an object of a pool, as the server caches it. One type serves for all. It has only what code needs:
// plain fields are read from its source. Views and the mirror share it, so it is never changed.
type record struct {
	source
	Type        string   `json:"type"`
	Pool        string   `json:"$pool"`
	Name        string   `json:"name_label"`
	Description string   `json:"name_description"`
	Tags        []string `json:"tags"`
	VBDs        []string `json:"$VBDs"` // of a VM or a VDI
	VIFs        []string `json:"VIFs"`  // of a VM or a network
	PIFs        []string `json:"PIFs"`  // of a host or a network

	machineKeys
	storageKeys
	networkKeys

	Master     string `json:"master"`     // of a pool
	DefaultSR  string `json:"default_SR"` // of a pool
	Processors struct {
		Cores int64 `json:"cores"`
	} `json:"cpus"` // of a host
	PlatformVersion string            `json:"platform_version"` // of a pool
	PoolConfig      map[string]string `json:"otherConfig"`

	OtherConfig struct {
		HostInternal      string `json:"is_host_internal_management_network"` // of a network
		PrivateNetwork    string `json:"xo:sdn-controller:private-network-uuid"`
		OldPrivateNetwork string `json:"xo:sdn-controller:private-pool-wide"`
		TrafficRules      string `json:"xo:sdn-controller:of-rules"` // of a VIF
		KubernetesVolume  string `json:"kubernetes_volume_id"`       // of a VDI
	} `json:"other_config"`
}

// machineKeys belong to VMs, templates and snapshots.
type machineKeys struct {
	PowerState string `json:"power_state"`
	CPUs       struct {
		Number int64 `json:"number"`
		Max    int64 `json:"max"`
	} `json:"CPUs"`
	CoresPerSocket    int64                  `json:"coresPerSocket"`
	Memory            memoryLimits           `json:"memory"`
	ResourceSet       string                 `json:"resourceSet"`
	BlockedOperations map[string]string      `json:"blockedOperations"`
	Operations        map[string]string      `json:"current_operations"`
	GuestDrivers      bool                   `json:"pvDriversDetected"`
	Agent             json.RawMessage        `json:"xenTools"`                // its version, or false
	AgentReports      bool                   `json:"managementAgentDetected"` // true of some agents that give no version
	Addresses         map[string]string      `json:"addresses"`
	Virtualization    string                 `json:"virtualizationMode"`
	Boot              struct{ Order string } `json:"boot"`
	Nested            bool                   `json:"isNestedVirtEnabled"`
	PCIDevices        []string               `json:"attachedPcis"`
	StartTime         float64                `json:"startTime"`
	Snapshots         []string               `json:"snapshots"`
	SnapshotOf        string                 `json:"$snapshot_of"`
	Creation          *struct{ User string } `json:"creation"` // kept under the VM's own ID, so a copy has none
	Other             struct {
		ReplicaStorage string `json:"xo:backup:sr"`
	} `json:"other"`
}

// memoryLimits are the lower and upper bounds of a VM's memory, in bytes.
type memoryLimits struct {
	Static  [2]int64 `json:"static"`
	Dynamic [2]int64 `json:"dynamic"`
	Size    float64  `json:"size"` // of a host
}

// storageKeys belong to storage repositories, disks (VDI) and their attachments (VBD).
type storageKeys struct {
	Container     string `json:"$container"`
	Size          int64  `json:"size"`
	Used          int64  `json:"physical_usage"`
	Content       string `json:"content_type"`
	Allocation    string `json:"allocationStrategy"`
	InMaintenance bool   `json:"inMaintenanceMode"`
	Format        string `json:"image_format"`
	Parent        string `json:"parent"` // a VHD's
	Storage       string `json:"$SR"`
	DiskOwner     string `json:"VM"`
	VDI           string `json:"VDI"`
	Position      string `json:"position"`
	IsCD          bool   `json:"is_cd_drive"`
	Attached      bool   `json:"attached"` // of a VIF and a PIF too
}

// networkKeys belong to networks and the interfaces of hosts (PIF) and VMs (VIF).
type networkKeys struct {
	Network        string   `json:"$network"`
	Device         string   `json:"device"`
	VLAN           int64    `json:"vlan"`
	Management     bool     `json:"management"`
	Physical       bool     `json:"physical"`
	IsBond         bool     `json:"isBondMaster"`
	InBond         bool     `json:"isBondSlave"`
	DisallowUnplug bool     `json:"disallowUnplug"`
	IP             string   `json:"ip"`
	IPv6           []string `json:"ipv6"`
	IPMode         string   `json:"mode"`
	IPv6Mode       string   `json:"ipv6Mode"`
	NICOwner       string   `json:"$VM"`
	MAC            string   `json:"MAC"`
	LockingMode    string   `json:"lockingMode"`
	AllowedIPv4    []string `json:"allowedIpv4Addresses"`
	AllowedIPv6    []string `json:"allowedIpv6Addresses"`
	RateLimit      *float64 `json:"rateLimit"`
	Checksums      bool     `json:"txChecksumming"`
}
