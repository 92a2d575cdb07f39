package opennebula

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
)

// rollout is how oned passes a change to a security group or network on to the VMs that use it: one by one, after it
// has answered. The object lists them under OUTDATED_VMS, then UPDATING_VMS, and then UPDATED_VMS or ERROR_VMS.
type rollout struct {
	what string
	// reachesVMs reports whether an update changes anything on the hosts.
	reachesVMs func(call backends.Call) bool
	// retry, if set, has oned try the VMs under ERROR_VMS again.
	retry func(ctx context.Context, h handle) error
}

var (
	rulesRollout = rollout{
		what:       "rules",
		reachesVMs: func(call backends.Call) bool { return len(call.Parts["rules"]) > 0 },
		retry: func(ctx context.Context, h handle) error {
			const onlyFailed = true
			return poll.Retry(ctx, func() error { return h.do(ctx, "commit", onlyFailed) })
		},
	}
	networkRollout = rollout{
		what: "settings",
		reachesVMs: func(call backends.Call) bool {
			return call.Values.Has("physicalDevice") || call.Values.Has("vlanId") ||
				slices.ContainsFunc(slices.Collect(maps.Keys(call.Values.Record("attributes"))), liveNetworkKeys.MatchString)
		},
	}
	liveNetworkKeys = keys(`MTU QINQ_TYPE CVLANS VLAN_TAGGED_ID OUTER_VLAN_ID (IN|OUT)BOUND_\w+ SPOOFCHK TRUST`)
)

func (r *rollout) failure(element *node) string {
	if ids := element.texts("ERROR_VMS/ID"); len(ids) > 0 {
		return fmt.Sprintf("its %s are not in force on the VMs with the IDs %s", r.what, strings.Join(ids, ", "))
	}
	return ""
}

// unlistedPatience is how long a VM may be on none of the lists before it is taken to have left the object.
const unlistedPatience = 2 * time.Second

func pendingVMs(element *node) []string {
	return slices.Concat(element.texts("UPDATING_VMS/ID"), element.texts("OUTDATED_VMS/ID"))
}

func listedVMs(element *node) []string {
	return slices.Concat(pendingVMs(element), element.texts("UPDATED_VMS/ID"), element.texts("ERROR_VMS/ID"))
}

// await is told which VMs to expect, since oned takes each off one list a moment before it puts it on the next.
func (r *rollout) await(ctx context.Context, h handle, expected []string) (*node, error) {
	unlistedSince := map[string]time.Time{}
	return h.await(ctx, poll, func(element *node) (string, error) {
		ids, listed := pendingVMs(element), listedVMs(element)
		slices.Sort(listed)
		for _, id := range expected {
			if _, found := slices.BinarySearch(listed, id); found {
				continue
			}
			if unlistedSince[id].IsZero() {
				unlistedSince[id] = time.Now()
			}
			if time.Since(unlistedSince[id]) < unlistedPatience {
				ids = append(ids, id)
			}
		}
		if len(ids) > 0 {
			return fmt.Sprintf("its %s to reach the VMs with the IDs %s", r.what, strings.Join(ids, ", ")), nil
		}
		return "", nil
	})
}

// finish follows an update that ended with sent. It waits after a lost answer too, since a read shows the new values at once.
func (r *rollout) finish(ctx context.Context, h handle, call backends.Call, sent error) error {
	if sent != nil && !kit.IsTransient(sent) {
		return sent
	}
	var expected []string
	if r.reachesVMs(call) {
		expected = listedVMs(native(call))
	}
	element, err := r.await(ctx, h, expected)
	if err == nil && r.failure(element) != "" && r.retry != nil {
		// oned gives up on a VM that is merely booting, or getting a NIC.
		if _, err = h.reasons(ctx, element.texts("ERROR_VMS/ID")); err == nil {
			err = r.retry(ctx, h)
		}
		if err == nil || kit.IsUnknown(err) {
			element, err = r.await(ctx, h, element.texts("ERROR_VMS/ID"))
		}
	}
	if err != nil || r.failure(element) == "" || !r.reachesVMs(call) {
		return cmp.Or(err, sent)
	}
	reasons, _ := h.reasons(ctx, element.texts("ERROR_VMS/ID")) // the failure stands without them
	return errors.New(strings.Join(append([]string{r.failure(element)}, reasons...), "; "))
}

// reasons waits for VMs to settle, and returns the last error of each that the caller can see.
func (c *conn) reasons(ctx context.Context, ids []string) (reasons []string, err error) {
	vms := &kind{pool: vmPool}
	for _, id := range ids {
		switch vm, _, err := (handle{c, vms, objectID(id)}).settle(ctx, false); {
		case err == nil:
			reasons = append(reasons, fmt.Sprintf("VM %q: %s", vm.get("NAME"), vmError(vm)))
		case ctx.Err() != nil:
			return reasons, err
		}
	}
	return reasons, nil
}

// awaitRules waits for the VM's host to apply a security group that the VM has just joined.
func (h handle) awaitRules(ctx context.Context, id objectID) error {
	groups := &kind{pool: securityGroupPool}
	group, err := handle{h.conn, groups, id}.await(ctx, poll, func(group *node) (string, error) {
		if slices.Contains(group.texts("UPDATING_VMS/ID"), string(h.id)) {
			return "the VM's host to apply the security group " + group.get("NAME"), nil
		}
		return "", nil
	})
	if err != nil || !slices.Contains(group.texts("ERROR_VMS/ID"), string(h.id)) {
		return err
	}
	reasons, _ := h.reasons(ctx, []string{string(h.id)}) // the failure stands without them
	return fmt.Errorf("the rules of the security group %s are not in force on %s", group.get("NAME"), cmp.Or(append(reasons, "the VM")...))
}
