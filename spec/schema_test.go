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
		machine(`cpus: "${each.value.cpus:-2}", memory: "${each}GiB", power: "${var.p}", disks: ["${each}"], boot: "${var.b}", note: null`),
		server, use("u, labels: {a: b}", "component: c, params: {a: 1}", "forEach: 1..2, when: '${a}', let: {a: [1]}, after: vm/a"), inventory("")+"let: {a: 1}",
		machine(`cpus: "${let.a}", script: {template: t, with: {a: 1}, encode: base64}, boot: {"<<": "${param.b}"}`)+"when: yes") {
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
		machine("script: {file: a, with: {}}"), machine("script: {file: a, encode: hex}"), m + "when: maybe", use("u", "params: {}", ""), object("Use", "u"),
		component("c", "", inline("toy", "Group", "g", "status: {}")), component("c", "param: {}, "),
		inventory("sites: {a: {backend: toy, uri: x}}"), inventory("sites: {a: {url: x}}"),
	} {
		if _, err := load(document); err == nil || validate(document) == nil {
			t.Errorf("Load or the JSON Schema accepts:\n%s", document)
		}
	}
}
