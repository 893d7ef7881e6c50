package where

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/itchyny/gojq"

	"kseg/internal/row"
)

// jqValue is one of the types that gojq works on.
type jqValue = any

// input is the row that was read last, less what the expression cannot see.
func (u *uses) input() jqValue {
	input, all := u.emptyObject(u.root), u.whole[u.root]
	for i, pick := range u.root.Members {
		switch cell := &u.fields[i].cell; {
		case pick.Text != nil && all:
			input[pick.Name] = parse(pick.Text)
		case pick.Text != nil:
			input[pick.Name] = u.picked(pick)
		case cell.Encode != nil:
			input[pick.Name] = string(cell.Encode(nil, cell.Bytes))
		case cell.Bytes != nil:
			input[pick.Name] = string(cell.Bytes)
		}
	}
	return input
}

func (u *uses) emptyObject(pick *row.Pick) map[string]jqValue {
	object := u.objects[pick]
	if object == nil {
		object = map[string]jqValue{}
		u.objects[pick] = object
	}
	clear(object)
	return object
}

func (u *uses) picked(pick *row.Pick) jqValue {
	switch kind := pick.Text[0]; {
	case kind != '{' && kind != '[' || u.whole[pick]:
		return parse(pick.Text)
	case kind == '[':
		array := []jqValue{}
		for _, element := range pick.Members {
			if element.Text != nil {
				array = append(array, make([]jqValue, max(0, element.Index+1-len(array)))...)
				array[element.Index] = u.picked(element)
			}
		}
		return array
	}
	object := u.emptyObject(pick)
	for _, member := range pick.Members {
		if member.Text != nil {
			object[member.Name] = u.picked(member)
		}
	}
	return object
}

// parse takes valid JSON. Numbers keep every digit.
func parse(text []byte) jqValue {
	switch text[0] {
	case '"':
		return string(row.Unquote(text))
	case '{', '[':
		return parseNested(text, 0)
	case 'n':
		return nil
	case 't', 'f':
		return text[0] == 't'
	}
	return json.Number(text)
}

func parseNested(text []byte, depth int) (value jqValue) {
	// Parts reads each level again, so what lies deep is left to a parser that does not.
	const shallow = 8
	part := func(text []byte) jqValue {
		if text[0] == '{' || text[0] == '[' {
			return parseNested(text, depth+1)
		}
		return parse(text)
	}
	switch {
	case depth > shallow:
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // It is valid.
		return value
	case text[0] == '[':
		array := []jqValue{}
		for _, element := range row.Parts(text) {
			array = append(array, part(element))
		}
		return array
	}
	object := map[string]jqValue{}
	for name, member := range row.Parts(text) {
		object[string(name)] = part(member)
	}
	return object
}

// constantOf gives a term's value, before its suffixes, if that is a plain literal.
func constantOf(t *gojq.Term) (jqValue, bool) {
	switch t.Type {
	case gojq.TermTypeNull:
		return nil, true
	case gojq.TermTypeTrue, gojq.TermTypeFalse:
		return t.Type == gojq.TermTypeTrue, true
	case gojq.TermTypeString:
		if t.Str.Queries == nil {
			return t.Str.Str, true
		}
	case gojq.TermTypeNumber:
		if whole, err := strconv.Atoi(t.Number); err == nil {
			return whole, true
		}
		return json.Number(t.Number), true
	}
	return nil, false
}
