package protobuf

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// Importer finds the file that another imports, or gives nil.
type Importer func(from *File, path string) (*File, error)

// Schema is a file with all that it imports. Any number of goroutines may use it.
type Schema struct {
	// FindMessage, if set, is called for a type that an Any holds and the schema lacks.
	FindMessage func(fullName string) *Message

	root       protoreflect.FileDescriptor
	mapEntries map[protoreflect.FullName]bool
	messages   map[protoreflect.FullName]*Message
	// extensions are listed under the message that they extend.
	extensions map[protoreflect.FullName][]protoreflect.FieldDescriptor
}

func newSchema() *Schema {
	return &Schema{
		mapEntries: map[protoreflect.FullName]bool{},
		messages:   map[protoreflect.FullName]*Message{},
		extensions: map[protoreflect.FullName][]protoreflect.FieldDescriptor{},
	}
}

// Link joins f to its imports, which are those that find gives and the built-in ones.
func (f *File) Link(find Importer) (*Schema, error) {
	l := linker{schema: newSchema(), find: find, started: map[string]bool{}}
	root, err := l.link(f)
	if err != nil {
		return nil, err
	}
	// A file with only a public import stands for the imported file.
	for root.Messages().Len() == 0 && root.Imports().Len() == 1 && root.Imports().Get(0).IsPublic {
		root = root.Imports().Get(0).FileDescriptor
	}
	l.schema.root = root
	for _, message := range l.messages {
		l.schema.plan(message)
	}
	return l.schema, nil
}

type linker struct {
	schema   *Schema
	find     Importer
	files    protoregistry.Files
	started  map[string]bool
	messages []protoreflect.MessageDescriptor
}

func (l *linker) link(f *File) (protoreflect.FileDescriptor, error) {
	if linked, err := l.files.FindFileByPath(f.Name()); err == nil {
		return linked, nil
	}
	if l.started[f.Name()] {
		return nil, fmt.Errorf("%s imports itself, directly or through other files", f.Name())
	}
	l.started[f.Name()] = true

	file := proto.CloneOf(f.proto)
	for i, path := range file.Dependency {
		imported, err := l.imported(f, path)
		if err == nil {
			_, err = l.link(imported)
		}
		if err != nil {
			return nil, err
		}
		file.Dependency[i] = imported.Name()
	}
	linked, err := protodesc.NewFile(file, &l.files)
	if err == nil {
		err = l.files.RegisterFile(linked)
	}
	if err != nil {
		// The library varies the space in its prefix from build to build.
		return nil, errors.New(f.Name() + ": " + strings.NewReplacer("proto: ", "", "proto:\u00a0", "").Replace(err.Error()))
	}
	maps.Copy(l.schema.mapEntries, f.mapEntries)
	l.collect(linked)
	return linked, nil
}

func (l *linker) imported(from *File, path string) (*File, error) {
	standard, err := builtin(path)
	if err != nil || standard != nil && strings.HasPrefix(path, "google/protobuf/") {
		return standard, err
	}
	if given, err := l.find(from, path); given != nil || err != nil {
		return given, err
	}
	if standard == nil {
		return nil, fmt.Errorf("%s imports %q, which is not among the schemas given", from.Name(), path)
	}
	return standard, nil
}

// scope is a file or a message.
type scope interface {
	Messages() protoreflect.MessageDescriptors
	Extensions() protoreflect.ExtensionDescriptors
}

func (l *linker) collect(s scope) {
	for i := range s.Extensions().Len() {
		extension := s.Extensions().Get(i)
		extended := extension.ContainingMessage().FullName()
		l.schema.extensions[extended] = append(l.schema.extensions[extended], extension)
	}
	for i := range s.Messages().Len() {
		l.messages = append(l.messages, s.Messages().Get(i))
		l.collect(s.Messages().Get(i))
	}
}

// Named returns the message with that full name, or nil.
func (s *Schema) Named(fullName string) *Message { return s.messages[protoreflect.FullName(fullName)] }

// Nested returns the message that one of a frame's message indexes picks in outer, or
// in the file if outer is nil. It gives nil if there is none.
func (s *Schema) Nested(outer *Message, index int64) *Message {
	messages := s.root.Messages()
	if outer != nil {
		messages = outer.descriptor.Messages()
	}
	for i := range messages.Len() {
		if name := messages.Get(i).FullName(); !s.mapEntries[name] {
			if index--; index == -1 {
				return s.messages[name]
			}
		}
	}
	return nil
}
