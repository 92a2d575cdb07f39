package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/invctl/invctl/spec"
)

const someVars = `vars: {env: dev, n: 2, quoted: "2", flag: yes, none: null, "odd?": 1, sizes: {dev: {cpus: 1, hot: true}, prod: {cpus: 4}}, list: [{note: a}, {note: b, cpus: 9}]}`

func specOf(t *testing.T, text string, vars ...string) spec.Values {
	t.Helper()
	files := mustLoad(t, text+inventory(someVars)+"let: {shared: 'all-${var.env}', hidden: outer}\n", vars...)
	roundTrip(t, files)
	delete(files.Documents[0].Spec, "name")
	return files.Documents[0].Spec
}

func TestLet(t *testing.T) {
	m := object("Machine", "m")
	equal(t, spec.Values{"cpus": int64(8), "note": "all-prod inner 0640 1.10", "hot": true, "dns": []any{"a0", "a1"}}, specOf(t, m+`
let:
  cpus: ${let.size.cpus * var.n}
  size: ${var.sizes[var.env]}
  hidden: inner
  texts: {mode: 0640, version: 1.10}
  dns: >-
    ${[for i in range(var.n) :
      "a${i}"]}
  hot: '${let.cpus > 4 ? true : false}'
  note: ${let.shared} ${let.hidden} ${let.texts.mode} ${let.texts.version}
spec: {cpus: "${let.cpus}", note: "${let.note}", hot: "${let.hot}", dns: "${let.dns}"}
`, "env=prod"))
	equal(t, spec.Values{"note": "[3,\"3\",\"33\",7,\"1\"]"}, specOf(t, m+`
let: {all: '${jsonencode([var.n, "${var.n}${""}", let.twice, let.seven, let.one])}', twice: "${var.n}${var.n}", seven: 7, one: !!str 1}
spec: {note: "${let.all}"}
`, "n=3"))
}

func TestLetIsComputedForEachCopy(t *testing.T) {
	files := mustLoad(t, object("Machine", "'${let.name}-${let.double}'")+"forEach: 08..${let.last}\nlet: {name: 'm${each}', last: '${5 * 2}', double: '${each * 2}'}\nwhen: ${each != 9}")
	equal(t, []string{"m08-16", "m10-20"}, keys(files))
}

func TestWhen(t *testing.T) {
	for when, exists := range map[string]bool{
		`${var.env == "dev"}`: true, `${var.n > 2}`: false, "${var.flag}": true, "Off": false, ">\n  ${var.n == 2}": true, `${var.none != null}`: false,
	} {
		// What only the other answer would make sound is no error.
		text := object("Machine", "m") + "when: " + when + "\n"
		if !exists {
			text += "let: {a: '${var.none.x + 1}'}\nspec: {cpus: '${var.none}', note: '${let.a} ${var.sizes.test}'}\n"
		}
		files := mustLoad(t, text+inventory(someVars))
		if len(files.Documents) == 1 != exists || len(files.Sites) != 1 { // the site is read all the same, to find the orphan
			t.Errorf("%s: got %q on %v", when, keys(files), files.Sites)
		}
	}
}

func TestWhatIsMissingCanBeLeftOut(t *testing.T) {
	equal(t, spec.Values{"cpus": int64(2), "dns": []any{"dev"}, "extra": spec.Values{"b": "1", "c": "${each?}"}}, specOf(t, object("Machine", "m")+`
spec:
  cpus: ${var.n?}
  note: ${var.none?}
  memory: ${var.sizes.dev.memory?}
  dns: ["${var.sizes.test.dns?}", "${var.env?}"]
  extra: {a: "${let.shared.zzz?}", b: "${var.odd?}", "${var.none?}": x, c: "${each?}"}
`))
}

func TestMergingAValue(t *testing.T) {
	for text, want := range map[string]spec.Values{
		"spec:\n  <<: ${var.sizes.dev}\n  cpus: 3":                           {"cpus": int64(3), "hot": true},
		"spec:\n  cpus: ${var.none?}\n  <<: ${var.sizes.dev}":                {"cpus": int64(1), "hot": true},
		"spec:\n  <<: ${var.list}":                                           {"note": "a", "cpus": int64(9)},
		`spec: {<<: [{cpus: 5}, "${var.none?}", "${var.sizes.dev}"]}`:        {"cpus": int64(5), "hot": true},
		"let: {a: {<<: '${var.sizes[var.env]}', hot: no}}\nspec: ${let.a}":   {"cpus": int64(1), "hot": false},
		"let: {a: &a {<<: '${var.sizes.prod}'}}\nspec: {<<: *a, note: kept}": {"cpus": int64(4), "note": "kept"},
	} {
		equal(t, want, specOf(t, object("Machine", "m")+text+"\n"))
	}
}

func TestWhatWasTextInTheFirstReleaseStillIs(t *testing.T) {
	const text = "${HOME} ${let.x} ${param.y} ${each?} %{http_code} ${A:-b} ${#list[@]} ${for_each} ${each[@]} ${each// /_} $${var.x}"
	files := mustLoad(t, machine("note: '"+text+"'")+inventory("vars: {let: 1}"))
	equal(t, strings.Replace(text, "$${", "${", 1), files.Documents[0].Spec["note"])
	equal(t, []*spec.Error(nil), files.Warnings)
}

func TestErrorsInExpressionsHaveTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"let:\n  a: x ${var.sizes.prd.cpus}":                  `f:5:19: missing value: var.sizes has no "prd"; did you mean "prod"?`,
		"let:\n  a: \"é \\\"\\t${1 + var.evn}\"":              `f:5:22: var has no "evn"; did you mean "env"?`,
		"let:\n  a: | # ${x}\n    one\n    two ${uper(1)}\n":  `f:7:11: there is no function "uper"; did you mean "upper"?`,
		"let:\n  a: >-\n    ${1 +\n      eech}\n":             `f:7:7: there is no "eech" here: the names are var, let`,
		"let: {a: '${let.b}', b: '${let.c}', c: 'x${let.a}'}": "let goes in a circle: a uses b uses c uses a",
		"let:\n  a: ${var.n == 1 ? 2 : 3}":                    "put the whole value in single quotes",
		"let:\n  a:\n    - ${var.n == 1 ? 2 : 3}":             "f:6:7: ${ has no closing }; YAML takes",
		"let: [a]":      "let takes a map of names and values, not a list",
		"let: {a.b: 1}": "f:4:7: a name here starts with a letter",
		"let: {size: 1}\nspec: {cpus: '${let.sise}'}":                    `no let in scope has "sise"; did you mean "size"?`,
		"let: {a: 'x${var.n}'}\nspec: {cpus: '${let.a}'}":                `f:5:14: spec.cpus: expected a whole number, not "x2" (the value is from f:4:10)`,
		"forEach: [1, x]\nlet: {a: '${each + 1}'}\nwhen: '${let.a > 9}'": `f:5:13: invalid operand: unsuitable value for left operand: a number is required (for the item "x")`,
		"when: ${var.quoted == 2}":                                       "f:4:9: this compares text with a number",
		"when: ${var.flag == true}":                                      "this compares text with a boolean",
		"when: ${var.n}":                                                 `when must be true or false, not "2"`,
		"when: var.n == 2":                                               "a condition stands wholly inside ${…}",
		"when:":                                                          "when must be true or false, not null",
		"when: no\nspec: {cpu: 1}":                                       `unknown field "cpu"`,
		"when: no\nlet: {a: '${var.evn}'}":                               `var has no "evn"`,
		"spec: {note: 'at ${var.none?}'}":                                "only a whole value can be left out",
		"when: ${try(var.evn, false)}":                                   `var has no "evn"; did you mean "env"?`,
		"forEach: {a: 1}\nwhen: ${each == \"a\"}":                        "this compares a map with text",
		"forEach: ${var.none?}":                                          "forEach cannot be left out",
		"spec: {cpus: '${var.n + 1}'}":                                   "${var.n + 1} is not a path to a value: only let, when and template files have expressions",
		"spec: {cpus: '${var.sizes[var.env].cpus?}'}":                    "is not a path to a value",
		"spec: {cpus: '${max(var.n, 1)}'}":                               "expected a whole number, not \"${max(var.n, 1)}\"; this ${…} stays as text: only let",
		"spec: {<<: '${var.none}'}":                                      "<< takes a map or a list of maps, and this is null",
		"spec:\n  <<: ${var.sizes}":                                      `f:5:3: spec: unknown field "dev"`,
		"spec:\n  when: no":                                              "when belongs at the top of the document",
	} {
		_, err := load(object("Machine", "m") + text + "\n" + inventory(someVars))
		if err == nil || !strings.Contains(strings.Split(err.Error(), "\n")[0], want) {
			t.Errorf("%s\ngot  %v\nwant %s", text, err, want)
		}
	}
	_, err := load(inventory("vars: {a: {b: 1}, c: {<<: '${var.a}'}}"))
	wantErrors(t, err, "in vars, << takes only aliases")
}

func TestNearMissesAreWarnedOf(t *testing.T) {
	for text, want := range map[string]string{
		machine("note: '${upper(var.env)}'") + inventory(someVars):                                             "f:4:14: this ${…} stays as text",
		machine("note: '${ var.env }'") + inventory(someVars):                                                  "stays as text",
		machine("note: '${var.sizes[var.env]:-x}'") + inventory(someVars):                                      "always gives its fallback",
		machine("note: '${var.evn?}'") + inventory(someVars):                                                   `${var.evn} is not declared, so this is always left out; did you mean "env"?`,
		machine("note: '${var.other?}'") + inventory(someVars):                                                 "is not declared, so this is always left out; declare it",
		machine("note: '${each + 1}'") + "forEach: [1]":                                                        "stays as text",
		component("c", "", inline("toy", "Group", "'${let.a}'", "")) + use("u", "component: c", "let: {a: 1}"): "no let is in scope",
		inventory("vars: {a: x, b: 'a-${var.a}', c: '$${var.a}'}"):                                             "f:5:24: ${var.…} inside a variable stays as text",
	} {
		if warnings := mustLoad(t, text).Warnings; len(warnings) != 1 || !strings.Contains(warnings[0].Error(), want) {
			t.Errorf("%s: got %v", text, warnings)
		}
	}
}

func TestLetThatDoublesItselfIsRefused(t *testing.T) {
	for _, doubled := range []string{`"${let.a%d}${let.a%[1]d}"`, `["${let.a%d}", "${let.a%[1]d}"]`} {
		text := object("Machine", "m") + "let:\n  a0: x\n"
		for i := range 60 {
			text += fmt.Sprintf("  a%d: %s\n", i+1, fmt.Sprintf(doubled, i))
		}
		_, err := load(text)
		wantErrors(t, err, "than the limit")
	}
}
