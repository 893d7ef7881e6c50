package cmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kseg/decode/schema"
	"kseg/internal/display"
	"kseg/internal/query"
	"kseg/internal/value"
	"kseg/internal/walk"
	"kseg/internal/where"
)

type dumpOptions struct {
	records, batches, committed, noIndex, undecodable bool
	fromOffset, toOffset, fromTime, toTime            optionalInt
	producerID, limit, tail                           optionalInt
	wantedKey, grep, where, template, decoder         string
	headers                                           []string
	decodingOptions
	// has reports whether a flag was given, even as empty text.
	has func(flag string) bool
}

var decoders = map[string]schema.Topic{
	"auto": display.AutoDecoder, "offsets": schema.Offsets, "transactions": schema.Transactions, "share-groups": schema.ShareGroups,
	"metadata": schema.Metadata, "remote-log": schema.RemoteLog, "none": "",
}

func init() { commands = append(commands, (*app).dumpCommand) }

func (a *app) dumpCommand() *cobra.Command {
	var o dumpOptions
	command := &cobra.Command{
		Use: "dump PATH...", Short: "What is in these files?", SuggestFor: []string{"cat", "show", "print", "read"},
		Long: `What is in these files?

A log or a directory gives its batches, or with -r its records. An index or a
producer snapshot gives its entries. "-" is a log on standard input.`,
		Example: `  kseg dump orders-0 -r --from-offset 186 -n 5
  kseg dump orders-0 --where '.value.qty > 8' --fields offset,key,value.item`,
		Annotations: answersWith("record"),
		Args:        paths(1, 0),
		RunE: func(command *cobra.Command, args []string) error {
			o.has = command.Flags().Changed
			return a.dump(command.Context(), &o, args)
		},
	}
	flags := command.Flags()
	flags.BoolVarP(&o.records, "records", "r", false, "give records instead of batches")
	flags.BoolVar(&o.batches, "batches", false, "with --records, give both")
	flags.StringVarP(&o.template, "format", "f", "", "write raw bytes by kcat's format `STRING`: '%k %s\\n'")
	groupFlags(command, "Output")
	o.fromOffset.define(command, "from-offset", "", parseCount, "start at offset `N`")
	o.toOffset.define(command, "to-offset", "", parseCount, "end with offset `N`")
	o.fromTime.define(command, "from-time", "", parseTime, "start at `TIME`, such as \"2026-09-21 14:30\" (UTC)")
	o.toTime.define(command, "to-time", "", parseTime, "end with `TIME`")
	o.limit.define(command, "limit", "n", parseCount, "only the first `N` rows")
	o.tail.define(command, "tail", "", parseCount, "only the last `N` rows")
	flags.BoolVar(&o.noIndex, "no-index", false, "scan the log instead of seeking")
	groupFlags(command, "Range")
	o.producerID.define(command, "producer-id", "", parseProducerID, "only producer `N`")
	flags.StringVar(&o.wantedKey, "key", "", "the key is `TEXT`; a decoded key contains it")
	flags.StringArrayVar(&o.headers, "header", nil, "has the header `NAME[=VALUE]`; may be repeated")
	flags.StringVar(&o.grep, "grep", "", "the value matches `REGEX`")
	flags.StringVar(&o.where, "where", "", "the jq expression `EXPR` is true of the JSON row")
	flags.BoolVar(&o.undecodable, "undecodable", false, "the record cannot be decoded")
	flags.BoolVar(&o.committed, "committed", false, "a read_committed consumer gets the record")
	groupFlags(command, "Filters")
	decoderNames := []string{"auto", "offsets", "transactions", "share-groups", "metadata", "remote-log", "none"}
	choiceFlag(command, &o.decoder, "decoder", "", strings.Join(decoderNames, ", "), decoderNames...)
	o.define(command)
	seeksWith(command, "from-offset", "to-offset", "from-time", "limit", "tail")
	return command
}

func (o *dumpOptions) selection() (s query.Selection, err error) {
	s = query.Selection{
		Offsets: walk.Bounds{From: o.fromOffset.or(walk.Unbounded.From), To: o.toOffset.or(walk.Unbounded.To)},
		Times:   walk.Bounds{From: o.fromTime.or(walk.Unbounded.From), To: o.toTime.or(walk.Unbounded.To)},
		Limit:   o.limit.or(-1), Tail: o.tail.or(-1), Committed: o.committed, NoIndex: o.noIndex, Decoder: decoders[o.decoder],
	}
	switch {
	case s.Offsets.From > s.Offsets.To:
		return s, errors.New("--from-offset is above --to-offset; a range is like --from-offset 100 --to-offset 200")
	case s.Times.From > s.Times.To:
		return s, errors.New("--from-time is after --to-time; a range is like --from-time 2026-09-21 --to-time 2026-09-22")
	case o.limit.set && o.tail.set:
		return s, errors.New("give one of --limit and --tail, as in: --tail 20")
	}
	if o.producerID.set {
		s.ProducerID = &o.producerID.value
	}
	if o.has("key") {
		s.Key = &o.wantedKey
	}
	for _, header := range o.headers {
		name, value, hasValue := strings.Cut(header, "=")
		if s.Headers = append(s.Headers, query.Header{Name: name}); hasValue {
			s.Headers[len(s.Headers)-1].Value = &value
		}
	}
	if o.has("grep") {
		if s.Pattern, err = query.CompilePattern(o.grep); err != nil {
			return s, fmt.Errorf("--grep: %w; a pattern is like 'paid|shipped'", err)
		}
	}
	if o.has("where") {
		if s.Where, err = where.Compile(o.where); err != nil {
			return s, fmt.Errorf(`--where: %w; an expression is like '.value.status == "paid"'`, err)
		}
	}
	s.Undecodable = o.undecodable
	s.Records = o.records || o.committed || s.Filtered() || slices.ContainsFunc([]string{"key-type", "value-type"}, o.has) ||
		slices.ContainsFunc([]string{o.key.Format, o.value.Format}, func(f string) bool { return f == value.Avro || f == value.Protobuf })
	s.Batches = o.batches || !s.Records
	return s, nil
}

func (a *app) dump(ctx context.Context, o *dumpOptions, args []string) error {
	if err := a.chooseDumpFormat(o, args[0]); err != nil {
		return err
	}
	selection, err := o.selection()
	if err != nil {
		return err
	}
	if selection.Decoding, err = a.decoding(ctx, &o.decodingOptions); err != nil {
		return err
	}
	a.scope.Stdin = true
	found := a.findRecords(ctx, args...)
	if len(found.Sources) == 0 {
		return nil
	}
	a.warnOfUnusedDecoding(&selection, found.Partitions)
	sink := a.printer.NewDump(&selection)
	a.report.print = sink.Findings
	dump := query.Dump{Selection: selection, Options: a.walkOptions(), Sink: sink, Reporter: &a.report}
	if a.printer.OnTerminal() && selection.Schemas == nil && !o.has("format") {
		dump.Framed = a.hintAtSchemas
	}
	if o.committed {
		dump.ViewProgress = a.withProgress(found.Partitions, 1).Progress
	}
	before := a.report.Tally
	printedAny, err := dump.Run(ctx, a.loadEach(found.Sources))
	if err == nil && !printedAny && a.report.Tally == before && selection.Limit != 0 && selection.Tail != 0 {
		a.printer.Notice("nothing to show: the input is empty, or nothing in it matches")
	}
	a.found = a.report.short
	return err
}
