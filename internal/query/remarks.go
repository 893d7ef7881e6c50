package query

import (
	"fmt"

	"kseg/internal/shown"
)

// remarkKind is something about a record that is counted, and said once at the end.
type remarkKind uint8

const (
	undecodable remarkKind = iota
	whereFailed
	framed
	remarkKinds
)

type remark struct {
	kind   remarkKind
	source *shown.Source
	offset int64
	cause  error
}

// remarks keeps the first of each kind, and how many there were.
type remarks [remarkKinds]struct {
	first remark
	count int64
}

func (r *remarks) add(next remark) {
	if r[next.kind].count++; r[next.kind].count == 1 {
		r[next.kind].first = next
	}
}

func (r *remarks) describe(kind remarkKind, what string) string {
	first, records := r[kind].first, "records"
	if r[kind].count == 1 {
		records = "record"
	}
	// gojq's errors quote the value, which may be of any size.
	return fmt.Sprintf(what+"; the first is offset %d of %s: %.300s", fmt.Sprint(r[kind].count, " ", records), first.offset, first.source.Partition.Path(), first.cause)
}

func (d *Dump) sayRemarks() {
	if d.remarks[undecodable].count > 0 {
		what := "%s could not be decoded"
		if !d.Undecodable {
			what += " (--undecodable lists them)"
		}
		d.Sink.Notice(d.remarks.describe(undecodable, what))
	}
	if d.remarks[whereFailed].count > 0 {
		d.Sink.Notice(d.remarks.describe(whereFailed, "warning: --where failed on %s, left out for that"))
	}
	if d.remarks[framed].count > 0 {
		d.Framed(d.remarks[framed].first.source.Partition)
	}
}
