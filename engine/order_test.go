package engine_test

import (
	"slices"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/engine/internal/memory"
)

// orderCase goes from one manifest to another with --prune. Each operation in chain must wait for the one before it.
type orderCase struct {
	from, to, chain []string
	interrupted     string // the kind whose objects' creates did not finish
}

var orderCases = map[string]orderCase{
	"an object exists before it is referred to": {
		to:    []string{"Folder apps", "VM web {folder: apps}"},
		chain: []string{"create Folder/apps", "create VM/web"}},
	"an interrupted create is completed before it is referred to": {
		from: []string{"SecurityGroup db"}, interrupted: "SecurityGroup",
		to:    []string{"SecurityGroup db", "SecurityGroup web {rules: [{port: 80, remote: db}]}"},
		chain: []string{"update SecurityGroup/db", "create SecurityGroup/web"}},
	"an interrupted create loses its links before what they need is turned off": {
		from: []string{"Group ops", "Network lan {filters: [ops]}"}, interrupted: "Network",
		to:    []string{"Group ops", "Network lan {filtered: false, filters: []}"},
		chain: []string{"unlink Network/lan from Group/ops", "update Network/lan"}},
	"an update waits for what a field that it does not state needs": {
		from:  []string{"Network lan", "VM web {nics: [{slot: 0, network: lan}]}"},
		to:    []string{"Network lan", "Subnet v4 {network: lan, cidr: a}", "VM web {powerState: running}"},
		chain: []string{"create Subnet/v4", "update VM/web"}},
	"a deferred field waits for its own object": {
		to:    []string{"SecurityGroup db", "SecurityGroup web {rules: [{port: 80, remote: db}]}"},
		chain: []string{"create SecurityGroup/web", "update SecurityGroup/web"}},
	"a cluster has its hosts before it gets a VM": {
		from:  []string{"Host kvm"},
		to:    []string{"Host kvm", "Cluster compute {hosts: [kvm]}", "VM web {cluster: compute}"},
		chain: []string{"create Cluster/compute", "link Host/kvm to Cluster/compute", "create VM/web"}},
	"a cluster keeps its hosts until its VMs have gone": {
		from:  []string{"Host kvm", "Cluster compute {hosts: [kvm]}", "VM web {cluster: compute}"},
		to:    []string{"Host kvm"},
		chain: []string{"delete VM/web", "unlink Host/kvm from Cluster/compute", "delete Cluster/compute"}},
	"what is needed comes first": {
		to:    []string{"Network lan", "Subnet v4 {network: lan, cidr: a}", "VM web {nics: [{slot: 0, network: lan}]}"},
		chain: []string{"create Subnet/v4", "create VM/web"}},
	"what is needed goes last": {
		from:  []string{"Network lan", "Subnet v4 {network: lan, cidr: a}", "VM web {nics: [{slot: 0, network: lan}]}"},
		to:    []string{"Network lan"},
		chain: []string{"delete VM/web", "delete Subnet/v4"}},
	"a link that only its group's delete removes holds back the member's": {
		from:  []string{"Network lan", "Subnet v4 {network: lan, cidr: a}", "Router edge {subnets: [v4], routes: [x]}"},
		to:    []string{"Network lan"},
		chain: []string{"delete Router/edge", "delete Subnet/v4"}},
	"a referrer moves before its target goes": {
		from:  []string{"Folder old", "VM web {folder: old}"},
		to:    []string{"VM web {folder: null}"},
		chain: []string{"update VM/web", "delete Folder/old"}},
	"a name is freed before it is taken": {
		from:  []string{"Folder old {name: apps}", "Folder new"},
		to:    []string{"Folder new {name: apps}"},
		chain: []string{"delete Folder/old", "update Folder/new"}},
	"three names go round through a temporary one": {
		from: []string{"Folder a", "Folder b", "Folder c"},
		to:   []string{"Folder a {name: b}", "Folder b {name: c}", "Folder c {name: a}"}},
	"a child comes out before its parent goes under it": {
		from:  []string{"Folder a", "Folder b {parent: a}", "Folder c {parent: b}"},
		to:    []string{"Folder a {parent: c}", "Folder b {parent: null}", "Folder c"},
		chain: []string{"update Folder/b", "update Folder/a"}},
	"a member joins before it leaves": {
		from:  []string{"SecurityGroup old", "VM web {securityGroups: [old]}"},
		to:    []string{"SecurityGroup new", "VM web {securityGroups: [new]}"},
		chain: []string{"create SecurityGroup/new", "link VM/web to SecurityGroup/new", "unlink VM/web from SecurityGroup/old", "delete SecurityGroup/old"}},
	"a member leaves before it joins a rival": {
		from:  []string{"Category tier {single: true}", "Tag a {category: tier}", "Tag b {category: tier}", "VM web {tags: [a]}"},
		to:    []string{"VM web {tags: [b]}, ownership: {tags: exclusive}"},
		chain: []string{"unlink VM/web from Tag/a", "link VM/web to Tag/b"}},
}

// The properties come upon each of these too, but some only once in thousands of cases.
func TestEachOrderingRuleIsInTheGraph(t *testing.T) {
	for name, c := range orderCases {
		t.Run(name, func(t *testing.T) {
			start, text, options := c.start(t), manifest("prod", c.to...), engine.Options{Prune: true}
			p := start.mustPlan(text, options)
			for i := 1; i < len(c.chain); i++ {
				earlier, later := slices.Index(steps(p), c.chain[i-1]), slices.Index(steps(p), c.chain[i])
				if earlier < 0 || later < 0 || !comesAfter(p, later+1, earlier+1) {
					t.Errorf("%s does not wait for %s:\n%s", c.chain[i], c.chain[i-1], describe(p))
				}
			}
			for late := range p.Operations {
				h, priorities := harnessOn(t, start.Fork()), make([]int, len(p.Operations)+1)
				priorities[late+1] = 1
				if _, err := h.apply(text, options, func(p *engine.Plan) { inAnyOrder(p, priorities) }); err != nil {
					t.Fatalf("with operation %d held back: %v\n%s", late+1, err, describe(p))
				}
				h.mustPlanEmpty(text, options)
			}
		})
	}
}

func (c orderCase) start(t *testing.T) *harness {
	h := harnessOn(t, memory.New(worldSchema))
	h.Partial = true
	h.mustApply(manifest("prod", c.from...), engine.Options{})
	for _, object := range h.Objects(c.interrupted) {
		h.Change(memory.RefTo(object), func(stored *backends.Object) {
			stored.Marker = stamp{inventory: "prod", key: stampOf(stored).key}.marker(stored.Kind)
		})
	}
	return h
}

func comesAfter(p *engine.Plan, later, earlier int) bool {
	return slices.ContainsFunc(p.Operations[later-1].DependsOn, func(id int) bool { return id == earlier || comesAfter(p, id, earlier) })
}
