package expr

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/invctl/invctl/spec/internal/tree"
)

// lookup is a path such as var.sizes[param.size].cpus. It is followed in the tree, so that only its end is converted.
type lookup struct {
	hclsyntax.Expression // its start
	name                 string
	keys                 []hclsyntax.Expression
}

func keysOf(steps hcl.Traversal) (keys []hclsyntax.Expression) {
	for _, step := range steps {
		key := &hclsyntax.LiteralValueExpr{SrcRange: step.SourceRange()}
		switch step := step.(type) {
		case hcl.TraverseAttr:
			key.Val = cty.StringVal(step.Name)
		case hcl.TraverseIndex:
			key.Val = step.Key
		}
		keys = append(keys, key)
	}
	return keys
}

func (l *lookup) Range() hcl.Range {
	if len(l.keys) == 0 {
		return l.Expression.Range()
	}
	return hcl.RangeBetween(l.Expression.Range(), l.keys[len(l.keys)-1].Range())
}

func (l *lookup) fixedPath() []string {
	path := []string{l.name}
	for _, key := range l.keys {
		literal, fixed := key.(*hclsyntax.LiteralValueExpr)
		if !fixed || literal.Val.Type() != cty.String {
			break
		}
		path = append(path, literal.Val.AsString())
	}
	return path
}

func (l *lookup) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	n, diags := l.find(ctx)
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	return runOf(ctx).toValue(n), nil
}

func (l *lookup) find(ctx *hcl.EvalContext) (*tree.Node, hcl.Diagnostics) {
	r := runOf(ctx)
	r.spend(workOfNode * int64(1+len(l.keys)))
	keys := make([]string, 0, len(l.keys))
	for _, key := range l.keys {
		value, diags := key.Value(ctx)
		if diags.HasErrors() {
			return nil, diags
		}
		if !value.IsKnown() {
			break
		}
		r.count(value, key.Range())
		text, isScalar := textOf(value)
		if !isScalar {
			return nil, r.diagnose(key.Range(), "invalid key", "a key is text or a number, not "+describe(value))
		}
		keys = append(keys, text)
	}
	n, diags := l.follow(r, keys)
	if r.found = n; r.outlines && n != nil {
		r.read = append(r.read, n)
	}
	if len(keys) < len(l.keys) && n != nil {
		r.inexact = true
		return tree.Unknown(), nil
	}
	return n, diags
}

func (l *lookup) follow(r *run, keys []string) (*tree.Node, hcl.Diagnostics) {
	first := ""
	if len(keys) > 0 {
		first = keys[0]
	}
	n, path := r.names.Get(l.name, first), l.name
	for i, key := range keys {
		if n.Kind == tree.Invalid {
			r.inexact = true
			break
		}
		next := n.Get(key)
		if index, err := strconv.Atoi(key); n.Kind == tree.List && err == nil && index >= 0 && index < len(n.Items) {
			next = n.Items[index]
		}
		if next == nil {
			if i == 0 && r.Declared != nil && r.Declared(l.name) && len(l.fixedPath()) > 1 {
				refuse(l.keys[0].Range(), fmt.Sprintf("%s has no %.80q%s", l.name, key, cmp.Or(r.hint(key, n), "; declare it, if only as null")), "")
			}
			for _, passed := range keys[:i] {
				path += "." + passed
			}
			return nil, r.diagnose(l.keys[i].Range(), "missing value", r.whyMissing(n, path, key))
		}
		n = next
	}
	return n, nil
}

func (r *run) whyMissing(holder *tree.Node, path, key string) string {
	switch {
	case holder.Kind == tree.List:
		return fmt.Sprintf("%.80s has %d items, counted from 0, and no %.80q", path, len(holder.Items), key)
	case holder.Kind != tree.Map:
		return fmt.Sprintf("%.80s is %s, so it has no %.80q", path, holder.Kind, key)
	}
	return fmt.Sprintf("%.80s has no %.80q%s", path, key, cmp.Or(r.hint(key, holder), "; set it, or give a fallback with try"))
}

func (r *run) hint(key string, holder *tree.Node) string {
	if len(holder.Items) > 200 {
		return ""
	}
	r.spend(workOfNode * int64(len(holder.Items)))
	return r.Suggest(key, holder.Keys())
}
