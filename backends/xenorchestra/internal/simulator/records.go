package simulator

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/google/uuid"
)

const (
	typeVM          = "VM"
	typeTemplate    = "VM-template"
	typeSnapshot    = "VM-snapshot"
	typeController  = "VM-controller"
	typeVBD         = "VBD"
	typeVDI         = "VDI"
	typeVDISnapshot = "VDI-snapshot"
	typeVIF         = "VIF"
	typePIF         = "PIF"
	typeNetwork     = "network"
	typePool        = "pool"
	typeHost        = "host"
	typeSR          = "SR"

	running   = "Running"
	halted    = "Halted"
	paused    = "Paused"
	suspended = "Suspended"

	mib = 1 << 20
	gib = 1 << 30
)

// object is a hypervisor object. The exported fields of each are its record on the wire.
type object interface{ head() *header }

type header struct {
	ID     string `json:"id"`
	UUID   string `json:"uuid"`
	Type   string `json:"type"`
	Pool   string `json:"$pool"`
	PoolID string `json:"$poolId"`
}

func (h *header) head() *header { return h }

func newHeader(objectType, poolID string) header {
	id := uuid.NewString()
	return header{ID: id, UUID: id, Type: objectType, Pool: poolID, PoolID: poolID}
}

// labels are on the objects that people name; devices have none.
type labels struct {
	Name        string   `json:"name_label"`
	Description string   `json:"name_description"`
	Tags        []string `json:"tags"`
}

func named(name string) labels   { return labels{Name: name, Tags: []string{}} }
func (l *labels) label() *labels { return l }

type vm struct {
	header
	labels
	PowerState         string            `json:"power_state"`
	CPUs               cpuCount          `json:"CPUs"`
	CoresPerSocket     int64             `json:"coresPerSocket"`
	Memory             memory            `json:"memory"`
	AutoPowerOn        bool              `json:"auto_poweron"`
	HighAvailability   string            `json:"high_availability"`
	Blocked            map[string]string `json:"blockedOperations"`
	Boot               boot              `json:"boot"`
	SecureBoot         bool              `json:"secureBoot"`
	StartDelay         int64             `json:"startDelay"`
	AffinityHost       string            `json:"affinityHost,omitempty"`
	ResourceSet        string            `json:"resourceSet,omitempty"`
	Notes              string            `json:"notes,omitempty"`
	Other              map[string]string `json:"other"`
	XenStoreData       map[string]string `json:"xenStoreData"`
	Creation           *creation         `json:"creation,omitempty"`
	VBDs               []string          `json:"$VBDs"`
	VIFs               []string          `json:"VIFs"`
	Snapshots          []string          `json:"snapshots"`
	Container          string            `json:"$container"`
	Addresses          map[string]string `json:"addresses"`
	MainIPAddress      string            `json:"mainIpAddress,omitempty"`
	DriversDetected    *bool             `json:"pvDriversDetected,omitempty"`
	AgentDetected      *bool             `json:"managementAgentDetected,omitempty"`
	XenTools           any               `json:"xenTools,omitempty"` // false, or the agent's version
	AttachedPCIs       []string          `json:"attachedPcis,omitempty"`
	StartTime          *int64            `json:"startTime"`
	CurrentOperations  map[string]string `json:"current_operations"`
	Viridian           bool              `json:"viridian"`
	VirtualizationMode string            `json:"virtualizationMode"`
	VGA                string            `json:"vga"`
	VideoRAM           int64             `json:"videoram"`
	NICType            string            `json:"nicType,omitempty"`
	HasVendorDevice    bool              `json:"hasVendorDevice"`
	ExpNestedHVM       bool              `json:"expNestedHvm"`
	NestedVirt         bool              `json:"isNestedVirtEnabled"`
	CPUCap             *int64            `json:"cpuCap,omitempty"`
	CPUWeight          *int64            `json:"cpuWeight,omitempty"`
	CPUMask            []int64           `json:"cpuMask,omitempty"`
	SuspendSR          string            `json:"suspendSr,omitempty"`
	SnapshotOf         string            `json:"$snapshot_of,omitempty"`
	IsDefaultTemplate  *bool             `json:"isDefaultTemplate,omitempty"`
	TemplateInfo       *templateInfo     `json:"template_info,omitempty"`

	host         string // where it runs
	noDrivers    bool   // the guest has none installed
	noAgent      bool   // it has drivers, and no agent that reports their version
	refusesPlugs bool   // its domain fails to take another CPU count, disk or NIC
	startupCPUs  int64  // for the next start, after a failed hot-plug; otherwise 0
	driversUp    bool   // they have reported since the last boot
	agentUp      bool   // so has the agent
	hangs        bool   // it never gets as far as starting its agent
	noLeases     bool   // DHCP does not answer it
	garbled      bool   // xo-server cannot convert its record
	boots        int
	cloudInit    *CloudInit
}

type cpuCount struct {
	Number int64 `json:"number"`
	Max    int64 `json:"max"`
}

type memory struct {
	Static  [2]int64 `json:"static"`
	Dynamic [2]int64 `json:"dynamic"`
	Size    int64    `json:"size"`
}

type boot struct {
	Firmware string `json:"firmware,omitempty"`
	Order    string `json:"order"`
}

type creation struct {
	Date     string `json:"date,omitempty"`
	Template string `json:"template,omitempty"`
	User     string `json:"user,omitempty"`
}

type templateInfo struct {
	Disks          []dict   `json:"disks"`
	InstallMethods []string `json:"install_methods"`
}

type vbd struct {
	header
	VM       string  `json:"VM"`
	VDI      string  `json:"VDI,omitempty"`
	Position string  `json:"position"`
	Device   *string `json:"device"`
	IsCD     bool    `json:"is_cd_drive"`
	Bootable bool    `json:"bootable"`
	ReadOnly bool    `json:"read_only"`
	Attached bool    `json:"attached"`
}

type vdi struct {
	header
	labels
	Size    int64             `json:"size"`
	Usage   int64             `json:"usage"`
	SR      string            `json:"$SR"`
	VBDs    []string          `json:"$VBDs"`
	VDIType string            `json:"VDI_type"`
	Other   map[string]string `json:"other_config"`
	Parent  string            `json:"parent,omitempty"`
	Format  string            `json:"image_format,omitempty"`
	Missing bool              `json:"missing"`

	jammed bool // its storage refuses to destroy it
}

type vif struct {
	header
	VM          string            `json:"$VM"`
	Network     string            `json:"$network"`
	Device      string            `json:"device"`
	MAC         string            `json:"MAC"`
	MTU         int64             `json:"MTU"`
	Attached    bool              `json:"attached"`
	LockingMode string            `json:"lockingMode"`
	IPv4        []string          `json:"allowedIpv4Addresses"`
	IPv6        []string          `json:"allowedIpv6Addresses"`
	RateLimit   *float64          `json:"rateLimit,omitempty"`
	Checksums   bool              `json:"txChecksumming"`
	Other       map[string]string `json:"other_config"`
}

type network struct {
	header
	labels
	MTU             int64             `json:"MTU"`
	Bridge          string            `json:"bridge"`
	Automatic       bool              `json:"automatic"`
	DefaultIsLocked bool              `json:"defaultIsLocked"`
	NBD             bool              `json:"nbd"`
	IsBonded        bool              `json:"isBonded"`
	PIFs            []string          `json:"PIFs"`
	VIFs            []string          `json:"VIFs"`
	Other           map[string]string `json:"other_config"`

	refusesMoves bool
	trunk        string // the PIF that its VLAN was made on
}

type pif struct {
	header
	Host           string   `json:"$host"`
	Network        string   `json:"$network"`
	Device         string   `json:"device"`
	VLAN           int64    `json:"vlan"`
	Physical       bool     `json:"physical"`
	Management     bool     `json:"management"`
	IP             string   `json:"ip"`
	Mode           string   `json:"mode"`
	IPv6           []string `json:"ipv6"`
	IPv6Mode       string   `json:"ipv6Mode"`
	DisallowUnplug bool     `json:"disallowUnplug"`
	IsBondMaster   bool     `json:"isBondMaster"`
	IsBondSlave    bool     `json:"isBondSlave"`
	MTU            int64    `json:"mtu"`
	Attached       bool     `json:"attached"`

	sriov bool
}

type processors struct {
	Cores   int64 `json:"cores"`
	Sockets int64 `json:"sockets"`
}

type pool struct {
	header
	labels
	Platform    string            `json:"platform_version"`
	Master      string            `json:"master"`
	DefaultSR   string            `json:"default_SR,omitempty"`
	HAEnabled   bool              `json:"HA_enabled"`
	AutoPowerOn bool              `json:"auto_poweron"`
	CPUs        processors        `json:"cpus"`
	Other       map[string]string `json:"otherConfig"`

	hosts  []string
	server *xenServer
	hidden bool // its objects are out of the cache
}

type host struct {
	header
	labels
	Hostname     string            `json:"hostname"`
	Address      string            `json:"address"`
	Enabled      bool              `json:"enabled"`
	PowerState   string            `json:"power_state"`
	Version      string            `json:"version"`
	ProductBrand string            `json:"productBrand"`
	CPUs         processors        `json:"cpus"`
	Memory       hostMemory        `json:"memory"`
	PIFs         []string          `json:"PIFs"`
	ResidentVMs  []string          `json:"residentVms"`
	Other        map[string]string `json:"otherConfig"`
}

type hostMemory struct {
	Size  int64 `json:"size"`
	Usage int64 `json:"usage"`
}

type sr struct {
	header
	labels
	SRType             string            `json:"SR_type"`
	ContentType        string            `json:"content_type"`
	Shared             bool              `json:"shared"`
	Size               int64             `json:"size"`
	Usage              int64             `json:"usage"`
	PhysicalUsage      int64             `json:"physical_usage"`
	AllocationStrategy string            `json:"allocationStrategy"`
	InMaintenanceMode  bool              `json:"inMaintenanceMode"`
	Container          string            `json:"$container"`
	VDIs               []string          `json:"VDIs"`
	Other              map[string]string `json:"other_config"`
}

// xenServer is XO's connection to a pool.
type xenServer struct {
	ID      string `json:"id"`
	Label   string `json:"label"`
	Host    string `json:"host"`
	Enabled bool   `json:"enabled"`
	Status  string `json:"status"`
	Error   dict   `json:"error,omitempty"`
	PoolID  string `json:"poolId,omitempty"`

	Username          string   `json:"username"`
	ReadOnly          bool     `json:"readOnly"`
	AllowUnauthorized bool     `json:"allowUnauthorized"`
	Master            string   `json:"master,omitempty"`
	PoolName          string   `json:"poolNameLabel"`
	MemberAddresses   []string `json:"poolMembersAddresses"`
}

// setField replaces the field that a record shows under name; nil clears it.
func setField(record any, name string, value any) error {
	target := reflect.ValueOf(record).Elem()
	for _, field := range reflect.VisibleFields(target.Type()) {
		if tag, _, _ := strings.Cut(field.Tag.Get("json"), ","); tag == "" || tag != name {
			continue
		}
		fresh := reflect.New(field.Type)
		if err := convert(value, fresh.Interface()); err != nil {
			return xapiError("FIELD_TYPE_ERROR", name)
		}
		if value == nil && field.Type.Kind() == reflect.Map && !strings.Contains(field.Tag.Get("json"), "omitempty") {
			fresh.Elem().Set(reflect.MakeMap(field.Type))
		}
		target.FieldByIndex(field.Index).Set(fresh.Elem())
		return nil
	}
	return fmt.Errorf("the record has no field %q", name)
}

// setFields copies those of the named parameters that were sent to the fields of the same name.
func setFields(record any, params args, names ...string) error {
	for _, name := range names {
		if !params.has(name) {
			continue
		}
		if err := setField(record, name, params[name]); err != nil {
			return err
		}
	}
	return nil
}
