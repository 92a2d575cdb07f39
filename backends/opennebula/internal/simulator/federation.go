package simulator

import (
	"strconv"
	"strings"
)

// SlaveZone is the ID of the zone that StartSlave adds.
const SlaveZone = 100

// federation is a server's place in one. The zero value stands alone.
type federation struct {
	mode      string
	zone      int
	masterURL string
}

// StartSlave makes the server the master of a federation, and serves a second zone. The two have the same users, groups
// and VDCs. Unlike a real slave it sees their changes at once, and has no quotas of its own.
func (s *Server) StartSlave() (*Server, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	master, slave := s.inventory, newInventory(s.inventory.Options)
	master.federation = federation{mode: "MASTER", masterURL: s.URL}
	slave.federation = federation{mode: "SLAVE", zone: SlaveZone, masterURL: s.URL}
	slave.users, slave.groups, slave.vdcs = master.users, master.groups, master.vdcs
	slave.rules = master.rules
	for name, m := range master.methods {
		for _, shared := range []string{"one.user", "one.group", "one.vdc", "one.acl"} {
			if strings.HasPrefix(name, shared) {
				slave.methods[name] = m
			}
		}
	}
	return serve(slave, s.mu)
}

func (f federation) settings() vector {
	return vector{
		"MODE": choose(f.mode == "", "STANDALONE", f.mode), "ZONE_ID": strconv.Itoa(f.zone),
		"SERVER_ID": "-1", "MASTER_ONED": choose(f.mode == "SLAVE", f.masterURL, ""),
	}
}

// listZones gives the master's alone.
func (inv *inventory) listZones(*call) (any, error) {
	var d document
	d.element("ZONE_POOL", func() {
		d.element("ZONE", func() {
			d.fields("ID", 0, "NAME", "OpenNebula")
			d.record("TEMPLATE", "ENDPOINT", inv.federation.masterURL)
		})
	})
	return d.String(), nil
}
