package logdir

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"kseg/format"
	"kseg/internal/store"
)

// FindMisnamedLogs finds, among some file names, the logs that a broker would not load and that hold offsets which the
// segment with the same base offset lacks.
func (p *Partition) FindMisnamedLogs(names []string) {
	for _, name := range names {
		parsed, misnamed := parseMisnamedLog(name)
		if !misnamed {
			continue
		}
		file := File{store.Join(p.Dir, name), parsed}
		taken := p.SegmentWithBase(file.Offset)
		if taken == nil || taken.Path != file.Path && (&Segment{File: file, Partition: p}).endOffset() > taken.endOffset() {
			p.MisnamedLogs = append(p.MisnamedLogs, file)
		}
	}
	slices.SortStableFunc(p.MisnamedLogs, func(a, b File) int { return cmp.Compare(a.Offset, b.Offset) })
}

// parseMisnamedLog reads the name of a log that a broker would not have given it.
func parseMisnamedLog(name string) (parsed format.FileName, misnamed bool) {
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

// HoldsMisnamedLogs reports whether a directory with no segment is still a partition.
func (l Listing) HoldsMisnamedLogs(dir string) bool {
	_, named := format.ParseDirName(filepath.Base(dir))
	return named && slices.ContainsFunc(l.Files, func(name string) bool {
		_, misnamed := parseMisnamedLog(name)
		return misnamed
	})
}
