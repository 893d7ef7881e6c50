package protobuf

import (
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	// A registry's schemas import these files without a reference.
	_ "google.golang.org/genproto/googleapis/type/calendarperiod"
	_ "google.golang.org/genproto/googleapis/type/color"
	_ "google.golang.org/genproto/googleapis/type/date"
	_ "google.golang.org/genproto/googleapis/type/datetime"
	_ "google.golang.org/genproto/googleapis/type/dayofweek"
	_ "google.golang.org/genproto/googleapis/type/decimal"
	_ "google.golang.org/genproto/googleapis/type/expr"
	_ "google.golang.org/genproto/googleapis/type/fraction"
	_ "google.golang.org/genproto/googleapis/type/interval"
	_ "google.golang.org/genproto/googleapis/type/latlng"
	_ "google.golang.org/genproto/googleapis/type/localized_text"
	_ "google.golang.org/genproto/googleapis/type/money"
	_ "google.golang.org/genproto/googleapis/type/month"
	_ "google.golang.org/genproto/googleapis/type/phone_number"
	_ "google.golang.org/genproto/googleapis/type/postaladdress"
	_ "google.golang.org/genproto/googleapis/type/quaternion"
	_ "google.golang.org/genproto/googleapis/type/timeofday"
	_ "google.golang.org/protobuf/types/known/anypb"
	_ "google.golang.org/protobuf/types/known/apipb"
	_ "google.golang.org/protobuf/types/known/durationpb"
	_ "google.golang.org/protobuf/types/known/emptypb"
	_ "google.golang.org/protobuf/types/known/fieldmaskpb"
	_ "google.golang.org/protobuf/types/known/sourcecontextpb"
	_ "google.golang.org/protobuf/types/known/structpb"
	_ "google.golang.org/protobuf/types/known/timestamppb"
	_ "google.golang.org/protobuf/types/known/typepb"
	_ "google.golang.org/protobuf/types/known/wrapperspb"
)

// builtinFile returns one of Google's or Confluent's files that a schema may import without a reference, or nil.
func builtinFile(path string) (*File, error) {
	if file, err := protoregistry.GlobalFiles.FindFileByPath(path); err == nil {
		return &File{proto: protodesc.ToFileDescriptorProto(file)}, nil
	}
	const proto3 = `syntax = "proto3"; `
	switch path {
	case "confluent/type/decimal.proto":
		return Parse(path, proto3+"package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }")
	case "confluent/type/variant.proto":
		return Parse(path, proto3+"package confluent.type; message Variant { bytes metadata = 1; bytes value = 2; }")
	case "confluent/meta.proto", "google/protobuf/cpp_features.proto", "google/protobuf/java_features.proto":
		// These define options, which are not read.
		return Parse(path, proto3)
	}
	return nil, nil
}

// builtinMessages are those that an Any has needed, by full name.
var builtinMessages sync.Map

// builtinMessage returns one of Google's messages, which an Any may hold though no
// import names it, or nil.
func builtinMessage(name string) *Message {
	if !strings.HasPrefix(name, "google.") {
		return nil
	}
	if known, ok := builtinMessages.Load(name); ok {
		return known.(*Message)
	}
	descriptor := builtinDescriptor(protoreflect.FullName(name))
	if descriptor == nil {
		return nil
	}
	message := (&Schema{messages: map[protoreflect.FullName]*Message{}}).compileMessage(descriptor)
	builtinMessages.Store(name, message)
	return message
}

func builtinDescriptor(name protoreflect.FullName) protoreflect.MessageDescriptor {
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(name)
	message, _ := found.(protoreflect.MessageDescriptor)
	return message
}
