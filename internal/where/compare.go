package where

import (
	"encoding/json"
	"slices"

	"github.com/itchyny/gojq"

	"kseg/internal/row"
)

// comparisonNames names the function that takes the place of each operator.
var comparisonNames = map[gojq.Operator]string{
	gojq.OpEq: "_eq", gojq.OpNe: "_ne", gojq.OpLt: "_lt", gojq.OpLe: "_le", gojq.OpGt: "_gt", gojq.OpGe: "_ge",
}

// comparisonFunctions defines those functions for gojq.
func comparisonFunctions() (functions []gojq.CompilerOption) {
	for operator, name := range comparisonNames {
		wanted := comparisonResults(operator)
		functions = append(functions, gojq.WithFunction(name, 2, 2, func(_ jqValue, operands []jqValue) jqValue {
			return slices.Contains(wanted, compare(operator, operands[0], operands[1]))
		}))
	}
	return functions
}

// compare is gojq.Compare, but takes a number in quotes as that number. Decimals and Protobuf's 64-bit integers are
// text, which jq puts above every number. Two texts are still equal only if they are the same.
func compare(operator gojq.Operator, a, b jqValue) int {
	_, aIsText := a.(string)
	_, bIsText := b.(string)
	if aIsText == bIsText && (!aIsText || operator == gojq.OpEq || operator == gojq.OpNe) {
		return gojq.Compare(a, b)
	}
	if x, y := asNumber(a), asNumber(b); x != nil && y != nil {
		return gojq.Compare(x, y)
	}
	return gojq.Compare(a, b)
}

// asNumber returns nil unless v is a number, with or without quotes.
func asNumber(v jqValue) jqValue {
	if text, isText := v.(string); isText && isJSONNumber(text) {
		return json.Number(text)
	} else if gojq.TypeOf(v) == "number" {
		return v
	}
	return nil
}

func isJSONNumber(text string) bool {
	isDigit := func(c byte) bool { return '0' <= c && c <= '9' }
	return text != "" && (text[0] == '-' || isDigit(text[0])) && isDigit(text[len(text)-1]) && new(row.Selector).Scan([]byte(text))
}
