package finding

import (
	"maps"
	"slices"
)

// Code is a finding's stable name. Each is made by define, and has a section in docs/findings.md.
type Code string

type entry struct {
	usual      Ruling
	exceptions []exception
}

type exception struct {
	circumstance Condition
	ruling       Ruling
}

var catalogue = map[Code]entry{}

// define adds a code, with its usual ruling and those for the circumstances that change it.
func define(code Code, usual Ruling, exceptions ...exception) Code {
	catalogue[code] = entry{usual, exceptions}
	return code
}

func with(circumstance Condition, ruling Ruling) exception {
	return exception{circumstance, ruling}
}

// Codes lists the whole catalogue, in alphabetical order.
func Codes() []Code { return slices.Sorted(maps.Keys(catalogue)) }
