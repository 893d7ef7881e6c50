package logdir

import (
	"cmp"
	"slices"
	"strings"

	"kseg/format"
	"kseg/internal/store"
)

// findUnread lists the logs that are not among the segments, by their names, and
// yet hold offsets that the segment of the same name does not.
func (p *Partition) findUnread() {
	for _, name := range p.names {
		stem, suffix, isLog := strings.Cut(name, format.LogFile.Extension())
		if !isLog {
			continue
		}
		parsed := format.ParseFileName(name)
		if parsed.Kind == format.UnknownFile && suffix != "" {
			parsed = format.ParseFileName(stem + format.LogFile.Extension())
			parsed.Exact = false
		}
		if parsed.Kind != format.LogFile || parsed.Offset < 0 || parsed.State != format.Live || parsed.Exact && len(stem) == 20 {
			continue
		}
		file := File{store.Join(p.Dir, name), parsed}
		taken := p.SegmentAt(file.Offset)
		if taken == nil || taken.Path != file.Path && (&Segment{File: file, Partition: p}).endOffset() > taken.endOffset() {
			p.Unread = append(p.Unread, file)
		}
	}
	slices.SortStableFunc(p.Unread, func(a, b File) int { return cmp.Compare(a.Offset, b.Offset) })
}

// SegmentAt is the segment whose name has this offset, or nil.
func (p *Partition) SegmentAt(offset int64) *Segment {
	if next := p.SegmentAfter(offset - 1); next != nil && next.Offset == offset {
		return next
	}
	return nil
}

// SegmentAfter is the first segment whose name is above this offset, or nil.
func (p *Partition) SegmentAfter(offset int64) *Segment {
	i, _ := slices.BinarySearchFunc(p.Segments, offset+1, func(s *Segment, offset int64) int { return cmp.Compare(s.Offset, offset) })
	if i == len(p.Segments) {
		return nil
	}
	return p.Segments[i]
}
