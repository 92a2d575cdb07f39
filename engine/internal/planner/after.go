package planner

import (
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/order"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

// resolveAfter finds the documents, on any site, that each one's "after" names. A glob may match none, as where a forEach
// is empty; a plain name that matches none is a slip. IDs can be checked only if the sites were read.
// An addressOf counts as an "after", and is also returned by itself.
func resolveAfter(files *spec.Files, sites []*bind.Bindings, read bool, report *diag.Report) (order.After, []addressUse) {
	var schemas []*spec.Schema
	var declared []*bind.Object
	for _, b := range sites {
		if declared = append(declared, b.Declared...); !slices.Contains(schemas, b.Schema) {
			schemas = append(schemas, b.Schema)
		}
	}
	index := newDocumentIndex(declared)
	after := order.After{}
	parse := func(text string) (plan.Pattern, error) { return plan.ParseSitePattern(text, schemas, files.Sites) }
	var uses []addressUse
	for _, o := range declared {
		if len(files.Templates) > 0 {
			for _, use := range index.findAddresses(o, parse, report) {
				after[o], uses = append(after[o], use.source), append(uses, use)
			}
		}
		for _, text := range o.Doc.After {
			pattern, err := parse(text)
			if err != nil {
				report.Refuse(o, "after", "after: %v", err)
				continue
			}
			named := index.find(pattern)
			if len(named) == 0 && plan.NamesOne(pattern) && (read || !plan.ByID(pattern)) {
				report.Refuse(o, "after", "after: %s matches no document: use the kind and metadata.name of one in these files", pattern)
			}
			for _, other := range named {
				if other != o {
					after[o] = append(after[o], other)
				}
			}
		}
	}
	checkNoCircle(declared, after, report)
	return after, uses
}

// documentIndex remembers what patterns match, since thousands of documents may name the same few, or each its own.
type documentIndex struct {
	declared []*bind.Object
	byKey    map[[2]string][]*bind.Object // made on demand
	matches  map[plan.Pattern][]*bind.Object
}

func newDocumentIndex(declared []*bind.Object) *documentIndex {
	return &documentIndex{declared: declared, matches: map[plan.Pattern][]*bind.Object{}}
}

func (x *documentIndex) find(pattern plan.Pattern) []*bind.Object {
	found, known := x.matches[pattern]
	if known {
		return found
	}
	if x.byKey == nil {
		x.byKey = map[[2]string][]*bind.Object{}
		for _, o := range x.declared {
			key := [2]string{o.Ref.Kind, plan.QuoteGlob(o.Doc.Name)}
			x.byKey[key] = append(x.byKey[key], o)
		}
	}
	candidates := x.byKey[[2]string{pattern.Kind, pattern.Name}]
	if candidates == nil {
		candidates = x.declared
	}
	for _, o := range candidates {
		if namesDocument(pattern, o) {
			found = append(found, o)
		}
	}
	x.matches[pattern] = found
	return found
}

func checkNoCircle(declared []*bind.Object, after order.After, report *diag.Report) {
	done, place := map[*bind.Object]bool{}, map[*bind.Object]int{}
	var path []string
	var visit func(*bind.Object) bool
	visit = func(o *bind.Object) bool {
		if start, onPath := place[o]; onPath && !done[o] {
			report.Refuse(o, "after", "after and addressOf go in a circle: %s. Remove one of these", strings.Join(append(path[start:], o.String()), " is after "))
			return false
		}
		if done[o] || len(after[o]) == 0 {
			return true
		}
		place[o], path = len(path), append(path, o.String())
		if slices.ContainsFunc(after[o], func(earlier *bind.Object) bool { return !visit(earlier) }) {
			return false
		}
		done[o], path = true, path[:len(path)-1]
		return true
	}
	for _, o := range declared {
		if !visit(o) {
			return
		}
	}
}
