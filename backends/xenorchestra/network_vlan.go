package xenorchestra

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

// checkInterface refuses a new VLAN on an interface that cannot carry it.
func checkInterface(p spec.Proposal) []spec.FieldError {
	var found findings
	pool, device := p.Read(p.Want.Ref("pool")), p.Want.Text("interface")
	switch trunks := pool.Texts("interfaces"); {
	case p.Live != nil || device == "" || slices.Contains(trunks, device):
	case slices.Contains(pool.Texts("bondMembers"), device):
		found.add("interface", "%s is part of a bond, and only the bond can carry a VLAN: choose among %s", device, strings.Join(trunks, ", "))
	default:
		found.add("interface", noSuchInterface, pool.Text("name"), device, strings.Join(trunks, ", "))
	}
	return found
}

const noSuchInterface = "the master of pool %q has no interface %q; it has %s"

// isTrunk tells the PIFs that VLANs are made on. That of an SR-IOV network has the name of the physical one.
func (r *record) isTrunk() bool { return r.VLAN < 0 && (r.Physical || r.IsBond) }

func (r *record) isSRIOV() bool {
	return r.VLAN < 0 && !r.isTrunk() && !strings.HasPrefix(r.Device, "tunnel")
}

// awaitVLAN gives a create whose reply was lost the time to finish. The engine would find the network before it has its VLAN.
func (c *conn) awaitVLAN(ctx context.Context, network spec.Values) {
	filter := api.Params{"type": typePIF, "$pool": network.Ref("pool").ID, "device": network.Text("interface"), "vlan": network.Int("vlan")}
	_ = pollFor(c.patience.cache).Until(ctx, func() (string, error) { // the engine looks for itself in any case
		if pifs, err := newView(c).query(ctx, filter); err != nil || len(pifs) > 0 {
			return "", err
		}
		return "the VLAN", nil
	})
}

// untaggedInterface finds the master's interface of that name. A VLAN on it is made on every host.
func (c *conn) untaggedInterface(ctx context.Context, poolID, device string) (string, error) {
	pool, err := c.require(ctx, fromServer, kindPool, poolID)
	if err != nil {
		return "", err
	}
	pifs, err := newView(c).query(ctx, api.Params{"type": typePIF, "$host": recordOf(*pool).Master, "vlan": -1})
	if err != nil {
		return "", err
	}
	var devices []string
	for id, pif := range pifs {
		if !pif.isTrunk() {
			continue
		}
		if pif.Device == device {
			return id, nil
		}
		devices = append(devices, pif.Device)
	}
	return "", fmt.Errorf(noSuchInterface, recordOf(*pool).Name, device, strings.Join(sortedSet(devices), ", "))
}
