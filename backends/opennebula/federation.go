package opennebula

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/spec"
)

const masterZoneID = "0"

// zone is a server's place in a federation. One that stands alone is zone 0 of none.
type zone struct {
	id    string
	slave bool
	// federation is the same text in every zone of one federation, and "" outside any.
	federation string
}

func (c *conn) askZone(ctx context.Context, configuration *node, options spec.Values) (_ zone, err error) {
	z, mode := zone{id: masterZoneID}, strings.ToUpper(configuration.get("FEDERATION/MODE"))
	if mode != "" && mode != "STANDALONE" {
		z.id, z.slave = configuration.get("FEDERATION/ZONE_ID"), mode == "SLAVE"
		if z.federation, err = c.federationName(ctx); err != nil {
			return zone{}, err
		}
	}
	if stated := format(options["zone"]); stated != "" && stated != z.id {
		return zone{}, fmt.Errorf("the site says zone %s, but its server is zone %s: correct the url, or remove zone", stated, z.id)
	}
	return z, nil
}

// federationName is the master's endpoint as the federation itself records it.
func (c *conn) federationName(ctx context.Context) (string, error) {
	zones, err := c.fetch(ctx, "ZONE_POOL", "one.zonepool.info")
	for _, z := range zones.all("ZONE") {
		if z.get("ID") == masterZoneID {
			return "federation " + z.get("TEMPLATE/ENDPOINT"), nil
		}
	}
	return "federation", err
}

// describeShared marks a user, group or VDC, which all the zones have in common.
func (z zone) describeShared(object *backends.Object) {
	if z.federation == "" {
		return
	}
	object.SharedID = z.federation + " " + object.Kind + " " + object.ID
	if z.slave {
		object.PrunedBy = "the master zone"
	}
}

// awaitReplica waits for a slave to hear of what it has just had the master make.
func (h handle) awaitReplica(ctx context.Context) error {
	return kit.Poll{Limit: time.Minute}.Until(ctx, func() (string, error) {
		if element, err := h.info(ctx); element != nil || err != nil {
			return "", err
		}
		return "the master zone to pass it on to this one", nil
	})
}
