package tree

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// Chunk is the text of one document. Each of these files has two:
//
//	a: 1      [{"a": 1},      {"a": 1}
//	---        {"b": 2}]      {"b": 2}
//	b: 2
//
// Parsing them one by one keeps memory small, lets the Inventory be read first wherever it stands,
// and stops one syntax error from hiding the next.
type Chunk struct {
	Start Position
	Text  []byte
	json  bool
}

// IsJSON reports whether the chunk is one value of a JSON file.
func (c Chunk) IsJSON() bool { return c.json }

// Clean turns a file as an editor saved it into UTF-8 with no byte-order mark and with "\n" for line ends.
func Clean(data []byte) ([]byte, error) {
	data, _, err := ToUTF8(data)
	if err != nil {
		return nil, err
	}
	const mark = "\uFEFF"
	data = bytes.TrimPrefix(data, []byte(mark))
	// Files joined with cat have a mark at the start of a later line.
	for _, pair := range [][2]string{{"\r\n", "\n"}, {"\r", "\n"}, {"\n" + mark, "\n"}} {
		if bytes.Contains(data, []byte(pair[0])) {
			data = bytes.ReplaceAll(data, []byte(pair[0]), []byte(pair[1]))
		}
	}
	return data, nil
}

// ToUTF8 decodes a file, with any byte-order mark, and returns the way back too.
func ToUTF8(data []byte) (text []byte, encode func([]byte) ([]byte, error), err error) {
	order, ok := utf16Order(data)
	if !ok {
		return data, func(text []byte) ([]byte, error) { return text, nil }, nil
	}
	if len(data)%2 != 0 {
		return nil, nil, errors.New("the file looks like UTF-16 but is cut short; save it as UTF-8")
	}
	encoding := unicode.UTF16(order, unicode.IgnoreBOM)
	if text, err = encoding.NewDecoder().Bytes(data); err != nil {
		err = fmt.Errorf("reading UTF-16: %w", err)
	}
	return text, encoding.NewEncoder().Bytes, err
}

func utf16Order(data []byte) (unicode.Endianness, bool) {
	if len(data) < 2 {
		return unicode.BigEndian, false
	}
	if data[0] == 0xFF && data[1] == 0xFE || data[0] != 0 && data[1] == 0 {
		return unicode.LittleEndian, true
	}
	return unicode.BigEndian, data[0] == 0xFE && data[1] == 0xFF || data[0] == 0 && data[1] != 0
}

// Split yields the documents of a cleaned file that are not empty.
func Split(file string, data []byte) iter.Seq[Chunk] {
	return func(yield func(Chunk) bool) {
		for chunk := range splitYAML(file, data) {
			if !chunk.splitJSON(yield) {
				return
			}
		}
	}
}

// splitYAML cuts at the lines "---" and "...", which YAML allows nowhere inside a document.
func splitYAML(file string, data []byte) iter.Seq[Chunk] {
	return func(yield func(Chunk) bool) {
		var start Position // of the first line with content; zero before it
		from, offset, number := 0, 0, 0
		for line := range bytes.Lines(data) {
			number++
			skip := 0
			if isSeparator(line) {
				if start.Line != 0 && !yield(Chunk{Start: start, Text: data[from:offset]}) {
					return
				}
				start, skip = Position{}, len("---")
			}
			if start.Line == 0 && hasContent(line[skip:]) {
				start, from = Position{File: file, Line: number, Column: 1 + skip}, offset+skip
			}
			offset += len(line)
		}
		if start.Line != 0 {
			yield(Chunk{Start: start, Text: data[from:]})
		}
	}
}

func isSeparator(line []byte) bool {
	return (bytes.HasPrefix(line, []byte("---")) || bytes.HasPrefix(line, []byte("..."))) &&
		(len(line) == 3 || line[3] == ' ' || line[3] == '\t' || line[3] == '\n')
}

func hasContent(line []byte) bool {
	text := bytes.TrimLeft(line, " \t\n")
	return len(text) > 0 && text[0] != '#' && !bytes.HasPrefix(line, []byte("%YAML"))
}

// splitJSON yields each value of a JSON array or stream, as jq writes them, or else the chunk itself.
func (c Chunk) splitJSON(yield func(Chunk) bool) bool {
	text := bytes.TrimLeft(c.Text, " \t\n")
	if text[0] != '{' && text[0] != '[' || !isJSON(text) {
		return yield(c)
	}
	decoder := json.NewDecoder(bytes.NewReader(c.Text))
	if text[0] == '[' && json.Valid(text) {
		_, _ = decoder.Token() // the bracket of an array that is known to be valid
	}
	at, passed := c.Start, 0
	var value json.RawMessage
	for decoder.More() && decoder.Decode(&value) == nil {
		end := int(decoder.InputOffset())
		from := end - len(value)
		at, passed = at.After(c.Text[passed:from]), from
		if !yield(Chunk{Start: at, Text: c.Text[from:end], json: true}) {
			return false
		}
	}
	return true
}

func isJSON(text []byte) bool {
	if json.Valid(text) {
		return true
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	var value json.RawMessage
	for decoder.More() {
		if decoder.Decode(&value) != nil {
			return false
		}
	}
	return len(bytes.TrimSpace(text[decoder.InputOffset():])) == 0
}

// After returns the position that follows the text.
func (p Position) After(text []byte) Position {
	if last := bytes.LastIndexByte(text, '\n'); last >= 0 {
		p.Line += bytes.Count(text, []byte("\n"))
		p.Column, text = 1, text[last+1:]
	}
	p.Column += utf8.RuneCount(text)
	return p
}

// jsonToYAML respells what valid JSON strings may hold and the YAML parser refuses or reads as a line end.
func jsonToYAML(text []byte) []byte {
	out := make([]byte, 0, len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch pair := surrogatePair(text); {
		case pair != utf8.RuneError:
			out, size = fmt.Appendf(out, `\U%08x`, pair), len(`\ud83d\ude00`)
		case r == '\\' && text[1] == '/':
			out, size = append(out, '/'), 2
		case r == '\\':
			out, size = append(out, text[:2]...), 2
		case r >= 0x7F && r <= 0x9F, r == '\u2028', r == '\u2029':
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return out
}

func surrogatePair(text []byte) rune {
	if len(text) < 12 || string(text[:2]) != `\u` || string(text[6:8]) != `\u` {
		return utf8.RuneError
	}
	high, _ := strconv.ParseUint(string(text[2:6]), 16, 16) // valid JSON has four hex digits here
	low, _ := strconv.ParseUint(string(text[8:12]), 16, 16)
	return utf16.DecodeRune(rune(high), rune(low))
}

// EstimateValues counts the characters that can start a value. The parser makes at most two nodes for each, so the
// count bounds its time and memory before it runs.
func (c Chunk) EstimateValues() int {
	count := 0
	for _, start := range []string{",", ":", "[", "{", "?", "- ", "-\t", "-\n", "-\xc2\x85", "-\xe2\x80"} {
		count += bytes.Count(c.Text, []byte(start))
	}
	return count
}
