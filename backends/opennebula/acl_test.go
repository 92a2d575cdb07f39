package opennebula

import (
	"fmt"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/engine"
)

func aclCases() []conformance.Case {
	// rule checks the text that oned makes of a rule, which shows each of its fields.
	rule := func(name, given, fields, pattern string) conformance.Case {
		var facts []fact
		for _, field := range []string{"subject", "everybody", "resources", "rights", "object", "group", "cluster", "allObjects", "zones"} {
			if strings.Contains(fields, field+":") {
				facts = append(facts, fact{field, "STRING?" + pattern, "true"})
			}
		}
		return life("ACL "+name, "ACL", given, []step{then("spec: {"+fields+"}", facts...)})
	}
	return []conformance.Case{
		rule("for a group", ownerDocs, `subject: Group/test-team, allObjects: true, zones: all, rights: [create, use], resources: [template, vm, image, user, document,
  zone, securityGroup, vdc, virtualRouter, marketplace, marketplaceApp, vmGroup, networkTemplate, backupJob, group, cluster]`,
			`@\d+ VM.IMAGE.USER.TEMPLATE.GROUP.CLUSTER.DOCUMENT.ZONE.SECGROUP.VDC.VROUTER.MARKETPLACE.MARKETPLACEAPP.VMGROUP.VNTEMPLATE.BACKUPJOB/\* USE.CREATE \*`),
		rule("in a cluster", ownerDocs+clusterDocs, "subject: User/test-owner, resources: [host, network, datastore], rights: [manage], cluster: test-east, zones: this",
			`#\d+ HOST.NET.DATASTORE/%\d+ MANAGE #\d+`),
		rule("on a group's objects", ownerDocs, `subject: "User/test-owner", resources: [image], rights: [admin], group: test-team`, `#\d+ IMAGE/@\d+ ADMIN #\d+`),
		rule("on one object", networkDoc, "everybody: true, resources: [network], rights: [use], object: VirtualNetwork/test-net", `\* NET/#\d+ USE #\d+`),
	}
}

// allow makes documents whose rules a real server drops with their subject.
func allow(key, fields string) string { return doc("ACL", key, "subject: Group/test-team, "+fields) }

func TestEachResourceHasItsOwnBit(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		team := c.make("group", "test-team")
		renamed := map[string]string{"network": "NET", "securityGroup": "SECGROUP", "virtualRouter": "VROUTER", "networkTemplate": "VNTEMPLATE"}
		var documents []string
		for _, word := range resourceWords() {
			documents = append(documents, allow(word, "rights: [admin], resources: ["+word+"]"))
		}
		report := c.MustApply(c.Load(inventory(documents...)), engine.Options{})
		if len(report) != len(documents) {
			t.Fatalf("%d operations for %d rules", len(report), len(documents))
		}
		for _, event := range report {
			word := event.Operation.Name
			if renamed[word] != "" {
				word = renamed[word]
			}
			c.expect("acl", objectID(event.LiveID), fmt.Sprintf(`STRING?@%s %s/\* ADMIN #\d+`, team, strings.ToUpper(word)), true)
		}
	})
}

func TestRulesLetATenantCreate(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		team := c.make("group", "test-team")
		alice, hers := c.tenant("test-alice", team), doc("Template", "test-hers", "cpu: 1")
		alice.fails("CREATE TEMPLATE", hers)

		// A narrower rule is another rule.
		narrow, wide := allow("narrow", "resources: [template], rights: [create], group: oneadmin"), allow("wide", "resources: [template], rights: [create]")
		c.MustApply(c.Load(inventory(narrow)), engine.Options{})
		c.MustApply(c.Load(inventory(wide)), engine.Options{})
		alice.apply(hers)
		alice.refuses(engine.Options{}, "Not authorized to perform MANAGE ACL", wide)

		c.MustApply(c.Load(inventory(wide)), engine.Options{Mode: engine.DeleteMode, Unowned: true})
		c.MustPlanEmpty(c.Load(inventory(narrow)), engine.Options{})
		alice.fails("CREATE TEMPLATE", doc("Template", "test-another", "cpu: 1"))
	})
}

func TestOnlyChosenRulesAreExported(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		team, vdc := c.make("group", "test-team"), c.make("vdc", "NAME=test-vdc")
		network := c.make("vn", "NAME=test-net VN_MAD=dummy BRIDGE=br0", -1)
		c.tenant("test-alice", team)
		c.call("group.addadmin", team, c.id("user", "test-alice"))
		c.call("vdc.addgroup", vdc, team)
		c.call("vdc.addcluster", vdc, 0, 0)
		c.call("vdc.addvnet", vdc, 0, network)
		wide := allow("wide", "resources: [network], rights: [use, manage], object: VirtualNetwork/test-net")
		c.MustApply(c.Load(inventory(wide)), engine.Options{})

		text := c.Export(engine.Query{}, engine.ExportOptions{})
		if strings.Count(text, "kind: ACL") != 1 || strings.Contains(text, "zones") || strings.Contains(text, "allObjects") {
			t.Errorf("want one short rule, got:\n%s", text)
		}
		c.warnsOfNothing(wide)
		c.warns("allows all this too (use,manage on network)", strings.Replace(wide, "use, manage", "manage", 1))
	})
}

func TestMalformedRulesAreRefused(t *testing.T) {
	t.Parallel()
	for fields, message := range map[string]string{
		"resources: [vm], rights: [use]":                                                  "either subject or everybody",
		"everybody: false, resources: [vm], rights: [use]":                                "can only be true",
		"everybody: true, resources: [vm], rights: []":                                    "rights",
		"everybody: true, resources: [vm], rights: [use], cluster: a":                     "goes only with",
		"everybody: true, resources: [host], rights: [use], group: a":                     "belongs to no group",
		"everybody: true, resources: [host], rights: [use], group: a, cluster: b":         "together with group",
		"everybody: true, resources: [vm], rights: [use], object: Image/a":                "that object's kind",
		"everybody: true, resources: [image], rights: [use], object: Image/a, zones: all": "is in one zone",
	} {
		wantError(t, loadError(doc("ACL", "rule", fields)), message)
	}
}
