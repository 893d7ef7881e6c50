package cmd

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"kseg/internal/finding"
	"kseg/internal/value"
)

// schemaOptions say how keys and values with a schema are decoded.
type schemaOptions struct {
	paths              []string
	keyType, valueType string
}

func (o *schemaOptions) define(command *cobra.Command) {
	flags := command.Flags()
	flags.StringArrayVar(&o.paths, "schemas", nil, "decode with the schemas at `PATH`: a _schemas partition, schema files, or a registry's URL; may be repeated")
	flags.StringVar(&o.keyType, "key-type", "", "the Avro record or Protobuf message `NAME` of the keys")
	flags.StringVar(&o.valueType, "value-type", "", "the same `NAME` for the values")
	offerWords(command, "key-type")
	offerWords(command, "value-type")
}

// catalogue loads the schemas. It returns nil if --schemas was not given.
func (a *app) catalogue(ctx context.Context, o *schemaOptions, keyFormat, valueFormat string) (*value.Catalogue, error) {
	request := value.Request{
		Paths: o.paths, Key: value.Side{Format: keyFormat, Type: o.keyType}, Value: value.Side{Format: valueFormat, Type: o.valueType},
		Files: a.inputs(ctx), Options: a.walkOptions(), Getenv: os.Getenv,
		Reporter: &schemaReport{app: a}, Notice: a.printer.Notice,
	}
	if err := request.Check(); err != nil || len(o.paths) == 0 {
		return nil, err
	}
	return value.Load(ctx, request)
}

// schemaReport counts the findings about _schemas towards the exit code. It prints them on standard error,
// because the output is about other logs.
type schemaReport struct {
	app   *app
	count int
}

func (r *schemaReport) Finding(f finding.Finding) error {
	const maxPrinted = 5
	r.app.report.count([]finding.Finding{f})
	if r.count++; r.count <= maxPrinted {
		r.app.printer.Notice(fmt.Sprintf("%s: %s", f.File, f.Message))
	}
	return nil
}

func (r *schemaReport) Failure(err error) { r.app.report.Failure(err) }
