package where

import (
	"encoding/json"
	"math"
	"math/big"
	"reflect"
	"slices"

	"github.com/itchyny/gojq"
)

// ErrTooMuchMemory means that the expression went past its limit on one row. It is an ErrTooLarge too.
var ErrTooMuchMemory error = memoryError{}

type memoryError struct{}

func (memoryError) Error() string {
	return "it builds more than 128 MiB of values, and 100 more bytes for each byte"
}
func (memoryError) Is(target error) bool { return target == ErrTooLarge }

// An expression may build baseMemory bytes, and memoryPerByte more for each byte that it reads. valueBytes is about
// what gojq needs for an element or a member, and frameBytes for a call or an empty object.
const baseMemory, memoryPerByte, valueBytes, frameBytes = 128 << 20, 100, 32, 256

// gojq has no limit on memory, so the expression is rewritten to pass what it builds through _built. These definitions
// check the budget first where one step could build any amount.
const meterDefinitions = `
	def _times(l; r): r as $r | l as $l | _repeats($l; $r) | $l * $r;
	def _timesAt(l; r): r as $r | l |= _times(.; $r);
	def _reaches(f): (try path(f) catch empty | _extends | empty), .;
	def _setpath($p; $v): setpath($p; $v); def setpath($p; $v): ($p | _extends | empty), _setpath($p; $v);
	def _explode: explode; def explode: _repeats(.; 16) | _explode;
	def _join($s): join($s); def join($s): _repeats($s; length? // 0) | _join($s);
	.`

// allocatingFunctions are the functions whose result can be larger than their input, or a copy of it.
var allocatingFunctions = []string{
	"add", "ascii_downcase", "ascii_upcase", "combinations", "explode", "flatten", "fromjson", "gsub", "implode", "join", "map", "map_values",
	"setpath", "split", "sub", "to_entries", "tojson", "tostring", "transpose", "walk", "with_entries",
}

// withMemoryLimit returns a copy of the expression that counts what it builds against the budget, and the functions that it needs.
func (b *budget) withMemoryLimit(expression *gojq.Query) (*gojq.Query, []gojq.CompilerOption) {
	// Both have been parsed before.
	body, _ := gojq.Parse(expression.String())
	outer, _ := gojq.Parse(meterDefinitions)
	addMetering(reflect.ValueOf(body))
	outer.Term = &gojq.Term{Type: gojq.TermTypeQuery, Query: body}
	return outer, []gojq.CompilerOption{
		gojq.WithFunction("_built", 0, 0, func(v jqValue, _ []jqValue) jqValue { return b.spend(v, float64(sizeOf(v, b.memoryLeft))) }),
		gojq.WithFunction("_called", 0, 0, func(v jqValue, _ []jqValue) jqValue { return b.spend(v, frameBytes) }),
		gojq.WithFunction("_repeats", 2, 2, func(v jqValue, operands []jqValue) jqValue {
			return b.spend(v, stringLength(operands[0])*positiveValue(operands[1])+stringLength(operands[1])*positiveValue(operands[0]))
		}),
		gojq.WithFunction("_extends", 0, 0, func(path jqValue, _ []jqValue) jqValue {
			steps, _ := path.([]jqValue)
			size := 0.0
			for _, step := range steps {
				size += valueBytes * positiveValue(step)
			}
			return b.spend(path, size)
		}),
	}
}

// spend returns v, or ends the run if size is more than is left. The expression cannot catch that.
func (b *budget) spend(v jqValue, size float64) jqValue {
	if size > float64(b.memoryLeft) {
		b.memoryLeft, b.stepsLeft = -1, 0
		return ErrTooMuchMemory
	}
	b.memoryLeft -= int(size)
	return v
}

// addMetering rewrites the syntax tree from the leaves up, so that what it builds is counted against the budget.
func addMetering(node reflect.Value) {
	switch node.Kind() {
	case reflect.Slice:
		for i := range node.Len() {
			addMetering(node.Index(i))
		}
	case reflect.Pointer:
		if node.IsNil() {
			return
		}
		for i := range node.Elem().NumField() {
			addMetering(node.Elem().Field(i))
		}
		switch node := node.Interface().(type) {
		case *gojq.Query:
			meterOperator(node)
		case *gojq.FuncDef:
			node.Body = pipeQuery(callQuery("_called"), node.Body)
		case *gojq.Term:
			meterTerm(node)
		}
	}
}

// meterOperator rewrites an operator that builds a value to count it. It turns a comparison into a call of compare.
func meterOperator(q *gojq.Query) {
	bare := &gojq.Query{Left: q.Left, Op: q.Op, Right: q.Right}
	switch q.Op {
	case gojq.OpAdd, gojq.OpDiv:
	case gojq.OpMul:
		bare = callQuery("_times", q.Left, q.Right)
	case gojq.OpUpdateMul:
		bare = callQuery("_timesAt", q.Left, q.Right)
	case gojq.OpAssign, gojq.OpModify, gojq.OpUpdateAdd, gojq.OpUpdateAlt:
		bare = pipeQuery(callQuery("_reaches", q.Left), bare)
	default:
		if name := comparisonNames[q.Op]; name != "" {
			q.Term, q.Left, q.Op, q.Right = callQuery(name, q.Left, q.Right).Term, nil, 0, nil
		}
		return
	}
	q.Left, q.Op, q.Right = bare, gojq.OpPipe, callQuery("_built")
}

// meterTerm rewrites a term that builds a value to count it.
func meterTerm(t *gojq.Term) {
	switch {
	case t.Type == gojq.TermTypeArray && t.Array.Query != nil:
		t.Array.Query = pipeQuery(t.Array.Query, callQuery("_built"))
	case t.Type == gojq.TermTypeObject, t.Type == gojq.TermTypeFormat, t.Type == gojq.TermTypeString && t.Str.Queries != nil,
		t.Type == gojq.TermTypeFunc && slices.Contains(allocatingFunctions, t.Func.Name):
		bare := *t
		bare.SuffixList = nil
		*t = gojq.Term{Type: gojq.TermTypeQuery, Query: pipeQuery(&gojq.Query{Term: &bare}, callQuery("_built")), SuffixList: t.SuffixList}
	}
}

func callQuery(name string, args ...*gojq.Query) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: name, Args: args}}}
}

func pipeQuery(left, right *gojq.Query) *gojq.Query {
	return &gojq.Query{Left: &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeQuery, Query: left}}, Op: gojq.OpPipe, Right: right}
}

// sizeOf counts a part each time that it occurs, as tojson would write it. It stops once the size is above limit.
func sizeOf(v jqValue, limit int) int {
	size := valueBytes
	switch v := v.(type) {
	case string:
		size += len(v)
	case *big.Int:
		size += v.BitLen() / 8
	case []jqValue:
		for i := 0; i < len(v) && size <= limit; i++ {
			size += sizeOf(v[i], limit-size)
		}
	case map[string]jqValue:
		size += frameBytes
		for key, member := range v {
			if size += len(key) + sizeOf(member, limit-size); size > limit {
				break
			}
		}
	}
	return size
}

func stringLength(v jqValue) float64 {
	text, _ := v.(string)
	return float64(len(text))
}

// positiveValue returns a positive number's value, and 0 for anything else.
func positiveValue(v jqValue) (count float64) {
	switch v := v.(type) {
	case int:
		count = float64(v)
	case float64:
		count = v
	case json.Number:
		count, _ = v.Float64()
	case *big.Int:
		count, _ = v.Float64()
	}
	if count > 0 {
		return min(count, math.MaxInt64)
	}
	return 0
}
