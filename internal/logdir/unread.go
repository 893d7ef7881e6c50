package logdir

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"kseg/format"
	"kseg/internal/store"
)

// findUnread lists the logs that are not among the segments, by their names, and
// yet hold offsets that the segment of the same name does not.
func (p *Partition) findUnread() {
	for _, name := range p.names {
		parsed, odd := oddlyNamedLog(name)
		if !odd {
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

// oddlyNamedLog reads the name of a log that a broker would not have given it.
func oddlyNamedLog(name string) (parsed format.FileName, odd bool) {
	stem, suffix, isLog := strings.Cut(name, format.LogFile.Extension())
	if !isLog {
		return parsed, false
	}
	if parsed = format.ParseFileName(name); parsed.Kind == format.UnknownFile && suffix != "" {
		parsed = format.ParseFileName(stem + format.LogFile.Extension())
		parsed.Exact = false
	}
	return parsed, parsed.Kind == format.LogFile && parsed.Offset >= 0 && parsed.State == format.Live && (!parsed.Exact || len(stem) != 20)
}

// holdsRenamedLogs reports whether a folder with no segment is a partition all the same.
func (l listing) holdsRenamedLogs(dir string) bool {
	_, named := format.ParseDirName(filepath.Base(dir))
	return named && slices.ContainsFunc(l.files, func(name string) bool {
		_, odd := oddlyNamedLog(name)
		return odd
	})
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
