package dumplog

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"kseg/decode/schema"
	"kseg/internal/display"
	"kseg/output/kafkatext"
)

// Argument says whether a flag takes a value.
type Argument uint8

// The kinds of flag.
const (
	NoArgument Argument = iota
	RequiredArgument
	OptionalArgument
)

// Flag is one of the flags of Kafka's tool.
type Flag struct {
	Name     string
	Argument Argument
	Usage    string
	// decodedTopic is the internal topic whose records the flag decodes, or empty.
	decodedTopic schema.Topic
}

// Flags lists all flags of Kafka's tool. Of several decoders, the first here wins, as in Kafka.
var Flags = []Flag{
	{Name: "files", Argument: RequiredArgument, Usage: "the `FILES` to dump, with commas between"},
	{Name: "print-data-log", Usage: "print each record's key and value"},
	{Name: "deep-iteration", Usage: "print a line for each record"},
	{Name: "skip-record-metadata", Usage: "leave out each record's offset, time and sizes"},
	{Name: "verify-index-only", Usage: "check an index against its log without printing it"},
	{Name: "index-sanity-check", Usage: "only check an index's size and last entry"},
	{Name: "max-bytes", Argument: RequiredArgument, Usage: "read at most `N` bytes of each log"},
	{Name: "max-message-size", Argument: RequiredArgument, Usage: "accepted; an index is checked whatever size `N` its batches have"},
	{Name: "offsets-decoder", Usage: "decode __consumer_offsets", decodedTopic: schema.Offsets},
	{Name: "transaction-log-decoder", Usage: "decode __transaction_state", decodedTopic: schema.Transactions},
	{Name: "cluster-metadata-decoder", Usage: "decode __cluster_metadata", decodedTopic: schema.Metadata},
	{Name: "remote-log-metadata-decoder", Usage: "decode __remote_log_metadata", decodedTopic: schema.RemoteLog},
	{Name: "share-group-state-decoder", Usage: "decode __share_group_state", decodedTopic: schema.ShareGroups},
	{Name: "key-decoder-class", Argument: OptionalArgument, Usage: "Kafka's String, Integer, Long or Default decoder `CLASS`"},
	{Name: "value-decoder-class", Argument: OptionalArgument, Usage: "the same `CLASS` for values"},
	{Name: "help", Usage: "print this help"},
	{Name: "version", Usage: "print the version"},
}

// flagValues maps each flag that was given to its value.
type flagValues map[string]string

func (f flagValues) has(name string) bool {
	_, has := f[name]
	return has
}

// splitFlag takes one dash or two, and "=value", as Kafka's parser does.
func splitFlag(arg string) (name, value string, hasValue, isFlag bool) {
	name, isFlag = strings.CutPrefix(arg, "-")
	name, value, hasValue = strings.Cut(strings.TrimPrefix(name, "-"), "=")
	return name, value, hasValue, isFlag && arg != "-"
}

// IsFilesFlag reports whether arg is --files, in any spelling.
func IsFilesFlag(arg string) bool {
	name, _, _, isFlag := splitFlag(arg)
	return isFlag && name == "files"
}

func parseFlags(args []string, similar func(string, []string) []string) (flagValues, error) {
	flags := flagValues{}
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		name, value, hasValue, isFlag := splitFlag(args[i])
		if !isFlag {
			continue
		}
		if name == "h" {
			name = "help"
		}
		at := slices.IndexFunc(Flags, func(f Flag) bool { return f.Name == name })
		if at < 0 {
			return nil, unknownFlagError(name, similar)
		}
		argument, more := Flags[at].Argument, i+1 < len(args)
		switch {
		case argument != NoArgument && flags.has(name):
			return nil, fmt.Errorf("--%s is given twice", name)
		case hasValue || argument == NoArgument:
		case more && (argument == RequiredArgument || !strings.HasPrefix(args[i+1], "-")):
			i++
			value = args[i]
		case argument == RequiredArgument:
			return nil, fmt.Errorf("--%s needs a value", name)
		}
		flags[name] = value
	}
	return flags, nil
}

func unknownFlagError(name string, similar func(string, []string) []string) error {
	var names []string
	for _, flag := range Flags {
		names = append(names, flag.Name)
	}
	if near := similar(name, names); len(near) > 0 {
		return fmt.Errorf("%s is not a recognized option; did you mean --%s?", name, strings.Join(near, " or --"))
	}
	return fmt.Errorf("%s is not a recognized option; --help lists them", name)
}

// options are the flags, parsed.
type options struct {
	files    []string
	renderer kafkatext.Log
	// printsRecords is Kafka's deep iteration. The others are --verify-index-only and --index-sanity-check.
	printsRecords, verifyOnly, sanityCheck bool
	// maxBytes is how much of each log is read. It is the largest int32 when there is no limit.
	maxBytes int64
}

func (f flagValues) options() (o options, err error) {
	o = options{verifyOnly: f.has("verify-index-only"), sanityCheck: f.has("index-sanity-check")}
	// Java's split drops the empty strings at the end.
	o.files = strings.Split(strings.TrimRight(f["files"], ","), ",")
	for _, flag := range slices.Backward(Flags) {
		if flag.decodedTopic != "" && f.has(flag.Name) {
			o.renderer.Topic = flag.decodedTopic
		}
	}
	o.renderer.Metadata = !f.has("skip-record-metadata")
	o.renderer.Contents = o.renderer.Topic != "" || f.has("print-data-log") || f.has("key-decoder-class") || f.has("value-decoder-class")
	o.printsRecords = o.renderer.Contents || f.has("deep-iteration")
	if o.maxBytes, err = f.parseSize("max-bytes"); err != nil {
		return o, err
	}
	if _, err = f.parseSize("max-message-size"); err != nil || o.renderer.Topic != "" {
		return o, err
	}
	if o.renderer.Key, err = formatOfDecoderClass(f["key-decoder-class"]); err != nil {
		return o, err
	}
	o.renderer.Value, err = formatOfDecoderClass(f["value-decoder-class"])
	return o, err
}

// parseSize reads a flag that counts bytes. One that was not given is the largest int32.
func (f flagValues) parseSize(name string) (int64, error) {
	if !f.has(name) {
		return math.MaxInt32, nil
	}
	value, err := strconv.ParseInt(f[name], 10, 32)
	if err != nil || value < 0 {
		return 0, fmt.Errorf("--%s: %q is not a number from 0 to 2147483647, such as 1048576", name, f[name])
	}
	return value, nil
}

func formatOfDecoderClass(class string) (display.Format, error) {
	formats := map[string]display.Format{
		"StringDecoder": display.Auto, "IntegerDecoder": display.Int32, "LongDecoder": display.Int64, "DefaultDecoder": display.Hex,
	}
	for _, javaPackage := range []string{"org.apache.kafka.tools.api.", "kafka.serializer."} {
		if name, found := strings.CutPrefix(class, javaPackage); found && formats[name] != "" {
			return formats[name], nil
		}
	}
	if class == "" {
		return display.Auto, nil
	}
	return "", fmt.Errorf("cannot load the Java class %s; pipe the bytes to your own decoder instead: "+
		"kseg dump FILE -r -o json --value-format base64 | jq -r .value", class)
}
