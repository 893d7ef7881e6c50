package value

import (
	"bytes"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"kseg/internal/logdir"
	"kseg/internal/value/avro"
	"kseg/internal/value/protobuf"
	"kseg/internal/value/registry"
)

type fileKind int

const (
	otherFile fileKind = iota
	avroText
	protobufText
	descriptorSet
)

func kindByName(name string) fileKind {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".avsc":
		return avroText
	case ".proto":
		return protobufText
	case ".desc", ".dsc", ".pb", ".binpb", ".protoset", ".fds":
		return descriptorSet
	}
	return otherFile
}

func kindByContent(data []byte) fileKind {
	if _, err := protobuf.ParseSet(data); err == nil {
		return descriptorSet
	}
	if text := strings.TrimSpace(asText(data)); text != "" && strings.IndexByte(`{["`, text[0]) >= 0 {
		return avroText
	}
	return protobufText
}

// asText decodes UTF-8, or UTF-16 with a byte order mark, and ends each line with "\n".
// A byte that is not valid can only be in a comment or a doc, and is replaced.
func asText(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // It cannot fail.
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(bytes.TrimRight(text, "\x00\x1a")))
}

// fileSchemas are the schemas that were given as files, and so have no ids.
type fileSchemas struct {
	avro      []*avro.Document
	avroPaths []string
	// protoFiles were given as .proto text, and descriptorFiles in descriptor sets.
	protoFiles, descriptorFiles []*protobuf.File

	mutex  sync.Mutex
	linker protobuf.Linker
	// readImport, if set, looks for an import that is not among the files.
	readImport protobuf.Importer
	// definedIn has the files that define each message, by its full name.
	definedIn map[string][]*protobuf.File
}

var errFileTooLong = fmt.Errorf("is over the limit of %d MiB for a schema file", registry.MaxSchemaBytes>>20)

func readSchemaFile(files *logdir.Files, name string) ([]byte, error) {
	if info, err := files.Stat(name); err == nil && info.Size() > registry.MaxSchemaBytes {
		return nil, errFileTooLong
	}
	data, err := files.ReadFile(name)
	if len(data) > registry.MaxSchemaBytes {
		return nil, errFileTooLong
	}
	return data, err
}

// parse adds a file's schemas.
func (s *fileSchemas) parse(name string, data []byte) error {
	kind := kindByName(name)
	if kind == otherFile {
		kind = kindByContent(data)
	}
	return s.parseAs(kind, name, data)
}

func (s *fileSchemas) parseAs(kind fileKind, name string, data []byte) error {
	switch kind {
	case avroText:
		document, err := avro.Parse(asText(data))
		if err != nil {
			return logdir.InputError(name, err)
		}
		s.avro, s.avroPaths = append(s.avro, document), append(s.avroPaths, name)
	case protobufText:
		// Its errors name the file and the line.
		file, err := protobuf.Parse(filepath.ToSlash(name), asText(data))
		if err != nil {
			return err
		}
		s.protoFiles = append(s.protoFiles, file)
	default:
		set, err := protobuf.ParseSet(data)
		if err != nil {
			return logdir.InputError(name, err)
		}
		for _, file := range set {
			if !slices.ContainsFunc(s.descriptorFiles, func(f *protobuf.File) bool { return f.Name() == file.Name() }) {
				s.descriptorFiles = append(s.descriptorFiles, file)
			}
		}
	}
	return nil
}

// noteDefinitions notes which files define each message. A descriptor set's copy of a .proto file that was also given
// does not count as a second definition.
func (s *fileSchemas) noteDefinitions() {
	s.linker, s.definedIn = protobuf.Linker{Find: s.findImport, FindMessage: s.findMessage}, map[string][]*protobuf.File{}
	for _, file := range slices.Concat(s.protoFiles, s.descriptorFiles) {
		for _, name := range file.Names() {
			if !slices.ContainsFunc(s.definedIn[name], func(f *protobuf.File) bool { return strings.HasSuffix(f.Name(), "/"+file.Name()) }) {
				s.definedIn[name] = append(s.definedIn[name], file)
			}
		}
	}
}

// findImport finds the file whose path ends with the import's path, or else with its last element. Of
// several, it takes the one nearest to the importing file.
func (s *fileSchemas) findImport(from *protobuf.File, wanted string) (*protobuf.File, error) {
	for _, suffix := range []string{"/" + wanted, "/" + path.Base(wanted)} {
		candidates := slices.DeleteFunc(slices.Concat(s.protoFiles, s.descriptorFiles), func(f *protobuf.File) bool {
			return f == from || !strings.HasSuffix("/"+f.Name(), suffix)
		})
		if len(candidates) > 0 {
			// The candidate's root is what is left of its path, as with protoc's -I.
			distance := func(f *protobuf.File) int {
				root := strings.TrimSuffix("/"+f.Name(), suffix)
				if strings.HasPrefix("/"+from.Name(), root+"/") {
					return -1 - len(root)
				}
				return len(root)
			}
			return slices.MinFunc(candidates, func(a, b *protobuf.File) int { return distance(a) - distance(b) }), nil
		}
		if isBuiltInPath(wanted) {
			break
		}
	}
	if s.readImport == nil {
		return nil, nil
	}
	file, err := s.readImport(from, wanted)
	if file != nil {
		s.protoFiles = append(s.protoFiles, file)
	}
	return file, err
}

// isBuiltInPath reports whether an import must not be confused with a user's file of the same base name.
func isBuiltInPath(path string) bool {
	return strings.HasPrefix(path, "google/") || strings.HasPrefix(path, "confluent/")
}

func (s *fileSchemas) link(file *protobuf.File) (*protobuf.Schema, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.linker.Link(file)
}

// findMessage returns the type for a google.protobuf.Any, or nil.
func (s *fileSchemas) findMessage(fullName string) *protobuf.Message {
	if definers := s.definedIn[fullName]; len(definers) == 1 {
		if schema, err := s.link(definers[0]); err == nil {
			return schema.MessageByName(fullName)
		}
	}
	return nil
}
