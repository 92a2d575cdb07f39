package spec_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestFieldErrors(t *testing.T) {
	for fields, want := range map[string]string{
		"cpu: 1":                             `f:4:8: spec: unknown field "cpu"; did you mean "cpus"?`,
		"cpus: 1, cpus: 2":                   `f:4:17: key "cpus" is repeated (first on line 4)`,
		"cpus: 1.5":                          `f:4:14: spec.cpus: expected a whole number, not "1.5"`,
		"cpus: [1]":                          "expected a whole number, not a list",
		"cpus: null":                         "spec.cpus: has no value, and cannot be cleared",
		"folder: null":                       "spec.folder: has no value",
		"boot: null":                         "spec.boot: has no value",
		"disks: null":                        "write [] with ownership exclusive, or name some in absent",
		"groups: null":                       "write [] with ownership exclusive",
		"attributes: null":                   "write {} with ownership exclusive",
		"extra: null":                        "naming them in absent",
		"attributes: {LABELS: web,backup}":   "f:4:39: spec.attributes: this key has no colon", // case 79
		"attributes: { é: 'a:b',\n  'c:d' }": "f:5:9: spec.attributes: this key has no colon",
		"script: a,note":                     "spec.note: this key has no colon",
		"name: null":                         "spec.name: may not be null",
		"share: nan":                         "expected a number",
		"hot: maybe":                         "expected true or false",
		"memory: 4096":                       `"4096" has no unit`,
		"memory: 4GB":                        `"4GB" is ambiguous, since platforms disagree on whether that counts in 1000s or 1024s; write GiB`,
		"memory: 4g":                         "write GiB",
		"memory: -1GiB":                      "is not a size",
		"memory: 0.1KiB":                     "not a whole number of bytes",
		"memory: 9000000TiB":                 "is too large",
		"power: runninq":                     `cannot be "runninq"; did you mean "running"?`,
		"power: x":                           "expected one of running, poweredOff",
		"address: a":                         "address is reported by the platform",
		`folder: "id:"`:                      "expected a name or id:VALUE",
		"folder: {id: 5}":                    "no space after the colon",
		"boot: {}":                           "f:4:14: spec.boot: mode is required",
		"boot: {mode: null}":                 "mode is required, and may not be empty",
		"dns: [ok, bad]":                     `f:4:18: spec.dns[1]: "bad" is bad`,
		"dns: [null]":                        "spec.dns[0]: expected text, not null",
		"dns: a":                             "expected a list",
		"attributes: {a: 1, A: 2}":           `key "A" is repeated`,
		"disks: [{size: 1GiB}]":              "spec.disks[0]: needs slot or label",
		"tags: [a, b, a]":                    "spec.tags[2]: repeats tags[0]",
		"groups: [a, a]":                     "repeats groups[0]",
		"rules: [{from: A}, {from: a}]":      "repeats rules[0]",
		"disks: [{slot: 0, size: 1B}, {slot: '00', size: 2B}]": "has the same slot and label as disks[0]",
		`note: "${var.x}"`:                `f:4:14: variable "x" is not declared`,
		`note: "${each}"`:                 "only in a document with forEach",
		`note: "${var.x"`:                 "has no closing }",
		"note: ${var.x}":                  `put "${…}" in quotes`,
		"note: !vault x":                  "tags are not supported",
		"note: *x":                        "f:4:14: this alias names no earlier anchor",
		"dns: &a [*a]":                    "refers to a value that contains it",
		"<<: 1":                           "<< takes a map or a list of maps",
		"[a]: 1":                          "a key must be text",
		"note: \xff":                      "f:4:14: this is not UTF-8 text",
		`extra: {"a\e[2J\n": [1]}`:        `spec.extra.a\x1b[2J\n: expected text`,
		`extra: {"${var.z:-a}": 1, a: 2}`: `key "a" is repeated`,
	} {
		t.Run(fields, func(t *testing.T) {
			_, err := load(machine(fields))
			wantErrors(t, err, want)
		})
	}
}

func TestDocumentErrors(t *testing.T) {
	m, each, owned := object("Machine", "m"), object("Machine", `"m${each}"`), inventory("")
	for _, c := range [][]string{
		{"hello", "f:1:1: expected a document with apiVersion and kind"},
		{"a: 1", "apiVersion is required", "kind is required"},
		{strings.Replace(m, "toy", "tyo", 1), `f:1:13: unknown apiVersion "tyo/v1"; did you mean "toy/v1"?`},
		{strings.Replace(m, "toy", "invctl", 1), "only Inventory"},
		{object("vm", "m"), `did you mean "Machine"?`},
		{object("Rack", "r"), "a Rack cannot be declared"},
		{object("Address", "a"), "f:1:1: spec: pool is required"},
		{object("Machine", `""`), "metadata: name is required"},
		{object("Machine", `"id:1"`), "may not start with id:"},
		{object("Machine", `/a`), "may not start with id: or /"},
		{object("Machine", `"a\tb"`), "has a control character"},
		{object("Machine", `a!`), "f:3:18: spec.name: a name may not have !"},
		{object("Folder", "f") + "spec:\n  name: a\n  path: a/b", "f:6:3: spec.path: takes parent/name"},
		{object("Folder", "f") + "spec: {machines: []}", "declare each Machine in a document of its own"},
		{m + "sepc: {}", `did you mean "spec"?`},
		{m + "spec:\n\tcpus: 1\n", "f:5:1: this line is indented with a tab"},
		{m + "spec:\n  cpus: 1\n\thot: true\n", "f:6:1: this line is indented with a tab"},
		{m + "spec:\n    cpus: 1\n    hot: true\n  note: a\n", "f:7:3: invalid YAML: did not find expected key; check the indentation"},
		{m + "spec:\n  note: 'a\n  cpus: 1\n", "f:5:9: invalid YAML"},
		{m + "spec:\n  ownership: {}\n", "f:5:3: spec: ownership belongs at the top of the document"},
		{"```yaml\n" + m + "```\n", "f:1:1: this line is a Markdown fence"},
		{m + "```\n", "f:4:1: this line is a Markdown fence"},
		{m + "<<<<<<< HEAD\nspec: {}\n=======\n>>>>>>> main\n", "f:4:1: this line marks a merge conflict"},
		{strings.Replace(m, " ", "\u00a0", 1), "f:1:12: this line has a no-break space"},
		{m + "spec:\n\u00a0\u00a0cpus: 1\n", "f:5:1: this line has a no-break space"},
		{m + "spec: {note:\u00a0a}", "f:4:8: spec: this line has a no-break space"},
		{" " + m, "f:2:1: invalid YAML"},
		{m + "---\n" + m, `f:7:12: Machine "m" is declared twice (first at f:3:12)`},
		{m + "forEach: 1..9", `forEach declares Machine "m" twice`},
		{each + "forEach: 1..9\nspec: {cpus: 'x${each}', z: 1}", `not "x1"`, `unknown field "z"`},
		{each + "forEach: [a, 1, b]\nspec: {cpus: '${each}'}", `not "a" (the value is from f:4:11)`, `not "b" (the value is from f:4:17)`},
		{each + "forEach: []\nspec: {cpu: 1}", `unknown field "cpu"`},
		{each + "forEach:", "forEach takes a list, a map or a range of whole numbers such as 1..3, not null"},
		{each + "forEach: 3..1", "runs backwards"},
		{each + "forEach: {a: 1}", "write ${each.key} or ${each.value}"},
		{each + "forEach: [[a]]", "${each} is a list, which cannot be part of a text"},
		{each + "forEach: ${var.hots}\n" + inventory("vars: {hosts: []}"), `did you mean "hosts"?`},
		{object("Machine", `"${each.value.ip}"`) + "forEach: {a: {}}", `${each.value.ip} is not set: each.value has no "ip"`},
		{m + "ownership: {cpus: shared, extra: exclusive, name: initial, disks: mine, disk: shared, address: initial}",
			"can only be initial", "cannot be exclusive", "takes no ownership", "expected one of shared, exclusive, initial", `"disk"`, `unknown field "address"`},
		{m + "absent: {cpus: [1], tags: a, disks: [{size: 1B}]}", "absent is for maps", "expected a list", "needs slot or label"},
		{machine("disks: [{slot: 1, label: a, size: 1B}], attributes: {a: b}, groups: [g]") + "absent: {disks: [1, {label: a}], attributes: [A], groups: [g]}",
			"absent.disks[0]: this is also declared", "absent.disks[1]", "absent.attributes[0]", "absent.groups[0]"},
		{object("Machine", "m, protect: true, renamedFrom: n"), "metadata.protect: this needs a marker", "without an Inventory"},
		{object("Group", "g, protect: true") + owned, "a Group has no room"},
		{object("Machine", "n, renamedFrom: m") + "---\n" + m + owned, `"m" is still the key of a Machine (f:7:12)`},
		{object("Machine", "a, renamedFrom: m") + "---\n" + object("Machine", "b, renamedFrom: m") + owned, `already claimed by Machine "a"`},
		{object("Machine", "a, id: 1") + "---\n" + object("Machine", "b, id: '1'"), `already pinned by Machine "a"`},
		{owned + owned, "f:7:1: a second Inventory: the first is at f:2:1"},
		{m + inventory("sites: {a: {backend: toy}, b: {backend: toy}}"), "metadata.site is needed, since toy has several sites: a, b"},
		{object("Machine", "m, site: x"), `the Inventory has no toy site "x"`},
		{object("Machine", "m, site: o") + inventory("sites: {o: {backend: other}}"), `site "o" is other`},
		{m + inventory("sites: {toy: {backend: other}}"), "rename it"},
		{object("Machine", "m, site: a") + inventory("sites: {a: {backend: toi}}"), `spec.sites.a: unknown backend "toi"; did you mean "toy"?`},
		{inventory("sites: {a: {backend: toy, uri: x}}"), `did you mean "url"?`},
		// What follows from a broken Inventory is not reported as well.
		{object("Machine", `"${var.a}", site: s, protect: true`) + inventory("vars: {a: "), "invalid YAML"},
	} {
		t.Run(c[1], func(t *testing.T) {
			_, err := load(c[0])
			wantErrors(t, err, c[1:]...)
		})
	}
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	for _, fields := range []string{
		"password: canary", "password: {canary}", "password: [canary]", "password: {env: $canary}", "password: {env: A, canary: b}",
		"password: !canary", "password: *canary", "password:canary", `password: "${var.canary"`, "boot: {mode: a, key: canary}",
		"token: badcanary", "pin: canary", "attributes: {password: badcanary}", "script: {canary: a}",
	} {
		if _, err := load(machine(fields)); err == nil || strings.Contains(err.Error(), "canary") {
			t.Errorf("%s: got %v", fields, err)
		}
	}
}

func TestLimits(t *testing.T) {
	aliases, merges := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n", "a: &a {"
	for i := 1; i < 20; i++ {
		aliases += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for i := range 2000 {
		merges += fmt.Sprintf("k%d: 1, ", i)
	}
	big, each := inventory("vars: {big: "+strings.Repeat("x", 1<<20)+"}"), object("Machine", `"m${each}"`)
	for _, c := range [][2]string{
		{strings.Repeat("#"+strings.Repeat("x", 1022)+"\n", 1<<16) + "x", "f:65537:1: the input is larger than the limit of 64 MiB"},
		{strings.Repeat("a\n---\n", 200_002), "f:400003:1: the input has more than the limit of 200000 objects"},
		{strings.Repeat("a\n---\n", 200_001), "f:400001:1: the input has more than the limit of 200000 objects"},
		{each + "forEach: 1..200001", "f:4:10: the input has more than the limit of 200000 objects"},
		{each + `"forEach": 1..200001`, "f:4:12: the input has more than the limit of 200000 objects"},
		{`{"apiVersion": "toy/v1", "kind": "Group", "forEach": "1..200001"}`, "f:1:54: the input has more than the limit of 200000 objects"},
		{each + "forEach: 1..199999\n---\n" + object("Group", "a") + "---\n" + object("Group", "b"), "f:10:1: the input has more than the limit of 200000 objects"},
		// The total is refused before any copy is decoded, so the unknown field is not found.
		{strings.Repeat(each+"forEach: 1..70000\nspec: {x: 1}\n---\n", 3), "f:16:10: the input has more than the limit of 200000 objects"},
		{strings.Repeat(machine("x: '${var.big}'")+"---\n", 600) + big, "with aliases, variables, forEach and components expanded"},
		{strings.Repeat("- ", 100), "f:1:131: values are nested more than 64 deep"},
		{aliases + "---\na", "f:7:5: with its aliases and variables expanded, this document is larger"},
		{each + "forEach: 1..99999999999999999", "limit of 200000 objects"},
		{"[" + strings.Repeat("a,", 1_000_000) + "]", "f:1:1: this document has more than the limit of 1000000 values"},
		{strings.Repeat("["+strings.Repeat("a,", 950_000)+"]\n---\n", 11), "f:21:1: the input has more than the limit of 10000000 values"},
		{"a: " + strings.Repeat("[", 100) + strings.Repeat("]", 100), "f:1:68: values are nested more than 64 deep"},
		{"a: " + strings.Repeat("[", 20_000), "exceeded max depth"},
		{merges + "}\nb: {<<: [" + strings.Repeat("*a, ", 550) + "]}", "<< copies more than"},
		{machine(`note: "`+strings.Repeat("${var.big}", 5000)+`"`) + "---\na\n" + big, "this document is larger"},
		{each + "forEach: 1..1000\nspec: {note: '${var.big}'}\n" + big, "f:4:10: with aliases, variables, forEach and components expanded"},
		{machine(`note: "` + strings.Repeat("${var.x:-", 50) + strings.Repeat("}", 50) + `"`), "fallbacks are nested"},
	} {
		t.Run(c[1], func(t *testing.T) {
			t.Parallel()
			_, err := load(c[0])
			wantErrors(t, err, c[1])
		})
	}
	var aliased strings.Builder
	for i := range 6 {
		aliased.WriteString(object("Machine", fmt.Sprint(i)) + "spec: {note: [&a " + strings.Repeat("x", 100_000) + strings.Repeat(", *a", 1000) + "]}\n---\n")
	}
	_, err := load(aliased.String())
	if err == nil || !strings.Contains(err.Error(), "f:26:1: with aliases, variables, forEach and components expanded") {
		t.Errorf("aliases in many documents: got %v", err)
	}
	_, err = load(strings.Repeat("a\n---\n", 5000))
	if lines := strings.Split(err.Error(), "\n"); len(lines) != 1001 || !strings.Contains(lines[1000], "more than 1000 errors") {
		t.Errorf("got %d lines, the last %q", len(lines), lines[len(lines)-1])
	}
}
