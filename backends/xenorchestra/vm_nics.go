package xenorchestra

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

var nicsField = spec.Field{
	Name: "nics", Type: spec.Parts, Key: []string{"slot"}, Effect: nicEffect,
	Doc: "Network interfaces by slot.",
	Fields: []spec.Field{
		{Name: "slot", Type: spec.Int, Flags: spec.Required, Normalize: kit.Between(0, 255), Doc: "Its device number: 0 is the first."},
		{Name: "network", Type: spec.Reference, To: []string{kindNetwork}, Within: inPool, Flags: spec.NeededToCreate,
			Doc: "The network that it is on. A change moves the NIC, which keeps its MAC address."},
		{Name: "mac", Normalize: kit.Typed(kit.MAC), Doc: "Its MAC address; generated if omitted. A change makes the NIC anew, and needs a restart."},
	},
}

func nicEffect(edit spec.Edit) (spec.Effect, error) {
	before, _ := edit.Before.(spec.Values)
	after, _ := edit.After.(spec.Values)
	switch {
	case before == nil || after == nil:
		return hotPlugEffect(edit)
	case after.Text("mac") == "" && before.Text("mac") != "":
		return "", fmt.Errorf("the NIC in slot %d cannot be without a MAC address: omit mac to keep it", before.Int("slot"))
	default:
		return hardwareEffect(edit, after.Text("mac") == before.Text("mac"))
	}
}

func (m *machine) nic(slot int64) *record {
	if i := slices.IndexFunc(m.vifs, func(vif *record) bool { return slotOf(vif.Device) == slot }); i >= 0 {
		return m.vifs[i]
	}
	return nil
}

func (m *machine) nicValues() []any {
	nics := make([]spec.Values, len(m.vifs))
	for i, vif := range m.vifs {
		nics[i] = spec.Values{"slot": slotOf(vif.Device), "network": spec.Ref{Kind: kindNetwork, ID: vif.Network}}
		if mac, err := kit.MAC(vif.MAC); err == nil {
			nics[i]["mac"] = mac
		}
	}
	return spec.ListOf(bySlot(nics))
}

func bySlot(parts []spec.Values) []spec.Values {
	return slices.SortedFunc(slices.Values(parts), func(a, b spec.Values) int { return cmp.Compare(a.Int("slot"), b.Int("slot")) })
}

func nicParams(nic spec.Values) api.Params {
	return api.Params{"network": nic.Ref("network").ID}.WithText("mac", nic.Text("mac"))
}

func (e *editor) changeNIC(ctx context.Context, before, after spec.Values) error {
	shows := func(vm backends.Object) bool {
		vif := machineOf(vm).nic(after.Int("slot"))
		if vif == nil || vif.Network != after.Ref("network").ID {
			return false
		}
		mac, _ := kit.MAC(vif.MAC)
		return after.Text("mac") == "" || mac == after["mac"]
	}
	if before == nil {
		args := nicParams(after).With("vm", e.live.ID).With("position", strconv.FormatInt(after.Int("slot"), 10))
		return e.do(ctx, step{"nics", "vm.createInterface", args, shows})
	}
	slot := before.Int("slot")
	vif := machineOf(e.live).nic(slot)
	switch {
	case vif == nil:
		return fmt.Errorf("the NIC in slot %d has gone: plan again", slot)
	case after == nil:
		return e.do(ctx, step{"nics", "vif.delete", api.Params{"id": vif.ID}, func(vm backends.Object) bool { return machineOf(vm).nic(slot) == nil }})
	default:
		return e.do(ctx, step{"nics", "vif.set", vifChanges(vif, before, after), shows})
	}
}

func vifChanges(vif *record, before, after spec.Values) api.Params {
	args := api.Params{"id": vif.ID}
	if after.Text("mac") != before.Text("mac") { // even the same one would have the NIC made anew
		args["mac"] = after.Text("mac")
	}
	if network := after.Ref("network").ID; network != vif.Network {
		args["network"] = network
		if vif.LockingMode != "" && vif.LockingMode != "network_default" { // a move would unlock it
			args["lockingMode"] = vif.LockingMode
			args["allowedIpv4Addresses"] = append([]string{}, vif.AllowedIPv4...)
			args["allowedIpv6Addresses"] = append([]string{}, vif.AllowedIPv6...)
		}
	}
	return args
}
