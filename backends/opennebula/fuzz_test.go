package opennebula

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/opennebula/internal/simulator"
	"github.com/invctl/invctl/spec"
)

// FuzzAttribute has the simulator, whose parser shares nothing with the client, read what the client writes.
// Whatever validation accepts must come back as that one attribute, with that text.
func FuzzAttribute(f *testing.F) {
	for _, text := range []string{
		"plain", `say "hi"`, `ends in \`, `\"`, "a\"\nEVIL=\"1", "</NOTE><EVIL>1</EVIL>", "]]>", "]]", "<![CDATA[x", "a\r\nb\rc",
		" padded\t", "$NAME & é漢", "😀", "\x00", "\xff", "[A=1]", "#", "",
	} {
		f.Add("note", text)
		f.Add("os/kernel_cmd", text)
	}
	for _, key := range []string{"a-b.c", "1st", "A=1 B", "A><B", "a/b/c", "name", "invctl", "ſ", ""} {
		f.Add(key, "x")
	}
	server, err := simulator.Start(simulator.Options{})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(server.Close)
	templates, _ := kindNamed("Template")
	field := templates.Field("attributes")

	f.Fuzz(func(t *testing.T, written, text string) {
		key, keyErr := field.NormalizeKey(written)
		value, valueErr := field.Normalize(text)
		if keyErr != nil || valueErr != nil || field.SecretKey(key) {
			return
		}
		p, err := templates.document(backends.Call{Values: spec.Values{"attributes": spec.Values{key: text}}})
		if err != nil {
			t.Fatal(err)
		}
		p.changes.set("NAME", "t")
		document, err := p.whole().Encode()
		if err != nil {
			t.Fatalf("validation accepts what cannot be sent: %v", err)
		}
		id, err := server.Call("one.template.allocate", document)
		if err != nil {
			t.Fatalf("%s: %v", document, err)
		}
		answer, _ := server.Call("one.template.info", id)
		if _, err := server.Call("one.template.delete", id); err != nil {
			t.Fatal(err)
		}
		element, err := parseXML(answer.(string))
		if err != nil {
			t.Fatal(err)
		}
		want := spec.Values{key: value}
		if value == "" {
			want = spec.Values{}
		}
		if diff := cmp.Diff(want, new(attributeMap).read(element.first("TEMPLATE"))); diff != "" {
			t.Errorf("%s came back changed (-want +got):\n%s", document, diff)
		}
	})
}

// FuzzAnswer feeds any text to the readers of every kind, which must not panic.
func FuzzAnswer(f *testing.F) {
	f.Add("<VM><ID>1</ID><STATE>99</STATE><TEMPLATE><DISK/><DISK/><CONTEXT>x</CONTEXT></TEMPLATE></VM>")
	f.Add("<USER><VM_QUOTA><VM><CPU>x</CPU></VM></VM_QUOTA></USER>")
	f.Add("<A><B></A></B>")
	f.Add("</A>")
	f.Fuzz(func(t *testing.T, answer string) {
		element, err := parseXML(answer)
		if err != nil {
			return
		}
		for _, k := range kinds() {
			for field := range k.decode(&conn{}, element).Values {
				if k.Field(field) == nil {
					t.Errorf("%s reports %s, which is not in its schema", k.Name, field)
				}
			}
		}
	})
}

func TestTruncatedAnswerIsAnError(t *testing.T) {
	const pool = "<HOST_POOL><HOST><ID>1</ID></HOST><HOST><ID>2</ID></HOST></HOST_POOL>"
	for length := range len(pool) {
		if _, err := parseXML(pool[:length]); err == nil {
			t.Errorf("%q was taken for a whole pool", pool[:length])
		}
	}
}
