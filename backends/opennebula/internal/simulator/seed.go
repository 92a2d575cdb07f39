package simulator

import "fmt"

// Seed makes count objects of a kind, named as in the API ("vm", "vn", "secgroup"...), in time proportional to count.
// They are called KIND-0, KIND-1... and have only what oned requires: VMs are on hold, and images are in datastore 1.
// If attributes is not nil, it gives each one more template text, such as markers.
func (s *Server) Seed(kind string, count int, attributes func(i int) string) error {
	for i := range count {
		extra := ""
		if attributes != nil {
			extra = attributes(i)
		}
		if err := s.seedOne(kind, fmt.Sprintf("%s-%d", kind, i), extra); err != nil {
			return fmt.Errorf("seed %s %d: %w", kind, i, err)
		}
	}
	return nil
}

func (s *Server) seedOne(kind, name, extra string) error {
	text := func(required string) string { return fmt.Sprintf("NAME=%q %s\n%s", name, required, extra) }
	var params []any
	switch kind {
	case "acl": // for the user whose ID is in the name, who need not exist
		_, err := s.Call("one.acl.addrule", fmt.Sprintf("%x", aclOne|number(name[len("acl-"):])), "1400000000", "8")
		return err
	case "cluster", "group":
		return s.seedThenUpdate(kind, extra, name)
	case "host":
		return s.seedThenUpdate(kind, extra, name, "dummy", "dummy", -1)
	case "user":
		return s.seedThenUpdate(kind, extra, name, "seeded-password", "core")
	case "datastore":
		params = []any{text("DS_MAD=dummy TM_MAD=dummy"), -1}
	case "vn":
		params = []any{text("VN_MAD=dummy BRIDGE=br0"), -1}
	case "image":
		params = []any{text("TYPE=DATABLOCK SIZE=1"), 1, true}
	case "vm":
		params = []any{text("CPU=1 MEMORY=64"), true}
	default:
		params = []any{text("")}
	}
	_, err := s.Call("one."+kind+".allocate", params...)
	return err
}

// seedThenUpdate is for the kinds whose allocate takes no attributes.
func (s *Server) seedThenUpdate(kind, extra string, params ...any) error {
	id, err := s.Call("one."+kind+".allocate", params...)
	if err == nil && extra != "" {
		_, err = s.Call("one."+kind+".update", id, extra, modeMerge)
	}
	return err
}
