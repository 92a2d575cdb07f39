package simulator

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

type secgroup struct {
	object
	vms     idSet
	rollout rollout
}

const defaultSecgroup = `NAME=default
DESCRIPTION="The default security group is added to every network. Use it to add default filter rules for your networks. ` +
	`You may remove this security group from any network by updating its properties."
RULE=[PROTOCOL=ALL,RULE_TYPE=OUTBOUND]
RULE=[PROTOCOL=ALL,RULE_TYPE=INBOUND]`

func (inv *inventory) installSecgroups() {
	p := install(inv, &pool[*secgroup]{
		kind: kind{
			api: "secgroup", tag: "SECURITY_GROUP", noun: "security group", aclName: "SECGROUP", takenBy: "SecurityGroup",
			unique: perOwner, owned: true, filtered: true,
		},
		render: func(d *document, g *secgroup) {
			d.ownership(&g.object)
			g.rollout.render(d, g.vms)
			d.template("TEMPLATE", g.tpl)
		},
		accept: func(g *secgroup, tpl template) error {
			err := checkRules(tpl)
			if err == nil {
				inv.rollOut(&g.rollout, g.vms, "UPDATESG")
			}
			return err
		},
		destroy: inv.deleteSecgroup,
	})
	inv.secgroups = p
	p.allocator("t", inv.allocateSecgroup)
	p.deriver("clone", "n", &p.nextID, func(c *call, g *secgroup) (any, error) {
		if err := p.admit(c, c.text(1)); err != nil {
			return nil, err
		}
		return p.add(&secgroup{object: newObject(c.user, c.text(1), g.tpl.clone()), vms: idSet{}}), nil
	})
	p.method("commit", "b", manage, func(c *call, g *secgroup) error {
		inv.rollOut(&g.rollout, choose(c.flag(1), g.rollout.failed, g.vms), "UPDATESG")
		return nil
	})
	inv.builtIn(inv.allocateSecgroup, defaultSecgroup)
	p.items[0].permissions = [9]bool{true, true, true, true, false, false, true}
	p.nextID = firstFreeID
}

func (inv *inventory) allocateSecgroup(c *call) (any, error) {
	o, err := inv.secgroups.admitTemplate(c)
	if err != nil {
		return nil, err
	}
	if err := checkRules(o.tpl); err != nil {
		return nil, err
	}
	return inv.secgroups.add(&secgroup{object: o, vms: idSet{}}), nil
}

var (
	protocols  = []string{"TCP", "UDP", "ICMP", "ICMPV6", "IPSEC", "ALL"}
	portRanges = regexp.MustCompile(`^(\d+(:\d+)?(,\d+(:\d+)?)*)?$`)
)

func checkRules(tpl template) error {
	for _, rule := range tpl.vectors("RULE") {
		protocol, direction := strings.ToUpper(rule["PROTOCOL"]), strings.ToUpper(rule["RULE_TYPE"])
		ip, _ := netip.ParseAddr(rule["IP"])
		switch {
		case !slices.Contains(protocols, protocol):
			return invalid("Wrong PROTOCOL in rule. Valid options: %s.", strings.Join(protocols, ", "))
		case direction != "INBOUND" && direction != "OUTBOUND":
			return invalid("Wrong RULE_TYPE in rule. Valid options: INBOUND, OUTBOUND.")
		case rule["RANGE"] != "" && protocol != "TCP" && protocol != "UDP":
			return invalid("RANGE is supported only for TCP and UDP protocols.")
		case !portRanges.MatchString(rule["RANGE"]):
			return invalid("Invalid RANGE specification.")
		case !portsFit(rule["RANGE"]):
			return invalid("RANGE is out of bounds or out of order, or has more than 15 ports.")
		case rule["ICMP_TYPE"] != "" && protocol != "ICMP":
			return invalid("ICMP_TYPE is supported only for ICMP protocol.")
		case rule["IP"] != "" && number(rule["SIZE"]) <= 0:
			return invalid("Wrong or empty SIZE.")
		case rule["IP"] != "" && !ip.IsValid():
			return invalid("Wrong format for IP value.")
		}
	}
	return nil
}

func portsFit(text string) bool {
	count := 0
	for span := range strings.SplitSeq(text, ",") {
		ends := strings.Split(span, ":")
		last := number(ends[len(ends)-1])
		if count += len(ends); count > 15 || last > 65535 || number(ends[0]) > last {
			return false
		}
	}
	return true
}

func (inv *inventory) deleteSecgroup(_ *call, g *secgroup) error {
	if g.id == 0 {
		return inv.secgroups.notDeleted("The default security group (ID 0) cannot be deleted.")
	}
	if len(g.vms) > 0 {
		return inv.secgroups.notDeleted("The security group has VMs using it")
	}
	inv.secgroups.remove(g)
	return nil
}
