package spec_test

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/invctl/invctl/spec"
)

// toySchema is a made-up platform with one of every shape of field.
func toySchema() *spec.Schema {
	name := spec.Field{Name: "name", Normalize: func(v any) (any, error) {
		if strings.Contains(v.(string), "!") {
			return nil, errors.New("a name may not have !")
		}
		return v, nil
	}}
	lower := func(v any) (any, error) {
		if strings.HasPrefix(v.(string), "bad") {
			return nil, fmt.Errorf("%q is bad", v)
		}
		return strings.ToLower(v.(string)), nil
	}
	guest := &spec.Guest{Power: "power", Running: "running", Stopped: "poweredOff", Waits: []spec.WaitForm{spec.WaitAddress, spec.WaitPort}}
	schema := &spec.Schema{
		Name: "toy",
		Site: []spec.Field{{Name: "url"}, {Name: "password", Type: spec.Password}, {Name: "ca", Flags: spec.FilePath}, {Name: "insecure", Type: spec.Bool}},
		Kinds: []*spec.Kind{
			{Name: "Machine", ShortNames: []string{"vm"}, MarkerLimit: 200, Guest: guest, Fields: []spec.Field{
				name,
				{Name: "note"},
				{Name: "cpus", Type: spec.Int},
				{Name: "share", Type: spec.Decimal, Flags: spec.Nullable},
				{Name: "hot", Type: spec.Bool},
				{Name: "memory", Type: spec.Size},
				{Name: "power", Enum: []string{"running", "poweredOff"}},
				{Name: "password", Type: spec.Password},
				{Name: "token", Flags: spec.Sensitive, Normalize: lower},
				{Name: "pin", Type: spec.Int, Flags: spec.Sensitive},
				{Name: "script", Flags: spec.MayBeSecret},
				{Name: "image", Flags: spec.FilePath},
				{Name: "folder", Type: spec.Reference, To: []string{"Folder"}},
				{Name: "on", Type: spec.Reference, To: []string{"Group", "Rack"}},
				{Name: "boot", Type: spec.Record, Fields: []spec.Field{{Name: "mode", Flags: spec.Required}, {Name: "key", Type: spec.Password}}},
				{Name: "dns", Type: spec.List, Normalize: lower},
				{Name: "extra", Type: spec.Map, Flags: spec.AlwaysShared | spec.MayBeSecret},
				{Name: "attributes", Type: spec.Map, Normalize: lower,
					NormalizeKey: func(key string) (string, error) { return strings.ToUpper(key), nil },
					SecretKey:    func(key string) bool { return key == "PASSWORD" }},
				{Name: "disks", Type: spec.Parts, Key: []string{"slot", "label"}, Fields: []spec.Field{
					{Name: "slot", Type: spec.Int}, {Name: "label"}, {Name: "size", Type: spec.Size, Flags: spec.Required}}},
				{Name: "rules", Type: spec.Parts, Fields: []spec.Field{{Name: "port", Type: spec.Int}, {Name: "from", Normalize: lower}}},
				{Name: "tags", Type: spec.Parts},
				{Name: "groups", Type: spec.Links, To: []string{"Group"}},
				{Name: "address", Flags: spec.ReadOnly},
			}},
			{Name: "Group", Fields: []spec.Field{name, {Name: "machines", Type: spec.Links, To: []string{"Machine"}, Flags: spec.Members, Mirror: "groups"}}},
			{Name: "Folder", MarkerLimit: 200, Scope: []string{"parent"}, Parent: "parent", Expand: expandPath, Fields: []spec.Field{
				name, {Name: "path"}, {Name: "parent", Type: spec.Reference, To: []string{"Folder"}},
				{Name: "machines", Type: spec.Children, To: []string{"Machine"}, Mirror: "folder"}}},
			{Name: "Address", MarkerLimit: 200, Fields: []spec.Field{{Name: "pool", Flags: spec.Required}}},
			{Name: "Rack", ReferenceOnly: true, Fields: []spec.Field{name}},
		},
	}
	document(schema.Site)
	for _, kind := range schema.Kinds {
		kind.Doc = "A " + kind.Name + "."
		document(kind.Fields)
	}
	return schema
}

func document(fields []spec.Field) {
	for i := range fields {
		fields[i].Doc = "The " + fields[i].Name + "."
		document(fields[i].Fields)
	}
}

func expandPath(declared spec.Values) (spec.Values, error) {
	if !declared.Has("path") {
		return declared, nil
	}
	parent, name, ok := strings.Cut(declared.Text("path"), "/")
	if !ok || len(declared) > 1 {
		return nil, &spec.FieldError{Field: "path", Message: "takes parent/name, and stands alone"}
	}
	return spec.Values{"name": strings.ReplaceAll(name, "!", ""), "parent": spec.Ref{Name: "/" + parent}}, nil
}

var schemas = []*spec.Schema{toySchema(), {Name: "other", Kinds: []*spec.Kind{{Name: "Thing", Doc: "A thing."}}}}

// object starts a document; what follows it is on line 4.
func object(kind, name string) string {
	return "apiVersion: toy/v1\nkind: " + kind + "\nmetadata: {name: " + name + "}\n"
}

func machine(fields string) string { return object("Machine", "m") + "spec: {" + fields + "}\n" }

// inventory is an Inventory of four lines, to put after other documents.
func inventory(fields string) string {
	return "---\napiVersion: invctl/v1\nkind: Inventory\nmetadata: {name: test}\nspec: {" + fields + "}\n"
}

func load(text string, vars ...string) (*spec.Files, error) {
	return spec.Load(spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(text), StdinName: "f", Vars: vars}, schemas)
}

func mustLoad(t testing.TB, text string, vars ...string) *spec.Files {
	t.Helper()
	files, err := load(text, vars...)
	if err != nil {
		t.Fatalf("%v\nin:\n%.2000s", err, text)
	}
	return files
}

// equal compares everything but positions.
func equal(t testing.TB, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreTypes(spec.Position{}, []spec.FieldPosition{}), cmpopts.IgnoreUnexported(spec.Secret{}, spec.Template{}),
		cmpopts.EquateComparable(netip.Prefix{}), cmp.Comparer(func(a, b *spec.Kind) bool { return a == b })); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

// wantErrors checks that the error has one line for each wanted text, in order.
func wantErrors(t *testing.T, err error, want ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want %q", want)
	}
	lines := strings.Split(err.Error(), "\n")
	ok := len(lines) == len(want)
	for i := 0; ok && i < len(want); i++ {
		ok = strings.Contains(lines[i], want[i])
	}
	if !ok {
		t.Errorf("got:\n%.3000s\nwant:\n%s", err, strings.Join(want, "\n"))
	}
}

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func keys(files *spec.Files) []string {
	var names []string
	for _, doc := range files.Documents {
		names = append(names, doc.Name)
	}
	return names
}

// everything uses each part of the format.
const everything = `apiVersion: toy/v1
kind: Machine
metadata: {name: web, site: ams, id: 0100, renamedFrom: www, protect: yes, labels: {team: infra, tier: 1}}
spec:
  name: web-${var.env}
  note: no
  cpus: "2"
  share: 0.5
  hot: false
  memory: 4 Gi
  power: POWEREDOFF
  password: {env: WEB_PASSWORD}
  script: |
    #!/bin/sh
    echo ${HOME} $${var.env}
  folder: /a/b
  on: Rack/id:7
  boot: {mode: 1.10}
  dns: [A.example.com, a.example.com]
  extra: {mode: 0640, gone: null, key: {env: KEY}}
  attributes: {os: Linux}
  disks:
    - {slot: 0, size: 1.5GiB}
  rules: [{port: 22, from: Office}]
  tags: [a, b]
  groups: ${var.groups}
ownership: {disks: exclusive, power: initial, tags: "${var.tags}"}
absent: {disks: [1, {label: old}], attributes: [arch], groups: ["id:3"], tags: [c], rules: [{port: 23}]}
---
apiVersion: toy/v1
kind: Folder
metadata: {name: b, site: fra}
spec: {path: a/b}
ownership: {machines: exclusive}
absent: {machines: [old]}
---
apiVersion: other/v1
kind: Thing
metadata: {name: t}
---
apiVersion: invctl/v1
kind: Inventory
metadata: {name: "all-${var.env}"}
spec:
  vars: {env: dev, groups: [x, Group/y], tags: shared}
  sites:
    fra: {backend: toy}
    ams: {backend: toy, url: "https://${var.env}.example.com", password: {env: AMS}, insecure: true}
`
