package marker

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/invctl/invctl/spec"
)

// Before a run stops a VM for a change, it notes in the marker that it owes the VM "powerState: running", and it takes
// the note out when the VM runs again. If the run is killed in between, the next plan finds the note.
//
// A note is one more entry among the hashes, which earlier releases pass over. It starts with a digit that no hash has.
// Only a choice, a boolean or a small count can be noted, since the value is found again by trying each.

const (
	owedPrefix  = "0"
	owedSize    = 6
	largestOwed = 1024
)

func owedEntry(field string, value any) string {
	return owedPrefix + digest(fmt.Sprintf("%s=%v", field, value), owedSize)
}

var counts = sync.OnceValue(func() (all []any) {
	for n := range int64(largestOwed + 1) {
		all = append(all, n)
	}
	return all
})

func choices(field *spec.Field) []any {
	switch field.Type {
	case spec.Bool:
		return []any{false, true}
	case spec.Int:
		return counts()
	case spec.Text:
		return spec.ListOf(field.Enum)
	}
	return nil
}

// Owes reports whether the marker has any such note.
func (m Marker) Owes() bool { return strings.Contains(string(m.Hashes), owedPrefix) }

// Owed returns the values that an interrupted run had yet to bring back.
func (m Marker) Owed(kind *spec.Kind) spec.Values {
	if !m.Owes() {
		return nil
	}
	owed, entries := spec.Values{}, strings.Split(string(m.Hashes), ".")
	for i := range kind.Fields {
		field := &kind.Fields[i]
		for _, value := range choices(field) {
			if slices.Contains(entries, owedEntry(field.Name, value)) {
				owed[field.Name] = value
			}
		}
	}
	return owed
}

// Owing returns the marker with notes of just these values, as far as the kind has room for them.
func (m Marker) Owing(kind *spec.Kind, owed spec.Values) Marker {
	if !m.Owes() && len(owed) == 0 {
		return m
	}
	entries := slices.DeleteFunc(strings.Split(string(m.Hashes), "."), func(e string) bool { return e == "" || strings.HasPrefix(e, owedPrefix) })
	m.Hashes = Hashes(strings.Join(entries, "."))
	for i := range kind.Fields {
		if field := &kind.Fields[i]; slices.Contains(choices(field), owed[field.Name]) {
			longer := m
			longer.Hashes = Hashes(strings.TrimPrefix(string(m.Hashes)+"."+owedEntry(field.Name, owed[field.Name]), "."))
			if len(longer.String()) <= kind.MarkerLimit {
				m = longer
			}
		}
	}
	return m
}
