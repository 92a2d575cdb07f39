package expr

import (
	"errors"
	"math/big"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/invctl/invctl/spec/internal/tree"
)

// The limits, which docs/file-format.md states.
const (
	// MaxText is the size of the largest text that can be compiled.
	MaxText   = 1 << 20
	maxTokens = 20_000 // the parser takes stack for each
	// Work is counted, and not timed, so that the same files always get the same answer. Its unit is roughly a nanosecond.
	maxWork     = 3_000_000_000
	maxRunBytes = 128 << 20
	maxBits     = 200 // of a number's exponent. Writing out a much larger one would take for ever
)

// What each step is charged.
const (
	workOfNode  = 400
	workOfCall  = 4000
	workPerByte = 2
	workToParse = 200 // for each byte
	workOfPair  = 10  // cty compares each two elements to find the type of a list
)

// ErrTooCostly says that the expressions of all the input together have passed the limit.
var ErrTooCostly = errors.New("the expressions and templates take more work than the limit allows; look for loops within loops, a text that is built from itself many times, or work in each copy that the Inventory's let could do once")

func (e *Evaluator) spend(work int64) {
	if e.work += min(work, maxWork+1); e.work > maxWork {
		panic(abort{ErrTooCostly})
	}
}

func (r *run) spendBytes(bytes int64) {
	r.spend(workPerByte * min(bytes, maxWork))
	if r.bytes += bytes; r.bytes > maxRunBytes {
		r.spend(maxWork + 1)
	}
}

func (r *run) diagnose(at hcl.Range, summary, detail string) hcl.Diagnostics {
	r.spend(workOfCall)
	_, diags := failure(at, summary, detail)
	return diags
}

// count charges for a value as it is handed on, but not for what lies within it.
func (r *run) count(value cty.Value, at hcl.Range) {
	switch {
	case !value.IsKnown() || value.IsNull():
	case value.Type() == cty.String:
		r.spendBytes(int64(len(value.AsString())))
	case value.Type() == cty.Number:
		number := value.AsBigFloat()
		if checkNumber(number, at); !number.IsInt() || number.MantExp(nil) > 63 {
			r.spend(10 * workOfCall) // cty writes such numbers out, even to compare them
		}
	case value.Type().IsSetType(): // it is sorted each time that it is read
		r.spend(3 * workOfCall * int64(value.LengthInt()))
	}
}

func checkNumber(number *big.Float, at hcl.Range) {
	if bits := number.MantExp(nil); number.IsInf() || max(bits, -bits) > maxBits {
		refuse(at, "this number is too large or too small, or comes from a division by zero", "")
	}
}

// checkAsNumber checks a text that may be converted to a number.
func checkAsNumber(value cty.Value, at hcl.Range) {
	if value.IsKnown() && !value.IsNull() && value.Type() == cty.String {
		if len(value.AsString()) > 10*maxBits {
			refuse(at, "this text is too long to be a number", "")
		}
		if number, err := cty.ParseNumberVal(value.AsString()); err == nil {
			checkNumber(number.AsBigFloat(), at)
		}
	}
}

// size is how much a value holds, with each shared part counted as often as it occurs.
type size struct {
	values, bytes int64
	unknown       bool
}

// weigh charges for all of a value.
func (r *run) weigh(value cty.Value, at hcl.Range) (total size) {
	var add func(value cty.Value, depth int)
	add = func(value cty.Value, depth int) {
		r.spend(workOfNode * int64(1+depth))
		r.count(value, at)
		switch total.values++; {
		case !value.IsKnown():
			total.unknown = true
		case value.IsNull():
		case value.Type() == cty.String:
			total.bytes += int64(len(value.AsString()))
		case depth > tree.MaxDepth:
			refuse(at, "values are nested too deep", "")
		case value.CanIterateElements():
			for key, item := range value.Elements() {
				if !isList(value) {
					add(key, depth)
				}
				add(item, depth+1)
			}
		}
	}
	add(value, 0)
	return total
}
