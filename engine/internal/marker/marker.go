// Package marker reads and writes the note that says which inventory owns a live object.
//
// Version 1 is invctl:1:INVENTORY:KIND:KEY:FLAGS:HASHES:ID. Bytes other than letters, digits and "-._" are written
// as %XX, so a marker fits every platform's tags. FLAGS is "p" for a protected object. HASHES has one entry for each
// create-only field, with "." between them: three characters for the field's name and four for its value.
package marker

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/invctl/invctl/backends"
)

const (
	prefix       = backends.MarkerPrefix + "1:"
	protectFlag  = "p"
	nameHashSize = 3
	textHashSize = 4
	// longestID leaves room for a UUID and a little more.
	longestID = 40
)

// Marker is the parsed form.
type Marker struct {
	Inventory string
	Kind      string
	Key       string
	Protect   bool
	Hashes    Hashes
	ID        string // empty until the create has finished
}

// Parse reads a marker. It reports false for text that is damaged or of a later version.
func Parse(text string) (Marker, bool) {
	rest, ok := strings.CutPrefix(text, prefix)
	fields := strings.Split(rest, ":")
	if !ok || len(fields) != 6 {
		return Marker{}, false
	}
	for i, field := range fields {
		var err error
		if fields[i], err = url.PathUnescape(field); err != nil {
			return Marker{}, false
		}
	}
	m := Marker{Inventory: fields[0], Kind: fields[1], Key: fields[2], Protect: fields[3] == protectFlag,
		Hashes: Hashes(fields[4]), ID: fields[5]}
	if m.Inventory == "" || m.Kind == "" || m.Key == "" || (fields[3] != "" && !m.Protect) {
		return Marker{}, false
	}
	return m, true
}

func (m Marker) String() string {
	flags := ""
	if m.Protect {
		flags = protectFlag
	}
	fields := []string{m.Inventory, m.Kind, m.Key, flags, string(m.Hashes), m.ID}
	for i, field := range fields {
		fields[i] = escape(field)
	}
	return prefix + strings.Join(fields, ":")
}

// WithID returns the finished marker of the object with that ID.
func (m Marker) WithID(id string) Marker {
	m.ID = id
	return m
}

// Room is the most bytes that the marker can need, once it is protected and has its ID.
func (m Marker) Room() int {
	m.Protect = true
	return len(m.WithID("").String()) + longestID
}

func escape(text string) string {
	if !strings.ContainsFunc(text, needsEscape) {
		return text
	}
	var out strings.Builder
	for _, b := range []byte(text) {
		if needsEscape(rune(b)) {
			fmt.Fprintf(&out, "%%%02X", b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}

func needsEscape(r rune) bool {
	plain := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' || r == '.' || r == '_'
	return !plain
}

// Hashes remembers the create-only fields that an object was made with.
type Hashes string

// Hash summarises fields, given the text of each.
func Hash(fields map[string]string) Hashes {
	entries := make([]string, 0, len(fields))
	for name, text := range fields {
		entries = append(entries, entry(name, text))
	}
	slices.Sort(entries)
	return Hashes(strings.Join(entries, "."))
}

// With returns the hashes with one more at their end.
func (h Hashes) With(name, text string) Hashes {
	return Hashes(strings.TrimPrefix(string(h)+"."+entry(name, text), "."))
}

// Check reports whether the field was recorded at all, and whether with this text.
func (h Hashes) Check(name, text string) (recorded, same bool) {
	want := entry(name, text)
	for have := range strings.SplitSeq(string(h), ".") {
		recorded = recorded || strings.HasPrefix(have, want[:nameHashSize])
		same = same || have == want
	}
	return recorded, same
}

func entry(name, text string) string { return digest(name, nameHashSize) + digest(text, textHashSize) }

func digest(text string, size int) string {
	sum := sha256.Sum256([]byte(text))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:5])[:size])
}
