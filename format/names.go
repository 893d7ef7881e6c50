package format

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// FileKind is what a file holds, according to its extension.
type FileKind uint8

// The kinds of file.
const (
	UnknownFile FileKind = iota
	LogFile
	IndexFile
	TimeIndexFile
	TxnIndexFile
	SnapshotFile
	// KRaftSnapshotFile is a *.checkpoint, a log of v2 batches.
	KRaftSnapshotFile
)

var extensions = [...]string{"", ".log", ".index", ".timeindex", ".txnindex", ".snapshot", ".checkpoint"}

// Extension is the ending that Kafka gives files of the kind.
func (k FileKind) Extension() string {
	if int(k) < len(extensions) {
		return extensions[k]
	}
	return ""
}

// String is the extension without its dot, or "unknown".
func (k FileKind) String() string { return cmp.Or(strings.TrimPrefix(k.Extension(), "."), "unknown") }

// FileState is what the broker was doing with a file, according to a second extension.
type FileState uint8

// The states of a file.
const (
	Live FileState = iota
	Deleted
	Cleaned
	Swap
	// Partial is a KRaft snapshot that is still being written.
	Partial
)

var stateSuffixes = [...]string{"", ".deleted", ".cleaned", ".swap", ".part"}

// String is the state's name in lower case.
func (s FileState) String() string {
	if s > Partial {
		return "unknown"
	}
	return [...]string{"live", "deleted", "cleaned", "swap", "partial"}[s]
}

const offsetDigits = 20

// FileName is the parts of a file's name.
type FileName struct {
	// Stem is the name without its extensions. A segment's files share it.
	Stem  string
	Kind  FileKind
	State FileState
	// Offset is the offset in the name, or -1.
	Offset int64
	// Exact reports whether a broker would take the name as it is. It is false
	// for "….LOG", "… (1).log", "….log.gz" and the names of tiered storage.
	Exact bool
}

// ParseFileName parses a name that a broker gave, or that a person changed when copying the file.
func ParseFileName(name string) FileName {
	if parsed, usual := parseBrokerName(name); usual {
		return parsed
	}
	parsed := FileName{Offset: -1}
	rest := name
	for _, compression := range [...]string{".gz", ".bz2", ".xz", ".zst", ".zstd", ".lz4"} {
		if before, found := cutSuffixFold(name, compression); found {
			rest = before
		}
	}
	for state := Deleted; state <= Partial && parsed.State == Live; state++ {
		if before, found := cutSuffixFold(rest, stateSuffixes[state]); found {
			rest, parsed.State = before, state
		}
	}
	for kind := LogFile; kind <= KRaftSnapshotFile && parsed.Kind == UnknownFile; kind++ {
		if before, found := cutSuffixFold(rest, extensions[kind]); found {
			rest, parsed.Kind = before, kind
		}
	}
	// Kafka 0.7 used this extension. Such a file counts as a log, so that the scanner can say what it is.
	if before, found := cutSuffixFold(rest, ".kafka"); found && parsed.Kind == UnknownFile && len(before) == offsetDigits {
		rest, parsed.Kind = before, LogFile
	}
	parsed.Stem = rest

	// macOS puts its metadata for a file in "._" plus that file's name.
	if strings.HasPrefix(name, "._") {
		return parsed
	}
	digits := offsetDigitsIn(rest)
	if offset, err := strconv.ParseInt(digits, 10, 64); err == nil {
		parsed.Offset = offset
		plain := digits == rest || parsed.Kind == KRaftSnapshotFile
		ending := name[len(rest):]
		parsed.Exact = plain && strings.TrimPrefix(ending, extensions[parsed.Kind]) == stateSuffixes[parsed.State]
	}
	return parsed
}

// parseBrokerName is a fast path for the names that a broker gives, of which a directory can have
// tens of thousands.
func parseBrokerName(name string) (_ FileName, usual bool) {
	if len(name) <= offsetDigits || name[0] != '0' || name[1] > '8' {
		return FileName{}, false
	}
	offset := int64(0)
	for _, c := range []byte(name[:offsetDigits]) {
		if c < '0' || c > '9' {
			return FileName{}, false
		}
		offset = 10*offset + int64(c-'0')
	}
	kind := slices.Index(extensions[:], name[offsetDigits:])
	return FileName{Stem: name[:offsetDigits], Kind: FileKind(kind), Offset: offset, Exact: true}, kind > 0
}

// SegmentFileName is the name that Kafka gives a segment's file.
func SegmentFileName(baseOffset int64, kind FileKind) string {
	return fmt.Sprintf("%0*d%s", offsetDigits, baseOffset, kind.Extension())
}

// offsetDigitsIn finds the digits of an offset: the whole stem, twenty in a row
// anywhere, or those before the id in tiered storage's index cache.
func offsetDigitsIn(stem string) string {
	const cacheIDLength = len("_") + 22
	for start := 0; start < len(stem); start++ {
		end := start
		for end < len(stem) && '0' <= stem[end] && stem[end] <= '9' {
			end++
		}
		cached := start == 0 && len(stem)-end == cacheIDLength && stem[end] == '_'
		if end-start == offsetDigits || end-start == len(stem) || cached {
			return stem[start:end]
		}
		start = end
	}
	return ""
}

func cutSuffixFold(s, suffix string) (string, bool) {
	if cut := len(s) - len(suffix); cut >= 0 && strings.EqualFold(s[cut:], suffix) {
		return s[:cut], true
	}
	return s, false
}

// DirName is the parts of a partition directory's name.
type DirName struct {
	Topic     string
	Partition int32
	// State is "delete", "future" or "stray" for a directory that is not part of
	// the live log, and otherwise empty.
	State string
}

// ParseDirName reads TOPIC-PARTITION, with or without a suffix like ".ID-delete".
func ParseDirName(name string) (DirName, bool) {
	var parsed DirName
	for _, state := range [...]string{"delete", "future", "stray"} {
		if dot := strings.LastIndexByte(name, '.'); dot > 0 && strings.HasSuffix(name, "-"+state) {
			name, parsed.State = name[:dot], state
			break
		}
	}
	dash := strings.LastIndexByte(name, '-')
	number, err := strconv.ParseUint(name[dash+1:], 10, 31)
	if dash < 1 || err != nil {
		return DirName{Partition: -1}, false
	}
	parsed.Topic, parsed.Partition = name[:dash], int32(number)
	return parsed, true
}
