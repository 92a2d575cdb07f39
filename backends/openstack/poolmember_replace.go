package openstack

import (
	"fmt"
	"slices"

	"github.com/invctl/invctl/spec"
)

// A member is replaced by adding the new one and then deleting the old. A pool takes an address and a port only once,
// so where those stay the same the old member has to go first.

var memberClaims = []spec.Claim{{Name: "address", Field: "address", Within: []string{"pool", "port"}, Held: memberAddress}}

// memberAddress also foresees what a server that is yet to be made will give, where its first NIC settles that.
func memberAddress(member spec.Values, read func(spec.Ref) spec.Values) []any {
	if address := member.Text("address"); address != "" {
		return []any{address}
	}
	nics := read(member.Ref("server")).Records("nics")
	if len(nics) == 0 {
		return nil
	}
	if !nics[0].Has("port") {
		return []any{nics[0]["address"]}
	}
	var first string
	for _, ip := range read(nics[0].Ref("port")).Records("addresses") {
		if address := ip.Text("address"); first == "" || isIPv6(first) && !isIPv6(address) {
			first = address
		}
	}
	return []any{first}
}

const operatingStatus = "operating_status"

type memberKey struct{ pool, name string }

// noteHealthyMember remembers that a member which makes way for its successor was passing its health checks.
func noteHealthyMember(w *writer, _ record) error {
	if w.Retiring && w.native.text(operatingStatus) == "ONLINE" {
		w.healthyMembers.Store(memberKey{w.ref("pool"), w.native.text("name")}, w.id)
	}
	return nil
}

// awaitHealthyMember has the successor of such a member pass them too before its create ends, since the old one is deleted next.
// The load balancer can tell even of a server that invctl has no way to reach.
func awaitHealthyMember(w *writer) error {
	if old, due := w.healthyMembers.Load(memberKey{w.ref("pool"), w.native.text("name")}); !due || old == w.id {
		return nil
	}
	return polling.Until(w.ctx, func() (string, error) {
		found, err := w.fetch(w.collection, w.id)
		status := found.text(operatingStatus)
		if err != nil || !found.flag("admin_state_up") || slices.Contains([]string{"ONLINE", "DRAINING", "NO_MONITOR"}, status) {
			return "", err
		}
		return fmt.Sprintf("the new member to pass its health checks, as the old one did (it is %s)", status), nil
	})
}
