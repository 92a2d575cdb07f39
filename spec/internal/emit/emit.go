// Package emit writes YAML for people to read: short things on one line, long text as blocks.
// Text is quoted and escaped so that loading gives it back exactly:
//
//	Block{{"mode", Text("0640")}, {"tags", List{Text("a"), Text("${var.x}")}}}
//
// becomes
//
//	mode: "0640"
//	tags: [a, "$${var.x}"]
package emit

import (
	"encoding/base64"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Value is a Text, a Plain, a List, a Map or a Block.
type Value interface {
	// flow appends the value on one line. It may stop early once out is longer than limit.
	flow(out []byte, limit int) []byte
}

type (
	// Text is quoted where it could be read as anything else.
	Text string
	// Plain is written as it is: a number, a boolean or null.
	Plain string
	// List goes on one line if it is short and holds no collection.
	List []Value
	// Map goes on one line if it is short.
	Map []Entry
	// Block is a map with a line for each entry.
	Block []Entry
)

// Entry is one key of a map.
type Entry struct {
	Key   string
	Value Value
}

const (
	width = 100
	// maxKey stays below the 1024 characters that YAML allows a key without "? ".
	maxKey = 1000
)

// Document appends the entries as one document.
func Document(out []byte, entries Block) []byte { return appendEntries(out, entries, 0, false) }

// appendEntries writes a line for each entry. After "- " the first needs no indent.
func appendEntries(out []byte, entries []Entry, indent int, hanging bool) []byte {
	for i, entry := range entries {
		if i > 0 || !hanging {
			out = pad(out, indent)
		}
		start := len(out)
		if out = Text(entry.Key).flow(out, 0); len(out)-start > maxKey {
			out = Text(entry.Key).flow(append(out[:start], "? "...), 0)
			out = pad(append(out, '\n'), indent)
		}
		out = appendValue(append(out, ':'), entry.Value, indent+2, indent+len(out)-start, false)
	}
	return out
}

// appendValue goes on after "key:" or "-", at that column, to the end of the value's last line.
func appendValue(out []byte, value Value, indent, column int, item bool) []byte {
	if text, ok := value.(Text); ok && text.fitsBlock() {
		return text.block(out, indent)
	}
	var entries []Entry
	var items List
	switch v := value.(type) {
	case Block:
		entries = v
	case Map:
		entries = v
	case List:
		items = v
	}
	if start := len(out); len(entries)+len(items) == 0 || mayFlow(value) {
		limit := start + width - column
		if out = value.flow(append(out, ' '), limit); len(out) <= limit || len(entries)+len(items) == 0 {
			return append(out, '\n')
		}
		out = out[:start]
	}
	if item && len(entries) > 0 {
		return appendEntries(append(out, ' '), entries, indent, true)
	}
	out = appendEntries(append(out, '\n'), entries, indent, false)
	for _, element := range items {
		out = appendValue(append(pad(out, indent), '-'), element, indent+2, indent+1, true)
	}
	return out
}

func mayFlow(value Value) bool {
	switch v := value.(type) {
	case Block:
		return false
	case Text:
		return !v.fitsBlock()
	case List:
		for _, item := range v {
			if _, nested := item.(Map); nested || !mayFlow(item) {
				return false
			}
		}
	case Map:
		for _, entry := range v {
			if !mayFlow(entry.Value) {
				return false
			}
		}
	}
	return true
}

func pad(out []byte, indent int) []byte {
	for range indent {
		out = append(out, ' ')
	}
	return out
}

func (p Plain) flow(out []byte, _ int) []byte { return append(out, p...) }

func (b Block) flow(out []byte, limit int) []byte { return Map(b).flow(out, limit) }

func (l List) flow(out []byte, limit int) []byte {
	out = append(out, '[')
	for i := 0; i < len(l) && len(out) <= limit; i++ {
		if i > 0 {
			out = append(out, ", "...)
		}
		out = l[i].flow(out, limit)
	}
	return append(out, ']')
}

func (m Map) flow(out []byte, limit int) []byte {
	out = append(out, '{')
	for i := 0; i < len(m) && len(out) <= limit; i++ {
		if i > 0 {
			out = append(out, ", "...)
		}
		out = m[i].Value.flow(append(Text(m[i].Key).flow(out, limit), ": "...), limit)
	}
	return append(out, '}')
}

func (t Text) escaped() string { return strings.ReplaceAll(string(t), "${", "$${") }

func (t Text) flow(out []byte, _ int) []byte {
	switch text := t.escaped(); {
	case !utf8.ValidString(text):
		return base64.StdEncoding.AppendEncode(append(out, "!!binary "...), []byte(text))
	case isPlain(text):
		return append(out, text...)
	default:
		return strconv.AppendQuote(out, text) // every escape that Go writes for valid UTF-8 means the same in YAML
	}
}

// isPlain reports whether any YAML reader, of version 1.1 or 1.2, takes the unquoted text for that text.
func isPlain(text string) bool {
	if text == "" || strings.HasSuffix(text, " ") || strings.HasSuffix(text, ":") || strings.Contains(text, ": ") {
		return false
	}
	for i, r := range text {
		starts := unicode.IsLetter(r) || r >= '0' && r <= '9' || r == '/' || r == '_'
		if !starts && (i == 0 || !strings.ContainsRune(" .-:@+=()", r)) {
			return false
		}
	}
	if text[0] >= '0' && text[0] <= '9' || text[0] == '_' {
		return !looksNumeric(text)
	}
	if len(text) <= len("false") {
		switch strings.ToLower(text) {
		case "null", "true", "false", "yes", "no", "on", "off", "y", "n":
			return false
		}
	}
	return true
}

// looksNumeric errs towards yes: numbers in any base, dates and times, but not IPv4 addresses.
func looksNumeric(text string) bool {
	return len(text) > 1 && text[0] == '0' && strings.ContainsRune("xXoObB", rune(text[1])) ||
		strings.Trim(text, "0123456789_.:+-eEtTZ ") == "" && strings.Count(text, ".") < 2
}

// fitsBlock reports whether a literal block keeps the text exactly, and shows all of it.
func (t Text) fitsBlock() bool {
	text := string(t)
	return strings.Contains(text, "\n") && text[0] != ' ' && text[0] != '\n' && utf8.ValidString(text) &&
		!strings.HasSuffix(text, "\n\n") && !strings.HasSuffix(text, " ") && !strings.Contains(text, " \n") &&
		!strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) })
}

func (t Text) block(out []byte, indent int) []byte {
	text, ended := strings.CutSuffix(t.escaped(), "\n")
	if out = append(out, " |"...); !ended {
		out = append(out, '-')
	}
	for line := range strings.SplitSeq(text, "\n") {
		if out = append(out, '\n'); line != "" {
			out = append(pad(out, indent), line...)
		}
	}
	return append(out, '\n')
}
