package expr

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// These are the functions that Terraform has and cty lacks, or has with another meaning.

func itemsOf(list cty.Value) ([]cty.Value, error) {
	if !isList(list) {
		return nil, fmt.Errorf("it takes a list, not %s", describe(list))
	}
	return list.AsValueSlice(), nil
}

func length(args []cty.Value) (cty.Value, error) {
	switch value := args[0]; {
	case value.Type() == cty.String:
		return stdlib.Strlen(value)
	case value.CanIterateElements():
		return cty.NumberIntVal(int64(value.LengthInt())), nil
	default:
		return cty.NilVal, fmt.Errorf("it takes text, a list or a map, not %s", describe(value))
	}
}

func sum(args []cty.Value) (cty.Value, error) {
	items, err := itemsOf(args[0])
	if err == nil && len(items) == 0 {
		err = errors.New("the list is empty")
	}
	total := cty.Zero
	for _, item := range items {
		number, err := convert.Convert(item, cty.Number)
		if err != nil || number.IsNull() {
			return cty.NilVal, errors.New("it takes a list of numbers")
		}
		total = total.Add(number)
	}
	return total, err
}

func isTrue(value cty.Value) bool { return !value.IsNull() && value.True() }

func allTrue(args []cty.Value) (cty.Value, error) {
	return cty.BoolVal(!slices.ContainsFunc(args[0].AsValueSlice(), func(item cty.Value) bool { return !isTrue(item) })), nil
}

func anyTrue(args []cty.Value) (cty.Value, error) {
	return cty.BoolVal(slices.ContainsFunc(args[0].AsValueSlice(), isTrue)), nil
}

// coalesce passes over empty text as well as null.
func coalesce(args []cty.Value) (cty.Value, error) {
	given := slices.DeleteFunc(slices.Clone(args), cty.Value.IsNull)
	first := slices.IndexFunc(given, func(value cty.Value) bool { return !value.RawEquals(cty.StringVal("")) })
	if first < 0 {
		return cty.NilVal, errors.New("all its arguments are null or empty")
	}
	return stdlib.Coalesce(slices.Concat(given[first:], given[:first])...) // all of them decide the type
}

func index(args []cty.Value) (cty.Value, error) {
	items, err := itemsOf(args[0])
	found := slices.IndexFunc(items, func(item cty.Value) bool { return item.Equals(args[1]).True() })
	if err == nil && found < 0 {
		err = errors.New("the list has no such item")
	}
	return cty.NumberIntVal(int64(found)), err
}

// lookUp may have no default, or null.
func lookUp(args []cty.Value) (cty.Value, error) {
	if describe(args[0]) != "a map" || len(args) > 3 {
		return cty.NilVal, errors.New("it takes a map, a key and perhaps a default")
	}
	if value, found := args[0].AsValueMap()[args[1].AsString()]; found {
		return value, nil
	}
	if len(args) < 3 {
		return cty.NilVal, fmt.Errorf("the map has no %.80q", args[1].AsString())
	}
	return args[2], nil
}

func one(args []cty.Value) (cty.Value, error) {
	items, err := itemsOf(args[0])
	if len(items) > 1 {
		err = errors.New("the list has more than one item")
	}
	return append(items, cty.NullVal(anything))[0], err
}

func matchKeys(args []cty.Value) (cty.Value, error) {
	values := args[0].AsValueSlice()
	common, _ := convert.UnifyUnsafe([]cty.Type{args[1].Type(), args[2].Type()})
	if len(values) != args[1].LengthInt() || common == cty.NilType {
		return cty.NilVal, errors.New("it takes values, a key for each, and keys of that type to look for")
	}
	keys, keysErr := convert.Convert(args[1], common)
	sought, soughtErr := convert.Convert(args[2], common)
	if err := errors.Join(keysErr, soughtErr); err != nil {
		return cty.NilVal, err
	}
	var matched []cty.Value
	for i, key := range keys.AsValueSlice() {
		if slices.ContainsFunc(sought.AsValueSlice(), key.RawEquals) {
			matched = append(matched, values[i])
		}
	}
	return cty.TupleVal(matched), nil
}

func transpose(args []cty.Value) (cty.Value, error) {
	holders := map[string][]cty.Value{}
	for key, list := range args[0].Elements() {
		if list.IsNull() || slices.ContainsFunc(list.AsValueSlice(), cty.Value.IsNull) {
			return cty.NilVal, errors.New("it cannot work with null")
		}
		for _, item := range list.Elements() {
			holders[item.AsString()] = append(holders[item.AsString()], key)
		}
	}
	transposed := map[string]cty.Value{}
	for item, keys := range holders {
		transposed[item] = cty.ListVal(keys)
	}
	return cty.ObjectVal(transposed), nil
}

// callShallow answers the usual calls that look only at the top of a value, which may be a whole fleet. cty would walk all of it.
func (r *run) callShallow(name string, args []cty.Value) (cty.Value, bool) {
	if len(args) == 0 || !args[0].IsKnown() || args[0].IsNull() || !args[0].CanIterateElements() || args[0].Type().IsSetType() {
		return cty.NilVal, false
	}
	switch holder := args[0]; {
	case name == "length" && len(args) == 1:
		return cty.NumberIntVal(int64(holder.LengthInt())), true
	case !holder.Type().IsObjectType():
	case name == "keys" && len(args) == 1:
		r.spend(workOfNode * int64(holder.LengthInt()))
		var keys []cty.Value
		for key := range holder.Elements() {
			keys = append(keys, key)
		}
		return cty.TupleVal(keys), true
	case name == "lookup" && (len(args) == 2 || len(args) == 3):
		if key, isScalar := textOf(args[1]); isScalar && holder.Type().HasAttribute(key) {
			return holder.GetAttr(key), true
		} else if isScalar && len(args) == 3 {
			return args[2], true
		}
	}
	return cty.NilVal, false
}
