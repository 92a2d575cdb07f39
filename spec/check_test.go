package spec_test

import (
	"strings"
	"testing"

	"github.com/invctl/invctl/spec"
)

// fieldAt finds "Kind.field.inner" or "Site.option" in a schema.
func fieldAt(schema *spec.Schema, path string) *spec.Field {
	names := strings.Split(path, ".")
	field := &spec.Field{Fields: schema.Site}
	if names[0] != "Site" {
		field.Fields = schema.Kind(names[0]).Fields
	}
	for _, name := range names[1:] {
		field = field.Field(name)
	}
	return field
}

func TestCheckPlacesFlags(t *testing.T) {
	for _, test := range []struct {
		name         string
		flag         spec.Flags
		right, wrong string // fields that may have it, and that may not
	}{
		{"Required", spec.Required, "Site.url Machine.cpus", "Machine.address Folder.machines"},
		{"NeededToCreate", spec.NeededToCreate, "Machine.cpus Machine.disks.label", "Site.url Machine.address Machine.boot.key"},
		{"CreateOnly", spec.CreateOnly, "Machine.boot Machine.rules.from", "Site.url Machine.address"},
		{"Immutable", spec.Immutable, "Machine.folder Machine.disks.size", "Site.url Machine.address Machine.groups"},
		{"ReadOnly", spec.ReadOnly, "Machine.cpus Machine.rules.from", "Site.url Machine.groups Folder.machines"},
		{"Nullable", spec.Nullable, "Machine.cpus Machine.folder", "Machine.disks Machine.extra Machine.groups Machine.address"},
		{"Sensitive", spec.Sensitive, "Site.password Machine.boot", "Machine.folder Machine.groups"},
		{"MayBeSecret", spec.MayBeSecret, "Site.url Machine.attributes", "Machine.cpus Machine.password Machine.tags"},
		{"FilePath", spec.FilePath, "Machine.note Machine.dns", "Machine.cpus Machine.power"},
		{"Unordered", spec.Unordered, "Machine.dns", "Machine.cpus Machine.tags Machine.groups"},
		{"AlwaysShared", spec.AlwaysShared, "Machine.attributes", "Machine.tags"},
		{"Weak", spec.Weak, "Machine.on", "Machine.note Machine.groups"},
		{"Deferrable", spec.Deferrable, "Machine.on", "Machine.rules Machine.groups"},
		{"Members", spec.Members, "Group.machines", "Machine.on Folder.machines"},
		{"AtCreate", spec.AtCreate, "Machine.groups Group.machines", "Machine.on Folder.machines"},
		{"UnlinkFirst", spec.UnlinkFirst, "Machine.groups", "Machine.on Group.machines"},
		{"Dissolves", spec.Dissolves, "Machine.groups", "Machine.on Group.machines"},
		{"DefaultAnyway", spec.DefaultAnyway, "", "Machine.on Machine.groups Group.machines"},
		{"AfterLinks", spec.AfterLinks, "Machine.rules", "Machine.rules.port Machine.groups Site.url"},
		{"KeysInAnyCase", spec.KeysInAnyCase, "Machine.attributes", "Machine.tags Machine.note Machine.boot"},
		{"Together", spec.Together, "", "Machine.on Machine.groups Group.machines"},
		{"InBulk", spec.InBulk, "", "Machine.on Machine.groups Group.machines"},
		{"InOrder", spec.InOrder, "", "Machine.on Machine.groups"},
		{"Rotates", spec.Rotates, "", "Machine.cpus Machine.note"},
		{"Spreads", spec.Spreads, "Machine.disks.slot", "Machine.cpus Machine.disks.size"},
	} {
		checkPlaces(t, test.name, func(f *spec.Field) { f.Flags |= test.flag }, test.right, test.wrong)
	}
}

func TestCheckPlacesMembers(t *testing.T) {
	type field = *spec.Field
	isKey := func(string) bool { return true }
	for _, test := range []struct {
		name         string
		set          func(field)
		right, wrong string
	}{
		{"Enum", func(f field) { f.Enum = []string{"a"} }, "Machine.note Machine.tags", "Machine.cpus Machine.rules"},
		{"Default", func(f field) { f.Default = "a" }, "Machine.note", "Site.url Machine.address Address.pool Group.machines"},
		{"Default", func(f field) { f.Default, f.Flags = spec.Ref{ID: "0"}, spec.DefaultAnyway }, "Machine.groups", ""},
		{"Of", func(f field) { f.Of = spec.Int }, "Machine.tags", "Machine.cpus Machine.rules Machine.groups"},
		{"Fields", func(f field) { f.Fields = []spec.Field{{Name: "a", Doc: "A."}} }, "Machine.dns", "Machine.cpus Machine.attributes"},
		{"Key", func(f field) { f.Key = []string{"port"} }, "Machine.rules", "Machine.boot Machine.dns"},
		{"To", func(f field) { f.To = []string{"Rack"} }, "Machine.on", "Machine.note Machine.rules"},
		{"Within", func(f field) { f.Within = []string{"name"} }, "Machine.on", "Machine.note"},
		{"Where", func(f field) { f.Where = spec.Values{"name": "a"} }, "Machine.on", "Machine.note"},
		{"Facts", func(f field) { f.Facts = []string{"name"} }, "Machine.on", "Machine.note"},
		{"Follows", func(f field) { f.Follows = "name" }, "Machine.cpus", "Machine.on Machine.disks.size"},
		{"Newest", func(f field) { f.Newest = "name" }, "", "Machine.on Machine.note"},
		{"Newest", func(f field) { f.Newest, f.Facts = "name", []string{"name"} }, "Machine.on", ""},
		{"Take", func(f field) { f.Take = &spec.Take{From: "name", Into: "note"} }, "Machine.on", "Machine.cpus Machine.groups"},
		{"Mirror", func(f field) { f.Mirror = "groups" }, "Group.machines", "Machine.note Machine.on"},
		{"SharedWith", func(f field) { f.SharedWith = "on" }, "", "Machine.on Group.machines"},
		{"Includes", func(f field) { f.Includes = "on" }, "", "Machine.on Group.machines"},
		{"While", func(f field) { f.While = "hot" }, "Machine.groups", "Machine.on Group.machines"},
		{"Rivalry", func(f field) { f.Rivalry = &spec.Rivalry{} }, "", "Machine.on Group.machines"},
		{"Normalize", func(f field) { f.Normalize = func(v any) (any, error) { return v, nil } }, "Machine.rules", "Machine.password Folder.machines"},
		{"NormalizeKey", func(f field) { f.NormalizeKey = func(k string) (string, error) { return k, nil } }, "Machine.extra", "Machine.boot"},
		{"PlatformKey", func(f field) { f.PlatformKey = isKey }, "Machine.extra", "Machine.tags"},
		{"SecretKey", func(f field) { f.SecretKey = isKey }, "Machine.extra", "Machine.boot"},
		{"GuestKey", func(f field) { f.GuestKey = isKey }, "Machine.extra", "Machine.note"},
		{"Equal", func(f field) { f.Equal = func(a, b any) bool { return a == b } }, "Machine.password Machine.extra", "Machine.boot Machine.rules Machine.groups"},
		{"Effect", func(f field) { f.Effect = func(spec.Edit) (spec.Effect, error) { return spec.Live, nil } },
			"Machine.disks Machine.groups", "Machine.disks.size Machine.address Site.url"},
	} {
		checkPlaces(t, test.name, test.set, test.right, test.wrong)
	}
}

func checkPlaces(t *testing.T, name string, set func(*spec.Field), right, wrong string) {
	t.Helper()
	check := func(path string) error {
		schema := toySchema()
		set(fieldAt(schema, path))
		return schema.Check()
	}
	for path := range strings.FieldsSeq(right) {
		if err := check(path); err != nil {
			t.Errorf("%s on %s: %v", name, path, err)
		}
	}
	for path := range strings.FieldsSeq(wrong) {
		wantErrors(t, check(path), "toy/"+path+": "+name+" belongs on ")
	}
}

func TestCheckFields(t *testing.T) {
	type field = *spec.Field
	for _, test := range []struct {
		path, want string
		spoil      func(field)
	}{
		{"Machine.note", "needs a name of its own", func(f field) { f.Name = "cpus" }},
		{"Machine.boot.mode", "boot.mode: has no Doc", func(f field) { f.Doc = "" }},
		{"Machine.note", "has an unknown Type", func(f field) { f.Type = spec.Children + 1 }},
		{"Machine.note", "has an unknown flag", func(f field) { f.Flags = 1 << 31 }},
		{"Machine.boot.mode", "belong at the top level", func(f field) { f.Type = spec.Parts }},
		{"Machine.boot", "a Record needs Fields", func(f field) { f.Fields = nil }},
		{"Machine.dns", "Of must be a scalar", func(f field) { f.Of = spec.List }},
		{"Machine.on", "need To", func(f field) { f.To = nil }},
		{"Site.url", "a site cannot refer", func(f field) { f.Type, f.To = spec.Reference, []string{"Rack"} }},
		{"Site.url", "may not have a field called backend", func(f field) { f.Name = "backend" }},
		{"Folder.machines", "Children need a Mirror", func(f field) { f.Mirror = "" }},
		{"Machine.cpus", "Immutable belongs on", func(f field) { f.Flags = spec.Immutable | spec.CreateOnly }},

		{"Rack.name", "name: must be Text", func(f field) { f.Type = spec.Int }},
		{"Machine.note", "owner: must be a Reference", func(f field) { f.Name = spec.OwnerField }},
		{"Machine.address", "must be ReadOnly Text in Parts", func(f field) { f.Name = spec.ManagedByField }},
		{"Machine.rules.from", "must be ReadOnly Text in Parts", func(f field) { f.Name = spec.ManagedByField }},
		{"Machine.rules.port", "must be ReadOnly Text in Parts", func(f field) { f.Name, f.Flags = spec.ManagedByField, spec.ReadOnly }},

		{"Machine.disks", `Key names "x"`, func(f field) { f.Key = []string{"x"} }},
		{"Machine.disks.slot", `Key names "slot"`, func(f field) { f.Flags = spec.ReadOnly }},
		{"Machine.power", `Enum repeats "a"`, func(f field) { f.Enum = append(f.Enum, "a", "a") }},
		{"Machine.cpus", "Default is 1,", func(f field) { f.Default = 1 }},
		{"Machine.memory", "Default is 1,", func(f field) { f.Default = int64(1) }},
		{"Machine.cpus", "Default is", func(f field) { f.Default = spec.GiB }},
		{"Machine.cpus", "Default is 0.5", func(f field) { f.Default = 0.5 }},
		{"Machine.note", "Default is true", func(f field) { f.Default = true }},
		{"Machine.power", `Default is "off"`, func(f field) { f.Default = "off" }},
		{"Machine.token", `Default is "UPPER"`, func(f field) { f.Default = "UPPER" }},
		{"Machine.dns", "Default is", func(f field) { f.Default = []any{true} }},
		{"Machine.extra", "Default is", func(f field) { f.Default = spec.Values{"a": true} }},
		{"Machine.boot", "Default is", func(f field) { f.Default = spec.Values{"x": "a"} }},
		{"Machine.groups", `Default is "default"`, func(f field) { f.Default = "default" }},
		{"Machine.groups", "Default is", func(f field) { f.Default = spec.Ref{Kind: "Rack", ID: "0"} }},
		{"Machine.groups", "Default is", func(f field) { f.Default = spec.Ref{} }},

		{"Machine.on", `To names "x"`, func(f field) { f.To = []string{"x"} }},
		{"Machine.on", `Within names "x"`, func(f field) { f.Within = []string{"x"} }},
		{"Machine.on", `Where names "x"`, func(f field) { f.Where = spec.Values{"x": true} }},
		{"Machine.on", `Where names "name"`, func(f field) { f.Where = spec.Values{"name": true} }},
		{"Machine.on", `Take.From names "x"`, func(f field) { f.Take = &spec.Take{From: "x", Into: "note"} }},
		{"Machine.on", `Take.From names "name"`, func(f field) { f.Take = &spec.Take{From: "name", Into: "cpus"} }},
		{"Machine.on", `Take.Into names "x"`, func(f field) { f.Take = &spec.Take{From: "name", Into: "x"} }},
		{"Machine.on", `Take.Into names "address"`, func(f field) { f.Take = &spec.Take{From: "name", Into: "address"} }},
		{"Machine.groups", `While names "note"`, func(f field) { f.While = "note" }},
		{"Machine.groups", `SharedWith names "x"`, func(f field) { f.SharedWith = "x" }},
		{"Machine.groups", "not Links of what folder refers to", func(f field) { f.SharedWith = "folder" }},
		{"Machine.groups", `Includes names "note"`, func(f field) { f.Includes = "note" }},
		{"Machine.groups", "refers to other kinds", func(f field) { f.Includes = "folder" }},
		{"Machine.groups", `Rivalry.Via names "x"`, func(f field) { f.Rivalry = &spec.Rivalry{Via: "x"} }},
		{"Machine.on", `Rivalry.Where names "x"`, func(f field) {
			f.Type, f.To, f.Rivalry = spec.Links, []string{"Folder"}, &spec.Rivalry{Via: "parent", Where: spec.Values{"x": true}}
		}},
		{"Group.machines", `Mirror names "x"`, func(f field) { f.Mirror = "x" }},
		{"Group.machines", `Mirror names "folder"`, func(f field) { f.Mirror = "folder" }},
		{"Group.machines", "must be links", func(f field) { f.Mirror = "on" }},
		{"Group.machines", "must be a Reference", func(f field) { f.Type, f.Flags = spec.Children, 0 }},
		{"Machine.groups", "just one of them Members", func(f field) { f.Flags = spec.Members }},
		{"Machine.groups", "may not have a Mirror too\nmay not have a Mirror too", func(f field) { f.Mirror = "machines" }},
	} {
		schema := toySchema()
		test.spoil(fieldAt(schema, test.path))
		wantErrors(t, schema.Check(), strings.Split(test.want, "\n")...)
	}
}

func TestCheckKinds(t *testing.T) {
	type kind = *spec.Kind
	for want, spoil := range map[string]func(kind){
		"toy/Address: has no Doc":               func(k kind) { k.Doc = "" },
		"other than Inventory":                  func(k kind) { k.Name = "Inventory" },
		`the name "VM" is used`:                 func(k kind) { k.ShortNames = []string{"VM"} },
		"may not be negative":                   func(k kind) { k.MarkerLimit = -1 },
		`Scope names "x"`:                       func(k kind) { k.Scope = []string{"x"} },
		`Parent names "pool"`:                   func(k kind) { k.Scope, k.Parent = []string{"pool"}, "pool" },
		"is not in Scope":                       func(k kind) { k.Parent = "folder" },
		"Distinct has an empty set":             func(k kind) { k.Distinct = [][]string{{}} },
		`Distinct names "x"`:                    func(k kind) { k.Distinct = [][]string{{"x"}} },
		`Distinct names "pool.x"`:               func(k kind) { k.Distinct = [][]string{{"pool.x"}} },
		`Field names "pool.x"`:                  func(k kind) { k.Claims = []spec.Claim{{Name: "a", Field: "pool.x"}} },
		`Within names "x"`:                      func(k kind) { k.Claims = []spec.Claim{{Name: "a", Field: "pool", Within: []string{"x"}}} },
		"Removable needs":                       func(k kind) { k.Claims = []spec.Claim{{Name: "a", Field: "folder", Removable: true}} },
		`Idle has "pool"`:                       func(k kind) { k.Claims = []spec.Claim{{Name: "a", Field: "pool", Idle: spec.Values{"pool": "a"}}} },
		"RestsOn needs Within":                  func(k kind) { k.Claims = []spec.Claim{{Name: "a", Field: "pool", RestsOn: &spec.Support{}}} },
		`Lock names "pool"`:                     func(k kind) { k.Lock = []string{"pool"} },
		`Needs.Via names "folder.x"`:            func(k kind) { k.Needs = []spec.Need{{Via: "folder.x", Kind: "Folder", Field: "parent"}} },
		`Needs names "x"`:                       func(k kind) { k.Needs = []spec.Need{{Via: "folder", Kind: "x"}} },
		`Needs.Field names "path"`:              func(k kind) { k.Needs = []spec.Need{{Via: "folder", Kind: "Folder", Field: "path"}} },
		"Terraform names no attribute":          func(k kind) { k.Terraform = map[string]string{"toy_address": ""} },
		`"toy_machine" is used by another kind`: func(k kind) { k.Terraform = map[string]string{"toy_machine": "id"} },
	} {
		schema := toySchema()
		schema.Kind("Machine").Terraform = map[string]string{"toy_machine": "id"}
		address := schema.Kind("Address")
		address.Fields = append(address.Fields, *fieldAt(schema, "Machine.folder"))
		spoil(address)
		wantErrors(t, schema.Check(), want)
	}
	wantErrors(t, (&spec.Schema{Name: "a/b"}).Check(), "needs a Name without a slash")
}
