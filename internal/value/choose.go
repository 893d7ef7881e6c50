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

// matchingNames returns the full names that name can mean: itself, or else those that end with it.
func matchingNames(name string, fullNames []string) []string {
	name = strings.TrimPrefix(strings.TrimSpace(name), ".")
	if slices.Contains(fullNames, name) {
		return []string{name}
	}
	return slices.DeleteFunc(slices.Clone(fullNames), func(full string) bool { return !strings.HasSuffix(full, "."+name) })
}

// errNoSuchType is not yet fatal, because a registry may have the type.
var errNoSuchType = errors.New("no schema file has such a type")

// compileNamedType compiles the type that side names. sideName is "key" or "value".
func (s *fileSchemas) compileNamedType(side Side, sideName string) (*compiledSchema, error) {
	var names []string
	if side.Format != Protobuf {
		names = s.avroNames(side.Type)
	}
	records := len(names)
	if side.Format != Avro {
		names = append(names, slices.Sorted(maps.Keys(s.definedIn))...)
	}
	chosen := matchingNames(side.Type, names)
	if side.Type == "" {
		chosen = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.HasPrefix(name, "google.") })
	}
	switch {
	case len(chosen) == 0 && len(names) == 0:
		return nil, fmt.Errorf("%s: %w", side.typeFlag(sideName), errNoSuchType)
	case len(chosen) == 0:
		return nil, fmt.Errorf("--%s-type %s: %w; they have %s", sideName, side.Type, errNoSuchType, finding.JoinFirst(names, 12))
	case len(chosen) > 1:
		return nil, fmt.Errorf("say with --%s-type which type the %ss have: %s", sideName, sideName, finding.JoinFirst(chosen, 12))
	}
	c := &compiledSchema{id: -1, label: chosen[0]}
	var err error
	if slices.Contains(names[:records], c.label) {
		c.avro, err = s.compileAvro(c.label)
	} else {
		c.protobuf, c.message, err = s.compileProtobuf(c.label)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// avroNames lists the types that can be chosen. If no name is wanted, these are the outermost types of the files. An
// outermost type without a name takes its file's name.
func (s *fileSchemas) avroNames(wanted string) (names []string) {
	for i, document := range s.avro {
		if names = append(names, cmp.Or(document.RootName(), filepath.Base(s.avroPaths[i]))); wanted != "" {
			names = append(names, document.Names()...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *fileSchemas) compileAvro(name string) (*avro.Type, error) {
	var definers []int
	for i, document := range s.avro {
		if slices.Contains(document.Names(), name) || document.RootName() == "" && filepath.Base(s.avroPaths[i]) == name {
			definers = append(definers, i)
		}
	}
	definer, where := s.avro[definers[0]], s.avroPaths[definers[0]]
	if !slices.Contains(definer.Names(), name) {
		name = ""
	} else if len(definers) > 1 {
		// An empty document takes the type from the others, and fails if they define it differently.
		definer, where = new(avro.Document), where+" and "+s.avroPaths[definers[1]]
	}
	t, err := definer.Compile(name, s.avro)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", where, err)
	}
	return t, nil
}

func (s *fileSchemas) compileProtobuf(name string) (*protobuf.Schema, *protobuf.Message, error) {
	definers := s.definedIn[name]
	if len(definers) > 1 {
		return nil, nil, fmt.Errorf("%s and %s both define %s; give only one of them", definers[0].Name(), definers[1].Name(), name)
	}
	schema, err := s.link(definers[0])
	if err != nil {
		return nil, nil, err
	}
	return schema, schema.MessageByName(name), nil
}
