package marker_test

import (
	"os"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

func samples(t testing.TB) []string {
	text, err := os.ReadFile("testdata/v1.txt")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(string(text))
}

// Live objects carry these for years, so neither the format nor the hashes may change.
func TestVersion1StillOpens(t *testing.T) {
	hashes := marker.Hash(map[string]string{
		"template":    values.Fingerprint(spec.Ref{Name: "base"}),
		"cloudConfig": values.Fingerprint("#cloud-config"),
	})
	want := []marker.Marker{
		{Inventory: "platform-dev", Kind: "Folder", Key: "app", ID: "group-v42"},
		{Inventory: "platform-dev", Kind: "VirtualMachine", Key: "web-1", Protect: true, Hashes: hashes, ID: "vm-7"},
		{Inventory: "équipe a", Kind: "Server", Key: "a/b:c,d"},
	}
	texts := samples(t)
	if len(texts) != len(want) {
		t.Fatalf("%d samples, want %d", len(texts), len(want))
	}
	for i, text := range texts {
		if got, ok := marker.Parse(text); !ok || got != want[i] || got.String() != text {
			t.Errorf("%s: parsed as %#v (%t), want %#v", text, got, ok, want[i])
		}
	}
}

func TestFingerprintsOfVersion1(t *testing.T) {
	got := values.Fingerprint(spec.Values{"b": []any{int64(1), true, 0.5, spec.KiB}, "a": `say "hi"`, "unset": "", "secret": spec.Secret{Env: "X"}.WithText("canary")})
	if want := `{"a""say ""hi""","b"[1,true,0.5,1024,],"secret"?,}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestHashesNameTheEditedField(t *testing.T) {
	hashes := marker.Hash(map[string]string{"template": "a", "zone": "b"})
	for _, c := range []struct {
		name, text     string
		recorded, same bool
	}{{"template", "a", true, true}, {"template", "b", true, false}, {"userData", "a", false, false}} {
		if recorded, same := hashes.Check(c.name, c.text); recorded != c.recorded || same != c.same {
			t.Errorf("%+v: recorded %t, same %t", c, recorded, same)
		}
	}
}

func TestJudge(t *testing.T) {
	for text, want := range map[string]marker.Status{
		"":                          marker.Unowned,
		"invctl:1:us:VM:web:::7":    marker.Owned,
		"invctl:1:us:VM:web:::":     marker.Owned,
		"invctl:1:them:VM:web:::7":  marker.Foreign,
		"invctl:1:us:VM:web:::8":    marker.Copy,
		"invctl:1:them:VM:web:::8":  marker.Copy,
		"invctl:1:us:Image:web:::7": marker.Copy,
		"invctl:1:us:Image:web:::":  marker.Copy,
		"invctl:2:us:VM:web:::7":    marker.Foreign,
		"invctl:1:us:VM:web:x::7":   marker.Foreign,
		"invctl:1:us:VM:we":         marker.Foreign,
		"invctl:1::VM:web:::7":      marker.Foreign,
	} {
		if _, got := marker.Classify(&backends.Object{Kind: "VM", ID: "7", Marker: text}, "us"); got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range samples(f) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if m, ok := marker.Parse(text); ok {
			if again, ok := marker.Parse(m.String()); !ok || again != m {
				t.Errorf("%q: %#v became %#v", text, m, again)
			}
		}
	})
}

func FuzzString(f *testing.F) {
	f.Add("a:b", "50%", "id/1", true)
	f.Fuzz(func(t *testing.T, inventory, key, id string, protect bool) {
		m := marker.Marker{Inventory: "i" + inventory, Kind: "VM", Key: "k" + key, Protect: protect, ID: id}
		text := m.String()
		if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"',/\`, r) }) {
			t.Errorf("%q has a character that some platform refuses", text)
		}
		if got, ok := marker.Parse(text); !ok || got != m {
			t.Errorf("%#v became %#v", m, got)
		}
	})
}
