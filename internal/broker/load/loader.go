package load

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"kseg/format"
	"kseg/index"
	"kseg/internal/epoch"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// loadConfig has the arguments that LogManager gives LogLoader.
type loadConfig struct {
	cleanShutdown           bool
	logStart, recoveryPoint int64
	// indexInterval is index.interval.bytes, and maxIndexBytes is segment.index.bytes, or 0 if that is not set.
	indexInterval, maxIndexBytes int64
	// deleting says that the directory's name ends in -delete. If tiered, only the checkpoint gives the log start
	// offset.
	deleting, tiered bool
}

// loader is Kafka's LogLoader, on one partition directory.
type loader struct {
	reader
	loadConfig
	partition *logdir.Partition
	// check is nil if the partition was not checked.
	check *PartitionCheck

	// pathsByName has each file that would be in the directory by now, with the path that its bytes have today. The path is
	// empty for a file that the start creates.
	pathsByName map[string]string
	segments    []*segment
	// snapshots has the producer snapshots, by offset.
	snapshots map[int64]*producerState
	// splitEnd is the end of a segment that was split because its offsets overflowed.
	splitEnd int64

	// lossCauses says why a log, by its path, is not kept whole.
	lossCauses map[string]*Consequence
	// otherEffects are the consequences that lose no record.
	otherEffects []Consequence
	loadedLog
}

// loadedLog is a log as the broker has it after the start.
type loadedLog struct {
	topicID string
	epochs  epoch.History
	// start and end are the log start offset and the log end offset.
	start, end int64
}

func (n *node) newLoader(p *logdir.Partition, check *PartitionCheck, c loadConfig) *loader {
	l := &loader{
		reader: reader{inputs: n.inputs, files: p.Files, release: n.Release}, loadConfig: c, partition: p, check: check,
		pathsByName: map[string]string{}, lossCauses: map[string]*Consequence{},
	}
	for _, name := range p.FileNames() {
		l.pathsByName[name] = store.Join(p.Dir, name)
	}
	return l
}

// load follows UnifiedLog.create.
func (l *loader) load() error {
	defer l.close()
	for _, step := range []func() error{
		l.readEpochs, l.removeTemporaryFiles, l.finishSwaps, l.listSnapshots, l.loadSegments, l.recoverLog, l.loadProducers, l.readTopicID,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) readEpochs() (err error) {
	l.epochs, err = l.partition.Epochs()
	return l.sideFileError(l.partition.EpochsFile, err, finding.EpochCheckpoint)
}

func (l *loader) readTopicID() (err error) {
	l.topicID, err = l.partition.TopicID()
	return l.sideFileError(l.partition.TopicIDFile, err, finding.PartitionMetadata)
}

// sideFileError turns the error from a malformed text file into a fatalError, and any other into kseg's own failure.
func (l *loader) sideFileError(path string, err error, which finding.Condition) error {
	switch {
	case err == nil:
		return nil
	case sidefile.IsMalformed(err):
		return &fatalError{finding: l.partition.Finding(finding.CheckpointMalformed, path, logdir.MalformedMessage(err)).With(which)}
	}
	return logdir.InputError(path, err)
}

// offsetFromName follows LogFileUtils.offsetFromFile.
func offsetFromName(name string) (int64, bool) {
	digits, _, dotted := strings.Cut(name, ".")
	offset, err := strconv.ParseInt(digits, 10, 64)
	return offset, dotted && err == nil
}

// eachFile visits the files that have one of the endings, in order of name. A name without an offset stops the start.
func (l *loader) eachFile(visit func(name string, offset int64) error, endings ...string) error {
	for _, name := range slices.Sorted(maps.Keys(l.pathsByName)) {
		if !slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) }) {
			continue
		}
		offset, named := offsetFromName(name)
		if !named {
			return &fatalError{finding: l.partition.Finding(finding.Stranger, l.pathsByName[name], "The broker treats this as a segment's file, but its name is not an offset.")}
		}
		if err := visit(name, offset); err != nil {
			return err
		}
	}
	return nil
}

const swapSuffix = ".swap"

// removeTemporaryFiles drops from the model the .deleted and .cleaned files, and the .swap files of an unfinished
// cleaning.
func (l *loader) removeTemporaryFiles() error {
	maps.DeleteFunc(l.pathsByName, func(name, _ string) bool { return strings.HasSuffix(name, ".deleted") })
	firstCleaned := int64(math.MaxInt64)
	err := l.eachFile(func(name string, offset int64) error {
		firstCleaned = min(firstCleaned, offset)
		delete(l.pathsByName, name)
		return nil
	}, ".cleaned")
	if err != nil {
		return err
	}
	return l.eachFile(func(name string, offset int64) error {
		if offset >= firstCleaned {
			delete(l.pathsByName, name)
		}
		return nil
	}, swapSuffix)
}

// finishSwaps puts, in the model, each .swap file in the place of the segments that it covers.
func (l *loader) finishSwaps() error {
	from, until := int64(math.MaxInt64), int64(math.MinInt64)
	err := l.eachFile(func(_ string, offset int64) error {
		s, err := l.openSegment(offset, swapSuffix)
		if err != nil {
			return err
		}
		// The broker creates the index when it asks for the last entry.
		l.pathsByName[format.SegmentFileName(offset, format.IndexFile)+swapSuffix] = s.indexPath
		next, err := l.nextOffset(s)
		from, until = min(from, offset), max(until, next)
		return err
	}, format.LogFile.Extension()+swapSuffix)
	if err != nil {
		return err
	}
	maps.DeleteFunc(l.pathsByName, func(name, _ string) bool {
		offset, named := offsetFromName(name)
		return named && !strings.HasSuffix(name, swapSuffix) && from <= offset && offset < until
	})
	return l.eachFile(func(name string, _ int64) error {
		l.pathsByName[strings.TrimSuffix(name, swapSuffix)] = l.pathsByName[name]
		delete(l.pathsByName, name)
		return nil
	}, swapSuffix)
}

// openSegment finds a segment's files by their standard names, as LogSegment.open does.
func (l *loader) openSegment(base int64, suffix string) (*segment, error) {
	path := func(kind format.FileKind) string { return l.pathsByName[format.SegmentFileName(base, kind)+suffix] }
	s := &segment{base: base, path: path(format.LogFile), indexPath: path(format.IndexFile), txnIndexPath: path(format.TxnIndexFile)}
	if s.path == "" {
		return s, nil
	}
	if checked := l.check.segmentCheck(s.path); checked != nil && checked.Size >= 0 {
		if s.size = checked.Size; checked.ValidEndOffset-1-base <= math.MaxInt32 {
			s.check = checked
		}
	} else if info, err := l.files.Stat(s.path); err == nil {
		s.size = info.Size()
	} else {
		return nil, logdir.InputError(s.path, err)
	}
	if s.size > math.MaxInt32 {
		return nil, &fatalError{finding: l.partition.Finding(finding.SegmentTooLarge, s.path, "The log is larger than a segment can be.")}
	}
	return s, nil
}

// segmentCheck finds the check of the log at path, or nil. c may be nil.
func (c *PartitionCheck) segmentCheck(path string) *SegmentCheck {
	if c == nil {
		return nil
	}
	i, found := slices.BinarySearchFunc(c.SegmentChecks, path, func(log SegmentCheck, path string) int { return strings.Compare(log.Path, path) })
	if !found {
		return nil
	}
	return &c.SegmentChecks[i]
}

func (l *loader) loadSegments() error {
	return l.eachFile(func(name string, base int64) error {
		if !strings.HasSuffix(name, format.LogFile.Extension()) {
			return nil
		}
		s, err := l.openSegment(base, "")
		if err != nil {
			return err
		}
		_, indexed := l.pathsByName[format.SegmentFileName(base, format.IndexFile)]
		if indexed {
			indexed, err = l.txnIndexValid(s)
		}
		if !indexed && err == nil {
			_, err = l.recoverSegment(s)
		}
		l.segments = slices.DeleteFunc(l.segments, func(other *segment) bool { return other.base == base })
		l.segments = slices.Insert(l.segments, l.floorSegment(base)+1, s)
		return err
	}, ".log", ".index", ".timeindex", ".txnindex")
}

// floorSegment is the index of the last segment that starts at or below offset, or -1.
func (l *loader) floorSegment(offset int64) int {
	i := len(l.segments) - 1
	for i >= 0 && l.segments[i].base > offset {
		i--
	}
	return i
}

func (l *loader) txnIndexValid(s *segment) (bool, error) {
	if s.txnIndexPath == "" {
		return true, nil
	}
	var contents index.Contents
	if err := l.files.ReadIndex(s.txnIndexPath, format.TxnIndexFile, &contents); err != nil {
		return false, logdir.InputError(s.txnIndexPath, err)
	}
	for i := range contents.Len() {
		switch entry := index.ParseAbortedTxn(contents.Entry(i)); {
		// The broker reads only the first of the version's two bytes.
		case entry.Version>>8 > 0:
			message := fmt.Sprintf("At start the broker refuses entry %d for its version.", i+1)
			return false, &fatalError{l.partition.Finding(finding.TxnIndexMismatch, s.txnIndexPath, message), []string{s.txnIndexPath}}
		case entry.LastOffset < s.base:
			return false, nil
		}
	}
	return contents.Padding() == 0 || s.base <= 0, nil
}
