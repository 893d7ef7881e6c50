package protobuf

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Importer finds the file that another imports, or gives nil.
type Importer func(from *File, path string) (*File, error)

// Linker joins files to their imports. It links each file once, however many others import it. It is for one
// goroutine at a time.
type Linker struct {
	// Find gives the imports that are not built in. It must give the same *File each time.
	Find Importer
	// FindMessage, if set, is called for a type that an Any holds and a schema lacks.
	FindMessage func(fullName string) *Message

	linked   map[*File]linkResult
	builtins map[string]*File
}

type linkResult struct {
	schema *Schema
	err    error
}

// Link returns f with its imports.
func (l *Linker) Link(f *File) (*Schema, error) {
	if l.linked == nil {
		l.linked, l.builtins = map[*File]linkResult{}, map[string]*File{}
	}
	result, started := l.linked[f]
	if !started {
		l.linked[f] = linkResult{err: fmt.Errorf("%s imports itself, directly or through other files", f.Name())}
		result.schema, result.err = l.link(f)
		l.linked[f] = result
	}
	return result.schema, result.err
}

func (l *Linker) link(f *File) (*Schema, error) {
	file := &File{proto: proto.CloneOf(f.proto)}
	var visible protoregistry.Files
	var imports []*Schema
	// An import that is missing does no harm if only options use it.
	var missing []string
	for i, path := range file.proto.Dependency {
		imported, err := l.findImport(f, path)
		if err != nil {
			return nil, err
		}
		if imported == nil {
			missing, imported = append(missing, path), &File{proto: &descriptorpb.FileDescriptorProto{Name: &path}}
		}
		schema, err := l.Link(imported)
		if err != nil {
			return nil, err
		}
		if err := registerImport(&visible, schema.file); err != nil {
			return nil, linkError(f, err)
		}
		file.proto.Dependency[i], imports = imported.Name(), append(imports, schema)
	}
	file.keepOnlyTypes(&visible)
	linked, err := protodesc.NewFile(file.proto, &visible)
	if err != nil && len(missing) > 0 {
		return nil, fmt.Errorf("%s imports %q, which is not among the schemas given", f.Name(), missing[0])
	}
	if err != nil {
		return nil, linkError(f, err)
	}
	schema := &Schema{file: linked, imports: imports, mapEntries: f.mapEntries, findMessage: l.FindMessage}
	schema.compileMessages()
	return schema, nil
}

func linkError(f *File, err error) error {
	// The library varies the space in its prefix from build to build.
	return errors.New(f.Name() + ": " + strings.NewReplacer("proto: ", "", "proto:\u00a0", "").Replace(err.Error()))
}

// registerImport adds an imported file, and those that it imports publicly.
func registerImport(visible *protoregistry.Files, file protoreflect.FileDescriptor) error {
	if _, err := visible.FindFileByPath(file.Path()); err == nil {
		return nil
	}
	if err := visible.RegisterFile(file); err != nil {
		return err
	}
	for i := range file.Imports().Len() {
		if imported := file.Imports().Get(i); imported.IsPublic {
			if err := registerImport(visible, imported.FileDescriptor); err != nil {
				return err
			}
		}
	}
	return nil
}

// findImport returns the file that from imports as path, or nil. A file that was given replaces a built-in one,
// except under google/protobuf/.
func (l *Linker) findImport(from *File, path string) (*File, error) {
	standard, known := l.builtins[path]
	if !known {
		var err error
		if standard, err = builtinFile(path); err != nil {
			return nil, err
		}
		l.builtins[path] = standard
	}
	if standard != nil && strings.HasPrefix(path, "google/protobuf/") {
		return standard, nil
	}
	if given, err := l.Find(from, path); given != nil || err != nil {
		return given, err
	}
	return standard, nil
}

// keepOnlyTypes drops the services and the definitions of options, which decoding does not need. It also gives fields
// the full names of their types: protodesc would stop at a field of that name, which protoc skips.
func (f *File) keepOnlyTypes(imported *protoregistry.Files) {
	pkg := protoreflect.FullName(f.proto.GetPackage())
	own := map[protoreflect.FullName]bool{}
	addEnums := func(scope protoreflect.FullName, enums []*descriptorpb.EnumDescriptorProto) {
		for _, enum := range enums {
			own[scope.Append(protoreflect.Name(enum.GetName()))] = true
		}
	}
	addEnums(pkg, f.proto.EnumType)
	f.eachMessage(func(name protoreflect.FullName, message *descriptorpb.DescriptorProto) {
		own[name] = true
		addEnums(name, message.EnumType)
	})
	isType := func(name protoreflect.FullName) bool {
		switch found, _ := imported.FindDescriptorByName(name); found.(type) {
		case protoreflect.MessageDescriptor, protoreflect.EnumDescriptor:
			return true
		}
		return own[name]
	}
	resolve := func(scope protoreflect.FullName, fields []*descriptorpb.FieldDescriptorProto) []*descriptorpb.FieldDescriptorProto {
		for _, field := range fields {
			field.TypeName, field.Extendee = resolveTypeName(field.TypeName, scope, isType), resolveTypeName(field.Extendee, scope, isType)
		}
		return slices.DeleteFunc(fields, func(field *descriptorpb.FieldDescriptorProto) bool {
			extended := strings.TrimPrefix(field.GetExtendee(), ".")
			return strings.HasPrefix(extended, "google.protobuf.") && strings.HasSuffix(extended, "Options")
		})
	}
	f.proto.Service, f.proto.Extension = nil, resolve(pkg, f.proto.Extension)
	f.eachMessage(func(name protoreflect.FullName, message *descriptorpb.DescriptorProto) {
		message.Field, message.Extension = resolve(name, message.Field), resolve(name, message.Extension)
	})
}

// resolveTypeName looks for a type from the innermost scope outwards. It returns name if there is none.
func resolveTypeName(name *string, scope protoreflect.FullName, isType func(protoreflect.FullName) bool) *string {
	if name == nil || strings.HasPrefix(*name, ".") {
		return name
	}
	for ; ; scope = scope.Parent() {
		if full := scope.Append(protoreflect.Name(*name)); isType(full) {
			return new("." + string(full))
		}
		if scope == "" {
			return name
		}
	}
}
