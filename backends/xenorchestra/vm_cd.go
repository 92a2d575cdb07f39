package xenorchestra

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

var isoField = spec.Field{
	Name: "iso", Type: spec.Reference, To: []string{kindISO}, Within: inPool, Flags: spec.Nullable, Facts: []string{"storage", "missing"},
	Doc:    "The image in its CD drive; null empties the drive. A VM without a drive gets one, which needs a restart.",
	Effect: func(edit spec.Edit) (spec.Effect, error) { return hardwareEffect(edit, edit.Live.Bool("cdDrive")) },
}

var bootOrderField = spec.Field{
	Name: "bootOrder", Type: spec.List, Of: spec.Text, Enum: []string{"disk", "cdrom", "network"},
	Doc: "What it tries to boot from, from its next start on. A disk that is still empty is passed over.",
}

// bootLetters has the pool's letter for each of bootOrderField's choices.
const bootLetters = "cdn"

// cd returns the VM's first CD drive, which is the only one that the server's methods reach, or nil.
func (m *machine) cd() *record {
	for _, id := range m.VBDs {
		if i := slices.IndexFunc(m.drives, func(d drive) bool { return d.vbd.ID == id && d.vbd.IsCD }); i >= 0 {
			return m.drives[i].vbd
		}
	}
	return nil
}

// bootValues are what a VM has to boot from.
func (m *machine) bootValues() spec.Values {
	order := []any{}
	for _, letter := range m.Boot.Order {
		if i := strings.IndexRune(bootLetters, letter); i >= 0 && !slices.Contains(order, any(bootOrderField.Enum[i])) {
			order = append(order, bootOrderField.Enum[i])
		}
	}
	values := spec.Values{"bootOrder": order, "cdDrive": m.cd() != nil}
	if cd := m.cd(); cd != nil && cd.VDI != "" {
		values["iso"] = spec.Ref{Kind: kindISO, ID: cd.VDI}
	}
	return values
}

func checkBootOrder(declared spec.Values) error {
	order := declared.Texts("bootOrder")
	if declared.Has("bootOrder") && (len(order) == 0 || len(sortedSet(order)) < len(order)) {
		return errors.New("must name at least one of disk, cdrom and network, and none twice")
	}
	return nil
}

func (c *vmCheck) checkBoot() {
	if c.Changes("bootOrder") && c.Want.Has("bootOrder") && c.origin.Bool("paravirtual") {
		c.add("bootOrder", "a paravirtual VM has no boot order: remove this field")
	}
	if c.Want["iso"] == nil || !c.Changes("iso") && !c.Changes("highAvailability") && !c.starts() {
		return
	}
	iso := c.Read(c.Want.Ref("iso"))
	if iso.Bool("missing") && (c.Changes("iso") || c.starts()) {
		c.add("iso", "the file of %q has gone from its repository: choose another, or null", iso.Text("name"))
	}
	for _, host := range c.pool.Records("hosts") {
		if !slices.Contains(host.Texts("localStorage"), iso.Text("storage")) {
			continue
		}
		switch {
		case c.isProtected():
			c.add("iso", "%q is local to %s, and highAvailability restart needs shared storage", iso.Text("name"), host.Text("name"))
		case c.hotPlugs() && c.from != suspended && host.Text("id") != c.Live.Text("host"):
			c.add("iso", "%q is local to %s, and the VM runs on another host: choose a shared image, or set powerState to halted", iso.Text("name"), host.Text("name"))
		case c.starts() && slices.ContainsFunc(c.pool.Records("hosts"), func(other spec.Values) bool {
			return other["id"] != host["id"] && slices.ContainsFunc(c.disks(), isLocalTo(other))
		}):
			c.add("iso", "%q is local to %s, and a disk to another host, so that no host could run the VM", iso.Text("name"), host.Text("name"))
		}
	}
}

// changeISO comes after the disks, since a new drive takes slot 3 or else the first that is free.
// vm.create could insert an image too, but it would put the drive first in the boot order, and so install for ever.
func (e *editor) changeISO(ctx context.Context, changed spec.Values) error {
	id := changed.Ref("iso").ID
	holds := func(vm backends.Object) bool { return vm.Values.Ref("iso").ID == id }
	switch {
	case !changed.Has("iso") || holds(e.live):
		return nil
	case id == "":
		return e.do(ctx, step{"iso", "vm.ejectCd", api.Params{"id": e.live.ID}, holds})
	default:
		return e.do(ctx, step{"iso", "vm.insertCd", api.Params{"id": e.live.ID, "cd_id": id, "force": true}, holds}) // force ejects first
	}
}

func (e *editor) changeBootOrder(ctx context.Context, changed spec.Values) error {
	var order []byte
	for _, device := range changed.Texts("bootOrder") {
		order = append(order, bootLetters[slices.Index(bootOrderField.Enum, device)])
	}
	holds := func(vm backends.Object) bool { return machineOf(vm).Boot.Order == string(order) }
	if len(order) == 0 || holds(e.live) {
		return nil
	}
	return e.do(ctx, step{"bootOrder", "vm.setBootOrder", api.Params{"vm": e.live.ID, "order": string(order)}, holds})
}
