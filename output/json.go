package output

import (
	"strconv"
	"strings"

	"kseg/internal/logdir"
)

// object is a JSON row being appended to a buffer. Rows are built by hand
// because encoding/json would cost reflection and allocation for each record.
type object []byte

func newObject(dst []byte, kind string) object {
	return append(append(append(dst, `{"type":"`...), kind...), '"')
}

func (o object) end() []byte { return append(o, '}', '\n') }

func (o object) key(name string) object {
	return append(append(append(o, ',', '"'), name...), '"', ':')
}

func (o object) null(name string) object { return append(o.key(name), "null"...) }

func (o object) int(name string, value int64) object { return appendInt(o.key(name), value) }

func (o object) bool(name string, value bool) object { return strconv.AppendBool(o.key(name), value) }

// known writes a number, or null for a negative one.
func (o object) known(name string, value int64) object {
	if value < 0 {
		return o.null(name)
	}
	return o.int(name, value)
}

// word writes a string that needs no escaping.
func (o object) word(name, value string) object {
	return append(append(append(o.key(name), '"'), value...), '"')
}

// text writes a string, or null for an empty one.
func (o object) text(name, value string) object {
	if value == "" {
		return o.null(name)
	}
	quoted, _ := appendQuoted(o.key(name), []byte(strings.ToValidUTF8(value, "\uFFFD")))
	return quoted
}

// nested writes an object whose fields were appended to an empty one.
func (o object) nested(name string, fields object) object {
	return append(append(append(o.key(name), '{'), fields[min(1, len(fields)):]...), '}')
}

func (o object) partition(p *logdir.Partition) object {
	return o.text("topic", p.Topic).known("partition", int64(p.Number))
}

func appendInt(dst []byte, value int64) []byte { return strconv.AppendInt(dst, value, 10) }
