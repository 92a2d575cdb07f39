package expr

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// In HCL, "2" == 2 is false. Here a false can delete a VM, so that is an error, and one that try does not catch.

// comparison is == or !=.
type comparison struct{ *hclsyntax.BinaryOpExpr }

func (c *comparison) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	r := runOf(ctx)
	left, diags := c.LHS.Value(ctx)
	right, more := c.RHS.Value(ctx)
	if diags = append(diags, more...); diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	if left.IsKnown() && right.IsKnown() && (left.IsNull() || right.IsNull()) {
		return cty.BoolVal((left.IsNull() == right.IsNull()) == (c.Op == hclsyntax.OpEqual)), nil
	}
	if r.weigh(left, c.SrcRange).unknown || r.weigh(right, c.SrcRange).unknown {
		return cty.DynamicVal, nil
	}
	return cty.BoolVal(equal(left, right, c.SrcRange) == (c.Op == hclsyntax.OpEqual)), nil
}

// equal goes by content. HCL would also tell a list that a function made from one that was written out.
func equal(a, b cty.Value, at hcl.Range) bool {
	switch {
	case a.IsNull() || b.IsNull():
		return a.IsNull() == b.IsNull()
	case describe(a) != describe(b):
		refuseToCompare(a, b, at)
	case a.Type().IsPrimitiveType():
		return a.Equals(b).True()
	case a.LengthInt() != b.LengthInt():
		return false
	}
	for left, right := a.ElementIterator(), b.ElementIterator(); left.Next() && right.Next(); {
		leftKey, leftItem := left.Element()
		rightKey, rightItem := right.Element()
		if !isList(a) && leftKey.AsString() != rightKey.AsString() || !equal(leftItem, rightItem, at) {
			return false
		}
	}
	return true
}

// checkComparable refuses to look for 2 among texts only, or beside "2".
func checkComparable(list, sought cty.Value, at hcl.Range) {
	if sought.IsNull() || !isList(list) {
		return
	}
	text, isScalar := textOf(sought)
	stranger, hasKin := cty.NilVal, false
	for _, item := range list.AsValueSlice() {
		switch {
		case item.IsNull():
		case describe(item) != describe(sought):
			if spelt, _ := textOf(item); isScalar && spelt == text {
				refuseToCompare(item, sought, at)
			}
			stranger = item
		default:
			if hasKin = true; !isScalar {
				equal(item, sought, at) // for what it refuses
			}
		}
	}
	if !hasKin && stranger != cty.NilVal {
		refuseToCompare(stranger, sought, at)
	}
}

func refuseToCompare(a, b cty.Value, at hcl.Range) {
	advice := "what is quoted is text, and so are 01, 1.10 and yes. Write both alike, or convert one with tostring, tonumber or tobool"
	if !a.Type().IsPrimitiveType() || !b.Type().IsPrimitiveType() {
		advice = "name one of its items, such as each.key, or use contains"
	}
	refuse(at, fmt.Sprintf("this compares %s with %s, which are never equal", describe(a), describe(b)), advice)
}
