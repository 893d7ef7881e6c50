package where

import (
	"regexp"
	"strings"

	"github.com/itchyny/gojq"

	"kseg/internal/match"
)

// RequiredIn gives a pattern that the JSON text of a field matches in every row of which the expression
// is true, or nil. An expression has one if it needs a part of the field to equal a string.
func (e *Expression) RequiredIn(field string) *match.Pattern {
	in := newInputs(e.query)
	required := in.requiredRegexp(e.query, field)
	if required == "" {
		return nil
	}
	// It fails only for a string that is not UTF-8, or is huge.
	pattern, _ := match.Compile(required)
	return pattern
}

// requiredRegexp gives a regular expression that the field's JSON matches whenever q is true, or "" for none.
func (in *inputs) requiredRegexp(q *gojq.Query, field string) string {
	if t := onlyTerm(q); t != nil && t.Type == gojq.TermTypeQuery {
		return in.requiredRegexp(t.Query, field)
	}
	if q.Term != nil || len(q.FuncDefs)+len(q.Imports) > 0 {
		return ""
	}
	switch q.Op {
	case gojq.OpAnd:
		left, right := in.requiredRegexp(q.Left, field), in.requiredRegexp(q.Right, field)
		// The longer string is likely the rarer.
		if len(right) > len(left) {
			return right
		}
		return left
	case gojq.OpOr:
		if left, right := in.requiredRegexp(q.Left, field), in.requiredRegexp(q.Right, field); left != "" && right != "" {
			return left + "|" + right
		}
	case gojq.OpEq:
		// The field as a whole may be shown as base64, which its bytes do not hold.
		if path, t := in.pathOf(q.Left), onlyTerm(q.Right); len(path) > 1 && path[0].Name == field && t != nil {
			constant, _ := constantOf(t)
			// A number in quotes also equals that number, however it is written.
			if text, _ := constant.(string); text != "" && !isJSONNumber(text) {
				return spellingsOf(text)
			}
		}
	}
	return ""
}

// spellingsOf returns a regular expression for the string as it is, or any escape by which JSON could write it
// otherwise.
func spellingsOf(text string) string {
	if strings.ContainsAny(text, "\"\\/\b\f\n\r\t") {
		return regexp.QuoteMeta(text) + `|\\.`
	}
	return regexp.QuoteMeta(text) + `|\\u`
}
