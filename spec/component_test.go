package spec_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/invctl/invctl/spec"
)

// component takes five lines, and one more for each document.
func component(name, params string, documents ...string) string {
	return "---\napiVersion: invctl/v1\nkind: Component\nmetadata: {name: " + name + "}\nspec: {" + params + "documents: [\n  " + strings.Join(documents, ",\n  ") + "]}\n"
}

func inline(version, kind, metadata, rest string) string {
	return "{apiVersion: " + version + "/v1, kind: " + kind + ", metadata: {name: " + metadata + "}, " + rest + "}"
}

// use takes two lines.
func use(name, spec, rest string) string {
	return "---\n" + inline("invctl", "Use", name, "spec: {"+spec+"}, "+rest) + "\n"
}

var server = component("server", "required: [index], params: {cpus: 1, note: '${param.name} in ${var.env}', disk: null}, ",
	inline("toy", "Machine", "'${param.name}', labels: {role: server, tier: any}",
		"let: {share: '${param.index / 2}'}, after: vm/first, spec: {cpus: '${param.cpus}', note: '${param.note}', share: '${let.share}'}"),
	inline("toy", "Folder", "'${param.name}-data'", "when: '${param.disk != null}'"))

func TestAComponentGivesWhatItsDocumentsWouldWrittenOut(t *testing.T) {
	const sites = "vars: {env: dev}, sites: {ams: {backend: toy}, fra: {backend: toy}}"
	got := mustLoad(t, use("'web-${each}', site: ams, labels: {tier: web, team: a}", "component: pair, params: {n: '${each}'}", "forEach: 1..2, after: [vm/db]")+server+
		component("pair", "required: [n], ", inline("invctl", "Use", "'${param.name}'", "let: {disk: '${param.n == 2 ? 1 : null}'}, spec: {component: server, params: {index: '${param.n}', disk: '${let.disk}', cpus: '${var.env.cpus?}'}}"))+
		inventory(sites))
	machine := func(n int, share string) string {
		return "---\n" + inline("toy", "Machine", fmt.Sprintf("web-%d, site: ams, labels: {role: server, tier: any, team: a}", n),
			fmt.Sprintf("after: [vm/first, vm/db], spec: {cpus: 1, note: web-%d in dev, share: %s}", n, share)) + "\n"
	}
	want := mustLoad(t, machine(1, "0.5")+machine(2, "1")+"---\n"+inline("toy", "Folder", "web-2-data, site: ams, labels: {tier: web, team: a}", "after: vm/db")+"\n"+inventory(sites))
	equal(t, `in Use web-2 at f:15:3, in Use web-2 at f:2:1, for the item "2"`, got.Documents[2].Via)
	for _, doc := range got.Documents {
		doc.Via = ""
	}
	equal(t, want, got)
}

func TestAComponentSeesNothingOfItsUseButParameters(t *testing.T) {
	text := strings.Replace(component("c", "", inline("toy", "Machine", "m", "spec: {note: '${let.own} ${let.shared} ${let.use:-none}'}")), "spec:", "let: {own: 'of ${param.name}'}\nspec:", 1)
	files := mustLoad(t, text+use("u", "component: c", "let: {use: x, shared: hidden}")+inventory("")+"let: {shared: s}")
	equal(t, "of u s none", files.Documents[0].Spec["note"])
}

func TestOnlyAComponentThatIsUsedNeedsItsSite(t *testing.T) {
	library := component("a", "", inline("toy", "Group", "g", "")) + component("b", "", inline("other", "Thing", "t", ""))
	files := mustLoad(t, library+use("u", "component: a", "forEach: []")+inventory(""))
	if len(files.Documents) > 0 || len(files.Sites) != 1 || files.Sites[0].Name != "toy" {
		t.Errorf("got %q on %v", keys(files), files.Sites)
	}
}

func TestErrorsOfComponents(t *testing.T) {
	for text, want := range map[string]string{
		use("u", "component: servr", ""):                                                      `there is no Component "servr"; did you mean "server"?`,
		use("u", "component: server", ""):                                                     `f:2:63: component "server" needs a value for its parameter index`,
		use("u", "component: server, params: {index: 1, cpu: 2}", ""):                         `the component has no parameter "cpu"; did you mean "cpus"?`,
		use("u", "component: server, params: {index: 1, cpu: 2}", "when: false"):              `the component has no parameter "cpu"`,
		use("u", "component: server, params: {index: 1, name: x}", ""):                        "${param.name} is the Use's metadata.name",
		use("u", "component: server, param: {}, params: {index: 1}", ""):                      `spec has no field "param"; did you mean "params"?`,
		use("u, id: 1", "component: server, params: {index: 1}", ""):                          `metadata has no field "id"`,
		use("u", "component: server, params: {index: 1}", "waitFor: address"):                 `unknown field "waitFor"`,
		use("u", "component: server, params: {index: 1, cpus: x}", ""):                        `f:8:175: spec.cpus: expected a whole number, not "x" (the value is from f:2:108) (in Use u at f:2:1)`,
		use("'u${each}'", "component: server, params: {index: '${each}'}", "forEach: [1, a]"): `f:8:125: invalid operand: unsuitable value for left operand: a number is required (in Use ua at f:2:1, for the item "a")`,
		use("u", "component: server, params: {index: 1}", "forEach: 1..2"):                    `Machine "u" is declared twice: here (in Use u at f:2:1, for the item "2"), and at f:8:50 (in Use u at f:2:1, for the item "1")`,
		component("server", ""):                                                                          `Component "server" is declared twice`,
		component("c", "required: [a], params: {a: 1}, "):                                                `"a" is declared twice`,
		component("c", "", inline("toy", "Mashine", "m", "")):                                            `did you mean "Machine"?`,
		component("c", "", inline("invctl", "Inventory", "m", "")):                                       "put this Inventory in a document of its own",
		component("c", "", inline("toy", "Group", "'${param.nane}'", "")) + use("u", "component: c", ""): `the component has no parameter "nane"; did you mean "name"?`,
		component("a", "", inline("invctl", "Use", "u", "spec: {component: b}")) + component("b", "", inline("invctl", "Use", "u", "spec: {component: a}")) + use("u", "component: a", ""): "in a circle: a uses b uses a",
	} {
		_, err := load(text + server + inventory("vars: {env: dev}"))
		wantErrors(t, err, want)
	}
}

func TestComponentsThatMultiplyAreRefused(t *testing.T) {
	// Even with no copies, each is expanded once to be checked. The first Use leaves little of the budget.
	for _, forEach := range []string{"1..2", "[]"} {
		text := use("u", "component: c0", "forEach: 1..199000")
		for i := range 40 {
			next := inline("invctl", "Use", "u", fmt.Sprintf("forEach: %s, spec: {component: c%d}", forEach, i+1))
			text += component(fmt.Sprint("c", i), "", next, next)
		}
		_, err := load(text + component("c40", ""))
		wantErrors(t, err, "more than the limit of 200000 objects (in Use")
	}
}

func TestPathsAreRelativeToTheFileThatHoldsThem(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"lib/c.yaml":  component("c", "required: [given], params: {default: d}, ", inline("toy", "Machine", "m", "spec: {image: own, extra: {given: '${param.given}', default: {file: '${param.default}'}, let: {file: '${let.l}'}, var: '${var.v}'}}")),
		"prod/u.yaml": use("u", "component: c, params: {given: {file: g}}", ""),
		"i.yaml":      inventory("vars: {v: {file: v}}") + "let: {l: l}",
	})
	files, err := spec.Load(spec.Input{Paths: []string{dir}}, schemas)
	if err != nil {
		t.Fatal(err)
	}
	file := func(path string) spec.Secret { return spec.Secret{File: filepath.Join(dir, path)} }
	equal(t, spec.Values{"name": "m", "image": file("lib/own").File, // a variable's goes by the document, as it always has
		"extra": spec.Values{"given": file("prod/g"), "default": file("lib/d"), "let": file("l"), "var": file("lib/v")}}, files.Documents[0].Spec)
}

func TestExclude(t *testing.T) {
	dir := writeFiles(t, map[string]string{"a.yaml": object("Group", "a"), "b.vars.yaml": "x: 1", "tests/c.yaml": "x: 1", "sub/tests/d.yaml": "x: 1",
		"sub/prod/e.yaml": object("Group", "e"), "sub/dev/e.yaml": object("Group", "e")})
	in := spec.Input{Paths: []string{dir}, Exclude: []string{"**/*.vars.yaml", "tests/", "dev/*", "nothing"}}
	files, err := spec.Load(in, schemas)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, []string{"a", "e"}, keys(files))
	equal(t, []*spec.Error{{Message: `"nothing" matches nothing in the directories of -f`}}, files.Warnings)
	in.Exclude[3] = "[a"
	_, err = spec.Load(in, schemas)
	wantErrors(t, err, `--exclude: "[a" is not a glob`)
}

// Whatever expands must come back from Encode, and whatever does not must get errors with positions.
func FuzzExpansion(f *testing.F) {
	f.Add("'u${each}'", "index: '${each}', disk: '${let.a?}'", "forEach: 1..2, let: {a: '${each > 1 ? [1] : null}'}, when: '${each < 9}'")
	f.Add("u, labels: '${var.m}'", "<<: ['${var.m}', {index: 1}]", "after: '${let.a.0}', let: {a: '${keys(let.b)}', b: {<<: '${var.m}'}}")
	f.Fuzz(func(t *testing.T, name, params, rest string) {
		files, err := load(use(name, "component: server, params: {"+params+"}", rest) + server + inventory("vars: {env: dev, m: {cpus: 2}}"))
		if err == nil {
			for _, doc := range files.Documents {
				doc.Via = ""
			}
			files.Warnings = nil
			roundTrip(t, files)
			return
		}
		for line := range strings.Lines(err.Error()) {
			if !strings.HasPrefix(line, "f:") || strings.Contains(line, "could not be worked out") {
				t.Errorf("no position or no cause: %q", line)
			}
		}
	})
}
