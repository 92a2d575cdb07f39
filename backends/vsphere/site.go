package vsphere

import (
	"github.com/invctl/invctl/backends/vsphere/internal/api"
	"github.com/invctl/invctl/spec"
)

const (
	stopGuest    = "guest"
	stopPowerOff = "powerOff"
)

func siteFields() []spec.Field {
	return append(api.SiteFields(), []spec.Field{
		{Name: "stop", Enum: []string{stopGuest, stopPowerOff},
			Doc: "How a VM is stopped: guest, the default, asks VMware Tools to shut it down; powerOff cuts its power."},
		{Name: "skipVMs", Type: spec.List,
			Doc: "IDs of VMs to treat as another's while vCenter cannot read them. Any other such VM gets a warning, and stops the creation of VMs."},
	}...)
}
