package protobuf

import (
	"iter"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// Schema is a file with all that it imports. Any number of goroutines may use it.
type Schema struct {
	file    protoreflect.FileDescriptor
	imports []*Schema
	// mapEntries are the messages that the parser has generated for map<> fields.
	mapEntries map[protoreflect.FullName]bool
	// findMessage, if set, is called for a type that an Any holds and the schema lacks.
	findMessage func(fullName string) *Message
	// sortedMessages has the file's own messages, nested ones and map entries included, by full name.
	sortedMessages []*Message
	// messages has those too, and any imported ones that cannot be shared.
	messages map[protoreflect.FullName]*Message
	// extensions are listed under the message that they extend.
	extensions map[protoreflect.FullName][]protoreflect.FieldDescriptor
	// extendsImport says that this file, or one that it imports, extends a message of another file. That changes
	// the message and all that hold it, so the imports' messages cannot be shared.
	extendsImport bool
}

// scope is a file or a message.
type scope interface {
	Messages() protoreflect.MessageDescriptors
	Extensions() protoreflect.ExtensionDescriptors
}

func eachScope(s scope, visit func(scope)) {
	visit(s)
	for i := range s.Messages().Len() {
		eachScope(s.Messages().Get(i), visit)
	}
}

// withImports yields s, and then each schema that it imports, directly or not.
func (s *Schema) withImports() iter.Seq[*Schema] {
	return func(yield func(*Schema) bool) {
		queue, seen := []*Schema{s}, map[*Schema]bool{}
		for i := 0; i < len(queue) && yield(queue[i]); i++ {
			for _, imported := range queue[i].imports {
				if !seen[imported] {
					seen[imported], queue = true, append(queue, imported)
				}
			}
		}
	}
}

func (s *Schema) compileMessages() {
	s.messages, s.extensions = map[protoreflect.FullName]*Message{}, map[protoreflect.FullName][]protoreflect.FieldDescriptor{}
	s.extendsImport = slices.ContainsFunc(s.imports, func(imported *Schema) bool { return imported.extendsImport })
	var descriptors []protoreflect.MessageDescriptor
	for part := range s.withImports() {
		if part != s && !s.extendsImport {
			break
		}
		eachScope(part.file, func(in scope) {
			if message, isMessage := in.(protoreflect.MessageDescriptor); isMessage {
				descriptors = append(descriptors, message)
			}
			for i := range in.Extensions().Len() {
				extension := in.Extensions().Get(i)
				extended := extension.ContainingMessage()
				s.extensions[extended.FullName()] = append(s.extensions[extended.FullName()], extension)
				s.extendsImport = s.extendsImport || extended.ParentFile() != s.file
			}
		})
	}
	for _, descriptor := range descriptors {
		if message := s.compileMessage(descriptor); descriptor.ParentFile() == s.file {
			s.sortedMessages = append(s.sortedMessages, message)
		}
	}
	slices.SortFunc(s.sortedMessages, func(a, b *Message) int { return strings.Compare(a.FullName(), b.FullName()) })
}

// importedMessage returns an imported message that is compiled already, or nil.
func (s *Schema) importedMessage(descriptor protoreflect.MessageDescriptor) *Message {
	if s.extendsImport || descriptor.ParentFile() == s.file {
		return nil
	}
	for part := range s.withImports() {
		if part.file == descriptor.ParentFile() {
			return part.messages[descriptor.FullName()]
		}
	}
	return nil
}

// MessageByName returns the message with that full name, or nil.
func (s *Schema) MessageByName(fullName string) *Message {
	if m := s.messages[protoreflect.FullName(fullName)]; m != nil {
		return m
	}
	for part := range s.withImports() {
		if m := part.messages[protoreflect.FullName(fullName)]; m != nil {
			return m
		}
	}
	return nil
}

// root is the schema whose messages a frame counts. A file with only a public import stands for the imported file.
func (s *Schema) root() *Schema {
	for len(s.sortedMessages) == 0 && len(s.imports) == 1 && s.file.Imports().Get(0).IsPublic {
		s = s.imports[0]
	}
	return s
}

// NestedMessage returns the message that one of a frame's message indexes picks in outer, or
// in the file if outer is nil. It gives nil if there is none.
func (s *Schema) NestedMessage(outer *Message, index int64) *Message {
	root := s.root()
	messages := root.file.Messages()
	if outer != nil {
		messages = outer.descriptor.Messages()
	}
	for i := range messages.Len() {
		if name := messages.Get(i).FullName(); !root.mapEntries[name] {
			if index--; index == -1 {
				return s.MessageByName(string(name))
			}
		}
	}
	return nil
}

// MessageByGlueIndex returns the message with that place among all of the file's, as Glue's MessageIndexFinder counts
// them, or nil.
func (s *Schema) MessageByGlueIndex(index uint64) *Message {
	if index >= uint64(len(s.sortedMessages)) {
		return nil
	}
	return s.sortedMessages[index]
}

// MessageByShortName returns the file's message with that last part of a name: the outermost one, or else the only one, or nil.
func (s *Schema) MessageByShortName(name []byte) (found *Message) {
	matches := 0
	for _, m := range s.root().sortedMessages {
		if !m.HasShortName(name) {
			continue
		}
		if m.descriptor.Parent() == m.descriptor.ParentFile() {
			return m
		}
		found, matches = m, matches+1
	}
	if matches > 1 {
		return nil
	}
	return found
}
