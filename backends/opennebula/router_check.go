package opennebula

import (
	"fmt"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

// renewVMs is the way to a change that a router's VMs cannot take.
const renewVMs = "use --replace, or set instances to 0 and apply first"

// splitVMs returns the VMs that a change of instances deletes, and those that stay.
func splitVMs(live, want spec.Values) (leaving, staying []spec.Values) {
	vms := live.Records("vms")
	count := max(0, len(vms)-int(want.Int("instances")))
	return vms[:count], vms[count:]
}

func labelOfVM(vm spec.Values) string {
	return strings.TrimSpace(vm.Text("name") + " (id " + vm.Text("id") + ")")
}

func instancesEffect(edit spec.Edit) (spec.Effect, error) {
	leaving, _ := splitVMs(edit.Live, edit.Want)
	for _, vm := range leaving {
		if obstacle := vm.Text("obstacle"); obstacle != "" {
			return "", fmt.Errorf("that would delete its VM %s, which %s", labelOfVM(vm), obstacle)
		}
	}
	if len(leaving) > 0 {
		return spec.DataLoss, nil
	}
	return spec.Live, nil
}

// routerNICEffect refuses what oned would do to the router and then fail to do to its VMs.
func routerNICEffect(edit spec.Edit) (spec.Effect, error) {
	before, after := record(edit.Before), record(edit.After)
	if before != nil && after != nil {
		return "", fmt.Errorf("the %s of a router's NIC cannot change: add a NIC under another name and remove this one",
			firstDifference(before, after, "network", "ip", "floating", "floatingOnly", "management", "model", "securityGroups"))
	}
	_, staying := splitVMs(edit.Live, edit.Want)
	for _, vm := range staying {
		switch state := vm.Text("powerState"); {
		case vm.Text("obstacle") != "":
			return "", fmt.Errorf("its VM %s %s", labelOfVM(vm), vm.Text("obstacle"))
		case !pluggable(state):
			return "", fmt.Errorf("its VM %s is %s, and OpenNebula changes NICs only while each VM is running or powered off", labelOfVM(vm), state)
		case before.Bool("misplaced"):
			return "", fmt.Errorf("its VMs have the NIC %s under different IDs, so OpenNebula could remove another: %s", before.Text("name"), renewVMs)
		}
	}
	return spec.Live, nil
}

// chmodFault is oned 7.4's: it passes a router's permissions on, not to its VMs, but to the routers that have their IDs.
const chmodFault = "OpenNebula would also change the permissions of other routers, since this one has VMs: " + renewVMs

func checkRouter(p spec.Proposal) []spec.FieldError {
	c := &vmChecker{Proposal: p}
	_, staying := splitVMs(p.Live, p.Want)
	if len(staying) > 0 {
		const inStep = "the VMs that it has would keep the old one: " + renewVMs
		if p.Changes("permissions") {
			c.add("permissions", chmodFault)
		}
		if p.Changes("keepalivedId") {
			c.add("keepalivedId", inStep)
		}
		if slices.Contains(changedKeys(p, "attributes"), "KEEPALIVED_PASSWORD") {
			c.add("attributes", "KEEPALIVED_PASSWORD cannot change, since "+inStep)
		}
	}
	if p.Want.Int("instances") > p.Live.Int("instances") || p.Changes("template") && p.Want["template"] != nil {
		checkRouterTemplate(c)
	}
	for _, nic := range p.Want.Records("nics") {
		name, isNew := nic.Text("name"), deviceNamed(p.Live.Records("nics"), nic["name"]) == nil
		switch {
		case nic.Text("ip") != "" && !nic.Bool("floating") && p.Want.Int("instances") > 1 && (isNew || p.Changes("instances")):
			c.add("nics", "%s: its VMs cannot all have %s: add floating: true, or leave ip out", name, nic.Text("ip"))
		case !isNew:
		case nic["network"] == nil:
			c.add("nics", "%s: it needs a network", name)
		case nic.Bool("floatingOnly") && !nic.Bool("floating"):
			c.add("nics", "%s: floatingOnly needs floating: true", name)
		default:
			c.checkNIC("nics", nic)
		}
	}
	return c.findings
}

func checkRouterTemplate(c *vmChecker) {
	const field = "template"
	source, added := c.Read(c.Want.Ref(field)), c.Want.Int("instances")-c.Live.Int("instances")
	attributes := source.Record("attributes")
	switch manager := managerOf(templatePool.kind, attributes.Text); {
	case c.Want[field] == nil:
		c.add(field, "it is needed to make its VMs: state one, or instances: 0")
	case source == nil:
		c.add(field, "it has been deleted, or is hidden from this user: state another")
	case !strings.EqualFold(attributes.Text("VROUTER"), "YES"):
		c.add(field, `it is not a router's: give it the attribute VROUTER: "YES"`)
	case manager != "":
		c.add(field, "it would mark the router as managed by %s: use a template of your own", manager)
	case added <= 0:
	case source.Text("lock") == "use":
		c.add(field, "it is locked: unlock it in OpenNebula first")
	case source["memory"] == nil, source["cpu"] == nil && !isPinned(topologySection.in(source).Text("pinPolicy")):
		c.add(field, "it needs cpu and memory")
	default:
		for _, disk := range source.Records("disks") {
			image := c.Read(disk.Ref("image"))
			if image["enabled"] == false || unusable(image) != "" {
				c.add(field, "the image of one of its disks is disabled, locked or failed")
			} else if isExclusive(image) && (added > 1 || image.Bool("inUse")) {
				c.add(field, "it has a persistent image, which only one VM at a time can use")
			}
		}
	}
}

func warnOfRouter(p spec.Proposal) []spec.FieldError {
	f := warnOfSettings(p)
	leaving, staying := splitVMs(p.Live, p.Want)
	for _, vm := range leaving {
		f.add("instances", "this deletes its VM %s, which is %s", labelOfVM(vm), vm.Text("powerState"))
	}
	if len(staying) > 0 && p.Changes("template") {
		f.add("template", "only new VMs are made from it. To renew the VMs that it has, "+renewVMs)
	}
	return f
}
