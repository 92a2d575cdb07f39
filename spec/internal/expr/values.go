package expr

import (
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/invctl/invctl/spec/internal/tree"
)

// exactNumber matches what a number would be written as again.
var exactNumber = regexp.MustCompile(`^(0|-?[1-9]\d{0,60}|-?(0|[1-9]\d{0,60})\.\d{0,60}[1-9])$`)

// IsLiteral reports whether a Scalar is a number or a boolean by its spelling.
func IsLiteral(n *tree.Node) bool {
	return n.Typing != tree.AsText && (n.Text == "true" || n.Text == "false" || exactNumber.MatchString(n.Text))
}

// largeValue is the weight from which a converted value is kept, since many copies of a document may read it.
const largeValue = 4096

type conversion struct {
	node        *tree.Node
	forTemplate bool
}

func (r *run) toValue(n *tree.Node) cty.Value {
	r.spend(workOfNode)
	switch n.Kind {
	case tree.Invalid:
		return cty.DynamicVal
	case tree.Null:
		return cty.NullVal(cty.DynamicPseudoType)
	case tree.Scalar:
		r.spendBytes(int64(len(n.Text)))
		return r.scalarValue(n)
	}
	value, known := r.converted[conversion{n, r.outlines}]
	if known {
		return value
	}
	r.spend(workOfNode * int64(len(n.Items)))
	if n.Kind == tree.List {
		items := make([]cty.Value, len(n.Items))
		for i, item := range n.Items {
			items[i] = r.toValue(item)
		}
		value = cty.TupleVal(items)
	} else {
		entries := make(map[string]cty.Value, len(n.Items)/2)
		for key, item := range n.Entries() {
			entries[key.Text] = r.toValue(item)
		}
		value = cty.ObjectVal(entries)
	}
	if n.Weight >= largeValue {
		if r.converted == nil {
			r.converted = map[conversion]cty.Value{}
		}
		r.converted[conversion{n, r.outlines}] = value
	}
	return value
}

// scalarValue has a template take a range's 01 for text, since no document could give it such a number under with.
func (r *run) scalarValue(n *tree.Node) cty.Value {
	switch text := n.Text; {
	case !IsLiteral(n) && (n.Typing != tree.AsNumber || r.outlines):
		return cty.StringVal(text)
	case text == "true" || text == "false":
		return cty.BoolVal(text == "true")
	default:
		return cty.MustParseNumberVal(text)
	}
}

func toNode(value cty.Value, at tree.Position) *tree.Node {
	text, isScalar := textOf(value)
	switch {
	case !value.IsKnown():
		return tree.NewEmpty(at, tree.Invalid)
	case value.IsNull():
		return tree.NewEmpty(at, tree.Null)
	case isScalar && value.Type() == cty.String:
		return tree.NewText(at, text)
	case isScalar:
		return tree.NewScalar(at, text)
	}
	var items []*tree.Node
	for key, item := range value.Elements() {
		if !isList(value) {
			items = append(items, tree.NewText(at, key.AsString()))
		}
		items = append(items, toNode(item, at))
	}
	if isList(value) {
		return tree.NewList(at, items...)
	}
	return tree.NewMap(at, items...)
}

// textOf writes a text, a number or a boolean.
func textOf(value cty.Value) (text string, isScalar bool) {
	switch {
	case !value.IsKnown() || value.IsNull():
		return "", false
	case value.Type() == cty.String:
		return value.AsString(), true
	case value.Type() == cty.Bool:
		return strconv.FormatBool(value.True()), true
	case value.Type() != cty.Number:
		return "", false
	}
	if whole, accuracy := value.AsBigFloat().Int64(); accuracy == big.Exact {
		return strconv.FormatInt(whole, 10), true
	}
	return value.AsBigFloat().Text('f', -1), true
}

func isList(value cty.Value) bool {
	t := value.Type()
	return !value.IsNull() && (t.IsTupleType() || t.IsListType() || t.IsSetType())
}

// describe names the type of a known value.
func describe(value cty.Value) string {
	switch t := value.Type(); {
	case value.IsNull():
		return "null"
	case t == cty.String:
		return "text"
	case t == cty.Number:
		return "a number"
	case t == cty.Bool:
		return "a boolean"
	case isList(value):
		return "a list"
	}
	return "a map"
}

// spell writes a node so that the order of a map's keys does not count. Markers hold hashes of it, so it must not change.
func spell(out *strings.Builder, n *tree.Node) {
	items := n.Items
	if n.Kind == tree.Map {
		items = nil
		for _, key := range slices.Sorted(slices.Values(n.Keys())) {
			items = append(items, tree.NewScalar(n.Position, key), n.Get(key))
		}
	}
	out.WriteString("(" + n.Text)
	for _, item := range items {
		spell(out, item)
	}
	out.WriteString(")")
}
