// Peer is what decoding costs with the usual libraries: a loop on one core that turns
// values into JSON, and neither reads a log nor prints.
//
//	peer SCHEMA VALUES
//
// SCHEMA is an .avsc or a .proto file. In VALUES, each value follows its length.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"
	"runtime"

	"github.com/bufbuild/protocompile"
	"github.com/twmb/avro"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"
)

type converter func(dst, value []byte) ([]byte, error)

func main() {
	runtime.GOMAXPROCS(1)
	if len(os.Args) != 3 {
		log.Fatal("usage: peer SCHEMA VALUES")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(schemaPath, valuesPath string) error {
	compile := avroConverter
	if filepath.Ext(schemaPath) == ".proto" {
		compile = protobufConverter
	}
	convert, err := compile(schemaPath)
	if err != nil {
		return err
	}
	values, err := os.ReadFile(valuesPath)
	for text := []byte(nil); len(values) > 0 && err == nil; {
		value, size := protowire.ConsumeBytes(values)
		if size < 0 {
			return errors.New("a value is cut off")
		}
		text, err = convert(text[:0], value)
		values = values[size:]
	}
	return err
}

func avroConverter(path string) (converter, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	schema, err := avro.Parse(string(text))
	return func(dst, value []byte) ([]byte, error) {
		var decoded any
		if _, err := schema.Decode(value, &decoded); err != nil {
			return nil, err
		}
		return schema.AppendEncodeJSON(dst, decoded)
	}, err
}

func protobufConverter(path string) (converter, error) {
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{})}
	files, err := compiler.Compile(context.Background(), path)
	if err != nil {
		return nil, err
	}
	message := dynamicpb.NewMessage(files[0].Messages().Get(0))
	return func(dst, value []byte) ([]byte, error) {
		if err := proto.Unmarshal(value, message); err != nil {
			return nil, err
		}
		return protojson.MarshalOptions{UseProtoNames: true}.MarshalAppend(dst, message)
	}, nil
}
