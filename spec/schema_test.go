package spec_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"

	"github.com/invctl/invctl/spec"
)

func TestJSONSchema(t *testing.T) {
	text, err := spec.JSONSchema(schemas)
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Contains(text, []byte(`"description": "The memory."`)) {
		t.Error("a field's Doc is missing")
	}
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("invctl.json", parsed); err != nil {
		t.Fatal(err)
	}
	validator, err := compiler.Compile("invctl.json")
	if err != nil {
		t.Fatal(err)
	}
	validate := func(document string) error {
		var value any
		if err := yaml.Unmarshal([]byte(document), &value); err != nil {
			t.Fatal(err)
		}
		return validator.Validate(value)
	}
	good := strings.Split(everything+"---\n"+encode(t, mustLoad(t, everything)), "---\n")
	for _, document := range append(good, "", object("Group", "g")+"forEach: 1..${var.n}\nspec:", "[{apiVersion: toy/v1, kind: Group, metadata: {name: g}}]",
		machine(`cpus: "${each.value.cpus:-2}", memory: "${each}GiB", power: "${var.p}", disks: ["${each}"], boot: "${var.b}", note: null`)) {
		if err := validate(document); err != nil {
			t.Errorf("%v\nin:\n%s", err, document)
		}
	}
	m := object("Machine", "m")
	for _, document := range []string{
		machine("cpu: 1"), machine("cpus: two"), machine("memory: 4GB"), machine("memory: 4"), machine("power: off"), machine("password: x"),
		machine("password: {env: A, file: b}"), machine("disks: null"), machine("disks: [{slot: 0}]"), machine("address: a"), machine(`cpus: "${HOME}"`),
		m + "ownership: {extra: exclusive}", m + "absent: {cpus: [1]}", m + "forEach: many", m + "status: {}",
		object("Rack", "r"), object("Thing", "t"), object("Address", "a"), object("Group", "g, ids: 1"), "kind: Group", "[{kind: Group}]",
		inventory("sites: {a: {backend: toy, uri: x}}"), inventory("sites: {a: {url: x}}"),
	} {
		if _, err := load(document); err == nil || validate(document) == nil {
			t.Errorf("Load or the JSON Schema accepts:\n%s", document)
		}
	}
}

func TestCheck(t *testing.T) {
	if err := toySchema().Check(); err != nil {
		t.Fatal(err)
	}
	for want, spoil := range map[string]func(s *spec.Schema, machine *spec.Kind){
		"used by another kind":    func(s *spec.Schema, _ *spec.Kind) { s.Kind("Rack").ShortNames = []string{"VM"} },
		"toy/Machine: has no Doc": func(_ *spec.Schema, m *spec.Kind) { m.Doc = "" },
		"boot.mode: has no Doc":   func(_ *spec.Schema, m *spec.Kind) { m.Field("boot").Fields[0].Doc = "" },
		"a name of its own":       func(_ *spec.Schema, m *spec.Kind) { m.Field("note").Name = "cpus" },
		"belong at the top level": func(_ *spec.Schema, m *spec.Kind) { m.Field("boot").Fields[0].Type = spec.Parts },
		"need To":                 func(_ *spec.Schema, m *spec.Kind) { m.Field("on").To = nil },
		`To names "x"`:            func(_ *spec.Schema, m *spec.Kind) { m.Field("on").To = []string{"x"} },
		`Key names "x"`:           func(_ *spec.Schema, m *spec.Kind) { m.Field("disks").Key = []string{"x"} },
		`Within names "x"`:        func(_ *spec.Schema, m *spec.Kind) { m.Field("on").Within = []string{"x"} },
		`Where names "x"`:         func(_ *spec.Schema, m *spec.Kind) { m.Field("on").Where = spec.Values{"x": true} },
		`Take.From names "x"`:     func(_ *spec.Schema, m *spec.Kind) { m.Field("on").Take = &spec.Take{From: "x", Into: "note"} },
		`SharedWith names "x"`:    func(_ *spec.Schema, m *spec.Kind) { m.Field("groups").SharedWith = "x" },
		`Rivalry.Via names "x"`:   func(_ *spec.Schema, m *spec.Kind) { m.Field("groups").Rivalry = &spec.Rivalry{Via: "x"} },
		`Mirror names "x"`:        func(s *spec.Schema, _ *spec.Kind) { s.Kind("Group").Field("machines").Mirror = "x" },
		"just one of them":        func(_ *spec.Schema, m *spec.Kind) { m.Field("groups").Flags = spec.Members },
		`Scope names "x"`:         func(_ *spec.Schema, m *spec.Kind) { m.Scope = []string{"x"} },
		"is not in Scope":         func(_ *spec.Schema, m *spec.Kind) { m.Parent = "folder" },
		`Distinct names "x"`:      func(_ *spec.Schema, m *spec.Kind) { m.Distinct = [][]string{{"x"}} },
		`Lock names "note"`:       func(_ *spec.Schema, m *spec.Kind) { m.Lock = []string{"note"} },
		`Needs.Via names "disks.x"`: func(_ *spec.Schema, m *spec.Kind) {
			m.Needs = []spec.Need{{Via: "disks.x", Kind: "Folder", Field: "parent"}}
		},
	} {
		schema := toySchema()
		spoil(schema, schema.Kind("Machine"))
		wantErrors(t, schema.Check(), want)
	}
}
