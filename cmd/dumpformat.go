package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/display"
	"kseg/internal/logdir"
	"kseg/internal/query"
	"kseg/internal/value"
	"kseg/output"
	"kseg/output/csv"
)

// decodingOptions say how dump and find decode keys and values.
type decodingOptions struct {
	keyFormat, valueFormat string
	showSecrets            bool
	schemaOptions
}

func (o *decodingOptions) define(command *cobra.Command) {
	var formats []string
	for _, format := range display.Formats {
		formats = append(formats, string(format))
	}
	choiceFlag(command, &o.keyFormat, "key-format", "", strings.Join(formats, ", "), formats...)
	choiceFlag(command, &o.valueFormat, "value-format", "", "as --key-format", formats...)
	o.schemaOptions.define(command)
	secretsFlag(command, &o.showSecrets)
	groupFlags(command, "Decoding")
}

func secretsFlag(command *cobra.Command, value *bool) {
	command.Flags().BoolVar(value, "show-secrets", false, "do not mask the metadata log's secrets")
}

func (a *app) decoding(ctx context.Context, o *decodingOptions) (display.Decoding, error) {
	schemas, err := a.catalogue(ctx, &o.schemaOptions, o.keyFormat, o.valueFormat)
	return display.Decoding{KeyFormat: display.Format(o.keyFormat), ValueFormat: display.Format(o.valueFormat), Schemas: schemas, ShowSecrets: o.showSecrets}, err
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
	case s.Schemas != nil && !s.Records && a.printer.OnTerminal():
		a.printer.Notice("these are batches; add -r to see their records decoded")
	}
}

// chooseDumpFormat sets up --format and CSV, which print only one type of row.
func (a *app) chooseDumpFormat(o *dumpOptions, firstPath string) error {
	f := &a.common.formatFlags
	switch {
	case o.has("format") && f.named:
		return errors.New("give one of --format and --output, as in: -f '%k\\t%s\\n'")
	case o.has("format"):
		template, err := output.ParseTemplate(o.template)
		if err != nil {
			return fmt.Errorf(`--format: %q %w; a format is like '%%o %%k %%s\n'`, o.template, err)
		}
		o.records, f.format = true, template.Format()
	case f.name == "csv":
		if err := o.chooseColumns(f, format.ParseFileName(filepath.Base(firstPath)).Kind); err != nil {
			return err
		}
	default:
		return nil
	}
	a.printAs(f.format, f.options)
	return nil
}

func (o *dumpOptions) chooseColumns(f *formatFlags, kind format.FileKind) error {
	rows := &f.options.RowType
	switch {
	case f.rows != "":
	case o.batches:
		*rows = "batch"
	case kind > format.LogFile && kind != format.KRaftSnapshotFile:
		*rows = kind.Extension()[1:]
	}
	usual, all := display.FieldsOf(*rows)
	if all == nil {
		return fmt.Errorf("--rows: dump has no %q; it has record, control, batch, index, timeindex, txnindex and snapshot", *rows)
	}
	o.records, o.batches = *rows != "batch", *rows == "batch"
	if len(o.paths) > 0 && *rows == "record" {
		usual = append(usual, "decodeError")
	}
	if f.options.Columns == nil {
		f.options.Columns = csv.Plain(usual...)
	}
	for _, column := range f.options.Columns {
		if !slices.Contains(all, column.Field()) {
			return fmt.Errorf("--fields: a %s has no field %q; it has %s", *rows, column.Field(), strings.Join(all, ", "))
		}
	}
	return nil
}
