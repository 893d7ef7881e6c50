package protobuf

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"kseg/internal/value/emit"
)

// wellKnownName returns the name of a well-known type that has a JSON form of its own, or else "".
func wellKnownName(d protoreflect.MessageDescriptor) protoreflect.Name {
	names := []protoreflect.Name{
		"Any", "Timestamp", "Duration", "FieldMask", "Struct", "ListValue", "Value",
		"BoolValue", "BytesValue", "DoubleValue", "FloatValue", "Int32Value", "Int64Value", "StringValue", "UInt32Value", "UInt64Value",
	}
	if d.FullName().Parent() != "google.protobuf" || !slices.Contains(names, d.Name()) || !sameFields(d, builtinDescriptor(d.FullName())) {
		return ""
	}
	return d.Name()
}

// sameFields guards against a schema that gives a well-known name to something else.
func sameFields(given, known protoreflect.MessageDescriptor) bool {
	if known == nil || given.Fields().Len() != known.Fields().Len() || given.ExtensionRanges().Len() > 0 {
		return false
	}
	for i := range known.Fields().Len() {
		want := known.Fields().Get(i)
		got := given.Fields().ByNumber(want.Number())
		if got == nil || got.Kind() != want.Kind() || got.IsList() != want.IsList() || got.IsMap() != want.IsMap() {
			return false
		}
	}
	return true
}

// writeWellKnown writes a message that has a form of its own. A value that the form cannot
// show, such as a time after the year 9999, is left to be written as an ordinary message.
func (d *Decoder) writeWellKnown(m *Message, runs []fieldRun, depth int) (written bool, err error) {
	switch m.wellKnownName {
	case "":
		return false, nil
	case "Any":
		return d.writeAny(lastValue(runsOfField(runs, 1)).data, lastValue(runsOfField(runs, 2)).data, depth)
	case "Timestamp":
		return d.writeTimestamp(secondsAndNanos(runs)), nil
	case "Duration":
		return d.writeDuration(secondsAndNanos(runs)), nil
	case "FieldMask":
		return d.writeFieldMask(runs)
	case "Struct":
		return true, d.writeMap(m.field(1).message, runs, depth)
	case "ListValue":
		return true, d.writeList(m.field(1), runs, depth)
	case "Value":
		if len(runs) == 0 {
			d.out.Raw("null")
			return true, nil
		}
		own, _ := cutFirstField(runs)
		return true, d.writeSingularField(own[0].field, own, depth)
	}
	// The other types wrap one scalar.
	return true, d.writeSingularField(m.field(1), runs, depth)
}

func secondsAndNanos(runs []fieldRun) (seconds, nanos int64) {
	return int64(lastValue(runsOfField(runs, 1)).bits), int64(int32(lastValue(runsOfField(runs, 2)).bits))
}

// writeTimestamp writes nothing and reports false for a time that is out of range.
func (d *Decoder) writeTimestamp(seconds, nanos int64) bool {
	if !emit.FitsRFC3339(seconds) || nanos < 0 || nanos >= 1e9 {
		return false
	}
	d.out.Byte('"')
	d.out.DateTime(seconds)
	d.writeNanos(nanos)
	d.out.Raw(`Z"`)
	return true
}

// writeDuration writes nothing and reports false for a duration that is out of range.
func (d *Decoder) writeDuration(seconds, nanos int64) bool {
	const tenThousandYears = 315_576_000_000
	sign := ""
	if seconds < 0 || nanos < 0 {
		sign, seconds, nanos = "-", -seconds, -nanos
	}
	if seconds < 0 || seconds > tenThousandYears || nanos < 0 || nanos >= 1e9 {
		return false
	}
	d.out.Byte('"')
	d.out.Raw(sign)
	d.out.Int(seconds)
	d.writeNanos(nanos)
	d.out.Raw(`s"`)
	return true
}

// writeNanos writes 0, 3, 6 or 9 digits.
func (d *Decoder) writeNanos(n int64) {
	if n == 0 {
		return
	}
	digits := 9
	for n%1000 == 0 {
		n, digits = n/1000, digits-3
	}
	d.out.Fraction(n, digits)
}

// writeFieldMask writes the paths in camel case, unless that would lose information.
func (d *Decoder) writeFieldMask(runs []fieldRun) (written bool, err error) {
	var text []byte
	for e := range valuesIn(runs) {
		for i := 0; i < len(e.data); i++ {
			c := e.data[i]
			if c == '_' && i+1 < len(e.data) && 'a' <= e.data[i+1] && e.data[i+1] <= 'z' {
				i++
				c = e.data[i] - 'a' + 'A'
			} else if c == '_' || c == ',' || 'A' <= c && c <= 'Z' {
				return false, nil
			}
			text = append(text, c)
		}
		text = append(text, ',')
	}
	return true, d.out.String(text[:max(len(text)-1, 0)])
}

// writeAny writes an Any. If its type is not known, its bytes stay in base64.
func (d *Decoder) writeAny(url, data []byte, depth int) (written bool, err error) {
	if len(url) == 0 {
		return false, nil
	}
	d.out.Raw(`{"@type":`)
	if err := d.out.String(url); err != nil {
		return true, err
	}
	d.out.Byte(',')
	m := d.schema.resolveTypeURL(string(url))
	if m != nil && m.wellKnownName == "" {
		runs, err := d.pushRuns(m, messageBytes{body: data})
		if err == nil {
			err = d.writeMembers(runs, depth)
			d.popRuns(runs)
		}
		return true, err
	}
	if d.out.Raw(`"value":`); m == nil {
		err = d.out.Base64(data)
	} else {
		err = d.writeMessage(m, messageBytes{body: data}, depth+1)
	}
	d.out.Byte('}')
	return true, err
}

func (s *Schema) resolveTypeURL(url string) *Message {
	name := url[strings.LastIndexByte(url, '/')+1:]
	m := s.MessageByName(name)
	if m == nil {
		m = builtinMessage(name)
	}
	if m == nil && s.findMessage != nil {
		m = s.findMessage(name)
	}
	return m
}
