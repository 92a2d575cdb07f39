package emit

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// These write one value, for a place in a file that somebody else wrote.

// Flow returns a value on one line.
func Flow(value Value) string { return string(value.flow(nil, math.MaxInt)) }

// FlowJSON is Flow in JSON.
func FlowJSON(value Value) string { return string(appendJSON(nil, value)) }

// InStyle writes text plain, in single quotes or in double quotes, or as Flow does if it does not fit that.
func (t Text) InStyle(style yaml.Style) string {
	text := t.escaped()
	printable := utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
	switch {
	case style&yaml.DoubleQuotedStyle != 0 && utf8.ValidString(text):
		return strconv.Quote(text)
	case style&yaml.SingleQuotedStyle != 0 && printable:
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	case style == 0 && text != "" && strings.Trim(text, "0123456789.") == "": // invctl reads 0644 as it is typed
		return text
	}
	return Flow(t)
}

// Block returns the sign and the lines of a literal block, and whether that keeps the text exactly.
func (t Text) Block(indent int) (sign, lines string, fits bool) {
	if !t.fitsBlock() {
		return "", "", false
	}
	sign, lines, _ = strings.Cut(string(t.block(nil, indent)), "\n")
	return strings.TrimSpace(sign), lines, true
}
