package cmd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kseg/decode/schema"
	"kseg/internal/display"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/query"
	"kseg/internal/value"
)

// decodingOptions say how dump and find decode keys and values.
type decodingOptions struct {
	// schemas are the paths and URLs of --schemas.
	schemas []string
	// key and value hold --key-format and --key-type, and the same for values.
	key, value value.Side
	// framing is how a key or a value names its schema, such as "confluent".
	framing     string
	showSecrets bool
}

func (o *decodingOptions) define(command *cobra.Command) {
	var formats []string
	for _, format := range display.Formats {
		formats = append(formats, string(format))
	}
	keyFormats := append(slices.Clone(formats), string(display.Windowed))
	addChoiceFlag(command, &o.key.Format, "key-format", "", strings.Join(keyFormats, ", "), keyFormats...)
	addChoiceFlag(command, &o.value.Format, "value-format", "", "as --key-format", formats...)
	addChoiceFlag(command, &o.framing, "framing", "", "how keys and values name their schema: auto, confluent, apicurio, glue or none",
		string(value.Auto), string(value.Confluent), string(value.Apicurio), string(value.Glue), string(value.NoFraming))
	flags := command.Flags()
	flags.StringArrayVar(&o.schemas, "schemas", nil, "the `PATH` of _schemas or schema files, or a URL")
	flags.StringVar(&o.key.Type, "key-type", "", "the keys' Avro record or Protobuf message `NAME`")
	flags.StringVar(&o.value.Type, "value-type", "", "the values' Avro record or Protobuf message `NAME`")
	completeWith(command, "key-type")
	completeWith(command, "value-type")
	addSecretsFlag(command, &o.showSecrets)
	setFlagHeading(command, "Decoding")
}

// loadDecoding loads the schemas, if --schemas was given.
func (a *app) loadDecoding(ctx context.Context, o *decodingOptions) (d display.Decoding, err error) {
	d = display.Decoding{KeyFormat: display.Format(o.key.Format), ValueFormat: display.Format(o.value.Format), ShowSecrets: o.showSecrets}
	request := value.Request{
		Paths: o.schemas, Key: o.key, Value: o.value, Framing: value.Framing(o.framing),
		Files: a.inputs(ctx), Options: a.walkOptions(), Getenv: os.Getenv,
		Reporter: &schemaReporter{app: a}, Notice: a.printer.Notice,
	}
	if d.KeyFormat == display.Windowed {
		// The schemas decode the part of the key that precedes the window.
		request.Key.Format = string(display.Auto)
	}
	if err := request.Check(); err != nil || len(o.schemas) == 0 {
		return d, err
	}
	d.Schemas, err = value.Load(ctx, request)
	return d, err
}

func addSecretsFlag(command *cobra.Command, value *bool) {
	command.Flags().BoolVar(value, "show-secrets", false, "do not mask the metadata log's secrets")
}

// hintAtSchemas names a _schemas partition that would decode a partition's records.
func (a *app) hintAtSchemas(p *logdir.Partition) {
	if path := value.FindSchemasPartition([]*logdir.Partition{p}); path != "" {
		a.printer.Notice("these records name a schema; to decode them, add --schemas " + path)
	}
}

// warnOfUnusedDecoding warns if --undecodable or --schemas will have no effect.
func (a *app) warnOfUnusedDecoding(s *query.Selection, partitions []*logdir.Partition) {
	isUserTopic := func(p *logdir.Partition) bool { return !schema.Topic(p.Topic).Internal() }
	switch {
	case s.Undecodable && s.Schemas == nil && (len(partitions) == 0 || slices.ContainsFunc(partitions, isUserTopic)):
		a.printer.Notice("warning: only Kafka's own topics are decoded without --schemas " + cmp.Or(value.FindSchemasPartition(partitions), "PATH"))
	case s.Schemas != nil && !s.Records && a.printer.StderrIsTerminal():
		a.printer.Notice("these are batches; add -r to see their records decoded")
	}
}

// schemaReporter counts the findings about _schemas towards the exit code. It prints them on standard error,
// because the output is about other logs.
type schemaReporter struct {
	app          *app
	findingCount int
}

func (r *schemaReporter) Finding(f finding.Finding) error {
	const maxPrinted = 5
	r.app.report.count([]finding.Finding{f})
	if r.findingCount++; r.findingCount <= maxPrinted {
		r.app.printer.Notice(fmt.Sprintf("%s: %s", f.File, f.Message))
	}
	return nil
}

func (r *schemaReporter) Failure(err error) { r.app.report.Failure(err) }
