package value

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"kseg/internal/finding"
	"kseg/internal/value/avro"
	"kseg/internal/value/protobuf"
)

// matching gives the full names that name can mean: itself, or else those that end with it.
func matching(name string, fullNames []string) []string {
	name = strings.TrimPrefix(strings.TrimSpace(name), ".")
	if slices.Contains(fullNames, name) {
		return []string{name}
	}
	return slices.DeleteFunc(slices.Clone(fullNames), func(full string) bool { return !strings.HasSuffix(full, "."+name) })
}

// errNoSuchType is for a type that a registry may still have.
var errNoSuchType = errors.New("no schema file has such a type")

// codec compiles the type that side names. sideName is "key" or "value".
func (l *library) codec(side Side, sideName string) (*codec, error) {
	var names []string
	if side.Format != Protobuf {
		names = l.avroNames(side.Type)
	}
	records := len(names)
	if side.Format != Avro {
		names = append(names, slices.Sorted(maps.Keys(l.homes))...)
	}
	chosen := matching(side.Type, names)
	if side.Type == "" {
		chosen = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.HasPrefix(name, "google.") })
	}
	switch {
	case len(chosen) == 0 && len(names) == 0:
		return nil, fmt.Errorf("%s: %w", side.flag(sideName), errNoSuchType)
	case len(chosen) == 0:
		return nil, fmt.Errorf("--%s-type %s: %w; they have %s", sideName, side.Type, errNoSuchType, finding.FirstOf(names, 12))
	case len(chosen) > 1:
		return nil, fmt.Errorf("say with --%s-type which type the %ss have: %s", sideName, sideName, finding.FirstOf(chosen, 12))
	}
	c := &codec{id: -1, label: chosen[0]}
	var err error
	if slices.Contains(names[:records], c.label) {
		c.avro, err = l.avroType(c.label)
	} else {
		c.protobuf, c.message, err = l.protobufType(c.label)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// avroNames lists the types that can be chosen: with no name given, each file's
// outermost one. A file whose outermost type has no name goes by its own.
func (l *library) avroNames(wanted string) (names []string) {
	for i, document := range l.avro {
		if names = append(names, cmp.Or(document.RootName(), filepath.Base(l.avroPaths[i]))); wanted != "" {
			names = append(names, document.Names()...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (l *library) avroType(name string) (*avro.Type, error) {
	var homes []int
	for i, document := range l.avro {
		if slices.Contains(document.Names(), name) || document.RootName() == "" && filepath.Base(l.avroPaths[i]) == name {
			homes = append(homes, i)
		}
	}
	home, where := l.avro[homes[0]], l.avroPaths[homes[0]]
	if !slices.Contains(home.Names(), name) {
		name = ""
	} else if len(homes) > 1 {
		// As a borrowed type, it is refused if the files disagree about it.
		home, where = new(avro.Document), where+" and "+l.avroPaths[homes[1]]
	}
	t, err := home.Compile(name, l.avro)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", where, err)
	}
	return t, nil
}

func (l *library) protobufType(name string) (*protobuf.Schema, *protobuf.Message, error) {
	homes := l.homes[name]
	if len(homes) > 1 {
		return nil, nil, fmt.Errorf("%s and %s both define %s; give only one of them", homes[0].Name(), homes[1].Name(), name)
	}
	schema, err := l.link(homes[0])
	if err != nil {
		return nil, nil, err
	}
	return schema, schema.Named(name), nil
}
