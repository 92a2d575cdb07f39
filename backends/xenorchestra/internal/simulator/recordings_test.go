package simulator_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
)

// The files in testdata are answers of a real xo-server 5.207.2, whose pool was a stand-in.
func recorded[T any](t *testing.T, name string) (value T) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name+".json"))
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestMethodsAreAsRecorded(t *testing.T) {
	t.Parallel()
	want := recorded[map[string]params](t, "methods")
	for name, got := range start(t, simulator.Timing{}).ok("system.getMethodsInfo", nil).(params) {
		if want[name] == nil {
			t.Errorf("the recording has no method %s", name)
			continue
		}
		real, simulated := want[name], got.(params)
		for _, method := range []params{real, simulated} {
			method["params"] = plainRule(params{"properties": method["params"]})
		}
		if diff := cmp.Diff(real, simulated); diff != "" {
			t.Errorf("%s (-real +simulated):\n%s", name, diff)
		}
	}
}

// plainRule gives a parameter's schema one spelling.
func plainRule(schema params) params {
	plain, keys := params{}, params{}
	for keyword, value := range schema {
		switch keyword {
		case "description":
		case "default":
			plain["optional"] = true
		case "type":
			types, several := value.(list)
			if !several {
				types = list{value}
			}
			plain[keyword] = slices.SortedFunc(slices.Values(types), func(a, b any) int { return slices.Compare([]byte(a.(string)), []byte(b.(string))) })
		case "items":
			plain[keyword] = plainRule(value.(params))
		case "additionalProperties":
			rule, _ := value.(params) // true allows anything
			keys["*"] = plainRule(rule)
		case "properties":
			for key, rule := range value.(params) {
				keys[key] = plainRule(rule.(params))
			}
		default:
			plain[keyword] = value
		}
	}
	if len(keys) > 0 {
		plain["properties"] = keys
	}
	return plain
}

// freeMaps are the fields whose keys are data.
var freeMaps = []string{"other", "other_config", "otherConfig", "addresses"}

// checkShape requires each field of a simulated record to be in the real one, with the same type. The real one has more.
func checkShape(t *testing.T, path string, real, simulated any) {
	t.Helper()
	if real != nil && simulated != nil && fmt.Sprintf("%T", real) != fmt.Sprintf("%T", simulated) {
		t.Errorf("%s is %#v, and on a real server %#v", path, simulated, real)
		return
	}
	switch real := real.(type) {
	case params:
		fields, _ := simulated.(params)
		for key, value := range fields {
			if _, known := real[key]; !known {
				t.Errorf("%s has the field %s, which a real server does not show", path, key)
			} else if _, isMap := value.(params); !isMap || !slices.Contains(freeMaps, key) {
				checkShape(t, path+"."+key, real[key], value)
			}
		}
	case list:
		if items, _ := simulated.(list); len(real) > 0 && len(items) > 0 {
			checkShape(t, path+"[]", real[0], items[0])
		}
	}
}

func TestRecordsAreAsRecorded(t *testing.T) {
	t.Parallel()
	f := start(t, simulator.Timing{})
	id := f.ok("vm.create", params{"template": f.Lab.Template, "name_label": "web", "clone": false, "VIFs": list{params{"network": f.Lab.Network}}})
	f.ok("vm.start", params{"id": id})
	for objectType, real := range recorded[map[string]params](t, "records") {
		records := f.ok("xo.getAllObjects", params{"filter": params{"type": objectType}}).(params)
		if len(records) == 0 {
			t.Errorf("there is no %s to compare", objectType)
		}
		for _, record := range records {
			checkShape(t, objectType, real, record)
		}
	}
}

func TestStoresAreAsRecorded(t *testing.T) {
	t.Parallel()
	f := start(t, simulator.Timing{})
	group := f.ok("group.create", params{"name": "developers"})
	f.ok("group.addUser", params{"id": group, "userId": f.AdminID})
	f.ok("acl.add", params{"subject": group, "object": f.Lab.ID, "action": "viewer"})
	f.ok("resourceSet.create", params{"name": "development", "subjects": list{group}, "limits": params{"cpus": 32}})
	f.ok("cloudConfig.create", params{"name": "base", "template": "a"})
	stores := recorded[map[string]list](t, "stores")
	for method, items := range stores {
		real, simulated := items[len(items)-1].(params), f.ok(method, nil).(list)[0].(params)
		if method == "server.getAll" {
			real = items[0].(params) // the other is not connected
		}
		checkShape(t, method, real, simulated)
		if diff := cmp.Diff(slices.Sorted(maps.Keys(real)), slices.Sorted(maps.Keys(simulated))); diff != "" {
			t.Errorf("the fields of %s (-real +simulated):\n%s", method, diff)
		}
	}
}

func TestErrorsAreAsRecorded(t *testing.T) {
	t.Parallel()
	f := start(t, simulator.Timing{})
	id := f.ok("vm.create", params{"template": f.Lab.Template, "name_label": "huge", "memory": 1024 * gib, "blockedOperations": params{"destroy": true}})
	f.ok("group.create", params{"name": "developers"})
	f.ok("user.create", params{"email": "carol", "password": "a"})
	calls := []struct {
		method string
		params params
	}{
		{"vm.set", params{"id": id, "tags": list{"a"}}},
		{"vm.start", params{"id": id}},
		{"vm.stop", params{"id": id}},
		{"vm.delete", params{"id": id}},
		{"vm.start", params{"id": "x"}},
		{"group.create", params{"name": "Developers"}},
		{"user.create", params{"email": "carol", "password": "a"}},
		{"no.such", nil},
	}
	anyID := regexp.MustCompile(`[0-9a-f-]{36}`)
	withoutIDs := func(value any) string {
		text, _ := json.Marshal(value)
		return anyID.ReplaceAllString(string(text), "ID")
	}
	for i, real := range recorded[[]struct{ Error *simulator.Error }](t, "errors") {
		_, err := f.call(calls[i].method, calls[i].params)
		if got, want := withoutIDs(err), withoutIDs(real.Error); got != want {
			t.Errorf("%s answers\n%s\nand on a real server\n%s", calls[i].method, got, want)
		}
	}
}
