package tree

import (
	"bytes"
	"reflect"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

// explain turns the parser's error into a place and a message that names the likely cause. For `note: a: b`
// yaml.v3 says "mapping values are not allowed in this context", and explain adds the column and the advice to use quotes.
func (c Chunk) explain(decoder *yaml.Decoder, err error) (Position, string) {
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	if rest, ok := strings.CutPrefix(problem, "line "); ok {
		_, problem, _ = strings.Cut(rest, ": ")
	}
	has := func(part string) bool { return strings.Contains(problem, part) }
	// yaml.v3's errors have no column, and a line that is often that of the enclosing map. Its state has both.
	state := func(path ...string) int {
		return intField(reflect.ValueOf(decoder), append([]string{"parser"}, path...))
	}
	if has("UTF-8") || has("control characters") || has("invalid Unicode character") && !has("escape") {
		offset := min(state("parser", "problem_offset"), len(c.Text))
		return c.Start.After(c.Text[:offset]), "this is not UTF-8 text, or is a control character; save the file as UTF-8"
	}
	mark := func(holder, name string) (line, column int) {
		return state(holder, name, "line") + 1, state(holder, name, "column") + 1
	}
	if has("unknown anchor") {
		return c.At(mark("event", "start_mark")),
			"this alias names no earlier anchor of the same document; put text that starts with * in quotes"
	}
	line, column := mark("parser", "problem_mark")
	text := c.line(line)
	indent := text[:len(text)-len(bytes.TrimLeft(text, " \t"))]
	if tab := bytes.IndexByte(indent, '\t'); tab >= 0 && (has("tab") || has("any token")) {
		return c.At(line, tab+1), "this line is indented with a tab; YAML needs spaces"
	}
	if at, leftover := c.leftover(line); leftover != "" {
		return at, leftover
	}
	hint := ""
	switch {
	case has("expected ',' or") && bytes.Contains(text, []byte("${")):
		hint = `; inside [ ] or { }, put "${…}" in quotes`
	case has("expected ',' or"):
		line, column = mark("parser", "context_mark")
		hint = "; check the commas and the closing bracket of what starts here"
	case has("end of stream"), has("could not find expected ':'"):
		line, column = mark("parser", "context_mark")
	case has("mapping values") && conditional.Match(text):
		hint = "; " + NeedsQuotes
	case has("mapping values"):
		hint = `; check the indentation, and put text that holds ": " in quotes`
	case has("expected key"), has("expected '-'"), has("document start"):
		hint = "; check the indentation"
	case has("escape"):
		hint = "; put text with backslashes in single quotes"
	}
	return c.At(line, column), "invalid YAML: " + problem + hint
}

// NoBreakSpace is the message for what a web page or a word processor puts in place of a space.
const NoBreakSpace = "this line has a no-break space (U+00A0) where YAML needs a plain one; type it again"

// NeedsQuotes is the advice for an expression that YAML has cut in two.
const NeedsQuotes = `YAML takes the ": " in an expression for the start of a map, so put the whole value in single quotes: '${a ? b : c}'`

var (
	conditional    = regexp.MustCompile(`\$\{.*:\s.*\}|\$\{.*\?.*:(\s|$)`)
	conflictMarker = regexp.MustCompile(`^(<{7}|>{7}) `)
	strayNoBreak   = regexp.MustCompile(`^[ -]*([\w.-]+:)?\x{A0}`)
)

// leftover looks, up to the line where the parser failed, for a Markdown fence, a conflict marker or a no-break space.
func (c Chunk) leftover(last int) (Position, string) {
	number := 0
	for line := range bytes.Lines(c.Text) {
		switch number++; {
		case number > last:
			return Position{}, ""
		case bytes.HasPrefix(line, []byte("```")):
			return c.At(number, 1), "this line is a Markdown fence, and no YAML; remove it"
		case conflictMarker.Match(line):
			return c.At(number, 1), "this line marks a merge conflict; resolve it"
		case number >= last-1 && strayNoBreak.Match(line):
			return c.At(number, len(strayNoBreak.Find(line))-1), NoBreakSpace
		}
	}
	return Position{}, ""
}

func (c Chunk) line(number int) []byte {
	for line := range bytes.Lines(c.Text) {
		if number--; number == 0 {
			return line
		}
	}
	return nil
}

// intField reads a nested field, or gives 0 if there is none.
func intField(value reflect.Value, path []string) int {
	for _, name := range path {
		if value = reflect.Indirect(value); value.Kind() != reflect.Struct {
			return 0
		}
		value = value.FieldByName(name)
	}
	if !value.CanInt() {
		return 0
	}
	return int(value.Int())
}
