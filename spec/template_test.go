package spec_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/invctl/invctl/spec"
)

const canary = "canary-71"

func environment(name string) string { return map[string]string{"TOKEN": canary}[name] }

// loadWith loads a document with the files that it names, and reads its secrets.
func loadWith(t *testing.T, document string, files map[string]string) (*spec.Files, error) {
	files["f.yaml"] = document + "\n" + inventory("vars: {env: dev, keys: [a, b], unused: x, m: {used: 01, unused: 2}}")
	loaded, err := spec.Load(spec.Input{Paths: []string{writeFiles(t, files)}}, schemas)
	if err == nil {
		err = loaded.ReadSecrets(environment)
	}
	return loaded, err
}

func scriptOf(t *testing.T, document string, files map[string]string) spec.Secret {
	t.Helper()
	loaded, err := loadWith(t, document, files)
	if err != nil {
		t.Fatal(err)
	}
	return loaded.Documents[0].Spec["script"].(spec.Secret)
}

func TestATemplateAndWhatIsEncodedOfItGiveOneText(t *testing.T) {
	files, err := loadWith(t, object("Machine", "m")+`forEach: 07..07
let: {port: "${20 + 2}", unused: 1}
spec:
  script:
    template: t/main
    with: {n: "2", users: [{name: ops, key: {file: key}}], token: {env: TOKEN}, inner: {template: t/inner, with: {t: {env: TOKEN}}, encode: base64}}`, map[string]string{
		"t/main":  "\uFEFF${var.env} ${var.m.used} ${let.port} ${each} ${jsonencode(n)} ${try(var.m.none, \"-\")}\r\n%{ for k in var.keys ~}\r\n- ${k}\r\n%{ endfor ~}\r\n${users[0].key}:${token} $HOME $${X} ${inner}\r\n",
		"t/inner": "<${t}>", "key": "k\n",
	})
	if err != nil {
		t.Fatal(err)
	}
	want := "dev 01 22 07 \"2\" -\n- a\n- b\nk:" + canary + " $HOME ${X} " + base64.StdEncoding.EncodeToString([]byte("<"+canary+">")) + "\n"
	script := files.Documents[0].Spec["script"].(spec.Secret)
	equal(t, want, script.Reveal())
	equal(t, []string{"k", canary, canary}, script.Ingredients())

	for _, write := range []func(io.Writer, *spec.Files) error{spec.Encode, spec.EncodeJSON} {
		var out bytes.Buffer
		if err := write(&out, files); err != nil {
			t.Fatal(err)
		}
		outline, _ := script.Outline()
		if all := fmt.Sprintf("%s %v %+v %#v %s", &out, script, files.Documents[0], script, outline); strings.Contains(all, canary) || strings.Contains(all, "unused") {
			t.Errorf("too much is in %s", all)
		}
		again, err := spec.Load(spec.Input{Paths: []string{"-"}, Stdin: &out}, schemas)
		if err != nil || again.ReadSecrets(environment) != nil {
			t.Fatal(err)
		}
		second := again.Documents[0].Spec["script"].(spec.Secret)
		secondOutline, _ := second.Outline()
		equal(t, []string{want, outline}, []string{second.Reveal(), secondOutline})
	}
}

func TestEncodings(t *testing.T) {
	equal(t, "YQo=", scriptOf(t, machine("script: {file: a, encode: Base64}"), map[string]string{"a": "a\n"}).Reveal())
	zipped := scriptOf(t, machine("script: {env: TOKEN, encode: gzip+base64}"), map[string]string{}).Reveal()
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(zipped)))
	if err != nil {
		t.Fatal(err)
	}
	if text, err := io.ReadAll(reader); string(text) != canary {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestAddressesAreFilledInLast(t *testing.T) {
	script := scriptOf(t, machine("script: {template: t, with: {db: {addressOf: vm/db}, t: {env: TOKEN}}}")+"ownership: {script: initial}", map[string]string{"t": `${cidrhost("${db}/24", 1)} ${t}`})
	equal(t, []string{"vm/db"}, script.Addresses())
	filled, err := script.WithAddresses(map[string]string{"vm/db": "192.0.2.9"})
	if err != nil || filled.Reveal() != "192.0.2.1 "+canary {
		t.Errorf("got %q, %v", filled.Reveal(), err)
	}
}

func TestErrorsOfTemplates(t *testing.T) {
	for _, test := range []struct{ fields, template, want string }{
		{"script: {template: t, with: {host: a}}", "one\n two ${hots}", `t:2:8: there is no "hots" here: the names are host, var; did you mean "host"? (the template is used at `},
		{"script: {template: t}", "echo ${HOME}", "write $${ for a literal ${"},
		{"script: {template: t}", "%{ if true }", "t:1:13: unexpected end of template"},
		{"script: {template: t}", "${var.keys}", "it is a list"},
		{"script: {template: t}", "\xff\xfe\xfd", "save it as UTF-8"},
		{"script: {template: none}", "", "f.yaml:4:27: spec.script: cannot read the template"},
		{"script: {template: t, vars: {}}", "", "the template's values go under with"},
		{"script: {template: t, with: [a]}", "", "spec.script.with: expected a map"},
		{"script: {template: t, with: {a b: 1}}", "", "a name here starts with a letter"},
		{"script: {env: A, with: {}}", "", "a secret stays out of the files"},
		{"script: {file: t, encode: gzip}", "", "expected one of base64, gzip+base64"},
		{"script: {template: t, with: {a: {env: NONE}}}", "", "the environment variable NONE is not set"},
		{"script: {template: t, with: {a: {env: TOKEN}}}", "${tonumber(a)}", "t:1:12: invalid function argument: the cause is a secret"},
		{"script: {template: t, with: {a: {env: TOKEN}}}", "${var.m[a]}", "the details are not shown"},
		{"script: {template: t, with: {a: {addressOf: vm/a}}}", "", "addressOf is only for fields that apply at creation; to make this such a field, add ownership: {script: initial}"},
		{"script: {template: t, with: {a: {addressOf: vm/a, b: 1}}}", "", "write {addressOf: Kind/key}"},
	} {
		_, err := loadWith(t, machine(test.fields), map[string]string{"t": test.template})
		if wantErrors(t, err, test.want); strings.Contains(err.Error(), canary) {
			t.Errorf("the secret is in %v", err)
		}
	}
}

func TestAVariableInAFileIsWarnedOf(t *testing.T) {
	files, err := loadWith(t, machine("script: {file: a}, password: {file: b}"), map[string]string{"a": "${var.env}", "b": "${var.env}"})
	if err != nil || len(files.Warnings) != 1 || !strings.Contains(files.Warnings[0].Error(), "/a: ${var.…} stays as text") {
		t.Errorf("got %v, %v", files.Warnings, err)
	}
}

func TestAMistypedSecretUnderWithIsWarnedOf(t *testing.T) {
	files, err := loadWith(t, machine("script: {template: t, with: {a: {env: TOKEN, encdoe: base64}, b: {addresOf: vm/a}, c: {address: x}}}"), map[string]string{"t": ""})
	if err != nil || len(files.Warnings) != 2 {
		t.Errorf("got %v, %v", files.Warnings, err)
	}
}
