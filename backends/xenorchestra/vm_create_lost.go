package xenorchestra

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

// followLostCreate waits for the end of a vm.create whose reply was lost, and returns the VM's ID. The server writes
// the marker before it gives the VM its devices, so the engine could find it and boot it without its cloud-init drive.
func (c *conn) followLostCreate(ctx context.Context, call backends.Call, lost error) (string, error) {
	var id string
	err := pollFor(c.patience.cache).Until(ctx, func() (string, error) {
		marked, err := newView(c).query(ctx, api.Params{"type": typeVM, "tags": []string{call.Marker}})
		for _, vm := range marked {
			if vm.Creation != nil && vm.Creation.User == c.self.ID { // a copy has none
				id = vm.ID
				return "", nil
			}
		}
		return "the new VM", err
	})
	if err != nil {
		return "", lost
	}
	err = pollFor(0).Until(ctx, func() (string, error) {
		switch vm, err := c.readOne(ctx, fromServer, kindVM, id); {
		case err != nil:
			return "", err
		case vm == nil:
			id = ""
			return "", errors.New("Xen Orchestra has given it up and deleted it: its log says why") //nolint:staticcheck // a name
		case machineOf(*vm).hasDevicesOf(call.Values) && (!c.isSelfService() || vm.ManagedBy == ""): // the account's ACL comes last
			return "", nil
		default:
			return "its disks and NICs", nil
		}
	})
	if err != nil {
		return id, kit.Final(fmt.Errorf("%w; the VM was begun, but: %w", lost, err))
	}
	return id, nil
}

// hasDevicesOf reports whether vm.create has given a new VM all that it was asked to.
func (m *machine) hasDevicesOf(want spec.Values) bool {
	nics, _ := splitNICs(want)
	lacksNIC := func(nic spec.Values) bool {
		vif := m.nic(nic.Int("slot"))
		return vif == nil || !vif.matches(nic)
	}
	lacksDisk := func(disk spec.Values) bool {
		d, present := m.disk(disk.Int("slot"))
		return !present || spec.Bytes(d.vdi.Size) < disk.Size("size") || disk["storage"] != nil && disk.Ref("storage").ID != d.vdi.Storage
	}
	isCloudDrive := func(d drive) bool { return d.vdi != nil && !d.holdsData() }
	return len(m.vifs) == len(nics) && !slices.ContainsFunc(nics, lacksNIC) && !slices.ContainsFunc(want.Records("disks"), lacksDisk) &&
		(!isSet(want["cloudConfig"]) || slices.ContainsFunc(m.drives, isCloudDrive))
}
