package vsphere

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

func cdromsField() field {
	return from(spec.Field{
		Name: "cdroms", Type: spec.Parts, Key: []string{"slot"}, Effect: cdromEffect,
		Doc: "Its CD-ROM drives. Adding or removing one needs a stopped VM; changing the image does not.",
		Fields: []spec.Field{
			{Name: "slot", Flags: spec.Required, Normalize: kit.Typed(normalizeCDROMSlot), Doc: "Where it is attached, such as ide0:0 or sata0:0."},
			{Name: "iso", Normalize: kit.Typed(normalizeDatastorePath), Doc: "The image in it, as in [datastore] iso/setup.iso; null empties the drive."},
		},
	}, readCDROMs, devicesPath)
}

func takesCDROM(slot string) bool { return onIDE(slot) || strings.HasPrefix(slot, busSATA) }

func normalizeCDROMSlot(text string) (string, error) {
	at, err := normalizeSlot(text)
	if err == nil && !takesCDROM(at) {
		err = fmt.Errorf("a CD-ROM drive goes on ide or sata, not in %s", at)
	}
	return at, err
}

func normalizeDatastorePath(path string) (string, error) {
	datastore, file, closed := strings.Cut(path, "]")
	if path == "" {
		return "", nil
	}
	if !closed || !strings.HasPrefix(datastore, "[") {
		return "", fmt.Errorf("%q is not a path on a datastore, such as [datastore] folder/file", path)
	}
	return datastore + "] " + strings.TrimSpace(file), nil
}

func readCDROMs(r *record) any {
	var parts []any
	set := r.deviceSet()
	for _, cdrom := range devicesOf[*types.VirtualCdrom](set) {
		part := spec.Values{"slot": set.slotOf(cdrom)}
		if iso, ok := cdrom.Backing.(*types.VirtualCdromIsoBackingInfo); ok {
			part["iso"] = iso.FileName
		}
		if takesCDROM(part.Text("slot")) {
			parts = append(parts, part)
		}
	}
	return parts
}

func cdromEffect(edit spec.Edit) (spec.Effect, error) {
	if edit.Before == nil || edit.After == nil || edit.Live.Text("powerState") == suspended {
		return needsStop(edit)
	}
	return spec.Live, nil
}

func (op *operation) changeCDROM(set *deviceSet, before, after spec.Values) error {
	at := cmp.Or(after.Text("slot"), before.Text("slot"))
	cdrom := deviceAt[*types.VirtualCdrom](set, at)
	switch {
	case after == nil && cdrom != nil:
		set.remove(cdrom, "")
	case after == nil:
	case cdrom == nil:
		cdrom = &types.VirtualCdrom{}
		if err := set.seat(&cdrom.VirtualDevice, at, ""); err != nil {
			return err
		}
		op.insert(cdrom, after.Text("iso"))
		set.add(cdrom, "")
	case after.Has("iso") || before != nil:
		op.insert(cdrom, after.Text("iso"))
		set.edit(cdrom)
	}
	return nil
}

func (op *operation) insert(cdrom *types.VirtualCdrom, iso string) {
	cdrom.Connectable = op.connection(iso != "")
	if iso == "" {
		cdrom.Backing = &types.VirtualCdromRemotePassthroughBackingInfo{}
	} else {
		cdrom.Backing = &types.VirtualCdromIsoBackingInfo{VirtualDeviceFileBackingInfo: types.VirtualDeviceFileBackingInfo{FileName: iso}}
	}
}
