package opennebula

import (
	"strings"
	"testing"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/engine"
)

func vectorCases() []conformance.Case {
	steps := func(in string) []step {
		return []step{
			then(`spec: {vectors: {route/1/net: a, ROUTE/1/VIA: x, ROUTE/2/NET: b}}`, fact{"vectors", in + "/ROUTE/NET", "a,b"}),
			then(`spec: {vectors: {ROUTE/2/NET: c, ROUTE/3/NET: d}}`, fact{"vectors", in + "/ROUTE/NET", "a,c,d"}, fact{"", in + "/ROUTE/VIA", "x"}),
			then(`spec: {vectors: {ROUTE/3/NET: null, ROUTE/1/VIA: null}}`, fact{"vectors", in + "/ROUTE/NET", "a,c"}, fact{"", in + "/ROUTE/VIA", ""}),
			then(`spec: {vectors: {ROUTE/1/NET: null, ROUTE/2/NET: null}, attributes: {ROUTE/NET: e}}`, fact{"vectors", in + "/ROUTE/NET", "e"}),
			then(`spec: {vectors: {ROUTE/1/NET: f, ROUTE/2/NET: g}, attributes: {ROUTE/NET: null}}`, fact{"vectors", in + "/ROUTE/NET", "f,g"}),
		}
	}
	const held = "cpu: 0.1, memory: 64MiB, powerState: hold"
	source := doc("Template", "test-template", `vectors: {INPUT/1/TYPE: mouse, INPUT/2/TYPE: tablet, A/1/N: "1", A/2/N: "2", B/1/N: "1", B/2/N: "2", B/3/N: "3"}`)
	return []conformance.Case{
		life("Template with vectors", "Template", "", steps("TEMPLATE")),
		life("VirtualMachine with vectors", "VirtualMachine", "", []step{then(`spec: {` + held + `}`)}, steps("USER_TEMPLATE")),
		life("VirtualMachine with its template's vectors", "VirtualMachine", source, []step{
			then(`spec: {`+held+`, template: test-template, vectors: {B/1/N: x, B/2/N: z, RAW/1/TYPE: kvm, RAW/1/DATA: one, RAW/1/VALIDATE: "NO", RAW/2/TYPE: kvm, RAW/2/DATA: two}}`,
				fact{"vectors", "TEMPLATE/RAW/DATA", "one,two"}, fact{"", "USER_TEMPLATE/B/N", "x,z"},
				fact{"", "USER_TEMPLATE/A/N", "1,2"}, fact{"", "TEMPLATE/INPUT/TYPE", "mouse,tablet"}),
		}),
		life("VirtualMachine without its template's vectors", "VirtualMachine", source, []step{
			then(`spec: {`+held+", template: test-template, vectors: {}}\nownership: {vectors: exclusive}", fact{"", "USER_TEMPLATE/A/N", ""}, fact{"vectors", "TEMPLATE/INPUT/TYPE", ""}),
		}),
	}
}

func TestWhatVectorsRefuse(t *testing.T) {
	t.Parallel()
	for key, message := range map[string]string{
		"ROUTE/NET": "VECTOR/PLACE/KEY", "ROUTE/0/NET": "count from 1", "DISK/1/SIZE": "field disks", "PCI/2/CLASS": "field pciDevices", "GRAPHICS/2/TYPE": "only one",
	} {
		wantError(t, loadError(doc("Template", "t", "vectors: {"+key+": a}")), message)
	}
	eachServer(t, func(t *testing.T, c *cloud) {
		const text = `NAME="by-hand" CPU=1 MEMORY=64 ONCE=[N=1] TWICE=[N="canary-one"] TWICE=[N=2] WORD=a WORD=b INPUT=[TYPE=mouse] INPUT=[TYPE=tablet]`
		c.make("vm", text, true)
		c.make("template", text)
		for fields, message := range map[string]string{
			"vectors: {NEW/1/N: a}":               "only once",
			"vectors: {TWICE/2/N: null}":          "only once",
			"vectors: {TWICE/4/N: a}":             "no gap",
			"vectors: {ONCE/1/N: a, ONCE/2/N: b}": "ONCE/N: null",
			"vectors: {WORD/1/N: a, WORD/2/N: b}": "edit it in OpenNebula",
			"vectors: {INPUT/2/TYPE: mouse}":      "use --replace",
			"attributes: {INPUT/TYPE: mouse}":     "more than once",
		} {
			c.refuses(engine.Options{}, message, doc("VirtualMachine", "by-hand", fields))
		}
		c.refuses(engine.Options{}, "more than once", doc("VirtualMachine", "test-vm", "template: by-hand, attributes: {TWICE/N: a}"))
		// What an export has left out as private stays, and so does what repeats in an export of the first release.
		exported := c.Export(engine.Query{Patterns: []engine.Pattern{{Kind: "Template", Name: "by-hand"}}}, engine.ExportOptions{})
		if strings.Contains(exported, "canary") || !strings.Contains(exported, "INPUT/2/TYPE: tablet") {
			t.Errorf("the export is\n%s", exported)
		}
		c.MustPlanEmpty(c.Load(doc("Template", "by-hand", `attributes: {ONCE/N: "1"}`, "ownership: {attributes: exclusive}")), engine.Options{})
	})
}
