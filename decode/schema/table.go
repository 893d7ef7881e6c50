package schema

import (
	_ "embed"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
)

//go:embed layouts.txt
var layoutsText string

// builtInTable parses the table on first use, so that commands that do not need it start sooner.
var builtInTable = sync.OnceValue(func() *table {
	parsed, err := parseTable(layoutsText)
	if err != nil {
		panic("layouts.txt: " + err.Error())
	}
	return parsed
})

// KafkaRelease is the newest release of Kafka whose records the table holds.
func KafkaRelease() string {
	_, rest, _ := strings.Cut(layoutsText, "\nrelease ")
	release, _, _ := strings.Cut(rest, "\n")
	return release
}

// versionRange is a range of versions, with both ends included.
type versionRange struct{ first, last int64 }

var noVersions = versionRange{0, -1}

func (v versionRange) has(version int16) bool {
	return v.first <= int64(version) && int64(version) <= v.last
}

// controlSection is the heading of the control records in layouts.txt.
const controlSection = "control"

// layout is the definition of one type of key or value, like Kafka's MessageSpec.
type layout struct {
	layoutKey
	name                       string
	versions, flexibleVersions versionRange
	summaryTemplate            string
	fields                     []*field
}

// field is the definition of one field, like Kafka's FieldSpec.
type field struct {
	name string
	kind Kind
	// size is the number of bytes of a Bool, an Int or a Float.
	size                                       int
	unsigned, array                            bool
	versions, nullableVersions, taggedVersions versionRange
	tag                                        uint64
	defaultNull                                bool
	defaultInt                                 int64
	// valueNames are what to call the values 0, 1, ... of an Int that stands for a state.
	valueNames []string
	// holds names the layout inside a bytes field, if the record's field
	// whenField has the value whenValue.
	holds, whenField, whenValue string
	fields                      []*field
}

// layoutKey identifies a layout by its heading in layouts.txt and its type id.
type layoutKey struct {
	section string
	id      int64
	isKey   bool
}

// table is layouts.txt, parsed.
type table struct {
	byID   map[layoutKey]*layout
	byName map[string]*layout
}

func parseTable(text string) (*table, error) {
	t := &table{byID: map[layoutKey]*layout{}, byName: map[string]*layout{}}
	var section string
	var current *layout
	// parents[d] receives the fields that are indented d+1 times.
	var parents []*[]*field
	for number, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		depth := (len(line) - len(strings.TrimLeft(line, " "))) / 2
		var err error
		switch {
		case len(words) == 0 || line[0] == '#' || words[0] == "release":
		case line[0] == '[':
			section = strings.Trim(words[0], "[]")
		case depth == 0:
			current, err = t.addLayout(section, words)
			parents = append(parents[:0], &current.fields)
		case depth > len(parents):
			err = fmt.Errorf("%s belongs to no record or struct", words[0])
		case words[0] == "line:":
			current.summaryTemplate = strings.Join(words[1:], " ")
		default:
			var f *field
			f, err = parseField(words)
			*parents[depth-1] = append(*parents[depth-1], f)
			if parents = parents[:depth]; f.kind == Struct {
				parents = append(parents, &f.fields)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number+1, err)
		}
	}
	return t, nil
}

func (t *table) addLayout(section string, words []string) (l *layout, err error) {
	l = &layout{name: words[0], versions: noVersions, flexibleVersions: noVersions}
	l.section, l.isKey = section, strings.HasSuffix(l.name, "Key")
	t.byName[l.name] = l
	for _, word := range words[1:] {
		switch name, value, _ := strings.Cut(word, "="); name {
		case "id":
			for text := range strings.SplitSeq(value, ",") {
				if l.id, err = strconv.ParseInt(text, 10, 16); err != nil || t.byID[l.layoutKey] != nil {
					return l, fmt.Errorf("id %q is not a number, or is taken", text)
				}
				t.byID[l.layoutKey] = l
			}
		case "versions":
			l.versions, err = parseVersions(value)
		case "flexible":
			l.flexibleVersions, err = parseVersions(value)
		default:
			err = fmt.Errorf("unknown setting %q", word)
		}
		if err != nil {
			return l, err
		}
	}
	return l, nil
}

var fieldTypes = map[string]field{
	"bool": {kind: Bool, size: 1}, "int8": {kind: Int, size: 1}, "int16": {kind: Int, size: 2},
	"int32": {kind: Int, size: 4}, "int64": {kind: Int, size: 8},
	"uint16": {kind: Int, size: 2, unsigned: true}, "uint32": {kind: Int, size: 4, unsigned: true},
	"float64": {kind: Float, size: 8}, "uuid": {kind: UUID},
	"string": {kind: String}, "bytes": {kind: Bytes}, "struct": {kind: Struct},
}

func parseField(words []string) (*field, error) {
	if len(words) < 3 {
		return &field{}, fmt.Errorf("%s needs a type and versions", words[0])
	}
	typeName, array := strings.CutPrefix(words[1], "[]")
	f, known := fieldTypes[typeName]
	if !known {
		return &f, fmt.Errorf("unknown type %q", words[1])
	}
	f.name, f.array = strings.ToLower(words[0][:1])+words[0][1:], array
	f.nullableVersions, f.taggedVersions = noVersions, noVersions
	var err error
	f.versions, err = parseVersions(words[2])
	for i := 3; i < len(words) && err == nil; i++ {
		err = f.applySetting(words[i])
	}
	return &f, err
}

func (f *field) applySetting(setting string) (err error) {
	switch name, value, _ := strings.Cut(setting, "="); {
	case name == "nullable":
		f.nullableVersions, err = parseVersions(value)
	case name == "tagged":
		f.taggedVersions, err = parseVersions(value)
	case name == "tag":
		f.tag, err = strconv.ParseUint(value, 10, 31)
	case name == "names":
		f.valueNames = strings.Split(value, ",")
	case name == "holds":
		f.holds = value
	case name == "when":
		f.whenField, f.whenValue, _ = strings.Cut(value, ":")
	case setting == "default=null":
		f.defaultNull = true
	case setting == "default=true":
		f.defaultInt = 1
	case setting == "default=false":
	case name == "default":
		f.defaultInt, err = strconv.ParseInt(value, 0, 64)
	default:
		err = fmt.Errorf("unknown setting %q", setting)
	}
	return err
}

func parseVersions(text string) (versionRange, error) {
	if text == "none" {
		return noVersions, nil
	}
	from, to, bounded := strings.Cut(text, "-")
	if open, found := strings.CutSuffix(text, "+"); found {
		from, to = open, strconv.Itoa(math.MaxInt16)
	} else if !bounded {
		to = from
	}
	first, err1 := strconv.ParseInt(from, 10, 16)
	last, err2 := strconv.ParseInt(to, 10, 16)
	if err1 != nil || err2 != nil {
		return noVersions, fmt.Errorf("%q is not a range of versions", text)
	}
	return versionRange{first, last}, nil
}
