package opennebula

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/opennebula/internal/api"
	"github.com/invctl/invctl/spec"
)

func patchRouter(p *patch, call backends.Call) error {
	if call.Action == backends.Create {
		for _, nic := range call.Values.Records("nics") {
			p.changes.children = append(p.changes.children, routerNIC.write(nil, withFloating(nic)))
		}
	}
	return nil
}

// withFloating has a NIC always say whether it floats. That tells it, on a VM, from one of the template's.
func withFloating(nic spec.Values) spec.Values { return overlaid(spec.Values{"floating": false}, nic) }

func finishRouter(ctx context.Context, h handle, values spec.Values) error {
	return updateRouter(ctx, h, backends.Call{Values: values})
}

// updateRouter deletes VMs first and makes them last, so that as few as possible have to be changed.
func updateRouter(ctx context.Context, h handle, call backends.Call) error {
	instances, scales := call.Values["instances"].(int64)
	if leaving, _ := splitVMs(call.Live.Values, call.Values); scales {
		if err := h.terminateVMs(ctx, leaving); err != nil {
			return err
		}
	}
	if call.Values.Has("permissions") {
		if err := h.chmodRouter(ctx, call.Values.Text("permissions")); err != nil {
			return err
		}
	}
	for _, change := range removalsFirst(call.Parts["nics"]) {
		var err error
		if after := record(change.After); after != nil {
			err = h.attachToRouter(ctx, after)
		} else {
			err = h.detachFromRouter(ctx, record(change.Before).Text("id"))
		}
		if err != nil {
			return err
		}
	}
	if instances > call.Live.Values.Int("instances") {
		return h.addRouterVMs(ctx, int(instances))
	}
	return nil
}

// vm addresses one of a router's VMs.
func (h handle) vm(id string) handle { return handle{h.conn, h.kind.runsOn, objectID(id)} }

// settleRouter returns the router and its VMs, once oned has no work on those.
func (h handle) settleRouter(ctx context.Context) (router *node, vms []routerVM, err error) {
	router, err = h.await(ctx, poll, func(router *node) (_ string, err error) {
		vms, err = (&reading{conn: h.conn, ctx: ctx}).vmsOf(router)
		if i := slices.IndexFunc(vms, func(vm routerVM) bool { return busy(vm.node) }); i >= 0 {
			return "OpenNebula to end its work on the VM " + vms[i].label(), nil
		}
		return "", err
	})
	return router, vms, err
}

func (h handle) terminateVMs(ctx context.Context, vms []spec.Values) error {
	for _, vm := range vms {
		if err := h.vm(vm.Text("id")).remove(ctx, nil); err != nil {
			return fmt.Errorf("its VM %s: %w", labelOfVM(vm), err)
		}
	}
	return nil
}

func (h handle) chmodRouter(ctx context.Context, permissions string) error {
	_, vms, err := h.settleRouter(ctx)
	if err == nil && len(vms) > 0 {
		return errors.New(chmodFault)
	} else if err != nil {
		return err
	}
	return h.chmod(ctx, permissions)
}

// attachToRouter takes a NIC back that has not reached every VM: oned leaves it on the router, where it would pass for done.
func (h handle) attachToRouter(ctx context.Context, nic spec.Values) error {
	_, before, err := h.settleRouter(ctx)
	if err != nil {
		return err
	}
	sent := h.do(ctx, "attachnic", newDocument(h.attachment(routerNIC, withFloating(nic))))
	router, after, err := h.settleRouter(ctx)
	if err != nil {
		return cmp.Or(sent, err)
	}
	among := func(nics []any) spec.Values {
		return deviceNamed(spec.Values{"nics": nics}.Records("nics"), nic["name"])
	}
	attached := among(readRouterNICs(router, after))
	lacking := slices.IndexFunc(after, func(vm routerVM) bool { return among(readNICs(vm.first("TEMPLATE"))) == nil })
	if attached == nil || lacking < 0 {
		return sent
	}
	if sent == nil || kit.IsTransient(sent) {
		sent = routerVMFailure(after[lacking], before)
	}
	if attached.Bool("misplaced") {
		return fmt.Errorf("%w. The router has the NIC %s, and only some of its VMs do: %s", sent, nic.Text("name"), renewVMs)
	}
	return errors.Join(sent, h.detachFromRouter(ctx, attached.Text("id")))
}

// detachFromRouter goes by the result, since oned also fails for a VM that did not have the NIC.
func (h handle) detachFromRouter(ctx context.Context, id string) error {
	_, before, err := h.settleRouter(ctx)
	if err != nil {
		return err
	}
	sent := h.do(ctx, "detachnic", objectID(id))
	router, after, err := h.settleRouter(ctx)
	if err != nil || nicWithID(router, id) != nil {
		return cmp.Or(sent, err)
	}
	for _, vm := range after {
		if nicWithID(vm.node, id) == nil {
			continue
		}
		if sent == nil || kit.IsTransient(sent) {
			sent = routerVMFailure(vm, before)
		}
		return fmt.Errorf("%w. The router has lost the NIC, and its VM %s has not: %s", sent, vm.label(), renewVMs)
	}
	return nil
}

func routerVMFailure(vm routerVM, before []routerVM) error {
	reason := vmError(vm.node)
	if slices.ContainsFunc(before, func(old routerVM) bool { return old.id == vm.id && vmError(old.node) == reason }) {
		reason = "see its log in OpenNebula"
	}
	return fmt.Errorf("it failed on the host of its VM %s: %s", vm.label(), reason)
}

// addRouterVMs makes VMs until there are that many, and waits for the new ones to run, even if a call fails.
func (h handle) addRouterVMs(ctx context.Context, instances int) error {
	router, old, err := h.settleRouter(ctx)
	if err != nil {
		return err
	}
	sent := h.instantiateRouter(ctx, router, old, instances)
	_, all, err := h.settleRouter(ctx)
	errs := []error{err}
	for _, vm := range all {
		if slices.ContainsFunc(old, func(other routerVM) bool { return other.id == vm.id }) {
			continue
		}
		if vm.get("UID") != router.get("UID") || vm.get("GID") != router.get("GID") {
			errs = append(errs, vm.failed(h.vm(vm.id).insistOnOwner(ctx, router.get("UID"), router.get("GID"))))
		}
		errs = append(errs, vm.failed(h.vm(vm.id).reach(ctx, running)))
	}
	return cmp.Or(append(errs, sent)...)
}

func (vm routerVM) failed(err error) error {
	if err != nil {
		return fmt.Errorf("its VM %s: %w", vm.label(), err)
	}
	return nil
}

// insistOnOwner repeats a chown that was turned away, since no later comparison would notice that it is missing.
func (h handle) insistOnOwner(ctx context.Context, owner, group string) error {
	return poll.Until(ctx, func() (string, error) { return "", h.chown(ctx, owner, group) })
}

// instantiateRouter makes one VM with each call, since oned would number the names from 0 again.
func (h handle) instantiateRouter(ctx context.Context, router *node, vms []routerVM, instances int) error {
	const onHold = false
	id := objectID(router.get("TEMPLATE/TEMPLATE_ID"))
	source, err := h.fetch(ctx, templatePool.element, "one.template.info", id)
	if err != nil {
		return err
	}
	extra := newPatch(source.first("TEMPLATE"))
	extra.replace(markerKey, nil)
	overlayActions(extra, backends.Call{})
	if owner := router.get("UID"); owner != h.caller.id {
		if source.get("UID") != owner {
			pinNames(extra, h.caller.id)
		}
		extra.changes.set("AS_UID", owner)
	}
	for index, count := 0, len(vms); count < instances; index++ {
		name := routerVMName(router.get("NAME"), index)
		if slices.ContainsFunc(vms, func(vm routerVM) bool { return vm.get("NAME") == name }) {
			continue
		}
		err := h.do(ctx, "instantiate", 1, id, name, onHold, extra.changes)
		if api.Refused(err, api.NotAuthorized) && strings.Contains(err.Error(), "CREATE TEMPLATE") {
			err = h.do(ctx, "instantiate", 1, id, name, onHold, "") // such a user may lay nothing over a template
		}
		if err != nil {
			return err
		}
		count++
	}
	return nil
}

// routerVMName is the name that oned would give, cut to fit.
func routerVMName(router string, index int) string {
	const room = 120
	return fmt.Sprintf("vr-%s-%d", strings.ToValidUTF8(router[:min(len(router), room)], ""), index)
}

// removeRouter deletes the VMs first. oned would do that afterwards, past their locks, and with no word of one that stays.
func removeRouter(ctx context.Context, h handle, live *node) error {
	var vms []spec.Values
	for _, id := range live.texts("VMS/ID") {
		vms = append(vms, spec.Values{"id": id})
	}
	if err := h.terminateVMs(ctx, vms); err != nil {
		return err
	}
	_, left, err := h.settleRouter(ctx)
	if err == nil && len(left) > 0 {
		return fmt.Errorf("it has gained the VM %s since the plan, so it was not deleted: plan again", left[0].label())
	} else if err != nil {
		return err
	}
	return h.do(ctx, "delete")
}
