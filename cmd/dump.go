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
	"kseg/internal/logdir"
	"kseg/internal/query"
	"kseg/internal/value"
	"kseg/internal/walk"
	"kseg/internal/where"
)

// dumpOptions holds dump's flags, each under its own name. wantedKey is --key, and template is --format.
type dumpOptions struct {
	records, batches, committed, noIndex, undecodable bool
	latest, duplicates, follow                        bool
	sortBy                                            string
	fromOffset, toOffset, now                         optionalInt
	fromTime, toTime                                  timeFlag
	producerID, limit, tail                           optionalInt
	wantedKey, grep, where, template, decoder         string
	headers                                           []string
	decodingOptions
	// flagGiven reports whether a flag was given, even as empty text.
	flagGiven func(flag string) bool
	// These say that the output format cannot mark a record as aborted, or as deleted.
	hidesAborted, hidesDeleted bool
}

// decoders maps each value of --decoder to the internal topic whose records it decodes.
var decoders = map[string]schema.Topic{
	"auto": display.AutoDecoder, "offsets": schema.Offsets, "transactions": schema.Transactions, "share-groups": schema.ShareGroups,
	"metadata": schema.Metadata, "remote-log": schema.RemoteLog, "none": "",
	"checkpoints": schema.MirrorCheckpoints, "heartbeats": schema.MirrorHeartbeats, "offset-syncs": schema.MirrorOffsetSyncs,
}

func init() { commands = append(commands, (*app).dumpCommand) }

func (a *app) dumpCommand() *cobra.Command {
	var o dumpOptions
	command := &cobra.Command{
		Use: "dump PATH...", Short: "What is in these files?", SuggestFor: []string{"cat", "show", "print", "read"},
		Long: `What is in these files?

A log ("-": standard input) or a directory gives batches, or with -r records; an
index or a snapshot gives entries. JSON has findings too: select rows by .type.`,
		Example: `  kseg dump orders-0 -r --from-offset 186 -n 5
  kseg dump orders-0 --where '.value.qty > 8' --fields offset,key,value.item`,
		Annotations: mainRowAnnotation("record"),
		Args:        checkArgCount(1, 0),
		RunE: func(command *cobra.Command, args []string) error {
			o.flagGiven = command.Flags().Changed
			return a.runDump(command.Context(), &o, args)
		},
	}
	flags := command.Flags()
	flags.BoolVarP(&o.records, "records", "r", false, "give records instead of batches")
	flags.BoolVar(&o.batches, "batches", false, "with --records, give both")
	flags.StringVarP(&o.template, "format", "f", "", "write raw bytes by kcat's format `STRING`: '%k %s\\n'")
	flags.BoolVarP(&o.follow, "follow", "F", false, "go on as the log grows")
	addChoiceFlag(command, &o.sortBy, "sort", "", "order by offset, or by time", "offset", "time")
	o.fromOffset.define(command, "from-offset", "", parseCount, "start at offset `N`")
	o.toOffset.define(command, "to-offset", "", parseCount, "end with offset `N`")
	o.fromTime.define(command, "from-time", &o.now, "start at `TIME`: \"2026-09-21 14:30\" (UTC), or -1h")
	o.toTime.define(command, "to-time", &o.now, "end with `TIME`")
	o.now.defineAsNow(command)
	o.limit.define(command, "limit", "n", parseCount, "only the first `N` rows")
	o.tail.define(command, "tail", "", parseCount, "only the last `N` rows")
	flags.BoolVar(&o.noIndex, "no-index", false, "scan the log instead of seeking")
	setFlagHeading(command, "Rows")
	o.producerID.define(command, "producer-id", "", parseProducerID, "only producer `N`")
	flags.StringVar(&o.wantedKey, "key", "", "the key is `TEXT`; a decoded key contains it")
	flags.StringArrayVar(&o.headers, "header", nil, "has the header `NAME[=VALUE]`; may be repeated")
	flags.StringVar(&o.grep, "grep", "", "the value matches `REGEX`")
	flags.StringVar(&o.where, "where", "", "the jq expression `EXPR` is true of the JSON row")
	flags.BoolVar(&o.undecodable, "undecodable", false, "the record cannot be decoded")
	flags.BoolVar(&o.committed, "committed", false, "a read_committed consumer gets the record")
	flags.BoolVar(&o.latest, "latest", false, "it is its key's last record, and no tombstone")
	flags.BoolVar(&o.duplicates, "duplicates", false, "its key and value came before in the partition")
	setFlagHeading(command, "Filters")
	decoderNames := []string{"auto", "offsets", "transactions", "share-groups", "metadata", "remote-log", "checkpoints", "heartbeats", "offset-syncs", "none"}
	addChoiceFlag(command, &o.decoder, "decoder", "", "offsets, metadata, none, etc.", decoderNames...)
	o.define(command)
	markSeekFlags(command, "from-offset", "to-offset", "from-time", "limit", "tail")
	return command
}

// selection checks the flags, and turns them into the choice of rows to print.
func (o *dumpOptions) selection() (s query.Selection, err error) {
	s = query.Selection{
		Offsets: walk.Bounds{From: o.fromOffset.or(walk.Unbounded.From), To: o.toOffset.or(walk.Unbounded.To)},
		Times:   walk.Bounds{From: o.fromTime.resolve().or(walk.Unbounded.From), To: o.toTime.resolve().or(walk.Unbounded.To)},
		Limit:   o.limit.or(-1), Tail: o.tail.or(-1), Committed: o.committed || o.latest, NoIndex: o.noIndex, Decoder: decoders[o.decoder],
		Latest: o.latest, Duplicates: o.duplicates, ByTime: o.sortBy == "time", Follow: o.follow,
	}
	switch {
	case s.Offsets.From > s.Offsets.To:
		return s, errors.New("--from-offset is above --to-offset; a range is like --from-offset 100 --to-offset 200")
	case s.Times.From > s.Times.To:
		return s, errors.New("--from-time is after --to-time; a range is like --from-time 2026-09-21 --to-time 2026-09-22")
	case o.limit.isSet && o.tail.isSet:
		return s, errors.New("give one of --limit and --tail, as in: --tail 20")
	case s.Latest && s.Duplicates:
		return s, errors.New("give one of --latest and --duplicates")
	case s.Follow && (s.Latest || s.Duplicates || s.ByTime):
		return s, errors.New("--latest, --duplicates and --sort time need the whole log, and so do not go with --follow")
	case s.ByTime && o.batches:
		return s, errors.New("--sort time merges records; leave out --batches")
	}
	if o.producerID.isSet {
		s.ProducerID = &o.producerID.value
	}
	if o.flagGiven("key") {
		s.Key = &o.wantedKey
	}
	for _, header := range o.headers {
		name, value, hasValue := strings.Cut(header, "=")
		if s.Headers = append(s.Headers, query.Header{Name: name}); hasValue {
			s.Headers[len(s.Headers)-1].Value = &value
		}
	}
	if o.flagGiven("grep") {
		if s.Pattern, err = query.CompilePattern(o.grep); err != nil {
			return s, fmt.Errorf("--grep: %w; a pattern is like 'paid|shipped'", err)
		}
	}
	if o.flagGiven("where") {
		if s.Where, err = compileWhere(o.where); err != nil {
			return s, err
		}
	}
	s.Undecodable, s.HidesAborted, s.HidesDeleted = o.undecodable, o.hidesAborted, o.hidesDeleted
	s.Records = o.records || s.ReadsTwice() || s.ByTime || o.key.Format == string(display.Windowed) || s.Filtered() || slices.ContainsFunc([]string{"key-type", "value-type"}, o.flagGiven) ||
		slices.ContainsFunc([]string{o.key.Format, o.value.Format}, func(f string) bool { return f == value.Avro || f == value.Protobuf })
	s.Batches = o.batches || !s.Records
	return s, nil
}

func compileWhere(source string) (*where.Expression, error) {
	expression, err := where.Compile(source)
	if err != nil {
		return nil, fmt.Errorf(`--where: %w; an expression is like '.value.status == "paid"'`, err)
	}
	return expression, nil
}

// hashTableGCPercent keeps garbage small beside a large hash table of keys or records. The table has no pointers, so a
// collection costs little.
const hashTableGCPercent = 10

func (a *app) runDump(ctx context.Context, o *dumpOptions, args []string) error {
	if err := a.chooseDumpFormat(o, args[0]); err != nil {
		return err
	}
	selection, err := o.selection()
	if err != nil {
		return err
	}
	if selection.Decoding, err = a.loadDecoding(ctx, &o.decodingOptions); err != nil {
		return err
	}
	a.scope.Stdin = true
	a.following.Store(o.follow)
	found := a.findReplicasToRead(ctx, args...)
	if len(found.Sources) == 0 {
		return nil
	}
	selection.Strict = o.undecodable && (selection.KeyFormat.Typed() || selection.ValueFormat.Typed())
	if !selection.Strict && selection.KeyFormat != display.Windowed {
		a.warnOfUnusedDecoding(&selection, found.Partitions)
	}
	sink, groups := a.printer.NewDump(&selection), a.loadEach(found.Sources)
	if (selection.ByTime || selection.Follow) && !selection.Batches && len(found.Sources) > 1 {
		partitions := slices.Concat(slices.Collect(groups)...)
		sink.Interleave(partitions)
		groups = slices.Values([][]*logdir.Partition{partitions})
	}
	a.report.print = sink.Findings
	dump := query.Dump{Selection: selection, Options: a.walkOptions(), Sink: sink, Reporter: &a.report}
	if a.printer.StderrIsTerminal() && selection.Schemas == nil && !o.flagGiven("format") {
		dump.OnRegistryFraming = a.hintAtSchemas
	}
	passes := int64(0)
	if selection.Committed && !selection.Follow {
		passes++
	}
	if selection.Latest || selection.Duplicates {
		passes++
		a.gc.lowerGCPercent(hashTableGCPercent)
	}
	if passes > 0 {
		dump.PrescanProgress = a.startProgress(found.Partitions, passes).Progress
	}
	before := a.report.Tally
	printedAny, err := dump.Run(ctx, groups)
	if err == nil && !printedAny && a.report.Tally == before && selection.Limit != 0 && selection.Tail != 0 {
		a.printer.Notice("nothing to show: the input is empty, or nothing in it matches")
	}
	// A pipe hides the exit code, and jq may drop the findings.
	if a.report.incomplete && a.common.formatName == "json" && !a.printer.StdoutIsTerminal() && a.printer.StderrIsTerminal() {
		a.printer.Notice(`warning: records are damaged or missing; the rows with "type":"finding" say where`)
	}
	a.foundProblem = a.report.incomplete
	return err
}
