package spec_test

import (
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/invctl/invctl/spec"
)

// Whatever loads must come back from Encode, and whatever does not must get errors with positions.
func FuzzDocuments(f *testing.F) {
	for _, seed := range []string{
		everything, machine("<<: &a {cpus: 1}, extra: *a"), object("Machine", `"${each.key}"`) + "forEach: {a: 1, b: [2]}",
		`[{"apiVersion":"toy\/v1","kind":"Group","metadata":{"name":"\ud83d\ude00"}}]`, "\xff\xfea\x00", "--- |\n a\n...\n\t- b\r\n", "? a\n: !!binary YQ==",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		files, err := load(text)
		if err == nil {
			roundTrip(t, files)
			return
		}
		for line := range strings.Lines(err.Error()) {
			if !strings.HasPrefix(line, "f:") {
				t.Errorf("no position: %q", line)
			}
		}
	})
}

func FuzzSubstitution(f *testing.F) {
	for _, seed := range []string{"${var.a}", "$${var.a}", "$$${", "${var.m.k:-${var.a}}", "${var.", "${each}", "${X}", "${var.m.l.0}}", "${var.z:-{}}"} {
		f.Add(seed, "${var.a}")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		if !utf8.ValidString(text) || !utf8.ValidString(value) {
			t.Skip()
		}
		note := func(text string) string {
			return machine("note: "+strconv.Quote(text)) + inventory("vars: {a: x, m: {k: v, l: [1]}}")
		}
		files, err := load(note(text), "a="+value)
		if !strings.Contains(text, "${var.") && !strings.Contains(text, "${each") && !strings.Contains(text, "$${") {
			if err != nil {
				t.Fatal(err)
			}
			equal(t, text, files.Documents[0].Spec["note"])
		}
		escaped := strings.ReplaceAll(text, "${", "$${")
		equal(t, text+" "+value, mustLoad(t, note(escaped+" ${var.a}"), "a="+value).Documents[0].Spec["note"])
	})
}

func FuzzSizes(f *testing.F) {
	for _, seed := range []string{"4GiB", "4 Gi", "1.5tib", "4GB", "4", "0", ".5KiB", "8192PiB", "1e9B", "1..2B"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		document := machine(`memory: "${var.size}"`) + inventory("vars: {size: 0}")
		if files, err := load(document, "size="+text); err == nil {
			size := files.Documents[0].Spec.Size("memory")
			if size < 0 || size > 0 && !strings.ContainsAny(text, "BbIiı") {
				t.Errorf("%q gave %d", text, size)
			}
			equal(t, size, mustLoad(t, document, "size="+size.String()).Documents[0].Spec.Size("memory"))
		}
	})
}

func FuzzRoundTrip(f *testing.F) {
	for _, seed := range []string{
		"", " ", "a", "null", "~", "No", "0640", "1e3", "0x1F", "1:30", "2024-01-02", "10.0.0.1", "<<", "-", "- a", "a: b", "a #b", "a:", "a,b", "[a]", "*a", "!a", "a::b",
		"${var.a}", "$${x}", "$", "a\nb", "a\n", "a\n\n", "\na", " a\nb", "a \nb", "a\n  b\n\nc\n", "a\n---\nb", "#a\n%b", "a\r\nb", "a\tb", "\x1b[2J", "\x00", "\x7f",
		"\u0085", "\u2028", "\uFEFF", "\u202e", "\u00a0", "\uFFFD", "😀", "\xff${", `\`, `"`, "'", "kind: Inventory", strings.Repeat("long ", 300),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		values := spec.Values{"name": strings.ReplaceAll(text, "!", ""), "note": text, "tags": []any{text, text + "x"}}
		files := oneMachine(values)
		files.Documents[0].ID, files.Documents[0].Labels = text, map[string]string{text: text}
		if text != "" {
			values["extra"] = spec.Values{text: text, text + "x": nil}
			values["disks"] = []any{spec.Values{"label": text, "size": spec.GiB}}
			values["on"] = spec.Ref{Kind: "Rack", ID: text}
		}
		roundTrip(t, files)
	})
}
