package expr

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/invctl/invctl/spec/internal/tree"
)

// chargeCall charges, before it runs, for what a function does beyond reading its arguments once. It may convert those.
func (r *run) chargeCall(call *hclsyntax.FunctionCallExpr, args []cty.Value, sizes []size) {
	var all size
	params, rest := functions()[call.Name].Params(), functions()[call.Name].VarParam()
	for i, arg := range args {
		all.values, all.bytes = all.values+sizes[i].values, all.bytes+sizes[i].bytes
		wanted := cty.DynamicPseudoType
		if i < len(params) {
			wanted = params[i].Type
		} else if rest != nil {
			wanted = rest.Type
		}
		if wanted == cty.Number {
			checkAsNumber(arg, call.NameRange)
		} else if list, ok := asListOfText(arg); ok && wanted.Equals(list.Type()) {
			args[i] = list
		} else if wanted.IsCollectionType() {
			r.spend(workOfPair * sizes[i].values * sizes[i].values)
		}
	}
	r.spend(workOfCall + 2*workOfNode*all.values)
	if cost := costs[call.Name]; cost != nil {
		cost(r, arguments{args, sizes, all, call.NameRange})
	}
}

func asListOfText(value cty.Value) (cty.Value, bool) {
	if !value.Type().IsTupleType() || value.IsNull() || value.LengthInt() == 0 ||
		slices.ContainsFunc(value.Type().TupleElementTypes(), func(t cty.Type) bool { return t != cty.String }) {
		return cty.NilVal, false
	}
	return cty.ListVal(value.AsValueSlice()), true
}

// arguments are those of a call, before anybody has checked their number and types.
type arguments struct {
	values []cty.Value
	sizes  []size
	all    size
	at     hcl.Range
}

func (a arguments) text(i int) (text string) {
	if i < len(a.values) {
		text, _ = textOf(a.values[i])
	}
	return text
}

func (a arguments) length(i int) int64 { return int64(len(a.text(i))) }

func perByte(work int64) func(*run, arguments) {
	return func(r *run, a arguments) { r.spend(work * a.all.bytes) }
}

func perPair(work int64) func(*run, arguments) {
	return func(r *run, a arguments) { r.spend(work * a.all.values * a.all.values) }
}

// costs has the functions that are slow, or whose result can be much larger than their arguments.
var costs = map[string]func(*run, arguments){
	"length": perByte(60), "substr": perByte(120), "strrev": perByte(200), "title": perByte(20), "urlencode": perByte(20), "formatdate": perByte(200),
	"csvdecode": perByte(1000), "jsondecode": costOfJSON, "jsonencode": perByte(20), "yamlencode": perByte(200), "yamldecode": costOfYAML,
	"base64gzip": func(r *run, a arguments) { r.spend(100*workOfCall + 100*a.all.bytes) },
	"split":      func(r *run, a arguments) { r.spend(workOfNode * int64(strings.Count(a.text(1), a.text(0)))) },
	"join":       func(r *run, a arguments) { r.spendBytes(a.length(0) * a.all.values) },
	"trim":       func(r *run, a arguments) { r.spend(a.length(0) * a.length(1)) },
	"indent":     costOfIndent, "replace": costOfReplace, "format": costOfFormat, "formatlist": costOfFormatList,
	"regex":    func(r *run, a arguments) { r.chargeRegexp(a.text(0), a.length(1)) },
	"regexall": func(r *run, a arguments) { r.chargeRegexp(a.text(0), a.length(1)); r.spend(workOfNode * a.length(1)) },
	"tonumber": costOfNumbers, "sum": costOfNumbers, "parseint": costOfNumbers,
	"distinct": perPair(workOfCall), "matchkeys": perPair(workOfNode), "setproduct": costOfProduct,
	"tolist": perPair(workOfPair), "toset": perPair(workOfPair), "tomap": perPair(workOfPair), "coalesce": perPair(workOfPair),
}

func costOfNumbers(_ *run, a arguments) {
	for _, value := range a.values {
		if checkAsNumber(value, a.at); isList(value) {
			for _, item := range value.Elements() {
				checkAsNumber(item, a.at)
			}
		}
	}
}

func costOfIndent(r *run, a arguments) {
	spaces, _ := strconv.ParseFloat(a.text(0), 64)
	r.spendBytes(int64(min(max(spaces, 0), maxWork)) * int64(1+strings.Count(a.text(1), "\n")))
}

func costOfReplace(r *run, a arguments) {
	matches := int64(strings.Count(a.text(0), a.text(1)))
	if pattern, ok := asRegexp(a.text(1)); ok {
		r.chargeRegexp(pattern, a.length(0))
		r.spendBytes(a.length(0) * int64(strings.Count(a.text(2), "$")))
		if compiled, err := regexp.Compile(pattern); err == nil {
			matches = 0
			compiled.ReplaceAllStringFunc(a.text(0), func(string) string { matches++; return "" })
		}
	}
	r.spendBytes(matches * a.length(2))
}

func (r *run) chargeRegexp(pattern string, bytes int64) {
	r.spend(workOfCall * int64(1+len(pattern)))
	if parsed, err := syntax.Parse(pattern, syntax.Perl); err == nil {
		if program, err := syntax.Compile(parsed.Simplify()); err == nil {
			r.spend(int64(len(program.Inst)) * (workOfCall/2 + 40*bytes))
		}
	}
}

// formatVerb matches one verb of format, with its width, its precision and its letter.
var formatVerb = regexp.MustCompile(`%[-+# 0]*(\d*)\.?(\d*)(?:\[\d+\])?(.?)`)

func costOfFormat(r *run, a arguments) { r.chargeFormat(a, 1) }

func costOfFormatList(r *run, a arguments) {
	r.chargeFormat(a, max(1, slices.MaxFunc(append(a.sizes, size{}), func(a, b size) int { return int(a.values - b.values) }).values))
}

func (r *run) chargeFormat(a arguments, times int64) {
	r.spend(times * workToParse * a.length(0))
	var scalars, lists int64 // a scalar is written each time, and each item of a list once
	for i := 1; i < len(a.values); i++ {
		if times > 1 && isList(a.values[i]) {
			lists += a.sizes[i].bytes + maxBits*a.sizes[i].values
		} else {
			scalars += a.sizes[i].bytes + maxBits*a.sizes[i].values
		}
	}
	for _, verb := range formatVerb.FindAllStringSubmatch(a.text(0), -1) {
		width, _ := strconv.ParseInt(verb[1], 10, 32) // at most the largest
		precision, _ := strconv.ParseInt(verb[2], 10, 32)
		r.spendBytes(times * (width + precision))
		if r.spend(times * workOfCall); strings.Contains(verb[0], "[") { // it may repeat an argument
			r.spendBytes(times*scalars + lists)
		}
		if strings.Contains("bdoxXeEfgG", verb[3]) {
			for _, value := range a.values[1:] {
				checkShortNumbers(value, a.at)
			}
		}
	}
	r.spendBytes(times*scalars + lists)
}

// checkShortNumbers is checkAsNumber where long text has another use too.
func checkShortNumbers(value cty.Value, at hcl.Range) {
	items := []cty.Value{value}
	if isList(value) {
		items = value.AsValueSlice()
	}
	for _, item := range items {
		if text, _ := textOf(item); hugeNumber.MatchString(text) {
			checkAsNumber(item, at)
		}
	}
}

// hugeNumber is narrow enough to pass most short hashes, such as 12e4567.
var hugeNumber = regexp.MustCompile(`^[-+]?[\d.]+[eEpP][-+]?\d{6,}$`)

func costOfProduct(r *run, a arguments) {
	product := int64(1)
	for _, value := range a.values {
		if isList(value) {
			product = min(product*int64(value.LengthInt()), maxWork)
		}
	}
	r.spend(workOfPair*a.all.values*a.all.values + product*workOfCall*int64(len(a.values)))
}

// costOfJSON allows for cty, which reads the text again at each level.
func costOfJSON(r *run, a arguments) {
	var depth, deepest int64
	for _, sign := range []byte(a.text(0)) {
		switch sign {
		case '[', '{':
			depth++
			deepest = max(deepest, depth)
		case ']', '}':
			depth--
		}
	}
	r.spend(a.all.bytes * workToParse * (3 + deepest))
}

// costOfYAML goes by what aliases would make of the text.
func costOfYAML(r *run, a arguments) {
	r.spend(a.all.bytes * workOfCall / 2)
	if text := a.text(0); strings.Contains(text, "*") {
		r.spend(tree.Chunk{Text: []byte(text)}.Parse(func(tree.Position, string) {}).Weight * 30)
	}
}
