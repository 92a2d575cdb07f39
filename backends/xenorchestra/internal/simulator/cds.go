package simulator

import (
	"cmp"
	"slices"
)

var cdMethods = map[string]method{
	"vm.insertCd": {
		run: onLive((*world).insertCD), resolve: lookups{"id": {typeVM}, "cd_id": {typeVDI}},
		params: fields{"id": text, "cd_id": text, "force": opt(flag)},
	},
	"vm.ejectCd": {run: onLive((*world).ejectCD), params: idOnly, resolve: byID(typeVM)},
	"vm.setBootOrder": {
		run: done((*world).setBootOrder), resolve: lookups{"vm": {typeVM, typeTemplate}}, params: fields{"vm": text, "order": text},
	},
}

// AddISOs adds an ISO repository with those images to a pool or to one host, and returns their IDs.
func (s *Server) AddISOs(container, repository string, names ...string) (ids []string) {
	s.arrange(func(w *world) {
		storage := w.addSR(mustFind[*pool](w, mustFind[object](w, container).head().Pool), repository, "iso", container)
		storage.ContentType = "iso"
		for _, name := range names {
			ids = append(ids, w.addVDI(storage.ID, named(name), gib).ID)
		}
	})
	return ids
}

func (w *world) cdDrive(machine *vm) *vbd {
	drives := each[*vbd](w, machine.VBDs)
	if i := slices.IndexFunc(drives, func(drive *vbd) bool { return drive.IsCD }); i >= 0 {
		return drives[i]
	}
	return nil
}

// insertCD makes a drive where there is none. The pool does not plug that into a running guest, and xo-server only logs it.
func (w *world) insertCD(machine *vm, r request) error {
	image, drive := edit[*vdi](w, r.text("cd_id")), w.cdDrive(machine)
	if err := cmp.Or(samePool(machine, image), machine.checkState(halted, running, paused)); err != nil {
		return err
	}
	if drive == nil {
		position := cdPosition
		if w.driveAt(machine, position) != nil {
			position, _ = choosePosition("", w.positionsOf(machine), maxDrives, "")
		}
		w.addVBD(machine, vbd{Position: position, IsCD: true, ReadOnly: true, VDI: image.ID})
		return nil
	}
	if drive.VDI != "" && !valueOr(r.args, "force", true) {
		return xapiError("VBD_NOT_EMPTY", drive.ID)
	}
	w.empty(drive)
	drive.VDI, image.VBDs = image.ID, append(image.VBDs, drive.ID)
	return nil
}

func (w *world) ejectCD(machine *vm, _ request) error {
	drive := w.cdDrive(machine)
	if drive == nil {
		return nil
	}
	if drive.VDI == "" {
		return xapiError("VBD_IS_EMPTY", drive.ID)
	}
	err := machine.checkState(halted, running, paused)
	if err == nil {
		w.empty(drive)
	}
	return err
}

func (w *world) empty(drive *vbd) {
	if drive.VDI != "" {
		image := edit[*vdi](w, drive.VDI)
		image.VBDs = without(image.VBDs, drive.ID)
	}
	edit[*vbd](w, drive.ID).VDI = ""
}

func (w *world) setBootOrder(r request) error {
	machine := edit[*vm](w, r.text("vm"))
	if machine.VirtualizationMode != "hvm" {
		return invalidParams("only an HVM guest has a boot order")
	}
	machine.Boot.Order = r.text("order")
	return nil
}
