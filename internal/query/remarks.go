package query

import (
	"fmt"

	"kseg/internal/display"
)

// remarkKind is a fact about records that is counted, and printed once at the end.
type remarkKind uint8

const (
	undecodable remarkKind = iota
	trailingBytes
	unknownFields
	windowedKey
	whereFailed
	secretMasked
	outcomeUnknown
	abortedOrDeletedNotShown
	keyless
	secretNotCompared
	// originalAbortedOrDeleted is a duplicate of a record that consumers do not get.
	originalAbortedOrDeleted
	// registryFraming is a record that seems to have a schema registry's framing, and was not decoded.
	registryFraming
	remarkKindCount
)

// remark is one record of a kind: its file, its offset, and the error, if there is one.
type remark struct {
	kind   remarkKind
	source *display.Source
	offset int64
	cause  error
}

// remarkTallies keeps the first of each kind, and how many there were.
type remarkTallies [remarkKindCount]struct {
	first remark
	count int64
	// printed keeps Follow from repeating the remark.
	printed bool
}

func (r *remarkTallies) add(next remark) {
	if r[next.kind].count++; r[next.kind].count == 1 {
		r[next.kind].first = next
	}
}

func (r *remarkTallies) describe(kind remarkKind, what string) string {
	first, records := r[kind].first, "records"
	if r[kind].count == 1 {
		records = "record"
	}
	text := fmt.Sprintf(what+"; the first is offset %d of %s", fmt.Sprint(r[kind].count, " ", records), first.offset, first.source.Partition.Path())
	if first.cause == nil {
		return text
	}
	// gojq's errors quote the value, which may be of any size.
	return fmt.Sprintf("%s: %.300s", text, first.cause)
}

func (d *Dump) printRemarks() {
	sentences := [registryFraming]string{
		undecodable:              "%s could not be decoded",
		trailingBytes:            "%s had bytes after the Avro value, which consumers ignore",
		unknownFields:            "warning: the Protobuf schema lacks fields of %s, which are not shown: it is older than the producer's, or another message",
		windowedKey:              "%s had a window after the Avro key (--key-format windowed shows it in CSV too)",
		whereFailed:              "warning: --where failed on %s, which it left out",
		secretMasked:             "secrets are masked with * in %s (--show-secrets shows them)",
		outcomeUnknown:           "warning: %s may be aborted though not marked: the transaction's marker is lost, or a pipe cannot be read ahead",
		abortedOrDeletedNotShown: "warning: this format does not show that consumers do not get %s, aborted or deleted (--committed leaves those out)",
		keyless:                  "left out %s with no key",
		secretNotCompared:        "did not compare %s with a masked secret (--show-secrets does)",
		originalAbortedOrDeleted: "the first copy of %s was aborted or deleted (--committed leaves those out)",
	}
	if d.requiredByWhere() != nil {
		sentences[whereFailed] = "warning: --where failed on at least %s, which it left out"
	}
	if !d.Undecodable {
		sentences[undecodable] += " (--undecodable lists them)"
	}
	for kind, sentence := range sentences {
		if r := &d.remarks[kind]; r.count > 0 && !r.printed {
			r.printed = true
			d.Sink.Notice(d.remarks.describe(remarkKind(kind), sentence))
		}
	}
	if r := &d.remarks[registryFraming]; r.count > 0 && !r.printed {
		r.printed = true
		d.OnRegistryFraming(d.remarks[registryFraming].first.source.Partition)
	}
}
