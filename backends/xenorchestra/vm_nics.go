package xenorchestra

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

// offeredNICSlots is the number of slots that every pool offers when a NIC names none. It accepts higher ones that are named.
const offeredNICSlots = 7

var nicsField = spec.Field{
	Name: "nics", Type: spec.Parts, Key: []string{"slot"}, Effect: nicEffect,
	Doc: "Network interfaces by slot.",
	Fields: []spec.Field{
		{Name: "slot", Type: spec.Int, Flags: spec.Required, Normalize: kit.Between(0, 255), Doc: "Its device number: 0 is the first."},
		{Name: "network", Type: spec.Reference, To: []string{kindNetwork}, Within: inPool, Flags: spec.NeededToCreate, Facts: []string{"interface", "sriov", "inBond"},
			Doc: "The network that it is on. A change moves the NIC, which keeps its MAC address."},
		{Name: "mac", Normalize: kit.Typed(kit.MAC), Doc: "Its MAC address; generated if omitted. A change makes the NIC anew, and needs a restart."},
		{Name: "trafficRules", Type: spec.Bool, Flags: spec.ReadOnly, Doc: "Whether the SDN controller filters its traffic."},
	},
}

func nicEffect(edit spec.Edit) (spec.Effect, error) {
	before, _ := edit.Before.(spec.Values)
	after, _ := edit.After.(spec.Values)
	if err := refuseForXenOrchestra(edit); err != nil && before != nil {
		return "", err
	}
	switch {
	case before == nil || after == nil:
		return hotPlugEffect(edit)
	case after.Text("mac") == "" && before.Text("mac") != "":
		return "", fmt.Errorf("the NIC in slot %d cannot be without a MAC address: omit mac to keep it", before.Int("slot"))
	case after.Text("mac") != before.Text("mac") && before.Bool("trafficRules"):
		return "", fmt.Errorf("the NIC in slot %d has traffic rules, which a new MAC address would drop: remove them in Xen Orchestra first", before.Int("slot"))
	default:
		return hardwareEffect(edit, after.Text("mac") == before.Text("mac"))
	}
}

func (r *record) hasTrafficRules() bool {
	return r.OtherConfig.TrafficRules != "" && r.OtherConfig.TrafficRules != "[]"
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
		nics[i] = spec.Values{"slot": slotOf(vif.Device), "network": spec.Ref{Kind: kindNetwork, ID: vif.Network}, "trafficRules": vif.hasTrafficRules()}
		if mac, err := kit.MAC(vif.MAC); err == nil {
			nics[i]["mac"] = mac
		}
	}
	return spec.ListOf(bySlot(nics))
}

func (m *machine) unpluggedNICs() []any {
	var slots []int64
	for _, vif := range m.vifs {
		if !vif.Attached && strings.EqualFold(m.PowerState, running) {
			slots = append(slots, slotOf(vif.Device))
		}
	}
	slices.Sort(slots)
	return spec.ListOf(slots)
}

func bySlot(parts []spec.Values) []spec.Values {
	return slices.SortedFunc(slices.Values(parts), func(a, b spec.Values) int { return cmp.Compare(a.Int("slot"), b.Int("slot")) })
}

func nicParams(nic spec.Values) api.Params {
	return api.Params{"network": nic.Ref("network").ID}.WithText("mac", nic.Text("mac"))
}

// matches reports whether a VIF has the network of a NIC, and its MAC address if that has one.
func (r *record) matches(nic spec.Values) bool {
	mac, _ := kit.MAC(r.MAC) // a malformed one matches none
	return r.Network == nic.Ref("network").ID && (nic.Text("mac") == "" || mac == nic.Text("mac"))
}

func (e *editor) changeNIC(ctx context.Context, before, after spec.Values) error {
	if before == nil {
		return e.addNIC(ctx, after)
	}
	m, slot := machineOf(e.live), before.Int("slot")
	switch vif := m.nic(slot); {
	case vif == nil:
		return fmt.Errorf("the NIC in slot %d has gone: plan again", slot)
	case after == nil:
		return e.removeNIC(ctx, vif)
	case needsRemake(e.live.Values.Records("nics"), before, after):
		return e.remakeNIC(ctx, vif, after)
	default:
		return e.setNIC(ctx, vif, before, after)
	}
}

// needsRemake reports whether vif.set would put the NIC in another slot, or find none.
func needsRemake(nics []spec.Values, before, after spec.Values) bool {
	slot := before.Int("slot")
	lower := slices.DeleteFunc(slices.Clone(nics), func(nic spec.Values) bool { return nic.Int("slot") >= slot })
	return after.Text("mac") != before.Text("mac") && (int64(len(lower)) < slot || slot >= offeredNICSlots)
}

func (e *editor) addNIC(ctx context.Context, nic spec.Values) error {
	slot := nic.Int("slot")
	args := nicParams(nic).With("vm", e.live.ID).With("position", strconv.FormatInt(slot, 10))
	err := e.do(ctx, step{"nics", "vm.createInterface", args, func(vm backends.Object) bool {
		vif := machineOf(vm).nic(slot)
		return vif != nil && vif.matches(nic)
	}})
	if err != nil {
		return err
	}
	return e.awaitPlugged(ctx, fmt.Sprintf("the NIC in slot %d", slot), func(vm backends.Object) bool {
		vif := machineOf(vm).nic(slot)
		return vif != nil && vif.Attached
	})
}

func (e *editor) removeNIC(ctx context.Context, vif *record) error {
	return e.do(ctx, step{"nics", "vif.delete", api.Params{"id": vif.ID}, func(vm backends.Object) bool {
		return !slices.Contains(machineOf(vm).VIFs, vif.ID)
	}})
}

// setNIC changes a NIC through vif.set. That makes it anew for another MAC address, and if the pool refuses a move.
// A server up to 6.7.1 then puts it in the first free slot, from which it has to be brought back.
func (e *editor) setNIC(ctx context.Context, vif *record, before, after spec.Values) error {
	args := keptSettings(vif).With("id", vif.ID)
	if after.Text("mac") != before.Text("mac") { // even the same one would have the NIC made anew
		args["mac"] = after.Text("mac")
	}
	if network := after.Ref("network").ID; network != vif.Network {
		args["network"] = network
		if e.isSelfService() { // without it, the server asks for a role on the network
			args.WithText("resourceSet", machineOf(e.live).ResourceSet)
		}
	}
	old := machineOf(e.live).VIFs
	var now *record
	err := e.do(ctx, step{"nics", "vif.set", args, func(vm backends.Object) bool {
		for _, now = range machineOf(vm).vifs {
			if now.matches(after) && (now.ID == vif.ID || !slices.Contains(old, now.ID)) {
				return true
			}
		}
		return false
	}})
	if err != nil || slotOf(now.Device) == after.Int("slot") {
		return err
	}
	return e.remakeNIC(ctx, now, after)
}

// remakeNIC replaces a VIF with one in the NIC's slot.
func (e *editor) remakeNIC(ctx context.Context, old *record, nic spec.Values) error {
	if vm := e.live.Values; vm["resourceSet"] != nil && !slices.Contains(vm.Texts("setObjects"), nic.Ref("network").ID) {
		return fmt.Errorf("the NIC in slot %d has to be made anew, which needs its network among the objects of the VM's resource set", nic.Int("slot"))
	}
	if err := e.removeNIC(ctx, old); err != nil {
		return err
	}
	if err := e.addNIC(ctx, nic); err != nil {
		return err
	}
	slot, settings := nic.Int("slot"), keptSettings(old)
	if len(settings) == 0 {
		return nil
	}
	return e.do(ctx, step{"nics", "vif.set", settings.With("id", machineOf(e.live).nic(slot).ID), func(vm backends.Object) bool {
		vif := machineOf(vm).nic(slot)
		return vif != nil && reflect.DeepEqual(keptSettings(vif), keptSettings(old))
	}})
}

// keptSettings are those of a VIF that no document states, and that a move or a new MAC address would reset.
func keptSettings(vif *record) api.Params {
	args := api.Params{}
	if vif.LockingMode != "" && vif.LockingMode != "network_default" {
		args["lockingMode"] = vif.LockingMode
		args["allowedIpv4Addresses"] = append([]string{}, vif.AllowedIPv4...)
		args["allowedIpv6Addresses"] = append([]string{}, vif.AllowedIPv6...)
	}
	if vif.RateLimit != nil {
		args["rateLimit"] = *vif.RateLimit
	}
	if !vif.Checksums {
		args["txChecksumming"] = false
	}
	return args
}

func (m *machine) snapshotNetworks(v *view) []string {
	var networks []string
	for _, snapshot := range v.ofType(typeSnapshot, append([]string{}, m.Snapshots...)) {
		for _, vif := range v.ofType(typeVIF, append([]string{}, snapshot.VIFs...)) {
			networks = append(networks, vif.Network)
		}
	}
	return sortedSet(networks)
}
