package safe

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestEscapes(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Line("café 数据 🙂 C:\\vm"), "café 数据 🙂 C:\\vm"},
		{Line("a\x1b[2J\r\n\t\x7f\u009b\u202e\u2066\u2028\xff"), `a\x1b[2J\r\n\t\x7f\u009b\u202e\u2066\u2028\ufffd`},
		{Code("@all <b>"), "`@all <b>`"},
		{Code("`a`` b"), "``` `a`` b ```"},
		{CodeBlock("diff", []string{"````", "a\n```"}), "`````diff\n````\na\\n```\n`````\n"},
		{DOT(`a"\N`, "&lt;\n"), `"a\"\\N\n&amp;lt;\\n"`},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func FuzzNothingDrivesATerminal(f *testing.F) {
	f.Add("a\x1b\n\x7f\u009b\u202e\U000e0001")
	f.Fuzz(func(t *testing.T, text string) {
		encoded, err := json.Marshal(text)
		if err != nil {
			t.Fatal(err)
		}
		escaped, decoded := JSON(string(encoded)), ""
		if err := json.Unmarshal([]byte(escaped), &decoded); err != nil || utf8.ValidString(text) && decoded != text {
			t.Errorf("%q came back from JSON as %q: %v", text, decoded, err)
		}
		for _, out := range []string{Line(text), Glob(text), Code(text), DOT(text), escaped} {
			if !utf8.ValidString(out) || strings.ContainsFunc(out, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf) }) {
				t.Errorf("%q became %q", text, out)
			}
		}
	})
}
