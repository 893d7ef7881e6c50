package where

import (
	"errors"
	"slices"

	"kseg/internal/row"
)

// ErrTooLarge means that the parts of a row that the expression uses would fill memory as gojq's values.
var ErrTooLarge = errors.New("it reads over 1 MiB of headers, or an array or object of over a million parts; " +
	"name only the parts that it needs, or use --header or --grep")

// maxParts limits the elements and members, at any depth, of a value that is parsed whole for gojq.
const maxParts = 1_000_000

// tooLarge reports whether a part of the row that would be parsed whole has over maxParts.
func (in *inputs) tooLarge(pick *row.Selector, whole bool) bool {
	if whole = whole || in.readWhole[pick]; whole && pick != in.root {
		return len(pick.Text) > maxParts && countParts(pick.Text) > maxParts
	}
	return slices.ContainsFunc(pick.Members, func(member *row.Selector) bool { return in.tooLarge(member, whole) })
}

// countParts counts the elements and members in valid JSON, at any depth.
func countParts(text []byte) (parts int) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == ',' || c == '[' || c == '{'):
			parts++
		}
	}
	return parts
}
