// Package safe keeps text from a platform or a file as text: in a terminal, in Markdown, in DOT and in JSON.
package safe

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// isUnsafe tells control and format characters, among which are those that reorder text, and bytes that are not UTF-8.
func isUnsafe(r rune) bool { return r == utf8.RuneError || !strconv.IsGraphic(r) }

func replaceUnsafe(text string, replacement func(rune) string) string {
	if !strings.ContainsFunc(text, isUnsafe) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if isUnsafe(r) {
			out.WriteString(replacement(r))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Line writes as an escape, such as \n or \u202e, whatever could end a line or drive a terminal.
func Line(text string) string {
	return replaceUnsafe(text, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

// Glob puts ? for what Line would escape, so that a printed pattern still matches when it is pasted.
func Glob(pattern string) string {
	return replaceUnsafe(pattern, func(rune) string { return "?" })
}

// JSON escapes the characters that encoding/json lets through, without changing the data.
func JSON(encoded string) string {
	return replaceUnsafe(encoded, func(r rune) (escape string) {
		if r == '\n' { // outside a string, as those inside are escaped already
			return "\n"
		}
		for _, unit := range utf16.Encode([]rune{r}) {
			escape += fmt.Sprintf(`\u%04x`, unit)
		}
		return escape
	})
}

// Code is a Markdown code span, in which no markup, link or mention takes effect.
func Code(text string) string {
	text = Line(text)
	ticks := backticks(text, 1)
	if len(ticks) > 1 || text == "" {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

// CodeBlock is a fenced Markdown block that none of its lines can close.
func CodeBlock(language string, lines []string) string {
	var body strings.Builder
	for _, line := range lines {
		body.WriteString(Line(line) + "\n")
	}
	fence := backticks(body.String(), 3)
	return fence + language + "\n" + body.String() + fence + "\n"
}

// backticks returns a run of them that is longer than any in the text.
func backticks(text string, least int) string {
	run := 0
	for _, r := range text {
		if run++; r != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

// Graphviz reads entities even in a quoted label.
var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

// DOT is a quoted Graphviz label of the lines.
func DOT(lines ...string) string {
	escaped := make([]string, len(lines))
	for i, line := range lines {
		escaped[i] = dotEscapes.Replace(Line(line))
	}
	return `"` + strings.Join(escaped, `\n`) + `"`
}
