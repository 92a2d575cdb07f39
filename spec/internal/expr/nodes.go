package expr

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/invctl/invctl/spec/internal/tree"
)

// counted charges for an expression each time that it is evaluated.
type counted struct{ hclsyntax.Expression }

func (c *counted) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	r := runOf(ctx)
	value, diags := c.Expression.Value(ctx)
	r.spend(workOfNode + workOfCall*int64(len(diags)))
	r.count(value, c.StartRange())
	return value, diags
}

// loop is what a for runs over. It charges for the turns.
type loop struct{ hclsyntax.Expression }

func (l *loop) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	value, diags := l.Expression.Value(ctx)
	if value.IsKnown() && !value.IsNull() && value.CanIterateElements() {
		runOf(ctx).spend(2 * workOfNode * int64(value.LengthInt()))
	}
	return value, diags
}

// operand is one side of any operator but == and !=. HCL itself would take null && true for false.
type operand struct{ hclsyntax.Expression }

func (o *operand) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	value, diags := o.Expression.Value(ctx)
	runOf(ctx).spend(workOfCall / 2)
	if value.IsNull() {
		return failure(o.Range(), "invalid operand", "it is null")
	}
	checkAsNumber(value, o.StartRange())
	return withWordsAsBooleans(value), diags
}

// withWordsAsBooleans lets a condition take yes and no, as when does.
func withWordsAsBooleans(value cty.Value) cty.Value {
	if text, _ := textOf(value); value.Type() == cty.String {
		if truth, ok := tree.Boolean(text); ok {
			return cty.BoolVal(truth)
		}
	}
	return value
}

// part is a piece of a text.
type part struct {
	hclsyntax.Expression
	outer bool // it goes straight into the result, and not into a function or an operator
}

func (p *part) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	r := runOf(ctx)
	value, diags := (&counted{p.Expression}).Value(ctx)
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	if !value.IsKnown() {
		if r.outlines && p.outer {
			return cty.StringVal(p.placeholder(r)), nil
		}
		return value, nil
	}
	text, isScalar := textOf(value)
	if !isScalar {
		advice := "; join or jsonencode can make text of it"
		if value.IsNull() {
			advice = "; coalesce or a condition can give it a value"
		} else if !r.outlines {
			advice += ". If it is meant as the whole value, write nothing beside the ${…}, and start a block with >-"
		}
		return failure(p.Range(), "this cannot be part of a text", "it is "+describe(value)+advice)
	}
	if value.Type() == cty.String {
		return value, nil
	}
	if _, isPath := p.Expression.(*lookup); isPath {
		text = r.found.Text // 01 of a range keeps its zero
	}
	return cty.StringVal(text), nil
}

func (p *part) placeholder(r *run) string {
	var text string
	if _, isPath := p.Expression.(*lookup); isPath && !r.inexact {
		text = r.read[len(r.read)-1].Text
	} else {
		text, r.inexact = r.program.text[p.Range().Start.Byte:max(p.Range().Start.Byte, p.Range().End.Byte)], true
	}
	r.spendBytes(int64(len(text)))
	return "${" + text + "}"
}

// conditional is a ? b : c. HCL's own evaluates both sides and finds a type for the two, which can take very long.
type conditional struct{ *hclsyntax.ConditionalExpr }

func (c *conditional) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	given, diags := c.Condition.Value(ctx)
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	condition, err := convert.Convert(withWordsAsBooleans(given), cty.Bool)
	if err != nil || condition.IsNull() {
		return failure(c.Condition.Range(), "invalid condition", "it must be true or false, and is "+describe(given))
	}
	chosen, other := c.TrueResult, c.FalseResult
	if !condition.IsKnown() {
		_, _ = chosen.Value(ctx) // for what they read
		_, _ = other.Value(ctx)
		return cty.DynamicVal, nil
	}
	if condition.False() {
		chosen, other = other, chosen
	}
	value, diags := chosen.Value(ctx)
	if text, isScalar := textOf(value); isScalar && value.Type() != cty.String && isText(other) {
		return cty.StringVal(text), diags // as in Terraform, true ? 1 : "a" is "1"
	}
	return value, diags
}

func isText(e hclsyntax.Expression) bool {
	if c, ok := e.(*counted); ok {
		e = c.Expression
	}
	_, quoted := e.(*hclsyntax.TemplateExpr)
	return quoted
}

// attempt is try or can. HCL's own evaluates each argument twice, which doubles with each one that encloses it.
type attempt struct{ *hclsyntax.FunctionCallExpr }

func (a *attempt) Value(ctx *hcl.EvalContext) (value cty.Value, diags hcl.Diagnostics) {
	for i, arg := range a.Args {
		switch value, diags = arg.Value(ctx); {
		case a.Name == "can" && (diags.HasErrors() || value.IsKnown()):
			return cty.BoolVal(!diags.HasErrors()), nil
		case diags.HasErrors():
			continue
		case !value.IsKnown():
			for _, later := range a.Args[i+1:] {
				_, _ = later.Value(ctx) // for what it reads
			}
		}
		return value, nil
	}
	return cty.DynamicVal, diags
}

// call charges for a function before it runs, and has HCL call it.
type call struct{ *hclsyntax.FunctionCallExpr }

func (c *call) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	r := runOf(ctx)
	args, places, diags := c.arguments(ctx)
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	if value, ok := r.callShallow(c.Name, args); ok {
		return value, nil
	}
	sizes := make([]size, len(args))
	for i, arg := range args {
		if sizes[i] = r.weigh(arg, places[i]); sizes[i].unknown {
			return cty.DynamicVal, nil
		}
	}
	r.chargeCall(c.FunctionCallExpr, args, sizes)
	if (c.Name == "contains" || c.Name == "index") && len(args) == 2 {
		checkComparable(args[0], args[1], c.NameRange)
	}
	evaluated := *c.FunctionCallExpr
	evaluated.Args, evaluated.ExpandFinal = make([]hclsyntax.Expression, len(args)), false
	for i, arg := range args {
		evaluated.Args[i] = &hclsyntax.LiteralValueExpr{Val: arg, SrcRange: places[i]}
	}
	value, diags := evaluated.Value(ctx)
	if !diags.HasErrors() && r.weigh(value, c.NameRange).unknown { // cty takes a null of no type for a value to come
		return failure(c.NameRange, "invalid function argument", fmt.Sprintf("%s cannot work with null", c.Name))
	}
	return value, diags
}

func (c *call) arguments(ctx *hcl.EvalContext) (args []cty.Value, places []hcl.Range, diags hcl.Diagnostics) {
	for i, arg := range c.Args {
		value, diags := arg.Value(ctx)
		if diags.HasErrors() {
			return nil, nil, diags
		}
		expanded := []cty.Value{value}
		if c.ExpandFinal && i == len(c.Args)-1 && value.IsKnown() {
			if !isList(value) {
				_, diags = failure(arg.Range(), "invalid function argument", "... expands a list, and this is "+describe(value))
				return nil, nil, diags
			}
			expanded = value.AsValueSlice()
		}
		for _, item := range expanded {
			args, places = append(args, item), append(places, arg.Range())
		}
	}
	return args, places, nil
}
