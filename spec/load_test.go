package spec_test

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/hashicorp/go-multierror"

	"github.com/invctl/invctl/spec"
)

func TestLoadEverything(t *testing.T) {
	files := mustLoad(t, everything)
	equal(t, &spec.Files{
		Inventory: "all-dev",
		Sites: []spec.Site{
			{Name: "ams", Backend: "toy", Options: spec.Values{"url": "https://dev.example.com", "password": spec.Secret{Env: "AMS"}, "insecure": true}},
			{Name: "fra", Backend: "toy"},
			{Name: "other", Backend: "other"},
		},
		Documents: []*spec.Document{{
			Backend: "toy", Kind: schemas[0].Kind("Machine"), Site: "ams", Name: "web", ID: "0100", RenamedFrom: "www", Protect: new(true),
			Labels: map[string]string{"team": "infra", "tier": "1"},
			Spec: spec.Values{
				"name": "web-dev", "note": "no", "cpus": int64(2), "share": 0.5, "hot": false, "memory": 4 * spec.GiB, "power": "poweredOff",
				"password": spec.Secret{Env: "WEB_PASSWORD"}, "script": "#!/bin/sh\necho ${HOME} ${var.env}\n",
				"folder": spec.Ref{Name: "/a/b"}, "on": spec.Ref{Kind: "Rack", ID: "7"}, "boot": spec.Values{"mode": "1.10"},
				"dns":        []any{"a.example.com", "a.example.com"},
				"extra":      spec.Values{"mode": "0640", "gone": nil, "key": spec.Secret{Env: "KEY"}},
				"attributes": spec.Values{"OS": "linux"},
				"disks":      []any{spec.Values{"slot": int64(0), "size": 1536 * spec.MiB}},
				"rules":      []any{spec.Values{"port": int64(22), "from": "office"}},
				"tags":       []any{"a", "b"}, "groups": []any{spec.Ref{Name: "x"}, spec.Ref{Name: "Group/y"}},
			},
			Ownership: map[string]spec.Ownership{"disks": spec.Exclusive, "power": spec.Initial, "tags": spec.Shared},
			Absent: map[string][]any{
				"disks": {spec.Values{"slot": int64(1)}, spec.Values{"label": "old"}}, "attributes": {"ARCH"},
				"groups": {spec.Ref{ID: "3"}}, "tags": {"c"}, "rules": {spec.Values{"port": int64(23)}},
			},
		}, {
			Backend: "toy", Kind: schemas[0].Kind("Folder"), Site: "fra", Name: "b", Spec: spec.Values{"name": "b", "parent": spec.Ref{Name: "/a"}},
			Ownership: map[string]spec.Ownership{"machines": spec.Exclusive}, Absent: map[string][]any{"machines": {spec.Ref{Name: "old"}}},
		}, {
			Backend: "other", Kind: schemas[1].Kinds[0], Site: "other", Name: "t", Spec: spec.Values{},
		}},
	}, files)
	for field, want := range map[string]string{"cpus": "f:7:3", "metadata.id": "f:3:34", "ownership.power": "f:27:31", "absent.disks": "f:28:10", "pin": "f:1:1"} {
		equal(t, want, files.Documents[0].At(field).String())
	}
	equal(t, "f:30:1", files.Documents[1].Position.String())
	equal(t, "f:48:5", files.Sites[0].Position.String())
}

func TestValues(t *testing.T) {
	for fields, want := range map[string]spec.Values{
		"note: null, dns: ~, share: ": {"note": nil, "dns": nil, "share": nil},
		`note: "null"`:                {"note": "null"},
		"cpus: 010, hot: Yes":         {"cpus": int64(10), "hot": true},
		"disks: [], extra: {}":        {"disks": []any{}, "extra": spec.Values{}},
		"extra: {null: a}":            {"extra": spec.Values{"null": "a"}},
		"on: Folder/x":                {"on": spec.Ref{Name: "Folder/x"}},
		"on: Group//a/b":              {"on": spec.Ref{Kind: "Group", Name: "/a/b"}},
		"memory: 0":                   {"memory": spec.Bytes(0)},
		"memory: 512mib":              {"memory": 512 * spec.MiB},
		"memory: 100B":                {"memory": spec.Bytes(100)},
		"note: &a x, dns: [*a]":       {"note": "x", "dns": []any{"x"}},
		"cpus: 1, <<: [{cpus: 2, note: a}, {note: b, hot: on}]": {"cpus": int64(1), "note": "a", "hot": true},
	} {
		t.Run(fields, func(t *testing.T) {
			want["name"] = "m"
			equal(t, want, mustLoad(t, machine(fields)).Documents[0].Spec)
		})
	}
}

func TestSubstitution(t *testing.T) {
	vars := inventory(`vars: {a: 1.10, none: null, raw: "${var.a} $${x}", m: {k.x: v, l: [p, q]}}`)
	for text, want := range map[string]any{
		"${var.a}": "1.10", "<${var.a}${var.a}>": "<1.101.10>", "$${var.a}": "${var.a}", "$$${var.a}": "$${var.a}",
		"${HOME} $USER[KEY] ${var} ${eachx} ${": "${HOME} $USER[KEY] ${var} ${eachx} ${", "${X:-${var.a}}": "${X:-1.10}",
		"${var.raw}": "${var.a} $${x}", "-${var.raw}": "-${var.a} $${x}", "${var.m.k.x}": "v", "${var.m.l.1}": "q",
		"${var.m.z:-2}": "2", "${var.z:-}": "", "${var.none:-x}": "x", "${var.z:-${var.a}}!": "1.10!", "${var.none}": nil, "${var.z:-null}": nil,
	} {
		t.Run(text, func(t *testing.T) {
			equal(t, want, mustLoad(t, machine("note: '"+text+"'")+vars).Documents[0].Spec["note"])
		})
	}
	equal(t, spec.Values{"name": "m", "tags": []any{}, "extra": spec.Values{"1.10": "x"}},
		mustLoad(t, machine(`tags: "${var.z:-[]}", extra: {"${var.a}": x}`)+vars).Documents[0].Spec)
}

func TestForEach(t *testing.T) {
	vars := inventory(`vars: {n: 3, raw: ["${var.n}"], vms: {b: {ip: 1}, a: {}}}`)
	for _, c := range []struct{ over, name, want string }{
		{"1..${var.n}", "n${each}", "n1 n2 n3"},
		{"1..0", "n${each}", ""},
		{"09..10", "${each}", "09 10"},
		{"[]", "${each.x}", ""},
		{`[a, "b${var.n}"]`, "${each}", "a b3"},
		{"[{x: a}, {x: b}]", "${each.x}", "a b"},
		{"${var.raw}", "${each}", "${var.n}"},
		{"${var.vms}", "${each.key}${each.value.ip:-0}", "b1 a0"},
	} {
		files := mustLoad(t, object("Machine", `"`+c.name+`"`)+"forEach: "+c.over+"\n"+vars)
		equal(t, c.want, strings.Join(keys(files), " "))
		equal(t, []spec.Site{{Name: "toy", Backend: "toy"}}, files.Sites) // also with no items, for pruning
	}
}

func TestVarsAreOverriddenInOrder(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"main.yaml": machine(`note: "${var.a}${var.b}${var.c}", cpus: "${var.vm.web.cpus:-1}", tags: "${var.tags}", script: "${var.s}"`) +
			inventory("vars: {a: 1, b: 1, c: 1, s: x, tags: [], vm: {web: {}}}"),
		"prod.yaml": "b: 2\nc: 2\n",
	})
	in := spec.Input{Paths: []string{dir}, VarFiles: []string{filepath.Join(dir, "prod.yaml")}, Vars: []string{"c=3=", "tags=[a,b]", "vm.web.cpus=4", "s=[${var.a}"}}
	files, err := spec.Load(in, schemas)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, spec.Values{"name": "m", "note": "123=", "cpus": int64(4), "tags": []any{"a", "b"}, "script": "[${var.a}"}, files.Documents[0].Spec)

	in.VarFiles = append(in.VarFiles, filepath.Join(writeFiles(t, map[string]string{"v": "a: 1\ntgas: []"}), "v"))
	in.Vars = []string{"d=1", "a", "vm.wbe.cpus=1", "a.b=1", "tags=a", "vm.web.cpus=many"}
	_, err = spec.Load(in, schemas)
	wantErrors(t, err, `--var d: variable "d" is not declared`, "--var: expected name=value", `has no key "wbe"`, `"a" is a single value`,
		"--var tags: the variable is a list", `spec.cpus: expected a whole number, not "many" (the value is from --var vm.web.cpus)`,
		`v:2:1: variable "tgas" is not declared in the Inventory's spec.vars; did you mean "tags"?`)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := object("Machine", "m") + "spec:\n  cpus: 2\n  note: |\n    a/😀\n"
	wide := func(order binary.AppendByteOrder, text string) string {
		var data []byte
		for _, unit := range utf16.Encode([]rune(text)) {
			data = order.AppendUint16(data, unit)
		}
		return string(data)
	}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	json := "{\n\t\"apiVersion\":\"toy\\/v1\",\n\t\"kind\":\"Machine\",\"metadata\":{\"name\":\"m\"},\"spec\":{\"cpus\":2,\"note\":\"a/\\ud83d\\ude00\\n\"}}"
	for name, text := range map[string]string{
		"CRLF": crlf, "BOM": "\uFEFF" + clean, "joined": "# a\n\uFEFF---\n" + clean,
		"UTF-16LE": wide(binary.LittleEndian, "\uFEFF"+crlf), "UTF-16BE": wide(binary.BigEndian, "\uFEFF"+clean), "no mark": wide(binary.LittleEndian, clean),
		"empty documents": "%YAML 1.2\n---\n# nothing\n--- # here\n" + clean + "...\n---\nnull\n---",
		"JSON":            json, "JSON array": "[" + json + ", null]", "JSON stream": json + "\nnull\n", "after ---": "--- " + json,
		"YAML list": "- " + strings.ReplaceAll(clean, "\n", "\n  "),
	} {
		t.Run(name, func(t *testing.T) { equal(t, mustLoad(t, clean), mustLoad(t, text)) })
	}
	_, err := load("[" + json + ",\n  {\"apiVersion\": \"toy/v1\", \"kind\": 5}]")
	wantErrors(t, err, `f:4:36: toy/v1 has no kind "5"`)
}

func TestPaths(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"b.YML": object("Group", "b"), "a/z.yaml": object("Group", "z"), "c.json": `{"apiVersion":"toy/v1","kind":"Group","metadata":{"name":"c"}}`,
		".hidden.yaml": "]", ".git/x.yaml": "]", "README.md": "]", "named.txt": object("Group", "named"), "empty/notes.txt": "",
	})
	if err := errors.Join(os.Symlink(dir, filepath.Join(dir, "a", "loop")), os.Symlink("b.YML", filepath.Join(dir, "same.yaml"))); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	files, err := spec.Load(spec.Input{Paths: []string{".", "-", "-", filepath.Join(dir, "b.YML"), "named.txt", "a"}, Stdin: strings.NewReader(object("Group", "in"))}, schemas)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, []string{"z", "b", "c", "in", "named"}, keys(files))
	equal(t, "<stdin>:1:1", files.Documents[3].Position.String())

	_, err = spec.Load(spec.Input{Paths: []string{"missing.yaml", "empty", "-"}}, schemas)
	wantErrors(t, err, "missing.yaml: cannot be read", "empty: cannot be read: the directory has no .yaml", "no standard input")
}

func TestDocumentsKeepTheOrderOfTheFiles(t *testing.T) {
	files, err := load(object("Group", "a") + "---\n" + object("Group", `"${var.none:-b}"`) + "---\n" + object("Group", `"${each}"`) + "forEach: [c, d]")
	if err != nil {
		t.Fatal(err)
	}
	equal(t, []string{"a", "b", "c", "d"}, keys(files))
}

// A long forEach is decoded after the documents that follow it.
func TestALongForEachKeepsItsPlaceAndItsDirectory(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"a/many.yaml": object("Machine", `"m${each}"`) + "forEach: 1..100\nspec: {image: disk}",
		"b/one.yaml":  object("Machine", "last"),
	})
	files, err := spec.Load(spec.Input{Paths: []string{dir}}, schemas)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, []string{"m100", "last"}, keys(files)[99:])
	equal(t, filepath.Join(dir, "a", "disk"), files.Documents[0].Spec["image"])
}

func TestAllErrorsComeInFileOrder(t *testing.T) {
	t.Chdir(writeFiles(t, map[string]string{
		"z.yaml": "a: [\n---\n" + machine("cpu: 1, hot: 2") + "---\n" + object("Machine", "m"),
		"a.yaml": object("Machine", "m") + inventory("var: 1"),
	}))
	_, err := spec.Load(spec.Input{Paths: []string{"z.yaml", "a.yaml"}}, schemas)
	wantErrors(t, err, "z.yaml:2:1: invalid YAML", "z.yaml:6:8: spec: unknown", "z.yaml:6:21: spec.hot", "z.yaml:10:12: ", "a.yaml:3:12: ", "a.yaml:8:8: ")
	all, ok := errors.AsType[*multierror.Error](err)
	if !ok {
		t.Fatalf("got a %T", err)
	}
	for _, each := range all.Errors {
		if _, ok := errors.AsType[*spec.Error](each); !ok {
			t.Errorf("got a %T", each)
		}
	}
}

func TestReadSecrets(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"sub/m.yaml": machine("password: {file: pw}, script: {file: pw}, boot: {mode: a, key: {file: ../crlf}}, extra: {k: {env: K}}, image: disk.img") +
			inventory("sites: {s: {backend: toy, password: {file: pw}}}"),
		"sub/pw": "canary\n\n", "crlf": "canary\r\n",
	})
	files, err := spec.Load(spec.Input{Paths: []string{dir}}, schemas)
	if err != nil {
		t.Fatal(err)
	}
	if err := files.ReadSecrets(func(name string) string { return name + "\n" }); err != nil {
		t.Fatal(err)
	}
	values := files.Documents[0].Spec
	var got []string
	for _, secret := range []any{values["password"], values["script"], values.Record("boot")["key"], values.Record("extra")["k"], files.Sites[0].Options["password"]} {
		got = append(got, secret.(spec.Secret).Reveal())
	}
	equal(t, []string{"canary\n", "canary\n\n", "canary", "K\n", "canary\n"}, got)
	equal(t, filepath.Join(dir, "sub", "disk.img"), values["image"])
	if text := encode(t, files); strings.Contains(text, "canary") {
		t.Errorf("a secret was written:\n%s", text)
	}

	files = mustLoad(t, object("Machine", `"${each}"`)+"forEach: 1..3\nspec: {password: {env: A}, script: {file: /no/such}}\n"+inventory("sites: {s: {backend: toy, password: {env: B}}}"))
	wantErrors(t, files.ReadSecrets(func(string) string { return "" }),
		"f:5:8: spec.password: the environment variable A is not set", "f:5:28: spec.script: cannot read the secret", "f:10:16: spec.sites.s.password: the environment variable B")
}

func TestSuggest(t *testing.T) {
	known := []string{"cpus", "memory", "guestId", "id", "name", "datastore", "datastores"}
	for word, want := range map[string]string{
		"cpu": "cpus", "memroy": "memory", "GUEST_ID": "guestId", "anme": "name", "ID": "id", "datastors": "datastore", "os": "", "network": "", "": "",
	} {
		equal(t, want, spec.Suggest(word, known))
	}
}

// Case 79.
func TestAKeyWithAColonAndNoValueStillClears(t *testing.T) {
	files := mustLoad(t, machine("attributes: {é: , 'a:b': , c:\n }, note: "))
	equal(t, spec.Values{"É": nil, "A:B": nil, "C": nil}, files.Documents[0].Spec["attributes"])
}

func TestLock(t *testing.T) {
	for text, want := range map[string]bool{"": false, "lock: local": false, "lock: Platform": true, "lock: '${var.l}', vars: {l: platform}": true} {
		files := mustLoad(t, inventory(text))
		equal(t, want, files.Lock)
		roundTrip(t, files)
	}
	_, err := load(inventory("lock: true"))
	wantErrors(t, err, "spec.lock: cannot be \"true\"; expected one of local, platform")
}
