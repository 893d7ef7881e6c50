// Package protobuf turns Protobuf's binary encoding into its canonical JSON, with the
// fields' own names.
//
// protocompile parses the schemas and protodesc links them. The JSON is written straight from the bytes,
// because dynamicpb and protojson are several times slower and need many times a message's size in memory.
// The tests compare the results with theirs.
package protobuf

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// File is one .proto file, not yet joined to its imports.
type File struct {
	proto *descriptorpb.FileDescriptorProto
	// mapEntries are the messages that the parser generates for map<> fields. Message indexes do not count them.
	mapEntries map[protoreflect.FullName]bool
}

// Name is what the file was parsed as.
func (f *File) Name() string { return f.proto.GetName() }

// Parse reads .proto text, or a descriptor in base64, which is how some clients register one.
func Parse(name, text string) (*File, error) {
	if raw, err := base64.StdEncoding.DecodeString(text); err == nil && len(raw) > 0 {
		if file := new(descriptorpb.FileDescriptorProto); unmarshalDescriptor(raw, file) == nil {
			file.Name = &name
			return &File{proto: file}, nil
		}
	}
	parsable, is2024, err := prescan(name, text)
	if err != nil {
		return nil, err
	}
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(name, bytes.NewReader(parsable), handler)
	if err != nil {
		return nil, err
	}
	// The parser's validation is off, because it refuses the explicit map entry messages that a registry writes.
	result, err := parser.ResultFromAST(tree, false, handler)
	if err != nil {
		return nil, err
	}
	f := &File{proto: result.FileDescriptorProto(), mapEntries: map[protoreflect.FullName]bool{}}
	if is2024 {
		f.proto.Edition = descriptorpb.Edition_EDITION_2024.Enum()
	}
	f.eachMessage(func(name protoreflect.FullName, message *descriptorpb.DescriptorProto) {
		if message.GetOptions().GetMapEntry() {
			f.mapEntries[name] = true
		}
	})
	if err := interpretOptions(f.proto.ProtoReflect()); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return f, nil
}

// unmarshalDescriptor reads a descriptor. Fields and their options lie a few levels below the deepest message.
func unmarshalDescriptor(data []byte, descriptor proto.Message) error {
	return proto.UnmarshalOptions{RecursionLimit: maxNesting + 10}.Unmarshal(data, descriptor)
}

// InPackageDir reports whether dir is the path that the file's package gives by convention: a/b for a.b.
func (f *File) InPackageDir(dir string) bool {
	return strings.ReplaceAll(strings.Trim(filepath.ToSlash(dir), "/"), "/", ".") == f.proto.GetPackage()
}

// ParseSet reads what protoc --descriptor_set_out or buf build writes.
func ParseSet(data []byte) ([]*File, error) {
	var set descriptorpb.FileDescriptorSet
	if unmarshalDescriptor(data, &set) != nil || len(set.File) == 0 || set.File[0].GetName() == "" {
		return nil, errors.New("it is not a Protobuf descriptor set")
	}
	files := make([]*File, len(set.File))
	for i, file := range set.File {
		files[i] = &File{proto: file}
	}
	return files, nil
}

// Names lists the full names of the file's messages, outer ones first.
func (f *File) Names() (names []string) {
	f.eachMessage(func(name protoreflect.FullName, message *descriptorpb.DescriptorProto) {
		if !message.GetOptions().GetMapEntry() {
			names = append(names, string(name))
		}
	})
	return names
}

func (f *File) eachMessage(visit func(protoreflect.FullName, *descriptorpb.DescriptorProto)) {
	var descend func(protoreflect.FullName, []*descriptorpb.DescriptorProto)
	descend = func(scope protoreflect.FullName, messages []*descriptorpb.DescriptorProto) {
		for _, message := range messages {
			name := scope.Append(protoreflect.Name(message.GetName()))
			visit(name, message)
			descend(name, message.NestedType)
		}
	}
	descend(protoreflect.FullName(f.proto.GetPackage()), f.proto.MessageType)
}

// optionsMessage is any of the descriptors' messages of options.
type optionsMessage interface {
	proto.Message
	GetUninterpretedOption() []*descriptorpb.UninterpretedOption
}

// interpretOptions applies the few options that affect decoding, everywhere in a descriptor. The rest are
// not read, so a custom option can never make a schema unusable.
func interpretOptions(message protoreflect.Message) (err error) {
	if target, ok := message.Interface().(optionsMessage); ok {
		for _, option := range target.GetUninterpretedOption() {
			err = errors.Join(err, applyOption(target, option))
		}
		return err
	}
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case field.IsList():
			for i := 0; i < value.List().Len() && err == nil; i++ {
				err = interpretOptions(value.List().Get(i).Message())
			}
		default:
			err = interpretOptions(value.Message())
		}
		return err == nil
	})
	return err
}

func applyOption(target optionsMessage, option *descriptorpb.UninterpretedOption) error {
	if slices.ContainsFunc(option.Name, (*descriptorpb.UninterpretedOption_NamePart).GetIsExtension) ||
		!slices.Contains([]string{"map_entry", "allow_alias", "features"}, option.Name[0].GetNamePart()) {
		return nil
	}
	text := option.GetIdentifierValue()
	if option.AggregateValue != nil {
		text = "{" + option.GetAggregateValue() + "}"
	}
	for i, part := range slices.Backward(option.Name) {
		if text = part.GetNamePart() + ":" + text; i > 0 {
			text = "{" + text + "}"
		}
	}
	parsed := target.ProtoReflect().New().Interface()
	if (prototext.UnmarshalOptions{DiscardUnknown: true}).Unmarshal([]byte(text), parsed) != nil {
		return fmt.Errorf("the option %s has a value that it cannot take", option.Name[0].GetNamePart())
	}
	proto.Merge(target, parsed)
	return nil
}
