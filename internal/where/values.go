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

// buildInput returns the last row as gojq's value, with only the parts that the expression reads.
func (in *inputs) buildInput() jqValue {
	input, all := in.emptyObject(in.root), in.readWhole[in.root]
	for i, pick := range in.root.Members {
		switch cell := &in.fields[i].cell; {
		case pick.Text != nil && all:
			input[pick.Name] = parseJSON(pick.Text)
		case pick.Text != nil:
			input[pick.Name] = in.selectedValue(pick)
		case cell.Encode != nil:
			input[pick.Name] = string(cell.Encode(nil, cell.Bytes))
		case cell.Bytes != nil:
			input[pick.Name] = string(cell.Bytes)
		}
	}
	return input
}

// emptyObject clears and returns the map that is reused for pick.
func (in *inputs) emptyObject(pick *row.Selector) map[string]jqValue {
	object := in.objects[pick]
	if object == nil {
		object = map[string]jqValue{}
		in.objects[pick] = object
	}
	clear(object)
	return object
}

// selectedValue parses what pick has found, without the members that the expression does not read.
func (in *inputs) selectedValue(pick *row.Selector) jqValue {
	switch kind := pick.Text[0]; {
	case kind != '{' && kind != '[' || in.readWhole[pick]:
		return parseJSON(pick.Text)
	case kind == '[':
		array := []jqValue{}
		for _, element := range pick.Members {
			if element.Text != nil {
				array = append(array, make([]jqValue, max(0, element.Index+1-len(array)))...)
				array[element.Index] = in.selectedValue(element)
			}
		}
		return array
	}
	object := in.emptyObject(pick)
	for _, member := range pick.Members {
		if member.Text != nil {
			object[member.Name] = in.selectedValue(member)
		}
	}
	return object
}

// parseJSON takes valid JSON. Numbers keep every digit.
func parseJSON(text []byte) jqValue {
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
	// Parts scans each level again, so deep levels go to encoding/json, which does not.
	const shallow = 8
	part := func(text []byte) jqValue {
		if text[0] == '{' || text[0] == '[' {
			return parseNested(text, depth+1)
		}
		return parseJSON(text)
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
