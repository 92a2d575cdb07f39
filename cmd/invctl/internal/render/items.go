package render

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/invctl/invctl/cmd/invctl/internal/safe"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

const (
	emptyCell = "-"
	// widestValue is where a field's value is cut in a wide table.
	widestValue = 40
)

// Columns says what a table shows beyond each object's kind, name, ID and owner.
type Columns struct {
	Site bool
	Wide bool // a table for each kind, with paths and fields
}

// Table prints live objects in aligned columns.
func Table(w io.Writer, items []engine.Item, columns Columns) error {
	out := bufio.NewWriter(w)
	for len(items) > 0 {
		end := slices.IndexFunc(items, func(item engine.Item) bool {
			return columns.Wide && (item.Kind != items[0].Kind || item.Backend != items[0].Backend)
		})
		if end < 0 {
			end = len(items)
		}
		align(out, cells(items[:end], columns))
		if items = items[end:]; len(items) > 0 {
			fmt.Fprintln(out)
		}
	}
	return out.Flush()
}

type column struct {
	title string
	cell  func(engine.Item) string
}

func cells(items []engine.Item, show Columns) [][]string {
	columns := []column{
		{"KIND", func(item engine.Item) string { return item.Kind }},
		{"NAME", func(item engine.Item) string { return item.Name }},
		{"ID", func(item engine.Item) string { return item.LiveID }},
		{"OWNER", owner},
	}
	if show.Site {
		columns = slices.Insert(columns, 0, column{"SITE", func(item engine.Item) string { return item.Site }})
	}
	if slices.ContainsFunc(items, isRenamed) {
		columns = append(columns, column{"LIVE NAME", func(item engine.Item) string { return item.LiveName }})
	}
	if slices.ContainsFunc(items, func(item engine.Item) bool { return item.User != "" }) {
		columns = append(columns, column{"OTHER USER", func(item engine.Item) string { return item.User }})
	}
	if show.Wide {
		columns = append(columns, wideColumns(items)...)
	}
	rows := make([][]string, len(items)+1)
	for _, c := range columns {
		rows[0] = append(rows[0], c.title)
		for i, item := range items {
			rows[i+1] = append(rows[i+1], cmp.Or(safe.Line(c.cell(item)), emptyCell))
		}
	}
	return rows
}

func isRenamed(item engine.Item) bool { return item.LiveName != "" && item.LiveName != item.Name }

// wideColumns are the path, a guest's first address, and each field that holds a plain value or a list of them.
func wideColumns(items []engine.Item) []column {
	var columns []column
	if slices.ContainsFunc(items, func(item engine.Item) bool { return item.Path != "" }) {
		columns = append(columns, column{"PATH", func(item engine.Item) string { return item.Path }})
	}
	fields, hasStatus := map[string]bool{}, slices.ContainsFunc(items, func(item engine.Item) bool { return item.Status != nil })
	if hasStatus {
		columns = append(columns, column{"ADDRESS", firstAddress})
	}
	for _, item := range items {
		for name, value := range item.Spec {
			if name != spec.NameField && !holdsRecord(value) && (name != "address" || !hasStatus) {
				fields[name] = true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if name == spec.OwnerField { // OWNER is the inventory, and USER has anybody but the caller
			continue
		}
		columns = append(columns, column{strings.ToUpper(name), func(item engine.Item) string {
			if item.Spec[name] == nil {
				return ""
			}
			return runewidth.Truncate(flow(item.Spec[name]), widestValue, "...")
		}})
	}
	return columns
}

func firstAddress(item engine.Item) string {
	if item.Status == nil || len(item.Status.Addresses) == 0 {
		return ""
	}
	return item.Status.Addresses[0]
}

func holdsRecord(value any) bool {
	if list, ok := value.([]any); ok {
		return slices.ContainsFunc(list, holdsRecord)
	}
	_, ok := value.(map[string]any)
	return ok
}

func owner(item engine.Item) string {
	switch {
	case item.ManagedBy != "":
		return "(managed by " + item.ManagedBy + ")"
	case item.Copy:
		return "(copy)"
	case item.Protected:
		return item.Owner + " (protected)"
	}
	return item.Owner
}

// align pads by the width on screen, which text/tabwriter does not know for wide characters.
func align(out io.Writer, rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], runewidth.StringWidth(cell))
		}
	}
	for _, row := range rows {
		for i := range len(row) - 1 {
			row[i] = runewidth.FillRight(row[i], widths[i])
		}
		fmt.Fprintln(out, strings.Join(row, "   "))
	}
}

// place identifies an object or, with only a site, that site's root.
type place struct{ site, kind, id string }

// Tree prints each site's objects beneath what they lie in. One whose container is not listed stands at the top.
func Tree(w io.Writer, items []engine.Item) error {
	listed, children := map[place]bool{}, map[place][]engine.Item{}
	var sites []string
	for _, item := range items {
		listed[place{item.Site, item.Kind, item.LiveID}] = true
		sites = append(sites, item.Site)
	}
	for _, item := range items {
		parent := place{item.Site, item.Container.Kind, item.Container.ID}
		if !listed[parent] {
			parent = place{site: item.Site}
		}
		children[parent] = append(children[parent], item)
	}
	out := bufio.NewWriter(w)
	for _, site := range slices.Compact(sites) {
		fmt.Fprintln(out, safe.Line(site))
		branches(out, children, place{site: site}, "")
	}
	return out.Flush()
}

func branches(out io.Writer, children map[place][]engine.Item, parent place, indent string) {
	for i, item := range children[parent] {
		branch, below := "├── ", "│   "
		if i == len(children[parent])-1 {
			branch, below = "└── ", "    "
		}
		detail := "id " + item.LiveID
		if text := owner(item); item.ManagedBy != "" || item.Copy {
			detail += ", " + text[1:len(text)-1] // without its brackets
		} else if text != "" {
			detail += ", owner " + text
		}
		fmt.Fprintln(out, indent+branch+safe.Line(item.Kind+"/"+cmp.Or(item.LiveName, item.Name)+"  ("+detail+")"))
		branches(out, children, place{item.Site, item.Kind, item.LiveID}, indent+below)
	}
}
