package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// What becomes of one link, by the rule that one end states and by who owns each end.
// The columns are the owners of member and group: ours (o), nobody's (u) or another inventory's (f).
//
//	.  nothing    +  linked    -  unlinked    w  left, with a warning    !  refused, naming the other inventory
func TestOwnershipTable(t *testing.T) {
	columns := strings.Fields("oo ou of uo uu uf fo fu ff")
	for _, row := range []struct {
		name, rule, want string
		linked           bool
	}{
		{"omitted", "{}", ".  .  .  .  .  .  .  .  .", true},
		{"omitted, though exclusive", "{}, ownership: {FIELD: exclusive}", "w  w  w  w  w  w  w  w  w", true},
		{"shared", "{FIELD: []}, ownership: {FIELD: shared}", "-  .  .  .  .  .  .  .  .", true},
		{"not stated", "{FIELD: []}", "-  w  w  w  w  w  w  w  w", true},
		{"exclusive", "{FIELD: []}, ownership: {FIELD: exclusive}", "-  -  -  -  -  !  !  !  !", true},
		{"absent", "{FIELD: []}, ownership: {FIELD: shared}, absent: {FIELD: [OTHER]}", "-  -  -  -  -  !  !  !  !", true},
		{"absent alone", "{}, absent: {FIELD: [OTHER]}", "-  -  -  -  -  !  !  !  !", true},
		{"absent and gone", "{}, absent: {FIELD: [OTHER]}", ".  .  .  .  .  .  .  .  .", false},
		{"declared and there", "{FIELD: [OTHER]}, ownership: {FIELD: exclusive}", ".  .  .  .  .  .  .  .  .", true},
		{"added, shared", "{FIELD: [OTHER]}, ownership: {FIELD: shared}", "+  +  +  +  +  +  !  !  !", false},
		{"added, exclusive", "{FIELD: [OTHER]}, ownership: {FIELD: exclusive}", "+  +  +  +  +  +  !  !  !", false},
		{"added, not stated", "{FIELD: [OTHER]}", "+  +  +  +  +  +  !  !  !", false},
	} {
		for i, want := range strings.Fields(row.want) {
			for _, end := range []string{"group", "member"} {
				t.Run(fmt.Sprintf("%s/%s/at the %s", row.name, columns[i], end), func(t *testing.T) {
					checkOwnership(t, columns[i], end, row.rule, row.linked, want)
				})
			}
		}
	}
}

func checkOwnership(t *testing.T, owners, end, rule string, linked bool, want string) {
	h := newHarness(t)
	member := h.Add("Datastore", "fast", nil)
	group := h.Add("Cluster", "compute", nil)
	if linked {
		h.Set(group, "datastores", []any{member})
	}
	inventories := map[byte]string{'o': "ours", 'u': "", 'f': "theirs"}
	own := []string{"Folder a", "Folder b"} // or the files would look like theirs under a new name
	h.mustApply(manifest("ours", own...), plainly)
	h.mark("Datastore", "fast", inventories[owners[0]])
	h.mark("Cluster", "compute", inventories[owners[1]])
	text := manifest("ours", "Datastore fast", "Cluster compute "+strings.NewReplacer("FIELD", "datastores", "OTHER", "fast").Replace(rule))
	if end == "member" {
		text = manifest("ours", "Cluster compute", "Datastore fast "+strings.NewReplacer("FIELD", "clusters", "OTHER", "compute").Replace(rule))
	}
	text += manifest("", own...)

	switch want {
	case ".":
		h.expectWarnings(h.expectSteps(text, plainly))
	case "w":
		h.expectWarnings(h.expectSteps(text, plainly), "exclusive")
	case "+":
		h.expectWarnings(h.expectSteps(text, plainly, "link Datastore/fast to Cluster/compute"))
	case "-":
		h.expectWarnings(h.expectSteps(text, plainly, "unlink Datastore/fast from Cluster/compute"))
	case "!":
		h.expectRefusal(text, plainly, "inventory theirs")
	}
	if holds := len(h.object("Cluster", "compute").Values.List("datastores")) == 1; holds != (want == "+" || linked && want != "-") {
		t.Errorf("the link is there: %t", holds)
	}
}

func TestDeclaredLinksAreTheUnionOfBothEnds(t *testing.T) {
	h := newHarness(t)
	text := manifest("ours", "Cluster c {hosts: [a, both]}, ownership: {hosts: exclusive}", "Host a", "Host b {cluster: c}", "Host both {cluster: c}")
	h.expectSteps(text, plainly, "create Cluster/c",
		"create Host/a", "link Host/a to Cluster/c", "create Host/b", "link Host/b to Cluster/c", "create Host/both", "link Host/both to Cluster/c")
	for _, call := range h.TakeCalls() {
		if call.Field != "" {
			t.Errorf("%s: the host should have been created in its cluster", call)
		}
	}
}

func TestOneGroupPerMember(t *testing.T) {
	h := newHarness(t)
	clusters := []string{"Cluster a", "Cluster b"}
	h.mustApply(manifest("ours", append(clusters, "Host h {cluster: a}")...), plainly)
	h.expectSteps(manifest("ours", append(clusters, "Host h {cluster: b}")...), plainly, "link Host/h to Cluster/b")
	h.expectRefusal(manifest("ours", "Cluster a {hosts: [h]}", "Cluster b", "Host h {cluster: b}"), plainly, "test.yaml:2:", "test.yaml:4:", "only one")
	h.expectRefusal(manifest("ours", "Cluster b {}, absent: {hosts: [h]}", "Host h {cluster: b}"), plainly, "test.yaml:2:", "test.yaml:3:", "absent")

	h.expectSteps(manifest("ours", "Cluster a", "Cluster b {hosts: []}", "Host h"), plainly, "unlink Host/h from Cluster/b")
	if got := h.object("Host", "h").Values.Ref("cluster"); got != h.ref("Cluster", "default") {
		t.Errorf("the host went to %v", got)
	}
	h.expectRefusal(manifest("ours", "Cluster default {hosts: []}, ownership: {hosts: exclusive}", "Host h"), plainly, "must be in one")

	h.mustApply(manifest("pods", "Pod p", "Datastore d {pod: p}"), plainly)
	h.expectRefusal(manifest("pods", "Pod p {datastores: []}", "Datastore d"), plainly, "must be in one")
}

func TestAnotherInventorysLinkSurvivesEveryRoute(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "Cluster ours", "Cluster spare"), plainly)
	h.mustApply(manifest("theirs", "Cluster theirs", "Host their-host {cluster: ours}"), plainly)
	h.Add("Host", "stray", spec.Values{"cluster": h.ref("Cluster", "theirs")})

	h.expectRefusal(manifest("ours", "Cluster spare"), engine.Options{Prune: true}, "their-host", "inventory theirs")
	h.expectRefusal(manifest("ours", "Cluster ours"), engine.Options{Mode: engine.DeleteMode}, "their-host", "inventory theirs")
	h.expectRefusal(manifest("ours", "Cluster spare {hosts: [stray]}"), plainly, "stray", "inventory theirs")
	h.expectRefusal(manifest("ours", "Host stray"), engine.Options{Mode: engine.DeleteMode, Unowned: true}, "stray", "inventory theirs")
}

func TestAnOrphanKeepsItsLinksUntilItIsPruned(t *testing.T) {
	h := newHarness(t)
	h.mustApply(manifest("ours", "SecurityGroup old", "VM web {securityGroups: [old]}"), plainly)
	swapped := manifest("ours", "SecurityGroup new", "VM web {securityGroups: [new]}, ownership: {securityGroups: exclusive}")
	join := []string{"create SecurityGroup/new", "link VM/web to SecurityGroup/new"}
	harnessOn(t, h.Fork()).expectSteps(swapped, plainly, join...)
	h.expectSteps(swapped, engine.Options{Prune: true}, append(join, "unlink VM/web from SecurityGroup/old", "delete SecurityGroup/old")...)
}

func TestRivalGroupsAreLeftBeforeTheyAreJoined(t *testing.T) {
	h := newHarness(t)
	tags := []string{"Category env {single: true}", "Tag dev {category: env}", "Tag prod {category: env}"}
	h.mustApply(manifest("ours", append(tags, "VM web {tags: [dev]}")...), plainly)
	h.expectRefusal(manifest("ours", append(tags, "VM web {tags: [prod]}")...), plainly, "cannot be in both")
	h.expectSteps(manifest("ours", append(tags, "VM web {tags: [prod]}, absent: {tags: [dev]}")...), plainly,
		"unlink VM/web from Tag/dev", "link VM/web to Tag/prod")
}

func TestPartsFollowOwnership(t *testing.T) {
	const both = "VM web {extra: {a: 1, b: 2}, aliases: [a, b], disks: [{slot: 0, size: 1GiB}, {slot: 1, size: 1GiB}]}"
	const onlyFirst = "VM web {extra: {a: 1}, aliases: [a], disks: [{slot: 0}]}"
	for name, c := range map[string]struct {
		line     string
		removed  bool
		warnings []string
	}{
		"omitted":    {line: "VM web"},
		"not stated": {line: onlyFirst, warnings: []string{"extra also has b", "aliases also has b", "disks also has 1"}},
		"shared":     {line: onlyFirst + ", ownership: {extra: shared, aliases: shared, disks: shared}"},
		"exclusive":  {line: onlyFirst + ", ownership: {extra: exclusive, aliases: exclusive, disks: exclusive}", removed: true},
		"absent":     {line: onlyFirst + ", absent: {extra: [b], aliases: [b], disks: [1]}", removed: true},
		"null":       {line: "VM web {extra: {a: 1, b: null}}, absent: {aliases: [b], disks: [{slot: 1}]}", removed: true},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.mustApply(manifest("ours", both), plainly)
			h.Set(h.ref("VM", "web"), "extra", spec.Values{"a": "1", "b": "2", "platform.x": "y", "secret.x": "z"})
			p := h.mustApply(manifest("ours", c.line), plainly)
			h.expectWarnings(p, c.warnings...)
			left := 2
			if c.removed {
				if left = 1; p.Operations[0].Effect != spec.DataLoss {
					t.Errorf("removing a disk is %s", p.Operations[0].Effect)
				}
			}
			vm := h.object("VM", "web").Values
			if len(vm.Record("extra")) != left+2 || len(vm.List("aliases")) != left || len(vm.List("disks")) != left || vm.Records("disks")[0].Int("slot") != 0 {
				t.Errorf("the VM is now %v", vm)
			}
		})
	}
}

func TestExclusiveChildren(t *testing.T) {
	h := newHarness(t)
	files := func(ownership string) string {
		return manifest("ours", "Balancer lb", "Pool p {balancer: lb}"+ownership, "VM web", "Member m {pool: p, server: web, port: 80}")
	}
	h.mustApply(files(""), plainly)
	stray := h.Add("Member", "", spec.Values{"pool": h.ref("Pool", "p"), "address": "192.0.2.9", "port": int64(80)})
	h.expectSteps(files(""), plainly)
	h.expectSteps(files(", ownership: {members: exclusive}"), plainly, "delete Member/id:"+stray.ID)

	h.mustApply(manifest("theirs", "Member guest {pool: p, address: 192.0.2.8, port: 80}"), plainly)
	h.expectRefusal(files(", ownership: {members: exclusive}"), plainly, "inventory theirs")
}

func TestAnInitialLinkIsNotRemovedFromTheOtherEnd(t *testing.T) {
	for _, ownership := range []string{"shared", "exclusive"} {
		h := newHarness(t)
		text := manifest("prod", "Group staff {users: []}, ownership: {users: "+ownership+"}", "User ann {groups: [staff]}, ownership: {groups: initial}")
		h.expectSteps(text, plainly, "create Group/staff", "create User/ann", "link User/ann to Group/staff")
		h.expectSteps(manifest("prod", "Group staff {users: []}", "User ann"), plainly, "unlink User/ann from Group/staff")
		h.mustPlanEmpty(text, plainly)
	}
}
