package xenorchestra

import (
	"maps"
	"slices"
	"sync"

	"github.com/tidwall/gjson"
)

// mirror has the records that one socket has been shown. The server has no read by ID, so each request for a record
// is a scan of all its objects. But it pushes each change of its cache to every socket, whole and in order.
//
// Notifications have no numbers, so a missed one cannot be noticed. The mirror is therefore used only to see when a
// write has shown, and never to tell that something is absent, that it may be erased, or that a document holds.
type mirror struct {
	mu      sync.Mutex
	records map[string]*record // nil once the socket is lost
	pools   map[string]*record
	scans   map[*scan]bool // those under way
}

// scan has the IDs that were pushed during a request, whose reply may be the older of the two.
type scan struct{ overtaken map[string]bool }

func newMirror() *mirror {
	return &mirror{records: map[string]*record{}, pools: map[string]*record{}, scans: map[*scan]bool{}}
}

// Notified implements api.Listener.
func (m *mirror) Notified(method, message string) {
	if method != "all" {
		return
	}
	change, items := gjson.Get(message, "params.type").Str, gjson.Get(message, "params.items")
	if change != "enter" && change != "exit" || !items.IsObject() {
		m.Lost()
		return
	}
	changed := map[string]*record{}
	items.ForEach(func(id, item gjson.Result) bool {
		changed[id.Str] = nil
		if change == "enter" && isWorthDecoding(item) && gjson.Valid(item.Raw) {
			if r, err := parse[record](item); err == nil && r.ID == id.Str { // otherwise a scan will say what is wrong
				changed[r.ID] = r
			}
		}
		return true
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, r := range changed {
		m.put(id, r)
		for s := range m.scans {
			s.overtaken[id] = true
		}
	}
}

// isWorthDecoding spares what no wait looks at, such as tasks. It also spares a crowded network, which is pushed with
// all its NICs for each new one: the rare wait for that asks the server.
func isWorthDecoding(item gjson.Result) bool {
	const crowded = 4 << 10
	switch item.Get("type").Str {
	case typePool, typePIF, typeVM, typeTemplate, typeSnapshot, typeController, typeVBD, typeVDI, typeDiskSnapshot, typeVIF:
		return true
	case typeNetwork:
		return len(item.Raw) < crowded
	default:
		return false
	}
}

// Lost implements api.Listener. The next socket has a mirror of its own.
func (m *mirror) Lost() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.records, m.pools = nil, nil
}

func (m *mirror) put(id string, r *record) {
	delete(m.records, id)
	delete(m.pools, id)
	if r == nil || m.records == nil {
		return
	}
	if m.records[r.ID] = r; r.Type == typePool {
		m.pools[r.ID] = r
	}
}

// beginScan comes before a request. The function that it returns ends it, with the records to keep; nil is one that is absent.
func (m *mirror) beginScan() func(map[string]*record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &scan{map[string]bool{}}
	m.scans[s] = true
	return func(found map[string]*record) {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.scans, s)
		for id, r := range found {
			if !s.overtaken[id] {
				m.put(id, r)
			}
		}
	}
}

// machines returns those of the VMs or templates that it has, with their parts.
func (m *mirror) machines(ids []string) map[string]*record {
	m.mu.Lock()
	defer m.mu.Unlock()
	return withParts(m.records, ids)
}

// lookUp returns those of the records that it has, and the pools.
func (m *mirror) lookUp(ids []string) (found map[string]*record, pools []*record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	found = map[string]*record{}
	for _, id := range ids {
		if r := m.records[id]; r != nil {
			found[id] = r
		}
	}
	return found, slices.Collect(maps.Values(m.pools))
}

// withParts picks machines out of records, with their drives, disks, NICs and snapshots.
func withParts(records map[string]*record, ids []string) map[string]*record {
	picked := map[string]*record{}
	for len(ids) > 0 {
		var parts []string
		for _, id := range ids {
			if r := records[id]; r != nil && picked[id] == nil {
				picked[id] = r
				parts = append(append(append(append(parts, r.VBDs...), r.VIFs...), r.Snapshots...), r.VDI)
			}
		}
		ids = parts
	}
	return picked
}
