package simulator

import (
	"encoding/json"
	"fmt"
	"maps"
)

const statusConnected = "connected"

// Params are the parameters of a Call, or the fields of a Patch.
type Params = map[string]any

// Record is an object as the API shows it. Numbers are float64.
type Record = map[string]any

// arrange makes a change by hand: the Tap does not see it, and the cache is up to date before and after.
func (s *Server) arrange(change func(*world)) {
	s.transact(func() {
		s.world.sync()
		change(s.world)
		s.world.sync()
	})
}

func (w *world) sync() {
	w.barrier()
	w.runAll(cleanUp)
}

// mustFind panics on a wrong ID, which can only be a mistake in a test.
func mustFind[T object](w *world, id string) T {
	o, ok := w.live[id].(T)
	if !ok {
		panic(fmt.Sprintf("simulator: no %T has the ID %q", o, id))
	}
	return o
}

func convert(value, target any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, target)
}

// Call runs an API method as the admin, as another person would. The Tap does not see it, and it leaves no cache lag.
// The result is decoded JSON; a refusal is an *Error.
func (s *Server) Call(method string, params Params) (result any, err error) {
	decoded := args{}
	if params != nil {
		if err := convert(params, &decoded); err != nil {
			return nil, err
		}
	}
	var raw json.RawMessage
	s.arrange(func(w *world) { raw, err = w.dispatch(&session{userID: s.AdminID}, method, decoded) })
	if err != nil {
		return nil, asError(err)
	}
	return decode[any](raw), nil
}

// Create is Call for a method that makes something, and returns the new ID.
func (s *Server) Create(method string, params Params) (string, error) {
	result, err := s.Call(method, params)
	if record, ok := result.(Record); ok {
		result = record["id"]
	}
	return as[string](result), err
}

// Record returns the true state of an object, user, group, ACL, resource set or cloud config, whatever the cache says.
// It is nil if there is none.
func (s *Server) Record(id string) (record Record) {
	s.transact(func() { record = decode[Record](encode(s.world.record(id))) })
	return record
}

func (w *world) record(id string) any {
	if o := w.live[id]; o != nil {
		return o
	}
	return w.stored[id]
}

// Records returns the true state of the hypervisor objects of one type, such as "VM" or "VDI", in order of ID.
func (s *Server) Records(objectType string) (records []Record) {
	s.transact(func() {
		for _, o := range all[object](s.world.live) {
			if o.head().Type == objectType {
				records = append(records, decode[Record](encode(o)))
			}
		}
	})
	return records
}

// Patch replaces whole fields of a record with no check and no side effect, to reach states that no method here does:
// a VM without "creation" (nil clears), a group with a "provider", a host whose "power_state" is "Halted".
// It is not for fields that link objects.
func (s *Server) Patch(id string, fields Params) (err error) {
	s.arrange(func(w *world) {
		record := w.record(id)
		if record == nil {
			err = noSuchObject(id)
			return
		}
		if o, ok := record.(object); ok {
			w.touch(o)
		}
		err = setFields(record, fields, sortedKeys(fields)...)
	})
	return err
}

// SetTiming changes the delays of events that have not been caused yet.
func (s *Server) SetTiming(timing Timing) { s.transact(func() { s.world.timing = timing }) }

// SyncCache lets every write so far show in reads.
func (s *Server) SyncCache() { s.transact(s.world.sync) }

// FinishBoots starts the VMs that wait for their boot after vm.create.
func (s *Server) FinishBoots() { s.arrange(func(w *world) { w.runAll(firstBoot) }) }

// StartDrivers has the guests that are booting report their drivers.
func (s *Server) StartDrivers() { s.arrange(func(w *world) { w.runAll(driversReport) }) }

// RemoveCloudDrives removes the cloud-init drives of booted VMs that were made with destroyCloudConfigVdiAfterBoot.
func (s *Server) RemoveCloudDrives() { s.arrange(func(w *world) { w.runAll(driveRemoval) }) }

// DisconnectPool takes a pool's objects out of every read, with no error. Its server shows as disconnected.
func (s *Server) DisconnectPool(poolID string) {
	s.changePool(poolID, true, func(server *xenServer) {
		server.Status, server.PoolID = "disconnected", ""
		server.Error = dict{"code": "EHOSTUNREACH", "message": "connect EHOSTUNREACH " + server.Host + ":443"}
	})
}

// HidePool is DisconnectPool, except that its server still shows as connected.
func (s *Server) HidePool(poolID string) { s.changePool(poolID, true, func(*xenServer) {}) }

// ConnectPool undoes DisconnectPool and HidePool.
func (s *Server) ConnectPool(poolID string) {
	s.changePool(poolID, false, func(server *xenServer) { server.Status, server.PoolID, server.Error = statusConnected, poolID, nil })
}

func (s *Server) changePool(poolID string, hidden bool, change func(*xenServer)) {
	s.arrange(func(w *world) {
		home := mustFind[*pool](w, poolID)
		home.hidden = hidden
		change(home.server)
		maps.Copy(w.dirty, w.live)
		maps.DeleteFunc(w.dirty, func(_ string, o object) bool { return o.head().Pool != poolID })
	})
}

// DeleteTemplate removes a template with its disks. VMs made from it keep its UUID in creation.template.
func (s *Server) DeleteTemplate(id string) {
	s.arrange(func(w *world) { w.destroyVM(mustFind[*vm](w, id), true) })
}

// SetGuestDrivers says whether a guest has drivers installed. VMs inherit that from their template.
// Without them a VM cannot shut down cleanly, suspend, or take a new disk or VIF while it runs.
func (s *Server) SetGuestDrivers(vmID string, installed bool) {
	s.arrange(func(w *world) {
		mustFind[*vm](w, vmID).noDrivers = !installed
		w.touch(w.live[vmID])
	})
}

// CloudInit returns what a VM was given at creation, even after its drive has gone.
func (s *Server) CloudInit(vmID string) (content CloudInit) {
	s.transact(func() {
		if written := mustFind[*vm](s.world, vmID).cloudInit; written != nil {
			content = *written
		}
	})
	return content
}

// Boots counts a VM's starts from Halted and its restarts.
func (s *Server) Boots(vmID string) (count int) {
	s.transact(func() { count = mustFind[*vm](s.world, vmID).boots })
	return count
}

// Replugs counts how often a network.set with mtu has interrupted a VIF or a PIF.
func (s *Server) Replugs(id string) (count int) {
	s.transact(func() { count = s.world.replugs[id] })
	return count
}

// AttachDisk gives a VM a disk that exists, unplugged, at its first free position.
func (s *Server) AttachDisk(vmID, vdiID string) {
	s.arrange(func(w *world) {
		if err := w.attach(mustFind[*vm](w, vmID), mustFind[*vdi](w, vdiID), vbd{}); err != nil {
			panic(err)
		}
	})
}

// Trunk returns the PIF that a network's VLAN was made on, which the API does not show.
func (s *Server) Trunk(networkID string) (pifID string) {
	s.transact(func() { pifID = mustFind[*network](s.world, networkID).trunk })
	return pifID
}
