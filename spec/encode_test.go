package spec_test

import (
	"fmt"
	"io"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/invctl/invctl/spec"
)

func encode(t testing.TB, files *spec.Files) string {
	t.Helper()
	var out strings.Builder
	if err := spec.Encode(&out, files); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func roundTrip(t testing.TB, files *spec.Files) {
	t.Helper()
	text := encode(t, files)
	if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }) {
		t.Errorf("a character that does not print: %q", text)
	}
	equal(t, files, mustLoad(t, text))
}

func oneMachine(values spec.Values) *spec.Files {
	return &spec.Files{
		Sites:     []spec.Site{{Name: "toy", Backend: "toy"}},
		Documents: []*spec.Document{{Backend: "toy", Kind: schemas[0].Kind("Machine"), Site: "toy", Name: "m", Spec: values}},
	}
}

func TestEncode(t *testing.T) {
	files := mustLoad(t, everything)
	roundTrip(t, files)
	equal(t, `apiVersion: invctl/v1
kind: Inventory
metadata:
  name: all-dev
spec:
  sites:
    ams:
      backend: toy
      insecure: true
      password: {env: AMS}
      url: https://dev.example.com
    fra:
      backend: toy
---
apiVersion: toy/v1
kind: Machine
metadata:
  name: web
  site: ams
  id: "0100"
  renamedFrom: www
  protect: true
  labels: {team: infra, tier: "1"}
spec:
  name: web-dev
  note: "no"
  cpus: 2
  share: 0.5
  hot: false
  memory: 4GiB
  power: poweredOff
  password: {env: WEB_PASSWORD}
  script: |
    #!/bin/sh
    echo $${HOME} $${var.env}
  folder: /a/b
  "on": Rack/id:7
  boot: {mode: "1.10"}
  dns: [a.example.com, a.example.com]
  extra: {gone: null, key: {env: KEY}, mode: "0640"}
  attributes: {OS: linux}
  disks:
    - {slot: 0, size: 1536MiB}
  rules:
    - {port: 22, from: office}
  tags: [a, b]
  groups: [x, Group/y]
ownership:
  power: initial
  disks: exclusive
  tags: shared
absent:
  attributes: [ARCH]
  disks:
    - {slot: 1}
    - {label: old}
  rules:
    - {port: 23}
  tags: [c]
  groups: [id:3]
---
apiVersion: toy/v1
kind: Folder
metadata:
  name: b
  site: fra
spec:
  parent: /a
ownership:
  machines: exclusive
absent:
  machines: [old]
---
apiVersion: other/v1
kind: Thing
metadata:
  name: t
`, encode(t, files))
}

func TestEncodeKeepsSitesThatNoDocumentImplies(t *testing.T) {
	roundTrip(t, mustLoad(t, inventory("sites: {toy: {backend: toy}}")))
	roundTrip(t, mustLoad(t, object("Group", "g, site: toy")+inventory("sites: {toy: {backend: toy}, b: {backend: toy}}")))
}

func TestEncodeRefusesWhatWouldNotComeBack(t *testing.T) {
	for want, values := range map[string]spec.Values{
		"never written":          {"password": "canary"},
		"holds a spec.Unknown":   {"note": spec.Unknown{}},
		`has no field "colour"`:  {"colour": "red"},
		`"id:5" would be read`:   {"folder": spec.Ref{Name: "id:5"}},
		`"Rack/a" would be read`: {"on": spec.Ref{Name: "Rack/a"}},
	} {
		wantErrors(t, spec.Encode(io.Discard, oneMachine(values)), want)
	}
}

// estate is an export of that many machines, with the Inventory last.
func estate(t testing.TB, count int) string {
	files := oneMachine(nil)
	template := *files.Documents[0]
	files.Documents = nil
	for i := range count {
		doc := template
		doc.Name, doc.ID = fmt.Sprintf("machine-%d", i), fmt.Sprintf("vm-%d", i)
		doc.Spec = spec.Values{
			"note": "a machine", "cpus": int64(2), "memory": 4 * spec.GiB, "power": "running", "hot": true,
			"folder": spec.Ref{Name: "apps"}, "on": spec.Ref{Kind: "Rack", Name: "r1"},
			"disks": []any{spec.Values{"slot": int64(0), "size": 40 * spec.GiB}, spec.Values{"slot": int64(1), "size": spec.TiB}},
			"rules": []any{spec.Values{"port": int64(22), "from": "office"}},
		}
		files.Documents = append(files.Documents, &doc)
	}
	return encode(t, files) + inventory("")
}

// The live heap is sampled from inside Load, while it decodes the last document.
func TestLoadKeepsNoNodes(t *testing.T) {
	const count = 2000
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	text, schema := estate(t, count)+"---\n"+object("Folder", "last"), toySchema()
	before, during := heap(), int64(0)
	schema.Kind("Folder").Expand = func(v spec.Values) (spec.Values, error) {
		during = heap()
		return v, nil
	}
	if _, err := spec.Load(spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(text)}, []*spec.Schema{schema}); err != nil {
		t.Fatal(err)
	}
	// A document's own values take about 3 KiB; its nodes would add at least 5 more.
	if each := (during - before) / count; each <= 0 || each > 4<<10 {
		t.Errorf("%d bytes are live for each document", each)
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, count := range []int{1000, 10_000, 100_000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			text := estate(b, count)
			b.ReportAllocs()
			for b.Loop() {
				mustLoad(b, text)
			}
		})
	}
}

func BenchmarkEncode(b *testing.B) {
	files := mustLoad(b, estate(b, 10_000))
	b.ReportAllocs()
	for b.Loop() {
		if err := spec.Encode(io.Discard, files); err != nil {
			b.Fatal(err)
		}
	}
}
